"""What one pass over the training parts tells: the spread of their patches, their words, and their sites' quirks."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from polypath.cohort.parts import Part
from polypath.model.familiarity import Familiarity
from polypath.model.wording import affirmed
from polypath.training.examples import Examples

MOST_WORDS = 1000
FEWEST_PATIENTS = 3  # a rarer word cannot be learnt, and might tell of one patient
SAMPLED_PARTS, SAMPLED_PATCHES = 5000, 64  # parts, and patches of each, that the statistics come from
SHRINKAGE = 0.1  # of the correlations, so that directions in which few patients vary do not rule the distance
PART_MARGIN, SLIDE_MARGIN = 1.15, 1.5  # room beyond the distances of nearly all held-out parts


def common_words(texts: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """List the words that are affirmed of several patients, from pairs of patient and text."""
    by_patient: dict[str, set[str]] = defaultdict(set)
    for patient, text in texts:
        by_patient[patient] |= affirmed(text)
    counts = Counter(word for words in by_patient.values() for word in sorted(words))
    fewest = min(max(FEWEST_PATIENTS, len(by_patient) // 100), 10)
    return tuple(sorted(word for word, patients in counts.most_common(MOST_WORDS) if patients >= fewest))


def deal_folds(parts: Sequence[Part], folds: int) -> list[int]:
    """Deal parts into folds by site, where there are enough sites, and else by patient."""
    people = [part.person for part in parts]
    groups = sites(parts) or people
    # Dealt in the table's order, a table that cycles through its diagnoses would put each in one fold.
    order = sites(parts) or random.Random(0).sample(people, len(people))
    sizes, fold_of = [0] * folds, {}
    for group, size in Counter(order).most_common():
        fold_of[group] = sizes.index(min(sizes))
        sizes[fold_of[group]] += size
    return [fold_of[group] for group in groups]


def sites(parts: Sequence[Part]) -> list[str]:
    """Give each part's hospital or lab, if the cohort has enough of them to learn how they differ."""
    names = [part.extras.get("site", "") for part in parts]
    anatomical = sum(name.casefold() in part.label.casefold() for name, part in zip(names, parts, strict=True))
    return names if all(names) and len(set(names)) >= 8 and anatomical < len(parts) / 2 else []


@dataclass(frozen=True)
class Moments:
    """The mean and covariance of patches."""

    centre: Tensor
    covariance: Tensor

    @classmethod
    def of(cls, examples: Examples, indices: Iterable[int]) -> "Moments":
        """Measure some of the examples, a few patches from each so that large parts do not rule."""
        width = examples.archive.space.width
        count, total, squares = 0, torch.zeros(width).double(), torch.zeros(width, width).double()
        for index in indices:
            patches = examples.tissue(index).vectors
            patches = patches[:: -(-len(patches) // SAMPLED_PATCHES)].double()
            count, total = count + len(patches), total + patches.sum(0)
            squares.addmm_(patches.T, patches)
        centre = total / count
        return cls(centre.float(), (squares / count - centre.outer(centre)).float())

    @property
    def spread(self) -> Tensor:
        """The standard deviation of each feature, kept clear of zero."""
        variance = self.covariance.diagonal().clamp(min=0)
        return (variance + 1e-4 * variance.mean() + 1e-12).sqrt()

    def describe(self, familiarity: Familiarity) -> Familiarity:
        """Make `familiarity` measure distance from these patches."""
        spread = self.spread
        values, axes = torch.linalg.eigh(self.covariance / spread.outer(spread))
        familiarity.centre.copy_(self.centre)
        familiarity.whitening.copy_(axes / spread[:, None] / (len(spread) * (values.clamp(min=0) + SHRINKAGE)).sqrt())
        return familiarity


def learn_familiarity(familiarity: Familiarity, training: Examples, validation: Examples, seed: int) -> Moments:
    """Fit the distance on the training parts, and its limits on parts that it was not fitted on."""
    training, validation = training.sample(SAMPLED_PARTS, seed), validation.sample(SAMPLED_PARTS, seed)
    folds, distances = deal_folds(training.parts, 4), []
    for fold in set(folds):  # validation alone may be a handful of parts
        others = Moments.of(training, (index for index, own in enumerate(folds) if own != fold))
        others.describe(familiarity)
        distances += [familiarity.distances(training.tissue(index)) for index, own in enumerate(folds) if own == fold]
    moments = Moments.of(training, range(len(training)))
    moments.describe(familiarity)
    unseen = [familiarity.distances(validation.tissue(index)) for index in range(len(validation))]
    usual = max(torch.stack([part.quantile(0.5) for part in parts]).quantile(0.98) for parts in (distances, unseen))
    familiarity.limits.copy_(torch.stack([PART_MARGIN * usual, SLIDE_MARGIN * usual]))
    return moments
