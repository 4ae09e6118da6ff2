import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from tests.helpers import tiny_tables
from tests.theory.strategies import flags

# Error rates in thirds, so that a table can hold every pattern in its exact proportion.
thirds = st.integers(0, 3)


def exact_table(kinds, **arguments):
    """For each kind of target, readers who err independently at that many thirds each."""
    rows = []
    for rates in map(np.array, kinds):
        patterns = flags(len(rates))
        rows.append(np.repeat(patterns, np.where(patterns, rates, 3 - rates).prod(axis=1), axis=0))
    return ct.from_wide(np.vstack(rows), values="error", **arguments)


@settings(max_examples=20)
@given(st.lists(thirds, min_size=1, max_size=5).filter(lambda q: 0 < sum(q) < 3 * len(q)))
def test_proposition_3a(rates):
    result = ct.prop3_check(exact_table([[q] * 3 for q in rates]), n_resamples=200, rng=0)
    p, estimate = np.array(rates) / 3, result.parts.estimate[0]
    assert estimate == pytest.approx(np.log(np.mean(p**3)) / np.log(p.mean()))
    assert result.premises_hold and result.conclusion_holds
    assert np.isclose(estimate, 3) == (len(set(rates)) == 1)
    assert np.isclose(estimate, 1) == (set(rates) <= {0, 3})


@tiny_tables
@settings(max_examples=20)
@given(st.lists(st.tuples(thirds, thirds), min_size=1, max_size=4))
def test_proposition_3b(rates):
    table = exact_table([[a, a, b, b] for a, b in rates], models=dict(enumerate("aabb")))
    mixed = ct.prop3_check(table, n=2, n_resamples=200, rng=0).parts.iloc[-1]
    a, b = np.array(rates).T / 3
    assert mixed.estimate == pytest.approx(np.mean(a * b))
    assert mixed.upper == pytest.approx(np.sqrt(np.mean(a**2) * np.mean(b**2)))
    assert mixed.premises_hold and mixed.conclusion_holds


def test_proposition_3a_fails_for_readers_who_take_turns_to_err():
    result = ct.prop3_check([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 50 + [[1, 1, 1]], rng=0)
    assert (result.premises_hold, result.conclusion_holds) == (False, False)


def test_proposition_3b_fails_for_samples_that_take_turns_to_err():
    errors = [[1, 0, 1, 0], [0, 1, 0, 1]] * 50
    table = ct.from_wide(np.array(errors), values="error", models=dict(enumerate("aabb")))
    mixed = ct.prop3_check(table, n=2, rng=0).parts.iloc[-1]
    assert (mixed.part, mixed.premises_hold, mixed.conclusion_holds) == ("b", False, False)


def test_chance_alone_does_not_break_a_bound():
    rng = np.random.default_rng(0)
    tables = [
        ct.from_wide(rng.random((200, 4)) < 0.2, values="error", models=dict(enumerate("aabb")))
        for _ in range(16)
    ]
    results = [ct.prop3_check(table, n=2, n_resamples=300, rng=0) for table in tables]
    is_past = np.array([result.parts.estimate > result.parts.upper for result in results])
    assert is_past.any(axis=0).all()
    assert is_past.any(axis=1).sum() >= 10
    # At a level of 5%, over two failures in sixteen would be a surprise.
    assert sum(not result.conclusion_holds for result in results) <= 2
    assert "but for chance" in str(results[is_past.any(axis=1).argmax()])
