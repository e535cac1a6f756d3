"""One self-contained page for a part or a case: each finding, and where on the slides its support lies."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polypath.cohort.tables import counted
from polypath.files import StrPath, write_text
from polypath.model.draft import NOTICE, Draft, Evidence, Statement
from polypath.pages.templates import templates
from polypath.progress import progress
from polypath.web.evidence.pictures import SlidePictures, Square, read_pictures
from polypath.web.evidence.selection import TOP_PATCHES, slide_names, square, statements

# A page is sent by email, so its pictures share a budget: about 4 MB of overviews and 10 MB of patches.
OVERVIEW_PIXELS = 12_000_000
OVERVIEW_SIDES = 200, 900
PAGE_PATCHES = 40


@dataclass(frozen=True)
class _Slide:
    """A slide as the template sees it. Each picture is embedded once, and used by its id."""

    id: str
    name: str
    pictures: SlidePictures

    def patch_id(self, evidence: Evidence) -> str | None:
        place = square(evidence)
        return f"{self.id}-{place[0]}-{place[1]}" if place and place in self.pictures.patches else None

    def scale_bar(self) -> tuple[str, float] | None:
        """A round length, and its share of the overview's width."""
        if not (self.pictures.box and self.pictures.mpp):
            return None
        millimetres = self.pictures.box.width * self.pictures.mpp / 1000
        unit = 10 ** math.floor(math.log10(millimetres / 4))
        length = max(step * unit for step in (1, 2, 5) if step * unit <= millimetres / 4 or step == 1)
        return f"{length:g} mm", length / millimetres


def write_page(drafts: Draft | Sequence[Draft], path: StrPath) -> None:
    """Write the drafts of a part or a case as one HTML file that needs no network and runs no script."""
    drafts = [drafts] if isinstance(drafts, Draft) else drafts
    supported = [statement for draft in drafts for statement in statements(draft) if statement.evidence]
    top = min(TOP_PATCHES, max(1, PAGE_PATCHES // max(1, len(supported))))
    environment = templates()
    environment.filters.update(counted=counted, percent=_percent, square=square)
    environment.globals.update(statements=statements, by_slide=_by_slide)
    page = environment.get_template("web/evidence/page.html").render(
        drafts=drafts,
        cases=list(dict.fromkeys(draft.case for draft in drafts if draft.case)),
        notices=list(dict.fromkeys([NOTICE, *(draft.notice for draft in drafts)])),
        slides=_read_slides(drafts, [patch for each in supported for patch in each.evidence[:top]]),
        top=top,
    )
    write_text(Path(path), page)


def _read_slides(drafts: Sequence[Draft], shown: Sequence[Evidence]) -> dict[Path, _Slide]:
    names = slide_names(drafts)
    mpp = {path: value for draft in drafts for path, value in draft.mpp.items()}
    squares: dict[Path, set[Square]] = defaultdict(set)
    for patch in shown:
        squares[patch.slide].update(filter(None, [square(patch)]))
    side = min(max(math.isqrt(OVERVIEW_PIXELS // max(1, len(names))), OVERVIEW_SIDES[0]), OVERVIEW_SIDES[1])
    slides = {}
    with progress("Drawing the page", len(names)) as advance:
        for number, (path, name) in enumerate(names.items(), 1):
            slides[path] = _Slide(f"slide{number}", name, read_pictures(path, mpp.get(path), side, squares[path]))
            advance(1)
    return slides


def _by_slide(statement: Statement) -> dict[Path, list[tuple[int, Evidence]]]:
    """Each slide's supporting patches with their ranks; the slide with the best one comes first."""
    groups = defaultdict(list)
    for rank, patch in enumerate(statement.evidence, 1):
        groups[patch.slide].append((rank, patch))
    return dict(groups)


def _percent(share: float) -> str:
    """Never round to a certainty."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"
