"""Writing texts for many sequences at once: a beam search that drops a beam as soon as it is finished or hopeless."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from polypath.model.network import Network, Prompt
from polypath.model.streams import side_by_side, streams

MOST_ROWS = 256  # beams decoded together
MOST_CACHED_TOKENS = 32_768  # bounds the memory of their keys and values
LONGEST_PADDED = 2048  # padding needs a square mask
HOPELESS = math.log(30)  # a beam this many times less likely than the best would not sway the consensus


@dataclass(frozen=True)
class Candidate:
    """A text that the model could write."""

    tokens: tuple[int, ...] = ()
    log_probability: float = 0.0
    finished: bool = False


def write(network: Network, sequences: Sequence[Prompt], beams: int) -> list[list[Candidate]]:
    """Give each sequence's likeliest texts, the best first. One beam is greedy decoding."""
    lengths = [len(sequence.tokens) for sequence in sequences]
    batches = list(_batches(lengths, beams, network.settings.most_tokens))
    at_once = streams(network.device) if max(lengths, default=0) <= LONGEST_PADDED else 1
    found = side_by_side(lambda batch: _search(network, [sequences[i] for i in batch], beams), batches, at_once)
    written = dict(zip(chain(*batches), chain(*found), strict=True))
    return [written[index] for index in range(len(sequences))]


def _batches(lengths: list[int], beams: int, most_tokens: int) -> Iterator[list[int]]:
    """Group sequences of like length. A long one goes alone, where attention needs no mask."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        rows, length = (len(batch) + 1) * beams, lengths[index]
        full = rows > MOST_ROWS or rows * (length + most_tokens) > MOST_CACHED_TOKENS or length > LONGEST_PADDED
        if batch and (full or length > 1.25 * lengths[batch[0]] + 8):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


@torch.inference_mode()
def _search(network: Network, prompts: list[Prompt], beams: int) -> list[list[Candidate]]:
    sequences, nudges = [prompt.tokens for prompt in prompts], torch.stack([prompt.nudges for prompt in prompts])
    tokens = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_side="left")
    lengths = torch.tensor([len(sequence) for sequence in sequences], device=network.device)
    mask = torch.arange(tokens.shape[1], 0, -1, device=network.device) <= lengths[:, None]
    rows = [(owner, Candidate()) for owner in range(len(sequences))]
    finished: list[list[Candidate]] = [[] for _ in sequences]
    cache = None
    for _ in range(network.settings.most_tokens):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = network.language(
            inputs_embeds=tokens,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            logits_to_keep=1,
            use_cache=True,
        )
        logits = network.steering(output.logits[:, -1], nudges[[owner for owner, _ in rows]])
        parents, rows = _advance(rows, logits, finished, beams, network.end)
        if not rows:
            break
        cache = output.cache
        if parents != list(range(len(mask))):
            index = torch.tensor(parents, device=network.device)
            cache.reorder_cache(index)
            mask = mask[index]
        mask = torch.nn.functional.pad(mask, (0, 1), value=True)
        tokens = network.embed([candidate.tokens[-1] for _, candidate in rows])[:, None]
    for owner, candidate in rows:
        finished[owner].append(candidate)
    return [sorted(candidates, key=lambda candidate: -candidate.log_probability) for candidates in finished]


def _advance(
    rows: list[tuple[int, Candidate]], logits: Tensor, finished: list[list[Candidate]], beams: int, end: int
) -> tuple[list[int], list[tuple[int, Candidate]]]:
    """Extend each sequence's beams by a token, and give those that go on, with the rows that they came from."""
    best = logits.log_softmax(-1).topk(beams)
    options: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
    for row, (scores, tokens) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
        owner, candidate = rows[row]
        options[owner] += [(candidate.log_probability + s, row, t) for s, t in zip(scores, tokens, strict=True)]
    parents, extended = [], []
    for owner, choices in options.items():
        choices.sort(reverse=True)
        floor = max([choices[0][0], *(done.log_probability for done in finished[owner])]) - HOPELESS
        for score, row, token in (choice for choice in choices[:beams] if choice[0] >= floor):
            so_far = rows[row][1].tokens
            if token == end:
                finished[owner].append(Candidate(so_far, score, finished=True))
            else:
                parents.append(row)
                extended.append((owner, Candidate((*so_far, token), score)))
    return parents, extended
