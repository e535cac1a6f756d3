"""A finding's statements, and the words that they affirm."""

import re
from functools import lru_cache

from polypath.metrics.negation import clauses, denied

_WORD = re.compile(r"[^\W_]+")
# After a full stop, but not that of "h. pylori"; at a semicolon; or where an item starts. A wrapped line runs on, and
# so does "carcinoma - not identified".
_STATEMENT_END = re.compile(
    r"(?<=\.)(?<!\b[a-z]\.)\s+(?:-\s*)?|;\s*|\n\s*-\s*|\s-\s+(?!not?\b|absent|none|negative)|\n(?=[^\n:]{1,60}:)",
    re.IGNORECASE,
)


def statements(finding: str) -> list[str]:
    """Cut a finding into the statements that a reader would check one by one."""
    return [text.strip() for text in _STATEMENT_END.split(finding) if any(map(str.isalpha, text))]


@lru_cache(maxsize=1 << 16)
def affirmed(text: str) -> frozenset[str]:
    """Give the words of a text that it does not deny: "negative for carcinoma" is no sighting of carcinoma."""
    words: set[str] = set()
    for clause in clauses(text):
        spans = [match.span() for match in _WORD.finditer(clause)]
        absent = denied(clause, spans)
        words.update(clause[start:end] for start, end in spans if (start, end) not in absent)
    return frozenset(words)


def plain_label(label: str) -> str:
    """Spell a label in the one way that the model learns it."""
    return " ".join(label.lower().split())
