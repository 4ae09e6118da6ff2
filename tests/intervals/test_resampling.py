"""The parts that every interval shares, against their closed forms."""

import numpy as np
import pytest
from scipy import stats

import corrtom as ct
from corrtom._intervals.resampling import Resampling, crossed_intervals, design_effect
from corrtom._intervals.sums import Sums


def mean_of(values):
    return Sums.by_cluster(None, {"value": values}, lambda t: [t.value / t.n])


def test_the_design_effect_is_kishs():
    rng, clusters = np.random.default_rng(0), np.arange(50_000) // 5
    values = rng.normal(size=10_000)[clusters] + rng.normal(size=50_000)
    assert design_effect(clusters, values) == pytest.approx(1 + (5 - 1) * 0.5, rel=0.03)


@pytest.mark.filterwarnings("ignore::corrtom.UndefinedWarning")
def test_no_failure_in_large_clusters_is_as_uncertain_as_in_that_many_targets():
    alone = ct.from_counts([0] * 50, 1)
    copied = ct.from_counts([0] * 1000, 1, cluster=np.arange(1000) // 20)
    high = [ct.joint_failure(table, n=1, rng=0).conf_high for table in (alone, copied)]
    assert high[1] == pytest.approx(high[0], rel=0.15)


def test_a_few_large_clusters_count_as_few():
    cluster = np.r_[np.arange(900) // 300, np.arange(3, 103)]
    table = ct.from_counts(np.arange(1000) % 2, 1, cluster=cluster)
    with pytest.warns(ct.ReliabilityWarning, match="the 103 count as about 4"):
        ct.joint_failure(table, n=1, rng=0)


@pytest.mark.parametrize("is_first", [True, False])
def test_either_of_two_samples_gives_students_interval(is_first):
    noisy = stats.norm.ppf((np.arange(21) + 0.5) / 21)
    samples = [mean_of(noisy), mean_of(np.zeros(1000))]
    limits = crossed_intervals(
        *samples[:: 1 if is_first else -1], np.add, Resampling.checked(40_000, 0.95, 0)
    )
    margin = stats.t.ppf(0.975, 20) * stats.sem(noisy)
    assert (limits.high - limits.low) / 2 == pytest.approx(margin, rel=0.04)
