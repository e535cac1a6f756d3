"""The stages of learning, in order: statistics, the scout, the language model, and calibration."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from polypath.cohort.tables import counted, listing
from polypath.errors import ModelError
from polypath.files import write_text
from polypath.model.adapters import merge_adapters, save_adapters
from polypath.model.folder import save_network
from polypath.model.network import Network
from polypath.model.projectors import PatchProjector
from polypath.model.scout import Scout
from polypath.model.settings import ModelSettings
from polypath.training import validation
from polypath.training.card import selection_measure, write_card
from polypath.training.config import TrainingConfig
from polypath.training.examples import Examples
from polypath.training.loop import Trainer
from polypath.training.processes import processes, rank
from polypath.training.scouting import fit_scouts
from polypath.training.statistics import learn_familiarity

log = logging.getLogger(__name__)

RECORD = "training.json"
CHECKPOINT = "checkpoint.safetensors"  # there only until the model is finished
CALIBRATION_PARTS = 2000
MOST_FINDING_TOKENS = 2048


def fit(
    folder: Path,
    settings: ModelSettings,
    options: TrainingConfig,
    splits: Mapping[str, Examples],
    record: dict[str, Any],
) -> None:
    """Train a network, or go on training it, and save it in the folder."""
    steps = options.total_steps(len(splits["train"]), processes())  # by parts, so single slides get the same budget
    training, held_out = (each.single_slides() if settings.single_slide else each for each in splits.values())
    torch.manual_seed(options.seed)
    network = Network(settings)
    _size_texts(network, [training, held_out])
    scouts = _study_features(network, training, held_out, options.seed)
    sample = held_out.sample(options.validation_parts, options.seed)
    run = Trainer(network, training, scouts, options, steps).run(
        lambda: validation.checkpoint_score(validation.write_all(network, sample)), folder / CHECKPOINT
    )
    if rank() == 0:
        save_adapters(network.language, settings.language_model, folder)
        merge_adapters(network.language)  # so that the very network that will draft is calibrated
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
