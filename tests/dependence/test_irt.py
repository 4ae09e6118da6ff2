import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import corrtom as ct
from corrtom._dependence import irt, irt_likelihood
from corrtom._tables.matrix import Answers
from tests.helpers import rasch_errors

GRID, STEP = np.linspace(-8, 8, 321, retstep=True)


def fine_terms(errors, intercepts, slopes):
    logits = np.asarray(intercepts)[:, None] + np.asarray(slopes).reshape(-1, 1) * GRID
    at_node = (errors == 1) @ special.log_expit(logits) + (errors == 0) @ special.log_expit(-logits)
    return at_node + stats.norm.logpdf(GRID) + np.log(STEP)


def fine_likelihood(errors, intercepts, slopes):
    return special.logsumexp(fine_terms(errors, intercepts, slopes), axis=1).sum()


@pytest.mark.parametrize(
    ("name", "rasch", "variance", "two", "slopes"),
    [
        ("lsat6", -2466.9376, 0.5702, -2466.6534, [0.8257, 0.7227, 0.8909, 0.6884, 0.6569]),
        ("lsat7", -2664.9009, 1.0227, -2658.8051, [0.9875, 1.0808, 1.7075, 0.7650, 0.7357]),
    ],
)
def test_fits_match_r(data, name, rasch, variance, two, slopes):
    table = ct.read_errors(data / "irt" / f"{name}.csv", values="correct")
    one_slope, own_slopes = ct.fit_rasch(table), ct.fit_2pl(table)
    assert one_slope.log_likelihood == pytest.approx(rasch, abs=1e-4)
    assert one_slope.readers.slope[0] ** 2 == pytest.approx(variance, abs=1e-4)
    assert own_slopes.log_likelihood == pytest.approx(two, abs=1e-4)
    assert own_slopes.readers.slope.tolist() == pytest.approx(slopes, abs=1e-4)


@pytest.mark.parametrize("fit", [ct.fit_rasch, ct.fit_2pl])
@pytest.mark.parametrize(("n_readers", "missing"), [(8, 0), (60, 0), (40, 0.8)])
def test_steep_fits_agree_with_a_fine_grid(fit, n_readers, missing):
    intercepts = np.linspace(-4, 2, n_readers)
    errors = rasch_errors(np.random.default_rng(0), 1500, intercepts, slopes=5, missing=missing)
    errors = errors[~np.isnan(errors).all(axis=1)]
    result = fit(errors)
    found = result.readers.sort_values("reader")
    terms = fine_terms(errors, found.intercept, found.slope)
    assert result.converged
    assert result.log_likelihood == pytest.approx(special.logsumexp(terms, axis=1).sum(), abs=0.01)
    assert result.log_likelihood > fine_likelihood(errors, intercepts, 5)
    means = special.softmax(terms, axis=1) @ GRID
    assert result.targets.difficulty.to_numpy() == pytest.approx(means, abs=2e-3)


@pytest.mark.parametrize(("fit", "n_slopes"), [(ct.fit_rasch, 1), (ct.fit_2pl, 4)])
def test_standard_errors_match_a_numerical_hessian(fit, n_slopes):
    errors = rasch_errors(np.random.default_rng(0), 300, [-1, -0.5, 0, 1], missing=0.1)
    readers = fit(errors).readers

    def gradient(x):
        return optimize.approx_fprime(x, lambda y: fine_likelihood(errors, y[:4], y[4:]), 1e-4)

    best = np.r_[readers.intercept, readers.slope[:n_slopes]]
    expected = np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(best, gradient, 1e-4))))
    found = np.r_[readers.intercept_se, readers.slope_se[:n_slopes]]
    assert found == pytest.approx(expected, rel=5e-3)


def test_copies_in_a_cluster_add_no_precision():
    errors = rasch_errors(np.random.default_rng(0), 600, [-1, -0.5, 0, 1])
    copied = ct.from_wide(
        np.repeat(errors, 4, axis=0), values="error", cluster=np.arange(2400) // 4
    )
    once, again = ct.fit_rasch(errors).readers, ct.fit_rasch(copied).readers
    assert again.intercept_se.to_numpy() == pytest.approx(once.intercept_se, rel=0.05)


