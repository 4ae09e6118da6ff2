"""The report on scores, and its care not to advise what a constant would match."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import corrtom as ct
from corrtom._core.wording import number
from tests.helpers import one_line
from tests.tables.test_scales import ratings, wide

QUICK = {"n_resamples": 49, "rng": 0}
COSTS = pd.DataFrame([[0, 1], [5, 0]])


def test_a_report_on_scores_gives_the_functions_own_figures(cli, tmp_path):
    frame = ratings(300).assign(topic=np.arange(300) % 2)
    frame.to_csv(tmp_path / "a.csv", index=False)
    flags = "--values answer --scale ordinal --by topic --n-resamples 49 --json --html"
    found = json.loads(cli("report", tmp_path / "a.csv", *flags.split(), tmp_path / "a.html")[1])
    table = wide(frame, "ordinal", readers=["sharp", "fair", "kind"])
    assert found["findings"][0].startswith("Use a fitted score. Expect")
    assert f"worth {number(ct.kish_n_eff(table, **QUICK).estimate)} indep" in found["findings"][-1]
    assert found["mean"]["prevalence"]["mean"] == pytest.approx(frame.truth.mean())
    errors = [group["accuracy"]["estimate"] for group in found["groups"]["groups"]]
    assert errors == pytest.approx(ct.by(table, "topic", ct.accuracy).estimate.tolist())
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "mean score at each level of the truth" in page and "wrong" not in page


def test_the_picture_has_each_readers_mean_score_at_each_truth():
    frame = ratings(100)
    ax = ct.plot(ct.accuracy(wide(frame)), ax=Figure().subplots())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert list(lines) == ["sharp", "fair", "kind", "the truth"]
    assert lines["kind"] == pytest.approx(frame.groupby("truth").kind.mean().to_numpy())
    mean = ct.plot(ct.prevalence(wide(frame)), ax=Figure().subplots()).lines[0].get_xdata()
    assert mean == pytest.approx([frame.truth.mean()])


def test_a_cutoff_adds_the_scores_to_the_usual_report():
    text = one_line(ct.report(wide(ratings(200), cutoff=4), **QUICK))
    for part in "What a team of 3 is worth", "rank correlation", "4 or more is a yes", "cutoff=4":
        assert part in text
    assert "Warning" not in text


def test_with_a_tolerance_the_fitted_score_still_leads():
    frame = ratings(200)
    frame["truth"] = frame.truth.where(np.random.default_rng(0).random(200) < 0.5)
    prices = {"sharp": 3, "fair": 1, "kind": 1}
    report = ct.report(wide(frame, tolerance=0), prices=prices, **QUICK)
    findings = report.findings
    assert "fitted score" in findings[0] and "Left out: Prices" in one_line(report)
    assert "the rest have no truth, or" in " ".join(findings)


def test_scores_beside_a_verdict_take_costs_and_a_true_score_does_not():
    frame = ratings(200)
    verdicts = wide(frame.assign(truth=frame.truth > 3, kind=-frame.kind))
    report = ct.report(verdicts, costs=COSTS, **QUICK)
    assert "at a cost of" in report.findings[0]
    assert "fall as the truth rises: 'kind'." in one_line(report)
    with pytest.raises(ct.UnsupportedTable, match="cutoff="):
        ct.report(wide(frame), costs=COSTS)


def test_a_truth_made_of_the_readers_is_pointed_out():
    frame = ratings(100)
    made = wide(frame.assign(truth=frame[["fair", "kind"]].mean(axis=1)))
    assert "weighted mean of the scores of 'fair', 'kind'." in one_line(ct.report(made, **QUICK))
    with pytest.warns(ct.ReliabilityWarning, match="weighted mean"):
        ct.kish_n_eff(made, **QUICK)


def test_with_few_labels_or_none_the_advice_is_to_label():
    assert "Label 8 more" in ct.report(wide(ratings(12)), **QUICK).findings[0]
    report = ct.report(wide(ratings(50).drop(columns="truth")), **QUICK)
    assert "two scores for a target differ by" in report.findings[0]
    assert "error rate" not in str(report) and "nan" not in report.findings[0]


def test_no_priced_rule_is_advised_that_a_constant_would_beat():
    rng = np.random.default_rng(0)
    truth = rng.random((1000, 1)) < 0.03
    table = wide(1 * (truth ^ (rng.random((1000, 3)) < 0.25)), None, truth=1 * truth[:, 0])
    prices = {0: 1, 1: 1, 2: 1}
    assert ct.frontier(table, prices=prices, **QUICK).advice == "better"
    findings = ct.report(table, prices=prices, **QUICK).findings
    assert "always answering '0'" in findings[0] and "Use " not in " ".join(findings)


def test_no_vote_is_advised_where_every_truth_is_one():
    answers = 1 * (np.random.default_rng(0).random((400, 3)) < 0.2)
    report = ct.report(wide(answers, None, truth=np.zeros(400, int)), **QUICK)
    assert "always answer that" in report.findings[0] and "Use " not in " ".join(report.findings)
