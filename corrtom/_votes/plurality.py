"""The exact chance that the commonest answer of n readers, drawn without replacement, is wrong.

Let a label have c of a target's N answers. It is drawn k times in C(c, k) ways, and then wins if no
rival is drawn more often. The ways to draw the other n - k answers so are a coefficient of

    product over rivals j of  [sum over i < k of C(c_j, i) x^i  +  t C(c_j, k) x^k],

in which t marks a tie. A tie with r rivals is won with chance 1 / (r + 1), the integral of t^r from
0 to 1, and Gauss-Legendre quadrature gives that exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.progress import progress
from corrtom._core.types import FloatArray, IntArray
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

# The scaled coefficients reach e^n, which must not overflow.
MOST_VOTERS = 500
_BATCH_CELLS = 500_000
# The numbers of wrong labels for which the baseline is computed, and between which it interpolates.
_SPREADS = (*range(1, 11), 12, 16, 24, 32, 64, 256)


@dataclass(frozen=True)
class Tally:
    """A row for each label given on each target: by target, and the commonest label first.

    A missing answer that counts as wrong is the label -1. It votes like any other, and is never true.
    """

    target: IntArray
    label: IntArray
    count: IntArray

    @classmethod
    def of(cls, target: IntArray, answer: IntArray) -> "Tally":
        """From a row per answer. Targets are numbered from 0, and each has an answer."""
        width = int(answer.max()) + 2
        rows, cells = pd.factorize(target.astype(np.int64) * width + answer + 1)
        count = np.bincount(rows)
        order = np.lexsort([-count, cells // width])
        return cls(cells[order] // width, cells[order] % width - 1, count[order])

    @cached_property
    def total(self) -> IntArray:
        """Each target's number of answers."""
        return np.bincount(self.target, self.count).astype(np.int64)

    def failure(self, n: int, truth: IntArray) -> FloatArray:
        """Each target's chance that a vote of n is wrong; NaN where it has fewer answers."""
        return self.failures([n], truth)[:, 0]

    def failures(self, sizes: Sequence[int], truth: IntArray) -> FloatArray:
        """Targets by sizes, for little more than the cost of the largest size."""
        rows = np.flatnonzero(self.label == truth[self.target])
        chances = np.where(self.total[:, None] >= np.asarray(sizes), 1.0, np.nan)
        chances[self.target[rows]] = self._losses(rows, np.asarray(sizes))
        return chances

    def failure_if_true(self, n: int) -> FloatArray:
        """For each row, the chance that the vote misses its label. One that nobody gave has 1."""
        return self._losses(np.arange(len(self.target)), np.array([n]))[:, 0]

    def coincidence(self, truth: IntArray) -> float:
        """The chance that two wrong answers to one target agree; 1 if no target has two.

        Each target counts by its chance that two of its readers are both wrong.
        """
        count = np.where(self.label == truth[self.target], 0.0, self.count)
        wrong = np.bincount(self.target, count)
        pairs = np.maximum(self.total * (self.total - 1.0), 1)
        agreeing = np.sum(np.bincount(self.target, count * (count - 1)) / pairs)
        both_wrong = np.sum(wrong * (wrong - 1) / pairs)
        return float(agreeing / both_wrong) if both_wrong else 1.0

    def _losses(self, rows: IntArray, sizes: IntArray) -> FloatArray:
        """Rows by sizes. Rows with the same counts, their own and their rivals', share the work."""
        if not len(rows):
            return np.empty((0, len(sizes)))
        first = np.searchsorted(self.target, np.arange(len(self.total)))
        profile = np.add.reduceat(_scrambled(self.count), first)
        key = _scrambled(profile)[self.target[rows]] + self.count[rows].astype(np.uint64)
        kinds, distinct = pd.factorize(key)
        examples = np.empty(len(distinct), dtype=np.intp)
        examples[kinds] = rows
        n_labels = np.bincount(self.target)[self.target[examples]]
        losses = np.empty((len(examples), len(sizes)))
        for batch in progress(_batches(n_labels, int(sizes.max())), "Counting votes"):
            own = examples[batch]
            places = first[self.target[own], None] + np.arange(n_labels[batch].max())
            places += places >= own[:, None]
            is_rival = places < (first[self.target[own]] + n_labels[batch])[:, None]
            rivals = np.where(is_rival, self.count.take(places, mode="clip"), 0)
            losses[batch] = _Contests(self.count[own], rivals).losses(sizes)
        return losses[kinds]


