import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from polypath import hardware
from polypath.errors import ModelError
from polypath.features import torch_encoder
from polypath.features.calibration import calibration_crops
from polypath.features.crops import crops_a_side, cut_crops
from polypath.features.encoder import load_encoder, pin
from polypath.features.networks import load_network
from polypath.features.vectors import EncoderSettings
from tests.features import tiny

needs_int8 = pytest.mark.skipif(not find_spec("nncf"), reason="needs the int8 extra")
PATCH = np.vstack([np.hstack(row) for row in calibration_crops(256)[:9].reshape(3, 3, 256, 256, 3)])


def cosine(a, b):
    return float(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


def plain(folder):
    network = load_network(Path(folder), str(folder))
    return network(torch.from_numpy(cut_crops(PATCH, network.crop_px))).mean(dim=0).numpy()


def halves(crop_px):
    return torch.from_numpy(cut_crops(PATCH, crop_px)).permute(0, 3, 1, 2) / 127.5 - 1


def test_crops_keep_the_scale_and_their_order():
    assert [crops_a_side(px) for px in (224, 256, 384, 448, 512, 896)] == [3, 3, 2, 2, 2, 1]
    np.testing.assert_array_equal(cut_crops(PATCH, 256)[5], PATCH[256:512, 512:])


def test_class_and_register_tokens_are_not_pooled(tmp_path):
    folder = tiny.tiny_encoder(tmp_path, registers=4)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    tokens = transformers.AutoModel.from_pretrained(folder)(((halves(224) + 1) / 2 - mean) / std).last_hidden_state
    np.testing.assert_allclose(plain(folder), tokens[:, 5:].mean(dim=(0, 1)).detach(), atol=1e-4)


def test_midnight_has_its_own_normalisation(tmp_path, encoder):
    folder = shutil.copytree(encoder, tmp_path / "midnight")
    tokens = transformers.AutoModel.from_pretrained(folder)(halves(224)).last_hidden_state
    np.testing.assert_allclose(plain(folder), tokens[:, 1:].mean(dim=(0, 1)).detach(), atol=1e-4)


def test_siglip_is_read_by_its_vision_tower(tmp_path):
    model = transformers.AutoModel.from_pretrained(tiny.tiny_siglip(tmp_path))
    tokens = model.vision_model(halves(448)).last_hidden_state
    np.testing.assert_allclose(plain(tmp_path), tokens.mean(dim=(0, 1)).detach(), atol=1e-4)


@pytest.mark.parametrize(("build", "crop_px"), [(tiny.tiny_gemma, 896), (tiny.tiny_smolvlm, 512)])
def test_a_multimodal_model_gives_the_mean_of_what_its_language_model_reads(tmp_path, build, crop_px):
    model = transformers.AutoModelForImageTextToText.from_pretrained(build(tmp_path / "model"))
    pixels = halves(crop_px) if build is tiny.tiny_gemma else halves(crop_px)[None]
    tokens = torch.cat([image.reshape(-1, 24) for image in model.get_image_features(pixels).pooler_output])
    expected = tokens.mean(dim=0).detach().numpy()
    np.testing.assert_allclose(plain(tmp_path / "model"), expected, atol=1e-4)
    assert cosine(load_encoder(EncoderSettings(encoder=str(tmp_path / "model"))).encode([PATCH]), expected) > 0.999


@pytest.mark.parametrize("crop_px", [224, 448, 896])
def test_crops_cut_on_the_device_are_those_cut_on_the_cpu(encoder, crop_px):
    runtime = torch_encoder.TorchEncoder(load_network(Path(encoder), encoder), [torch.device("cpu")])
    runtime.crop_px, shares = crop_px, torch_encoder._area_shares(crops_a_side(crop_px) * crop_px)
    difference = runtime._cut(torch.from_numpy(PATCH[None]), shares).numpy() - cut_crops(PATCH, crop_px)
    assert np.abs(difference).max() <= 1


def test_every_runtime_agrees_with_float32(encoder):
    on_device = torch_encoder.TorchEncoder(load_network(Path(encoder), encoder), [hardware.device()])
    for runtime in (load_encoder(EncoderSettings(encoder=encoder)), on_device):
        vectors = runtime.encode([PATCH // 2, PATCH])
        assert vectors.shape == (2, runtime.width)
        assert cosine(vectors[1], plain(encoder)) > 0.999


def test_every_gpu_gets_a_copy_unless_a_launcher_has_shared_them_out(encoder, monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 3)
    monkeypatch.setattr(torch_encoder, "TorchEncoder", lambda _, devices: list(map(str, devices)))
    assert load_encoder(EncoderSettings(encoder=encoder)) == ["cuda:0", "cuda:1", "cuda:2"]
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert load_encoder(EncoderSettings(encoder=encoder)) == ["cuda:2"]


@needs_int8
def test_int8_is_close_to_float32_and_the_same_whenever_it_is_made(tmp_path, cache):
    settings = EncoderSettings(encoder=str(tiny.tiny_encoder(tmp_path / "deep", layers=2)), int8=True)
    first = load_encoder(settings).encode([PATCH])
    assert 'type="FakeQuantize"' in next(cache.rglob("network.xml")).read_text()
    assert cosine(first, plain(settings.encoder)) > 0.99
    shutil.rmtree(cache)
    np.testing.assert_array_equal(load_encoder(settings).encode([PATCH]), first)


def test_pytorch_takes_over_what_cannot_be_converted(converted, monkeypatch, caplog):
    if hardware.gpu_count() or "OpenVINO" not in load_encoder(EncoderSettings(encoder=str(converted[0]))).runtime:
        pytest.skip("OpenVINO is not used here")
    shutil.rmtree(Path(os.environ["POLYPATH_CACHE"]))
    monkeypatch.setattr("torch.export.export", lambda *_: object())  # which OpenVINO's converter refuses
    assert "PyTorch" in load_encoder(EncoderSettings(encoder=str(converted[0]))).runtime
    assert "cannot run it" in caplog.text
    with pytest.raises(ModelError, match="cannot run in int8"):
        load_encoder(EncoderSettings(encoder=str(converted[0]), int8=True))


@needs_int8
def test_converting_and_quantising_send_and_write_no_telemetry(tmp_path, encoder):
    script = """
import sys
touched = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork"):
        touched.append(event)
        raise OSError("no network")
sys.addaudithook(refuse)
from polypath.features.encoder import EncoderSettings, load_encoder
assert load_encoder(EncoderSettings(encoder=sys.argv[1], int8=True)).width == 16
assert not touched, touched
assert not [name for name, module in sys.modules.items() if module and name.startswith("openvino_telemetry")]
"""
    (home := tmp_path / "home").mkdir()
    environment = {key: value for key, value in os.environ.items() if key != "CI"}  # the client rests under CI
    environment |= {"HOME": str(home), "POLYPATH_CACHE": str(tmp_path / "cache")}
    run = subprocess.run([sys.executable, "-c", script, encoder], env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
    assert not [file for file in home.rglob("*") if file.is_file()]


def test_changed_or_missing_weights_are_refused(tmp_path, encoder):
    folder = shutil.copytree(encoder, tmp_path / "copy")
    pinned = pin(EncoderSettings(encoder=str(folder)))
    assert pinned.identity == pin(EncoderSettings(encoder=encoder)).identity
    weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items() if k != "layernorm.bias"}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ModelError, match="has changed"):
        load_encoder(pinned)
    with pytest.raises(ModelError, match=r"layernorm\.bias"):
        load_encoder(EncoderSettings(encoder=str(folder)))


def test_a_language_model_is_no_encoder(tmp_path):
    transformers.LlamaModel(transformers.LlamaConfig(**tiny.TEXT)).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="does not read images"):
        load_network(tmp_path, "llama")


@pytest.mark.parametrize(
    ("name", "stated", "needed", "prefix"),
    [
        ("any", {}, {}, 1),
        ("UNI", {}, {"init_values": 1e-5}, 1),
        ("Virchow2", {"reg_tokens": 4}, {"mlp_layer": "swiglu", "act_layer": torch.nn.SiLU}, 5),
        ("H-optimus-0", {"reg_tokens": 4}, {"init_values": 1e-5}, 5),
    ],
)
def test_timm_encoders_load_with_their_own_arguments(tmp_path, name, stated, needed, prefix):
    timm = pytest.importorskip("timm")
    stated = {"embed_dim": 16, "depth": 1, "num_heads": 2, "patch_size": 56, **stated}
    needed = {key: timm.layers.SwiGLUPacked if value == "swiglu" else value for key, value in needed.items()}
    model = timm.create_model("vit_tiny_patch16_224", **stated, **needed).eval()
    (folder := tmp_path / name).mkdir()
    (folder / "config.json").write_text(json.dumps({"architecture": "vit_tiny_patch16_224", "model_args": stated}))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    pixels = halves(224)
    if name == "H-optimus-0":
        mean, std = torch.tensor([[0.707223, 0.578729, 0.703617], [0.211883, 0.230117, 0.177517]])[..., None, None]
        pixels = ((pixels + 1) / 2 - mean) / std
    expected = model.forward_features(pixels)[:, prefix:].mean(dim=(0, 1)).detach().numpy()
    np.testing.assert_allclose(plain(folder), expected, atol=1e-4)
    assert cosine(load_encoder(EncoderSettings(encoder=str(folder))).encode([PATCH]), expected) > 0.999
