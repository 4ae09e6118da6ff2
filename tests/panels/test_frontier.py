"""frontier, against enumeration."""

import itertools

import numpy as np
import pytest

import corrtom as ct
from corrtom._panels import priced_rules
from corrtom._panels.roster import Roster
from tests.helpers import one_line
from tests.panels.test_select_team import QUICK, draws, sampled_table, vote_failure


def enumerated(answers, n_samples, prices, kind, team):
    """The mean price and error, over every draw of the team's samples."""
    results = []
    for draw in draws(team, n_samples):
        if kind == "cascade":
            a, b, c = answers[:, draw].T
            results.append(
                (prices[[*team]] @ [1, 1, np.mean(a != b)], np.mean(np.where(a == b, a, c) != 0))
            )
        else:
            results.append((prices[[*team]].sum(), vote_failure(answers, draw)))
    return np.mean(results, axis=0)


@pytest.mark.parametrize(("n_samples", "n_labels"), [(1, 2), (1, 4), (2, 2), (2, 5)])
def test_every_rule_has_its_price_and_error(n_samples, n_labels):
    rng = np.random.default_rng(n_labels)
    answers = rng.integers(1, n_labels, (30, 6)) * (rng.random((30, 6)) < 0.45)
    table, prices = sampled_table(answers, n_samples), rng.random(6 // n_samples)
    candidates = Roster.of(table, "frontier", most_seats=5).own_cases(np.arange(len(prices)))[0]
    scorer = priced_rules.Scorer.of(candidates, prices, 5, np.array([0]))
    found = priced_rules.PricedRules.of(scorer, scorer.sizes()[0], np.ones((1, 1)))
    options = [(kind, tuple(team)) for kind, team in map(found.option, range(len(found.price)))]
    models, choose = range(len(prices)), itertools.combinations_with_replacement
    sizes = (1, 3, 5) if n_labels == 2 else (1, 3, 4, 5)
    expected = [("vote" if n > 1 else "single", team) for n in sizes for team in choose(models, n)]
    expected += [("cascade", (*pair, third)) for pair in choose(models, 2) for third in models]
    assert sorted(options) == sorted(option for option in expected if draws(option[1], n_samples))
    truths = np.array([enumerated(answers, n_samples, prices, *option) for option in options])
    np.testing.assert_allclose(
        np.column_stack([found.price, found.errors[:, 0] / 30]), truths, rtol=1e-6
    )
    for row in ct.tidy(ct.frontier(table, prices=dict(enumerate(prices)), **QUICK)).itertuples():
        assert (row.price, row.in_sample) == pytest.approx(
            enumerated(answers, n_samples, prices, row.kind, row.team)
        )
        assert row.in_sample == pytest.approx(truths[truths[:, 0] <= row.price + 1e-9, 1].min())


def test_a_second_stage_is_scored_on_the_targets_that_reach_it():
    turn = np.arange(1000) % 20
    # The dear reader errs on a tenth of all targets, and on half of those where the others differ.
    errors = np.column_stack([turn < 2, (turn >= 2) & (turn < 4), (turn == 0) | (turn == 2)])
    errors[:, 2] |= turn == 19
    rows = ct.tidy(ct.frontier(errors, prices={0: 1, 1: 1.5, 2: 10}, rng=0))
    assert rows.kind.tolist() == ["single"]
    errors[:, 2] &= turn != 0
    result = ct.frontier(errors, prices={0: 1, 1: 1.5, 2: 10}, rng=0)
    row = ct.tidy(result).iloc[-1]
    assert (row.team, row.price, row.escalated, row.estimate) == ((0, 1, 2), 4.5, 0.2, 0.05)
    assert result.advice == "better" and "Use 0 and 1, then 2 if they differ" in one_line(result)
    assert "wrong answers are taken to agree" in result.notes[0]


def test_luck_is_not_listed_as_a_gain():
    rng = np.random.default_rng(0)
    prices = {reader: 1 + reader for reader in range(8)}
    tables = (rng.random((100, 8)) < 0.5 for _ in range(30))
    least = [
        ct.tidy(ct.frontier(table, prices=prices, max_n=3, **QUICK)).estimate.min()
        for table in tables
    ]
    assert np.mean(least) > 0.485


def test_a_cheap_reader_that_is_nearly_as_good_is_advised():
    turn = np.arange(2000) % 500
    errors = np.column_stack([turn < 51, turn < 50])
    result = ct.frontier(errors, prices={0: 1, 1: 10}, rng=0)
    assert (result.advice, result.rule, result.single) == ("cheaper", "0 alone", 1)
    errors[:, 0] = turn < 60
    result = ct.frontier(errors, prices={0: 1, 1: 10}, rng=0)
    assert (result.advice, result.rule) == ("undecided", "1 alone")


def test_readers_may_be_priced_by_model_and_none_may_be_left_out():
    digits = ct.datasets.load_example("digits")
    prices = dict.fromkeys(digits.models, 2) | {"tree-1": 1}
    rows = ct.tidy(ct.frontier(digits, prices=prices, max_n=1, **QUICK))
    assert (rows.team[0], rows.price.tolist()) == (("tree-1",), [1, 2])
    with pytest.raises(ct.InputError, match="prices has none for 'forest-0'"):
        ct.frontier(digits, prices={"tree": 1})


def test_too_many_rules_are_left_out_or_refused(monkeypatch):
    errors, prices = np.random.default_rng(0).random((40, 8)) < 0.3, dict.fromkeys(range(8), 1)
    monkeypatch.setattr(priced_rules, "_MOST_RULES", 300)
    assert (
        "Votes of 5 or more were not tried" in ct.frontier(errors, prices=prices, **QUICK).notes[0]
    )
    monkeypatch.setattr(priced_rules, "_MOST_RULES", 100)
    with pytest.raises(ct.InputError, match="too many"):
        ct.frontier(errors, prices=prices)
