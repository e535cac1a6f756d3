import pytest

import polypath
from polypath.cohort.tables import read_table
from polypath.evaluation.methods.picker import Picker


def test_the_experiment_reports_every_method_and_a_second_run_drafts_nothing(cohort, tmp_path, models, monkeypatch):
    monkeypatch.setattr(Picker, "_answer", lambda self, notes: next(iter(notes)))
    first = polypath.experiment(cohort, tmp_path, by=["site"])
    assert set(models) == {"polypath", "polypath-paper", "single-slide"}
    overall = read_table(tmp_path / "tables/scores.csv").query("category == 'all'").set_index("method")["rouge_l"]
    assert len(overall) == len(list(tmp_path.glob("predictions/*.csv"))) == 15
    assert float(overall["polypath"]) == 1 > float(overall["ss-random"]) > float(overall["shuffled"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in "slides add information", "order holds", "Table 1", "Table A.1", "B.6", "B.7", "B.8", "By site":
        assert text in page

    models.clear()
    second = polypath.experiment(cohort, tmp_path, skip=["polypath-paper"], write_label=False)
    assert {name: model.drafted for name, model in models.items()} == {"polypath": [], "single-slide": []}
    assert second.scores["rouge_l"][:3].equals(first.scores["rouge_l"][:3])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"skip": ["shuffled"]}, "beside its controls"), ({"by": ["stain"]}, "site"), ({"zero_shot": "x"}, "pixels")],
)
def test_mistakes_are_refused_before_training(cohort, tmp_path, models, options, message):
    with pytest.raises(polypath.PolyPathError, match=message):
        polypath.experiment(cohort, tmp_path, **options)
    assert not models
