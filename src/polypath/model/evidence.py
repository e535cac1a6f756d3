"""For each statement of a finding, the patches that support it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from polypath.model.draft import Evidence, Statement
from polypath.model.scout import Scout, word_inputs
from polypath.model.tissue import Tissue
from polypath.model.wording import statements

MOST_PATCHES = 300  # a statement
WEAKEST = 0.25  # of the way from the part's ordinary patch to its most telling one


@torch.inference_mode()
def find_evidence(scout: Scout, tissue: Tissue, finding: str, paths: Sequence[Path]) -> list[Statement]:
    """Rank patches by the scout's own maps, through which alone the language model sees them.

    A score is 1 for a statement's most telling patch, and 0 for the part's ordinary one.
    """
    found = []
    for text in statements(finding):
        words = word_inputs(text, scout.words).to(scout.trust.device) * scout.trust
        scores = scout.patch_scores(tissue, words).cpu()
        ordinary = scores.quantile(0.25)
        scores = (scores - ordinary + 1e-6) / (scores.max() - ordinary + 1e-6)
        best = scores.argsort(descending=True, stable=True)[: MOST_PATCHES if words.any() else 0].tolist()
        patches = [_locate(tissue, paths, index, float(scores[index])) for index in best if scores[index] >= WEAKEST]
        found.append(Statement(text=text, evidence=patches))
    return found


def _locate(tissue: Tissue, paths: Sequence[Path], index: int, score: float) -> Evidence:
    number = int(np.searchsorted(np.cumsum(tissue.sizes), index, side="right"))
    slide, patch = tissue.slides[number], index - sum(tissue.sizes[:number])
    x, y = (None, None) if slide.coords is None else slide.coords[patch].tolist()
    size = round(slide.patch_size_level0) if slide.patch_size_level0 else None
    return Evidence(slide=paths[tissue.places[number]], patch=patch, x=x, y=y, size=size, score=round(score, 3))
