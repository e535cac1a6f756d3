"""Finding one slide under several names, while reading next to nothing."""
# ruff: noqa: PTH116, PTH123

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import NamedTuple

_BLOCK = 2048


class _File(NamedTuple):
    name: str
    path: str  # the name, unless that is a folder
    size: int


def same_slides(names: Iterable[str]) -> list[list[str]]:
    """Group the names that lead to the same bytes, by link or by copy. Groups may overlap."""
    groups = []
    files: dict[Hashable, _File] = {}
    for name in names:
        try:
            inode, file = _identify(name)
        except (OSError, ValueError):  # a missing slide fails later, when it is embedded
            continue
        if (known := files.setdefault(inode, file)) is not file:
            groups.append([known.name, name])
    suspects = _alike((file.size, file) for file in files.values() if file.size)  # empty placeholders are not copies
    # Feature files of one shape have one size. Each dearer test sees only what the last could not tell apart.
    for blocks in (1, 64, None):
        suspects = [alike for group in suspects for alike in _alike((_digest(file, blocks), file) for file in group)]
    return groups + [[file.name for file in copies] for copies in suspects]


def _identify(name: str) -> tuple[Hashable, _File]:
    path, status = name, os.stat(name)
    if stat.S_ISDIR(status.st_mode):  # a DICOM slide is known by its largest file
        path = str(max((file for file in Path(name).iterdir() if file.is_file()), key=os.path.getsize))
        status = os.stat(path)
    inode = status.st_dev << 128 | status.st_ino if status.st_ino else path  # some network drives give none
    return inode, _File(name, path, status.st_size)


def _alike(keyed: Iterable[tuple[Hashable, _File]]) -> list[list[_File]]:
    groups = defaultdict(list)
    for key, file in keyed:
        groups[key].append(file)
    return [group for group in groups.values() if len(group) > 1]


def _digest(file: _File, blocks: int | None) -> Hashable:
    """Hash so many evenly spread blocks of a file, or all of it."""
    try:
        with open(file.path, "rb", buffering=0) as stream:
            if blocks is None:
                return hashlib.file_digest(stream, "sha256").digest()
            digest = hashlib.sha256()
            for block in range(blocks):
                stream.seek(max(0, file.size - _BLOCK) * (block + 1) // (blocks + 1))
                digest.update(stream.read(_BLOCK))
            return digest.digest()
    except OSError:
        return file.path
