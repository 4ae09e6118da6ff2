"""The exact chance that the commonest answer of n readers, drawn without replacement, is wrong.

Let a label have c of a target's N answers. It is drawn k times in C(c, k) ways, and then wins if no
rival is drawn more often. The ways to draw the other n - k answers so are a coefficient of

    product over rivals j of  [sum over i < k of C(c_j, i) x^i  +  t C(c_j, k) x^k],

in which t marks a tie. A tie with r rivals is won with chance 1 / (r + 1), the integral of t^r from
0 to 1, and Gauss-Legendre quadrature gives that exactly. A blank may be drawn, and abstains.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.hashing import examples, hashed, signatures
from corrtom._core.progress import progress
from corrtom._core.types import FloatArray, IntArray
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._votes.tally import Tally

# The scaled coefficients reach e^n, which must not overflow.
MOST_VOTERS = 500
_BATCH_CELLS = 500_000
_NEGLIGIBLE = 1e-15
# The numbers of wrong labels for which the baseline is computed, and between which it interpolates.
_SPREADS = (*range(1, 11), 12, 16, 24, 32, 64, 256)


def vote_failures(tally: Tally, rows: IntArray, sizes: IntArray) -> FloatArray:
    """Rows by sizes: the chance that a vote misses the row's label; NaN with too few readers.

    It costs little more than the largest size does, and rows with like counts share the work.
    """
    failures = np.where(tally.n_asked[tally.target[rows], None] >= sizes, 1.0, np.nan)
    has_votes = tally.n_votes[rows] > 0
    if not has_votes.any():
        return failures
    rows, target = rows[has_votes], tally.target[rows[has_votes]]
    voted = np.flatnonzero(tally.n_votes)
    profile = signatures(tally.target[voted], hashed(tally.n_votes[voted]), len(tally.start))
    kind = pd.factorize(hashed(profile[target], tally.n_asked[target], tally.n_votes[rows]))[0]
    rows, target = rows[examples(kind)], target[examples(kind)]
    n_rows = np.diff(tally.start, append=len(tally))[target]
    blanks = (tally.n_asked - tally.n_answers.astype(int))[target]
    losses = np.empty((len(rows), len(sizes)))
    for batch in progress(_batches(n_rows, int(sizes.max())), "Counting votes"):
        offsets = np.arange(n_rows[batch].max())
        places = tally.start[target[batch], None] + offsets
        is_rival = (offsets < n_rows[batch, None]) & (places != rows[batch, None])
        rivals = -np.sort(-tally.n_votes.take(places, mode="clip") * is_rival)
        losses[batch] = _Contests(tally.n_votes[rows[batch]], rivals, blanks[batch]).losses(sizes)
    failures[has_votes] = losses[kind]
    return failures


def wrong_answers(tally: Tally, rows: IntArray) -> FloatArray:
    """If each row's label is true, the chances of four events, whose means give a `Scatter`.

    Two readers give one wrong label; two give any wrong labels; one is blank; one is not right.
    """
    target, right = tally.target[rows], tally.n_votes[rows]
    n_asked, wrong = tally.n_asked[target], tally.n_answers[target] - right
    pairs = np.maximum(n_asked * (n_asked - 1.0), 1)
    agreeing = tally.agreeing_pairs[target] - right * (right - 1.0)
    blank = 1 - (wrong + right) / n_asked
    return np.array([agreeing / pairs, wrong * (wrong - 1) / pairs, blank, 1 - right / n_asked]).T


class Scatter(NamedTuple):
    """How the errors of a vote's baseline fall. By default they all agree, as in "majority"."""

    # The chance that two wrong labels agree, and the share of errors that are blanks.
    coincidence: float = 1.0
    blank: float = 0.0

    @classmethod
    def of(cls, means: FloatArray, if_unseen: float = 1.0) -> "Scatter":
        """`if_unseen` is the coincidence where no target has two wrong labels."""
        agreeing, both_wrong, blank, not_right = map(float, means)
        coincidence = min(max(agreeing / both_wrong, 0), 1) if both_wrong > 0 else if_unseen
        return cls(coincidence, min(max(blank / not_right, 0), 1) if not_right > 0 else 0.0)


