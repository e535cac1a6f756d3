"""What the rest of PolyPath knows of features: a slide's vectors, and the space that they lie in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from polypath.errors import FeatureError


class EncoderSettings(BaseModel):
    """All the choices that turn a patch's pixels into its vector."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoder: str  # a hub id or a local folder


class FeatureSpace(BaseModel):
    """What vectors must have in common for one model to read them. None stands for unknown."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int
    encoder: str | None = None  # the name that the file gives
    patch_um: float | None = None
    settings: EncoderSettings | None = None  # only for PolyPath's own features: enough to embed another slide

    def require(self, other: Self, name: str) -> None:
        """Refuse the features called `name` unless they lie in this space, and say what differs."""
        if other != self:
            raise FeatureError(f"{name}: its features ({other}) are not the model's ({self}).")


@dataclass(frozen=True)
class SlideFeatures:
    """One slide's patches, in row-major order. A blank slide has none."""

    vectors: NDArray[np.float32]  # (patches, width), all finite
    coords: NDArray[np.int64] | None  # (patches, 2): level-0 x and y of the top-left corner
    patch_size_level0: float | None
    space: FeatureSpace
