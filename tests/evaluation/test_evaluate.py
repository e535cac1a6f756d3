import json
from xml.etree import ElementTree

import pandas as pd
import pytest

import polypath
from polypath.cohort.tables import read_table, write_table
from polypath.errors import TableError
from polypath.evaluation.predictions import read_predictions
from polypath.evaluation.reporting.terminal import as_json, as_text
from polypath.evaluation.scoring.verdicts import verdicts
from polypath.metrics import text
from tests.evaluation.cohorts import Reader, runner_and_drafter

TABLE = """case,part,method,n_slides,label,reference,prediction,withheld
007,A,ours,1,"colon, biopsy",invasive carcinoma,no invasive carcinoma,
7,A,ours,2,"skin, shave",benign nevus,melanoma,
NA,A,ours,5,"skin, shave",benign nevus,,benign nevus
1e5,A,ours,12,"colon, biopsy",invasive carcinoma,invasive carcinoma,
"""


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "predictions.csv"
    path.write_text(TABLE)
    return path


def controlled(cohort, folder, model):
    runner, drafter = runner_and_drafter(cohort, model)
    methods = "polypath", "label-only", "shuffled"
    write_table(pd.concat(runner.run(method, drafter) for method in methods), folder / "all.csv")
    return polypath.evaluate(folder / "all.csv")


def test_the_controls_show_whether_a_model_uses_the_slides(cohort, tmp_path):
    blind = controlled(cohort, tmp_path, Reader(blind=True))
    assert blind.scores.query("method == 'polypath' and category == 'all'")["rouge_l"].item() == pytest.approx(0.8)
    assert verdicts(blind)[0].warning
    assert verdicts(blind)[0].text.startswith("The slides add nothing")
    assert "same text for every part" in as_text(blind)
    assert verdicts(controlled(cohort, tmp_path, Reader()))[0].text.startswith("The slides add information")


def test_a_score_with_no_control_is_flagged(cohort, tmp_path):
    runner, drafter = runner_and_drafter(cohort)
    write_table(runner.run("polypath", drafter), tmp_path / "alone.csv")
    assert "Nothing here shows" in verdicts(polypath.evaluate(tmp_path / "alone.csv"))[0].text


def test_declined_parts_are_scored_both_ways(table):
    rows = polypath.evaluate(table).scores.set_index("category")
    assert rows["n"].to_dict() == {"P1": 1, "P2-5": 2, "P10+": 1, "all": 4}
    found = rows.loc["all", ["rouge_l", "rouge_l_with_withheld", "declined", "distinct_texts"]].tolist()
    assert found == pytest.approx([1.8 / 4, 2.8 / 4, 0.25, 4])


def test_missed_and_invented_malignancies_are_listed(table):
    clinical = polypath.evaluate(table).clinical
    assert clinical.errors[["case", "malignancy"]].to_numpy().tolist() == [["007", "missed"], ["7", "invented"]]
    summary = clinical.summary.iloc[0]
    assert summary[["sensitivity", "precision", "malignancy_sensitivity"]].tolist() == pytest.approx([0.5, 2 / 3, 0.5])
    carcinoma = clinical.by_term.set_index("term").loc["carcinoma"]
    assert carcinoma[["in_reference", "in_prediction", "in_both"]].tolist() == [2, 1, 1]


def test_differences_are_paired_and_resample_patients(tmp_path):
    texts = ["a b c d", "a b c x", "a b x x", "a x x x"]
    rows = [
        (method, f"{patient}-{case}", patient, "a b c d", texts[patient % 3 + shift])
        for method, shift in (("better", 0), ("worse", 1))
        for patient in range(12)
        for case in range(10)
    ]
    pd.DataFrame(rows, columns=["method", "case", "patient", "reference", "prediction"]).to_csv(tmp_path / "p.csv")
    evaluation = polypath.evaluate(tmp_path / "p.csv")
    assert evaluation.differences[["rouge_l_low", "rouge_l_high"]].iloc[0].tolist() == pytest.approx([0.25, 0.25])
    first = evaluation.scores.iloc[0]
    assert first["rouge_l_high"] - first["rouge_l_low"] > 0.2  # 120 independent parts would give 0.07


