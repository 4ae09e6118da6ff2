import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from corrtom._theory import programme
from tests.theory.strategies import rate, rates_up_to, seeds, sizes, task_of_degree
from validation import reference_thm2


def assert_is_witness(witness, benefit, order):
    laws = np.asarray(witness.harmful), np.asarray(witness.beneficial)
    for law in laws:
        assert law.min() >= 0
        for beliefs, found in rates_up_to(law, order).items():
            assert found == pytest.approx((1 - witness.accuracy) ** len(beliefs), abs=1e-12)
    assert math.fsum(laws[0] * benefit) < 0 < math.fsum(laws[1] * benefit)


@given(seeds, sizes, st.data())
def test_theorem_2(rng, n, data):
    degree, order = (data.draw(st.integers(1, n)) for _ in range(2))
    benefit = task_of_degree(rng, n, degree)
    result = ct.thm2_check(benefit, order, accuracies=[0.1, 0.5, 0.9])
    assert (result.degree, result.certifiable) == (degree, degree <= order)
    if degree > order:
        assert_is_witness(result.witness, benefit, order)
        assert result.window_low < result.witness.accuracy < result.window_high
    else:
        assert result.witness is None
        assert reference_thm2.curves(benefit, order, [0.5])[0] == pytest.approx(
            [result.curve.lower[1]] * 2, abs=1e-6
        )


def test_theorem_2_fails_where_acting_never_hurts():
    benefit = np.array([3.0, 3, 3, 1])
    assert ct.mobius(benefit)[3] != 0
    assert reference_thm2.curves(benefit, 1, np.linspace(0, 1, 5)).min() > 0
    with pytest.raises(ct.InputError, match="below zero with all"):
        ct.thm2_check(benefit)


@pytest.mark.parametrize(("n", "order"), [(6, 1), (6, 2), (6, 3), (9, 1), (9, 2)])
def test_curves_and_window_match_the_plain_programme(n, order):
    benefit = task_of_degree(np.random.default_rng(order), n, 5)
    result = ct.thm2_check(benefit, order, accuracies=[0.9, 0, 0.3, 1, 0.6])
    expected = reference_thm2.curves(benefit, order, result.curve.accuracy)
    assert result.curve[["lower", "upper"]].to_numpy() == pytest.approx(expected, abs=1e-6)
    ends = reference_thm2.curves(benefit, order, [result.window_high, result.window_low])
    assert np.diag(ends) == pytest.approx([0, 0], abs=1e-5)
    assert_is_witness(result.witness, benefit, order)


def test_the_interior_point_method_matches_the_plain_programme(monkeypatch):
    monkeypatch.setattr(programme, "_MOST_RATES_FOR_SIMPLEX", 0)
    monkeypatch.setattr(programme, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(programme, "_Highs", None)  # so that there is nothing to fall back on
    benefit = task_of_degree(np.random.default_rng(0), 7, 6)
    result = ct.thm2_check(benefit, 3, accuracies=[0.02, 0.5, 0.98])
    expected = reference_thm2.curves(benefit, 3, result.curve.accuracy)
    assert result.curve[["lower", "upper"]].to_numpy() == pytest.approx(expected, abs=1e-6)
    shared = ct.benefit_bounds(benefit, ct.shared_law(0.2, [0, 0, 0, 1, 1, 2, 2]), 3)
    assert shared.upper - shared.lower == pytest.approx(0, abs=1e-6)


def test_a_window_a_millionth_wide_is_found():
    benefit = np.array([1, -0.1, -0.1, -1.2 - 4e-6])
    result = ct.thm2_check(benefit, tolerance=0)
    assert not ((result.curve.lower < 0) & (result.curve.upper > 0)).any()
    # Both are wrong between never and 1 - a of the time.
    assert result.window_low == pytest.approx(1 - 1 / 2.2, abs=1e-11)
    assert result.window_high == pytest.approx(1 - 1 / (2.2 + 4e-6), abs=1e-11)
    assert_is_witness(result.witness, benefit, 1)


@settings(max_examples=12)
@given(seeds, st.integers(3, 6), st.integers(1, 2))
def test_a_count_benefit_gives_the_curves_of_its_array(rng, n, order):
    counted = ct.count_benefit([1, *rng.normal(size=n - 1), -1])
    small, full = (
        ct.thm2_check(b, order, accuracies=[0.2, 0.7]) for b in (counted, [*np.asarray(counted)])
    )
    assert small.curve.to_numpy() == pytest.approx(full.curve.to_numpy(), abs=1e-7)
    assert_is_witness(small.witness, np.asarray(counted), order)


@pytest.mark.parametrize(("n", "order"), [(51, 1), (51, 2), (51, 8), (499, 2)])
def test_a_large_vote_has_a_witness(n, order):
    values = np.where(np.arange(n + 1) < n / 2, 1, -1)
    result = ct.thm2_check(ct.count_benefit(values), order)
    laws = result.witness.harmful.probabilities, result.witness.beneficial.probabilities
    assert laws[0] @ values < 0 < laws[1] @ values
    for law, k in [(law, k) for law in laws for k in range(order + 1)]:
        all_wrong = sum(p * math.comb(w, k) for w, p in enumerate(law)) / math.comb(n, k)
        assert all_wrong == pytest.approx((1 - result.witness.accuracy) ** k, abs=1e-9)
    if order == 1:  # Markov's inequality, which is sharp here
        assert result.window_high == pytest.approx(1 - 26 / 102)


def test_a_quadratic_count_benefit_is_certifiable_at_order_two():
    assert ct.thm2_check(ct.count_benefit(1 - (np.arange(52) / 37) ** 2), 2).degree == 2


def test_the_sweep_agrees_on_every_task():
    sweep = ct.thm2_sweep(20, rng=0)
    assert sweep.n_agree == 20
    assert 0 < sweep.n_certifiable < 20


@settings(max_examples=20)
@given(seeds, st.integers(3, 5), st.integers(1, 2))
def test_benefit_bounds_are_sharp(rng, n, order):
    benefit, law = rng.normal(size=2**n), rng.dirichlet(np.full(2**n, 0.5))
    bounds = ct.benefit_bounds(benefit, law, order)
    expected = reference_thm2.bounds(
        benefit, order, lambda s: rate(law, [p for p in range(n) if s >> p & 1])
    )
    assert (bounds.lower, bounds.upper) == pytest.approx(expected, abs=1e-5)
    assert rates_up_to(bounds.lower_law, order) == pytest.approx(rates_up_to(law, order), abs=1e-9)
    assert benefit @ bounds.upper_law == pytest.approx(bounds.upper)


def test_a_solver_that_stops_early_gives_no_verdict(monkeypatch):
    monkeypatch.setitem(programme._HIGHS_OPTIONS, "simplex_iteration_limit", 1)
    with pytest.raises(ct.SolverError, match="no verdict"):
        ct.thm2_check(task_of_degree(np.random.default_rng(0), 5, 4), 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": 0}, "from 1 to 2"),
        ({"order": 3}, "from 1 to 2"),
        ({"accuracies": [80]}, "from 0 to 1"),
        ({"benefit": range(2**40)}, "limit is 22"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ct.InputError, match=message):
        ct.thm2_check(**{"benefit": [1, 1, 1, -3], **arguments})
