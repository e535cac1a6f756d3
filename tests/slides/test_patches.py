import json

import cv2
import numpy as np
import pytest

from polypath.errors import SlideError
from polypath.slides.patches import find_patches, read_patch
from polypath.slides.slide import open_slide
from tests.slides.drawing import PINK, PURPLE, blank, difference, stain, write_scn, write_svs


def test_one_pattern_at_four_scales_gives_one_grid_and_the_same_patches(tmp_path):
    pattern = blank(1600, 820)
    cv2.circle(pattern, (1150, 400), 300, PINK, -1)
    pattern[300:500, 1000:1100] = PURPLE
    for mpp in 0.228, 0.25, 0.265, 0.5:
        scan = cv2.resize(pattern, None, fx=1 / mpp, fy=1 / mpp, interpolation=cv2.INTER_NEAREST_EXACT)
        with open_slide(write_svs(tmp_path / "a.svs", scan, mpp, tile=(512, 512))) as slide:
            grid = find_patches(slide)
            assert grid.size_level0 * mpp == pytest.approx(768)
            assert grid.coords * mpp == pytest.approx(np.array([[768, 0]]), abs=0.25)
            assert difference(read_patch(slide, *grid.coords[0]), pattern[:768, 768:1536]) < 0.6


def test_squares_on_the_grid_give_no_neighbours_and_come_in_row_major_order(tmp_path):
    picture, squares = blank(3840, 3072), [[768, 768], [1536, 768], [2304, 768], [768, 1536]]
    for x, y in squares:
        stain(picture[y : y + 768, x : x + 768], np.s_[:], PURPLE, grain=30, cell=8)
    path = write_svs(tmp_path / "a.svs", picture, factors=(1, 16), compressionargs={"level": 70})
    with open_slide(path) as slide:
        assert find_patches(slide).coords.tolist() == squares


def test_a_blank_slide_has_an_empty_grid(tmp_path):
    with open_slide(write_svs(tmp_path / "a.svs", blank(900, 900))) as slide:
        coords = find_patches(slide).coords
    assert (coords.shape, coords.dtype) == ((0, 2), np.int64)


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (2000, 4)])
def test_a_sliver_of_a_slide_is_no_crash(tmp_path, size):
    with open_slide(write_svs(tmp_path / "a.svs", blank(*size), factors=[1])) as slide:
        assert not len(find_patches(slide).coords)
        assert max(slide.thumbnail(64).shape) == 64


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(*rings, kind="Polygon", name="Tumor"):
    geometry = {"type": kind, "coordinates": list(rings)}
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}


@pytest.fixture
def in_regions(tmp_path):
    """The patches, of 96 px, that regions give on a slide whose own tissue lies elsewhere."""
    drawn = write_svs(tmp_path / "a.svs", stain(blank(600, 500), np.s_[400:, 500:]), mpp=8)

    def patches(regions, path=drawn, encoding="utf-8"):
        text = regions if isinstance(regions, str) else json.dumps(regions)
        (tmp_path / "a.geojson").write_text(text, encoding=encoding)
        with open_slide(path) as slide:
            grid = find_patches(slide, tmp_path / "a.geojson")
        return [(x, y) for x, y in (grid.coords / grid.size_level0).tolist()]

    return patches


SQUARE = feature(ring(96, 96, 288, 192))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "regions", [SQUARE, [SQUARE], {"type": "FeatureCollection", "features": [SQUARE]}, SQUARE["geometry"]]
)
def test_regions_replace_tissue_detection(in_regions, regions, encoding):
    assert in_regions(regions, encoding=encoding) == [(1, 1), (2, 1)]


def test_holes_and_ignored_regions_are_left_out_and_the_smallest_region_counts(in_regions):
    frame = [ring(0, 0, 288, 288), ring(96, 96, 192, 192)]
    regions = [
        feature(ring(0, 0, 288, 96), name="Ignore*"),
        feature(frame, [ring(385, 385, 386, 386)], kind="MultiPolygon"),
        feature(500, 20, kind="Point"),
    ]
    assert in_regions(regions) == [(0, 1), (2, 1), (0, 2), (1, 2), (2, 2), (4, 4)]


def test_regions_count_from_the_scanned_part_as_qupath_does(tmp_path, in_regions):
    path = write_scn(tmp_path / "a.scn", blank(900, 900), offset=(7680, 1536), canvas=(20_000, 9_000))
    assert in_regions(feature(ring(100, 100, 500, 500)), path) == [(10, 2)]


@pytest.mark.parametrize(
    ("regions", "cause"),
    [
        ("x,y\n1,2", "not GeoJSON"),
        (feature([1, 2, 3]), "not GeoJSON"),
        ([], "no area"),
        (feature(ring(900, 900, 999, 999)), "no area"),
        (feature(ring(0, 0, 1e12, 1e12)), "far beyond"),
    ],
)
def test_regions_that_cannot_be_used_are_refused(in_regions, regions, cause):
    with pytest.raises(SlideError, match=f"a.geojson: .*{cause}"):
        in_regions(regions)
