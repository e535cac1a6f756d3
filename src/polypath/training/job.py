"""A training run as each process does it: find the features, settle the settings, claim the folder, and fit."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from polypath.cohort.parts import Part
from polypath.cohort.tables import counted, listing
from polypath.errors import ModelError, TableError
from polypath.features.digests import digest
from polypath.features.embedding import Embedded, choose_settings, ensure_features
from polypath.files import write_text
from polypath.hub import read_config
from polypath.model.folder import SETTINGS
from polypath.model.settings import ModelSettings, Recipe, choose_recipe
from polypath.presets import PRESETS, choose_preset
from polypath.training.config import TrainingConfig
from polypath.training.examples import Archive, Examples
from polypath.training.fitting import CHECKPOINT, RECORD, fit
from polypath.training.processes import joined, processes, rank, wait_for_all
from polypath.training.statistics import FEWEST_PATIENTS, common_words

log = logging.getLogger(__name__)


class Job(BaseModel):
    """The arguments of `train`."""

    cohort: list[Part]
    out: Path
    features: Path | None
    preset: str | None
    recipe: str
    single_slide: bool
    config: TrainingConfig


def do_job(job: Job) -> dict[str, str]:
    """Do this process's share of a training run, and give the parts that were left out."""
    folder, options, recipe = job.out, job.config, choose_recipe(job.recipe)
    if any(folder.glob("[!.]*")) and not (folder / RECORD).exists():  # now, and not after hours of embedding
        raise _taken(folder, "other files")
    with joined():
        archive = Archive(job.cohort, _embed(job.cohort, job.features, job.preset, options), recipe, options.seed)
        splits, left_out = _readable(job.cohort, archive)
        language_model = _language_model(folder, archive, job.preset, options)
        settings = _settings(splits, recipe, job.single_slide, language_model, options)
        record = _claim(folder, settings, options, splits)
        if not (folder / SETTINGS).exists():
            fit(folder, settings, options, splits, record)
        wait_for_all()
    return left_out


def _embed(parts: Sequence[Part], store: Path | None, preset: str | None, options: TrainingConfig) -> Embedded:
    sources = [slide for part in parts for slide in part.slides]

    def embed(start: int, stride: int) -> Embedded:
        return ensure_features(
            sources[start::stride], lambda: choose_settings(sources, store, preset, options.encoder), store
        )

    if processes() > 1:
        embed(rank(), processes())
        wait_for_all()
    return embed(0, 1)


def _readable(parts: Sequence[Part], archive: Archive) -> tuple[dict[str, Examples], dict[str, str]]:
    splits: dict[str, Examples] = {}
    left_out: dict[str, str] = {}
    for name, fewest in (("train", FEWEST_PATIENTS), ("validation", 1)):
        splits[name], lost = archive.check([part for part in parts if part.split == name])
        left_out |= lost
        if lost:
            log.warning(
                "%s",
                listing(f"{counted(len(lost), 'part')} of {name} left out:", [f"{k}: {v}" for k, v in lost.items()]),
            )
        if (found := len({part.person for part in splits[name].parts})) < fewest:
            raise TableError(
                f"The {name} split has {counted(found, 'usable patient')}, and needs {fewest} at least. "
                "Add parts, or change the split column."
            )
    return splits, left_out


def _language_model(folder: Path, archive: Archive, preset: str | None, options: TrainingConfig) -> str:
    """Take the one that is named, else follow the records of this run or of the features, else the hardware."""
    if options.language_model:
        return options.language_model
    if preset is None and (recorded := _earlier_run(folder).get("language_model")):
        return str(recorded)
    by_encoder = {each.encoder: each.name for each in PRESETS.values()}
    suited = by_encoder.get(archive.space.settings.encoder) if archive.space.settings else None
    return choose_preset(preset or suited).language_model


def _settings(
    splits: Mapping[str, Examples], recipe: Recipe, single_slide: bool, language_model: str, options: TrainingConfig
) -> ModelSettings:
    parts = splits["train"].parts
    # The label's words are looked for too, so that the model can write a label that it is not given.
    words = common_words((part.person, part.finding) for part in parts) if recipe.scout else ()
    if recipe.scout and not words:
        raise TableError(f"No word is in the findings of {FEWEST_PATIENTS} training patients. Add more parts.")
    label_words = common_words((part.person, part.label) for part in parts)
    return ModelSettings(
        language_model=language_model,
        space=splits["train"].archive.space,
        recipe=recipe,
        single_slide=single_slide,
        seed=options.seed,
        float32=options.float32,
        most_tokens=0,  # set once the tokenizer is loaded
        words=tuple(sorted({*words, *label_words})) if words else (),
        label_words=label_words,
        caution=options.caution,
    )


def _earlier_run(folder: Path) -> dict[str, Any]:
    """Read the record of a run in this folder, unless it failed before it had saved anything."""
    if (folder / RECORD).is_file() and any((folder / name).exists() for name in (CHECKPOINT, SETTINGS)):
        return read_config(folder, RECORD)
    return {}


def _claim(
    folder: Path, settings: ModelSettings, options: TrainingConfig, splits: Mapping[str, Examples]
) -> dict[str, Any]:
    """Make sure that the folder is new or holds this very run, so that nothing is overwritten or wrongly resumed."""
    data = [
        (part.split, part.label, part.finding, part.extras.get("site"), examples.tissue(index).digest)
        for examples in splits.values()
        for index, part in enumerate(examples.parts)
    ]
    batch = {"batch_size": options.batch_size * processes()}
    inputs = digest(settings.model_dump_json(), options.model_copy(update=batch).model_dump_json(), data)
    record = {"inputs": inputs, "language_model": settings.language_model, "config": options.model_dump()}
    earlier = _earlier_run(folder).get("inputs")
    contents = [path for path in folder.glob("[!.]*") if path.name != RECORD]
    wait_for_all()
    if earlier != inputs and contents:
        raise _taken(folder, "a model of other parts or settings" if earlier else "other files")
    if rank() == 0 and earlier != inputs:
        write_text(folder / RECORD, json.dumps(record, indent=2))
    return record


def _taken(folder: Path, contents: str) -> ModelError:
    return ModelError(f"{folder} already holds {contents}. Give --out a new folder, or delete this one.")
