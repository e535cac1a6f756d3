from collections import Counter

import numpy as np
import openslide
import pytest

from polypath.cohort.cohort import read_cohort
from polypath.cohort.tables import read_table
from polypath.demo.cohort import CORNERS, HEALTHY, KINDS, STATEMENTS, _lay_out, draw_cohort
from polypath.demo.drawing import LESIONS, SIDE, draw_fragment
from polypath.demo.svs import write_svs
from polypath.slides.patches import PATCH_UM, find_patches, read_patch
from polypath.slides.slide import open_slide


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return draw_cohort(tmp_path_factory.mktemp("drawn"), train=8, validation=1, test=2)


def test_openslide_reads_every_level_and_the_pixel_size(tmp_path):
    rgb = np.full((1101, 1503, 3), (200, 100, 150), np.uint8)
    rgb[550:, 750:] = (60, 40, 160)
    write_svs(tmp_path / "a.svs", rgb, 0.499)
    with openslide.OpenSlide(tmp_path / "a.svs") as slide:
        assert slide.properties["openslide.mpp-x"] == "0.499"
        assert slide.level_dimensions == ((1503, 1101), (375, 275), (93, 68))
        for level in range(3):
            for x, y in (100, 100), (1300, 900):
                pixel = slide.read_region((x, y), level, (1, 1)).getpixel((0, 0))
                assert pixel[:3] == pytest.approx(rgb[y, x], abs=4)


def test_each_label_has_each_finding_equally_often(cohort):
    parts = read_cohort(cohort)
    assert Counter(part.split for part in parts) == {"train": 8, "validation": 1, "test": 2}
    assert len({(part.label, part.finding) for part in parts if part.split == "train"}) == 8
    assert (len({part.label for part in parts}), len({part.finding for part in parts})) == (2, 4)


def test_each_fragment_is_one_patch(cohort):
    for source in (source for part in read_cohort(cohort) for source in part.slides):
        with open_slide(source.path) as slide:
            fragments = [list(corner) for corner in CORNERS if read_patch(slide, *corner).std() > 10]
            assert find_patches(slide).coords.tolist() == fragments
        assert 1 <= len(fragments) <= 3


def test_the_table_of_lesions_says_where_each_was_drawn(tmp_path, monkeypatch):
    dyes = {None: (0, 0), "carcinoma": (255, 0), "inflammation": (0, 255)}
    monkeypatch.setattr(
        "polypath.demo.cohort.draw_fragment", lambda rng, organ, lesion: np.full((SIDE, SIDE, 2), dyes[lesion], "u1")
    )
    seen = set()
    for part in read_cohort(draw_cohort(tmp_path, train=4, validation=0, test=0)):
        for source in part.slides:
            with open_slide(source.path) as slide:
                for x, y in CORNERS:
                    red, green, _ = read_patch(slide, x, y)[SIDE // 2, SIDE // 2]
                    if green < 200:
                        statement = STATEMENTS["carcinoma" if red < 100 else "inflammation"]
                        seen.add((part.case, "A", f"slides/{source.path.name}", statement, str(x), str(y)))
        assert (" ".join(sorted({row[3] for row in seen if row[0] == part.case})[::-1]) or HEALTHY) == part.finding
    assert seen == set(map(tuple, read_table(tmp_path / "lesions.csv").to_numpy()))


def test_fragments_leave_glass_all_round_their_patch():
    assert SIDE == PATCH_UM
    rng = np.random.default_rng(0)
    for lesion in [None, *LESIONS] * 3:
        dyes = draw_fragment(rng, "colon", lesion)
        assert dyes[32:-32, 32:-32].sum() == dyes.sum() > 0


def test_the_amount_of_tissue_betrays_no_finding():
    for seed in range(200):
        layouts = [_lay_out(np.random.default_rng(seed), lesions) for lesions in KINDS]
        assert len({str([list(slide) for slide in layout]) for layout in layouts}) == 1
        for layout, lesions in zip(layouts, KINDS, strict=True):
            assert {lesion for slide in layout for lesion in slide.values() if lesion} == set(lesions)


def test_the_seed_alone_decides_a_slide(cohort, tmp_path):
    def first_slide(table):
        return read_cohort(table)[0].slides[0].path.read_bytes()

    assert first_slide(draw_cohort(tmp_path / "same", train=1, validation=0, test=0)) == first_slide(cohort)
    assert first_slide(draw_cohort(tmp_path / "other", train=1, validation=0, test=0, seed=1)) != first_slide(cohort)
