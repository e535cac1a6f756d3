import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

import polypath
from polypath.cohort.parts import Part
from polypath.errors import FeatureError, ModelError, TableError
from polypath.metrics.text import selection_score
from polypath.training.config import read_config
from polypath.training.loop import Trainer
from polypath.training.statistics import common_words, deal_folds, sites
from tests.features.tiny import tiny_encoder, tiny_slide
from tests.model.tiny import LABEL, tiny_language_model, write_slide


def record(folder):
    return json.loads((folder / "training.json").read_text())


def toml(path, config):
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items()))
    return path


@pytest.fixture
def short(tiny_config):
    return tiny_config | {"steps": 10, "validations": 2}


@pytest.fixture
def own_cohort(feature_cohort, tmp_path):
    return shutil.copytree(feature_cohort.parent, tmp_path / "cohort") / "cohort.csv"


def test_the_saved_model_scores_as_its_best_checkpoint_did(trained, feature_cohort, polypath_command, tmp_path):
    polypath_command(
        "predict", trained, feature_cohort, "--split", "validation", "--out", tmp_path / "p.csv", check=True
    )
    table = pd.read_csv(tmp_path / "p.csv")
    scores = list(map(selection_score, table.reference, table.prediction.fillna(table.withheld)))
    assert sum(scores) / len(scores) == pytest.approx(max(record(trained)["checkpoints"].values()))
    assert min(scores) > 0.9


def test_the_folder_has_a_card_and_nothing_of_any_patient(trained):
    assert "| train | 40 | 40 | 14 | 26 | 0 | 0 | 79 | 474 |" in (trained / "README.md").read_text()
    assert (trained / "training.png").stat().st_size
    assert not (trained / "checkpoint.safetensors").exists()
    assert not [file.name for file in trained.iterdir() if b"secret" in file.read_bytes()]


def test_a_word_of_few_patients_is_not_kept():
    texts = [("a", "adenoma smith")] * 5 + [("b", "adenoma"), ("c", "adenoma")]
    assert common_words(texts) == ("adenoma",)


def test_folds_keep_sites_together():
    parts = [Part(str(number), "A", (), extras={"site": str(number % 9)}) for number in range(90)]
    folds = deal_folds(parts, 4)
    assert folds == folds[:9] * 10
    assert set(folds) == {0, 1, 2, 3}


def test_a_column_of_anatomical_sites_is_not_taken_for_hospitals():
    parts = [Part(str(n), "A", (), f"organ{n}, biopsy", extras={"site": f"Organ{n}"}) for n in range(9)]
    assert sites(parts) == []


def test_folds_do_not_follow_a_cycle_in_the_table():
    folds = deal_folds([Part(str(number), "A", ()) for number in range(64)], 4)
    assert all(len(set(folds[start::4])) > 2 for start in range(4))


def test_a_run_resumed_in_a_new_process_gives_the_same_weights(
    feature_cohort, short, tmp_path, monkeypatch, polypath_command
):
    polypath.train(feature_cohort, tmp_path / "whole", config=short)
    step = Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self, number, batch: step(self, number, batch) if number < 7 else sys.exit()
    )
    with pytest.raises(SystemExit):
        polypath.train(feature_cohort, tmp_path / "broken", config=short)
    assert any("projector" in name for name in load_file(tmp_path / "broken/checkpoint.safetensors"))
    run = polypath_command(
        "train", feature_cohort, "--out", tmp_path / "broken", "--config", toml(tmp_path / "c.toml", short)
    )
    assert "Resuming at step 5" in run.stderr
    assert record(tmp_path / "whole")["losses"] == record(tmp_path / "broken")["losses"]
    for file in ("adapter_model.safetensors", "tissue.safetensors"):
        torch.testing.assert_close(*(load_file(tmp_path / run / file) for run in ("whole", "broken")), rtol=0, atol=0)


