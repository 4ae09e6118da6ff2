import json

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.helpers import one_line, rasch_errors


def report(errors, **options):
    return ct.report(errors, n_resamples=50, rng=0, **options)


def faults(errors):
    return " ".join(json.loads(report(errors).to_json())["faults"]["warnings"])


@pytest.fixture
def errors():
    return rasch_errors(np.random.default_rng(0), 400, [-1] * 4, slopes=2)


def test_json_holds_the_functions_own_numbers():
    digits = ct.datasets.load_example("digits")
    found = json.loads(report(digits, by="truth").to_json())
    assert found["redundancy"]["n_eff"]["estimate"] == ct.n_eff(digits).estimate
    assert (
        found["redundancy"]["n_all_wrong"] == digits.to_frame().groupby("target").error.min().sum()
    )
    assert found["models"]["mixed"]["estimate"] == ct.n_eff(digits, team="mixed").estimate
    assert len(found["groups"]["groups"]) == 10
    assert found["faults"]["warnings"] == []


def test_a_group_on_which_no_readers_differ_is_pointed_out(errors):
    assert faults(errors) == ""
    errors[:100] = errors[:100, :1]
    frame = ct.as_errors(errors).to_frame()
    assert "where set is 'copied'" in faults(
        frame.assign(set=np.where(frame.target < 100, "copied", "x"))
    )


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda errors: errors[:, 0], "Readers '0', '4' make exactly the same errors"),
        (lambda errors: 1 - errors[:, 0], "'4'. Are right and wrong swapped?"),
        (lambda errors: 0 * errors[:, 0], "Never wrong"),
        (lambda errors: 1 + 0 * errors[:, 0], "Never right"),
    ],
)
def test_odd_readers_are_pointed_out(errors, extra, message):
    assert message in faults(np.column_stack([errors, extra(errors)]))


def test_labels_that_differ_only_in_case_are_pointed_out():
    frame = pd.DataFrame({"truth": ["cat", "dog"], "a": ["Cat", "dog"], "b": ["cat", "cat"]})
    assert "only in case, punctuation or order ('Cat')" in faults(
        ct.from_wide(frame, values="answer")
    )


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (np.zeros((30, 3)), "There are no errors"),
        (np.ones((30, 3)), "Every answer is wrong"),
        (np.tile(np.eye(3), (10, 1)), "no ceiling"),
        ([[1, 0, 1]], "One target"),
        ([[1], [0]], "No target has two answers"),
        ([[1, 1], [0, 1], [np.nan, np.nan]], "Targets left out for want of an answer: 1"),
        (ct.from_counts([0, 1, 3] * 10, 4), "Counts do not say"),
    ],
)
def test_degenerate_tables_get_an_explanation(errors, message):
    result = report(errors)
    assert message in one_line(result)
    assert "nan" not in str(result).lower().split()
    assert json.loads(result.to_json())["findings"]


def test_names_cannot_send_control_codes_to_a_terminal(errors):
    frame = pd.DataFrame(errors, columns=["a\x1b[2J", "b\nc", "d", "e"])
    text = str(report(ct.from_wide(frame, values="error")))
    assert "a\\x1b[2J" in text and "b\\nc" in text


def test_the_report_names_a_planted_blind_spot_and_skips_mtp2_unless_asked():
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 800, [-1.5] * 9)
    errors[rng.random(800) < 0.15, :3] = 1
    table = ct.from_wide(errors, values="error", models=dict(enumerate("xxxyyyzzz")))
    text = one_line(ct.report(table, rng=0))
    assert "The largest is 'x'," in text
    assert "MTP2" not in text and "MTP2" in str(ct.report(table, mtp2=True, rng=0))


def test_a_section_that_counts_cannot_support_says_why():
    text = one_line(ct.report(ct.from_counts([0, 0, 3, 1] * 20, [3] * 80), rng=0))
    assert (
        "Left out: Blind spots beyond hard targets. excess_test needs to know which reader" in text
    )
