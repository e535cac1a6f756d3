"""Reading any box of a pyramid at any size, as the average of the pixels that each output pixel covers."""

import math
import threading
from collections.abc import Sequence

import cv2
import numpy as np

from polypath.slides.pyramid import Box, Level, Pixels, glass

COARSER = 1.08  # a level may be this much coarser than asked: a 40X scan at 0.265 µm/px has one at 1.06
BLOCK = 8_000_000  # the most pixels that are decoded at once
OVERVIEW = 40_000_000  # the most pixels in a level that is made in memory; enough to find tissue in

Edges = tuple[float, float, float, float]  # left, top, right, bottom


def resample(pixels: Pixels, width: int, height: int) -> Pixels:
    """Area-average a picture to another size."""
    if pixels.shape[:2] == (height, width):
        return pixels
    across, down = pixels.shape[1] / width, pixels.shape[0] / height
    whole = max(round(across), 1)
    if max(across, down) < 1 or max(abs(across / whole - 1), abs(down / whole - 1)) < 0.02:
        # This near a whole factor, a slight stretch and then plain blocks give the same average, several times faster.
        pixels = np.asarray(cv2.resize(pixels, (width * whole, height * whole), interpolation=cv2.INTER_LINEAR))
    return (
        pixels
        if pixels.shape[:2] == (height, width)
        else np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
    )


def read_box(levels: Sequence[Level], bounds: Box, edges: Edges, width: int, height: int) -> Pixels:
    """Read a level-0 box from the coarsest level that has the detail. Outside `bounds` is glass, and is not read."""
    left, top, right, bottom = edges
    wanted = min((right - left) / width, (bottom - top) / height)
    level = [levels[0], *(level for level in levels if level.downsample <= wanted * COARSER)][-1]
    shrink = _shrink(level, edges, wanted)
    step = level.downsample * shrink
    box = Box.nearest(*(edge / step for edge in edges))
    extent = Box(0, 0, -(-level.width // shrink), -(-level.height // shrink))
    scanned = Box.nearest(*(edge / step for edge in bounds)).overlap(extent)
    inside = scanned and box.overlap(scanned)
    if not inside:
        return glass(width, height)
    if box.width * box.height > BLOCK and width * height > 1:
        return _read_halves(levels, bounds, edges, width, height)
    pixels = level.read(inside, shrink)
    if inside != box:
        pixels, part = glass(box.width, box.height), pixels
        pixels[inside.within(box)] = part
    return resample(pixels, width, height)


def with_overview(levels: Sequence[Level], bounds: Box) -> Sequence[Level]:
    """Add a coarse level to a pyramid that stops short, so that low-power reads cost one pass in all."""
    last = levels[-1]
    excess = last.width * last.height / OVERVIEW
    return [*levels, _Overview(levels, bounds, 2 ** math.ceil(math.log(excess, 4)))] if excess > 2 else levels


def _shrink(level: Level, edges: Edges, wanted: float) -> int:
    """Shrink while decoding if the blocks nest in the output's pixels, or are too small to blur them."""
    for shrink in reversed(level.shrinks):
        step = level.downsample * shrink
        if wanted >= 4 * step or all(length % step == 0 for length in (*edges, wanted)):
            return shrink
    return 1


def _read_halves(levels: Sequence[Level], bounds: Box, edges: Edges, width: int, height: int) -> Pixels:
    left, top, right, bottom = edges
    if width > height:
        half = width // 2
        middle = left + (right - left) * half / width
        halves = ((left, top, middle, bottom), half, height), ((middle, top, right, bottom), width - half, height)
    else:
        half = height // 2
        middle = top + (bottom - top) * half / height
        halves = ((left, top, right, middle), width, half), ((left, middle, right, bottom), width, height - half)
    return np.concatenate([read_box(levels, bounds, *each) for each in halves], axis=int(width > height))


class _Overview:
    def __init__(self, levels: Sequence[Level], bounds: Box, factor: int) -> None:
        self._levels, self._bounds, self._lock = levels, bounds, threading.Lock()
        self._pixels: Pixels | None = None
        self.width, self.height = -(-levels[-1].width // factor), -(-levels[-1].height // factor)
        self.downsample, self.shrinks = levels[-1].downsample * factor, [1]

    def read(self, box: Box, shrink: int) -> Pixels:
        with self._lock:
            if self._pixels is None:
                edges = 0, 0, self.width * self.downsample, self.height * self.downsample
                self._pixels = read_box(self._levels, self._bounds, edges, self.width, self.height)
        return self._pixels[box.top : box.bottom, box.left : box.right].copy()
