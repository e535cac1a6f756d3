"""A picture of the patches that were kept."""

from pathlib import Path

import cv2
import numpy as np

from polypath.files import atomic
from polypath.slides.patches import PatchGrid
from polypath.slides.pyramid import Pixels
from polypath.slides.slide import Slide

LONGEST_SIDE = 1600
_OUTLINE = 0, 150, 60
_LEFT_OUT = 0.72  # of their brightness: dimmed, so that lost tissue would still show


def draw_overlay(slide: Slide, grid: PatchGrid) -> Pixels:
    """Outline the patches on the scanned part of the slide, and dim the rest."""
    bounds = slide.bounds
    scale = LONGEST_SIDE / max(bounds.width, bounds.height)
    size = max(round(bounds.width * scale), 1), max(round(bounds.height * scale), 1)
    picture = slide.read(bounds.left, bounds.top, bounds.width, bounds.height, *size)
    overlay = np.asarray(cv2.convertScaleAbs(picture, alpha=_LEFT_OUT), np.uint8)
    corners = grid.coords - bounds[:2]
    boxes = (np.hstack([corners, corners + grid.size_level0]) * scale).round().clip(0).astype(int).tolist()
    for left, top, right, bottom in boxes:
        overlay[top:bottom, left:right] = picture[top:bottom, left:right]
    for left, top, right, bottom in boxes:
        cv2.rectangle(overlay, (left, top), (right, bottom), _OUTLINE)
    return overlay


def write_overlay(path: Path, slide: Slide, grid: PatchGrid) -> None:
    """Save the overlay as a PNG that holds pixels and nothing else."""
    _, png = cv2.imencode(".png", draw_overlay(slide, grid)[..., ::-1])
    with atomic(path) as scratch:
        scratch.write_bytes(png.tobytes())
