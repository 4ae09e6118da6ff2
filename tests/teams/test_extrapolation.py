import numpy as np
import pytest
from scipy import optimize, stats

import corrtom as ct
from corrtom._teams import mixtures
from corrtom._teams.mixtures import Mixture
from tests.helpers import one_line
from validation.claims._difficulty import BETA, LUMPS, RARELY_HARD, TWO_KINDS, only

LIMITS = ["estimate", "conf_low", "conf_high"]


def counts(law, n_targets, total, **options):
    rng = np.random.default_rng(0)
    return ct.from_counts(rng.binomial(total, law.draw(rng, n_targets)), total, **options)


def curve(table, max_n, **options):
    result = ct.redundancy_curve(table, max_n=max_n, extrapolate=True, rng=0, **options)
    return ct.tidy(result).set_index("n")


@pytest.mark.filterwarnings(
    "ignore:Values in x were outside bounds"
)  # the reference, on SciPy 1.15
def test_the_bounds_are_those_of_a_general_solver():
    grid, seen = np.linspace(0, 1, 15), np.array([50.0, 22, 9, 7, 12])
    kernel = stats.binom.pmf(np.arange(5)[:, None], 4, grid)

    def greatest(objective, *constraints):
        total = {"type": "eq", "fun": lambda law: law.sum() - 1}
        options = {"bounds": [(1e-12, 1)] * 15, "constraints": [total, *constraints], "tol": 1e-10}
        return -optimize.minimize(lambda law: -objective(law), np.full(15, 1 / 15), **options).fun

    def fit(law):
        return seen @ np.log(kernel @ law) / 100

    floor = greatest(fit) - 0.03
    payoffs = np.array([grid**9, -(grid**9), stats.binom.sf(5, 11, grid)])
    near_peak = {"type": "ineq", "fun": lambda law: fit(law) - floor}
    expected = np.array([greatest(payoff.dot, near_peak) for payoff in payoffs])
    found = Mixture(kernel, seen).greatest_means(payoffs, 3.0)
    assert np.all(found >= expected - 1e-7)
    assert found == pytest.approx(expected, abs=1e-3)


def test_no_error_at_all_gives_the_rule_of_three():
    last = curve(ct.from_counts([0] * 1000, 5), 6, fails="any").iloc[-1]
    assert last.conf_low == 0
    assert last.conf_high == pytest.approx(1 - 0.05 ** (6 / 5 / 1000), rel=0.02)


def test_a_solver_that_stops_early_gives_no_range(monkeypatch):
    monkeypatch.setattr(mixtures, "_BOUND_GAP", -1)
    monkeypatch.setattr(mixtures, "_MAX_STEPS", 25)
    with pytest.raises(ct.SolverError, match="no interval"):
        curve(counts(BETA, 200, 5), 6)


@pytest.mark.parametrize(
    ("law", "fails"),
    [(LUMPS, "all"), (RARELY_HARD, "any"), (TWO_KINDS, "majority"), (only(0.3), 12)],
)
def test_the_interval_holds_the_truth_at_every_size_and_is_narrow_near_the_sample(law, fails):
    found = curve(counts(law, 20_000, 8), 60, fails=fails)
    truth = np.array([law.failure(n, fails) for n in found.index])
    beyond = found.extrapolated
    assert [*beyond] == [n > 8 for n in found.index]
    assert ((found.conf_low <= truth) & (truth <= found.conf_high))[beyond].all()
    assert (found.conf_high - found.conf_low)[12] < 0.03
    assert found.estimate[12] == pytest.approx(truth[found.index.get_loc(12)], abs=0.01)


def test_targets_hard_for_everyone_are_not_smoothed_away():
    table = counts(RARELY_HARD, 5000, 10)
    # The best beta law gives under 0.005.
    assert curve(table, 50).estimate[50] == pytest.approx(0.03, abs=0.01)


def test_laws_that_five_samples_cannot_tell_apart_both_lie_inside():
    # Gauss's three points share five moments with the uniform law, under which 1 / 41 all fail.
    nodes, weights = np.polynomial.legendre.leggauss(3)
    last = curve(ct.from_counts(np.repeat(range(6), 20_000), 5), 40).iloc[-1]
    assert last.conf_low <= weights / 2 @ ((1 + nodes) / 2) ** 40 < 1 / 41 < last.conf_high
    assert last.estimate == pytest.approx(1 / 41, rel=0.05)


@pytest.mark.parametrize(("fails", "sign"), [("all", -1), ("any", 1)])
def test_the_curve_and_its_limits_move_one_way(fails, sign):
    found = curve(counts(RARELY_HARD, 150, 4), 30, fails=fails)
    assert (sign * found[LIMITS].diff().iloc[1:] >= -1e-12).all(axis=None)


