"""A report -> each part's label and finding, or the reason why they cannot be told."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from polypath.cohort.reports.identifiers import anonymous
from polypath.cohort.reports.labels import holds_a_label, split_label
from polypath.cohort.reports.lines import itemised
from polypath.cohort.reports.markers import ALPHABETS, Marker, find_markers, markers_first
from polypath.cohort.reports.outline import Outline, Section
from polypath.cohort.reports.people import without_last_name
from polypath.cohort.reports.sections import DESCRIPTION, UnclearError, final_diagnosis, find_asides, without_heading
from polypath.cohort.reports.vocabulary import FINDING, PROCEDURE, SPECIMEN

UNNAMED = ""  # the one part of a report that does not letter its parts

_LONGEST = 50_000
_ATTRIBUTION = re.compile(
    r"(?:\((?=[A-Z]\b)|\b(?i:parts?|specimens?) )((?:[A-Z]|\d\d?)(?:(?:, ?| and |-)\w\w?)*)\b(?!\.? [a-z]+\)|&)"
)
_NO_FINDING = re.compile(
    r"(?i)\W*(?:(?:same as|as (?:in|for|per)|see|refer to|similar to)(?: (?:parts?|specimens?))? (?:\w\w?|above|below)"
    r"|as above|ditto|(?:\w+ )?pending\b.{0,60}|deferred|n/?a|nan|null)?\W*"
)


@dataclass(frozen=True, slots=True)
class PartText:
    """What a report says of one part. With a problem, it has no label and no finding."""

    label: str = ""
    finding: str = ""
    problem: str = ""


def parse_report(report: str, scanned: Collection[str] = (), case: str = "") -> dict[str, PartText]:
    """Give the text of each part, by its name in capitals, or raise an UnclearError.

    `scanned` names the parts that have slides, which tells a list of parts from a list of findings.
    """
    text = markers_first(_diagnosis_of(report)).strip()
    asides = find_asides(text)
    markers = _from_first_heading(text, list(find_markers(text)))
    first_aside = asides[0].start if asides else len(text)

    def whole() -> dict[str, PartText]:
        return {UNNAMED: _part_text(text[:first_aside], case)}

    if not markers:
        return whole()
    preamble = text[: markers[0].start]
    shared, said = split_label(text[: min(markers[0].start, first_aside)])
    shared = shared if SPECIMEN.search(shared) else ""
    if shared and said.strip() and (first_aside < markers[0].start or _opens_list(markers[0])):
        return whole()
    if DESCRIPTION.search(preamble) or any(
        aside.kind == "addendum" for aside in asides if aside.start < markers[0].start
    ):
        raise UnclearError("no heading says where the final diagnosis begins; add 'FINAL DIAGNOSIS:'")
    sections = Outline(text, asides, _alphabet(markers), scanned).read(markers)
    shared = "" if said.strip() else shared
    if shared and not _are_parts(text, sections, shared, scanned):
        return whole()
    return {name: _section_text(text, section, shared, case) for section in sections for name in section.names}


def parse_part(text: str, label: str = "", case: str = "") -> PartText:
    """Read the text of one part, whose label may be known already."""
    try:
        text = _diagnosis_of(text)
    except UnclearError as error:
        return PartText(problem=str(error))
    end = min((aside.start for aside in find_asides(text)), default=len(text))
    return _checked(label, text[:end], case) if label else _part_text(text[:end], case)


def _diagnosis_of(report: str) -> str:
    if len(report) > _LONGEST:
        raise UnclearError(f"the text has over {_LONGEST:,} characters; keep only the final diagnosis")
    if report.startswith("{\\rtf"):
        raise UnclearError("the text is RTF; export it as plain text")
    return final_diagnosis(report)


def _from_first_heading(text: str, markers: list[Marker]) -> list[Marker]:
    for index, marker in enumerate(markers):
        label = split_label(text[marker.end : marker.end + 500])[0]
        if marker.bare:
            heads = _opens_list(marker) and bool(PROCEDURE.search(label))
        elif marker.starts_line:
            heads = marker.start == 0 or _opens_list(marker) or bool(SPECIMEN.search(label))
        else:  # in a text that has lost its line breaks
            heads = _opens_list(marker) and bool(SPECIMEN.search(label)) and not FINDING.search(text, 0, marker.start)
        if heads and any(marker.places(alphabet) for alphabet in ALPHABETS):
            return markers[index:]
    return []


def _opens_list(marker: Marker) -> bool:
    return any(marker.places(alphabet)[:1] == [0] for alphabet in ALPHABETS)


def _alphabet(markers: Sequence[Marker]) -> str:
    if markers[0].places("roman")[:1] == [0] and not any(marker.ids == "J" for marker in markers):
        return "roman"
    return next(alphabet for alphabet in ALPHABETS if markers[0].places(alphabet))


def _are_parts(text: str, sections: list[Section], shared: str, scanned: Collection[str]) -> bool:
    """Whether the items under one label, such as "Prostate, biopsies:", are parts or the findings of one part."""
    names = {name for section in sections for name in section.names}
    labels = [split_label(text[section.marker.end : section.end])[0] for section in sections]
    if len(names.intersection(scanned)) > 1 or all(map(PROCEDURE.search, labels)):
        return True
    if names.intersection(scanned) and len(names) > 1 and (all(labels) or re.search(r"(?i)(?:ies|ions)\b", shared)):
        raise UnclearError("the items under the label may be parts or findings; give each part its own label")
    return False


def _section_text(text: str, section: Section, shared: str, case: str) -> PartText:
    if section.doubt:
        return PartText(problem=section.doubt)
    label, finding = split_label(text[section.marker.end : section.end])
    mentioned = re.findall(r"\w+", " ".join(_ATTRIBUTION.findall(finding)))
    if len(section.names) > 1 and set(section.names).intersection(mentioned):
        return PartText(problem="the finding tells these parts apart; give each its own heading")
    if shared and not PROCEDURE.search(label):
        label = f"{shared}, {label}" if label else shared
    return _checked(label, finding, case)


def _part_text(text: str, case: str) -> PartText:
    label, finding = split_label(text)
    return _checked(label if SPECIMEN.search(label) or not FINDING.search(label) else "", finding, case)


def _checked(label: str, finding: str, case: str) -> PartText:
    try:
        label = anonymous(label, case).rstrip(" .:")
        finding = anonymous(itemised(without_last_name(without_heading(finding))), case)
    except UnclearError as error:
        return PartText(problem=str(error))
    if _NO_FINDING.fullmatch(finding) or finding.endswith(":"):
        return PartText(problem="the text gives no whole finding of its own; write it out")
    if not label:
        return PartText(problem="no label can be told from the finding; write 'site, procedure: finding'")
    if holds_a_label(finding):
        return PartText(problem="the finding runs on into another specimen's label; start each part with its letter")
    return PartText(label, finding)
