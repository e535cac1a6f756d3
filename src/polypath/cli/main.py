"""The `polypath` command. Commands import their work when called, so that `--help` is quick."""

import atexit
import gc
import logging
import re
import sys
from typing import Annotated

import typer

from polypath import __version__
from polypath.cli import cohort, evaluation, features, model, slides, web
from polypath.errors import PolyPathError
from polypath.progress import console

app = typer.Typer(
    help="Draft a pathology diagnosis from all the slides of a specimen. For research only.",
    epilog="Start with `polypath demo`. `polypath COMMAND --help` gives a command's options.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    model.demo,
    slides.inspect,
    cohort.cohort,
    cohort.split,
    features.embed,
    model.train,
    model.report,
    evaluation.predict,
    evaluation.evaluate,
    evaluation.experiment,
    web.view,
):
    # The whole first sentence, which Typer would cut short to fit one line.
    app.command(short_help=re.split(r"(?<=\.)\s", command.__doc__ or "")[0])(command)
app.add_typer(web.study, name="study")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"polypath {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Hold the options that belong to no command."""


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main() -> None:
    """Run the command line; a fault that the user can mend ends in a message, not a traceback."""
    # Importing torch and transformers makes a million objects and little garbage: searching them is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("polypath")
    logger.addHandler(_Messages())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app()
    except (PolyPathError, OSError) as error:
        console.print(f"error: {_describe(error)}")
        sys.exit(1)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:  # whose own text begins "[Errno 2]"
        return f"{error.filename2 or error.filename}: {error.strerror}."
    return str(error)
