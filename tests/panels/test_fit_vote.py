import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.estimator import Estimator
from corrtom._panels.cap import Thresholds, upper_limit
from corrtom._panels.held_out import Losses, _limits
from tests.helpers import one_line
from validation.claims._votes import at_random, simulated
from validation.claims.votes import with_bloc, with_expert, with_traps


def drawn(n_targets, rates=(0.1, 0.2, 0.3), **options):
    return simulated(np.random.default_rng(0), n_targets, rates, **options)


def fit(errors, **options):
    return ct.fit_vote(errors, n_resamples=300, rng=0, **options)


def error_on(vote, panel):
    decisions = ct.decide(vote, panel.frame().drop(columns="truth"))
    return np.mean((decisions.answer != panel.truth)[~decisions.deferred])


@pytest.fixture(scope="module")
def vote():
    return fit(drawn(300).frame())


def test_the_fit_sees_through_a_bloc_and_knows_its_own_error():
    panel, future = (with_bloc(np.random.default_rng(n), n) for n in (400, 5000))
    vote = fit(panel.frame())
    assert error_on(vote, future) < 0.06  # the five good readers' own majority errs on 3.7%
    assert vote.estimate == pytest.approx(error_on(vote, future), abs=0.03)  # 3 standard errors
    plain, best, constant = vote.rivals.itertuples()
    assert constant.label == np.bincount(panel.truth).argmax()
    assert constant.estimate == pytest.approx(np.mean(panel.truth != constant.label))
    assert plain.estimate == pytest.approx(panel.plain_errors().mean())
    assert plain.difference == pytest.approx(vote.estimate - plain.estimate)
    assert best.reader == panel.reader_errors().argmin()
    assert best.estimate == pytest.approx(panel.reader_errors().min())
    assert vote._meaning().key == "fit_vote.beats_both"
    assert set(ct.tidy(vote).reader[:5]) == set(range(5))


def test_a_tie_between_open_ended_samples_is_a_fair_draw():
    rng = np.random.default_rng(0)
    truth = rng.permutation(1000)
    is_right = rng.random((1000, 2)) < 0.6
    answers = np.where(is_right, truth[:, None], rng.integers(1000, 10**9, (1000, 2)))
    frame = pd.DataFrame({"target": np.repeat(range(1000), 2), "answer": answers.ravel()})
    frame = frame.assign(model="m", truth=truth.repeat(2))
    table = ct.as_errors(frame, target="target", model="model")
    with notes_only():
        vote = fit(table, max_error=0.2)
    # With two samples a vote is one of them at random.
    assert vote.estimate == pytest.approx(1 - is_right.mean())
    assert vote.deferred > 0.4
    decided = ct.decide(vote, table).answer
    assert np.mean(decided != truth) == pytest.approx(vote.estimate, abs=0.035)  # 3 standard errors
    blind = ct.as_errors(frame.drop(columns="truth")[::-1], target="target", model="model")
    assert ct.decide(vote, blind).answer.tolist() == decided.tolist()[::-1]


def test_an_expert_is_not_said_to_be_beaten():
    vote = fit(with_expert(np.random.default_rng(0), 300).frame())
    assert vote._meaning().key == "fit_vote.beats_plain"
    assert "do not show whether it or '0' alone" in vote._meaning()
    assert "Use the fitted vote" not in vote._meaning()


def test_the_held_out_error_of_noise_is_not_flattered():
    vote = fit(drawn(100, [0.5] * 60, shared=0).frame())
    assert vote.estimate > 0.4
    assert vote.rivals.estimate[1] < 0.45 and vote.rivals.conf_high[1] > 0.55
    assert not hasattr(vote._meaning(), "key")


def test_copies_count_once(vote):
    panel = drawn(300)
    copied = panel._replace(answers=panel.answers[:, [0, 1, *[2] * 11]]).frame()
    crowded = fit(copied)
    assert ct.decide(crowded, copied).probability.to_numpy() == pytest.approx(
        ct.decide(vote, panel.frame()).probability.to_numpy()
    )
    assert crowded.weights.weight.sum() == pytest.approx(vote.weights.weight.sum())


