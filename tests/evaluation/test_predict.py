import pickle

import pytest
from typer.testing import CliRunner

import polypath
from polypath import cluster
from polypath.cli.main import app
from polypath.cohort.tables import read_table, write_table
from polypath.evaluation.predictions import COLUMNS
from tests.evaluation.cohorts import Reader, write_slide

pytestmark = pytest.mark.usefixtures("models")


def test_a_lost_slide_fails_the_command_and_is_listed_until_it_is_mended(small_cohort, tmp_path, caplog):
    arguments = ["predict", str(tmp_path / "model"), str(small_cohort), "--out", str(tmp_path / "out.csv")]
    (tmp_path / "test-2-0.h5").unlink()
    assert CliRunner().invoke(app, arguments).exit_code == 1
    assert (tmp_path / "out.failures.txt").read_text() == "case test-2, part A: test-2-0.h5 is missing.\n"
    assert "test-2-0.h5 is missing" in caplog.messages[-1]
    table = read_table(tmp_path / "out.csv")
    assert (len(table), tuple(table.columns[:7]), table.columns[-1]) == (10, COLUMNS, "site")

    write_slide(tmp_path / "test-2-0.h5", 3)  # unfamiliar, which is declined but is no failure
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert not (tmp_path / "out.failures.txt").exists()
    assert read_table(tmp_path / "out.csv").iloc[2][["prediction", "withheld"]].tolist() == ["", "melanoma."]


def test_every_part_is_taken_where_there_are_no_splits(small_cohort, tmp_path):
    with pytest.raises(polypath.PolyPathError, match="one of: train, test, all"):
        polypath.predict(tmp_path / "model", small_cohort, split="validation")
    write_table(read_table(small_cohort).drop(columns=["split", "finding"]), small_cohort)
    assert len(polypath.predict(tmp_path / "model", small_cohort)) == 20


def test_a_loaded_model_and_a_returned_table_serve_as_their_files_do(small_cohort, tmp_path):
    polypath.predict(tmp_path / "model", small_cohort, tmp_path / "saved.csv")
    evaluation = polypath.evaluate(polypath.predict(Reader(), small_cohort))
    assert evaluation.scores.equals(polypath.evaluate(tmp_path / "saved.csv").scores)
    assert str(evaluation).startswith("Findings of all parts")
    with pytest.raises(polypath.PolyPathError, match="folder"):
        polypath.predict(Reader(), small_cohort, shard="0/2")
    with pytest.raises(polypath.PolyPathError, match="no column named 'reference'"):
        polypath.evaluate([evaluation.predictions.drop(columns="reference")])


def test_the_method_is_named_for_the_model_or_refused(small_cohort, tmp_path):
    def method(model, **options):
        return polypath.predict(tmp_path / model, small_cohort, **options)["method"][0]

    assert method("polypath-paper") == "polypath-paper"
    assert method("single-slide", write_label=True) == "ss-random+label"
    for model, name in ("model", "ss-llm"), ("single-slide", "polypath"), ("model", "polypath-paper"), ("model", "x"):
        with pytest.raises(polypath.PolyPathError, match=r"model|recipe|no method"):
            method(model, method=name)


@pytest.mark.parametrize(
    ("out", "message"),
    [("cohort.csv", "is the cohort table"), ("a.xls", "Name a .csv"), ("cohort.csv/a", "not a folder")],
)
def test_a_bad_place_for_the_table_is_refused_before_any_work(small_cohort, tmp_path, models, out, message):
    with pytest.raises(polypath.PolyPathError, match=message):
        polypath.predict(tmp_path / "model", small_cohort, tmp_path / out)
    assert not models


@pytest.mark.parametrize(("method", "count"), [("shuffled", 3), ("polypath", 12)])
def test_shards_give_the_file_of_a_plain_run(small_cohort, tmp_path, method, count):
    polypath.predict(tmp_path / "model", small_cohort, tmp_path / "plain.csv", method=method)
    for index in reversed(range(count)):
        polypath.predict(
            tmp_path / "model", small_cohort, tmp_path / "all.csv", method=method, shard=f"{index}/{count}"
        )
    assert (tmp_path / "all.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()
    (tmp_path / "model/weights.safetensors").write_text("new")  # another model's shards are not mixed in
    own = polypath.predict(tmp_path / "model", small_cohort, tmp_path / "all.csv", method=method, shard=f"0/{count}")
    assert len(read_table(tmp_path / "all.csv")) == len(own) < 10


def test_work_sent_to_a_cluster_comes_back_in_order(small_cohort, tmp_path, monkeypatch):
    def backwards(address, make_worker, jobs):
        make_worker, jobs = pickle.loads(pickle.dumps((make_worker, jobs)))
        return make_worker()(jobs[::-1])

    monkeypatch.setattr(cluster, "run_on_ray", backwards)
    plain = polypath.predict(tmp_path / "model", small_cohort)
    assert polypath.predict(tmp_path / "model", small_cohort, ray="local").equals(plain)
