import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corrtom as ct
from tests.theory.strategies import flags, seeds, sizes, unit_task


@given(seeds, sizes)
def test_mobius_is_the_alternating_sum_over_subsets(rng, n):
    benefit = rng.normal(size=2**n)
    expected = [
        sum((-1) ** (s ^ x).bit_count() * benefit[x] for x in range(2**n) if x & s == x)
        for s in range(2**n)
    ]
    assert ct.mobius(benefit) == pytest.approx(expected)
    assert ct.mobius(expected, inverse=True) == pytest.approx(benefit)


@given(seeds, sizes)
def test_proposition_2_concave_losses_overlap_and_convex_ones_compound(rng, n):
    for shape, sign, kind in ("concave", 1, "supermodular"), ("convex", -1, "submodular"):
        b = unit_task(rng, n, shape)
        pairs = itertools.product(range(2**n), repeat=2)
        assert min(sign * (b[x | y] + b[x & y] - b[x] - b[y]) for x, y in pairs) > -1e-12
        assert ct.modularity(b).kind == kind


def test_proposition_2_fails_for_a_loss_that_is_neither():
    benefit = ct.unit_benefit([[0, 1, 2]], fails=2)
    result = ct.modularity(benefit)
    assert result.kind == "neither"
    for found, sign in (result.overlapping, 1), (result.compounding, -1):
        x, (p, q) = sum(1 << b for b in found.given), (1 << b for b in found.pair)
        assert benefit[x | p | q] - benefit[x | p] - benefit[x | q] + benefit[x] == sign


@pytest.mark.parametrize(("fails", "k"), [("any", 1), ("majority", 2), ("all", 3), (2, 2)])
def test_a_unit_is_lost_with_enough_wrong_beliefs(fails, k):
    expected = ct.as_benefit(lambda wrong: 2 - 3 * (wrong[[0, 2, 3]].sum() >= k), 4)
    assert np.array_equal(ct.unit_benefit([[0, 2, 3]], fails=fails, weights=3, base=2), expected)


@given(st.lists(st.integers(-3, 3), min_size=3, max_size=7))
def test_a_count_benefit_has_the_shape_of_its_array(values):
    counted = ct.count_benefit(values)
    array = np.array(values)[flags(len(values) - 1).sum(axis=1)]
    assert np.array_equal(counted, array)
    assert ct.modularity(counted).kind == ct.modularity(array).kind


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.mobius([1, 2, 3]), r"2\^P entries"),
        (lambda: ct.mobius([1, np.nan]), "entry 1 is nan"),
        (lambda: ct.mobius(["a", "b"]), "numbers only"),
        (lambda: ct.as_benefit(sum, 40), "limit is 22"),
        (lambda: ct.unit_benefit([[0, 10**9]], fails="any"), "from 0 to 1,999"),
        (lambda: ct.unit_benefit([[0, 1]], fails=3), "from 1 to 2"),
        (lambda: ct.unit_benefit([[0, 0]], fails=1), "twice"),
        (lambda: ct.unit_benefit([[0, 1]]), "exactly one of"),
        (lambda: ct.unit_benefit([[0, 1]], loss=[0, 1]), "needs 3 losses"),
        (lambda: ct.count_benefit([1]), "P from 1 to 500"),
    ],
)
def test_bad_benefits_are_refused(call, message):
    with pytest.raises(ct.InputError, match=message):
        call()
