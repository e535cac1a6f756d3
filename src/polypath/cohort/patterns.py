"""Reading the case and the part out of a slide's file name."""

import re
from collections.abc import Container

from polypath.cohort.columns import identity
from polypath.cohort.paths import stem
from polypath.errors import TableError

_FIELD = re.compile(r"(\{[^{}]*\}|\*)")
_IDS = ("case", "part", "patient")
_EXAMPLE = "such as '{case}_{part}{block}' for S24-17_B2.svs"


class NamePattern:
    """A pattern such as `{case}_{part}{block}`, which is matched to the end of a path, without its extension."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = _FIELD.split(stem(text.replace("\\", "/")).removesuffix(".*"))
        self._literals = pieces[::2]
        self._fields = [piece.strip("{} ").lower() for piece in pieces[1::2]]
        if "case" not in self._fields or any(set(literal) & set("{}") for literal in self._literals):
            raise TableError(f"The pattern {text!r} needs {{case}}, and braces in pairs, {_EXAMPLE}.")
        self._depth = text.replace("\\", "/").count("/") + 1
        # The shortest and the longest reading differ exactly when a name is ambiguous.
        self._readers = [[self._compile(lazy, blockless) for lazy in ("?", "")] for blockless in (False, True)]

    def read(self, path: str, cases: Container[str] = ()) -> dict[str, str]:
        """Give the ids in a path, or raise a ValueError. Known cases settle a name that reads in two ways."""
        pieces = path.replace("\\", "/").split("/")
        readings = self._readings([*pieces[:-1], stem(pieces[-1])])
        if not readings and path.lower().endswith(".dcm"):  # a DICOM slide takes the name of its folder
            readings = self._readings(pieces[:-1])
        if not readings:
            raise ValueError(f"the name does not fit {self.text!r}; rename it, or use a slide list")
        known = [reading for reading in readings if identity(reading["case"]) in cases] or readings
        if len(known) > 1:
            ways = " or ".join(", ".join(f"{key} {value}" for key, value in ids.items()) for ids in known)
            raise ValueError(f"the name may mean {ways}; spell out more of the pattern")
        return known[0]

    def _readings(self, pieces: list[str]) -> list[dict[str, str]]:
        name = "/".join(pieces[-self._depth :])
        for shortest, longest in self._readers:
            if matches := [match for reader in (shortest, longest) if (match := reader.fullmatch(name))]:
                return list({match.groups(): match.groupdict() for match in matches}.values())
        return []

    def _compile(self, lazy: str, blockless: bool) -> re.Pattern[str]:
        source = re.escape(self._literals[0])
        for index, literal in enumerate(self._literals[1:]):
            source += self._field(index, lazy, blockless) + re.escape(literal)
        return re.compile(source, re.IGNORECASE)

    def _field(self, index: int, lazy: str, blockless: bool) -> str:
        name = self._fields[index]
        joined_before = index > 0 and not self._literals[index]
        joined_after = index + 1 < len(self._fields) and not self._literals[index + 1]
        if name == "*":
            return f"[^/]*{lazy}"
        if name not in _IDS:  # S1_A.svs is part A with no block, but S1_12.svs may be part 1, block 2
            return r"(?<=[a-z])" if blockless and joined_before else rf"[^\W_][^/]*{lazy}"
        if name in self._fields[:index]:
            return f"(?P={name})"
        if name != "part":
            return rf"(?P<{name}>[^/]*{lazy}[^\W_])"
        if joined_before:  # a whole run of letters or digits
            return r"(?P<part>(?<![a-z])[a-z]{1,2}(?![a-z])|(?<!\d)\d{1,2}(?!\d))"
        return r"(?P<part>[a-z]{1,2}(?![a-z])|\d{1,3}(?!\d))" if joined_after else r"(?P<part>[a-z]+|\d+)"
