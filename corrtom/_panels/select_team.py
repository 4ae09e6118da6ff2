"""Choosing a team, and saying honestly how good the choice is."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, UnsupportedTable
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, quoted
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.halves import Halves, HeldOut
from corrtom._panels.pools import Candidates, Pool, joined, pool_for, team_failures
from corrtom._panels.roster import Roster, checked_prices, member_positions
from corrtom._panels.search import Search
from corrtom._panels.team_selection import LARGEST_TEAM, TeamSelection
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._votes.plurality import check_can_vote
from corrtom._votes.rules import Rule

# A greedy search pays for each halving, so it makes few where one of its steps is this much work.
_SLOW_STEP = 3e6
# Calibrated, so that intervals cover a leader's own failure.
_REAL_OPTIMISM = 0.5
_STABILITY_BLOCKS, _MOST_STABILITY_RESAMPLES = 256, 10_000


def select_team(
    errors: Any,
    *,
    fails: int | str,
    n: int = 3,
    among: str | None = None,
    prices: Mapping[Any, float] | None = None,
    budget: float | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    repeats: bool = False,
    keep: Sequence[Any] = (),
) -> TeamSelection:
    """The `n` readers or models that fail least.

    `team` is the best on the labelled targets that all candidates answered, which flatter it. So
    the choice is also made on random halves of the clusters and scored on the other halves, beside
    rival ways to choose. A team is scored on every target that its own members answered, labelled
    or not, as with unlabelled="use".

    Parameters
    ----------
    fails
        What the use cannot survive: the "vote" wrong (the commonest answer; a tie is a fair draw),
        "all" wrong, "any" wrong, a "majority" wrong, or at least k.
    among
        "readers", or "models" with one random sample of each. By default readers, if they have
        names and `repeats` is off.
    prices, budget
        Each candidate's price, and the most that the team, or the best single one, may cost. A
        reader may be priced by its model.
    repeats
        Whether a model may sit more than once, each time with a different sample.
    keep
        Members already chosen. They count toward `n` and the budget.

    Returns
    -------
    TeamSelection
        `team`, its `in_sample` failure, and the held-out `estimate` of a team so chosen. `better`
        is "team", "single" or "undecided". `tidy` has a row for each rival: its `team`, `price` and
        `in_sample` failure, the held-out `failure` of choosing that way, and ours less that. With
        `keep`, `additions` says what each candidate adds. `n_dropped` counts the labelled targets
        that some candidate did not answer, or answered too few times for `repeats`.

    Examples
    --------
    >>> import corrtom as ct
    >>> digits = ct.datasets.load_example("digits")
    >>> ct.select_team(digits, fails="all", n=2, among="models", rng=0).team
    ('neighbours', 'tree')
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    rule = Rule.checked(checks.whole_number("n", n, 1, LARGEST_TEAM), fails, may_vote=True)
    if rule.is_vote:
        check_can_vote(table)
    roster = _roster(table, among, repeats, n)
    halves = Halves.of(roster, "select_team", settings.rng)
    _check_seats(halves.candidates, n, repeats)
    kept = np.argsort(roster.order)[_kept(roster, keep, n)]
    price = np.zeros(len(roster)) if prices is None else checked_prices(roster, prices)
    if prices is None and budget is not None:
        raise InputError("budget= needs prices=, a price for each candidate.")
    pool = pool_for(halves.candidates, rule, halves.starts)
    search = _within_budget(Search(pool, kept, price[roster.order], math.inf), budget)
    if not search.is_exact and pool.work(len(roster), n) > _SLOW_STEP:
        halves = halves.few()
    return _selection(search, halves, rule, prices is not None, settings)


def _roster(table: ErrorTable, among: str | None, repeats: bool, n: int) -> Roster:
    if among is not None:
        checks.one_of("among", among, ("readers", "models"))
    if repeats and among == "readers":
        raise InputError("repeats=True needs among='models': a reader has one answer to a target.")
    return Roster.of(table, "select_team", "models" if repeats else among, n if repeats else 1)