def test_open_ended_answers_and_samples_are_decided():
    panel = drawn(300, [0.15, 0.15, 0.5, 0.5, 0.5], n_labels=10**6, shared=0.2)
    frame = panel.frame()
    samples = frame.assign(model=np.where(frame.reader < 2, "big", "small")).drop(columns="reader")
    table = ct.as_errors(samples, target="target", model="model")
    vote = fit(table)
    assert list(vote.weights.reader) == ["big", "small"]
    assert vote.rivals.estimate[1] == pytest.approx(panel.reader_errors()[:2].mean())
    assert "one sample of big" in repr(vote)
    assert np.mean(ct.decide(vote, table).answer == panel.truth) > 0.88


def test_a_sparse_crowd_has_no_best_reader():
    rivals = fit(drawn(200, [0.2] * 20, asked=0.2).frame()).rivals
    assert list(rivals.rule) == ["plain vote", "constant"]


def test_the_interval_allows_for_refitting():
    """Fresh labels would give another vote, which the resampling of one vote's errors cannot show."""
    estimator = Estimator.of(drawn(400).table())
    wrong = 1.0 * (np.arange(400) < 80)

    def width(instability):
        settings = Resampling.checked(500, 0.95, 0)
        limits = _limits(estimator, Losses(wrong, instability), [(wrong, wrong)], settings)
        return limits.high - limits.low

    # Each limit moves as if twice 10% of 400 decisions had changed at random.
    added = 2 * 1.96 * math.sqrt(2 * 0.1 / 400)
    steady, unsteady = width(0), width(0.1)
    assert unsteady[[0, 4]] == pytest.approx(np.hypot(steady[[0, 4]], added), rel=0.01)
    assert unsteady[1] == steady[1]


def test_a_fit_to_few_labels_gets_that_allowance(monkeypatch):
    frame = drawn(60, [0.35] * 9).frame()
    allowed = fit(frame)
    monkeypatch.setattr("corrtom._panels.held_out._REFIT_CHANGES", 0)
    assert fit(frame).conf_high < allowed.conf_high - 0.01


# Costs, and rare labels

MISS = pd.DataFrame([[0, 1], [8, 0]], index=[1, 0], columns=[1, 0])


def rare(n_targets):
    return drawn(n_targets, [0.15, 0.2, 0.25, 0.3, 0.3], first=0.08, shared=0.3)


def mean_cost(answers, truth):
    return np.mean(np.where(truth == 0, 8, 1) * (answers != truth))


def test_costs_buy_recall_and_the_vote_knows_its_cost():
    panel, future = rare(1500), rare(6000)
    blind, vote = fit(panel.frame()), fit(panel.frame(), costs=MISS)
    before, after = (ct.decide(x, future.frame()).answer.to_numpy() for x in (blind, vote))
    assert mean_cost(after, future.truth) < 0.9 * mean_cost(before, future.truth)
    assert vote.cost_low < mean_cost(after, future.truth) < vote.cost_high
    assert vote.conf_low < np.mean(after != future.truth) < vote.conf_high
    assert (blind.cost, blind.rivals.cost[0]) == (blind.estimate, blind.rivals.estimate[0])
    caught = vote.labels.set_index("truth").loc[0]
    assert caught.conf_low < np.mean(after[future.truth == 0] == 0) < caught.conf_high
    assert caught.share == pytest.approx(np.mean(panel.truth == 0))
    assert caught.plain_recall == pytest.approx(1 - panel.plain_errors()[panel.truth == 0].mean())
    assert 1 - vote.labels.share @ vote.labels.recall == pytest.approx(vote.estimate)
    # The cheapest decision flags whatever is at least one ninth likely to be rare.
    decisions = ct.decide(vote, future.frame())
    assert 1 / 9 <= decisions.probability[after == 0].min() < 0.5
    assert decisions.probability[after == 1].min() >= 8 / 9


