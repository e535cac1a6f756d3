"""A study's ratings, or a table of them as people type it, in one checked form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from polypath.cohort.tables import Table, read_rows
from polypath.errors import StudyError
from polypath.web.study.store import ORIGINAL, SEVERITIES, read_ratings

SCORES = (1, 2, 3, 4, 5)
PART = ["case", "part"]
KEY = ["rater", *PART, "method"]
COLUMNS = [*KEY, "score", "need_more_information", "comment", "severity", "text", "reference", "declined"]
MOST = {"rater": 100, "method": 20}  # the report grows with the square of each

_SPELLINGS = {
    "rater": "rater(id|name) reader pathologist",
    "case": "case(id|number)",
    "part": "partid",
    "method": "model",
    "score": "rating",
    "need_more_information": "needs?moreinfo(rmation)?",
    "comment": "comments",
    "severity": "",
    "text": "prediction",
    "reference": "",
    "declined": "",
}
_EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_YES, _NO = ("true", "yes", "y", "t", "1", "1.0", "x"), ("false", "no", "n", "f", "0", "0.0", *_EMPTY)
_SCORE = re.compile(r"([1-5])([.,]0*)?(e\+?0+)?")
_NEED_MORE = re.compile(r"needs? more info(rmation)?")

_Rows = Mapping[int, dict[str, Any]]


def load_ratings(source: Path) -> pd.DataFrame:
    """Read a study or a table into `COLUMNS`: one row for each rater, part and method, with `score` NaN if none."""
    ratings = read_ratings(source) if _is_study(source) else _read_table(source)
    for column, most in MOST.items():
        if (count := ratings[column].nunique()) > most:
            raise StudyError(f"{source} names {count} {column}s, and the limit is {most}. Check that column.")
    methods = list(ratings["method"].unique())
    if ORIGINAL not in methods or len(methods) < 2:
        raise StudyError(
            f"{source} has ratings of {', '.join(map(repr, methods)) or 'nothing'}. It needs those of the report's own"
            f" text, under the method {ORIGINAL!r}, and those of at least one other method."
        )
    return ratings.astype({"score": float})


def _is_study(source: Path) -> bool:
    if not source.is_file():
        raise StudyError(f"{source} is not a file. Name a study, or a table of ratings.")
    with source.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _read_table(path: Path) -> pd.DataFrame:
    table = read_rows(path, (*KEY, "score"), _SPELLINGS)
    spelled: dict[str, dict[str, str]] = defaultdict(dict, method={ORIGINAL: ORIGINAL})
    rows = {}
    for number, cells in table.records():
        row = {column: cells.get(column, "") for column in COLUMNS}
        for column in KEY:  # "Ann" and "ann" are one rater
            row[column] = spelled[column].setdefault(_plain(row[column]), row[column])
        try:
            rows[number] = _typed(row)
        except ValueError as problem:
            table.problems.append((number, str(problem)))
    for column, within in ("severity", PART), ("reference", PART), ("text", [*PART, "method"]):
        _share(table, rows, column, within)
    _share(table, rows, "declined", [*PART, "method"])
    distinct = _distinct(table, rows)
    table.refuse_problems()
    originals = {(row["case"], row["part"]): row["text"] for row in distinct if row["method"] == ORIGINAL}
    for row in distinct:
        row["reference"] = row["reference"] or originals.get((row["case"], row["part"]), "")
    return pd.DataFrame(distinct, columns=COLUMNS)


def _plain(cell: str) -> str:
    """Drop what differs between two typings of one word: case, spacing, character width and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")


def _typed(row: dict[str, str]) -> dict[str, Any]:
    if empty := [column for column in KEY if not row[column]]:
        raise ValueError(f"it names no {' and no '.join(empty)}; fill it in, or delete the row")
    score, severity = _plain(row["score"]), _plain(row["severity"])
    number, need_more = _SCORE.fullmatch(score), _NEED_MORE.fullmatch(score)
    if not (number or need_more or score in _EMPTY):
        raise ValueError(f"the score {row['score']!r} is not 1, 2, 3, 4 or 5; give one of those, or leave it empty")
    if severity not in (*SEVERITIES, *_EMPTY) or severity == "none":  # which may mean normal, or not set
        raise ValueError(f"the severity {row['severity']!r} is unknown; use {', '.join(SEVERITIES)}, or leave it empty")
    if _flag(row, "declined") and row["method"] == ORIGINAL:
        raise ValueError("the original is marked as declined, and only a method can decline; remove the mark")
    return row | {
        "score": int(number[1]) if number else None,
        "need_more_information": _flag(row, "need_more_information") or bool(need_more),
        "severity": severity if severity in SEVERITIES else "",
        "declined": _flag(row, "declined"),
    }


def _flag(row: dict[str, str], column: str) -> bool:
    if _plain(row[column]) not in (*_YES, *_NO):
        raise ValueError(f"{column} is {row[column]!r}; write yes or no, or leave it empty")
    return _plain(row[column]) in _YES


def _share(table: Table, rows: _Rows, column: str, within: list[str]) -> None:
    """Copy a value that was typed once to the rows that it also belongs to, and list the rows that contradict it."""
    first: dict[tuple[str, ...], tuple[int, Any]] = {}
    for number, row in rows.items():
        if row[column]:
            earlier, value = first.setdefault(tuple(row[name] for name in within), (number, row[column]))
            if _plain(str(value)) != _plain(str(row[column])):
                table.problems.append((number, f"its {column} differs from that of row {earlier}; make them agree"))
    for row in rows.values():
        _, row[column] = first.get(tuple(row[name] for name in within), (0, row[column]))


def _distinct(table: Table, rows: _Rows) -> list[dict[str, Any]]:
    """Drop the rows that repeat another, and list those that contradict another or themselves."""
    first: dict[tuple[str, ...], int] = {}
    for number, row in rows.items():
        earlier = first.setdefault(tuple(row[name] for name in KEY), number)
        if row != rows[earlier]:
            table.problems.append((number, f"row {earlier} has another rating by this rater of this text; keep one"))
        if row["declined"] and row["score"]:
            table.problems.append((number, "it has a score, yet the method declined this part; remove one of them"))
    return [rows[number] for number in first.values()]