def test_a_written_label_is_scored_with_the_finding_and_alone(tmp_path):
    (tmp_path / "p.csv").write_text("case,label,reference,prediction,predicted_label\n1,a b,c d,c d,a x\n")
    row = polypath.evaluate(tmp_path / "p.csv", tmp_path / "out").scores.iloc[0]
    assert row[["rouge_l", "rouge_l_label_and_finding", "rouge_l_label"]].tolist() == [1, 0.75, 0.5]


def test_rare_tissues_are_other(tmp_path):
    labels = ["Colon, biopsy"] * 60 + ["colon, resection"] * 37 + ["skin"] * 2 + ["eye"]
    pd.DataFrame({"case": range(100), "label": labels, "reference": "a", "prediction": "a"}).to_csv(tmp_path / "p.csv")
    tissues = polypath.evaluate(tmp_path / "p.csv").breakdowns["tissue"]
    assert tissues[["group", "n"]].to_numpy().tolist() == [["colon", 97], ["skin", 2], ["other", 1]]


def test_meteor_is_null_without_wordnet(table, monkeypatch, tmp_path):
    monkeypatch.setattr(text, "has_wordnet", lambda: False)
    evaluation = polypath.evaluate(table, tmp_path / "out")
    assert {row["meteor"] for row in json.loads(as_json(evaluation))} == {None}
    assert "METEOR is not given" in as_text(evaluation)
    assert "METEOR is not given" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_report_stands_alone_and_keeps_text_as_text(table, tmp_path):
    table.write_text(TABLE.replace("ours", "<b>$x^$</b>").replace(",melanoma", ",=melanoma<script>"))
    polypath.evaluate(table, tmp_path / "out", by=["Label", "n_slides"])
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "=melanoma&lt;script&gt;" in page
    assert not any(piece in page for piece in ("<script", "<b>$", "http:", "https:"))
    figures, tables = list(tmp_path.glob("out/figures/*.svg")), list(tmp_path.glob("out/tables/*.csv"))
    assert (len(figures), len(tables)) == (page.count("<img"), page.count("<table"))
    assert all(ElementTree.parse(figure).getroot().tag.endswith("svg") for figure in figures)
    assert "=melanoma<script>" in set(read_table(tmp_path / "out/tables/malignancies.csv")["prediction"])


def test_a_report_leaves_no_table_of_the_one_that_it_replaces(table, tmp_path):
    polypath.evaluate(table, tmp_path)
    assert (tmp_path / "tables/malignancies.csv").exists()
    (tmp_path / "tables/mine.csv").touch()
    table.write_text("case,reference,prediction\n1,a,a\n")
    polypath.evaluate(table, tmp_path)
    assert {path.name for path in tmp_path.glob("*/*")} == {"mine.csv", "scores.csv", "scores.svg"}


def test_another_systems_table_needs_three_columns(tmp_path):
    (tmp_path / "rival.csv").write_text("My results\nCase ID;Reference;Prediction\n\n1;a b;a\n2;;b\n")
    rows = polypath.evaluate(tmp_path / "rival.csv").scores
    assert rows[["method", "category", "n"]].to_numpy().tolist() == [["rival", "all", 1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("no invasive carcinoma", "cyst", r"case 007, part A: .*predictions.csv, row 2 and .*other.csv, row 2"),
        ("ours,1,", "ours,many,", "row 2: n_slides is 'many'"),
        ('ours,1,"colon, biopsy",invasive', "theirs,1,colon,benign", "reference must be the same"),
        ("prediction,", "guess,", "no column named 'prediction'"),
    ],
)
def test_tables_that_disagree_are_refused(table, old, new, message):
    other = table.with_name("other.csv")
    other.write_text(TABLE.replace(old, new))
    with pytest.raises(TableError, match=message):
        read_predictions([table, other])


def test_an_unknown_column_is_refused_with_the_known_ones(table):
    with pytest.raises(TableError, match=r"grouped by 'site'.*label"):
        polypath.evaluate(table, by="site")


def test_the_command_prints_json(table, polypath_command):
    result = polypath_command("evaluate", table, "--json")
    assert result.returncode == 0, result.stderr
    overall = json.loads(result.stdout)[-1]
    assert [overall[name] for name in ("method", "category", "n", "rouge_l")] == ["ours", "all", 4, pytest.approx(0.45)]
    assert "meteor" in overall
    assert "rouge-score" in overall["variant"]