def test_rivals_are_chosen_and_scored_on_cost():
    panel = rare(600)
    panel.answers[:, 4] = np.where(np.arange(600) % 30, 1, panel.truth)  # accurate, and blind
    assert fit(panel.frame()).rivals.reader[1] == 4
    plain, best, constant = fit(panel.frame(), costs=MISS).rivals.itertuples()
    costs = [mean_cost(answers, panel.truth) for answers in panel.answers.T]
    assert (best.reader, best.cost) == (np.argmin(costs), pytest.approx(min(costs)))
    assert best.reader != 4
    assert plain.cost == pytest.approx(mean_cost(panel.counts().argmax(axis=1), panel.truth))
    assert (constant.label, constant.cost) == (1, pytest.approx(mean_cost(1, panel.truth)))
    assert fit(panel.frame(), costs=MISS.mul([1, 9], axis=0)).rivals.label[2] == 0


def test_the_plain_votes_cost_is_team_values_however_the_labels_were_chosen():
    panel = rare(2000)
    labelled = (panel.counts().argmax(axis=1) == 0) | (np.arange(2000) % 8 == 0)
    with notes_only():
        table = panel.table(labelled)
        vote = fit(table, costs=MISS)
        value = ct.team_value(table, team=range(5), rule="vote", costs=MISS, defer_cost=1, rng=0)
        shares = ct.tidy(ct.prevalence(table, n_resamples=10)).set_index("label").estimate
    assert vote.rivals.cost[0] == pytest.approx(1 - value.estimate)
    assert list(vote.labels.share) == pytest.approx(list(shares[vote.labels.truth]))
    caught = vote.labels.set_index("truth").plain_recall[0]
    real, seen = (1 - panel.plain_errors()[x & (panel.truth == 0)].mean() for x in (True, labelled))
    assert abs(caught - real) < abs(seen - real)


def test_one_cost_for_all_mistakes_changes_only_the_units(vote):
    costly = fit(drawn(300).frame(), costs=3)
    assert (costly.estimate, costly.cost) == (vote.estimate, 3 * vote.estimate)


# Labels that are no random sample


def test_labels_chosen_for_disagreement_are_reweighted():
    panel = drawn(4000, [0.15] * 5)
    is_split = panel.counts().max(axis=1) == 3
    labelled = is_split | at_random(np.random.default_rng(1), panel, 400)
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest.*labelled_by="):
        vote = fit(panel.table(labelled))
    assert panel.plain_errors()[labelled].mean() > 0.25
    assert vote.estimate == pytest.approx(panel.plain_errors().mean(), abs=0.025)


def test_labels_chosen_by_the_answer_are_reweighted():
    panel = drawn(4000, [0.15] * 3, first=0.05)
    labelled = (panel.counts().argmax(axis=1) == 0) | (np.arange(4000) < 300)
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        vote = fit(panel.table(labelled))
    assert vote.rivals.estimate[0] == pytest.approx(panel.plain_errors().mean(), abs=0.01)


def test_labels_on_easy_targets_do_not_flatter_the_cap():
    panel = drawn(4000, [0.2] * 5, shared=0.3)
    labelled = (panel.counts().max(axis=1) == 5) | (np.arange(4000) < 300)
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        vote = fit(panel.table(labelled), max_error=0.08)
    assert panel.plain_errors()[labelled].mean() < 0.05
    assert error_on(vote, panel) < 0.08 < panel.plain_errors().mean()


def test_unanimous_targets_without_a_label_cannot_be_certified():
    panel = drawn(1500, [0.1] * 5, shared=0)
    is_split = panel.counts().max(axis=1) < 5
    with pytest.warns(ct.ReliabilityWarning) as caught:
        vote = fit(panel.table(is_split), max_error=0.2)
    assert any("unanimous. The estimate guesses" in str(each.message) for each in caught)
    assert vote.conf_high > np.mean(~is_split)
    assert vote.deferred == 1


# The cap


