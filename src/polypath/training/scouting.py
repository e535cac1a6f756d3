"""Fitting the scout to the words of the findings, and a stand-in for each fold that has not seen that fold."""

import logging
import math
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from polypath.cohort.parts import Part
from polypath.model.scout import Scout, label_inputs, word_inputs
from polypath.progress import progress
from polypath.training.examples import Examples
from polypath.training.statistics import SAMPLED_PARTS, Moments, deal_folds, sites

log = logging.getLogger(__name__)

FOLDS = 4
BATCH, FEWEST_STEPS, EPOCHS = 64, 400, 3
RATE, DROPOUT, LABEL_GAIN, LABEL_DECAY = 0.03, 0.3, 3.0, 1e-4
HIDDEN_LABELS = 0.15  # the share of parts that are read without their label, so that it can be written too
SITE_DAMPING = 10.0


@dataclass(frozen=True)
class Temper:
    """The kind of sign that a scout is fitted for."""

    name: str
    decay: float


FOCAL = Temper("lesions that stand out", decay=1.0)
DIFFUSE = Temper("faint and widespread signs", decay=0.008)


@dataclass(frozen=True)
class Scouts:
    """The scout of all the training parts, and for each of them one that never saw it."""

    whole: Scout
    held_out: list[Scout]


def fit_scouts(blank: Scout, training: Examples, validation: Examples, moments: Moments, seed: int) -> Scouts:
    """Fit a scout of each temper, and keep the diffuse one only if it is clearly better on validation."""
    fitter = _Fitter(blank, training, moments, seed)
    focal, diffuse = fitter.fit(FOCAL), fitter.fit(DIFFUSE)
    validation = validation.sample(SAMPLED_PARTS, seed)
    gain = _errors(focal.whole, validation) - _errors(diffuse.whole, validation)
    clear = len(gain) > 1 and gain.mean() > 2 * gain.std() / len(gain) ** 0.5
    log.info("The scout looks for %d words, as %s.", len(blank.words), (DIFFUSE if clear else FOCAL).name)
    return diffuse if clear else focal


def _truth(part: Part, scout: Scout) -> Tensor:
    return word_inputs(f"{part.label}. {part.finding}", scout.words)


def _errors(scout: Scout, examples: Examples) -> Tensor:
    """Give each part's squared error over the words."""
    beliefs = [scout(examples.tissue(index), part.label).part.sigmoid() for index, part in enumerate(examples.parts)]
    truths = [_truth(part, scout) for part in examples.parts]
    return (torch.stack(beliefs).cpu() - torch.stack(truths)).square().sum(1)


