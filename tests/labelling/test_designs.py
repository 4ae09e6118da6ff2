"""How labels were chosen: what is found, what is declared, and the figures that follow."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._labelling.model import labelling
from tests.helpers import one_line, rasch_errors, tiny_tables

QUICK = {"n_resamples": 400, "rng": 0}
CASES = Path(__file__).parent / "cases"


def case(name, **options):
    return ct.read_errors(CASES / f"{name}.csv", values="answer", **options)


def panel(n_readers=3, share=0.3, n_targets=2000, seed=0):
    rng = np.random.default_rng(seed)
    truth = 1 * (rng.random(n_targets) < share)
    errors = rasch_errors(rng, n_targets, np.linspace(-2.5, -1.5, n_readers)).astype(int)
    return pd.DataFrame(truth[:, None] ^ errors).add_prefix("r").assign(truth=truth)


def table_of(frame, is_labelled, **options):
    readers = [name for name in frame if name[0] == "r"]
    frame = frame.assign(truth=frame.truth.where(is_labelled))
    return ct.from_wide(frame, values="answer", readers=readers, **options)


def first_of_each(column, counts):
    return column.groupby(column).cumcount() < column.map(counts)


def share_of(table, label=1):
    return ct.tidy(ct.prevalence(table)).set_index("label").loc[label]


def width(found):
    return found.conf_high - found.conf_low


# Small tables that once went wrong


def test_flagged_labels_leave_the_passes_unknown():
    errors = case("only_flagged_labelled")
    with pytest.warns(ct.ReliabilityWarning) as caught:
        passes, accuracy = share_of(errors, "pass"), ct.accuracy(errors, **QUICK)
    assert passes.conf_low < 0.1 and passes.conf_high > 0.9
    assert accuracy.conf_low < 0.1 and accuracy.conf_high > 0.924
    said = " ".join(str(each.message) for each in caught)
    assert "No label covers the 904 targets" in said and "corrected for" not in said


def test_a_balanced_calibration_set_is_spanned_and_can_be_declared():
    with pytest.warns(ct.ReliabilityWarning, match="by the truth.*labelled_by="):
        guess = share_of(case("balanced_calibration"), "pass")
    errors = case("balanced_calibration", labelled_by="truth")
    declared, accuracy = share_of(errors, "pass"), ct.accuracy(errors, unlabelled="ignore", **QUICK)
    assert guess.conf_low < 0.758 and guess.conf_high > 0.9
    assert declared.conf_low < 0.9 < declared.conf_high and declared.conf_low > 0.8
    assert accuracy.conf_low < 0.948 < accuracy.conf_high and accuracy.conf_low > 0.871


@tiny_tables
def test_a_vote_is_not_approved_on_the_cases_that_it_flagged():
    found = ct.team_value(
        case("mostly_flagged_labelled"), team=list("abcde"), costs=10, defer_cost=1, **QUICK
    )
    assert found.verdict != "act"
    assert found.break_even_low < 1.95 < found.break_even_high


def test_a_reader_who_abstains_does_not_flatter_a_team_that_it_is_not_on():
    found = ct.select_team(case("one_reader_abstains"), fails="vote", keep=list("abc"), **QUICK)
    assert found.in_sample == pytest.approx(0.11, abs=5e-4) == found.estimate
    report = json.loads(ct.report(case("one_reader_abstains"), **QUICK).to_json())
    assert report["advice"]["estimate"] == pytest.approx(0.11)
    shy = ct.team_value(case("one_reader_abstains"), team=["shy"], defer_cost=1, **QUICK)
    assert "The rest could put its error over all targets anywhere from" in shy.notes[0]


# Against the textbook


def test_labels_by_truth_give_rogan_and_gladens_estimate_and_variance():
    frame = panel(1, 0.2, 5000)
    is_labelled = first_of_each(frame.truth, {0: 300, 1: 300})
    rates, seen = frame[is_labelled].groupby("truth").r0.mean(), frame.r0[~is_labelled].mean()
    share = (seen - rates[0]) / (rates[1] - rates[0])
    variance = (
        seen * (1 - seen) / 4400 + np.square([1 - share, share]) @ (rates * (1 - rates)) / 300
    )
    table = table_of(frame, is_labelled, labelled_by="truth")
    found = share_of(table)
    assert found.estimate == pytest.approx((300 + 4400 * share) / 5000, abs=0.002)
    assert width(found) == pytest.approx(
        0.88 * 3.92 * variance**0.5 / (rates[1] - rates[0]), rel=0.1
    )
    # The resampled interval of one mean, and the closed form for many, allow for the same things.
    accuracy = ct.accuracy(table, n_resamples=4000, rng=0)
    assert width(accuracy) == pytest.approx(width(ct.tidy(accuracy).iloc[0]), rel=0.12)


def test_recall_follows_begg_and_greenes():
    frame = panel(1, 0.2, 5000)
    is_labelled = first_of_each(frame.r0, {0: 200, 1: 200})
    true_ones = frame[is_labelled].groupby("r0").truth.mean() * frame.r0.value_counts()
    table = table_of(frame, is_labelled, labelled_by="answers")
    found = ct.by(table, "truth", ct.accuracy, **QUICK).set_index("truth").loc[1]
    assert found.estimate == pytest.approx(true_ones[1] / true_ones.sum())
    assert found.conf_low < frame.r0[frame.truth == 1].mean() < found.conf_high


def test_known_chances_give_hajeks_mean_with_no_unlabelled_target():
    rng = np.random.default_rng(0)
    errors, chance = rasch_errors(rng, 300, [-1, -1, -1]), rng.uniform(0.05, 1, 300)
    frame = pd.DataFrame(errors).assign(p=chance)
    table = ct.from_wide(frame, values="error", label_chance="p")
    expected = np.average(errors, axis=0, weights=1 / chance)
    assert ct.tidy(ct.accuracy(table, **QUICK)).sort_values(
        "reader"
    ).estimate.tolist() == pytest.approx(1 - expected)
    vote = np.average(errors.sum(axis=1) > 1, weights=1 / chance)
    assert ct.joint_failure(
        table, fails="majority", baseline="readers", **QUICK
    ).estimate == pytest.approx(vote)
    assert ct.select_team(table, fails="majority", **QUICK).in_sample == pytest.approx(vote)
    with pytest.warns(ct.ReliabilityWarning, match="labelled targets only"):
        ct.kish_n_eff(table, **QUICK)


def test_the_search_for_a_team_is_weighted():
    # Reader 0 is right on the many targets that are seldom labelled, and reader 1 on the rest.
    frame = pd.DataFrame([[0, 1, 0.01]] * 20 + [[1, 0, 1.0]] * 100).rename(columns={2: "p"})
    table = ct.from_wide(frame, values="error", label_chance="p")
    assert ct.select_team(table, fails="all", n=1, **QUICK).team == (0,)


def test_a_vote_fitted_to_balanced_labels_knows_that_a_class_is_rare():
    frame = panel(3, 0.05, 4000)
    table = table_of(frame, first_of_each(frame.truth, {0: 100, 1: 100}), labelled_by="truth")
    vote = ct.fit_vote(table, **QUICK)
    error = np.mean(ct.decide(vote, table).answer != frame.truth)
    assert vote.conf_low < error < min(vote.conf_high, 0.06)


# What is found


def test_random_labels_are_assumed_and_draw_no_note():
    rng, frame = np.random.default_rng(0), panel(5, n_targets=600)
    frame = frame.assign(topic=rng.integers(20, size=600), length=rng.random(600))
    tables = [table_of(frame, rng.random(600) < 0.2) for _ in range(60)]
    assert sum(not labelling(table).is_random for table in tables) <= 3
    found = ct.n_eff(tables[0], **QUICK)
    assert found.notes == () and "assumed to be a random sample" in one_line(found)
    assert "assumed" not in str(ct.n_eff(ct.as_errors(tables[0], labelled_by="random"), **QUICK))


def test_labelling_whole_clusters_at_random_looks_random():
    rng, cluster = np.random.default_rng(0), np.arange(1000) // 25
    n_noted = 0
    for _ in range(25):
        errors = rng.logistic(size=(1000, 5)) < 2 * rng.normal(size=40)[cluster, None] - 1.5
        frame = pd.DataFrame(1 * errors).add_prefix("r").assign(truth=0)
        n_noted += not labelling(table_of(frame, cluster < 8, cluster=cluster)).is_random
    assert n_noted <= 1


def test_consecutive_labels_draw_a_note_and_change_no_number():
    frame = panel().assign(id=range(2000))
    first, scattered = table_of(frame, frame.index < 200), frame.sample(frac=1, random_state=0)
    found, expected = (
        ct.accuracy(x, **QUICK) for x in (first, table_of(scattered, scattered.index < 200))
    )
    assert "consecutive rows" in found.notes[0] and expected.notes == ()
    assert found.estimate == pytest.approx(expected.estimate)


@pytest.mark.parametrize("column", ["topic", "confidence"])
def test_labels_that_follow_another_column_are_found(column):
    rng = np.random.default_rng(0)
    values = {"topic": rng.choice(list("abcd"), 2000), "confidence": rng.random(2000)}[column]
    is_labelled = (values == "a" if column == "topic" else values < 0.25) & (rng.random(2000) < 0.4)
    with pytest.warns(ct.ReliabilityWarning) as caught:
        found = ct.accuracy(table_of(panel().assign(**{column: values}), is_labelled), **QUICK)
    assert f"'{column}' is" in str(caught[0].message) and width(found) > 0.5


def test_a_column_that_only_labelled_targets_have_is_no_sign():
    is_labelled = np.arange(2000) % 10 == 0
    frame = panel().assign(checker=np.where(is_labelled, "x", None))
    assert labelling(table_of(frame, is_labelled)).is_random


def test_one_judge_among_many_is_found_to_have_chosen():
    frame = panel(12)
    found = labelling(
        table_of(frame, first_of_each(frame.r7, {0: 0, 1: 200}), labelled_by="answers")
    )
    assert (
        found.accounts[0].is_unknown.tolist()
        == [False] * 200 + (frame.r7 == 0)[~first_of_each(frame.r7, {0: 0, 1: 200})].tolist()
    )


@pytest.mark.parametrize("declared", ["random", "truth", "topic"])
def test_a_declaration_is_followed_and_checked(declared):
    frame = panel(5).assign(topic=np.arange(2000) % 2)
    is_split = frame.filter(like="r").drop(columns="truth").nunique(axis=1) > 1
    table = table_of(frame, first_of_each(is_split, {True: 280, False: 20}), labelled_by=declared)
    with pytest.warns(ct.ReliabilityWarning, match="do not look chosen as was declared"):
        ct.n_eff(table, **QUICK)
    assert labelling(table).is_random == (declared == "random")


def test_a_good_reader_is_not_accused_because_disputes_were_labelled():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=6000)
    errors = rng.random((6000, 3)) < [0.2, 0.03, 0.03]
    frame = pd.DataFrame(truth[:, None] ^ errors).add_prefix("r").assign(truth=truth)
    is_split = np.ptp(1 * errors, axis=1) > 0
    assert "swapped" not in str(ct.report(table_of(frame, is_split), n_resamples=49, rng=0))


# Declaring


def test_the_flags_and_a_query_of_a_file_keep_the_design(cli, tmp_path):
    frame = panel().assign(topic=np.where(np.arange(2000) % 4, "b", "a"))
    is_labelled = first_of_each(frame.topic, {"a": 150, "b": 50})
    frame.assign(truth=frame.truth.where(is_labelled)).to_csv(tmp_path / "a.csv", index=False)
    command = [
        "team",
        tmp_path / "a.csv",
        "--values",
        "answer",
        "--team",
        "r0",
        "--defer-cost",
        1,
        "--json",
    ]
    found = json.loads(cli(*command, "--labelled-by", "topic")[1])
    expected = ct.tidy(ct.accuracy(table_of(frame, is_labelled, labelled_by="topic"))).set_index(
        "reader"
    )
    assert 1 - found["error_rate"] == pytest.approx(expected.estimate["r0"])

    is_split = frame.r0 != frame.r1
    long = table_of(frame, first_of_each(is_split, {True: 150, False: 50}))
    rows = frame.assign(truth=frame.truth.where(first_of_each(is_split, {True: 150, False: 50})))
    rows = rows.reset_index(names="target").melt(
        ["target", "truth"], ["r0", "r1", "r2"], "reader", "answer"
    )
    rows.to_csv(tmp_path / "b.csv", index=False)
    read = ct.read_errors(tmp_path / "b.csv", query="reader == 'r0'", labelled_by="answers")
    part = ct.as_errors(long.query("reader == 'r0'"), labelled_by="answers")
    assert ct.accuracy(read).estimate == pytest.approx(ct.accuracy(part).estimate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labelled_by": "flagged"}, "may also be 'random', 'answers' or 'truth'"),
        ({"labelled_by": ["truth", "topic"]}, "labelled_by must be"),
        ({"labelled_by": "random", "label_chance": "p"}, "not both"),
        ({"label_chance": "topic"}, "above 0 wherever there is a truth; column 'topic' has 0"),
        ({"labelled_by": "r0", "readers": None}, "looks like a reader"),
    ],
)
def test_a_bad_declaration_is_refused(options, message):
    frame = panel(n_targets=100).assign(topic=np.arange(100) % 3, p=0.5)
    frame = frame.assign(truth=frame.truth.where(frame.index < 50))
    if "readers" in options:
        frame = frame.drop(columns=["topic", "p"])
    with pytest.raises(ct.InputError, match=message):
        ct.from_wide(frame, values="answer", **{"readers": ["r0", "r1", "r2"]} | options)
