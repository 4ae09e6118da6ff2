"""What the report leads with, and what it says about itself."""

import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._core.wording import number, percent
from corrtom._display import teamwork
from corrtom._display.nouns import reworded
from tests.display import tables
from tests.helpers import one_line, rasch_errors


def report(errors, **options):
    return ct.report(errors, **{"n_resamples": 200, "rng": 0, **options})


def test_a_panel_that_beats_its_best_member_is_the_decision():
    result = report(tables.panel(tables.verdicts([-1.2] * 3, slopes=0)))
    assert re.match("Use a (plain|fitted) vote of all 3 judges", result.findings[0])
    assert "reader" not in str(result).partition("In detail")[0]
    assert str(result).index("What to do") < str(result).index("Why\n") < str(result).index("n_eff")


def test_near_copies_are_not_worth_a_vote():
    first = report(tables.panel(tables.verdicts([-9] * 3, 150, slopes=12))).findings[0]
    assert re.match("Use 'j.' alone", first)


def test_counts_are_told_how_many_answers_to_take():
    wrong = np.random.default_rng(0).binomial(5, 0.2, 400)
    found = json.loads(report(ct.from_counts(wrong, 5)).to_json())
    assert found["findings"][0].startswith("Use a majority of each target's answers")
    gain = wrong / 5 - stats.hypergeom.sf(1, 5, wrong, 3)
    assert found["team_size"]["compare"]["estimate"] == pytest.approx(gain.mean())


def test_selected_labels_are_corrected_for_and_said_beside_the_claim():
    frame = tables.verdicts(n_targets=2000, slopes=3)
    whole, part = tables.panel(frame), tables.panel(tables.labelled_where_split(frame))
    result = report(part)
    found = json.loads(result.to_json())
    worth = found["redundancy"]["n_eff"]
    assert worth["conf_low"] < ct.n_eff(whole).estimate < worth["conf_high"]
    with pytest.warns(ct.ReliabilityWarning):
        assert ct.n_eff(part).estimate > worth["conf_high"]
    assert "not like the rest" in result.findings[0]
    assert "unsupported" in found["causes"] and "select_team" in found["panel"]
    assert "by_label" in found["labels"]


def test_with_few_labels_each_section_says_what_its_rates_are_of():
    frame = tables.verdicts()
    is_kept = frame.comment.isin(frame.comment.unique()[:200])
    text = " ".join(str(report(tables.panel(frame.assign(gold=frame.gold[is_kept])))).split())
    assert "200 labelled comments, 5 judges, 400 unlabelled comments" in text
    assert "200 labelled comments alone" in text.partition("Why they fail together")[2]


def test_with_no_truth_there_is_no_n_eff_and_no_accuracy():
    frame = tables.verdicts()
    result = report(tables.panel(frame.drop(columns="gold")))
    assert "n_eff" not in str(result) + result.to_json() + result.to_html()
    assert re.search(r"About \d+ comments labelled at random", result.findings[0])
    floor = json.loads(result.to_json())["agreement"]["agreement"]["error_floor"]
    assert 0 < floor < np.mean(frame.verdict != frame.gold)


def test_a_truth_that_repeats_the_majority_is_pointed_out():
    frame = tables.verdicts()
    majority = frame.groupby("comment").verdict.transform(lambda given: given.mode()[0])
    made = report(tables.panel(frame.assign(gold=majority)))
    assert "Check the warnings" in made.findings[1]
    assert str(made).count("hides") == 1


def test_rerunning_hard_targets_leaves_accuracy_and_error_rate_in_agreement():
    rng, is_hard = np.random.default_rng(0), np.arange(200) % 2 == 0
    target = np.repeat(np.arange(200), np.where(is_hard, 12, 3))
    error = rng.random(len(target)) < np.where(is_hard, 0.9, 0.1)[target]
    frame = pd.DataFrame({"target": target, "model": "m", "error": error})
    found = json.loads(report(ct.as_errors(frame, target="target", model="model")).to_json())
    expected = frame.groupby("target").error.mean().mean()
    assert found["redundancy"]["n_eff"]["error_rate"] == pytest.approx(expected)
    assert found["readers"]["readers"][0]["accuracy"] == pytest.approx(1 - expected)


def test_readers_and_targets_left_out_of_the_headline_are_said_beside_it():
    errors = np.full((200, 5), np.nan)
    errors[:100, :3] = rasch_errors(np.random.default_rng(0), 100, [-1] * 3)
    errors[100:, 3:] = rasch_errors(np.random.default_rng(1), 100, [-1] * 2)
    (headline,) = [text for text in report(errors).findings if "independent ones" in text]
    assert "rests on 100 of 200 targets" in headline and "leaves out 2 readers" in headline


def test_a_drawn_seed_makes_the_same_report_again():
    errors = rasch_errors(np.random.default_rng(0), 100, [-1] * 3)
    first = report(errors, rng=None, title="Trial <1>")
    assert f"rng={first.seed}" in str(first) and "<h1>Trial &lt;1&gt;</h1>" in first.to_html()
    assert report(errors, rng=first.seed, title="Trial <1>").to_json() == first.to_json()


def test_the_users_nouns_replace_ours_and_nothing_else():
    nouns = {"reader": "annotator", "target": "item"}
    text = "A reader's target. Readers: 'reader 1', --reader, readers='x', n_targets."
    expected = "An annotator's item. Annotators: 'reader 1', --reader, readers='x', n_targets."
    assert reworded(text, nouns) == expected
    frame = tables.verdicts(n_targets=100)
    assert "3 of these judges" in one_line(report(tables.panel(frame)))
    assert "3 of these readers" in one_line(report(tables.panel(frame.replace("j0", "reader"))))


def test_a_section_that_runs_out_of_memory_is_all_that_is_lost(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(teamwork, "redundancy_curve", fail)
    text = one_line(report(rasch_errors(np.random.default_rng(0), 100, [-1] * 3)))
    assert "Left out: Larger teams. It ran out of memory" in text and "n_eff is" in text


def test_a_long_table_keeps_its_best_rows():
    errors = rasch_errors(np.random.default_rng(0), 300, np.linspace(2, -4, 50), slopes=0)
    (rows,) = [b for s in report(errors)._sections if s.key == "readers" for b in s.blocks[1:2]]
    assert len(rows) == 40 and rows.reader.min() >= 6


def test_rounding_noise_is_zero():
    assert (percent(-1.4e-17), number(3e-17), percent(-0.002)) == ("0%", "0", "-0.200%")


def test_any_character_in_a_name_leaves_the_page_valid():
    names = ["a\x0b\ufffe", "b\u202e</svg>", "c&\U0001ffff$x^$"]
    errors = rasch_errors(np.random.default_rng(0), 100, [-1] * 3)
    page = report(ct.from_wide(pd.DataFrame(errors, columns=names), values="error")).to_html()
    assert not re.search("[\x0b\ufffe\u202e\U0001ffff]", page)
    drawings = re.findall(r'base64,([^"]+)"', page)
    texts = ["".join(ElementTree.fromstring(base64.b64decode(x)).itertext()) for x in drawings]
    assert any(r"b\u202e</svg>" in text and "$x^$" in text for text in texts)


def test_a_crowds_page_shows_the_busy_readers_who_guess():
    rng = np.random.default_rng(0)
    errors = np.where(rng.random((400, 60)) < 0.05, rng.random((400, 60)) < 0.1, np.nan)
    errors[:, :2] = rng.random((400, 2)) < 0.5
    assert re.search(
        r"4\d.\d% of the labelled answers come from '[01]', '[01]',", one_line(report(errors))
    )
