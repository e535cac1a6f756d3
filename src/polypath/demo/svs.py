"""Write a picture as a scanner would: a pyramid of JPEG tiles with an Aperio header."""

from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from polypath.files import StrPath, atomic

TILE = 256
QUALITY = 85
STEP = 4  # between levels


def write_svs(path: StrPath, rgb: NDArray[np.uint8], mpp: float) -> None:
    """Write `rgb`, whose pixels are `mpp` µm wide, as an `.svs` file."""
    height, width, _ = rgb.shape
    header = f"Aperio Image Library\n{width}x{height} ({TILE}x{TILE}) JPEG/RGB Q={QUALITY}"
    with atomic(Path(path)) as scratch, tifffile.TiffWriter(scratch) as writer:
        for level in _pyramid(rgb):
            writer.write(
                level,
                tile=(TILE, TILE),
                compression="jpeg",
                compressionargs={"level": QUALITY},
                photometric="rgb",
                metadata=None,
                description=f"{header}|AppMag = {10 / mpp:.0f}|MPP = {mpp}",
            )


def _pyramid(rgb: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    levels = [rgb]
    while min(levels[-1].shape[:2]) > TILE:
        height, width = (side // STEP * STEP for side in levels[-1].shape[:2])
        levels.append(np.asarray(Image.fromarray(levels[-1]).reduce(STEP, (0, 0, width, height))))
    return levels
