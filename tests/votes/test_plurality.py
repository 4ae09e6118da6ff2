"""The vote's chance of failure, against enumeration."""

import itertools
from collections import Counter

import numpy as np
import pytest

import corrtom as ct
from corrtom._votes.plurality import Tally, answer_codes, check_one_answer_per_model
from corrtom._votes.rules import Rule


def vote_misses(answers, truth):
    counts = Counter(answers)
    winners = [label for label, count in counts.items() if count == max(counts.values())]
    return 1 - (truth in winners) / len(winners)


def enumerated(answers, n, truth):
    teams = list(itertools.combinations(answers, n))
    return np.mean([vote_misses(team, truth) for team in teams]) if teams else np.nan


def tally_of(pools):
    return Tally.of(np.repeat(range(len(pools)), list(map(len, pools))), np.concatenate(pools))


@pytest.mark.parametrize("n_labels", [2, 3, 5, 12])
def test_a_random_teams_vote_matches_enumeration(n_labels):
    rng = np.random.default_rng(n_labels)
    pools = [rng.integers(-1, n_labels - 1, rng.integers(1, 10)).tolist() for _ in range(25)]
    tally, truth, sizes = tally_of(pools), np.zeros(25, dtype=int), range(1, 11)
    expected = np.array([[enumerated(pool, n, 0) for n in sizes] for pool in pools])
    np.testing.assert_allclose(tally.failures(sizes, truth), expected, rtol=1e-12)
    for n in 3, 6:
        np.testing.assert_allclose(tally.failure(n, truth), expected[:, n - 1], rtol=1e-12)
    rows = zip(tally.target, tally.label, strict=True)
    each = [enumerated(pools[target], 4, label) for target, label in rows]
    np.testing.assert_allclose(tally.failure_if_true(4), each, rtol=1e-12)


def test_large_votes_have_one_winner_and_reduce_to_the_majority():
    rng = np.random.default_rng(0)
    tally = tally_of([rng.zipf(1.3, 400), rng.integers(0, 4, 3000)])
    np.testing.assert_allclose(np.bincount(tally.target, 1 - tally.failure_if_true(40)), 1)
    wrong = np.array([100, 480, 500, 700])
    two_labels = tally_of([1 * (np.arange(1000) < count) for count in wrong])
    expected = Rule(200, "majority").among(wrong, np.full(4, 1000))
    np.testing.assert_allclose(two_labels.failure(200, np.zeros(4, int)), expected, rtol=1e-9)
    assert two_labels.failure(1000, np.zeros(4, int)).tolist() == [0, 0, 0.5, 1]
    with pytest.raises(ct.InputError, match="at most 500"):
        two_labels.failure(501, np.zeros(4, int))


@pytest.mark.parametrize(("n", "n_wrong_labels"), [(1, 2), (3, 1), (4, 1), (3, 4), (4, 3), (6, 2)])
def test_the_baseline_is_the_vote_of_independent_readers(n, n_wrong_labels):
    def independent(rates):
        laws = [[1 - rate, *[rate / n_wrong_labels] * n_wrong_labels] for rate in rates]
        return sum(
            vote_misses(answers, 0)
            * np.prod([law[a] for law, a in zip(laws, answers, strict=True)])
            for answers in itertools.product(range(n_wrong_labels + 1), repeat=n)
        )

    rule, rates = Rule(n, "vote", 1 / n_wrong_labels), np.linspace(0.1, 0.6, n)
    assert rule.independent(0.3) == pytest.approx(independent([0.3] * n))
    assert rule.unequal(rates[:, None], np.zeros(n, int)).item() == pytest.approx(
        independent(rates)
    )


@pytest.mark.parametrize("coincidence", [0, 0.002, 0.3, 0.77])
def test_the_baseline_of_three_has_a_closed_form(coincidence):
    two_wrong = coincidence + (1 - coincidence) * 2 / 3
    assert Rule(3, "vote", coincidence).by_number_wrong == pytest.approx([0, 0, two_wrong, 1])


def test_coincidence_is_the_share_of_wrong_pairs_that_agree():
    assert tally_of([[0, 1, 1, 2], [0, 0, 3, 3]]).coincidence(np.zeros(2, int)) == 2 / 4


def test_tables_that_cannot_give_a_vote_are_refused():
    with pytest.raises(ct.InputError, match="fails='majority'"):
        answer_codes(ct.as_errors([[0, 1, 1]]))
    with pytest.raises(ct.InputError, match="select_team"):
        check_one_answer_per_model(ct.datasets.load_example("digits"))
