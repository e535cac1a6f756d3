"""docs/formats.md names all that the files hold."""

import sqlite3
from contextlib import closing

import h5py
import pytest

from polypath.evaluation.predictions import COLUMNS, EXTRAS
from polypath.model.draft import Alternative, Draft, Evidence, Statement
from polypath.web.viewer import read_drafts
from tests.docs.pages import ROOT, Page

FIXTURES = ROOT / "tests/fixtures"
DESCRIBED = set(Page(ROOT / "docs/formats.md").spans)


def test_the_feature_file():
    with h5py.File(FIXTURES / "features-v1.h5") as file:
        assert {*file, *file.attrs, *file["features"].attrs, *file["coords"].attrs} <= DESCRIBED


def test_the_model_folder(trained):
    assert {file.name for file in trained.iterdir()} <= DESCRIBED


def test_the_study():
    with closing(sqlite3.connect(FIXTURES / "study-v1/study.sqlite")) as db:
        assert {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")} <= DESCRIBED


@pytest.mark.parametrize("record", [Draft, Alternative, Statement, Evidence])
def test_the_draft(record):
    assert set(record.model_fields) <= DESCRIBED


def test_the_predictions():
    assert {*COLUMNS, *EXTRAS} <= DESCRIBED


def test_a_draft_of_version_1_opens():
    [draft] = read_drafts(FIXTURES / "draft-v1.json")
    assert draft.finding == "tubular adenoma."
    assert draft.statements[0].evidence[0].slide.samefile(FIXTURES / "study-v1/slide.svs")
