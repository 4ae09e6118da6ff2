import itertools
import json
import math
import statistics
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import corrtom as ct
from corrtom._intervals.resampling import Resampling, intervals
from corrtom._teams.team_sums import JOINT, RATIO, Teams
from tests.helpers import error_arrays, one_line, rasch_errors, tiny_tables

QUICK = {"n_resamples": 20, "rng": 0}
RULES = st.sampled_from(["all", "any", "majority", 1, 2])


def loss(pattern, fails):
    wrong, n = sum(pattern), len(pattern)
    if fails == "majority":
        return 0.5 if 2 * wrong == n else float(2 * wrong > n)
    return float(wrong >= {"all": n, "any": 1}.get(fails, fails))


def chance(rates, fails):
    patterns = itertools.product([0, 1], repeat=len(rates))
    return sum(loss(p, fails) * np.where(p, rates, 1 - np.array(rates)).prod() for p in patterns)


def enumerated(errors, n, fails, models=None):
    """(error rate, joint, pooled baseline, readers' baseline), by listing every team."""
    models = range(errors.shape[1]) if models is None else models
    targets = []
    for row in errors:
        samples = {}
        for model, value in zip(models, row, strict=True):
            if not np.isnan(value):
                samples.setdefault(model, []).append(value)
        if len(samples) >= n:
            targets.append(samples)
    own = {m: np.mean([np.mean(t[m]) for t in targets if m in t]) for m in set().union(*targets)}

    def over_teams(value):
        return np.mean(
            [np.mean([value(t, team) for team in itertools.combinations(t, n)]) for t in targets]
        )

    rate = np.mean([np.mean([np.mean(v) for v in t.values()]) for t in targets])
    joint = over_teams(
        lambda t, team: np.mean([loss(p, fails) for p in itertools.product(*map(t.get, team))])
    )
    readers = over_teams(lambda _, team: chance([own[m] for m in team], fails))
    return rate, joint, chance([rate] * n, fails), readers


@tiny_tables
@given(error_arrays(), st.data(), RULES, st.sampled_from(["random", "mixed"]))
def test_joint_failure_matches_enumeration(errors, data, fails, team):
    width = errors.shape[1]
    models = [0, 1, *data.draw(st.lists(st.integers(0, 3), min_size=width - 2, max_size=width - 2))]
    table = ct.from_wide(errors, values="error", models=dict(enumerate(models)))
    n = data.draw(st.integers(2, len(set(models)) if team == "mixed" else width))
    rate, joint, pooled, readers = enumerated(errors, n, fails, models if team == "mixed" else None)
    for baseline, independent in [("pooled", pooled), ("readers", readers)]:
        result = ct.joint_failure(table, n=n, fails=fails, team=team, baseline=baseline, **QUICK)
        assert result.error_rate == pytest.approx(rate)
        assert result.estimate == pytest.approx(joint)
        assert result.independent == pytest.approx(independent)
        assert result.n_targets + result.n_dropped == len(errors)
        ratio = joint / independent if independent else math.nan
        assert result.ratio == pytest.approx(ratio, nan_ok=True)


@tiny_tables
@given(error_arrays(readers=(3, 6)), st.sampled_from(["pooled", "readers"]))
def test_n_eff_matches_enumeration_and_lies_in_its_interval(errors, baseline):
    _, joint, pooled, readers = enumerated(errors, 3, "all")
    independent = pooled if baseline == "pooled" else readers
    expected = math.nan
    if 0 < independent < 1 - 1e-12:
        expected = 3 * math.log(joint) / math.log(independent) if joint else math.inf
    result = ct.n_eff(errors, baseline=baseline, **QUICK)
    assert result.estimate == pytest.approx(expected, nan_ok=True)
    if result.n_clusters > 1 and not math.isnan(expected):
        assert result.conf_low <= result.estimate <= result.conf_high
        assert result.conf_low < result.conf_high


@tiny_tables
@given(error_arrays(), RULES)
def test_curve_matches_enumeration(errors, fails):
    curve = ct.tidy(ct.redundancy_curve(errors, fails=fails, max_n=errors.shape[1], **QUICK))
    assert curve.n.iloc[-1] == errors.shape[1]
    for row in curve.itertuples():
        _, joint, pooled, _ = enumerated(errors, row.n, fails)
        assert (row.estimate, row.independent) == pytest.approx((joint, pooled))


