"""Files of tensors: written whole or not at all, and checked as they are read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from polypath.errors import ModelError
from polypath.files import atomic


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write safetensors atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))


def read_tensors(path: Path, shapes: Mapping[str, Sequence[int]]) -> dict[str, Tensor]:
    """Read safetensors, which must hold the tensors of these names and shapes."""
    try:
        tensors = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} cannot be read ({error}). Copy the model again, or train it again.") from error
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != tuple(shape):
            raise ModelError(f"{path} lacks the tensor {name} of shape {tuple(shape)}. Copy the model again.")
    return tensors