def test_a_run_does_not_resume_on_other_base_weights(feature_cohort, short, tmp_path, monkeypatch):
    config, step = short | {"language_model": tiny_language_model(tmp_path / "base")}, Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self, n, batch: step(self, n, batch) if n < 7 else sys.exit())
    with pytest.raises(SystemExit):
        polypath.train(feature_cohort, tmp_path / "model", config=config, recipe="paper")
    weights = load_file(tmp_path / "base/model.safetensors")
    save_file({name: 2 * weight for name, weight in weights.items()}, tmp_path / "base/model.safetensors")
    with pytest.raises(ModelError, match="begun with other base weights"):
        polypath.train(feature_cohort, tmp_path / "model", config=config, recipe="paper")


def test_a_part_that_moves_to_validation_makes_it_another_run(own_cohort, short, tmp_path):
    polypath.train(own_cohort, tmp_path / "model", config=short, recipe="paper")
    table = pd.read_csv(own_cohort)
    table.loc[table.case == "secret39", "split"] = "validation"
    table.to_csv(own_cohort, index=False)
    with pytest.raises(ModelError, match="other parts"):
        polypath.train(own_cohort, tmp_path / "model", config=short, recipe="paper")


def test_a_full_gpu_is_explained(feature_cohort, short, tmp_path, monkeypatch):
    def overflow(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("polypath.model.network.Network.loss", overflow)
    with pytest.raises(ModelError, match="Use the default recipe"):
        polypath.train(feature_cohort, tmp_path / "model", config=short, recipe="paper")


def test_features_are_kept_out_of_the_model_folder(feature_cohort, tmp_path):
    with pytest.raises(ModelError, match="no patient's features"):
        polypath.train(feature_cohort, tmp_path / "model", features=tmp_path / "model/features")


def test_two_processes_learn_as_one_with_twice_the_batch(feature_cohort, short, tmp_path):
    polypath.train(feature_cohort, tmp_path / "one", config=short)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "polypath", "train", feature_cohort]
    config = toml(tmp_path / "c.toml", short | {"batch_size": 4})
    subprocess.run([*launch, "--out", tmp_path / "two", "--config", config], check=True, timeout=300)
    assert record(tmp_path / "two")["losses"] == pytest.approx(record(tmp_path / "one")["losses"], rel=1e-3)


def test_several_gpus_each_get_a_process_with_no_launcher(own_cohort, short, tmp_path, monkeypatch):
    """The processes that are started see this machine as it is, and so train on its CPU."""
    (own_cohort.parent / "secret1-1.h5").write_text("junk")
    polypath.train(own_cohort, tmp_path / "one", config=short)
    monkeypatch.setattr("polypath.training.train.hardware", SimpleNamespace(gpu_count=lambda: 2))
    model = polypath.train(own_cohort, tmp_path / "two", config=short | {"batch_size": 4})
    assert list(model.left_out) == ["case secret1, part A"]
    assert record(tmp_path / "two")["losses"] == pytest.approx(record(tmp_path / "one")["losses"], rel=1e-3)
    with pytest.raises(ModelError, match="two already holds a model of other parts or settings"):
        polypath.train(own_cohort, tmp_path / "two", config=short)


def test_streams_learn_as_one_thread_does(feature_cohort, short, tmp_path, monkeypatch):
    monkeypatch.setattr("polypath.training.rows.FEWEST_TOKENS", 1)
    threads = SimpleNamespace(get_num_threads=lambda: 3, set_num_threads=lambda count: None)
    monkeypatch.setattr("polypath.model.streams.torch", threads)
    polypath.train(feature_cohort, tmp_path / "three", config=short)
    monkeypatch.setattr("polypath.model.streams.MOST_STREAMS", 1)
    polypath.train(feature_cohort, tmp_path / "one", config=short)
    assert record(tmp_path / "three")["losses"] == pytest.approx(record(tmp_path / "one")["losses"], rel=1e-3)


def test_a_finished_model_is_reused_and_never_overwritten(trained, feature_cohort, tiny_config, tmp_path):
    before = (trained / "tissue.safetensors").stat().st_mtime_ns
    polypath.train(feature_cohort, trained, config=tiny_config)
    with pytest.raises(ModelError, match="other parts or settings"):
        polypath.train(feature_cohort, trained, config=tiny_config, recipe="paper")
    assert (trained / "tissue.safetensors").stat().st_mtime_ns == before
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ModelError, match="other files"):
        polypath.train(feature_cohort, tmp_path, config=tiny_config)


