"""The whole network: tissue and label -> one sequence -> a language model with low-rank adapters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from polypath.errors import ModelError
from polypath.hub import MODELS_VARIABLE, local_folder
from polypath.model.adapters import attach_adapters
from polypath.model.familiarity import Familiarity
from polypath.model.language import load_language_model, weights_digest
from polypath.model.projectors import PatchProjector, SummaryProjector
from polypath.model.scout import Reading, Scout
from polypath.model.settings import ModelSettings
from polypath.model.steering import Steering
from polypath.model.tissue import Tissue
from polypath.model.wording import plain_label

IGNORED = -100  # by the cross-entropy
SCORED_AT_ONCE = 32  # rows of logits, so that they stay in the cache
LENGTH_STEP = 16  # rows are padded to a multiple, so that few shapes occur and their kernels are reused


@dataclass(frozen=True)
class Prompt:
    """A sequence for the language model. In training, `targets` are the tokens that its last positions should write."""

    tokens: Tensor  # (length, hidden)
    reading: Reading | None
    nudges: Tensor  # for the steering
    targets: Sequence[int] = ()


class Network(nn.Module):
    """One model for both recipes. The sequence is: start, tissue, label, end, finding, end."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        dtype = torch.float32 if settings.float32 else None
        self.language, self.tokenizer = load_language_model(settings.language_model, dtype)
        self.settings = settings.model_copy(update={"language_digest": weights_digest(self.language)})
        if settings.language_digest not in ("", self.settings.language_digest):
            raise ModelError(
                f"The weights in {local_folder(settings.language_model)} are not those that this model was trained "
                f"with. Put those back, or in the folder that {MODELS_VARIABLE} names, or train again."
            )
        layers = set(getattr(self.language.config, "layer_types", None) or ())
        if layers - {"full_attention", "sliding_attention"}:
            raise ModelError(
                f"{settings.language_model} has recurrent or convolutional layers, which would carry one part's text "
                "into the next in training. Name a language model that has attention alone."
            )
        self.device, self.dtype = self.language.device, self.language.dtype
        self.context: int = self.language.config.max_position_embeddings
        self.end: int = self.tokenizer.eos_token_id
        self.start: int = self.end if self.tokenizer.bos_token_id is None else self.tokenizer.bos_token_id
        attach_adapters(self.language)
        self.familiarity = Familiarity(settings.space.width)
        self.scout = Scout(settings.space.width, settings.words, settings.label_words)
        self.steering = Steering(settings.words, lambda text: self.encode(text)[:-1])
        self.projector = self._new_projector()
        self.to(self.device).eval()

    def sequence(self, tissue: Tissue, label: str, text: Sequence[int], scout: Scout | None = None) -> Prompt:
        """Build the tokens that the language model reads, in training and in every kind of prediction.

        `label` is what the scout is told; `scout` stands in for the model's own, in training.
        """
        reading = (scout or self.scout)(tissue, label) if self.settings.recipe.scout else None
        seen = self.projector(reading or tissue.vectors.to(self.device))
        tokens = torch.cat([self.embed([self.start]), seen.to(self.dtype), self.embed(text)])
        return Prompt(tokens, reading, self.steering.nudges(reading))

    def lesson(self, tissue: Tissue, label: str, finding: str, hide_label: bool, scout: Scout | None = None) -> Prompt:
        """Teach the label and the finding. A scout that is told the label gives it away, so then the finding alone."""
        first, second = self.encode(plain_label(label)), self.encode(finding)
        prompt = self.sequence(tissue, "" if hide_label else label, (first + second)[:-1], scout)
        return replace(prompt, targets=first + second if hide_label or not self.settings.recipe.scout else second)

    def loss(self, lessons: Sequence[Prompt]) -> Tensor:
        """Sum the cross-entropy of the lessons' targets, with logits for those tokens alone.

        Lessons are laid end to end, not padded. Positions that start again keep each from seeing the others.
        """
        lengths = [len(lesson.tokens) for lesson in lessons]
        ends = list(accumulate(lengths))
        kept = [i for end, lesson in zip(ends, lessons, strict=True) for i in range(end - len(lesson.targets), end)]
        targets = [target for lesson in lessons for target in lesson.targets]
        padding, ignored = -ends[-1] % LENGTH_STEP, -len(kept) % LENGTH_STEP
        lengths[-1] += padding
        tokens = nn.functional.pad(torch.cat([lesson.tokens for lesson in lessons]), (0, 0, 0, padding))
        logits = self.language(
            inputs_embeds=tokens[None],
            position_ids=torch.cat([torch.arange(length, device=self.device) for length in lengths])[None],
            logits_to_keep=torch.tensor(kept + [0] * ignored, device=self.device),
            use_cache=False,
        ).logits.squeeze(0)
        nudges = torch.cat([lesson.nudges.expand(len(lesson.targets), -1) for lesson in lessons])
        nudges = nn.functional.pad(nudges, (0, 0, 0, ignored))
        expected = torch.tensor(targets + [IGNORED] * ignored, device=self.device)
        chunks = zip(*(each.split(SCORED_AT_ONCE) for each in (logits, nudges, expected)), strict=True)
        losses = [cross_entropy(self.steering(some, nudged), due, reduction="sum") for some, nudged, due in chunks]
        return torch.stack(losses).sum()

    def require_room(self, patches: int, label: str) -> None:
        """Refuse a part whose patches would leave its text no room."""
        text = 1 + len(self.encode(plain_label(label))) + self.settings.most_tokens
        if not self.settings.recipe.scout and patches + text > self.context:
            raise ModelError(
                f"Its {patches:,} patches and its text do not fit the {self.context:,} tokens of "
                f"{self.settings.language_model}. Use the default recipe, which reads any number, "
                "or a language model with a longer context."
            )

    def encode(self, text: str) -> list[int]:
        """Give a text's tokens and the end token. Text that looks like a special token stays text."""
        return [*self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True), self.end]

    def decode(self, tokens: Sequence[int]) -> str:
        """Give the text of some tokens."""
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True)).strip()

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """Embed tokens as the language model itself does, with any scaling that it applies."""
        indices = torch.tensor(tokens, dtype=torch.long, device=self.device)
        return torch.as_tensor(self.language.get_input_embeddings()(indices))

    def _new_projector(self) -> nn.Module:
        settings, space = self.settings, self.settings.space
        sample = self.embed(range(0, len(self.tokenizer), 1 + len(self.tokenizer) // 1000)).float()
        token_rms, hidden = float(sample.square().mean().sqrt()), sample.shape[1]
        if not settings.recipe.scout:
            connected = space.settings is not None and space.settings.encoder == settings.language_model
            return PatchProjector(space.width, hidden, token_rms, connected)
        words = [self.embed(self.encode(f" {word}")[:-1]).float().mean(0) for word in settings.words]
        return SummaryProjector(torch.stack(words), token_rms)
