"""A trained model as its users meet it: slides in, and out a draft or the reason why there is none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part, SlideSource
from polypath.errors import FeatureError, ModelError, PolyPathError, TableError
from polypath.features.embedding import Embedded, ensure_features, needs_encoder
from polypath.features.vectors import EncoderSettings
from polypath.files import StrPath
from polypath.model.draft import Alternative, Draft
from polypath.model.evidence import find_evidence
from polypath.model.folder import load_network
from polypath.model.network import Network
from polypath.model.settings import ModelSettings
from polypath.model.tissue import Tissue, in_groups, read_tissue
from polypath.model.wording import affirmed
from polypath.model.writing import Written, agree, write_findings
from polypath.progress import progress
from polypath.slides.discovery import find_slides

LOW_CONFIDENCE = 0.8  # below it, the runner-up findings are given
MOST_ALTERNATIVES = 3
MOST_LABEL_CHARACTERS = 2000


def load(folder: StrPath) -> "Model":
    """Open a saved model."""
    return Model(load_network(Path(folder)))


@dataclass(frozen=True)
class _Ready:
    """A part that has been read, and the draft that its text will fill in."""

    draft: Draft
    tissue: Tissue | None


class Model:
    """Drafts the findings of parts. Get one from `load` or `train`."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.left_out: dict[str, str] = {}  # from `train`: the parts that it could not read, each with the reason

    @property
    def settings(self) -> ModelSettings:
        """What the model records of itself."""
        return self.network.settings

    def report(
        self,
        slides: StrPath | Iterable[StrPath],
        label: str | None = None,
        mpp: float | None = None,
        features: StrPath | None = None,
    ) -> Draft:
        """Draft the finding of one part, with its evidence. Without a label, the model writes that too."""
        paths = find_slides(slides)
        if not paths:
            raise ModelError("No slides were given. Name the slide files of one part, or their folder.")
        part = Part("", "", tuple(SlideSource(path, mpp) for path in paths), (label or "").strip())
        return self._reports([part], features)[0]

    def report_case(self, table: StrPath, mpp: float | None = None, features: StrPath | None = None) -> list[Draft]:
        """Draft each part of the one case in a cohort table, with its evidence."""
        parts = read_cohort(table)
        if (cases := len({part.case for part in parts})) > 1:
            raise TableError(f"{table} holds {cases:,} cases. Keep the rows of one, or use `polypath predict`.")
        parts.sort(key=lambda part: (len(part.part), part.part.casefold()))  # 2 before 10, and Z before AA
        scaled = [replace(p, slides=tuple(replace(s, mpp=s.mpp or mpp) for s in p.slides)) for p in parts]
        return self._reports(scaled, features)

    def draft(
        self, parts: Sequence[Part], features: StrPath | None = None, given_label: bool = True, evidence: bool = False
    ) -> list[Draft]:
        """Draft parts in order. One that lost a slide, or is unfamiliar, gets a reason in place of a finding."""
        embedded = self.feature_files(parts, features)
        drafts = []
        with progress("Drafting", len(parts)) as advance:
            for group in in_groups((self._read(p, embedded, given_label) for p in parts), lambda r: r.draft.patches):
                readable = [(ready.tissue, ready.draft.label) for ready in group if ready.tissue]
                texts = iter(write_findings(self.network, [t for t, _ in readable], [label for _, label in readable]))
                drafts += [self._fill(r.draft, r.tissue, next(texts), evidence) if r.tissue else r.draft for r in group]
                advance(len(group))
        return drafts

    def feature_files(self, parts: Sequence[Part], features: StrPath | None = None) -> Embedded:
        """Find or make the features of the parts' slides, with the encoder that the model was trained on."""
        sources = [slide for part in parts for slide in part.slides]
        return ensure_features(sources, lambda: self._encoder_settings(sources), Path(features) if features else None)

    def _reports(self, parts: Sequence[Part], features: StrPath | None) -> list[Draft]:
        """Draft for a reader, who must not see a declined part under a label that the model made up."""
        pairs = zip(parts, self.draft(parts, features, evidence=True), strict=True)
        return [draft if draft.finding else draft.model_copy(update={"label": part.label}) for part, draft in pairs]

    def _encoder_settings(self, sources: Sequence[SlideSource]) -> EncoderSettings:
        if (settings := self.settings.space.settings) is None:
            raise FeatureError(
                f"{next(filter(needs_encoder, sources)).path}: this model was trained on another tool's features, "
                "which PolyPath cannot make from pixels. Give that tool's feature files in place of the slides."
            )
        return settings

    def _read(self, part: Part, embedded: Embedded, given_label: bool) -> _Ready:
        paths = [slide.path.absolute() for slide in part.slides]
        draft = Draft(
            case=part.case,
            part=part.part,
            label=part.label if given_label else "",
            finding=None,
            slides=paths,
            mpp={path: slide.mpp for path, slide in zip(paths, part.slides, strict=True) if slide.mpp},
            patches=0,
            warnings=[self.settings.caution] if self.settings.caution else [],
        )
        try:
            if len(draft.label) > MOST_LABEL_CHARACTERS:
                raise ModelError(
                    f"Its label has over {MOST_LABEL_CHARACTERS:,} characters. Give site and procedure alone."
                )
            tissue = read_tissue(part, embedded, self.settings.space, self.settings.recipe, self.settings.seed)
            if self.settings.single_slide and len(tissue.slides) > 1:
                raise ModelError("This model reads one slide at a time. Give it one, or use a multi-slide model.")
            self.network.require_room(len(tissue), draft.label)
        except PolyPathError as error:
            return _Ready(draft.model_copy(update={"reason": str(error)}), None)
        warnings = [*draft.warnings, *self._warnings(draft, tissue)]
        return _Ready(draft.model_copy(update={"patches": len(tissue), "warnings": warnings}), tissue)

    def _warnings(self, draft: Draft, tissue: Tissue) -> Iterator[str]:
        for place in tissue.blank:
            yield f"{draft.slides[place].name}: no tissue was found on this slide."
        if unread := len(draft.slides) - len(tissue.blank) - len(tissue.slides):
            yield f"The paper's recipe reads a sample of {len(tissue.slides)} slides; {unread} were left unread."
        site = draft.label.partition(",")[0]  # a shared word for the procedure says nothing
        if site and not affirmed(site) & set(self.settings.label_words):
            yield f"The model was trained on no label like '{draft.label}'."

    def _fill(self, draft: Draft, tissue: Tissue, written: Written, evidence: bool) -> Draft:
        warnings = [*draft.warnings, *filter(None, [written.fault])]
        fields: dict[str, Any] = {"label": written.label, "warnings": warnings}
        if reason := self._unfamiliar(draft, tissue) or written.fault:
            return draft.model_copy(update=fields | {"reason": reason, "withheld": written.finding})
        fields["finding"] = written.finding
        if not draft.label and self.settings.label_words:
            warnings.append(
                "The model wrote the label too. The finding and its confidence take that label to be right."
            )
        if calibration := self.settings.calibration:
            fields["confidence"] = round(written.confidence(calibration), 4)
        if fields.get("confidence", 0) < LOW_CONFIDENCE:
            fields["alternatives"] = _runners_up(written)
        if evidence and self.settings.recipe.scout:
            fields["statements"] = find_evidence(self.network.scout, tissue, written.finding, draft.slides)
        elif evidence:
            warnings.append("A model of the paper's recipe gives no evidence.")
        return draft.model_copy(update=fields)

    def _unfamiliar(self, draft: Draft, tissue: Tissue) -> str | None:
        whole, slides = self.network.familiarity.excess(tissue)
        if (worst := max(whole, *slides)) <= 1:
            return None
        where = "" if whole > 1 else f" on {draft.slides[tissue.places[slides.index(worst)]].name}"
        return (
            f"The tissue{where} is unfamiliar: its distance from the training features is {worst:.2f} times the limit. "
            "Use a model that was trained on this kind of tissue, stain and scanner."
        )


def _runners_up(written: Written) -> list[Alternative]:
    """Give the likeliest texts, those that differ in diagnosis before those that differ only in wording."""
    others = [text for text in written.candidates if text != written.finding]
    others.sort(key=lambda text: (agree(text, written.finding), -written.candidates[text]))
    return [
        Alternative(finding=text, probability=round(written.candidates[text], 4)) for text in others[:MOST_ALTERNATIVES]
    ]
