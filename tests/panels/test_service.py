"""A vote in service: saved, read, given one target at a time, and watched for drift."""

import datetime
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._panels.answer_profile import Rates
from corrtom._panels.drift import _compared
from tests.helpers import one_line
from tests.laws.tables import KINDS, QUICK, data, result, table
from validation.claims._votes import simulated

SAVED = Path(__file__).parent / "saved"
COSTS = pd.DataFrame([[0, 1, 2], [4, 0, 1], [9, 2, 0]])


def drawn(n_targets, seed=0, rates=(0.1, 0.15, 0.2, 0.25), **options):
    return simulated(np.random.default_rng(seed), n_targets, rates, **options)


def unlabelled(panel):
    return panel.frame().drop(columns="truth")


def reread(vote, folder):
    vote.save(folder / "vote.json")
    return ct.read_vote(folder / "vote.json")


def assert_alone_as_in_a_batch(vote, frame, batch):
    source = "reader" if "reader" in frame else "model"
    for row in batch.head(60).itertuples():
        own = frame[frame.target == row.target]
        answers = {
            x: list(y) if source == "model" else y.item() for x, y in own.groupby(source).answer
        }
        (alone,) = ct.decide(vote, answers).itertuples()
        assert (alone.answer, alone.deferred) == (row.answer, row.deferred)
        assert alone.probability == pytest.approx(row.probability, abs=1e-11)


@pytest.fixture(scope="module")
def vote():
    return ct.fit_vote(drawn(600).frame(), max_error=0.08, **QUICK)


# One target


@pytest.mark.parametrize("kind", KINDS)
def test_a_dict_is_decided_as_in_a_batch_and_a_saved_vote_is_the_same(kind, tmp_path):
    vote, batch = result("fit_vote", table(kind)), result("decide", table(kind))
    read = reread(vote, tmp_path)
    assert json.loads(read.to_json()) | {"notes": 0} == json.loads(vote.to_json()) | {"notes": 0}
    with notes_only():
        pd.testing.assert_frame_equal(ct.decide(read, table(kind)), batch, check_exact=True)
        assert ct.drift_test(read, table(kind), **QUICK) == result("drift_test", table(kind))
        assert_alone_as_in_a_batch(read, data(kind).frame, batch)


@pytest.mark.parametrize(
    ("n_labels", "options"), [(3, {"costs": COSTS}), (3, {"team": [0, 2]}), (14, {})]
)
def test_so_it_is_with_costs_teams_and_strangers(n_labels, options, tmp_path):
    frame = drawn(200, n_labels=n_labels).frame()
    frame.loc[7, "answer"] = n_labels - 1 + n_labels // 14  # many labels, and a stray one
    with notes_only():
        vote = reread(ct.fit_vote(frame, **options, **QUICK), tmp_path)
        frame = frame.head(120).drop(columns="truth")
        frame.loc[frame.index % 7 == 0, "reader"] = 9
        frame.loc[frame.index % 5 == 0, "answer"] = 99
        assert_alone_as_in_a_batch(vote, frame, ct.decide(vote, frame))


def test_answers_outside_a_closed_set_abstain_and_half_of_them_defer():
    vote = ct.fit_vote(drawn(200).frame(), **QUICK)
    rows = [
        ["unsure", "unsure", 1, None],
        [1, 1, "unsure", 1],
        [None] * 4,
        ["?", "?", 0, 0],
        ["?"] * 4,
    ]
    with pytest.warns(ct.ReliabilityWarning) as caught:
        batch = ct.decide(vote, ct.from_wide(pd.DataFrame(rows, dtype=object), values="answer"))
        alone = pd.concat([ct.decide(vote, dict(enumerate(row))) for row in rows])
    assert sum("new to the vote" in str(each.message) for each in caught) == 5
    for decisions in (batch, alone):
        assert list(decisions.answer) == [1, 1, None, 0, None]
        assert list(decisions.deferred) == [True, False, True, True, True]


def test_a_dict_is_read_as_a_table_would_be(vote):
    expected = ct.decide(vote, {0: 1, 1: 0})
    assert ct.decide(vote, {"0": " 1", 1: 0.0, 2: "NA", 3: np.nan}).equals(expected)
    assert ct.decide(vote, {}).deferred.item()
    assert len(ct.decide(vote, unlabelled(drawn(40)).to_dict("list"))) == 40
    with pytest.raises(ct.InputError, match="one plain value"):
        ct.decide(vote, {0: [{"verdict": 1}]})


