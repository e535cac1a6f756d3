"""Scoring each prediction, and averaging scores over groups of parts with intervals over patients."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from polypath.cohort.parts import tissue_name
from polypath.cohort.tables import counted
from polypath.errors import TableError
from polypath.evaluation.methods.catalogue import in_order
from polypath.evaluation.predictions import KEY
from polypath.metrics.statistics import Estimate, bootstrap_means
from polypath.metrics.text import NO_WORDNET, has_wordnet, meteor, rouge_l, words

log = logging.getLogger(__name__)

MEASURES = {"rouge_l": "ROUGE-L", "meteor": "METEOR"}
# A score's column is a measure's name and then one of these. With none, a declined part counts as empty.
WRITTEN, WHOLE, LABEL = "_with_withheld", "_label_and_finding", "_label"


@dataclass(frozen=True)
class Scored:
    """Predictions with their scores. `rows` has one row for each method and item; an item is a row of `parts`."""

    parts: pd.DataFrame  # what all methods share: person, n_slides, tissue
    rows: pd.DataFrame
    measures: list[str]  # those that could be computed

    @property
    def methods(self) -> list[str]:
        """The methods, in the order of the tables."""
        return in_order(self.rows["method"].unique())

    def columns(self, suffix: str = "") -> list[str]:
        """Name the columns of one kind of score."""
        return [measure + suffix for measure in self.measures]


def score(predictions: pd.DataFrame) -> Scored:
    """Score every row that has a reference. No part is dropped for having been declined."""
    table = _with_references(predictions)
    item = table.groupby(KEY, sort=False).ngroup()
    written = table["prediction"].where(table["prediction"] != "", table["withheld"])
    rows = table[[*KEY, "method", "label", "reference", "prediction"]].assign(
        item=item, written=written, declined=table["prediction"] == ""
    )
    rows["wrote_label"] = (table["predicted_label"] != "").groupby(table["method"]).transform("any")
    rows["tissue_seen"] = pd.to_numeric(table.get("tissue_seen"), errors="coerce")
    unlabelled = table[rows["wrote_label"] & (table["label"] != "")]
    pairs = {"": (table["reference"], table["prediction"]), WRITTEN: (table["reference"], written)}
    pairs[LABEL] = unlabelled["label"], unlabelled["predicted_label"]
    pairs[WHOLE] = (
        unlabelled["label"] + ": " + unlabelled["reference"],
        unlabelled["predicted_label"] + ": " + written[unlabelled.index],
    )
    scorers: dict[str, Callable[[str, str], float]] = {"rouge_l": rouge_l}
    if has_wordnet():
        scorers["meteor"] = meteor
    for suffix, (references, texts) in pairs.items():
        for measure, scorer in scorers.items():
            scores = list(map(scorer, references.tolist(), texts.tolist()))
            rows[measure + suffix] = pd.Series(scores, index=references.index, dtype=float)
    parts = _parts(table, item)
    rows["person"] = item.map(parts["person"])
    _warn(rows)
    return Scored(parts, rows, list(scorers))


def summarise(rows: pd.DataFrame, columns: Sequence[str], groups: pd.Series) -> pd.DataFrame:
    """Average columns for each method and group. `groups` is indexed by item, and its name heads a column."""
    records = []
    for group, values, people in _by_group(rows, columns, groups):
        estimates = dict(zip(values.columns, bootstrap_means(values, people), strict=True))
        for method, n in values["present"].count().items():
            record = {"method": method, groups.name: group, "n": n}
            records += [record | _cells({column: estimates[column, method] for column in columns})] if n else []
    rank = {method: number for number, method in enumerate(in_order(rows["method"].unique()))}
    records.sort(key=lambda record: rank[str(record["method"])])
    return pd.DataFrame(records, columns=["method", groups.name, "n", *_names(columns)])


def compare(rows: pd.DataFrame, columns: Sequence[str], groups: pd.Series) -> pd.DataFrame:
    """Average each method's lead over each later one, on the parts that both have."""
    pairs = list(combinations(in_order(rows["method"].unique()), 2))
    records = []
    for group, values, people in _by_group(rows, columns, groups) if pairs else ():
        leads = {(column, a, b): values[column, a] - values[column, b] for column in columns for a, b in pairs}
        estimates = dict(zip(leads, bootstrap_means(pd.DataFrame(leads), people), strict=True))
        for a, b in pairs:
            if n := leads[columns[0], a, b].count():
                record = {"method": a, "against": b, groups.name: group, "n": n}
                records.append(record | _cells({column: estimates[column, a, b] for column in columns}))
    return pd.DataFrame(records, columns=["method", "against", groups.name, "n", *_names(columns)])


def estimate(row: Any, column: str) -> Estimate:
    """Take one estimate from a row of a summary."""
    return Estimate(*(float(row[name]) for name in _names([column])))


def _by_group(
    rows: pd.DataFrame, columns: Sequence[str], groups: pd.Series
) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Yield each group's name, its values with a column for each score and method, and the person of each row."""
    if rows.empty:
        return
    values = rows.assign(present=1).set_index(["item", "method"])[[*columns, "present"]].astype(float).unstack()
    people = rows.groupby("item")["person"].first()
    for group, members in values.groupby(groups.reindex(values.index), observed=True):
        yield str(group), members, people[members.index]


def _names(columns: Sequence[str]) -> list[str]:
    return [column + end for column in columns for end in ("", "_low", "_high")]


def _cells(estimates: dict[str, Estimate]) -> dict[str, float]:
    return dict(zip(_names(list(estimates)), np.ravel(list(estimates.values())).tolist(), strict=True))


def _with_references(predictions: pd.DataFrame) -> pd.DataFrame:
    table = predictions[predictions["reference"] != ""]
    if table.empty:
        raise TableError("No row has a reference, so nothing can be scored. Give the cohort a `finding` column.")
    if left_out := len(predictions) - len(table):
        log.warning("%s had no reference, and could not be scored.", counted(left_out, "row"))
    return table


def _parts(table: pd.DataFrame, item: pd.Series) -> pd.DataFrame:
    """Gather each part's columns from whichever methods give them."""
    parts = table.where(table != "").groupby(item).first().fillna("")
    patients = parts["patient"].where(parts["patient"] != "").groupby(parts["case"]).transform("first")
    tissues = parts["tissue"] if "tissue" in parts else [""] * len(parts)
    return parts.assign(
        person=patients.fillna("case " + parts["case"]),
        n_slides=pd.to_numeric(parts["n_slides"], errors="coerce"),
        tissue=list(map(tissue_name, parts["label"], tissues)),
    )


def _warn(rows: pd.DataFrame) -> None:
    if not has_wordnet():
        log.warning(NO_WORDNET)
    if wordless := sum(not words(text) for text in rows.drop_duplicates("item")["reference"]):
        log.warning("%s had no a-z or 0-9, which is all that the measures read.", counted(wordless, "reference"))
