from pathlib import Path

import numpy as np
import pytest

from polypath.features import embedder
from polypath.features.vectors import EncoderSettings
from tests.features.tiny import tiny_encoder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYPATH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    """A tiny encoder, and a cache in which it has been converted."""
    from polypath.features.encoder import load_encoder

    folder = tmp_path_factory.mktemp("converted")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYPATH_CACHE", str(folder / "cache"))
        load_encoder(EncoderSettings(encoder=str(tiny_encoder(folder / "tiny"))))
    return folder / "tiny", folder / "cache"


@pytest.fixture
def encoder(converted, monkeypatch):
    monkeypatch.setenv("POLYPATH_CACHE", str(converted[1]))
    return str(converted[0])


class MeanColour:
    """An encoder whose right answer is plain, for tests of everything around the encoder."""

    width, crop_px, batch, runtime = 3, 224, 2, "numpy"

    def encode(self, patches):
        return np.array([patch[::8, ::8].mean(axis=(0, 1)) for patch in patches], np.float32)


@pytest.fixture
def colour(monkeypatch, tmp_path):
    """The name of an encoder that gives each patch's mean colour."""
    monkeypatch.setattr(embedder, "load_encoder", lambda settings: MeanColour())
    Path(tmp_path, "colour").mkdir()
    Path(tmp_path, "colour/config.json").write_text('{"model_type": "colour"}')
    Path(tmp_path, "colour/model.safetensors").write_text("weights")
    return str(tmp_path / "colour")