@pytest.mark.parametrize(("n_wrong", "n"), [(0, 10), (0, 200), (3, 200), (40, 50)])
def test_the_limit_for_independent_targets_is_clopper_and_pearsons(n_wrong, n):
    wrong = 1.0 * (np.arange(n) < n_wrong)[:, None]
    exact = stats.binomtest(n_wrong, n, alternative="less").proportion_ci(0.95).high
    assert upper_limit(wrong, np.ones((n, 1)), np.ones(1), 0.95) == pytest.approx([exact])
    # Ten copies of each target add nothing.
    assert upper_limit(10 * wrong, np.full((n, 1), 10), np.full(1, 10), 0.95) == pytest.approx(
        [exact]
    )


def test_each_start_spends_its_own_risk_and_passes_it_on():
    # The starts are steps 0, 1 and 4. A limit falls by 0.001 for each part of the risk.
    limit = np.array([0.09, 0.04, 0.05, 0.2, 0.1]) - 0.001 * np.arange(20)[:, None]
    shares = np.array([0.2, 0.4, 0.6, 0.8, 1])
    search = Thresholds(shares, shares, shares, limit, shares, shares, 1, 0.95).last_within
    assert [search(cap) for cap in (0.0225, 0.0235, 0.0325, 0.0335)] == [None, 1, 1, 2]
    # After the failure of step 3, step 4 has only its own part.
    assert [search(cap) for cap in (0.0995, 0.1005)] == [2, 4]
    # Step 2 passes with the part that step 0 hands on, and not without it.
    limit[:, 0] = 0
    assert search(0.0325) == 2


def test_a_later_start_finds_what_the_first_misses():
    panel, future = (with_traps(np.random.default_rng(n), n) for n in (3000, 6000))
    vote = fit(panel.frame(), max_error=0.1)
    assert vote.deferred < 0.5 and error_on(vote, future) < 0.1


def test_a_cap_defers_the_least_sure_and_holds():
    panel, future = (drawn(n, [0.2] * 7, shared=0.3) for n in (1000, 6000))
    vote = fit(panel.frame(), max_error=0.05)
    decisions = ct.decide(pickle.loads(pickle.dumps(vote)), panel.frame())
    assert 0.1 < vote.deferred < 0.6
    assert decisions.deferred.mean() == pytest.approx(vote.deferred)
    assert decisions.deferred.equals(decisions.probability < vote.threshold)
    assert error_on(vote, future) < 0.05 < vote.estimate
    assert "at or below 5.00%" in one_line(vote)


def test_a_cap_allows_for_a_bad_cluster_that_was_not_seen():
    frame = drawn(400, [0.02] * 5, shared=0, size=10).frame()
    assert fit(frame.drop(columns="cluster"), max_error=0.03).deferred == 0
    with pytest.warns(ct.ReliabilityWarning, match="lowest cap that they can certify is 7.40%"):
        assert fit(frame, max_error=0.03).deferred == 1


def test_an_uncertified_cap_says_how_many_labels_would_do():
    panel = drawn(3000, [0.05] * 5, shared=0.2)
    with pytest.warns(ct.ReliabilityWarning, match="cannot certify") as caught:
        vote = fit(panel.take(slice(60)).frame(), max_error=0.02)
    assert math.isinf(vote.threshold) and not vote._cap_meaning()
    assert ct.decide(vote, panel.frame()).deferred.all()
    needed = int(str(caught[0].message).split("About ")[1].split()[0].replace(",", ""))
    assert 149 <= needed <= 3000  # 149 right out of 149 is the least that could do
    with notes_only():
        tries = [panel.take(slice(k * needed, (k + 1) * needed)).frame() for k in range(6)]
        assert sum(fit(frame, max_error=0.02).deferred < 1 for frame in tries) >= 4
    with pytest.warns(ct.ReliabilityWarning, match="better readers"):
        fit(drawn(300, [0.4] * 3).frame(), max_error=0.02)


# Deciding


