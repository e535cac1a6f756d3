"""ROUGE-L and METEOR, and the consensus of a set of texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from polypath.errors import PolyPathError

MEASURES = {"rouge_l": "ROUGE-L", "meteor": "METEOR"}
ROUGE_VARIANT = "ROUGE-L is rouge-score's F-measure, without stemming, on lower-cased words of a-z and 0-9."
METEOR_VARIANT = "METEOR is nltk's, with Porter stems and WordNet synonyms, on the same words."
NO_WORDNET = (
    "METEOR is not given, because WordNet is not installed and could not be downloaded. "
    "Run `python -m nltk.downloader wordnet`, or install Debian's wordnet-base."
)

_WORD = re.compile(r"[a-z0-9]+")
_MOST_CANDIDATES = 2000  # keeps the consensus of a whole archive's findings linear in their number
_BLOCK = 1000


@lru_cache(maxsize=1 << 16)
def words(text: str) -> tuple[str, ...]:
    """Split a text as rouge-score does: all but a-z and 0-9 is dropped."""
    return tuple(_WORD.findall(text.lower()))


def rouge_l(reference: str, text: str) -> float:
    """Give the F-measure of the longest common subsequence of words, which is symmetric."""
    first, second = words(reference), words(text)
    return 2 * LCSseq.similarity(first, second) / (len(first) + len(second) or 1)


def rouge_l_matrix(rows: Sequence[str], columns: Sequence[str]) -> NDArray[np.float64]:
    """Give ROUGE-L for every pair of texts, far faster than one pair at a time."""
    first, second = [words(text) for text in rows], [words(text) for text in columns]
    common = cdist(first, second, scorer=LCSseq.similarity, dtype=np.float64)
    lengths = np.add.outer([len(text) for text in first], [len(text) for text in second])
    return np.asarray(2 * common / np.maximum(lengths, 1), dtype=np.float64)


def has_wordnet() -> bool:
    """Say whether METEOR can be computed here."""
    from polypath.metrics.wordnet import load_meteor  # nltk takes a second to import

    return load_meteor() is not None


@lru_cache(maxsize=1 << 16)
def meteor(reference: str, text: str) -> float:
    """Give nltk's METEOR. Without WordNet it would be another measure, so that is an error."""
    from polypath.metrics.wordnet import load_meteor

    score = load_meteor()
    if score is None:
        raise PolyPathError(NO_WORDNET)
    return score(words(reference), words(text))


def measures() -> dict[str, Callable[[str, str], float]]:
    """Give those of MEASURES that can be computed here, each as a function of the reference and the text."""
    return {"rouge_l": rouge_l, "meteor": meteor} if has_wordnet() else {"rouge_l": rouge_l}


def variants() -> str:
    """Say which ROUGE-L and which METEOR these are, or why there is no METEOR."""
    return f"{ROUGE_VARIANT} {METEOR_VARIANT if has_wordnet() else NO_WORDNET}"


def selection_score(reference: str, text: str) -> float:
    """Give the paper's score for choosing checkpoints and examples: the mean of both measures, or ROUGE-L alone."""
    return fmean(measure(reference, text) for measure in measures().values())


def consensus(texts: Iterable[str]) -> str:
    """Pick the text with the best mean ROUGE-L against them all. Ties go to the commoner, then the earlier."""
    totals = Counter(texts)
    distinct = [text for text, _ in totals.most_common()]
    candidates = distinct[:_MOST_CANDIDATES]
    scores = np.zeros(len(candidates))
    for start in range(0, len(distinct), _BLOCK):
        block = distinct[start : start + _BLOCK]
        scores += rouge_l_matrix(candidates, block) @ [totals[text] for text in block]
    return candidates[int(scores.round(10).argmax())]