def _check_seats(candidates: Candidates, n: int, repeats: bool) -> None:
    if n > (n_seats := int(candidates.seats.sum())):
        remedy = " With repeats=True a model may sit twice." * (
            candidates.has_samples and not repeats
        )
        raise UnsupportedTable(
            f"A team of n={n} needs as many {'samples' if repeats else 'candidates'}, and there "
            f"are {n_seats}.{remedy}"
        )


def _kept(roster: Roster, keep: Any, n: int) -> IntArray:
    if keep is None or (isinstance(keep, Sized) and not len(keep)):
        return np.empty(0, dtype=int)
    kept = np.array(member_positions(roster.labels, keep, "keep", repeats=True))
    if len(kept) > n:
        raise InputError(
            f"keep names {len(kept)} members, and n={n} is the size of the whole team. To add "
            f"one, pass n={len(kept) + 1}."
        )
    n_taken = np.bincount(kept, minlength=len(roster))
    for member in np.flatnonzero(n_taken > roster.seats):
        raise InputError(
            f"keep names {quoted(roster.labels[member])} {n_taken[member]} times, and it has "
            f"{counted(roster.seats[member], 'seat')}. With repeats=True a model has one for each sample."
        )
    return kept


def _within_budget(search: Search, budget: Any) -> Search:
    if budget is None:
        return search
    # Prices such as 0.1 and 0.2 must fit a budget of 0.3.
    limit = checks.finite_number("budget", budget, 0) * (1 + 1e-12)
    if (least := search.prices[search.most_accurate(search.prices)].sum()) > limit:
        raise InputError(
            f"No team of {search.pool.rule.n} meets the budget of {budget:g}: the cheapest costs "
            f"{least:g}. frontier lists what each price can buy."
        )
    return replace(search, budget=limit)


def _selection(
    search: Search, halves: Halves, rule: Rule, is_priced: bool, settings: Resampling
) -> TeamSelection:
    roster, estimator = halves.roster, halves.roster.estimator
    found, rivals = search.best(halves.seen), _rival_choices(search, halves)
    choices = [found.teams, *rivals.values()]
    failures = partial(_failures, halves, search.pool)
    held_out = np.array([halves.held_out(teams, failures) for teams in choices])
    # Each way of choosing, and then ours less each rival's.
    values = np.concatenate([held_out, held_out[0] - held_out[1:]])
    limits = halves.intervals(values, np.arange(len(values)) >= len(choices), settings)
    single, gaps = len(choices) - 1, slice(len(choices), None)

    named = [teams[0] for teams in choices]
    losses = np.array([failures(team) for team in named])
    in_sample = estimator.rate(losses.T)
    names = [roster.names(np.sort(roster.order[team])) for team in named]
    price = [float(search.prices[team].sum()) if is_priced else math.nan for team in named]
    comparisons = {
        "term": list(rivals),
        "team": names[1:],
        "failure": limits.estimate[1 : len(choices)],
        "estimate": limits.estimate[gaps],
        "conf_low": limits.low[gaps],
        "conf_high": limits.high[gaps],
        "in_sample": in_sample[1:],
        "price": price[1:],
    }
    notes = (*halves.notes(), *roster.gap_notes(losses[0], in_sample[0], "The team"))
    return TeamSelection(
        estimate=float(limits.estimate[0]),
        conf_low=_lower_limit(limits, 0, in_sample),
        conf_high=float(limits.high[0]),
        team=names[0],
        in_sample=float(in_sample[0]),
        stability=_stability(search.pool, halves.clusters, found.rivals, settings),
        comparisons=pd.DataFrame(comparisons),
        better="team" if limits.high[-1] < 0 else "single" if limits.low[-1] > 0 else "undecided",
        additions=_additions(search, halves, settings),
        single_low=_lower_limit(limits, single, in_sample),
        single_high=float(limits.high[single]),
        **_overlap(losses[[0, -1], : estimator.table.n_targets], halves.candidates),
        n=rule.n,
        fails=rule.fails,
        price=price[0],
        exact=search.is_exact,
        n_candidates=len(roster),
        **halves.fields(),
        **settings.fields(),
        notes=(*notes, *_majority_notes(rule, roster), *limits.notes, *estimator_notes(estimator)),
        _standard_error=float(limits.standard_error[-1]),
        _noun=roster.noun,
    )


