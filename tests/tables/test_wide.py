import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import corrtom as ct


def test_answers_against_a_truth():
    frame = pd.DataFrame(
        {"id": list("pqr"), "truth": [1, 2, 1], "a": [1, None, 2], "b": list("121")}
    )
    table = ct.from_wide(frame, values="answer", target="id", models={"a": "m", "b": "m"})
    rows = table.to_frame()
    assert rows[["target", "reader", "error"]].values.tolist() == [
        ["p", "a", 0],
        ["p", "b", 0],
        ["q", "b", 0],
        ["r", "a", 1],
        ["r", "b", 0],
    ]
    assert table.remarks == {"missing answers left out": 1}


def test_correct_is_the_reverse_of_error():
    cells = np.array([[1, 0], [np.nan, 1]])
    assert ct.from_wide(cells, values="correct").to_frame().error.tolist() == [0, 1, 0]
    assert ct.from_wide(cells, values="correct", missing="wrong").to_frame().error.sum() == 2


def test_an_all_missing_row_is_counted():
    table = ct.as_errors([[1, 0], [None, None], [0, 0]])
    assert table.to_frame().target.tolist() == [0, 0, 2, 2]
    assert table.remarks["targets left out for want of an answer"] == 1


def test_listed_readers_leave_other_columns_kept():
    frame = pd.DataFrame({"topic": list("xy"), "a": [1, 0], "b": [0, 0]})
    assert (
        ct.from_wide(frame, values="error", readers=["a", "b"]).query("topic == 'x'").n_answers == 2
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"id": range(6)}, {"values": "error"}, "'id' must hold 0/1.*pass it as target="),
        ({"id": range(6)}, {"values": "answer", "truth": [0, 1] * 3}, "'id' does not look like"),
        ({"topic": "x"}, {"values": "answer", "truth": [0, 1] * 3}, "'topic' does not look like"),
        ({"id": 1}, {"values": "error", "target": "id"}, "Target '1' appears a second time"),
        ({}, {"values": "error", "models": {"b": 1}}, "lacks 'a'"),
        ({}, {"values": "error", "cluster": [1, 2]}, "2 values for 6 rows"),
    ],
)
def test_bad_input(columns, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.from_wide(pd.DataFrame({"a": [0, 1] * 3} | columns), **options)


def test_a_row_for_each_reader():
    form = pd.DataFrame(
        [["ann", "a@x", *"xyxy"], ["bo", "b@x", *"xxxy"], ["truth", "c@x", *"xyyy"]],
        columns=["name", "mail", "q1", "q2", "q3", "q4"],
    )
    options = {"values": "answer", "rows": "readers"}
    with pytest.warns(ct.ReliabilityWarning, match=r"like no other's \('mail'\)"):
        ct.from_wide(form, **options)
    table = ct.from_wide(form, reader="name", target=["q1", "q2", "q3"], **options)
    wrong = table.to_frame().query("error == 1")[["target", "reader"]]
    assert wrong.values.tolist() == [["q2", "bo"], ["q3", "ann"], ["q3", "bo"]]
    again = pd.concat([form, form[:1]]).drop(columns="mail")
    with pytest.raises(ct.InputError, match="Reader 'ann' appears a second time"):
        ct.from_wide(again, **options)
    assert ct.from_wide(again, duplicates="last", **options).remarks == {
        "duplicate rows left out": 1
    }
    errors = ct.from_wide(np.array([[1, 0, 0], [1, 1, 0]]), values="error", rows="readers")
    assert errors.to_frame().groupby("target").error.sum().tolist() == [2, 1, 0]


def test_with_no_truth_a_column_of_any_name_is_a_reader():
    table = ct.from_wide({"gold": [1, 0], "truth": [1, 1]}, values="answer", truth=False)
    assert (table.readers, table.n_targets) == (("gold", "truth"), 0)


def with_classes(columns, **classes):
    """As Hugging Face stores ClassLabel columns, in Arrow and in Parquet."""
    features = {name: {"names": names, "_type": "ClassLabel"} for name, names in classes.items()}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def test_class_labels_are_compared_by_name_and_plain_integers_are_their_codes():
    columns = {"truth": [0, 1, 1, -1], "a": [1, 0, 1, 0]}
    for data, errors in [
        (with_classes(columns, truth=["lo", "hi"], a=["hi", "lo"]), [0, 0, 1]),
        (with_classes(columns | {"a": ["lo", "hi", "lo", "lo"]}, truth=["lo", "hi"]), [0, 0, 1]),
        (with_classes(columns, truth=["lo", "hi"]), [1, 1, 0]),
    ]:
        table = ct.from_wide(data, values="answer")
        assert (table.to_frame().error.tolist(), table.n_unlabelled) == (errors, 1)
    mixed = with_classes(columns | {"b": [0, 0, 1, 1]}, truth=["lo", "hi"], a=["hi", "lo"])
    with pytest.raises(ct.InputError, match="number their names differently"):
        ct.from_wide(mixed, values="answer")
