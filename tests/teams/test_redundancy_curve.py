import itertools
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import corrtom as ct
from corrtom._intervals import resampling
from corrtom._tables import matrix
from corrtom._teams.failure_by_size import Kinds, failures
from tests.helpers import one_line, rasch_errors, tiny_tables

LIMITS = ["estimate", "conf_low", "conf_high"]


def curve(errors, **options):
    return ct.tidy(ct.redundancy_curve(errors, rng=0, **options)).set_index("n")


@pytest.mark.parametrize("fails", ["all", "any", "majority", 3, 150])
def test_the_recurrences_give_the_hypergeometric_tails(fails):
    wrong, total = np.array(
        [[0, 1, 3, 4, 7, 7, 160, 250, 399], [7, 7, 7, 8, 7, 400, 400, 400, 400]]
    )
    kinds, sizes = Kinds.of(wrong, total, np.arange(9)), np.array([1, 2, 3, 6, 7, 8, 151, 300, 400])
    found = failures(kinds, fails, sizes)[kinds.kind]
    for (row, column), chance in np.ndenumerate(found):
        n, k = sizes[column], np.arange(sizes[column] + 1)
        by_rule = {"all": k == n, "any": k > 0, "majority": (1 + np.sign(2 * k - n)) / 2}
        is_lost = k >= fails if isinstance(fails, int) else by_rule[fails]
        expected = (
            stats.hypergeom.pmf(k, total[row], wrong[row], n) @ is_lost if n <= total[row] else 0
        )
        assert chance == pytest.approx(expected, abs=1e-12)
        assert (chance == 0) == (expected == 0) or expected < 1e-12


@pytest.mark.parametrize("fails", ["all", "majority"])
@pytest.mark.parametrize("cluster", [None, np.arange(300) // 12])
def test_shared_weights_give_the_intervals_of_joint_failure(fails, cluster):
    rng = np.random.default_rng(0)
    difficulty = np.repeat(rng.normal(size=25), 12)[:, None]
    errors = (rng.normal(size=(300, 8)) + difficulty > 1.8).astype(float)
    errors[250:, 4:] = np.nan
    table = ct.from_wide(errors, values="error", cluster=cluster)
    found = curve(table, fails=fails, n_resamples=40_000)
    for n in 1, 4, 8:
        alone = ct.joint_failure(table, n=n, fails=fails, n_resamples=40_000, rng=1)
        width = alone.conf_high - alone.conf_low
        assert found.n_targets[n] == alone.n_targets
        assert found.independent[n] == pytest.approx(alone.independent)
        assert [*found.loc[n, LIMITS]] == pytest.approx(
            [alone.estimate, alone.conf_low, alone.conf_high], abs=0.04 * width
        )


def test_clusters_too_many_to_weight_apart_are_merged_without_changing_the_interval(monkeypatch):
    errors = rasch_errors(np.random.default_rng(0), 3000, [-1] * 6)
    table = ct.from_wide(errors, values="error", cluster=np.arange(3000) // 5)
    apart = curve(table)
    monkeypatch.setattr(resampling, "_MAX_ROWS", 300)
    monkeypatch.setattr(matrix, "_BATCH_CELLS", 5000)
    merged = curve(table)
    assert [*(merged.conf_high - merged.conf_low)] == pytest.approx(
        [*(apart.conf_high - apart.conf_low)], rel=0.15
    )


def test_the_order_of_rows_changes_nothing():
    errors = rasch_errors(np.random.default_rng(0), 200, [-1] * 5, missing=0.1)
    frame = ct.from_wide(errors, values="error", cluster=np.arange(200) // 4).to_frame()
    first, second = (
        curve(rows, max_n=12, extrapolate=True)
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-4)


@tiny_tables
@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 2), min_size=4, max_size=4), min_size=2, max_size=5))
def test_the_vote_matches_enumeration(answers):
    def loss(team):
        commonest = statistics.multimode(team)
        return 1 - (0 in commonest) / len(commonest)

    rows = [(*cell, answer, 0) for cell, answer in np.ndenumerate(answers)]
    table = ct.as_errors(pd.DataFrame(rows, columns=["target", "reader", "answer", "truth"]))
    found = curve(table, fails="vote", n_resamples=20)
    for n in 2, 3:
        losses = [loss(team) for row in answers for team in itertools.combinations(row, n)]
        assert found.estimate[n] == pytest.approx(np.mean(losses))


def test_unlabelled_targets_correct_a_curve_labelled_where_readers_disagree():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    errors = rasch_errors(rng, 2000, [-2] * 5)
    is_labelled = rng.random(2000) < np.where(np.ptp(errors, axis=1) > 0, 0.5, 0.1)
    frame = pd.DataFrame((errors + truth[:, None]) % 2).assign(
        truth=np.where(is_labelled, truth, np.nan)
    )
    table = ct.from_wide(frame, values="answer")
    with pytest.warns(ct.ReliabilityWarning, match="abelled"):
        assert curve(table).conf_low[1] > errors.mean()
        used = ct.redundancy_curve(table, unlabelled="use", max_n=2, rng=0)
    assert used.curve.conf_low[0] < errors.mean() < used.curve.conf_high[0]
    assert used.n_unlabelled == table.n_unlabelled
    with pytest.raises(ct.InputError, match="combined with unlabelled='use'"):
        curve(table, unlabelled="use", extrapolate=True)


def test_only_readers_who_fail_together_are_said_to():
    rng = np.random.default_rng(0)
    together, apart = (
        ct.redundancy_curve(rasch_errors(rng, 800, [-1] * 4, s), rng=0) for s in (2, 0)
    )
    assert "clearly more often" in one_line(together)
    assert "clearly more often" not in one_line(apart)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_n": 21}, "pass extrapolate=True"),
        ({"max_n": 10_001, "extrapolate": True}, "from 1 to 10,000"),
        ({"extrapolate": True, "fails": "vote"}, "combined with fails='vote'"),
        ({"extrapolate": True, "team": "mixed"}, "combined with team='mixed'"),
        ({"extrapolate": True, "baseline": "readers"}, "combined with baseline='readers'"),
        ({"extrapolate": True, "method": "bca"}, "combined with method='bca'"),
        ({"fails": "most"}, "fails must be one of"),
        ({"unlabelled": "yes"}, "unlabelled must be one of"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.redundancy_curve(ct.datasets.load_example("digits"), **options)
