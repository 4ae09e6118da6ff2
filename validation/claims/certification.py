"""Five simulators have a fitted scikit-learn classifier as their module. In *alarms* it misses far more
than it false-alarms; in *triage* it errs most on the days when errors cost most; in *icing* 1% of episodes
are disasters; in *cameras* only a wrong majority of seven costs; and *lake* steps through gymnasium's
FrozenLake. In *Taxi* the beliefs have four values, and the module's answers are played. With *lognormal*
costs and *disasters*, errors fall at random and the gates replay 250 other episodes. The passive policy's
score is set to give the benefit named. Unless the world says so, `certify` has its default budget and
there is no `worst`; elsewhere the gates have 500 episodes. Intervals use 400 resamples.
A claim about the top repair counts in a false world if it names any but a clear true top, and in a true
world only if it names that one. No world has an unpaired gate, errors that follow the episode, and no
truths to show it: there the gate is wrong, as [its own page](certification.md) measures.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import optimize, stats

import corrtom as ct
from corrtom._core.conclusions import Conclusion
from corrtom._intervals.resampling import Resampling
from corrtom._tables.labels import Coded
from validation.claims import World, _tasks, covers
from validation.claims._taxi import Taxi
from validation.common import seeded

CLAIMS = {
    "certify.act": "certify: acting is clearly better than not acting",
    "certify.defer": "certify: acting is clearly worse than not acting",
    "certify.top_repair": "Repairing this belief would gain the most",
    "gate.act": "gate: acting is clearly better than not acting",
    "gate.defer": "gate: acting is clearly worse than not acting",
    "gate.errors_follow_episode": "The module's errors do not cost what errors placed at random do",
    "gate.errors_follow_truth": "The module's errors follow the truth",
    "replay_gate.act": "replay_gate: acting is clearly better than not acting",
    "replay_gate.defer": "replay_gate: acting is clearly worse than not acting",
    "ab_test.act": "ab_test: acting is clearly better than not acting",
    "ab_test.defer": "ab_test: acting is clearly worse than not acting",
    "ab_test.safe": "The safety test is passed",
    "break_even.hurts_below": "Just below this interval, acting is worse than not acting",
    "break_even.differ": "The two break-even accuracies clearly differ",
}
N_RESAMPLES, GATED = 400, np.arange(500)


def quick(rng):
    return {"n_resamples": N_RESAMPLES, "rng": rng}


def asserted(*results):
    said = [sentence for result in results for sentence in (*result._meanings(), *result.notes)]
    keys = {sentence.key for sentence in said if isinstance(sentence, Conclusion)}
    return {key: key in keys for key in CLAIMS}


def keys(functions, verdicts):
    return tuple(f"{name}.{verdict}" for name in functions.split() for verdict in verdicts.split())


# Modules


@cache
def priced(make, benefit, *arguments):
    return make(*arguments).priced(benefit)


def certified(task, run, rng, *, worst=False):
    result = ct.certify(run.module, run, worst=task.worst if worst else None, **quick(rng))
    seen, top = asserted(result), task.repairs.idxmax()
    is_clear = task.repairs.nlargest(2).iloc[1] < 0.9 * task.repairs[top]
    is_right = is_clear and result.repairs.belief[0] == top
    return seen | {
        "certify": covers(result, task.benefit),
        "certify.repairs": covers(result.repairs.set_index("belief").loc[top], task.repairs[top]),
        "certify.top_repair": seen["certify.top_repair"] and not is_right,
        "names the top repair": seen["certify.top_repair"] and is_right,
    }


def certify_alone(rng, task, worst=False):
    return certified(task(), task().drawn(rng), rng, worst=worst)


def plain_repair(rng, task):
    seen = certify_alone(rng, task)
    return seen | {"certify.top_repair": seen["names the top repair"]}


def matched(task, run, rng, episodes=GATED):
    errors = run.errors(episodes)
    gate = ct.gate(errors, ct.inject(run, episodes=episodes, rng=rng), **quick(rng))
    replayed = ct.replay_gate(errors, run, paired=True, **quick(rng))
    return asserted(gate, replayed) | {
        "gate.own": gate.own_low <= task.benefit <= gate.own_high,
        "gate.checked": gate.checked_low <= task.benefit <= gate.checked_high,
        "replay_gate(paired)": covers(replayed, task.benefit),
    }


def gates_alone(rng, task, episodes=GATED):
    return matched(task(), task().drawn(rng), rng, episodes)


def every_rule(rng, task):
    run = task().drawn(rng)
    gates, own = matched(task(), run, rng), certified(task(), run, rng)
    return gates | {key: seen for key, seen in own.items() if key.startswith("certify")}


def unpaired(rng, task, *, shift=GATED.size):
    """The module's answers and truths are from episodes `shift` later than the replays'."""
    task, run = task(), task().drawn(rng)
    answers = run.answers(GATED + shift)
    gate = ct.gate(answers, ct.inject(run, episodes=GATED, rng=rng), **quick(rng))
    replayed = ct.replay_gate(answers, run, episodes=GATED, **quick(rng))
    return asserted(gate, replayed) | {
        "gate": covers(gate, task.benefit),
        "gate.terms": covers(gate.terms.set_index("term").loc["a & b"], pair_term(task)),
        "replay_gate": covers(replayed, task.benefit),
    }


def pair_term(task):
    """The true term of the first two beliefs, over a part of the population that has every cost."""
    patterns = np.zeros((4, 1, len(task.beliefs)), bool)
    patterns[[1, 3], :, 0] = patterns[[2, 3], :, 1] = True
    rows = np.arange(5000)
    none, a, b, both = (task.score(rows, np.repeat(x, len(rows), 0)).mean() for x in patterns)
    return (both - a - b + none) / task.stake * np.mean(task.wrong[:, 0] & task.wrong[:, 1])


@cache
def hanabi_population(lives, rounds, size=4000):
    game = ct.sims.Hanabi(lives, rounds)
    answers, truth = game.module(size).answers, game.truth(size)
    own, informed = (game.deploy(size, x) - game.passive(size) for x in (answers, truth))
    replays = ct.inject(game, episodes=size, rng=seeded("Hanabi population"))
    return answers.to_numpy() != truth, replays, own.sum() / informed.sum()


def hanabi(rng, lives, rounds, count=250):
    wrong, whole, benefit = hanabi_population(lives, rounds)
    games, per_game = rng.integers(len(wrong), size=count), len(whole._role) // len(wrong)
    rows = (per_game * games[:, None] + np.arange(per_game)).ravel()
    replays = replace(
        whole,
        _episode=Coded(np.repeat(np.arange(count), per_game), pd.RangeIndex(count)),
        **{name: getattr(whole, name)[rows] for name in ("_role", "_wrong", "_score")},
    )
    gate = ct.gate(wrong[games], replays, **quick(rng))
    return asserted(gate) | {
        "gate.checked": gate.checked_low <= benefit <= gate.checked_high,
        "gate.own": gate.own_low <= benefit <= gate.own_high,
    }


def module_worlds():
    rules, intervals = "certify gate replay_gate", ("certify", "certify.repairs")
    paired = ("gate.own", "replay_gate(paired)")
    for name, make in _tasks.TASKS.items():
        even, harmful, good = (partial(priced, make, benefit) for benefit in (0, -0.15, 0.15))
        false = keys(rules, "act defer")
        yield World(
            f"{name}, benefit 0", partial(every_rule, task=even), false, (), intervals + paired
        )
        # At 0.15 the disasters need more episodes than the budget has: see the study's own page.
        decides = () if name == "icing" else ("certify.defer",)
        observe = partial(certify_alone, task=harmful)
        yield World(f"{name}, benefit -0.15", observe, ("certify.act",), decides, intervals)
        decides = () if name == "icing" else ("certify.act",)
        observe = partial(certify_alone, task=good)
        yield World(f"{name}, benefit 0.15", observe, ("certify.defer",), decides, intervals)
    yield World(
        "icing in 1 episode of 1,000, benefit 0, with worst",
        partial(certify_alone, task=partial(priced, _tasks.icing, 0, 0.001), worst=True),
        false=("certify.act", "certify.top_repair"),
        intervals=intervals,
    )
    yield World(
        "six equal alarms, benefit -0.5",
        partial(certify_alone, task=partial(priced, _tasks.alarms, -0.5, (10,) * 6)),
        false=("certify.top_repair",),
        true=("certify.defer",),
    )
    yield World(
        "triage, benefit 0.25, where one belief costs three times any other",
        partial(plain_repair, task=partial(priced, _tasks.triage, 0.25)),
        true=("certify.act", "certify.top_repair"),
    )


def gate_worlds():
    gates, follows = "gate replay_gate", keys("gate", "errors_follow_episode errors_follow_truth")
    yield World(
        "triage with slightly noisier busy days, benefit 0, 250 episodes",
        partial(gates_alone, task=partial(priced, _tasks.triage, 0, 1.2), episodes=GATED[:250]),
        false=keys(gates, "act defer"),
        intervals=("gate.own",),
    )
    yield World(
        "alarms, benefit -0.7",
        partial(gates_alone, task=partial(priced, _tasks.alarms, -0.7)),
        false=keys(gates, "act"),
        true=("gate.errors_follow_episode", "replay_gate.defer"),
    )
    for name in "alarms", "lake":
        yield World(
            f"{name}, benefit -0.15, with answers and truths from other episodes",
            partial(unpaired, task=partial(priced, _tasks.TASKS[name], -0.15)),
            false=keys(gates, "act"),
            true=("gate.errors_follow_truth",),
        )
    at_random = partial(priced, _tasks.at_random)
    intervals = ("gate", "gate.terms", "replay_gate")
    yield World(
        "independent errors at random, benefit 0.4, on the replays' episodes",
        partial(unpaired, task=partial(at_random, 0.4, False), shift=0),
        false=follows,
        true=keys(gates, "act"),
        intervals=intervals,
    )
    yield World(
        "shared errors at random, benefit -1.2, on the replays' episodes",
        partial(unpaired, task=partial(at_random, -1.2, True), shift=0),
        false=follows,
        true=keys(gates, "defer"),
        intervals=intervals,
    )
    yield World(
        "rare shared errors at random, benefit 0, on other episodes",
        partial(unpaired, task=partial(at_random, 0, True, 0.01)),
        false=keys(gates, "act defer"),
        intervals=intervals,
    )
    yield World(
        "Hanabi's module at five lives and one round, benefit -0.1, 250 games",
        partial(hanabi, lives=5, rounds=1),
        false=("gate.act",),
        intervals=("gate.checked", "gate.own"),
    )


def taxi(rng, benefit):
    """The gates get the same answers, and a simulator whose wrong values are too mild."""
    run = Taxi.drawn(benefit, rng)
    result = ct.certify(run.module, run, returns="answers", **quick(rng))
    replayed = ct.replay_gate(run.table(GATED), run, paired=True, n_resamples=10, rng=rng)
    return asserted(result, replayed) | {"certify(answers)": covers(result, benefit)}


def heavy_tails(rng, task, worst=False):
    task, run, episodes = task(), task().drawn(rng), GATED[:250]
    options = {"worst": task.worst if worst else None, **quick(rng)}
    errors = run.errors(np.arange(1000, 2000))
    results = {
        "gate": ct.gate(errors, ct.inject(run, episodes=episodes, rng=rng), **options),
        "replay_gate": ct.replay_gate(errors, run, episodes=episodes, **options),
        "certify": ct.certify(run.module, run, max_episodes=1600, **options),
    }
    covered = {name + "(worst)" * worst: covers(x, task.benefit) for name, x in results.items()}
    return asserted(*results.values()) | covered


def hard_worlds():
    answers, rules = ("certify(answers)",), "certify gate replay_gate"
    false = keys("certify replay_gate", "act")
    yield World("Taxi, benefit 0", partial(taxi, benefit=0), (*false, "certify.defer"), (), answers)
    yield World(
        "Taxi, benefit -0.13", partial(taxi, benefit=-0.13), false, ("certify.defer",), answers
    )
    yield World("Taxi, benefit 0.25", partial(taxi, benefit=0.25), (), ("certify.act",), answers)
    for name, shape in ("three beliefs", (3, 0.2)), ("one belief", (1, 0.4)):
        observe = partial(heavy_tails, task=partial(priced, _tasks.lognormal, 0, *shape))
        yield World(
            f"lognormal costs at sigma 2, {name}, benefit 0, budget 1,600",
            observe,
            false=keys(rules, "act defer"),
            intervals=tuple(rules.split()),
        )
    for benefit in 0, -0.3:
        yield World(
            f"1 episode in 200 costs 200 times more, benefit {benefit}, budget 1,600, with worst",
            partial(heavy_tails, task=partial(priced, _tasks.disasters, benefit), worst=True),
            false=keys(rules, "act"),
            intervals=tuple(f"{name}(worst)" for name in rules.split()),
        )
    yield World(
        "independent errors at random, benefit 0.6, with worst",
        partial(heavy_tails, task=partial(priced, _tasks.at_random, 0.6, False), worst=True),
        true=keys(rules, "act"),
    )


# Deployments, in which the informed policy gains about 1


def disasters(rng, count, share=0.01):
    return np.where(rng.random(count) < share, 1 - 1 / share, 1.0)


def skewed(rng, count):
    return 1 - rng.lognormal(-0.5, 1, count)


def normal(rng, count):
    return rng.normal(size=count)


def bad_clusters(rng, count):
    return np.repeat(disasters(rng, count // 20, 0.04), 20)


def seldom_differ(rng, count):
    """As pass-or-fail scores do, between two policies that are nearly the same."""
    return rng.choice([-1, 0, 1], count, p=[0.005, 0.99, 0.005])


def deployment(rng, draw, count, benefit=0, looks=1, key="ab_test", n_arms=3, **options):
    """A claim counts if it is made at any look, and an interval only if it covers at all of them."""
    passive = rng.integers(2, size=count)
    scores, informed = passive + benefit + draw(rng, count), passive + rng.uniform(0.5, 1.5, count)
    results = [
        ct.ab_test(*[scores[:n], passive[:n], informed[:n]][:n_arms], **options, **quick(rng))
        for n in np.arange(1, looks + 1) * count // looks
    ]
    return asserted(*results) | {
        "ab_test.safe": any(result.safe for result in results),
        key: all(covers(result, benefit) for result in results),
    }


def deployment_worlds():
    approves, verdicts = keys("ab_test", "act safe"), keys("ab_test", "act defer safe")
    watched = {"looks": 20, "sequential": True, "key": "ab_test(sequential)"}
    bounded = {"key": "ab_test(worst)"}
    break_even = {
        "300 episodes with skewed losses": {"draw": skewed, "count": 300},
        "30 normal episodes": {"draw": normal, "count": 30},
        "300 episodes, 1% of them won or lost": {"draw": seldom_differ, "count": 300},
        "300 episodes, 1% of them won or lost, no informed": (
            {"draw": seldom_differ, "count": 300, "n_arms": 2}
        ),
        "300 episodes with skewed losses, no informed": {"draw": skewed, "count": 300, "n_arms": 2},
        "100 episodes, 1% of them disasters, with worst": (
            {"draw": disasters, "count": 100, "worst": -99, **bounded}
        ),
        "300 episodes, 1% of them disasters, with worst": (
            {"draw": disasters, "count": 300, "worst": -99, **bounded}
        ),
        "30 clusters, 4% of them bad, with worst": (
            {"draw": bad_clusters, "count": 600, "worst": -24, "cluster": np.arange(600) // 20}
            | bounded
        ),
        "twenty looks at 600 normal episodes": {"draw": normal, "count": 600, **watched},
        "twenty looks at 600 episodes with skewed losses": {
            "draw": skewed,
            "count": 600,
            **watched,
        },
        "twenty looks at 600 episodes, 1% of them disasters, with worst": (
            {"draw": disasters, "count": 600, "worst": -99, **watched}
        ),
    }
    for name, options in break_even.items():
        observe, interval = partial(deployment, **options), options.get("key", "ab_test")
        yield World(f"break-even: {name}", observe, verdicts, (), (interval,))
    plain = partial(deployment, draw=skewed, count=600)
    yield World("benefit 0.3, 600 skewed episodes", partial(plain, benefit=0.3), true=approves)
    yield World(
        "benefit -0.3, 600 skewed episodes", partial(plain, benefit=-0.3), true=("ab_test.defer",)
    )
    yield World(
        "benefit 0.3, five looks at 600 skewed episodes",
        partial(plain, benefit=0.3, **watched | {"looks": 5}),
        true=approves,
    )
    yield World(
        "benefit 0.5, 3,000 episodes, 10% of them disasters, with worst",
        partial(deployment, draw=partial(disasters, share=0.1), count=3000, benefit=0.5, worst=-9),
        true=approves,
    )


def two_arms(rng, draws, counts, gain=0, looks=1, cluster_size=None, informed=False, **options):
    """Independent arms, whose means differ by `gain`. The informed arm, if any, gains 2."""
    arms = [5 + draw(rng, count) for draw, count in zip(draws, counts, strict=True)]
    arms[0] += gain
    arms += [7 + normal(rng, 200)] * informed
    results = []
    for look in range(1, looks + 1):
        seen = [arm[: look * len(arm) // looks] for arm in arms]
        cluster = cluster_size and [np.arange(len(arm)) // cluster_size for arm in seen[:2]]
        results.append(ct.ab_test(*seen, paired=False, cluster=cluster, **options, **quick(rng)))
    return asserted(*results) | {
        "ab_test.safe": any(result.safe for result in results),
        "ab_test(unpaired)": all(covers(result, gain / (1 + informed)) for result in results),
    }


def wide(rng, count):
    return 5 * normal(rng, count)


def very_skewed(rng, count):
    return 1 - rng.lognormal(-2, 2, count)


def seldom_fail(rng, count):
    return (rng.random(count) < 0.98) - 0.98


def clustered(rng, count):
    return np.repeat(normal(rng, count // 20), 20) + normal(rng, count)


def two_arm_worlds():
    approves, interval = keys("ab_test", "act safe"), ("ab_test(unpaired)",)
    watched = {"looks": 10, "sequential": True}
    no_gain = {
        "30 noisy episodes against 1,000 steady ones": ((wide, normal), (30, 1000), {}),
        "100 skewed episodes against 1,000": ((skewed, skewed), (100, 1000), {}),
        "1,000 normal episodes against 100 skewed ones": ((normal, skewed), (1000, 100), {}),
        "lognormal costs at sigma 2, 300 against 1,000": ((very_skewed,) * 2, (300, 1000), {}),
        "pass rates of 98%, 60 against 2,000": ((seldom_fail,) * 2, (60, 2000), {}),
        "15 clusters of 20 against 40": ((clustered,) * 2, (300, 800), {"cluster_size": 20}),
        "200 against 400, and an informed arm": ((normal,) * 2, (200, 400), {"informed": True}),
        "1% of 100 are disasters, with worst": ((disasters, normal), (100, 400), {"worst": -94}),
        "ten looks at 300 skewed episodes and 900": ((skewed, skewed), (300, 900), watched),
    }
    for name, (draws, counts, options) in no_gain.items():
        observe = partial(two_arms, draws=draws, counts=counts, **options)
        yield World(
            f"two arms, no gain: {name}", observe, (*approves, "ab_test.defer"), (), interval
        )
    # The textbook z-test has 88% power here.
    plain = partial(two_arms, draws=(normal, normal), counts=(200, 600))
    yield World(
        "two arms, 200 and 600, gain 0.26", partial(plain, gain=0.26), (), approves, interval
    )
    yield World(
        "two arms, 200 and 600, gain -0.26", partial(plain, gain=-0.26), (), ("ab_test.defer",)
    )


# Thresholds


@dataclass(frozen=True)
class ByLoad:
    """A benefit that depends on how many beliefs are wrong, plus noise that has mean zero."""

    benefits: tuple[float, ...]
    noise: np.ndarray

    @classmethod
    def drawn(cls, benefits, rng, spread=0.5):
        return cls(benefits, spread * rng.normal(size=(1000, len(benefits))))

    @property
    def beliefs(self):
        return [f"b{p}" for p in range(len(self.benefits) - 1)]

    def play(self, episodes, wrong):
        load = wrong.sum(axis=1)
        return np.take(self.benefits, load) + self.noise[episodes, load]

    def passive(self, episodes):
        return np.zeros(len(episodes))


def benefit_at(accuracy, benefits):
    return stats.binom.pmf(range(len(benefits)), len(benefits) - 1, 1 - accuracy) @ benefits


@cache
def threshold(benefits):
    if benefit_at(0.01, benefits) >= 0:
        return np.nan
    return optimize.brentq(benefit_at, 0.01, 1, (benefits,))


GRID = np.arange(21) / 20
ADDITIVE, CLIFF = tuple(1 - 0.5 * np.arange(7)), (1, 0.8, 0.6, 0.4, 0.2, -150, -150)
NEVER_HURTS, WORTHLESS = tuple(1 - np.arange(7) / 6), (1, 0.3, 0, 0, 0, 0, 0)


def curve(rng, benefits):
    simulator = ByLoad.drawn(benefits, rng)
    return ct.benefit_curve(simulator, GRID, episodes=500, **quick(rng))


def thresholds(rng, benefits):
    swept = curve(rng, benefits)
    found = ct.break_even(swept, **quick(rng))
    probed = ct.threshold_probe(ByLoad.drawn(benefits, rng), episodes=500, **quick(rng))
    # The sweep and the probe take turns to make the claim.
    return asserted([found, probed][rng.integers(2)]) | {
        "benefit_curve": covers(swept.curve.iloc[16], benefit_at(GRID[16], benefits)),
        "break_even": covers(found, threshold(benefits)),
        "threshold_probe": covers(probed, threshold(benefits)),
    }


def two_thresholds(rng, first, second):
    found = ct.break_even(curve(rng, first), versus=curve(rng, second), **quick(rng))
    truth = threshold(first) - threshold(second)
    return asserted(found) | {"break_even(versus)": covers(found, truth)}


@cache
def factorial_population():
    from corrtom.sims.assignment import _factorial

    cells = _factorial.sweeps(episodes=1500, rng=0)
    return cells, _factorial.from_sweeps(cells, Resampling.checked(10, 0.95, 0)).shapley.estimate


def factorial(rng):
    from corrtom.sims.assignment import _factorial

    whole, truth = factorial_population()
    rows, feature = rng.integers(len(whole[0].stakes), size=500), rng.integers(len(truth))
    cells = [replace(cell, stakes=cell.stakes[rows], gains=cell.gains[rows]) for cell in whole]
    found = _factorial.from_sweeps(cells, Resampling.checked(N_RESAMPLES, 0.95, rng)).shapley
    return {"knee_factorial": covers(found.iloc[feature], truth[feature])}


def threshold_worlds():
    hurts, differ = ("break_even.hurts_below",), ("break_even.differ",)
    intervals = ("benefit_curve", "break_even", "threshold_probe")
    crossing = {"errors that add": ADDITIVE, "a cliff at five errors of six": CLIFF}
    for name, benefits in crossing.items():
        yield World(name, partial(thresholds, benefits=benefits), (), hurts, intervals)
    harmless = {"acting never hurts": NEVER_HURTS, "two errors make acting worthless": WORTHLESS}
    for name, benefits in harmless.items():
        yield World(name, partial(thresholds, benefits=benefits), hurts)
    versus = ("break_even(versus)",)
    for name, benefits in crossing.items():
        observe = partial(two_thresholds, first=benefits, second=benefits)
        yield World(f"two curves with {name}", observe, differ, (), versus)
    steeper = partial(two_thresholds, first=tuple(1 - 0.7 * np.arange(7)), second=ADDITIVE)
    yield World("two curves, one with errors 40% dearer", steeper, (), differ, versus)
    yield World(
        "500 of 1,500 episodes of task assignment", factorial, intervals=("knee_factorial",)
    )


WORLDS = [
    *module_worlds(),
    *gate_worlds(),
    *hard_worlds(),
    *deployment_worlds(),
    *two_arm_worlds(),
    *threshold_worlds(),
]
