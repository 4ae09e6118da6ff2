import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._certify.ab_test import mixture_boundary
from tests.helpers import one_line


def of_gains(gains, **options):
    return ct.ab_test(gains, np.zeros(len(gains)), np.ones(len(gains)), rng=0, **options)


def test_it_matches_the_delta_method():
    passive, gain, stake = np.random.default_rng(0).normal([[5], [1], [3]], 1, (3, 4000)).round()
    result = ct.ab_test(passive + gain, passive, passive + stake, n_resamples=20_000, rng=0)
    ratio = gain.mean() / stake.mean()
    error = np.std(gain - ratio * stake) / stake.mean() / 4000**0.5
    found = result.conf_low, result.safety_bound, result.estimate, result.conf_high
    assert found == pytest.approx(ratio + error * np.array([-1.96, -1.645, 0, 1.96]), abs=error / 8)


@pytest.mark.parametrize("n_disasters", [0, 2])
def test_with_worst_the_lower_limit_is_clopper_and_pearsons(n_disasters):
    gains = np.where(np.arange(500) < n_disasters, -99, 1)
    result = of_gains(gains, worst=-99, n_resamples=40_000)
    exact = stats.binomtest(n_disasters, 500).proportion_ci().high
    assert (1 - result.conf_low) / 100 == pytest.approx(exact, rel=0.03)


def test_without_worst_it_says_what_it_assumes():
    assert of_gains(np.ones(99), worst=-99).verdict == "undecided"
    assert "1 episode in 33 could have been missed" in one_line(of_gains(np.ones(99)))


def test_one_disaster_seen_makes_another_plausible():
    assert of_gains(np.where(np.arange(420), 1, -99)).verdict == "undecided"


def test_worst_allows_for_a_whole_bad_cluster():
    gains, cluster = np.tile([0.5, 1], 300), np.arange(600) // 20
    assert of_gains(gains, worst=-24).verdict == "act"
    assert of_gains(gains, worst=-24, cluster=cluster).verdict == "undecided"


def test_the_boundary_holds_over_every_look_at_a_random_walk():
    counts = np.arange(1, 2001)
    scores = np.random.default_rng(0).normal(size=(1000, 2000)).cumsum(axis=1) / counts**0.5
    boundary = [mixture_boundary(count, 0.025) for count in counts]
    assert 0.015 < (np.abs(scores) > boundary).any(axis=1).mean() <= 0.05


def test_a_sequential_interval_is_stretched_to_the_boundary():
    gains = np.tile([1, -0.76], 200)
    once, watched = of_gains(gains), of_gains(gains, sequential=True)
    assert (once.verdict, watched.verdict, watched.safe) == ("act", "undecided", False)
    widths = [result.conf_high - result.conf_low for result in (once, watched)]
    assert widths[1] / widths[0] == pytest.approx(mixture_boundary(400, 0.025) / 1.96, rel=1e-3)


def test_an_early_look_without_a_scale_is_undecided_and_no_error():
    with pytest.warns(ct.UndefinedWarning, match="So far"):
        result = ct.ab_test([1, 1, 1], [0, 0, 0], [0, 0, 5], sequential=True)
    assert result.verdict == "undecided" and "no interval" in one_line(result)


def test_scores_in_another_order_or_below_worst_are_refused():
    scores = pd.Series([1.0, 2, 3])
    with pytest.raises(ct.InputError, match="not paired"):
        ct.ab_test(scores[::-1], scores - 1, scores + 1)
    with pytest.raises(ct.InputError, match=r"got 1\.5, and the deployment scored 1"):
        ct.ab_test(scores, scores + 1, scores + 2, worst=1.5)


def two_arms(*arms, **options):
    return ct.ab_test(*arms, paired=False, n_resamples=10_000, rng=0, **options)


def test_two_arms_match_welch_and_an_informed_arm_sets_the_scale():
    rng = np.random.default_rng(0)
    acted, idle, best = (rng.normal(*x).round() for x in [(6, 3, 900), (5, 2, 2500), (9, 1, 300)])
    result, welch = two_arms(acted, idle), stats.ttest_ind(acted, idle, equal_var=False)
    assert (result.conf_low, result.conf_high) == pytest.approx(
        welch.confidence_interval(), abs=0.02
    )
    assert "900 acting, 2,500 passive" in one_line(result) and not result.scaled
    scaled = two_arms(acted, idle, best)
    assert scaled.estimate == pytest.approx(result.estimate / (best.mean() - idle.mean()))
    with pytest.raises(ct.InputError, match="not clearly better"):
        two_arms(acted, idle, idle[:50])


@pytest.mark.parametrize("paired", [True, False])
def test_without_informed_the_result_is_in_the_scores_units(paired):
    arms = np.random.default_rng(0).normal([[1], [0]], size=(2, 50))
    whole, small = (ct.ab_test(*x, paired=paired, rng=0) for x in (arms, arms / 1024))
    assert whole.estimate == pytest.approx(arms[0].mean() - arms[1].mean())
    assert (small.conf_low, small.conf_high) == (whole.conf_low / 1024, whole.conf_high / 1024)


def test_two_arms_allow_for_worst_for_clusters_and_for_many_looks():
    acted, idle = np.tile([1.0, 3], 100), np.tile([1.0, 2], 150)
    bounded, unseen = two_arms(np.ones(500), np.zeros(9000), worst=-99), 1 - 0.025 ** (1 / 500)
    assert bounded.conf_low == pytest.approx(1 - 100 * unseen, abs=0.04)
    once, watched = two_arms(acted, idle), two_arms(acted, idle, sequential=True)
    stretch = mixture_boundary(200, 0.025) / 1.96
    assert 0.5 - watched.conf_low == pytest.approx(stretch * (0.5 - once.conf_low), rel=1e-3)
    labels = [np.arange(5 * len(arm)) // 5 for arm in (acted, idle)]
    copied = two_arms(np.repeat(acted, 5), np.repeat(idle, 5), cluster=labels)
    assert (copied.conf_low, copied.n_clusters) == (pytest.approx(once.conf_low, abs=0.01), 200)


@pytest.mark.parametrize("cluster", [[1, 2, 3], [[1, 2, 3]], [[1, 2, 3], [1]], "ab", 5])
def test_two_arms_need_clusters_for_each(cluster):
    with pytest.raises(ct.InputError, match="for each arm, with lengths 3, 2"):
        two_arms([1, 2, 3], [1, 2], cluster=cluster)


def test_arms_of_unequal_size_are_pointed_to_paired_false():
    with pytest.raises(ct.InputError, match="pass paired=False"):
        ct.ab_test([1, 2, 3], [1, 2])


@pytest.mark.filterwarnings("ignore:.*rough")
def test_three_gains_that_share_a_sign_are_not_enough():
    assert {ct.ab_test(sign * np.array([1, 9, 2]), [0] * 3, rng=0).verdict for sign in (1, -1)} == {
        "undecided"
    }


@pytest.mark.parametrize("informed", [None, [2] * 300])
def test_two_wins_among_many_ties_are_not_enough(informed):
    def verdict(n_wins, sign):
        scores = sign * (np.arange(300) < n_wins)
        return ct.ab_test(scores, [0] * 300, informed, n_resamples=10_000, rng=0).verdict

    assert [verdict(n_wins, 1) for n_wins in (1, 2, 5)] == ["undecided", "undecided", "act"]
    assert [verdict(n_wins, -1) for n_wins in (1, 2, 9)] == ["undecided", "undecided", "defer"]
