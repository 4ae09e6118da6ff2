"""The vote's chance of failure, against enumeration."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._tables.labels import Coded
from corrtom._tables.votes import Votes
from corrtom._votes.plurality import Scatter, vote_failures, wrong_answers
from corrtom._votes.rules import Rule
from corrtom._votes.tally import Tally


def vote_misses(answers, truth):
    """-1 is a blank."""
    counts = Counter(answer for answer in answers if answer != -1)
    winners = [label for label, count in counts.items() if count == max(counts.values())]
    return 1 - (truth in winners) / max(len(winners), 1)


def enumerated(answers, n, truth):
    teams = list(itertools.combinations(answers, n))
    return np.mean([vote_misses(team, truth) for team in teams]) if teams else np.nan


def tally_of(pools):
    answer, ids = np.concatenate(pools), pd.RangeIndex(len(pools))
    target = Coded(np.repeat(ids, list(map(len, pools))).to_numpy(), ids)
    labels = pd.RangeIndex(answer.max() + 1)
    return Tally.of(Votes(target, target, answer, np.zeros(len(ids), int), target, labels))


def zeros_of(tally):
    targets = np.arange(len(tally.start))
    return tally.rows_of(targets, 0 * targets)


def failure(tally, n, rows=None):
    return vote_failures(tally, zeros_of(tally) if rows is None else rows, np.array([n]))[:, 0]


@pytest.mark.parametrize("n_labels", [2, 3, 5, 15])
def test_a_random_teams_vote_matches_enumeration(n_labels):
    rng = np.random.default_rng(n_labels)
    pools = [rng.integers(-1, n_labels, rng.integers(1, 10)).tolist() for _ in range(25)]
    tally, sizes = tally_of(pools), np.arange(1, 11)
    expected = np.array([[enumerated(pool, n, 0) for n in sizes] for pool in pools])
    np.testing.assert_allclose(vote_failures(tally, zeros_of(tally), sizes), expected, rtol=1e-12)
    for n in 3, 6:
        np.testing.assert_allclose(failure(tally, n), expected[:, n - 1], rtol=1e-12)
    rows = zip(tally.target, tally.label, strict=True)
    each = [enumerated(pools[target], 4, label) for target, label in rows]
    np.testing.assert_allclose(failure(tally, 4, np.arange(len(tally))), each, rtol=1e-12)


def test_large_votes_have_one_winner_and_reduce_to_the_majority():
    rng = np.random.default_rng(0)
    tally = tally_of([rng.zipf(1.3, 400) % 10**6, rng.integers(0, 4, 3000)])
    np.testing.assert_allclose(
        tally.sum_by_target(1 - failure(tally, 40, np.arange(len(tally)))), 1
    )
    wrong = np.array([100, 480, 500, 700])
    two_labels = tally_of([1 * (np.arange(1000) < count) for count in wrong])
    expected = Rule(200, "majority").among(wrong, np.full(4, 1000))
    np.testing.assert_allclose(failure(two_labels, 200), expected, rtol=1e-9)
    assert failure(two_labels, 1000).tolist() == [0, 0, 0.5, 1]
    with pytest.raises(ct.InputError, match="at most 500"):
        failure(two_labels, 501)


@pytest.mark.parametrize("blank", [0, 0.3])
@pytest.mark.parametrize(("n", "n_wrong_labels"), [(1, 2), (3, 1), (4, 1), (3, 4), (4, 3), (6, 2)])
def test_the_baseline_is_the_vote_of_independent_readers(n, n_wrong_labels, blank):
    def independent(rates):
        laws = [
            [1 - rate, *[rate * (1 - blank) / n_wrong_labels] * n_wrong_labels, rate * blank]
            for rate in rates
        ]
        return sum(
            vote_misses(answers, 0)
            * np.prod([law[a] for law, a in zip(laws, answers, strict=True)])
            for answers in itertools.product(range(-1, n_wrong_labels + 1), repeat=n)
        )

    rule, rates = Rule(n, "vote", Scatter(1 / n_wrong_labels, blank)), np.linspace(0.1, 0.6, n)
    assert rule.independent(0.3) == pytest.approx(independent([0.3] * n))
    assert rule.unequal(rates[:, None], np.zeros(n, int)).item() == pytest.approx(
        independent(rates)
    )


@pytest.mark.parametrize("coincidence", [0, 0.002, 0.3, 0.77])
def test_the_baseline_of_three_has_a_closed_form(coincidence):
    two_wrong = coincidence + (1 - coincidence) * 2 / 3
    assert Rule(3, "vote", Scatter(coincidence)).by_number_wrong == pytest.approx(
        [0, 0, two_wrong, 1]
    )


def test_coincidence_is_the_share_of_wrong_pairs_that_agree():
    tally = tally_of([[0, 1, 1, 2, -1], [0, 0, 3, 3, -1]])
    assert Scatter.of(wrong_answers(tally, zeros_of(tally)).sum(axis=0)) == pytest.approx(
        (2 / 4, 2 / 7)
    )


def test_tables_that_cannot_give_a_vote_are_refused():
    with pytest.raises(ct.InputError, match="fails='majority'"):
        ct.joint_failure([[0, 1, 1]], fails="vote")
    with pytest.raises(ct.InputError, match="select_team"):
        ct.joint_failure(ct.datasets.load_example("digits"), fails="vote", team="mixed")
