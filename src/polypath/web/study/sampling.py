"""Choosing a study's parts: as many of common tissues as of all others, spread evenly over the categories."""

import logging
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest

from polypath.cohort.parts import CATEGORIES, Part, category
from polypath.cohort.tables import counted
from polypath.errors import StudyError

log = logging.getLogger(__name__)

# What labels call the paper's common tissues. "Cervical" alone may be a lymph node or the spine.
_WORDINGS = {
    "colorectal": r"colorectal|colon(ic)?|rect(um|al)|(recto)?sigmoid|ca?ec(um|al)|large (bowel|intestine)",
    "cervix": r"(endo|ecto|exo)?cervix|(endo|ecto|exo)cervical|cervical (biopsy|cone|polyp|leep)",
}


def sample_parts(
    parts: Sequence[Part], size: int, categories: Iterable[str], common: Iterable[str], seed: int
) -> list[Part]:
    """Draw up to `size` parts. A group that runs short is made up from the others, with a warning."""
    wanted = _known(categories)
    pool = sorted((part for part in parts if _category(part) in wanted), key=lambda part: (part.case, part.part))
    if not pool:
        present = ", ".join(name for name in CATEGORIES if name in set(map(_category, parts)))
        raise StudyError(f"No predicted part is in {', '.join(wanted)}. Choose a --category among {present}.")
    random.Random(seed).shuffle(pool)
    is_common = _tissue_test(common)
    halves = [
        _in_turn([part for part in pool if is_common(part) == half and _category(part) == name] for name in wanted)
        for half in (True, False)
    ]
    sample = _in_turn(halves)[:size]
    _report(sample, size, sum(map(is_common, sample)))
    return sample


def _category(part: Part) -> str:
    return category(len(part.slides))


def _known(categories: Iterable[str]) -> list[str]:
    named = {name.upper() for name in categories}
    if unknown := named - CATEGORIES.keys():
        raise StudyError(f"There is no category {min(unknown)}. Choose among {', '.join(CATEGORIES)}.")
    return [name for name in CATEGORIES if name in named or not named]


def _tissue_test(common: Iterable[str]) -> Callable[[Part], bool]:
    names = [name.strip().lower() for names in common for name in names.split(",") if name.strip()]
    pattern = re.compile("|".join(rf"\b(?:{_WORDINGS.get(name, re.escape(name))})\b" for name in names) or "(?!)")
    return lambda part: bool(pattern.search(part.tissue))


def _in_turn(groups: Iterable[list[Part]]) -> list[Part]:
    """One from each group, again and again, so that any first few are as even as the groups allow."""
    return [part for part in chain.from_iterable(zip_longest(*groups)) if part]


def _report(sample: Sequence[Part], size: int, common: int) -> None:
    counts = Counter(map(_category, sample))
    spread = ", ".join(f"{counted(counts[name], 'part')} of {name}" for name in CATEGORIES if counts[name])
    others = len(sample) - common
    log.info("Sampled %s: %d of common tissues and %d of others.", spread, common, others)
    if len(sample) < size:
        log.warning("Only %d parts can be rated, not %d, so the study has them all.", len(sample), size)
    if abs(common - others) > 1:
        log.warning("Too few parts are of %s tissues for equal numbers.", "common" if common < others else "other")
