"""The parts that a model learns from, streamed from their feature files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
from cachetools import LRUCache

from polypath.cohort.parts import Part
from polypath.errors import FeatureError, MixedFeaturesError
from polypath.features.embedding import Embedded
from polypath.features.reading import read_features
from polypath.features.vectors import FeatureSpace
from polypath.model.settings import Recipe
from polypath.model.tissue import Tissue, read_tissue
from polypath.progress import progress

CACHED_VALUES = 2**27  # 512 MB of features stay in memory, however large the cohort
GROUPED_BATCHES = 8  # batches' worth of parts that are sorted by length together


class Archive:
    """Reads the tissue of parts, and keeps the latest in memory."""

    def __init__(self, parts: Sequence[Part], embedded: Embedded, recipe: Recipe, seed: int) -> None:
        self._embedded, self._recipe, self._seed = embedded, recipe, seed
        self.space = _first_space(parts, embedded)
        self._cache: LRUCache[object, Tissue] = LRUCache(CACHED_VALUES // self.space.width, getsizeof=len)

    def read(self, part: Part) -> Tissue:
        """Give a part's tissue, or raise FeatureError."""
        if (tissue := self._cache.get(part.slides)) is None:
            tissue = read_tissue(part, self._embedded, self.space, self._recipe, self._seed)
            if len(tissue) <= self._cache.maxsize:
                self._cache[part.slides] = tissue
        return tissue

    def check(self, parts: Sequence[Part]) -> tuple["Examples", dict[str, str]]:
        """Give the parts that can be read whole, and the reason for each of the others."""
        kept, sizes, lost = [], [], {}
        with progress("Checking features", len(parts)) as advance:
            for part in parts:
                try:
                    sizes.append(len(self.read(part)))
                    kept.append(part)
                except MixedFeaturesError:  # which of the two kinds is meant is not ours to guess
                    raise
                except FeatureError as error:
                    lost[part.name] = str(error)
                advance(1)
        return Examples(self, kept, sizes), lost


@dataclass(frozen=True)
class Examples:
    """Readable parts, each with its number of patches."""

    archive: Archive
    parts: list[Part]
    sizes: list[int]

    def __len__(self) -> int:
        return len(self.parts)

    def tissue(self, index: int) -> Tissue:
        """Give the tissue of one of the parts."""
        return self.archive.read(self.parts[index])

    def sample(self, most: int, seed: int) -> Self:
        """Keep a seeded sample."""
        kept = sorted(np.random.default_rng(seed).permutation(len(self))[:most])
        return replace(self, parts=[self.parts[i] for i in kept], sizes=[self.sizes[i] for i in kept])

    def single_slides(self) -> "Examples":
        """Make an example of each slide that has tissue, with its part's text."""
        return self.archive.check([replace(part, slides=(slide,)) for part in self.parts for slide in part.slides])[0]

    def batches(self, size: int, seed: int, by_length: bool) -> Iterator[list[int]]:
        """Deal the parts into batches without end; the order depends on the seed alone, so that a run can resume."""
        for epoch in count():
            rng = np.random.default_rng([seed, epoch])
            order = rng.permutation(len(self)).tolist()
            for start in range(0, len(order), size * GROUPED_BATCHES):
                group = order[start : start + size * GROUPED_BATCHES]
                if by_length:
                    group.sort(key=self.sizes.__getitem__)
                batches = np.array_split(group, -(-len(group) // size))
                yield from (batches[number].tolist() for number in rng.permutation(len(batches)))


def _first_space(parts: Sequence[Part], embedded: Embedded) -> FeatureSpace:
    reason = "No tissue was found on them."
    for slide in (slide for part in parts for slide in part.slides):
        try:
            if slide not in embedded.files:
                reason = embedded.failures[slide]
            elif len((features := read_features(embedded.files[slide], slide.mpp)).vectors):
                return features.space
        except FeatureError as error:
            reason = str(error)
    raise FeatureError(f"None of the training slides can be used. {reason}")
