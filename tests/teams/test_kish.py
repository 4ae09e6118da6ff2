import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.helpers import rasch_errors


def pairwise_phi(errors):
    return pd.DataFrame(errors).corr().to_numpy()[np.triu_indices(errors.shape[1], 1)].mean()


def overall_phi(errors):
    scores = (errors - np.nanmean(errors, axis=0)) / np.nanstd(errors, axis=0)
    asked, scores = 1.0 * ~np.isnan(scores), np.nan_to_num(scores)
    return (scores.T @ scores / (asked.T @ asked))[np.triu_indices(errors.shape[1], 1)].mean()


@pytest.mark.parametrize(
    ("missing", "n_readers", "mean_phi"),
    [(0, 6, pairwise_phi), (0.3, 6, pairwise_phi), (0.85, 12, overall_phi)],
)
def test_kish_matches_the_plain_formula_and_its_jackknife(missing, n_readers, mean_phi):
    errors = rasch_errors(np.random.default_rng(0), 500, [0] * n_readers, slopes=3, missing=missing)
    result = ct.kish_n_eff(errors, rng=0)
    assert result.estimate == pytest.approx(n_readers / (1 + (n_readers - 1) * mean_phi(errors)))
    spread = np.sqrt(499) * np.std([mean_phi(np.delete(errors, t, 0)) for t in range(500)])
    width = (n_readers / result.conf_low - n_readers / result.conf_high) / (n_readers - 1)
    assert width == pytest.approx(2 * 1.96 * spread, rel=0.1)


def test_a_sparse_crowd_has_the_correlation_of_the_full_table():
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 1000, [-2.5] * 100)
    thinned = np.where(rng.random(errors.shape) < 0.92, np.nan, errors)
    assert ct.kish_n_eff(thinned, rng=0).mean_phi == pytest.approx(pairwise_phi(errors), abs=0.04)


def test_kish_of_twins_is_one_with_no_false_certainty():
    with pytest.warns(ct.UndefinedWarning, match="no interval"):
        result = ct.kish_n_eff([[0, 0, 0], [1, 1, 1], [0, 0, 0]] * 20, rng=0)
    assert result.estimate == pytest.approx(1) and np.isnan(result.conf_low)


def test_rare_errors_draw_a_warning():
    with pytest.warns(ct.ReliabilityWarning, match="fewer than 10 errors"):
        ct.kish_n_eff(rasch_errors(np.random.default_rng(0), 100, [-3.2] * 5), rng=0)
