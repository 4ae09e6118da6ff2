"""The report's one piece of advice: its figures, its groups, and the command that carries it out."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._intervals.resampling import Resampling
from corrtom._panels.trial import Trial
from tests.helpers import one_line

QUICK = {"n_resamples": 99, "rng": 0}
NAMES = list("abcde")


def answers(rates, n_targets=600, seed=0, share=0.5):
    """Independent readers with these error rates, or rows of them."""
    rng = np.random.default_rng(seed)
    truth = 1 * (rng.random(n_targets) < share)
    is_wrong = rng.random((n_targets, np.shape(rates)[-1])) < rates
    return pd.DataFrame(truth[:, None] ^ is_wrong, columns=NAMES[: is_wrong.shape[1]]).assign(
        truth=truth
    )


def reported(frame, **options):
    readers = [name for name in frame if name in NAMES]
    return ct.report(ct.from_wide(frame, values="answer", readers=readers), **QUICK | options)


def advice_of(report):
    (section,) = (section for section in report._sections if section.key == "advice")
    return section.data


def vote_errors(frame, team):
    return frame[list(team)].ne(frame.truth, axis=0).mean(axis=1) > 0.5


@pytest.fixture(scope="module")
def panel():
    frame = answers([0.15, 0.2, 0.2, 0.25, 0.3])
    return frame, reported(frame)


@pytest.mark.parametrize(
    ("rates", "rule"),
    [
        ([0.25] * 5, "a plain vote of all 5 readers"),
        ([0.03, 0.3], "'a' alone"),
        ([0.15, 0.15, 0.15, 0.5, 0.5], "a plain vote of 'a', 'b', 'c'"),
        ([0.2, 0.2, 0.8, 0.8, 0.8], "a fitted vote of all 5 readers"),
    ],
)
def test_the_advice_is_the_simplest_rule_that_is_as_good_as_any(rates, rule):
    assert reported(answers(rates, 2000)).findings[0].startswith(f"Use {rule}. Expect")


def test_readers_who_guess_are_not_advised():
    assert (
        reported(answers([0.5] * 3, share=0.3))
        .findings[0]
        .startswith("No use of these readers is shown to do better than always answering '0'")
    )


def test_each_options_error_is_that_of_its_own_decisions(panel):
    frame, report = panel
    options = advice_of(report)["options"].set_index("kind")
    assert list(options.index) == ["constant", "single", "vote", "cascade", "plain", "fitted"]
    for kind in "single", "vote", "cascade", "plain":
        assert options.in_sample[kind] == pytest.approx(
            vote_errors(frame, options.readers[kind]).mean()
        )
    first, second, _ = options.readers["cascade"]
    assert options.answers["cascade"] == pytest.approx(2 + (frame[first] != frame[second]).mean())


def test_the_best_of_many_equal_teams_is_not_expected_to_stay_so_lucky():
    rng, settings = np.random.default_rng(0), Resampling.checked(99, 0.95, 0)
    tables = (ct.as_errors(rng.random((150, 12)) < 0.3) for _ in range(60))
    trios = [Trial.of(table, 3, None, None, settings).options[1] for table in tables]
    own, held_out = np.mean([trio.error for trio in trios], axis=(0, 2))
    # Any three fail on 21.6%, and the mean has a standard error of 0.75 points.
    assert own < 0.16 and held_out == pytest.approx(0.216, abs=0.0225)


def test_a_quantity_has_one_value_throughout_the_page(panel):
    frame, report = panel
    text, found = str(report), json.loads(report.to_json())

    def figure(pattern):
        return float(re.search(rf"^ +{pattern} +([\d.]+)%", text, re.M)[1])

    plain = 100 * vote_errors(frame, NAMES).mean()
    assert (
        figure(r"E\. a plain vote of all 5 readers(?: \(advised\))?")
        == figure("5")
        == pytest.approx(plain, abs=0.006)
    )
    assert figure(r"B\. 'a' alone") == pytest.approx(100 - figure("a"))
    advice, vote = found["advice"], found["vote"]["fit_vote"]
    (own,) = (x for x in advice["options"] if x["rule"] == advice["rule"])
    assert all(
        own[name] == advice[name] for name in ("estimate", "conf_low", "conf_high", "readers")
    )
    stated = re.search(r"wrong on ([\d.]+)% of new", report.findings[0])[1]
    assert float(stated) == pytest.approx(100 * own["estimate"], abs=0.006)
    assert advice["options"][-1]["estimate"] == vote["estimate"]
    # The results that choose in other ways are in the JSON, and not on the page.
    assert "select_team" in found["panel"] and text.count("vote of all 5 readers  ") <= 2


def test_prices_change_the_choice_and_no_fact():
    frame = answers([0.05, 0.1, 0.1, 0.4], 3000)
    free = advice_of(reported(frame))
    priced = advice_of(reported(frame, prices={"a": 50, "b": 1, "c": 1, "d": 1}))
    facts = ["estimate", "conf_low", "conf_high", "in_sample"]
    before, after = (x["options"].set_index("rule") for x in (free, priced))
    assert after.loc[before.index, facts].equals(before[facts])
    assert free["rule"] == "a plain vote of 'a', 'b', 'c'"
    assert priced["rule"] == "'b' and 'c', then 'a' if they differ"
    assert after.price[priced["rule"]] == pytest.approx(2 + 50 * (frame.b != frame.c).mean())


def test_a_reader_is_not_flattered_by_the_targets_that_it_skips():
    frame = answers([0.0, 0.2, 0.2]).astype({"a": float})
    frame.loc[:47, "a"] = np.nan
    report = reported(frame)
    assert advice_of(report)["options"].set_index("rule").estimate["'a' alone"] == pytest.approx(
        0.08
    )
    assert "8.00% of targets that 'a' did not answer count as its mistakes" in one_line(report)


def in_groups(thai):
    language = np.repeat(["english", "german", "thai", "welsh"], [900, 600, 300, 50])
    rates = np.where(language[:, None] == "thai", thai, [0.15] * 5)
    frame = answers(rates, len(language)).assign(language=language)
    return frame.assign(truth=frame.truth.where(language != "welsh"))


def test_the_opening_names_a_group_that_fails_and_one_without_labels():
    frame = in_groups([0.05, 0.45, 0.45, 0.45, 0.45])
    report = reported(frame, by="language")
    rows = next(section for section in report._sections if section.key == "groups").data["advice"]
    thai = frame[frame.language == "thai"]
    assert rows.group.tolist()[::3] == ["thai", "welsh"] and np.isnan(rows.estimate[3])
    assert rows.is_worse.tolist() == [True, False, False, False] and rows.rival[0] == "a"
    assert rows.rival_error[0] == pytest.approx((thai.a != thai.truth).mean(), abs=0.005)
    assert re.search(
        "in 'thai' it is wrong on .* 'a' alone on .* known of 'welsh'", report.findings[0]
    )


def test_like_groups_are_not_named():
    assert "everywhere" not in reported(in_groups([0.15] * 5), by="language").findings[0]


def test_with_no_truth_groups_are_used_and_prices_refused():
    frame = in_groups([0.5] * 5).drop(columns="truth")
    assert re.search(r"alpha\) +interval\n +thai ", str(reported(frame, by="language")))
    with pytest.raises(ct.InputError, match="has no truth"):
        reported(frame, prices=dict.fromkeys(NAMES, 1))


@pytest.mark.parametrize("rates", [[0.15, 0.15, 0.15, 0.5, 0.5], [0.2, 0.2, 0.8, 0.8, 0.8]])
def test_the_commands_can_be_pasted(rates, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"a": "-a  judge's $name", "b": "審査員" * 20}
    frame = answers(rates).rename(columns=names)
    frame.assign(topic=np.arange(len(frame)) % 2).to_csv("my file.csv", index=False)
    _, out, _ = cli(
        "report", "my file.csv", "--values", "answer", "--by", "topic", "--n-resamples", "99"
    )
    vote, again = (shlex.split(line)[1:] for line in re.findall(r"^  corrtom .*", out, re.M))
    assert cli(*again)[1] == out and cli(*vote)[0] == 0
    wrong = 100 * (pd.read_csv("decisions.csv").answer != frame.truth).mean()
    stated = float(re.search(r"wrong on ([\d.]+)% of new", one_line(out))[1])
    assert wrong == pytest.approx(stated, abs=0.01 if "--plain" in vote else 1)


def test_a_plain_vote_needs_no_fit():
    frame = pd.DataFrame({"a": ["x", "x", None], "b": ["y", "x", None], "c": ["y", "z", "z"]})
    errors = ct.from_wide(frame, values="answer")
    assert ct.decide("plain", errors).answer.tolist() == ["y", "x", "z"]
    assert ct.decide("plain", errors, team=["a"]).deferred.tolist() == [False, False, True]
