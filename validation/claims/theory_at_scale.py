"""The checks of the theorems on error tables, on rounded benefits and on sparse ones. `thm1_check`
sees a ring of triples, whose gap has a closed form. Independent errors are the edge of association,
where its test is likeliest to reject wrongly.
"""

from functools import partial

import numpy as np

import corrtom as ct
from validation.claims import World, covers
from validation.claims import _difficulty as laws
from validation.claims.theory import (
    ACT,
    BOUNDS,
    CERTIFIABLE,
    DEFER,
    NEITHER,
    NOT_CERTIFIABLE,
    OWN,
    RANGE,
    REVERSED,
    SUB,
    patterns,
    truth_of,
    verdicts,
)

NOT_ASSOCIATED, OPPOSED = "thm1_check.not_associated", "thm1_check.opposed"
GAP = "thm1_check"
CLAIMS = {
    NOT_ASSOCIATED: "This table's errors are not associated.",
    OPPOSED: "These two readers' errors avoid each other.",
}


def ring(n_beliefs, size=3):
    return (np.arange(n_beliefs)[:, None] + np.arange(size)) % n_beliefs


# thm1_check on tables


def observe_thm1(benefit, errors, gap, rng):
    result = ct.thm1_check(benefit, errors, n_resamples=1000, rng=rng)
    return {
        NOT_ASSOCIATED: result.associated is False,
        OPPOSED: bool(result.opposed),
        REVERSED: result.conclusion_holds is False,
        GAP: covers(result, gap),
    }


def on_a_ring(errors, fails, cluster, more_lost, rng):
    """`more_lost` is how much more often the average unit is lost than under independence."""
    count = errors.shape[1]
    benefit = ct.unit_benefit(ring(count), fails=fails, weights=3 / count)
    table = ct.from_wide(errors, values="error", cluster=cluster)
    return observe_thm1(benefit, table, -3 * more_lost, rng)


def excess(law, size, fails):
    return law.failure(size, fails) - laws.only(law.rates.mean()).failure(size, fails)


def shared_difficulty(law, n_targets, n_beliefs, rng, *, fails="all", cluster=None):
    difficulty = law.draw(rng, n_targets, cluster, shared=1)
    errors = rng.random((n_targets, n_beliefs)) < difficulty[:, None]
    return on_a_ring(errors, fails, cluster, excess(law, 3, fails), rng)


def unequal_rates(n_targets, n_beliefs, rng):
    errors = rng.random((n_targets, n_beliefs)) < np.geomspace(0.02, 0.6, n_beliefs)
    return on_a_ring(errors, "any", None, 0, rng)


def own_weak_spots(cluster, rng):
    """Each reader is weak on clusters of its own, so the readers are independent."""
    rates = rng.beta(0.5, 1, (cluster.max() + 1, 4))[cluster]
    return on_a_ring(rng.random(rates.shape) < rates, "all", cluster, 0, rng)


def one_pair_apart(n_targets, n_beliefs, rng, *, copies=1):
    """Every rate is 0.3. The first two beliefs have a correlation of -1/3."""
    rate, both = 0.3, 0.02
    draws = rng.random((n_targets, n_beliefs))
    draws[:, 1] = (draws[:, 0] - rate + both) % 1
    errors, cluster = (x.repeat(copies, axis=0) for x in (draws < rate, np.arange(n_targets)))
    return on_a_ring(errors, "all", cluster, 2 / n_beliefs * rate * (both - rate**2), rng)


def taking_turns(rng):
    """One or two of six beliefs are wrong, so no triple ever is."""
    errors = rng.permuted(np.arange(6) < rng.integers(1, 3, (200, 1)), axis=1)
    return on_a_ring(errors, "all", None, -(0.25**3), rng)


def samples(law, rng):
    """Counts of 8 samples, in a task that is lost if any is wrong."""
    table = ct.from_counts(rng.binomial(8, law.draw(rng, 200)), 8)
    return observe_thm1(ct.count_benefit([1] + [-1] * 8), table, -2 * excess(law, 8, "any"), rng)


# benefit_bounds on a sparse task


def teams_of_three(law, loss, order, rng, *, cluster=None):
    """Ten teams with no member in common, so that the range is that of one."""
    benefit = ct.unit_benefit(ring(30)[::3], fails="all", weights=loss / 10)
    errors = rng.random((500, 30)) < law.draw(rng, 500, cluster, shared=1)[:, None]
    table = ct.from_wide(errors, values="error", cluster=cluster)
    result = ct.benefit_bounds(benefit, table, order, n_resamples=500, rng=rng)
    own, least, most = truth_of((1,) * 7 + (1 - loss,), tuple(law.rates), 3, order, False)
    holds_range = result.lower <= least + 1e-9 and most - 1e-9 <= result.upper
    return verdicts(result) | {OWN: covers(result, own), RANGE: holds_range}


# Rounded and sparse benefits


def certifiable(benefit, tolerance):
    result = ct.thm2_check(benefit, 2, accuracies=[], tolerance=tolerance)
    return {CERTIFIABLE: result.certifiable, NOT_CERTIFIABLE: not result.certifiable}


