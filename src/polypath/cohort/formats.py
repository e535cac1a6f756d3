"""Table files <-> rows of cells. The only module that knows CSV, workbooks and Parquet."""

import csv
import datetime
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from polypath.errors import TableError
from polypath.files import atomic

Rows = Iterable[Sequence[str]]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls")
_PARQUET = (".parquet", ".pq")
_SEPARATORS = "\t,;|"  # a lone column ties with all of them, and then the tab leaves its commas alone
_FORMULA = re.compile(r"(?!-?[\d.]+(?:e[-+]?\d+)?\Z)'*\s*[-+=@]")
_GUARDED = re.compile(r"'('*\s*[-+=@].*)|=\"([^\"]*)\"", re.DOTALL)  # our '=x, and the ="007" of exports for Excel


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as rows: a sheet of a workbook, or text cut at one separator."""

    rows: Callable[[], Iterator[Sequence[str]]]
    name: str = ""  # only a workbook's sheets have one


def as_text(value: object) -> str:
    """Spell a typed cell as its owner would have typed it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def open_sheets(path: Path) -> list[Sheet]:
    """List the ways to see a file as rows; its header decides among them."""
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise TableError(f"{path} {cause}. Name a CSV, TSV, xlsx or Parquet table.")
    if path.suffix.lower() in _WORKBOOKS:
        return _workbook_sheets(path)
    if path.suffix.lower() in _PARQUET:
        return [Sheet(partial(_parquet_rows, path))]
    return [Sheet(partial(_text_rows, path, separator)) for separator in _SEPARATORS]


def _text_rows(path: Path, separator: str) -> Iterator[list[str]]:
    number = 0
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True):
                number += 1
                yield [_unguard(cell) if cell.startswith(("'", "=")) else cell for cell in row]
    except UnicodeDecodeError:
        raise TableError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as a workbook named .xlsx.') from None
    except csv.Error as error:
        raise TableError(
            f"{path}, row {number + 1}: a quotation mark is not closed at the end of its cell, or the cell is too long"
            f' ({error}). Mend that cell; within quotes, write " as "".'
        ) from None


def _unguard(cell: str) -> str:
    guarded = _GUARDED.fullmatch(cell)
    return guarded[1] or guarded[2] or "" if guarded else cell


def _workbook_sheets(path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            load = partial(book.get_sheet_by_name, load_merged_cells=True)
            return [Sheet(partial(_sheet_rows, load(name)), name) for name in names]
    except CalamineError as error:
        raise TableError(f"{path} is not a readable workbook ({error}). Save it again, with no password.") from None


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    if sheet.start is None:
        return
    margin = [""] * sheet.start[1]  # the library keeps the empty rows above a table, but not the columns beside it
    merged = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged[top].append((column, bottom))
    carried: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
        row = margin + [as_text(getattr(cell, "value", cell)) for cell in cells]  # an error has a value, such as #REF!
        for column, (bottom, text) in carried.items():  # a cell merged downward belongs to each of its rows
            if number <= bottom:
                row[column] = text
        carried |= {column: (bottom, row[column]) for column, bottom in merged.get(number, ()) if column < len(row)}
        yield row


def _parquet_rows(path: Path) -> Iterator[Sequence[str]]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            yield names
            for batch in file.iter_batches(8192, columns=names):
                yield from zip(*(map(as_text, column.to_pylist()) for column in batch.columns), strict=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise TableError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def check_writable(path: Path) -> None:
    """Refuse a place where no table can go. Long work asks first, so that its result is not lost."""
    if path.is_dir() or path.suffix.lower() in _WORKBOOKS[1:]:
        raise TableError(f"Cannot write a table to {path}. Name a .csv, .tsv, .xlsx or .parquet file.")
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise TableError(f"Cannot write {path}, since {folder} is not a folder that you may write in. Name another.")


def write_rows(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Write a table atomically, in the format that its name asks for."""
    check_writable(path)
    suffix = path.suffix.lower()
    with atomic(path) as scratch:
        if suffix == ".xlsx":
            _write_workbook(scratch, [header, *rows])
        elif suffix in _PARQUET:
            _write_parquet(scratch, header, rows)
        else:
            _write_text(scratch, header, rows, "\t" if suffix == ".tsv" else ",")


def _write_text(path: Path, header: Sequence[str], rows: Rows, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(_guard, header))
        writer.writerows(map(_guard, row) for row in rows)


def _guard(cell: str) -> str:
    """Keep a spreadsheet from running text such as "- tubular adenoma" as a formula."""
    return f"'{cell}" if cell[:1] in "-+=@' \t\r\n" and _FORMULA.match(cell) else cell


def _write_workbook(path: Path, rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        cells = [Cell(sheet, 1, 1, ILLEGAL_CHARACTERS_RE.sub(" ", text)) for text in row]
        for cell in cells:
            cell.data_type = "s"  # never a formula
        sheet.append(cells)
    book.save(path)


def _write_parquet(path: Path, header: Sequence[str], rows: Rows) -> None:
    import pyarrow.parquet

    cells = list(rows)
    columns = [pyarrow.array([row[index] for row in cells], "string") for index in range(len(header))]
    pyarrow.parquet.write_table(pyarrow.table(columns, names=list(header)), path)
