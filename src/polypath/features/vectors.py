"""What the rest of PolyPath knows of features: a slide's vectors, and the space that they lie in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from polypath.errors import MixedFeaturesError

SCALE_TOLERANCE = 0.2  # scanners that all say 40X range from 0.228 to 0.265 µm/px


class EncoderSettings(BaseModel):
    """All the choices that turn a patch's pixels into its vector."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoder: str  # a hub id or a local folder
    weights: str | None = None  # digest of the encoder's files; None takes whichever are found under its name
    int8: bool = False

    @property
    def identity(self) -> str:
        """What makes two encoders the same, wherever their files lie."""
        return f"{self.weights or self.encoder}{'-int8' if self.int8 else ''}"

    def __str__(self) -> str:
        return f"{self.encoder}{' in int8' * self.int8}" + (f" (weights {self.weights[:8]})" if self.weights else "")


class FeatureSpace(BaseModel):
    """What vectors must have in common for one model to read them. None stands for unknown."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int
    encoder: str | None = None  # the name that the file gives
    patch_um: float | None = None
    tile_um: float | None = None  # what another tool's encoder saw, where its tiles were pooled into patches
    settings: EncoderSettings | None = None  # only for PolyPath's own features: enough to embed another slide

    def require(self, other: Self, name: str) -> None:
        """Refuse the features called `name` unless they lie in this space, and say what differs."""
        if other != self and (differences := "; ".join(self._differences(other))):
            raise MixedFeaturesError(f"{name}: its features {differences}. Make them as the model's others were made.")

    def _differences(self, other: Self) -> Iterator[str]:
        if not other.width:  # a blank slide, for which some tools record nothing
            return
        if other.width != self.width:
            yield f"have width {other.width}, not {self.width}"
        if other._identity != self._identity:
            yield f"come from {other._origin}, not {self._origin}"
        ours, theirs = self.tile_um or self.patch_um, other.tile_um or other.patch_um
        if ours != theirs and not (ours and theirs and math.isclose(ours, theirs, rel_tol=SCALE_TOLERANCE)):
            yield f"are at {_scale(theirs)}, not {_scale(ours)}"

    @property
    def _identity(self) -> str:
        return self.settings.identity if self.settings else (self.encoder or "").casefold()

    @property
    def _origin(self) -> str:
        if self.settings:
            return f"the encoder {self.settings}"
        return f"another tool's encoder '{self.encoder}'" if self.encoder else "an unnamed encoder"


def _scale(side_um: float | None) -> str:
    return f"a scale of {side_um:.0f} µm a vector" if side_um else "an unknown scale"


@dataclass(frozen=True)
class SlideFeatures:
    """One slide's patches, in row-major order. A blank slide has none."""

    vectors: NDArray[np.float32]  # (patches, width), all finite
    coords: NDArray[np.int64] | None  # (patches, 2): level-0 x and y of the top-left corner
    patch_size_level0: float | None
    space: FeatureSpace
