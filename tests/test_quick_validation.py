"""The quick check raises an alarm at a clear excess, and seldom otherwise."""

import numpy as np
import pytest
from scipy import stats

from validation import quick
from validation.claims import MOST_WRONG, World

KEY = ("intervals", "x")


def searched(rates, seed, seconds, costs=None):
    """Worlds in which one interval fails to cover at these rates."""
    rng, costs = np.random.default_rng(seed), costs or [1] * len(rates)

    def draw(jobs):
        return [
            quick.Batch({KEY: rng.binomial(len(runs), rates[i])}, [costs[i]] * len(runs))
            for (_, i), runs in jobs
        ]

    search = quick.Search({("subject", i): [KEY] for i in range(len(rates))})
    search.spend(seconds, draw)
    return search


@pytest.mark.parametrize("bound", MOST_WRONG.values())
def test_evidence_averages_one_at_the_bound_and_less_within_it(bound):
    evidence = np.exp([quick.log_evidence(wrong, 60, bound) for wrong in range(61)])
    assert stats.binom.pmf(range(61), 60, bound) @ evidence == pytest.approx(1)
    assert stats.binom.pmf(range(61), 60, 0.9 * bound) @ evidence < 1


def test_rates_at_the_bound_seldom_fail_though_bad_luck_is_pursued():
    assert sum(bool(searched([0.08] * 4, seed, 2000).failed) for seed in range(60)) <= 2


def test_one_bad_world_is_found_and_gets_the_runs():
    search = searched([0.2, *[0.04] * 19], 0, 2000)
    assert [check.worlds for check in search.failed] == [(("subject", 0),)]
    assert search.tallies["subject", 0].runs > 1.5 * search.tallies["subject", 1].runs


def test_pooling_finds_an_excess_that_no_world_shows_alone():
    search = quick.Search({("subject", i): [KEY] for i in range(20)})
    search.run(dict.fromkeys(search.tallies, 50), lambda _: [quick.Batch({KEY: 7}, [1] * 50)] * 20)
    assert [len(check.worlds) for check in search.failed] == [20]


def test_the_time_is_kept_and_dear_worlds_get_fewer_runs():
    search = searched([0, 0], 0, 2000, costs=[1, 16])
    cheap, dear = (tally.runs for tally in search.tallies.values())
    assert search.seconds == pytest.approx(quick.FIRST_RUNS * 17 + 2000, rel=0.02)
    assert cheap / dear == pytest.approx(4, rel=0.15)


def test_the_stated_rate_is_caught_nine_times_in_ten():
    search = searched([0], 0, 10)
    fails = [quick.log_evidence(wrong, 100, 0.08) >= search.threshold for wrong in range(101)]
    power = stats.binom.pmf(range(101), 100, search.detectable(100, 0.08)) @ fails
    assert power == pytest.approx(0.9)


def checked(monkeypatch, capsys, observe, role, *words):
    world = World("toy", observe, **{role: ("x",)})
    monkeypatch.setattr(quick, "subjects", lambda: ["toys"])
    monkeypatch.setattr(quick, "worlds_of", lambda _: {"toy": world})
    return quick.main(["--jobs", "1", *words]), capsys.readouterr().out


@pytest.mark.parametrize("role", MOST_WRONG)
@pytest.mark.parametrize("seen", [True, False])
def test_the_exit_status_follows_the_role(monkeypatch, capsys, role, seen):
    status, _ = checked(monkeypatch, capsys, lambda _: {"x": np.bool_(seen)}, role)
    assert status == (seen == (role == "false"))


def test_a_world_that_raises_fails_the_check(monkeypatch, capsys):
    status, printed = checked(monkeypatch, capsys, lambda _: {}, "false")
    assert status == 1 and "KeyError" in printed


def test_seeds_are_fresh_and_the_printed_command_repeats_a_failure(monkeypatch, capsys):
    drawn = []

    def observe(rng):
        drawn.append(rng.random())
        return {"x": drawn[-1] < 0.5}

    _, first = checked(monkeypatch, capsys, observe, "false")
    checked(monkeypatch, capsys, observe, "false")
    assert len(set(drawn)) == len(drawn)
    *_, fault, command = first.splitlines()
    status, again = checked(monkeypatch, capsys, observe, "false", *command.split()[4:])
    assert status == 1 and fault in again