def _failures(halves: Halves, pool: Pool, team: IntArray) -> FloatArray:
    """By case, for a team of the pool's candidates."""
    return halves.losses(team, partial(team_failures, rule=pool.rule))


def _lower_limit(held_out: HeldOut, place: int, in_sample: FloatArray) -> float:
    """All the data can find a leader that half of them miss, so part of its optimism may be real."""
    optimism = max(held_out.estimate[place] - in_sample[place], 0)
    return float(max(held_out.low[place] - _REAL_OPTIMISM * optimism, 0))


def _majority_notes(rule: Rule, roster: Roster) -> tuple[str, ...]:
    if rule.fails != "majority" or rule.n < 3 or not roster.has_many_labels:
        return ()
    return (
        "With more than two labels, or blanks, a vote can be right when most are not: try fails='vote'.",
    )


def _rival_choices(search: Search, halves: Halves) -> dict[str, IntArray]:
    """Simpler ways to choose, each with a team for every row of `seen`."""
    accurate = np.array([search.most_accurate(each) for each in search.alone(halves.seen)])
    single = {"best single": halves.best_single(search.prices <= search.budget)[:, None]}
    if not (n_kept := len(search.kept)):
        return {f"{search.n_open} most accurate": accurate} | single
    if not search.n_open:
        return single
    return {
        f"kept and {search.n_open} most accurate": accurate,
        "kept alone": accurate[:, :n_kept],
    } | single


def _additions(search: Search, halves: Halves, settings: Resampling) -> pd.DataFrame:
    """The kept members' failure with each candidate, and its change; the best first."""
    roster, newcomers = halves.roster, np.flatnonzero(search.free_seats(search.kept) > 0)
    if not search.kept.size or not newcomers.size:
        return pd.DataFrame(columns=["candidate", "failure", "estimate", "conf_low", "conf_high"])
    newcomers = newcomers[np.argsort(roster.order[newcomers])]
    teams = [search.kept, *joined(search.kept[None], newcomers)]
    failures = np.array([_failures(halves, search.pool, team) for team in teams])
    limits = halves.intervals((failures[1:] - failures[0])[:, None], newcomers >= 0, settings)
    rows = {
        "candidate": list(roster.names(roster.order[newcomers])),
        "failure": roster.estimator.rate(failures[1:].T),
        "estimate": limits.estimate,
        "conf_low": limits.low,
        "conf_high": limits.high,
    }
    return pd.DataFrame(rows).sort_values("estimate", kind="stable", ignore_index=True)


def _overlap(losses: FloatArray, candidates: Candidates) -> dict[str, Any]:
    """From the team's losses and the single one's, on the labelled targets."""
    team, single = losses[:, ~np.isnan(losses).any(axis=0)]
    repeated = math.nan if candidates.has_samples else float(team @ single)
    return {
        "n_repeated": repeated,
        "n_mended": float(single.sum()) - repeated,
        "n_added": float(team.sum()) - repeated,
    }


def _stability(pool: Pool, clusters: IntArray, rivals: IntArray, settings: Resampling) -> float:
    """The share of resamples in which the first team fails least; ties are shared."""
    n_blocks = min(clusters[-1] + 1, _STABILITY_BLOCKS)
    starts = np.flatnonzero(np.diff(clusters * n_blocks // (clusters[-1] + 1), prepend=-1))
    failures = map(pool.failures, pool.batches(rivals))
    totals = np.vstack(
        [np.add.reduceat(pool.weighted(batch), starts, axis=1) for batch in failures]
    )
    n_resamples = min(settings.n_resamples, _MOST_STABILITY_RESAMPLES)
    counts = settings.rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), n_resamples)
    resampled = counts.astype(float) @ totals.T
    is_best = resampled <= resampled.min(axis=1, keepdims=True) + 1e-9
    return float(np.mean(is_best[:, 0] / is_best.sum(axis=1)))
