import errno
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import tifffile

from polypath.cohort.parts import SlideSource
from polypath.errors import FeatureError, PolyPathError
from polypath.features import embedder
from polypath.features.batch import embed
from polypath.features.embedding import choose_settings, ensure_features
from polypath.features.reading import read_features
from polypath.features.store import Store
from polypath.slides.patches import read_patch
from polypath.slides.slide import open_slide
from tests.features.tiny import tiny_slide


@pytest.fixture
def slides(tmp_path):
    return [tiny_slide(tmp_path / f"slides/{name}.svs", seed, seed + 1) for seed, name in enumerate("abc")]


def contents(store):
    return {file.name: read_features(file).vectors.tolist() for file in store.glob("*.h5")}


def dates(store):
    return {file.name: file.stat().st_mtime_ns for file in store.glob("*.h5")}


def command(*arguments):
    return [sys.executable, "-m", "polypath", "embed", *map(str, arguments)]


def test_each_vector_is_that_of_the_patch_at_its_coordinates(slides, colour):
    features = read_features(embed(slides[2], encoder=colour).files[SlideSource(slides[2])])
    assert features.coords.tolist() == [[0, 0], [768, 0], [1536, 0]]
    with open_slide(slides[2]) as slide:
        expected = [read_patch(slide, x, y)[::8, ::8].mean(axis=(0, 1)) for x, y in features.coords]
    np.testing.assert_allclose(features.vectors, expected, rtol=1e-6)
    assert (features.patch_size_level0, features.space.patch_um) == (768, 768)


def test_a_blank_slide_has_a_file_with_no_patches(tmp_path, colour):
    (file,) = embed(tiny_slide(tmp_path / "blank.svs", patches=0), encoder=colour).files.values()
    assert read_features(file).vectors.shape == (0, 3)


def test_slides_with_like_names_stay_apart(tmp_path, colour):
    names = ["S1.A.1.svs", "S1.A.2.svs", "case1/1.svs", "case2/1.svs", "é t é.svs", "x" * 250 + ".svs"]
    for seed, name in enumerate(names):
        tiny_slide(tmp_path / "slides" / name, seed, 1)
    embed(tmp_path / "slides", tmp_path / "out", encoder=colour)
    assert len({str(vectors) for vectors in contents(tmp_path / "out").values()}) == len(names)


def test_a_second_run_redoes_only_a_replaced_file_and_a_changed_mpp(tmp_path, slides, colour):
    table, out = tmp_path / "cohort.csv", tmp_path / "out"
    rows = "case,part,slide,label,mpp\n1,A,slides/a.svs,x,\n2,A,slides/b.svs,x,{}\n3,A,slides/c.svs,x,\n"
    table.write_text(rows.format(""))
    assert embed(table, out, encoder=colour).new == 3
    before = dates(out)
    assert embed(table, out).new == 0
    assert dates(out) == before
    tiny_slide(slides[0], seed=9)
    table.write_text(rows.format(0.8))
    assert embed(table, out).new == 2
    assert len(dates(out)) == 3
    assert [name[0] for name, _ in dates(out).items() & before.items()] == ["c"]


def test_an_edit_that_keeps_size_and_date_is_noticed(tmp_path, colour):
    path, pixels = tmp_path / "a.tif", tifffile.imread(tiny_slide(tmp_path / "a.svs"))
    tifffile.imwrite(path, pixels)
    embed(path, encoder=colour, mpp=1)
    before = path.stat()
    pixels[300, 300] = 0
    tifffile.imwrite(path, pixels)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert embed(path, encoder=colour, mpp=1).new == 1


def test_new_weights_or_a_new_grid_make_features_stale(tmp_path, slides, colour, monkeypatch):
    embed(slides[0], encoder=colour)
    Path(colour, "model.safetensors").write_text("tuned weights")
    assert embed(slides[0], encoder=colour).new == 1
    monkeypatch.setattr("polypath.features.store.GRID_VERSION", 99)
    assert embed(slides[0], encoder=colour).new == 1


def test_a_moved_archive_needs_neither_work_nor_the_encoder(tmp_path, slides, colour):
    embed(tmp_path / "slides", tmp_path / "out", encoder=colour)
    shutil.copytree(tmp_path / "slides", tmp_path / "elsewhere/scans", copy_function=shutil.copy)
    shutil.move(tmp_path / "out", tmp_path / "moved")
    shutil.rmtree(colour)
    again = embed(tmp_path / "elsewhere/scans", tmp_path / "moved")
    assert (len(again.files), again.new) == (3, 0)


def test_the_default_store_remembers_the_encoder_of_each_folder_of_slides(tmp_path, slides, colour):
    embed(slides[0], encoder=colour)
    assert choose_settings([SlideSource(slides[1])]).encoder == colour
    assert Store(None).recorded(tmp_path / "other/a.svs") is None


def test_a_damaged_feature_file_is_made_again(slides, colour):
    (file,) = embed(slides[0], encoder=colour).files.values()
    file.write_bytes(file.read_bytes()[:3000])
    assert embed(slides[0]).new == 1


