"""Paths as users give them, and writing a file so that a reader sees all of it or none."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def listed(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Take one path, or several."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a scratch path beside `path`, which replaces it only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
