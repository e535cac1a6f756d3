"""The `polypath` command. Commands import their work when called, so that `--help` is quick."""

import logging
import sys

import typer

from polypath.cli import cohort, evaluation, features, model, slides, web
from polypath.errors import PolyPathError
from polypath.progress import console

app = typer.Typer(
    help="Draft a pathology diagnosis from all the slides of a specimen. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(model.demo)
app.command()(slides.inspect)
app.command()(cohort.cohort)
app.command()(cohort.split)
app.command()(features.embed)
app.command()(model.train)
app.command()(model.report)
app.command()(evaluation.predict)
app.command()(evaluation.evaluate)
app.command()(evaluation.experiment)
app.command()(web.view)
app.add_typer(web.study, name="study")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main() -> None:
    """Run the command line; a fault that the user can mend ends in a message, not a traceback."""
    logger = logging.getLogger("polypath")
    logger.addHandler(_Messages())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app()
    except (PolyPathError, OSError) as error:
        console.print(f"error: {error}")
        sys.exit(1)
