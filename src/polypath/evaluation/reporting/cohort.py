"""The cohort's own tables and figures: the paper's Table 1 and Figures B.6, B.8 and B.9."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from polypath.cohort.parts import CATEGORIES, SPLITS, Part
from polypath.cohort.splits import split_counts
from polypath.evaluation.scoring import groups
from polypath.pages.document import PALETTE, Document

_MOST_TISSUES = 18  # colours that can be told apart


def add_cohort(document: Document, parts: Sequence[Part], patches: Sequence[int | None]) -> None:
    """Describe a cohort. `patches` counts each part's patches, and is None for a part that lost a slide."""
    table = pd.DataFrame(
        {
            "split": [part.split for part in parts],
            "slides": [len(part.slides) for part in parts],
            "tissue": [part.tissue for part in parts],
            "patches": pd.Series(patches, dtype=float),
        }
    )
    table["category"] = groups.by_category(table["slides"])
    document.section("The cohort")
    counts = split_counts(parts)
    document.table(
        "cohort", counts.rename(columns=str.capitalize), "Parts in each split (the paper's Table 1).", data=counts
    )
    _slides_by_split(document, table)
    _training_sizes(document, table[table["split"] == "train"])
    _tissues(document, table)


def _slides_by_split(document: Document, table: pd.DataFrame) -> None:
    multi = table[table["slides"] > 1]
    categories = [name for name in CATEGORIES if (multi["category"] == name).any()]
    if not categories:
        return
    caption = "Slides per part in each multi-slide category and split (the paper's Figure B.6)."
    size: dict[str, Any] = {"height": 3.9, "width": 0.7 + 2.1 * len(categories)}
    with document.figure("cohort_slides", caption, 3, len(categories), **size, sharex="col", squeeze=False) as (
        _,
        grid,
    ):
        for row, split in zip(grid, SPLITS, strict=True):
            row[0].set_ylabel(f"{split.capitalize()} parts")
            for axes, name in zip(row, categories, strict=True):
                counts = multi.loc[(multi["split"] == split) & (multi["category"] == name), "slides"].value_counts()
                axes.bar(counts.index, counts, color=PALETTE[0])
                axes.set_ylim(0, None if len(counts) else 1)
                for axis in axes.xaxis, axes.yaxis:
                    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        for top, bottom, name in zip(grid[0], grid[-1], categories, strict=True):
            top.set_title(name)
            bottom.set_xlabel("Slides in the part")
        grid[0, 0].figure.align_ylabels()


def _training_sizes(document: Document, training: pd.DataFrame) -> None:
    patches = training.loc[training["patches"] > 0, "patches"]
    if patches.empty:
        return
    median, high, most = np.percentile(patches, [50, 95, 100])
    caption = (
        f"Slides and patches per training part (the paper's Figure B.8). The median part has {median:,.0f} patches, "
        f"the 95th percentile {high:,.0f} and the largest {most:,.0f}."
    )
    with document.figure("cohort_sizes", caption, 1, 2, height=2.3) as (_, (left, right)):
        counts = training["slides"].value_counts()
        left.bar(counts.index, counts, color=PALETTE[0], log=True)
        left.set(xlabel="Slides in the part", ylabel="Parts", ylim=(0.6, None))
        left.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        _plain_ticks(left.yaxis, counts.max())
        # Edges lie between whole numbers, and heights are per unit of width on the page, so no bin looks starved.
        edges = np.unique(np.geomspace(patches.min(), most + 1, 24).round()) - 0.5
        widths = np.diff(np.log(edges))
        heights = np.histogram(patches, edges)[0] / widths * np.log(2)
        right.stairs(heights, edges, fill=True, color=PALETTE[0])
        right.set(xlabel="Patches in the part", ylabel="Parts per doubling of patches", xscale="log")
        _plain_ticks(right.xaxis, most / patches.min())


def _tissues(document: Document, table: pd.DataFrame) -> None:
    if table["tissue"].nunique() < 2:
        return
    counts = table.groupby(["category", "split", "tissue"], observed=True).size().rename("parts").reset_index()
    # As in the paper, a tissue is rare or not within each bar: resections are few, yet fill P10+.
    bar = table.groupby(["category", "split"], observed=True).transform("size")
    shares = table.groupby(["category", "split", "tissue"], observed=True).transform("size") / bar
    common = (shares > groups.RARE_SHARE) & ~table["tissue"].isin(["", groups.OTHER])
    largest = shares[common].groupby(table["tissue"]).max().nlargest(_MOST_TISSUES)
    names = [name for name in table["tissue"].value_counts().index if name in largest]
    drawn = table.assign(tissue=table["tissue"].where(common, groups.OTHER))
    categories = [name for name in CATEGORIES if (table["category"] == name).any()]
    caption = "Tissues in each category and split (the paper's Figure B.9). The numbers above the bars are parts."
    with document.figure("cohort_tissues", caption, 1, len(categories), height=3.2, sharey=True, squeeze=False) as made:
        figure, grid = made
        for axes, name in zip(grid[0], categories, strict=True):
            bars = _stack(axes, drawn[drawn["category"] == name], names)
            axes.set_title(name, pad=12)
        grid[0, 0].set_ylabel("Share of parts (%)")
        figure.legend(bars[::-1], [name[:30] for name in [*names, groups.OTHER]][::-1], loc="outside right center")
    shown = _counts(table, names).rename(columns=str.capitalize).reset_index(names="Tissue")
    document.table("cohort_tissues", shown, "Parts of each tissue. The CSV file has all, by category.", data=counts)


def _counts(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    tissues = table["tissue"].where(table["tissue"].isin(names), groups.OTHER)
    return pd.crosstab(tissues, table["split"]).reindex([*names, groups.OTHER], columns=SPLITS, fill_value=0)


def _stack(axes: Axes, table: pd.DataFrame, names: list[str]) -> list[Any]:
    counts = _counts(table, names)
    shares = 100 * counts / counts.sum().clip(lower=1)
    hues = [number for number in (*range(0, 20, 2), *range(1, 20, 2)) if number not in (14, 15)]  # grey is "other"
    colours = [*map(colormaps["tab20"], hues[: len(names)]), "#CCCCCC"]
    style: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.3}
    bars = [
        axes.bar(["train", "val.", "test"], share, bottom=top - share, color=colour, **style)
        for share, top, colour in zip(shares.to_numpy(), shares.cumsum().to_numpy(), colours, strict=True)
    ]
    for place, total in enumerate(counts.sum()):
        axes.text(place, 101, f"{total:,}", ha="center", va="bottom", fontsize=7, color="#555555")
    axes.set_ylim(0, 100)
    return bars


def _plain_ticks(axis: Any, span: float) -> None:
    """Label a logarithmic axis with plain numbers."""
    axis.set_major_locator(LogLocator(subs=(1,) if span > 300 else (1, 2, 5)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())
