"""Dealing parts into train, validation and test, with no patient or slide in two of them."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from polypath.cohort.cohort import collector_paused, parts_of, read_cohort_table
from polypath.cohort.columns import FILES, cell_value, identity
from polypath.cohort.formats import write_rows
from polypath.cohort.leaks import inseparable
from polypath.cohort.parts import CATEGORIES, SPLITS, Part, category
from polypath.cohort.paths import Namer
from polypath.cohort.tables import Table, counted
from polypath.errors import TableError
from polypath.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

SHARES = dict(zip(SPLITS, (0.7, 0.2, 0.1), strict=True))


@collector_paused()
def split(cohort: StrPath, out: StrPath, seed: int = 0, by: str | None = None) -> list[Part]:
    """Write a cohort table again with every row in a split, and give its parts. See `assign_splits`."""
    table = read_cohort_table(cohort)
    if table.path.suffix.lower() == ".xlsx" and Path(out).exists() and table.path.samefile(out):
        raise TableError(f"{out} would lose its other sheets and its formatting. Give --out another name.")
    parts = parts_of(table)
    try:
        parts = assign_splits(parts, seed, by)
    except TableError as error:
        raise TableError(f"{table.path}: {error}") from None
    _write_with_splits(table, parts, Path(out))
    return parts


def assign_splits(parts: Sequence[Part], seed: int = 0, by: str | None = None) -> list[Part]:
    """Deal parts 70/20/10 within each category, keeping given splits and refusing those that leak.

    A patient's parts, parts that share a slide, and parts with one value in the column `by` stay together.
    The order of the parts makes no difference.
    """
    groups = inseparable(parts, by)
    dealer = _Dealer(parts)
    free = []
    for group in groups:
        if given := next((parts[index].split for index in group if parts[index].split), ""):
            dealer.place(group, given)
        else:
            free.append(group)
    # Large groups go first, so that small ones can even out the shares; the seed blurs that order.
    free.sort(key=lambda group: len(group) * (0.5 + _chance(seed, min(parts[index].case for index in group))))
    while free:
        group = free.pop()
        dealer.place(group, dealer.neediest(group, left=len(free) + 1))
    if by and len(groups) < len(SPLITS):
        raise TableError(
            f"the column {by!r} cuts the cohort into {counted(len(groups), 'group')} with no patient in common, and"
            " three splits need three. Type 'test' in the split column of the rows to hold out, and split without it."
        )
    if dealer.empty and any(not part.split for part in parts):
        log.warning("Too few patients are free to fill the %s split.", " and the ".join(dealer.empty))
    return [part if part.split else replace(part, split=name) for part, name in zip(parts, dealer.splits, strict=True)]


def split_counts(parts: Sequence[Part]) -> "pd.DataFrame":
    """Count the parts of each category in each split: the paper's Table 1."""
    import pandas as pd

    counts = Counter((category(len(part.slides)), part.split) for part in parts)
    rows = [[name, *(counts[name, split] for split in SPLITS)] for name in CATEGORIES]
    return pd.DataFrame(rows, columns=["category", *SPLITS])


def _chance(seed: int, name: str) -> float:
    return int.from_bytes(hashlib.blake2b(f"{seed} {name}".encode(), digest_size=6).digest()) / 2**48


class _Dealer:
    """Tracks how full each split is in each category."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.categories = [category(len(part.slides)) for part in parts]
        self.totals = Counter(self.categories)
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in SPLITS}
        self.splits = [""] * len(parts)

    @property
    def empty(self) -> list[str]:
        return [name for name in SPLITS if not self.counts[name]]

    def place(self, group: list[int], split: str) -> None:
        for index in group:
            self.splits[index] = split
            self.counts[split][self.categories[index]] += 1

    def neediest(self, group: list[int], left: int) -> str:
        """Choose the split where the group adds least to the squared error of the shares."""
        sizes = Counter(self.categories[index] for index in group).items()

        def cost(split: str) -> float:
            counts = self.counts[split]
            return sum(size * (counts[name] + size / 2) / self.totals[name] for name, size in sizes) / SHARES[split]

        return min(self.empty if left <= len(self.empty) else SPLITS, key=cost)


def _write_with_splits(table: Table, parts: list[Part], out: Path) -> None:
    splits = {identity(part.case): part.split for part in parts}
    files = [column for column in FILES if column in table.columns]
    namer, origin = Namer(out.parent), str(table.path.parent)

    def rewritten(cells: dict[str, str]) -> list[str]:
        cells["split"] = splits[identity(cells["case"])]
        for column in files:
            cells[column] = namer.moved(cells[column], origin) if cell_value(column, cells[column]) else ""
        return list(cells.values())

    write_rows(out, list(dict.fromkeys([*table.columns, "split"])), (rewritten(cells) for _, cells in table.records()))