@tiny_tables
@given(error_arrays(readers=(3, 5)), st.integers(0, 99), st.sampled_from(["pooled", "readers"]))
def test_row_order_and_labels_do_not_matter(errors, seed, baseline):
    frame = ct.as_errors(errors).to_frame()
    other = frame.sample(frac=1, random_state=seed)
    other = other.assign(target="t" + (9 - other.target).astype(str), reader=-other.reader)
    a, b = (ct.glance(ct.n_eff(x, baseline=baseline, **QUICK)) for x in (frame, other))
    columns = a.columns if baseline == "pooled" else ["estimate", "joint", "independent"]
    pd.testing.assert_frame_equal(a[columns], b[columns])


@tiny_tables
@given(error_arrays(readers=(3, 6)))
def test_counts_give_the_result_of_the_answers(errors):
    counts = ct.from_counts(np.nansum(errors, axis=1), np.sum(~np.isnan(errors), axis=1))
    first, second = (replace(ct.n_eff(x, **QUICK), notes=()) for x in (counts, errors))
    assert first == second


def llm_table(data):
    path = data / "llm/llm-confidence-correct.csv"
    return ct.read_errors(path, target=["qset", "question_id"], reader="llm")


def cruxeval_table(data):
    path = data / "llm/sample_scored_codellama-7b_temp0.2_output.json"
    scored = json.loads(path.read_text())["raw_scored_generations"]
    return ct.from_wide(pd.DataFrame(scored).T, values="correct")


def rte_table(data):
    crowd = pd.read_table(data / "crowd/rte/rte_crowd.txt", names=["target", "reader", "answer"])
    truth = pd.read_table(data / "crowd/rte/rte_truth.txt", header=None, index_col=0)[1]
    return ct.as_errors(crowd, truth=truth)


def duck_table(data):
    truth = pd.read_csv(data / "crowd/duck/truth.csv", index_col="question").truth
    path = data / "crowd/duck/answer.csv"
    return ct.read_errors(path, target="question", reader="worker", truth=truth)


@pytest.mark.parametrize(
    ("load", "targets", "rate", "joint", "n_eff"),
    [
        (llm_table, (6705, 1), 0.273476, 0.204352, 1.2247),
        (
            lambda data: llm_table(data).query("qset != 'halu_eval_qa'"),
            (4705, 1),
            0.177185,
            0.078678,
            1.4691,
        ),
        (cruxeval_table, (800, 0), 0.657875, 0.613458, 1.1669),
        (rte_table, (800, 0), 0.270875, 0.030396, 2.6747),
        (duck_table, (108, 0), 0.364435, 0.080417, 2.4970),
    ],
)
def test_reference_values_on_real_data(data, load, targets, rate, joint, n_eff):
    result = ct.n_eff(load(data), rng=0)
    assert (result.n_targets, result.n_dropped) == targets
    assert (result.error_rate, result.joint) == pytest.approx((rate, joint), abs=5e-7)
    assert result.estimate == pytest.approx(n_eff, abs=5e-5)


def test_pooling_flatters_unequal_readers_and_both_are_printed():
    patterns = np.array(list(itertools.product([0, 1], repeat=3)))
    repeats = np.rint(400 * np.where(patterns, [0.05, 0.3, 0.5], [0.95, 0.7, 0.5]).prod(axis=1))
    errors = np.repeat(patterns, repeats.astype(int), axis=0)
    pooled = ct.n_eff(errors, rng=0)
    assert pooled.estimate == pytest.approx(3.88, abs=0.005)
    assert ct.n_eff(errors, baseline="readers", rng=0).estimate == pytest.approx(3)
    assert "3.00 against independent readers each at its own error rate" in str(pooled)


def test_interval_for_a_plain_share_is_near_the_exact_binomial_one():
    errors = np.repeat([[1, 1, 1], [0, 0, 0]], [30, 270], axis=0)
    result = ct.joint_failure(errors, n_resamples=40_000, rng=0)
    exact = stats.binomtest(30, 300).proportion_ci()
    assert (result.conf_low, result.conf_high) == pytest.approx(tuple(exact), abs=0.002)


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_classical_methods_match_scipy(method):
    errors = rasch_errors(np.random.default_rng(0), 300, [-2] * 6)
    per_target = stats.hypergeom.sf(2, 6, errors.sum(axis=1), 3)
    theirs = stats.bootstrap((per_target,), np.mean, method=method, n_resamples=20_000, rng=0)
    ours = ct.joint_failure(errors, method=method, n_resamples=20_000, rng=0)
    assert (ours.conf_low, ours.conf_high) == pytest.approx(theirs.confidence_interval, rel=0.02)


