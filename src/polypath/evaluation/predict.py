"""Predicting a cohort's parts with one method."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from polypath.cluster import Shard
from polypath.cohort.cohort import read_cohort
from polypath.cohort.formats import check_writable
from polypath.cohort.leaks import refuse_leaks
from polypath.cohort.parts import SPLITS, Part
from polypath.errors import ModelError, TableError
from polypath.evaluation.methods.catalogue import MULTI_SLIDE, SINGLE_SLIDE, ZERO_SHOT_PATCHES, known_method
from polypath.evaluation.methods.drafter import Drafter
from polypath.evaluation.methods.memory import file_state, key
from polypath.evaluation.methods.runner import Runner
from polypath.evaluation.predictions import report_failures, save, save_shard
from polypath.files import StrPath
from polypath.metrics.terms import TermList

if TYPE_CHECKING:
    from polypath.model.model import Model

log = logging.getLogger(__name__)


def predict(
    model: StrPath | Model,
    cohort: StrPath,
    out: StrPath | None = None,
    *,
    split: str | None = None,
    method: str | None = None,
    features: StrPath | None = None,
    write_label: bool = False,
    picker: str | None = None,
    terms: StrPath | None = None,
    patches: int = ZERO_SHOT_PATCHES,
    seed: int = 0,
    shard: str | None = None,
    ray: str | None = None,
) -> pd.DataFrame:
    """Give the predictions table for a split (by default the test split, or every part), and write it to `out`.

    A part with no text at all, such as one that lost a slide, keeps its row and is listed in a warning and a file.
    `shard` ("I/N") takes one share of the parts; `ray` is a cluster's address, or "local".
    """
    share = Shard.parse(shard) if shard else None
    method = known_method(method) if method else None
    if not isinstance(model, str | os.PathLike) and (shard or ray or method == "zero-shot"):
        raise ModelError("Shards, Ray and `zero-shot` load the model themselves. Give its folder in its place.")
    everything = read_cohort(cohort)
    refuse_leaks(everything)
    runner = Runner(everything, _select(everything, split, cohort), seed, picker, TermList(terms), str(model), patches)
    if out is not None:
        check_writable(Path(out))
        if Path(out).exists() and Path(out).samefile(cohort):
            raise TableError(f"{out} is the cohort table. Give --out the name of a file for the predictions.")
    if method:
        runner.check(method, given_label=not write_label)
    drafter = None
    if method not in ("label-only", "zero-shot"):
        loaded, folder = _loaded(model)
        drafter = Drafter(loaded, folder, Path(features) if features else None, runner.memory, ray)
        method = _suited(method, loaded, str(folder or "this model"))
    assert method is not None
    places = share.of(range(len(runner.parts))) if share else None
    table = runner.run(method, drafter, given_label=not write_label, share=places)
    if out is None:
        report_failures(table, None)
    elif share:
        inputs = drafter.state if drafter else model, file_state(Path(cohort)), split, method, write_label
        save_shard(table, Path(out), share, key(*inputs, picker, terms, patches, seed))
    else:
        save(table, Path(out))
    return table


def _select(parts: Sequence[Part], split: str | None, cohort: StrPath) -> list[Part]:
    name = (split or "test").strip().lower()
    if name == "all" or (split is None and not any(part.split for part in parts)):
        if split is None and any(part.finding for part in parts):
            log.warning("%s has no splits, so every part is drafted. Do not score those that were trained on.", cohort)
        return list(parts)
    if chosen := [part for part in parts if part.split == name]:
        if unplaced := sum(not part.split for part in parts):
            log.warning("Parts that are in no split are left out: %d. `--split all` takes every part.", unplaced)
        return chosen
    present = [name for name in SPLITS if any(part.split == name for part in parts)]
    raise TableError(
        f"{cohort} has no part in the split '{name}'. Give --split one of: {', '.join([*present, 'all'])}."
    )


def _loaded(model: StrPath | Model) -> tuple[Model, Path | None]:
    from polypath.model.model import load

    return (load(model), Path(model)) if isinstance(model, str | os.PathLike) else (model, None)


def _suited(method: str | None, model: Model, folder: str) -> str:
    """Name the method for a model, so that no result goes out under the name of another kind of model."""
    paper = model.settings.recipe.name == "paper"
    if model.settings.single_slide:
        if method in (*MULTI_SLIDE, "shuffled"):
            raise ModelError(f"{folder} is a single-slide model. Choose a method of: {', '.join(SINGLE_SLIDE)}.")
        if method is None:
            log.info("%s is a single-slide model, so the method is ss-random.", folder)
        return method or "ss-random"
    if method in SINGLE_SLIDE:
        raise ModelError(f"`{method}` needs a single-slide model, and {folder} is not. Use `train --single-slide`.")
    if method == "polypath-paper" and not paper:
        raise ModelError(f"`{method}` needs the paper's recipe, and {folder} has another. Use `train --recipe paper`.")
    if method in (None, "polypath"):
        return "polypath-paper" if paper else "polypath"
    return str(method)
