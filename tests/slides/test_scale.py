import numpy as np
import pytest
import tifffile
from PIL import Image

from polypath.errors import SlideError
from polypath.slides.slide import open_slide
from tests.slides.drawing import blank, overwrite, write_svs

PICTURE = blank(300, 200)


def ome(size, unit):
    return {"ome": True, "metadata": {f"PhysicalSize{a}{u}": v for a in "XY" for u, v in (("", size), ("Unit", unit))}}


@pytest.mark.parametrize(
    ("mpp", "cause"), [(None, "no pixel size"), (1000, "1000 µm/px"), (0.003, "0.003 µm/px"), ("0", "0 µm/px")]
)
def test_a_missing_or_absurd_scale_is_refused_until_one_is_given(tmp_path, mpp, cause):
    path = write_svs(tmp_path / "a.svs", PICTURE, mpp)
    with pytest.raises(SlideError, match=f"a.svs: .*{cause}.*--mpp"):
        open_slide(path)
    with open_slide(path, mpp=0.5) as slide:
        assert slide.mpp == 0.5


@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png"])
def test_a_printers_resolution_is_no_scale(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name, dpi=(72, 72))
    with pytest.raises(SlideError, match=r"352\.\d µm/px, is implausible"):
        open_slide(tmp_path / name)
    Image.fromarray(PICTURE).save(tmp_path / name)
    with pytest.raises(SlideError, match="no pixel size"):
        open_slide(tmp_path / name)


@pytest.mark.parametrize("written", [0.234, "0,234"])
def test_the_pixel_size_wins_over_the_magnification(tmp_path, written):
    with open_slide(write_svs(tmp_path / "says-20x.svs", PICTURE, written)) as slide:
        assert slide.mpp == 0.234


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (40_000, 40_000), "resolutionunit": "centimeter"},
        {"resolution": (101_600, 101_600), "resolutionunit": "inch"},
        {"resolution": (4, 4), "imagej": True, "metadata": {"unit": "micron"}},
        ome(0.25, "µm") | {"resolution": (72, 72)},
        ome(250, "nm"),
    ],
)
def test_each_way_of_stating_a_scale(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, photometric="rgb", **options)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.mpp == pytest.approx(0.25)


def test_pixels_that_are_not_square_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, resolution=(40_000, 20_000), resolutionunit="centimeter")
    with pytest.raises(SlideError, match=r"not square: 0\.25 by 0\.5"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize("mpp", [0, -1, np.nan, np.inf, 1000])
def test_a_given_scale_is_checked_too(tmp_path, mpp):
    with pytest.raises(SlideError, match="given pixel size"):
        open_slide(write_svs(tmp_path / "a.svs", PICTURE), mpp)


def test_a_magnification_given_as_the_scale_makes_too_long_a_slide(tmp_path):
    with pytest.raises(SlideError, match="320 mm"):
        open_slide(write_svs(tmp_path / "a.svs", blank(8000, 16)), mpp=40)


@pytest.mark.parametrize(("side", "tile"), [(2**31 - 1, (128, 128)), (900_000, (128, 128)), (900_000, None)])
def test_a_header_that_claims_an_absurd_size_is_refused_on_opening(tmp_path, side, tile):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, tile=tile, metadata=None)
    with pytest.raises(SlideError, match=f"{side:,} x {side:,} px"):
        open_slide(overwrite(tmp_path / "a.tif", ImageWidth=side, ImageLength=side), mpp=0.25)
