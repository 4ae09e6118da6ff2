import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corrtom as ct
from corrtom.sims import Assignment
from corrtom.sims.assignment._reference import play_episode
from tests.theory.strategies import seeds

EPISODES, ALL_WRONG = np.arange(300), np.ones((300, 12), dtype=bool)


@given(seeds, st.floats(0, 1), st.tuples(*[st.booleans()] * 3), st.floats(0, 1))
def test_the_engine_matches_the_reference(rng, harm, switches, accuracy):
    team, episode = Assignment(harm, "uniform", *switches), rng.integers(10**6, size=1)
    truth = team._true_codes(episode)
    beliefs = np.where(rng.random(12) < accuracy, truth, rng.integers(-1, 10, 12))
    given = (x[0].tolist() for x in (truth, beliefs, team._chance(episode)))
    assert team._scores(episode, beliefs)[0] == pytest.approx(play_episode(*given, team._features))


def test_harm_touches_only_errors_across_types():
    for kind, is_same in ("within", True), ("across", False):
        low, high = (Assignment(harm, kind).play(EPISODES, ALL_WRONG) for harm in (0, 1))
        assert np.array_equal(low, high) == is_same
    assert np.array_equal(Assignment(0).passive(300), Assignment(1).passive(300))


def test_the_threshold_rises_with_harm_and_inert_workers_have_none():
    def curve(team):
        return ct.benefit_curve(team, np.arange(11) / 10, episodes=300, rng=0)

    assert ct.break_even(curve(Assignment(1)), versus=curve(Assignment(0)), rng=0).conf_low > 0.05
    assert curve(Assignment(1, self_organisation=False)).curve.estimate.min() >= 0


def test_wrong_labels_and_the_surrogate_follow_a_confusion_matrix():
    matrix = 0.5 * np.eye(10) + 0.4 * np.roll(np.eye(10), 1, 1) + 0.1 * np.roll(np.eye(10), 5, 1)
    team, episodes = Assignment(error_kind=matrix), np.arange(3000)
    assert team.confusion(3000, team.surrogate(3000, matrix).answers) == pytest.approx(
        matrix, abs=0.03
    )
    truth = team._true_codes(episodes)
    shifts = (team._wrong_codes(episodes, truth) - truth) % 10
    assert set(shifts.ravel()) == {1, 5} and np.mean(shifts == 1) == pytest.approx(0.8, abs=0.01)


def test_a_classifier_helps_although_it_is_below_the_threshold():
    pytest.importorskip("sklearn")
    team = Assignment(1)
    module = team.module(300, snapshots=100)
    scores = team.deploy(300, module.answers), team.passive(300), team.deploy(300, team.truth(300))
    assert ct.ab_test(*scores, rng=0).verdict == "act"
    assert (
        1 - module.errors.to_frame().error.mean() < ct.threshold_probe(team, episodes=200).conf_low
    )


def test_a_snapshot_shows_each_workers_type():
    lines = Assignment().snapshots([5])[0].splitlines()
    assert all(
        f"task {rule[:-2]}" in line
        for line, rule in zip(lines, Assignment().truth([5])[0], strict=True)
    )


def test_shapley_values_are_mean_contributions_over_every_order():
    result = ct.sims.knee_factorial(episodes=30, n_resamples=50, rng=0)
    depth, values = result.cells.depth, np.zeros(4)
    for order in itertools.permutations(range(4)):
        values[list(order)] += np.diff(depth[np.cumsum([0, *(2**f for f in order)])]) / 24
    assert result.shapley.shapley.to_numpy() == pytest.approx(values)
    assert result.shapley.feature[result.shapley.estimate.idxmax()] == "self_organisation"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"harm": 1.5}, "harm must be"),
        ({"error_kind": "any"}, "error_kind must be one of"),
        ({"error_kind": np.eye(3)}, "10 x 10 confusion matrix"),
        ({"error_kind": 0.9 * np.eye(10)}, "row 0 sums to 0.9"),
        ({"error_kind": -np.eye(10)}, "from 0 to 1"),
    ],
)
def test_settings_out_of_range_are_named(settings, message):
    with pytest.raises(ct.InputError, match=message):
        Assignment(**settings)
