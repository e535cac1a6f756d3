"""From a cohort to a saved model."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part
from polypath.cohort.splits import assign_splits
from polypath.cohort.tables import counted, listing
from polypath.errors import ModelError, TableError
from polypath.features.digests import digest
from polypath.features.embedding import Embedded, choose_settings, ensure_features
from polypath.files import StrPath, write_text
from polypath.model.adapters import attach_adapters, merge_adapters, save_adapters
from polypath.model.folder import SETTINGS, save_network
from polypath.model.model import Model, load
from polypath.model.network import Network
from polypath.model.projectors import PatchProjector
from polypath.model.scout import Scout
from polypath.model.settings import ModelSettings, Recipe, choose_recipe
from polypath.presets import PRESETS, choose_preset
from polypath.training import validation
from polypath.training.card import selection_measure, write_card
from polypath.training.config import TrainingConfig, read_config
from polypath.training.examples import Archive, Examples
from polypath.training.loop import Trainer
from polypath.training.processes import joined, processes, rank, wait_for_all
from polypath.training.scouting import fit_scouts
from polypath.training.statistics import FEWEST_PATIENTS, common_words, learn_familiarity

log = logging.getLogger(__name__)

RECORD = "training.json"
CHECKPOINT = "checkpoint.safetensors"  # there only until the model is finished
CALIBRATION_PARTS = 2000
MOST_FINDING_TOKENS = 2048


def train(
    cohort: StrPath | Sequence[Part],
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
    parts = _parts(cohort, options.seed)
    with joined():
        embedded = _embed(parts, Path(features) if features else None, preset, options)
        archive = Archive(parts, embedded, chosen, options.seed)
        splits, left_out = _readable(parts, archive)
        settings = _settings(splits, chosen, single_slide, _language_model(folder, archive, preset, options), options)
        record = _claim(folder, settings, options, splits)
        if not (folder / SETTINGS).exists():
            _fit(folder, settings, options, splits, record)
        wait_for_all()
    model = load(folder)
    model.left_out = left_out
    return model


def _parts(cohort: StrPath | Sequence[Part], seed: int) -> list[Part]:
    """Give the training and validation parts, once it is sure that nothing leaks."""
    named = isinstance(cohort, str | os.PathLike)
    parts = read_cohort(cohort) if isinstance(cohort, str | os.PathLike) else cohort
    if not all(part.split for part in parts):
        log.info(
            "Splitting the cohort. To score unseen parts alone, record that with `polypath split --seed %d`.", seed
        )
    try:
        parts = [part for part in assign_splits(parts, seed) if part.split != "test"]
        if unwritten := [part.name for part in parts if not part.finding]:
            raise TableError(listing("these parts have no finding to learn from; add it, or remove them:", unwritten))
    except TableError as error:
        raise TableError(f"{cohort if named else 'The cohort'}: {error}") from None
    return parts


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
        return dict(json.loads((folder / RECORD).read_bytes()))
    return {}


def _claim(
    folder: Path, settings: ModelSettings, options: TrainingConfig, splits: Mapping[str, Examples]
) -> dict[str, Any]:
    """Make sure that the folder is new or holds this very run, so that nothing is overwritten or wrongly resumed."""
    data = [
        (part.label, part.finding, part.extras.get("site"), examples.tissue(index).digest)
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
        holds = "a model of other parts or settings" if earlier else "other files"
        raise ModelError(f"{folder} already holds {holds}. Give --out a new folder, or delete this one.")
    if rank() == 0 and earlier != inputs:
        write_text(folder / RECORD, json.dumps(record, indent=2))
    return record


def _fit(
    folder: Path,
    settings: ModelSettings,
    options: TrainingConfig,
    splits: Mapping[str, Examples],
    record: dict[str, Any],
) -> None:
    steps = options.total_steps(len(splits["train"]), processes())  # by parts, so single slides get the same budget
    training, held_out = (each.single_slides() if settings.single_slide else each for each in splits.values())
    torch.manual_seed(options.seed)
    network = Network(settings)
    network.language = attach_adapters(network.language)
    _size_texts(network, [training, held_out])
    scouts = _study_features(network, training, held_out, options.seed)
    sample = held_out.sample(options.validation_parts, options.seed)
    run = Trainer(network, training, scouts, options, steps).run(
        lambda: validation.checkpoint_score(validation.write_all(network, sample)), folder / CHECKPOINT
    )
    if rank() == 0:
        save_adapters(network.language, settings.language_model, folder)
        network.language = network.language.unload()
        merge_adapters(network.language, folder)  # so that the very network that will draft is calibrated
        pairs = validation.write_all(
            network, held_out.sample(min(CALIBRATION_PARTS, len(splits["validation"])), options.seed)
        )
        network.settings = network.settings.model_copy(update={"calibration": validation.calibrate(pairs)})
        scores = validation.scores(pairs)
        history = {
            "selection": selection_measure(),
            "checkpoints": run.scores,
            "validation": scores,
            "losses": run.losses,
        }
        write_text(folder / RECORD, json.dumps(record | history, indent=2))
        write_card(folder, network.settings, splits, run, scores)
        save_network(network, folder)
        run.file.unlink()
        log.info("On validation: %s.", ", ".join(f"{name} {score:.3f}" for name, score in scores.items()))


def _size_texts(network: Network, splits: Sequence[Examples]) -> None:
    """Leave room for the longest text, and refuse now the parts that would not fit."""
    parts = [(part, size) for examples in splits for part, size in zip(examples.parts, examples.sizes, strict=True)]
    lengths = {text: len(network.encode(text)) for text in {t for part, _ in parts for t in (part.label, part.finding)}}
    most = min(MOST_FINDING_TOKENS, network.context // 4)
    network.settings = network.settings.model_copy(
        update={"most_tokens": min(most, max(lengths.values()) * 5 // 4 + 8)}
    )
    problems = []
    for part, size in parts:
        try:
            if max(lengths[part.label], lengths[part.finding]) > most:
                raise ModelError(f"Its text has over {most:,} tokens. Keep the bottom-line diagnosis alone.")
            network.require_room(size, part.label)
        except ModelError as error:
            problems.append(f"{part.name}: {error}")
    if problems:
        raise ModelError(listing(f"{counted(len(problems), 'part')} cannot be trained on:", problems))


def _study_features(network: Network, training: Examples, held_out: Examples, seed: int) -> list[Scout] | None:
    """Fit all that comes before the language model, and give each training part a scout that has not seen it."""
    moments = learn_familiarity(network.familiarity, training, held_out, seed)
    if isinstance(network.projector, PatchProjector):
        network.projector.centre.copy_(moments.centre)
        network.projector.spread.copy_(moments.spread)
        return None
    scouts = fit_scouts(network.scout, training, held_out, moments, seed)
    network.scout = scouts.whole
    return scouts.held_out
