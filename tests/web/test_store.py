import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import polypath
from polypath.cohort.parts import Part, SlideSource
from polypath.errors import StudyError
from polypath.web.server import running
from polypath.web.study.serving import study_sites
from polypath.web.study.store import SampledPart, Study, write_study
from tests.web.studies import ask


def test_format_version_1_opens(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "fixtures/study-v1", tmp_path / "v1") / "study.sqlite"
    assert polypath.read_ratings(study).to_csv(index=False).splitlines() == [
        "rater,case,part,method,score,need_more_information,comment,severity,text,reference,declined",
        "simulated,007,A,original,5,False,,mild,Tubular adenoma,Tubular adenoma,False",
        "simulated,007,A,model,3,True,=levels?,mild,hyperplastic polyp.,Tubular adenoma,False",
        "simulated,007,A,declining,,False,,mild,,Tubular adenoma,True",
    ]
    with running(study_sites(Study(study))) as url:
        link = polypath.study_links(study, url)["simulated"]
        assert ask(link + "parts/0/slides/0/0/0/0.jpg").status == 200
        assert ask(link + "parts/0/texts/0", {"score": 1}).json() == {"saved": True}


def test_a_study_moves_with_its_slides_or_alone(archive, study, tmp_path):
    slides = set(archive.glob("slides/*"))
    alone = shutil.copy(study, tmp_path)
    assert {source.path for part in Study(alone).slides() for source in part} == slides

    moved = archive.rename(tmp_path / "moved")
    assert {source.path for part in Study(moved / study.name).slides() for source in part} == set(
        moved.glob("slides/*")
    )
    with pytest.raises(StudyError, match=r"(?s)missing.*S24-adenoma-1\.svs"):
        Study(alone).slides()
    assert len(polypath.read_ratings(alone)) == 18  # the ratings need no slides


def test_a_slide_that_is_a_folder_is_found_and_checked_as_a_file_is(archive, tmp_path):
    part = Part("1", "A", (SlideSource(archive / "slides"),))
    write_study(archive / "study.sqlite", [SampledPart(part, "", {}, {})], {})
    (tmp_path / "slides").mkdir()
    alone = shutil.copy(archive / "study.sqlite", tmp_path)
    assert Study(alone).slides() == [list(part.slides)]
    shutil.rmtree(archive / "slides")
    with pytest.raises(StudyError, match="missing"):
        Study(alone).slides()


def test_a_commit_outlasts_a_power_cut(study):
    assert Study(study)._rows("PRAGMA synchronous")[0][0] == 3  # EXTRA, which also syncs the journal's removal


def test_another_slide_of_the_same_name_is_never_shown(archive, study):
    shutil.copy(archive / "slides/S24-adenoma-1.svs", archive / "slides/S24-melanoma-1.svs")
    with pytest.raises(StudyError, match=r"(?s)replaced.*S24-melanoma-1\.svs"):
        Study(study).slides()


def test_a_newer_version_and_other_files_are_refused(archive, study):
    with closing(sqlite3.connect(study)) as db:
        db.execute("PRAGMA user_version = 2")
    (archive / "empty").touch()
    causes = {
        "study.sqlite": "version 2",
        "cohort.csv": "not a database",
        "empty": "not a reader",
        "none": "not a file",
    }
    for name, cause in causes.items():
        with pytest.raises(StudyError, match=f"{name}.*{cause}"):
            polypath.read_ratings(archive / name)
