"""`polypath study analyze`."""

from pathlib import Path
from typing import Annotated

import typer


def analyze(
    source: Annotated[Path, typer.Argument(metavar="STUDY|RATINGS", help="A study, or a table of ratings.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the report, tables and figures go.")],
) -> None:
    """Write a study's report: mean ratings, tests, preferences against the original, and agreement."""
    from polypath.web.analysis.report import analyze_study

    analysis = analyze_study(source, out)
    print(analysis.summary.to_string(index=False))
    print(f"\nReport: {analysis.report}")
