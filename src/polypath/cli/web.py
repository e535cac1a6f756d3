"""`polypath view`, and `polypath study create`, `serve` and `analyze`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from polypath.web.defaults import COMMON_TISSUES, HOST, STUDY_PARTS, STUDY_PORT

log = logging.getLogger(__name__)

study = typer.Typer(help="Run a blinded reader study.", no_args_is_help=True, rich_markup_mode=None)

_Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="The address to listen on. The default admits this computer alone.")
]
_Port = Annotated[int, typer.Option(metavar="N", help="The port to listen on; 0 takes any free one.")]


def view(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="SLIDE...|DRAFT.json", help="Slides or folders, or what `report --json` printed."),
    ],
    mpp: Annotated[float | None, typer.Option(help="Microns a pixel, in place of what the header says.")] = None,
    host: _Host = HOST,
    port: _Port = 0,
) -> None:
    """Show slides in a browser, alone or beside a drafted finding."""
    from polypath.web import viewer

    viewer.view(inputs, mpp=mpp, host=host, port=port)


@study.command()
def create(
    cohort: Annotated[Path, typer.Argument(help="The cohort table, with findings and slide files.")],
    predictions: Annotated[list[Path], typer.Argument(help="Tables from `predict`. Every method in them is rated.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study's file, such as study.sqlite.")],
    rater: Annotated[list[str], typer.Option(metavar="NAME", help="A rater's name. Repeat it for each rater.")],
    parts: Annotated[int, typer.Option(metavar="N", help="How many parts to sample.")] = STUDY_PARTS,
    category: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Sample only P1, P2-5, P6-9 or P10+. Repeatable.")
    ] = None,
    common: Annotated[
        list[str], typer.Option(metavar="TISSUE", help="A tissue of those that fill half of the sample. Repeatable.")
    ] = list(COMMON_TISSUES),  # noqa: B006 - never changed
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed samples the same parts.")] = 0,
) -> None:
    """Sample parts into a study, with a link for each rater."""
    from polypath.web.study.creation import create_study
    from polypath.web.study.serving import print_links

    sampling = {"categories": category or (), "common": common}
    print_links(create_study(cohort, predictions, out, raters=rater, parts=parts, seed=seed, **sampling))
    log.info("The links work while this runs: polypath study serve %s", shlex.quote(str(out)))


@study.command()
def serve(
    file: Annotated[Path, typer.Argument(metavar="STUDY", help="The file that `study create` wrote.")],
    host: _Host = HOST,
    port: _Port = STUDY_PORT,
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The address of your TLS proxy, for the printed links.")
    ] = None,
) -> None:
    """Print a study's links, and serve it to its raters."""
    from polypath.web.study.serving import serve_study

    serve_study(file, host=host, port=port, url=url)


@study.command()
def analyze(
    source: Annotated[Path, typer.Argument(metavar="STUDY|RATINGS", help="A study, or a table of ratings.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the report, tables and figures go.")],
) -> None:
    """Write the report of a study's ratings."""
    from polypath.web.analysis.report import analyze_study

    analysis = analyze_study(source, out)
    print(analysis.summary.to_string(index=False))
    print(f"\nReport: {analysis.report}")
