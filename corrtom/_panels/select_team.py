"""Choosing a team, and saying honestly how good the choice is."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, UnsupportedTable
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, quoted
from corrtom._intervals.resampling import Resampling
from corrtom._panels.candidates import Candidates, checked_prices, default_among, member_positions
from corrtom._panels.halves import Halves, HeldOut
from corrtom._panels.pools import Pool, joined, pool_for
from corrtom._panels.search import Search
from corrtom._panels.team_selection import LARGEST_TEAM, TeamSelection
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._votes.plurality import check_has_answers
from corrtom._votes.rules import Rule

# A greedy search pays for each halving, so it makes few where one of its steps is this much work.
_SLOW_STEP = 3e6
# Calibrated, so that intervals cover a leader's own failure.
_REAL_FLATTERY = 0.5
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
    """The `n` readers or models that fail least, on the targets that all candidates answered.

    `team` is the best on all those targets, which flatter it. So the choice is also made on random
    halves of the clusters and scored on the other halves, beside rival ways to choose.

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
        check_has_answers(table)
    candidates = _candidates(table, among, repeats, n, settings.rng)
    kept = _kept(candidates, keep, n)
    price = (
        np.zeros(len(candidates)) if prices is None else checked_prices(table, candidates, prices)
    )
    if prices is None and budget is not None:
        raise InputError("budget= needs prices=, a price for each candidate.")
    halves = Halves.of(candidates.clusters, settings.rng)
    pool = pool_for(candidates, rule, halves.starts)
    search = _within_budget(Search(pool, kept, price, math.inf), budget)
    if not search.is_exact and pool.work(len(candidates), n) > _SLOW_STEP:
        halves = halves.few()
    return _selection(search, halves, rule, prices is not None, settings)


def _candidates(
    table: ErrorTable, among: str | None, repeats: bool, n: int, rng: np.random.Generator
) -> Candidates:
    default = "models" if repeats else default_among(table)
    among = checks.one_of("among", among or default, ("readers", "models"))
    if repeats and among == "readers":
        raise InputError("repeats=True needs among='models': a reader has one answer to a target.")
    candidates = Candidates.of(table, among, n if repeats else 1, "select_team", rng)
    if n > (n_seats := int(candidates.seats.sum())):
        remedy = (
            " With repeats=True a model may sit twice."
            if candidates.has_samples and not repeats
            else ""
        )
        raise UnsupportedTable(
            f"A team of n={n} needs as many {'samples' if repeats else 'candidates'}, and there "
            f"are {n_seats}.{remedy}"
        )
    return candidates


