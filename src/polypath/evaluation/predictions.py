"""The predictions table: one row for each method and part."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from filelock import FileLock

from polypath.cluster import Shard
from polypath.cohort.parts import Part
from polypath.cohort.tables import counted, listing, read_rows, read_table, write_table
from polypath.errors import TableError
from polypath.evaluation.methods.catalogue import METHODS, family
from polypath.files import StrPath, write_text
from polypath.model.draft import Draft

log = logging.getLogger(__name__)

COLUMNS = ("case", "part", "method", "n_slides", "label", "reference", "prediction")
EXTRAS = ("predicted_label", "confidence", "reason", "withheld", "warnings", "patient")
KEY = ["case", "part"]

Predictions: TypeAlias = StrPath | pd.DataFrame | Iterable[StrPath | pd.DataFrame]  # files, or what `predict` gave

_REQUIRED = ("case", "reference", "prediction")
_SPELLINGS = {
    "case": "caseid",
    "part": "partid",
    "patient": "patientid",
    "n_slides": "numslides",
    "predicted_label": "",
}


def whole_text(label: str, finding: str) -> str:
    """Join a label and a finding, as they are scored when a method writes both."""
    return f"{label}: {finding}"


def tabulate(method: str, parts: Sequence[Part], drafts: Sequence[Draft], *, wrote_label: bool) -> pd.DataFrame:
    """Lay out a method's drafts as a predictions table."""
    rows = []
    for part, draft in zip(parts, drafts, strict=True):
        row = {
            "case": part.case,
            "part": part.part,
            "method": method,
            "n_slides": len(part.slides),
            "label": part.label,
            "reference": part.finding,
            "prediction": draft.finding or "",
            **({"predicted_label": draft.label} if wrote_label else {}),
            "confidence": None if draft.confidence is None else round(draft.confidence, 4),
            "reason": draft.reason or "",
            "withheld": draft.withheld or "",
            "warnings": " ".join(draft.warnings),
            "patient": part.patient,
            **draft.model_dump(exclude=set(Draft.model_fields)),  # what only this method records
        }
        ours = {*row, *EXTRAS}
        rows.append(row | {f"cohort_{name}" if name in ours else name: cell for name, cell in part.extras.items()})
    return pd.DataFrame(rows, columns=None if rows else [*COLUMNS, *EXTRAS[1:]])


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    """Write a predictions table, and say how many of its parts were declined."""
    write_table(table, path)
    declined = int((table["prediction"] == "").sum())
    log.info("Wrote %s: %s%s.", path, counted(len(table), "part"), f", {declined:,} with no finding" * bool(declined))


def save(table: pd.DataFrame, out: Path) -> None:
    """Write a predictions table, with the list of any parts that failed beside it."""
    write_predictions(table, out)
    report_failures(table, out.with_suffix(".failures.txt"))


def save_shard(table: pd.DataFrame, out: Path, shard: Shard, run: str) -> None:
    """Add a shard's rows to `out`, which then holds every finished shard of the same `run`, in the cohort's order."""
    folder = out.with_name(f".{out.name}.shards") / f"{run}-{shard.count}"
    write_table(table, folder / f"{shard.index}.csv")
    with FileLock(folder.parent / "lock"):
        tables = {int(path.stem): read_table(path, ["case", "prediction"]) for path in folder.glob("[0-9]*.csv")}
        for index, rows in tables.items():
            rows.index = index + shard.count * pd.RangeIndex(len(rows))
        filled = [rows for rows in tables.values() if len(rows)] or [table]
        log.info("%s holds %d of the %d shards.", out, len(tables), shard.count)
        save(pd.concat(filled).sort_index(), out)


def failures(table: pd.DataFrame) -> pd.DataFrame:
    """Give the rows that have no text at all, as when a part lost a slide. A part with withheld text is no failure."""
    return table[(table["prediction"] == "") & (table["withheld"] == "")]


def report_failures(table: pd.DataFrame, path: Path | None) -> None:
    """List the parts that failed, in a warning and in a file; with none, an earlier run's file is removed."""
    rows = failures(table).drop_duplicates([*KEY, "reason"]).to_dict("records")
    lines = [f"case {row['case']}, part {row['part']}: {row['reason']}" for row in rows]
    if path and lines:
        write_text(path, "".join(f"{line}\n" for line in lines))
    elif path:
        path.unlink(missing_ok=True)
    if lines:
        title = f"{counted(len(failures(table).drop_duplicates(KEY)), 'part')} could not be drafted"
        log.warning(listing(f"{title} (listed in {path}):" if path else f"{title}:", lines, most=20))


def read_predictions(sources: Predictions) -> pd.DataFrame:
    """Read any system's predictions as one table of strings, with every column of COLUMNS and EXTRAS.

    Only `case`, `reference` and `prediction` are needed. A file that names no method is named for itself.
    """
    given = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    if not given:
        raise TableError("No predictions were given. Name at least one file.")
    table = pd.concat(map(_read_one, given)).fillna("").drop_duplicates()
    if table.empty:
        raise TableError(f"{given[0]} has no rows under its header. Write predictions with `polypath predict`.")
    _refuse_repeats(table, ["method", *KEY], "Give each system its own name in a `method` column, and a part one row.")
    texts = table.assign(reference=table["reference"].str.lower().str.split().str.join(" "))
    _refuse_repeats(texts.drop_duplicates([*KEY, "reference"]), KEY, "Its reference must be the same for every method.")
    return table.reset_index(drop=True)


def _read_one(source: StrPath | pd.DataFrame) -> pd.DataFrame:
    """Read one table, indexed by where each row stands."""
    table = read_rows(source, _REQUIRED, _SPELLINGS)
    rows = {}
    for number, cells in table.records():
        row = dict.fromkeys((*COLUMNS, *EXTRAS), "") | cells
        if not row["case"]:
            table.problems.append((number, "it names no case"))
        if not row["method"] and "method" in cells:
            table.problems.append((number, "it names no method; fill the column, or remove it"))
        if count := _slide_count(row["n_slides"]):
            row["n_slides"] = str(count)
        elif row["n_slides"]:
            table.problems.append((number, f"n_slides is '{row['n_slides']}', and must be a whole number from 1"))
        method = row["method"] or table.path.stem
        row["method"] = method.lower() if family(method.lower()) in METHODS else method
        rows[f"{table.path}, row {number}"] = row
    table.refuse_problems()
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=str)


def _slide_count(cell: str) -> int | None:
    try:
        count = float(cell.replace(",", "."))
    except ValueError:
        return None
    return int(count) if count.is_integer() and count >= 1 else None


def _refuse_repeats(table: pd.DataFrame, key: list[str], remedy: str) -> None:
    repeated = table[table.duplicated(key, keep=False)]
    lines = [
        f"{', '.join(f'{name} {value}' for name, value in zip(key, values, strict=True) if value)}: "
        + " and ".join(rows.index)
        for values, rows in repeated.groupby(key, sort=False)
    ]
    if lines:
        raise TableError(listing(f"Rows disagree about {counted(len(lines), 'part')}. {remedy}", lines, most=20))
