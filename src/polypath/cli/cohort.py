"""`polypath cohort` and `polypath split`."""

import logging
import random
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)

_PREVIEWED = 8
_LISTED = 30

Out = Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv, .tsv, .xlsx or .parquet.")]


def cohort(
    slides: Annotated[Path, typer.Argument(help="A folder of slides, or a table of them: case, part, slide.")],
    out: Out,
    reports: Annotated[
        Path | None, typer.Argument(help="A table of final diagnoses: case, text. Leave it out for new cases.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How slides are named, such as '{case}_{part}{block}'.")
    ] = None,
) -> None:
    """Pair slides with the parts of their reports, and write a cohort table."""
    from polypath.cohort.archive import build_cohort, describe
    from polypath.cohort.tables import counted, listing

    built = build_cohort(slides, reports, out=out, pattern=pattern)
    parts, omissions = built.parts, built.omissions
    for part in sorted(random.Random(0).sample(parts, min(len(parts), _PREVIEWED)), key=lambda part: part.row):
        names = [slide.path.name for slide in part.slides]
        lines = {
            "slides": ", ".join(names[:4] + ["..."] * (len(names) > 4)),
            "label": part.label,
            "finding": part.finding,
        }
        print(listing(part.name, [f"{name:8} {text}" for name, text in lines.items() if text]))
    cases, files = len({part.case for part in parts}), sum(len(part.slides) for part in parts)
    print(f"Wrote {out}: {counted(cases, 'case')}, {counted(len(parts), 'part')}, {counted(files, 'slide')}.")
    if omissions:
        title = f"{len(omissions):,} left out, all listed in {built.omissions_file}:"
        log.warning(listing(title, [describe(omission) for omission in omissions], _LISTED))
        raise typer.Exit(1)


def split(
    cohort: Annotated[Path, typer.Argument(help="A cohort table. Splits that it already gives are kept.")],
    out: Out,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep each value of this column, such as site, in one split.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same splits.")] = 0,
) -> None:
    """Split a cohort 70/20/10 by patient, and print the number of parts in each split."""
    from polypath.cohort import splits

    counts = splits.split_counts(splits.split(cohort, out, seed, by))
    counts.loc[len(counts)] = ["all", *counts.iloc[:, 1:].sum()]
    print(counts.to_string(index=False))
