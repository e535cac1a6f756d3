"""The frozen encoder: patches in, one vector each out, on the fastest runtime that this machine has."""

import logging
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from polypath import hardware
from polypath.errors import ModelError, first_line
from polypath.features import digests
from polypath.features.vectors import EncoderSettings
from polypath.hub import local_folder, weight_files
from polypath.slides.pyramid import Pixels

log = logging.getLogger(__name__)

ENCODING_VERSION = 1  # raise it when a change to crops, normalisation, pooling or int8 moves vectors
_CONFIGS = "config.json", "preprocessor_config.json", "processor_config.json"


class Encoder(Protocol):
    """An encoder that any number of threads may call."""

    width: int
    crop_px: int
    batch: int  # how many patches a call is best given
    runtime: str  # library, device and precision

    def encode(self, patches: Sequence[Pixels]) -> NDArray[np.float32]:
        """Give each patch the mean of its crops' tokens."""


def pin(settings: EncoderSettings) -> EncoderSettings:
    """Tie the settings to the weights that now go by the encoder's name, unless they are tied already."""
    if settings.weights:
        return settings
    folder, name = local_folder(settings.encoder), Path(settings.encoder).expanduser()
    encoder = str(name.absolute()) if name.is_dir() else settings.encoder
    return EncoderSettings(encoder=encoder, weights=_digest_weights(folder), int8=settings.int8)


def _digest_weights(folder: Path) -> str:
    files = [*weight_files(folder), *(folder / name for name in _CONFIGS if (folder / name).is_file())]
    memo = digests.cache_folder() / "weights" / digests.digest(str(folder.absolute()))
    (seen, weights), now = digests.recall(memo), digests.signature(files)
    if seen != now:
        digests.remember(memo, now, weights := digests.digest_files(files))
    return weights


def load_encoder(settings: EncoderSettings) -> Encoder:
    """Load an encoder. A multimodal model's vectors lie in its language model's embedding space."""
    settings = pin(settings)
    folder = local_folder(settings.encoder)
    if _digest_weights(folder) != settings.weights:
        raise ModelError(
            f"{settings.encoder} has changed since the features or the model were made with it. "
            "Put the earlier copy back, or name it with --encoder to embed every slide anew, and train again."
        )
    if settings.int8 or (not hardware.gpu_count() and find_spec("openvino")):
        try:
            return _openvino_encoder(settings, folder)
        except _ConversionError as error:
            if settings.int8:
                raise ModelError(f"{settings.encoder} cannot run in int8: {error}. Leave out --int8.") from error
            log.warning("%s runs in PyTorch, as OpenVINO cannot run it: %s.", settings.encoder, error)
    return _torch_encoder(settings, folder)


class _ConversionError(Exception):
    """The network is sound, but OpenVINO cannot run it."""


def _openvino_encoder(settings: EncoderSettings, folder: Path) -> Encoder:
    try:
        from polypath.features import openvino_encoder
    except ImportError as error:
        raise _ConversionError(error) from error
    # Machines may share a cache, and a conversion has been checked only on the kind of processor that made it.
    runtime = openvino_encoder.VERSION, openvino_encoder.processor()
    name = digests.digest(settings.identity, Path(settings.encoder).name, ENCODING_VERSION, *runtime)
    converted = digests.cache_folder() / "encoders" / name
    if encoder := openvino_encoder.load_converted(converted):
        return encoder
    from polypath.features.networks import load_network

    network = load_network(folder, settings.encoder)
    try:
        return openvino_encoder.convert(network, settings.int8, converted)
    except Exception as error:  # exporting runs the model's own code, which may raise anything
        raise _ConversionError(first_line(error)) from error


def _torch_encoder(settings: EncoderSettings, folder: Path) -> Encoder:
    import torch

    from polypath.features.networks import load_network
    from polypath.features.torch_encoder import TorchEncoder

    gpus = [torch.device("cuda", index) for index in range(hardware.gpu_count())]
    devices = gpus if gpus and "LOCAL_RANK" not in os.environ else [hardware.device()]  # a rank keeps to its own GPU
    network = load_network(folder, settings.encoder)
    try:
        return TorchEncoder(network, devices)
    except Exception as error:
        cause = first_line(error)
        raise ModelError(f"{settings.encoder} cannot encode a patch ({cause}). Name another encoder.") from error
