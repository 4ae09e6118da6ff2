import json

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from validation.claims._votes import simulated


@pytest.fixture
def answers(tmp_path):
    frame = simulated(np.random.default_rng(0), 120, [0.1, 0.2, 0.3]).frame(np.arange(120) % 2 == 0)
    words = {0: "=1+1", 1: "fine"}
    frame = frame.assign(answer=frame.answer.map(words), truth=frame.truth.map(words))
    frame.assign(task=frame.target // 30).to_csv(tmp_path / "answers.csv", index=False)
    return tmp_path / "answers.csv"


def test_the_file_holds_the_librarys_decisions_as_text(cli, answers):
    out = answers.with_name("decisions.csv")
    status, printed, said = cli("vote", answers, "--out", out, "--json")
    table = ct.read_errors(answers)
    vote = ct.fit_vote(table, rng=0)
    assert (status, json.loads(printed)["estimate"]) == (0, vote.estimate)
    assert "120 targets, 0 of them deferred" in said
    written = pd.read_csv(out)
    assert set(written.answer) == {" =1+1", "fine"}
    written["answer"] = written.answer.str.strip()
    pd.testing.assert_frame_equal(written, ct.decide(vote, table), check_dtype=False)


def test_a_target_of_two_columns_is_written_as_two(cli, answers):
    out = answers.with_name("decisions.csv")
    cli("vote", answers, "--out", out, "--target", "task", "--target", "target", "--team", 0, 1)
    written = pd.read_csv(out)
    assert list(written.target) == list(range(120))
    assert written.task.equals(written.target // 30)


def test_an_uncertified_cap_defers_everything_and_exits_with_3(cli, answers):
    out = answers.with_name("decisions.csv")
    status, printed, _ = cli("vote", answers, "--out", out, "--max-error", 0.001)
    assert status == 3 and "cannot certify" in printed
    assert pd.read_csv(out).deferred.all()


def test_the_input_is_never_overwritten(cli, answers, monkeypatch):
    before = answers.read_bytes()
    with answers.open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        for source in (answers, answers.with_name("*.csv"), "-"):
            status, _, said = cli("vote", source, "--out", answers)
            assert status == 2 and "would overwrite the input" in said
    assert answers.read_bytes() == before


def test_a_saved_vote_decides_a_new_file_and_notices_a_change(cli, answers):
    saved, first, second = (answers.with_name(x) for x in ("vote.json", "1.csv", "2.csv"))
    assert cli("vote", answers, "--save", saved, "--out", first)[0] == 0
    status, printed, _ = cli("vote", answers, "--use", saved, "--out", second)
    assert status == 0 and "undecided" in printed and first.read_text() == second.read_text()
    frame = pd.read_csv(answers)
    frame.assign(answer=frame.answer.mask(frame.reader == 1, "timeout")).to_csv(answers)
    status, printed, _ = cli("vote", answers, "--use", saved, "--out", second, "--json")
    found = json.loads(printed)
    assert (status, found["verdict"], found["readers"]) == (3, "changed", [1])
    assert "new to the vote: 'timeout'" in found["notes"][0]
    assert len(pd.read_csv(second)) == 120 and first.read_text() != second.read_text()


@pytest.mark.parametrize("command", ["vote", "report"])
def test_costs_come_from_a_file(cli, answers, command):
    answers.with_name("costs.csv").write_text("truth,fine,=1+1\nfine,0,1\n=1+1,5,0\n")
    printed = cli(command, answers, "--costs", answers.with_name("costs.csv"), "--n-res", 49)[1]
    assert {"vote": "per held-out target", "report": "at a cost of"}[command] in " ".join(
        printed.split()
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--use kept.csv --max-error 0.1", "--max-error is for fitting"),
        ("--use absent.json", "cannot be read"),
        ("--use kept.csv", "no saved vote"),
        ("--save answers.csv", "--save would overwrite"),
        ("--costs kept.csv --out kept.csv", "--out would overwrite"),
        ("--save new.csv --out new.csv", "the same file"),
    ],
)
def test_flags_that_would_lose_something_are_refused(cli, answers, monkeypatch, flags, message):
    monkeypatch.chdir(answers.parent)
    answers.with_name("kept.csv").write_text("truth")
    status, _, said = cli("vote", "answers.csv", *flags.split())
    assert status == 2 and message in said
