import json

import huggingface_hub
import pytest

from polypath import presets
from polypath.errors import ModelError
from polypath.hub import local_folder, weight_files


def test_a_cached_model_needs_no_download(tmp_path, monkeypatch):
    repository = tmp_path / "models--a--b"
    for name, text in {"refs/main": "0", "snapshots/0/config.json": "{}", "snapshots/0/model.safetensors": ""}.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: 1 / 0)
    assert local_folder("a/b") == repository / "snapshots/0"
    (repository / "snapshots/0/model.safetensors").unlink()
    with pytest.raises(ModelError, match="could not be downloaded"):
        local_folder("a/b")


def test_half_of_the_weights_are_none(tmp_path):
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"x": "1", "y": "2"}}))
    (tmp_path / "1").touch()
    assert weight_files(tmp_path) == []


def test_pickled_weights_and_missing_folders_are_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(ModelError, match="pickled"):
        local_folder(tmp_path)
    with pytest.raises(ModelError, match="no such folder"):
        local_folder(tmp_path / "absent")


@pytest.mark.parametrize(("memory", "name"), [(0, "small"), (8, "small"), (24, "pathology")])
def test_the_preset_follows_the_gpu(monkeypatch, memory, name):
    monkeypatch.setattr(presets, "gpu_memory_gb", lambda: memory)
    assert presets.choose_preset().name == name
    with pytest.raises(ModelError, match="small, pathology, medgemma"):
        presets.choose_preset("large")