def answer_codes(table: ErrorTable) -> tuple[IntArray, IntArray]:
    """Each labelled row's answer and each target's truth. Every right answer has the same code."""
    check_has_answers(table)
    answer = views.labels(table, "").answer
    right = len(answer)
    return np.where(views.errors(table) == 0, right, answer.codes), np.full(table.n_targets, right)


def check_has_answers(table: ErrorTable, argument: str = "fails") -> None:
    if not views.has_labels(table):
        raise UnsupportedTable(
            f"{argument}='vote' needs the answers themselves, and this table has only right and wrong. "
            f"Pass answer= and truth= when making it, or use {argument}='majority', which takes "
            "wrong readers to agree."
        )


def check_one_answer_per_model(table: ErrorTable) -> None:
    """Then a mixed team is a random one. Otherwise its vote would need every team listed."""
    if views.model_cells(table).total.max() > 1:
        raise UnsupportedTable(
            "fails='vote' is not offered for team='mixed' when a model has several samples. "
            "select_team(fails='vote', among='models') scores the votes of particular models, and "
            "fails='majority' is the vote if wrong samples always agree."
        )


def failure_by_number_wrong(n: int, coincidence: float) -> FloatArray:
    """The chance that a vote of n is wrong when 0 to n of its members are.

    The wrong answers fall independently on equally likely labels, so many that two agree with chance
    `coincidence`. At 1 this is the rule "majority".
    """
    chances = 1 / np.array([*_SPREADS, np.inf])
    upper = min(int(np.searchsorted(-chances, -coincidence, side="right")), len(_SPREADS))
    share = (coincidence - chances[upper]) / (chances[upper - 1] - chances[upper])
    if share == 1:
        return _evenly_spread(n, _SPREADS[upper - 1]).copy()
    fewer, more = (_evenly_spread(n, spread) for spread in (*_SPREADS, None)[upper - 1 : upper + 1])
    return share * fewer + (1 - share) * more


