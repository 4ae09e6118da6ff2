"""accuracy, agreement, prevalence and kish_n_eff on tables of scores."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._readers.score_agreement import score_alpha_sums
from corrtom._tables.votes import table_votes
from tests.helpers import one_line, tiny_tables
from tests.tables.test_scales import ratings, wide

pytestmark = tiny_tables
QUICK = {"n_resamples": 99, "rng": 0}
READERS = ["sharp", "fair", "kind"]


def with_gaps(frame, share=0.3):
    is_blank = np.random.default_rng(1).random((len(frame), 3)) < share
    return frame.assign(**frame[READERS].mask(is_blank))


def few_labels(frame, chance=0.1):
    return frame.assign(
        truth=frame.truth.where(np.random.default_rng(2).random(len(frame)) < chance)
    )


@pytest.mark.parametrize("scale", ["ordinal", "interval"])
@pytest.mark.parametrize("options", [{}, {"cutoff": 9}, {"tolerance": 1, "missing": "wrong"}])
def test_alpha_matches_the_krippendorff_package_with_gaps(scale, options):
    krippendorff = pytest.importorskip("krippendorff")
    frame = few_labels(with_gaps(ratings(80) ** 2 + (ratings(80, 1) > 3) / 4), 0.5)
    found = ct.agreement(wide(frame, scale, **options), **QUICK)
    expected = krippendorff.alpha(frame[READERS].T, level_of_measurement=scale)
    assert found.estimate == pytest.approx(expected, abs=1e-10)
    assert f"alpha, {scale}" in repr(found)


def test_resamples_of_ordinal_alpha_allow_for_the_ranks_moving():
    frame = ratings(200)[READERS] + np.random.default_rng(3).random((200, 3))
    sums = score_alpha_sums(table_votes(wide(frame, "ordinal")), np.arange(200))
    found = sums.at(sums.totals.sum(axis=0) - sums.totals)[:, 0]
    exact = []
    for target in range(200):
        ranks = stats.rankdata(np.delete(frame.to_numpy(), target, axis=0)).reshape(-1, 3)
        exact.append(1 - ranks.var(axis=1, ddof=1).mean() / ranks.var(ddof=1))
    assert np.std(found - exact) < 0.05 * np.std(exact)


def test_a_floor_appears_only_where_something_is_wrong():
    frame = with_gaps(ratings(40)[READERS]).dropna(how="all") / 10
    plain = ct.agreement(wide(frame), **QUICK)
    assert np.isnan(plain.error_floor) and "error rate" not in repr(plain)
    assert plain.rmse_floor == pytest.approx(np.sqrt(frame.var(axis=1, ddof=0).mean()))
    assert plain.distance == pytest.approx(np.sqrt(2 * frame.var(axis=1).mean()))
    least = np.min([(abs(frame - x / 20) > 0.0501).sum(axis=1) for x in range(12)], axis=0)
    near = ct.agreement(wide(frame, tolerance=0.05), **QUICK)
    assert near.error_floor == pytest.approx(np.mean(least / frame.count(axis=1)))
    cut = ct.agreement(wide(frame, cutoff=0.35), **QUICK)
    verdicts = ct.agreement(wide((frame > 0.35).where(frame.notna()), None), **QUICK)
    assert (cut.error_floor, cut.verdict_alpha) == (verdicts.error_floor, verdicts.estimate)


@pytest.mark.parametrize("options", [{}, {"cutoff": 4}, {"tolerance": 1, "missing": "wrong"}])
def test_each_readers_measures_are_the_usual_ones(options):
    frame = with_gaps(ratings(200))
    found = ct.accuracy(wide(frame, **options), **QUICK)
    for row in ct.tidy(found).itertuples():
        score, truth = frame[[row.reader, "truth"]].dropna().to_numpy().T
        expected = np.mean(score - truth), np.sqrt(np.mean((score - truth) ** 2))
        assert (row.bias, row.rmse) == pytest.approx(expected)
        assert row.correlation == pytest.approx(stats.spearmanr(score, truth).statistic)
        usual = stats.ttest_1samp(score - truth, 0).confidence_interval()
        assert (row.bias_low, row.bias_high) == pytest.approx(usual, abs=0.03)
    assert found.term == ("accuracy" if options else "rmse")
    at_three = found.by_truth.query("reader == 'kind' and truth == 3").score.item()
    assert at_three == pytest.approx(frame.kind[frame.truth == 3].mean())


def test_every_accuracy_has_the_same_columns_and_the_best_first():
    frame = few_labels(ratings(), 0.5)
    found = ct.accuracy(wide(frame.assign(late=frame.kind.where(frame.truth.isna()))))
    assert list(ct.tidy(found)) == list(ct.tidy(ct.accuracy(wide(frame, "nominal"), **QUICK)))
    assert found.readers.reader.tolist() == [*READERS, "late"]
    assert found.readers.n_targets.tolist() == [*[frame.truth.count()] * 3, 0]
    squares = frame[READERS].sub(frame.truth, axis=0) ** 2
    assert found.estimate == pytest.approx(np.sqrt(squares.stack().mean()))


def test_a_models_samples_count_once_a_target():
    found = ct.accuracy(wide({"m": [[1, 1, 4], [5]], "truth": [1, 2]}))
    assert found.readers[["bias", "rmse", "n_targets"]].iloc[0].tolist() == [2, np.sqrt(6), 2]


def test_only_a_probability_has_a_distance_from_a_verdict():
    frame = ratings(200).assign(truth=lambda x: x.truth > 3)
    found = ct.accuracy(wide(frame))
    assert found.term == "correlation" and found.readers.rmse.isna().all()
    assert found.estimate == pytest.approx(found.readers.correlation.mean(), abs=0.01)
    with pytest.raises(ct.UnsupportedTable, match="pass cutoff="):
        ct.kish_n_eff(wide(frame))
    chances = frame.assign(**frame[READERS] / 5)
    brier = np.mean((chances.kind - chances.truth) ** 2)
    assert ct.accuracy(wide(chances)).readers.rmse.max() == pytest.approx(np.sqrt(brier))


def test_a_reader_on_another_scale_is_named():
    frame = ratings(100)
    assert not ct.accuracy(wide(frame)).notes
    for function in ct.accuracy, ct.kish_n_eff:
        for other in frame.kind * 20, frame.kind / 6:
            assert "scores of 'kind' run from" in one_line(
                function(wide(frame.assign(kind=other)), **QUICK)
            )


def test_the_true_mean_is_corrected_and_surer_than_the_labels_alone():
    frame = ratings(3000)
    known = few_labels(frame)
    found = ct.prevalence(wide(known))
    assert found.mean_low < frame.truth.mean() < found.mean_high < found.mean_answered
    assert found.mean_answered == pytest.approx(frame[READERS].stack().mean())
    alone = np.ptp(stats.ttest_1samp(known.truth.dropna(), 0).confidence_interval())
    assert found.mean_high - found.mean_low < 0.7 * alone
    assert ct.tidy(found).iloc[0].tolist()[:2] == ["mean", found.mean]
    assert ct.prevalence(wide(known, cutoff=4)).mean == pytest.approx(found.mean)


def test_labels_chosen_by_the_scores_are_weighted_or_their_gaps_allowed_for():
    frame = ratings(3000)
    is_low, bias = frame.fair < 3, np.mean(frame.fair - frame.truth)
    mostly, only = (wide(few_labels(frame, x + 0.5 * is_low)) for x in (0.06, 0))
    for table, most_width in (mostly, 0.3), (only, 4):
        mean, fair = (
            ct.prevalence(table),
            ct.accuracy(table).readers.set_index("reader").loc["fair"],
        )
        assert mean.mean_low < frame.truth.mean() < mean.mean_high < mean.mean_low + most_width
        assert fair.bias_low < bias < fair.bias_high
    assert mean.mean_high > 4 and "No label covers" in one_line(mean)


def test_a_groups_own_labels_correct_the_readers_taste_for_it():
    frame = ratings(2000).assign(is_long=np.arange(2000) % 2)
    frame[READERS] = frame[READERS].add(frame.is_long, axis=0)
    means = ct.by(wide(few_labels(frame, 0.3), readers=READERS), "is_long", ct.prevalence)
    truth = frame.groupby("is_long").truth.mean()[means.is_long].to_numpy()
    assert ((means.mean_low < truth) & (truth < means.mean_high)).all()
    assert np.ptp(means["mean"]) < 0.2 < 0.9 < np.ptp(means.mean_answered)


def test_the_mean_includes_targets_that_nobody_answered():
    frame = ratings()
    frame.loc[frame.truth < 3, READERS] = np.nan
    assert ct.prevalence(wide(frame)).mean == pytest.approx(frame.truth.mean())


def test_the_mean_of_a_verdict_is_its_share():
    frame = few_labels(ratings().assign(truth=lambda x: 1 * (x.truth > 3)), 0.3)
    found = ct.prevalence(wide(frame, cutoff=4))
    assert found.mean == found.shares.set_index("label").estimate[1]


def test_a_panels_worth_is_a_ratio_of_variances():
    frame = ratings(200).assign(truth=lambda x: x.truth + np.arange(200) % 2)
    residuals = frame[READERS].sub(frame.truth, axis=0)
    found = ct.kish_n_eff(wide(frame), **QUICK)
    one, mean = residuals.var().mean(), residuals.mean(axis=1).var()
    products = [residuals[a].cov(residuals[b]) for a, b in itertools.combinations(READERS, 2)]
    figures = found.estimate, found.error_one**2, found.error_panel**2, found.error_floor**2
    assert figures == pytest.approx((one / mean, one, mean, np.mean(products)))
    assert "Noise in the truth" in one_line(found)


@pytest.mark.parametrize("is_batched", [False, True])
def test_fitting_the_offsets_of_a_sparse_crowd_does_not_bias_its_worth(is_batched):
    rng, target = np.random.default_rng(0), np.arange(9000) // 3
    batch = (
        target // 5 if is_batched else np.ravel([rng.permutation(3000) // 5 for _ in range(3)], "F")
    )
    reader = 3 * batch + np.arange(9000) % 3
    answer = (
        rng.normal(size=3000)[target] + rng.normal(size=9000) + 3 * rng.normal(size=1800)[reader]
    )
    long = {"target": target, "reader": reader, "answer": answer + target % 5, "truth": target % 5}
    found = ct.kish_n_eff(ct.as_errors(long, scale="interval"), **QUICK)
    # Three standard errors. Without the correction the floor is under 0.9.
    assert found.mean_phi == pytest.approx(0.5, abs=0.045)
    assert found.error_floor == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("function", [ct.accuracy, ct.agreement, ct.prevalence, ct.kish_n_eff])
@pytest.mark.parametrize(
    "data",
    [
        {"a": [3] * 30, "b": [3] * 30, "truth": [3] * 30},
        {"a": [3] * 30, "b": [1, 2, 4] * 10, "truth": [2, 3, *[None] * 28]},
        {"a": [1, 2, 3], "b": [1.1, 2.1, 3.1], "truth": [1, 2, 3]},
    ],
)
def test_flat_and_tiny_tables_print(function, data):
    assert "nan" not in repr(function(wide(data), **QUICK))


def test_truths_that_are_all_one_give_no_certainty():
    flat = {"a": [5] * 30, "truth": [5] * 30}
    assert np.isnan([ct.prevalence(wide(flat)).mean_low, ct.accuracy(wide(flat)).conf_high]).all()
    assert ct.prevalence(wide(flat | {"a": [1, 3, 5] * 10})).mean_low < 4.7


def test_summeval_judges_are_worth_little_more_than_one(data):
    frame = pd.read_csv(data / "judges" / "summeval.csv")
    frame["truth"] = frame.filter(like="expert").mean(axis=1)
    table = wide(frame, readers=list(frame.columns[3:9]))
    worth = ct.by(table, "criterion", ct.kish_n_eff, **QUICK).set_index("criterion").estimate
    assert worth[["coherence", "relevance"]].round(1).tolist() == [1.4, 1.6]
