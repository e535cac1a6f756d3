"""The paper's baselines: a model that reads one slide, and ways from its texts to one for the part."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from polypath.cohort.parts import Part, SlideSource
from polypath.evaluation.methods.drafter import NO_TISSUE, Drafter, plain_draft, written
from polypath.evaluation.methods.memory import key
from polypath.evaluation.predictions import whole_text
from polypath.metrics.terms import TermList
from polypath.metrics.text import selection_score
from polypath.model.draft import Draft
from polypath.progress import progress

if TYPE_CHECKING:
    from polypath.evaluation.methods.picker import Picker

MOST_EXAMPLES = 50
_EXAMPLE_PARTS_AT_ONCE = 32
_MOST_PARTS_TRIED = 320  # in search of examples, should the model nearly always agree with itself
_FEW_SLIDES = 9


class SingleSlide:
    """Drafts a part's slides one at a time. Slides with no tissue are passed over; a lost one leaves no finding."""

    def __init__(self, drafter: Drafter, examples: Sequence[Part], seed: int, *, given_label: bool) -> None:
        self._drafter, self._examples, self._seed, self._given_label = drafter, examples, seed, given_label

    def random(self, parts: Sequence[Part]) -> list[Draft]:
        """Take the text of one slide, picked with the seed."""

        def one(part: Part, slides: list[SlideSource]) -> list[SlideSource]:
            return [slides[int(key(self._seed, part.case, part.part), 16) % len(slides)]]

        return [drafts[0] for drafts in self._candidates(parts, one)]

    def most_severe(self, parts: Sequence[Part], terms: TermList) -> list[Draft]:
        """Take the text with the most severe term; then that with the most terms, then the commonest."""

        def choose(drafts: list[Draft]) -> Draft:
            notes = self._notes(drafts)
            stated = {self._text(draft): terms.stated(written(draft)) for draft in drafts}
            best = max(notes, key=lambda text: (terms.severity(stated[text]), len(stated[text]), notes[text]))
            return self._source(drafts, best)

        return [choose(drafts) for drafts in self._candidates(parts)]

    def picked(self, parts: Sequence[Part], language_model: str) -> list[Draft]:
        """Let a general language model, shown the texts alone, pick one."""
        return self._ask(parts, language_model, merge=False)

    def merged(self, parts: Sequence[Part], language_model: str) -> list[Draft]:
        """Let a general language model write one text from them all."""
        return self._ask(parts, language_model, merge=True)

    def _ask(self, parts: Sequence[Part], language_model: str, *, merge: bool) -> list[Draft]:
        picker, answers = None, []
        candidates = self._candidates(parts)
        with progress("Merging texts" if merge else "Picking texts", len(parts)) as advance:
            for drafts in candidates:
                notes = self._notes(drafts)
                if len(notes) == 1:
                    answers.append(self._source(drafts, *notes))
                else:
                    picker = picker or self._picker(language_model, merge=merge)
                    text = picker.answer(notes)
                    answers.append(self._source(drafts, text) if text in notes else self._joint(drafts, text))
                advance(1)
        return answers

    def _picker(self, language_model: str, *, merge: bool) -> Picker:
        from polypath.evaluation.methods.picker import Picker

        examples = [
            (notes, reference if merge else max(notes, key=lambda text: selection_score(reference, text)))
            for notes, reference in self._disagreements
        ]
        return Picker(language_model, examples, self._drafter.memory, merge=merge)

    @cached_property
    def _disagreements(self) -> list[tuple[dict[str, int], str]]:
        """Example parts whose slides got different texts, with their references. No more are drafted than needed."""
        pool = [part for part in self._examples if len(part.slides) > 1 and part.finding]
        pool.sort(key=lambda part: (len(part.slides) > _FEW_SLIDES, key(self._seed, part.case, part.part)))
        found: list[tuple[dict[str, int], str]] = []
        for start in range(0, min(len(pool), _MOST_PARTS_TRIED), _EXAMPLE_PARTS_AT_ONCE):
            batch = pool[start : start + _EXAMPLE_PARTS_AT_ONCE]
            for part, drafts in zip(batch, self._candidates(batch), strict=True):
                if len(notes := self._notes(drafts)) > 1:
                    found.append((notes, part.finding if self._given_label else whole_text(part.label, part.finding)))
            if len(found) >= MOST_EXAMPLES:
                break
        return found[:MOST_EXAMPLES]

    def _candidates(
        self,
        parts: Sequence[Part],
        choose: Callable[[Part, list[SlideSource]], list[SlideSource]] = lambda part, slides: slides,
    ) -> list[list[Draft]]:
        """Give each part's drafts, one a slide; or the one draft that says why it has none."""
        counts = self._drafter.patch_counts(parts)
        alone = []
        for part, patches in zip(parts, counts, strict=True):
            tissue = [] if isinstance(patches, str) else [s for s, n in zip(part.slides, patches, strict=True) if n]
            alone.append([replace(part, slides=(slide,)) for slide in (tissue and choose(part, tissue))])
        drafted = iter(self._drafter.draft([one for ones in alone for one in ones], given_label=self._given_label))
        candidates = []
        for part, patches, ones in zip(parts, counts, alone, strict=True):
            drafts = [next(drafted) for _ in ones]
            reason = patches if isinstance(patches, str) else NO_TISSUE
            failed = [draft for draft in drafts if draft.finding is None and draft.withheld is None]
            label = part.label if self._given_label else ""
            candidates.append(failed[:1] or drafts or [plain_draft(part, None, label=label, reason=reason)])
        return candidates

    def _text(self, draft: Draft) -> str:
        return written(draft) if self._given_label else whole_text(draft.label, written(draft))

    def _notes(self, drafts: list[Draft]) -> dict[str, int]:
        return Counter(map(self._text, drafts))

    def _source(self, drafts: list[Draft], text: str) -> Draft:
        """Find a draft with this text: one that was not declined, if there is one."""
        return min((draft for draft in drafts if self._text(draft) == text), key=lambda draft: draft.finding is None)

    def _joint(self, drafts: list[Draft], text: str) -> Draft:
        """Make a draft of a merged text, which is declined if most of the slides were."""
        label, finding = drafts[0].label, text
        if not self._given_label and ":" in text:
            label, _, finding = (piece.strip() for piece in text.partition(":"))
        declined = [draft for draft in drafts if draft.finding is None]
        changes: dict[str, object] = {"label": label, "confidence": None, "alternatives": [], "warnings": []}
        if 2 * len(declined) > len(drafts):
            return declined[0].model_copy(update=changes | {"withheld": finding})
        return drafts[0].model_copy(update=changes | {"finding": finding, "withheld": None, "reason": None})
