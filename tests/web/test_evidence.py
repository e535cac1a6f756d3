import base64
import io
import json
import re
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

from polypath.demo.svs import write_svs
from polypath.errors import FeatureError
from polypath.model.draft import NOTICE, Alternative, Draft, Evidence, Statement
from polypath.slides import slide as slide_module
from polypath.slides.pyramid import Box
from polypath.slides.regions import draw_regions
from polypath.web.evidence.geojson import write_geojson
from polypath.web.evidence.page import PAGE_PATCHES, write_page

PINK, BLUE = (225, 150, 200), (60, 40, 160)
SIZE = 384  # a patch's side at 2 µm/px
MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Pink, with one blue patch in the third column of the second row."""
    rgb = np.full((2 * SIZE, 4 * SIZE, 3), PINK, np.uint8)
    rgb[SIZE:, 2 * SIZE : 3 * SIZE] = BLUE
    path = tmp_path_factory.mktemp("private") / "A1.svs"
    write_svs(path, rgb, 2.0)
    return path


def patch(slide, column=2, row=1, score=0.9):
    return Evidence(slide=slide, patch=4 * row + column, x=column * SIZE, y=row * SIZE, size=SIZE, score=score)


def draft(slides, evidence=(), **fields):
    statements = [Statement(text="adenoma.", evidence=list(evidence)), Statement(text="no carcinoma.", evidence=[])]
    usual = {"label": "colon, biopsy", "finding": "adenoma. no carcinoma.", "statements": statements, "patches": 8}
    return Draft(slides=slides, **usual | fields)


def render(drafts, folder):
    write_page(drafts, folder / "page.html")
    return (folder / "page.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(re.sub(r"<[^>]*>", "", page.partition("<body>")[2]).split())


def pictures(page):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r';base64,([^"]+)', page)]


def feature_file(path, coords=None):
    with h5py.File(path, "w") as file:
        file["features"] = np.ones((2, 4), np.float32)
        if coords is not None:
            file["coords"] = coords
            file["coords"].attrs.update(patch_size=768, patch_size_level0=SIZE, target_magnification=10)
    return path


def test_a_part_shows_its_finding_doubts_and_best_patch(slide, tmp_path):
    doubts = {"alternatives": [Alternative(finding="polyp.", probability=0.3)], "warnings": ["A2.svs is blank."]}
    page = render([draft([slide], [patch(slide)], confidence=0.41, **doubts)], tmp_path)
    for text in NOTICE, "adenoma. no carcinoma.", "Low confidence: 41%", "30%polyp.", "A2.svs is blank.":
        assert text in words(page)
    overview, best = pictures(page)
    assert (overview.width, best.size) == (2 * overview.height, (768, 768))
    assert np.abs(np.asarray(best, int)[16:-16, 16:-16] - BLUE).max() < 12
    assert "private" not in page


def test_confidence_is_never_rounded_to_certainty(slide, tmp_path):
    assert "Confidence: over 99%" in words(render(draft([slide], confidence=0.999), tmp_path))


def test_a_case_reads_as_a_lab_writes_it(slide, tmp_path):
    drafts = [draft([slide], case="S1", part="A"), draft([slide], case="S1", part="B", label="skin", finding=None)]
    text = words(render(drafts, tmp_path))
    assert "Case S1 A. Colon, biopsy: adenoma. no carcinoma. B. Skin: the model declined this part." in text


def test_a_declined_part_gives_its_reason_and_nothing_of_its_text(slide, tmp_path):
    others = [Alternative(finding="adenoma?", probability=0.2)]
    fields = {"finding": None, "reason": "Unfamiliar tissue.", "withheld": "adenoma.", "confidence": 0.77}
    declined = draft([slide], [patch(slide)], alternatives=others, **fields)
    page = render([declined], tmp_path)
    assert "The model declined this part. Unfamiliar tissue." in words(page)
    assert "adenoma" not in page
    assert "77%" not in words(page)
    assert len(pictures(page)) == 1
    assert json.loads(write_geojson(declined, tmp_path)[slide].read_text())["features"] == []


def test_a_given_pixel_size_replaces_the_headers(slide, tmp_path):
    assert "1536 µm across" in words(
        render([draft([slide], [patch(slide)]).model_copy(update={"mpp": {slide: 4.0}})], tmp_path)
    )


def test_feature_files_and_lost_slides_say_why_they_have_no_picture(tmp_path, caplog):
    placed = feature_file(tmp_path / "placed.h5", [[0, 0], [2 * SIZE, SIZE]])
    bare = feature_file(tmp_path / "bare.h5")
    evidence = [patch(placed), Evidence(slide=bare, patch=1, x=None, y=None, size=None, score=0.5)]
    drafts = [draft([placed, bare, tmp_path / "lost.svs"], evidence)]
    page = render(drafts, tmp_path)
    for text in "Each square is a patch.", "support 0.50 · patch 1", "no pixels and no positions", "No picture:":
        assert text in words(page)
    assert (len(pictures(page)), page.count("<rect")) == (1, 1)
    assert "lost.svs" in caplog.text
    with pytest.raises(FeatureError, match=r"where patches are.*\n.*bare\.h5$"):
        write_geojson(drafts, tmp_path / "qupath")
    assert not (tmp_path / "qupath").exists()


def test_fifty_slides_and_many_statements_share_one_budget(slide, tmp_path):
    slides = [shutil.copy(slide, tmp_path / f"A{n}.svs") for n in range(50)]
    statements = [
        Statement(text=f"lesion {n}.", evidence=[patch(slides[(3 * n + k) % 50], n % 4) for k in range(50)])
        for n in range(13)
    ]
    page = render([draft(slides, statements=statements)], tmp_path)
    sizes = [picture.size for picture in pictures(page)]
    assert 13 <= sizes.count((768, 768)) <= PAGE_PATCHES
    assert len(sizes) - sizes.count((768, 768)) == 50
    assert page.count("<rect") == 13 * 50
    assert len(page) < 2_000_000


def test_geojson_outlines_the_patch_as_a_qupath_annotation(slide, tmp_path):
    statements = [Statement(text="grade:\nlow.", evidence=[patch(slide)])]
    file = write_geojson([draft([slide], statements=statements)], tmp_path)[slide]
    assert file == tmp_path / "A1.svs.geojson"
    [feature] = json.loads(file.read_text())["features"]
    assert feature["geometry"]["coordinates"] == [[[768, 384], [1152, 384], [1152, 768], [768, 768], [768, 384]]]
    assert feature["properties"]["objectType"] == "annotation"
    assert feature["properties"]["classification"]["name"] == "grade - low."
    assert feature["properties"]["measurements"] == {"Rank": 1, "Support": 0.9}
    assert draw_regions(file, (0, 0), 1, (4 * SIZE, 2 * SIZE)).mean() == pytest.approx(1 / 8, abs=0.002)


def test_geojson_counts_from_the_corner_of_the_scanned_part(slide, tmp_path, monkeypatch):
    open_pyramid = slide_module.open_pyramid

    def with_bounds(*arguments):
        whole = open_pyramid(*arguments)
        return type(whole)(whole.levels, None, Box(100, 50, 1400, 768))

    monkeypatch.setattr(slide_module, "open_pyramid", with_bounds)
    file = write_geojson([draft([slide], [patch(slide)])], tmp_path)[slide]
    assert json.loads(file.read_text())["features"][0]["geometry"]["coordinates"][0][0] == [668, 334]


def test_slides_of_one_name_are_kept_apart(slide, tmp_path):
    first, second = tmp_path / "A/1.svs", tmp_path / "B/1.svs"
    for path in first, second:
        path.parent.mkdir()
        shutil.copy(slide, path)
    drafts = [draft([first], [patch(first)]), draft([second])]
    files = write_geojson(drafts, tmp_path / "qupath")
    assert [len(json.loads(files[path].read_text())["features"]) for path in (first, second)] == [1, 0]
    assert {"A/1.svs", "B/1.svs"} <= set(words(render(drafts, tmp_path)).split())


def test_in_a_browser_the_colour_lies_on_its_patch_and_text_stays_text(slide, tmp_path, visit):
    statements = [Statement(text=MARKUP, evidence=[patch(slide, score=1)])]
    render(
        [draft([slide], case=MARKUP, label=MARKUP, finding=MARKUP, statements=statements, warnings=[MARKUP])], tmp_path
    )
    link = (tmp_path / "page.html").as_uri()
    page = visit(link)
    assert page.locator(".finding").inner_text() == MARKUP
    assert page.locator("img, script").count() == 0

    shot = Image.open(io.BytesIO(page.locator(".map").screenshot())).convert("RGB")
    cells = np.asarray(shot.resize((4, 2), Image.Resampling.NEAREST), int)
    assert cells[1, 2] == pytest.approx(0.58 * np.array([255, 214, 0]) + 0.42 * np.array(BLUE), abs=10)
    assert cells[0] == pytest.approx(np.array([PINK] * 4), abs=10)

    page.locator(".map .rank").click()
    assert page.locator("figure[popover]").is_visible()
    assert (page.addresses, page.errors) == ([link], [])
