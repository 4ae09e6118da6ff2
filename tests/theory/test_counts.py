"""The count versions of the theory against the general ones, and at sizes that only they reach."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import corrtom as ct
from tests.theory.strategies import flags, seeds

up_to_ten = st.integers(2, 10)
kinds = st.sampled_from(["any", "mixture", "ends", "sparse"])


def probabilities(rng, n, kind):
    weights = {
        "any": rng.random(n + 1),
        "mixture": stats.binom.pmf(np.arange(n + 1)[:, None], n, rng.random(3)).sum(axis=1),
        "ends": np.isin(np.arange(n + 1), [0, n]) * rng.random(n + 1),
        "sparse": np.append(1, rng.integers(2, size=n)),
    }[kind]
    return weights / weights.sum()


def by_pattern(values, chances):
    load = flags(len(values) - 1).sum(axis=1)
    return values[load], (chances / np.bincount(load))[load]


def losses(rng, n):
    """Concave, convex or neither; from 1 down to -1."""
    steps = [np.sort, lambda x: -np.sort(-x), np.asarray][rng.integers(3)](rng.random(n) + 0.01)
    return 1 - 2 * np.cumsum([0, *steps]) / steps.sum()


@settings(max_examples=25)
@given(seeds, up_to_ten, kinds)
def test_expectation_and_theorem_1_equal_the_general_ones(rng, n, kind):
    values, chances = losses(rng, n), probabilities(rng, n, kind)
    counted, full = (ct.count_benefit(values), ct.count_law(chances)), by_pattern(values, chances)
    assert ct.expected_benefit(*counted) == pytest.approx(full[0] @ full[1])
    assert ct.is_mtp2(counted[1]) == ct.is_mtp2(full[1])
    found, expected = (ct.glance(ct.thm1_check(*pair)).iloc[0] for pair in (counted, full))
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-12, nan_ok=True)


@settings(max_examples=25)
@given(seeds, st.integers(2, 8), kinds, st.integers(1, 2))
def test_the_bounds_equal_the_general_ones(rng, n, kind, order):
    values, chances = rng.normal(size=n + 1), probabilities(rng, n, kind)
    counted = ct.benefit_bounds(ct.count_benefit(values), ct.count_law(chances), order)
    full = ct.benefit_bounds(*by_pattern(values, chances), order)
    assert (counted.lower, counted.upper) == pytest.approx((full.lower, full.upper), abs=1e-5)


def partly_shared(n, share, accuracy):
    ends = np.zeros(n + 1)
    ends[[0, -1]] = accuracy, 1 - accuracy
    return share * ends + (1 - share) * stats.binom.pmf(np.arange(n + 1), n, 1 - accuracy)


@settings(max_examples=2)
@given(seeds, up_to_ten)
def test_corollary_1_equals_the_general_one(rng, n):
    values, share = losses(rng, n), rng.random()
    counted = ct.cor1_check(
        ct.count_benefit(values), lambda a: ct.count_law(partly_shared(n, share, a))
    )
    full = ct.cor1_check(
        by_pattern(values, values)[0], lambda a: by_pattern(values, partly_shared(n, share, a))[1]
    )
    found, expected = (ct.glance(result).iloc[0].to_dict() for result in (counted, full))
    assert found == pytest.approx(expected)
    pd.testing.assert_frame_equal(ct.tidy(counted), ct.tidy(full))


def test_101_beliefs_give_the_closed_forms():
    load = np.arange(102)
    vote, law = (
        ct.count_benefit(np.where(load < 51, 1, -1)),
        ct.count_law(partly_shared(101, 0, 0.7)),
    )
    assert ct.expected_benefit(vote, law) == pytest.approx(1 - 2 * stats.binom.sf(50, 101, 0.3))
    # Markov's and Cantelli's inequalities; the second is not quite sharp on whole numbers.
    assert ct.benefit_bounds(vote, law, 1).lower == pytest.approx(1 - 2 * 30.3 / 51)
    assert 0 <= ct.benefit_bounds(vote, law).lower - (1 - 2 * 21.21 / (21.21 + 20.7**2)) < 1e-3

    squares = ct.count_benefit(1 - 4 * (load / 101) ** 2)
    check = ct.thm1_check(squares, ct.count_law(partly_shared(101, 1, 0.7)))
    assert check.premises_hold and check.estimate == pytest.approx(-4 * 0.21 * 100 / 101)
    rule = ct.cor1_check(squares, lambda a: ct.count_law(partly_shared(101, 1, a)))
    independent = 1 - np.roots([100, 1, -101 / 4]).max()
    assert rule.approves_harm[0] == pytest.approx((independent, 0.75))


@pytest.mark.parametrize("n", [101, 500])
def test_chances_too_small_for_a_float_do_not_hide_association(n):
    assert ct.is_associated(ct.count_law(stats.binom.pmf(range(n + 1), n, 1e-5)))
    assert not ct.is_associated(ct.count_law(stats.hypergeom.pmf(range(n + 1), 2 * n, n, n)))


@pytest.mark.parametrize("check", [ct.expected_benefit, ct.benefit_bounds, ct.thm1_check])
@pytest.mark.parametrize("n", [3, 25])
def test_a_count_benefit_with_a_plain_law_points_to_count_law(check, n):
    with pytest.raises(ct.InputError, match="count_law"):
        check(ct.count_benefit(range(n + 2)), np.full(n + 2, 1 / (n + 2)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1], "P from 1 to 500"),
        ([3, 1], "sums to 4"),
        ([1.5, -0.5], "negative"),
        (pd.Series([1, 1, 0, 3]).value_counts(normalize=True), "reindex"),
    ],
)
def test_a_bad_count_law_is_refused(given, message):
    with pytest.raises(ct.InputError, match=message):
        ct.count_law(given)
