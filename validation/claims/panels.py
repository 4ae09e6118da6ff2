"""Tables for `select_team`, `frontier` and the report's panel are drawn from large populations, so
the very team and reader that a result names have a known failure. Intervals must cover that, and in a
false world a claim counts when it is asserted and untrue of the names it gives. `belief_knee.pays` is
asserted if the result says that acting pays at a given worth, and `targets_needed.enough` if it
says that a given number of targets will do; where that is false, their power is 60% or less."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct
from corrtom._core.results import meaning
from validation.claims import World, covers, key_of
from validation.claims._panel_populations import TEN_EQUAL, Digits, Population, spread

CLAIMS = {
    "select_team.team": "The team clearly fails less than the best single reader.",
    "select_team.single": "The team clearly fails more than the best single reader.",
    "frontier.better": "This rule clearly errs less than the best single reader.",
    "frontier.cheaper": "This cheaper rule errs at most a point more than the best single reader.",
    "team_value.act": "Acting on the team's vote is clearly better than deferring.",
    "team_value.defer": "Acting on the team's vote is clearly worse than deferring.",
    "belief_knee.pays": "Above this worth of a case caught, acting clearly pays.",
    "targets_needed.enough": "So many targets will show the difference four times in five.",
}
TEAM, SINGLE = ("select_team.team",), ("select_team.single",)
ADVICE = ("frontier.better", "frontier.cheaper")
ACT, DEFER = ("team_value.act",), ("team_value.defer",)
PAYS, ENOUGH = ("belief_knee.pays",), ("targets_needed.enough",)
PARTS = ("best_single", "single_alone", "most_accurate")
# The "point" of frontier.cheaper.
NEARLY_AS_GOOD = 0.01
QUICK = {"n_resamples": 600}


def claims(sentences, holds, true):
    """Where a claim is meant to be true, whether it is rightly asserted; elsewhere, wrongly."""
    said = set(map(key_of, sentences))
    return {key: key in said and is_true == (key in true) for key, is_true in holds.items()}


# select_team


def panel(population, true, rng):
    table = population.table(rng)
    chosen = ct.select_team(table, fails="vote", repeats=not table.readers, **QUICK, rng=rng)
    own = population.failure(chosen.team)
    accurate, single = ct.tidy(chosen).itertuples()
    gap = own - population.failure(single.team)
    holds = dict.fromkeys(TEAM, gap < 0) | dict.fromkeys(SINGLE, gap > 0)
    return claims([meaning(chosen)], holds, true) | {
        "select_team": covers(chosen, own),
        "select_team.best_single": covers(single, gap),
        "select_team.single_alone": chosen.single_low <= own - gap <= chosen.single_high,
        "select_team.most_accurate": covers(accurate, own - population.failure(accurate.team)),
    }


def panel_world(name, population, true=()):
    false = tuple(key for key in TEAM + SINGLE if key not in true)
    intervals = ("select_team", *(f"select_team.{part}" for part in PARTS))
    return World(f"panel: {name}", partial(panel, population, true), false, true, intervals)


def kept(population, rng):
    chosen = ct.select_team(population.table(rng), fails="vote", keep=[0, 1], **QUICK, rng=rng)
    pair, added = population.failure((0, 1)), chosen.additions.set_index("candidate").loc[2]
    return {
        "select_team.kept_alone": covers(
            ct.tidy(chosen).iloc[1], population.failure(chosen.team) - pair
        ),
        "select_team.additions": covers(added, population.failure((0, 1, 2)) - pair),
    }


# frontier


def priced(population, prices, true, rng):
    result = ct.frontier(population.table(rng), prices=dict(enumerate(prices)), **QUICK, rng=rng)
    rows = ct.tidy(result)
    failures = np.array([population.failure(row.team, row.kind) for row in rows.itertuples()])
    gaps = failures - population.failure((result.single,))
    advised, any_row = rows.rule.tolist().index(result.rule), rng.integers(len(rows))
    bound = min(result._gap_high, NEARLY_AS_GOOD)
    holds = {"frontier.better": gaps[advised] < 0, "frontier.cheaper": gaps[advised] <= bound}
    return claims([meaning(result)], holds, true) | {
        "frontier": covers(result, failures[advised]),
        "frontier.any_row": covers(rows.iloc[any_row], failures[any_row]),
        "frontier.last_row": covers(rows.iloc[-1], failures[-1]),
    }


def frontier_world(name, population, prices, true=()):
    false = tuple(key for key in ADVICE if key not in true)
    intervals = ("frontier", "frontier.any_row", "frontier.last_row")
    return World(
        f"frontier: {name}", partial(priced, population, prices, true), false, true, intervals
    )


# team_value


def valued(result, break_even):
    """For teams that always decide, where a deferral costs 1."""
    key = key_of(meaning(result))
    assert key == {"act": ACT[0], "defer": DEFER[0]}.get(result.verdict)
    return {
        "team_value.act": key in ACT,
        "team_value.defer": key in DEFER,
        "team_value": covers(result, 1 - break_even),
        "team_value.break_even": result.break_even_low <= break_even <= result.break_even_high,
    }


def rare_class(rng):
    """One case in 300 is of a class that every reader misses, at a cost of 360."""
    truth = rng.choice(3, 300, p=[149.5 / 300, 149.5 / 300, 1 / 300])
    answers = np.tile(truth[:, None] % 2, 3)
    costs = pd.DataFrame([[0, 2, 2], [2, 0, 2], [360, 360, 0]])
    table = ct.from_wide(answers, values="answer", truth=truth)
    return valued(ct.team_value(table, team=[0, 1, 2], costs=costs, defer_cost=1, rng=rng), 1.2)


def trio(cluster_rates, mean_rate, sizes, cost, rng):
    """Three independent readers in each cluster, whose rate is drawn by `cluster_rates`."""
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    wrong = rng.random((len(clusters), 3)) < cluster_rates(rng, len(sizes))[clusters, None]
    table = ct.from_wide(wrong, values="error", cluster=clusters)
    result = ct.team_value(table, team=[0, 1, 2], costs=cost, defer_cost=1, rng=rng)
    return valued(result, cost * mean_rate)


def value_world(name, rates, shares, sizes, break_even, **roles):
    """Clusters have these readers' error rates in these shares. The cost gives this break-even."""
    rates = np.array(rates)
    vote_rate = np.dot(shares, 3 * rates**2 - 2 * rates**3)

    def draw(rng, count):
        return rng.choice(rates, count, p=shares)

    observe = partial(trio, draw, vote_rate, sizes, break_even / vote_rate)
    return World(f"value: {name}", observe, intervals=VALUE_INTERVALS, **roles)


