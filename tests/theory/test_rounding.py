"""Benefits that were stored with few digits."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from tests.helpers import one_line
from tests.theory.strategies import flags, seeds

STORED = {
    "float32": lambda x: x.astype(np.float32),
    "float32 as text": lambda x: x.astype(np.float32).astype(str).astype(float),
    "six decimals": lambda x: x.round(6),
    "five digits": lambda x: np.array([float(f"{value:.5g}") for value in x]),
}


def pairs(rng, n=8):
    units = [[p, (p + 1) % n] for p in range(n)]
    return ct.unit_benefit(units, fails="all", weights=rng.uniform(0.2, 0.9, n))


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
@settings(max_examples=4)
@given(seeds)
def test_the_note_names_a_tolerance_that_restores_the_verdicts(stored, rng):
    exact = pairs(rng)
    rounded = stored(exact)
    with pytest.warns(ct.ReliabilityWarning, match="it is then submodular"):
        shape = ct.modularity(rounded)
    tolerance = float(re.search(r"tolerance=(\S+):", shape.notes[0])[1])
    assert shape.kind == "neither" and 1 <= tolerance / np.abs(rounded - exact).max() < 20
    assert ct.modularity(rounded, tolerance=tolerance).kind == "submodular"
    result = ct.thm2_check(rounded, 2, tolerance=tolerance)
    assert (result.certifiable, result.degree) == (True, 2)
    assert f"at most {result.hidden:.2g}" in one_line(result)
    check = ct.thm1_check(rounded, ct.shared_law(0.2, [0] * 8), tolerance=tolerance)
    assert check.premises_hold and check.conclusion_holds


@pytest.mark.parametrize(("order", "verdict"), [(1, "still not certifiable"), (2, "certifiable")])
def test_with_no_tolerance_the_values_count_as_given(order, verdict):
    with pytest.warns(ct.ReliabilityWarning, match=f"=5e-07: the degree is then 2, .* {verdict}"):
        result = ct.thm2_check(pairs(np.random.default_rng(0)).round(6), order, accuracies=[])
    assert result.degree > 2 and result.hidden == 0


@settings(max_examples=15)
@given(seeds, st.integers(3, 7), st.booleans())
def test_errors_within_the_tolerance_never_raise_the_degree(rng, n, is_counted):
    exact = 1 - 3 * np.linspace(0, 1, n + 1) ** 2 if is_counted else pairs(rng, n)
    values = 2 * exact - 1 + rng.choice([-1e-4, 1e-4], len(exact))
    benefit = ct.count_benefit(values) if is_counted else values
    result = ct.thm2_check(benefit, 2, tolerance=1e-4)
    bounds = ct.benefit_bounds(benefit, ct.independent_law([0.4] * n), 2)
    assert result.degree == 2 and bounds.upper - bounds.lower <= 2 * result.hidden + 1e-12


@pytest.mark.parametrize("size", [3, 8])
def test_a_term_above_the_tolerance_still_counts(size):
    benefit = pairs(np.random.default_rng(0)) - 1e-4 * flags(8)[:, :size].all(axis=1)
    assert ct.thm2_check(benefit.round(7), 2, accuracies=[], tolerance=5e-8).degree == size


def test_a_sparse_benefit_ignores_its_faint_units():
    terms = {(): 1, (0, 1): -2, (1, 2, 30): 1e-7, (5, 6): 3e-7}
    benefit = ct.as_benefit(terms, 31)
    assert ct.thm2_check(benefit, 2, tolerance=1e-6).certifiable
    assert [ct.modularity(benefit, tolerance=x).kind for x in (0, 1e-6)] == [
        "neither",
        "submodular",
    ]


def test_rescaled_values_have_no_visible_digits_and_still_draw_the_note():
    rescaled = pairs(np.random.default_rng(0)).astype(np.float32).astype(float) / np.pi
    with pytest.warns(ct.ReliabilityWarning, match="=1e-06: the degree is then 2"):
        assert not ct.thm2_check(rescaled, 2, accuracies=[]).certifiable


@pytest.mark.parametrize(
    "benefit", [ct.as_benefit({(): 1, tuple(range(40)): -2}, 50), ct.count_benefit([1] * 40 + [-1])]
)
def test_a_tolerance_does_not_remove_a_long_term(benefit):
    result = ct.thm2_check(benefit, 2, accuracies=[], tolerance=1e-6)
    assert not result.certifiable and result.hidden < 1e-5


@pytest.mark.parametrize(("tolerance", "degree"), [(0.01, 3), (0.06, 2)])
def test_units_share_the_tolerance_as_in_their_array(tolerance, degree):
    # Each triple is 0.005 from a function of degree 2, and their sum is 0.02 from one.
    terms = {(): 1, (0, 11): -2} | {(p, p + 1, p + 2): 0.04 for p in range(0, 12, 3)}
    sparse = ct.as_benefit(terms, 12)
    for form in sparse, np.asarray(sparse):
        assert ct.thm2_check(form, 3, tolerance=tolerance).degree == degree


def test_the_note_allows_for_the_rounding_of_every_unit():
    losses = (np.linspace(0.1, 0.2, 30)[:, None] * np.linspace(0, 1, 4) ** 2).round(6)
    benefit = ct.unit_benefit([[p, p + 1, p + 2] for p in range(30)], loss=losses)
    with pytest.warns(ct.ReliabilityWarning, match="=1.5e-05: the degree is then 2"):
        assert ct.thm2_check(benefit, 3).degree == 3


def test_a_witness_within_the_tolerance_is_flagged():
    with pytest.warns(ct.ReliabilityWarning, match="within the tolerance of zero"):
        ct.thm2_check([1, -0.1, -0.1, -1.25], 1, tolerance=0.012)


def test_a_negative_tolerance_is_refused():
    with pytest.raises(ct.InputError, match="tolerance must be"):
        ct.modularity([1, 1, 1, -3], tolerance=-1)
