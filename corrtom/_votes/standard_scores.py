"""Readers' numbers on one scale, whatever range each uses. None of it depends on a truth."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._tables.votes import Votes

# A reader with fewer scores than this is taken to use the scale as all readers together do.
_LEAST_SCORES = 10
# No probability is taken to be nearer than this to 0 or 1.
_SUREST = 1e-4


@dataclass(frozen=True)
class Standard:
    """By source, and last for a source never seen."""

    # Whether its numbers are probabilities, which count by their log odds.
    is_chance: BoolArray
    centre: FloatArray
    # 0 for a reader who always gives one number, and so says nothing.
    spread: FloatArray

    @classmethod
    def of(cls, votes: Votes, takes_log_odds: bool = False) -> "Standard":
        assert votes.score is not None
        is_given, n_sources = ~np.isnan(votes.score), len(votes.source)
        source, score = votes.source.codes[is_given], votes.score[is_given]

        def totals(values: FloatArray | BoolArray | None = None) -> FloatArray:
            own = np.bincount(source, values, n_sources).astype(float)
            return np.append(own, own.sum())

        count = totals()
        pooled = np.where(count < _LEAST_SCORES, n_sources, np.arange(n_sources + 1))
        is_chance = (totals((score < 0) | (score > 1)) == 0)[pooled] & takes_log_odds
        score, count = _log_odds(score, is_chance, source), np.maximum(count, 1)
        centre = totals(score) / count
        squares = totals((score - centre[source]) ** 2)
        squares[-1] += count[:-1] @ (centre[:-1] - centre[-1]) ** 2
        spread = np.sqrt(squares / count)
        spread[spread <= 1e-9 * np.abs(centre)] = 0
        return cls(is_chance, centre[pooled], spread[pooled])

    def scores(self, source: IntArray, score: FloatArray) -> FloatArray:
        """In standard deviations from the reader's mean; NaN for a number that says nothing."""
        source = np.minimum(source, len(self.centre) - 1)
        spread = np.where(self.spread > 0, self.spread, np.nan)
        return (_log_odds(score, self.is_chance, source) - self.centre[source]) / spread[source]


def _log_odds(score: FloatArray, is_chance: BoolArray, source: IntArray) -> FloatArray:
    if not is_chance.any():
        return score
    return np.where(is_chance[source], special.logit(score.clip(_SUREST, 1 - _SUREST)), score)
