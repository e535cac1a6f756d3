"""One self-contained HTML report of prose, tables and figures, with each table as CSV and each figure as SVG."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from polypath.cohort.tables import write_table
from polypath.files import write_text
from polypath.metrics.statistics import Estimate
from polypath.pages.templates import templates

# Okabe and Ito's colours, which readers who are colour-blind can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#C9B800", "#000000")
GREY = "#8A8A8A"
PAGE_INCHES = 7.0  # two columns of a journal

_OWN_FILE = re.compile(r'<span class="file">(tables/[\w-]+\.csv|figures/[\w-]+\.svg)</span>')
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's dollar signs are text
    "svg.hashsalt": "polypath",  # the same figure gives the same bytes
}


@dataclass
class _Section:
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)


class Document:
    """A report, built from top to bottom. All text is escaped. Tables and figures are numbered as they are added."""

    def __init__(self, title: str, subtitle: str) -> None:
        self._title, self._subtitle = title, subtitle
        self._sections = [_Section("")]
        self._tables: dict[str, pd.DataFrame] = {}
        self._figures: dict[str, str] = {}

    def section(self, title: str) -> None:
        """Start a section, which is listed in the contents."""
        self._sections.append(_Section(title))

    def prose(self, text: str, *, warning: bool = False) -> None:
        """Add a paragraph. A warning is set off in a box."""
        self._add(kind="prose", text=text, warning=warning)

    def table(
        self, name: str, shown: pd.DataFrame, caption: str, *, data: pd.DataFrame | None = None, most_rows: int = 200
    ) -> None:
        """Add a table, without its index. `tables/NAME.csv` holds all of `data`, or else all of what is shown."""
        self._tables[name] = shown if data is None else data
        rows = [[_cell(value) for value in row] for row in shown.head(most_rows).itertuples(index=False)]
        self._add(
            kind="table",
            name=name,
            number=len(self._tables),
            caption=caption,
            columns=[str(column) for column in shown.columns],
            numeric=[all(_is_number(row[column]) for row in rows) for column in range(shown.shape[1])],
            rows=rows,
            left_out=len(shown) - len(rows),
        )

    @contextmanager
    def figure(
        self,
        name: str,
        caption: str,
        rows: int = 1,
        columns: int = 1,
        *,
        width: float = PAGE_INCHES,
        height: float = 2.6,
        **subplots: Any,
    ) -> Iterator[tuple[Figure, Any]]:
        """Give a figure and its axes, as `plt.subplots` would, to draw on within the block. Sizes are in inches."""
        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=(width, height), layout="constrained")
            yield figure, figure.subplots(rows, columns, **subplots)
            drawing = io.StringIO()
            figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
        self._figures[name] = drawing.getvalue()
        self._add(
            kind="figure",
            name=name,
            number=len(self._figures),
            caption=caption,
            svg=base64.b64encode(drawing.getvalue().encode()).decode(),
            percent=round(100 * min(1, width / PAGE_INCHES)),
        )

    def write(self, folder: Path) -> Path:
        """Write `report.html`, `tables/` and `figures/` in a folder, and give the path of the report."""
        report = folder / "report.html"
        for name in _OWN_FILE.findall(report.read_text("utf-8", "replace")) if report.is_file() else ():
            (folder / name).unlink(missing_ok=True)  # an earlier report's table must not pass for this one's
        for name, table in self._tables.items():
            write_table(table, folder / "tables" / f"{name}.csv")
        for name, drawing in self._figures.items():
            write_text(folder / "figures" / f"{name}.svg", drawing)
        template = templates().get_template("pages/document.html")
        sections = [section for section in self._sections if section.blocks]
        write_text(report, template.render(title=self._title, subtitle=self._subtitle, sections=sections))
        return report

    def _add(self, **block: Any) -> None:
        self._sections[-1].blocks.append(block)


def with_intervals(table: pd.DataFrame, column: str, style: str = ".3f") -> list[str]:
    """Write each row's estimate as text."""
    return [Estimate(*row).text(style) for row in table[Estimate.columns(column)].to_numpy(float)]


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Write a table's column names as headings."""
    return table.rename(columns=lambda name: name[0].upper() + name[1:].replace("_", " "))


def shortened(name: str, longest: int = 26) -> str:
    """Fit a name into a figure. The middle is cut, since long names tend to differ at their ends."""
    return name if len(name) <= longest else f"{name[: longest // 2 - 1]}…{name[-longest // 2 :]}"


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _is_number(cell: str) -> bool:
    """Tell a figure, perhaps with its interval, from words: it is set flush right and never wrapped."""
    return cell == "n/a" or not any(character.isalpha() for character in cell)