def test_a_changed_decision_does_not_change_the_next(vote):
    first = ct.decide(vote, {0: 1, 1: 1})
    first.loc[0, "answer"] = 5
    assert ct.decide(vote, {0: 1, 1: 1}).answer.item() == 1


# The file


@pytest.mark.parametrize("labels", [(False, True), ("não", "sim"), (0.5, 2), ("007", 7)])
def test_labels_keep_their_spelling_and_type(labels, tmp_path):
    frame = drawn(60).frame()
    for column in ("answer", "truth"):
        frame[column] = np.array(labels, dtype=object)[frame[column].astype(int)]
    frame = frame.assign(model=frame.reader // 2)  # so that readers are named by pairs
    read = reread(ct.fit_vote(frame, **QUICK), tmp_path)
    assert set(map(repr, ct.decide(read, frame).answer.tolist())) == set(map(repr, labels))
    assert ct.decide(read, {(0, 0): labels[1], (0, 1): labels[1]}).answer.item() == labels[1]


def test_another_process_decides_alike(vote, tmp_path):
    vote.save(tmp_path / "vote.json")
    unlabelled(drawn(100, 1)).to_csv(tmp_path / "new.csv", index=False)
    code = "ct.decide(ct.read_vote('vote.json'), ct.read_errors('new.csv')).to_parquet('out')"
    subprocess.run(
        [sys.executable, "-c", f"import corrtom as ct; {code}"], cwd=tmp_path, check=True
    )
    assert pd.read_parquet(tmp_path / "out").equals(ct.decide(vote, unlabelled(drawn(100, 1))))


@pytest.mark.parametrize("name", ["costs", "open_ended"])
def test_a_file_of_version_1_decides_as_it_did(name):
    """These files are never to be written again: users hold others like them."""
    vote, kept = ct.read_vote(SAVED / f"{name}_1.json"), pd.read_csv(SAVED / f"{name}_1.csv")
    answers = ct.from_wide(kept[["a", "b", "c"]], values="answer")
    decisions = ct.decide(vote, answers)
    assert list(decisions.answer) == list(kept.decision)
    assert list(decisions.deferred) == list(kept.deferred)
    assert list(decisions.probability) == pytest.approx(list(kept.probability), abs=1e-11)
    rates = ct.tidy(ct.drift_test(vote, answers))
    assert list(rates.before) == pytest.approx(list(rates.now))
    assert "Fitted vote of 3 readers" in repr(vote)


def test_a_file_holds_no_target_and_no_open_ended_answer(tmp_path):
    frame = drawn(30, n_labels=10**6).frame()
    frame = frame.assign(
        **{x: "secret " + frame[x].astype(int).astype(str) for x in ("target", "answer", "truth")}
    )
    frame.loc[0, "answer"] = None
    read = reread(ct.fit_vote(frame, **QUICK), tmp_path)
    assert "secret" not in (tmp_path / "vote.json").read_text()
    assert (
        read.notes
        == reread(read, tmp_path).notes
        == ("The fit had 1 note, which a saved vote does not keep.",)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[" * 100_000, "is damaged"),
        (lambda text: text.replace('"quorum": 4', '"quorum": 5'), "does not match its checksum"),
        (lambda text: text.replace('"checksum"', '"sum"'), "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "later corrtom.*version 2"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "is damaged"),
        (lambda text: text.replace('"kind": "labels"', '"kind": "ranks"'), "later corrtom"),
        (lambda text: "[1]", "no saved vote"),
    ],
)
def test_a_bad_file_is_refused(vote, tmp_path, change, message):
    vote.save(file := tmp_path / "vote.json")
    file.write_text(change(file.read_text()))
    with pytest.raises(ct.InputError, match=message):
        ct.read_vote(file)


def test_a_file_may_be_reformatted(vote, tmp_path):
    vote.save(file := tmp_path / "vote.json")
    text = json.dumps(json.loads(file.read_text()), indent=2, sort_keys=True)
    text = re.sub(r"\.0\b", "", text)  # as JavaScript writes whole numbers
    file.write_text(text, "utf-8-sig", newline="\r\n")
    assert ct.read_vote(file) == vote


def test_a_failed_save_keeps_the_old_file(vote, tmp_path):
    vote.save(tmp_path / "vote.json")
    frame = drawn(60).frame()
    dated = frame.assign(reader=[datetime.date(2020, 1, 1 + x) for x in frame.reader])
    with pytest.raises(ct.InputError, match="is a date that JSON cannot hold"):
        ct.fit_vote(dated, **QUICK).save(tmp_path / "vote.json")
    assert ct.read_vote(tmp_path / "vote.json") == vote


# Drift


def test_the_rates_are_those_of_the_answers(vote):
    panel = drawn(300, 1, asked=0.8)
    with notes_only():
        rates = ct.tidy(ct.drift_test(vote, unlabelled(panel))).set_index(["reader", "what"]).now
    first, second = panel.answers[:, :2].T
    assert rates[0, "answers"] == pytest.approx(np.mean(first >= 0))
    assert rates[0, "gives '1'"] == pytest.approx(first[first >= 0].mean())
    agreement = rates.get((0, "agrees with '1'"), rates.get((1, "agrees with '0'")))
    assert agreement == pytest.approx(np.mean((first == second)[(first >= 0) & (second >= 0)]))


def test_without_clusters_a_rate_gets_the_likelihood_ratio_test():
    before, now = (
        Rates(*np.array([[k / n, n, n, 1, np.nan]]).T) for k, n in ((30, 600), (25, 200))
    )
    expected = stats.chi2_contingency([[30, 570], [25, 175]], lambda_="log-likelihood")
    assert _compared(before, now)[0] ** 2 == pytest.approx([expected.statistic])


def test_a_swapped_reader_is_named(vote):
    panel = drawn(200, 1)
    same = ct.drift_test(vote, unlabelled(panel))
    assert (same.verdict, same.readers) == ("undecided", ()) and same.p_value > 0.05
    assert "change in the truth alone" in one_line(same)
    panel.answers[:, 2] = panel.truth ^ (np.random.default_rng(2).random(200) < 0.4)
    found = ct.drift_test(vote, unlabelled(panel))
    assert (found.verdict, found.readers) == ("changed", (2,)) and found.p_value < 0.001
    assert set(found.rates.reader[found.rates.changed]) == {2}


def test_a_reader_that_leaves_or_joins_is_a_change(vote):
    frame = unlabelled(drawn(100, 1))
    assert ct.drift_test(vote, frame[frame.reader != 3]).readers == (3,)
    joined = pd.concat([frame, frame[frame.reader == 0].assign(reader=7)])
    assert ct.drift_test(vote, joined).readers == ("the other readers",)


def test_a_small_change_in_a_huge_batch_does_not_count():
    panel = drawn(10_000)
    vote = ct.fit_vote(panel.frame(np.arange(10_000) % 50 == 0), **QUICK)
    panel.answers[:700, 0] = 1
    found = ct.drift_test(vote, unlabelled(panel))
    assert found.rates.p_value.min() < 0.01
    assert (found.verdict, found.p_value) == ("undecided", 1)


def test_clusters_are_allowed_for():
    before, now = (drawn(20, seed).take(np.arange(20).repeat(30)) for seed in (0, 1))
    before, now = (x._replace(cluster=np.arange(600) // 30) for x in (before, now))
    with notes_only():
        vote = ct.fit_vote(before.frame(), **QUICK)
    assert ct.drift_test(vote, unlabelled(now)).verdict == "undecided"
    with pytest.warns(ct.ReliabilityWarning, match="came in clusters"):
        ct.drift_test(vote, unlabelled(now).drop(columns="cluster"))
    blind = ct.fit_vote(before.frame().drop(columns="cluster"), **QUICK)
    assert ct.drift_test(blind, unlabelled(now).drop(columns="cluster")).verdict == "changed"


def test_new_labels_show_a_change_in_the_truth_alone(vote):
    panel = drawn(400, 1)
    panel = panel._replace(truth=panel.truth ^ (np.arange(400) % 4 == 0))
    found, decisions = ct.drift_test(vote, panel.frame(), **QUICK), ct.decide(vote, panel.frame())
    assert found.error == pytest.approx(
        (decisions.answer != panel.truth)[~decisions.deferred].mean()
    )
    assert found.verdict == "undecided" and found._falls_short()
    assert "breaks the cap of 8.00%" in one_line(found)


@pytest.mark.parametrize(("n_targets", "n_labels"), [(1, 0), (1, 1), (50, 1), (50, 3)])
def test_a_tiny_batch_shows_nothing(vote, n_targets, n_labels):
    with notes_only():
        found = ct.drift_test(vote, drawn(n_targets, 1).frame(np.arange(n_targets) < n_labels))
    assert not found._falls_short() and "no change" in one_line(found)
