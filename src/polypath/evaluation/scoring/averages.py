"""Means and paired differences of scores over groups of parts, with intervals over patients."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from polypath.evaluation.methods.catalogue import in_order
from polypath.metrics.statistics import Estimate, bootstrap_means


def summarise(rows: pd.DataFrame, columns: Sequence[str], groups: pd.Series) -> pd.DataFrame:
    """Average columns for each method and group. `groups` is indexed by item, and its name heads a column."""
    records = []
    for group, values, people in _by_group(rows, columns, groups):
        estimates = dict(zip(values.columns, bootstrap_means(values, people), strict=True))
        for method, n in values["present"].count().items():
            if n:
                records.append([method, group, n, *(cell for name in columns for cell in estimates[name, method])])
    table = pd.DataFrame(records, columns=["method", groups.name, "n", *Estimate.columns(*columns)])
    return by_method(table, in_order(rows["method"].unique()))


def compare(rows: pd.DataFrame, columns: Sequence[str], groups: pd.Series) -> pd.DataFrame:
    """Average each method's lead over each later one, on the parts that both have."""
    pairs = list(combinations(in_order(rows["method"].unique()), 2))
    records = []
    for group, values, people in _by_group(rows, columns, groups) if pairs else ():
        leads = {(name, a, b): values[name, a] - values[name, b] for name in columns for a, b in pairs}
        estimates = dict(zip(leads, bootstrap_means(pd.DataFrame(leads), people), strict=True))
        for a, b in pairs:
            if n := leads[columns[0], a, b].count():
                records.append([a, b, group, n, *(cell for name in columns for cell in estimates[name, a, b])])
    return pd.DataFrame(records, columns=["method", "against", groups.name, "n", *Estimate.columns(*columns)])


def by_method(table: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Sort a table into this order of its methods, keeping the order of each one's rows."""
    return table.sort_values("method", key=lambda names: names.map(methods.index), kind="stable", ignore_index=True)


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