def test_decisions_keep_the_tables_order_and_ignore_its_truths(vote):
    panel = drawn(50)
    bare = ct.decide(vote, panel.frame().drop(columns="truth"))
    assert list(bare) == ["target", "answer", "probability", "deferred"]
    assert list(bare.target) == list(range(50))
    wrongly = panel._replace(truth=1 - panel.truth).frame(np.arange(50) % 3 == 1)
    pd.testing.assert_frame_equal(ct.decide(vote, wrongly), bare)
    backwards = ct.decide(vote, wrongly[::-1])[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(backwards, bare)


def test_an_unknown_reader_gets_the_plain_weight(vote):
    frame = pd.DataFrame({"target": 0, "reader": list("xyz"), "answer": [1, 0, 0]})
    both = pd.concat([frame, frame.assign(target=1, answer=[1, 0, 1])])
    with pytest.warns(ct.ReliabilityWarning):
        decisions = ct.decide(vote, both)
    assert list(decisions.answer) == [0, 1]
    assert "never saw 3 readers" in decisions.attrs["notes"][0]
    assert "counts on '0', '1', '2'" in decisions.attrs["notes"][1]


def test_a_team_leaves_other_readers_out():
    frame = drawn(100, [0.1, 0.2, 0.3, 0.4]).frame()
    vote, members = fit(frame, team=["0", 2]), frame[frame.reader.isin([0, 2])]
    assert vote == fit(members)
    pd.testing.assert_frame_equal(ct.decide(vote, frame), ct.decide(vote, members))
    unanswered = ct.decide(vote, frame[(frame.target > 0) | (frame.reader == 1)]).iloc[0]
    assert list(unanswered) == [0, None, 0, True]
    with pytest.raises(ct.InputError, match="none of them is in this table"):
        ct.decide(vote, frame[frame.reader == 1])


def test_answers_in_another_spelling_are_pointed_out(vote):
    frame = drawn(50).frame().drop(columns="truth")
    with pytest.warns(ct.ReliabilityWarning, match="100% of the answers are new"):
        lost = ct.decide(vote, frame.assign(answer=frame.answer.map({0: "no", 1: "yes"})))
    assert lost.deferred.all() and lost.answer.isna().all()
    with pytest.warns(ct.ReliabilityWarning, match="new to the vote: '7'"):
        ct.decide(vote, frame.assign(answer=frame.answer.where(frame.index > 0, 7)))
    with pytest.raises(ct.InputError, match="result of fit_vote"):
        ct.decide(frame, vote)


# Bad input


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[x.target < 12], {}, "at least 20 labelled targets.*has 12. Label 8 more"),
        (lambda x: x.drop(columns="truth"), {}, "has 0. Pass truth="),
        (lambda x: x.assign(cluster=x.target % 3), {}, "in 3 clusters"),
        (lambda x: x.assign(truth=x.truth.where(x.truth == 1)), {}, "has the truth '1'"),
        (lambda x: np.eye(30), {}, "needs the answers themselves"),
        (lambda x: x, {"max_error": 5}, "as 0.05 is for 5%"),
        (lambda x: x, {"costs": 0}, "no decision is better"),
        (lambda x: x, {"costs": 0 * MISS}, "no decision is better"),
        (lambda x: x, {"costs": MISS.iloc[:1]}, "no row for the truth '0'"),
        (lambda x: x, {"costs": MISS[[1]]}, "no column for the decision '0'"),
        (lambda x: x.assign(answer=x.index), {"costs": MISS}, "open-ended"),
        (lambda x: x, {"team": ["nobody"]}, "'nobody'"),
    ],
)
def test_bad_input_gets_a_plain_answer(change, options, message):
    with pytest.raises(ct.InputError, match=message):
        fit(change(drawn(100).frame()), **options)


def test_a_label_that_is_never_a_truth_is_pointed_out():
    frame = drawn(100).frame()
    frame.loc[frame.target < 2, "answer"] = 9
    with pytest.warns(ct.ReliabilityWarning, match="truth '9'.*2.00%.*about 250 more random"):
        fit(frame)


def test_a_truth_made_from_the_vote_is_pointed_out():
    panel = drawn(300, [0.25] * 5)
    with pytest.warns(ct.ReliabilityWarning, match="made from their vote"):
        fit(panel._replace(truth=panel.counts().argmax(axis=1)).frame())