def test_unnamed_samples_share_their_models_parameters():
    errors = rasch_errors(np.random.default_rng(0), 300, [-1, -1, -1, 1, 1, 1])
    frame = pd.DataFrame(
        {"target": np.repeat(range(300), 6), "model": [*"aaabbb"] * 300, "error": errors.ravel()}
    )
    result = ct.fit_2pl(ct.as_errors(frame, target="target", model="model"))
    each = result.readers.loc[[0, 0, 0, 1, 1, 1]]
    assert result.readers.reader.tolist() == ["a", "b"]
    assert result.log_likelihood == pytest.approx(
        fine_likelihood(errors, each.intercept, each.slope)
    )


@pytest.mark.parametrize(
    ("column", "flag", "message"),
    [
        (lambda errors: 0, "no variation", "never wrong"),
        (lambda errors: errors[:, 0], "twin", "identical errors"),
        (lambda errors: errors.sum(axis=1) * (np.arange(500) < 40) == 4, "few errors", "prior"),
    ],
)
def test_extreme_readers_are_flagged_and_finite(column, flag, message):
    errors = rasch_errors(np.random.default_rng(0), 500, [-1, -0.5, 0, 1, 0])
    errors[:, 4] = column(errors[:, :4])
    with pytest.warns(ct.ReliabilityWarning) as caught:
        result = ct.fit_2pl(errors)
    assert any(message in str(warning.message) for warning in caught)
    assert result.converged and result.readers.flag[4] == flag
    assert np.isfinite(result.readers[["intercept", "slope"]]).all(axis=None)


def test_an_exam_with_perfect_scores_keeps_its_slope():
    rng = np.random.default_rng(0)
    difficulty = stats.zscore(rng.normal(size=(21, 1)))
    errors = rng.random((21, 2000)) < special.expit(rng.normal(-1, 1.2, 2000) + 0.83 * difficulty)
    with pytest.warns(ct.ReliabilityWarning, match="never wrong"):
        result = ct.fit_rasch(1 * errors)
    assert result.converged and result.readers.slope[0] == pytest.approx(0.83, abs=0.06)
    # So many readers fix each difficulty; what is uncertain is the spread of 21 of them.
    assert result.readers.slope_se[0] == pytest.approx(0.83 / np.sqrt(2 * 21), rel=0.1)
    assert result.targets.difficulty_se.min() > 1 / np.sqrt(21)


def test_few_answers_a_reader_are_said_to_bias_the_slope():
    errors = rasch_errors(np.random.default_rng(0), 1000, [0] * 500, missing=0.99)
    with pytest.warns(ct.ReliabilityWarning) as caught:
        ct.fit_rasch(errors)
    assert any("too steep" in str(warning.message) for warning in caught)


def test_a_fit_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(irt_likelihood, "MAX_ROUNDS", 1)
    with pytest.warns(ct.ReliabilityWarning, match="did not converge"):
        assert not ct.fit_rasch(rasch_errors(np.random.default_rng(0), 300, [0, 1, 2])).converged


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (ct.from_counts([1, 2], [3, 3]), "counts"),
        ([[0, 1], [1, 0]], "3 readers"),
        ([[0] * 4], "3 re"),
    ],
)
def test_tables_that_cannot_be_fitted_are_refused(errors, message):
    with pytest.raises(ct.InputError, match=message):
        ct.fit_2pl(errors)


def test_few_clusters_widen_standard_errors_as_students_t_does():
    effects = np.tile([[1.0, 1.0], [-1.0, -1.0]], (8, 1)) / 16
    margins = stats.t.ppf(0.975, [15, 3]) * stats.sem(16 * effects)
    assert 1.96 * irt._sandwich_errors(effects, 1) == pytest.approx(margins, rel=1e-4)


@pytest.mark.parametrize("missing", [0, 0.4])
def test_plain_and_compiled_sums_agree(monkeypatch, missing):
    errors = rasch_errors(np.random.default_rng(0), 200, np.linspace(-2, 1, 6), missing=missing)
    errors[:, 0] = 0  # a reader who is credited with part of an error
    answers = Answers.of_readers(ct.from_wide(errors, values="error"), "a test")
    fit, found = irt_likelihood.Likelihood(answers, False).maximum(), []
    for most in np.inf, 0:
        monkeypatch.setattr(irt_likelihood, "_MOST_PLAIN_WORK", most)
        likelihood = irt_likelihood.Likelihood(answers, False)
        scores = fit.scores(answers, likelihood.pools, np.arange(200) % 7)
        found.append(
            [
                likelihood.value(fit),
                *likelihood.difficulties(fit),
                likelihood.information(fit),
                scores,
            ]
        )
    for plain, compiled in zip(*found, strict=True):
        np.testing.assert_allclose(plain, compiled, rtol=1e-5, atol=1e-5)