class _Fitter:
    """Fits the scouts of all folds side by side, so that the features are read once."""

    def __init__(self, blank: Scout, examples: Examples, moments: Moments, seed: int) -> None:
        self.blank, self.examples, self.seed, self.device = blank, examples, seed, blank.bias.device
        self.centre, self.spread = moments.centre.to(self.device), moments.spread.to(self.device)
        self.folds = deal_folds(examples.parts, FOLDS)
        self.sees = (torch.tensor(self.folds)[:, None] != torch.arange(FOLDS + 1)).to(self.device)  # the last sees all
        self.sample = list(range(0, len(examples), 1 + len(examples) // SAMPLED_PARTS))
        self.damping = self._site_damping()

    def fit(self, temper: Temper) -> Scouts:
        generator = torch.Generator().manual_seed(self.seed)
        peak = 0.002 * torch.randn(FOLDS + 1, *self.blank.peak.shape, generator=generator).to(self.device)
        label = torch.zeros(FOLDS + 1, *self.blank.label.shape, device=self.device)
        shares = self._texts(self.sample)[0].mean(0)
        bias = shares.clamp(0.01, 0.99).logit().repeat(FOLDS + 1, 1)
        steps = max(FEWEST_STEPS, EPOCHS * len(self.examples) // BATCH)
        optimizer = torch.optim.Adam([tensor.requires_grad_() for tensor in (peak, label, bias)], RATE)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        with progress("Fitting the scout", steps) as advance:
            for batch in islice(self.examples.batches(BATCH, self.seed, by_length=False), steps):
                loss = self._loss(batch, self.damping @ peak, label, bias, generator)
                optimizer.zero_grad()
                (loss + temper.decay * peak.square().sum() + LABEL_DECAY * label.square().sum()).backward()
                optimizer.step()
                schedule.step()
                advance(1)
        with torch.no_grad():
            scouts = [self._scout(*each) for each in zip(self.damping @ peak, label, bias, strict=True)]
        held_out = [scouts[fold] for fold in self.folds]
        scouts[-1].trust = self._trust(held_out)
        return Scouts(scouts[-1], held_out)

    def _trust(self, held_out: list[Scout]) -> Tensor:
        """Correlate each word with its map's peak, in parts that the map was not fitted on."""
        peaks = [_peaks(self.examples.tissue(i).vectors.to(self.device), held_out[i].peak) for i in self.sample]
        offsets = [self.centre @ held_out[index].peak for index in self.sample]
        scores, truths = torch.stack(peaks) - torch.stack(offsets), self._texts(self.sample)[0]
        correlation = functional.cosine_similarity(scores - scores.mean(0), truths - truths.mean(0), dim=0)
        chance = 3 / math.sqrt(len(self.sample))
        return correlation.where(correlation > chance, 0)

    def _loss(self, batch: list[int], peak: Tensor, label: Tensor, bias: Tensor, generator: torch.Generator) -> Tensor:
        truths, labels = self._texts(batch)
        hidden = torch.rand(len(batch), generator=generator) < HIDDEN_LABELS
        labels[hidden] = label_inputs("", self.blank.label_words).to(self.device)
        kept = (torch.rand(len(batch), len(self.centre), generator=generator) > DROPOUT).to(self.device) / (1 - DROPOUT)
        maps = peak.permute(1, 0, 2).flatten(1)
        parts = (self._standardised(index) * mask for index, mask in zip(batch, kept, strict=True))
        peaks = [_peaks(patches, maps) for patches in parts]
        logits = torch.stack(peaks).view(len(batch), FOLDS + 1, -1).transpose(0, 1)
        logits = logits + LABEL_GAIN * labels @ label + bias[:, None]
        losses = functional.binary_cross_entropy_with_logits(logits, truths.expand_as(logits), reduction="none")
        return (losses.sum(2) * self.sees[batch].T).sum() / len(batch)

    def _scout(self, peak: Tensor, label: Tensor, bias: Tensor) -> Scout:
        """Fold the standardising into the map, so that the scout takes features as they are."""
        scout = Scout(len(self.centre), self.blank.words, self.blank.label_words)
        scout.peak, scout.label = peak / self.spread[:, None], LABEL_GAIN * label
        scout.bias = bias - self.centre @ scout.peak
        return scout

    def _standardised(self, index: int) -> Tensor:
        return (self.examples.tissue(index).vectors.to(self.device) - self.centre) / self.spread

    def _texts(self, indices: list[int]) -> tuple[Tensor, Tensor]:
        parts = [self.examples.parts[index] for index in indices]
        words = torch.stack([_truth(part, self.blank) for part in parts])
        labels = torch.stack([label_inputs(part.label, self.blank.label_words) for part in parts])
        return words.to(self.device), labels.to(self.device)

    def _site_damping(self) -> Tensor:
        """For each scout, a map that shrinks the directions in which sites differ though their texts do not.

        Stain and scanner predict the diagnosis within an archive of several sites, and mislead at the next one.
        """
        identity = torch.eye(len(self.centre), device=self.device)
        if not (names := sites(self.examples.parts)):
            return identity
        sample = self.sample
        means = torch.stack([self._standardised(index).mean(0) for index in sample])
        texts = torch.cat([*self._texts(sample), torch.ones(len(sample), 1, device=self.device)], 1)
        members = torch.tensor([[names[i] == name for i in sample] for name in sorted(set(names))], device=self.device)
        maps = []
        for seen in self.sees[sample].T:
            x, y, member = texts[seen], means[seen], members[:, seen].float()
            unexplained = y - x @ torch.linalg.solve(x.T @ x + 3 * torch.eye(x.shape[1], device=self.device), x.T @ y)
            sizes = member.sum(1, keepdim=True)
            quirks, trust = member @ unexplained / sizes.clamp(min=1), sizes / (sizes + 5)
            values, axes = torch.linalg.eigh((quirks * trust).T @ quirks / trust.sum())
            maps.append(axes / (1 + SITE_DAMPING * values.clamp(min=0)).sqrt() @ axes.T)
        return torch.stack(maps)


def _peaks(patches: Tensor, maps: Tensor) -> Tensor:
    """Give each map's highest score. In a large part only the winning patches are kept for the gradient."""
    if len(patches) > maps.shape[1]:
        with torch.no_grad():
            patches = patches[(patches @ maps).argmax(0).unique()]
    return (patches @ maps).max(0).values  # unlike amax, this keeps no scores for the gradient