def test_interpolated_sizes_match_those_solved_alone():
    table = counts(LUMPS, 500, 5)
    whole = curve(table, 400)
    alone = ct.tidy(ct.pass_at_k(table, [29, 83], rng=0))
    assert 1 - whole.loc[
        [29, 83], ["estimate", "conf_high", "conf_low"]
    ].to_numpy() == pytest.approx(alone[LIMITS].to_numpy(), abs=5e-4)


@pytest.mark.parametrize("most", [12, 60, 3000])
def test_unequal_answers_give_a_curve_for_all_the_targets(most):
    total = np.random.default_rng(1).integers(1, most + 1, 1500)
    found = ct.tidy(ct.pass_at_k(counts(LUMPS, 1500, total), [1, 10, 2 * most], rng=0))
    truth = np.array([1 - LUMPS.failure(k, "all") for k in found.k])
    assert [*found.extrapolated] == [False, True, True]
    assert (found.n_targets == 1500).all()
    assert ((found.conf_low < truth) & (truth < found.conf_high)).all()
    assert [*found.estimate] == pytest.approx(truth, abs=0.03)
    assert found.conf_high[1] - found.conf_low[1] < 0.07


def test_retrying_until_one_passes_warns_and_the_interval_still_holds():
    rng = np.random.default_rng(0)
    is_right = rng.random((2000, 8)) >= BETA.draw(rng, 2000)[:, None]
    total = np.where(is_right.any(axis=1), is_right.argmax(axis=1) + 1, 8)
    with pytest.warns(ct.ReliabilityWarning, match="depends on how they went"):
        result = ct.pass_at_k(ct.from_counts(total - is_right.any(axis=1), total), 1, rng=0)
    assert result.conf_low < 2 / 3 < result.conf_high
    assert result.estimate > 0.72


def test_retries_do_not_make_independent_samples_look_dependent():
    total = np.minimum(np.random.default_rng(0).geometric(0.3, 1000), 7)
    table = ct.from_counts(np.minimum(total - 1, 6), np.minimum(total, 6))
    with pytest.warns(ct.ReliabilityWarning, match="depends on how they went"):
        assert "same targets" not in one_line(ct.pass_at_k(table, 10, rng=0))
    words = one_line(ct.redundancy_curve(table, rng=0))
    assert "goes with how they went" in words and "clearly more often" not in words


def test_giving_hard_targets_more_answers_warns_and_the_interval_still_holds():
    rng = np.random.default_rng(0)
    rates = only(0.2, 0.95).draw(rng, 4000)
    total = np.where(rates > 0.5, 20, 1)
    with pytest.warns(ct.ReliabilityWarning, match="depends on how they went"):
        result = ct.pass_at_k(
            ct.from_counts(rng.binomial(total, rates), total), 2, every=True, rng=0
        )
    assert result.conf_low < (0.8**2 + 0.05**2) / 2 < result.conf_high


def test_asking_more_readers_where_the_first_disagree_warns():
    errors = np.random.default_rng(0).random((1000, 5)) < 0.5
    total = np.where(errors[:, 0] == errors[:, 1], 2, 5)
    with pytest.warns(ct.ReliabilityWarning, match="depends on how they went"):
        curve(ct.from_counts(errors.cumsum(axis=1)[range(1000), total - 1], total), 2)


def test_counts_that_no_law_fits_warn_and_widen():
    with pytest.warns(ct.ReliabilityWarning, match="No law of difficulty fits"):
        last = curve(ct.from_counts([2] * 5000, 5), 15, fails="majority").iloc[-1]
    assert last.conf_high - last.conf_low > 0.3


def test_copies_within_a_cluster_buy_no_precision():
    wrong = counts(LUMPS, 100, 5).to_frame().wrong.to_numpy()
    once = curve(ct.from_counts(wrong, 5), 9, fails="majority")
    copied = curve(
        ct.from_counts(wrong.repeat(7), 5, cluster=np.arange(700) // 7), 9, fails="majority"
    )
    assert [*copied.loc[9, LIMITS]] == pytest.approx([*once.loc[9, LIMITS]], abs=1e-3)


def test_one_cluster_gives_no_interval():
    with pytest.warns(ct.UndefinedWarning, match="One cluster"):
        last = curve(counts(BETA, 50, 5, cluster=[0] * 50), 8).iloc[-1]
    assert np.isnan([last.conf_low, last.conf_high]).all() and last.estimate > 0


def test_a_limit_within_one_target_of_zero_is_zero():
    assert curve(counts(only(0.3), 500, 5), 10).conf_low[10] == 0


def test_the_printed_curve_marks_and_explains_extrapolation():
    errors = np.random.default_rng(0).random((400, 5)) < LUMPS.rates[::5, None]
    named, counted = (
        one_line(ct.redundancy_curve(table, extrapolate=True, rng=0))
        for table in (errors, ct.from_counts(errors.sum(axis=1), 5))
    )
    assert "6 (extrapolated)" in counted and " 5 (extrapolated)" not in counted
    assert "team of 50 is likely to be near" in counted and "cannot rule out" in counted
    assert "a fixed few" in named and "a fixed few" not in counted
