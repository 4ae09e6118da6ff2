"""The laws, on tables whose answers are numbers or come with one."""

import functools

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._labelling.model import labelling
from corrtom._panels.fitted_vote import beats_constant
from corrtom._tables.votes import table_votes
from corrtom._votes.score_model import predict_scores
from tests.helpers import one_line, tiny_tables
from tests.laws.tables import QUICK, SCORE_KINDS, STATISTICS, data, result, table
from tests.laws.test_laws import estimates

pytestmark = tiny_tables
# The rest see only right and wrong.
OF_NUMBERS = [
    *[
        "accuracy",
        "agreement",
        "by",
        "decide",
        "drift_test",
        "fit_vote",
        "kish_n_eff",
        "leaderboard",
        "prevalence",
        "report",
    ],
    "leaderboard of systems",
]
every_kind = pytest.mark.parametrize("kind", SCORE_KINDS)
numeric_kinds = pytest.mark.parametrize("kind", SCORE_KINDS[:-1])


def test_what_needs_right_and_wrong_says_which_option_to_pass():
    for name in STATISTICS.keys() - {*OF_NUMBERS, "cluster_bootstrap"}:
        with pytest.raises(ct.UnsupportedTable, match="cutoff="):
            STATISTICS[name](table("scores"))


def test_with_a_cutoff_or_a_tolerance_the_rest_are_as_for_the_verdicts():
    given = data("scores")
    frame = given.frame
    verdicts = frame.assign(answer=frame.answer >= 4, truth=frame.truth >= 4)
    errors = frame.assign(error=abs(frame.answer - frame.truth) > 1).drop(
        columns=["answer", "truth"]
    )
    for option, plain in ({"cutoff": 4}, verdicts), ({"tolerance": 1}, errors):
        tables = ct.as_errors(frame, **given.options, **option), ct.as_errors(plain)
        for name in "accuracy", "joint_failure", "kish_n_eff", "n_eff", "pairwise", "select_team":
            first, second = (result(name, each) for each in tables)
            assert first is second is None or estimates(first)[0] == estimates(second)[0]


@every_kind
def test_decisions_ignore_truths(kind):
    given, vote = data(kind), result("fit_vote", table(kind))
    frame, truths = given.frame, given.frame.groupby("target").truth.first()
    for other in (
        frame.assign(truth=truths.to_numpy()[::-1][frame.target]),
        frame.drop(columns="truth"),
    ):
        errors = given._replace(frame=other).table()
        pd.testing.assert_frame_equal(ct.decide(vote, errors), result("decide", table(kind)))
        alpha = ct.agreement(errors, **QUICK).estimate
        assert alpha == pytest.approx(result("agreement", table(kind)).estimate)


def test_a_held_out_score_ignores_its_own_truth():
    given = data("scores")
    changed = given.with_columns(truth=given.frame.truth.mask(given.frame.target == 0, 50))
    before, after = (
        predict_scores(table_votes(x), np.random.default_rng(0)).predicted
        for x in (table("scores"), changed.table())
    )
    assert before[0] == pytest.approx(after[0], abs=1e-9) and before != pytest.approx(after)


@functools.cache
def respelled(kind):
    frame = data(kind).frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    names = frame.reader.map(lambda name: f"{99 - int(name[1:])}_{name}")
    return data(kind)._replace(frame=frame.assign(reader=names)).table()


def figures(found):
    """`estimates`, and those that only scores have."""
    numbers, verdicts = estimates(found)
    if not isinstance(found, ct.results.Report):
        frames = [found] if isinstance(found, pd.DataFrame) else [ct.glance(found), ct.tidy(found)]
        names = [
            "bias",
            "rmse",
            "correlation",
            "mean",
            "distance",
            "error_floor",
            "margin",
            "offset",
            "low",
            "high",
        ]
        numbers += [x for y in frames for name in names if name in y for x in np.sort(y[name])]
    return numbers, verdicts


