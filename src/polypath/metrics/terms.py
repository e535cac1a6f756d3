"""The diagnostic terms that a finding states, since "no carcinoma" and "carcinoma" are nearly one text to ROUGE."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from polypath.cohort.tables import read_rows
from polypath.errors import TableError
from polypath.files import StrPath
from polypath.metrics.negation import Span, clauses, denied

SEVERITIES = ("benign", "precursor", "malignant")  # mildest first
DEFAULT_TERMS = Path(__file__).with_name("terms.csv")
_SEPARATOR = re.compile(r"[|;,\n]")


@dataclass(frozen=True)
class Term:
    """A diagnosis, the phrases that name it, and the longer phrases within which they mean something else."""

    name: str
    severity: str
    phrases: re.Pattern[str]
    exceptions: re.Pattern[str] | None

    def mentions(self, clause: str) -> Iterator[tuple[Span, bool]]:
        """Yield each place in a clause that has one of the phrases, and whether it means this diagnosis."""
        for match in self.phrases.finditer(clause):
            others = self.exceptions.finditer(clause) if self.exceptions else ()
            start, end = match.span()
            meant = not any(other.start() <= start and end <= other.end() for other in others)
            yield (clause.rfind(" ", 0, start) + 1, end), meant


class TermList:
    """Terms from a table with the columns `term` and `severity`, and perhaps `synonyms` and `except`."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.terms = _read_terms(Path(path or DEFAULT_TERMS))
        self._stated_in = lru_cache(maxsize=1 << 16)(self._read_clause)

    def stated(self, text: str) -> frozenset[str]:
        """Name the terms that a finding states at least once without denying them."""
        return frozenset().union(*map(self._stated_in, clauses(text)))

    def severity(self, stated: Iterable[str]) -> int:
        """Give the place in SEVERITIES of the worst of these terms, or -1 if there are none."""
        return max((SEVERITIES.index(self.terms[name].severity) for name in stated), default=-1)

    def malignant(self, stated: Iterable[str]) -> bool:
        """Say whether any of these terms is a malignancy."""
        return self.severity(stated) == SEVERITIES.index("malignant")

    def _read_clause(self, clause: str) -> frozenset[str]:
        found = [
            (name, span, meant)
            for name, term in self.terms.items()
            if term.phrases.search(clause)
            for span, meant in term.mentions(clause)
        ]
        absent = denied(clause, [span for _, span, _ in found]) if found else set()
        return frozenset(name for name, span, meant in found if meant and span not in absent)


def _read_terms(path: Path) -> dict[str, Term]:
    terms: dict[str, Term] = {}
    problems = []
    table = read_rows(path, required=("term", "severity"))
    table.refuse_problems()
    for number, cells in table.rows.items():
        row = dict(zip(table.columns, cells, strict=True))
        name, severity = " ".join(row["term"].casefold().split()), row["severity"].casefold()
        phrases = _compile([name, *_SEPARATOR.split(row.get("synonyms", ""))]) if name else None
        if phrases is None:
            problems.append(f"row {number} has no term")
        elif severity not in SEVERITIES:
            problems.append(f"row {number} has the severity '{row['severity']}'; use {', '.join(SEVERITIES)}")
        else:
            term = Term(name, severity, phrases, _compile(_SEPARATOR.split(row.get("except", ""))))
            if terms.setdefault(name, term) != term:
                problems.append(f"row {number} defines '{name}' again; keep one row a term")
    if problems or not terms:
        raise TableError(f"{path}: {'; '.join(problems) or 'it lists no terms; add one a row'}.")
    return terms


def _compile(phrases: Iterable[str]) -> re.Pattern[str] | None:
    """Match any of the phrases, or its plural, as whole words. A star at either end stands for the rest of a word."""
    patterns = []
    for phrase in sorted((phrase.strip() for phrase in phrases), key=len, reverse=True):
        if text := " ".join(clauses(phrase)).strip():
            start = "" if phrase.startswith("*") else r"\b"
            patterns.append(start + re.escape(text) + (r"\w*" if phrase.endswith("*") else r"(?:e?s)?\b"))
    return re.compile("|".join(patterns)) if patterns else None
