"""Everything in a text that might name parts: `A.`, `(B)`, `1:`, `A-C)`, `D, F and G)`, `Part 2`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase

_LETTERS = [*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase)]
_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMANS = [tens + ones for tens in ("", "X", "XX") for ones in _ONES][1:]
ALPHABETS = {
    "number": [str(number) for number in range(1, 100)],
    "capital": _LETTERS,
    "small": [letter.lower() for letter in ascii_uppercase],
    "roman": _ROMANS,
}

_ID = r"(?:\d{1,2}|[IVX]{2,5}|A[A-Z]|[A-Za-z])(?![^\W_]|['\u2019])"
_THROUGH = r"[-\u2010-\u2015]|(?i:\b(?:to|through|thru)\b)"
_LINK = rf"[.)]? ?(?:{_THROUGH}|(?:, ?)?(?:&|(?i:\band\b))|[,+/]) ?[(#]?"
_IDS = rf"{_ID}(?:{_LINK}{_ID}){{0,30}}"
_WORD = r"(?i:parts?|specimens?|samples?|jars?|containers?|pots?)(?: ?(?:#|(?i:no)\.?))? ?"
_MARKER = re.compile(
    rf"(?:(?<!\S)|(?<=[^\W\d]{{2}}[.;]))(?P<open>[(\[])?(?P<word>{_WORD}|#)?[(\[\"]?(?P<ids>{_IDS})"
    r"(?:(?P<close>\"?(?:[)\]][.:]?|\.\)|\.(?!\d|[A-Za-z]\.)| ?:(?!\d)| ?[-\u2013\u2014]+(?=\s)))|(?=\s))[ \t]*"
)
_SPECIES = re.compile(
    r"(?i:pylori|coli|diff(?:icile)?|albicans|aureus|acnes|tuberculosis|avium|vermicularis|histolytica|jirovecii"
    r"|neoformans|fumigatus|burgdorferi|henselae|heilmannii|lamblia|trachomatis|vaginalis|pallidum)\b"
)
# Numbers in brackets count fragments, unless a word says that they are parts.
_AFTER_LABEL = re.compile(
    rf"(?m)(?:^|(?<=\. ))(?P<site>[^\n:.()]{{3,120}}(?:\([^\n()]{{3,40}}\)[^\n:.()]{{0,60}})?)"
    rf" ?\((?:{_WORD}|(?![\dxX]))(?P<ids>{_IDS})\)(?P<rest>(?:,[^\n:.]{{1,80}})? ?:)"
)


@dataclass(frozen=True, slots=True)
class Marker:
    """A possible start of a part's section."""

    start: int
    end: int
    ids: str  # as typed
    bare: bool  # with no punctuation or word to set it apart
    before: str  # the text that leads up to it

    @property
    def starts_line(self) -> bool:
        """Whether only blanks precede it on its line."""
        return self.before.rstrip(" \t")[-1:] in ("", "\n")

    @property
    def indented(self) -> bool:
        """Whether it starts a line, after a space or a tab."""
        return self.starts_line and self.before.endswith((" ", "\t"))

    @property
    def after_stop(self) -> bool:
        """Whether the text before it has plainly ended."""
        return bool(re.search(r"(?:\A|[.;]\)?|\n[ \t]*\n)\s*\Z|\S(?: {2,}|\t+)\Z", self.before))

    def places(self, alphabet: str) -> list[int]:
        """Give the places in an alphabet that it names, with ranges expanded; none if it is of another alphabet."""
        names, places = ALPHABETS[alphabet], list[int]()
        for through, name in re.findall(rf"({_THROUGH})?[ (#]*\b({_ID})", self.ids):
            if name.lstrip("0") not in names:
                return []
            place = names.index(name.lstrip("0"))
            if places and place <= places[-1]:
                return []
            places += range(places[-1] + 1, place + 1) if through else [place]
        return places


def find_markers(text: str) -> Iterator[Marker]:
    """Find every possible marker. Most are not: "hepatitis B." and "grade 2." are among them."""
    for match in _MARKER.finditer(text):
        before = text[max(0, match.start() - 80) : match.start()]
        marker = Marker(match.start(), match.end(), match["ids"], not (match["close"] or match["word"]), before)
        if marker.bare and not (marker.starts_line and text[match.end() : match.end() + 1].isupper()):
            continue
        if not _SPECIES.match(text, match.end()):
            yield marker


def starts_with_marker(text: str) -> bool:
    """Whether a text opens with a marker."""
    first = next(find_markers(text.lstrip()[:200]), None)
    return first is not None and first.start == 0


def markers_first(text: str) -> str:
    """Turn `Stomach, biopsy (B-D):` into `(B-D) Stomach, biopsy:`."""
    if starts_with_marker(text):
        return text
    return _AFTER_LABEL.sub(lambda match: f"\n({match['ids']}) {match['site'].strip()}{match['rest']}", text)
