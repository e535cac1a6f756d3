import pytest

from polypath.errors import SlideError
from polypath.slides.discovery import find_slides
from polypath.slides.slide import open_slide
from tests.slides.drawing import section, write_dicom


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


@pytest.mark.parametrize("suffix", [".dcm", "", ".1.2.840"])
def test_two_dicom_series_in_a_folder_are_two_slides(tmp_path, suffix):
    first = write_dicom(tmp_path, "a{}" + suffix, section(300, 200))
    second = write_dicom(tmp_path, "b{}" + suffix, section(400, 200))
    touch(tmp_path, "DICOMDIR")
    assert find_slides([tmp_path]) == find_slides(first + second) == [first[2], second[2]]
    for path, width in (first[2], 300), (second[2], 400):
        with open_slide(path) as slide:
            assert slide.width == width
    with pytest.raises(SlideError, match="holds 2"):
        open_slide(tmp_path)


def test_a_dicom_series_that_lost_a_level_to_damage_is_not_passed_in_silence(tmp_path):
    files = write_dicom(tmp_path, "{}.dcm", section(300, 200))
    files[2].write_bytes(files[2].read_bytes()[:200])
    assert files[2] in find_slides([tmp_path])


def test_similar_names_are_kept_apart_and_a_repeated_one_is_listed_once(tmp_path):
    slides = touch(tmp_path, "S1.A.1.svs", "S1.A.2.svs", "case1/1.svs", "case2/1.svs", "côlon droit.NDPI")
    assert find_slides([tmp_path, slides[0], str(tmp_path / "case1/../case2")]) == slides


def test_unreadable_formats_are_listed_and_unknown_files_are_named(tmp_path, caplog):
    foreign = touch(tmp_path, "a.isyntax", "b.kfb")
    touch(tmp_path, "c.ome.zarr/0/0", "d.unheard-of")
    assert find_slides([tmp_path]) == [*foreign, tmp_path / "c.ome.zarr"]
    assert "d.unheard-of" in caplog.text


def test_what_lies_beside_slides_is_not_a_slide(tmp_path, caplog):
    slides = touch(tmp_path, "a.mrxs", "b.vms", "c.vsi")
    touch(tmp_path, "a/Data0000.dat", "a/Slidedat.ini", "b_macro.jpg", "b(1,0).jpg", "_c_/stack1/frame_t.ets")
    touch(tmp_path, "._a.mrxs", ".cache/x.png", "Thumbs.db", "cohort.csv", "a.geojson", "a.mrxs.overlay.png")
    (tmp_path / "circle").symlink_to(tmp_path)
    assert find_slides([tmp_path]) == slides
    assert not caplog.text


def test_a_named_path_is_always_listed(tmp_path):
    (tmp_path / "empty").mkdir()
    paths = [tmp_path / "missing.svs", tmp_path / "empty", *touch(tmp_path, "features.h5")]
    assert find_slides(paths) == paths
    with pytest.raises(SlideError, match="holds no slides"):
        find_slides([tmp_path / "empty"])
