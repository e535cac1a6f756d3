"""Summaries laid out for reading: a row for each method, and an interval beside each score."""

from collections.abc import Mapping, Sequence

import pandas as pd

from polypath.evaluation.scoring.evaluation import Evaluation
from polypath.evaluation.scoring.groups import ALL
from polypath.evaluation.scoring.scores import WRITTEN
from polypath.metrics.text import MEASURES
from polypath.pages.document import with_intervals


def across(
    table: pd.DataFrame, cells: Sequence[str], group: str, order: Sequence[str], rows: str = "method"
) -> pd.DataFrame:
    """Spread one cell for each row of a summary across a column for each group, headed with its number of parts."""
    spread = table.assign(cell=cells).pivot(index=rows, columns=group, values="cell")
    counts = table.groupby(group)["n"].max()
    spread = spread.reindex(index=table[rows].unique(), columns=[name for name in order if name in counts])
    spread.columns = [f"{name} (n = {counts[name]:,})" for name in spread.columns]
    return spread.fillna("").reset_index(names=rows.capitalize())


def side_by_side(table: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """Set several estimates beside each method."""
    columns = {title: with_intervals(table, column) for column, title in titles.items()}
    return pd.DataFrame({"Method": table["method"].tolist(), **columns})


def by_group(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Lay out mean ROUGE-L with a row for each group and a column for each method."""
    counts = table.groupby("group", sort=False)["n"].max()
    means = table.assign(cell=table["rouge_l"].map("{:.3f}".format)).pivot(
        index="group", columns="method", values="cell"
    )
    shown = means.reindex(index=counts.index, columns=table["method"].unique()).fillna("")
    shown.insert(0, "Parts", counts, allow_duplicates=True)
    shown.insert(0, name.capitalize(), counts.index, allow_duplicates=True)
    return shown


def overall(evaluation: Evaluation) -> pd.DataFrame:
    """Lay out the scores of the compared methods on all parts."""
    scores = evaluation.scores
    scores = scores[(scores["category"] == ALL) & scores["method"].isin(evaluation.methods)]
    titles = {measure: MEASURES[measure] for measure in evaluation.measures}
    shown = side_by_side(scores, titles)
    shown.insert(1, "Parts", [f"{n:,}" for n in scores["n"]])
    shown["Distinct texts"] = [f"{n:,}" for n in scores["distinct_texts"]]
    if scores["declined"].any():
        shown["Declined"] = [f"{share:.1%}" for share in scores["declined"]]
        for measure, title in titles.items():
            shown[f"{title} with withheld"] = [f"{mean:.3f}" for mean in scores[measure + WRITTEN]]
    return shown
