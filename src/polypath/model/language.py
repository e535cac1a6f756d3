"""Loading a causal language model, on its own or out of a multimodal one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.integrations.sdpa_attention import repeat_kv, sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from polypath import hardware
from polypath.errors import ModelError, first_line
from polypath.hub import local_folder

# oneDNN keeps a kernel, with its buffers, for every shape that it meets; sequences of many lengths would fill memory.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")


def load_language_model(name: str, dtype: torch.dtype | None = None) -> tuple[Any, Any]:
    """Give the model and its tokenizer, on this machine's device and by default in its fastest safe precision."""
    folder, device = local_folder(name), hardware.device()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        kind: Any = transformers.AutoModelForImageTextToText if multimodal else transformers.AutoModelForCausalLM
        model, report = kind.from_pretrained(
            folder, dtype=dtype or hardware.fast_dtype(device), use_safetensors=True, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = _text_only(model) if multimodal else model
    except (ValueError, OSError, RuntimeError) as error:
        cause = first_line(error)
        raise ModelError(f"{name} cannot be loaded as a causal language model ({cause}). Name another.") from error
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{name} lacks tensors, such as {missing[0]}. Save or download it again.")
    if device.type == "cuda" and model.dtype == torch.float32:
        ungroup_attention(model)
    # Given the last position of a batch as a strided view, torch would copy the whole output layer for every row.
    model.get_output_embeddings().register_forward_pre_hook(
        lambda _, inputs: inputs[0].clone(memory_format=torch.contiguous_format)
    )
    return model.to(device).eval().requires_grad_(False), tokenizer


def weights_digest(model: Any) -> str:
    """Tell a language model from its near kin by a sample of each weight, in whichever precision it was loaded."""
    sample = torch.cat([weight.detach().flatten()[:64] for _, weight in sorted(model.named_parameters())])
    return hashlib.sha256(sample.bfloat16().float().cpu().numpy().tobytes()).hexdigest()[:32]


def ungroup_attention(model: Any) -> None:
    """Repeat the keys for each head: in float32, CUDA's only kernel for shared keys makes a square matrix."""

    def attend(layer: Any, query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any) -> Any:
        key, value = (repeat_kv(each, query.shape[1] // each.shape[1]) for each in (key, value))
        ungrouped: Any = SimpleNamespace(is_causal=layer.is_causal)
        return sdpa_attention_forward(ungrouped, query, key, value, *more, **options)

    if model.config._attn_implementation == "sdpa" and hasattr(model.config, "num_key_value_heads"):
        transformers.AttentionInterface.register("ungrouped", attend)
        transformers.AttentionMaskInterface.register("ungrouped", sdpa_mask)
        model.set_attn_implementation("ungrouped")


@contextmanager
def explained_shortage() -> Iterator[None]:
    """Say what to do when the GPU runs out of memory."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise ModelError(
            "The GPU ran out of memory. Use the default recipe, which needs no more for a large part, "
            "a smaller language model, or a GPU that nothing else is using."
        ) from error


def _text_only(multimodal: Any) -> Any:
    """Leave the tower and connector behind: they have done their work in the features."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(multimodal.config.get_text_config())
    model.model, model.lm_head = multimodal.get_decoder(), multimodal.get_output_embeddings()
    return model
