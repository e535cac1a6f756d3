from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image, ImageCms

from polypath.errors import SlideError
from polypath.slides import resampling, scanner, tiles
from polypath.slides.overlay import draw_overlay
from polypath.slides.patches import find_patches, read_patch
from polypath.slides.slide import open_slide
from tests.slides import drawing
from tests.slides.drawing import blank, difference, reduced, section, spoil_tile, tiles_of, write_encoded, write_svs

PICTURE = section()
PLANES = np.moveaxis(PICTURE, 2, 0)
TILED = {"tile": (128, 128)}


def whole(path, factor=1):
    with open_slide(path, 1.0) as slide:
        width, height = slide.width // factor, slide.height // factor
        return slide.read(0, 0, width * factor, height * factor, width, height)


def from_openslide(path, level=0):
    with openslide.OpenSlide(path) as slide:
        return np.asarray(slide.read_region((0, 0), level, slide.level_dimensions[level]).convert("RGB"))


def jpeg_tiles(picture):
    return [bytes(imagecodecs.jpeg8_encode(tile, 95, subsampling="420")) for tile in tiles_of(picture)]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (PICTURE, {}),
        (PICTURE, {"rowsperstrip": 700, "compression": "lzw"}),
        (PICTURE, {"compression": "zlib", "predictor": True, "extratags": [(65000, "s", 0, "private")]}),
        (PICTURE, {"compression": "jpeg", "rowsperstrip": 16}),
        (PICTURE.astype("u2") * 257, {}),
        (PICTURE.astype("u2") * 257, TILED),
        (PICTURE, TILED | {"bigtiff": True, "byteorder": ">"}),
        (PICTURE, TILED | {"compression": "lzw", "predictor": True}),
        (PICTURE, TILED | {"compression": "zstd"}),
        (PICTURE, TILED | {"compression": "jpeg2000", "ome": True}),
        (PLANES, {"planarconfig": "separate"}),
        (PLANES, TILED | {"planarconfig": "separate", "compression": "zlib"}),
        (PLANES, TILED | {"photometric": "minisblack", "ome": True, "compression": "jpeg"}),
        (PLANES, {"photometric": "minisblack", "ome": True}),
    ],
)
def test_each_layout_of_tiff_gives_the_picture(tmp_path, data, options):
    tifffile.imwrite(tmp_path / "a.tif", data, **{"photometric": "rgb"} | options)
    assert difference(whole(tmp_path / "a.tif"), PICTURE) <= (2 if options.get("compression") == "jpeg" else 0)


@pytest.mark.parametrize(
    ("name", "mode"), [("a[1].png", "RGB"), ("é b.PNG", "P"), ("a.jpg", "RGB"), ("wrongly named.svs.png", "RGBA")]
)
def test_png_and_jpeg(tmp_path, name, mode):
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / name)
    assert difference(whole(tmp_path / name), np.asarray(Image.open(tmp_path / name).convert("RGB"))) < 0.1


@pytest.mark.parametrize(("colours", "photometric"), [("RGB", 2), ("YCbCr", 6)])
def test_unmarked_jpeg_tiles_with_tables_that_differ_by_level(tmp_path, colours, photometric):
    levels = []
    for factor, quality in (1, 90), (4, 60):
        picture = reduced(PICTURE, factor)
        streams, tables = zip(*(drawing.abbreviated(tile, quality, colours) for tile in tiles_of(picture)), strict=True)
        levels.append((*picture.shape[1::-1], streams, tables[0]))
    path = write_encoded(tmp_path / "a.svs", levels, tags={"PhotometricInterpretation": photometric})
    assert difference(whole(path), PICTURE) < 3
    assert difference(whole(path), from_openslide(path)) == 0
    assert difference(whole(path, 4), from_openslide(path, 1)) == 0
    assert difference(whole(path, 2), reduced(from_openslide(path), 2)) < 1  # decoded at half size


@pytest.mark.parametrize("compression", [33003, 33005])
def test_aperio_jpeg_2000(tmp_path, compression):
    stored = np.asarray(Image.fromarray(PICTURE).convert("YCbCr")) if compression == 33003 else PICTURE
    encoded = [imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False) for tile in tiles_of(stored[:256, :256])]
    tags = {"Compression": compression, "PhotometricInterpretation": 2}
    path = write_encoded(tmp_path / "a.svs", [(256, 256, encoded, None)], tags=tags)
    assert difference(whole(path), PICTURE[:256, :256]) < 1.5
    assert difference(whole(path), from_openslide(path)) == 0


def test_dicom_by_any_of_its_files_or_its_folder(tmp_path):
    for path in *drawing.write_dicom(tmp_path / "series", "{}", PICTURE, 0.5), tmp_path / "series":
        with open_slide(path) as slide:
            assert slide.mpp == 0.5
        assert difference(whole(path), PICTURE) < 2


