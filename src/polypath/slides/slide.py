"""A slide: RGB pixels at a known physical scale, whatever file they come from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from polypath.errors import SlideError
from polypath.files import StrPath
from polypath.slides.formats import open_pyramid
from polypath.slides.pyramid import Box, DamageError, Pixels, UnreadableError
from polypath.slides.resampling import read_box, with_overview
from polypath.slides.scale import choose_mpp, refuse_absurd_size

COLOUR = "as stored"  # no ICC profile is applied, for the encoder, the viewer or the overlay


class Slide:
    """An open slide, which threads may share. Positions are in level-0 pixels."""

    def __init__(self, path: Path, mpp: float | None = None) -> None:
        self.path = path
        with ExitStack() as resources, _naming(path):
            pyramid = open_pyramid(path, resources)
            self.width, self.height = pyramid.levels[0].width, pyramid.levels[0].height
            refuse_absurd_size(self.width, self.height)
            self.mpp = choose_mpp(pyramid.mpp, mpp, max(self.width, self.height))
            self.bounds = pyramid.bounds or Box(0, 0, self.width, self.height)  # the part that was scanned
            self._levels = with_overview(pyramid.levels, self.bounds)
            self._resources = resources.pop_all()

    def read(self, x: float, y: float, width: float, height: float, out_width: int, out_height: int) -> Pixels:
        """Read a box, area-averaged to the given size. What lies off the slide, or was not scanned, is glass."""
        with _naming(self.path):
            return read_box(self._levels, self.bounds, (x, y, x + width, y + height), out_width, out_height)

    def thumbnail(self, longest_side: int) -> Pixels:
        """Read the whole canvas."""
        scale = longest_side / max(self.width, self.height)
        size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
        return self.read(0, 0, self.width, self.height, *size)

    def close(self) -> None:
        """Free the file and the cached pixels."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_slide(path: StrPath, mpp: float | None = None) -> Slide:
    """Open a slide file, or a folder that holds one DICOM slide. `mpp` overrides the header's µm/px."""
    return Slide(Path(path), mpp)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn the readers' failures into ours. Decoders fail on damaged files in too many ways to list."""
    try:
        yield
    except UnreadableError as error:
        raise SlideError(f"{path}: {error}") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise SlideError(f"{path}: {error.strerror.lower()}. Check the path, and access to it.") from error
        detail = f" ({error})" if isinstance(error, DamageError) else ""  # a decoder's own words may quote the header
        cause = f"it is damaged, or is a variant of its format that cannot be read{detail}"
        raise SlideError(f"{path}: {cause}. Copy or export it again.") from error
