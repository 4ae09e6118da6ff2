import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import corrtom as ct
from tests.certify.toys import Toy, drawn, mean_benefit, table
from tests.helpers import one_line
from tests.theory.strategies import common_cause_law, flags, seeds, sizes, task_of_degree

designs = st.sampled_from(["pairs", "load", "full"])
overruled = pytest.mark.filterwarnings("ignore:.*certify")
few = settings(max_examples=10)
QUICK = {"n_resamples": 100, "rng": 0}


@overruled
@given(seeds, st.integers(1, 6), designs)
def test_the_gate_is_exact_at_degree_two(rng, n, design):
    benefit, errors = task_of_degree(rng, n, 2), drawn(rng, rng.dirichlet(np.ones(2**n)), 50)
    result = ct.gate(errors, ct.inject(Toy(benefit), episodes=60, design=design, rng=rng), **QUICK)
    terms = ct.tidy(result)
    assert result.estimate == pytest.approx(mean_benefit(benefit, errors))
    assert (result.checked, terms.estimate.sum()) == pytest.approx([result.estimate] * 2)
    assert result.paper_rule == (result.estimate > 0) or abs(result.estimate) < 1e-9
    assert result.load == pytest.approx(errors.sum(axis=1).mean())


@overruled
@few
@given(seeds, st.integers(3, 5), designs.filter(lambda design: design != "load"))
def test_each_order_and_lam_keep_their_own_terms(rng, n, design):
    benefit, errors = task_of_degree(rng, n, 3), drawn(rng, common_cause_law(rng, n), 50)
    triples = flags(n)[flags(n).sum(axis=1) == 3]
    replays = ct.inject(Toy(benefit), episodes=20, design=design, patterns=triples, rng=rng)
    for order in 1, 2, 3:
        kept = ct.mobius(ct.mobius(benefit) * (flags(n).sum(axis=1) <= order), inverse=True)
        found = [ct.gate(errors, replays, order=order, lam=lam, **QUICK).estimate for lam in (1, 0)]
        independent = kept @ ct.independent_law(errors.mean(axis=0))
        assert found == pytest.approx([mean_benefit(kept, errors), independent])


@overruled
@pytest.mark.parametrize("n", [3, 5, 8])
@pytest.mark.parametrize("design", ["pairs", "load", "full"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_harmful_unanimous_vote_is_never_acted_on(n, design, noise):
    rng = np.random.default_rng(0)
    voters = rng.choice(n, 3, replace=False)
    benefit = ct.unit_benefit([voters], fails="all", weights=12, n_beliefs=n)
    errors = rng.random((400, n)) < 0.03
    errors[np.ix_(range(40), voters)] = True
    replays = ct.inject(Toy(benefit, noise), episodes=100, design=design, rng=rng)
    result = ct.gate(errors, replays, **QUICK)
    assert mean_benefit(benefit, errors) < 0
    assert result.verdict != "act"
    assert result.paper_rule or design == "load"


def test_the_vote_is_overruled_with_a_pointer_to_replay_gate():
    simulator, errors = Toy([1] * 7 + [-11]), np.repeat([[0] * 3, [1] * 3], [1700, 300], axis=0)
    with pytest.warns(ct.ReliabilityWarning, match="Use replay_gate"):
        result = ct.gate(errors, ct.inject(simulator, episodes=100), rng=0)
    assert (result.estimate, result.checked) == pytest.approx((1, -0.8))
    assert (result.verdict, ct.replay_gate(errors, simulator, rng=0).verdict) == (
        "undecided",
        "defer",
    )


@few
@given(seeds, sizes, designs)
def test_on_a_degree_two_task_a_good_module_acts_and_a_bad_one_defers(rng, n, design):
    benefit = 1 - 3 * flags(n).mean(axis=1) ** 2
    replays = ct.inject(Toy(benefit, noise=0.3), design=design, rng=rng)
    good, bad = (drawn(rng, ct.shared_law(rate, [0] * n), 300) for rate in (0.1, 0.7))
    assert [ct.gate(x, replays, **QUICK).verdict for x in (good, bad)] == ["act", "defer"]


def test_replays_without_checks_cannot_clear_a_module_that_errs_thrice():
    frame = ct.inject(Toy(1 - flags(4).mean(axis=1)), episodes=30, rng=0).to_frame()
    with pytest.warns(ct.ReliabilityWarning, match="no such pattern was replayed"):
        result = ct.gate(np.repeat(flags(4), 4, axis=0), frame[frame.role != "check"], rng=0)
    assert result.verdict == "undecided" and result.conf_low > 0


def test_beliefs_are_matched_by_name_and_the_costliest_is_shown():
    replays = ct.inject(Toy([1, 0.9, -1, -1.1]), episodes=30)
    errors = ct.from_wide({"b1": [1, 0, 0, 0] * 10, "b0": [0] * 40}, values="error")
    result = ct.gate(errors, replays, rng=0)
    assert result.estimate == pytest.approx(0.5)
    assert "cost b1 25.0%" in one_line(result)


def test_a_module_with_no_errors_yet_still_has_an_interval():
    result = ct.gate(np.zeros((40, 2)), ct.inject(Toy([1, 0, 0, -1]), episodes=30), rng=0)
    assert result.conf_low < 0.95 and result.estimate == 1


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ({"b0": [0, 1], "c": [0, 1]}, "no answer for 'b1'. It also has 'c'"),
        ({"b0": [0, 1], "b1": [0, None]}, "missing in 1 episode, such as '1'"),
        ({"b0": [0, None], "b1": [0, None]}, "missing in 1 episode"),
    ],
)
def test_errors_that_do_not_fit_the_replays_are_refused(errors, message):
    table = ct.from_wide(pd.DataFrame(errors), values="error")
    with pytest.raises(ct.InputError, match=message):
        ct.gate(table, ct.inject(Toy([1, 0, 0, -1]), episodes=5))


