"""The scout reads every patch, in linear time, and says which of the findings' words the part calls for."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from polypath.model.tissue import Tissue
from polypath.model.wording import affirmed


@dataclass(frozen=True)
class Reading:
    """The scout's logit for each word."""

    slides: Tensor  # (slides, words): as if this slide held the part's most telling patch

    @property
    def part(self) -> Tensor:
        """The logits for the whole part."""
        return self.slides.amax(0)


class Scout(nn.Module):
    """Linear maps to words: from the patch that speaks most for each, and from the label.

    A maximum is what lets one odd patch among 40,000 count for as much as one among four. The part's mean is not
    taken off, though that would discount its stain: a part that is all tumour would then pass for benign.
    """

    peak: Tensor
    label: Tensor
    bias: Tensor
    trust: Tensor  # how well each word's map foretold it in unseen parts; 0 for one like "benign", which no patch shows

    def __init__(self, width: int, words: Sequence[str], label_words: Sequence[str]) -> None:
        super().__init__()
        self.words, self.label_words = tuple(words), tuple(label_words)
        # Buffers, since the scout is fitted before the language model and then stays as it is.
        self.register_buffer("peak", torch.zeros(width, len(words)))
        self.register_buffer("label", torch.zeros(len(label_words) + 1, len(words)))
        self.register_buffer("bias", torch.zeros(len(words)))
        self.register_buffer("trust", torch.zeros(len(words)))

    def forward(self, tissue: Tissue, label: str) -> Reading:
        """Read a part. The label may be empty."""
        vectors = tissue.vectors.to(self.bias.device)
        peaks = torch.stack([(slide @ self.peak).amax(0) for slide in vectors.split(tissue.sizes)])
        given = label_inputs(label, self.label_words).to(self.bias.device)
        return Reading(peaks + given @ self.label + self.bias)

    def patch_scores(self, tissue: Tissue, words: Tensor) -> Tensor:
        """Say how strongly each patch speaks for the words, which come as a weight for each."""
        return tissue.vectors.to(self.bias.device) @ (self.peak @ words)


def word_inputs(text: str, words: Sequence[str]) -> Tensor:
    """Mark which of the words a text affirms."""
    present = affirmed(text)
    return torch.tensor([word in present for word in words], dtype=torch.float32)


def label_inputs(label: str, words: Sequence[str]) -> Tensor:
    """Mark a label's words, and last whether there is no label."""
    return torch.cat([word_inputs(label, words), torch.tensor([float(not label)])])
