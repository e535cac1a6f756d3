"""From a cohort to a saved model."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polypath import hardware
from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part
from polypath.cohort.splits import assign_splits
from polypath.cohort.tables import listing
from polypath.errors import ModelError, TableError
from polypath.files import StrPath
from polypath.model.model import Model, load
from polypath.model.settings import choose_recipe
from polypath.training.config import read_config
from polypath.training.job import Job, do_job
from polypath.training.launch import launch
from polypath.training.processes import launched

log = logging.getLogger(__name__)


def train(
    cohort: StrPath | list[Part],
    out: StrPath,
    *,
    features: StrPath | None = None,
    preset: str | None = None,
    recipe: str = "default",
    single_slide: bool = False,
    config: StrPath | Mapping[str, Any] | None = None,
) -> Model:
    """Train a model on a cohort, embedding and splitting it first where need be, and save it in the folder `out`.

    A run that was stopped goes on where it was. A part that lost a slide is left out, and listed in `left_out`.
    """
    folder, options, chosen = Path(out), read_config(config), choose_recipe(recipe)
    if features and Path(features).resolve().is_relative_to(folder.resolve()):
        raise ModelError(
            f"{features} lies in {out}, which must hold no patient's features. Give --features another folder."
        )
    job = Job(
        cohort=_parts(cohort, options.seed),
        out=folder,
        features=Path(features) if features else None,
        preset=preset,
        recipe=chosen.name,
        single_slide=single_slide,
        config=options,
    )
    gpus = 0 if launched() else hardware.gpu_count()
    left_out = launch(job, gpus) if gpus > 1 else do_job(job)
    model = load(folder)
    model.left_out = left_out
    return model


def _parts(cohort: StrPath | list[Part], seed: int) -> list[Part]:
    """Give the training and validation parts, once it is sure that nothing leaks."""
    parts = cohort if isinstance(cohort, list) else read_cohort(cohort)
    if not all(part.split for part in parts):
        log.info(
            "Splitting the cohort. To score unseen parts alone, record that with `polypath split --seed %d`.", seed
        )
    try:
        kept = [part for part in assign_splits(parts, seed) if part.split != "test"]
        if unwritten := [part.name for part in kept if not part.finding]:
            raise TableError(listing("these parts have no finding to learn from; add it, or remove them:", unwritten))
    except TableError as error:
        raise TableError(f"{'The cohort' if parts is cohort else cohort}: {error}") from None
    return kept