def test_bad_slides_are_listed_and_the_others_finish(tmp_path, slides, encoder, polypath_command):
    slides[0].write_bytes(slides[0].read_bytes()[: slides[0].stat().st_size // 2])
    with tifffile.TiffFile(slides[1]) as tiff:
        offset = tiff.pages[0].dataoffsets[1]
    with slides[1].open("rb+") as file:
        file.seek(offset)
        file.write(b"junk" * 200)
    out = tmp_path / "out"
    run = polypath_command("embed", *slides, tmp_path / "absent.svs", "--features", out, "--encoder", encoder)
    assert run.returncode == 1
    for name in ("a.svs", "b.svs", "absent.svs"):
        assert name in run.stderr.partition("3 of 4 slides")[2]
        assert name in (out / "failures.csv").read_text()
    assert [name[0] for name in contents(out)] == ["c"]
    assert run.stdout.startswith(f"{slides[2]}\t")
    embed(slides[2], out)
    assert not (out / "failures.csv").exists()


def test_a_slide_that_is_still_being_written_fails(slides, colour, monkeypatch):
    def read_as_it_grows(slide, x, y):
        with slide.path.open("ab") as file:
            file.write(b"more")
        return read_patch(slide, x, y)

    monkeypatch.setattr(embedder, "read_patch", read_as_it_grows)
    assert "changed while" in embed(slides[0], encoder=colour).failures[SlideSource(slides[0])]


def test_a_full_disk_leaves_nothing_half_written(tmp_path, slides, colour, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(FeatureError, match="no space left"):
        patch.setattr(os, "fsync", full)
        embed(slides, tmp_path / "out", encoder=colour)
    assert not [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert embed(slides, tmp_path / "out", encoder=colour).new == 3


def test_killed_and_rival_runs_give_the_features_of_an_unbroken_one(tmp_path, encoder):
    kills = int(os.environ.get("POLYPATH_TEST_KILLS", "1"))
    slides = [tiny_slide(tmp_path / f"slides/{seed}.svs", seed) for seed in range(3 * kills + 2)]
    embed(slides, tmp_path / "unbroken", encoder=encoder)
    out, rng = tmp_path / "out", random.Random(0)
    arguments = command(tmp_path / "slides", "--features", out, "--encoder", encoder)
    for _ in range(kills):
        done = len(dates(out))
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as run:
            while len(dates(out)) == done and run.poll() is None:  # past the start-up, in the thick of the work
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.1))
            run.kill()
    rivals = [subprocess.Popen(arguments, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in rivals] == [0, 0]
    assert contents(out) == contents(tmp_path / "unbroken")


def test_a_finished_run_loads_no_encoder_and_a_converted_one_needs_no_torch(tmp_path, slides, encoder):
    embed(slides[0], tmp_path / "out", encoder=encoder)
    script = """
import sys, polypath
assert polypath.embed(sys.argv[1], sys.argv[3]).new == 0 and not {"torch", "openvino"} & set(sys.modules)
assert polypath.embed(sys.argv[2], sys.argv[3]).new == 1
from polypath.hardware import gpu_count
assert "torch" not in sys.modules or "openvino" not in sys.modules or gpu_count()
"""
    subprocess.run([sys.executable, "-c", script, *slides[:2], tmp_path / "out"], check=True)


def test_memory_and_open_files_stay_flat(tmp_path, colour, monkeypatch):
    first, process, seen = tiny_slide(tmp_path / "first.svs", patches=1), psutil.Process(), []
    count = int(os.environ.get("POLYPATH_TEST_SLIDES", "40"))
    slides = [shutil.copy(first, tmp_path / f"{number}.svs") for number in range(count)]

    def watched(*arguments):
        seen.append((process.memory_info().rss, process.num_fds()))
        return open_slide(*arguments)

    monkeypatch.setenv("POLYPATH_CORES", "2")
    monkeypatch.setattr(embedder, "open_slide", watched)
    assert embed(slides, encoder=colour).new == count
    growth = np.max(seen[count // 2 :], axis=0) - np.max(seen[: count // 2], axis=0)
    assert growth[0] < 30e6
    assert growth[1] < 8


def test_nothing_of_the_header_reaches_the_store(tmp_path, colour, caplog):
    header = "Aperio Image Library\n|MPP = 1.0|Patient = Zyxwv Qponm"
    pixels = tifffile.imread(tiny_slide(tmp_path / "a.svs"))
    tifffile.imwrite(tmp_path / "named.svs", pixels, tile=(256, 256), description=header, metadata=None)
    (file,) = embed(tmp_path / "named.svs", tmp_path / "out", encoder=colour).files.values()
    assert b"Zyxwv" not in b"".join(f.read_bytes() for f in (tmp_path / "out").rglob("*") if f.is_file())
    assert "Zyxwv" not in caplog.text
    with h5py.File(file) as written:  # as code for TRIDENT or CLAM reads it
        assert written["features"].shape == (2, 3)
        assert written["coords"].attrs["patch_size_level0"] == 768


def test_shards_cover_every_slide_once(tmp_path, slides, colour):
    shards = [embed(tmp_path / "slides", tmp_path / "out", encoder=colour, shard=f"{i}/4") for i in range(4)]
    assert sorted(source.path for shard in shards for source in shard.files) == slides
    with pytest.raises(PolyPathError, match="from 0 to N - 1"):
        embed(slides, shard="4/4")


def test_feature_files_pass_through_with_no_encoder(tmp_path):
    (tmp_path / "a.h5").touch()
    sources = [SlideSource(Path("a.svs"), features=tmp_path / "a.h5"), SlideSource(tmp_path / "absent.h5")]
    embedded = ensure_features(sources, lambda: pytest.fail("no encoder is needed"))
    assert embedded.files == {sources[0]: tmp_path / "a.h5"}
    assert "no such file" in embedded.failures[sources[1]]
    assert "cannot be read as features" in str(embed(tmp_path / "a.h5").failures)


def test_a_dicom_slide_is_stale_when_any_of_its_files_changes(tmp_path, public_data, colour):
    files = [Path(shutil.copy(public_data / f"slides/boxes_{n}.dcm", tmp_path)) for n in (0, 1)]
    place = lambda: Store(None).entry(SlideSource(files[0]), choose_settings([], encoder=colour)).key  # noqa: E731
    before = place()
    files[1].write_bytes(files[1].read_bytes() + b"\0\0")
    assert place() != before
