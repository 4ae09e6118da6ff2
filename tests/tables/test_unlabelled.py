import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corrtom as ct
from corrtom._tables import views
from corrtom._tables.votes import Votes

WIDE = pd.DataFrame(
    {
        "id": ["p", "q", "r", "s"],
        "page": [1, 2, 2, 3],
        "ann": ["x", "y", "x", None],
        "bo": ["x", None, "z", None],
        "gold": ["x", "x", None, None],
    }
)
LONG = WIDE.melt(["id", "page", "gold"], var_name="judge", value_name="said")
ROLES = {"target": "id", "reader": "judge", "answer": "said"}
LABELS = [None, 0, 1, True, 2.5, "a", "b"]


def both(**options):
    yield ct.as_errors(LONG, **ROLES, truth="gold", cluster="page", **options)
    yield ct.from_wide(WIDE, values="answer", target="id", truth="gold", cluster="page", **options)


def spelled(table):
    """Every vote as (target, reader, answer, truth, cluster)."""
    votes = Votes.of(table)
    labels = [*votes.labels, None]
    return {
        (
            votes.target.label(row),
            votes.source.label(row),
            labels[answer],
            labels[votes.truth[target]],
            votes.cluster.label(target),
        )
        for row, (target, answer) in enumerate(zip(votes.target.codes, votes.answer, strict=True))
    }


@given(st.lists(st.tuples(*[st.sampled_from(LABELS)] * 3, st.integers(0, 2)), min_size=1))
def test_votes_hold_every_answer_given(rows):
    rows = [(0, 1, 0, 0), *rows]
    frame = pd.DataFrame(rows, columns=["a", "b", "truth", "cluster"], dtype=object)
    table = ct.from_wide(frame, values="answer", readers=["a", "b"])
    assert spelled(table) == {
        (target, reader, answer, truth, cluster)
        for target, (a, b, truth, cluster) in enumerate(rows)
        for reader, answer in (("a", a), ("b", b))
        if answer is not None
    }
    votes = Votes.of(table)
    assert len(set(votes.labels)) == len(votes.labels)
    assert len(set(votes.cluster.labels)) == len(votes.cluster)
    is_wrong = votes.answer != votes.truth[votes.target.codes]
    assert is_wrong[: table.n_answers].tolist() == table.to_frame().error.tolist()


def test_votes_have_models_and_can_be_put_back_in_order():
    options = {"target": "id", "truth": "gold", "models": {"ann": "m", "bo": "n"}}
    table = ct.from_wide(WIDE.iloc[[0, 2, 1]], values="answer", readers=["ann", "bo"], **options)
    votes = Votes.of(table.query("reader == 'ann'"))
    order = views.input_order(table.query("reader == 'ann'"))
    assert votes.target.labels[order].tolist() == ["p", "r", "q"]
    assert list(Votes.of(table).model.categorical()) == list("mnmmn")


def test_true_and_one_are_one_label():
    frame = pd.DataFrame({"a": [1, 0, 1], "b": [1, 1, 0], "truth": [True, False, None]})
    assert len(Votes.of(ct.from_wide(frame, values="answer")).labels) == 2


def test_an_unlabelled_target_is_not_called_unanswered():
    for table in both():
        assert (table.n_targets, table.n_unlabelled, views.n_unanswered_targets(table)) == (2, 1, 1)
        assert table.remarks == {
            "missing answers left out": 3,
            "answers left out for want of a truth": 2,
            "targets left out for want of an answer": 1,
            "answers that are no label of the truth ('y')": 1,
        }


def test_missing_answers_made_wrong_are_blank_on_unlabelled_targets_too():
    absent = LONG.drop(index=7)
    tables = [*both(missing="wrong")]
    tables.append(ct.as_errors(absent, **ROLES, truth="gold", cluster="page", missing="wrong"))
    for table in tables:
        assert table.remarks["missing answers counted as wrong"] == 1
        blanks = {vote[:2] for vote in spelled(table) if vote[2] is None}
        assert blanks == {("q", "bo"), ("s", "ann"), ("s", "bo")}


