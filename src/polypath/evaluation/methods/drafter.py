"""Drafts as the methods make them. A trained model drafts each set of slides once, and remembers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from polypath import cluster, hardware
from polypath.cohort.parts import Part, SlideSource
from polypath.errors import FeatureError
from polypath.evaluation.methods.memory import Memory, folder_state, key, slide_state
from polypath.features.reading import read_features
from polypath.features.vectors import SlideFeatures
from polypath.model.draft import Draft
from polypath.progress import progress

if TYPE_CHECKING:
    from polypath.model.model import Model

Job = tuple[str, Part]  # a part, and the name that its draft is remembered by
PARTS_AT_ONCE = 512  # the most work that an interruption loses
NO_TISSUE = "None of its slides has tissue."


def written(draft: Draft) -> str:
    """Give what the model wrote, whether or not it stood by it."""
    return draft.finding or draft.withheld or ""


def plain_draft(part: Part, finding: str | None, *, label: str | None = None, reason: str | None = None) -> Draft:
    """Make a draft that is only a text, or only the reason why there is none."""
    slides = [slide.path for slide in part.slides]
    label = part.label if label is None else label
    return Draft(case=part.case, part=part.part, label=label, finding=finding, reason=reason, slides=slides, patches=0)


class Drafter:
    """A model, the store of its features, and the memory of its drafts. Other processes load it from `folder`."""

    def __init__(
        self, model: Model, folder: Path | None, features: Path | None, memory: Memory, ray: str | None = None
    ) -> None:
        self.model, self.memory = model, memory
        self._folder, self._features, self._ray = folder, features, ray
        self.state = folder and folder_state(folder)
        self._patches: dict[SlideSource, int | str] = {}

    def draft(self, parts: Sequence[Part], *, given_label: bool) -> list[Draft]:
        """Draft parts in order. Those that fail are not remembered, so the next run tries them again."""
        names = [
            key(self.state, [slide_state(slide) for slide in part.slides], part.label if given_label else None)
            for part in parts
        ]
        missing = {name: part for name, part in zip(names, parts, strict=True) if name not in self.memory}
        new: dict[str, Draft] = {}
        for batch in self._drafted(list(missing.items()), given_label):
            new |= batch
            self.memory.keep((name, draft.model_dump_json()) for name, draft in batch.items() if written(draft))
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

    def _drafted(self, jobs: list[Job], given_label: bool) -> Iterator[dict[str, Draft]]:
        if jobs and self._folder and (self._ray or (len(jobs) > cluster.LARGEST_BATCH and hardware.gpu_count() > 1)):
            worker = partial(_worker, self._folder.resolve(), self._features and self._features.resolve(), given_label)
            drafts = cluster.run_on_ray(self._ray, worker, jobs) if self._ray else cluster.run_on_gpus(worker, jobs)
            with progress("Drafting", len(jobs)) as advance:
                for name, draft in drafts:
                    yield {name: draft}
                    advance(1)
        else:
            for start in range(0, len(jobs), PARTS_AT_ONCE):
                yield dict(_draft_jobs(self.model, self._features, given_label, jobs[start : start + PARTS_AT_ONCE]))


def _worker(
    folder: Path, features: Path | None, given_label: bool
) -> Callable[[Sequence[Job]], list[tuple[str, Draft]]]:
    from polypath.model.model import load

    return partial(_draft_jobs, load(folder), features, given_label)


def _draft_jobs(model: Model, features: Path | None, given_label: bool, jobs: Sequence[Job]) -> list[tuple[str, Draft]]:
    drafts = model.draft([part for _, part in jobs], features, given_label=given_label)
    return [(name, draft) for (name, _), draft in zip(jobs, drafts, strict=True)]


def losses(slides: Sequence[object]) -> str:
    """Join the reasons that stand in place of lost slides."""
    return " ".join(slide for slide in slides if isinstance(slide, str))


def _read(file: Path, slide: SlideSource) -> SlideFeatures | str:
    try:
        return read_features(file, slide.mpp)
    except FeatureError as error:
        return str(error)
