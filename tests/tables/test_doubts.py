"""Missing codes, and the labels that are named as likely slips."""

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._tables import views


def table(answers, truths, **options):
    return ct.from_wide({"a": answers, "truth": truths}, values="answer", readers=["a"], **options)


def test_labels_in_another_order_are_named_commonest_first():
    found = table(["a,b", "-", "b,a", "b,a", "c", "c"], ["a,b"] * 4 + ["c"] * 2)
    assert found.remarks == {"answers that are no label of the truth ('b,a', '-')": 3}
    assert list(views.doubts(found.query("answer != 'b,a'"))) == [
        "answers that are no label of the truth ('-')"
    ]
    assert not views.doubts(found.query("truth == 'c'"))


def test_among_open_answers_only_near_misses_are_named():
    found = table(
        ["paris.", "1,000", -5, "Bonn", "Rome", "2/1"], ["Paris", 1000, 5, "Berlin", "Rome", "1/2"]
    )
    assert found.remarks == {
        "answers that differ from their truth only in case, punctuation or order ('paris.', '1,000')": 2
    }


def test_only_the_same_text_is_merged():
    found = table(["e\u0301", "a\u00a0b", "x²", "É"], ["é", "a b", "x2", "é"])
    assert found.to_frame().error.tolist() == [0, 0, 1, 1]


def test_slips_in_names_are_named():
    frame = pd.DataFrame({"target": ["q1", "\uff511", *"abcd"], "reader": "a", "error": 0})
    found = ct.as_errors(frame.assign(cluster=[1, 2, 3, "1e+05", 100_000, "#REF!"]))
    assert found.remarks == {
        "targets whose names look alike ('q1', '\uff511')": 2,
        "clusters that are not numbered like the rest ('#REF!')": 1,
    }
    assert not views.doubts(found.query("target in ['a', 'b']"))


def test_continuous_numbers_draw_a_warning():
    truths = np.linspace(0.1, 0.9, 20)
    with pytest.warns(ct.ReliabilityWarning, match="scored by equality"):
        assert views.doubts(table(np.append(truths[1:] + 1e-3, 0.9), truths))
    assert not table([0.5, 1, 1.5] * 9, [0.5, 1, 1.5] * 9).remarks


@pytest.mark.parametrize("code", ["-99", "-99.0", -99, [-99.0], np.array([-99]), {"-99", "skip"}])
def test_a_missing_code_in_any_spelling_adds_to_the_usual_ones(code):
    assert table([1, "-99", "NA", 1], [1, 1, 1, -99], na_values=code).n_answers == 1
    assert ct.from_wide({"a": [1, -99, "NA"]}, values="error", na_values=code).n_answers == 1


def test_another_code_does_not_make_na_a_truth():
    with pytest.raises(ct.InputError, match=r"na_values=\['skip', 'NA'\] if it is missing"):
        table(["x", "x", "skip"], ["x", "NA", "NA"], na_values="skip")
    found = table(["EU", "NA", "skip"], ["EU", "NA", "EU"], na_values="skip")
    assert found.n_answers == 2 and "truth 'NA' is taken for a label" in repr(found)


def test_a_missing_code_is_no_cluster_unless_it_is_one_of_a_run():
    options = {"values": "error", "na_values": "99"}
    assert ct.from_wide({"a": [0, 1, 99]}, cluster=[98, 99, 100], **options).n_targets == 2
    with pytest.raises(ct.InputError, match="without a cluster"):
        ct.from_wide({"a": [0, 1, 0]}, cluster=[1, 99, 2], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "grade"}, "needs threshold="),
        ({"correct": "grade", "threshold": 1}, "threshold= applies to scores"),
        ({"score": "note", "threshold": 1}, "must hold numbers, but row 1 has 'good'"),
        ({"score": "grade", "threshold": "1"}, "finite number"),
        ({"correct": "grade", "duplicates": "mean"}, "duplicates must be one of"),
    ],
)
def test_bad_scores(options, message):
    frame = pd.DataFrame({"target": [1, 2], "reader": "a", "grade": [3, 1], "note": [1, "good"]})
    with pytest.raises(ct.InputError, match=message):
        ct.as_errors(frame, **options)


def unlabelled(*columns, **options):
    return ct.from_wide(dict(zip("abc", columns, strict=False)), values="answer", **options)


def test_spellings_are_named_without_a_truth_and_until_a_query_removes_one():
    found = unlabelled(["yes", "no", "Yes"], ["yes", "no.", "yes"])
    assert list(found.remarks.values()) == [4]
    assert list(found.query("answer != 'Yes'").remarks)[-1].endswith("('no', 'no.')")
    frame = pd.DataFrame({"target": [1, 2], "reader": ["Ann", "ANN"], "answer": "x"})
    assert "'Ann', 'ANN'" in repr(ct.as_errors(frame))
    assert not views.doubts(ct.as_errors(frame).query("reader == 'Ann'"))


@pytest.mark.parametrize("mark", [".", "-", "#VALUE!", "None", -99])
def test_placeholders_are_named_unless_the_user_has_decided(mark):
    columns = ["x", "y", mark], ["x", mark, "y"]
    assert f"look like placeholders ('{mark}'): 2" in repr(unlabelled(*columns))
    for na_values in [mark], []:
        assert not views.doubts(unlabelled(*columns, na_values=na_values))


def test_labels_that_only_resemble_placeholders_are_not_named():
    assert not unlabelled(["+", "-"], ["-", "-"]).remarks
    assert not table(["None", "Mild"], ["None", "Mild"]).remarks
    assert "placeholders ('.')" in repr(table(["x", "."], ["x", "."]))


def test_honest_ratings_are_not_counts_and_honest_samples_not_sets():
    rng = np.random.default_rng(0)
    for _ in range(20):
        ratings = rng.integers(1, 4, (12, 3))
        assert not ct.from_wide(ratings, values="answer").remarks
        assert not ct.from_wide({"m": ratings.tolist()}, values="answer").remarks
    assert "sum to 1 " in repr(
        ct.from_wide(np.eye(3, dtype=int)[ratings[:, 0] - 1], values="answer")
    )


def test_a_last_zero_parts_two_codes_only_where_truths_and_answers_have_both():
    codes = ["1.1", "1.10"] * 2
    by_target = dict(enumerate(codes))
    apart = ct.from_wide({"a": ["1.1", "1.10", "1.10", "1.1"]}, values="answer", truth=by_target)
    assert apart.to_frame().error.tolist() == [0, 0, 1, 1]
    assert ct.as_errors(apart.to_frame()).to_frame().error.tolist() == [0, 0, 1, 1]
    merged = table(["1.1"] * 4, codes)
    assert merged.to_frame().error.sum() == 0 and "count as one number" in repr(merged)
    assert not table(codes, ["1.1"] * 4).remarks
