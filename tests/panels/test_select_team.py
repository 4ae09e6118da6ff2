"""select_team, and the report's section on it."""

import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._intervals.resampling import Resampling
from corrtom._panels import search
from corrtom._panels.halves import Halves
from corrtom._panels.roster import Roster
from tests.helpers import one_line, rasch_errors
from tests.theory.strategies import seeds
from tests.votes.test_plurality import vote_misses

QUICK = {"n_resamples": 50, "rng": 0}
VOTES = ct.from_wide(
    {"a": [*"xxyy"] * 9, "b": [*"xyxy"] * 9, "truth": [*"xyyy"] * 9}, values="answer"
)


def failure(errors, team, fails):
    wrong, n = errors[:, list(team)].sum(axis=1), len(team)
    if fails == "majority":
        return np.mean((2 * wrong > n) + (2 * wrong == n) / 2)
    return np.mean(wrong >= {"all": n, "any": 1}.get(fails, fails))


@given(seeds, st.integers(1, 5), st.sampled_from(["all", "any", "majority", 1]), st.booleans())
def test_exact_search_matches_enumeration(rng, n, fails, has_budget):
    errors, prices = rasch_errors(rng, 150, rng.normal(size=8)), rng.integers(1, 6, 8)
    budget = np.sort(prices)[:n].sum() + 2 if has_budget else None
    teams = [
        t for t in itertools.combinations(range(8), n) if not budget or prices[[*t]].sum() <= budget
    ]
    best = min(teams, key=lambda team: failure(errors, team, fails))
    result = ct.select_team(
        errors, fails=fails, n=n, prices=dict(enumerate(prices)), budget=budget, **QUICK
    )
    assert result.exact and result.team in teams
    lowest = pytest.approx(failure(errors, best, fails))
    assert result.in_sample == lowest and failure(errors, result.team, fails) == lowest


