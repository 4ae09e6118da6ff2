"""Leaderboards of systems, from judges and a few labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._readers.system_means import Layout, Means, gap_moments
from tests.helpers import one_line, tiny_tables
from validation._boards import VERDICT, Scene, covered, judged_frame, judged_table, random_labels

FIGURES = ["estimate", "conf_low", "conf_high"]
# The judges put system 1 first, and it is last.
SCENE = Scene((0.5, -0.2, 0.5), bias=1.5, noise=0.7, n_labels=80)
TRUTH, ANSWERS, IS_LABELLED = SCENE.sample(np.random.default_rng(0))


def ranked(truth=TRUTH, answers=ANSWERS, is_labelled=IS_LABELLED, reading=None, **options):
    table = judged_table(
        judged_frame(truth, answers, is_labelled), **{"scale": "interval", **(reading or {})}
    )
    return ct.leaderboard(table, system="system", **options)


def rows_of(board):
    return ct.tidy(board).set_index("system").sort_index()


@pytest.fixture(scope="module")
def board():
    return ranked(baseline=0, margin=0.2)


def test_labels_overrule_the_judges_taste(board):
    rows = rows_of(board)
    assert rows.answered.tolist() == pytest.approx(ANSWERS.mean(axis=(0, 2)))
    assert rows.answered.idxmax() == 1 and (rows.rank_low[1], rows.verdict[1]) == (3, "worse")
    assert (board.favoured, board.marked_down, board.passed) == ((1,), (), False)
    assert np.all(covered(rows, TRUTH.mean(axis=0)))
    assert (rows.conf_high - rows.conf_low).sum() < 0.9 * (rows.labels_high - rows.labels_low).sum()
    assert rows.n_targets.tolist() == [80] * 3


def test_with_every_label_it_is_the_paired_t_test():
    board = ranked(is_labelled=True)
    assert rows_of(board).estimate.tolist() == pytest.approx(TRUTH.mean(axis=0))
    for a, b, _, *limits in board.differences.itertuples(index=False):
        expected = stats.ttest_rel(TRUTH[:, a], TRUTH[:, b]).confidence_interval()
        assert limits == pytest.approx(list(expected), abs=1e-3)


def test_the_labels_alone_give_students_interval(board):
    for system, row in rows_of(board).iterrows():
        expected = stats.ttest_1samp(TRUTH[IS_LABELLED[:, 0], system], 0).confidence_interval()
        assert [row.labels_low, row.labels_high] == pytest.approx(list(expected), abs=0.015)


def test_a_judge_who_is_off_by_a_constant_gives_the_whole_samples_mean():
    rows = rows_of(ranked(answers=10 * TRUTH[..., None] + np.array([[0], [25], [5]])))
    assert rows.estimate.tolist() == pytest.approx(TRUTH.mean(axis=0), abs=0.015)


def test_the_moments_of_a_gap_are_those_of_each_clusters_influence():
    rng = np.random.default_rng(1)
    system, cluster = rng.integers(2, size=90), rng.integers(15, size=90)
    predicted, truth, weight = rng.random(90), rng.random(40), 1 + rng.random(90)

    def gap(repeats):
        count, residual = repeats[cluster], truth - predicted[:40]
        means = [
            np.average(predicted, weights=count * own)
            + np.average(residual, weights=(count * own * weight)[:40])
            for own in (system == 0, system == 1)
        ]
        return means[0] - means[1]

    slopes = np.array([gap(1 + 1e-6 * x) - gap(1 - 1e-6 * x) for x in np.eye(15)]) / 2e-6
    means = Means.of(Layout(system, cluster, 2), predicted, truth, weight)
    assert means.estimate[0] - means.estimate[1] == pytest.approx(gap(np.ones(15)))
    found = [x[0, 1] for x in gap_moments(means.influence)]
    assert found == pytest.approx([np.sum(slopes**2), np.sum(slopes**3)])


def test_units_and_the_order_of_rows_change_nothing(board):
    frame = judged_frame(10 * TRUTH + 7, 10 * ANSWERS + 7, IS_LABELLED).sample(
        frac=1, random_state=0
    )
    other = ct.leaderboard(judged_table(frame, scale="interval"), system="system")
    np.testing.assert_allclose(rows_of(other)[FIGURES], 10 * rows_of(board)[FIGURES] + 7)


def test_lower_is_better_mirrors_everything(board):
    mirrored = ranked(4 - TRUTH, 4 - ANSWERS, baseline=0, margin=0.2, higher_is_better=False)
    same = ["system", "rank_low", "rank_high", "verdict"]
    assert ct.tidy(mirrored)[same].equals(ct.tidy(board)[same]) and mirrored.favoured == (1,)
    np.testing.assert_allclose(ct.tidy(mirrored).difference_low, -ct.tidy(board).difference_high)


def test_a_system_with_no_label_has_its_raw_figure_and_no_claim():
    with pytest.warns(ct.UndefinedWarning, match="no label for '1'"):
        board = ranked(is_labelled=IS_LABELLED & [True, False, True], baseline=0, margin=1)
    row = ct.tidy(board).iloc[-1]
    assert row[FIGURES].isna().all() and row.answered == pytest.approx(ANSWERS[:, 1].mean())
    assert (row.system, row.rank_low, row.rank_high, row.verdict) == (1, 1, 3, "undecided")
    assert not board.passed and board.favoured == () and len(board.notes) == 1
    assert "drawn at its own rate" in one_line(board)


@tiny_tables
@pytest.mark.parametrize("n_labels", [0, 1])
def test_nothing_is_claimed_from_one_label_or_none(n_labels):
    few = random_labels(np.random.default_rng(2), TRUTH.shape, n_labels)
    board = ranked(is_labelled=few, baseline=0, margin=9)
    assert set(ct.tidy(board).verdict.dropna()) == {"undecided"}
    assert ct.tidy(board).conf_low.isna().all() and "too few labelled targets" in one_line(board)


def test_flawless_labels_still_allow_for_a_rare_failure():
    rows = rows_of(ranked(0 * TRUTH + 4))
    assert rows.conf_low.tolist() == pytest.approx([4 + 4 * np.log(0.05) / 81] * 3)
    assert rows.conf_high.tolist() == pytest.approx([4] * 3)


def test_one_surprise_in_a_battle_moves_both_sides():
    wins = np.tile([1, 0], (30, 1))
    board = ranked(wins, wins[..., None], True)
    assert board.differences.conf_low[0] == pytest.approx(2 * rows_of(board).conf_low[0] - 1)


def test_the_share_of_a_label_is_the_mean_of_its_indicator():
    sample = Scene((0.8, 0.0), 0.3, VERDICT, noise=0.4).sample(np.random.default_rng(3))
    frame = judged_frame(*sample)
    words = {x: frame[x].map({0: "fail", 1: "pass"}) for x in frame.columns[2:]}
    table = judged_table(frame.assign(**words))
    passes, fails = (ct.leaderboard(table, system="system", label=x) for x in ("pass", "fail"))
    np.testing.assert_allclose(rows_of(passes)[FIGURES], rows_of(ranked(*sample))[FIGURES])
    np.testing.assert_allclose(rows_of(passes).conf_low, 1 - rows_of(fails).conf_high)
    assert "by true share of 'pass'" in str(passes)


def test_a_cutoff_gives_verdicts_to_share_and_keeps_the_scores_to_predict():
    by_cutoff = rows_of(ranked(reading={"cutoff": 3}, label=True))
    np.testing.assert_allclose(by_cutoff.estimate, rows_of(ranked(TRUTH >= 3)).estimate)
    np.testing.assert_allclose(by_cutoff.answered, np.mean(ANSWERS >= 3, axis=(0, 2)))


def test_known_chances_weight_a_table_with_no_unlabelled_target():
    chance = np.where(TRUTH < 2, 0.8, 0.2)
    frame = judged_frame(TRUTH, ANSWERS, np.random.default_rng(4).random(TRUTH.shape) < chance)
    frame = frame.assign(chance=chance.ravel()).dropna()
    with pytest.warns(ct.ReliabilityWarning, match="not all in the same clusters"):
        board = ct.leaderboard(
            judged_table(frame, scale="interval", label_chance="chance"), system="system"
        )
    expected = [np.average(x.truth, weights=1 / x.chance) for _, x in frame.groupby("system")]
    assert rows_of(board).estimate.tolist() == pytest.approx(expected)


@tiny_tables
@pytest.mark.parametrize("labelled_by", ["answers", None])
def test_so_many_of_each_verdict_for_each_system_are_weighted_to_that_system(labelled_by):
    rng = np.random.default_rng(5)
    flagged = rng.random((1000, 2)) < [0.06, 0.5]
    truth = flagged & (rng.random(flagged.shape) < [0.2, 0.9])
    frame = judged_frame(1 * truth, 1 * flagged, True).sample(frac=1, random_state=0)
    cells = frame.groupby(["system", "judge 0"])
    frame["truth"] = frame.truth.where(cells.cumcount() < 40)
    board = ct.leaderboard(judged_table(frame, labelled_by=labelled_by), system="system", label=1)
    expected = (
        frame.groupby(["system", "judge 0"]).truth.transform("mean").groupby(frame.system).mean()
    )
    assert rows_of(board).estimate.tolist() == pytest.approx(expected.tolist(), abs=0.005)
    assert ("not like the rest" in one_line(board)) == (labelled_by is None)


@tiny_tables
def test_a_small_part_keeps_the_labelling_of_the_whole():
    chance = np.where(ANSWERS.mean(axis=2) < 2, 0.4, 0.15)
    frame = judged_frame(TRUTH, ANSWERS, np.random.default_rng(7).random(TRUTH.shape) < chance)
    part = judged_table(frame, scale="interval").query("prompt < 40")
    assert "not like the rest" in one_line(ct.leaderboard(part, system="system"))


def test_targets_that_no_judge_answered_are_named_and_can_be_kept():
    passes = 1 * (TRUTH >= 2)
    answers = np.where(((TRUTH < 2) & [False, True, False])[..., None], np.nan, passes[..., None])
    with pytest.warns(ct.ReliabilityWarning):
        dropped = ranked(passes, answers, True)
    assert "targets that no reader judged" in one_line(dropped)
    kept = ranked(passes, np.nan_to_num(answers), True)
    assert rows_of(kept).estimate.tolist() == pytest.approx(passes.mean(axis=0))


def test_noisy_labels_do_not_make_the_better_system_look_favoured():
    rng = np.random.default_rng(8)
    quality = rng.normal(size=(2000, 2)) + np.array([0, 1])
    truth, answer = quality + rng.normal(size=(2, 2000, 2))
    assert ranked(truth, answer[..., None], True).favoured == ()
    assert "favour '0' over '1'" in one_line(ranked(truth, answer[..., None] + [[1], [0]], True))


def test_a_blank_score_is_no_sign_of_bias():
    answers = np.where(((TRUTH < 2) & [False, True, False])[..., None], np.nan, TRUTH[..., None])
    board = ranked(TRUTH, answers, True, {"cutoff": 2, "missing": "wrong"})
    assert board.favoured == board.marked_down == ()


def test_clusters_pair_the_differences():
    truth = TRUTH[:, :1] + np.array([0, 0.06]) + 0.1 * np.sin(np.arange(800).reshape(400, 2))
    paired, unpaired = (
        ranked(truth, truth[..., None], True, {"cluster": x}) for x in ("prompt", None)
    )
    assert paired.first == 1 and unpaired.first is None
    assert "pass that column as cluster=" in one_line(unpaired)


def test_more_labels_are_advised_where_they_are_enough():
    sample = Scene((0.2, 0.0), n_prompts=5000, n_labels=40).sample(np.random.default_rng(6))
    truth = sample.truth[:, :1] + 0.3 * (
        sample.truth - sample.truth[sample.is_labelled[:, 0]].mean(0)
    )
    advice = ranked(truth + np.array([0.1, 0]), sample.answers, sample.is_labelled).findings[0]
    assert "more labels for each would settle it" in advice


@pytest.mark.parametrize(
    ("reading", "options", "message"),
    [
        ({"scale": "nominal"}, {"system": "system"}, "pass label=, one of"),
        ({"scale": "nominal"}, {"system": "system", "label": 9}, "label must be one of"),
        ({"scale": "interval"}, {"system": "system", "label": 3}, "Pass cutoff="),
        ({"scale": "interval"}, {}, "To rank what they judged, pass system="),
    ],
)
def test_what_to_rank_by_is_never_guessed(reading, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.leaderboard(
            judged_table(judged_frame(TRUTH, ANSWERS, IS_LABELLED), **reading), **options
        )


def test_every_target_needs_one_system():
    frame = pd.DataFrame(
        {"target": [0, 0, 1], "reader": [0, 1, 1], "answer": [1, 2, 3], "truth": 2}
    )
    for maker, message in (["a", "b", "a"], "has several"), (["a", "a", None], "names no system"):
        with pytest.raises(ct.InputError, match=message):
            ct.leaderboard(
                ct.as_errors(frame.assign(maker=maker), scale="interval"), system="maker"
            )
