"""pairwise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from statsmodels.stats.inter_rater import cohens_kappa

import corrtom as ct
from tests.helpers import error_arrays, rasch_errors, tiny_tables


@tiny_tables
@settings(max_examples=20)
@given(error_arrays(targets=(4, 12)))
def test_pairwise_matches_each_two_by_two_table(errors):
    for row in ct.tidy(ct.pairwise(errors)).itertuples():
        x, y = pd.DataFrame(errors[:, [row.reader_a, row.reader_b]]).dropna().to_numpy().T
        table = np.histogram2d(x, y, [[0, 0.5, 1]] * 2)[0]
        assert (row.n_targets, row.double_fault) == (len(x), pytest.approx(np.mean(x * y)))
        if x.std() and y.std():
            alike, unlike = table[0, 0] * table[1, 1], table[0, 1] * table[1, 0]
            with np.errstate(all="ignore"):
                kappa = cohens_kappa(table, return_results=False)
            expected = np.corrcoef(x, y)[0, 1], (alike - unlike) / (alike + unlike), kappa
            assert (row.phi, row.yule_q, row.kappa) == pytest.approx(expected)
        else:
            assert np.isnan(row.phi)


def test_same_wrong_answer_counts_targets_that_both_miss():
    answers = pd.DataFrame({"a": [*"xyyzt"], "b": [*"xzytt"], "truth": [*"ttttt"]})
    pairs = ct.tidy(ct.pairwise(ct.from_wide(answers, values="answer")))
    assert pairs.same_wrong_answer.tolist() == [pytest.approx(2 / 3)]


def test_mean_phi_is_not_inflated_by_pairs_that_share_few_targets():
    errors = rasch_errors(np.random.default_rng(0), 3000, [-2] * 60)
    whole = ct.pairwise(errors).mean_phi
    errors[np.random.default_rng(1).random(errors.shape) < 0.95] = np.nan
    with pytest.warns(ct.UndefinedWarning, match="undefined"):
        assert ct.pairwise(errors).mean_phi == pytest.approx(whole, abs=0.03)


@pytest.mark.parametrize(
    "statistic", [ct.pairwise, ct.kish_n_eff, ct.excess_test, ct.accuracy_curve, ct.mtp2_test]
)
def test_counts_are_refused_where_names_are_needed(statistic):
    with pytest.raises(ct.InputError, match="which reader gave each answer"):
        statistic(ct.from_counts([1, 2], [3, 3]))
