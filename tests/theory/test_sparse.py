"""Sparse benefits and laws against their arrays, and at sizes that only they reach."""

import itertools
import json
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from corrtom._theory import cliques, ranges
from tests.helpers import one_line
from tests.theory.strategies import flags, rate, rates_up_to, seeds

GRID = [0.2, 0.55, 0.9]
few = settings(max_examples=12)


@contextmanager
def forced(clique=8):
    """Only four beliefs fit in one programme, so that small tasks take the paths of large ones."""
    with (
        mock.patch.multiple(ranges, BLOCK=4, fits=lambda size, *_: size <= 4),
        mock.patch.object(cliques, "WIDEST_CLIQUE", clique),
    ):
        yield


def ring(n, size=3):
    return [[(i + j) % n for j in range(size)] for i in range(n)]


def both_forms(rng, n):
    """Random units as a sparse benefit, and as an array made by a plain loop."""
    units = [rng.choice(n, size, replace=False) for size in rng.choice([1, 2, 3, 3, 4, 5], 5)]
    losses = [np.append(0, rng.uniform(0.25, 1, len(unit))) for unit in units]
    with mock.patch("corrtom._theory.benefits.MAX_BELIEFS", 0):
        sparse = ct.unit_benefit(units, loss=losses, n_beliefs=n)
    lost = [loss[flags(n)[:, unit].sum(axis=1)] for unit, loss in zip(units, losses, strict=True)]
    return sparse, 1 - np.sum(lost, axis=0)


def some_law(rng, n, kind):
    with mock.patch("corrtom._theory.laws.MAX_BELIEFS", 0), forced():
        if kind == "independent":
            return ct.independent_law(rng.uniform(0.05, 0.6, n))
        if kind == "shared":
            return ct.shared_law(rng.uniform(0.05, 0.6), rng.integers(0, 5, n))
        chain = ct.as_benefit({(i, i + 1, (i + 2) % n): rng.normal() for i in range(n - 1)}, n)
        return ct.benefit_bounds(chain, ct.independent_law(rng.uniform(0.2, 0.6, n)), 1).lower_law


laws = st.sampled_from(["independent", "shared", "tree"])


@few
@given(seeds, st.integers(5, 8))
def test_terms_values_and_shape_are_those_of_the_array(rng, n):
    sparse, dense = both_forms(rng, n)
    assert np.asarray(sparse) == pytest.approx(dense) and sparse(flags(n)) == pytest.approx(dense)
    terms, expected = ct.mobius(sparse), ct.mobius(dense)
    assert {sum(1 << p for p in s): x for s, x in terms.items()} == pytest.approx(
        {s: x for s, x in enumerate(expected) if abs(x) > 1e-9}
    )
    for form in sparse, ct.as_benefit(terms, n):
        found, wanted = ct.tidy(ct.modularity(form)), ct.tidy(ct.modularity(dense))
        assert list(found.estimate) == pytest.approx(list(wanted.estimate))
        for a, b, others, change in found.itertuples(index=False):
            x, p, q = sum(1 << i for i in others), 1 << a, 1 << b
            assert dense[x | p | q] - dense[x | p] - dense[x | q] + dense[x] == pytest.approx(
                change
            )


@settings(max_examples=16)
@given(seeds, st.integers(6, 8), st.integers(1, 3), st.sampled_from([3, 8]))
def test_theorem_2_agrees_with_the_array(rng, n, order, clique):
    sparse, dense = both_forms(rng, n)
    with forced(clique):
        found = ct.thm2_check(sparse, order, accuracies=GRID, tolerance=0)
    wanted = ct.thm2_check(dense, order, accuracies=GRID, tolerance=0)
    assert (found.certifiable, found.degree) == (wanted.certifiable, wanted.degree)
    assert found.threshold == pytest.approx(wanted.threshold)
    assert found.exact or order > 1 or clique == 3
    a, b = found.curve, wanted.curve
    ascending = [a.lower, b.lower, a.inner_lower, a.inner_upper, b.upper, a.upper]
    assert np.diff(ascending, axis=0).min() > -1e-6
    if found.exact:
        assert a.to_numpy() == pytest.approx(b.to_numpy(), abs=1e-6)
    if not found.certifiable:
        lows = found.window_low, wanted.window_low, found.inner_window_low
        highs = found.inner_window_high, wanted.window_high, found.window_high
        assert np.diff([*lows, found.witness.accuracy, *highs]).min() > -1e-6
        assert_is_witness(found.witness, dense, order)


