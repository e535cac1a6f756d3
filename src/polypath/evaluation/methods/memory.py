"""Costly answers kept on disk, so that a stopped experiment resumes and no text is written twice."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from polypath.cohort.parts import SlideSource
from polypath.errors import PolyPathError

VERSION = 1


def key(*inputs: object) -> str:
    """Name an answer by all that it depends on. Also serves as a seeded order that the other items do not disturb."""
    return hashlib.blake2b(json.dumps([VERSION, *inputs], default=str).encode(), digest_size=16).hexdigest()


def file_state(path: Path | None) -> object:
    """Describe a file well enough to notice that it has been replaced."""
    if path is None or not path.exists():
        return path
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns


def slide_state(slide: SlideSource) -> object:
    """Describe all that a slide's features are made from."""
    return slide.mpp, *map(file_state, (slide.path, slide.features, slide.regions))


def folder_state(folder: Path) -> str:
    """Describe a model's folder by its weights and settings, which are the same wherever it is copied."""
    digest = hashlib.blake2b(digest_size=16)
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".safetensors", ".json")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class Memory:
    """Texts by key, in an SQLite file; with no file, for the life of this object alone."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._answers: dict[str, str] = {}
        if path:
            with self._opened(path) as database:
                self._answers = dict(database.execute("SELECT key, answer FROM answers"))

    def __contains__(self, name: str) -> bool:
        return name in self._answers

    def __getitem__(self, name: str) -> str:
        return self._answers[name]

    def keep(self, answers: Iterable[tuple[str, str]]) -> None:
        """Store answers, all or none."""
        new = dict(answers)
        self._answers |= new
        if self._path:
            with self._opened(self._path) as database:
                database.executemany("REPLACE INTO answers VALUES (?, ?)", new.items())

    @staticmethod
    @contextmanager
    def _opened(path: Path) -> Iterator[sqlite3.Connection]:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
                yield database
        except sqlite3.Error as error:
            remedy = "If the disk has room, delete this file: it only saves time."
            raise PolyPathError(f"{path} cannot be used ({error}). {remedy}") from error