def test_queries_and_groups_keep_unlabelled_targets():
    for table in both():
        assert {vote[0] for vote in spelled(table.query("page == 2"))} == {"q", "r"}
        assert table.query("target != 'error'").n_unlabelled == 1
        assert table.query("truth == 'x'").n_unlabelled == 0
        assert table.query("target == 'r'").n_targets == 0
        groups = views.groups(table, ["reader"], "by")
        assert [(g.n_targets, g.n_unlabelled) for _, g in groups] == [(2, 1), (1, 1)]


def test_a_table_with_no_truth(tmp_path):
    LONG.drop(columns="gold").to_csv(tmp_path / "long.csv", index=False)
    with pytest.warns(ct.ReliabilityWarning, match="'gold' has no truth"):
        blank = ct.as_errors(LONG.assign(gold=None), **ROLES, truth="gold")
    for table in (
        ct.as_errors(LONG.drop(columns="gold"), **ROLES),
        ct.from_wide(
            WIDE.drop(columns="gold"), values="answer", target="id", readers=["ann", "bo"]
        ),
        ct.read_errors(tmp_path / "long.csv", **ROLES),
        blank,
    ):
        assert views.summary(table) == "5 answers, 3 unlabelled targets, 2 readers"
        assert (table.n_targets, table.n_answers, table.readers) == (0, 0, ("ann", "bo"))
        assert table.to_frame().empty
        assert spelled(table.query("page > 1 and reader == 'bo'")) == {("r", "bo", "z", None, "r")}
        assert [g.n_unlabelled for _, g in views.groups(table, ["page"], "by")] == [1, 2]
        with pytest.raises(ct.InputError, match="No target has a truth"):
            views.counts(table)


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=60)
    answers = np.where(rng.random((3, 60)) < 0.3, rng.integers(3, size=(3, 60)), truth)
    few = np.where(np.arange(60) < 20, truth, np.nan)
    return pd.DataFrame(dict(zip("abc", answers, strict=True))), few


def melted(frame):
    others = [name for name in frame if name not in ("a", "b", "c")]
    rows = frame.reset_index(names="target")
    return rows.melt(["target", *others], var_name="reader", value_name="answer")


@pytest.mark.parametrize("name", ["gold", "Ground Truth", "label", "correctAnswer", "y_true"])
def test_a_forgotten_truth_is_refused(panel, name):
    frame = panel[0].assign(**{name: panel[1]})
    for read in (
        lambda: ct.as_errors(melted(frame)),
        lambda: ct.from_wide(frame, values="answer"),
        lambda: ct.from_wide(frame, values="answer", readers=["a", "b", "c"]),
    ):
        with pytest.raises(ct.InputError, match=f"truth='{name}'"):
            read()


def test_a_truth_under_any_name_is_doubted_and_other_columns_are_not(panel):
    frame = panel[0].assign(expert=panel[1])
    with pytest.warns(ct.ReliabilityWarning, match="truth='expert'"):
        table = ct.as_errors(melted(frame.assign(batch=np.arange(60) % 3)))
    assert table.remarks == {"targets for which column 'expert' may hold the truth": 20}
    with pytest.warns(ct.ReliabilityWarning, match="truth='expert'"):
        assert ct.from_wide(frame, values="answer").remarks.keys() >= table.remarks.keys()


@pytest.mark.parametrize("column", [range(60), ["news", "law"] * 30, ["hard", *[None] * 19] * 3])
def test_an_id_or_a_topic_is_no_reader_without_a_truth_either(panel, column):
    with pytest.raises(ct.InputError, match="'x' does not look like answers"):
        ct.from_wide(panel[0].assign(x=column), values="answer")


def test_headers_and_origin_survive_a_query(tmp_path):
    LONG.to_csv(tmp_path / "long.csv", index=False)
    table = ct.read_errors(tmp_path / "long.csv", **ROLES, truth="gold").query("page == 2")
    assert views.headers(table) == ROLES | {"truth": "gold"}
    assert views.origin(table) == ("long.csv",)
