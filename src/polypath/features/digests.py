"""Knowing files by their content, and remembering that while they lie untouched."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from polypath.files import write_text


def cache_folder() -> Path:
    """Give the folder for all that can be made again: converted encoders, and the default store."""
    return Path(os.environ.get("POLYPATH_CACHE") or user_cache_path("polypath")).absolute()


def digest(*values: object) -> str:
    """Digest values that JSON can hold."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def digest_files(files: Iterable[Path]) -> str:
    """Digest every byte of the files, and neither their names nor their dates."""
    digests = []
    for file in files:
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return digest(*sorted(digests))


def signature(files: Iterable[Path]) -> str:
    """Give what changes whenever one of the files is written or replaced, even by a tool that keeps dates."""
    return digest(*((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)))


def recall(memo: Path) -> tuple[str, str]:
    """Give the signature and the value that were remembered, or empty ones."""
    try:
        seen, _, value = memo.read_text(encoding="utf-8").partition(" ")
    except (OSError, ValueError):
        return "", ""
    return seen, value


def remember(memo: Path, seen: str, value: str) -> None:
    """Keep a value that holds while the signature does. It only saves time, so a read-only folder is no fault."""
    with suppress(OSError):
        write_text(memo, f"{seen} {value}")
