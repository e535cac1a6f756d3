"""Pairing a lab's slides with its report text, and writing the cohort table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from polypath.cohort.cohort import parts_of
from polypath.cohort.columns import FILES, OWN, identity
from polypath.cohort.formats import write_rows
from polypath.cohort.parts import Part
from polypath.cohort.paths import Namer, folded, stem
from polypath.cohort.reports.parsing import UNNAMED, PartText, parse_part, parse_report
from polypath.cohort.reports.sections import UnclearError
from polypath.cohort.sources import Cells, Omission, Slides, read_reports, read_slides
from polypath.cohort.tables import Table, listing
from polypath.errors import TableError
from polypath.files import StrPath
from polypath.progress import progress

_FIRST = ("A", "1")
_Scanned = dict[str, list[Cells]]  # a case's slides, by part


@dataclass(frozen=True)
class BuiltCohort:
    """The parts that were written, and all that was left out."""

    parts: list[Part]
    omissions: list[Omission]
    omissions_file: Path  # exists only if there are any


def build_cohort(
    slides: StrPath, reports: StrPath | None = None, *, out: StrPath, pattern: str | None = None
) -> BuiltCohort:
    """Write the cohort table for a folder or a list of slides. Without reports, it is a table of new cases.

    Whatever cannot be parsed or paired for certain is left out, and listed in a file beside the table.
    """
    out = Path(out)
    if out.exists() and any(source and Path(source).exists() and out.samefile(source) for source in (slides, reports)):
        raise TableError(f"{out} is one of the inputs, and would be lost. Give --out another name.")
    texts = None if reports is None else read_reports(Path(reports))
    found = read_slides(Path(slides), pattern, texts or ())
    pairing = _Pairing(found, Path(reports or "").name)
    rows = pairing.rows(texts)
    namer = Namer(out.parent)
    omissions = pairing.omissions
    omissions_file = out.with_name(f"{out.stem}.omitted.csv")
    if omissions:
        write_rows(omissions_file, Omission._fields, omissions)
    else:
        omissions_file.unlink(missing_ok=True)
    if not rows:
        title = f"Nothing in {slides} could be paired, so {out} was not written:"
        raise TableError(listing(title, [describe(omission) for omission in omissions], 20))
    table = _table(rows, out, namer)
    try:
        parts = parts_of(table)
    except TableError:  # its rows are in no file yet, so name their slides
        lines = [f"{rows[number - 2]['slide']} (row {number}): {problem}" for number, problem in table.problems]
        raise TableError(listing(f"{out} was not written, as its rows would contradict each other:", lines)) from None
    write_rows(out, table.columns, table.rows.values())
    return BuiltCohort(parts, omissions, omissions_file)


def describe(omission: Omission) -> str:
    """Say on one line what was left out, and why."""
    names = [f"{name} {value}" for name, value in (("case", omission.case), ("part", omission.part)) if value]
    return f"{', '.join([*names, omission.source])}: {omission.reason}"


def _table(rows: list[Cells], out: Path, namer: Namer) -> Table:
    present = dict.fromkeys(column for cells in rows for column in cells)
    columns = [column for column in OWN if column in present] + [column for column in present if column not in OWN]
    table = Table(out, columns)
    for number, cells in enumerate(rows, 2):
        named = cells | {column: namer.name(cells[column]) for column in FILES if cells.get(column)}
        table.rows[number] = [named.get(column, "") for column in columns]
    return table


def _part_name(typed: str) -> str:
    name = identity(typed).upper()
    return str(int(name)) if name.isdecimal() else name


def _words(text: str) -> tuple[str, ...]:
    """Cut a name into runs of letters and padded runs of digits, so that block 2 sorts before block 10."""
    return tuple(word.zfill(20) if word.isdigit() else word for word in re.findall(r"\d+|[^\W\d_]+", folded(text)))


class _Pairing:
    """Pairs slides with text a case at a time, noting all that it leaves out."""

    def __init__(self, slides: Slides, reports_name: str) -> None:
        self.omissions = list(slides.omissions)
        self.reports_name = reports_name
        self.cases: dict[str, _Scanned] = defaultdict(lambda: defaultdict(list))
        for cells in sorted(slides.rows, key=lambda cells: (_words(cells["case"]), _words(cells["slide"]))):
            self.cases[identity(cells["case"])][_part_name(cells.get("part", UNNAMED))].append(cells)
        strays = {Path(omission.source).name for omission in slides.omissions}
        self.strays = {_words(stem(name))[:length]: name for name in sorted(strays) for length in range(2, 9)}

    def rows(self, reports: dict[str, dict[int, Cells]] | None) -> list[Cells]:
        rows: list[Cells] = []
        with progress("Pairing", len(self.cases)) as advance:
            for key, scanned in self.cases.items():
                case = next(iter(scanned.values()))[0]["case"]
                texts = {part: {} for part in scanned} if reports is None else self.texts(case, reports.get(key, {}))
                rows += self.case_rows(case, scanned, texts)
                advance(1)
        for key, report in (reports or {}).items():
            if key not in self.cases:
                self.omit_text(next(iter(report.values()))["case"], "", report, "no slide is of this case")
        return rows

    def case_rows(self, case: str, scanned: _Scanned, texts: dict[str, Cells]) -> Iterator[Cells]:
        for part in sorted(scanned.keys() & texts.keys(), key=lambda part: (len(part), part)):
            if stray := self.strays.get(_words(case) + _words(part)):
                self.omit_slides(case, part, f"the part may be incomplete without {stray}, which was left out")
                continue
            if conflict := _conflict(scanned[part], texts[part]):
                self.omit_slides(case, part, conflict)
                continue
            for cells in scanned[part]:
                given = {column: value for column, value in texts[part].items() if value or column not in cells}
                yield cells | given | {"case": case, "part": part or _FIRST[0]}

    def texts(self, case: str, report: dict[int, Cells]) -> dict[str, Cells]:
        """Give the cells that the report adds to each part that it pairs with, and note the other parts."""
        scanned = self.cases[identity(case)]
        try:
            parsed = _matched(_parsed(report, scanned, case), scanned)
        except UnclearError as error:
            for part in scanned:
                self.omit_slides(case, part, f"{self.rows_name(report)}{': ' * bool(report)}{error}")
            return {}
        if UNNAMED in parsed.keys() - scanned.keys():
            problem = parsed[UNNAMED][0].problem or f"the text has no letter to pair with {_parts(scanned)}"
            parsed = dict.fromkeys(scanned, (PartText(problem=problem), Cells()))
        for part in sorted(parsed.keys() - scanned.keys()):
            self.omit_text(case, part, report, f"there is text but no slide; the slides are of {_parts(scanned)}")
        paired = {}
        for part in scanned:
            text, cells = parsed.get(part) or (PartText(problem=f"no text; the report has {_parts(parsed)}"), {})
            if text.problem:
                self.omit_slides(case, part, f"{self.rows_name(report)}: {text.problem}")
            else:
                carried = {column: value for column, value in cells.items() if column not in ("text", *FILES)}
                paired[part] = carried | {"label": text.label, "finding": text.finding}
        return paired

    def omit_slides(self, case: str, part: str, reason: str) -> None:
        self.omissions += [Omission(case, part, cells["slide"], reason) for cells in self.cases[identity(case)][part]]

    def omit_text(self, case: str, part: str, report: dict[int, Cells], reason: str) -> None:
        self.omissions.append(Omission(case, part, self.rows_name(report), reason))

    def rows_name(self, report: dict[int, Cells]) -> str:
        return f"{self.reports_name} row {', '.join(map(str, report))}" if report else ""


def _conflict(slides: list[Cells], text: Cells) -> str:
    """Describe a patient or a split on which the slides and the report disagree."""
    for cells, column in product(slides, ("patient", "split")):
        if cells.get(column) and text.get(column) and identity(cells[column]) != identity(text[column]):
            return f"{column} is {cells[column]!r} for the slide but {text[column]!r} in the reports; make them agree"
    return ""


def _parts(names: Collection[str]) -> str:
    return f"part{'s' * (len(names) > 1)} {', '.join(name or '(no letter)' for name in names)}"


def _parsed(report: dict[int, Cells], scanned: Collection[str], case: str) -> dict[str, tuple[PartText, Cells]]:
    """Parse the one row of a case, or the one row of each of its parts."""
    rows = {_part_name(cells.get("part", UNNAMED)): cells for cells in report.values()}
    if not rows:
        raise UnclearError("the reports have no row for this case")
    if len(rows) < len(report) or (UNNAMED in rows and len(rows) > 1):
        raise UnclearError("these rows differ; keep the one that stands")
    if UNNAMED in rows and not rows[UNNAMED].get("label"):
        texts = parse_report(rows[UNNAMED]["text"], scanned, case)
        return {part: (text, rows[UNNAMED]) for part, text in texts.items()}
    return {part: (parse_part(cells["text"], cells.get("label", ""), case), cells) for part, cells in rows.items()}


def _matched(parsed: dict[str, tuple[PartText, Cells]], scanned: Collection[str]) -> dict[str, tuple[PartText, Cells]]:
    """Where one side names no part, pair it only with the first and only part of the other."""
    names = {*parsed, *scanned}
    if len(parsed) == len(scanned) == 1 and UNNAMED in names and names <= {UNNAMED, *_FIRST}:
        return dict(zip(scanned, parsed.values(), strict=True))
    return parsed
