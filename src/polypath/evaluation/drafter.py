"""A trained model as the methods use it: it drafts each set of slides once, and remembers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from polypath.cohort.parts import Part, SlideSource
from polypath.errors import FeatureError
from polypath.evaluation.drafts import written
from polypath.evaluation.memory import Memory, folder_state, key, slide_state
from polypath.features.store import read_features
from polypath.features.vectors import SlideFeatures
from polypath.model.draft import Draft

if TYPE_CHECKING:
    from polypath.model.model import Model

PARTS_AT_ONCE = 512  # the most work that an interruption loses


class Drafter:
    """A model, the store of its features, and the memory of its drafts."""

    def __init__(self, model: Model, folder: Path, features: Path | None, memory: Memory) -> None:
        self.model, self.folder, self.memory = model, folder, memory
        self._features = features
        self._state = folder_state(folder)
        self._patches: dict[SlideSource, int | str] = {}

    def draft(self, parts: Sequence[Part], *, given_label: bool) -> list[Draft]:
        """Draft parts in order. Those that fail are not remembered, so the next run tries them again."""
        names = [
            key(self._state, [slide_state(slide) for slide in part.slides], part.label if given_label else None)
            for part in parts
        ]
        missing = {name: part for name, part in zip(names, parts, strict=True) if name not in self.memory}
        order, new = list(missing), {}
        for start in range(0, len(order), PARTS_AT_ONCE):
            batch = order[start : start + PARTS_AT_ONCE]
            drafts = self.model.draft([missing[name] for name in batch], self._features, given_label=given_label)
            new |= dict(zip(batch, drafts, strict=True))
            self.memory.keep((name, new[name].model_dump_json()) for name in batch if written(new[name]))
        return [new[name] if name in new else Draft.model_validate_json(self.memory[name]) for name in names]

    def read(self, parts: Sequence[Part]) -> Iterator[list[SlideFeatures | str]]:
        """Yield each part's features, slide by slide, with the reason in place of a slide that is lost."""
        embedded = self.model.feature_files(parts, self._features)
        for part in parts:
            slides = [embedded.failures.get(slide) or _read(embedded.files[slide], slide) for slide in part.slides]
            for source, slide in zip(part.slides, slides, strict=True):
                self._patches[source] = slide if isinstance(slide, str) else len(slide.vectors)
            yield slides

    def patch_counts(self, parts: Sequence[Part]) -> list[list[int] | str]:
        """Count the patches of each part's slides; for a part that lost a slide, say why."""
        if unread := [part for part in parts if any(slide not in self._patches for slide in part.slides)]:
            for _ in self.read(unread):
                pass
        counts = [[self._patches[slide] for slide in part.slides] for part in parts]
        return [losses(slides) or [int(count) for count in slides] for slides in counts]


def losses(slides: Sequence[object]) -> str:
    """Join the reasons that stand in place of lost slides."""
    return " ".join(slide for slide in slides if isinstance(slide, str))


def _read(file: Path, slide: SlideSource) -> SlideFeatures | str:
    try:
        return read_features(file, slide.mpp)
    except FeatureError as error:
        return str(error)
