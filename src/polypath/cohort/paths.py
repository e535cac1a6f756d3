"""File names as a table holds them <-> files. Strings and `os.path`, since pathlib is slow over a whole archive."""
# ruff: noqa: PTH100, PTH111, PTH112, PTH113, PTH117, PTH118, PTH208

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npz")

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")


def stem(name: str) -> str:
    """Drop a known extension, and nothing else: `S1.A.1` stays whole."""
    return _extension().sub("", name)


@cache
def _extension() -> re.Pattern[str]:
    from polypath.slides.discovery import FOREIGN, READABLE  # brings the image libraries, which few tables need

    suffixes = "|".join(map(re.escape, [*READABLE, *FOREIGN, *FEATURE_SUFFIXES, ".geojson"]))
    return re.compile(rf"(?i)(?:\.ome)?(?:{suffixes})\Z")


def folded(text: str) -> str:
    """Drop the differences that Windows, macOS and people overlook."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


class Locator:
    """Finds the files that a table names, relative to one folder."""

    def __init__(self, folder: Path) -> None:
        self._base = _absolute(str(folder))
        self._folder = cache(self._find_folder)
        self._entries = cache(_entries)

    def find(self, typed: str, column: str = "slide") -> str:
        """Give the file that a name means, even if there is none, or raise a ValueError if it may mean several."""
        head, name = _cut(typed)
        folder = self._folder(head)
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            return path
        near = [entry for entry in self._entries(folder).get(folded(name), ()) if _suits(entry, column)]
        near = [entry for entry in near if not os.path.isdir(os.path.join(folder, entry))] or near  # x.mrxs, not x/
        near = [entry for entry in near if name in (entry, stem(entry))] or near
        if len(near) > 1:
            raise ValueError(f"{column} {typed!r} may be {' or '.join(sorted(near))}; write the whole name")
        return os.path.join(folder, near[0]) if near else path

    def _find_folder(self, typed: str) -> str:
        if _ABSOLUTE.match(typed) and not os.path.isabs(typed):  # another system's drive
            return typed
        folder = _absolute(os.path.join(self._base, os.path.expanduser(typed)))
        parent, name = os.path.split(folder)
        if os.path.isdir(folder) or not name:
            return folder
        parent = self._folder(parent)
        names = self._entries(parent).get(folded(name), ())
        return os.path.join(parent, names[0] if len(names) == 1 else name)


class Namer:
    """Names files for a table that is written to one folder."""

    def __init__(self, folder: Path) -> None:
        self._base = _absolute(str(folder))
        self._route = cache(self._find_route)

    def name(self, path: str) -> str:
        """Name a file relative to the table."""
        folder, name = os.path.split(path)
        return self._route(folder) + name

    def moved(self, typed: str, origin: str) -> str:
        """Rename a file that a table in the folder `origin` names. Absolute names hold anywhere."""
        if _ABSOLUTE.match(typed) or typed.startswith("~/"):
            return typed
        head, name = _cut(typed)
        return self._route(os.path.join(origin, head)) + name

    def _find_route(self, folder: str) -> str:
        folder = _absolute(folder)
        inside = os.path.join(folder, "").startswith(os.path.join(self._base, ""))
        with suppress(ValueError):  # no route leads to another drive
            folder = os.path.relpath(folder, self._base if inside else os.path.realpath(self._base))
        return "" if folder == "." else folder.replace(os.sep, "/") + "/"


def _cut(typed: str) -> tuple[str, str]:
    """Cut a name into its folder and its last piece. Quotes come from Explorer's "Copy as path"."""
    head, slash, name = typed.strip('"').replace("\\", "/").rstrip("/").rpartition("/")
    return head + slash, name


def _suits(name: str, column: str) -> bool:
    """Tell a slide from the regions and features that share its stem."""
    if column == "features":
        return name.lower().endswith(FEATURE_SUFFIXES)
    return name.lower().endswith(".geojson") == (column == "regions")


def _absolute(folder: str) -> str:
    """Keep links as they are named, unless `..` must follow them."""
    return os.path.realpath(folder) if ".." in folder else os.path.abspath(folder)


def _entries(folder: str) -> dict[str, list[str]]:
    """Index a folder's entries by their folded names, with and without the extension."""
    entries = defaultdict(list)
    with suppress(OSError):
        for name in os.listdir(folder):
            for key in {folded(name), folded(stem(name))}:
                entries[key].append(name)
    return entries