VALUE_INTERVALS = ("team_value", "team_value.break_even")
UNEQUAL_CLUSTERS = np.geomspace(2, 60, 40).astype(int)


# belief_knee


def knee(n_clusters, size, base_rate, reruns, worth, rng):
    """Half the clusters draw false alarms, and their targets are rerun so many times."""
    clusters = np.repeat(np.arange(n_clusters), size)
    is_hard = (rng.random(n_clusters) < 0.5)[clusters]
    truth = rng.random(len(clusters)) < base_rate
    flag_rate = np.where(truth, 0.4, np.where(is_hard, 0.18, 0.02))
    answers = 1.0 * (rng.random((len(truth), max(reruns))) < flag_rate[:, None])
    answers[np.arange(max(reruns)) >= np.where(is_hard, *reruns)[:, None]] = np.nan
    table = ct.from_wide(answers, values="answer", truth=1 * truth, cluster=clusters)
    result = ct.belief_knee(table, passive=0, rng=rng)
    ratio = (1 - base_rate) * 0.1 / (base_rate * 0.4)
    return {
        "belief_knee.pays": key_of(meaning(result)) in PAYS and result.conf_high < worth * ratio,
        "belief_knee": covers(result, ratio),
    }


def knee_world(name, *setting, **roles):
    return World(f"knee: {name}", partial(knee, *setting), intervals=("belief_knee",), **roles)


# targets_needed


def planned(n_clusters, size, differ, power, rng):
    """Two readers differ on a share of the clusters, and on all the targets of each."""
    difference = differ / 4
    shares = [(differ + difference) / 2, (differ - difference) / 2, 1 - differ]
    clusters = np.repeat(np.arange(n_clusters), size)
    outcome = rng.choice(3, n_clusters, p=shares)[clusters, None]
    a, b = (ct.from_wide(outcome == side, values="error", cluster=clusters) for side in (0, 1))
    pilot = ct.compare(a, b, ct.joint_failure, n=1, **QUICK, rng=rng)
    needed = ct.targets_needed(pilot, difference=difference)
    with_power = size * (differ - difference**2) * ((1.96 + special.ndtri(power)) / difference) ** 2
    return {
        "targets_needed.enough": key_of(meaning(needed)) in ENOUGH and needed.estimate <= with_power
    }


