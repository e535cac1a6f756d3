"""What the page and the GeoJSON files both show of drafts: their statements, and their slides by name."""

from collections.abc import Sequence
from pathlib import Path

from polypath.model.draft import Draft, Evidence, Statement
from polypath.slides.names import short_names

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
    """Name the slides of all the drafts."""
    return short_names(slide for draft in drafts for slide in draft.slides)
