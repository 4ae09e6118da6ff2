"""Votes of readers who give scores or confidences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import corrtom as ct
from corrtom._core.exceptions import notes_only
from tests.helpers import one_line
from validation.claims._score_panels import root_mean_square, scoring

SAVED = Path(__file__).parent / "saved"
NOISE = np.array([0.4, 0.8, 0.8, 1.2])
OFFSETS = np.array([1.0, 0.0, 2.0, -1.0])
MISS = pd.DataFrame([[0, 1], [4, 0]])


def drawn(n_targets, seed=0, noise=NOISE, **options):
    options = {"shared": 0.0, "offsets": OFFSETS[: len(noise)]} | options
    return scoring(np.random.default_rng(seed), n_targets, noise, **options)


def with_verdicts(panel):
    return panel._replace(truth=1.0 * (panel.truth > 0))


def chances(n_targets, seed=0):
    panel = with_verdicts(drawn(n_targets, seed, np.ones(3), offsets=0))
    return panel._replace(scores=special.expit(2 * panel.scores))


def fit(errors, **options):
    return ct.fit_vote(errors, n_resamples=200, rng=0, **options)


def limits_hold(decisions, truth):
    return np.mean((decisions.low <= truth) & (truth <= decisions.high))


@pytest.fixture(scope="module")
def score():
    return fit(drawn(1000).table())


# A fitted score


def test_it_finds_the_posterior_mean_and_knows_its_error(score):
    precision = 1 + np.sum(NOISE**-2)
    found = ct.tidy(score).sort_values("reader")
    assert list(found.weight) == pytest.approx(NOISE**-2 / precision, abs=0.04)
    assert list(found.offset) == pytest.approx(OFFSETS, abs=0.12)  # 3 standard errors
    assert score.conf_low < precision**-0.5 < score.conf_high < score.conf_low + 0.05
    assert score.margin == pytest.approx(1.96 * precision**-0.5, rel=0.08)
    assert "Use the fitted score rather than the plain mean or '0' alone" in one_line(score)
    future = drawn(4000, 1)
    assert limits_hold(ct.decide(score, future.frame(False)), future.truth) == pytest.approx(
        0.95, abs=0.02
    )


def test_the_rivals_are_what_they_say(score):
    panel = drawn(1000)
    mean, best, constant = score.rivals.itertuples()
    assert mean.estimate == pytest.approx(root_mean_square(panel.scores.mean(axis=1) - panel.truth))
    line = np.polyval(np.polyfit(panel.scores[:, 0], panel.truth, 1), panel.scores[:, 0])
    assert best.reader == 0 and 1 < best.estimate / root_mean_square(line - panel.truth) < 1.01
    assert constant.label == pytest.approx(panel.truth.mean())
    assert 1 < constant.estimate / panel.truth.std() < 1.01
    assert list(score.rivals.difference) == pytest.approx(
        list(score.estimate - score.rivals.estimate)
    )


def test_the_limits_widen_when_the_best_reader_is_missing(score):
    future = drawn(2000, 1)
    future.scores[:, 0] = np.nan
    with pytest.warns(ct.ReliabilityWarning, match="counts on '0'"):
        decisions = ct.decide(score, future.frame(False))
    assert limits_hold(decisions, future.truth) > 0.93
    assert np.mean(abs(decisions.answer - future.truth) < score.margin) < 0.85


def test_a_score_and_its_limits_stop_at_a_ceiling():
    table = drawn(200, skewed=True).table()
    decisions = ct.decide(fit(table), table)
    assert decisions.answer.max() <= decisions.high.max() == 5


def test_too_few_labels_for_the_level_are_pointed_out():
    with pytest.warns(ct.ReliabilityWarning, match="limits that hold 96.8%.*99.0% are stretched"):
        wide = fit(drawn(30).table(), confidence_level=0.99)
    assert wide.margin > fit(drawn(30).table()).margin


def test_a_gap_between_near_equals_allows_for_refitting():
    """The fit of noise is nearly the constant, so their held-out errors barely differ."""
    gaps = []
    for seed in range(12):
        panel = drawn(60, seed)
        truth = np.random.default_rng([seed, 1]).normal(size=60)
        gaps.append(fit(panel._replace(truth=truth).table()).rivals.iloc[-1])
    assert all(gap.difference_high - gap.difference > 0.04 for gap in gaps)


def test_readers_who_met_better_targets_are_not_taken_to_be_lenient():
    panel = drawn(600, noise=np.full(3, 0.3))
    panel.scores[panel.truth < 0, 0] = panel.scores[panel.truth > 0, 1] = np.nan
    assert fit(panel.table()).estimate < 0.24  # the mean of two errs by 0.21


def test_labels_chosen_by_the_scores_are_reweighted():
    panel = drawn(3000)
    is_low = panel.scores.mean(axis=1) < 0
    panel.truth[is_low] += np.random.default_rng(1).normal(size=is_low.sum())
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        vote = fit(table := panel.table(is_low | (np.arange(3000) % 8 == 0)))
        real = root_mean_square(ct.decide(vote, table).answer - panel.truth)
    assert vote.estimate == pytest.approx(real, rel=0.06)


# Either kind


@pytest.mark.parametrize("change", [lambda x: x, with_verdicts])
def test_ranges_order_and_constant_readers_change_no_decision(change):
    panel = change(drawn(120, asked=0.8))
    scores = np.column_stack([panel.scores * [100, 1, 0.5, 1] + 7, np.full(120, 3.0)])
    other = ct.as_errors(panel._replace(scores=scores).frame()[::-1], scale="interval")
    before, after = (ct.decide(fit(x), x).sort_values("target") for x in (panel.table(), other))
    assert after.to_numpy(float) == pytest.approx(before.to_numpy(float))


@pytest.mark.parametrize("change", [lambda x: x, with_verdicts])
def test_a_team_is_fitted_as_if_it_were_alone(change):
    frame = change(drawn(150, asked=0.6)).frame()
    whole, own = (ct.as_errors(x, scale="interval") for x in (frame, frame[frame.reader < 2]))
    team, alone = fit(whole, team=[0, 1]), fit(own)
    assert team.estimate == pytest.approx(alone.estimate)
    assert list(team.rivals.held_out) == pytest.approx(list(alone.rivals.held_out))
    assert list(team.weights.offset) == pytest.approx(list(alone.weights.offset), nan_ok=True)
    assert ct.decide(team, whole).deferred.sum() == 150 - own.n_targets > 0


def test_a_score_off_the_scale_abstains(score):
    rows = [[1, 0.5, 2, None], [1, 0.5, 2, 40], [1, 0.5, 50, 50], [None] * 4]
    table = ct.from_wide(pd.DataFrame(rows), values="answer", scale="interval")
    with pytest.warns(ct.ReliabilityWarning) as caught:
        batch = ct.decide(score, table)
        rows[1][3] = "timeout"
        alone = pd.concat([ct.decide(score, dict(enumerate(row))) for row in rows])
    assert sum("far off the scale" in str(each.message) for each in caught) == 3
    assert batch.answer[0] == batch.answer[1] and np.isnan(batch.answer[3])
    assert list(batch.deferred) == [False, False, True, True]
    assert alone.to_numpy(float)[:, 1:] == pytest.approx(batch.to_numpy(float)[:, 1:], nan_ok=True)


# A verdict


def test_a_verdict_from_scores_has_the_true_probabilities():
    vote, future = fit(with_verdicts(drawn(1500)).table(), costs=MISS), drawn(2000, 1)
    precision = 1 + np.sum(NOISE**-2)
    chance = special.ndtr((future.scores - OFFSETS) @ NOISE**-2 / precision**0.5)
    decisions = ct.decide(vote, future.frame(False))
    found = np.where(decisions.answer == 1, decisions.probability, 1 - decisions.probability)
    assert np.mean(abs(found - chance)) < 0.025
    assert np.array_equal(decisions.answer == 1, found > 1 / 5)


def test_with_no_cutoff_each_rival_gets_its_best():
    panel = with_verdicts(drawn(300))
    mean, best, _ = fit(panel.table(), costs=MISS).rivals.itertuples()
    for rival, own in ((mean, panel.scores.mean(axis=1)), (best, panel.scores[:, 0])):
        costs = [MISS.to_numpy()[panel.truth.astype(int), 1 * (own >= x)].mean() for x in own]
        assert rival.cost == pytest.approx(costs[np.argmin(np.where(own >= rival.cutoff, own, 99))])
        assert rival.cost < min(costs) + 0.03


def test_with_a_cutoff_the_rivals_are_those_of_the_verdicts():
    panel = drawn(200)
    verdicts = panel.frame().assign(
        answer=lambda x: x.answer >= 0.5, truth=lambda x: x.truth >= 0.5
    )
    vote, blind = fit(panel.table(cutoff=0.5)), fit(verdicts)
    assert list(vote.rivals.estimate) == pytest.approx(list(blind.rivals.estimate))
    found, decisions = ct.drift_test(vote, panel.table()), ct.decide(vote, panel.frame())
    assert found.error == pytest.approx(np.mean(decisions.answer != (panel.truth >= 0.5)))


def test_labels_chosen_by_the_truth_do_not_shift_the_verdicts():
    panel = drawn(4000)
    panel = panel._replace(truth=1.0 * (panel.truth > 1.2))
    labelled = np.random.default_rng(1).random(4000) < np.where(panel.truth, 0.5, 0.06)
    table = panel.table(labelled, labelled_by="truth")
    decisions = ct.decide(fit(table), table)
    chance = np.where(decisions.answer == 1, decisions.probability, 1 - decisions.probability)
    assert chance.mean() == pytest.approx(panel.truth.mean(), abs=0.03)


def test_confidences_sharpen_the_vote_and_are_missed():
    panel, future = chances(600), chances(4000, 1)
    sure = fit(panel.table_of_confidences())
    blind = fit(panel.table_of_confidences().to_frame()[["target", "reader", "answer", "truth"]])
    table = future.table_of_confidences()
    with_them, without = (
        np.mean(ct.decide(x, table).answer != future.truth) for x in (sure, blind)
    )
    assert with_them < without - 0.01
    with pytest.warns(ct.ReliabilityWarning, match="these answers have none"):
        assert ct.decide(sure, {0: 1, 1: 0, 2: 0}).answer.item() == 0
    given = zip((1, 0, 0), (0.999, 0.55, 0.55), strict=True)
    one = {reader: {"answer": x, "confidence": y} for reader, (x, y) in enumerate(given)}
    assert ct.decide(sure, one).answer.item() == 1
    future.scores[:, 1] = 0.5 + (future.scores[:, 1] - 0.5) / 2
    found = ct.drift_test(sure, future.take(slice(200)).table_of_confidences(False))
    assert (found.readers, found.rates.what[0]) == ((1,), "is surer than its mean")


# In service


def test_a_reader_whose_scores_rise_is_named(score):
    future = drawn(200, 1)
    same = ct.drift_test(score, future.frame())
    assert same.verdict == "undecided"
    assert same.error == pytest.approx(
        root_mean_square(ct.decide(score, future.frame()).answer - future.truth)
    )
    future.scores[:, 2] += 0.8
    assert ct.drift_test(score, future.frame(False)).readers == (2,)


@pytest.mark.parametrize("name", ["score", "verdict", "confidence"])
def test_a_file_of_version_1_decides_as_it_did_alone_or_not(name, tmp_path):
    """These files are never to be written again: users hold others like them."""
    kept, stored = pd.read_csv(SAVED / f"{name}_1.csv"), SAVED / f"{name}_1.json"
    ct.read_vote(stored).save(tmp_path / "vote.json")
    assert (tmp_path / "vote.json").read_text() == stored.read_text()
    vote, rows = (
        ct.read_vote(stored),
        kept.iloc[:, :4].melt("target", None, "reader", "answer").dropna(),
    )
    expected = kept.drop(columns=["a", "b", "c"]).to_numpy(float)
    given = list(rows.answer)
    if name == "confidence":
        rows = rows.assign(answer=1 * (rows.answer > 0.5), confidence=0.5 + abs(rows.answer - 0.5))
        given = rows[["answer", "confidence"]].to_dict("records")
    table = ct.as_errors(rows, confidence="confidence") if name == "confidence" else rows
    assert ct.decide(vote, table).sort_values("target").to_numpy(float) == pytest.approx(
        expected, abs=1e-9
    )
    for target, own in rows.assign(given=given).query("target < 20").groupby("target"):
        alone = ct.decide(vote, dict(zip(own.reader, own.given, strict=True)))
        assert alone.to_numpy(float)[0, 1:] == pytest.approx(expected[target, 1:], abs=1e-9)
    rates = ct.tidy(ct.drift_test(vote, table))
    assert list(rates.before) == pytest.approx(list(rates.now))


def test_the_command_reads_new_scores_as_the_fit_did(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn(100).frame().to_csv("old.csv", index=False)
    drawn(50, 1).frame(False).to_csv("new.csv", index=False)
    status, printed, _ = cli("vote", "old.csv", "--scale", "interval", "--save", "vote.json")
    assert status == 0 and "Fitted score of 4 readers" in printed
    assert cli("vote", "new.csv", "--use", "vote.json", "--out", "out.csv")[0] == 0
    expected = ct.decide(ct.read_vote("vote.json"), pd.read_csv("new.csv"))
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"max_error": 0.1}, "max_error is for decisions.*cutoff="),
        ({}, {"costs": 2}, "costs is for decisions"),
        ({"truth": np.full(40, 3.5)}, {}, "has the truth 3.50"),
        ({"truth": np.ones(40)}, {}, "has the truth '1'"),
        ({"scores": np.tile(OFFSETS, (40, 1))}, {}, "always gives one score"),
    ],
)
def test_bad_input_gets_a_plain_answer(change, options, message):
    with pytest.raises(ct.InputError, match=message), notes_only():
        fit(drawn(40)._replace(**change).table(), **options)


def test_a_table_of_another_kind_is_refused(score):
    with pytest.raises(ct.InputError, match="scale='interval'"), notes_only():
        ct.decide(score, ct.as_errors(drawn(20).frame(False)))
    with pytest.raises(ct.InputError, match="A dict is one target"):
        ct.decide(score, {0: [1, 2], 1: [3, 4]})
    with pytest.raises(ct.InputError, match="these truths are scores"):
        ct.drift_test(fit(with_verdicts(drawn(60)).table()), drawn(60).table())
