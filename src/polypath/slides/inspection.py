"""What PolyPath sees in slides, before any model is involved."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from polypath.errors import SlideError
from polypath.files import StrPath
from polypath.progress import progress
from polypath.slides.discovery import OVERLAY_SUFFIX, find_slides
from polypath.slides.names import short_names
from polypath.slides.overlay import write_overlay
from polypath.slides.patches import find_patches
from polypath.slides.slide import open_slide

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inspection:
    """One slide's scale and patches or, if it was refused, the `error`."""

    slide: Path
    mpp: float | None = None
    patches: int | None = None
    width: int | None = None  # level 0
    height: int | None = None
    overlay: Path | None = None
    error: str | None = None


def inspect(
    slides: StrPath | Iterable[StrPath],
    mpp: float | None = None,
    overlay: StrPath | None = None,
    regions: StrPath | None = None,
) -> list[Inspection]:
    """Inspect slide files, and the slides in folders. One bad slide never stops the others.

    `mpp` overrides the headers, `overlay` is a folder for pictures of what was kept, and `regions` is a QuPath GeoJSON
    file that replaces tissue detection for a single slide.
    """
    paths = find_slides(slides)
    if regions and len(paths) > 1:
        raise SlideError(
            f"{regions}: regions belong to one slide, and {len(paths)} were given. Inspect that one alone."
        )
    names = short_names(paths)
    pictures = [Path(overlay, names[path] + OVERLAY_SUFFIX) if overlay else None for path in paths]
    inspections = []
    with progress("Inspecting", len(paths)) as advance:
        for path, picture in zip(paths, pictures, strict=True):
            inspections.append(_inspect(path, mpp, picture, Path(regions) if regions else None))
            advance(1)
    return inspections


def _inspect(path: Path, mpp: float | None, picture: Path | None, regions: Path | None) -> Inspection:
    try:
        with open_slide(path, mpp) as slide:
            grid = find_patches(slide, regions)
            if picture:
                write_overlay(picture, slide, grid)
    except SlideError as error:
        return Inspection(path, error=str(error))
    if not len(grid.coords):
        log.warning("%s: no tissue was found.", path)
    return Inspection(path, slide.mpp, len(grid.coords), slide.width, slide.height, picture)