def six_decimals(triple, rng):
    """Pairs that compound, and perhaps a triple that overlaps."""
    pairs = ct.unit_benefit(ring(6, 2), fails="all", weights=rng.uniform(0.2, 0.9, 6))
    benefit = (pairs + triple * patterns(6)[:, ::2].all(axis=1)).round(6)
    kind = f"modularity.{ct.modularity(benefit, tolerance=5e-7).kind}"
    return certifiable(benefit, 5e-7) | {SUB: kind == SUB, NEITHER: kind == NEITHER}


def rounded_curves(rng):
    losses = (rng.uniform(0.1, 0.2, (30, 1)) * np.linspace(0, 1, 5) ** 2).round(6)
    return certifiable(ct.unit_benefit(ring(30, 4), loss=losses), 30 * 5e-7)


def many_small_triples(rng):
    """Each is within the tolerance, and their sum is not."""
    weights = rng.uniform(0.05, 0.08, 30)
    return certifiable(ct.unit_benefit(ring(30), fails="all", weights=weights), 0.01)


def one_long_term(rng):
    return certifiable(ct.as_benefit({(): 1, tuple(range(rng.integers(10, 40))): -2}, 40), 1e-4)


def associated(name, observe, **options):
    false = (NOT_ASSOCIATED, OPPOSED, REVERSED)
    return World(name, observe, false=false, intervals=(GAP,), **options)


THIRTY = np.arange(300) // 10
BAD_DAYS = laws.only(*[0.1] * 24, 0.9)
IS_CERTIFIABLE = {"true": (CERTIFIABLE,), "false": (NOT_CERTIFIABLE,), "runs": 50}
IS_NOT = {"true": (NOT_CERTIFIABLE,), "false": (CERTIFIABLE,), "runs": 50}
WORLDS = [
    associated(
        "a table of 4 independent beliefs, 200 episodes",
        partial(shared_difficulty, laws.only(0.3), 200, 4),
        runs=1000,
    ),
    associated(
        "a table of 4 independent beliefs, 5,000 episodes",
        partial(shared_difficulty, laws.only(0.3), 5000, 4),
        runs=1000,
    ),
    associated(
        "a table of 6 independent beliefs that rarely err, 150 episodes",
        partial(shared_difficulty, laws.only(0.03), 150, 6, fails="any"),
    ),
    associated(
        "a table of 30 independent beliefs at unequal rates, 300 episodes",
        partial(unequal_rates, 300, 30),
    ),
    associated(
        "a table of independent beliefs, 40 unequal clusters",
        partial(own_weak_spots, laws.unequal_clusters()),
    ),
    associated(
        "a table of independent beliefs, 12 clusters of 40",
        partial(own_weak_spots, np.arange(480) // 40),
    ),
    associated(
        "a table with shared difficulty, 50 episodes", partial(shared_difficulty, laws.BETA, 50, 5)
    ),
    associated(
        "a table with difficulty shared within 30 clusters",
        partial(shared_difficulty, laws.BETA, 300, 5, fails="any", cluster=THIRTY),
    ),
    associated(
        "a table of 30 clusters, 4% of them bad for every belief",
        partial(shared_difficulty, BAD_DAYS, 300, 5, cluster=THIRTY),
    ),
    associated(
        "a table of counts of independent samples", partial(samples, laws.only(0.2)), runs=1000
    ),
    associated("a table of counts with shared difficulty", partial(samples, laws.RARELY_HARD)),
    World(
        "a table with one opposed pair among 4, 200 episodes",
        partial(one_pair_apart, 200, 4),
        true=(NOT_ASSOCIATED, OPPOSED),
        intervals=(GAP,),
    ),
    World(
        "a table with one opposed pair among 30, 300 episodes",
        partial(one_pair_apart, 300, 30),
        true=(NOT_ASSOCIATED, OPPOSED),
        intervals=(GAP,),
    ),
    World(
        "a table with one opposed pair among 4, 200 clusters of 5 copies",
        partial(one_pair_apart, 200, 4, copies=5),
        true=(NOT_ASSOCIATED, OPPOSED),
        intervals=(GAP,),
    ),
    World(
        "a table of 6 beliefs that take turns to err, 200 episodes",
        taking_turns,
        true=(NOT_ASSOCIATED,),
        intervals=(GAP,),
    ),
    World(
        "ten teams of three, the worst module worth -0.02",
        partial(teams_of_three, laws.only(0.3), 3.4, 1),
        false=(ACT, DEFER),
        intervals=BOUNDS,
        runs=200,
    ),
    World(
        "ten teams of three with few errors, 100 clusters",
        partial(teams_of_three, laws.only(0.05, 0.15), 2, 2, cluster=np.arange(500) // 5),
        true=(ACT,),
        false=(DEFER,),
        intervals=BOUNDS,
        runs=200,
    ),
    World(
        "degree 2 to six decimals, with that tolerance",
        partial(six_decimals, 0),
        true=(CERTIFIABLE, SUB),
        false=(NOT_CERTIFIABLE, NEITHER),
    ),
    World(
        "a triple of 20 times the tolerance",
        partial(six_decimals, 1e-5),
        true=(NOT_CERTIFIABLE, NEITHER),
        false=(CERTIFIABLE, SUB),
        runs=200,
    ),
    World("30 rounded curves of degree 2", rounded_curves, **IS_CERTIFIABLE),
    World("30 triples, each within the tolerance", many_small_triples, **IS_NOT),
    World("one long term, with a tolerance", one_long_term, **IS_NOT),
]
