"""Readers' numbers on one scale, whatever range each uses. None of it depends on a truth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables.votes import Votes

# A reader with fewer scores than this is taken to use the scale as all readers together do.
_LEAST_SCORES = 10
# No probability is taken to be nearer than this to 0 or 1.
_SUREST = 1e-4
# A number is off the scale if it is twice as far out as any of the fit, and at least this far.
_LEAST_REACH = 6.0
_CENTRINGS = 5


@dataclass(frozen=True)
class Standard:
    """The arrays are by source, and last for a source never seen."""

    # For probabilities, which count by their log odds: how near 0 and 1 are taken to be. Else 0.
    margin: FloatArray
    centre: FloatArray
    # 0 for a reader who always gives one number, and so says nothing.
    spread: FloatArray
    # In standard deviations.
    reach: float

    @classmethod
    def of(cls, votes: Votes, takes_log_odds: bool = False) -> "Standard":
        target, source, score = given_scores(votes)
        n_sources = len(votes.source)

        def totals(values: FloatArray | None = None) -> FloatArray:
            own = np.bincount(source, values, n_sources).astype(float)
            return np.append(own, own.sum())

        count = totals()
        pooled = np.where(count < _LEAST_SCORES, n_sources, np.arange(n_sources + 1))
        margin = _margins(source, score, n_sources)[pooled] if takes_log_odds else 0.0 * pooled
        values, count = _log_odds(score, margin, source), np.maximum(count, 1)
        centre = totals(values) / count
        squares = totals((values - centre[source]) ** 2)
        squares[-1] += count[:-1] @ (centre[:-1] - centre[-1]) ** 2
        spread = np.sqrt(squares / count)
        spread[spread <= 1e-9 * np.abs(centre)] = 0
        found = cls(margin, centre[pooled], spread[pooled], np.inf)
        standard = found.scores(source, score)
        if len(score) < votes.n_targets * n_sources:
            shift = _shifts(target, source, standard, pooled < n_sources)
            found = replace(found, centre=found.centre + shift * found.spread)
        return replace(found, reach=float(np.fmax.reduce(2 * abs(standard), initial=_LEAST_REACH)))

    def scores(self, source: IntArray, score: FloatArray) -> FloatArray:
        """In standard deviations from the reader's mean; NaN for a number that says nothing."""
        source = np.minimum(source, len(self.centre) - 1)
        spread = np.where(self.spread > 0, self.spread, np.nan)
        return (_log_odds(score, self.margin, source) - self.centre[source]) / spread[source]

    def is_off_scale(self, source: IntArray, score: FloatArray) -> BoolArray:
        """As is a code for a failed call, or a percentage among probabilities."""
        is_chance = self.margin[np.minimum(source, len(self.centre) - 1)] > 0
        is_far = (abs(self.scores(source, score)) > self.reach) | np.isinf(score)
        return is_far | (is_chance & (abs(score - 0.5) > 0.5))


def given_scores(votes: Votes) -> tuple[IntArray, IntArray, FloatArray]:
    """The target, the source and the number, without the blanks."""
    assert votes.score is not None
    is_given = ~np.isnan(votes.score)
    rows = slice(None) if is_given.all() else is_given
    return votes.target.codes[rows], votes.source.codes[rows], votes.score[rows]


def _margins(source: IntArray, score: FloatArray, n_sources: int) -> FloatArray:
    """Half the nearest that a reader comes to 0 or 1 without reaching it."""
    distance = np.minimum(score, 1 - score)
    nearest = np.full(n_sources, 0.5)
    np.minimum.at(nearest, source, np.where(distance == 0, 0.5, distance))
    nearest = np.append(nearest, nearest.min())
    return np.where(nearest < 0, 0, np.maximum(nearest / 2, _SUREST))


def _log_odds(score: FloatArray, margin: FloatArray, source: IntArray) -> FloatArray:
    if not margin.any():
        return score
    own = margin[source]
    return np.where(own > 0, special.logit(score.clip(own, 1 - own)), score)


def _shifts(target: IntArray, source: IntArray, score: FloatArray, is_own: BoolArray) -> FloatArray:
    """A reader who met better targets is not more lenient: fit a target's and a reader's effect."""
    is_given = ~np.isnan(score)
    target, source, score = target[is_given], source[is_given], score[is_given]
    n_readers = np.maximum(np.bincount(target), 1)
    n_scores = np.maximum(np.bincount(source, minlength=len(is_own)), 1)
    shift = np.zeros(len(is_own))
    for _ in range(_CENTRINGS):
        level = np.bincount(target, score - shift[source]) / n_readers
        shift = is_own * np.bincount(source, score - level[target], len(is_own)) / n_scores
    return shift
