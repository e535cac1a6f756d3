"""Scanners' own formats, through OpenSlide. No other module touches it."""

import re
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import openslide

from polypath.slides.pyramid import Box, DamageError, Level, Pixels, Pyramid, UnreadableError, downsample_of, on_glass

_CODECS = {  # DICOM transfer syntaxes that OpenSlide lacks, after 1.2.840.10008.1.2
    "": "implicit VR",
    ".4.57": "lossless JPEG",
    ".4.70": "lossless JPEG",
    ".4.80": "JPEG-LS",
    ".4.81": "JPEG-LS",
    ".4.110": "JPEG XL",
    ".4.112": "JPEG XL",
    ".4.201": "HTJ2K",
    ".4.203": "HTJ2K",
    ".5": "RLE",
}


def vendor_of(path: Path) -> str | None:
    """OpenSlide's name for the file's format, if it knows it."""
    return openslide.OpenSlide.detect_format(path)


def open_scanner_file(path: Path, resources: ExitStack) -> Pyramid:
    """Open a file that `vendor_of` knows."""
    file = _File(path)
    resources.callback(lambda: file.handle.close())
    header, sizes = file.handle.properties, file.handle.level_dimensions
    levels: list[Level] = [_ScannerLevel(file, index) for index in range(len(sizes))]
    mpp = bounds = None
    if "openslide.mpp-x" in header and "openslide.mpp-y" in header:
        mpp = float(header["openslide.mpp-x"]), float(header["openslide.mpp-y"])
    if "openslide.bounds-x" in header:
        x, y, width, height = (int(header[f"openslide.bounds-{name}"]) for name in ("x", "y", "width", "height"))
        bounds = Box(x, y, x + width, y + height).overlap(Box(0, 0, *sizes[0]))
    return Pyramid(levels, mpp, bounds)


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.handle = openslide.OpenSlide(path)
        except openslide.OpenSlideError as error:
            if not (syntax := re.search(r"transfer syntax (1\.2\.840\.10008\.1\.2([\d.]*))", str(error))):
                raise DamageError(f"OpenSlide says: {error}") from None
            raise UnreadableError(
                f"its DICOM codec, {_CODECS.get(syntax[2], syntax[1])}, is not one that PolyPath reads. "
                "Export it again with JPEG or JPEG 2000."
            ) from None

    def read(self, location: tuple[int, int], level: int, size: tuple[int, int]) -> Pixels:
        try:
            return np.asarray(self.handle.read_region(location, level, size))
        except openslide.OpenSlideError:
            # One bad tile spoils a handle for every read, also those under way in other threads.
            with openslide.OpenSlide(self.path) as private:
                self.handle = openslide.OpenSlide(self.path)
                return np.asarray(private.read_region(location, level, size))


class _ScannerLevel:
    def __init__(self, file: _File, index: int) -> None:
        self._file, self._index = file, index
        sizes = file.handle.level_dimensions
        self.width, self.height = sizes[index]
        self.shrinks = [1]
        self._stated = file.handle.level_downsamples[index]
        downsample = downsample_of(sizes[index], sizes[0])
        self.downsample = downsample if downsample.is_integer() else self._stated

    def read(self, box: Box, shrink: int) -> Pixels:
        # OpenSlide takes a level-0 position, and divides it by the downsample that it states.
        location = round(box.left * self._stated), round(box.top * self._stated)
        rgba = self._file.read(location, self._index, (box.width, box.height))
        return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)) if rgba[..., 3].min() == 255 else on_glass(rgba)
