"""A general language model that picks one of a part's single-slide texts, or merges them (the paper's Figure B.11)."""

import copy
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import torch

from polypath.cohort.tables import counted
from polypath.errors import ModelError
from polypath.evaluation.methods.memory import Memory, key

log = logging.getLogger(__name__)

Notes = Mapping[str, int]  # each distinct text, and how many slides got it

_SETTING = "Each note below is the diagnosis drafted for some of the slides of one specimen. "
_PICK = "Answer with the one note that fits the set best and matters most for the patient, copied exactly."
_MERGE = "Answer with one diagnosis for the specimen, which keeps every finding that matters for the patient."
_END = "\n<END>"
_MOST_MERGED_TOKENS = 256
_GUESSED_TOKENS = 12
_PREFILL_TOKENS = 1024


class Picker:
    """Answers questions that follow one shared set of examples, which goes through the model once."""

    def __init__(self, name: str, examples: Sequence[tuple[Notes, str]], memory: Memory, *, merge: bool) -> None:
        self._name, self._memory, self._merge = name, memory, merge
        self._instruction = f"{_SETTING}{_MERGE if merge else _PICK}\n\n"
        self._examples = [f"{_question(notes)}{answer}{_END}\n\n" for notes, answer in examples]
        self._state = key(name, self._instruction, self._examples)

    def answer(self, notes: Notes) -> str:
        """Give one text for a part. Unless it merges, that is always one of the notes."""
        name = key(self._state, notes)
        if name not in self._memory:
            with torch.inference_mode():
                self._memory.keep([(name, self._answer(notes))])
        return self._memory[name]

    def _answer(self, notes: Notes) -> str:
        if len(notes) == 1:
            return next(iter(notes))
        shared, _ = self._prompt
        question = self._tokens(_question(notes))
        longest = max(len(self._tokens(text + _END)) for text in notes)
        if len(shared) + len(question) + (2 if self._merge else 1) * longest > self._context:
            return self._in_rounds(notes)
        merged = self._write(question, min(2 * longest, _MOST_MERGED_TOKENS)) if self._merge else ""
        return merged or self._pick(question, notes)

    def _in_rounds(self, notes: Notes) -> str:
        """Settle each half of a set of notes that is too long for the context, and then the two answers."""
        if len(notes) <= 2:
            raise ModelError(f"{self._name} has too short a context for these texts. Choose another with --picker.")
        items = list(notes.items())
        finalists: dict[str, int] = {}
        for half in dict(items[::2]), dict(items[1::2]):
            text = self._answer(half)
            finalists[text] = finalists.get(text, 0) + half.get(text, 1)
        return self._answer(finalists)

    def _pick(self, question: list[int], notes: Notes) -> str:
        """Decode greedily among the notes alone. The model runs only where they part ways."""
        left = {tuple(self._tokens(text + _END)): text for text in reversed(list(notes))}
        cache, unread, depth = copy.deepcopy(self._prompt[1]), question, 0
        while len(left) > 1 and depth < min(map(len, left)):
            options = sorted({tokens[depth] for tokens in left})
            token = options[0]
            if len(options) > 1:
                logits, cache = self._read(unread, cache)
                token, unread = options[int(logits[-1, options].argmax())], []
                left = {tokens: text for tokens, text in left.items() if tokens[depth] == token}
            unread, depth = [*unread, token], depth + 1
        return next(iter(left.values()))

    def _write(self, question: list[int], most: int) -> str:
        """Decode greedily. A pass of the model is slow for the sake of the examples, however few tokens it reads.

        So each pass also tries a guess, copied from the prompt. `generate` can too, but reads the examples again.
        """
        tokenizer, (shared, cache) = self._loaded[1], self._prompt
        cache, unread, stops = copy.deepcopy(cache), question, set(tokenizer.all_special_ids)
        if can_undo := cache.is_croppable:
            cache.activate_past_recording(recurrent_states_to_keep=_GUESSED_TOKENS)
        tokens: list[int] = []
        while len(tokens) < most and stops.isdisjoint(tokens) and _END.strip() not in tokenizer.decode(tokens):
            guess = _guess(shared + question + tokens) if can_undo else []
            logits, cache = self._read(unread + guess, cache, last=len(guess) + 1)
            best = logits.argmax(-1).tolist()
            right = next((n for n, token in enumerate(guess) if token != best[n]), len(guess))
            if can_undo:
                cache.crop(right - len(guess))
            tokens, unread = tokens + best[: right + 1], [best[right]]
        text: str = tokenizer.decode(list(takewhile(lambda token: token not in stops, tokens[:most])))
        return text.partition(_END.strip())[0].strip()

    @cached_property
    def _prompt(self) -> tuple[list[int], Any]:
        """The tokens before any question, and the model's cache of those tokens."""
        examples, room = [], self._context // 2
        for example in self._examples:
            if (room := room - len(self._tokens(example))) >= 0:
                examples.append(example)
        log.info("%s is shown %s.", self._name, counted(len(examples), "example"))
        # One running text, not a chat: small models follow the examples far better so.
        shared, cache = self._loaded[1].encode(self._instruction + "".join(examples)), None
        for start in range(0, len(shared), _PREFILL_TOKENS):
            _, cache = self._read(shared[start : start + _PREFILL_TOKENS], cache)
        return shared, cache

    def _read(self, tokens: list[int], cache: Any, last: int = 1) -> tuple[torch.Tensor, Any]:
        """Give the logits that follow the last of some more tokens, and the cache that now holds them."""
        model = self._loaded[0]
        ids = torch.tensor([tokens], device=model.device)
        output = model(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=last)
        return output.logits[0], output.cache

    def _tokens(self, text: str) -> list[int]:
        return list(self._loaded[1].encode(text, add_special_tokens=False))

    @property
    def _context(self) -> int:
        return int(self._loaded[0].config.get_text_config().max_position_embeddings)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from polypath.model.language import load_language_model

        model, tokenizer = load_language_model(self._name)
        return model, tokenizer


def _guess(tokens: list[int]) -> list[int]:
    """Give what followed the latest of the longest earlier copies of the last few tokens."""
    text = "".join(map(chr, tokens))
    for length in range(_GUESSED_TOKENS, 0, -1):
        if (start := text.rfind(text[-length:], 0, -1)) >= 0:
            return tokens[start + length :][:_GUESSED_TOKENS]
    return []


def _question(notes: Notes) -> str:
    """List each distinct text once: fifty slides often share two or three."""
    return "".join(f"Note ({counted(count, 'slide')}): {text}\n" for text, count in notes.items()) + "Answer:\n"