def test_a_level_at_4_0003_is_read_without_drift(tmp_path):
    picture = np.tile(section(500, 259), (1, 81, 1))[:, :40_003]
    path = spoil_tile(write_svs(tmp_path / "a.svs", picture, 0.25), 312)  # so that reading the base would fail
    with open_slide(path) as slide:
        corner = slide.read(39_200, 0, 800, 256, 200, 64)
    assert difference(corner, tifffile.imread(path, key=1)[:, -200:]) == 0


def test_ome_levels_are_read_and_its_label_is_not(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(blank(2000, 1400, (0, 0, 0)), metadata={"Name": "label"}, **TILED)
        writer.write(PICTURE, subifds=1, **TILED)
        writer.write(blank(250, 175, (1, 2, 3)), subfiletype=1, **TILED)
        writer.write(blank(500, 350, (0, 0, 0)), metadata={"Name": "macro image"}, **TILED)
    assert difference(whole(tmp_path / "a.ome.tif", 2), reduced(PICTURE, 2)) == 0
    assert (whole(tmp_path / "a.ome.tif", 4) == (1, 2, 3)).all()


@pytest.mark.parametrize("label", [blank(1200, 900, (0, 0, 0)), blank(500, 350, (0, 0, 0))])
def test_a_label_is_never_taken_for_a_level(tmp_path, label):
    assert difference(whole(write_svs(tmp_path / "a.svs", PICTURE, label=label), 2), reduced(PICTURE, 2)) < 2


@pytest.mark.parametrize(("name", "second"), [("a.ome.tif", (100, 70)), ("a.tif", (700, 700)), ("a.tif", (1000, 700))])
def test_a_second_scan_is_not_dropped_in_silence(tmp_path, name, second):
    with tifffile.TiffWriter(tmp_path / name) as writer:
        for picture in PICTURE, section(*second):
            writer.write(picture, metadata={"PhysicalSizeX": 1, "PhysicalSizeY": 1}, **TILED)
    with pytest.raises(SlideError, match="several scans"):
        open_slide(tmp_path / name, 1.0)


@pytest.mark.parametrize("side", [128, 257, 300, 513, 640])
def test_a_read_is_the_area_average(tmp_path, side):
    with open_slide(write_svs(tmp_path / "a.svs", PICTURE, factors=[1], compression=None)) as slide:
        expected = cv2.resize(PICTURE[37:, 301:][:side, :side], (128, 128), interpolation=cv2.INTER_AREA)
        assert difference(slide.read(301, 37, side, side, 128, 128), expected) < 0.5


def test_a_single_level_is_read_in_blocks_and_only_once_at_low_power(tmp_path, monkeypatch):
    monkeypatch.setattr(resampling, "BLOCK", 50_000)
    monkeypatch.setattr(resampling, "OVERVIEW", 50_000)
    boxes, read = [], tiles.TiledLevel.read
    monkeypatch.setattr(tiles.TiledLevel, "read", lambda level, box, n: boxes.append(box) or read(level, box, n))
    with open_slide(write_svs(tmp_path / "a.svs", PICTURE, factors=[1], compression=None)) as slide:
        assert difference(slide.thumbnail(250), reduced(PICTURE, 4)) == 0
        assert slide.thumbnail(100).shape == (70, 100, 3)
    areas = [box.width * box.height for box in boxes]
    assert max(areas) <= 50_000
    assert sum(areas) == 1000 * 700


def test_what_lies_off_the_slide_is_glass(tmp_path):
    with open_slide(write_svs(tmp_path / "a.svs", PICTURE, compression=None)) as slide:
        expected = np.pad(PICTURE, ((10, 20), (30, 40), (0, 0)), constant_values=255)
        assert difference(slide.read(-30, -10, 1070, 730, 1070, 730), expected) == 0
        assert (slide.read(5000, 0, 99, 99, 9, 9) == 255).all()


def test_tiles_of_zero_length_are_glass_unless_a_finer_level_has_them(tmp_path):
    base = jpeg_tiles(PICTURE)
    base[9] = b""
    coarse = [b"", *jpeg_tiles(reduced(PICTURE, 4))[1:]]
    path = write_encoded(tmp_path / "a.svs", [(1000, 700, base, None), (250, 175, coarse, None)])
    expected = PICTURE.copy()
    expected[128:256, 128:256] = 255
    assert difference(whole(path), expected) < 2
    assert difference(whole(path, 4), reduced(expected, 4)) < 2


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", TILED)])
def test_transparent_areas_are_glass(tmp_path, name, options):
    rgba = np.dstack([PICTURE, np.full((700, 1000), 255, np.uint8)])
    rgba[:300] = 0
    tifffile.imwrite(tmp_path / name, rgba, **options) if name == "a.tif" else Image.fromarray(rgba).save(
        tmp_path / name
    )
    pixels = whole(tmp_path / name)
    assert (pixels[:300] == 255).all()
    assert difference(pixels[300:], PICTURE[300:]) == 0


def test_a_scan_at_an_offset_lines_up_and_the_empty_canvas_is_not_read(tmp_path, monkeypatch):
    picture = drawing.stain(blank(1500, 1200), np.s_[152:920, 336:1104], grain=20, cell=16)
    path = drawing.write_scn(tmp_path / "a.scn", picture, offset=(30_384, 15_208), canvas=(60_000, 25_000))
    sizes, read = [], scanner._File.read
    monkeypatch.setattr(scanner._File, "read", lambda *given: sizes.append(given[-1]) or read(*given))
    with open_slide(path) as slide:
        grid = find_patches(slide)
        assert grid.coords.tolist() == [[40 * 768, 20 * 768]]
        assert sum(width * height for width, height in sizes) <= 1500 * 1200
        assert difference(read_patch(slide, *grid.coords[0]), picture[152:920, 336:1104]) == 0
        overlay = draw_overlay(slide, grid)
    assert difference(overlay[170:970, 370:1170], cv2.resize(picture, (1600, 1280))[170:970, 370:1170]) == 0
    assert overlay[:150].max() < 200


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_icc_profile_changes_no_pixel(tmp_path, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.fromarray(PICTURE).save(tmp_path / name, icc_profile=swapped)
    assert difference(whole(tmp_path / name), PICTURE) == 0


@pytest.mark.parametrize("start", [0, 0.8])
@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_junk_in_a_tile_is_an_error_and_spoils_no_other_read(tmp_path, compression, start):
    with open_slide(spoil_tile(write_svs(tmp_path / "a.svs", PICTURE, compression=compression), 18, start)) as slide:
        with pytest.raises(SlideError, match=r"a\.svs: it is damaged"):
            read_patch(slide, 0, 0)
        assert difference(slide.read(500, 400, 200, 200, 200, 200), PICTURE[400:600, 500:700]) < 2


@pytest.mark.parametrize("compression", ["jpeg", "lzw", "zlib"])
def test_junk_in_a_strip_is_an_error(tmp_path, compression):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, compression=compression, rowsperstrip=64)
    with pytest.raises(SlideError, match="damaged"):
        whole(spoil_tile(tmp_path / "a.tif", 5))


@pytest.mark.parametrize("share", [0.0001, 0.5, 0.98])
@pytest.mark.parametrize("name", ["a.svs", "a.tif", "a.png", "a.jpg", "2.dcm"])
def test_a_file_cut_short_is_an_error(tmp_path, name, share):
    path = tmp_path / name
    writers = {
        "a.svs": lambda: write_svs(path, PICTURE),
        "2.dcm": lambda: drawing.write_dicom(tmp_path, "{}.dcm", PICTURE),
    }
    writers.get(name, lambda: Image.fromarray(PICTURE).save(path, compress_level=1))()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(SlideError, match=name):
        whole(path)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.svs", None, "no such file"),
        ("a.svs", b"", "it is empty"),
        ("a.ndpi", b"<html>Sign in</html>", "not a slide"),
        ("a.isyntax", b"1234", "Philips iSyntax"),
        ("a.mrxs", b"\xff\xd8\xff\xe0", "data folder"),
    ],
)
def test_a_file_that_is_no_slide_is_named_with_the_reason(tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(SlideError, match=f"{name}: .*{cause}"):
        open_slide(tmp_path / name, 1.0)


def test_a_picture_without_colour_is_refused(tmp_path):
    Image.fromarray(PICTURE).convert("L").save(tmp_path / "a.png")
    with pytest.raises(SlideError, match="no colour"):
        open_slide(tmp_path / "a.png", 1.0)


@pytest.mark.parametrize("compression", ["jpeg", None])
def test_threads_share_a_slide(tmp_path, compression):
    boxes = [(x, y, 200, 200, 90, 90) for x in range(0, 800, 90) for y in range(0, 500, 90)]
    path = write_svs(tmp_path / "a.svs", PICTURE, compression=compression)
    with open_slide(path) as shared, open_slide(path) as alone, ThreadPoolExecutor(8) as pool:
        for box, pixels in zip(boxes, pool.map(lambda box: shared.read(*box), boxes), strict=True):
            assert difference(pixels, alone.read(*box)) == 0


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="counts open files as Linux shows them")
def test_closed_and_refused_slides_hold_no_files_or_tiles(tmp_path):
    small = section(300, 200)
    Image.fromarray(small).save(tmp_path / "a.png")
    paths = [write_svs(tmp_path / "a.svs", small), tmp_path / "a.png", drawing.write_dicom(tmp_path, "{}", small)[0]]
    before, kept = (len(list(Path("/proc/self/fd").iterdir())), tiles._cache.currsize), []
    for path in paths * 10:
        with open_slide(path, 1.0) as slide, pytest.raises(SlideError) as refusal:
            slide.read(10, 10, 200, 150, 20, 15)
            open_slide(path, -1)
        kept += slide, refusal
    assert len(list(Path("/proc/self/fd").iterdir())) <= before[0]
    assert tiles._cache.currsize <= before[1]
