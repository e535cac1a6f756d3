"""The one reader and the one writer of tables, as people really save them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from polypath.cohort.formats import Sheet, as_text, open_sheets, write_rows
from polypath.errors import TableError
from polypath.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

_HEADER_WITHIN = 50  # rows
_MOST_LISTED = 500
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\xad]")


@dataclass
class Table:
    """A table's text, and what has been found wrong with it so far."""

    path: Path
    columns: list[str]
    rows: dict[int, list[str]] = field(default_factory=dict)  # by the number that a spreadsheet shows
    problems: list[tuple[int, str]] = field(default_factory=list)

    def records(self) -> Iterable[tuple[int, dict[str, str]]]:
        """Give each row's number, and its cells by column."""
        return ((number, dict(zip(self.columns, row, strict=True))) for number, row in self.rows.items())

    def refuse_problems(self) -> None:
        """Raise one error that lists every problem."""
        if self.problems:
            lines = [f"row {number}: {problem}" for number, problem in sorted(set(self.problems))]
            raise TableError(listing(f"{self.path} has {counted(len(lines), 'problem')}:", lines))


class _Header(NamedTuple):
    found: int  # how many of the required columns
    number: int
    names: list[str]
    sheet: Sheet


def counted(number: int, noun: str) -> str:
    """Say "1 part" or "2 parts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(title: str, lines: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Lay out a message that lists things."""
    rest = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n  ".join([title, *lines[:most], *rest])


def read_table(path: StrPath, required: Sequence[str] = ()) -> "pd.DataFrame":
    """Read CSV, TSV, xlsx or Parquet as stripped strings, with lower-case columns, indexed by row number."""
    import pandas as pd  # half a second, which reading a cohort does without

    table = read_rows(path, required)
    table.refuse_problems()
    return pd.DataFrame(list(table.rows.values()), index=list(table.rows), columns=table.columns, dtype=str)


def write_table(frame: "pd.DataFrame", path: StrPath) -> None:
    """Write a frame's columns atomically, in the format of the file's extension. Text never becomes a formula."""
    rows = _frame_rows(frame)
    write_rows(Path(path), next(rows), rows)


def _frame_rows(frame: "pd.DataFrame") -> Iterator[list[str]]:
    yield [str(name) for name in frame.columns]
    for row in frame.astype(object).where(frame.notna(), None).to_numpy():
        yield [as_text(cell) for cell in row]


def read_rows(
    source: "StrPath | pd.DataFrame", required: Sequence[str] = (), spellings: Mapping[str, str] | None = None
) -> Table:
    """Read a table, leaving its rows' problems for the caller to add to.

    `spellings` gives patterns for a column's other names, the likeliest first. They match letters and digits alone.
    """
    if isinstance(source, str | os.PathLike):
        path, sheets = Path(source), open_sheets(Path(source))
    else:
        path, sheets = Path("DataFrame"), [Sheet(partial(_frame_rows, source))]
    header = _find_header(path, sheets, required, spellings or {})
    names = header.names
    kept = [index for index, name in enumerate(names) if name]
    table = Table(path, [names[index] for index in kept])
    clean = lru_cache(4096)(_clean)  # a part's rows then share one copy of its text
    rows = islice(header.sheet.rows(), header.number - 1, None)
    typed_header = [clean(cell) for cell in next(rows)]
    for number, cells in enumerate(rows, header.number + 1):
        row = list(map(clean, cells))
        if row == typed_header:  # tables joined end to end
            continue
        if not len(row) == len(kept) == len(names):
            row += [""] * (len(names) - len(row))
            if stray := _stray_cell(row, kept):
                table.problems.append((number, stray))
                continue
            row = [row[index] for index in kept]
        if any(row):
            table.rows[number] = row
    return table


def _clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = _INVISIBLE.sub("", cell).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
        cell = unicodedata.normalize("NFC", cell)
    return cell.strip()


def _stray_cell(row: list[str], kept: list[int]) -> str:
    """Describe a value that has no column. Left of the first column it is the row index of R or pandas."""
    for index in range(kept[0], len(row)):
        if row[index] and index not in kept:
            return f"cell {index + 1} is under no column name; name its column, or quote text that holds the separator"
    return ""


def _find_header(path: Path, sheets: list[Sheet], required: Sequence[str], spellings: Mapping[str, str]) -> _Header:
    """Find the sheet, separator and row that name the most required columns."""
    headers = [header for sheet in sheets if (header := _best_row(sheet, required, spellings))]
    if not headers:
        for sheet in sheets:
            list(islice(sheet.rows(), _HEADER_WITHIN))  # raises the cause, if there is one
        raise TableError(f"{path} is empty. Its first row should name the columns{_named(required, ': ')}.")
    best = max(headers, key=lambda header: (header.found, -header.number, len(header.names)))
    if missing := [name for name in required if name not in best.names]:
        raise TableError(
            f"{path} has no column named {' or '.join(map(repr, missing))}. Row {best.number} has"
            f" {_named(best.names)[:300]}. Add or rename a column, so that one row names {_named(required)}."
        )
    if len(rivals := [header.sheet.name for header in headers if header.sheet.name and header.found == best.found]) > 1:
        raise TableError(f"{path} has a table on each of the sheets {_named(rivals)}. Keep one, or hide the others.")
    if repeated := sorted({name for name in best.names if name and best.names.count(name) > 1}):
        raise TableError(f"{path}, row {best.number}: more than one column stands for {_named(repeated)}. Keep one.")
    return best


def _best_row(sheet: Sheet, required: Sequence[str], spellings: Mapping[str, str]) -> _Header | None:
    headers = []
    with suppress(TableError):  # the wrong separator trips over quotes; the right one raises again when it is read
        for number, row in enumerate(islice(sheet.rows(), _HEADER_WITHIN), 1):
            if any(names := _column_names(row, required, spellings)):
                headers.append(_Header(len(set(required) & set(names)), number, names, sheet))
    return max(headers, key=lambda header: header.found, default=None)


def _column_names(row: Sequence[str], required: Sequence[str], spellings: Mapping[str, str]) -> list[str]:
    names = [" ".join(_clean(cell).lower().split()) for cell in row]
    letters = [re.sub(r"[\W_]", "", name) for name in names]
    for column in (*required, *spellings):
        for pattern in (re.escape(column.replace("_", "")), *spellings.get(column, "").split()):
            if column not in names:
                pairs = zip(names, letters, strict=True)
                names = [column if re.fullmatch(pattern, bare) else name for name, bare in pairs]
    return names


def _named(names: Sequence[str], lead: str = "") -> str:
    return lead + ", ".join(repr(name) for name in names if name) if names else ""
