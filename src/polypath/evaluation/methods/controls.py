"""Controls, which show how much of a score comes from the slides, and how much from the language model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from polypath.cohort.parts import Part
from polypath.errors import FeatureError, TableError
from polypath.evaluation.methods.drafter import NO_TISSUE, Drafter, losses, plain_draft
from polypath.evaluation.methods.memory import key
from polypath.evaluation.predictions import whole_text
from polypath.features.vectors import FeatureSpace, SlideFeatures
from polypath.metrics.text import consensus, words
from polypath.model.draft import Draft

NEIGHBOURS = 25
FEWEST_OF_LABEL = 100  # a label with fewer training parts takes the text of its tissue


def label_only(parts: Sequence[Part], training: Sequence[Part]) -> list[Draft]:
    """Give each part the consensus of the training parts with its label; failing that, its tissue; or of all."""
    by_label, by_tissue = _gather(training, _label), _gather(training, _tissue)

    @cache
    def best(label: str, tissue: str) -> str:
        same = by_label.get(label, [])
        pool = same if len(same) >= FEWEST_OF_LABEL else by_tissue.get(tissue) or same or range(len(training))
        return consensus_of(tuple(pool))

    @cache
    def consensus_of(pool: tuple[int, ...]) -> str:
        return consensus(training[index].finding for index in pool)

    return [plain_draft(part, best(_label(part), part.tissue)) for part in parts]


def with_other_slides(parts: Sequence[Part], seed: int, *, given_label: bool) -> list[Part]:
    """Give each part the slides of another patient's part.

    The donor has the same label, or else the same tissue, if any has: slides of the wrong organ would make the
    control easy to beat.
    """
    order = sorted(parts, key=lambda part: (key(seed, part.person), part.case, part.part))
    donors: dict[tuple[str, str], Part] = {}
    for alike in (*((_label, _tissue) if given_label else ()), lambda part: ""):
        for members in _gather(order, alike).values():
            group = [order[index] for index in members]
            donors = dict(zip(((part.case, part.part) for part in group), _passed_on(group), strict=False)) | donors
    if len(donors) < len(parts):
        raise TableError("`shuffled` swaps slides between patients, and there is only one. Give it more parts.")
    return [replace(part, slides=donors[part.case, part.part].slides) for part in parts]


def retrieval(drafter: Drafter, parts: Sequence[Part], training: Sequence[Part], *, given_label: bool) -> list[Draft]:
    """Give each part the consensus of its nearest training parts: by cosine of standardised means, within a tissue."""
    average = _Averager()
    means = list(map(average, training, drafter.read(training)))
    known = [(part, mean) for part, mean in zip(training, means, strict=True) if not isinstance(mean, str)]
    if not known:
        raise FeatureError(f"`retrieval` could read none of the training parts. {means[0]}")
    index = _Neighbours([part for part, _ in known], np.stack([mean for _, mean in known]))
    drafts = []
    for part, mean in zip(parts, map(average, parts, drafter.read(parts)), strict=True):
        if isinstance(mean, str):
            drafts.append(plain_draft(part, None, reason=mean, label=part.label if given_label else ""))
            continue
        nearest = index.nearest(mean, part.tissue if given_label else None, part.person)
        texts = [near.finding if given_label else whole_text(near.label, near.finding) for near in nearest]
        best = nearest[texts.index(consensus(texts))]
        drafts.append(plain_draft(part, best.finding, label=part.label if given_label else best.label))
    return drafts


class _Neighbours:
    def __init__(self, parts: list[Part], means: NDArray[np.float32]) -> None:
        self._parts = parts
        self._centre, self._spread = means.mean(axis=0), means.std(axis=0) + 1e-6
        self._vectors = self._unit(means)
        self._people = np.array([part.person for part in parts])
        pools = _gather(parts, _tissue).items()
        self._pools = {tissue: (np.array(pool), self._vectors[pool]) for tissue, pool in pools}

    def nearest(self, mean: NDArray[np.float32], tissue: str | None, person: str) -> list[Part]:
        pool, vectors = self._pools[tissue] if tissue in self._pools else (np.arange(len(self._parts)), self._vectors)
        # A patient's own parts come last, so that a training part does not find its own text.
        similarity = vectors @ self._unit(mean) - 3 * (self._people[pool] == person)
        return [self._parts[index] for index in pool[np.argsort(-similarity, kind="stable")[:NEIGHBOURS]]]

    def _unit(self, means: NDArray[np.float32]) -> NDArray[np.float32]:
        standard = (means - self._centre) / self._spread
        return np.asarray(standard / (np.linalg.norm(standard, axis=-1, keepdims=True) + 1e-12), dtype=np.float32)


class _Averager:
    """Averages all the patches of a part, or says why it has none. Refuses features unlike the first that it saw."""

    _space: FeatureSpace | None = None

    def __call__(self, part: Part, slides: list[SlideFeatures | str]) -> NDArray[np.float32] | str:
        vectors = []
        for source, slide in zip(part.slides, slides, strict=True):
            if not isinstance(slide, str) and len(slide.vectors):
                self._space = self._space or slide.space
                self._space.require(slide.space, str(source.path))
                vectors.append(slide.vectors)
        return losses(slides) or (np.concatenate(vectors).mean(axis=0) if vectors else NO_TISSUE)


def _passed_on(group: list[Part]) -> list[Part]:
    """Move each of a list of parts, sorted by patient, past all its patient's others. One patient gives none."""
    sizes = Counter(part.person for part in group)
    commonest, most = sizes.most_common(1)[0]
    if 2 * most <= len(group):
        return group[most:] + group[:most]
    own = [part for part in group if part.person == commonest]
    others = [part for part in group if part.person != commonest]
    if not others:
        return []
    return [others[n % len(others)] if part.person == commonest else own[n % most] for n, part in enumerate(group)]


def _label(part: Part) -> str:
    return " ".join(words(part.label)) or part.label


def _tissue(part: Part) -> str:
    return part.tissue


def _gather(parts: Sequence[Part], name: Callable[[Part], str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index, part in enumerate(parts):
        groups[name(part)].append(index)
    return dict(groups)
