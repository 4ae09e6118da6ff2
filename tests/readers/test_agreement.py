import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import corrtom as ct
from corrtom._readers.agreement import leaning_text
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._teams.label_plan import labels_for_n_eff
from tests.helpers import one_line, tiny_tables
from validation.claims._votes import Panel, simulated


def answer_arrays(most_targets):
    """With gaps, but for the first target, whose readers disagree."""
    shapes = st.tuples(st.integers(1, most_targets - 1), st.integers(3, 5))
    rest = arrays(int, shapes, elements=st.integers(-1, 2), fill=st.nothing())
    return rest.map(lambda x: np.vstack([np.arange(x.shape[1]) % 2, x[(x >= 0).any(axis=1)]]))


def agreement_of(answers, **options):
    frame = Panel(answers, np.zeros(len(answers))).frame().drop(columns="truth")
    return ct.agreement(frame, n_resamples=10, rng=0, **options)


def drawn(n_targets, rates, **options):
    return simulated(np.random.default_rng(0), n_targets, rates, **options)


@tiny_tables
@given(answer_arrays(9))
def test_alpha_matches_the_krippendorff_package(answers):
    krippendorff = pytest.importorskip("krippendorff")
    data = np.where(answers < 0, np.nan, answers).T
    expected = krippendorff.alpha(data, level_of_measurement="nominal")
    assert agreement_of(answers).estimate == pytest.approx(expected)


@tiny_tables
@settings(max_examples=25)
@given(answer_arrays(4), st.integers(1, 3))
def test_no_truths_go_below_the_floors_and_some_reach_them(answers, n):
    def rates(truths):
        wrong = [row[row >= 0] != truth for row, truth in zip(answers, truths, strict=True)]
        teams = [list(map(all, itertools.combinations(row, n))) for row in wrong]
        return np.mean([row.mean() for row in wrong]), np.mean([np.mean(x) for x in teams if x])

    every = {truths: rates(truths) for truths in itertools.product(range(4), repeat=len(answers))}
    result = agreement_of(answers, n=n)
    floors = [result.error_floor, result.joint_floor]
    assert np.min(list(every.values()), axis=0) == pytest.approx(floors)
    flattering = Panel(answers, np.array(min(every, key=every.get))).table()
    reached = ct.joint_failure(flattering, n=n, n_resamples=10, rng=0).estimate
    assert reached == pytest.approx(result.joint_floor)


def test_a_judge_that_flips_with_the_order_is_shown():
    truth = np.arange(200) % 2
    flips = np.where(np.arange(200)[:, None] < 154, [0, 1], truth[:, None])
    frame = Panel(np.column_stack([flips, truth, truth]), truth).frame()
    frame["model"] = np.where(frame.reader < 2, "fickle", "steady")
    frame["reader"] = np.where(frame.reader % 2, "BA", "AB")
    result = ct.agreement(frame, rng=0)
    assert list(result.models.model) == ["fickle", "steady"]
    assert list(result.models.estimate) == pytest.approx([0.77, 0])
    exact = [0.705, 0.826]  # Clopper and Pearson's
    assert list(result.models.iloc[0, 2:4]) == pytest.approx(exact, abs=0.015)
    assert "two of fickle's differ 77.0%" in one_line(result)
    assert result.models.equals(ct.agreement(frame.drop(columns="truth"), rng=0).models)

    alone = ct.agreement(frame[frame.model == "fickle"], rng=0)
    assert (alone.disagreement, alone.error_floor) == pytest.approx((0.77, 0.385))
    assert alone._meaning().key == "agreement.below_chance"
    assert math.isnan(alone.joint_floor)


def test_a_leaning_is_judged_against_others_on_the_same_targets():
    panel = drawn(400, [0.1] * 4)
    # This reader sees only targets whose truth is 1, which is no leaning.
    panel.answers[panel.truth == 0, 0] = -1
    assert not leaning_text(agreement_of(panel.answers))
    panel.answers[:150, 3] = 0
    result = agreement_of(panel.answers)
    assert leaning_text(result).startswith("'3' leans toward '0'")
    row = ct.tidy(result).set_index(["reader", "label"]).loc[3, 0]
    others = np.where(panel.answers[:, :3] < 0, np.nan, panel.answers[:, :3] == 0)
    assert row.share == pytest.approx(np.mean(panel.answers[:, 3] == 0))
    assert row.others == pytest.approx(np.nanmean(others, axis=1).mean())


def test_copies_of_targets_in_a_cluster_do_not_narrow_the_interval():
    panel = drawn(100, [0.2] * 3)
    copies = panel._replace(cluster=np.arange(100)).take(np.arange(800) // 8)
    once, often = (ct.agreement(x.frame(), rng=0) for x in (panel, copies))
    assert (often.conf_low, often.conf_high) == pytest.approx(
        (once.conf_low, once.conf_high), abs=0.02
    )


def test_tables_that_cannot_show_agreement_say_why():
    frame = drawn(30, [0.2] * 3).frame().drop(columns="truth")
    with pytest.warns(ct.UndefinedWarning, match="Every answer is the same"):
        assert math.isnan(ct.agreement(frame.assign(answer=1)).estimate)
    with pytest.raises(ct.InputError, match="two or more answers"):
        ct.agreement(frame[frame.reader == 0])
    with pytest.raises(ct.InputError, match="only right and wrong"):
        ct.agreement(np.eye(3))


def test_the_labels_planned_give_the_precision_asked():
    panel = drawn(4000, [0.25] * 7)
    bare = panel.table(np.zeros(4000, bool))
    n_labels = labels_for_n_eff(bare, precision=0.1)
    assert n_labels == labels_for_n_eff(panel.table(), precision=0.1)
    result = ct.n_eff(panel.take(slice(n_labels)).table(), rng=0)
    assert 0.05 < (result.conf_high - result.conf_low) / 2 < 0.11
    assert labels_for_n_eff(bare, n=8) is None


def test_a_truth_made_from_the_majority_is_told_from_good_readers():
    panel = drawn(400, [0.25] * 5)
    majority = panel.counts().argmax(axis=1)
    assert majority_truth_message(panel.table()) is None
    assert "on all of the 400" in majority_truth_message(panel._replace(truth=majority).table())
    majority[0] = 1 - majority[0]
    assert "on all but 1 of" in majority_truth_message(panel._replace(truth=majority).table())

    for good in (drawn(400, [0.05] * 9, shared=0), drawn(400, [0, 0, 0.3])):
        assert not good.plain_errors().any()
        assert majority_truth_message(good.table()) is None
    assert majority_truth_message(ct.as_errors(np.eye(3))) is None
