"""The study's results as plain tables. Every interval resamples whole parts."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import wilcoxon

from polypath.metrics.statistics import bootstrap_mean, bootstrap_means
from polypath.metrics.text import measures
from polypath.web.analysis.exclusions import ACCEPTABLE, Sample, count_parts
from polypath.web.analysis.ratings import KEY, PART, SCORES
from polypath.web.study.store import ORIGINAL, SEVERITIES

PREFERENCES = (
    "method preferred",
    "both OK, method preferred",
    "both OK, same rating",
    "both OK, original preferred",
    "original preferred",
    "both with errors or omissions",
)
AT_LEAST_AS_GOOD = {"strict": PREFERENCES[:3], "lenient": PREFERENCES[:4]}  # they differ on a 4 against a 5
OUTCOMES = ("declined", *map(str, SCORES))


def preference(score: int, original: int) -> str:
    """Put a method's score and the original's in their category of the paper's Table A.4."""
    if score < ACCEPTABLE:
        return PREFERENCES[5 if original < ACCEPTABLE else 4]
    if original < ACCEPTABLE:
        return PREFERENCES[0]
    return PREFERENCES[2 + original - score]


def mean_ratings(sample: Sample) -> pd.DataFrame:
    """Average over raters and then over parts: overall, by severity and by rater."""
    results = []
    for names, rows in _groups(sample.scored):
        averages = _part_averages(rows)[sample.methods]
        for method, estimate in zip(sample.methods, bootstrap_means(averages), strict=True):
            results.append({**names, "method": method, "parts": len(averages), **estimate.cells("mean")})
    return pd.DataFrame(results)


def paired_tests(sample: Sample) -> pd.DataFrame:
    """Compare each pair of methods by a two-sided Wilcoxon signed-rank test on scores averaged over raters."""
    averages = _part_averages(sample.scored)
    results = []
    for method, versus in combinations(sample.methods, 2):
        # Rounded, because thirds that should tie would differ in their last bit, and be ranked apart.
        differences = (averages[method] - averages[versus]).round(9).to_numpy()
        unequal = differences[differences != 0]
        statistic, p = wilcoxon(unequal) if len(unequal) > 1 else (0.0, 1.0)
        counts = {"higher": sum(differences > 0), "same": sum(differences == 0), "lower": sum(differences < 0)}
        test = {**bootstrap_mean(differences).cells("difference"), "statistic": statistic, "p": p}
        results.append({"method": method, "versus": versus, **counts, **test})
    tests = pd.DataFrame(results)
    ordered = tests["p"].sort_values()
    return tests.assign(p_holm=(ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1))


def preferences(sample: Sample) -> pd.DataFrame:
    """Count each method's reads in the six categories, with the share that is at least as good as the original."""
    results = []
    for method in sample.methods[:-1]:
        for names, rows in _groups(sample.scored[sample.scored["method"] == method]):
            kept = rows[~rows["both_poor"]]
            categories = np.array(list(map(preference, kept["score"], kept["original"])), str)
            result = {"method": method, **names, "parts": count_parts(kept), "reads": len(kept)}
            result |= {name: int((categories == name).sum()) for name in PREFERENCES}
            for way, good in AT_LEAST_AS_GOOD.items():
                result |= bootstrap_mean(np.isin(categories, good), kept.groupby(PART).ngroup()).cells(way)
            results.append(result)
    return pd.DataFrame(results)


def distributions(sample: Sample) -> pd.DataFrame:
    """Count each method's reads by score. Those of a declined part are counted apart."""
    results = []
    for names, rows in _groups(sample.scored):
        outcomes = rows["score"].astype(str).mask(rows["declined"], OUTCOMES[0])
        counts = pd.crosstab(rows["method"], outcomes).reindex(index=sample.methods, columns=OUTCOMES, fill_value=0)
        results += [{**names, "method": method, **row} for method, row in counts.iterrows()]
    return pd.DataFrame(results)


def confusions(sample: Sample) -> dict[tuple[str, str], dict[str, NDArray[np.int64]]]:
    """For each pair of raters who share a part, and each method, count the first's scores (rows) by the second's."""
    scores = sample.judged.pivot(index=["method", *PART], columns="rater", values="score")
    methods = pd.Index(sample.methods).get_indexer(scores.index.get_level_values("method"))
    pairs = {}
    for first, second in combinations(sample.raters, 2):
        both = np.c_[methods, scores[first] - 1, scores[second] - 1]
        if len(both := both[~np.isnan(both).any(axis=1)].astype(int)):
            counts = np.zeros((len(sample.methods), len(SCORES), len(SCORES)), np.int64)
            np.add.at(counts, tuple(both.T), 1)
            pairs[first, second] = dict(zip(sample.methods, counts, strict=True))
    return pairs


def agreement(counts: NDArray[np.int64]) -> dict[str, float]:
    """Give a confusion matrix's share of equal scores, and Cohen's kappa, which is NaN if no score ever varies."""
    gaps = np.abs(np.subtract.outer(SCORES, SCORES))
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum()
        chance = np.outer(shares.sum(axis=1), shares.sum(axis=0))
        linear, quadratic = (1 - (shares * gaps**power).sum() / (chance * gaps**power).sum() for power in (1, 2))
    return {"texts": counts.sum(), "same": shares.trace(), "kappa_linear": linear, "kappa_quadratic": quadratic}


def text_scores(sample: Sample) -> pd.DataFrame:
    """Score each method's text against the original's, in the reads where the original was acceptable."""
    rows = sample.judged
    has_texts = (rows[["text", "reference"]] != "").all(axis=1)
    rows = rows[(rows["method"] != ORIGINAL) & (rows["original"] >= ACCEPTABLE) & has_texts]
    scores = {name: list(map(measure, rows["reference"], rows["text"])) for name, measure in measures().items()}
    return rows[[*KEY, "score"]].assign(**scores)


def _groups(rows: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Give all the rows, then those of each severity if any is set, then those of each rater."""
    yield {"by": "all", "group": "all"}, rows
    for severity in (*SEVERITIES, "") if (rows["severity"] != "").any() else ():
        if len(some := rows[rows["severity"] == severity]):
            yield {"by": "severity", "group": severity or "not set"}, some
    for rater, some in rows.groupby("rater", sort=False):
        yield {"by": "rater", "group": rater}, some


def _part_averages(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.pivot_table(index=PART, columns="method", values="score")
