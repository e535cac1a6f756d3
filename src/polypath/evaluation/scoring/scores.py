"""Scoring each prediction against its reference."""

import logging
from dataclasses import dataclass

import pandas as pd

from polypath.cohort.parts import tissue_name
from polypath.cohort.tables import counted
from polypath.errors import TableError
from polypath.evaluation.methods.catalogue import in_order
from polypath.evaluation.predictions import KEY, whole_text
from polypath.metrics.text import NO_WORDNET, measures, words

log = logging.getLogger(__name__)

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
        unlabelled["label"].combine(unlabelled["reference"], whole_text),
        unlabelled["predicted_label"].combine(written[unlabelled.index], whole_text),
    )
    for suffix, (references, texts) in pairs.items():
        for measure, scorer in measures().items():
            scores = list(map(scorer, references.tolist(), texts.tolist()))
            rows[measure + suffix] = pd.Series(scores, index=references.index, dtype=float)
    parts = _parts(table, item)
    rows["person"] = item.map(parts["person"])
    _warn(rows)
    return Scored(parts, rows, list(measures()))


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
    if "meteor" not in measures():
        log.warning(NO_WORDNET)
    if wordless := sum(not words(text) for text in rows.drop_duplicates("item")["reference"]):
        log.warning("%s had no a-z or 0-9, which is all that the measures read.", counted(wordless, "reference"))
