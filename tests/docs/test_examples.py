import shutil

import pytest

import polypath
from tests.docs.pages import MANUAL, README, Page
from tests.docs.reader import Reader, parse


@pytest.fixture
def reader_in(tmp_path, monkeypatch):
    def start(folder):
        monkeypatch.chdir(shutil.copytree(folder, tmp_path / "here"))
        monkeypatch.setattr("polypath.training.config.FEWEST_STEPS", 2)
        return Reader(monkeypatch)

    return start


def test_the_readme_goes_from_slides_and_a_spreadsheet_to_a_rated_study(archive, reader_in, tmp_path):
    reader_in(archive).follow(README)
    for made in ("model/polypath.json", "part.html", "experiment/report.html"):
        assert (tmp_path / "here" / made).is_file()
    assert polypath.read_ratings("study.sqlite")["score"].notna().any()


@pytest.mark.parametrize("page", [page for page in MANUAL if page.blocks], ids=str)
def test_a_page_can_be_followed(page, lab, reader_in):
    reader_in(lab).follow(page)


@pytest.mark.parametrize("wrong", ["srun polypath embed a.svs --shards 1/2", "torchrun -m polypath train cohort.csv"])
def test_a_command_that_is_not_run_is_still_checked(wrong):
    with pytest.raises(Exception, match=r"No such option|Missing"):
        parse(wrong.split())


@pytest.mark.parametrize("block", ["sh\npolypath inspect absent/", "python\nimport polypath\npolypath.load('absent')"])
def test_an_example_that_fails_is_noticed(block, archive, reader_in, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```")
    with pytest.raises((AssertionError, polypath.PolyPathError)):
        reader_in(archive).follow(Page(tmp_path / "page.md"))
