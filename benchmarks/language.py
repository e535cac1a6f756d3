"""Time training, `predict` and `report` against plain transformers with PEFT, on the same sequences.

    python benchmarks/language.py MODEL COHORT [--stages train predict report]

COHORT is a table of feature files, and MODEL was trained on it from a text-only language model in the hub's cache.
The baselines are in plain_transformers.py. They are handed their sequences ready made, while PolyPath reads the
features, builds the sequences and judges its confidence.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch
from plain_transformers import WARM_UP_STEPS
from safetensors.torch import save_file

import polypath
from polypath import hardware
from polypath.model.adapters import attach_adapters
from polypath.model.wording import plain_label
from polypath.training.config import TrainingConfig
from polypath.training.examples import Archive
from polypath.training.loop import Trainer

BATCH, REPORT_PATCHES = 16, 276
PLAIN = [sys.executable, Path(__file__).with_name("plain_transformers.py")]
OURS = [sys.executable, "-m", "polypath"]


def timed(*command):
    """Give a command's seconds, and the last line that it printed."""
    start = time.perf_counter()
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output.strip().rpartition("\n")[2]


def show(stage, baseline, theirs, ours):
    print(f"{stage:8} {theirs / ours:5.2f}x  {baseline}: {theirs:.2f} s against {ours:.2f} s", flush=True)


def examples_of(model, parts):
    return Archive(parts, model.feature_files(parts), model.settings.recipe, 0).check(parts)[0]


@torch.no_grad()
def save_prompts(model, parts, file):
    network, examples = model.network, examples_of(model, parts)
    prompts = (
        network.sequence(examples.tissue(index), part.label, network.encode(plain_label(part.label)))
        for index, part in enumerate(parts)
    )
    save_file({f"tokens{index}": prompt.tokens.cpu() for index, prompt in enumerate(prompts)}, file)


def train(args, parts, work):
    model = polypath.load(args.model)
    network, examples = model.network, examples_of(model, [part for part in parts if part.split == "train"][:512])
    attach_adapters(network.language)
    trainer = Trainer(network, examples, None, TrainingConfig(batch_size=BATCH), WARM_UP_STEPS + args.steps)
    batches = list(islice(examples.batches(BATCH, 0, by_length=False), trainer.steps))
    tensors = {}
    for number, index in enumerate(index for batch in batches for index in batch):
        lesson = trainer.lesson(1 + number // BATCH, index)
        tokens = torch.cat([lesson.tokens, network.embed(lesson.targets[-1:])]).detach().cpu()
        labels = torch.tensor([-100] * (len(tokens) - len(lesson.targets)) + list(lesson.targets))
        tensors |= {f"tokens{number}": tokens, f"labels{number}": labels}
    save_file(tensors, work / "lessons")
    theirs = json.loads(timed(*PLAIN, "train", args.model, work / "lessons", BATCH)[1])
    hardware.keep_freed_memory()
    ends = []
    for step, batch in enumerate(batches, 1):
        trainer.step(step, batch)
        ends.append(time.perf_counter())
    show("train", f"Trainer, {args.steps} steps of {BATCH} parts", theirs, ends[-1] - ends[WARM_UP_STEPS - 1])


def predict(args, parts, work):
    """Time whole commands. A slow baseline runs on a sample, and its time after loading is scaled up."""
    model, rng = polypath.load(args.model), np.random.default_rng(0)
    parts = [parts[index] for index in rng.permutation(len(parts))[: args.parts]]
    rows = [(part.case, part.part, slide.path, part.label) for part in parts for slide in part.slides]
    pd.DataFrame(rows, columns=["case", "part", "slide", "label"]).to_csv(work / "parts.csv", index=False)
    ours = timed(*OURS, "predict", args.model, work / "parts.csv", "--out", work / "predictions.csv")[0]
    for beams in sorted({model.settings.recipe.beams, 1}):
        for batch, sample in (
            (1, parts[: args.parts // 20]),
            (BATCH, parts[: BATCH * max(1, args.parts // 80 // beams)]),
        ):
            save_prompts(model, sample, work / "prompts")
            whole, writing = timed(*PLAIN, "generate", args.model, work / "prompts", batch, beams)
            theirs = whole + json.loads(writing) * (len(parts) / len(sample) - 1)
            show("predict", f"generate, batches of {batch}, {beams} beams ({len(sample)} parts timed)", theirs, ours)


def report(args, parts, work):
    """Time whole commands, in turn, on a part that is made of the patches of the cohort's first slide."""
    model, label = polypath.load(args.model), parts[0].label
    with h5py.File(parts[0].slides[0].path) as first, h5py.File(work / "slide.h5", "w") as file:
        vectors = np.resize(first["features"], (REPORT_PATCHES, first["features"].shape[1]))
        file.create_dataset("features", data=vectors).attrs.update(first["features"].attrs)
    pd.DataFrame([{"case": 1, "part": "A", "slide": "slide.h5", "label": label}]).to_csv(work / "one.csv", index=False)
    save_prompts(model, polypath.read_cohort(work / "one.csv"), work / "prompt")
    commands = {
        "ours": [*OURS, "report", args.model, work / "slide.h5", "--label", label],
        "imports": [sys.executable, "-c", "from transformers import LlamaForCausalLM; import os; os._exit(0)"],
    }
    for beams in sorted({model.settings.recipe.beams, 1}):
        commands[f"a script with {beams} beams"] = [*PLAIN, "generate", args.model, work / "prompt", 1, beams]
    rounds = [{name: timed(*command)[0] for name, command in commands.items()} for _ in range(3)]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in commands}
    ours, imports = seconds.pop("ours"), seconds.pop("imports")
    for name, theirs in seconds.items():
        show("report", name, theirs, ours)
    print(f"Importing torch and a model class of transformers takes {imports:.2f} s of each.")


def main():
    stages = {"predict": predict, "report": report, "train": train}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--stages", nargs="+", choices=stages, default=list(stages))
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--parts", type=int, default=500)
    args = parser.parse_args()
    parts = polypath.read_cohort(args.cohort)
    for stage in args.stages:
        with tempfile.TemporaryDirectory() as work:
            stages[stage](args, parts, Path(work))


if __name__ == "__main__":
    main()
