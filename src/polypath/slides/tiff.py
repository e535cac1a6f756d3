"""TIFF files (Aperio, OME and plain): which pages are the slide, and what the header says of its scale."""

import logging
import math
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from polypath.slides.pyramid import UnreadableError, downsample_of
from polypath.slides.scale import refuse_absurd_size
from polypath.slides.tiles import TiledLevel

LARGEST_TILE = 4096 * 4096
LARGEST_PHOTOGRAPH = 16_000_000  # pixels; a further picture beyond this is no label, but another scan
_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "micron": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_RESOLUTION_MICRONS = {
    RESUNIT.INCH: 25_400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}

# Its complaints quote the header, which may name the patient.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def is_tiff(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a TIFF or a BigTIFF."""
    return start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Tiff:
    """An open TIFF file, with its pages sorted into levels."""

    def __init__(self, file: Path | IO[bytes], resources: ExitStack) -> None:
        self._resources = resources
        self._tiff = resources.enter_context(TiffFile(file, name="slide"))
        self._levels = _levels(_pages(self._tiff))
        self.base = self._levels[0]  # one page, or one a colour

    @property
    def has_plain_tiles(self) -> bool:
        """Whether the pixels are in tiles of 8-bit RGB, which can be read where they lie."""
        return _has_plain_tiles(self.base)

    @property
    def is_jpeg(self) -> bool:
        """Whether every level is JPEG."""
        return all(pages[0].compression == COMPRESSION.JPEG for pages in self._levels)

    @property
    def mpp(self) -> tuple[float, float] | None:
        """The pixel size in the description if there is one, since resolution tags are often a writer's default."""
        description = self._tiff.pages.first.description
        if aperio := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+(?:[eE]-?\d+)?)", description):
            return (float(aperio[1].replace(",", ".")),) * 2
        return _ome_mpp(description, self.base[0]) or _resolution_mpp(description, self.base[0])

    def levels(self) -> list[TiledLevel]:
        """The levels, ready to read."""
        lock = threading.Lock()
        levels: list[TiledLevel] = []
        for pages in self._levels:
            downsample = downsample_of(_size(pages[0]), _size(self.base[0]))
            levels.append(TiledLevel(pages, downsample, lock, levels[-1] if levels else None))
            self._resources.callback(levels[-1].forget)
        return levels


def _pages(tiff: TiffFile) -> list[TiffPage]:
    tiff.pages.useframes = False
    pages = [page.aspage() for page in tiff.pages]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not pages or tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise EOFError("it ends before its last page")
    return pages + [child.aspage() for page in pages for child in page.pages or ()]


def _levels(pages: Sequence[TiffPage]) -> list[list[TiffPage]]:
    """The largest picture, then its reduced copies; labels, thumbnails and masks are left out."""
    by_size: dict[tuple[int, int], list[TiffPage]] = defaultdict(list)
    for page in pages:
        if not page.is_mask:
            by_size[_size(page)].append(page)
    base, *others = (_planes(by_size[size]) for size in sorted(by_size, key=math.prod, reverse=True))
    refuse_absurd_size(*_size(base[0]))
    samples = base[0].samplesperpixel
    scans = [group for group in others if not _is_copy(group[0], base[0]) and _area(group[0]) > LARGEST_PHOTOGRAPH]
    if scans or (len(base), samples) not in ((1, 1), (1, 2), (1, 3), (1, 4), (3, 1)):
        raise UnreadableError(
            "it holds several scans, channels or focal planes. Export each scan as one RGB picture in its own file."
        )
    copies = [group for group in others if _is_copy(group[0], base[0]) and _has_plain_tiles(group)]
    return [base, *copies]


def _planes(pages: list[TiffPage]) -> list[TiffPage]:
    """A thumbnail in strips may be the size of a level."""
    return [page for page in pages if page.is_tiled] or pages


def _is_copy(page: TiffPage, base: TiffPage) -> bool:
    downsample = max(_size(base)) / max(_size(page))
    return abs(min(_size(base)) / downsample - min(_size(page))) <= 2 and downsample > 1.1


def _has_plain_tiles(pages: Sequence[TiffPage]) -> bool:
    page = pages[0]
    if page.photometric == PHOTOMETRIC.YCBCR:
        is_rgb = len(pages) == 1 and page.compression == COMPRESSION.JPEG
    else:
        is_rgb = (page.photometric, len(pages)) in ((PHOTOMETRIC.RGB, 1), (PHOTOMETRIC.MINISBLACK, 3))
    is_8_bit = page.dtype == "uint8" and page.bitspersample == 8
    return is_rgb and is_8_bit and page.is_tiled and page.tilewidth * page.tilelength <= LARGEST_TILE


def _ome_mpp(description: str, base: TiffPage) -> tuple[float, float] | None:
    if "<OME" not in description and ":OME" not in description:
        return None
    for element in ElementTree.fromstring(description).iterfind(".//{*}Pixels"):
        stated = element.attrib
        if stated.get("SizeX") == str(base.imagewidth) and {"PhysicalSizeX", "PhysicalSizeY"} <= stated.keys():
            across, down = (
                float(stated[name]) * _MICRONS.get(stated.get(f"{name}Unit", "µm"), 0)
                for name in ("PhysicalSizeX", "PhysicalSizeY")
            )
            return across, down
    return None


def _resolution_mpp(description: str, base: TiffPage) -> tuple[float, float] | None:
    microns = _RESOLUTION_MICRONS.get(RESUNIT(base.resolutionunit))
    if description.startswith("ImageJ") and (unit := re.search(r"^unit=(.+)$", description, re.MULTILINE)):
        microns = _MICRONS.get(unit[1].replace("\\u00B5", "µ"))
    across, down = (base.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    if not (microns and all(across) and all(down)):
        return None
    return microns * across[1] / across[0], microns * down[1] / down[0]


def _size(page: TiffPage) -> tuple[int, int]:
    return page.imagewidth, page.imagelength


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength
