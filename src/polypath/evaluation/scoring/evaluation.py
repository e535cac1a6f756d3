"""The tables of an evaluation. Each is worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from polypath.cohort.parts import CATEGORIES
from polypath.errors import TableError
from polypath.evaluation.methods.catalogue import CONTROLS, family, in_order
from polypath.evaluation.scoring import groups
from polypath.evaluation.scoring.averages import by_method, compare, summarise
from polypath.evaluation.scoring.clinical import Clinical
from polypath.evaluation.scoring.groups import ALL, MULTI
from polypath.evaluation.scoring.scores import LABEL, WHOLE, WRITTEN, score
from polypath.metrics.terms import TermList
from polypath.metrics.text import MEASURES

MOST_GROUPS = 1000
MOST_METHODS = 50


class Evaluation:
    """What `evaluate` found. Print it for a summary. In its DataFrames an interval is `SCORE_low` to `SCORE_high`."""

    def __init__(self, predictions: pd.DataFrame, terms: TermList, by: Sequence[str] = ()) -> None:
        if (count := predictions["method"].nunique()) > MOST_METHODS:
            raise TableError(f"The `method` column names {count} methods. Evaluate {MOST_METHODS} or fewer at once.")
        self.columns = [grouping_column(predictions, name) for name in by]
        self._terms = terms
        self.predictions = predictions
        self.scored = score(predictions)
        rows = self.scored.rows
        # Methods that had to write the label did another task. They are compared only if there are no others.
        rows = rows if rows["wrote_label"].all() else rows[~rows["wrote_label"]]
        self.methods = in_order(rows["method"].unique())
        self.measures = self.scored.measures
        # In every comparison a declined part is scored on its withheld text.
        self.compared = by_method(rows.assign(**{name: rows[name + WRITTEN] for name in self.measures}), self.methods)

    def __str__(self) -> str:
        from polypath.evaluation.reporting.terminal import as_text

        return as_text(self)

    @property
    def lead(self) -> str:
        """The method that the others are set against."""
        return self.methods[0]

    @property
    def systems(self) -> list[str]:
        """The compared methods that are not controls."""
        return [method for method in self.methods if family(method) not in CONTROLS]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row for each method and category. `rouge_l` and `meteor` count a declined part as an empty text."""
        rows = self.scored.rows
        suffixes = ["", WRITTEN, *([WHOLE, LABEL] if rows["wrote_label"].any() else [])]
        columns = [column for suffix in suffixes for column in self.scored.columns(suffix)]
        tables = []
        for grouping in self._categories, self._everything:
            texts = rows.assign(category=rows["item"].map(grouping), written=rows["written"].replace("", np.nan))
            counts = texts.groupby(["method", "category"], observed=True).agg(
                declined=("declined", "mean"), distinct_texts=("written", "nunique")
            )
            tables.append(summarise(rows, columns, grouping).join(counts, on=["method", "category"]))
        table = by_method(pd.concat([table for table in tables if len(table)]), self.scored.methods)
        return table.assign(**{measure: np.nan for measure in MEASURES if measure not in self.measures})

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each method's paired lead over each later one, by category, with the withheld text of declined parts."""
        multi = self._everything.where(self.scored.parts["n_slides"] > 1).replace(ALL, MULTI)
        tables = [
            compare(self.compared, self.measures, grouping) for grouping in (self._categories, multi, self._everything)
        ]
        return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)

    @cached_property
    def breakdowns(self) -> dict[str, pd.DataFrame]:
        """Scores, with the withheld text, by slide count, by tissue and by each column that was asked for."""
        parts = self.scored.parts
        groupings = {
            "slide count": groups.by_slide_count(parts["n_slides"]),
            "tissue": groups.by_tissue(parts["tissue"]),
        }
        groupings = {name: grouping for name, grouping in groupings.items() if grouping.nunique() > 1}
        for name in self.columns:
            values = parts[name].map("{:.0f}".format, na_action="ignore") if name == "n_slides" else parts[name]
            groupings[name] = groups.by_value(values.fillna(""))
        return {
            name: summarise(self.compared, self.measures, grouping.rename("group"))
            for name, grouping in groupings.items()
        }

    @cached_property
    def clinical(self) -> Clinical:
        """The diagnostic terms: `.summary`, `.by_term`, and the missed and invented malignancies in `.errors`."""
        return Clinical(self.compared, self._terms)

    @property
    def categories(self) -> list[str]:
        """The categories that have parts, then "all"."""
        return [*(name for name in CATEGORIES if (self._categories == name).any()), ALL]

    @cached_property
    def _categories(self) -> pd.Series:
        return groups.by_category(self.scored.parts["n_slides"]).rename("category")

    @cached_property
    def _everything(self) -> pd.Series:
        return pd.Series(ALL, index=self.scored.parts.index, name="category")


def grouping_column(predictions: pd.DataFrame, name: str) -> str:
    """Find the column that parts are to be grouped by, or refuse the name."""
    column = " ".join(name.lower().split())
    per_method = {"method", "prediction", "predicted_label", "confidence", "reason", "withheld", "warnings"}
    usable = [name for name in predictions if name not in per_method and (predictions[name] != "").any()]
    if column not in usable:
        raise TableError(f"Parts cannot be grouped by '{name}'. Choose one of the columns: {', '.join(usable)}.")
    if (count := predictions[column].nunique()) > MOST_GROUPS:
        raise TableError(f"The column '{name}' has {count:,} values. Group by one that has at most {MOST_GROUPS:,}.")
    return column
