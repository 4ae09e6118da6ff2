"""Small files of the kinds that are easily misread, each with its right n_eff or message."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import corrtom as ct
from corrtom._tables import views
from tests.helpers import one_line

CASES = Path(__file__).parent / "cases"
TURK = {"target": "HITId", "reader": "WorkerId", "answer": "Answer.label", "truth": "Input.gold"}
SURVEY = {"values": "answer", "target": "ResponseId", "truth": "gold"}
WIDE = {"values": "answer"}
NESTED = {"target": "testIdx", "reader": "provider.id", "correct": "success"}
PRODIGY = {"target": "_input_hash", "reader": "_session_id"}
FLAGGED = {"target": "subject_ids", "reader": "user_name", "answer": "choice"}
pytestmark = pytest.mark.filterwarnings("ignore::corrtom.ReliabilityWarning")


def n_eff(table):
    return round(ct.n_eff(table, n_resamples=20, rng=0).estimate, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "right"),
    [
        ("truth_minus_one.csv", {"na_values": ["-1"]}, 2.115),
        ("truth_minus_one.csv", {"na_values": -1.0}, 2.115),
        ("truth_minus_one.csv", {"query": "truth != -1"}, 2.115),
        ("placeholder_answer_minus99.csv", {"na_values": "-99"}, 2.175),
        ("na_values_replaces_defaults.csv", {"na_values": ["skip"]}, 2.175),
        ("placeholder_answer_None.csv", {"na_values": "None"}, 2.175),
        ("nfd_answers.csv", {}, 2.067),
        ("qualtrics_three_headers.csv", SURVEY, 2.067),
        ("mturk_short_rows.csv", TURK, 2.067),
        ("long.jsonlines", {}, 2.067),
        (
            "nested.jsonl",
            {"target": "testIdx", "reader": "provider.id", "correct": "success"},
            2.067,
        ),
        ("pass_fail.csv", {"values": "correct"}, 2.067),
        ("pass_fail.csv", {"values": "error"}, 2.067),
    ],
)
def test_the_right_value(name, arguments, right):
    table = ct.read_errors(CASES / name, **arguments)
    assert (n_eff(table), views.doubts(table)) == (right, {})


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("truth_minus_one.csv", "a truth that nobody ever gives ('-1')"),
        ("placeholder_answer_minus99.csv", "no label of the truth ('-99')"),
        ("placeholder_answer_None.csv", "no label of the truth ('None')"),
        ("trailing_period.csv", "'yes.'"),
    ],
)
def test_suspect_labels_are_named(name, named):
    table = ct.read_errors(CASES / name)
    assert named in str(table.remarks) and named in repr(table)


@pytest.mark.parametrize(
    ("name", "arguments", "n_answers", "n_wrong"),
    [
        ("words_as_header.csv", {"values": "correct"}, 120, 35),
        ("big_integers.jsonl", {}, 39, 39),
        ("codebook_codes.csv", WIDE, 300, 114),
        ("nested_results.json", NESTED | {"records": "results.results"}, 60, 5),
    ],
)
def test_the_right_count_of_errors(name, arguments, n_answers, n_wrong):
    table = ct.read_errors(CASES / name, **arguments)
    assert (table.n_answers, table.to_frame().error.sum()) == (n_answers, n_wrong)


@pytest.mark.parametrize(
    ("name", "arguments", "alpha"),
    [
        ("accept_answer.jsonl", PRODIGY | {"answer": "accept"}, 0.732),
        ("form_raters_in_rows.csv", WIDE | {"rows": "readers"}, 0.742),
        ("form_raters_in_rows.csv", WIDE | {"rows": "readers", "target": "Timestamp"}, 0.742),
        ("gold_flag_column.csv", FLAGGED | {"truth": False}, 0.735),
    ],
)
def test_the_right_agreement(name, arguments, alpha):
    table = ct.read_errors(CASES / name, **arguments)
    assert round(ct.agreement(table, n_resamples=20, rng=0).estimate, 3) == alpha
    assert not views.doubts(table)


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("reader_case.csv", {}, "'Ann', 'ANN'"),
        ("unlabelled_other_spelling.csv", WIDE, "'pass', 'fail', 'PASS', 'FAIL'"),
        ("no_truth_case.csv", WIDE, "'no', 'yes', 'No', 'Yes'"),
        ("accept_answer.jsonl", PRODIGY, "column 'answer' ('accept', 'reject')"),
        ("multi_label.jsonl", {}, "sets of labels"),
        ("category_counts.csv", WIDE, "sum to 6 on every row"),
        ("form_raters_in_rows.csv", WIDE | {"target": "Timestamp"}, "rows='readers'"),
        ("form_raters_in_rows.csv", WIDE | {"cluster": "Timestamp"}, "rows='readers'"),
    ],
)
def test_a_likely_misreading_is_a_check(name, arguments, named):
    assert named in repr(ct.read_errors(CASES / name, **arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("open_quote.csv", {}, "line 62 of open_quote.csv is never closed"),
        ("form_raters_in_rows.csv", WIDE, "pass rows='readers'"),
        ("gold_flag_column.csv", FLAGGED, "truth=False"),
        ("nested_results.json", NESTED, "records='results.results'"),
        ("bracket_verdicts.csv", {"values": "correct", "target": "question"}, "must hold 0/1"),
    ],
)
def test_a_refusal_names_its_cause(name, arguments, message):
    with pytest.raises(ct.InputError, match=message):
        ct.read_errors(CASES / name, **arguments)


def test_the_report_names_them_and_its_flag_clears_them(cli):
    command = ("report", CASES / "truth_minus_one.csv", "--n-resamples", 20)
    text = one_line(cli(*command)[1])
    assert "nobody ever gives ('-1')" in text
    assert "--answer 'answer', --truth 'truth'. Labels: '" in text
    data = json.loads(cli(*command, "--na-values", "-1", "--json")[1])["data"]
    assert data["n_answers"] == 224 and "nobody" not in str(data["remarks"])


def test_a_file_with_no_header():
    with pytest.raises(ct.InputError, match="Is there a header?.*columns="):
        ct.read_errors(CASES / "no_header_2.csv", values="error")
    assert (
        ct.read_errors(CASES / "no_header_2.csv", values="error", columns=["a", "b"]).n_targets
        == 61
    )
    assert (
        ct.read_errors(CASES / "no_header_2.csv", values="error", readers=["0", "1"]).n_targets
        == 60
    )


def test_a_frames_own_column_as_the_truth():
    frame = pd.read_csv(CASES / "truth_own_column_long.csv")
    table = ct.as_errors(frame, target="item", reader="judge", answer="pred", truth=frame.gold)
    assert table.to_frame().error.sum() == 169


def test_counts_in_two_orders():
    frame = pd.read_csv(CASES / "counts_series_order.csv")
    assert (
        n_eff(ct.from_counts(frame.groupby("item").wrong.sum(), frame.item.value_counts())) == 2.225
    )


@pytest.mark.parametrize(("query", "right"), [("checked != 'TRUE'", 12), ("level != '3'", 24)])
def test_a_query_in_the_files_own_spelling(query, right):
    assert ct.read_errors(CASES / "query_types.csv", query=query).n_answers == right
    assert ct.read_errors(CASES / "query_types.csv").query(query).n_answers == right


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_an_inspect_sweep(tmp_path):
    pytest.importorskip("inspect_ai")
    for file in (CASES / "inspect_sweep").iterdir():
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    table = ct.read_inspect(tmp_path)
    names = [f"mock/m@reasoning_effort={effort}" for effort in ("low", "medium", "high")]
    found = [n_eff(table.query(f"model == '{name}'")) for name in names]
    assert sorted(found) == [1.356, 1.633, 1.847]


def test_an_lm_eval_sweep():
    assert ct.read_lm_eval(CASES / "lm_eval_sweep").models == (
        "org/m@load_in_4bit=True,shots=0",
        "org/m@shots=0",
        "org/m@shots=5",
    )
