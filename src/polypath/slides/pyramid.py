"""What every kind of slide file is turned into: levels of RGB pixels, and the scale that the header gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (height, width, 3), RGB
GLASS = 255  # what stands in for pixels that were never scanned


class UnreadableError(Exception):
    """Why a file cannot be used, and the remedy. `Slide` adds the file's name."""


class DamageError(Exception):
    """What is wrong with a damaged file, in words that do not quote its header."""


class Box(NamedTuple):
    """A rectangle of whole pixels; `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def nearest(cls, *edges: float) -> Self:
        """Round left, top, right and bottom each by itself, so that boxes which meet still meet."""
        left, top, right, bottom = map(round, edges)
        return cls(left, top, max(right, left + 1), max(bottom, top + 1))

    @property
    def width(self) -> int:
        """Pixels across."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """Pixels down."""
        return self.bottom - self.top

    def overlap(self, other: "Box") -> "Box | None":
        """What two boxes share, if anything."""
        box = Box(max(self[0], other[0]), max(self[1], other[1]), min(self[2], other[2]), min(self[3], other[3]))
        return box if box.width > 0 and box.height > 0 else None

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """This box's rows and columns in an array that covers `outer`."""
        return slice(self[1] - outer[1], self[3] - outer[1]), slice(self[0] - outer[0], self[2] - outer[0])


class Level(Protocol):
    """One resolution of a slide."""

    width: int
    height: int
    downsample: float  # level-0 pixels to one of its own
    shrinks: list[int]  # the factors by which it can shrink pixels while it decodes them

    def read(self, box: Box, shrink: int) -> Pixels:
        """Read a box that lies within the level, counted in the level's own pixels after shrinking."""


@dataclass(frozen=True)
class Pyramid:
    """An open file. Nothing else of its header is kept, so names and label photographs go no further."""

    levels: Sequence[Level]  # finest first
    mpp: tuple[float, float] | None  # across and down
    bounds: Box | None = None  # the scanned part of level 0


def glass(width: int, height: int) -> Pixels:
    """An empty picture."""
    return np.full((height, width, 3), GLASS, np.uint8)


def on_glass(rgba: Pixels) -> Pixels:
    """Show glass through transparent pixels."""
    rgb, alpha = rgba[..., :3], rgba[..., 3:]
    return (GLASS - (GLASS - rgb).astype(np.uint16) * alpha // 255).astype(np.uint8)


def downsample_of(size: tuple[int, int], base: tuple[int, int]) -> float:
    """A level's downsample: 4, not 4.0003, where its size is just a quarter of the base's, rounded."""
    ratio = max(base) / max(size)
    for whole in 2 ** round(math.log2(ratio)), round(ratio):
        if all(abs(full / whole - side) < 1 for side, full in zip(size, base, strict=True)):
            return float(whole)
    return ratio
