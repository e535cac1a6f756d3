"""Which DICOM files are one slide: its levels, label and overview are separate files of one series."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

_NEVER_DICOM = {".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".png", ".jpg", ".h5", ".pt"}  # spares opening them all


def is_dicom(path: Path) -> bool:
    """Whether this is a DICOM file; many have no extension."""
    if path.suffix.lower() in _NEVER_DICOM or path.name == "DICOMDIR" or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def one_file_a_series(paths: Iterable[Path]) -> list[Path]:
    """Keep only the file with the finest level of each folder's DICOM series, and every other path, in order."""
    slides: dict[object, tuple[int, Path]] = {}
    for path in paths:
        series, width = series_of(path) if is_dicom(path) else (None, 0)
        key = (path.absolute().parent, series) if series else path
        if key not in slides or width > slides[key][0]:
            slides[key] = width, path
    return [path for _, path in slides.values()]


def series_of(path: Path) -> tuple[str | None, int]:
    """The file's series, and its width if it is a level."""
    import pydicom  # takes a third of a second

    tags = ["SeriesInstanceUID", "ImageType", "TotalPixelMatrixColumns"]
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote the header
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags)
            is_level = "VOLUME" in header.ImageType
            return header.SeriesInstanceUID, int(header.TotalPixelMatrixColumns) if is_level else 0
    except Exception:  # a damaged file stays a slide of its own, and fails by name when it is opened
        return None, 0
