"""The patches of all of a part's slides, as one array."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from polypath.cohort.parts import Part
from polypath.errors import FeatureError
from polypath.features.embedding import Embedded
from polypath.features.reading import read_features
from polypath.features.vectors import FeatureSpace, SlideFeatures
from polypath.model.settings import Recipe

T = TypeVar("T")

PARTS_AT_ONCE, PATCHES_AT_ONCE = 256, 50_000  # whichever comes first bounds the memory of a long run


@dataclass(frozen=True)
class Tissue:
    """A part's slides that have patches, in an order that depends on their content alone."""

    slides: tuple[SlideFeatures, ...]
    places: tuple[int, ...]  # where each stood among the slides as they were given
    blank: tuple[int, ...] = ()  # the places of the slides that have no patches

    @classmethod
    def gather(cls, slides: Sequence[SlideFeatures], most: int | None = None, seed: int = 0) -> Self:
        """Order the slides so that their names and order change nothing; of more than `most`, keep a seeded sample."""
        places = [place for place, slide in enumerate(slides) if len(slide.vectors)]
        places = sorted(places, key=lambda place: _digest(slides[place], seed))[:most]
        blank = [place for place, slide in enumerate(slides) if not len(slide.vectors)]
        return cls(tuple(slides[place] for place in places), tuple(places), tuple(blank))

    @cached_property
    def sizes(self) -> list[int]:
        """How many patches each slide has."""
        return [len(slide.vectors) for slide in self.slides]

    @property
    def digest(self) -> str:
        """Identifies the features without giving them away."""
        return hashlib.sha256(b"".join(_digest(slide, 0) for slide in self.slides)).hexdigest()

    @property
    def vectors(self) -> Tensor:
        """Every patch, slide after slide, each in row-major order."""
        return torch.from_numpy(np.concatenate([slide.vectors for slide in self.slides]))

    def __len__(self) -> int:
        return sum(self.sizes)


def read_tissue(part: Part, embedded: Embedded, space: FeatureSpace, recipe: Recipe, seed: int) -> Tissue:
    """Read all of a part or refuse it, since a lost slide may be the one that holds the diagnosis."""
    if lost := [embedded.failures[slide] for slide in part.slides if slide in embedded.failures]:
        raise FeatureError(" ".join(lost))
    slides = [read_features(embedded.files[slide], slide.mpp) for slide in part.slides]
    for source, slide in zip(part.slides, slides, strict=True):
        space.require(slide.space, str(source.features or source.path))
    if not (tissue := Tissue.gather(slides, recipe.most_slides, seed)):
        raise FeatureError("No tissue was found on its slides. See them with `polypath inspect --overlay`.")
    return tissue


def in_groups(parts: Iterable[T], patches: Callable[[T], int]) -> Iterator[list[T]]:
    """Group parts so that the tissue of one group fits in memory."""
    group, total = [], 0
    for part in parts:
        group.append(part)
        total += patches(part)
        if len(group) == PARTS_AT_ONCE or total >= PATCHES_AT_ONCE:
            yield group
            group, total = [], 0
    if group:
        yield group


def _digest(slide: SlideFeatures, seed: int) -> bytes:
    return hashlib.sha256(b"%d " % seed + slide.vectors.tobytes()).digest()
