"""All that should be checked on a GPU, with random weights and no download.

    python benchmarks/gpu.py [--tiny]

It runs the tests that use the device, times the `pathology` and `medgemma` encoders, and times a training step and a
report on 41,000 patches under the paper's recipe, with each preset's language model. It needs the `dev` extra and 10 GB
of scratch disk. --tiny shrinks the networks to suit a CPU, but not the part, and leaves out the tests.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import gpu_encoders
import largest_part
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from polypath import hardware

ROOT = Path(__file__).parents[1]
KEYS = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads", "head_dim"
TINY = (64, 128, 2, 2, 1, 16), 320
PRESETS = {  # the class, its sizes and its vocabulary; then the width of the features
    "pathology": (transformers.Qwen3Config, ((2560, 9728, 36, 32, 8, 128), 151_936), {}, 1536),
    "medgemma": (
        transformers.Gemma3TextConfig,
        ((2560, 10240, 34, 8, 4, 256), 262_208),
        {"sliding_window": 1024},
        2560,
    ),
}


def save_language_model(config, folder):
    """Save random weights, and a tokenizer of single bytes."""
    with hardware.device():
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    vocabulary = {token: number for number, token in enumerate(["<end>", *pre_tokenizers.ByteLevel.alphabet()])}
    inner = Tokenizer(models.BPE(vocabulary, []))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<end>").save_pretrained(folder)


def language_models(tiny, patches=largest_part.PATCHES):
    """Print, and give, what each preset's language model does with the largest part."""
    results = {}
    for preset, (kind, size, more, width) in PRESETS.items():
        sizes, vocabulary = TINY if tiny else size
        config = kind(
            **dict(zip(KEYS, sizes, strict=True)), **more, vocab_size=vocabulary, max_position_embeddings=2**17
        )
        print(f"{preset} language model")
        with tempfile.TemporaryDirectory() as folder:
            save_language_model(config, folder)
            results[preset] = largest_part.measure(folder, "paper", 384 if tiny else width, patches)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tiny", action="store_true")
    tiny = parser.parse_args().tiny
    tests = [sys.executable, "-m", "pytest", "tests/features", "tests/model", "tests/training"]
    status = 0 if tiny else subprocess.run(tests, cwd=ROOT).returncode
    gpu_encoders.main(tiny)
    language_models(tiny)
    sys.exit(status)
