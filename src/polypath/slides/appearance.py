"""How each pixel of a low-power picture differs from the slide's own glass: in shade, in tint and in grain."""

import cv2
import numpy as np
from numpy.typing import NDArray

from polypath.slides.masks import Mask
from polypath.slides.pyramid import Pixels

Plane = NDArray[np.int16]  # grey levels

GLASS_TINT = 20  # the most that a scanner's white balance is taken to be off
GLASS_PINK = 7  # the most that it is taken to be off toward eosin, or where there is grain
GLASS_FLOOR = 110  # the darkest that glass is taken to be


class Appearance:
    """Measures of a picture whose glass has been scaled to white."""

    def __init__(self, picture: Pixels, mpp: float) -> None:
        self.mpp = mpp
        # Without a median, an edge would count as grain.
        green = np.ascontiguousarray(picture[..., 1])
        residue = cv2.absdiff(green, cv2.medianBlur(green, 5))
        glass, noise = _glass(picture, np.asarray(residue))
        self.noise = noise  # the grain of the glass
        self._grain = np.asarray(cv2.medianBlur(residue, 5))
        self._sparse_grain = np.asarray(cv2.blur(residue, (5, 5)))
        balanced = cv2.transform(cv2.blur(picture, (3, 3)), np.diag(255 / glass))
        self.red, self.green, self.blue = (plane.astype(np.int16) for plane in cv2.split(balanced))
        darkest = np.minimum(np.minimum(self.red, self.green), self.blue)
        self.shade: Plane = 255 - darkest
        self.tint: Plane = np.maximum(np.maximum(self.red, self.green), self.blue) - darkest

    def has_grain(self, levels: int) -> Mask:
        """Where most pixels stand this far from their neighbours, beyond the glass's noise."""
        return np.asarray(self._grain >= levels + 2 * self.noise)

    def has_sparse_grain(self, levels: int) -> Mask:
        """Where pixels do so on average, as the thin walls of fat and alveoli make them."""
        return np.asarray(self._sparse_grain >= levels + 2 * self.noise)


def is_brightfield(picture: Pixels) -> bool:
    """Whether light came through the glass. Black alone proves nothing: some scanners leave unscanned areas black."""
    pixels = _sample(picture).reshape(-1, 3)
    lit = pixels[pixels.max(axis=1) > 45]
    return bool(len(lit) > 0.9 * len(pixels) or np.sum(lit.min(axis=1) > GLASS_FLOOR) > len(lit) / 5)


def _sample(picture: Pixels) -> Pixels:
    step = max(picture.shape) // 512 + 1
    return picture[::step, ::step]


def _glass(picture: Pixels, residue: Pixels) -> tuple[NDArray[np.float64], float]:
    """The colour of the brightest neutral part, and its grain; plain white if tissue fills the picture."""
    colours = _sample(np.asarray(cv2.blur(picture, (7, 7)))).reshape(-1, 3)
    lightness = colours.min(axis=1)
    neutral = (np.ptp(colours, axis=1) <= GLASS_TINT) & (lightness > GLASS_FLOOR)
    flat = neutral & (_sample(np.asarray(cv2.blur(residue, (9, 9)))).ravel() == 0)
    neutral = flat if flat.mean() >= 0.02 else neutral  # spaces in tissue may be brighter than the glass, but not flat
    if neutral.mean() >= 0.01:
        brightest = neutral & (lightness >= np.quantile(lightness[neutral], 0.95) - 3)
        red, green, blue = colour = np.median(colours[brightest], axis=0)
        noise = float(np.median(_sample(residue).ravel()[brightest]))
        is_pale_tissue = min(red, blue) - green > GLASS_PINK or (noise >= 2 and np.ptp(colour) > GLASS_PINK)
        if not is_pale_tissue:
            return colour, noise
    return np.full(3, 255.0), 0
