"""The tiles of a TIFF file, decoded straight from its bytes. This is the fast path: decoders release the GIL."""

import functools
import math
import threading
from collections.abc import Sequence

import cachetools
import numpy as np
import simplejpeg
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from polypath.slides.pyramid import GLASS, Box, DamageError, Pixels, on_glass
from polypath.slides.resampling import Edges, read_box

CACHE_BYTES = 128 << 20  # for all open slides; enough for the tiles that two rows of patches share
_START = b"\xff\xd8"
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"

_cache: "cachetools.LRUCache[tuple[TiledLevel, int, int, int], Pixels]" = cachetools.LRUCache(CACHE_BYTES, np.size)
_cache_lock = threading.Lock()


class TiledLevel:
    """A level that is one tiled page, or three pages of one colour each."""

    def __init__(
        self, pages: Sequence[TiffPage], downsample: float, lock: threading.Lock, finer: "TiledLevel | None"
    ) -> None:
        page = self._page = pages[0]
        self.width, self.height, self.downsample = page.imagewidth, page.imagelength, downsample
        self._lock, self._finer = lock, finer
        self._is_jpeg = page.compression == COMPRESSION.JPEG
        # Aperio stores RGB with no marker to say so, which a decoder takes for YCbCr. A tile's own marker wins.
        colour = _ADOBE_RGB if page.photometric == PHOTOMETRIC.RGB else b""
        self._headers = [_START + colour + (each.jpegtables or b"")[2:-2] for each in pages]
        factors = (1, 2, 4, 8) if self._is_jpeg else (1,)
        self.shrinks = [n for n in factors if page.tilewidth % n == page.tilelength % n == 0]
        grid = -1, -(-self.height // page.tilelength), -(-self.width // page.tilewidth)
        if not page.dataoffsets or len(page.dataoffsets) % (grid[1] * grid[2]):
            raise DamageError(f"it claims {self.width:,} x {self.height:,} px, but has {len(page.dataoffsets):,} tiles")
        self._offsets = np.array([each.dataoffsets for each in pages], np.int64).reshape(grid)  # plane, row, column
        self._lengths = np.array([each.databytecounts for each in pages], np.int64).reshape(grid)
        self._stored = np.asarray(((self._lengths > 0) & (self._offsets > 0)).all(axis=0))
        if (self._offsets + self._lengths).max() > page.parent.filehandle.size:
            raise DamageError("it ends before its last tile")
        self._decode = functools.lru_cache(1)(self._decode_anew)  # blank glass is often one tile over and over

    def read(self, box: Box, shrink: int) -> Pixels:
        """Read a box that lies within the level, counted in the level's own pixels after shrinking."""
        across, down = self._page.tilewidth // shrink, self._page.tilelength // shrink
        pixels = np.empty((box.height, box.width, 3), np.uint8)
        for row in range(box.top // down, -(-box.bottom // down)):
            for column in range(box.left // across, -(-box.right // across)):
                tile = Box(column * across, row * down, (column + 1) * across, (row + 1) * down)
                part = tile.overlap(box) or tile
                if self._stored[row, column]:
                    # Only a tile that sticks out of the box will be wanted by the next read.
                    decode = self._tile if part == tile else self._cached
                    pixels[part.within(box)] = decode(row, column, shrink)[part.within(tile)]
                else:
                    pixels[part.within(box)] = self._missing(part, shrink)
        return pixels

    def forget(self) -> None:
        """Free the cached tiles."""
        self._decode.cache_clear()
        with _cache_lock:
            for key in [key for key in _cache if key[0] is self]:
                del _cache[key]

    @cachetools.cached(_cache, key=lambda *arguments: arguments, lock=_cache_lock)
    def _cached(self, row: int, column: int, shrink: int) -> Pixels:
        return self._tile(row, column, shrink)

    def _tile(self, row: int, column: int, shrink: int) -> Pixels:
        planes = [self._plane(plane, row, column, shrink) for plane in range(len(self._offsets))]
        tile = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        is_alpha = tile.shape[2] == 4 and self._page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,)
        return on_glass(tile) if is_alpha else tile[..., :3]

    def _plane(self, plane: int, row: int, column: int, shrink: int) -> Pixels:
        file = self._page.parent.filehandle
        with self._lock:
            file.seek(self._offsets.item(plane, row, column))
            data = file.read(self._lengths.item(plane, row, column))
        return self._decode(data, plane, shrink)

    def _decode_anew(self, data: bytes, plane: int, shrink: int) -> Pixels:
        width, height = self._page.tilewidth // shrink, self._page.tilelength // shrink
        if not self._is_jpeg:
            return np.asarray(self._page.decode(data, 0)[0]).reshape(height, width, -1)
        colours, samples = ("RGB", 3) if len(self._offsets) == 1 else ("GRAY", 1)
        stream = self._headers[plane % len(self._headers)] + data.removeprefix(_START)
        # Strict, since libjpeg otherwise paints damage grey; the buffer caps what a damaged tile can claim.
        room = np.empty(width * height * samples, np.uint8)
        tile = simplejpeg.decode_jpeg(stream, colours, min_width=width, min_height=height, buffer=room, strict=True)
        return np.asarray(tile)

    def _missing(self, box: Box, shrink: int) -> Pixels | int:
        """Some scanners lose a coarse tile that has tissue under it; any other absent tile was never scanned."""
        step = self.downsample * shrink
        edges = box.left * step, box.top * step, box.right * step, box.bottom * step
        if self._finer and self._finer._holds_any(edges):
            return read_box([self._finer], Box.nearest(*edges), edges, box.width, box.height)
        return GLASS

    def _holds_any(self, edges: Edges) -> bool:
        """Whether this level or a finer one has a tile in a level-0 box."""
        left, top, right, bottom = (edge / self.downsample for edge in edges)
        rows = slice(int(top / self._page.tilelength), math.ceil(bottom / self._page.tilelength))
        columns = slice(int(left / self._page.tilewidth), math.ceil(right / self._page.tilewidth))
        return bool(self._stored[rows, columns].any() or (self._finer and self._finer._holds_any(edges)))
