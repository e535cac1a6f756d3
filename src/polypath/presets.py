"""Named pairs of an encoder and a language model."""

import logging
from dataclasses import dataclass

from polypath.errors import ModelError
from polypath.hardware import gpu_memory_gb

log = logging.getLogger(__name__)

PATHOLOGY_GPU_GB = 20  # 8 GB of language model and 2 GB of encoder in 16 bits, and room to train


@dataclass(frozen=True, slots=True)
class Preset:
    """An encoder and a language model that suit each other and one kind of machine."""

    name: str
    encoder: str
    language_model: str


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("small", "facebook/dinov2-small", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        Preset("pathology", "kaiko-ai/midnight", "Qwen/Qwen3-4B-Instruct-2507"),
        Preset("medgemma", "google/medgemma-1.5-4b-it", "google/medgemma-1.5-4b-it"),
    )
}


def choose_preset(name: str | None = None) -> Preset:
    """Give the named preset, or else the one that suits this machine, and say why."""
    if name is None:
        memory = gpu_memory_gb()
        name = "pathology" if memory >= PATHOLOGY_GPU_GB else "small"
        why = f"the GPU has {memory:.0f} GB, and 'pathology' needs {PATHOLOGY_GPU_GB}" if memory else "no CUDA GPU"
        log.info("Using the '%s' preset: %s.", name, why)
    if name.lower() not in PRESETS:
        raise ModelError(f"There is no preset '{name}'. Choose one of: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
