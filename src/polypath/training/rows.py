"""Laying lessons end to end in rows, so that no work goes into padding."""

from collections.abc import Iterable, Iterator, Sequence

from polypath.model.network import Prompt

ROW_TOKENS = 512  # short lessons share a row up to this length; beyond it, their mask costs more than it saves
FEWEST_TOKENS = 96  # a shorter row is not worth a stream of its own


def lay_rows(lessons: Iterable[Prompt], streams: int) -> Iterator[list[list[Prompt]]]:
    """Give rows of like length, as many at a time as there are streams. A long lesson comes alone."""
    group: list[Prompt] = []
    for lesson in lessons:
        if group and length([*group, lesson]) > streams * ROW_TOKENS:
            yield _deal(group, streams)
            group = []
        group.append(lesson)
    if group:
        yield _deal(group, streams)


def length(row: Sequence[Prompt]) -> int:
    """Count a row's tokens."""
    return sum(len(lesson.tokens) for lesson in row)


def _deal(lessons: list[Prompt], streams: int) -> list[list[Prompt]]:
    rows: list[list[Prompt]] = [[] for _ in range(min(streams, len(lessons), max(length(lessons) // FEWEST_TOKENS, 1)))]
    for lesson in sorted(lessons, key=lambda lesson: -len(lesson.tokens)):
        min(rows, key=length).append(lesson)
    return rows
