"""The README and the manual, as blocks of code, inline code, links and anchors."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.stem

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text(encoding="utf-8"))

    @property
    def blocks(self):
        """Each fenced block's language and text."""
        return [(token.info.strip(), token.content) for token in self.tokens if token.type == "fence"]

    @property
    def spans(self):
        return [token.content for token in self._inline() if token.type == "code_inline"]

    @property
    def links(self):
        return [token.attrs.get("href") or token.attrs["src"] for token in self._inline() if token.attrs]

    @property
    def anchors(self):
        """As GitHub makes them."""
        headings = [text.content for mark, text in pairwise(self.tokens) if mark.type == "heading_open"]
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def _inline(self):
        return [child for token in self.tokens for child in token.children or ()]


README = Page(ROOT / "README.md")
MANUAL = [Page(path) for path in sorted(ROOT.glob("docs/*.md"))]
PAGES = [README, Page(ROOT / "CHANGELOG.md"), *MANUAL]


def commands(script):
    """Give the words of each command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        for joins, words in groupby(shlex.split(line, comments=True), {"&&", "&", "|", ";"}.__contains__):
            if not joins:
                yield list(words)
