"""From what was seen on the slides to tokens that the language model can read."""

import torch
from torch import Tensor, nn

from polypath.model.scout import Reading

SUMMARY_TOKENS = 2
COUNT_STEPS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24)  # counts of slides that the language model can tell apart


class PatchProjector(nn.Module):
    """The paper's way: one token a patch.

    A multimodal model's own connector has already put the vectors among its tokens, so they start out unchanged.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, hidden: int, token_rms: float, connected: bool) -> None:
        super().__init__()
        self.token_rms, self.connected = token_rms, connected
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.first, self.second = nn.Linear(width, hidden), nn.Linear(hidden, hidden, bias=False)
        if connected:
            nn.init.zeros_(self.second.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        """Give a token for each vector."""
        tokens: Tensor = self.second(nn.functional.gelu(self.first((vectors - self.centre) / self.spread)))
        return tokens * self.token_rms + vectors if self.connected else tokens * self.token_rms


class SummaryProjector(nn.Module):
    """The scout's reading as three tokens: two for which words it found, one for on how many slides."""

    steps: Tensor

    def __init__(self, word_embeddings: Tensor, token_rms: float) -> None:
        super().__init__()
        words, hidden = word_embeddings.shape
        self.token_rms = token_rms
        self.register_buffer("steps", torch.tensor(COUNT_STEPS), persistent=False)
        # Each word starts as its own embedding, which the language model already knows how to read.
        own = (word_embeddings - word_embeddings.mean(0)) / token_rms
        self.words = nn.Parameter(torch.stack([own, *(torch.randn_like(own) for _ in range(SUMMARY_TOKENS - 1))]))
        self.counts = nn.Parameter(torch.zeros(words * len(COUNT_STEPS), hidden))
        self.size = nn.Parameter(0.3 * torch.randn(len(COUNT_STEPS), hidden))
        self.bias = nn.Parameter(0.3 * torch.randn(SUMMARY_TOKENS + 1, hidden))

    def forward(self, reading: Reading) -> Tensor:
        """Give the tokens of one part."""
        found = reading.part.sigmoid() @ self.words
        slides_with_word = (reading.slides > 0).sum(0)
        counts = (slides_with_word[:, None] >= self.steps).flatten().float() @ self.counts
        size = (len(reading.slides) >= self.steps).float() @ self.size
        return (torch.cat([found, (counts + size)[None]]) + self.bias) * self.token_rms