@every_kind
def test_order_and_names_change_nothing(kind):
    for name in OF_NUMBERS:
        if name == "report" and kind != "chosen scores":
            continue  # its parts are each tried on every kind
        first, second = result(name, table(kind)), result(name, respelled(kind))
        assert (first is None) == (second is None), name
        if first is not None:
            (numbers, verdicts), expected = figures(second), figures(first)
            assert numbers == pytest.approx(expected[0], rel=1e-4, abs=1e-6, nan_ok=True), name
            assert verdicts == expected[1], name


@pytest.mark.parametrize("kind", ["tolerance", "chosen scores"])
def test_rescaling_one_reader_changes_no_fitted_score(kind):
    frame = data(kind).frame
    answer = frame.answer.mask(frame.reader == "r1", 20 * frame.answer - 7)
    found = result("decide", data(kind).with_columns(answer=answer).table())
    # Chosen labels are weighted by strata of the scores as given, and the bounds use those weights.
    names = ["answer", "low", "high"] if kind == "tolerance" else ["answer"]
    assert found[names].to_numpy() == pytest.approx(result("decide", table(kind))[names].to_numpy())


@numeric_kinds
def test_a_reader_has_one_bias_and_one_error(kind):
    errors, measures = table(kind), ["bias", "rmse", "correlation"]
    readers = ct.tidy(result("accuracy", errors)).set_index("reader")
    alone = ct.accuracy(errors.query("reader == 'r1'"), **QUICK)
    assert alone.estimate == pytest.approx(readers.estimate["r1"])
    assert alone.readers[measures].iloc[0].tolist() == pytest.approx(
        readers.loc["r1", measures].tolist()
    )
    offset = ct.tidy(result("fit_vote", errors)).set_index("reader").offset.dropna()
    assert offset.tolist() == pytest.approx(readers.bias[offset.index].tolist())
    assert len(offset) or kind in ("cutoff", "chances")


@numeric_kinds
def test_the_parts_add_up_to_the_whole(kind):
    whole, groups = result("prevalence", table(kind)), ct.by(table(kind), "topic", ct.prevalence)
    sizes = groups.n_targets + groups.n_unlabelled
    assert (groups.n_targets.sum(), groups.n_unlabelled.sum()) == (
        whole.n_targets,
        whole.n_unlabelled,
    )
    assert np.average(groups["mean"], weights=sizes) == pytest.approx(whole.mean)
    assert labelling(table("chosen scores").query("topic == 'x'")).is_random is False


@every_kind
def test_a_target_is_decided_alone_as_in_a_batch(kind):
    given, batch = data(kind), result("decide", table(kind)).set_index("target")
    for target in 0, given.frame.target.value_counts().idxmin():
        own = given.frame[given.frame.target == target].drop(columns="truth")[::-1]
        alone = ct.decide(result("fit_vote", table(kind)), given._replace(frame=own).table())
        pd.testing.assert_frame_equal(
            alone.set_index("target"), batch.loc[[target]], check_dtype=False
        )


def test_every_result_names_what_was_left_out_and_each_check():
    frame = data("scores").frame
    answer = frame.answer.mask(frame.index % 100 == 0, -1).mask(frame.target == 5)
    errors = data("scores").with_columns(answer=answer).table()
    for name in OF_NUMBERS:
        if (found := result(name, errors)) is not None:
            text = " ".join(found.attrs["notes"]) if isinstance(found, pd.DataFrame) else found
            for flaw in "codes for no value ('-1')", "for want of an answer: 1 of 120":
                assert flaw in one_line(text), name


def test_no_fit_is_said_to_beat_a_constant_on_noise():
    tables = [data(kind, seed, is_noise=True).table() for kind in SCORE_KINDS for seed in range(4)]
    assert np.mean([beats_constant(ct.fit_vote(errors, **QUICK)) for errors in tables]) <= 0.05
