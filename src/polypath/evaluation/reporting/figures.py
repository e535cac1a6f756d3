"""Figures of scores with their intervals. A method has one colour and one marker in all of them."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from polypath.evaluation.methods.catalogue import CONTROLS, METHODS, family
from polypath.metrics.text import MEASURES
from polypath.pages.document import GREY, PALETTE, Document, shortened

MOST_GROUPS = 15
Styles = dict[str, dict[str, Any]]


def method_styles(methods: Sequence[str]) -> Styles:
    """Give each method a colour and a marker; ours keep theirs in every report. Controls are grey and hollow."""
    names = list(dict.fromkeys(map(family, methods)))
    ours = [name for name in METHODS if name not in CONTROLS]
    looks = list(zip(PALETTE, "osD^vPX*", strict=True))
    chosen = {name: look for name, look in zip(ours, looks, strict=False) if name in names}
    spare = cycle([*(look for look in looks if look not in chosen.values()), *zip(PALETTE, "<>hp<>hp", strict=True)])
    styles: Styles = {
        name: {"color": GREY, "marker": marker, "markerfacecolor": "white", "markeredgewidth": 0.8}
        for name, marker in zip(CONTROLS, "Dso", strict=True)
    }
    for name in (name for name in names if name not in CONTROLS):
        colour, marker = chosen.get(name) or next(spare)
        styles[name] = {"color": colour, "marker": marker, "markeredgewidth": 0.4}
    return {method: styles[family(method)] for method in methods}


def draw_by_group(
    document: Document,
    name: str,
    caption: str,
    table: pd.DataFrame,
    *,
    group: str,
    axis_title: str,
    measures: dict[str, str],
    styles: Styles,
) -> None:
    """Draw a panel for each measure, with the methods side by side within each group."""
    counts = table.groupby(group, sort=False)["n"].max()
    if len(counts) > MOST_GROUPS:
        counts = counts[counts.index.isin(counts.nlargest(MOST_GROUPS).index)]
        caption += f" The {MOST_GROUPS} largest groups are drawn."
    methods, places = table["method"].unique(), np.arange(len(counts))
    step = min(0.14, 0.76 / len(methods))
    names = [shortened(name) for name in counts.index]
    slanted = max(map(len, names)) * len(names) > 95
    height = 0.9 + 1.6 * len(measures) + 0.5 * slanted
    caption += " Bars are 95% intervals; the numbers above are the parts in each group."
    with document.figure(name, caption, len(measures), height=height, sharex=True, squeeze=False) as (figure, grid):
        for axes, (column, title) in zip(grid[:, 0], measures.items(), strict=True):
            handles = []
            for number, method in enumerate(methods):
                rows = table[table["method"] == method].set_index(group).reindex(counts.index)
                beside = places + (number - (len(methods) - 1) / 2) * step
                size = 4 if len(counts) * len(methods) < 70 else 3
                bars = axes.errorbar(beside, rows[column], _errors(rows, column), **_BARS, **styles[method], ms=size)
                handles.append(bars[0])
            for place in places[1::2]:
                axes.axvspan(place - 0.5, place + 0.5, color="#F3F4F6", linewidth=0, zorder=0)
            axes.set(ylabel=title, xlim=(-0.5, len(counts) - 0.5))
            axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            axes.grid(axis="y")
            axes.tick_params(axis="x", length=0)
        top = grid[0, 0].secondary_xaxis("top")
        top.set_xticks(places, [f"{n:,}" for n in counts], color="#555555", fontsize=7)
        top.tick_params(length=0)
        top.spines["top"].set_visible(False)
        axes.set_xticks(places, names, **(_SLANTED if slanted else {}))
        axes.set_xlabel(axis_title)
        figure.legend(handles, [shortened(name, 22) for name in methods], loc="outside upper center", ncols=5)


def draw_forest(
    document: Document,
    name: str,
    caption: str,
    panels: Sequence[tuple[str, pd.DataFrame, str]],
    *,
    rows: str,
    styles: Styles,
    scale: Literal["scores", "differences", "shares"] = "scores",
) -> None:
    """Draw a line for each method, in panels that are each an axis title, a summary and its column."""
    methods = list(dict.fromkeys(method for _, table, _ in panels for method in table[rows]))
    shape: dict[str, Any] = {"height": 0.65 + 0.2 * len(methods), "width": 7.0 if len(panels) > 1 else 4.2}
    shape["sharex"] = scale != "scores"
    caption += " Bars are 95% intervals."
    with document.figure(name, caption, 1, len(panels), **shape, sharey=True, squeeze=False) as (_, grid):
        for axes, (title, table, column) in zip(grid[0], panels, strict=True):
            _forest(axes, table.set_index(rows).reindex(methods), column, styles)
            axes.set_xlabel(title)
            if scale == "differences":
                axes.axvline(0, color="black", linewidth=0.7, zorder=1)
            elif scale == "shares":
                axes.set(xlim=(-0.04, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
        grid[0, 0].set_yticks(range(len(methods)), [shortened(method) for method in methods])
        grid[0, 0].set_ylim(len(methods) - 0.4, -0.6)


def titled(measures: Sequence[str], suffix: str = "") -> dict[str, str]:
    """Give the column and the title of each measure."""
    return {measure + suffix: MEASURES[measure] for measure in measures}


_BARS: dict[str, Any] = {"linestyle": "none", "elinewidth": 0.9}
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


def _forest(axes: Axes, table: pd.DataFrame, column: str, styles: Styles) -> None:
    for place, method in enumerate(table.index):
        row = table.loc[[method]]
        axes.errorbar(row[column], [place], xerr=_errors(row, column), **_BARS, **styles[method], ms=4.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)


def _errors(rows: pd.DataFrame, column: str) -> Any:
    means = rows[column].astype(float)
    return np.clip([means - rows[f"{column}_low"].astype(float), rows[f"{column}_high"].astype(float) - means], 0, None)
