"""association_test and mtp2_test."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import special, stats
from statsmodels.stats.multitest import multipletests

import corrtom as ct
from tests.helpers import error_arrays, rasch_errors, tiny_tables


def copied(errors, times):
    cluster = np.repeat(np.arange(len(errors)), times)
    return ct.from_wide(errors[cluster], values="error", cluster=cluster)


@tiny_tables
@settings(max_examples=20)
@given(error_arrays(missing=False))
def test_the_estimate_is_the_mean_covariance(errors):
    covariances = np.cov(errors.T, bias=True)[np.triu_indices(errors.shape[1], 1)]
    result = ct.association_test(errors, rng=0)
    assert result.estimate == pytest.approx(covariances.mean())
    assert ct.tidy(result).estimate.to_numpy() == pytest.approx(covariances)


@pytest.mark.parametrize("n_answers", [2, 5])
def test_readers_with_few_answers_do_not_shrink_the_covariance(n_answers):
    rng = np.random.default_rng(0)
    target = np.repeat(np.arange(4000), 5)
    reader = rng.permutation(len(target)) // n_answers
    rate = rng.choice([0.1, 0.7], 4000)[target]  # a covariance of 0.3 ** 2
    frame = pd.DataFrame({"target": target, "reader": reader, "error": rng.random(20_000) < rate})
    result = ct.association_test(frame.drop_duplicates(["target", "reader"]), rng=0)
    assert result.estimate == pytest.approx(0.09, rel=0.1)
    assert result.conf_low < 0.09 < result.conf_high


def test_batches_of_five_targets_do_not_shrink_it_either():
    rng = np.random.default_rng(0)
    target = np.repeat(np.arange(1500), 4)
    reader = 4 * (target // 5) + np.tile(np.arange(4), 1500)
    error = rng.random(6000) < rng.choice([0.1, 0.7], 1500)[target]
    result = ct.association_test(pd.DataFrame({"target": target, "reader": reader, "error": error}))
    assert result.estimate == pytest.approx(0.09, rel=0.1)
    assert ct.tidy(result).estimate.mean() == pytest.approx(result.estimate)


def test_counts_give_the_exchangeable_result():
    errors = rasch_errors(np.random.default_rng(0), 200, [0, -1, -2], missing=0.2)
    counts = ct.from_counts(np.nansum(errors, axis=1), (errors >= 0).sum(axis=1))
    a, b = ct.association_test(counts), ct.association_test(errors, exchangeable=True)
    assert (a.estimate, a.p_value) == pytest.approx((b.estimate, b.p_value))
    assert a.p_value < 0.01 and len(ct.tidy(a)) == 1


def test_copies_in_a_cluster_add_no_evidence():
    errors = rasch_errors(np.random.default_rng(0), 300, [-1, -1, -2], missing=0.2)
    once, again = ct.association_test(errors), ct.association_test(copied(errors, 5))
    assert again.statistic == pytest.approx(once.statistic)
    assert ct.tidy(again).p_value.to_numpy() == pytest.approx(ct.tidy(once).p_value)


def test_pairs_have_their_own_p_values_and_holms():
    errors = rasch_errors(np.random.default_rng(0), 300, [-1, -1, -2])
    alone = [ct.association_test(errors[:, pair]).p_value for pair in ([0, 1], [0, 2], [1, 2])]
    pairs = ct.tidy(ct.association_test(errors))
    assert pairs.p_unadjusted.tolist() == pytest.approx(alone)
    assert pairs.p_adjusted.tolist() == pytest.approx(multipletests(alone, method="holm")[1])
    assert pairs.p_value.equals(pairs.p_adjusted)


def test_no_errors_leave_the_test_undefined():
    with pytest.warns(ct.UndefinedWarning, match="sometimes right"):
        result = ct.association_test(np.zeros((30, 3)), rng=0)
    assert np.isnan(result.p_value) and result.conf_high > 0


def test_for_two_readers_mtp2_is_fishers_test_and_the_g_statistic():
    table = [[30, 22], [19, 5]]
    errors = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1], [1, np.nan]], [30, 22, 19, 5, 3], axis=0)
    result = ct.mtp2_test(errors, rng=0)
    assert result.p_value == pytest.approx(stats.fisher_exact(table, "less").pvalue)
    g_test = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
    assert result.statistic == pytest.approx(g_test.statistic, abs=1e-4)
    assert (result.n_dropped, result.odds_ratios.estimate[0]) == (3, pytest.approx(150 / 418))


def test_for_two_exchangeable_readers_it_is_the_hardy_weinberg_test():
    # 10 errors among 12 pairs of answers: the chance of at most one pair with both wrong.
    ways = [2 ** (10 - 2 * k) / special.factorial([k, 10 - 2 * k, 2 + k]).prod() for k in range(6)]
    with pytest.warns(ct.ReliabilityWarning):
        result = ct.mtp2_test(ct.from_counts([2] + [1] * 8 + [0] * 3, [2] * 12), exchangeable=True)
    assert result.p_value == pytest.approx(sum(ways[:2]) / sum(ways))


def test_mtp2_finds_explaining_away_but_not_shared_difficulty():
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 400, [-1] * 4, slopes=0)
    errors[:, 3] = np.maximum(errors[:, :2].max(axis=1), rng.random(400) < 0.1)
    result = ct.mtp2_test(errors, rng=0)
    assert result.p_value < 0.01 and "against MTP2" in str(result).replace("\n", " ")
    assert tuple(result.odds_ratios.nsmallest(1, "conf_high").iloc[0][:2]) == (0, 1)
    assert ct.mtp2_test(rasch_errors(rng, 400, [-1] * 30), exchangeable=True, rng=0).p_value > 0.05


def test_copies_in_a_cluster_do_not_make_a_violation():
    errors = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [30, 22, 19, 9], axis=0)
    assert ct.mtp2_test(np.repeat(errors, 20, axis=0), rng=0).p_value < 0.001
    assert ct.mtp2_test(copied(errors, 20), rng=0).p_value > 0.1


def test_seven_named_readers_are_refused():
    with pytest.raises(ct.InputError, match="exchangeable=True takes 2 to 6"):
        ct.mtp2_test(np.eye(7))


def test_many_readers_on_few_targets_still_show_their_dependence():
    rates = np.array([[0.9]] + [[0.1]] * 24)
    assert ct.association_test(np.random.default_rng(0).random((25, 200)) < rates).p_value < 0.001
