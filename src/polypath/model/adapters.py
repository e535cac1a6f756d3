"""Low-rank adapters. PEFT trains and saves them; to draft, they are added into the weights, where they cost nothing."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from polypath.model.tensors import read_tensors, write_tensors

ADAPTER = "adapter_model.safetensors"
RANK, SCALE = 16, 2


def attach_adapters(language: Any) -> Any:
    """Wrap a language model, with a new adapter on each attention and feed-forward layer."""
    import peft  # drafting does without it, and starts the sooner

    config = peft.LoraConfig(r=RANK, lora_alpha=SCALE * RANK, target_modules=list(_adapted_weights(language)))
    wrapped = peft.get_peft_model(language, config)
    for module in wrapped.modules():  # under autocast, a copy of each input in float32 would be wasted
        if isinstance(module, peft.tuners.lora.LoraLayer):
            module.cast_input_dtype_enabled = False
    return wrapped


def save_adapters(wrapped: Any, base_name: str, folder: Path) -> None:
    """Write the adapters as PEFT reads them."""
    import peft

    config = copy.copy(wrapped.peft_config["default"])
    config.base_model_name_or_path = base_name  # not the path of this machine's copy
    config.save_pretrained(str(folder))
    write_tensors(folder / ADAPTER, peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False))


@torch.no_grad()
def merge_adapters(language: Any, folder: Path) -> None:
    """Add a folder's adapters into a plain language model."""
    layers = {f"base_model.model.{name}": weight for name, weight in _adapted_weights(language).items()}  # PEFT's names
    shapes = {f"{name}.lora_A.weight": (RANK, weight.shape[1]) for name, weight in layers.items()}
    shapes |= {f"{name}.lora_B.weight": (weight.shape[0], RANK) for name, weight in layers.items()}
    tensors = read_tensors(folder / ADAPTER, shapes)
    for name, weight in layers.items():
        down, up = (tensors[f"{name}.lora_{half}.weight"].to(weight.device) for half in "AB")
        weight.copy_(weight.float().addmm_(up, down, alpha=SCALE))


def _adapted_weights(language: Any) -> dict[str, Tensor]:
    """Give the weight, as (outputs, inputs), of each linear layer but the last."""
    return {
        name: layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        for name, layer in language.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer is not language.get_output_embeddings()
    }
