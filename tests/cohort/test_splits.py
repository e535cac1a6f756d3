import random
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from polypath import read_cohort, split
from polypath.cohort import duplicates
from polypath.cohort.leaks import refuse_leaks
from polypath.cohort.parts import SPLITS, Part, SlideSource
from polypath.cohort.splits import assign_splits, split_counts
from polypath.errors import TableError
from tests.cohort.files import slides, table


def archive(patients):
    chance = random.Random(0)
    parts = []
    for patient in range(patients):
        for case in range(chance.choice([1, 1, 2])):
            for part in "ABC"[: chance.choice([1, 1, 3])]:
                size = chance.choice([1, 1, 1, 1, 2, 3, 5, 7, 12])
                files = tuple(SlideSource(Path(f"/none/{patient}-{case}{part}{n}.svs")) for n in range(size))
                site = {"site": f"s{patient % 23}"}
                parts.append(Part(f"{patient}-{case}", part, files, patient=f"p{patient}", extras=site))
    return parts


def splits_of(parts, key):
    found = defaultdict(set)
    for part in parts:
        found[key(part)].add(part.split)
    return found


def test_each_category_is_dealt_70_20_10_by_patient():
    parts = assign_splits(archive(600))
    counts = split_counts(parts).set_index("category")
    assert list(counts.index) == ["P1", "P2-5", "P6-9", "P10+"]
    assert (counts.div(counts.sum(axis=1), axis=0) - [0.7, 0.2, 0.1]).abs().max().max() < 0.015
    assert all(len(names) == 1 for names in splits_of(parts, lambda part: part.patient).values())


def test_the_seed_alone_decides():
    parts = archive(60)
    assert assign_splits(parts[::-1])[::-1] == assign_splits(parts) != assign_splits(parts, seed=1)


def test_given_splits_are_kept_and_spread_to_the_patient():
    parts = archive(100)
    given = [replace(part, split="test") if index % 20 == 0 else part for index, part in enumerate(parts)]
    found = splits_of(assign_splits(given), lambda part: part.patient)
    assert all(found[part.patient] == {"test"} for part in given if part.split)


def test_three_patients_fill_three_splits():
    assert {part.split for part in assign_splits(archive(3))} == set(SPLITS)


def test_whole_sites_are_held_out():
    parts = assign_splits(archive(300), by="Site")
    assert all(len(names) == 1 for names in splits_of(parts, lambda part: part.extras["site"]).values())
    assert sum(part.split == "train" for part in parts) / len(parts) == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize(
    ("rows", "by", "message"),
    [
        (["p1,c1,x,"], "lab", "no column 'lab'"),
        (["p1,c1,x,", "p2,c2,,"], "site", r"(?s)site is empty.*row 3"),
        (["p1,c1,x,", "p1,c2,y,", "p2,c3,z,"], "site", "2 groups"),
        (["p1,c1,x,train", "p2,c2,x,test"], "site", r"site x is in test \(row 3.*train \(row 2"),
        (["p1,c1,x,train", "P1,c2,x,test"], None, "patient p1 is in test"),
        (["p1,c1,x,train", "p1,c2,y,", "p2,c3,y,test"], "site", "a group that shares"),
    ],
)
def test_a_split_that_cannot_be_clean_is_refused(tmp_path, rows, by, message):
    path = table(tmp_path, "patient,case,site,split,part,slide", *(f"{row},A,{n}.svs" for n, row in enumerate(rows)))
    with pytest.raises(TableError, match=message):
        split(path, tmp_path / "out.csv", by=by)
    assert not (tmp_path / "out.csv").exists()


def test_a_case_in_two_splits_is_a_leak(tmp_path):
    with pytest.raises(TableError, match="case c is in test"):
        refuse_leaks(read_cohort(table(tmp_path, "case,part,slide,split", "c,A,a.svs,train", "c,B,b.svs,test")))


@pytest.mark.parametrize("twin", [Path.symlink_to, Path.hardlink_to, lambda new, old: shutil.copy(old, new), None])
def test_one_slide_under_two_names_is_never_in_two_splits(tmp_path, twin):
    slides(tmp_path, "a.svs", "c.svs")
    if twin:
        twin(tmp_path / "b.svs", tmp_path / "a.svs")
    rows = ["1,A,a.svs,train", f"2,A,{'b.svs' if twin else './a'},test", "3,A,c.svs,test"]
    parts = read_cohort(table(tmp_path, "case,part,slide,split", *rows))
    with pytest.raises(TableError, match=r"(?s)1 leak.*a\.svs.*row 3.*row 2"):
        refuse_leaks(parts)
    first, second, _ = assign_splits([replace(part, split="") for part in parts])
    assert first.split == second.split


def test_only_true_copies_count_and_only_suspects_are_read_whole(tmp_path, monkeypatch):
    body = bytes(1 << 20)
    contents = {"a/0.dcm": body, "copy/1.dcm": body, "nearly": body[:-1] + b"x", "other": b"y" * len(body)}
    for name, content in {**contents, "empty1": b"", "empty2": b""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    read, digest = [], duplicates.hashlib.file_digest
    monkeypatch.setattr(
        duplicates.hashlib, "file_digest", lambda file, name: read.append(file.name) or digest(file, name)
    )
    assert duplicates.same_slides(map(str, sorted(tmp_path.iterdir()))) == [[f"{tmp_path}/a", f"{tmp_path}/copy"]]
    assert str(tmp_path / "other") not in read


@pytest.mark.parametrize("out", ["lab/cohort.csv", "lab/deep/er/out.xlsx", "elsewhere/out.parquet", "link/out.tsv"])
def test_the_written_table_names_the_same_files(tmp_path, monkeypatch, out):
    slides(tmp_path, "lab/scans/a.svs", "lab/f/a.h5", "lab/a.geojson", "b.svs", "c.svs", "far/away/keep")
    (tmp_path / "link").symlink_to(tmp_path / "far/away")
    rows = ["1,A,scans\\a,f/a.h5,a.geojson,- x,06", "2,A,../b.svs,NA,,y,07", f"3,A,{tmp_path}/c.svs,,,z,08"]
    table(tmp_path / "lab", "case,part,slide,features,regions,finding,site", *rows)
    monkeypatch.chdir(tmp_path)
    parts = split("lab/cohort.csv", out)
    assert read_cohort(out) == parts
    assert all(slide.path.is_file() for part in parts for slide in part.slides)


def test_a_workbook_is_not_rewritten_in_place(tmp_path):
    split(table(tmp_path, "case,part,slide", "1,A,a.svs"), tmp_path / "book.xlsx")
    with pytest.raises(TableError, match="other sheets"):
        split(tmp_path / "book.xlsx", tmp_path / "book.xlsx")


def test_the_command_prints_table_1(tmp_path, polypath_command):
    path = table(tmp_path, "case,part,slide", *(f"{n},A,{n}.svs" for n in range(10)))
    done = polypath_command("split", path, "--out", tmp_path / "out.csv")
    assert done.returncode == 0
    assert [line.split() for line in done.stdout.splitlines()[:2]] == [["category", *SPLITS], ["P1", "7", "2", "1"]]
