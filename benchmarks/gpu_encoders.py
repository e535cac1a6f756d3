"""Time the `pathology` and `medgemma` encoders, with random weights, as `embed` runs them. Nothing is downloaded.

    python benchmarks/gpu_encoders.py [--tiny]

Patches start in the CPU's memory, and are transferred, cut, normalised and encoded by one thread a core. The peak is
what the same device reaches on large matrix products in the same precision. --tiny shrinks it all to suit a CPU.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from polypath import hardware
from polypath.features.crops import crops_a_side
from polypath.features.networks import load_network
from polypath.features.torch_encoder import TorchEncoder
from polypath.slides.patches import PATCH_PX

TINY = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}


def midnight(tiny):
    """DINOv2's ViT-g."""
    size = TINY if tiny else {"hidden_size": 1536, "num_hidden_layers": 40, "num_attention_heads": 24}
    return transformers.Dinov2Model(transformers.Dinov2Config(**size, image_size=518, use_swiglu_ffn=True))


def medgemma(tiny):
    """SigLIP at 896 px and Gemma 3's connector. An encoder drops the language model, so that is a stub."""
    size = TINY if tiny else {"hidden_size": 1152, "num_hidden_layers": 27, "num_attention_heads": 16}
    size = size | {"intermediate_size": 64 if tiny else 4304, "patch_size": 56 if tiny else 14}
    text = {"hidden_size": 2560, "num_hidden_layers": 1, "intermediate_size": 8, "vocab_size": 64}
    vision = {**size, "image_size": 896, "vision_use_head": False}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, image_token_index=63)
    model = transformers.Gemma3ForConditionalGeneration(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.02)  # it starts as zeros
    return model


def peak_flops(device):
    """Measure the device's FLOP/s on large matrix products."""
    side, rounds = (8192, 50) if device.type == "cuda" else (1024, 5)
    matrix = torch.randn(side, side, device=device, dtype=hardware.fast_dtype(device))
    (matrix @ matrix)[0, 0].item()
    start = time.perf_counter()
    for _ in range(rounds):
        product = matrix @ matrix
    product[0, 0].item()  # waits for the device
    return 2 * side**3 * rounds / (time.perf_counter() - start)


def flops_a_patch(network):
    crop = torch.zeros(1, network.crop_px, network.crop_px, 3)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:  # it misses the CPU's fused attention
        network(crop)
    return counter.get_total_flops() * crops_a_side(network.crop_px) ** 2


def patches_a_second(encoder, batches):
    patches = list(np.random.default_rng(0).integers(256, size=(encoder.batch, PATCH_PX, PATCH_PX, 3), dtype=np.uint8))
    with ThreadPoolExecutor(hardware.cores()) as pool:
        list(pool.map(encoder.encode, [patches] * 4))
        start = time.perf_counter()
        vectors = np.concatenate(list(pool.map(encoder.encode, [patches] * batches)))
        seconds = time.perf_counter() - start
    if not np.isfinite(vectors).all():
        raise SystemExit("the encoder gave NaN")
    return len(vectors) / seconds


def main(tiny=False):
    """Print, and give, each preset's patches a second and share of the peak, on one device."""
    device, results = hardware.device(), {}
    peak = peak_flops(device)
    transformers.logging.disable_progress_bar()
    for preset, build in {"pathology": midnight, "medgemma": medgemma}.items():
        with tempfile.TemporaryDirectory() as folder:
            build(tiny).save_pretrained(folder)
            network = load_network(Path(folder), build.__name__)
            flops = flops_a_patch(network)
            encoder = TorchEncoder(network, [device])
            rate = patches_a_second(encoder, 4 if tiny else 64)
        results[preset] = rate, rate * flops / peak
        print(
            f"{preset} encoder ({encoder.runtime}): {rate:.1f} patches/s of {flops / 1e9:,.1f} GFLOP, "
            f"{rate * flops / peak:.0%} of the measured peak of {peak / 1e12:.2f} TFLOP/s"
        )
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tiny", action="store_true")
    main(parser.parse_args().tiny)
