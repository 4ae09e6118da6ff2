"""Leaderboards of readers, and what every leaderboard says."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.shares import answer_errors
from corrtom._readers.reader_standings import _Pairs
from tests.helpers import one_line, rasch_errors, tiny_tables


def table_of(errors, **options):
    frame = pd.DataFrame(errors, columns=list("abcdef")[: errors.shape[1]])
    return ct.from_wide(frame.assign(**options), values="error", **{x: x for x in options})


def by_pair(board):
    return board.differences.set_index(["system_a", "system_b"])


def assert_paired_t(board, right, tolerance):
    for a, b, estimate, *limits in board.differences.itertuples(index=False):
        both = right[[a, b]].dropna()
        assert estimate == pytest.approx((both[a] - both[b]).mean(), abs=1e-12)
        expected = stats.ttest_rel(both[a], both[b]).confidence_interval()
        assert limits == pytest.approx(list(expected), abs=tolerance)


@pytest.fixture(scope="module")
def errors():
    return rasch_errors(np.random.default_rng(0), 3000, [-1, -2, -1.98, 0])


def test_differences_are_paired_on_the_targets_that_both_answered():
    errors = rasch_errors(np.random.default_rng(1), 4000, [-1, -2, -1.5], missing=0.05)
    board = ct.leaderboard(table_of(errors))
    assert_paired_t(board, 1 - pd.DataFrame(errors, columns=list("abc")), 5e-4)
    assert "targets that both answered" in board.notes[0]


def test_the_eleven_models_match_a_direct_computation(data):
    frame = pd.read_csv(data / "llm" / "llm-confidence-correct.csv").query("qset != 'halu_eval_qa'")
    target = ["qset", "question_id"]
    board = ct.leaderboard(ct.as_errors(frame, target=target, reader="llm", correct="correct"))
    assert len(board.differences) == 55
    assert_paired_t(
        board, frame.pivot(index=target, columns="llm", values="correct").astype(float), 5e-4
    )


@pytest.mark.parametrize("cluster_size", [1, 5])
def test_matrix_products_give_the_limits_of_each_pair_in_turn(cluster_size):
    rng, cluster = np.random.default_rng(2), np.arange(148) // cluster_size
    errors = rasch_errors(rng, 148, [-1, -2, 0, -9, -9, 0])
    errors[(rng.random((148, 6)) < 0.3)[cluster]] = np.nan
    errors[cluster % 2 == 0, 0] = errors[cluster % 2 == 1, 5] = np.nan
    estimator = Estimator.of(table_of(errors, cluster=cluster))
    pairs = _Pairs(estimator, answer_errors(estimator).by_target())
    np.testing.assert_allclose(pairs.gaps_at_once(0.025), pairs.gaps_in_turn(0.025), atol=1e-9)


def test_ranks_follow_from_bonferroni_intervals(errors):
    board, level = ct.leaderboard(table_of(errors)), 1 - 0.05 / 6
    strict = ct.leaderboard(table_of(errors), confidence_level=level).differences.query(
        "conf_low > 0"
    )
    for row in ct.tidy(board).itertuples():
        assert row.rank_low == 1 + np.sum(strict.system_b == row.system)
        assert row.rank_high == 4 - np.sum(strict.system_a == row.system)
    assert ct.tidy(board).rank_high.tolist() == [2, 2, 3, 4]
    assert board.first is None and "settled for 5 of 6 pairs" in one_line(board)


def test_a_gap_that_holds_alone_may_not_settle_a_rank():
    errors = np.zeros((400, 6))
    errors[:20, 0] = errors[20:58, 1] = errors[100:, 2:] = 1
    board = ct.leaderboard(table_of(errors), baseline="b")
    assert ct.tidy(board).verdict[0] == "better" and board.first is None
    assert "does not confirm that on 'a'" in one_line(board)


def test_models_that_err_alike_are_told_apart_sooner():
    alike, apart = np.zeros((2, 300, 2))
    alike[:90, 0] = alike[:105, 1] = apart[:90, 0] = apart[-105:, 1] = 1
    assert ct.leaderboard(table_of(alike)).first == "a"
    assert ct.leaderboard(table_of(apart)).first is None


def test_a_reader_who_skips_hard_targets_is_not_ranked_by_its_accuracy():
    rng = np.random.default_rng(3)
    difficulty = rng.normal(size=(2000, 1))
    errors = 1.0 * (difficulty + rng.normal(size=(2000, 3)) + [0, -0.6, -1.2] > 0)
    errors[difficulty[:, 0] > -0.8, 0] = np.nan
    with pytest.warns(ct.ReliabilityWarning, match="Not every reader answered"):
        rows = ct.tidy(ct.leaderboard(table_of(errors)))
    assert rows.system.tolist() == ["c", "b", "a"] and rows.rank_low.tolist() == [1, 2, 3]
    assert rows.estimate.idxmax() == 2


@tiny_tables
def test_readers_with_no_target_in_common_get_no_order():
    errors = np.full((200, 2), np.nan)
    errors[:100, 0], errors[100:, 1] = 0, 1
    board = ct.leaderboard(table_of(errors), baseline="b")
    assert board.differences.estimate.isna().all() and board.passed is False
    assert ct.tidy(board).rank_high.tolist() == [2, 2]
    assert "1 pair with none in common" in one_line(board)


def test_copies_within_a_cluster_or_a_model_add_nothing(errors):
    once = errors[:300, :2]
    expected = ct.leaderboard(table_of(once)).differences.iloc[0, 2:].tolist()
    clustered = table_of(np.repeat(once, 5, axis=0), cluster=np.arange(1500) // 5)
    assert ct.leaderboard(clustered).differences.iloc[0, 2:].tolist() == pytest.approx(
        expected, abs=4e-3
    )
    long = table_of(once).to_frame().rename(columns={"reader": "model"})
    samples = pd.concat([long, *[long[long.model == "a"]] * 4])
    board = ct.leaderboard(ct.as_errors(samples, target="target", model="model"))
    assert board.by == "model" and board.differences.iloc[0, 2:].tolist() == pytest.approx(expected)


def test_named_readers_are_ranked_by_their_model_on_request():
    digits = ct.datasets.load_example("digits")
    rows = ct.tidy(ct.leaderboard(digits, system="model")).set_index("system")
    expected = 1 - digits.to_frame().groupby("model", observed=True).error.mean()
    assert rows.estimate.to_dict() == pytest.approx(expected.to_dict())


def test_with_few_labels_each_reader_has_the_figures_of_accuracy(errors):
    truth = np.arange(3000) % 2
    known = np.where(np.random.default_rng(4).random(3000) < 0.1, truth, np.nan)
    table = ct.from_wide((truth[:, None] + errors) % 2, values="answer", truth=known)
    board, columns = ct.leaderboard(table), ["estimate", "conf_low", "conf_high", "n_targets"]
    rows = ct.tidy(board).set_index("system").sort_index()
    expected = ct.tidy(ct.accuracy(table, n_resamples=10)).set_index("reader").sort_index()
    np.testing.assert_allclose(rows[columns], expected[columns])
    for a, b, estimate, low, high in board.differences.itertuples(index=False):
        assert estimate == pytest.approx(rows.estimate[a] - rows.estimate[b])
        assert low < errors[:, b].mean() - errors[:, a].mean() < high


@pytest.mark.parametrize(
    ("margin", "verdicts", "passed"),
    [
        (0, {"b": "better", "c": "better", "d": "worse"}, False),
        (0.175, {"b": "better", "c": "better", "d": "undecided"}, False),
        (0.3, {"b": "better", "c": "better", "d": "no worse"}, True),
    ],
)
def test_verdicts_against_a_baseline(errors, margin, verdicts, passed):
    board = ct.leaderboard(table_of(errors), baseline="a", margin=margin)
    rows = ct.tidy(board).set_index("system")
    assert rows.verdict.dropna().to_dict() == verdicts and board.passed is passed
    found = rows.loc["d", ["difference", "difference_high", "difference_low"]].tolist()
    assert found == pytest.approx((-by_pair(board).loc["a", "d"]).tolist())
    assert json.loads(board.to_json())["passed"] is passed


def test_the_targets_advised_are_those_of_the_paired_test():
    errors = np.zeros((1000, 2))
    errors[:100, 0] = errors[100:220, 1] = 1
    lead = errors[:, 1] - errors[:, 0]
    needed = lead.var() * (stats.norm.ppf([0.975, 0.8]).sum() / lead.mean()) ** 2 - 1000
    advice = ct.leaderboard(table_of(errors)).findings[0]
    found = int(advice.partition("about ")[2].split()[0].replace(",", ""))
    assert "more labelled targets" in advice and found == pytest.approx(needed, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "z"}, "baseline must be one of 'a', 'b'"),
        ({"margin": 0.1}, "Pass baseline= too"),
        ({"baseline": "a", "margin": -0.1}, "margin"),
        ({"baseline": "a", "margin": 1}, "0.02 for two points"),
        ({"label": 1}, "takes no label="),
        ({"higher_is_better": False}, "better when higher"),
        ({"higher_is_better": "no"}, "True or False"),
        ({"system": "nothing"}, "nothing"),
    ],
)
def test_bad_options_are_refused(errors, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.leaderboard(table_of(errors[:50]), **options)


@pytest.mark.parametrize("n_readers", [1, 501])
def test_too_few_or_too_many_are_refused(n_readers):
    with pytest.raises(ct.UnsupportedTable, match="from 2 to 500 readers"):
        ct.leaderboard(ct.from_wide(np.eye(3, n_readers), values="error"))
