"""Which parts must share a split, and the refusal when they do not."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polypath.cohort.cohort import JOINER, collector_paused
from polypath.cohort.columns import identity
from polypath.cohort.duplicates import same_slides
from polypath.cohort.parts import Part
from polypath.cohort.tables import counted, listing
from polypath.errors import TableError

log = logging.getLogger(__name__)


class _Tie(NamedTuple):
    reason: str
    members: list[int]  # indices of parts


def refuse_leaks(parts: Sequence[Part]) -> None:
    """Raise a TableError that lists each patient, case and slide that is in two splits."""
    if len({part.split for part in parts} - {""}) > 1:
        inseparable(parts)


@collector_paused()
def inseparable(parts: Sequence[Part], by: str | None = None) -> list[list[int]]:
    """Group the indices of parts that must share a split. Refuse a group that is already in two."""
    shared = list(_slide_ties(parts))
    ties = [*_name_ties(parts, by), *shared]
    groups = _connected(len(parts), ties)
    leaks = [leak for tie in ties if (leak := _leak(parts, tie))] or [
        leak for group in groups if (leak := _leak(parts, _Tie("a group that shares patients or slides", group)))
    ]
    if leaks:
        title = f"The splits have {counted(len(leaks), 'leak')}. Give the rows of each one split, or empty their split:"
        raise TableError(listing(title, leaks))
    if lines := [tie.reason for tie in shared if len({parts[i].person for i in tie.members if not parts[i].split}) > 1]:
        log.warning(listing("Different patients share a slide. They stay in one split, but check them:", lines, 5))
    return groups


def _name_ties(parts: Sequence[Part], by: str | None) -> Iterator[_Tie]:
    columns = {"patient": [[part.patient] for part in parts], "case": [[part.case] for part in parts]}
    if by and (column := by.strip().lower()) not in ("patient", "case"):
        columns[column] = _values(parts, column)
    for column, values in columns.items():
        ties: dict[str, _Tie] = {}
        for index, names in enumerate(values):
            for name in filter(None, names):
                ties.setdefault(identity(name), _Tie(f"{column} {name}", [])).members.append(index)
        yield from (tie for tie in ties.values() if len(tie.members) > 1)


def _values(parts: Sequence[Part], column: str) -> list[list[str]]:
    if not any(column in part.extras for part in parts):
        known = ", ".join(dict.fromkeys(["patient", *(name for part in parts[:1] for name in part.extras)]))
        raise TableError(f"there is no column {column!r} to split by. Add it, or choose among: {known}.")
    if blank := [_where(part) for part in parts if not part.extras.get(column)]:
        raise TableError(listing(f"{column} is empty for {counted(len(blank), 'part')}. Fill it in for:", blank))
    return [part.extras[column].split(JOINER) for part in parts]


def _slide_ties(parts: Sequence[Part]) -> Iterator[_Tie]:
    owners: dict[str, int] = {}
    sharers: dict[str, list[int]] = {}
    for index, part in enumerate(parts):
        for name in (str(path) for slide in part.slides for path in (slide.path, slide.features) if path):
            if owners.setdefault(name, index) != index:
                sharers.setdefault(name, [owners[name]]).append(index)
    yield from (_Tie(f"the slide {name}", members) for name, members in sharers.items())
    for names in same_slides(owners):
        yield _Tie(f"the slide {names[0]} (the same as {', '.join(names[1:4])})", [owners[name] for name in names])


def _connected(size: int, ties: list[_Tie]) -> list[list[int]]:
    leaders = list(range(size))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for _, (first, *others) in ties:
        for other in others:
            leaders[leader(other)] = leader(first)
    groups = defaultdict(list)
    for index in range(size):
        groups[leader(index)].append(index)
    return list(groups.values())


def _leak(parts: Sequence[Part], tie: _Tie) -> str:
    firsts = {parts[index].split: parts[index] for index in reversed(tie.members) if parts[index].split}
    if len(firsts) < 2:
        return ""
    return f"{tie.reason} is in " + " and in ".join(f"{name} ({_where(part)})" for name, part in sorted(firsts.items()))


def _where(part: Part) -> str:
    return f"row {part.row}: {part.name}" if part.row else part.name
