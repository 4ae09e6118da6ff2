import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from tests.helpers import rasch_errors


def readers(errors, **options):
    return ct.tidy(ct.accuracy(errors, n_resamples=20, rng=0, **options)).set_index("reader")


def test_intervals_for_right_and_wrong_are_clopper_and_pearsons():
    errors = rasch_errors(np.random.default_rng(0), 60, [-9, -2, 0, 9], missing=0.3)
    for reader, row in readers(errors, confidence_level=0.9).iterrows():
        n_right, n_wrong = (int(np.sum(errors[:, reader] == value)) for value in (0, 1))
        exact = stats.binomtest(n_right, n_right + n_wrong)
        assert (row.estimate, row.n_targets) == pytest.approx((exact.statistic, exact.n))
        assert (row.conf_low, row.conf_high) == pytest.approx(exact.proportion_ci(0.9), abs=1e-6)


def test_three_of_three_is_not_first():
    errors = rasch_errors(np.random.default_rng(0), 400, [-3, -2, -1.5, -1, -99])
    errors[3:, 4] = np.nan
    found = readers(errors)
    assert found.index[0] == 0
    assert found.estimate[4] == 1
    assert found.shrunk[0] == pytest.approx(found.estimate[0], abs=0.01)


def test_shrinking_brings_a_crowd_nearer_the_truth():
    rng = np.random.default_rng(0)
    truth = rng.beta(16, 4, 300)
    errors = np.where(rng.random((200, 300)) < 0.06, rng.random((200, 300)) > truth, np.nan)
    found = readers(errors).sort_index()
    best = (16 + found.estimate * found.n_targets) / (20 + found.n_targets)
    assert (
        np.std(found.shrunk - truth) < 1.05 * np.std(best - truth) < np.std(found.estimate - truth)
    )


def test_copies_within_a_cluster_buy_no_precision():
    errors = rasch_errors(np.random.default_rng(0), 100, [-99, -1])
    copies = ct.from_wide(errors.repeat(10, axis=0), values="error", cluster=np.arange(1000) // 10)
    pd.testing.assert_series_equal(readers(copies).conf_low, readers(errors).conf_low)


def test_rerunning_hard_targets_does_not_weigh_them_more():
    rng = np.random.default_rng(0)
    target = np.repeat(np.arange(400), np.repeat([3, 20], 200))
    error = rng.random(len(target)) < np.where(target < 200, 0.2, 0.85)
    table = ct.as_errors(
        pd.DataFrame({"target": target, "model": "m", "error": error}),
        target="target",
        model="model",
    )
    pooled, own = (
        ct.n_eff(table, baseline=b, n_resamples=99, rng=0) for b in ("pooled", "readers")
    )
    result = ct.accuracy(table, rng=0)
    assert pooled.error_rate == pytest.approx(pd.Series(error).groupby(target).mean().mean())
    assert own.estimate == pytest.approx(pooled.estimate)
    assert result.estimate == pytest.approx(1 - pooled.error_rate)
    row = ct.tidy(result).iloc[0]
    assert (result.by, row.reader, row.n_targets) == ("model", "m", 400)
    assert [row.estimate, row.conf_low] == pytest.approx(
        [result.estimate, result.conf_low], abs=0.004
    )


def test_counts_have_an_overall_figure_only():
    result = ct.accuracy(ct.from_counts([1, 9] * 20, [10, 10] * 19 + [2, 18]), rng=0)
    assert result.estimate == pytest.approx(0.5)
    assert ct.tidy(result).empty
    assert "who gave which" in str(result)


def test_prevalence_with_every_label_is_a_binomial_share():
    truth = np.repeat(["a", "b", "c"], [70, 27, 3])
    table = ct.from_wide({"judge": ["a"] * 99 + ["unsure"]}, values="answer", truth=truth)
    shares = ct.tidy(ct.prevalence(table))
    assert shares.label.tolist() == ["a", "b", "c", "unsure"]
    assert shares.answered.tolist() == pytest.approx([0.99, 0, 0, 0.01])
    for row, count in zip(shares.itertuples(), [70, 27, 3, 0], strict=True):
        exact = stats.binomtest(count, 100).proportion_ci()
        assert (row.estimate, row.conf_low, row.conf_high) == pytest.approx((count / 100, *exact))


def test_prevalence_needs_answers_and_some_truth():
    with pytest.raises(ct.InputError, match="answers themselves"):
        ct.prevalence(np.eye(3))
    with pytest.raises(ct.InputError, match="No target has a truth"):
        ct.prevalence(ct.from_wide({"a": [1, 2], "b": [1, 1]}, values="answer"))
