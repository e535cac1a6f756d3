"""Which of a finding's line breaks end a statement, and which only wrap one."""

import re

_NARROWEST_PAGE = 60  # characters; a line that had room for the next word within this was ended on purpose
_ANSWER = re.compile(r"(?i): (?:no|yes)\Z")
_NEEDS_NO_DASH = re.compile(
    r"(?i)(?:[.,;:(/&]|(?<!\S)-|\b(?:an?|and|are|at|by|for|from|in|is|no|nor|not|of|on|or|the|to|with|without"
    r"|convincing|definite|definitive|identifiable|obvious|residual|significant"
    r"|acute|cell|chronic|ductal|invasive|lobular|malignant|metastatic|squamous|tubular))\Z"
)


def itemised(finding: str) -> str:
    """Put a dash before each line that starts a statement, where nothing else would show that it does.

    Once on one line, "Ulceration: no" above "Margins involved" would otherwise say the opposite.
    """
    lines, above = [], ""
    for line in finding.split("\n"):
        lines.append(f"- {line.strip()}" if _starts_statement(above, line.strip()) else line)
        above = line.strip() or above
    return "\n".join(lines)


def _starts_statement(above: str, line: str) -> bool:
    answered = _ANSWER.search(above[-20:])
    if not (above and line[:1].isalpha()) or (_NEEDS_NO_DASH.search(above[-20:]) and not answered):
        return False
    had_room = len(above) + len(line.split()[0]) < _NARROWEST_PAGE
    signs = answered, had_room, re.match(r"[A-Z][a-z]", line), re.match(r"[A-Z][^:.,;]{0,60}:", line)
    return sum(map(bool, signs)) >= 2  # any one alone is common in wrapped text