def _kept(candidates: Candidates, keep: Any, n: int) -> IntArray:
    if keep is None or (isinstance(keep, Sized) and not len(keep)):
        return np.empty(0, dtype=int)
    kept = np.array(member_positions(candidates.labels, keep, "keep", repeats=True))
    if len(kept) > n:
        raise InputError(
            f"keep names {len(kept)} members, and n={n} is the size of the whole team. To add "
            f"one, pass n={len(kept) + 1}."
        )
    n_taken = np.bincount(kept, minlength=len(candidates))
    for member in np.flatnonzero(n_taken > candidates.seats):
        raise InputError(
            f"keep names {quoted(candidates.labels[member])} {n_taken[member]} times, and it has "
            f"{counted(candidates.seats[member], 'seat')}. With repeats=True a model has one for each sample."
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
    pool, candidates = search.pool, search.pool.candidates
    found, rivals = search.best(halves.seen), _rival_choices(search, halves.seen)
    choices = [found.teams, *rivals.values()]
    held_out = np.array([halves.held_out(teams, pool.failures) for teams in choices])
    values = np.concatenate([held_out[:1], held_out[0] - held_out[1:]])
    limits = halves.intervals(values, np.arange(len(values)) > 0, settings)
    named = [teams[0] for teams in choices]
    in_sample = np.vstack([pool.failures(team[None]) for team in named])
    price = [float(search.prices[team].sum()) if is_priced else math.nan for team in named]
    comparisons = {
        "term": list(rivals),
        "team": [candidates.names(team) for team in named[1:]],
        "failure": held_out[1:].mean(axis=(1, 2)),
        "estimate": limits.estimate[1:],
        "conf_low": limits.low[1:],
        "conf_high": limits.high[1:],
        "in_sample": in_sample[1:].mean(axis=1),
        "price": price[1:],
    }
    stability = _stability(pool, found.rivals, settings)
    additions = _additions(search, halves, settings)
    single = halves.intervals(held_out[-1:], np.zeros(1, dtype=bool), settings)
    return TeamSelection(
        estimate=float(limits.estimate[0]),
        conf_low=_lower_limit(limits, in_sample[0]),
        conf_high=float(limits.high[0]),
        team=candidates.names(named[0]),
        in_sample=float(in_sample[0].mean()),
        stability=stability,
        comparisons=pd.DataFrame(comparisons),
        better="team" if limits.high[-1] < 0 else "single" if limits.low[-1] > 0 else "undecided",
        additions=additions,
        single_low=_lower_limit(single, in_sample[-1]),
        single_high=float(single.high[0]),
        **_overlap(in_sample[0], in_sample[-1], candidates),
        n=rule.n,
        fails=rule.fails,
        price=price[0],
        exact=search.is_exact,
        n_candidates=len(candidates),
        n_targets=candidates.n_targets,
        n_dropped=candidates.n_dropped,
        n_clusters=int(candidates.clusters[-1]) + 1,
        **settings.fields(),
        notes=(*candidates.notes, *_majority_notes(rule, candidates), *limits.notes),
        _standard_error=float(limits.standard_error[-1]),
        _noun=candidates.noun,
    )


def _lower_limit(held_out: HeldOut, in_sample: FloatArray) -> float:
    """All the data can find a leader that half of them miss, so part of its flattery may be real."""
    flattery = max(held_out.estimate[0] - in_sample.mean(), 0)
    return float(max(held_out.low[0] - _REAL_FLATTERY * flattery, 0))


def _majority_notes(rule: Rule, candidates: Candidates) -> tuple[str, ...]:
    if rule.fails != "majority" or rule.n < 3 or not candidates.has_many_labels:
        return ()
    return ("With more than two labels a vote can be right when most are wrong: try fails='vote'.",)


def _rival_choices(search: Search, seen: FloatArray) -> dict[str, IntArray]:
    """Simpler ways to choose, each with a team for every row of `seen`."""
    errors, n_kept = search.alone(seen), len(search.kept)
    accurate = np.array([search.most_accurate(each) for each in errors])
    single = np.where(search.prices <= search.budget, errors, np.inf).argmin(axis=1)[:, None]
    if not n_kept:
        return {f"{search.n_open} most accurate": accurate, "best single": single}
    if not search.n_open:
        return {"best single": single}
    return {
        f"kept and {search.n_open} most accurate": accurate,
        "kept alone": accurate[:, :n_kept],
        "best single": single,
    }


def _additions(search: Search, halves: Halves, settings: Resampling) -> pd.DataFrame:
    """The kept members' failure with each candidate, and its change; the best first."""
    pool, kept = search.pool, search.kept[None]
    newcomers = np.flatnonzero(search.free_seats(search.kept) > 0)
    if not kept.size or not newcomers.size:
        return pd.DataFrame(columns=["candidate", "failure", "estimate", "conf_low", "conf_high"])
    failures = np.vstack([pool.failures(batch) for batch in pool.batches(joined(kept, newcomers))])
    gaps = (failures - pool.failures(kept))[:, None]
    limits = halves.intervals(gaps, np.ones(len(gaps), dtype=bool), settings)
    rows = {
        "candidate": list(pool.candidates.names(newcomers)),
        "failure": failures.mean(axis=1),
        "estimate": limits.estimate,
        "conf_low": limits.low,
        "conf_high": limits.high,
    }
    return pd.DataFrame(rows).sort_values("estimate", kind="stable", ignore_index=True)


def _overlap(team: FloatArray, single: FloatArray, candidates: Candidates) -> dict[str, Any]:
    repeated = math.nan if candidates.has_samples else float(team @ single)
    return {
        "n_repeated": repeated,
        "n_mended": float(single.sum()) - repeated,
        "n_added": float(team.sum()) - repeated,
    }


def _stability(pool: Pool, rivals: IntArray, settings: Resampling) -> float:
    """The share of resamples in which the first team fails least; ties are shared."""
    clusters = pool.candidates.clusters.astype(np.int64)
    n_blocks = min(clusters[-1] + 1, _STABILITY_BLOCKS)
    starts = np.flatnonzero(np.diff(clusters * n_blocks // (clusters[-1] + 1), prepend=-1))
    failures = map(pool.failures, pool.batches(rivals))
    totals = np.vstack([np.add.reduceat(batch, starts, axis=1) for batch in failures])
    n_resamples = min(settings.n_resamples, _MOST_STABILITY_RESAMPLES)
    counts = settings.rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), n_resamples)
    resampled = counts.astype(float) @ totals.T
    is_best = resampled <= resampled.min(axis=1, keepdims=True) + 1e-9
    return float(np.mean(is_best[:, 0] / is_best.sum(axis=1)))