@settings(max_examples=8)
@given(seeds, st.sampled_from(["all", "majority"]))
def test_models_are_scored_by_every_draw_of_their_samples(rng, fails):
    errors = rasch_errors(rng, 60, rng.normal(size=8))
    table = ct.from_wide(errors, values="error", models={r: r // 2 for r in range(8)})
    means = [
        np.mean(
            [
                failure(errors, draw, fails)
                for draw in itertools.product(*([2 * m, 2 * m + 1] for m in team))
            ]
        )
        for team in itertools.combinations(range(4), 3)
    ]
    assert ct.select_team(table, fails=fails, among="models", **QUICK).in_sample == pytest.approx(
        min(means)
    )


def test_greedy_search_ends_where_no_swap_within_budget_helps(monkeypatch):
    monkeypatch.setattr(search, "_MOST_TEAMS", 0)
    errors, prices = (
        rasch_errors(np.random.default_rng(0), 300, np.linspace(1, -1, 12)),
        np.arange(12),
    )
    result = ct.select_team(
        errors, fails="majority", n=5, prices=dict(enumerate(prices)), budget=25, **QUICK
    )
    swaps = [
        {*result.team} ^ {a, b} for a in result.team for b in range(12) if b not in result.team
    ]
    assert not result.exact and result.price <= 25
    assert result.in_sample <= min(failure(errors, t, "majority") for t in swaps if sum(t) <= 25)


def test_the_estimate_is_not_flattered_by_the_choice():
    result = ct.select_team(np.random.default_rng(0).random((400, 40)) < 0.4, fails="all", rng=0)
    assert result.in_sample < result.estimate - 0.02 and result.stability < 0.5
    assert result.conf_low < 0.4**3 < result.conf_high


def test_complementary_readers_beat_the_most_accurate():
    hard = np.arange(900) % 9
    errors = np.column_stack([hard == 0] * 3 + [hard // 2 == k for k in (1, 2, 3)])
    result = ct.select_team(errors, fails="majority", rng=0)
    assert result.estimate == 0 and (ct.tidy(result).conf_high < 0).all()


def test_bad_searches_are_named():
    with pytest.raises(ct.InputError, match="the cheapest costs 3"):
        ct.select_team(VOTES, fails="all", n=2, prices={"a": 1, "b": 2}, budget=2)
    with pytest.raises(
        ct.InputError, match=r"have 2 of 42 targets in common.*joint_failure.*fit_vote"
    ):
        ct.select_team([[0, 1]] * 2 + [[0, np.nan], [np.nan, 1]] * 20, fails="all", n=2)


def test_near_ties_for_the_best_single_reader_do_not_fake_a_gain():
    digits = ct.datasets.load_example("digits")
    results = [
        ct.select_team(digits, fails="majority", n_resamples=500, rng=seed) for seed in range(3)
    ]
    assert all(result.better == "undecided" for result in results)


def sampled_table(answers, n_samples):
    """Neighbouring columns are samples of one model, and 0 is right."""
    target, column = np.indices(answers.shape).reshape(2, -1)
    rows = {"target": target, "model": column // n_samples, "answer": answers.ravel(), "truth": 0}
    return ct.as_errors(pd.DataFrame(rows), target="target", model="model")


def draws(team, n_samples):
    """Every way to give each seat its own sample."""
    seats = [range(n_samples * model, n_samples * (model + 1)) for model in team]
    return [list(draw) for draw in itertools.product(*seats) if len(set(draw)) == len(team)]


def vote_failure(answers, team):
    return np.mean([vote_misses(row, 0) for row in answers[:, list(team)].tolist()])


@pytest.mark.parametrize(
    ("n", "n_labels", "keep"),
    [(1, 3, []), (2, 3, []), (3, 2, []), (3, 4, [5]), (4, 3, []), (5, 9, [4, 0])],
)
def test_the_best_vote_matches_enumeration(n, n_labels, keep):
    rng = np.random.default_rng(n)
    answers = rng.integers(n_labels, size=(60, 7)) * (rng.random((60, 7)) < 0.7)
    table = ct.from_wide(answers, values="answer", truth=np.zeros(60, int))
    teams = [team for team in itertools.combinations(range(7), n) if {*keep} <= {*team}]
    best = min(teams, key=lambda team: round(vote_failure(answers, team), 9))
    result = ct.select_team(table, fails="vote", n=n, keep=keep, **QUICK)
    assert result.team == best and result.in_sample == pytest.approx(vote_failure(answers, best))
    assert len(result.additions) == (7 - len(keep) if keep else 0)
    for row in result.additions.itertuples():
        joined = vote_failure(answers, [*keep, row.candidate])
        assert (row.failure, row.estimate) == pytest.approx(
            (joined, joined - vote_failure(answers, keep))
        )


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(
    ("fails", "n"), [("vote", 3), ("vote", 4), ("majority", 4), ("all", 3), (2, 3)]
)
def test_teams_of_samples_match_enumeration(fails, n, repeats):
    rng = np.random.default_rng(n)
    answers = rng.integers(6, size=(20, 12)) * (
        rng.random((20, 12)) < np.repeat([0.4, 0.6, 0.8, 0.9], 3)
    )

    def score(draw):
        return vote_failure(answers, draw) if fails == "vote" else failure(answers > 0, draw, fails)

    choose = itertools.combinations_with_replacement if repeats else itertools.combinations
    means = {
        team: np.mean([*map(score, ways)])
        for team in choose(range(4), n)
        if (ways := draws(team, 3))
    }
    tables = [sampled_table(answers, 3)]
    if fails != "vote":
        wrong = (answers > 0).reshape(-1, 3).sum(axis=1)
        tables.append(ct.from_counts(wrong, 3, target=np.arange(80) // 4, model=np.arange(80) % 4))
    for table in tables:
        result = ct.select_team(table, fails=fails, n=n, repeats=repeats, **QUICK)
        assert (result.in_sample, means[result.team]) == pytest.approx([min(means.values())] * 2)
        assert ct.tidy(result).in_sample[0] == pytest.approx(
            means[tuple(sorted(ct.tidy(result).team[0]))]
        )


@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.integers(1, 5))
def test_every_team_comes_once(seats, size):
    teams = itertools.combinations_with_replacement(range(len(seats)), size)
    expected = [team for team in teams if all(n <= seats[x] for x, n in Counter(team).items())]
    assert search.n_teams(np.array(seats), size) == len(expected)
    if expected:
        batches = search.every_team(np.array(seats), size)
        assert sorted((*team, x) for teams, xs in batches for team in teams for x in xs) == expected


def test_a_greedy_search_keeps_members_and_seats(monkeypatch):
    rng = np.random.default_rng(0)
    answers = rng.integers(1, 4, (300, 8)) * (
        rng.random((300, 8)) < np.repeat([0.1, 0.4, 0.5, 0.6], 2)
    )
    options = {"fails": "vote", "n": 4, "repeats": True, "keep": [3], **QUICK}
    monkeypatch.setattr(search, "_MOST_TEAMS", 0)
    result = ct.select_team(sampled_table(answers, 2), **options)
    assert (result.team, result.exact) == ((0, 0, 1, 3), False)


def test_a_vote_that_most_members_get_wrong_can_beat_the_best_of_them():
    rng = np.random.default_rng(0)
    answers = rng.integers(1, 1000, (600, 5)) * (rng.random((600, 5)) < 0.6)
    table = ct.from_wide(answers, values="answer", truth=np.zeros(600, int))
    by_count = ct.select_team(table, fails="majority", n=5, rng=0)
    assert by_count.better == "single" and "fails='vote'" in by_count.notes[0]
    assert ct.select_team(table, fails="vote", n=5, rng=0).better == "team"


def test_a_budget_points_to_a_cheaper_and_better_single_reader():
    errors = np.random.default_rng(0).random((500, 5)) < [0.01, 0.05, 0.3, 0.3, 0.3]
    result = ct.select_team(
        errors, fails="majority", prices=dict(enumerate([9, 2, 1, 1, 1])), budget=3, rng=0
    )
    assert (result.team, result.better, ct.tidy(result).team.iloc[-1]) == (
        (2, 3, 4),
        "single",
        (1,),
    )
    assert "the better choice. Alone, it costs 2.00 against the team's 3.00" in one_line(result)


def test_a_real_gain_among_equal_readers_is_found():
    rng = np.random.default_rng(0)
    tables = (rasch_errors(rng, 500, [-1.45] * 10, slopes=1) for _ in range(20))
    assert (
        sum(
            ct.select_team(t, fails="majority", n_resamples=400, rng=rng).better == "team"
            for t in tables
        )
        >= 17
    )


def test_an_interval_widens_with_the_disagreement_between_halvings():
    options = Resampling.checked(4000, 0.95, 0)
    halves = Halves.of(Roster.of(ct.as_errors(np.zeros((1000, 2))), ""), "", options.rng)
    values = np.arange(1000) < np.array([[500, 500], [440, 560]])[..., None]
    limits = halves.intervals(1.0 * values, np.zeros(2, dtype=bool), options)
    sampling = 0.5 / 1000**0.5
    expected = np.array([sampling, np.hypot(sampling, 0.06 / 3**0.5)])
    assert (limits.high - limits.low) / 2 == pytest.approx(1.96 * expected, rel=0.05)
    assert limits.standard_error == pytest.approx(expected, rel=0.05)


def test_the_summary_gives_names_their_own_rates_and_says_what_it_rests_on():
    errors = rasch_errors(np.random.default_rng(0), 200, [-1.45] * 10, slopes=1)
    table = ct.as_errors(np.vstack([errors, [[0, *[np.nan] * 9]] * 30]))
    chosen, best = ct.select_team(table, fails="majority", rng=0), errors[:, 0]
    vote = errors[:, list(chosen.team)].sum(axis=1) > 1
    # Reader 0 is also right on the 30 targets that it alone answered.
    assert chosen.comparisons.in_sample.iloc[-1] == pytest.approx(best.sum() / 230)
    assert chosen.in_sample == pytest.approx(vote.mean())
    assert "rests on the 200 of 230" in " ".join(chosen.notes)
    assert (chosen.n_mended, chosen.n_added) == (np.sum(best > vote), np.sum(vote > best))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["z"]}, "keep names 'z'"),
        ({"keep": ["a", "a"]}, "'a' 2 times"),
        ({"keep": ["a", "b"], "n": 1}, "pass n=3"),
        ({"repeats": True, "among": "readers"}, "needs among='models'"),
        ({"repeats": True}, "has no models"),
        ({"prices": {"a": 1}}, "none for 'b'"),
        ({"budget": 1}, "needs prices"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.select_team(VOTES, **{"fails": "vote", "n": 2, **options})


def test_the_command_line_repeats_and_keeps(cli):
    _, out, _ = cli("team", "digits", "--fails", "vote", "--repeats", "--keep", "tree", "--json")
    assert json.loads(out)["team"] == ["neighbours", "neighbours", "tree"]


def test_the_eleven_models_are_not_told_to_vote(data):
    file = data / "llm" / "llm-confidence-correct.csv"
    table = ct.read_errors(file, target=["qset", "question_id"], reader="llm", correct="correct")
    with notes_only():
        chosen = ct.select_team(table.query("qset != 'halu_eval_qa'"), fails="majority", rng=0)
    assert chosen.better != "team" and chosen.n_repeated > chosen.n_mended


def test_the_interval_reaches_a_leader_that_half_the_data_miss():
    rng, rates = np.random.default_rng(0), np.array([0.22, *[0.3] * 14])
    tables = (rng.random((300, 15)) < rates for _ in range(150))
    runs = [ct.select_team(x, fails="all", n=1, n_resamples=200, rng=rng) for x in tables]
    assert np.mean([run.conf_low > rates[run.team[0]] for run in runs]) <= 0.04
    assert np.mean([run.single_low > rates[run.team[0]] for run in runs]) <= 0.04
