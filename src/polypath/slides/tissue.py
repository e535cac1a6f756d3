"""Telling tissue from glass in a low-power picture."""

import numpy as np
from numpy.typing import NDArray

from polypath.slides.pyramid import Pixels

Mask = NDArray[np.bool_]


def is_brightfield(picture: Pixels) -> bool:
    """Whether light came through the glass."""
    return bool(picture.mean() > 50)


def find_tissue(picture: Pixels, mpp: float) -> Mask:
    """Mark the tissue."""
    return np.asarray(np.ptp(picture, axis=2) > 12)
