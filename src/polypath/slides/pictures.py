"""Pictures that can only be decoded from the top (PNG, JPEG, TIFF in strips), copied once into tiles by libvips."""

import functools
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pyvips
from tifffile import COMPRESSION

from polypath.slides.pyramid import GLASS, Box, Level, Pixels, Pyramid, UnreadableError
from polypath.slides.tiff import Tiff

LARGEST_PICTURE = 2_000_000_000  # pixels; the copy takes three bytes of temporary disk for each

pyvips.cache_set_max(0)  # its cache would hold files open, and miss that one was replaced
logging.getLogger("pyvips").setLevel(logging.CRITICAL)  # its complaints may quote the header


def is_picture(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a PNG or a JPEG."""
    return start.startswith((b"\x89PNG", b"\xff\xd8\xff"))


def open_picture(path: Path, resources: ExitStack) -> Pyramid:
    """Open a PNG or JPEG file."""
    load = functools.partial(_load, path, fail_on="warning")
    picture = load()
    # libvips gives 72 dpi, to within PNG's rounding, where the file gives nothing.
    is_stated = picture.get_typeof("resolution-unit") or picture.xres not in (1, 2.834, 72 / 25.4)
    mpp = (1000 / picture.xres, 1000 / picture.yres) if is_stated and picture.xres and picture.yres else None
    return Pyramid([_CopiedLevel(load, resources)], mpp)


def open_strips(path: Path, tiff: Tiff, resources: ExitStack) -> Pyramid:
    """Open a TIFF file that is not in plain tiles."""

    def load() -> pyvips.Image:
        # Damaged JPEG is only a warning; but so is a harmless tag that libtiff does not know.
        fail_on = "warning" if COMPRESSION.JPEG in tiff.compressions else "error"
        first, *others = (_load(path, page=page.index, fail_on=fail_on, unlimited=True) for page in tiff.base)
        if not others:
            return first
        return first.bandjoin(others).copy(interpretation="rgb16" if first.format == "ushort" else "srgb")

    return Pyramid([_CopiedLevel(load, resources)], tiff.mpp)


def _load(path: Path, **options: object) -> pyvips.Image:
    source = pyvips.Source.new_from_file(os.fsencode(path))  # a plain name could be taken for options: a[1].png
    return pyvips.Image.new_from_source(source, "", access="sequential", **options)


class _CopiedLevel:
    """Makes its copy at the first read, so that opening and refusing a file are quick."""

    def __init__(self, load: Callable[[], pyvips.Image], resources: ExitStack) -> None:
        self._load, self._lock = load, threading.Lock()
        self._resources = resources.enter_context(ExitStack())
        self._copy: Level | None = None
        picture = load()
        self.width, self.height = picture.width, picture.height
        self.downsample = 1.0
        self.shrinks = [1]
        if self.width * self.height > LARGEST_PICTURE:
            raise UnreadableError(
                f"it claims {self.width:,} x {self.height:,} px, and a picture that is not in 8-bit RGB tiles may have "
                f"{LARGEST_PICTURE:,} at most. If the size is true, save it as a tiled TIFF."
            )
        if picture.bands < 3:
            raise UnreadableError("it has no colour, so it is not a brightfield scan of a stain. Use the RGB scan.")

    def read(self, box: Box, shrink: int) -> Pixels:
        with self._lock:
            self._copy = self._copy or self._make_copy()
        return self._copy.read(box, shrink)

    def _make_copy(self) -> Level:
        if (needed := 3 * self.width * self.height) > shutil.disk_usage(tempfile.gettempdir()).free:
            raise UnreadableError(
                f"reading it takes {needed / 1e9:.1f} GB of temporary disk. Free some, or set TMPDIR."
            )
        picture = self._load().colourspace("srgb")
        if picture.hasalpha():
            picture = picture.flatten(background=GLASS)
        # The file has no name, so no pixels outlive the process, even one that is killed.
        file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        target = pyvips.Target.new_to_descriptor(file.fileno())
        picture.tiffsave_target(target, tile=True, tile_width=256, tile_height=256, bigtiff=True, keep="none")
        file.seek(0)
        return Tiff(file, self._resources).levels()[0]
