import json
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import polypath
from polypath.errors import SlideError
from tests.slides.drawing import PINK, SECRET, blank, section, spoil_tile, write_dicom, write_encoded, write_svs

MEASURE = """import polypath, re, sys
[found] = polypath.inspect(sys.argv[1], float(sys.argv[2]), overlay=sys.argv[3])
print(found.patches, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], "torch" in sys.modules)"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory as Linux shows it")


def measure(path, mpp):
    """Inspect in a new process, and give the patches and the peak megabytes."""
    command = [sys.executable, "-c", MEASURE, path, str(mpp), path.parent]
    patches, kilobytes, has_torch = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert has_torch == "False"
    return int(patches), int(kilobytes) / 1024


def test_bad_slides_stop_no_other_and_no_header_or_label_gets_out(tmp_path, polypath_command):
    folder, overlays = tmp_path / "slides", tmp_path / "overlays"
    for name in "case1/1.svs", "case2/1.svs", "cut.svs", "junk.svs":
        write_svs(folder / name, section(), label=blank(500, 350, (255, 0, 0)))
    (folder / "cut.svs").write_bytes((folder / "cut.svs").read_bytes()[:100_000])
    spoil_tile(folder / "junk.svs", 0, page=1)
    write_svs(folder / "no scale.svs", section(), mpp=None)
    write_dicom(folder / "series", "{}.dcm", section())
    (folder / "z.isyntax").touch()

    run = polypath_command("inspect", folder, tmp_path / "missing.svs", "--json", "--overlay", overlays)

    found = json.loads(run.stdout)
    assert [(each["mpp"], each["patches"]) for each in found if not each["error"]] == [(1.0, 2)] * 3
    assert run.returncode == 1
    assert "5 of 8 slides" in run.stderr
    for name in "cut.svs", "junk.svs", "no scale.svs", "z.isyntax", "missing.svs":
        assert name in run.stderr
    assert SECRET not in run.stdout + run.stderr
    pictures = [path for path in overlays.rglob("*") if path.is_file()]
    assert sorted(map(str, pictures)) == sorted(each["overlay"] for each in found if each["overlay"])
    for path in pictures:
        assert SECRET.encode() not in path.read_bytes()
        assert np.asarray(Image.open(path))[..., 1].min() > 0


def test_the_command_prints_a_line_a_slide(tmp_path, polypath_command):
    run = polypath_command("inspect", write_svs(tmp_path / "côlon 1.svs", section()), "--mpp", 0.5)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.endswith("côlon 1.svs: 1,000 x 700 px at 0.5 µm/px, 1 patch\n")


def test_a_blank_slide_and_a_coarse_one_get_warnings(tmp_path, caplog):
    [found] = polypath.inspect(write_svs(tmp_path / "a.svs", blank(300, 300)), mpp=20)
    assert (found.patches, found.error) == (0, None)
    assert "no tissue" in caplog.text
    assert "lacks the detail" in caplog.text


def test_one_file_of_regions_is_not_spread_over_several_slides(tmp_path):
    with pytest.raises(SlideError, match="belong to one slide"):
        polypath.inspect([tmp_path / "a.svs", tmp_path / "b.svs"], regions=tmp_path / "a.geojson")


@linux
def test_a_slide_of_200_000_by_100_000_px_takes_under_1_gb(tmp_path):
    tissue = bytes(imagecodecs.jpeg8_encode(blank(1024, 1024, PINK), 50, optimize=True))
    levels = []
    for factor in 1, 4, 16, 64:
        width, height = 200_000 // factor, 100_000 // factor
        count = -(-width // 1024) * -(-height // 1024)
        levels.append((width, height, [tissue] + [tissue if factor > 4 else b""] * (count - 1), None))
    patches, megabytes = measure(write_encoded(tmp_path / "a.svs", levels, side=1024), 0.25)
    assert patches == 66 * 33
    assert megabytes < 1000


@linux
def test_a_stripped_picture_is_never_whole_in_memory(tmp_path):
    strips = [imagecodecs.zlib_encode(blank(12_000, 100, PINK).tobytes())] * 100
    layout = {"shape": (10_000, 12_000, 3), "dtype": "uint8", "rowsperstrip": 100, "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", iter(strips), **layout)
    patches, megabytes = measure(tmp_path / "a.tif", 0.5)
    assert patches == 8 * 7
    assert megabytes < 300  # of the 343 that its pixels take
