"""What the page and the GeoJSON files both show of drafts: their statements, and their slides by name."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from polypath.model.draft import Draft, Evidence, Statement

TOP_PATCHES = 4  # of each statement


def statements(draft: Draft) -> list[Statement]:
    """Give a draft's statements. A declined part has none, whatever it carries: they would spell the withheld text."""
    return [] if draft.finding is None else draft.statements


def square(evidence: Evidence) -> tuple[int, int, int] | None:
    """Give a patch's level-0 x, y and size, unless its features do not say where it is."""
    if evidence.x is None or evidence.y is None or evidence.size is None:
        return None
    return evidence.x, evidence.y, evidence.size


def slide_names(drafts: Sequence[Draft]) -> dict[Path, str]:
    """Name each slide by its file, and by just enough of its folders to tell it from others of that name."""
    namesakes: dict[str, dict[Path, Path]] = defaultdict(dict)
    for slide in (slide for draft in drafts for slide in draft.slides):
        whole = Path(os.path.abspath(slide))  # noqa: PTH100 - a link keeps the name that its user knows
        namesakes[whole.name.casefold()][slide] = whole
    names = {}
    for group in namesakes.values():
        shared = len(os.path.commonprefix([whole.parent.parts for whole in group.values()]))  # noqa: RUF071
        for slide, whole in group.items():
            names[slide] = "/".join(filter(None, (name.strip(":/\\") for name in whole.parts[shared:])))
    return names
