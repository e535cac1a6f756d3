"""Tiny, randomly initialised encoders of the real classes, and small slides for them to read."""

import json
from pathlib import Path

import cv2
import numpy as np

from polypath.demo.svs import write_svs

VISION = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**VISION, "hidden_size": 24, "num_key_value_heads": 1, "head_dim": 12, "vocab_size": 64, "pad_token_id": 0}


def _save(folder, build, seed, **processor):
    import torch

    torch.manual_seed(seed)
    build().save_pretrained(folder)
    Path(folder, "preprocessor_config.json").write_text(json.dumps(processor))
    return Path(folder)


def tiny_encoder(folder, seed=0, registers=0, layers=1):
    """Save a DINOv2 of width 16 that takes 224 px."""
    import transformers as t

    config = {**VISION, "image_size": 224, "patch_size": 56, "num_hidden_layers": layers}
    if registers:
        config = t.Dinov2WithRegistersConfig(**config, num_register_tokens=registers)
    else:
        config = t.Dinov2Config(**config)
    return _save(folder, lambda: t.AutoModel.from_config(config), seed, crop_size={"height": 224, "width": 224})


def tiny_siglip(folder, seed=0):
    """Save a SigLIP, with its text tower, of width 16 that takes 448 px."""
    import transformers as t

    text = {**VISION, "vocab_size": 64, "bos_token_id": 1, "eos_token_id": 2}
    config = t.SiglipConfig(vision_config={**VISION, "image_size": 448, "patch_size": 112}, text_config=text)
    return _save(folder, lambda: t.SiglipModel(config), seed, image_mean=[0.5] * 3, image_std=[0.5] * 3)


def tiny_gemma(folder, seed=0):
    """Save a Gemma 3, the class of MedGemma, whose language model has width 24. It has no tokenizer."""
    import torch
    import transformers as t

    def build():
        vision = {**VISION, "image_size": 896, "patch_size": 224, "vision_use_head": False}
        config = t.Gemma3Config(text_config=TEXT, vision_config=vision, mm_tokens_per_image=4, image_token_index=63)
        model = t.Gemma3ForConditionalGeneration(config)
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)  # it starts as zeros
        return model

    return _save(folder, build, seed, image_mean=[0.5] * 3, image_std=[0.5] * 3)


def tiny_smolvlm(folder, seed=0):
    """Save an Idefics 3, the class of SmolVLM, whose language model has width 24. It has no tokenizer."""
    import transformers as t

    vision, text = {**VISION, "image_size": 512, "patch_size": 128}, {**TEXT, "model_type": "llama"}
    config = t.Idefics3Config(vision_config=vision, text_config=text, image_token_id=63, pad_token_id=0)
    return _save(folder, lambda: t.Idefics3ForConditionalGeneration(config), seed)


def tiny_slide(path, seed=0, patches=2):
    """Write an .svs at 1 µm/px with a row of this many patches of tissue."""
    rng = np.random.default_rng(seed)
    pixels = np.full((768, 768 * max(patches, 1), 3), 243, np.uint8)
    for patch in range(patches):
        tissue = np.clip(rng.normal((200, 120, 180), 30, (64, 64, 3)) + rng.normal(0, 8, 3), 0, 255).astype(np.uint8)
        pixels[128:640, 768 * patch + 128 : 768 * patch + 640] = cv2.resize(tissue, (512, 512))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_svs(path, pixels, 1.0)
    return Path(path)
