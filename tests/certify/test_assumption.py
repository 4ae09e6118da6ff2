"""The gates, when a module's errors follow the episode."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest

import corrtom as ct
from tests.certify.toys import Alarms, Toy, table, uniforms
from tests.helpers import one_line

ALARMS, EPISODES, QUICK = Alarms(), np.arange(1000), {"n_resamples": 300, "rng": 0}
REPLAYS = ct.inject(ALARMS, episodes=EPISODES, rng=0)
MISSED, ELSEWHERE = ALARMS.misses(EPISODES), EPISODES + 5000


def played(wrong, episodes=EPISODES):
    return ALARMS.play(episodes, wrong).sum() / ALARMS.play(episodes, wrong & False).sum()


@pytest.mark.parametrize(
    ("errors", "n_shared"),
    [
        (MISSED, 1000),
        (table(MISSED[::-1], EPISODES[::-1], ALARMS.beliefs), 1000),
        (MISSED[:400], 400),
    ],
    ids=["array", "table", "part"],
)
def test_the_gate_withholds_approval_of_a_detector_that_only_misses(errors, n_shared):
    with pytest.warns(ct.ReliabilityWarning, match="do not cost what errors placed at random do"):
        result = ct.gate(errors, REPLAYS, **QUICK)
    assert (result.verdict, result.n_shared) == ("undecided", n_shared) and result.conf_low > 0.7
    assert result.own == pytest.approx(played(MISSED[:n_shared], EPISODES[:n_shared]), abs=0.005)
    assert "undecided benefit -0." in one_line(result)


def test_an_arrays_rows_are_the_replays_episodes_whatever_their_numbers():
    replays = ct.inject(ALARMS, episodes=ELSEWHERE[:300], rng=0)
    with pytest.warns(ct.ReliabilityWarning, match="on their own episodes"):
        assert ct.gate(ALARMS.misses(ELSEWHERE[:300]), replays, **QUICK).verdict == "undecided"


def test_matched_episodes_must_confirm_a_verdict_and_a_small_overlap_need_not():
    wrong, toy = uniforms(EPISODES, 1) < 0.4, Toy([1, -1])
    replays = ct.inject(toy, episodes=30)
    with pytest.warns(ct.ReliabilityWarning, match="cannot confirm"):
        assert ct.gate(table(wrong, EPISODES, ["b0"]), replays, **QUICK).verdict == "undecided"
    overlapping = ct.gate(
        table(wrong, EPISODES + 70, ["b0"]), ct.inject(toy, episodes=100), **QUICK
    )
    assert overlapping.verdict == "act" and overlapping.own_low < 0


@pytest.mark.filterwarnings("ignore:.*Use replay_gate")
def test_the_check_and_the_headline_keep_the_dropped_orders():
    errors = np.repeat([[0] * 3, [1] * 3], [170, 30], axis=0)
    result = ct.gate(errors, ct.inject(Toy([1] * 7 + [-11]), episodes=200), **QUICK)
    assert (result.estimate, result.own) == pytest.approx((1, -0.8))
    assert "undecided benefit -0.800" in one_line(result)


def pairs(frame):
    return ct.as_errors(frame, target=["target", "reader"], reader="reader")


def flags_beside_truths(frame):
    return ct.as_errors(frame.assign(miss=frame.answer != frame.truth), error="miss")


@pytest.mark.parametrize("dress", [lambda frame: frame, pairs, flags_beside_truths])
def test_truths_from_other_episodes_show_the_same_detector(dress):
    errors = dress(ALARMS.answers(ELSEWHERE, ALARMS.misses(ELSEWHERE)))
    for gate, source in (ct.gate, REPLAYS), (ct.replay_gate, ALARMS):
        with pytest.warns(ct.ReliabilityWarning, match="follow the truth.*when it is 'True'"):
            result = gate(errors, source, **QUICK)
        assert (result.verdict, result.n_targets) == ("undecided", 1000) and result.conf_low > 0.5


def test_false_alarms_alone_put_a_deferral_in_doubt():
    false_alarms = ~ALARMS.faults(ELSEWHERE) & (uniforms(ELSEWHERE, 6, 3) < 0.35)
    with pytest.warns(ct.ReliabilityWarning, match="wrong 0% of the time when it is 'True'"):
        result = ct.gate(ALARMS.answers(ELSEWHERE, false_alarms), REPLAYS, **QUICK)
    assert result.verdict == "undecided" and result.conf_high < 0 < played(false_alarms, ELSEWHERE)


@pytest.mark.parametrize("rates", [(0.05, 0.05), (0.05, 0.005)], ids=["even", "too few to matter"])
def test_a_harmless_imbalance_leaves_the_verdict_and_its_margin(rates):
    wrong = uniforms(ELSEWHERE, 6, 3) < np.where(ALARMS.faults(ELSEWHERE), *rates)
    for gate, source in (ct.gate, REPLAYS), (partial(ct.replay_gate, episodes=1000), ALARMS):
        result = gate(ALARMS.answers(ELSEWHERE, wrong), source, **QUICK)
        assert result.verdict == "act" and "misses more than it false-alarms" in one_line(result)
        assert result.overturning_cost == pytest.approx(1 / (1 - result.estimate), rel=0.01)


def test_an_episode_short_of_one_beliefs_answer_is_named():
    frame = ALARMS.answers(EPISODES[:30], MISSED[:30]).astype({"answer": object})
    frame.loc[20, "answer"] = None
    with pytest.raises(ct.InputError, match="missing in 1 episode, such as '3'"):
        ct.gate(frame, REPLAYS)


def test_a_paired_replay_honours_episodes_for_arrays_and_tables_alike():
    wrong = ALARMS.misses(ELSEWHERE)
    numbered = table(wrong, ELSEWHERE, ALARMS.beliefs)
    for errors in wrong, ct.as_errors(wrong), numbered:
        result = ct.replay_gate(errors, ALARMS, episodes=ELSEWHERE, paired=True, **QUICK)
        assert result.estimate == pytest.approx(played(wrong, ELSEWHERE))
    some = ct.replay_gate(numbered, ALARMS, episodes=ELSEWHERE[::-3], paired=True, **QUICK)
    assert some.estimate == pytest.approx(played(wrong[::-3], ELSEWHERE[::-3]))


@pytest.mark.parametrize(
    ("errors", "options", "message"),
    [(MISSED, {}, "played as 0 to 999"), (ct.as_errors(MISSED), {"episodes": 99}, "and not 99")],
)
def test_a_paired_replay_says_when_it_had_to_choose_the_episodes(errors, options, message):
    with pytest.warns(ct.ReliabilityWarning, match=message):
        ct.replay_gate(errors, ALARMS, paired=True, **options, **QUICK)


@pytest.mark.parametrize(
    ("errors", "episodes", "message"),
    [
        (MISSED, EPISODES[:9], "9 episodes cannot pair with 1,000 rows"),
        (MISSED, EPISODES // 2, "listed twice"),
        (MISSED, EPISODES / 2, "whole episode numbers"),
        (ct.as_errors(MISSED), EPISODES[::-1], "in another order"),
        (table(MISSED, ELSEWHERE, ALARMS.beliefs), EPISODES, "no target '0'"),
    ],
)
def test_episodes_that_cannot_pair_are_refused(errors, episodes, message):
    with pytest.raises(ct.InputError, match=message):
        ct.replay_gate(errors, ALARMS, episodes=episodes, paired=True)


def test_fitted_terms_do_not_keep_their_replays_alive():
    replays = ct.inject(Toy([1, 0]), episodes=30)
    ct.gate(np.zeros((30, 1)), replays, **QUICK)
    alive = weakref.ref(replays)
    del replays
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("function", ["gate", "replay_gate", "paired", "ab_test"])
def test_copies_within_a_cluster_buy_no_precision(function):
    toy = Toy([1, -1])

    def width(n_copies):
        wrong = np.repeat(np.arange(60) % 2, n_copies)
        cluster = np.arange(len(wrong)) // n_copies
        errors = table(wrong, ELSEWHERE[: len(wrong)], ["b0"], cluster=cluster)
        if function == "gate":
            result = ct.gate(errors, ct.inject(toy), rng=0)
        elif function == "ab_test":
            result = ct.ab_test(1 - 2 * wrong, 0 * wrong, 0 * wrong + 1, cluster=cluster, rng=0)
        else:
            result = ct.replay_gate(errors, toy, paired=function == "paired", rng=0)
        return result.conf_high - result.conf_low

    assert width(10) == pytest.approx(width(1), rel=0.1)


@pytest.mark.filterwarnings("ignore:.*Use replay_gate")
def test_the_check_allows_for_the_rate_of_patterns_that_were_not_replayed():
    wrong = (EPISODES[:400, None] % 2 == 0) & (uniforms(EPISODES[:400], 9).argsort() < 5)
    toy = Toy(1 - 2.0 * (np.bitwise_count(np.arange(512)) > 2))
    result = ct.gate(wrong, ct.inject(toy, episodes=400, rng=0), rng=0)
    assert (result.own_low, result.own_high) == pytest.approx((-0.098, 0.098), abs=0.015)
