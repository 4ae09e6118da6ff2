"""The way that a table is written changes no search or simulation, and nothing vanishes."""

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._dependence.own_blind_spots import with_few_samples
from tests.helpers import one_line, rasch_errors
from validation.claims._readers import Readers

OPTIONS = {"n_resamples": 50, "rng": 0}


def written_twice(kind):
    """Readers and models change names, from x to 100 - x, and the rows are shuffled."""
    readers = Readers((3, 3, 3), n_targets=400, slope=0.5, own=3.0, answers=7, cluster_size=2)
    frame = readers.draw(np.random.default_rng(0)).to_frame()
    frame = frame[["target", "cluster", "reader", "error"]].assign(team=frame.reader // 3)
    other = frame.sample(frac=1, random_state=0)
    other = other.assign(reader=100 - other.reader, team=100 - other.team)
    roles = {"model": "team"} if kind == "samples" else {"reader": "reader"}
    return (
        ct.as_errors(
            rows.drop(columns="reader") if kind == "samples" else rows,
            target="target",
            cluster="cluster",
            **roles,
        )
        for rows in (frame, other)
    )


@pytest.mark.parametrize("kind", ["readers", "samples"])
def test_families_stand_still(kind):
    first, second = (ct.families(table, **OPTIONS) for table in written_twice(kind))
    pd.testing.assert_frame_equal(ct.glance(first), ct.glance(second))
    renamed = dict(zip(100 - second.members.reader, second.members.family, strict=True))
    assert first.n_families > 1 and renamed == dict(first.members.to_numpy())


@pytest.mark.parametrize(
    ("kind", "options"),
    [("readers", {}), ("samples", {}), ("samples", {"null": "rasch", "leave_one_out": True})],
)
def test_excess_stands_still(kind, options):
    first, second = (
        ct.excess_test(table, **options, **OPTIONS).terms.sort_values(["observed", "expected"])
        for table in written_twice(kind)
    )
    columns = ["estimate", "null_low", "null_high", "p_value", "p_adjusted"]
    assert first[columns].to_numpy() == pytest.approx(second[columns].to_numpy())


def test_permutations_of_groups_stand_still():
    def p_value(table):
        frame = table.to_frame()
        frame = frame[["target", "reader", "error"]].assign(site=frame.reader % 2)
        return ct.group_test(frame, group="site", n_resamples=400, rng=0).p_value

    first, second = map(p_value, written_twice("readers"))
    assert 0.05 < first == second < 1


def test_the_samples_that_a_report_keeps_stand_still():
    first, second = (with_few_samples(t, 2, 0).to_frame() for t in written_twice("samples"))
    assert first.error.equals(second.error) and first.groupby(["target", "model"]).size().max() == 2


@pytest.mark.parametrize(
    "function", [ct.association_test, ct.pairwise, ct.kish_n_eff, ct.families, ct.excess_test]
)
def test_targets_with_one_answer_are_said_to_be_in_no_pair(function):
    errors = rasch_errors(np.random.default_rng(0), 200, [-1] * 4)
    errors[:7, 1:] = np.nan
    result = function(errors) if function is ct.pairwise else function(errors, **OPTIONS)
    assert "In no pair: 7 targets with one answer." in result.notes


def test_what_else_is_left_out_is_said():
    errors = rasch_errors(np.random.default_rng(0), 200, [-1] * 7)
    frame = ct.as_errors(errors).to_frame()
    teams = frame.assign(team=(frame.reader // 3).where(frame.reader < 6))
    assert "200 answers with no team" in one_line(ct.group_test(teams, group="team", **OPTIONS))
    table = ct.from_wide(errors, values="error", models=dict(enumerate("aaabbbc")))
    assert "want of 3 samples of one target: 'c'." in one_line(ct.excess_test(table, **OPTIONS))
    errors[:20, 0] = np.nan
    assert "Only 180 of 200 targets" in one_line(ct.mtp2_test(errors[:, :2], **OPTIONS))
    errors[20:, 1] = np.nan
    with notes_only():
        assert "1 pair with no target in common" in one_line(ct.pairwise(errors))
