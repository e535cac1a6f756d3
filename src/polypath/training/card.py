"""The model card: what a model was trained on and how it scored, with nothing of any one patient."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from polypath.cohort.parts import CATEGORIES, category
from polypath.files import atomic, write_text
from polypath.metrics.text import has_wordnet
from polypath.model.draft import NOTICE
from polypath.model.settings import ModelSettings
from polypath.training.checkpoint import Checkpoint
from polypath.training.examples import Examples


def selection_measure() -> str:
    """Name what checkpoints are chosen by on this machine."""
    return "mean of ROUGE-L and METEOR" if has_wordnet() else "ROUGE-L alone (WordNet could not be had)"


def write_card(
    folder: Path, settings: ModelSettings, splits: Mapping[str, Examples], run: Checkpoint, scores: Mapping[str, float]
) -> None:
    """Write README.md and the plot of the run."""
    space = settings.space
    lines = [
        "# A PolyPath model",
        f"\n{NOTICE} {settings.caution}".rstrip(),
        '\n    polypath report THIS_FOLDER a.svs b.svs --label "site, procedure"',
        f"\n- Recipe: {settings.recipe.name}{', trained on single slides' * settings.single_slide}",
        f"- Language model: {settings.language_model}, with LoRA of rank 16",
        f"- Features: {space.settings or space.encoder or 'an unnamed encoder'}, of width {space.width}",
        f"- Checkpoint: step {run.best_step} of {len(run.losses)}, chosen by {selection_measure()}",
        f"- Words in its labels: {', '.join(settings.label_words) or 'none'}",
        "\n## Trained on\n",
        f"| Split | Patients | Parts | {' | '.join(CATEGORIES)} | Slides | Patches |",
        "|---" * (5 + len(CATEGORIES)) + "|",
        *(_row(name, examples) for name, examples in splits.items()),
        "\n## Scores on validation\n",
        *(f"- {name}: {score:.3f}" for name, score in scores.items()),
        "\nThese parts also chose the checkpoint, so the scores flatter it. `polypath experiment` gives test scores",
        "beside controls that never see the slides. A language model can repeat phrases of its training reports.",
        "\n![Loss and validation score](training.png)\n",
    ]
    write_text(folder / "README.md", "\n".join(lines))
    _plot(folder / "training.png", run)


def _row(name: str, examples: Examples) -> str:
    parts = examples.parts
    sizes = Counter(category(len(part.slides)) for part in parts)
    people, slides = len({part.person for part in parts}), sum(len(part.slides) for part in parts)
    counts = [people, len(parts), *(sizes[each] for each in CATEGORIES), slides, sum(examples.sizes)]
    return f"| {name} | {' | '.join(f'{count:,}' for count in counts)} |"


def _plot(path: Path, run: Checkpoint) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    loss, score = figure.subplots(1, 2, sharex=True)
    loss.plot(np.arange(len(run.losses)) + 1, run.losses, linewidth=0.8)
    loss.set(xlabel="Step", ylabel="Loss for each token", title="Training", ylim=0)
    score.plot(list(run.scores), list(run.scores.values()), "o-")
    score.plot(run.best_step, run.scores[run.best_step], "*", markersize=14, label="kept")
    score.set(xlabel="Step", ylabel=selection_measure().replace(" (", "\n("), title="Validation")
    score.legend(frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch, format="png", dpi=130)
