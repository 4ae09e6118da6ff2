"""Theorem 1, Corollary 1 and Proposition 1."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from tests.theory.strategies import common_cause_law, flags, rate, seeds, sizes, unit_task

shapes = st.sampled_from([("concave", 1), ("convex", -1)])


def threshold(benefit):
    n = len(benefit).bit_length() - 1
    return ct.thm2_check(benefit, order=n, accuracies=[0.5], tolerance=0).threshold


@given(seeds, st.integers(2, 4), shapes)
def test_theorem_1(rng, n, shape):
    benefit, law = unit_task(rng, n, shape[0]), common_cause_law(rng, n)
    rates = np.array([rate(law, [p]) for p in range(n)])
    gain = benefit @ (law - np.where(flags(n), rates, 1 - rates).prod(axis=1))
    result = ct.thm1_check(benefit, law)
    assert shape[1] * gain > -1e-12
    assert result.estimate == pytest.approx(gain, abs=1e-12)
    assert result.premises_hold and result.conclusion_holds


def test_theorem_1_fails_for_errors_that_avoid_each_other():
    result = ct.thm1_check(ct.unit_benefit([[0, 1]], fails="all"), [0.6, 0.2, 0.2, 0])
    assert (result.premises_hold, result.conclusion_holds) == (False, False)
    assert result.estimate == pytest.approx(0.04)


def test_a_vote_has_no_direction():
    vote = ct.unit_benefit([[0, 1, 2]], fails="majority")
    low, high = (ct.thm1_check(vote, ct.shared_law(q, [0, 0, 0])) for q in (0.2, 0.8))
    assert low.estimate < 0 < high.estimate
    assert (low.premises_hold, low.conclusion_holds) == (False, None)


@settings(max_examples=6)
@given(seeds, st.integers(2, 3), shapes)
def test_corollary_1(rng, n, shape):
    benefit, share = unit_task(rng, n, shape[0]), rng.uniform(0.1, 1)

    def law(a):
        return share * ct.shared_law(1 - a, [0] * n) + (1 - share) * ct.independent_law([1 - a] * n)

    result = ct.cor1_check(benefit, law)
    assert benefit @ law(result.threshold) == pytest.approx(0, abs=1e-9)
    assert shape[1] * (result.threshold_independent - result.threshold) > 0
    assert result.premises_hold and result.conclusion_holds
    between = (tuple(sorted([result.threshold, result.threshold_independent])),)
    mistakes = result.rejects_benefit, result.approves_harm
    assert mistakes[:: shape[1]] == (between, ())


def test_corollary_1_fails_for_errors_that_avoid_each_other():
    def apart(a):
        both = max(0, 1 - 2 * a)
        return [max(0, 2 * a - 1), 1 - a - both, 1 - a - both, both]

    result = ct.cor1_check([1, 1, 1, -3], apart)
    assert (result.premises_hold, result.conclusion_holds) == (False, False)
    assert (result.threshold, result.threshold_independent) == pytest.approx((0.375, 0.5))


def test_cor1_check_refuses_a_law_at_another_accuracy():
    with pytest.raises(ct.InputError, match="every belief wrong with probability"):
        ct.cor1_check([1, 1, 1, -3], lambda a: ct.independent_law([a, a]))


def costly_task(rng, n):
    """Any benefit, monotone or not, and the charge for each pattern: none when none is wrong."""
    benefit = np.r_[1, rng.normal(size=2**n - 2), -rng.uniform(0.1, 2)]
    return benefit, np.append(0, rng.random(2**n - 1) * (rng.random(2**n - 1) < 0.6))


@settings(max_examples=20)
@given(seeds, sizes)
def test_proposition_1a_a_pure_cost_never_lowers_the_threshold(rng, n):
    benefit, cost = costly_task(rng, n)
    rises = np.diff([threshold(benefit - harm * cost) for harm in (0, 0.5, 1, 4)])
    assert np.all(rises > 0) if cost.any() else np.all(rises == 0)


def threshold_among(benefit, law_at):
    """The highest accuracy, in steps of 0.02, at which this class of errors harms."""
    return max(a for a in np.arange(50) / 50 if ct.expected_benefit(benefit, law_at(a)) < 0)


@settings(max_examples=3)
@given(seeds, st.sampled_from([3, 30]))
def test_proposition_1a_holds_for_shared_errors_and_at_any_size(rng, n):
    blocks = np.arange(n) // 3
    pairs = [tuple(sorted(rng.choice(n, 2, replace=False))) for _ in range(3)]

    def task(harm):
        return ct.as_benefit({(): 1, (0,): -1.2} | dict.fromkeys(pairs, -harm), n)

    found = [threshold_among(task(h), lambda a: ct.shared_law(1 - a, blocks)) for h in (0, 1, 4)]
    assert found[0] == 0.16 and np.all(np.diff(found) > 0)


def test_proposition_1a_fails_where_harm_also_hits_the_passive_policy():
    informed, wrong = 1.0, -1.0
    low, high = (threshold(np.array([informed, wrong]) + loss) for loss in (0, 0.5))
    assert high < low


@settings(max_examples=6)
@given(seeds, st.integers(2, 4))
def test_proposition_1b_errors_that_miss_the_costly_event_keep_their_threshold(rng, n):
    # The event needs the last belief to be wrong, and one class of errors never includes it.
    benefit = np.tile(costly_task(rng, n)[0], 2)
    cost = np.append(np.zeros(2**n), rng.uniform(0.5, 1, 2**n))
    tasks = [benefit - harm * cost for harm in (0, 3)]
    safe = [threshold_among(x, lambda a: ct.independent_law([1 - a] * n + [0])) for x in tasks]
    assert safe[0] == safe[1] and threshold(tasks[1]) > threshold(tasks[0])