class _Contests(NamedTuple):
    """A row for each label's count, and its rivals' counts from the largest down."""

    own: IntArray
    rivals: IntArray

    def losses(self, sizes: IntArray) -> FloatArray:
        total = self.own + self.rivals.sum(axis=1)
        losses = np.where(total[:, None] == sizes, self._with_everyone()[:, None], np.nan)
        is_drawn = total[:, None] > sizes
        rows, columns = is_drawn.any(axis=1), is_drawn.any(axis=0)
        if rows.any():
            part = np.ix_(rows, columns)
            drawn = _Contests(self.own[rows], self.rivals[rows])._drawn(sizes[columns])
            losses[part] = np.where(is_drawn[part], drawn, losses[part])
        return losses

    def _with_everyone(self) -> FloatArray:
        n_tied = np.sum(self.rivals == self.own[:, None], axis=1)
        return np.where(self.rivals[:, 0] > self.own, 1, n_tied / (n_tied + 1))

    def _drawn(self, sizes: IntArray) -> FloatArray:
        top = _checked_size(int(sizes.max()))
        rest = self.rivals.sum(axis=1)
        scale = np.minimum(top / (self.own + rest), 1)
        own_ways, rest_ways = _ways(self.own, scale, top), _ways(rest, scale, top)
        lost = rest_ways.copy()
        # A label drawn more than half the time cannot lose.
        for k in range(1, top // 2 + 1):
            rows = (self.own >= k) & (self.rivals[:, 0] >= k) & (rest + k >= sizes.min())
            if rows.any():
                every = rest_ways[: top - k + 1, rows]
                won = _winning_ways(self.rivals[rows], scale[rows], k, top - k)
                lost[2 * k :, rows] += own_ways[k, rows] * _difference(every, won)[k:]
        all_ways = _ways(self.own + rest, scale, top)[sizes]
        return np.minimum(lost[sizes] / np.where(all_ways > 0, all_ways, np.nan), 1).T


def _winning_ways(rivals: IntArray, scale: FloatArray, k: int, degree: int) -> FloatArray:
    """By the number of rival answers drawn, the ways in which k answers win the vote."""
    can_tie = rivals >= k
    n_slots = int(can_tie.sum(axis=1).max())
    nodes, weights = _tie_quadrature(min(n_slots, degree // k))
    product = np.zeros((degree + 1, len(rivals), len(nodes)))
    product[: k + 1] = _marked(_ways(rivals[:, 0], scale, k), nodes)
    for slot in range(1, n_slots):
        rows = can_tie[:, slot]
        factor = _marked(_ways(rivals[rows, slot], scale[rows], k), nodes)
        product[:, rows] = _times(product[:, rows], factor)
    # The rivals too small to tie may be drawn freely, so they count as one.
    small = np.sum(rivals * ~can_tie, axis=1)
    return _times(product @ weights, _ways(small, scale, min(degree, int(small.max()))))


@lru_cache(maxsize=1024)
def _evenly_spread(n: int, n_labels: int | None) -> FloatArray:
    """`failure_by_number_wrong` for a whole number of wrong labels; None is endlessly many."""
    right = n - np.arange(n + 1)
    if n_labels == 1:
        return (1 + np.sign(n - 2 * right)) / 2
    losses = (right == 0) + (right == 1) * (1 - 1 / n)
    if n_labels is not None:
        for k in range(1, _checked_size(n) // 2 + 1):
            losses[n - k] = _loss_to_equal_rivals(k, n - k, n_labels)
    return losses


def _loss_to_equal_rivals(k: int, n_wrong: int, n_labels: int) -> float:
    """Independent answers give each label a Poisson count, conditioned on their total."""
    nodes, weights = _tie_quadrature(min(n_labels, n_wrong // k))
    ways = np.cumprod([1, *(n_wrong / n_labels / np.arange(1, k + 1))])
    won = np.zeros(1)
    for factor, weight in zip(_marked(ways, nodes).T, weights, strict=True):
        product = np.eye(1, n_wrong + 1)[0]
        for _ in range(n_labels):
            product = np.convolve(product, factor)[: n_wrong + 1]
        won += weight * product[n_wrong]
    every = np.prod(n_wrong / np.arange(1, n_wrong + 1), keepdims=True)
    return float((_difference(every, won) / every)[0])


def _ways(counts: IntArray, scale: FloatArray, degree: int) -> FloatArray:
    """C(count, i) scale^i, with a row for each i from 0 to `degree`."""
    i = np.arange(degree)[:, None]
    steps = np.maximum(counts - i, 0) * scale / (i + 1)
    return np.cumprod(np.vstack([np.ones(len(counts)), steps]), axis=0, dtype=float)


def _marked(ways: FloatArray, nodes: FloatArray) -> FloatArray:
    """With a last axis for the values of t, which multiplies the last term."""
    marked = np.repeat(ways[..., None], len(nodes), axis=-1)
    marked[-1] *= nodes
    return marked


def _times(polynomial: FloatArray, factor: FloatArray) -> FloatArray:
    """The product, cut to the first polynomial's length. The first axis is the power."""
    product = polynomial * factor[0]
    for power in range(1, len(factor)):
        product[power:] += polynomial[:-power] * factor[power]
    return product


def _difference(every: FloatArray, won: FloatArray) -> FloatArray:
    """Rounding must not turn a vote that cannot be lost into one that can."""
    return np.where(every - won > 1e-13 * every, every - won, 0)


@lru_cache(maxsize=MOST_VOTERS)
def _tie_quadrature(most_ties: int) -> tuple[FloatArray, FloatArray]:
    return special.roots_sh_legendre(most_ties // 2 + 1)


def _checked_size(n: int) -> int:
    if n > MOST_VOTERS:
        raise UnsupportedTable(f"fails='vote' draws teams of at most {MOST_VOTERS}; got n={n:,}.")
    return n


def _batches(n_labels: IntArray, top: int) -> list[IntArray]:
    """Positions in batches that fit the cache, each with like numbers of labels."""
    order = np.argsort(n_labels, kind="stable")
    cells = n_labels[order] + top * np.minimum(n_labels[order], top)
    return np.split(order, np.flatnonzero(np.diff(np.cumsum(cells) // _BATCH_CELLS)) + 1)


def _scrambled(values: IntArray) -> IntArray:
    """64-bit hashes, whose sum identifies a set of counts."""
    return pd.util.hash_array(values.astype(np.uint64))
