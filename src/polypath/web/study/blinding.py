"""Hiding where a text came from: one way of writing for all, and an order that means nothing."""

import random
import re
import unicodedata
from collections.abc import Sequence

from polypath.cohort.reports.lines import itemised
from polypath.web.study.store import Order, SampledPart

# Typing habits that a report has and a model lacks, or the reverse. None of them changes what a text says.
_HABITS = [
    (r"[\u00ad\u200b\ufeff]", ""),  # invisible
    (r"[\u2010-\u2015\u2212]", "-"),
    (r"[\u2018\u2019]", "'"),
    (r"[\u201c\u201d]", '"'),
    (r"(?m)(?:^|(?<=[.;] ))[^\S\n]*[-*]++(?!ve\b|\d)|\u2022", "\0"),  # a bullet, but no minus sign
    (r"\s+", " "),
    (r"^[ \0]+", ""),
    (r"(?<=[.,;:]) ?\0", " "),
    (r" ?\0", ". "),
    (r"(?<=[a-z)]) ?([,;:])(?=\w)|(?<=[a-z]{2})(\.)(?=[a-z]{2})", r"\1\2 "),
    (r"(?<=[a-z]{4})\((?=[a-z]{3})", " ("),
    (r" (?=[,;:)\]]|\.(?!\d))|(?<=[(\[]) ", ""),
    (r"(?<=\d) ?([+=/]) ?(?=\d)", r"\1"),  # Gleason 3 + 4 = 7
    (r" +", " "),
]


def disguise(text: str) -> str:
    """Write a text in sentence case, on one line, with plain spacing and a full stop. No word gives ""."""
    text = unicodedata.normalize("NFC", itemised(text)).lower()
    if re.match(r"\s*1[.)]\s", text):  # elsewhere a number that starts a line may be a grade, wrapped
        text = re.sub(r"(?m)^ *\d\d?[.)](?=\s)", "\u2022", text)
    for habit, plain in _HABITS:
        text = re.sub(habit, plain, text)
    if not re.search(r"\w", text):
        return ""
    text = re.sub(
        r"(?:^|(?<=[\w)]{3}\. )|(?<=\d\. ))[a-z]", lambda first: first[0].upper(), text.strip().rstrip(" .,;:")
    )
    return text if text.endswith("?") else f"{text}."


def shuffled(sample: Sequence[SampledPart]) -> Order:
    """Put the parts, and each part's texts, in a new order for one rater.

    Texts that read the same are shown once: twins would point at the odd one out, and might get different scores.
    The order does not follow the study's seed, so that it cannot be worked out.
    """
    chance = random.SystemRandom()
    order = [(index, sorted(set(sampled.shown.values()) - {""})) for index, sampled in enumerate(sample)]
    chance.shuffle(order)
    for _, texts in order:
        chance.shuffle(texts)
    return order
