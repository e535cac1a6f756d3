"""The paper's whole experiment, with the controls that it lacks: train, predict, evaluate, report."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part
from polypath.cohort.splits import assign_splits
from polypath.cohort.tables import write_table
from polypath.errors import TableError
from polypath.evaluation.methods.catalogue import CONTROLS, METHODS, SINGLE_SLIDE, ZERO_SHOT_PATCHES, known_method
from polypath.evaluation.methods.drafter import Drafter, plain_draft
from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.runner import Runner
from polypath.evaluation.predictions import read_predictions, report_failures, tabulate, write_predictions
from polypath.evaluation.reporting.cohort import add_cohort
from polypath.evaluation.reporting.sections import Report
from polypath.evaluation.scoring.evaluation import Evaluation, grouping_column
from polypath.files import StrPath
from polypath.metrics.terms import TermList

log = logging.getLogger(__name__)

# Each model's folder, how it is trained, and the methods that use it.
_MODELS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "polypath": ({}, ("polypath", *CONTROLS)),
    "polypath-paper": ({"recipe": "paper"}, ("polypath-paper",)),
    "single-slide": ({"single_slide": True}, SINGLE_SLIDE),
}
_WRITE_LABEL = ("polypath", "polypath-paper", "ss-random", "ss-llm", "retrieval", "shuffled")  # for Table A.1


def experiment(
    cohort: StrPath,
    out: StrPath,
    *,
    features: StrPath | None = None,
    preset: str | None = None,
    config: StrPath | Mapping[str, Any] | None = None,
    skip: Iterable[str] = (),
    write_label: bool = True,
    picker: str | None = None,
    zero_shot: str | None = None,
    patches: int = ZERO_SHOT_PATCHES,
    by: Sequence[str] = (),
    terms: StrPath | None = None,
    seed: int = 0,
) -> Evaluation:
    """Run every method on the test split and write `report.html` in `out`. A second run redoes only what is missing.

    `skip` leaves out methods other than `polypath` and the controls; `zero_shot` names a multimodal model to add.
    """
    folder, store = Path(out), Path(features) if features else None
    parts = assign_splits(read_cohort(cohort), seed)
    test = [part for part in parts if part.split == "test"]
    memory = Memory(folder / "drafts.sqlite")
    runner = Runner(parts, test, seed, picker, TermList(terms), zero_shot or "", patches, memory)
    methods = _planned(runner, cohort, skip, by)
    files: list[Path] = []
    used = []
    for name, (recipe, its_methods) in _MODELS.items():
        if chosen := [method for method in its_methods if method in methods]:
            drafter = _trained(parts, folder / "models" / name, store, memory, preset=preset, config=config, **recipe)
            files += _predict(runner, chosen, drafter, folder, write_label)
            used.append(drafter.model.settings.language_model)
            if name == "polypath":
                sizes = [None if isinstance(counts, str) else sum(counts) for counts in drafter.patch_counts(parts)]
            del drafter  # one language model at a time is in memory
    if "zero-shot" in methods:
        files += _predict(runner, ["zero-shot"], None, folder, False)

    evaluation = Evaluation(read_predictions(files), runner.terms, by)
    report = Report(evaluation, "PolyPath experiment")
    report.add_results()
    add_cohort(report.document, parts, sizes)
    report.add_methods(_setting(cohort, runner, methods, used))
    _write_splits(parts, folder)
    log.info("Wrote %s", report.document.write(folder))
    report_failures(evaluation.predictions, folder / "failures.txt")
    return evaluation


def _planned(runner: Runner, cohort: StrPath, skip: Iterable[str], by: Sequence[str]) -> list[str]:
    """Choose the methods, and refuse now whatever would otherwise fail after hours of training."""
    skipped = {known_method(name) for name in skip}
    if kept := sorted(skipped & {"polypath", *CONTROLS}):
        raise TableError(f"{', '.join(kept)} cannot be skipped: a result is always shown beside its controls.")
    if len({part.person for part in runner.parts if part.finding}) < 2:
        raise TableError(f"{cohort} has fewer than two test patients with a finding. Add parts, or change its splits.")
    methods = [name for name in METHODS if name not in skipped and (name != "zero-shot" or runner.zero_shot)]
    for method in methods:
        runner.check(method)
    blank = tabulate("", runner.parts, [plain_draft(part, None) for part in runner.parts], wrote_label=False)
    for name in by:
        grouping_column(blank.fillna(""), name)
    return methods


def _trained(parts: list[Part], folder: Path, features: Path | None, memory: Memory, **training: Any) -> Drafter:
    from polypath.training.train import train

    log.info("Model: %s", folder)
    return Drafter(train(parts, folder, features=features, **training), folder, features, memory)


def _predict(
    runner: Runner, methods: list[str], drafter: Drafter | None, folder: Path, write_label: bool
) -> Iterator[Path]:
    for given_label in (True, False) if write_label else (True,):
        for method in (method for method in methods if given_label or method in _WRITE_LABEL):
            table = runner.run(method, drafter, given_label=given_label)
            path = folder / "predictions" / f"{table['method'].iloc[0]}.csv"
            write_predictions(table, path)
            yield path


def _setting(cohort: StrPath, runner: Runner, methods: list[str], used: list[str]) -> str:
    """Say what was run on what, for a paper's methods section."""
    tuned = ", ".join(dict.fromkeys(used))
    text = f"The cohort is {Path(cohort).name}, and the seed {runner.seed}. The tuned language model is {tuned}."
    if {"ss-llm", "ss-merge"} & set(methods):
        text += f" Texts were picked or merged by {runner.picker or used[-1]}, untuned."
    if "zero-shot" in methods:
        text += f" The zero-shot model is {runner.zero_shot}, on at most {runner.zero_shot_patches} patches a part."
    return text


def _write_splits(parts: Sequence[Part], folder: Path) -> None:
    """Record each part's split, which the cohort table may not have had."""
    rows = [(part.case, part.part, part.split) for part in parts]
    write_table(pd.DataFrame(rows, columns=["case", "part", "split"]), folder / "splits.csv")
