"""Joint failures under nulls in which only difficulty and accuracy matter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import special

from corrtom._core.progress import progress
from corrtom._core.types import BoolArray, FloatArray, IntArray, Words
from corrtom._dependence.excess_terms import Terms
from corrtom._dependence.irt import fit_notes, fitted
from corrtom._dependence.irt_likelihood import Fit
from corrtom._dependence.team_arrays import kernels_for
from corrtom._intervals.resampling import Resampling
from corrtom._tables.matrix import Answers, batches

# Fewer copies than this would add noise to the fit that the null does not allow for.
_MAX_COPIED, _LEAST_COPIES = 1_000_000, 8
_TABLES_PER_EXPECTATION, _ROUNDS_PER_TABLE = 200, 2


@dataclass(frozen=True)
class Null:
    # Each term's mean, and a row per draw.
    expected: FloatArray
    draws: FloatArray
    # With clusters: each one's failures less what the null expects of it.
    residuals: FloatArray | None
    notes: tuple[str, ...] = ()

    def sign_flips(self, settings: Resampling) -> FloatArray:
        """Totals that clusters could have given, were each as likely to fall short as to exceed."""
        assert self.residuals is not None
        signs = settings.rng.choice([-1.0, 1.0], (settings.n_resamples, len(self.residuals)))
        return signs @ self.residuals


def exact_tables(
    wrong: Words, asked: Words, count: int, rng: np.random.Generator
) -> Iterator[Words]:
    """Besag and Clifford's serial sample: a chain in which the observed table has a random place.

    That keeps a p-value valid however slowly the chain mixes. The tables come in stacks.
    """
    n_readers, n_errors = len(wrong), int(np.bitwise_count(wrong).sum())
    kernels = kernels_for(count * (2000 + n_errors + wrong.size))
    before = int(rng.integers(count + 1))
    for length in before, count - before:
        table = wrong
        for rows in batches(length, 64 * wrong.size):
            shape = len(range(length)[rows]), _ROUNDS_PER_TABLE
            orders = rng.permuted(np.tile(np.arange(n_readers), (*shape, 1)), axis=2)
            matchings = np.ascontiguousarray(orders[..., n_readers % 2 :]).reshape(*shape, 2, -1)
            tables = np.empty((shape[0], *wrong.shape), np.uint64)
            kernels.trade(
                table, asked, matchings, rng.integers(2**64, size=shape, dtype=np.uint64), tables
            )
            yield tables
            table = tables[-1]


def exact_null(terms: Terms, clusters: IntArray | None, settings: Resampling) -> Null:
    wrong, count = terms.wrong, settings.n_resamples
    draws, step = np.empty((count, len(terms.names))), max(1, count // _TABLES_PER_EXPECTATION)
    by_cluster, n_drawn = np.zeros(1), 0
    for tables in progress(exact_tables(wrong, terms.asked, count, settings.rng), "null tables"):
        draws[n_drawn : n_drawn + len(tables)] = terms.totals(tables)
        if clusters is not None:
            for table in tables[-n_drawn % step :: step]:
                by_cluster = by_cluster + terms.failures(table, clusters) / len(
                    range(0, count, step)
                )
        n_drawn += len(tables)
    residuals = None if clusters is None else terms.failures(wrong, clusters) - by_cluster
    return Null(draws.mean(axis=0), draws, residuals)


def fitted_null(terms: Terms, clusters: IntArray | None, method: str, settings: Resampling) -> Null:
    """Simulates from the fit, less the part of each table's failures that a refit would absorb.

    That part is their regression on the likelihood's gradient. Leaving it in would count as chance
    what the fit has already matched, and cost most of the test's power.
    """
    likelihood, fit = fitted(terms.answers, method)
    groups = terms.blocks(settings.rng) if clusters is None else clusters

    own_failures = terms.failures(terms.wrong, groups)
    own_scores = fit.scores(terms.answers, likelihood.pools, groups)
    count = max(_n_tables(settings), 10 * own_scores.shape[1] // len(own_scores))
    # Single precision halves the largest array that the test holds.
    failures = np.empty((count, *own_failures.shape), dtype=np.float32)
    scores = np.empty((count, *own_scores.shape))
    for i in progress(range(count), "null tables"):
        simulated = fit.simulated(settings.rng)
        failures[i] = terms.failures(terms.packed(simulated.wrong), groups)
        scores[i] = fit.scores(simulated, likelihood.pools, groups)
    slopes = _regression(failures, scores)
    # The observed gradient is zero unless a bound or prior held the fit back; then this finishes it.
    for table, table_scores in zip(failures, scores, strict=True):
        table += (own_scores - table_scores) @ slopes
    null = _from_blocks(failures, own_failures, clusters, settings)
    return replace(null, notes=fit_notes(likelihood, fit))


def left_out_null(
    terms: Terms, clusters: IntArray | None, method: str, settings: Resampling
) -> Null:
    """For each model, simulates from a fit that never sees two of its samples together."""
    groups = terms.blocks(settings.rng) if clusters is None else clusters
    count = _n_tables(settings)
    failures = np.empty((count, groups.max() + 1, len(terms.names)))
    notes: list[str] = []
    for team in progress(pd.unique(terms.team[terms.team >= 0]).tolist(), "models"):
        likelihood, fit = fitted(_one_sample_at_a_time(terms.answers, terms.team == team), method)
        notes += fit_notes(likelihood, fit)
        failures[:, :, team] = list(_team_failures(terms, team, fit, groups, count, settings.rng))
    own = terms.failures(terms.wrong, groups)
    return replace(
        _from_blocks(failures, own, clusters, settings), notes=tuple(dict.fromkeys(notes))
    )


def _team_failures(
    terms: Terms, team: int, fit: Fit, groups: IntArray, count: int, rng: np.random.Generator
) -> Iterator[Any]:
    """One model's joint failures by group, in each of some tables simulated from the fit."""
    answers = terms.answers
    is_own = terms.team[answers.source] == team
    target, source = answers.target[is_own], answers.source[is_own]
    intercepts, slopes = fit.intercepts[source], fit.slopes[source]
    sizes = np.bincount(target, minlength=answers.n_targets)
    ways = special.comb(np.arange(sizes.max() + 1), terms.n)
    for _ in range(count):
        logits = intercepts + slopes * rng.normal(size=answers.n_targets)[target]
        is_wrong = rng.random(len(logits)) < special.expit(logits)
        n_wrong = np.bincount(target[is_wrong], minlength=answers.n_targets)
        yield np.bincount(groups, ways[n_wrong] / np.maximum(ways[sizes], 1))


