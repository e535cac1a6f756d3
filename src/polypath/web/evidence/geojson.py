"""Evidence as annotations that QuPath imports: drag a slide's file onto the open slide."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from polypath.cohort.tables import listing
from polypath.errors import FeatureError
from polypath.features.reading import is_feature_file
from polypath.files import StrPath, write_text
from polypath.model.draft import Draft
from polypath.slides.scale import HEADER_MPP
from polypath.slides.slide import open_slide
from polypath.web.evidence.selection import TOP_PATCHES, slide_names, square, statements

_COLOURS = ((255, 214, 0), (0, 200, 255), (0, 200, 83), (255, 109, 0), (0, 0, 0))  # all stand out on H&E


def write_geojson(drafts: Draft | Sequence[Draft], folder: StrPath) -> dict[Path, Path]:
    """Write `NAME.geojson` for each slide, in subfolders where names repeat, and give each slide's file.

    A patch is a locked annotation whose class is its statement. A slide that supports nothing gets an empty file,
    so that none is left over from an earlier draft.
    """
    drafts = [drafts] if isinstance(drafts, Draft) else drafts
    evidence = [patch for draft in drafts for statement in statements(draft) for patch in statement.evidence]
    if unplaced := sorted({str(patch.slide) for patch in evidence if not square(patch)}):
        remedy = "Give the slides themselves, or feature files with coordinates and a patch size"
        raise FeatureError(listing(f"GeoJSON needs to know where patches are. {remedy}, in place of:", unplaced))
    origins = {slide: _origin(slide) for slide in {patch.slide for patch in evidence}}
    files = {slide: Path(folder) / f"{name}.geojson" for slide, name in slide_names(drafts).items()}
    for slide, file in files.items():
        features = [feature for draft in drafts for feature in _features(draft, slide, origins.get(slide, (0, 0)))]
        write_text(file, json.dumps({"type": "FeatureCollection", "features": features}))
    return files


def _origin(path: Path) -> tuple[int, int]:
    """QuPath counts from the corner of the scanned part, which in MIRAX and Leica files is not the canvas's."""
    if is_feature_file(path):
        return 0, 0
    with open_slide(path, mpp=HEADER_MPP[0]) as slide:  # any scale will do, and the header may lack one
        return slide.bounds.left, slide.bounds.top


def _features(draft: Draft, slide: Path, origin: tuple[int, int]) -> Iterator[dict[str, Any]]:
    for number, statement in enumerate(statements(draft)):
        name = " ".join(statement.text.replace(":", " - ").split())  # QuPath splits a class at a colon
        for rank, patch in enumerate(statement.evidence, 1):
            if patch.slide != slide or not (place := square(patch)):
                continue
            x, y, size = place[0] - origin[0], place[1] - origin[1], place[2]
            ring = [(x, y), (x + size, y), (x + size, y + size), (x, y + size), (x, y)]
            properties = {
                "objectType": "annotation",
                **({"name": f"{rank} (model draft)"} if rank <= TOP_PATCHES else {}),  # names are drawn on the slide
                "classification": {"name": name, "color": _COLOURS[number % len(_COLOURS)]},
                "isLocked": True,
                "measurements": {"Rank": rank, "Support": round(patch.score, 4)},
                "metadata": {"notice": draft.notice},
            }
            yield {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}
