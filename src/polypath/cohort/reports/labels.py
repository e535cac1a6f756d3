"""Where a part's label ends and its finding begins."""

import re
from itertools import pairwise

from polypath.cohort.reports.markers import starts_with_marker
from polypath.cohort.reports.vocabulary import BULLET, DIAGNOSIS, FINDING, PROCEDURE, SPECIMEN

_LONGEST = 400
_BREAK = re.compile(
    r"(?P<aside>\([^()]{0,120}\)|\"[^\"\n]{0,120}\")"  # brackets and quotes end nothing
    r"|(?P<firm>(?:(?<!\d):|:(?!\d\d\b))-?"  # 10:00 is a place in the breast
    rf"|\s*\n[ \t]*(?={BULLET}|\(?[1aA][.)] |(?i:(?:final )?diagnosis ?:)))"
    r"|\s[-\u2013\u2014]+\s|--+|\u2014|\s*\n\s*|\t+|;\s|(?<=[\w)]{3})\.\s|\Z"
)
_ENDS_IN_PROCEDURE = re.compile(rf"{PROCEDURE.pattern}(?: ?\([^()]*\)| ?[xX] ?\d+| (?i:specimens?))?\W*\Z")
_RUNS_INTO_DIAGNOSIS = re.compile(rf"{PROCEDURE.pattern}(?:,| (?i:with|shows?|showing)) [^:]*{DIAGNOSIS.pattern}")
_ANOTHER_LABEL = re.compile(rf"(?:,|{SPECIMEN.pattern})[^:.\n]{{0,60}}?{PROCEDURE.pattern}(?: ?\([^()]*\))? ?:")
_NOT_A_SPECIMEN = re.compile(r"(?i)\b(?:cores?|procedure|prior|previous|distance|number|margins? of)\b")


def split_label(text: str) -> tuple[str, str]:
    """Cut a part's text into its label and the rest. The label is empty where there is none to be sure of."""
    text = text.lstrip()
    breaks = [match for match in _BREAK.finditer(text[:_LONGEST]) if not match["aside"] and match.start() < _LONGEST]
    if not breaks or starts_with_marker(text):
        return "", text
    end = _last_break(text, breaks)
    label, rest = text[: end.start()], text[end.end() :]
    return (label, rest) if _is_label(label, firm=end["firm"] is not None) else ("", text)


def _last_break(text: str, breaks: list[re.Match[str]]) -> re.Match[str]:
    """Follow a label over wrapped lines and dashes, to its colon or else to the last mention of a procedure."""
    end = breaks[0]
    for last, this in pairwise(breaks):
        piece = text[last.end() : this.start()]
        procedure = _ENDS_IN_PROCEDURE.search(piece) and not FINDING.search(piece.replace("with", ""))
        if starts_with_marker(text[last.end() :]):
            break
        if last["firm"] is not None:  # only "Skin: left arm: shave biopsy:" goes on
            if PROCEDURE.search(text, 0, last.start()) or ":" not in this[0] or "\n" in piece or FINDING.search(piece):
                break
            end = this if procedure else end
        elif FINDING.search(piece) and not (this["firm"] and _ENDS_IN_PROCEDURE.search(piece)):
            break
        elif not procedure and piece[:1].isupper() and "\n" in last[0] and PROCEDURE.search(text, 0, last.start()):
            break  # "Uterus, hysterectomy" above "Cervix: benign"
        elif procedure or (this["firm"] is not None and "." not in last[0]):
            end = this
    return end


def _is_label(label: str, firm: bool) -> bool:
    if not re.search(r"[^\W\d]{2}", label):
        return False
    if _ENDS_IN_PROCEDURE.search(label) and (firm or not FINDING.search(label)):
        return True
    if DIAGNOSIS.search(label):  # "Skin, excision of melanoma:" is one; "Tubular adenoma:" is not
        return firm and bool(PROCEDURE.search(label)) and not _RUNS_INTO_DIAGNOSIS.search(label)
    return firm or bool(SPECIMEN.search(label) and not FINDING.search(label))


def holds_a_label(finding: str) -> bool:
    """Whether a finding runs on into the label of another specimen."""
    return any(
        not _NOT_A_SPECIMEN.search(match[0].replace("core biops", "")) for match in _ANOTHER_LABEL.finditer(finding)
    )
