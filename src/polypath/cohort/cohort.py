"""A cohort table -> its parts."""

import gc
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polypath.cohort.columns import FILES, OWN, REQUIRED, SPELLINGS, cell_value, identity
from polypath.cohort.parts import Part, SlideSource
from polypath.cohort.paths import Locator
from polypath.cohort.tables import Table, counted, listing, read_rows
from polypath.errors import TableError
from polypath.files import StrPath

log = logging.getLogger(__name__)

JOINER = "; "  # between the values of an extra column, such as a stain, that differs among a part's slides

_Rows = dict[int, dict[str, str]]  # cells by row number and column


@contextmanager
def collector_paused() -> Iterator[None]:
    """Stop the search for cycles, which takes a quarter of the time while an archive's million objects are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def read_cohort(path: StrPath) -> list[Part]:
    """Read a cohort table, or list all that is wrong with it. A missing file fails later, as that slide alone."""
    return parts_of(read_cohort_table(path))


def read_cohort_table(path: StrPath) -> Table:
    """Read the rows of a cohort table, unchecked."""
    if not isinstance(path, str | os.PathLike):
        raise TableError("A cohort is a file, as its slides' paths count from its folder. Save it, and give its path.")
    return read_rows(path, REQUIRED, SPELLINGS)


def parts_of(table: Table) -> list[Part]:
    """Check a table's rows and gather them into parts, in order of first appearance."""
    gatherer, case = _Gatherer(table), table.columns.index("case")
    cases = _grouped((number, row[case]) for number, row in table.rows.items())
    parts = [part for numbers in cases for part in gatherer.case(numbers)]
    table.refuse_problems()
    if not parts:
        raise TableError(f"{table.path} has column names but no rows. Add one row for each slide.")
    if gatherer.repeats:
        lines = [f"row {number} repeats row {first}" for number, first in sorted(gatherer.repeats)]
        log.warning(listing(f"{table.path}: {counted(len(lines), 'repeated row')}, each read once:", lines, 20))
    return sorted(parts, key=lambda part: part.row)


def _grouped(names: Iterable[tuple[int, str]]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for number, name in names:
        groups[identity(name) or number].append(number)  # a row with no id contradicts no other
    return groups.values()


class _Gatherer:
    """Makes parts a case at a time, noting each problem in the table and carrying on."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.repeats: list[tuple[int, int]] = []
        self.locator = Locator(table.path.parent)
        self.own = [column for column in table.columns if column in OWN]
        self.extras = [column for column in table.columns if column not in OWN]

    def case(self, numbers: list[int]) -> list[Part]:
        rows = {number: self.cells(number) for number in numbers}
        case, patient = (self.agreed(rows, column, "case") for column in ("case", "patient"))
        groups = _grouped((number, cells["part"]) for number, cells in rows.items())
        return [self.part({number: rows[number] for number in group}, case, patient) for group in groups]

    def part(self, rows: _Rows, case: str, patient: str) -> Part:
        part, label, finding, split = (
            self.agreed(rows, name, "part") for name in ("part", "label", "finding", "split")
        )
        extras = {
            column: JOINER.join(dict.fromkeys(cells[column] for cells in rows.values() if cells[column]))
            for column in self.extras
        }
        return Part(case, part, self.slides(rows), label, finding, patient, split, extras, row=next(iter(rows)))

    def slides(self, rows: _Rows) -> tuple[SlideSource, ...]:
        slides: dict[str, tuple[int, SlideSource]] = {}
        for number, cells in rows.items():
            if not cells["slide"]:
                continue
            features, regions, mpp = cells.get("features"), cells.get("regions"), cells.get("mpp")
            source = SlideSource(
                Path(cells["slide"]),
                float(mpp) if mpp else None,
                Path(features) if features else None,
                Path(regions) if regions else None,
            )
            first, known = slides.setdefault(cells["slide"], (number, source))
            if first != number and known == source:
                self.repeats.append((number, first))
            elif first != number:
                self.note(number, f"it repeats the slide of row {first} with other mpp, features or regions; keep one")
        return tuple(source for _, source in slides.values())

    def cells(self, number: int) -> dict[str, str]:
        cells = dict(zip(self.table.columns, self.table.rows[number], strict=True))
        for column in self.own:
            try:
                value = cell_value(column, cells[column])
                cells[column] = self.locator.find(value, column) if value and column in FILES else value
            except ValueError as problem:
                self.note(number, str(problem))
                cells[column] = ""
        return cells

    def agreed(self, rows: _Rows, column: str, unit: str) -> str:
        """Give the value that the rows share. It is enough to type it on one of them."""
        first, value = 0, ""
        for number, cells in rows.items():
            cell = cells.get(column, "")
            if not value:
                first, value = number, cell
            elif cell and cell != value and cell.split() != value.split():
                here, there = _differing(cell, value)
                self.note(
                    number, f"{column} is {here} but row {first}, of the same {unit}, has {there}; make them agree"
                )
        return value

    def note(self, number: int, problem: str) -> None:
        self.table.problems.append((number, problem))


def _differing(*texts: str) -> list[str]:
    """Quote texts from just before where they part ways."""
    same = next((index for index, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1), None)
    start = max(0, (min(map(len, texts)) if same is None else same) - 30)
    return [repr("..." * (start > 0) + text[start : start + 60] + "..." * (len(text) > start + 60)) for text in texts]