def test_dealing_many_clusters_together_keeps_the_standard_error():
    rng = np.random.default_rng(0)
    total = rng.integers(100, 400, 30_000)
    wrong = rng.binomial(total, rng.random(len(total)))
    result = ct.joint_failure(ct.from_counts(wrong, total), n=1, n_resamples=5000, rng=0)
    assert result.conf_high - result.conf_low == pytest.approx(
        2 * 1.96 * stats.sem(wrong / total), rel=0.06
    )


def test_own_rate_interval_on_a_crowd_matches_resampling_the_table():
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 600, np.linspace(-2.5, 0.5, 30), missing=0.8)
    options = {"baseline": "readers", "method": "percentile"}
    fast = ct.joint_failure(errors, rng=0, **options)
    slow = [
        Teams.checked(ct.as_errors(errors[rng.integers(600, size=600)]), 3, "all", "random")
        .sums("readers")
        .estimates()[RATIO]
        for _ in range(120)
    ]
    assert fast.ratio_high - fast.ratio_low == pytest.approx(2 * 1.96 * np.std(slow), rel=0.2)


def test_copying_targets_within_clusters_adds_no_precision():
    errors = rasch_errors(np.random.default_rng(0), 200, [-1] * 4)
    copies = ct.from_wide(errors.repeat(10, axis=0), values="error", cluster=np.arange(2000) // 10)
    plain, copied = (ct.n_eff(table, n_resamples=10_000, rng=0) for table in (errors, copies))
    assert (copied.conf_low, copied.conf_high) == pytest.approx(
        (plain.conf_low, plain.conf_high), abs=0.02
    )


@pytest.mark.parametrize(("value", "cause"), [(0, "no errors"), (1, "Every answer is wrong")])
def test_constant_tables_explain_themselves(value, cause):
    errors = np.full((50, 3), value)
    with pytest.warns(ct.UndefinedWarning, match=cause):
        assert math.isnan(ct.n_eff(errors, rng=0).estimate)


def test_no_errors_still_bounds_joint_failure():
    with pytest.warns(ct.UndefinedWarning, match="ratio"):
        result = ct.joint_failure(np.zeros((100, 3)), rng=0)
    assert result.estimate == result.conf_low == 0
    assert 0.02 < result.conf_high < 0.04  # the rule of three gives 0.03


def test_no_joint_failure_is_infinite_with_a_finite_floor():
    result = ct.n_eff(np.tile(np.eye(3), (20, 1)), rng=0)
    assert result.estimate == result.conf_high == math.inf
    assert 2 < result.conf_low < 4
    assert "no ceiling" in one_line(result)
    assert json.loads(result.to_json())["estimate"] == "Infinity"


def test_unanimous_readers_are_not_proved_to_be_clones():
    result = ct.n_eff(np.repeat([[1, 1, 1], [0, 0, 0]], 15, axis=0), rng=0)
    assert result.estimate == pytest.approx(1)
    assert result.conf_high > 1.05


def test_a_degenerate_percentile_interval_is_withheld():
    with pytest.warns(ct.UndefinedWarning, match="no interval"):
        result = ct.joint_failure(np.tile(np.eye(3), (20, 1)), method="percentile", rng=0)
    assert math.isnan(result.conf_high)


def test_one_cluster_has_no_interval_and_few_are_flagged():
    errors = rasch_errors(np.random.default_rng(0), 60, [0] * 3)
    with pytest.warns(ct.UndefinedWarning, match="One cluster"):
        one = ct.n_eff(ct.from_wide(errors, values="error", cluster=[1] * 60))
    assert math.isfinite(one.estimate) and math.isnan(one.conf_low)
    with pytest.warns(ct.UndefinedWarning, match="One target"):
        ct.n_eff([[1, 1, 1, 0]])
    with pytest.warns(ct.ReliabilityWarning, match="only 6 clusters"):
        ct.n_eff(ct.from_wide(errors, values="error", cluster=np.arange(60) // 10))


def test_n_all_takes_every_reader_on_complete_targets():
    errors = rasch_errors(np.random.default_rng(0), 200, [0] * 5, missing=0.1)
    result = ct.joint_failure(errors, n="all", rng=0)
    assert result.n == 5
    assert result.estimate == pytest.approx(
        errors[~np.isnan(errors).any(axis=1)].all(axis=1).mean()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 5}, "no target has more than 4"),
        ({"n": 2.5}, "n must be a whole number"),
        ({"fails": 4}, "fails must be a whole number from 1 to 3"),
        ({"fails": "most"}, "fails must be one of"),
        ({"team": "mixed"}, "no models"),
        ({"baseline": "own"}, "baseline must be one of"),
        ({"confidence_level": 95}, "strictly between 0 and 1"),
        ({"fails": "vote"}, "needs the answers themselves"),
        ({"unlabelled": True}, "unlabelled must be one of"),
        ({"readers": "random"}, "readers must be one of"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.joint_failure(np.eye(4), **options)


def test_counts_cannot_give_readers_their_own_rates():
    with pytest.raises(ct.InputError, match="table of counts"):
        ct.n_eff(ct.from_counts([1, 2], 4), baseline="readers")


def test_few_clusters_widen_the_interval_as_students_t_does():
    shares = stats.norm.ppf((np.arange(10) + 0.5) / 10, 0.5, 0.003)
    errors = ct.from_counts(np.rint(shares * 10**6).astype(int), 10**6)
    sums = Teams.checked(errors, 1, "all", "random").sums("pooled")
    with pytest.warns(ct.ReliabilityWarning, match="only 10"):
        found = intervals(replace(sums, priors=()).only(JOINT), Resampling.checked(20_000, 0.95, 0))
    expected = stats.ttest_1samp(shares, 0).confidence_interval()
    assert found.high[0] - found.low[0] == pytest.approx(expected.high - expected.low, rel=0.08)


@tiny_tables
@given(arrays(int, (4, 6), elements=st.integers(0, 3), fill=st.nothing()), st.integers(1, 5))
def test_the_vote_matches_enumeration(cells, n):
    def loses(truth, team):
        winners = statistics.multimode(team)
        return 1 - (truth in winners) / len(winners)

    expected = [loses(t, team) for t, *row in cells for team in itertools.combinations(row, n)]
    table = ct.from_wide(cells[:, 1:], values="answer", truth=cells[:, 0], readers=[0, 1, 2, 3, 4])
    result = ct.joint_failure(table, n=n, fails="vote", **QUICK)
    assert result.estimate == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("baseline", ["pooled", "readers"])
def test_independent_voters_have_a_ratio_of_one(baseline):
    answers = np.array(list(itertools.product([0, 0, 1, 2, 3], repeat=3)))
    table = ct.from_wide(answers, values="answer", truth=np.zeros(len(answers)))
    assert ct.joint_failure(table, fails="vote", baseline=baseline, **QUICK).ratio == pytest.approx(
        1
    )


def test_sampled_readers_add_the_spread_between_readers():
    errors = rasch_errors(np.random.default_rng(0), 3000, np.linspace(-0.6, 0.6, 12))
    fixed, sampled = (ct.joint_failure(errors, n=1, readers=r, rng=0) for r in ("fixed", "sampled"))
    between = np.ptp(stats.ttest_1samp(errors.mean(axis=0), 0).confidence_interval())
    assert sampled.estimate == fixed.estimate
    assert sampled.conf_high - sampled.conf_low == pytest.approx(
        math.hypot(between, fixed.conf_high - fixed.conf_low), rel=0.02
    )
    assert "held fixed" in str(fixed) and "held fixed" not in str(sampled)


def test_sampled_readers_match_a_plain_jackknife():
    errors = rasch_errors(np.random.default_rng(0), 3000, np.full(10, -1), np.linspace(1, 2.5, 10))
    fixed, sampled = (ct.n_eff(errors, readers=r, rng=0) for r in ("fixed", "sampled"))
    left_out = [ct.n_eff(np.delete(errors, r, axis=1), **QUICK).estimate for r in range(10)]
    margin = stats.t.ppf(0.975, 9) * 3 * np.std(np.log(left_out))
    expected = math.hypot(margin, math.log(fixed.conf_high / fixed.estimate))
    assert math.log(sampled.conf_high / sampled.estimate) == pytest.approx(expected, rel=0.05)


def test_sampled_readers_need_one_to_spare_and_an_identity():
    with pytest.raises(ct.InputError, match="Lower n, or add readers"):
        ct.n_eff(np.tile(np.tri(3), (10, 1)), readers="sampled")
    with pytest.raises(ct.InputError, match="table of counts"):
        ct.n_eff(ct.from_counts([1, 3] * 15, 4), readers="sampled")
