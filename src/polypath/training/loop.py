"""The optimisation of the projector and the adapters, in one process or several, resumable at any step."""

import logging
import math
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polypath import hardware
from polypath.errors import ModelError
from polypath.model.language import explained_shortage
from polypath.model.network import Network, Prompt
from polypath.model.scout import Scout
from polypath.model.streams import side_by_side, streams
from polypath.progress import progress
from polypath.training.card import selection_measure
from polypath.training.checkpoint import Checkpoint
from polypath.training.config import TrainingConfig
from polypath.training.examples import Examples
from polypath.training.processes import add_across_processes, processes, rank
from polypath.training.rows import ROW_TOKENS, lay_rows, length
from polypath.training.scouting import HIDDEN_LABELS

log = logging.getLogger(__name__)

CHECKPOINTING_ABOVE = 2**25  # tokens x width x layers: about 2 GB of activations
SAVE_SECONDS = 300
RATE_TIMES_WIDTH = 0.576  # 1e-3 for a width of 576: wider models need smaller steps
PROJECTOR_RATE = 5  # times that of the adapters, as the projector starts from nothing
WARM_UP = 0.05


class Trainer:
    """Runs the steps, scores checkpoints on validation, and leaves the best one in the network."""

    def __init__(
        self, network: Network, examples: Examples, scouts: list[Scout] | None, config: TrainingConfig, steps: int
    ) -> None:
        self.network, self.examples, self.scouts, self.config, self.steps = network, examples, scouts, config, steps
        self.weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._attention = network.language.config._attn_implementation
        self.rate = config.learning_rate or RATE_TIMES_WIDTH / max(576, network.language.config.hidden_size)
        adapters = [weight for name, weight in self.weights.items() if name.startswith("language.")]
        projector = [weight for name, weight in self.weights.items() if not name.startswith("language.")]
        gain = PROJECTOR_RATE if network.settings.recipe.scout else 1
        groups = [{"params": adapters, "gain": 1}, {"params": projector, "gain": gain}]
        self.optimizer = torch.optim.AdamW(groups, self.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    def run(self, validate: Callable[[], float], file: Path) -> Checkpoint:
        """Train from the start, or from where the checkpoint in `file` stopped."""
        hardware.keep_freed_memory()
        state = Checkpoint(
            file, self.weights, self.optimizer, self.network.settings.language_digest + selection_measure()
        )
        if state.losses:
            log.info("Resuming at step %d of %d.", len(state.losses), self.steps)
        # From halfway on: an earlier checkpoint, which has not yet learnt the rarer findings, can win by luck.
        scored = {math.ceil(step) for step in np.linspace(self.steps, self.steps / 2, self.config.validations)}
        by_length = not self.network.settings.recipe.scout  # the scout's sequences all have one length
        batches = self.examples.batches(self.config.batch_size * processes(), self.config.seed, by_length)
        saved = time.monotonic()
        with progress("Training", self.steps, len(state.losses)) as advance:
            for step, batch in islice(enumerate(batches, 1), len(state.losses), self.steps):
                state.losses.append(self.step(step, batch))
                if step in scored:
                    state.score(step, validate())
                    loss = np.mean(state.losses[-20:])
                    log.info("Step %d of %d: loss %.3f, validation %.3f.", step, self.steps, loss, state.scores[step])
                if rank() == 0 and (step in scored or time.monotonic() - saved > SAVE_SECONDS):
                    state.save()
                    saved = time.monotonic()
                advance(1)
        state.restore_best()
        return state

    @explained_shortage()
    def step(self, step: int, batch: list[int]) -> float:
        """Take one step on a batch, which the processes share out, and give its loss for each token."""
        torch.manual_seed(self.config.seed + step)  # for a language model that has dropout
        gradients = [torch.zeros_like(weight) for weight in self.weights.values()]
        totals, at_once = torch.zeros(2, device=self.network.device), streams(self.network.device)
        for rows in lay_rows((self.lesson(step, index) for index in batch[rank() :: processes()]), at_once):
            self._prepare(max(map(length, rows)))
            for learnt in side_by_side(self._learn, rows, at_once):
                torch._foreach_add_([totals, *gradients], learnt)
        self.network.eval()
        self._attend_by(self._attention)
        add_across_processes([totals, *gradients])
        torch._foreach_div_(gradients, totals[1])
        for weight, gradient in zip(self.weights.values(), gradients, strict=True):
            weight.grad = gradient
        if not (totals[0] + torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=True)).isfinite():
            raise ModelError(f"The loss overflowed at step {step}. Set a lower learning_rate in --config.")
        for group in self.optimizer.param_groups:
            ramp = min(step / (WARM_UP * self.steps + 1), (self.steps + 1 - step) / ((1 - WARM_UP) * self.steps + 1))
            group["lr"] = self.rate * group["gain"] * ramp
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(totals[0] / totals[1])

    def lesson(self, step: int, index: int) -> Prompt:
        """Give what one of the examples teaches at this step."""
        part = self.examples.parts[index]
        hide_label = np.random.default_rng([self.config.seed, step, index]).random() < HIDDEN_LABELS
        scout = self.scouts[index] if self.scouts else None
        return self.network.lesson(self.examples.tissue(index), part.label, part.finding, hide_label, scout)

    def _learn(self, row: list[Prompt]) -> list[Tensor]:
        """Give a row's loss and number of targets, as one tensor, and then its gradients."""
        loss = self.network.loss(row)
        totals = torch.stack([loss.detach(), loss.new_tensor(sum(len(lesson.targets) for lesson in row))])
        return [totals, *torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)]

    def _attend_by(self, implementation: str) -> None:
        if self.network.language.config._attn_implementation != implementation:
            self.network.language.set_attn_implementation(implementation)

    def _prepare(self, tokens: int) -> None:
        """Trade memory against speed for a row of this length."""
        model = self.network.language
        # On a CPU, plain attention over a short row is three times as fast as the fused kind.
        self._attend_by("eager" if tokens <= ROW_TOKENS and self.network.device.type == "cpu" else self._attention)
        needed = tokens * model.config.hidden_size * model.config.num_hidden_layers > CHECKPOINTING_ABOVE
        model.train(needed)  # which checkpointing asks for; else no dropout, whose order the streams would change
        if needed and not model.is_activation_checkpointing:
            model.activation_checkpointing_enable({"use_reentrant": False})
