"""All that a page points to exists."""

import inspect
import re
from urllib.parse import unquote, urlsplit

import pytest

import polypath
from tests.docs.pages import MANUAL, PAGES, README, ROOT, Page
from tests.docs.reader import POLYPATH

each_page = pytest.mark.parametrize("page", PAGES, ids=str)


def options(command):
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union({"--help"}, *map(options, getattr(command, "commands", {}).values()))


@each_page
def test_links_lead_to_files_and_headings(page):
    for link in map(urlsplit, page.links):
        if not link.scheme:
            target = page.path.parent / unquote(link.path) if link.path else page.path
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in Page(target).anchors, link.geturl()


@each_page
def test_options_paths_and_functions_in_prose_exist(page):
    for span in page.spans:
        first = span.split()[0]
        if first.startswith("--") or first in {"polypath", *POLYPATH.commands}:
            assert set(re.findall(r"--[\w-]+", span)) <= options(POLYPATH.commands.get(first, POLYPATH)), span
        elif first.startswith(("benchmarks/", "tests/", "src/", ".ci/")):
            assert any(ROOT.glob(first)), span
        elif called := re.match(r"polypath\.(\w+)\(", first):
            keywords = inspect.signature(getattr(polypath, called[1])).parameters
            assert set(re.findall(r"(\w+)=", span.partition(")")[0])) <= set(keywords), span


def test_the_readme_lists_every_page():
    assert {f"docs/{page.path.name}" for page in MANUAL} <= set(README.links)
