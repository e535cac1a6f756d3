"""Vision models of transformers and timm as one kind of network: crops in, one mean-pooled vector each out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from polypath.errors import ModelError, first_line
from polypath.hub import is_timm, read_config

IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
HALVES = {"image_mean": (0.5, 0.5, 0.5), "image_std": (0.5, 0.5, 0.5)}
USUAL_CROP_PX = 224

Tokens = Callable[[Any, Tensor], Tensor]  # (model, normalised crops) -> (crops, tokens, width), no prefix tokens


class Network(nn.Module):
    """A frozen vision model with its own normalisation."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: nn.Module, tokens: Tokens, crop_px: int, mean: Any, std: Any) -> None:
        super().__init__()
        self.model, self.tokens, self.crop_px = model, tokens, crop_px
        self.register_buffer("mean", 255 * torch.tensor(mean, dtype=torch.float32).reshape(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std, dtype=torch.float32).reshape(-1, 1, 1))
        self.requires_grad_(False).eval()

    def forward(self, crops: Tensor) -> Tensor:
        """Encode (crops, height, width, RGB) grey levels from 0 to 255."""
        pixels = (crops.permute(0, 3, 1, 2).float() - self.mean) / self.std
        return self.tokens(self.model, pixels).float().mean(dim=1)


def load_network(folder: Path, name: str) -> Network:
    """Load the encoder in `folder`, which the user calls `name`, in float32 on the CPU."""
    try:
        if is_timm(folder):
            from polypath.features.timm_models import load_timm

            model, config = load_timm(folder, name)
            return Network(model, _timm_tokens, config["input_size"][-1], config["mean"], config["std"])
        return _transformers_network(folder, name)
    except ModelError:
        raise
    except Exception as error:  # each family of models fails in its own way
        raise ModelError(
            f"{name} cannot be loaded as an encoder ({first_line(error)}). Name a vision model."
        ) from error


def _transformers_network(folder: Path, name: str) -> Network:
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    vision = getattr(config, "vision_config", config)
    if not any(hasattr(vision, key) for key in ("image_size", "num_channels")):
        raise ModelError(f"{name} does not read images, so it cannot be the encoder. Name a vision model.")
    multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    model = _pretrained(folder, name, multimodal)
    if multimodal:
        for part in ("language_model", "text_model"):
            setattr(model, part, None)
    else:
        model = getattr(model, "vision_model", model)  # CLIP and SigLIP come with a text tower
    processor = _processor_config(folder, name)
    tokens = _connector_tokens if multimodal else _vision_tokens
    crop_px = vision.image_size if vision is not config else _crop_px(processor, vision)
    return Network(model.float(), tokens, crop_px, processor["image_mean"], processor["image_std"])


def _pretrained(folder: Path, name: str, multimodal: bool) -> Any:
    """Load the weights; a missing one is an error, where transformers would make it up."""
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the heads that an encoder does not need
    try:
        kind: Any = transformers.AutoModelForImageTextToText if multimodal else transformers.AutoModel
        model, report = kind.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key and "mask_token" not in key):
        raise ModelError(
            f"{name} lacks {len(missing)} of its tensors, such as {missing[0]}. Save or download it again."
        )
    for part in model.modules():
        if isinstance(part, transformers.PreTrainedModel):
            part.loss_type = "ForCausalLM"  # never used; without one, tracing prints a warning
    return model.base_model


def _processor_config(folder: Path, name: str) -> dict[str, Any]:
    """Read how the model's authors prepare pixels. Their processor classes are not used, as they need torchvision."""
    nested = read_config(folder, "processor_config.json").get("image_processor", {})
    stated = nested or read_config(folder, "preprocessor_config.json")
    if "midnight" in name.lower():  # its card, not its files, gives the normalisation and the size
        return {**HALVES, "crop_size": USUAL_CROP_PX}
    if stated.get("do_normalize") is False:
        return {**stated, "image_mean": 0.0, "image_std": 1.0}
    return {**(HALVES if "vision_config" in read_config(folder) else IMAGENET), **stated}


def _crop_px(processor: dict[str, Any], config: Any) -> int:
    cropped = processor.get("do_center_crop") is not False and processor.get("crop_size")
    size = cropped or processor.get("size") or getattr(config, "image_size", USUAL_CROP_PX)
    if isinstance(size, dict):
        size = size.get("height") or size["shortest_edge"]
    return int(size[0] if isinstance(size, list | tuple) else size)


def _vision_tokens(model: Any, pixels: Tensor) -> Tensor:
    tokens: Tensor = model(pixel_values=pixels).last_hidden_state
    if tokens.ndim == 4:  # a convolutional network's map
        return tokens.flatten(2).transpose(1, 2)
    # Class and register tokens come first; a model that merges its tokens, such as Swin, has none.
    patch_px = getattr(model.config, "patch_size", None)
    count = (int(pixels.shape[-1]) // patch_px) ** 2 if isinstance(patch_px, int) else int(tokens.shape[1])
    return tokens[:, max(int(tokens.shape[1]) - count, 0) :]


def _connector_tokens(model: Any, pixels: Tensor) -> Tensor:
    """Give the tokens that the language model would read."""
    if hasattr(model, "connector"):  # SmolVLM and Idefics, whose own method would drop a crop of mid-grey as padding
        return torch.as_tensor(model.connector(model.vision_model(pixel_values=pixels).last_hidden_state))
    tokens = model.get_image_features(pixel_values=pixels).pooler_output
    return tokens if isinstance(tokens, Tensor) else torch.stack(list(tokens))


def _timm_tokens(model: Any, pixels: Tensor) -> Tensor:
    tokens: Tensor = model.forward_features(pixels)
    if tokens.ndim == 3:
        return tokens[:, getattr(model, "num_prefix_tokens", 0) :]
    return tokens.flatten(1, 2) if getattr(model, "output_fmt", "") == "NHWC" else tokens.flatten(2).transpose(1, 2)
