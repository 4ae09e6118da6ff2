import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import corrtom as ct
from corrtom._labelling import estimator
from corrtom._labelling.estimator import Estimator
from corrtom._teams.team_estimates import CorrectedTeams
from corrtom._teams.team_sums import Teams
from tests.helpers import one_line, rasch_errors, tiny_tables

QUICK = {"n_resamples": 400, "rng": 0}
USE = {"unlabelled": "use", **QUICK}


def panel(n_targets=2000, intercepts=(-2.5, -2, -1.5, -1, -1), seed=0):
    rng = np.random.default_rng(seed)
    truth = (rng.random(n_targets) < 0.3).astype(int)
    return truth[:, None] ^ rasch_errors(rng, n_targets, intercepts).astype(int), truth


def table_of(answers, truth, is_labelled=True, **options):
    known = np.where(is_labelled, truth, np.nan)
    readers = list(range(answers.shape[1]))
    return ct.from_wide(answers, values="answer", truth=known, readers=readers, **options)


def is_split(answers):
    return np.ptp(answers, axis=1) > 0


@pytest.fixture(scope="module")
def selective():
    """All labelled; and with a third of the disputed targets but 4% of the unanimous."""
    answers, truth = panel()
    is_labelled = np.arange(2000) % np.where(is_split(answers), 3, 25) == 0
    return table_of(answers, truth), table_of(answers, truth, is_labelled)


def test_labelling_disputes_misleads_unless_the_rest_are_used(selective):
    whole, few = selective
    truth = ct.n_eff(whole, **QUICK).estimate
    with pytest.warns(ct.ReliabilityWarning, match="not like the rest"):
        ignoring = ct.n_eff(few, **QUICK)
    with pytest.warns(ct.ReliabilityWarning, match="Say how they were chosen"):
        using = ct.n_eff(few, **USE)
    assert ignoring.conf_low > truth
    assert using.conf_low < truth < using.conf_high
    assert abs(using.estimate - truth) < abs(ignoring.estimate - truth) / 2
    assert "had no truth" in one_line(ignoring) and "too few" not in one_line(ignoring)
    assert (ignoring.n_dropped, ignoring.n_unlabelled) == (few.n_unlabelled, 0)
    assert (using.n_dropped, using.n_targets + using.n_unlabelled) == (0, 2000)


@pytest.mark.parametrize("options", [{"fails": "vote"}, {"fails": "any", "baseline": "readers"}])
@tiny_tables
def test_other_rules_and_baselines_are_corrected_too(selective, options):
    whole, few = selective
    truth, found = (
        ct.joint_failure(whole, **options, **QUICK),
        ct.joint_failure(few, **options, **USE),
    )
    assert found.estimate == pytest.approx(truth.estimate, abs=0.03)
    assert found.independent == pytest.approx(truth.independent, abs=0.04)
    assert found.ratio_low < truth.ratio < found.ratio_high


@tiny_tables
def test_accuracy_and_prevalence_are_corrected_too(selective):
    for statistic, key in (ct.accuracy, "reader"), (ct.prevalence, "label"):
        truth, found = (
            ct.tidy(statistic(t, **QUICK)).set_index(key).sort_index() for t in selective
        )
        assert truth.estimate.between(found.conf_low, found.conf_high).all()
        assert (found.conf_high - found.conf_low).max() < 0.15


def test_a_useless_model_is_corrected_to_the_weighted_labels(monkeypatch):
    fit = estimator.predict_truths

    def coin_tosses(*given, **options):
        return replace(fit(*given), probability=np.full(2000, 0.5))

    monkeypatch.setattr(estimator, "predict_truths", coin_tosses)
    # The answers are the same on every target, so they say nothing of its truth.
    truth = (np.arange(1000) < 300).astype(int)
    table = table_of(np.tile([0, 0, 0, 1], (1000, 1)), truth, np.arange(1000) % 10 == 0)
    assert ct.joint_failure(table, **USE).estimate == pytest.approx(0.3 * 0.25, abs=0.002)
    shares = ct.tidy(ct.prevalence(table)).iloc[1]
    assert shares.estimate == pytest.approx(0.3, abs=0.01)
    assert shares.conf_high - shares.conf_low == pytest.approx(
        3.92 * math.sqrt(0.21 / 100), rel=0.08
    )


def test_random_labels_go_further():
    table = table_of(*panel(intercepts=np.linspace(-3, -1, 9)), np.arange(2000) < 200)
    ignoring, using = ct.joint_failure(table, n=1, **QUICK), ct.joint_failure(table, n=1, **USE)
    assert using.conf_high - using.conf_low < 0.85 * (ignoring.conf_high - ignoring.conf_low)
    assert using == ct.joint_failure(table, n=1, **USE)


