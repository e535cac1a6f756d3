"""A model's files on this machine: a folder of the user's, or a copy from the Hugging Face hub."""

import json
import logging
import os
from functools import cache
from pathlib import Path
from typing import Any

from polypath.errors import ModelError, first_line
from polypath.files import StrPath

log = logging.getLogger(__name__)

MODELS_VARIABLE = "POLYPATH_MODELS"  # a folder of copies, each under its model's last name
SETTINGS_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]  # configs and tokenizers; never code
TIMM_WEIGHTS = "pytorch_model.bin"  # all that some timm encoders publish; read as bare tensors, never as objects


def local_folder(model: StrPath) -> Path:
    """Give the folder that holds a model, which is downloaded only if it is not on this machine."""
    folder = cached_folder(model) or _download(os.fspath(model))
    if (copies := os.environ.get(MODELS_VARIABLE)) and folder.parent == Path(copies).expanduser():
        _say_once(f"Using the copy in {folder} for {model}.")
    return folder


def cached_folder(model: StrPath) -> Path | None:
    """Give the folder that holds a model, or None if it would have to be downloaded."""
    named, copies = Path(model).expanduser(), os.environ.get(MODELS_VARIABLE)
    for folder in [named, Path(copies).expanduser() / named.name] if copies else [named]:
        if folder.is_dir():
            return _checked(folder, folder)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(os.fspath(model), "config.json")
    except ValueError:  # not the form of a hub id
        return None
    return Path(config).parent if isinstance(config, str) and weight_files(Path(config).parent) else None


def weight_files(folder: Path) -> list[Path]:
    """List a model's weights; none unless they are all there, as they are not after a broken download."""
    if (folder / "model.safetensors").is_file():
        names = {"model.safetensors"}
    elif shards := read_config(folder, "model.safetensors.index.json").get("weight_map"):
        names = set(shards.values())
    else:
        names = {TIMM_WEIGHTS} if is_timm(folder) else set()
    files = [folder / name for name in sorted(names)]
    return files if all(file.is_file() for file in files) else []


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """Read one of a model's settings files; an absent one is empty."""
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{folder / name} is damaged ({error}). Save or download the model again.") from error


def is_timm(folder: Path) -> bool:
    """Tell a timm model from a transformers one."""
    return "architecture" in read_config(folder)


def _checked(folder: Path, model: StrPath) -> Path:
    if not read_config(folder) or not weight_files(folder):
        raise ModelError(
            f"{model} lacks config.json or its .safetensors weights (pickled weights are not loaded). "
            "Give a folder written by save_pretrained, or the id of a model that has them."
        )
    return folder


@cache
def _say_once(message: str) -> None:
    log.info(message)


def _or_copy(model: str) -> str:
    return f"Or set {MODELS_VARIABLE} to a folder that holds a copy named {Path(model).name}."


def _download(model: str) -> Path:
    if model.startswith((".", "/", "~")) or model.count("/") > 1 or "\\" in model:
        raise ModelError(f"{model}: there is no such folder. Give a model's folder or its hub id. {_or_copy(model)}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    log.info("Downloading %s; this happens once.", model)
    try:
        # The weights come last, so a copy that has them is whole.
        folder = Path(snapshot_download(model, allow_patterns=SETTINGS_FILES, ignore_patterns="*/*"))
        for weights in ["model*.safetensors", *([TIMM_WEIGHTS] if is_timm(folder) else [])]:
            if not weight_files(folder):
                snapshot_download(model, allow_patterns=weights)
    except GatedRepoError as error:
        raise ModelError(
            f"{model} is gated. Accept its terms at https://huggingface.co/{model}, then run `hf auth login`."
        ) from error
    except Exception as error:  # the hub's client and its HTTP library share no root
        raise ModelError(
            f"{model} is not a folder, and could not be downloaded ({first_line(error)}). "
            f"Check the id and the network. {_or_copy(model)}"
        ) from error
    return _checked(folder, model)
