"""Files of tensors: written whole or not at all, and checked as they are read."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from polypath.errors import ModelError
from polypath.files import atomic


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write safetensors atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))


@torch.no_grad()
def read_into(tensors: Mapping[str, Tensor], path: Path) -> dict[str, Tensor]:
    """Fill each tensor from safetensors, which must hold it in its shape, and give all that the file holds."""
    try:
        saved = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} cannot be read ({error}). Copy the model again, or train it again.") from error
    for name, tensor in tensors.items():
        if name not in saved or saved[name].shape != tensor.shape:
            raise ModelError(f"{path} lacks the tensor {name} of shape {tuple(tensor.shape)}. Copy the model again.")
        tensor.copy_(saved[name])
    return saved