def _regression(failures: Any, scores: FloatArray) -> FloatArray:
    """Of each block's failures on its scores, across the simulated tables."""
    centred = scores - scores.mean(axis=0)
    products = sum(own.T @ table for own, table in zip(centred, failures, strict=True))
    flat = centred.reshape(-1, scores.shape[2])
    return scipy.linalg.pinvh(flat.T @ flat, rtol=1e-10) @ products


def _n_tables(settings: Resampling) -> int:
    return max(30, settings.n_resamples // 25)


def _from_blocks(
    failures: Any, own: FloatArray, clusters: IntArray | None, settings: Resampling
) -> Null:
    """Targets are independent under a fit, so a draw takes each block from a random table."""
    count, means = len(failures), failures.mean(axis=0, dtype=float)
    spread = np.zeros((settings.n_resamples, failures.shape[2]))
    for block, mean in zip(failures.transpose(1, 0, 2), means, strict=True):
        spread += (block - mean)[settings.rng.integers(count, size=len(spread))]
    # Centring shrinks the spread, and the mean has Monte Carlo error of its own.
    draws = means.sum(axis=0) + spread * np.sqrt((count + 1) / (count - 1))
    return Null(np.maximum(means.sum(axis=0), 0), draws, None if clusters is None else own - means)


def _one_sample_at_a_time(answers: Answers, is_held: BoolArray) -> Answers:
    """Copies of the table, in which each target has one held reader and all who are not held.

    There is a copy for each held reader or, in a large table, fewer: then targets take turns.
    """
    n_held = int(is_held.sum())
    is_kept = ~is_held[answers.source]
    affordable = _MAX_COPIED // int(is_kept.sum() + answers.n_targets)
    n_copies = min(n_held, max(affordable, _LEAST_COPIES))
    turn = (np.cumsum(is_held) - 1)[answers.source]
    if n_copies < n_held:
        turn = (turn + answers.target) % n_held
    copies = [np.flatnonzero(is_kept | (turn == own)) for own in range(n_copies)]
    sizes = np.concatenate([np.bincount(answers.target[entries]) for entries in copies])
    starts, entries = np.append(0, sizes[sizes > 0].cumsum()), np.concatenate(copies)
    wrong = answers.wrong[entries]
    return Answers(starts, answers.source[entries], wrong, np.ones_like(wrong), answers.labels)
