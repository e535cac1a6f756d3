"""All that a run needs in order to go on exactly where it stopped, in one safetensors file."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from polypath.errors import ModelError
from polypath.model.tensors import read_into, write_tensors

_ADAM = ("step", "exp_avg", "exp_avg_sq")


class Checkpoint:
    """The weights, the optimiser's state, the history, and the best weights so far. Loads itself if it was saved.

    `basis` names what the weights and scores rest on, outside the cohort and the settings.
    """

    def __init__(self, file: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer, basis: str) -> None:
        self.file, self._weights, self._optimizer, self._basis = file, weights, optimizer, list(basis.encode())
        self.losses: list[float] = []  # one a step
        self.scores: dict[int, float] = {}  # on validation, by step
        self._best = self._copy()
        for weight in weights.values():
            moments = {name: torch.zeros_like(weight) for name in _ADAM[1:]}
            optimizer.state[weight] = {"step": weight.new_zeros(()), **moments}
        if file.exists():
            self._load()

    @property
    def best_step(self) -> int:
        """The step with the best score; of equals, the one that has learnt longest."""
        return max(self.scores, key=lambda step: (self.scores[step], step))

    def score(self, step: int, score: float) -> None:
        """Note how the present weights did on validation, and keep them if none did better."""
        self.scores[step] = score
        if self.best_step == step:
            self._best = self._copy()

    @torch.no_grad()
    def restore_best(self) -> None:
        """Put the best weights back in the network."""
        for name, weight in self._weights.items():
            weight.copy_(self._best[name])

    def save(self) -> None:
        """Write the file atomically."""
        history = {"losses": self.losses, "scores": list(self.scores.items()), "basis": self._basis}
        tensors = {name: torch.tensor(values, dtype=torch.float64) for name, values in history.items()}
        write_tensors(self.file, self._tensors() | tensors)

    def _load(self) -> None:
        saved = read_into(self._tensors(), self.file)
        if saved["basis"].tolist() != self._basis:
            raise ModelError(
                f"{self.file} was begun with other base weights, or WordNet has come or gone since. "
                "Put back what changed, or delete the folder to start again."
            )
        self.losses = saved["losses"].tolist()
        self.scores = {int(step): score for step, score in saved["scores"].tolist()}

    def _tensors(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for name, weight in self._weights.items():
            tensors |= {f"now/{name}": weight, f"best/{name}": self._best[name]}
            tensors |= {f"{key}/{name}": self._optimizer.state[weight][key] for key in _ADAM}
        return tensors

    def _copy(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}