WORLDS = [
    panel_world("ten equal readers, whose vote saves 6.5 points", TEN_EQUAL, TEAM),
    panel_world("one reader far ahead", Population((-3, *[-0.8] * 7), 1.5, 500), SINGLE),
    panel_world("one of 15 is as good as any trio", Population((-1.7, *[-1.2] * 14), 1.5, 300)),
    panel_world("three of 20 lead", Population((*[-1.7] * 3, *[-1.1] * 17), 1.5, 300)),
    panel_world("near-copies, one a little better", Population((-2.4, *[-2] * 14), 4, 500)),
    panel_world("one of 40 leads, on 150 targets", Population((-1.7, *[-1] * 39), 2, 150)),
    panel_world("ten readers at chance", Population((0,) * 10, 1, 300)),
    panel_world("digits, 600 targets", Digits((), 0, 600, n_labels=10)),
    panel_world(
        "eight labels, most readers wrong", Population((0, *[0.3] * 7), 1, 400, n_labels=8)
    ),
    panel_world(
        "30 clusters that suit different readers",
        Population((-1.9, *[-1.2] * 7), 1.5, 600, cluster_size=20, cluster_spread=1),
    ),
    panel_world(
        "four models' samples", Population(spread(-1.2, -0.8, 4), 3, 200, n_labels=4, samples=3)
    ),
    World(
        "panel: two members kept",
        partial(kept, Population(spread(-2.5, -1.5, 8), 1.5, 200, n_labels=4)),
        intervals=("select_team.kept_alone", "select_team.additions"),
    ),
    panel_world(
        "six graded readers, three labels, 120 targets",
        Population(spread(-2, -0.7, 6), 2, 120, n_labels=3),
    ),
    panel_world(
        "two of 12 lead, in 50 clusters of 5",
        Population((-2.3, -2.3, *[-1.6] * 10), 1.2, 250, cluster_size=5, cluster_spread=0.5),
    ),
    World(
        "panel: two poor members kept, three labels",
        partial(kept, Population(spread(-0.6, -1.8, 6), 1, 350, n_labels=3)),
        intervals=("select_team.kept_alone", "select_team.additions"),
    ),
    frontier_world(
        "price says nothing of accuracy, 250 targets",
        Population((-1.3, -1.9, -1.1, -1.7, -1.5), 2, 250, n_labels=3),
        (1, 2, 4, 8, 16),
    ),
    frontier_world(
        "two dear readers lead, 150 targets",
        Population((*[-1.2] * 5, -1.9, -1.9), 1.5, 150),
        (1, 1, 2, 2, 3, 12, 15),
    ),
    frontier_world(
        "equal readers gain from a cascade",
        Population((-1.6,) * 6, 0.7, 800),
        range(1, 7),
        ADVICE[:1],
    ),
    frontier_world(
        "a dear reader is seldom needed",
        Population((-3.5, -3.5, -4.2), 0.5, 3000),
        (1, 1, 30),
        ADVICE[:1],
    ),
    frontier_world(
        "a cheap near-copy, 0.3 points worse",
        Population((-29.6, -30, -30, -30), 30, 6000),
        (1, 8, 9, 10),
        ADVICE[1:],
    ),
    frontier_world(
        "a cheap near-copy, 1.1 points worse",
        Population((-28.6, -30, -30, -30), 30, 2000),
        (1, 8, 9, 10),
    ),
    frontier_world("readers at chance", Population((0,) * 8, 1, 300), range(1, 9)),
    frontier_world(
        "the dear reader leads a little", Population((*[-2] * 7, -2.45), 4, 600), (*[1] * 7, 10)
    ),
    frontier_world(
        "price buys accuracy, in 40 clusters",
        Population(spread(-1, -2.2, 6), 2.5, 400, n_labels=4, cluster_size=10, cluster_spread=0.7),
        np.geomspace(1, 30, 6),
    ),
    World(
        "value: the costliest class is too rare to be sampled", rare_class, ACT, (), VALUE_INTERVALS
    ),
    value_world("4% of 30 clusters are bad", [0.01, 1], [0.96, 0.04], [20] * 30, 1.2, false=ACT),
    value_world(
        "a mistake in 100 just undoes the gain",
        [0, 1],
        [0.99, 0.01],
        [1] * 300,
        1,
        false=ACT + DEFER,
    ),
    value_world(
        "unequal clusters, at break-even",
        [0.1, 0.5],
        [0.7, 0.3],
        UNEQUAL_CLUSTERS,
        1,
        false=ACT + DEFER,
    ),
    value_world("independent cases, at break-even", [0.2], [1], [1] * 500, 1, false=ACT + DEFER),
    value_world("mistakes cost half of deferring", [0.2], [1], [1] * 500, 0.5, true=ACT),
    value_world("the same, in 60 clusters", [0.15, 0.3], [0.5, 0.5], [10] * 60, 0.5, true=ACT),
    value_world("mistakes cost twice as much as deferring", [0.2], [1], [1] * 500, 2, true=DEFER),
    knee_world("about five catches, at break-even", 300, 1, 0.04, (1, 1), 1, false=PAYS),
    knee_world("25 clusters, at break-even", 25, 20, 0.2, (1, 1), 1, false=PAYS),
    knee_world("easy targets are rerun more, at break-even", 400, 1, 0.2, (1, 5), 1, false=PAYS),
    knee_world("a catch is worth twice the break-even", 1000, 1, 0.2, (1, 1), 2, true=PAYS),
    World("planning: readers seldom differ", partial(planned, 300, 1, 0.08, 0.6), ENOUGH),
    World("planning: 60 clusters", partial(planned, 60, 10, 0.4, 0.6), ENOUGH),
    World("planning: a number with 95% power", partial(planned, 300, 1, 0.3, 0.95), true=ENOUGH),
]