def assert_is_witness(witness, dense, order):
    harmful, beneficial = np.asarray(witness.harmful), np.asarray(witness.beneficial)
    for law in harmful, beneficial:
        rates = rates_up_to(law, order)
        assert law.min() >= 0
        assert rates == pytest.approx(
            {s: (1 - witness.accuracy) ** len(s) for s in rates}, abs=1e-9
        )
    assert harmful @ dense == pytest.approx(witness.harmful_benefit) and harmful @ dense < 0
    assert (
        beneficial @ dense == pytest.approx(witness.beneficial_benefit) and beneficial @ dense > 0
    )


@settings(max_examples=24)
@given(seeds, st.integers(6, 8), st.integers(1, 2), laws, st.sampled_from([3, 8]))
def test_bounds_and_theorem_1_agree_with_the_arrays(rng, n, order, kind, clique):
    (sparse, dense), law = both_forms(rng, n), some_law(rng, n, kind)
    array = np.asarray(law)
    with forced(clique):
        found = ct.benefit_bounds(sparse, law, order)
    wanted = ct.benefit_bounds(dense, array, order)
    lows = found.lower, wanted.lower, found.inner_lower
    highs = found.inner_upper, wanted.upper, found.upper
    assert np.diff([*lows, dense @ array, *highs]).min() > -1e-6
    assert not found.exact or (np.ptp(lows) < 1e-6 and np.ptp(highs) < 1e-6)
    for reached, benefit in (
        (found.lower_law, found.inner_lower),
        (found.upper_law, found.inner_upper),
    ):
        assert np.asarray(reached) @ dense == pytest.approx(benefit, abs=1e-7)
        same = pytest.approx(rates_up_to(array, order), abs=1e-8)
        assert rates_up_to(np.asarray(reached), order) == same
    alone = np.where(flags(n), law.error_rates, 1 - law.error_rates).prod(axis=1)
    assert ct.thm1_check(sparse, law).estimate == pytest.approx(dense @ (array - alone), abs=1e-9)


@few
@given(seeds, st.integers(5, 8), laws)
def test_a_sparse_law_has_the_rates_and_samples_of_its_array(rng, n, kind):
    law = some_law(rng, n, kind)
    array, wrong = np.asarray(law), law.sample(20_000, rng=rng)
    for size in range(n + 1):
        beliefs = rng.choice(n, size, replace=False)
        assert law.rate(beliefs) == pytest.approx(rate(array, beliefs), abs=1e-12)
    seen = np.bincount(wrong @ 2 ** np.arange(n), minlength=2**n) / len(wrong)
    assert wrong.dtype == bool and not seen[array < 1e-12].any()
    assert np.abs(seen - array).max() < 5 * 0.5 / np.sqrt(len(wrong))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("clique", [3, 8])
def test_a_tables_range_holds_that_of_its_law_and_closes_on_it(order, clique):
    rng = np.random.default_rng(order)
    sparse, dense = both_forms(rng, 12)
    errors = rng.random((40_000, 12)) < rng.beta(2, 6, (40_000, 1))
    with forced(clique):
        found = ct.benefit_bounds(sparse, errors, order, rng=0)
        outer = ct.benefit_bounds(sparse, ct.empirical_law(errors), order)
    assert found.estimate == pytest.approx(dense @ ct.empirical_law(errors))
    assert found.estimate == pytest.approx(ct.expected_benefit(sparse, errors))
    assert 0 < outer.lower - found.lower < 0.25 and 0 < found.upper - outer.upper < 0.25


