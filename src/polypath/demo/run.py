"""The demo: draw slides, embed them, train on them, and draft the findings of unseen parts."""

import logging
from dataclasses import dataclass
from pathlib import Path

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part
from polypath.demo.cohort import draw_cohort
from polypath.errors import PolyPathError
from polypath.evaluation.methods.controls import with_other_slides
from polypath.files import StrPath, write_text
from polypath.model.draft import Draft, drafts_json
from polypath.training.train import train

log = logging.getLogger(__name__)

CAUTION = "This is the demo's model. It knows only drawn slides, and nothing of real tissue."
NOTE = "about-this-demo.txt"
CONFIG = {"validations": 2, "caution": CAUTION}


@dataclass(frozen=True)
class DemoResult:
    """The unseen parts, their drafts, and the file that holds those for the viewer."""

    parts: list[Part]
    drafts: list[Draft]
    file: Path
    right: int
    right_when_swapped: int  # a control: each part is given another's slides


def run_demo(folder: StrPath = "polypath-demo") -> DemoResult:
    """Run the whole job with the `small` preset. A second run reuses the first one's features and model."""
    folder = Path(folder)
    if not (folder / NOTE).exists() and any(folder.glob("[!.]*")):
        raise PolyPathError(f"{folder} holds other files, which the demo might overwrite. Name a new folder.")
    write_text(folder / NOTE, "`polypath demo` made this folder. Its slides are drawn, and it is safe to delete.\n")
    log.info("Drawing slides in %s.", folder)
    cohort = draw_cohort(folder)
    log.info("Embedding them and training a model; this takes a few minutes.")
    model = train(cohort, folder / "model", features=folder / "features", preset="small", config=CONFIG)
    parts = [part for part in read_cohort(cohort) if part.split == "test"]
    drafts = model.draft(parts, folder / "features", evidence=True)
    write_text(folder / "drafts.json", drafts_json(drafts))
    swapped = model.draft(with_other_slides(parts, seed=0, given_label=True), folder / "features")
    return DemoResult(parts, drafts, folder / "drafts.json", _right(parts, drafts), _right(parts, swapped))


def _right(parts: list[Part], drafts: list[Draft]) -> int:
    return sum(draft.finding == part.finding for part, draft in zip(parts, drafts, strict=True))
