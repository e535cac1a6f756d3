"""Sensitivity and precision for diagnostic terms, and the malignancies that were missed or invented."""

from functools import cached_property

import numpy as np
import pandas as pd

from polypath.evaluation.scoring.averages import summarise
from polypath.evaluation.scoring.groups import ALL
from polypath.metrics.terms import TermList

SUMMARY = {
    "same_terms": "Exactly the right terms",
    "sensitivity": "Term sensitivity",
    "precision": "Term precision",
    "malignancy_sensitivity": "Malignancy sensitivity",
    "malignancy_precision": "Malignancy precision",
}


class Clinical:
    """Compares the terms that each text states with those of its reference. Withheld text counts as stated."""

    def __init__(self, rows: pd.DataFrame, terms: TermList) -> None:
        stated = {text: terms.stated(text) for text in {*rows["reference"].tolist(), *rows["written"].tolist()}}
        malignant = {text: terms.malignant(names) for text, names in stated.items()}
        self._terms = terms
        self._rows = rows.assign(
            truth=[stated[text] for text in rows["reference"].tolist()],
            said=[stated[text] for text in rows["written"].tolist()],
            is_malignant=rows["reference"].map(malignant),
            said_malignant=rows["written"].map(malignant),
        )

    @property
    def coverage(self) -> float:
        """The share of references that state any term of the list."""
        return float(self._rows.drop_duplicates("item")["truth"].map(bool).mean())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a method, with the columns of SUMMARY and their intervals."""
        rows, mentions = self._rows, self._mentions
        rows = rows.assign(
            same_terms=(rows["truth"] == rows["said"]) & (rows["written"] != ""),
            malignancy_sensitivity=rows["said_malignant"].where(rows["is_malignant"]),
            malignancy_precision=rows["is_malignant"].where(rows["said_malignant"]),
        )
        by_part = summarise(rows, ["same_terms", "malignancy_sensitivity", "malignancy_precision"], _all(rows))
        pooled = summarise(mentions, ["sensitivity", "precision"], _all(mentions)).drop(columns=["group", "n"])
        summary = by_part.drop(columns="group").merge(pooled, on="method", how="left")
        for error in ("missed", "invented"):
            counts = self.errors.loc[self.errors["malignancy"] == error, "method"].value_counts()
            summary[f"malignancies_{error}"] = summary["method"].map(counts).fillna(0).astype(int)
        return summary

    @cached_property
    def by_term(self) -> pd.DataFrame:
        """One row for each method and term that occurs, the commonest terms first."""
        mentions = self._mentions
        table = summarise(mentions, ["sensitivity", "precision"], mentions.groupby("item")["term"].first())
        counts = mentions.groupby(["method", "term"]).agg(
            in_reference=("sensitivity", "count"), in_prediction=("precision", "count"), in_both=("precision", "sum")
        )
        table = table.drop(columns="n").join(counts.astype(int), on=["method", "term"])
        table.insert(2, "severity", [self._terms.terms[name].severity for name in table["term"]])
        return table.sort_values(["in_reference", "term"], ascending=[False, True], kind="stable", ignore_index=True)

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The parts where one of the text and its reference states a malignancy, and the other does not."""
        rows = self._rows[self._rows["is_malignant"] != self._rows["said_malignant"]]
        rows = rows.assign(
            malignancy=np.where(rows["is_malignant"], "missed", "invented"),
            prediction=rows["written"],
            declined=np.where(rows["declined"], "yes", "no"),
        )
        return rows[["method", "case", "part", "malignancy", "declined", "label", "reference", "prediction"]]

    @cached_property
    def _mentions(self) -> pd.DataFrame:
        """One row for each method, part, and term in either text; here an item is a part's term."""
        rows = self._rows[["method", "item", "person", "truth", "said"]]
        records = [
            (
                method,
                item,
                person,
                term,
                term in said if term in truth else None,
                term in truth if term in said else None,
            )
            for method, item, person, truth, said in zip(*(rows[name].tolist() for name in rows), strict=True)
            for term in sorted(truth | said)
        ]
        table = pd.DataFrame(records, columns=["method", "part", "person", "term", "sensitivity", "precision"])
        table = table.astype({"sensitivity": float, "precision": float})
        return table.assign(item=table.groupby(["part", "term"]).ngroup())


def _all(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(ALL, index=rows["item"].unique(), name="group")
