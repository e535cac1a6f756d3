"""From the files and folders that a user names to one path a slide."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from polypath.errors import SlideError
from polypath.files import StrPath, listed
from polypath.slides.dicom import is_dicom, one_file_a_series
from polypath.slides.pyramid import UnreadableError

log = logging.getLogger(__name__)

OVERLAY_SUFFIX = ".overlay.png"
READABLE = {
    *(".svs", ".ndpi", ".vms", ".vmu", ".mrxs", ".scn", ".bif", ".svslide", ".czi", ".avs", ".dcm", ".dicom"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".png", ".jpg", ".jpeg"),
}
FOREIGN = {  # these are slides too, so they are found, and then refused by name
    ".isyntax": "Philips iSyntax",
    ".i2syntax": "Philips iSyntax",
    ".vsi": "Olympus VSI",
    ".kfb": "KFBIO",
    ".sdpc": "Sqray SDPC",
    ".tmap": "UNIC TMAP",
    ".mds": "Motic MDS",
    ".mdsx": "Motic MDS",
    ".lif": "Leica LIF",
    ".nd2": "Nikon ND2",
    ".ndpis": "Hamamatsu fluorescence",
    ".jp2": "bare JPEG 2000",
    ".zarr": "Zarr",
}
_NOT_SLIDES = {  # what lies beside slides in any archive: tables, notes, annotations, features, scanners' indexes
    *(".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".txt", ".md", ".pdf", ".html", ".log", ".ini", ".db", ".md5"),
    *(".json", ".geojson", ".xml", ".ndpa", ".qpdata", ".qpproj"),
    *(".h5", ".hdf5", ".pt", ".npz", ".npy", ".ets", ".opt", ".ngr"),
}


def find_slides(slides: StrPath | Iterable[StrPath]) -> list[Path]:
    """List the slides among files, and at any depth in folders. A DICOM slide is given by its largest file.

    A path that is named is always listed, as is a slide that cannot be read, so that each fails by name when opened.
    """
    paths = listed(slides)
    found: dict[Path, Path] = {}
    for path in paths:
        inside = list(_search(path, set())) if _is_folder(path) else [path]
        if not inside and len(paths) == 1:
            raise SlideError(f"{path}: this folder holds no slides. Name the folder that does, or the slide files.")
        for file in inside or [path]:
            found.setdefault(Path(os.path.abspath(file)), file)  # noqa: PTH100 - two links to one file keep their names
    return one_file_a_series(found.values())


def only_dicom_slide(folder: Path) -> Path:
    """A file of the one DICOM slide that is in this folder."""
    slides = one_file_a_series(file for file in sorted(folder.iterdir()) if is_dicom(file))
    if len(slides) != 1:
        raise UnreadableError(
            f"a folder can stand for one DICOM slide, and this one holds {len(slides)}. Name a file of the slide."
        )
    return slides[0]


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and path.suffix.lower() not in FOREIGN  # noqa: PTH112 - never raises


def _search(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:  # a link may lead in a circle
        return
    visited.add(real)
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    # MIRAX keeps its pixels in a folder, and Hamamatsu's VMS in JPEG files, that are named after the slide.
    mirax = {entry.stem for entry in entries if entry.suffix.lower() == ".mrxs"}
    vms = tuple(entry.stem for entry in entries if entry.suffix.lower() in (".vms", ".vmu"))
    for entry in entries:
        name, suffix = entry.name, entry.suffix.lower()
        is_companion = name in mirax or (suffix == ".jpg" and name.startswith(vms)) or name == "DICOMDIR"
        if is_companion or name.startswith(".") or name.endswith(OVERLAY_SUFFIX):
            continue
        if _is_folder(entry):
            yield from _search(entry, visited)
        elif suffix in _NOT_SLIDES:
            continue
        elif suffix in READABLE or suffix in FOREIGN or is_dicom(entry):
            yield entry
        else:
            log.warning("%s: left out, since it is not named like a slide. If it is one, name the file itself.", entry)
