"""TIFF files (Aperio, OME and plain): which of their pages are the slide."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from polypath.slides.pyramid import DamageError, UnreadableError, downsample_of
from polypath.slides.scale import refuse_absurd_size
from polypath.slides.tiff_header import ome_images, stated_mpp
from polypath.slides.tiles import TiledLevel

LARGEST_TILE = 4096 * 4096
_SEVERAL = "it holds several scans, channels or focal planes. Export each scan as one RGB picture in its own file."

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its complaints quote the header, which may name the patient

Planes = list[TiffPage]  # one picture: a page, or a page for each colour


def is_tiff(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a TIFF or a BigTIFF."""
    return start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Tiff:
    """An open TIFF file, with its pages sorted into levels."""

    def __init__(self, file: Path | IO[bytes], resources: ExitStack) -> None:
        self._resources = resources
        tiff = resources.enter_context(TiffFile(file, name="slide"))
        self._levels = _levels(_scanned_pages(tiff))
        self.base = self._levels[0]
        self.mpp = stated_mpp(tiff.pages.first, self.base[0])
        self.has_plain_tiles = _has_plain_tiles(self.base)
        self.compressions = {planes[0].compression for planes in self._levels}

    def levels(self) -> list[TiledLevel]:
        """The levels of a file that has plain tiles, ready to read."""
        lock = threading.Lock()
        levels: list[TiledLevel] = []
        for planes in self._levels:
            downsample = downsample_of(_size(planes[0]), _size(self.base[0]))
            levels.append(TiledLevel(planes, downsample, lock, levels[-1] if levels else None))
            self._resources.callback(levels[-1].forget)
        return levels


def _scanned_pages(tiff: TiffFile) -> list[TiffPage]:
    """Every page but masks, thumbnails, and photographs of the label or the glass."""
    tiff.pages.useframes = False
    pages = [page.aspage() for page in tiff.pages]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not pages or tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise DamageError("it ends before its last page")
    if images := [image for image in ome_images(pages[0]) if not image.is_photograph]:
        scan, *others = sorted(images, key=lambda image: math.prod(image.size), reverse=True)
        if any(other.mpp == scan.mpp for other in others):
            raise UnreadableError(_SEVERAL)
        pages = [page for page in pages if _size(page) == scan.size]
    pages += [child.aspage() for page in pages for child in page.pages or ()]
    return [page for page in pages if (page.is_tiled or not pages[0].is_tiled) and not page.is_mask]


def _levels(pages: Sequence[TiffPage]) -> list[Planes]:
    """The largest picture, then its reduced copies."""
    pictures: dict[tuple[int, int], Planes] = defaultdict(list)
    for page in pages:
        pictures[_size(page)].append(page)
    full, *smaller = sorted(pictures, key=math.prod, reverse=True)
    refuse_absurd_size(*full)
    base = pictures[full]
    is_one_picture = len(base) == 1 or (len(base), base[0].samplesperpixel) == (3, 1)
    others = [size for size in smaller if not _is_copy(size, full) and not pictures[size][0].is_reduced]
    if not is_one_picture or any(math.prod(size) > math.prod(full) / 20 for size in others):
        raise UnreadableError(_SEVERAL)
    return [base, *(pictures[size] for size in smaller if _is_copy(size, full) and _has_plain_tiles(pictures[size]))]


def _is_copy(size: tuple[int, int], full: tuple[int, int]) -> bool:
    """Whether a picture has the shape of a reduced copy."""
    downsample = max(full) / max(size)
    return downsample > 1.3 and all(abs(whole / downsample - side) <= 2 for side, whole in zip(size, full, strict=True))


def _has_plain_tiles(planes: Planes) -> bool:
    """Whether the pixels are in tiles of 8-bit RGB, which can be read where they lie."""
    page = planes[0]
    if page.photometric == PHOTOMETRIC.YCBCR:
        is_rgb = len(planes) == 1 and page.compression == COMPRESSION.JPEG
    else:
        is_rgb = (page.photometric, len(planes)) in ((PHOTOMETRIC.RGB, 1), (PHOTOMETRIC.MINISBLACK, 3))
    is_8_bit = page.dtype == "uint8" and page.bitspersample == 8
    return is_rgb and is_8_bit and page.is_tiled and page.tilewidth * page.tilelength <= LARGEST_TILE


def _size(page: TiffPage) -> tuple[int, int]:
    return page.imagewidth, page.imagelength
