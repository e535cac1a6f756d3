"""The figures of a reader study. Methods and raters are named on rows, so that any number of them fits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from polypath.metrics.text import MEASURES
from polypath.pages.document import GREY, PAGE_INCHES, PALETTE, Document, shortened, with_intervals
from polypath.web.analysis.ratings import SCORES
from polypath.web.analysis.statistics import OUTCOMES, PREFERENCES
from polypath.web.study.store import ORIGINAL

# Blue is good for the method and orange is bad, in both kinds of bar.
_PREFERENCE_COLOURS = dict(
    zip(PREFERENCES, ("#08519C", "#4A98C9", "#B5D4E9", "#FDD0A2", "#D55E00", "#555555"), strict=True)
)
_OUTCOME_COLOURS = dict(zip(OUTCOMES, ("#555555", "#A63603", "#F0802F", "#FDD0A2", "#B5D4E9", "#08519C"), strict=True))
_DARK = {"#08519C", "#D55E00", "#555555", "#A63603"}
_ROW_INCHES = 0.21


def draw_means(document: Document, name: str, caption: str, means: pd.DataFrame) -> None:
    """Draw each row of `mean_ratings` as a point with its interval."""
    places = _places(means["group"])
    with document.figure(name, caption, height=0.7 + _ROW_INCHES * (places[-1] + 1)) as (_, axes):
        colours = [GREY if method == ORIGINAL else PALETTE[0] for method in means["method"]]
        axes.hlines(places, means["mean_low"], means["mean_high"], colors=colours, linewidth=1.6)
        axes.scatter(means["mean"], places, c=colours, s=24, zorder=3, clip_on=False)
        axes.set(xlim=(SCORES[0], SCORES[-1]), xticks=SCORES, xlabel="Mean rating")
        axes.grid(axis="x")
        _name_rows(axes, places, means)
        _column(axes, places, 10, "", with_intervals(means, "mean", ".2f"))


def draw_preferences(document: Document, name: str, caption: str, rows: pd.DataFrame) -> None:
    """Draw one method's rows of `preferences` as bars, with "at least as good" both ways beside them."""
    places = _places(rows["by"])
    with document.figure(name, caption, height=1.5 + _ROW_INCHES * (places[-1] + 1)) as (figure, axes):
        figure.legend(handles=_bars(axes, places, rows, _PREFERENCE_COLOURS), loc="outside lower center", ncols=3)
        _label(axes, places, [f"{shortened(group)} ({parts})" for group, parts in rows[["group", "parts"]].values])
        figure.suptitle(f"{shortened(rows['method'].iloc[0], 60)} against the original", weight="bold", size=9)
        for points, way in (10, "strict"), (98, "lenient"):
            _column(axes, places, points, way.capitalize(), with_intervals(rows, way, ".0%"))


def draw_distributions(document: Document, name: str, caption: str, counts: pd.DataFrame) -> None:
    """Draw each row of `distributions` as a bar."""
    places = _places(counts["group"])
    colours = {key: colour for key, colour in _OUTCOME_COLOURS.items() if key != "declined" or counts[key].any()}
    with document.figure(name, caption, height=0.9 + _ROW_INCHES * (places[-1] + 1)) as (figure, axes):
        figure.legend(handles=_bars(axes, places, counts, colours), loc="outside lower center", ncols=len(colours))
        _name_rows(axes, places, counts)


