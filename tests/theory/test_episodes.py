"""benefit_bounds and thm1_check from an error table."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import corrtom as ct
from corrtom._theory import programme
from tests.helpers import one_line

ALL_THREE = [1] * 7 + [-4]


def bounds(benefit, errors, order=2, **options):
    return ct.benefit_bounds(benefit, errors, order, rng=0, **options)


def test_forty_clean_episodes_do_not_certify_a_task_with_a_costly_pattern():
    result = bounds([1, 1, 1, -49], ct.as_errors([[0, 0]] * 40), n_resamples=200_000)
    assert result.verdict == "undecided" and "do not show" in one_line(result)
    assert (result.lower, result.upper) == pytest.approx(
        (1 - 50 * (1 - 0.025 ** (1 / 40)), 1), rel=0.02
    )
    assert ct.expected_benefit([1, 1, 1, -49], result.lower_law) == pytest.approx(result.lower)


def test_the_readers_are_the_beliefs_in_order():
    table = ct.from_wide(pd.DataFrame({"b": [1, 1, 0, 1], "a": [0, 0, 0, 1]}), values="error")
    result = bounds([0, -1, 0, -1], table)
    assert result.estimate == -0.75 and "'b', 'a', in that order" in str(result)


def test_where_one_rate_decides_the_limit_is_clopper_and_pearsons():
    errors = np.arange(200)[:, None] < [10, 60, 60]
    # The rarest error caps all three. Its limit has a third of the risk that the rates share, and
    # they have half of the tail.
    highest = stats.beta.ppf(1 - 0.025 / 2 / 3, 11, 190)
    assert bounds(ALL_THREE, errors, 1).lower == pytest.approx(1 - 5 * highest)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("is_counted", [False, True])
def test_the_range_holds_the_sharp_one_and_closes_on_it(order, is_counted):
    rng = np.random.default_rng(order)
    errors = rng.random((100_000, 3)) < rng.beta(1, 3, (100_000, 1))
    benefit = ct.count_benefit([1, 0.8, -1, -2]) if is_counted else rng.normal(size=8)
    result, sharp = bounds(benefit, errors, order), bounds(benefit, ct.empirical_law(errors), order)
    assert result.estimate == pytest.approx(sharp.estimate)
    assert 0 < sharp.lower - result.lower < 0.06 and 0 < result.upper - sharp.upper < 0.06
    assert ct.expected_benefit(benefit, result.upper_law) == pytest.approx(result.upper)


@pytest.mark.parametrize("order", [1, 3])
def test_copies_within_a_cluster_buy_no_precision(order):
    errors = np.random.default_rng(0).random((50, 3)) < 0.3
    copies = ct.from_wide(errors.repeat(6, axis=0), values="error", cluster=np.arange(300) // 6)
    assert bounds(ALL_THREE, copies, order).lower == pytest.approx(
        bounds(ALL_THREE, errors, order).lower
    )


def test_a_count_benefit_takes_counts_and_leaves_out_short_targets():
    vote = ct.count_benefit([1] * 51 + [-1] * 51)
    wrong = np.random.default_rng(0).binomial(101, 0.2, 400)
    with pytest.warns(ct.ReliabilityWarning, match="Left out: 1 target"):
        result = bounds(vote, ct.from_counts([*wrong, 1], [101] * 400 + [3]))
    assert (result.verdict, result.n_targets) == ("act", 400)


def test_a_solver_that_stops_early_gives_no_range(monkeypatch):
    monkeypatch.setitem(programme._HIGHS_OPTIONS, "simplex_iteration_limit", 0)
    with pytest.raises(ct.SolverError, match="no verdict"):
        bounds(ALL_THREE, np.eye(3).repeat(20, axis=0))


@pytest.mark.parametrize(
    ("benefit", "table", "message"),
    [
        (ALL_THREE, [[0, 1], [1, 1]], "3 beliefs and the table has 2 readers"),
        (ALL_THREE, ct.from_counts([0, 1], 3), "unlike a count_benefit"),
        (ct.count_benefit([1, 0, -1]), ct.from_counts([0, 1], 3), "at most 3 answers a target"),
    ],
)
def test_a_table_that_does_not_match_is_refused(benefit, table, message):
    with pytest.raises(ct.InputError, match=message):
        bounds(benefit, table)


PARALLEL = ct.unit_benefit([[0, 1], [1, 2, 3]], fails="all", weights=[1, 3])


def test_sampling_does_not_reject_errors_that_are_associated():
    rng = np.random.default_rng(0)
    samples = [rng.random((200, 4)) < 0.3 for _ in range(20)]
    assert not any(ct.is_associated(ct.empirical_law(x)) for x in samples)
    results = [ct.thm1_check(PARALLEL, x, rng=0, n_resamples=400) for x in samples]
    assert sum(not x.premises_hold for x in results) <= 2
    assert sum(x.conf_low <= 0 <= x.conf_high for x in results) >= 18
    assert "plausible" in str(results[0])


def test_the_gap_is_that_of_the_tables_law_and_its_interval_has_the_jackknifes_width():
    rng = np.random.default_rng(0)
    errors = rng.random((3000, 4)) < rng.beta(1, 2, (3000, 1))
    result = ct.thm1_check(PARALLEL, errors, rng=0)

    def gap(rows):
        return ct.thm1_check(PARALLEL, np.bincount(rows @ [1, 2, 4, 8]) / len(rows)).estimate

    _, first, counts = np.unique(errors, axis=0, return_index=True, return_counts=True)
    without = np.repeat([gap(np.delete(errors, row, axis=0)) for row in first], counts)
    assert result.estimate == pytest.approx(gap(errors))
    width = 2 * 1.96 * without.std() * np.sqrt(len(errors))
    assert result.conf_high - result.conf_low == pytest.approx(width, rel=0.1)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_gap_allows_for_a_costly_pattern_that_the_sample_lacks(is_sparse):
    terms = ct.as_benefit({(): 1, (0, 1): -50, (0, 1, 2): 50}, 3)
    benefit = terms if is_sparse else np.asarray(terms)
    result = ct.thm1_check(benefit, np.zeros((40, 3)), rng=0, n_resamples=20_000)
    assert result.conf_low == pytest.approx(-50 * (1 - 0.025 ** (1 / 40)), rel=0.05)


def test_a_pair_that_avoids_each_other_is_named():
    rng = np.random.default_rng(0)
    errors = rng.random((400, 4)) < rng.beta(1, 2, (400, 1))
    errors[:, 3] &= ~errors[:, 0]
    table = ct.from_wide(pd.DataFrame(errors, columns=list("abcd")), values="error")
    result = ct.thm1_check(PARALLEL, table, rng=0)
    assert (result.premises_hold, result.opposed) == (False, ("a", "d"))


def test_counts_that_vary_too_little_are_not_associated():
    all_wrong = ct.count_benefit([1] * 40 + [-1])
    spread = np.random.default_rng(0).binomial([[40], [10]], 0.5, (2, 200))
    spread[1] += 15
    with pytest.warns(ct.ReliabilityWarning, match="unequal rates can give such counts"):
        found = [ct.thm1_check(all_wrong, ct.from_counts(x, 40), rng=0).associated for x in spread]
    assert found == [True, False]


def test_copies_within_a_cluster_are_no_evidence_against_association():
    errors = np.zeros((500, 4), dtype=bool)
    errors[np.arange(100), np.arange(100) % 4] = True  # never two at once, as chance often has it
    copies = errors.repeat(40, axis=0)
    table = ct.from_wide(copies, values="error", cluster=np.arange(len(copies)) // 40)
    benefit = ct.unit_benefit([[0, 1, 2, 3]], fails="majority")
    found = [ct.thm1_check(benefit, x, rng=0).associated for x in (errors, table, copies)]
    assert found[0] == found[1] and found[2] is False


@pytest.mark.parametrize("check", [ct.thm1_check, ct.benefit_bounds])
def test_neither_the_order_of_rows_nor_the_readers_names_matter(check):
    rng = np.random.default_rng(0)
    errors = rng.random((200, 4)) < [0.1, 0.2, 0.3, 0.5]
    target, reader = np.indices(errors.shape).reshape(2, -1)
    rows = pd.DataFrame({"target": target, "reader": reader, "error": errors.ravel()})
    shuffled = rows.sample(frac=1, random_state=1)
    renamed = shuffled.assign(reader=np.array(list("zbxa"))[shuffled.reader])
    assert ct.as_errors(shuffled).readers != (0, 1, 2, 3)
    first = ct.glance(check(PARALLEL, rows, rng=0))
    for same in (
        check(PARALLEL, shuffled, rng=0),
        check(PARALLEL, renamed, rng=0, readers=[*"zbxa"]),
    ):
        pd.testing.assert_frame_equal(ct.glance(same), first)
    with pytest.raises(ct.InputError, match="readers must list each"):
        check(PARALLEL, renamed, readers=[*"zbxx"])