@tiny_tables
def test_unanimous_targets_without_a_label_may_have_any_truth():
    answers, truth = panel(600)
    split = is_split(answers)
    few = table_of(answers, truth, split)
    with pytest.warns(ct.ReliabilityWarning, match=r"unanimous.*Label \d+ of them"):
        results = [f(few, **USE) for f in (ct.n_eff, ct.joint_failure, ct.accuracy)]
        shares = ct.tidy(ct.prevalence(few)).set_index("label").loc[1]
    readers = ct.tidy(results[2]).set_index("reader").loc[0]
    for share_wrong in 0, 0.2, 0.5, 1:
        is_wrong = np.arange(600) < 600 * share_wrong
        other = table_of(answers, np.where(split, truth, answers[:, 0] ^ is_wrong))
        values = [f(other, **QUICK) for f in (ct.n_eff, ct.joint_failure, ct.accuracy)]
        for result, value in zip(results, values, strict=True):
            assert result.conf_low <= value.estimate <= result.conf_high
        first = ct.tidy(values[2]).set_index("reader").estimate[0]
        assert readers.conf_low <= first <= readers.conf_high
    assert shares.conf_low < np.mean(truth * split)
    assert shares.conf_high > np.mean(truth | ~split)


def test_mistakes_too_rare_to_be_labelled_are_allowed_for():
    answers = np.repeat([[0, 0, 0], [1, 1, 1]], 2000, axis=0)
    table = table_of(answers, answers[:, 0], np.arange(4000) % 40 == 0)
    with pytest.warns(ct.UndefinedWarning, match="no errors"):
        assert math.isnan(ct.n_eff(table, baseline="readers", **USE).estimate)
    assert 0.02 < 1 - ct.accuracy(table, **USE).conf_low < 0.04  # the rule of three gives 0.03
    assert ct.tidy(ct.accuracy(table, **USE)).conf_low.between(0.96, 0.975).all()
    assert ct.tidy(ct.prevalence(table)).conf_high.between(0.525, 0.54).all()


def test_copies_within_a_cluster_buy_no_precision():
    answers, truth = panel(400)
    is_labelled = np.arange(400) < 100
    once = table_of(answers, truth, is_labelled)
    copies = (np.repeat(x, 5, axis=0) for x in (answers, truth, is_labelled))
    copied = table_of(*copies, cluster=np.arange(2000) // 5)

    def widths(table):
        rows = [ct.glance(ct.n_eff(table, **USE)), ct.tidy(ct.accuracy(table, **USE))]
        return [np.mean(x.conf_high - x.conf_low) for x in [*rows, ct.tidy(ct.prevalence(table))]]

    assert widths(copied) == pytest.approx(widths(once), rel=0.2)


@tiny_tables
@settings(max_examples=15)
@given(
    arrays(float, (4, 5), elements=st.sampled_from([0, 1, 2, 0, np.nan]), fill=st.nothing()),
    st.sampled_from([("all", "random"), ("vote", "random"), ("majority", "mixed")]),
)
def test_floors_and_ceilings_are_those_of_some_truths(answers, kind):
    answers[:, [0, 2]] = np.nan_to_num(answers[:, [0, 2]])
    answers[0, :3] = [0, 1, 2]
    models = dict(enumerate([0, 0, 1, 1, 2]))

    def teams(truth, is_labelled=True):
        return Teams.checked(table_of(answers, truth, is_labelled, models=models), 2, *kind)

    few = teams(np.zeros(4), np.arange(4) == 0)
    found = Estimator.of(few.table)
    extended = found.values(CorrectedTeams(few, found).losses.T)
    values = np.array([np.transpose(teams(np.full(4, label)).per_target) for label in range(3)])
    values[:, 0] = values[0, 0]
    assert extended.floor == pytest.approx(values.min(axis=0))
    assert extended.ceiling == pytest.approx(values.max(axis=0))


@tiny_tables
@settings(max_examples=10)
@given(arrays(int, (6, 5), elements=st.integers(0, 2)))
def test_with_every_target_labelled_nothing_changes(cells):
    table = table_of(cells[:, 1:], cells[:, 0])
    for statistic in ct.n_eff, ct.joint_failure, ct.accuracy:
        used, ignored = (statistic(table, unlabelled=u, **QUICK) for u in ("use", "ignore"))
        assert used.to_json().replace('"use"', '"ignore"') == ignored.to_json()


def test_one_unlabelled_target_changes_little():
    answers, truth = panel(500)
    models = dict(enumerate("aabbc"))
    tables = [table_of(answers, truth, np.arange(500) >= k, models=models) for k in (0, 1)]
    for team, baseline in itertools.product(["random", "mixed"], ["pooled", "readers"]):
        options = {"team": team, "baseline": baseline, **USE, "n_resamples": 2000}
        whole, most = (ct.glance(ct.n_eff(t, **options)).iloc[0, :3].tolist() for t in tables)
        assert most == pytest.approx(whole, abs=0.04)


def test_the_model_is_fitted_once_for_a_table(monkeypatch):
    fits, fit = [], estimator.predict_truths
    monkeypatch.setattr(
        estimator, "predict_truths", lambda *given, **_: fits.append(1) or fit(*given)
    )
    table = table_of(*panel(300), np.arange(300) < 100)
    for statistic in ct.n_eff, ct.joint_failure, ct.accuracy:
        statistic(table, **USE)
    ct.prevalence(table)
    assert len(fits) == 1


@tiny_tables
def test_gold_questions_that_everyone_answered_are_flagged():
    answers, truth = panel(600, np.full(12, -1.5))
    answers = answers.astype(float)
    answers[100:, 3:] = np.nan
    with pytest.warns(ct.ReliabilityWarning, match="500 targets .* number of answers is 3"):
        ct.n_eff(table_of(answers, truth, np.arange(600) < 100), **USE)
