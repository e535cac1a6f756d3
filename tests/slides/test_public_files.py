"""Files from real scanners, and low-power pictures that are hard for tissue detection."""

import cv2
import numpy as np
import openslide
import pytest

import polypath
from polypath.slides.patches import find_patches, read_patch
from polypath.slides.slide import open_slide
from polypath.slides.tissue import find_tissue
from tests.slides.drawing import blank, difference


def test_each_real_file_gives_its_right_result(public_data):
    found = {each.slide.name: each for each in polypath.inspect(public_data / "slides")}
    causes = {
        "tcga-cr-7395-01a-01-ts1.svs": "no pixel size",
        "test3-TRITC 2 (560).ndpi": "not a brightfield",
        "boxes.tiff": "352.8 µm/px, is implausible",
        "sm_image_jpegls.dcm": "JPEG-LS",
        "sparse_no_bot.dcm": "124.2 µm/px, is implausible",
    }
    for name, cause in causes.items():
        assert cause in found.pop(name).error
    opened = dict.fromkeys(["boxes_0.dcm", "cmu-1-small-region.svs", "sm_image.dcm"], 0.499)
    assert {name: each.mpp for name, each in found.items()} == opened
    assert found["cmu-1-small-region.svs"].patches == 4


@pytest.mark.parametrize(("name", "side"), [("cmu-1-small-region.svs", 1539), ("tcga-cr-7395-01a-01-ts1.svs", 960)])
def test_a_real_patch_is_within_a_grey_level_of_openslide(public_data, name, side):
    path = public_data / "slides" / name
    with open_slide(path, 768 / side) as slide, openslide.OpenSlide(path) as other:
        region = np.asarray(other.read_region((501, 903), 0, (side, side)).convert("RGB"))
        assert difference(read_patch(slide, 501, 903), cv2.resize(region, (768, 768), interpolation=cv2.INTER_AREA)) < 1


@pytest.mark.parametrize(
    ("name", "patches"), [("none-glass", 0), ("none-green-pen", 0), ("none-line", 0), ("closeup-pen-green", 16)]
)
def test_close_views(public_data, name, patches):
    assert polypath.inspect(public_data / f"overviews/{name}.jpg", mpp=4)[0].patches == patches


# Model-labelled points, as shares of the picture's width and height: some on tissue, some on bare ink or edges.
@pytest.mark.parametrize(
    ("name", "tissue", "not_tissue"),
    [
        ("faint", [(0.2, 0.3), (0.9, 0.3), (0.7, 0.75)], [(0.1, 0.9)]),
        ("immunostain", [(0.05, 0.5), (0.4, 0.45), (0.9, 0.5)], [(0.05, 0.05)]),
        ("small-with-coverslip-edge", [(0.2, 0.75)], [(0.8, 0.1), (0.95, 0.09)]),
        ("pen-red", [(0.5, 0.5), (0.12, 0.29), (0.43, 0.93)], [(0.58, 0.97)]),
        ("pen-031", [(0.1, 0.2), (0.6, 0.54)], [(0.96, 0.42)]),
        ("pen-091", [(0.55, 0.5), (0.85, 0.2)], [(0.1, 0.15), (0.1, 0.9)]),
        ("pen-151", [(0.2, 0.65), (0.85, 0.55)], [(0.15, 0.3), (0.37, 0.2)]),
        ("pen-181", [(0.15, 0.62), (0.75, 0.76), (0.5, 0.38)], [(0.94, 0.25), (0.93, 0.75)]),
        ("pen-301", [(0.05, 0.25), (0.38, 0.52)], [(0.68, 0.08), (0.72, 0.2)]),
    ],
)
def test_whole_sections(public_data, name, tissue, not_tissue):
    with open_slide(public_data / f"overviews/{name}.jpg", 25) as slide:
        grid = find_patches(slide)
    offsets = np.array(tissue + not_tissue)[:, None] * (slide.width, slide.height) - grid.coords
    covered = ((offsets >= 0) & (offsets < grid.size_level0 + 1)).all(axis=2).any(axis=1)
    assert covered.tolist() == [True] * len(tissue) + [False] * len(not_tissue)


def test_no_fragment_of_real_colon_is_lost(public_data):
    files = sorted((public_data / "colon").rglob("*.jpg"))[::8]
    picture = blank(20 * 64, 10 * 64)  # 16 µm/px
    corners = [(64 * (n // 20) + 20, 64 * (n % 20) + 20) for n in range(len(files))]
    for file, (y, x) in zip(files, corners, strict=True):
        picture[y : y + 22, x : x + 22] = cv2.resize(
            cv2.imread(file)[..., ::-1], (22, 22), interpolation=cv2.INTER_AREA
        )
    tissue = find_tissue(picture, 16)
    assert min(tissue[y : y + 22, x : x + 22].mean() for y, x in corners) > 0.25
