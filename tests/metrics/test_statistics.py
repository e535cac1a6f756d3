import numpy as np
import pytest
from scipy import stats

from polypath.metrics.statistics import bootstrap_mean, bootstrap_means

VALUES = np.random.default_rng(0).random(200)


def test_interval_agrees_with_scipy():
    expected = stats.bootstrap((VALUES,), np.mean, method="percentile", random_state=1).confidence_interval
    assert bootstrap_mean(VALUES) == pytest.approx((VALUES.mean(), *expected), abs=0.002)


def test_a_patients_repeated_parts_do_not_narrow_the_interval():
    repeated = bootstrap_mean(np.repeat(VALUES, 5), np.repeat(range(200), 5))
    assert repeated == pytest.approx(bootstrap_mean(VALUES), abs=0.002)


def test_missing_values_are_skipped_and_one_cluster_has_no_interval():
    columns = [[1, np.nan, np.nan], [3, 5, np.nan], [2, np.nan, np.nan]]
    assert [estimate.text(".0f") for estimate in bootstrap_means(columns)] == ["2 [1, 3]", "5", "n/a"]
    assert bootstrap_mean([]).text() == "n/a"
