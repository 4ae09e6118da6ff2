"""Small tables that once went wrong, each with its right value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.helpers import one_line, tiny_tables
from tests.laws.tables import QUICK

CASES = Path(__file__).parent / "cases"


def wide(name, **options):
    return ct.read_errors(CASES / f"{name}.csv", values="answer", **options)


def test_ties_do_not_go_to_the_truth():
    errors = ct.read_errors(CASES / "open_ended_ties.csv", target="target", model="model")
    assert ct.fit_vote(errors, **QUICK).estimate == pytest.approx(0.395, abs=0.005)


def test_a_blank_abstains():
    errors = wide("blanks_in_a_vote", missing="wrong")
    assert ct.joint_failure(errors, fails="vote", **QUICK).estimate == pytest.approx(0.14, abs=5e-4)
    assert ct.fit_vote(errors, **QUICK).rivals.estimate[0] == pytest.approx(0.14, abs=5e-4)


@pytest.mark.parametrize("command", [["team", "--fails", "vote"], ["vote"]])
def test_a_command_prints_the_tables_checks(command, cli):
    _, out, _ = cli(command[0], CASES / "vote_hides_checks.csv", "--values", "answer", *command[1:])
    assert "Check the data" in out and "'Yes'" in out


def test_with_the_case_mended_the_team_fails_more():
    frame = pd.read_csv(CASES / "vote_hides_checks.csv")
    errors = ct.from_wide(frame.assign(best=frame.best.str.lower()), values="answer")
    assert ct.select_team(errors, fails="vote", **QUICK).better == "single"


def test_targets_that_nobody_answered_are_deferred_and_have_a_truth(cli, tmp_path):
    cli("vote", CASES / "abstaining_rules.csv", "--values", "answer", "--out", tmp_path / "a.csv")
    decisions = pd.read_csv(tmp_path / "a.csv")
    assert decisions.target.tolist() == list(range(600)) and decisions.deferred.sum() == 272
    spam = ct.tidy(ct.prevalence(wide("abstaining_rules"))).set_index("label").loc["spam"]
    assert spam.conf_low < 0.267 < spam.conf_high < 0.35


@tiny_tables
def test_blank_answers_are_counted_beside_an_accuracy():
    found = ct.accuracy(ct.read_errors(CASES / "null_when_wrong.csv"), **QUICK)
    assert "Missing answers left out: 50 of 80." in one_line(found)


@tiny_tables
@pytest.mark.parametrize("seed", range(6))
def test_flawless_readers_have_no_n_eff(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=300)
    known = np.where(rng.random(300) < 0.2, truth, np.nan)
    errors = ct.from_wide(np.tile(truth[:, None], 3), values="answer", truth=known)
    with pytest.warns(ct.UndefinedWarning, match="no errors"):
        assert np.isnan(ct.n_eff(errors, unlabelled="use", **QUICK).estimate)
    assert ct.tidy(ct.accuracy(errors, **QUICK)).estimate.tolist() == [1, 1, 1]


def test_a_vote_that_flags_nothing_is_not_advised():
    errors = wide("rare_class")
    vote = ct.fit_vote(errors, **QUICK)
    assert not ct.decide(vote, errors).answer.any()
    # 8 of the 13 that are labelled.
    assert list(vote.labels.iloc[1][["truth", "recall", "plain_recall"]]) == [1, 0, 8 / 13]
    assert "equals a constant" in one_line(vote)
    for text in (one_line(vote), ct.report(errors, **QUICK).findings[0]):
        assert "always answering '0'" in text and "costs=" in text and "Use " not in text
    costs = pd.DataFrame([[0, 1], [20, 0]])
    report = ct.report(errors, costs=costs, **QUICK)
    assert "at a cost of" in report.findings[0] and "pandas.DataFrame({0:" in one_line(report)
    assert ct.decide(ct.fit_vote(errors, costs=costs, **QUICK), errors).answer.mean() > 0.1
