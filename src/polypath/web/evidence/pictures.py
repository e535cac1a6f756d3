"""What a page can show of a slide: its overview and patches, a plan of its features, or only why neither."""

import base64
import io
import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageDraw

from polypath.errors import FeatureError, SlideError
from polypath.features.reading import is_feature_file, read_features
from polypath.slides.patches import PATCH_PX
from polypath.slides.pyramid import Box
from polypath.slides.slide import open_slide

log = logging.getLogger(__name__)

Square = tuple[int, int, int]  # level-0 x, y and size


@dataclass(frozen=True)
class SlidePictures:
    """One slide's pictures, as data URLs. `note` says why any are lacking."""

    overview: str = ""
    box: Box | None = None  # what the overview covers
    mpp: float | None = None
    patches: dict[Square, str] = field(default_factory=dict)
    note: str = ""


def read_pictures(path: Path, mpp: float | None, side: int, squares: Collection[Square]) -> SlidePictures:
    """Read an overview whose longer side is `side` pixels, and these patches as the model saw them."""
    try:
        return _of_features(path, mpp, side) if is_feature_file(path) else _of_slide(path, mpp, side, squares)
    except (SlideError, FeatureError) as error:
        log.warning("The page has no picture of %s", error)
        return SlidePictures(note=f"No picture: {str(error).removeprefix(f'{path}: ')}")


def _of_slide(path: Path, mpp: float | None, side: int, squares: Collection[Square]) -> SlidePictures:
    with open_slide(path, mpp) as slide:
        box = slide.bounds
        overview = Image.fromarray(slide.read(box.left, box.top, box.width, box.height, *_fit(box, side)))
        patches = {
            (x, y, size): _url(Image.fromarray(slide.read(x, y, size, size, PATCH_PX, PATCH_PX)), "jpeg", quality=85)
            for x, y, size in squares
        }
        return SlidePictures(_url(overview, "jpeg", quality=75), box, slide.mpp, patches)


def _of_features(path: Path, mpp: float | None, side: int) -> SlidePictures:
    features = read_features(path, mpp)
    corners, size = features.coords, features.patch_size_level0
    if not len(features.vectors):
        return SlidePictures(note="A feature file with no patches.")
    if corners is None or size is None:
        return SlidePictures(note="A feature file with no pixels and no positions.")
    box = Box.nearest(*(corners.min(axis=0) - size / 2).tolist(), *(corners.max(axis=0) + size * 1.5).tolist())
    plan = Image.new("L", _fit(box, side), 246)
    scale, pen = side / max(box.width, box.height), ImageDraw.Draw(plan)
    for x, y in ((corners - box[:2]) * scale).tolist():
        pen.rectangle((x, y, x + size * scale, y + size * scale), fill=190, outline=225)
    return SlidePictures(_url(plan, "png"), box, note="A feature file has no pixels. Each square is a patch.")


def _fit(box: Box, side: int) -> tuple[int, int]:
    scale = side / max(box.width, box.height)
    return max(round(box.width * scale), 1), max(round(box.height * scale), 1)


def _url(picture: Image.Image, kind: str, **options: int) -> str:
    file = io.BytesIO()
    picture.save(file, kind, optimize=True, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
