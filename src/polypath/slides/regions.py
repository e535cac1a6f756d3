"""A user's own regions, as QuPath exports them in GeoJSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polypath.errors import SlideError
from polypath.slides.masks import Mask

_FRACTION_BITS = 4  # OpenCV draws in fixed point
_REMEDY = "In QuPath, outline areas on this slide, and use File > Export objects as GeoJSON."

Polygon = list[list[list[float]]]  # an outline, then its holes


def draw_regions(path: Path, origin: tuple[float, float], step: float, size: tuple[int, int]) -> Mask:
    """Fill the regions on a map whose corner is at `origin`, and whose pixels span `step` of the file's."""
    mask = np.zeros(size[::-1], np.uint8)
    try:
        polygons = sorted(_polygons(json.loads(path.read_bytes())), key=lambda found: found[0])
        for is_ignored, polygon in polygons:
            rings = [((np.array(ring, float)[:, :2] - origin) / step - 0.5) * 2**_FRACTION_BITS for ring in polygon]
            if not all((abs(ring) < 2**20).all() for ring in rings):
                raise SlideError(f"{path}: it reaches far beyond the slide. {_REMEDY}")
            cv2.fillPoly(
                mask, [ring.round().astype(np.int32) for ring in rings], int(not is_ignored), shift=_FRACTION_BITS
            )
    except OSError as error:
        raise SlideError(f"{path}: the regions cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, cv2.error) as error:
        raise SlideError(f"{path}: it is not GeoJSON. {_REMEDY}") from error
    if not mask.any():
        raise SlideError(f"{path}: it outlines no area of the slide. {_REMEDY}")
    return mask.view(bool)


def _polygons(node: Any, is_ignored: bool = False) -> Iterator[tuple[bool, Polygon]]:
    """Each polygon, and whether its class is Ignore*. Points and lines enclose nothing."""
    match node:
        case list():
            for child in node:
                yield from _polygons(child, is_ignored)
        case {"features": children} | {"geometries": children}:
            yield from _polygons(children, is_ignored)
        case {"geometry": geometry}:
            classification = (node.get("properties") or {}).get("classification")
            name = classification.get("name") if isinstance(classification, dict) else classification
            yield from _polygons(geometry, name == "Ignore*")
        case {"type": "Polygon", "coordinates": polygon}:
            yield is_ignored, polygon
        case {"type": "MultiPolygon", "coordinates": polygons}:
            yield from ((is_ignored, polygon) for polygon in polygons)
