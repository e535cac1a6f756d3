"""Means with bootstrap intervals, resampling whole clusters such as patients."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

REPLICATES = 10_000  # as in the paper
_DRAWS_AT_ONCE = 1 << 21
_COUNTED_AT_ONCE = 1 << 14  # few enough to stay in the processor's cache


class Estimate(NamedTuple):
    """A mean and its 95% percentile interval. One cluster gives no interval, and none gives no mean: both are NaN."""

    mean: float
    low: float
    high: float

    @staticmethod
    def columns(*names: str) -> list[str]:
        """Name the three columns that hold each of these estimates in a table."""
        return [name + end for name in names for end in ("", "_low", "_high")]

    def cells(self, name: str) -> dict[str, float]:
        """Give the estimate as cells of a table's row."""
        return dict(zip(self.columns(name), self, strict=True))

    def text(self, style: str = ".3f") -> str:
        """Write it as `0.512 [0.498, 0.527]`; a style of `.0%` gives shares, and `+.3f` differences."""
        if np.isnan(self.mean):
            return "n/a"
        if np.isnan(self.low):
            return f"{self.mean:{style}}"
        return f"{self.mean:{style}} [{self.low:{style}}, {self.high:{style}}]"


def bootstrap_mean(values: ArrayLike, clusters: ArrayLike | None = None) -> Estimate:
    """Estimate a mean, skipping NaN. Each value is its own cluster by default. For a paired test, pass differences."""
    column = np.asarray(values, dtype=np.float64).reshape(-1, 1)
    return bootstrap_means(column, clusters)[0]


def bootstrap_means(values: ArrayLike, clusters: ArrayLike | None = None) -> list[Estimate]:
    """Estimate the mean of each column of a matrix, skipping NaN. All columns share one set of resamples."""
    matrix = np.asarray(values, dtype=np.float64)
    names = np.arange(len(matrix)) if clusters is None else np.asarray(clusters).astype(str)
    distinct, cluster = np.unique(names, return_inverse=True)
    sums, counts = np.zeros((2, len(distinct), matrix.shape[1]))
    np.add.at(sums, cluster, np.nan_to_num(matrix))
    np.add.at(counts, cluster, ~np.isnan(matrix))
    with np.errstate(invalid="ignore"):
        means = sums.sum(axis=0) / counts.sum(axis=0)
        if len(distinct) < 2:
            return [Estimate(float(mean), np.nan, np.nan) for mean in means]
        resampled = np.concatenate([(times @ sums) / (times @ counts) for times in _resamples(len(distinct))])
    return [
        Estimate(float(mean), *(_interval(column) if seen > 1 else (np.nan, np.nan)))
        for mean, column, seen in zip(means, resampled.T, np.count_nonzero(counts, axis=0), strict=True)
    ]


def _resamples(clusters: int) -> Iterator[NDArray[np.float64]]:
    """Yield blocks of replicates, each row holding how many times each cluster was drawn."""
    random = np.random.default_rng(0)
    block = max(1, _DRAWS_AT_ONCE // clusters)
    for start in range(0, REPLICATES, block):
        draws = random.integers(clusters, size=(min(block, REPLICATES - start), clusters))
        times = np.empty(draws.shape)
        step = max(1, _COUNTED_AT_ONCE // clusters)
        for row in range(0, len(draws), step):
            some = draws[row : row + step]
            places = some + np.arange(len(some))[:, None] * clusters
            times[row : row + step] = np.bincount(places.ravel(), minlength=some.size).reshape(some.shape)
        yield times


def _interval(replicates: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.nanpercentile(replicates, [2.5, 97.5])
    return float(low), float(high)
