"""The few operations on masks that tissue detection needs. Lengths are in pixels, along either axis."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def grow(mask: Mask, reach: float) -> Mask:
    """Add all that is within reach."""
    side = 2 * round(reach) + 1
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8))).view(bool)


def wider_than(mask: Mask, width: float) -> Mask:
    """Keep the parts that are at least this wide."""
    return grow(~grow(~mask, width / 2), width / 2)


def bridge(mask: Mask, gap: float) -> Mask:
    """Fill gaps up to this width; the space between a piece and the picture's edge is no gap."""
    pad = round(gap / 2) + 1
    return ~wider_than(~np.pad(mask, pad), gap)[pad:-pad, pad:-pad]


class Pieces:
    """The connected pieces of a mask. Their measures are arrays with an entry for each."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self._total, labels = cv2.connectedComponents(mask.view(np.uint8))
        self._labels = np.asarray(labels, np.int32)

    def count(self, pixels: Mask) -> NDArray[np.int64]:
        """How many of these pixels each piece has."""
        return np.bincount(self._labels[pixels & self.mask], minlength=self._total)

    def select(self, chosen: NDArray[np.bool_]) -> Mask:
        """The mask of the chosen pieces."""
        return np.asarray(chosen[self._labels] & self.mask)