@few
@given(seeds, sizes)
def test_replay_gate_drops_no_order(rng, n):
    benefit, errors = task_of_degree(rng, n, n), drawn(rng, rng.dirichlet(np.ones(2**n)), 37)
    for paired, episodes in (False, 23), (True, 37):
        result = ct.replay_gate(errors, Toy(benefit), episodes=episodes, paired=paired, **QUICK)
        assert result.estimate == pytest.approx(mean_benefit(benefit, errors))


def test_only_the_paired_replay_sees_a_module_that_errs_where_it_costs():
    class Stakes(Toy):
        def play(self, episodes, wrong):
            return self.passive(episodes) + 1 - 10 * wrong[:, 0] * (episodes % 5 == 0)

    episodes = np.arange(1000, 1500)
    errors = ct.from_wide(pd.DataFrame({"b0": episodes % 5 == 0}, episodes), values="error")
    found = [ct.replay_gate(errors, Stakes([1, 1]), paired=p, rng=0) for p in (False, True)]
    assert [result.verdict for result in found] == ["act", "defer"]
    assert found[1].estimate == pytest.approx(-1)


class Icy(Toy):
    """An error costs 0.1, and in episode 0 it costs `crash`."""

    def __init__(self, crash):
        self.beliefs, self.crash = ["b0"], crash

    def passive(self, episodes):
        return np.zeros(len(episodes))

    def play(self, episodes, wrong):
        return 1 - wrong[:, 0] * np.where(episodes == 0, self.crash, 0.1)


def every_gate(simulator, **options):
    """For a module that is wrong in half of 400 episodes, none of which is among those replayed."""
    errors = table(np.arange(400) % 2, np.arange(1000, 1400), ["b0"])
    options = {"n_resamples": 20_000, "rng": 0, **options}
    return [
        ct.gate(errors, ct.inject(simulator, episodes=400), **options),
        ct.replay_gate(errors, simulator, episodes=400, **options),
        ct.replay_gate(errors, simulator, paired=True, **options),
    ]


def test_with_worst_each_gate_has_clopper_and_pearsons_limit():
    unseen = stats.binomtest(0, 400).proportion_ci().high
    for result in every_gate(Icy(0.1), worst=-199):
        assert result.conf_low == pytest.approx(0.95 - unseen * 199.95, abs=0.06)
        assert (result.verdict, result.worst) == ("undecided", -199)
    assert all("as low as -9" in one_line(x) for x in every_gate(Icy(0.1), worst=-9))


def test_without_worst_each_gate_says_what_disaster_would_overturn_it():
    for result in every_gate(Icy(0.1)):
        assert re.search("1 episode in 133 .* if it cost 126 an episode", one_line(result))


def test_one_disaster_in_the_replays_makes_another_plausible():
    for result in every_gate(Icy(150))[:2]:
        assert result.verdict == "undecided" and result.estimate > 0.5


def test_a_worst_above_a_score_is_refused(cli):
    with pytest.raises(ct.InputError, match="got -5, and a play scored -9"):
        ct.replay_gate([[1]] * 30, Icy(10), worst=-5)
    assert cli("gate", "hanabi", "--worst", 0)[0] == 0
    assert "lowest score" in cli("gate", "hanabi", "--worst", 3)[2]
