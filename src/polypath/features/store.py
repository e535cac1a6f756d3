"""The store: a folder with one feature file a slide, named after the content that it was made from."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import h5py

from polypath.cohort.parts import SlideSource
from polypath.errors import FeatureError
from polypath.features import digests, layout
from polypath.features.encoder import ENCODING_VERSION
from polypath.features.vectors import EncoderSettings
from polypath.files import write_text
from polypath.slides.dicom import is_dicom, series_of
from polypath.slides.patches import GRID_VERSION

KEY_LENGTH = 16
STEM_BYTES = 120


@dataclass(frozen=True)
class Entry:
    """Where a slide's features belong, whether or not they are there yet."""

    file: Path
    key: str
    memo: Path  # spares reading the slide's bytes again
    signature: str  # of the inputs and the recipe, when the key was worked out
    inputs: list[Path]
    recipe: str

    def slide_has_changed(self) -> bool:
        """Whether the slide was written to since, as one is that a scanner is still saving."""
        try:
            return digests.signature(self.inputs) + self.recipe != self.signature
        except OSError:
            return True

    def is_ready(self) -> bool:
        """Whether the file is there, whole, and made from this slide in this way."""
        try:
            with h5py.File(self.file, locking=False) as file:
                return layout.read_stamp(file).key == self.key
        except (OSError, KeyError, ValueError):
            return False

    def confirm(self) -> Path | None:
        """Remember this file as the slide's, and give the one that it supersedes, if any."""
        signature, key = digests.recall(self.memo)
        if (signature, key) != (self.signature, self.key):
            digests.remember(self.memo, self.signature, self.key)
        if key == self.key or not key.isalnum():
            return None
        return self.file.with_name(self.file.name.replace(self.key, key))


class Store:
    """A folder of the user's, or else the default one in their cache."""

    def __init__(self, folder: Path | None) -> None:
        self._is_default = folder is None
        self.folder = digests.cache_folder() / "features" if folder is None else Path(folder)

    def entry(self, source: SlideSource, settings: EncoderSettings) -> Entry:
        """Place a slide. Nothing of its path but its name counts, so slides and store may move."""
        files = [*_slide_files(source.path), *([source.regions] if source.regions else [])]
        recipe = digests.digest(settings.identity, source.mpp and float(source.mpp), GRID_VERSION, ENCODING_VERSION)
        memo = self.folder / ".index" / digests.digest(str(source.path.absolute()), settings.identity)
        (seen, key), signature = digests.recall(memo), digests.signature(files) + recipe
        if seen != signature:
            key = digests.digest(digests.digest_files(files), recipe)[:KEY_LENGTH]
        stem = source.path.stem.encode(errors="replace")[:STEM_BYTES].decode(errors="ignore")
        return Entry(self.folder / f"{stem}.{key}.h5", key, memo, signature, files, recipe)

    def recorded(self, slide: Path) -> EncoderSettings | None:
        """Give the encoder that this store was last told to use."""
        record = self._record(slide)
        try:
            content = json.loads(record.read_bytes())
            layout.refuse_newer(content["format"], record)
            return EncoderSettings.model_validate(content["settings"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise FeatureError(f"{record} is damaged. Delete it, and name the encoder again.") from error

    def record(self, slides: Iterable[Path], settings: EncoderSettings, replace: bool) -> None:
        """Keep the encoder for later commands that name none."""
        content = json.dumps({"format": layout.FORMAT, "settings": settings.model_dump()}, indent=2)
        for record in {self._record(slide) for slide in slides}:
            with suppress(OSError):  # a read-only store that is complete can still be used
                if not record.is_file() or (replace and record.read_text(encoding="utf-8") != content):
                    write_text(record, content)

    def _record(self, slide: Path) -> Path:
        if self._is_default:  # which holds many archives, so it keeps a record for each folder of slides
            return self.folder / ".records" / f"{digests.digest(str(slide.absolute().parent))}.json"
        return self.folder / "encoder.json"


def _slide_files(path: Path) -> list[Path]:
    """List the files that hold a slide's pixels."""
    if path.is_dir():
        return _files_in(path)
    if path.suffix.lower() == ".mrxs":
        return [path, *_files_in(path.with_suffix(""))]
    if path.suffix.lower() in (".vms", ".vmu"):
        return [file for file in _files_in(path.parent) if file.name.startswith(path.stem)]
    if is_dicom(path):
        folder = path.absolute().parent
        return _dicom_series(folder, folder.stat().st_mtime_ns).get(series_of(path)[0] or path.name, [path])
    return [path]


@lru_cache(maxsize=8)
def _dicom_series(folder: Path, changed: int) -> dict[str, list[Path]]:
    """Group a folder's files once for all its slides, and again when it has changed."""
    series = defaultdict(list)
    for file in filter(is_dicom, _files_in(folder)):
        series[series_of(file)[0] or file.name].append(file)
    return series


def _files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("[!.]*") if file.is_file())