def test_a_part_that_lost_a_slide_is_not_trained_on(own_cohort, short, tmp_path):
    (own_cohort.parent / "secret1-1.h5").write_text("junk")
    model = polypath.train(own_cohort, tmp_path / "model", config=short, recipe="paper")
    assert list(model.left_out) == ["case secret1, part A"]
    assert "| train | 39 |" in (tmp_path / "model/README.md").read_text()


def test_a_cohort_of_two_encoders_is_refused(own_cohort, short, tmp_path):
    write_slide(own_cohort.parent / "secret7-0.h5", seed=999, encoder="other")
    with pytest.raises(FeatureError, match=r"secret7-0.h5: .*'other'"):
        polypath.train(own_cohort, tmp_path / "model", config=short)


def test_a_leak_is_refused(own_cohort, short, tmp_path):
    shutil.copy(own_cohort.parent / "secret0-0.h5", own_cohort.parent / "secret51-0.h5")
    with pytest.raises(TableError, match="secret51"):
        polypath.train(own_cohort, tmp_path / "model", config=short)


def test_the_papers_recipe_refuses_parts_beyond_the_context_before_it_trains(own_cohort, short, tmp_path):
    write_slide(own_cohort.parent / "secret0-0.h5", patches=200)
    config = short | {"language_model": tiny_language_model(tmp_path / "small", context=128)}
    with pytest.raises(ModelError, match=r"case secret0, part A: Its 200 patches .* default recipe"):
        polypath.train(own_cohort, tmp_path / "model", config=config, recipe="paper")


def test_an_unknown_setting_is_refused(feature_cohort, tmp_path):
    with pytest.raises(ModelError, match=r"c.toml: epoch: .* The keys are"):
        polypath.train(feature_cohort, tmp_path / "model", config=toml(tmp_path / "c.toml", {"epoch": 3}))


def test_a_folder_in_a_settings_file_counts_from_that_file(tmp_path):
    (tmp_path / "weights").mkdir()
    config = read_config(toml(tmp_path / "c.toml", {"language_model": "weights", "encoder": "some/hub-id"}))
    assert (config.language_model, config.encoder) == (str(tmp_path / "weights"), "some/hub-id")
    assert read_config({"encoder": tmp_path}).encoder == str(tmp_path)
    with pytest.raises(ModelError, match=r"gone.toml cannot be read"):
        read_config(tmp_path / "gone.toml")


def test_from_slide_files_to_a_page(short, tmp_path):
    rows = [(n, "A", tiny_slide(tmp_path / f"{n}.svs", seed=n), LABEL, "invasive carcinoma.") for n in range(8)]
    pd.DataFrame(rows, columns=["case", "part", "slide", "label", "finding"]).to_csv(tmp_path / "c.csv", index=False)
    config = short | {"steps": 40, "encoder": str(tiny_encoder(tmp_path / "encoder"))}
    model = polypath.train(tmp_path / "c.csv", tmp_path / "model", features=tmp_path / "features", config=config)
    draft = model.report([tmp_path / "0.svs", tmp_path / "1.svs"], label=LABEL, features=tmp_path / "features")
    polypath.write_page([draft], tmp_path / "page.html")
    assert (draft.finding, draft.patches) == ("invasive carcinoma.", 4)
    assert "data:image/jpeg" in (tmp_path / "page.html").read_text()


def test_the_experiment_runs_on_real_models(feature_cohort, tiny_config, tmp_path):
    table = polypath.experiment(feature_cohort, tmp_path, config=tiny_config).predictions
    right = (table.prediction == table.reference).groupby(table.method).mean()
    assert right["polypath"] == 1 > right["shuffled"]
    assert {"polypath-paper", "ss-random", "ss-llm", "label-only", "retrieval"} <= set(right.index)
