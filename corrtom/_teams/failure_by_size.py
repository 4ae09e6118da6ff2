"""Joint failure of random teams at many sizes, from one set of resampling weights.

The intervals are those of `joint_failure`, with the same pseudo-clusters and widening. Targets
with the same counts are one kind, so the work grows with the kinds and not with the targets.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.hashing import examples
from corrtom._core.types import FloatArray, IntArray
from corrtom._intervals.resampling import (
    Resampling,
    cluster_notes,
    design_effect,
    dirichlet_replicates,
    distinct_clusters,
    hull,
    small_sample_tail,
)
from corrtom._intervals.sums import Sums, Unseen
from corrtom._tables import views
from corrtom._tables.matrix import batches
from corrtom._tables.table import ErrorTable
from corrtom._votes.rules import Rule


@dataclass(frozen=True)
class Kinds:
    """Targets grouped by their answers, in an order that the table's own does not affect."""

    # By target.
    kind: IntArray
    cluster: IntArray
    # By kind.
    wrong: IntArray
    total: IntArray

    @classmethod
    def of(
        cls, wrong: IntArray, total: IntArray, cluster: IntArray, detail: FloatArray | None = None
    ) -> "Kinds":
        """`detail` tells apart targets whose counts agree and whose answers differ."""
        kind, _ = pd.factorize(total * (total.max() + 1) + wrong, sort=True)
        if detail is not None:
            finer, distinct = pd.factorize(detail, sort=True)
            kind, _ = pd.factorize(kind * len(distinct) + finer, sort=True)
        example = examples(kind)
        return cls(kind, cluster, wrong[example], total[example])

    @classmethod
    def of_table(cls, table: ErrorTable, detail: FloatArray | None = None) -> "Kinds":
        return cls.of(*views.counts(table), views.clusters(table).codes, detail)

    @cached_property
    def examples(self) -> IntArray:
        return examples(self.kind)

    @cached_property
    def n_targets(self) -> IntArray:
        return np.bincount(self.kind)

    @property
    def error_rates(self) -> FloatArray:
        return self.wrong / self.total

    def error_rate(self, n: int = 1) -> float:
        """The mean over the targets with at least n answers."""
        return float(np.average(self.error_rates, weights=self.n_targets * (self.total >= n)))

    @cached_property
    def cluster_sizes(self) -> FloatArray:
        return np.bincount(self.cluster).astype(float)

    @property
    def is_clustered(self) -> bool:
        return len(self.cluster_sizes) < len(self.cluster)


class Curve(NamedTuple):
    """Failure, with an entry for each size."""

    estimate: FloatArray
    low: FloatArray
    high: FloatArray

    def columns(self) -> dict[str, FloatArray]:
        return {"estimate": self.estimate, "conf_low": self.low, "conf_high": self.high}


def all_wrong(wrong: FloatArray, total: FloatArray) -> Iterator[FloatArray]:
    """C(wrong, n) / C(total, n) for n = 1, 2, and so on: that n distinct answers are all wrong."""
    chance = np.ones(len(wrong))
    for drawn in itertools.count():
        chance = chance * np.maximum(wrong - drawn, 0) / np.maximum(total - drawn, 1)
        yield chance


def failures(kinds: Kinds, fails: int | str, sizes: IntArray) -> FloatArray:
    """Kinds by ascending sizes: the chance that a team fails, or 0 with too few answers for one.

    Each size follows from the last, which is far quicker than a hypergeometric tail for each.
    """
    wrong, total = kinds.wrong.astype(float), kinds.total.astype(float)
    if fails == "all":
        steps = all_wrong(wrong, total)
    elif fails == "majority":
        steps = _most_wrong(wrong, total)
    else:
        steps = _at_least(1 if fails == "any" else int(fails), wrong, total)
    wanted = set(sizes.tolist())
    reach = range(1, min(int(sizes[-1]), int(total.max())) + 1)
    found = [chance for n, chance in zip(reach, steps, strict=False) if n in wanted]
    chances = np.zeros((len(wrong), len(sizes)))
    chances[:, : len(found)] = np.clip(np.transpose(found), 0, 1)
    return np.where(kinds.total[:, None] >= sizes, chances, 0)


