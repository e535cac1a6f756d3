"""The patch grid: 768 µm squares, counted from the slide's top-left corner, that hold tissue."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from polypath.errors import SlideError
from polypath.slides.appearance import is_brightfield
from polypath.slides.masks import Mask
from polypath.slides.pyramid import Pixels
from polypath.slides.regions import draw_regions
from polypath.slides.slide import Slide
from polypath.slides.tissue import find_tissue

log = logging.getLogger(__name__)

PATCH_UM = 768
PATCH_PX = 768
GRID_VERSION = 1  # raise it when a change here or in tissue detection moves patches, so that features are made anew

MAP_PIXELS = 10_000_000  # tissue is sought in a picture of about this many pixels at most
MARGIN_UM = 32  # so near a patch's edge, tissue may be only the blur of its neighbour's
LEAST_TISSUE = 0.005  # of a patch
LEAST_COVERED = 0.7  # of a fragment


@dataclass(frozen=True)
class PatchGrid:
    """A slide's patches, in row-major order."""

    coords: NDArray[np.int64]  # (patches, 2): level-0 x and y of the top-left corner
    size_level0: float


def find_patches(slide: Slide, regions: Path | None = None) -> PatchGrid:
    """Find the patches that hold tissue or, given a QuPath GeoJSON file, those that its regions reach into."""
    size = PATCH_UM / slide.mpp
    first = np.floor(np.array(slide.bounds[:2]) / size).astype(np.int64)
    columns, rows = (int(n) for n in np.ceil(np.array(slide.bounds[2:]) / size - 1e-9) - first)
    cells = next((n for n in (48, 32, 24, 16) if columns * rows * n**2 <= MAP_PIXELS), 12)  # map pixels a patch
    x, y = (float(edge) for edge in first * size)
    picture = slide.read(x, y, columns * size, rows * size, columns * cells, rows * cells)
    # The grid overhangs the slide, and the white out there says nothing of its glass.
    width, height = (max(int(reach * cells / size), 1) for reach in (slide.bounds.right - x, slide.bounds.bottom - y))
    if not is_brightfield(picture[:height, :width]):
        raise SlideError(
            f"{slide.path}: it is dark, so it is not a brightfield scan (is it fluorescence?). "
            "PolyPath reads only stained tissue on bright glass: leave this slide out."
        )
    if slide.mpp > 1.5 * PATCH_UM / PATCH_PX:
        log.warning("%s: at %.3g µm/px it lacks the detail that patches need, 1 µm/px (10X).", slide.path, slide.mpp)
    if regions:
        origin = x - slide.bounds.left, y - slide.bounds.top  # QuPath counts from the corner of the scanned part
        mask = draw_regions(regions, origin, size / cells, (width, height))
    else:
        mask = find_tissue(picture[:height, :width], PATCH_UM / cells)
    mask = np.pad(mask, ((0, rows * cells - height), (0, columns * cells - width)))
    places = np.argwhere(_choose(mask, cells))[:, ::-1] + first
    return PatchGrid(np.round(places * size).astype(np.int64), size)


def read_patch(slide: Slide, x: int, y: int) -> Pixels:
    """Read the patch whose top-left corner is at this level-0 position."""
    size = PATCH_UM / slide.mpp
    return slide.read(x, y, size, size, PATCH_PX, PATCH_PX)


def _choose(mask: Mask, cells: int) -> Mask:
    """Keep each patch with tissue clear of its edges, and then whatever more it takes to cover every fragment."""
    rows, columns = mask.shape[0] // cells, mask.shape[1] // cells
    margin = math.ceil(MARGIN_UM * cells / PATCH_UM)
    inner = mask.reshape(rows, cells, columns, cells)[:, margin:-margin, :, margin:-margin]
    kept = np.asarray(inner.sum(axis=(1, 3)) >= LEAST_TISSUE * cells**2)
    _, fragments, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    left_out = np.bincount(fragments[mask & ~kept.repeat(cells, axis=0).repeat(cells, axis=1)], minlength=len(boxes))
    for fragment in np.flatnonzero(left_out > (1 - LEAST_COVERED) * boxes[:, cv2.CC_STAT_AREA]):
        left, top, width, height, area = boxes[fragment]
        ys, xs = np.nonzero(fragments[top : top + height, left : left + width] == fragment)
        patches = (ys + top) // cells * columns + (xs + left) // cells
        while len(missed := patches[~kept.flat[patches]]) > (1 - LEAST_COVERED) * area:
            kept.flat[np.bincount(missed).argmax()] = True
    return kept
