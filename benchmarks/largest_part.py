"""Time a training step and a report on the paper's largest part, 41,000 patches on 50 slides, of random features.

    python benchmarks/largest_part.py LANGUAGE_MODEL [--recipe paper]

The network is untrained, so its text runs on to the limit of 64 tokens. Loading is not timed.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import torch

from polypath.cohort.parts import Part, SlideSource
from polypath.features.vectors import FeatureSpace
from polypath.model.adapters import merge_adapters
from polypath.model.model import Model
from polypath.model.network import Network
from polypath.model.settings import RECIPES, ModelSettings
from polypath.training.config import TrainingConfig
from polypath.training.examples import Archive
from polypath.training.loop import Trainer

PATCHES, SLIDES, WORDS = 41_000, 50, 1000


def write_part(folder, patches, width):
    rng, slides = np.random.default_rng(0), [folder / f"{number}.h5" for number in range(SLIDES)]
    for slide in slides:
        with h5py.File(slide, "w") as file:
            file["features"] = rng.standard_normal((patches // SLIDES, width), dtype=np.float32)
    return Part("1", "A", tuple(map(SlideSource, slides)), "colon, resection", "invasive adenocarcinoma.")


def timed(name, work, device):
    start = time.perf_counter()
    result = work()  # it ends in numbers on the CPU, so the device has finished
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else peak
    print(f"{name}: {seconds:.1f} s; at most {peak / 1e9:.2f} GB so far on {device}", flush=True)
    return result


def measure(language_model, recipe, width=384, patches=PATCHES):
    """Print the time and memory of both, and give the step's loss and the draft."""
    words = tuple(f"word{number}" for number in range(WORDS)) if RECIPES[recipe].scout else ()
    settings = ModelSettings(
        language_model=language_model,
        space=FeatureSpace(width=width),
        recipe=RECIPES[recipe],
        most_tokens=64,
        words=words,
    )
    network = Network(settings)
    if network.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(network.device)
    model = Model(network)
    with tempfile.TemporaryDirectory() as folder:
        parts = [write_part(Path(folder), patches, width)]
        examples = Archive(parts, model.feature_files(parts), settings.recipe, 0).check(parts)[0]
        trainer = Trainer(network, examples, None, TrainingConfig(), 1)
        loss = timed(f"A training step on {patches:,} patches", lambda: trainer.step(1, [0]), network.device)
        merge_adapters(network.language)
        return loss, timed("A report on them", lambda: model.draft(parts)[0], network.device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("language_model", help="a hub id or a folder")
    parser.add_argument("--recipe", choices=RECIPES, default="default")
    measure(**vars(parser.parse_args()))
