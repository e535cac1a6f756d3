"""How reports sign off, and how they name people."""

import re

from polypath.cohort.reports.vocabulary import MEDICAL

_WORD = rf"(?!{MEDICAL.pattern})[A-ZÀ-ÖØ-ÞĀ-Ž][^\W\d_]*(?:[-'\u2019][^\W\d_]+)*"
_NEXT_WORD = rf"(?:(?<=\b[A-Z])\. ?|,? (?:(?:van|von|de[lnr]?|d[aiu]|l[ae]|al|bin) ){{0,2}}){_WORD}"
NAME = rf"(?<![\w-])(?=[A-ZÀ-Ž]){_WORD}(?:{_NEXT_WORD}){{1,3}}"
TITLE = r"(?<![\w-])(?:(?i:drs?|prof|mrs?)\.|(?:Drs?|drs?|DR|Prof|Professor|Doctor|Mrs?|Ms|Miss|Nurse)\b\.?(?=\s+\w))"
DEGREE = (
    r"(?:M\.? ?D|D\.O|(?<=, )DO|Ph\.? ?D|PHD|MBBS|MBBCh|MB ?ChB|(?i:FRCPath)|FRCP[AC]|FCAP|DDS|DMD|DVM"
    r"|PA ?\(ASCP|R\.?N)\b(?! Anderson| ANDERSON)"
)

_ROLE = (
    r"(?:(?:attending|staff|consultant|consulting|reporting|responsible|signing|senior|resident|surgical)\s){0,2}"
    r"(?:(?:\w*pathologist|resident|fellow|registrar|transcriptionist|typist)(?:s|\(s\))?|attending|consultant)"
)
_DONE = (
    r"(?:verified|authori[sz]ed|approved|validated|released|finali[sz]ed|reported|reviewed|interpreted|diagnosed|read)"
)
SIGNATURE = re.compile(
    r"(?im)(?:\b(?:this |the )?(?:final )?(?:report|case|diagnosis|document)(?: (?:was|is|has been))? )?(?:"
    rf"\b(?:electronic|digital)(?:ally|ly)?\s+(?:{_DONE}(?: and signed)?|signed|signature)"
    rf"|\b(?:{_DONE} (?:and|&) )?(?:e-?|co-?)?signed\b|\bsign(?:ed)?[- ]?(?:out|off)\b|\bsignature(?= ?:| on file| *$)"
    rf"|\b(?:dictated|transcribed|typed|authori[sz]ed|finali[sz]ed)(?: by\b| ?:)|\b{_DONE}(?: by| on)? ?:)"
    rf"|/e?s/|\b{_ROLE}(?: ?:|(?= [-\u2013] ))|^[ \t]*{_ROLE}\W*$|\bend of report\b"
    r"|^[ \t]*(?:[a-z]+ ){0,5}(?:completed|grossed|issued|entered|screened|examined|rendered|prepared) by ?:"
    r"|\b(?:this|these|the) (?:\w+ )?(?:tests?|stains?) (?:was|were) developed\b"
    r"|\b(?:by (?:this|my) signature|my signature|i (?:have )?(?:personally|attest|certify|reviewed)|attestation)\b"
)
_SIGNER = re.compile(
    rf"(?m)(?:^|(?<=[.;] )|(?<=  ))[ \t(*-]*(?:{TITLE} ?{_WORD}(?:{_NEXT_WORD}){{0,3}}(?=[ \t.)*]*(?:$|[,(\d]))"
    rf"|{NAME}(?=,? \(?(?:{DEGREE}|(?i:{_ROLE})\b)))"
)
_SIGNER_CLUE = re.compile(rf"{TITLE}|{DEGREE}|(?i:pathologist|resident|fellow|registrar|attending|consultant)")
_NAMELESS = re.compile(
    rf"(?im)[ \t]*(?:{_ROLE}|(?:report )?electronic\w* sign\w+(?: out)?|signature on file)[^a-z\n]*$"
)
_DATE_LINE = re.compile(r"\n[ \t]*\d{1,4}[-/.]\d\d?[-/.]\d{2,4}[ \d:]*\Z")
_NAME_ALONE = re.compile(rf"[ \t]*(?:{NAME}|[A-Za-z]{{2,3}}(?:[/:][A-Za-z]{{2,3}}){{1,2}})[ \t,\d/:.-]*(?<![a-zA-Z]\.)")


def signature_starts(text: str) -> list[int]:
    """Find where each signature begins."""
    patterns = (SIGNATURE, _SIGNER) if _SIGNER_CLUE.search(text) else (SIGNATURE,)
    return [_with_name_above(text, match.start()) for pattern in patterns for match in pattern.finditer(text)]


def _with_name_above(text: str, start: int) -> int:
    """Reach back to the name over a line that names nobody, such as "Consultant Pathologist"."""
    above, _, lead = text[max(0, start - 200) : start].rpartition("\n")
    finding, _, name = above.rstrip().rpartition("\n")
    if lead.strip(" \t(<[*") or not _NAMELESS.match(text, start) or finding.rstrip()[-1:] in ":":
        return start
    return text.rindex(name, 0, start) if _NAME_ALONE.fullmatch(name) else start


def without_last_name(finding: str) -> str:
    """Drop a closing line that is only a name or a typist's initials, after a finding that has ended."""
    rest, _, last = _DATE_LINE.sub("", finding.rstrip(" \t\n*_=(<[").removesuffix("\n-")).rpartition("\n")
    shouted = last.isupper() and rest.rpartition("\n")[2].isupper()  # then capitals are no sign of a name
    ended = rest.endswith("\n") or (rest.rstrip("\n -").endswith(".") and not shouted)
    if ended and rest.strip() and len(last) < 60 and _NAME_ALONE.fullmatch(last):
        return without_last_name(rest)
    return finding
