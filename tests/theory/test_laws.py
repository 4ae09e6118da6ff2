import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corrtom as ct
from tests.theory.strategies import common_cause_law, flags, rate, seeds, sizes

small_laws = (
    st.lists(st.sampled_from([0, 1, 1, 2, 9]), min_size=8, max_size=8)
    .filter(any)
    .map(lambda weights: np.array(weights) / sum(weights))
)


@given(seeds, sizes)
def test_independent_law_multiplies(rng, n):
    rates = rng.random(n)
    assert ct.independent_law(rates) == pytest.approx(np.where(flags(n), rates, 1 - rates).prod(1))


def test_shared_law_takes_members_or_labels():
    law = ct.shared_law([0.1, 0.3], [[0, 2], [1]])
    assert (rate(law, [0]), rate(law, [0, 2]), rate(law, [0, 1])) == pytest.approx((0.1, 0.1, 0.03))
    assert np.array_equal(law, ct.shared_law([0.1, 0.3], ["a", "b", "a"]))


def test_empirical_law_counts_complete_targets():
    with pytest.warns(ct.ReliabilityWarning, match="1 target"):
        law = ct.empirical_law([[1, 0], [1, 0], [1, 1], [0, 0], [1, np.nan]])
    assert law.tolist() == [0.25, 0.5, 0, 0.25]


@given(small_laws)
def test_is_mtp2_agrees_with_the_definition(law):
    pairs = itertools.product(range(8), repeat=2)
    holds = all(law[x | y] * law[x & y] >= law[x] * law[y] - 1e-12 for x, y in pairs)
    assert ct.is_mtp2(law) is holds


@given(small_laws)
def test_is_associated_agrees_with_the_definition(law):
    events = np.array(
        [e for e in flags(8) if all(e[x] <= e[x | 1 << p] for x in range(8) for p in range(3))]
    )
    covariances = (events * law) @ events.T - np.outer(events @ law, events @ law)
    assert ct.is_associated(law) is bool(covariances.min() > -1e-12)


@given(seeds, sizes)
def test_common_causes_are_associated(rng, n):
    assert ct.is_associated(common_cause_law(rng, min(n, 4)))


@pytest.mark.parametrize("n", [6, 9])
@pytest.mark.parametrize("step", [1, -1])
def test_common_causes_are_recognised_where_events_cannot_be_listed(n, step):
    # Reversed, a belief is wrong only if all of its causes occur.
    law = common_cause_law(np.random.default_rng(n), n)[::step]
    assert ct.is_associated(law) and not ct.is_mtp2(law)


def test_beliefs_that_follow_others_leave_those_to_decide():
    wrong = flags(5).astype(bool)
    majority, differ = wrong[:, :3].sum(axis=1) > 1, wrong[:, 0] ^ wrong[:, 1]
    for last, expected in (majority, True), (differ, False):
        patterns = np.column_stack([wrong, last, last & wrong[:, 4]]) @ 2 ** np.arange(7)
        assert ct.is_associated(np.bincount(patterns, minlength=128) / 32) is expected


def test_a_large_law_is_judged_by_its_blocks():
    for law in ct.shared_law(0.2, np.arange(60) // 20), ct.independent_law([0.3] * 60):
        assert ct.is_associated(law) and ct.is_mtp2(law)
    apart = ct.thm2_check(ct.as_benefit({(): 1, (0, 59): -4}, 60)).witness.beneficial
    assert not ct.is_associated(apart) and not ct.is_mtp2(apart)


def test_neither_converse_holds():
    # The third belief is wrong when either of two independent others is.
    either = np.array([1, 0, 0, 0, 0, 1, 1, 1]) / 4
    assert ct.is_associated(either) and not ct.is_mtp2(either)
    # Here it is wrong when exactly one is: no two are correlated.
    assert not ct.is_associated(np.array([1, 0, 0, 1, 0, 1, 1, 0]) / 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.is_mtp2([0.5, 0.6]), "sums to 1.1"),
        (lambda: ct.is_mtp2([1.5, -0.5]), "negative"),
        (lambda: ct.expected_benefit([1, 0], [0.25] * 4), "1 belief and the law has 2"),
        (lambda: ct.independent_law([0.2, 20]), "entry 1 is 20"),
        (lambda: ct.independent_law([0.2] * 5000), "from 1 to 2,000"),
        (lambda: ct.shared_law(0.2, [[0, 1], [1, 2]]), "exactly once"),
        (lambda: ct.empirical_law(ct.from_counts([1], [3])), "counts"),
    ],
)
def test_bad_laws_are_refused(call, message):
    with pytest.raises(ct.InputError, match=message):
        call()