def draw_confusions(
    document: Document, name: str, caption: str, raters: Sequence[str], matrices: Mapping[str, NDArray[np.int64]]
) -> None:
    """Draw one pair of raters' confusion matrix for each method."""
    columns = min(len(matrices), 4)
    rows, inches = -(-len(matrices) // columns), PAGE_INCHES / 4
    size: dict[str, Any] = {"width": inches * columns, "height": 1.15 * inches * rows}
    with document.figure(name, caption, rows, columns, squeeze=False, **size) as (_, grid):
        for axes in grid.flat[len(matrices) :]:
            axes.remove()
        for axes, (method, counts) in zip(grid.flat, matrices.items(), strict=False):
            edges, most = np.arange(len(SCORES) + 1) + 0.5, max(counts.max(), 1)
            axes.pcolormesh(edges, edges, counts, cmap="Blues", vmin=0, vmax=most)
            for row, column in np.argwhere(counts):
                colour = "white" if counts[row, column] > 0.55 * most else "black"
                axes.text(column + 1, row + 1, counts[row, column], ha="center", va="center", color=colour, size=7)
            axes.set(title=shortened(method, 20), xticks=SCORES, yticks=SCORES, aspect=1)
            axes.set(ylabel=shortened(raters[0], 20), xlabel=shortened(raters[1], 20))


def draw_text_scores(document: Document, name: str, caption: str, scores: pd.DataFrame) -> None:
    """Draw a box of each text score for each rating."""
    measures = [measure for measure in MEASURES if measure in scores]
    width = PAGE_INCHES / 2 * len(measures)
    with document.figure(name, caption, 1, len(measures), width=width, squeeze=False) as (_, grid):
        for axes, measure in zip(grid.flat, measures, strict=True):
            boxes = [scores.loc[scores["score"] == score, measure] for score in SCORES]
            axes.boxplot(
                boxes,
                tick_labels=[f"{score}\nn = {len(box)}" for score, box in zip(SCORES, boxes, strict=True)],
                patch_artist=True,
                boxprops={"facecolor": "#B5D4E9"},
                medianprops={"color": "black", "linewidth": 1.6},
                flierprops={"markersize": 2.5},
            )
            axes.set(xlabel="Rating", ylabel=MEASURES[measure], ylim=(-0.03, 1.03))
            axes.grid(axis="y")


def _places(blocks: pd.Series) -> NDArray[np.float64]:
    """Give each row's position, with a gap wherever a new block starts."""
    return np.asarray(np.arange(len(blocks)) + 0.6 * ((blocks != blocks.shift()).cumsum() - 1), np.float64)


def _label(axes: Axes, places: NDArray[np.float64], labels: Sequence[str]) -> None:
    axes.set_yticks(places, labels)
    axes.set_ylim(places[-1] + 0.7, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _name_rows(axes: Axes, places: NDArray[np.float64], rows: pd.DataFrame) -> None:
    """Name each row's method and, further left, each block's severity or rater."""
    _label(axes, places, [shortened(method) for method in rows["method"]])
    if (rows["by"] != "all").any():
        middles = pd.Series(places).groupby(rows["group"].to_numpy()).mean()
        outer = axes.secondary_yaxis("left")
        outer.set_yticks(middles, [shortened(group) for group in middles.index], weight="bold")
        outer.tick_params(
            length=0, pad=14 + max(label.get_window_extent().width for label in axes.get_yticklabels()) * 0.72
        )
        outer.spines["left"].set_visible(False)


def _bars(axes: Axes, places: NDArray[np.float64], counts: pd.DataFrame, colours: Mapping[str, str]) -> list[Patch]:
    """Stack the columns that `colours` names to 100%, and give the legend's entries."""
    shares = counts[list(colours)].div(counts[list(colours)].sum(axis=1), axis=0).fillna(0)
    starts = shares.cumsum(axis=1) - shares
    for key, colour in colours.items():
        axes.barh(places, shares[key], 0.82, starts[key], color=colour, edgecolor="white", linewidth=0.4)
        for place, start, share in zip(places, starts[key], shares[key], strict=True):
            if share >= 0.06:
                ink = "white" if colour in _DARK else "black"
                axes.text(
                    start + share / 2, place, f"{100 * share:.0f}", ha="center", va="center_baseline", color=ink, size=7
                )
    axes.set(xlim=(0, 1), xlabel="Share of reads")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return [Patch(color=colour, label=key) for key, colour in colours.items()]


def _column(axes: Axes, places: NDArray[np.float64], points: float, title: str, cells: Sequence[str]) -> None:
    """Write figures beside the rows, starting this many points to the right of the plot."""
    beside: dict[str, Any] = {"xytext": (points, 0), "textcoords": "offset points", "va": "center_baseline"}
    for place, cell in zip([-1.1, *places], [title, *cells], strict=True):
        axes.annotate(cell, (1, place), xycoords=axes.get_yaxis_transform(), weight=700 if place < 0 else 400, **beside)
