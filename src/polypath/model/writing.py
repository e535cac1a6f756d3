"""From tissue to a finding: the label if need be, the likeliest texts, their consensus, and how sure it is."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch

from polypath.metrics.terms import TermList
from polypath.metrics.text import rouge_l, rouge_l_matrix
from polypath.model.decoding import Candidate, write
from polypath.model.language import explained_shortage
from polypath.model.network import Network
from polypath.model.scout import Reading, word_inputs
from polypath.model.settings import Calibration
from polypath.model.tissue import Tissue
from polypath.model.wording import plain_label

_LOOP = re.compile(r"(\b\w.{1,80}?)\1{3}", re.DOTALL)  # the same words four times running
_SAME_WORDING = 0.8  # ROUGE-L


@dataclass(frozen=True)
class Written:
    """What the language model wrote for a part, before anything is withheld."""

    label: str
    finding: str
    fault: str | None  # why the text cannot stand as a finding
    candidates: dict[str, float]  # the texts that were weighed, with their shares of the probability
    signals: tuple[float, ...]  # what confidence is calibrated from

    def confidence(self, calibration: Calibration) -> float:
        """Give the chance that the finding agrees with a pathologist's."""
        logit = calibration.bias + sum(w * s for w, s in zip(calibration.weights, self.signals, strict=True))
        return 1 / (1 + math.exp(-logit))


@explained_shortage()
@torch.inference_mode()
def write_findings(network: Network, tissues: Sequence[Tissue], labels: Sequence[str]) -> list[Written]:
    """Write each part's finding, and first its label where that is empty."""
    labels = list(labels)
    unlabelled = [index for index, label in enumerate(labels) if not label]
    guesses = write(network, [network.sequence(tissues[index], "", []) for index in unlabelled], beams=1)
    for index, (guess, *_) in zip(unlabelled, guesses, strict=True):
        labels[index] = network.decode(guess.tokens)
    cut_off = {index for index, (guess, *_) in zip(unlabelled, guesses, strict=True) if not guess.finished}
    parts = zip(tissues, labels, strict=True)
    sequences = [network.sequence(tissue, label, network.encode(plain_label(label))) for tissue, label in parts]
    written = write(network, sequences, network.settings.recipe.beams)
    chosen = [
        _choose(network, each.reading, label, texts)
        for each, label, texts in zip(sequences, labels, written, strict=True)
    ]
    fault = "The model's label was cut off before its end. Give the label."
    return [replace(text, fault=fault) if index in cut_off else text for index, text in enumerate(chosen)]


def agree(first: str, second: str) -> bool:
    """Whether two findings state the same diagnostic terms or, if neither has any, are worded nearly alike."""
    ours, theirs = _terms().stated(first), _terms().stated(second)
    return ours == theirs and (bool(ours) or first == second or rouge_l(first, second) >= _SAME_WORDING)


@cache
def _terms() -> TermList:
    return TermList()


def _choose(network: Network, reading: Reading | None, label: str, candidates: list[Candidate]) -> Written:
    texts = [(network.decode(candidate.tokens), candidate) for candidate in candidates]
    # The label, written again, is no finding.
    texts = [pair for pair in texts if not label or plain_label(pair[0]) != plain_label(label)] or [("", candidates[0])]
    sound = [(text, candidate) for text, candidate in texts if not _fault(text, candidate)]
    fault = _fault(*texts[0])
    weighed = texts[:1] if fault else sound
    shares: dict[str, float] = defaultdict(float)
    log_probabilities = torch.tensor([candidate.log_probability for _, candidate in weighed])
    for (text, _), share in zip(weighed, log_probabilities.softmax(0).tolist(), strict=True):
        shares[text] += share
    # First the likeliest diagnosis, then its most central wording: words alone can agree on a rare diagnosis.
    backing = {text: sum(share for other, share in shares.items() if agree(text, other)) for text in shares}
    agreement = max(backing.values())
    weights = [math.sqrt(share) for share in shares.values()]  # flattened, as beams overrate short texts
    centrality = rouge_l_matrix(list(shares), list(shares)) @ weights
    finding = max(zip(shares, centrality, strict=True), key=lambda pair: (backing[pair[0]], pair[1]))[0]
    mass = float(log_probabilities.logsumexp(0))
    support = _scout_support(reading, network.scout.words, f"{label}. {finding}") if reading else ()
    return Written(label, finding, fault, dict(shares), (agreement, mass, *support))


def _scout_support(reading: Reading, words: Sequence[str], text: str) -> tuple[float, ...]:
    """Give the scout's belief in the weakest word that was written, and its doubt of the strongest that was not."""
    belief, used = reading.part.sigmoid().cpu(), word_inputs(text, words).bool()
    return float(belief.where(used, 1).min()), 1 - float(belief.where(~used, 0).max())


def _fault(text: str, candidate: Candidate) -> str | None:
    if _LOOP.search(text):
        return "The model's text is looping."
    if not candidate.finished:
        return "The model's text was cut off before its end."
    return None if text else "The model's text is empty."
