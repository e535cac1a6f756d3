"""Finding the final diagnosis within a report, and the asides within that: comments, addenda, signatures."""

import html
import re
from typing import Literal, NamedTuple

from polypath.cohort.reports.labels import split_label
from polypath.cohort.reports.markers import starts_with_marker
from polypath.cohort.reports.people import signature_starts
from polypath.cohort.reports.vocabulary import BULLET, DIAGNOSIS


class UnclearError(ValueError):
    """A text that could be read in more than one way, or not at all. The message says why."""


class Aside(NamedTuple):
    """The start of text that is no part of a finding."""

    start: int
    kind: Literal["comment", "signature", "addendum"]  # no part comes after an addendum


def _heading(words: str, anywhere: str = "(?!)") -> re.Pattern[str]:
    """Match words that head a section: before a colon or alone on a line, as in text that has lost its line breaks."""
    tail = r"(?:e?s|\(e?s\))?(?: ?#?\d| ?\([^()\n]{1,30}\)| (?:on|for|to) (?:parts? |specimens? )?\w(?:\W{1,2}\w)*)?"
    return re.compile(
        rf"(?im)^[ \t*#=_\[-]*(?:{words}){tail}[ \t*#=_\]]*(?::|$|[-\u2013\u2014]+ )"
        rf"|(?:(?<=[.;)] )|(?<=  )|(?=\b(?:{anywhere})))(?<!\bof )(?:{words}){tail} ?:"
    )


_KIND = r"(?:(?:histo|cyto)?patholog\w+|histolog\w+|microscopic|anatomic\w*|surgical|integrated)"
_DIAGNOSIS = r"(?:diagnos[ie]s|dx)"
_FINAL = _heading(rf"final (?:{_KIND} ){{0,2}}{_DIAGNOSIS}", anywhere="final ")
_PLAIN = _heading(rf"(?:{_KIND} ){{0,2}}{_DIAGNOSIS}")
_CLOSING = _heading(r"conclusion|interpretation|impression|opinion|diagnostic summary")
_UNPUNCTUATED = re.compile(rf"(?i)\A\W*(?:final )?(?:{_KIND} )?{_DIAGNOSIS}\b\W*?\s")
_REVISED = _heading(
    rf"(?:amended|corrected|revised)(?: final)? (?:{_DIAGNOSIS}|report)|amendment|correction",
    anywhere="amend|corrected|revised",
)
_FIRST_PART = re.compile(r"(?i)\s*(?:part |specimen )?\(?[a1][.):]")
_CHANGED = re.compile(
    rf"(?i)\b{_DIAGNOSIS}\b[^.]{{0,60}}\b(?<!not )(?<!not been )(?:changed|revised|amended|corrected)\b"
)
_DESCRIPTION = (
    r"(?:gross|macro(?:scop\w+)?|micro(?:scop\w+)?)(?: (?:description|examination|exam|finding|appearance))?"
    r"|(?:intra-?operative|frozen section) (?:consult\w*|diagnos[ie]s)"
    r"|(?:specimen|tissue)(?:s|\(s\))? (?:received|submitted)"
)
DESCRIPTION = _heading(_DESCRIPTION, anywhere=r"\w+ description")
_COMMENT = r"(?:(?:diagnosis|diagnostic|case|pathologist'?s?|general|additional) )?(?:comment|note|remark)"
_ASIDE = _heading(
    rf"{_COMMENT}|{_DESCRIPTION}|n\.?b\.?|discussion|recommendation|disclaimer|reference"
    r"|clinical (?:history|information|data|details|diagnosis|impression)|history|(?:pre|post)-?op\w* diagnosis"
    r"|(?:cap )?(?:synoptic|cancer case|cancer)(?: (?:report|summary|checklist|protocol|data))+|synoptic"
    r"|(?:cpt|icd(?:-?(?:9|10|o))?|snomed|billing)(?: code)?|cc|copies to",
    anywhere="comment|note|clinical history",
)
_BARE_COMMENT = re.compile(r"(?m)(?:^[ \t]*|(?<=\. ))(?:Comments?|COMMENTS?|NOTE)\b(?=[.;]| [-\u2013A-Z])(?! THAT)")
_ADDENDUM = re.compile(
    r"(?im)(?:^[ \t*#=_\[-]*|(?<=[.;)] )|(?<=  ))(?:addend(?:um|a)|supplement(?:al|ary) report)\b|\baddendum ?:"
)
_FIELD = (
    r"(?:patient(?: name| id)?|name|mrn|dob|date(?: of \w+| \w+ed)?|(?:report|collection) date|collected|received"
    r"|printed|accession(?:ed)?|case|medical record|nhs|hospital|surgeon|(?:ordering |referring )?physician|phone|tel)"
    r"(?: ?(?:number|no\.?|#))? ?[:#]"
)
_PAGE_LINE = re.compile(
    rf"(?im)^[ \t]*(?:{_FIELD}|page \d+(?: of |/)\d+|(?:final diagnosis )?\(continued).{{0,110}}$\n?"
)
_FIELD_IN_LINE = re.compile(rf"(?i)(?:(?<=[.;] )|(?<=  )){_FIELD}")
_SPECIMEN_FIELD = re.compile(r"(?im)^[ \t]*specimen(?: received| type| source)? ?:[ \t]*(.*\w.*)$")
_RULE = re.compile(r"(?m)^[ \t]*(?:[-=_*~] ?){3,}$|\*{2,}")
_LINE_BREAK = re.compile(r"(?i)<br ?/?>|</(?:p|div|li)>|\\\.br\\|(?:\\r)?\\n|(?:_x000[ad]_)+\n?|[\v\f\u2028\u2029¶]")
_TAG = re.compile(r"(?i)</?(?:p|div|span|b|i|u|strong|em|ul|ol|li|font|html|body)(?: [^<>]{0,200})?>")
_ELSEWHERE = (
    r"(?:the |also )?(?:\w+ )?(?:comments?|notes?|addend(?:um|a)|synoptic(?: report| summary)?|microscopic description)"
)
_POINTER = re.compile(
    rf"(?i)(?:(?:[,;]|(?<=\s)-) ?)?(?P<open>[(\[])?\b(?:please )?see\s+{_ELSEWHERE}(?: #?\d)?"
    rf"(?:\s+and\s+{_ELSEWHERE})?(?: below| above)?(?: for (?:\w+ )?(?:details|discussion))?"
    r"(?(open)\.?[)\]]|(?=\.|[ \t]*(?:\n|\Z)))"
)
_SHORT_NOTE = re.compile(
    rf"(?im)[(\[]{_COMMENT}s? ?:(?:[^()\[\]]|\([^()]*\)){{0,600}}[)\]]"
    rf"|^[ \t]*{BULLET} ?{_COMMENT}s? ?:.*(?=\n[ \t]*{BULLET})"
)


