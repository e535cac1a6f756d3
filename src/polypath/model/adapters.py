"""Low-rank adapters (LoRA), in PEFT's file format.

PEFT's own layer makes a training step on a CPU a fifth slower, as it scales and adds in passes of their own.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from polypath.files import write_text
from polypath.model.tensors import read_into, write_tensors

ADAPTER, ADAPTER_CONFIG = "adapter_model.safetensors", "adapter_config.json"
RANK, SCALE = 16, 2


class Adapted(nn.Module):
    """A frozen linear layer, plus the product of two thin matrices that are learnt."""

    def __init__(self, base: Any) -> None:
        super().__init__()
        self.base = base
        outputs, inputs = self.weight.shape
        self.lora_A = nn.Parameter(torch.empty(RANK, inputs).uniform_(-1, 1).div(inputs**0.5).to(self.weight.device))
        self.lora_B = nn.Parameter(torch.zeros(outputs, RANK, device=self.weight.device))

    @property
    def weight(self) -> Tensor:
        """The frozen weight, as (outputs, inputs)."""
        return torch.as_tensor(self.base.weight.T if isinstance(self.base, Conv1D) else self.base.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply both, in the precision of the base."""
        rows, dtype = inputs.flatten(0, -2), self.base.weight.dtype
        outputs: Tensor = self.base(rows)
        outputs.addmm_(rows @ self.lora_A.to(dtype).T, self.lora_B.to(dtype).T, alpha=SCALE)
        return outputs.view(*inputs.shape[:-1], -1)


def attach_adapters(language: Any) -> None:
    """Give each attention and feed-forward layer a new adapter."""
    for name, layer in list(language.named_modules()):
        if isinstance(layer, nn.Linear | Conv1D) and layer is not language.get_output_embeddings():
            language.set_submodule(name, Adapted(layer))


@torch.no_grad()
def merge_adapters(language: Any) -> None:
    """Add the adapters into the weights, where they cost no time."""
    for name, layer in _layers(language).items():
        layer.base.weight.data = layer.base.weight.clone()  # writing to the mapped file's pages is ten times as slow
        layer.weight.addmm_(layer.lora_B.to(layer.weight.dtype), layer.lora_A.to(layer.weight.dtype), alpha=SCALE)
        language.set_submodule(name, layer.base)


def save_adapters(language: Any, base_name: str, folder: Path) -> None:
    """Write the adapters' two files."""
    config = {"peft_type": "LORA", "base_model_name_or_path": base_name, "r": RANK, "lora_alpha": SCALE * RANK}
    write_text(folder / ADAPTER_CONFIG, json.dumps(config | {"target_modules": list(_layers(language))}, indent=2))
    write_tensors(folder / ADAPTER, _tensors(language))


def load_adapters(language: Any, folder: Path) -> None:
    """Fill the adapters that are attached from a folder."""
    read_into(_tensors(language), folder / ADAPTER)


def _layers(language: Any) -> dict[str, Adapted]:
    return {name: layer for name, layer in language.named_modules() if isinstance(layer, Adapted)}


def _tensors(language: Any) -> dict[str, Tensor]:
    return {f"base_model.model.{name}.weight": each for name, each in language.named_parameters() if ".lora_" in name}