LARGE = {
    "ring": (ct.unit_benefit(ring(30), fails="majority", weights=0.1), 3),
    "one life": (
        ct.unit_benefit([range(24), *ring(24)[::3]], fails=["any"] + ["all"] * 8, weights=0.4),
        24,
    ),
    "long term": (ct.as_benefit({(): 1, tuple(range(40)): -2}, 50), 40),
}


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", LARGE)
def test_sampling_confirms_the_witness_of_a_large_task(name, order):
    benefit, degree = LARGE[name]
    result = ct.thm2_check(benefit, order, accuracies=[])
    assert (result.certifiable, result.degree) == (False, degree)
    q, n = 1 - result.witness.accuracy, 20_000
    for law, sign in (result.witness.harmful, -1), (result.witness.beneficial, 1):
        wrong = law.sample(n, rng=0)
        values, pairs = benefit(wrong), wrong.T.astype(float) @ wrong / n
        assert sign * values.mean() > 4 * values.std() / np.sqrt(n)
        assert np.abs(np.diag(pairs) - q).max() < 0.02
        assert order == 1 or np.abs(pairs[np.triu_indices_from(pairs, 1)] - q**2).max() < 0.02
    assert ("no module" in one_line(result) or "none can pass" in one_line(result)) != result.exact
    assert (
        len(json.loads(result.to_json())["witness"]["harmful"]["error_rates"]) == benefit.n_beliefs
    )


def test_a_sparse_witness_lists_each_units_number_wrong():
    witness = ct.thm2_check(LARGE["ring"][0], accuracies=[]).witness
    rows = ct.tidy(witness)
    lost = rows[rows.wrong.str.match("[23] of")][["harmful", "beneficial"]].sum()
    benefits = witness.harmful_benefit, witness.beneficial_benefit
    assert list(1 - 0.1 * lost) == pytest.approx(benefits)


def test_a_ring_of_99_has_frechets_curve():
    result = ct.thm2_check(ct.unit_benefit(ring(99), fails="all", weights=3 / 99), accuracies=GRID)
    q = 1 - np.array(GRID)
    assert result.exact and list(result.curve.lower) == pytest.approx(1 - 3 * q)
    assert list(result.curve.upper) == pytest.approx(1 - 3 * np.maximum(3 * q - 2, 0))


def test_an_array_past_the_limit_is_solved_through_its_terms():
    graph = ct.unit_benefit(ring(20, 2), fails="all", weights=0.15)
    assert ct.thm2_check(graph, 2).certifiable
    result = ct.thm2_check(graph, 1, accuracies=GRID)
    assert result.exact and (result.window_low, result.window_high) == pytest.approx((1 / 3, 2 / 3))


def test_at_the_dense_limit_no_programme_is_larger_than_the_terms_need():
    halves = ct.unit_benefit([range(7), range(7, 14)], fails="majority")
    with mock.patch.object(ranges, "Solver", wraps=ranges.Solver) as solver:
        assert ct.thm2_check(ct.unit_benefit(ring(14, 4), fails="all"), 4).certifiable
        assert not solver.called
        assert ct.thm2_check(halves, 4, accuracies=[0.9]).exact
    assert {len(call.args[0].values) for call in solver.call_args_list} == {2**7}


def test_the_inner_range_reaches_errors_that_all_share():
    graph = dict.fromkeys(itertools.combinations(range(24), 2), -3 / 276)
    result = ct.thm2_check(ct.as_benefit({(): 1} | graph, 24), accuracies=GRID)
    assert not result.exact
    assert list(result.curve.inner_lower) == pytest.approx(1 - 3 * (1 - np.array(GRID)))


def test_terms_too_small_for_a_float_still_give_a_large_unit_its_degree():
    values = 1 - 2 * np.exp(np.arange(-200, 1) / 3)
    result = ct.thm2_check(ct.count_benefit(values), 2, accuracies=[])
    assert np.all(values[: result.degree + 1] == 1) and not result.certifiable


@pytest.mark.parametrize("order", [1, 2])
def test_an_array_with_every_term_is_bounded_where_it_cannot_be_solved(order):
    dense = both_forms(np.random.default_rng(0), 7)[1] - np.random.default_rng(1).random(128) / 9
    with forced(3), mock.patch("corrtom._theory.sparse_benefits._FEW_TERMS", 20):
        found = ct.thm2_check(dense, order, accuracies=GRID)
    a, b = found.curve, ct.thm2_check(dense, order, accuracies=GRID).curve
    ascending = [a.lower, b.lower, a.inner_lower, a.inner_upper, b.upper, a.upper]
    assert not found.exact and np.diff(ascending, axis=0).min() > -1e-6
    assert_is_witness(found.witness, dense, order)


