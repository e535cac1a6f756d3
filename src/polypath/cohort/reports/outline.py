"""Which markers really head parts. Where one may or may not, the part before it is in doubt."""

import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from polypath.cohort.reports.labels import split_label
from polypath.cohort.reports.markers import ALPHABETS, Marker
from polypath.cohort.reports.sections import Aside, UnclearError
from polypath.cohort.reports.vocabulary import BULLET, DIAGNOSIS, FINDING, PROCEDURE, SPECIMEN

_DIAGNOSTIC_ITEM = re.compile(rf"\n[ \t]*{BULLET}.*{DIAGNOSIS.pattern}")
_AWAITS_A_LETTER = re.compile(
    r"(?i)(?:\b(?:hepatitis|vitamin|grade|group|type|level|class|stage|score|category|zone|parts?|specimens?|blocks?"
    r"|slides?|cassettes?|of|to|and|or|in|see|than|is|cin|vin|ain|dr\.?)|[=+x\u00d7/])[ ]?\n?[ \t]*\Z"
)


@dataclass
class Section:
    """The stretch of text under one heading."""

    names: list[str]
    marker: Marker
    end: int
    doubt: str = ""


class Outline:
    """Reads markers in order, from one that is known to head a part."""

    def __init__(self, text: str, asides: Sequence[Aside], alphabet: str, scanned: Collection[str]) -> None:
        self.text, self.asides, self.alphabet, self.scanned = text, asides, alphabet, scanned
        self.sections: list[Section] = []
        self.seen: set[int] = set()
        self.items: list[Marker] = []  # of a list within the current finding that counts like the parts

    def read(self, markers: Sequence[Marker]) -> list[Section]:
        """Give the sections, each cut short at its first aside."""
        self._open(markers[0])
        last = min((aside.start for aside in self.asides if aside.kind == "addendum"), default=len(self.text))
        for marker in markers[1:]:
            places = marker.places(self.alphabet)
            if marker.start >= last or not places:
                continue
            if marker.start < self.sections[-1].end:
                self._within_finding(marker, places)
            elif marker.starts_line and self.seen.intersection(places):
                break  # a comment or a description is going through the parts again
            elif self._resumes(marker, places):
                self._open(marker)
        self._check_signatures()
        return self.sections

    def _check_signatures(self) -> None:
        """Doubt a finding that goes on below what looked like its signature."""
        stops = sorted(
            [
                *(aside.start for aside in self.asides if aside.kind != "signature"),
                *(section.marker.start for section in self.sections),
                len(self.text),
            ]
        )
        for section in self.sections:
            stop = stops[bisect_left(stops, section.end)]
            if _DIAGNOSTIC_ITEM.search(self.text, section.end, stop):
                section.doubt = "the finding goes on below a signature; move the signature to the end"

    def _within_finding(self, marker: Marker, places: list[int]) -> None:
        label = self._label(marker)
        apart = marker.starts_line or marker.after_stop
        certain = bool(PROCEDURE.search(label)) and not FINDING.match(label)
        expected = _names_a_site(label) and self._is_next(places) and self._is_scanned(places) and not marker.bare
        if _AWAITS_A_LETTER.search(marker.before) and not (marker.starts_line and (certain or expected)):
            if expected:  # "hepatitis B. Gallbladder:"
                self._doubt(marker)
        elif self._is_item(marker, places) and not certain:
            if expected and not (marker.indented and not self.sections[-1].marker.indented):
                raise UnclearError(
                    f"{marker.ids} may start a part or go on with a list; indent the list, or use dashes"
                )
            self.items.append(marker)
        elif self.seen.intersection(places):
            if (apart and certain) or (marker.starts_line and not marker.bare and self._in_range(places)):
                raise UnclearError(f"more than one heading names part {marker.ids}; keep one")
        elif expected or (certain and (apart or self._is_next(places))):
            self._open(marker)
        elif apart and not marker.bare:
            self._maybe_heading(marker, places, label)

    def _maybe_heading(self, marker: Marker, places: list[int], label: str) -> None:
        """Decide on a new letter that stands apart, but whose label is weak or missing."""
        follows, scanned = self._is_next(places), self._is_scanned(places)
        if label and not FINDING.search(label) and (follows or marker.starts_line):
            self._open(marker)
        elif follows or scanned:
            if not (scanned and (marker.after_stop or label)):
                self._doubt(marker)
            self._open(marker)

    def _is_item(self, marker: Marker, places: list[int]) -> bool:
        listed = marker.starts_line or marker.after_stop or marker.before.rstrip().endswith(":")
        outdented = bool(self.items) and self.items[0].indented and marker.starts_line and not marker.indented
        return listed and not outdented and places == [len(self.items)] and not self._in_range(places)

    def _in_range(self, places: list[int]) -> bool:
        """Whether it names several parts, or one of the several under the current heading."""
        names = self.sections[-1].names
        return len(places) > 1 or (len(names) > 1 and self._name(places[0]) in names)

    def _resumes(self, marker: Marker, places: list[int]) -> bool:
        """Whether a part begins after a comment on the part before."""
        label = self._label(marker)
        aside = self.text[self.sections[-1].end : marker.start]
        if self.seen.intersection(places) or not (marker.starts_line or marker.after_stop) or FINDING.match(label):
            return False
        if aside.rstrip().endswith(":") or len(aside.split()) == 1:  # it is the comment's own first word
            return False
        if self._is_next(places):
            return bool(SPECIMEN.search(label) or (label and marker.starts_line and self._is_scanned(places)))
        return bool(PROCEDURE.search(label))

    def _open(self, marker: Marker) -> None:
        if self.sections:
            self.sections[-1].end = min(self.sections[-1].end, marker.start)
        places = marker.places(self.alphabet)
        following = bisect_left(self.asides, (marker.end,))
        end = self.asides[following].start if following < len(self.asides) else len(self.text)
        self.sections.append(Section([self._name(place) for place in places], marker, end))
        self.seen.update(places)
        self.items = []

    def _doubt(self, marker: Marker) -> None:
        typed = self.text[marker.start : marker.end].strip()
        self.sections[
            -1
        ].doubt = f"{typed!r} may start a part or go on with this finding; give it a label, or reword it"

    def _label(self, marker: Marker) -> str:
        label = split_label(self.text[marker.end : marker.end + 500])[0]
        return "" if any(marker.start <= aside.start < marker.end + len(label) for aside in self.asides) else label

    def _name(self, place: int) -> str:
        name = ALPHABETS[self.alphabet][place].upper()
        return str(place + 1) if self.alphabet == "roman" and name not in self.scanned else name

    def _is_next(self, places: list[int]) -> bool:
        return places[0] - 1 in self.seen

    def _is_scanned(self, places: list[int]) -> bool:
        return self._name(places[0]) in self.scanned


def _names_a_site(label: str) -> bool:
    return bool(SPECIMEN.search(label)) and not FINDING.search(label)
