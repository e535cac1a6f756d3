"""`polypath embed`."""

from pathlib import Path
from typing import Annotated

import typer

from polypath.errors import SlideError


def embed(
    slides: Annotated[list[Path], typer.Argument(help="A cohort table, folders or slide files.", readable=False)],
    features: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the features here, not in your cache.")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="small, pathology or medgemma.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="ID", help="A vision model's hub id or folder.")] = None,
    mpp: Annotated[float | None, typer.Option(help="Microns a pixel, in place of what the header says.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Faster on a CPU, but the features differ.")] = False,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Do share I of N, counting from 0.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or 'local'.")] = None,
) -> None:
    """Turn slides into feature files, and print where each one's is. Finished slides are skipped."""
    from polypath.features import batch

    embedded = batch.embed(slides, features, preset=preset, encoder=encoder, mpp=mpp, int8=int8, shard=shard, ray=ray)
    for source, file in embedded.files.items():
        print(f"{source.path}\t{file}")
    if failures := list(embedded.failures.values()):
        heading = f"{len(failures)} of {len(failures) + len(embedded.files)} slides have no features:"
        raise SlideError("\n  ".join([heading, *failures]))