def test_terms_that_cancel_between_units_do_not_count():
    # Losing all of three, and any of them, have opposite triples; the rest is of degree 2.
    units = [[0, 1, 2], [0, 1, 2, 3], [1, 2, 3], [0, 2, 3], [0, 1, 3], [28, 29]]
    cubes = [0, 0, 0, 1, 4]
    loss = [[0, 1, 2, 2], cubes, [0, 1, 2, 2], [0, 1, 2, 2], [0, 1, 2, 2], [0, 0, 1]]
    assert ct.thm2_check(ct.unit_benefit(units, loss=loss), 2, tolerance=0).degree == 2


def test_an_open_question_is_not_called_two_sided():
    benefit, law = LARGE["ring"][0], ct.independent_law([0.335] * 30)
    bounds = ct.benefit_bounds(benefit, law, 2)
    assert bounds.lower < 0 < bounds.inner_lower and bounds.verdict == "undecided"
    assert "left open" in one_line(bounds) and "Some modules" not in one_line(bounds)


def test_a_pair_in_many_units_is_settled_by_proposition_2_or_refused():
    units = [[0, 1, p] for p in range(2, 30)]
    assert ct.modularity(ct.unit_benefit(units, fails="all")).kind == "submodular"
    # The pair overlaps in one pattern of 2^28, and no other pair does in any.
    terms = {(0, 1): -13.5} | {(0, 1, p): (-1) ** p for p in range(2, 30)}
    terms |= dict.fromkeys(itertools.product([0, 1], range(2, 30)), -1)
    with pytest.raises(ct.InputError, match="do not settle"):
        ct.modularity(ct.as_benefit(terms, 30))


def test_theorem_1_on_thirty_beliefs():
    benefit = ct.unit_benefit(ring(30), fails="all", weights=0.1)
    result = ct.thm1_check(benefit, ct.shared_law(0.2, np.arange(30) // 3))
    # Ten triples lie in one block, and twenty in two.
    assert result.estimate == pytest.approx(3 * 0.2**3 - 0.2 - 2 * 0.2**2)
    assert result.premises_hold and result.conclusion_holds


def test_corollary_1_on_thirty_beliefs():
    benefit = ct.unit_benefit(ring(30)[::3], fails="all", weights=0.8)
    result = ct.cor1_check(benefit, lambda a: ct.shared_law(1 - a, np.arange(30) // 3))
    assert result.premises_hold and result.approves_harm[0] == pytest.approx((0.5, 0.875))


def test_the_picture_shows_both_ranges():
    result = ct.thm2_check(LARGE["one life"][0], accuracies=GRID)
    drawn = {line.get_label(): list(line.get_ydata()) for line in ct.plot(result).lines}
    assert drawn["the worst module found"] == list(result.curve.inner_lower)
    assert drawn["no module is outside"] == list(result.curve.upper)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.as_benefit({(0, 5): 1}, 5), "n_beliefs must be a whole number from 6"),
        (lambda: ct.as_benefit({(0, 1): 1, (1, 0): 2}, 5), "twice"),
        (lambda: ct.as_benefit({(0,): np.nan}, 5), "finite"),
        (lambda: ct.as_benefit({("a",): 1}, 5), "A position in terms"),
        (lambda: ct.thm2_check({(): 1}), "as_benefit"),
        (lambda: ct.unit_benefit([range(501)], fails="any"), "from 0 to 500"),
        (lambda: ct.mobius(LARGE["one life"][0]), "too many to list"),
        (lambda: np.asarray(LARGE["ring"][0]), "limit is 22"),
        (lambda: LARGE["ring"][0]([0.5] * 30), "0 or 1"),
        (lambda: ct.independent_law([0.1] * 30).rate([30]), "from 0 to 29"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ct.InputError, match=message):
        call()
