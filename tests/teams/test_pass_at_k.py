import itertools
import json
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corrtom as ct
from corrtom._core.exceptions import notes_only
from tests.helpers import one_line, tiny_tables

samples = st.lists(st.booleans(), min_size=3, max_size=5)
models = st.lists(st.lists(samples, min_size=2, max_size=4), min_size=1, max_size=2)


@tiny_tables
@settings(max_examples=15)
@given(models, st.booleans())
def test_within_the_sample_it_equals_enumeration(passes, every):
    rows = [
        (f"m{model}", target, right)
        for model, targets in enumerate(passes)
        for target, outcomes in enumerate(targets)
        for right in outcomes
    ]
    frame = pd.DataFrame(rows, columns=["model", "target", "correct"])
    table = ct.as_errors(frame, target="target", model="model")
    found = ct.tidy(ct.pass_at_k(table, [3, 1, 2], every=every, n_resamples=20, rng=0))
    assert len(found) == 3 * len(passes) and not found.extrapolated.any()
    for row in found.itertuples():
        by_target = [
            np.mean([(all if every else any)(x) for x in itertools.combinations(outcomes, row.k)])
            for outcomes in passes[int(row.model[1])]
        ]
        assert row.estimate == pytest.approx(np.mean(by_target))


def test_rows_and_counts_give_one_answer():
    errors = np.random.default_rng(0).random((60, 4)) < np.linspace(0, 1, 60)[:, None]
    rows, counted = (
        ct.tidy(ct.pass_at_k(table, [2, 9], rng=0))
        for table in (errors, ct.from_counts(errors.sum(axis=1), 4))
    )
    pd.testing.assert_frame_equal(rows, counted)


def test_cruxeval_gives_the_figures_stored_with_it(data):
    stored = json.loads((data / "llm/sample_scored_codellama-7b_temp0.2_output.json").read_text())
    table = ct.from_wide(pd.DataFrame(stored["raw_scored_generations"]).T, values="correct")
    found = ct.tidy(ct.pass_at_k(table, [1, 5], rng=0))
    assert [*100 * found.estimate] == pytest.approx([stored["pass_at_1"], stored["pass_at_5"]])


@pytest.mark.parametrize("every", [False, True])
def test_one_sample_gives_pass_at_1_and_the_trivial_bounds(every):
    with pytest.warns(ct.UndefinedWarning, match="One answer a target"):
        result = ct.pass_at_k(ct.from_counts([0, 1, 1] * 30_000, 1), [1, 3], every=every, rng=0)
    assert result.curve.estimate[0] == pytest.approx(1 / 3) and np.isnan(result.estimate)
    ends = [1 / 27, 1 / 3] if every else [1 / 3, 19 / 27]
    assert [result.conf_low, result.conf_high] == pytest.approx(ends, abs=0.006)
    assert "cannot be estimated" in one_line(result)


def test_a_note_names_the_model_that_it_is_about():
    given = {"model": ["deep", "once"] * 30, "target": np.arange(60) // 2}
    with pytest.warns(ct.UndefinedWarning):
        result = ct.pass_at_k(ct.from_counts([2, 1, 0, 0] * 15, [3, 1] * 30, **given), 2, rng=0)
    assert any(note.startswith("For 'once': One answer") for note in result.notes)
    assert result.curve.estimate[0] == pytest.approx(5 / 6) and np.isnan(result.estimate)


def test_each_model_is_resampled_by_cluster():
    wrong = np.tile(np.repeat([0, 1, 3], 10).repeat(8), 2)
    given = {"model": np.repeat(["a", "b"], 240), "target": np.tile(range(240), 2)}
    alone, grouped = (
        ct.tidy(ct.pass_at_k(ct.from_counts(wrong, 3, cluster=cluster, **given), 2, rng=0))
        for cluster in (None, given["target"] // 8)
    )
    assert (grouped.conf_high - grouped.conf_low > 2.5 * (alone.conf_high - alone.conf_low)).all()


def test_the_words_say_what_is_likely_and_what_is_possible():
    table = ct.from_counts([0] * 200 + [1, 2, 3, 4] * 40 + [5] * 140, 5)
    near, far = (one_line(ct.pass_at_k(table, k, rng=0)) for k in (10, 100_000))
    assert "10 (extrapolated)" in near and "pass@10 is likely to be near" in near
    assert "falling on the same targets" in near
    assert "only a guess" in far and "to 100%" in far and "same targets" not in far


@pytest.mark.parametrize("k", [0, -1, 2.5, "5", True, None, [], [1, 0], 100_001, range(10**12)])
def test_a_bad_k_is_refused(k):
    with pytest.raises(ct.InputError, match="k must be"):
        ct.pass_at_k([[0, 1], [1, 1]], k)


def test_the_formulas_hold_as_written():
    m, c = np.transpose([(5, 0), (5, 2), (9, 9), (40, 7), (200, 199)] * 4).tolist()
    table = ct.from_counts(np.subtract(m, c), m)
    with notes_only():
        some, every = (ct.pass_at_k(table, 4, every=x, rng=0).estimate for x in (False, True))
    pairs = list(zip(m, c, strict=True))
    assert some == pytest.approx(np.mean([1 - comb(m - c, 4) / comb(m, 4) for m, c in pairs]))
    assert every == pytest.approx(np.mean([comb(c, 4) / comb(m, 4) for m, c in pairs]))


def test_tasks_that_crashed_are_noted_with_the_figure_if_they_are_wrong():
    passed = [True] * 24 + [False] * 6 + [None] * 20
    frame = pd.DataFrame({"target": np.repeat(range(50), 2), "correct": np.repeat(passed, 2)})
    with notes_only():
        table = ct.as_errors(frame.assign(model="m"), target="target", model="model")
    with pytest.warns(ct.ReliabilityWarning):
        result = ct.pass_at_k(table, 1, rng=0)
    assert result.estimate == pytest.approx(0.8)
    assert "20 of 50 targets have no answer from 'm'" in one_line(result)
    assert "If they are wrong, pass@1 is 48.0%." in one_line(result)


def test_a_model_is_unaffected_by_another_and_is_told_of_the_targets_that_it_lacks():
    wrong, given = np.arange(70) % 4, {"target": [*range(40), *range(30)]}
    both = ct.pass_at_k(ct.from_counts(wrong, 3, model=[*"a" * 40, *"b" * 30], **given), 2, rng=0)
    alone = ct.pass_at_k(ct.from_counts(wrong[40:], 3), 2, rng=0)
    assert (both.curve.conf_low[1], both.curve.conf_high[1]) == (alone.conf_low, alone.conf_high)
    assert "10 of 40 targets have no answer from 'b'" in one_line(both)
    assert "from 'a'" not in one_line(both)