def final_diagnosis(report: str) -> str:
    """Give a report from the start of its final diagnosis, without markup, page headers or "see comment"."""
    text = html.unescape(_TAG.sub("", _LINE_BREAK.sub("\n", report))).replace("\xa0", " ").replace("\uff1a", ":")
    text = re.sub(r"[ \t]+\n", "\n", re.sub(r"[ \t]{3,}", "  ", _RULE.sub("", text)))
    text = _PAGE_LINE.sub(lambda line: line[0] if _carries_diagnosis(line[0]) else "", text)
    text = _SHORT_NOTE.sub("", _POINTER.sub("", _from_heading(text.strip()))).strip()
    restated = any(_FIRST_PART.match(text, heading.end()) for heading in _FINAL.finditer(text))
    if restated or _REVISED.search(text) or _CHANGED.search(text):
        raise UnclearError("the report was amended; keep only the diagnosis that stands")
    return text


def _carries_diagnosis(line: str) -> bool:
    return bool(DIAGNOSIS.search(line) or re.search(rf"(?i)\b{_DIAGNOSIS}\b(?! \(cont)", line))


def _from_heading(text: str) -> str:
    patterns = (_REVISED.match, _FINAL.search, _PLAIN.search, _UNPUNCTUATED.match)
    heading = next(filter(None, (find(text) for find in patterns)), None)
    if not heading and DESCRIPTION.search(text) and not starts_with_marker(text):
        heading = _CLOSING.search(text)
    if not heading:
        return text
    before, rest = text[: heading.start()], text[heading.end() :].strip()
    if heading.re is _REVISED:
        return _from_heading(rest)
    if _REVISED.search(before) or (before and heading.re is not _FINAL and _ADDENDUM.search(before)):
        return text
    specimens = _SPECIMEN_FIELD.findall(before)
    if len(specimens) == 1 and not any(map(starts_with_marker, (rest, *specimens))) and not split_label(rest)[0]:
        return f"{specimens[0]}:\n{rest}"
    # After "A. Colon, biopsy", a "Diagnosis:" heads that part's finding alone.
    return text if starts_with_marker(text) and (DIAGNOSIS.search(before) or not starts_with_marker(rest)) else rest


def find_asides(text: str) -> list[Aside]:
    """Find each comment, description, addendum and signature, in order."""
    comments = (_ASIDE, _BARE_COMMENT, _FIELD_IN_LINE)
    asides = [Aside(match.start(), "comment") for pattern in comments for match in pattern.finditer(text)]
    asides += [Aside(start, "signature") for start in signature_starts(text)]
    return sorted(asides + [Aside(match.start(), "addendum") for match in _ADDENDUM.finditer(text)])


def without_heading(finding: str) -> str:
    """Drop the "Diagnosis:" that some labs put between a label and its finding."""
    heading = _FINAL.match(finding.lstrip()) or _PLAIN.match(finding.lstrip())
    return finding.lstrip()[heading.end() :] if heading else finding
