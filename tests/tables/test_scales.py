"""Tables whose answers are numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._labelling.model import labelling
from corrtom._tables import views
from corrtom._tables.votes import table_votes
from tests.helpers import one_line, tiny_tables

pytestmark = tiny_tables
CASES = Path(__file__).parent / "cases"
SMALL = {"a": [1, 4, 5, None], "b": [2, 3, "NA", 4], "truth": [1, 4, 3, None]}


def wide(data=SMALL, scale="interval", **options):
    return ct.from_wide(data, values="answer", scale=scale, **options)


def ratings(n_targets=600, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, n_targets)
    scores = truth[:, None] + [0, 0.3, 1] + rng.normal(0, 0.6, (n_targets, 3))
    frame = pd.DataFrame(scores, columns=["sharp", "fair", "kind"]).assign(truth=truth)
    return frame.round().clip(1, 5)


def test_a_cutoff_makes_verdicts_and_keeps_the_numbers():
    frame = wide(cutoff=4).to_frame()
    assert frame.answer.tolist() == [False, False, True, False, True]
    assert frame.truth.tolist() == [False, False, True, True, False]
    assert frame.error.tolist() == [0, 0, 0, 1, 1]
    assert frame.score.tolist() == [1, 2, 4, 3, 5]


@pytest.mark.parametrize("truth", [[0, 1], [False, True], ["false", "TRUE"]])
def test_a_truth_of_zero_and_one_is_a_verdict_already(truth):
    assert wide({"a": [7, 8], "truth": truth}, cutoff=4.5).to_frame().error.tolist() == [1, 0]


def test_a_tolerance_says_what_is_right():
    assert wide(tolerance=1).to_frame().error.tolist() == [0, 0, 0, 0, 1]
    close = wide({"a": [1.1, 1.11], "truth": [1.0, 1.0]}, tolerance=0.1)
    assert close.to_frame().error.tolist() == [0, 1]


def test_without_either_nothing_is_called_wrong():
    assert list(wide().to_frame()) == ["target", "reader", "answer", "truth"]
    with pytest.raises(ct.UnsupportedTable, match=r"cutoff=.*tolerance="):
        ct.n_eff(wide(), n=2)


@pytest.mark.parametrize("options", [{}, {"cutoff": 4}, {"tolerance": 1}])
def test_long_and_wide_agree_and_parts_keep_the_numbers(options):
    long = pd.DataFrame(SMALL).reset_index(names="target")
    long = long.melt(["target", "truth"], var_name="reader", value_name="answer")
    for table in wide(**options), ct.as_errors(long, scale="interval", **options):
        votes = table_votes(table.query("reader == 'b'"))
        assert votes.score.tolist() == [2, 3, 4]
        assert votes.true_score.tolist() == pytest.approx([1, 4, np.nan], nan_ok=True)


def test_a_blank_counted_as_wrong_has_no_score():
    long = {"target": [0, 0, 1], "reader": list("aba"), "answer": [1, 2, 5], "truth": [1, 1, 5]}
    table = ct.as_errors(long, scale="ordinal", tolerance=1, missing="wrong")
    assert table.to_frame().error.tolist() == [0, 0, 0, 1]
    assert np.isnan(table_votes(table).score).tolist() == [False, False, False, True]


def test_a_confidence_is_kept_beside_its_label():
    long = {"target": [0, 0], "reader": ["a", "b"], "answer": ["x", "y"], "p": ["0.9", ""]}
    votes = table_votes(ct.as_errors(long, confidence="p"))
    assert votes.score.tolist() == pytest.approx([0.9, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "ratio"}, "scale must be one of"),
        ({"scale": None, "cutoff": 3}, "need scale='ordinal'"),
        ({"cutoff": 3, "tolerance": 1}, "not both"),
        ({"missing": "wrong"}, "a blank has no score"),
        ({"data": {"a": [1, 1e200]}}, "row 1 has"),
        ({"tolerance": -1}, "at least 0"),
        ({"labelled_by": "truth"}, "needs true classes"),
        ({"data": {"a": [1, "good"]}}, "row 1 has 'good'"),
        ({"data": {"a": [1, np.inf]}}, "row 1 has 'inf'"),
        ({"data": {"a": [1, 2], "truth": ["yes", "no"]}}, "as 1 or 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ct.InputError, match=message):
        wide(**options)


def test_a_code_for_missing_is_no_score():
    assert wide({"a": [1, -99], "b": [2, 3], "truth": [1, 2]}, na_values=[-99]).n_answers == 3


@pytest.mark.parametrize("name", ["truth", "gold"])
def test_grades_of_readers_beside_a_truth_are_refused(name):
    frame = ratings().rename(columns={"truth": name})
    with pytest.raises(ct.InputError, match=r"values='answer' and scale='interval', with cutoff="):
        ct.from_wide(frame, values="score", threshold=4)
    assert ct.from_wide(frame, values="score", threshold=4, truth=False, readers=["kind"])


def test_grades_read_as_labels_draw_a_check():
    for frame in ratings(), ratings().drop(columns="truth"), ratings()[["kind", "truth"]]:
        assert "look like grades" in repr(wide(frame, scale=None))
        assert "look like grades" not in repr(wide(frame, scale="nominal"))
    assert "Check" not in repr(ct.datasets.load_example("digits"))


@pytest.mark.parametrize("code", [-1, -99, 999])
def test_a_code_among_scores_draws_a_check(code):
    frame = ratings()
    frame.loc[:6, "fair"] = code
    assert f"codes for no value ('{code}'): 7." in repr(wide(frame))
    for stated in [], [code]:
        assert "Check" not in repr(wide(frame, na_values=stated))


def test_scales_that_look_like_codes_draw_none():
    for frame in ratings() - 3, (ratings() - 3).clip(-1, 1), ratings() * 20 - 1:
        assert "Check" not in repr(wide(frame))


def test_a_long_table_is_told_the_way_to_its_scores():
    long = ratings(30).reset_index(names="target")
    long = long.melt(["target", "truth"], var_name="reader", value_name="score")
    with pytest.warns(ct.ReliabilityWarning, match="pass answer='score' and scale='interval'"):
        ct.as_errors(long, threshold=4)
    assert "Check" not in repr(ct.as_errors(long, threshold=4, truth=False))
    for options in {}, {"score": "score", "threshold": 4}:
        with pytest.raises(ct.InputError, match="Pass those as answer="):
            ct.as_errors(long, scale="interval", **options)
    with pytest.raises(ct.InputError, match="Pass truth='label'"):
        ct.as_errors(long.rename(columns={"truth": "label"}), answer="score", scale="interval")
    for name, message in ("score", "the answers themselves"), ("p", "no confidence for any"):
        with pytest.raises(ct.InputError, match=message):
            ct.as_errors(long.assign(p=None), answer="score", confidence=name)


def test_a_likely_truth_among_grades_draws_a_check():
    frame = ratings().rename(columns={"truth": "label"})
    assert "'label' may hold the truth" in repr(ct.from_wide(frame, values="score", threshold=4))


def test_slips_draw_a_check():
    assert "one side of the cutoff, 0.5" in repr(wide(ratings(), cutoff=0.5))
    probabilities = ratings().assign(kind=lambda frame: frame.kind / 5)
    assert "one side of the cutoff, 4 ('kind'): 1." in repr(wide(probabilities, cutoff=4))
    shares = ratings().assign(truth=lambda frame: frame.truth / 6)
    assert "Truths that are all on one side" in repr(wide(shares, cutoff=4))
    assert "Check" not in repr(wide(ratings(), cutoff=4))
    assert "only count up ('item')" in repr(wide(ratings().reset_index(names="item")))


@pytest.mark.parametrize("options", [{}, {"cutoff": 4}, {"tolerance": 1}])
def test_labels_chosen_by_the_scores_are_found_and_weighted(options):
    frame, lots = ratings(3000), np.random.default_rng(1).random(3000)
    assert labelling(wide(frame.assign(truth=frame.truth.where(lots < 0.1)), **options)).is_random
    is_low = frame.drop(columns="truth").mean(axis=1) < 3
    table = wide(frame.assign(truth=frame.truth.where(lots < 0.05 + 0.4 * is_low)), **options)
    weight, truth = labelling(table).accounts[0].weight, table_votes(table).true_score
    assert np.nanmean(truth) < frame.truth.mean() - 0.5
    assert weight @ np.nan_to_num(truth) / 3000 == pytest.approx(frame.truth.mean(), abs=0.12)
    assert views.scale(table.query("reader == 'kind'")) == views.scale(table)


def test_flags(cli, tmp_path):
    ratings().to_csv(tmp_path / "a.csv", index=False)
    flags = (
        "--values answer --scale ordinal --cutoff 4 --fails vote --confidence 0.9 --n-resamples 49"
    )
    assert "90% interval" in one_line(cli("team", tmp_path / "a.csv", *flags.split())[1])


def test_case_scores_beside_a_truth(cli):
    file = CASES / "scores_beside_truth.csv"
    status, _, error = cli("report", file, "--values", "score", "--threshold", 4)
    assert status == 2 and "--values 'answer' and --scale 'interval', with --cutoff" in one_line(
        error
    )
    table = ct.read_errors(file, values="answer", scale="interval", cutoff=4)
    wrong = 1 - ct.accuracy(table, n_resamples=10).readers.set_index("reader").estimate
    assert wrong[["kind", "sharp"]].round(3).tolist() == [0.677, 0.103]


@pytest.mark.parametrize(
    ("name", "nominal", "check", "scale", "alpha"),
    [
        ("likert", 0.356, "look like grades", "ordinal", 0.815),
        ("continuous_no_truth", 0.005, "continuous numbers", "interval", 0.991),
    ],
)
def test_case_agreement_of_numbers(name, nominal, check, scale, alpha):
    plain, scaled = (
        ct.agreement(
            ct.read_errors(CASES / f"{name}.csv", values="answer", scale=x), n_resamples=10
        )
        for x in (None, scale)
    )
    assert (round(plain.estimate, 3), round(scaled.estimate, 3)) == (nominal, alpha)
    assert "alpha, nominal" in repr(plain) and check in one_line(plain)
    assert ("error rate" in repr(plain)) == (name == "likert")
    assert "Check" not in repr(scaled)