def check_can_vote(table: ErrorTable, argument: str = "fails") -> None:
    alternative = f", or use {argument}='majority', which takes wrong readers to agree"
    views.check_has_answers(table, f"{argument}='vote'", alternative)


@lru_cache(maxsize=1024)
def failure_by_number_wrong(n: int, scatter: Scatter) -> FloatArray:
    """The chance that a vote of n is wrong when 0 to n of its members are wrong or blank."""
    failure = np.zeros(n + 1)
    for n_blank in range(n + 1):
        n_errors = np.arange(n_blank, n + 1)
        chance = special.binom(n_errors, n_blank) * scatter.blank**n_blank
        chance *= (1 - scatter.blank) ** (n_errors - n_blank)
        if chance.max() > _NEGLIGIBLE:
            failure[n_blank:] += chance * _without_blanks(n - n_blank, scatter.coincidence)
    return failure


def _without_blanks(n: int, coincidence: float) -> FloatArray:
    """Wrong answers fall independently on equally likely labels, so many as give `coincidence`."""
    if not n:
        return np.ones(1)
    chances = 1 / np.array([*_SPREADS, np.inf])
    upper = min(int(np.searchsorted(-chances, -coincidence, side="right")), len(_SPREADS))
    share = (coincidence - chances[upper]) / (chances[upper - 1] - chances[upper])
    if share == 1:
        return _evenly_spread(n, _SPREADS[upper - 1])
    fewer, more = (_evenly_spread(n, spread) for spread in (*_SPREADS, None)[upper - 1 : upper + 1])
    return share * fewer + (1 - share) * more


class _Contests(NamedTuple):
    """A row for each label's count, and its rivals' counts from the largest down, and the blanks."""

    own: IntArray
    rivals: IntArray
    blanks: IntArray

    def losses(self, sizes: IntArray) -> FloatArray:
        total = self.own + self.rivals.sum(axis=1) + self.blanks
        losses = np.where(total[:, None] == sizes, self._with_everyone()[:, None], np.nan)
        is_drawn = total[:, None] > sizes
        rows, columns = is_drawn.any(axis=1), is_drawn.any(axis=0)
        if rows.any():
            part = np.ix_(rows, columns)
            drawn = _Contests(*(x[rows] for x in self))._drawn(sizes[columns])
            losses[part] = np.where(is_drawn[part], drawn, losses[part])
        return losses

    def _with_everyone(self) -> FloatArray:
        n_tied = np.sum(self.rivals == self.own[:, None], axis=1)
        return np.where(self.rivals[:, 0] > self.own, 1, n_tied / (n_tied + 1))

    def _drawn(self, sizes: IntArray) -> FloatArray:
        top = _checked_size(int(sizes.max()))
        rest = self.rivals.sum(axis=1)
        total = self.own + rest + self.blanks
        scale = np.minimum(top / total, 1)
        own_ways, rest_ways = _ways(self.own, scale, top), _ways(rest, scale, top)
        lost = rest_ways.copy()
        # A label drawn more than half the time cannot lose.
        for k in range(1, top // 2 + 1):
            rows = (
                (self.own >= k) & (self.rivals[:, 0] >= k) & (total - self.own + k >= sizes.min())
            )
            if rows.any():
                every = rest_ways[: top - k + 1, rows]
                won = _winning_ways(self.rivals[rows], scale[rows], k, top - k)
                lost[2 * k :, rows] += own_ways[k, rows] * _difference(every, won)[k:]
        lost = _times(lost, _ways(self.blanks, scale, min(top, int(self.blanks.max()))))
        all_ways = _ways(total, scale, top)[sizes]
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
