"""A direct path from the scout to the choice of each token."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from polypath.model.scout import Reading

FIRMEST = -4.0  # the scout's veto is bounded, since a word may also be written in order to deny it


class Steering(nn.Module):
    """Adds the log of the scout's belief in a word to the logits of the tokens that spell it.

    A language model needs thousands of parts to learn from tokens alone that it should not write what was not seen.
    """

    tokens: Tensor
    spells: Tensor

    def __init__(self, words: Sequence[str], encode: Callable[[str], list[int]]) -> None:
        super().__init__()
        forms = [
            [gap + form for gap in ("", " ") for form in (word, word.capitalize(), word.upper())] for word in words
        ]
        spellings = [{token for form in each for token in encode(form)} for each in forms]
        tokens = sorted(set().union(*spellings) - set(encode(" ")))
        self.register_buffer("tokens", torch.tensor(tokens, dtype=torch.long), persistent=False)
        spells = torch.tensor([[token in spelling for spelling in spellings] for token in tokens])
        self.register_buffer("spells", spells, persistent=False)

    def nudges(self, reading: Reading | None) -> Tensor:
        """Give what to add for each of `tokens`. One that spells several words follows the likeliest."""
        if reading is None:
            return torch.zeros(len(self.tokens), device=self.tokens.device)
        return nn.functional.logsigmoid(reading.part).where(self.spells, FIRMEST).amax(1).clamp(min=FIRMEST)

    def forward(self, logits: Tensor, nudges: Tensor) -> Tensor:
        """Steer rows of logits, each by its own nudges."""
        return logits.to(torch.float32, copy=True).index_add_(1, self.tokens, nudges)
