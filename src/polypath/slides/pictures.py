"""Pictures that can only be decoded from the top (PNG, JPEG, TIFF in strips), copied once into tiles by libvips."""

import functools
import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pyvips

from polypath.slides.pyramid import GLASS, Level, Pyramid, UnreadableError
from polypath.slides.tiff import Tiff

LARGEST_PICTURE = 2_000_000_000  # pixels; the copy takes three bytes of temporary disk for each

pyvips.cache_set_max(0)  # its cache goes by file name, so it would hold files open and miss that one was replaced
logging.getLogger("pyvips").setLevel(logging.CRITICAL)  # its complaints may quote the header


def is_picture(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a PNG or a JPEG."""
    return start.startswith((b"\x89PNG", b"\xff\xd8\xff"))


def open_picture(path: Path, resources: ExitStack) -> Pyramid:
    """Open a PNG or JPEG file."""
    source = pyvips.Source.new_from_file(os.fsencode(path))  # a plain name could be taken for options: a[1].png
    picture = pyvips.Image.new_from_source(source, "", access="sequential", fail_on="warning")
    # libvips gives 72 dpi, to within PNG's rounding, where the file gives nothing.
    is_stated = picture.get_typeof("resolution-unit") or picture.xres not in (1, 2.834, 72 / 25.4)
    mpp = (1000 / picture.xres, 1000 / picture.yres) if is_stated and picture.xres and picture.yres else None
    return Pyramid(_copy(picture, resources), mpp)


def copy_pages(path: Path, pages: Sequence[int], resources: ExitStack) -> Sequence[Level]:
    """Open the TIFF picture that is this page, or these three pages of one colour each."""
    planes = [pyvips.Image.tiffload(str(path), page=page, access="sequential", fail_on="error") for page in pages]
    picture = functools.reduce(pyvips.Image.bandjoin, planes)
    if len(planes) == 3:
        picture = picture.copy(interpretation="rgb16" if picture.format == "ushort" else "srgb")
    return _copy(picture, resources)


def _copy(picture: pyvips.Image, resources: ExitStack) -> Sequence[Level]:
    if picture.width * picture.height > LARGEST_PICTURE:
        raise UnreadableError(
            f"it claims {picture.width:,} x {picture.height:,} px, and a picture that is not in 8-bit RGB tiles may "
            f"have {LARGEST_PICTURE:,} at most. If the size is true, save it as a tiled TIFF."
        )
    if picture.bands < 3:
        raise UnreadableError("it has no colour, so it is not a brightfield scan of stained tissue. Use the RGB scan.")
    picture = picture.colourspace("srgb")
    if picture.hasalpha():
        picture = picture.flatten(background=GLASS)
    # The file has no name, so no pixels outlive the process, even one that is killed.
    file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    picture.tiffsave_target(
        pyvips.Target.new_to_descriptor(file.fileno()),
        tile=True,
        tile_width=256,
        tile_height=256,
        bigtiff=True,
        keep="none",
    )
    file.seek(0)
    return Tiff(file, resources).levels()
