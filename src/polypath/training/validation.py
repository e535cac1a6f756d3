"""Scoring a network on the validation parts, and calibrating its confidence there."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from polypath.metrics.text import has_wordnet, meteor, rouge_l, selection_score
from polypath.model.network import Network
from polypath.model.settings import Calibration
from polypath.model.tissue import in_groups
from polypath.model.writing import Written, agree, write_findings
from polypath.training.examples import Examples


def write_all(network: Network, examples: Examples) -> list[tuple[str, Written]]:
    """Pair each part's finding with what the network writes, just as it will once it is saved."""
    written = []
    for group in in_groups(range(len(examples)), examples.sizes.__getitem__):
        written += write_findings(
            network, [examples.tissue(i) for i in group], [examples.parts[i].label for i in group]
        )
    return [(part.finding, text) for part, text in zip(examples.parts, written, strict=True)]


def checkpoint_score(pairs: Sequence[tuple[str, Written]]) -> float:
    """Give the mean of ROUGE-L and METEOR, or ROUGE-L alone where WordNet cannot be had."""
    return float(np.mean([selection_score(reference, written.finding) for reference, written in pairs]))


def scores(pairs: Sequence[tuple[str, Written]]) -> dict[str, float]:
    """Give each measure's mean, by name."""
    measures: dict[str, Callable[[str, str], float]] = {"ROUGE-L": rouge_l, "METEOR": meteor, "Same terms": agree}
    if not has_wordnet():
        del measures["METEOR"]
    return {
        name: float(np.mean([measure(reference, written.finding) for reference, written in pairs]))
        for name, measure in measures.items()
    }


def calibrate(pairs: Sequence[tuple[str, Written]]) -> Calibration:
    """Fit a logistic regression from the drafts' signals to whether they were right.

    Platt's smoothing of the targets keeps a few parts, all of them right, from promising certainty.
    """
    right = np.array([agree(reference, written.finding) for reference, written in pairs])
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    signals = np.array([written.signals for _, written in pairs])
    centre, spread = signals.mean(0), signals.std(0) + 0.1

    def cost(values: np.ndarray) -> float:
        logits = (signals - centre) / spread @ values[1:] + values[0]
        return float((np.logaddexp(0, logits) - targets * logits).sum() + 0.25 * np.square(values[1:]).sum())

    # Each signal speaks for the draft, so a weight below zero could only be noise.
    bounds = [(None, None), *[(0, None)] * signals.shape[1]]
    bias, *weights = minimize(cost, np.zeros(1 + signals.shape[1]), bounds=bounds).x
    return Calibration(weights=tuple(weights / spread), bias=bias - centre / spread @ weights)
