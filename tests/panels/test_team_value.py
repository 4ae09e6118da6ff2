"""team_value, belief_knee and targets_needed."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corrtom as ct
from tests.helpers import rasch_errors, tiny_tables
from tests.theory.strategies import seeds
from tests.votes.test_plurality import vote_misses

QUICK = {"n_resamples": 50, "rng": 0}
COSTS = pd.DataFrame([[0, 1], [9, 0]], index=[*"xy"], columns=[*"xy"])
VOTES = ct.from_wide(
    {"a": [*"xxyy"] * 9, "b": [*"xyxy"] * 9, "truth": [*"xyyy"] * 9}, values="answer"
)


@tiny_tables
@given(seeds, st.integers(1, 5), st.sampled_from(["majority", "unanimous", 1, 2]), st.booleans())
def test_team_value_matches_scoring_each_case(rng, size, rule, knows_labels):
    rule = min(rule, size) if isinstance(rule, int) else rule
    answers, truth = rng.integers(3, size=(60, 6)).astype(float), rng.integers(3, size=60)
    answers[rng.random(answers.shape) < 0.05] = np.nan
    costs, team = rng.integers(1, 9, (3, 3)) * (1 - np.eye(3)), rng.choice(6, size, replace=False)
    if knows_labels:
        table, given = (
            ct.from_wide(answers, values="answer", truth=truth),
            pd.DataFrame(costs).iloc[::-1],
        )
    else:
        table = answers = np.where(np.isnan(answers), np.nan, answers != truth[:, None])
        truth, given = 0 * truth, costs[0, 1]
    paid = []
    for votes, true in zip(answers[:, team], truth, strict=True):
        if not np.isnan(votes).any():
            (label, most), *others = Counter(votes).most_common()
            needed = {"majority": size // 2 + 1, "unanimous": size}.get(rule, rule)
            is_decided = most >= needed and all(count < most for _, count in others)
            paid.append(costs[true, int(label)] if is_decided else np.nan)
    paid = pd.Series(paid)
    result = ct.team_value(table, team=team, rule=rule, costs=given, defer_cost=2, **QUICK)
    expected = (
        1 - paid.fillna(2).mean() / 2,
        paid.isna().mean(),
        (paid.dropna() > 0).mean(),
        paid.mean(),
    )
    found = result.estimate, result.deferred, result.error_rate, result.break_even
    assert found == pytest.approx(expected, nan_ok=True) and result.n_targets == len(paid)


def test_no_mistake_yet_does_not_certify_a_ruinous_one():
    result = ct.team_value(np.zeros((40, 3)), team=[0, 1, 2], costs=1000, defer_cost=1, rng=0)
    assert (result.estimate, result.verdict) == (1, "undecided")


def test_targets_needed_is_the_paired_formula():
    a, b = rasch_errors(np.random.default_rng(0), 2000, [-1, -1.2]).T[:, :, None]
    pilot = ct.compare(a, b, ct.joint_failure, n=1, n_resamples=20_000, rng=0)
    expected = np.var(a - b) * ((1.96 + 1.2816) / 0.01) ** 2
    assert ct.targets_needed(pilot, difference=0.01, power=0.9).estimate == pytest.approx(
        expected, rel=0.03
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"team": ["a", "z"]}, "names 'z'"),
        ({"team": ["a", "a"]}, "each once"),
        ({"costs": -1}, "costs must be"),
        ({"costs": -COSTS}, "cannot be negative"),
        ({"costs": COSTS + 1}, "right decision costs 0"),
        ({"costs": COSTS[:1]}, "no row for the truth 'y'"),
        ({"costs": COSTS[["y"]]}, "no column for the decision 'x'"),
        ({"defer_cost": 0}, "above 0"),
    ],
)
def test_bad_valuations_are_named(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.team_value(VOTES, **{"team": ["a"], "defer_cost": 1, **options})


def test_the_command_line_reads_a_table_of_costs(cli, tmp_path):
    VOTES.to_frame().to_csv(tmp_path / "votes.csv", index=False)
    COSTS.to_csv(tmp_path / "costs.csv", sep=";")
    flags = ["--team", "a", "--costs", tmp_path / "costs.csv", "--defer-cost", 1, "--json"]
    status, out, _ = cli("team", tmp_path / "votes.csv", *flags)
    assert (status, json.loads(out)["estimate"]) == (3, 1 - 9 / 4)
    flags = [
        "--fails",
        "all",
        "--n",
        1,
        "--price",
        "a=1",
        "--price",
        "b=5",
        "--budget",
        2,
        "--json",
    ]
    assert json.loads(cli("team", tmp_path / "votes.csv", *flags)[1])["team"] == ["a"]


def test_a_vote_that_never_defers_shares_the_cost_of_a_tie():
    rng = np.random.default_rng(0)
    answers, truth = rng.integers(3, size=(80, 4)), rng.integers(3, size=80)
    costs = rng.integers(1, 9, (3, 3)) * (1 - np.eye(3))
    table = ct.from_wide(answers, values="answer", truth=truth)
    result = ct.team_value(
        table, team=range(4), rule="vote", costs=pd.DataFrame(costs), defer_cost=2, **QUICK
    )
    wins = np.array([[1 - vote_misses(row, label) for label in range(3)] for row in answers])
    assert result.mean_cost == pytest.approx(np.sum(wins * costs[truth]) / 80)
    assert result.error_rate == pytest.approx(
        ct.select_team(table, fails="vote", n=4, **QUICK).in_sample
    )
    assert result.deferred == 0


def test_a_costly_class_that_was_never_sampled_prevents_approval():
    table = ct.from_wide({"a": [*"xy"] * 150, "truth": [*"xy"] * 150}, values="answer")
    with_rare = pd.concat([COSTS, pd.DataFrame({"x": [500], "y": [500]}, index=["z"])])
    without, result = (
        ct.team_value(table, team="a", costs=c, defer_cost=1, rng=0) for c in (COSTS, with_rare)
    )
    assert (without.verdict, result.verdict) == ("act", "undecided")
    assert "costliest mistake, at 500" in result.notes[0]


def test_thirty_good_clusters_do_not_rule_out_a_bad_one():
    wrong = np.arange(600)[:, None] % 200 == 0
    tables = (ct.from_wide(wrong, values="error", cluster=c) for c in (None, np.arange(600) // 20))
    results = [ct.team_value(t, team=[0], costs=30, defer_cost=1, rng=0) for t in tables]
    assert [result.verdict for result in results] == ["act", "undecided"]
    assert results[1].break_even_high > 30 * 0.04


def test_the_knee_counts_a_rerun_target_once():
    rows = pd.DataFrame({"a": [1] * 20 + [0] * 70 + [1] * 10, "truth": [0] * 90 + [1] * 10})
    rerun = rows.assign(b=rows.a.where(rows.index < 20), c=rows.a.where(rows.index < 20))
    result = ct.belief_knee(ct.from_wide(rerun, values="answer"), **QUICK)
    assert (result.estimate, result.accuracy, result.n_false_alarms) == (2, 0.8, 60)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda table: ct.belief_knee(table, passive=0, rng=0),
        lambda table: ct.team_value(table, team=[0, 1, 2], defer_cost=1, rng=0),
        lambda table: ct.select_team(table, fails="vote", rng=0),
        lambda table: ct.frontier(table, prices=dict.fromkeys(range(3), 1), max_n=1, rng=0),
    ],
)
def test_copies_within_a_cluster_buy_no_precision(statistic):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=100)
    answers = truth[:, None] ^ (rng.random((100, 3)) < [0.2, 0.4, 0.4])
    rows = np.arange(900) // 9
    once = statistic(ct.from_wide(answers, values="answer", truth=truth))
    copied = statistic(
        ct.from_wide(answers[rows], values="answer", truth=truth[rows], cluster=rows)
    )
    assert copied.conf_high - copied.conf_low == pytest.approx(
        once.conf_high - once.conf_low, rel=0.15
    )


def test_a_planned_valuation_allows_for_the_unseen_mistake():
    def valued(n_targets):
        wrong = np.arange(n_targets)[:, None] % 1000 == 0
        return ct.team_value(wrong, team=[0], costs=200, defer_cost=1, n_resamples=20_000, rng=0)

    with pytest.warns(ct.ReliabilityWarning, match="floor"):
        needed = ct.targets_needed(valued(1000), difference=0.8, power=0.5).estimate
    # With even odds, the lower limit at the planned size is about zero. Variance alone asks for 240.
    assert 900 < needed < 1400 and abs(valued(1000).conf_low) < 0.25


def test_a_plan_from_a_handful_of_mistakes_is_called_a_floor():
    def planned(n_mistakes):
        wrong = np.arange(500)[:, None] < n_mistakes
        pilot = ct.team_value(wrong, team=[0], costs=250 / n_mistakes, defer_cost=1, rng=0)
        return ct.targets_needed(pilot, difference=0.3)

    with pytest.warns(ct.ReliabilityWarning, match="floor"):
        planned(5)
    assert planned(50).notes == ()
