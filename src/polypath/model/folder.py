"""A saved model: one folder of settings and tensors that, with the base weights, is the whole network."""

import json
from pathlib import Path

from pydantic import ValidationError
from torch import Tensor

from polypath.errors import ModelError
from polypath.files import write_text
from polypath.model.adapters import load_adapters, merge_adapters
from polypath.model.network import Network
from polypath.model.settings import FORMAT, ModelSettings
from polypath.model.tensors import read_into, write_tensors

SETTINGS = "polypath.json"
TISSUE = "tissue.safetensors"  # the scout, the projector and the statistics of familiar tissue


def save_network(network: Network, folder: Path) -> None:
    """Write all but the adapters, which must be there already: a folder that has its settings is whole."""
    write_tensors(folder / TISSUE, _tissue(network))
    write_text(folder / SETTINGS, network.settings.model_dump_json(indent=2))


def load_network(folder: Path) -> Network:
    """Build the network that a folder holds."""
    network = Network(read_settings(folder))
    load_adapters(network.language, folder)
    merge_adapters(network.language)
    read_into(_tissue(network), folder / TISSUE)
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


def _tissue(network: Network) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("language.")}
