"""Which reader opens a file. Its contents decide, not its name."""

from contextlib import ExitStack
from pathlib import Path

from polypath.slides.discovery import FOREIGN, only_dicom_slide
from polypath.slides.pictures import is_picture, open_picture, open_strips
from polypath.slides.pyramid import Pyramid, UnreadableError
from polypath.slides.scanner import open_scanner_file, vendor_of
from polypath.slides.tiff import Tiff, is_tiff

_FORMATS = "SVS, NDPI, MIRAX, SCN, Philips TIFF, BIF, whole-slide DICOM, OME-TIFF, TIFF, PNG and JPEG"
_APERIO_JPEG_2000 = {33003, 33005}  # these have colour conventions of their own, which OpenSlide knows


def open_pyramid(path: Path, resources: ExitStack) -> Pyramid:
    """Open a slide file, or a folder that holds one DICOM slide. `resources` gets what must be closed."""
    suffix = path.suffix.lower()
    if suffix in FOREIGN:  # some are TIFF files that hold only a preview
        raise UnreadableError(f"PolyPath cannot read {FOREIGN[suffix]} files. Export it as SVS, DICOM or OME-TIFF.")
    if path.is_dir():
        path = only_dicom_slide(path)
    with path.open("rb") as file:
        start = file.read(8)
    vendor = vendor_of(path)
    if vendor not in (None, "aperio", "generic-tiff"):
        return open_scanner_file(path, resources)
    if is_tiff(start):
        return _open_tiff(path, vendor, resources)
    if suffix == ".mrxs":  # the file itself is a JPEG preview
        raise UnreadableError(f"a MIRAX slide needs its data folder, {path.stem}, beside it. Copy that too.")
    if is_picture(start):
        return open_picture(path, resources)
    cause = "it is not a slide in a format that PolyPath reads" if start else "it is empty"
    raise UnreadableError(f"{cause}. Copy it again, or export it as one of {_FORMATS}.")


def _open_tiff(path: Path, vendor: str | None, resources: ExitStack) -> Pyramid:
    tiff = Tiff(path, resources)
    if vendor == "aperio" and tiff.compressions & _APERIO_JPEG_2000:
        return open_scanner_file(path, resources)
    if tiff.has_plain_tiles:
        return Pyramid(tiff.levels(), tiff.mpp)
    return open_strips(path, tiff, resources)