def resampled_curve(
    kinds: Kinds, failure: FloatArray, rules: list[Rule], settings: Resampling
) -> tuple[Curve, tuple[str, ...]]:
    """Each size on the targets that have enough answers for it, and the notes."""
    sizes = np.array([rule.n for rule in rules])
    usable = kinds.total[:, None] >= sizes
    n_targets = kinds.n_targets @ usable
    estimate = kinds.n_targets @ failure / n_targets
    _, first, group = np.unique(-n_targets, return_index=True, return_inverse=True)
    allowances, notes = zip(
        *(_allowances(kinds, n, settings.tail) for n in sizes[first]), strict=True
    )
    tail, pseudo_size, split_size = np.array(allowances)[group].T
    split_failed = split_size * [rule.independent(0.5) for rule in rules]

    rows, counts = distinct_clusters(kinds.cluster, kinds.kind, settings.rng)
    seed = settings.rng.integers(2**63)
    limits = np.empty((2, len(sizes)))
    for batch in batches(len(sizes), settings.n_resamples):
        unanimous = np.tile(pseudo_size[batch], (2, 1))
        sums = Sums.by_cluster(
            None,
            {"failed": rows @ failure[:, batch], "scored": rows @ usable[:, batch]},
            lambda sums: [sums.failed / sums.scored],
            Unseen(failed=unanimous * [[1], [0]], scored=unanimous),
            Unseen(weight=1, failed=split_failed[None, batch], scored=split_size[None, batch]),
        )
        draws = dirichlet_replicates(
            sums, replace(settings, rng=np.random.default_rng(seed)), counts
        )
        limits[:, batch] = hull(draws, tail[batch])
    low, high = np.where(np.isnan(tail), np.nan, limits)
    return Curve(estimate, np.minimum(low, estimate), np.maximum(high, estimate)), sum(notes, ())


def _most_wrong(wrong: FloatArray, total: FloatArray) -> Iterator[FloatArray]:
    """An odd member matters only by breaking a tie, and an even one changes nothing."""
    chance, tie = np.full(len(wrong), 0.5), np.ones(len(wrong))
    for half in itertools.count():
        wrong_left, right_left = np.maximum(wrong - half, 0), np.maximum(total - wrong - half, 0)
        left = np.maximum(total - 2 * half, 1)
        chance = chance + tie * (wrong_left / left - 0.5)
        # Where the outcome is certain, rounding must not say otherwise.
        chance = np.where(wrong_left == 0, 0, np.where(right_left == 0, 1, chance))
        yield chance
        yield chance
        one_of_each = 2 * wrong_left * right_left / (left * np.maximum(left - 1, 1))
        tie = tie * one_of_each * (2 * half + 1) / (half + 1)


def _at_least(k: int, wrong: FloatArray, total: FloatArray) -> Iterator[FloatArray]:
    """Adds up the chances that the k-th wrong answer is the n-th drawn."""
    chance, log_next = np.zeros(len(wrong)), np.zeros(len(wrong))
    for drawn in itertools.count():
        is_wrong = drawn < k
        left = wrong - drawn if is_wrong else total - wrong - (drawn - k)
        orders = 1 if is_wrong else drawn / (drawn - k + 1)
        with np.errstate(divide="ignore"):
            log_next += np.log(orders * np.maximum(left, 0) / np.maximum(total - drawn, 1))
        if drawn + 1 >= k:
            chance = np.where(total - wrong <= drawn + 1 - k, 1, chance + np.exp(log_next))
        yield chance


def _allowances(kinds: Kinds, n: int, tail: float) -> tuple[list[float], tuple[str, ...]]:
    """For the targets with n answers: the tail, the sizes of the pseudo-clusters, and notes."""
    pseudo_size = split_size = 1.0
    if kinds.is_clustered:
        is_used = (kinds.total >= n)[kinds.kind]
        cluster, rates = kinds.cluster[is_used], kinds.error_rates[kinds.kind[is_used]]
        sizes = np.bincount(cluster).astype(float)
        sizes = sizes[sizes > 0]
        pseudo_size = design_effect(cluster, rates)
        n_split = np.count_nonzero(np.bincount(cluster, (rates > 0) & (rates < 1)))
        split_size = max(1, pseudo_size / (1 + n_split))
    else:
        sizes = np.ones(kinds.n_targets[kinds.total >= n].sum())
    widened = small_sample_tail(tail, sizes) if len(sizes) > 1 else np.nan
    return [widened, pseudo_size, split_size], cluster_notes(sizes)
