"""Drawn crops on which a converted encoder is checked, and its int8 ranges are set.

They are drawn, not taken from the user's slides, so that every machine arrives at the same int8 encoder.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from polypath.slides.pyramid import GLASS, Pixels

TISSUE_CROPS, GLASS_CROPS = 18, 5
ABSORBANCE = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])  # of haematoxylin and eosin, in red, green and blue


def calibration_crops(crop_px: int) -> Pixels:
    """Draw nuclei, fibres and gaps in the two stains, from pale to dark; bare glass; and unscanned white."""
    rng = np.random.default_rng(0)

    def texture(grain_px: float) -> NDArray[np.float64]:
        noise = np.asarray(cv2.GaussianBlur(rng.normal(size=(crop_px, crop_px)), (0, 0), grain_px), np.float64)
        return np.asarray((noise - noise.mean()) / noise.std())

    def draw() -> NDArray[np.float64]:
        tissue = np.clip(3 * texture(rng.uniform(3, 20)) + rng.uniform(-3, 6), 0, 1)
        nuclei = np.clip(2 * texture(rng.uniform(1.2, 3)) - rng.uniform(0.5, 3), 0, 1) + 0.15
        fibres = np.clip(0.5 + 0.15 * texture(0.7) + 0.2 * texture(2.5), 0, None)
        stains = np.stack([nuclei * rng.uniform(0.6, 2), fibres * rng.uniform(0.3, 1.2)], axis=-1)
        return np.asarray(243 * np.exp(-(stains * tissue[..., None]) @ ABSORBANCE))

    def glass() -> NDArray[np.float64]:
        return np.asarray(
            rng.uniform(235, 255) + rng.uniform(-2, 2, 3) + rng.choice([0, 0.5, 1.5]) * texture(2)[..., None]
        )

    crops = [draw() for _ in range(TISSUE_CROPS)] + [glass() for _ in range(GLASS_CROPS)]
    return np.stack([*crops, np.full_like(crops[0], GLASS)]).round().clip(0, 255).astype(np.uint8)
