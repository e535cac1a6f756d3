"""A saved model: one folder of settings and tensors that, with the base weights, is the whole network."""

import copy
import json
from pathlib import Path

import peft
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from polypath.errors import ModelError
from polypath.files import atomic, write_text
from polypath.model.network import Network
from polypath.model.settings import FORMAT, ModelSettings

SETTINGS = "polypath.json"
ADAPTER = "adapter_model.safetensors"
TISSUE = "tissue.safetensors"  # the scout, the projector and the statistics of familiar tissue


def save_network(network: Network, folder: Path) -> None:
    """Write the folder. The settings go last, so a folder that has them is whole."""
    config = copy.copy(network.language.peft_config["default"])
    config.base_model_name_or_path = network.settings.language_model  # not the path of this machine's copy
    config.save_pretrained(str(folder))
    write_tensors(folder / ADAPTER, _adapter(network))
    write_tensors(folder / TISSUE, _tissue(network))
    write_text(folder / SETTINGS, network.settings.model_dump_json(indent=2))


def load_network(folder: Path, language_model: str | None = None) -> Network:
    """Build the network that a folder holds. `language_model` says where its base weights are now."""
    network = Network(read_settings(folder), language_model)
    peft.set_peft_model_state_dict(network.language, read_tensors(folder / ADAPTER, _adapter(network)))
    network.load_state_dict(read_tensors(folder / TISSUE, _tissue(network)), strict=False)
    return network


def read_settings(folder: Path) -> ModelSettings:
    """Read a model's settings, without loading it."""
    path = folder / SETTINGS
    if not path.is_file():
        raise ModelError(
            f"{folder} holds no finished model ({SETTINGS} is missing). Give the --out of `polypath train`."
        )
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise ModelError(f"{path} has format {record['format']}, which is newer than this PolyPath. Upgrade it.")
        return ModelSettings.model_validate(record)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({error}). Copy the model again.") from error


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write safetensors atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))


def read_tensors(path: Path, expected: dict[str, Tensor]) -> dict[str, Tensor]:
    """Read safetensors, which must hold each expected tensor, in its shape."""
    try:
        tensors = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} cannot be read ({error}). Copy the model again, or train it again.") from error
    for name, tensor in expected.items():
        if name not in tensors or tensors[name].shape != tensor.shape:
            raise ModelError(
                f"{path} lacks the tensor {name} of shape {tuple(tensor.shape)}. "
                "Copy the model again, and use the language model that it was trained with."
            )
    return tensors


def _adapter(network: Network) -> dict[str, Tensor]:
    return dict(peft.get_peft_model_state_dict(network.language, save_embedding_layers=False))


def _tissue(network: Network) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("language.")}
