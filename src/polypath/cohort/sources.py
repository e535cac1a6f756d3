"""What a lab has: slides in a folder or a list, and a table of report text."""

import logging
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from polypath.cohort.columns import FILES, OWN, SPELLINGS, cell_value, identity
from polypath.cohort.paths import FEATURE_SUFFIXES, Locator, stem
from polypath.cohort.patterns import NamePattern
from polypath.cohort.tables import Table, counted, read_rows
from polypath.errors import SlideError, TableError

log = logging.getLogger(__name__)

Cells = dict[str, str]

_TEXT = (
    r"final(?:patholog\w+)?(?:diagnos[ie]s|dx)(?:text)? (?:path(?:ology)?)?report(?:text|body)?"
    r" (?!gross|micro|clin)\w+text findings? (?:patholog\w+)?(?:diagnos[ie]s|dx) bottomline|conclusion"
)
_PICTURE = re.compile(r"(?i)(?:[-_. ](?:thumb\w*|label|macro|overview|preview))?\.(?:png|jpe?g)\Z")
_PRIVATE = re.compile(
    r"(?<!site)(?<!site\W)(?<!site_)name|birth|date|\bdob\b|mrn|ssn|nhs|address|phone|mail|sign|ologist|physician|surgeon"
    r"|doctor|resident|comment|note|addend|gross|micro|history|text|report"
)


class Omission(NamedTuple):
    """Something that is not in the cohort table, and why."""

    case: str
    part: str
    source: str  # a slide, or a row of the reports
    reason: str


@dataclass
class Slides:
    """The slides whose case is known, and the others."""

    rows: list[Cells] = field(default_factory=list)  # each with `slide` and `case`, and with `part` if that is known
    omissions: list[Omission] = field(default_factory=list)


def read_slides(source: Path, pattern: str | None, cases: Container[str]) -> Slides:
    """Read a folder of slides or a slide list. A pattern gives the ids that a list does not."""
    names = NamePattern(pattern) if pattern else None
    if source.is_dir() and not names:
        raise TableError(f"{source}: say how its slides are named, such as --pattern '{{case}}_{{part}}{{block}}'.")
    if not source.exists():
        raise TableError(f"{source} does not exist. Name a folder of slides, or a table that lists them.")
    rows = _folder_rows(source) if source.is_dir() else _listed_rows(source, ("slide",) if names else ("case", "slide"))
    slides = Slides()
    for cells in rows:
        try:
            ids = names.read(cells["slide"], cases) if names and not (cells.get("case") and cells.get("part")) else {}
        except ValueError as error:
            slides.omissions.append(Omission("", "", cells["slide"], str(error)))
        else:
            slides.rows.append(cells | {name: cells.get(name) or value for name, value in ids.items()})
    return slides


def _folder_rows(folder: Path) -> list[Cells]:
    from polypath.slides.discovery import find_slides

    try:
        files = find_slides([folder])
    except SlideError:
        files = sorted(file for file in folder.rglob("[!.]*") if file.suffix.lower() in FEATURE_SUFFIXES)
        files = [file for file in files if not file.name.endswith(".coordinates.npz")]
        if not files:
            raise
    return [{"slide": str(file.absolute())} for file in _without_previews(files)]


def _without_previews(files: list[Path]) -> list[Path]:
    """Drop the thumbnails and label photographs that scanners save beside a slide."""
    scans = {stem(str(file)) for file in files if not _PICTURE.search(file.name)}
    slides = [file for file in files if not (_PICTURE.search(file.name) and _PICTURE.sub("", str(file)) in scans)]
    if len(slides) < len(files):
        log.info("Skipped %s named after slides.", counted(len(files) - len(slides), "preview picture"))
    return slides


def _listed_rows(path: Path, required: tuple[str, ...]) -> list[Cells]:
    table = read_rows(path, required, SPELLINGS)
    needed = (*required, "part") if "case" in required else required
    rows = list(_checked(table, needed, carried=OWN).values())
    return list({tuple(cells.items()): cells for cells in rows}.values())


def read_reports(path: Path) -> dict[str, dict[int, Cells]]:
    """Read a table of report text, as the rows of each case."""
    spellings = {name: SPELLINGS[name] for name in ("case", "part", "patient", "label", "split")} | {"text": _TEXT}
    table = read_rows(path, ("case", "text"), spellings)
    cases: dict[str, dict[int, Cells]] = defaultdict(dict)
    for number, cells in _checked(table, ("case",), carried=(*OWN, "text")).items():
        if cells not in cases[identity(cells["case"])].values():
            cases[identity(cells["case"])][number] = cells
    return dict(cases)


def _checked(table: Table, needed: Container[str], carried: Container[str]) -> dict[int, Cells]:
    """Check the cells of our own columns, find the files, and leave behind what may identify a person."""
    if private := [name for name in table.columns if name not in carried and _PRIVATE.search(name)]:
        log.info("%s: not copied, as they may identify people: %s.", table.path, ", ".join(private))
    locator = Locator(table.path.parent)
    rows = {number: {k: v for k, v in cells.items() if k not in private} for number, cells in table.records()}
    for number, cells in rows.items():
        for column in cells:
            if column in OWN and (cells[column] or column in needed):
                try:
                    value = cell_value(column, cells[column])
                    cells[column] = locator.find(value, column) if value and column in FILES else value
                except ValueError as problem:
                    table.problems.append((number, str(problem)))
    table.refuse_problems()
    if not rows:
        raise TableError(f"{table.path} has column names but no rows. Export it again.")
    return rows
