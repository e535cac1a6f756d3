from functools import partial

import pytest
from typer.testing import CliRunner

from polypath.cli.main import app
from polypath.demo import run
from polypath.errors import PolyPathError
from polypath.web.viewer import read_drafts
from tests.features.tiny import tiny_encoder


def test_the_demo_ends_with_a_command_that_opens_its_drafts(tmp_path, monkeypatch, language_model):
    tiny = {"language_model": language_model, "encoder": str(tiny_encoder(tmp_path / "encoder")), "steps": 4}
    monkeypatch.setattr(run, "CONFIG", run.CONFIG | tiny)
    monkeypatch.setattr(run, "draw_cohort", partial(run.draw_cohort, train=8, validation=2, test=2))
    result = CliRunner().invoke(app, ["demo", str(tmp_path / "demo")], catch_exceptions=False)
    assert "of 2 unseen parts are right" in result.stdout
    assert result.stdout.split()[-3:] == ["polypath", "view", str(tmp_path / "demo/drafts.json")]
    assert [draft.warnings[0] for draft in read_drafts(tmp_path / "demo/drafts.json")] == [run.CAUTION] * 2


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    with pytest.raises(PolyPathError, match="other files"):
        run.run_demo(tmp_path)
    assert (tmp_path / "cohort.csv").read_text() == "mine"
