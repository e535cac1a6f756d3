"""A patch as an encoder sees it: a square of crops, at about the patch's own scale."""

import math

import cv2
import numpy as np

from polypath.slides.patches import PATCH_PX
from polypath.slides.pyramid import Pixels

MOST_SHRINKING = 1.15  # lets 256 px become 224


def crops_a_side(crop_px: int) -> int:
    """Give the fewest crops along a patch's side that keep its detail: 3 at 224 px, 2 at 448, 1 at 896."""
    return math.ceil(PATCH_PX / crop_px / MOST_SHRINKING)


def cut_crops(patch: Pixels, crop_px: int) -> Pixels:
    """Cut a patch into area-averaged crops, in row-major order."""
    n = crops_a_side(crop_px)
    resized = np.asarray(cv2.resize(patch, (n * crop_px, n * crop_px), interpolation=cv2.INTER_AREA), np.uint8)
    return resized.reshape(n, crop_px, n, crop_px, 3).swapaxes(1, 2).reshape(-1, crop_px, crop_px, 3)
