"""Which mentions in an English finding are denied: "no carcinoma", "dysplasia is not seen"."""

import re
from collections.abc import Iterator, Sequence

from polypath.cohort.reports.lines import itemised

Span = tuple[int, int]

# A full stop ends a clause unless it is in a number, or follows an initial as in "h. pylori".
_CLAUSE_END = re.compile(r"(?<!\bh)\.(?!\d)|[;!?•]|\s-+\s(?!not?\b|absent|none)|\n\s*[-*\n]")
_TOKEN = re.compile(r"[^\W_]+|[,:()/]")
_SEEN = "identified|seen|present|detected|found|noted|observed|appreciated|evident|demonstrated"

# These look like denials, but are not. A hedge counts as a statement: it puts the diagnosis in the reader's mind.
_NOT_DENIALS = re.compile(
    r"\b(?:no (?:special|specific) type|no (?:change|increase) in|not (?:otherwise|further) \w+|not only"
    r"|(?:can ?not|not) (?:be )?(?:\w+ly )?(?:excluded?|ruled? out)"
    rf"|not (?:{_SEEN}) (?=(?:at|in|on) (?:\w+ ){{0,3}}margins?\b))"
)
_BEFORE = re.compile(
    rf"\b(?:not (?:consistent|compatible) with|not(?! (?:{_SEEN})\b)|no(?! ?(?:$|[,)]))|without|neither|nor"
    r"|negative for|free (?:of|from)|clear of|absence of|lack(?:s|ing| of)?|uninvolved by|insufficient for"
    r"|rather than|history of|rule out)\b(?: :)?"
)
_AFTER = re.compile(
    r"(?:\b(?P<verb>is|are|was|were|has been|have been) |: )"
    rf"(?:not (?:\w+ly )?(?:{_SEEN})|absent|none|no(?= ?(?:$|[,)]))|negative(?! for)|ruled out|excluded)\b"
    rf"|\b(?:not (?:\w+ly )?(?:{_SEEN})|absent|ruled out)\b"
)
_ENDS_SCOPE = re.compile(
    rf"\b(?:but|however|although|except|with|which|showing|shows|arising|adjacent to|overlying|positive|{_SEEN})\b"
    r"|\b(?:and|,) (?:an?|there|focal)\b|:"
)
_OTHER_SUBJECT = re.compile(r"\b(?:margins?|nodes?|receptors?|er|pr|her2|invasion|involvement|extension|with|but)\b")
_CONJUNCTION = re.compile(r"\b(?:or|and|nor)\b")
_ASIDE = re.compile(r"\([^()]*\)")
_MOST_WORDS_BETWEEN = 2  # "helicobacter (pylori-like organisms) are not seen"


def clauses(text: str) -> Iterator[str]:
    """Split a finding into clauses, each as lower-case words and marks with one space between."""
    for clause in _CLAUSE_END.split(itemised(text).casefold()):
        # A line that is only wrapped runs on; one that starts an item of a checklist ("Margins: ...") does not.
        for line in re.split(r"\n(?=[^\n:]{1,60}:)", clause):
            yield " ".join(_TOKEN.findall(line))


def denied(clause: str, mentions: Sequence[Span]) -> set[Span]:
    """Give those of a clause's mentions, as spans of characters, that it denies."""
    clause = _NOT_DENIALS.sub(lambda match: "_" * len(match[0]), clause)
    found = {span for span in mentions if f" {clause[: span[0]]}".endswith(" non ")}
    found |= {span for span in mentions if re.match(r" free\b(?! of| from)", clause[span[1] :])}
    for cue in _BEFORE.finditer(clause):
        end = _scope_end(clause, cue.end())
        found |= {span for span in mentions if cue.end() <= span[0] < end}
    for cue in _AFTER.finditer(clause):
        found |= _subjects(clause, mentions, cue.start(), plural=cue["verb"] in ("are", "were", "have been"))
    return found


def _scope_end(clause: str, start: int) -> int:
    """Find where "no ..." stops: it runs through a list, but not into the next statement."""
    rest = _ASIDE.sub(lambda match: " " * len(match[0]), clause[start:]).partition(")")[0]
    stop = _ENDS_SCOPE.search(rest)
    items = rest[: stop.start() if stop else None].split(",")
    last = next((number for number, item in enumerate(items) if _CONJUNCTION.search(item)), None)
    if last is None:  # a list that has no "or" is trusted only while its items are single words
        last = next((number for number, item in enumerate(items[1:]) if len(item.split()) > 1), len(items))
    return start + len(",".join(items[: last + 1]))


def _subjects(clause: str, mentions: Sequence[Span], cue: int, *, plural: bool) -> set[Span]:
    """Find what "... is not seen" speaks of: the mention just before it, and those listed with that one."""
    found: set[Span] = set()
    edge, listed = cue, False
    for start, end in sorted((span for span in mentions if span[1] <= cue), key=lambda span: -span[1]):
        gap = _ASIDE.sub("", clause[end:edge])
        near = len(re.findall(r"\w+", gap)) <= _MOST_WORDS_BETWEEN + bool(found) and not _OTHER_SUBJECT.search(gap)
        if found:
            joined = bool(re.search(r"\b(?:or|nor)\b|/", gap)) or (plural and " and " in gap)
            linked = end > edge or gap.strip() == "(" or joined or (listed and "," in gap)
            listed |= joined
        else:
            linked = not re.search(r"[,:(]", gap)
        if not (near and linked):
            break
        found.add((start, end))
        edge = min(edge, start)
    return found
