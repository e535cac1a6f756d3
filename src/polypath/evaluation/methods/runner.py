"""Running any method by name on some of a cohort's parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from polypath.cohort.parts import Part
from polypath.errors import PolyPathError, TableError
from polypath.evaluation.methods import controls
from polypath.evaluation.methods.catalogue import MULTI_SLIDE, NEED_LABEL, WRITES_LABEL, ZERO_SHOT_PATCHES
from polypath.evaluation.methods.drafter import Drafter
from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.single_slide import SingleSlide
from polypath.evaluation.predictions import tabulate
from polypath.features.reading import is_feature_file
from polypath.metrics.terms import TermList
from polypath.model.draft import Draft


@dataclass(frozen=True)
class Runner:
    """The parts to predict, the cohort that controls and examples are drawn from, and the methods' settings."""

    cohort: Sequence[Part]
    parts: Sequence[Part]
    seed: int = 0
    picker: str | None = None  # by default, the single-slide model's own language model, untuned
    terms: TermList = field(default_factory=TermList)
    zero_shot: str = ""
    zero_shot_patches: int = ZERO_SHOT_PATCHES
    memory: Memory = field(default_factory=Memory)

    def check(self, method: str, *, given_label: bool = True) -> None:
        """Refuse, before any model is loaded, a method that cannot run on these parts."""
        if method in NEED_LABEL and not given_label:
            raise PolyPathError(f"`{method}` works from the label, so it cannot write it. Leave out --write-label.")
        if method in ("label-only", "retrieval") and not self._training:
            raise TableError(
                f"`{method}` takes its texts from the training parts, and the cohort has none with a finding. "
                "Give the table that the model was trained on, with its `split` column."
            )
        slides = (slide.path for part in self.parts for slide in part.slides)
        if method == "zero-shot" and (file := next(filter(is_feature_file, slides), None)):
            raise TableError(f"`zero-shot` needs pixels, and {file} holds features. Name slides in the `slide` column.")

    def run(
        self, method: str, drafter: Drafter | None, *, given_label: bool = True, share: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """Predict the parts, or those at the places in `share`. `label-only` and `zero-shot` need no drafter."""
        places = range(len(self.parts)) if share is None else share
        shown = self.parts
        if method == "shuffled":  # donors come from all the parts, so that a share is as it would be in a whole run
            shown = controls.with_other_slides(shown, self.seed, given_label=given_label)
        drafts = self._draft(method, drafter, [shown[place] for place in places], given_label) if places else []
        name = method if given_label else method + WRITES_LABEL
        return tabulate(name, [self.parts[place] for place in places], drafts, wrote_label=not given_label)

    def _draft(self, method: str, drafter: Drafter | None, parts: list[Part], given_label: bool) -> list[Draft]:
        if method == "label-only":
            return controls.label_only(parts, self._training)
        if method == "zero-shot":
            from polypath.evaluation.methods.zero_shot import ZeroShot

            return ZeroShot(self.zero_shot, self.zero_shot_patches, self.seed, self.memory).draft(parts)
        assert drafter is not None
        if method in (*MULTI_SLIDE, "shuffled"):
            return drafter.draft(parts, given_label=given_label)
        if method == "retrieval":
            return controls.retrieval(drafter, parts, self._training, given_label=given_label)
        single = SingleSlide(drafter, self._examples, self.seed, given_label=given_label)
        if method == "ss-random":
            return single.random(parts)
        if method == "ss-severe":
            return single.most_severe(parts, self.terms)
        ask = single.merged if method == "ss-merge" else single.picked
        return ask(parts, self.picker or drafter.model.settings.language_model)

    @property
    def _examples(self) -> list[Part]:
        """The parts that the picker may learn from. An example shows its reference, so none is one to be predicted."""
        split = "train" if any(part.split == "validation" for part in self.parts) else "validation"
        predicted = {part.person for part in self.parts}
        return [part for part in self.cohort if part.split == split and part.person not in predicted]

    @property
    def _training(self) -> list[Part]:
        return [part for part in self.cohort if part.split == "train" and part.finding]
