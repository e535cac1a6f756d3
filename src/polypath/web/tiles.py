"""Slides as the JPEG pictures that a page asks for."""

import math
import weakref
from collections.abc import Iterable
from functools import lru_cache

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from polypath.cohort.parts import SlideSource
from polypath.errors import SlideError
from polypath.slides.slide import open_slide

TILE_PX = 512
PREVIEW_PX = 320  # the longest side of a thumbnail, and of a patch beside a statement
JPEG_QUALITY = 85
_OPEN_SLIDES = 64
_KEPT_PICTURES = 1024  # about 80 MB


class Pyramid:
    """One slide, cut into tiles. Level 0 is the full resolution, and each level halves the one before."""

    def __init__(self, source: SlideSource) -> None:
        self.slide = open_slide(source.path, source.mpp)
        # A pyramid may leave the cache while a thread still reads it, so the last user closes the file.
        weakref.finalize(self, self.slide.close)
        self.levels = ((max(self.slide.width, self.slide.height) - 1) // TILE_PX).bit_length() + 1

    def geometry(self) -> dict[str, object]:
        """All that a page learns of a slide."""
        size = {"width": self.slide.width, "height": self.slide.height, "scanned": self.slide.bounds}
        return {**size, "mpp": self.slide.mpp, "levels": self.levels, "tile": TILE_PX}

    def tile(self, level: int, column: int, row: int) -> NDArray[np.uint8] | None:
        """A tile's pixels, or None if there is no such tile."""
        if level >= self.levels:
            return None
        span = TILE_PX << level
        return self._square(column * span, row * span, span, TILE_PX)

    def patch(self, x: int, y: int, size: int) -> NDArray[np.uint8] | None:
        """A small picture of a level-0 square, or None if it lies outside the slide."""
        return self._square(x, y, size, PREVIEW_PX)

    def thumbnail(self) -> NDArray[np.uint8]:
        """A small picture of the whole slide."""
        return self.slide.thumbnail(PREVIEW_PX)

    def _square(self, x: int, y: int, span: int, pixels: int) -> NDArray[np.uint8] | None:
        width, height = min(span, self.slide.width - x), min(span, self.slide.height - y)
        if width <= 0 or height <= 0:
            return None
        return self.slide.read(x, y, width, height, math.ceil(width * pixels / span), math.ceil(height * pixels / span))


class Pictures:
    """The open slides and the latest pictures of one server, both bounded in number. Safe across threads."""

    def __init__(self, pyramid: type[Pyramid] = Pyramid) -> None:
        self.pyramid = lru_cache(_OPEN_SLIDES)(pyramid)
        self.jpeg = lru_cache(_KEPT_PICTURES)(self._jpeg)

    def _jpeg(self, source: SlideSource, kind: str, *where: int) -> bytes | None:
        pixels = getattr(self.pyramid(source), kind)(*where)
        return None if pixels is None else bytes(imagecodecs.jpeg8_encode(pixels, level=JPEG_QUALITY))


def unreadable(sources: Iterable[SlideSource]) -> dict[SlideSource, str]:
    """Find the slides that cannot be opened, each with the reason."""
    reasons = {}
    for source in sources:
        try:
            open_slide(source.path, source.mpp).close()
        except SlideError as error:
            reasons[source] = str(error)
    return reasons
