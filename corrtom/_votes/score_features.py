"""What a model sees of a table's scores. None of it depends on a truth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.votes import Votes
from corrtom._votes.standard_scores import Standard, given_scores
from corrtom._votes.tally import places


class Scored(NamedTuple):
    """The standardised scores that say something."""

    # By score. The last source is any that the fit did not see.
    target: IntArray
    source: IntArray
    # From the target's mean, over the number of its scores.
    gap: FloatArray
    # By target. The mean of few scores is drawn toward 0.
    mean: FloatArray
    n_scores: IntArray

    def matrix(self, targets: IntArray, n_sources: int) -> sparse.csr_array:
        """A row for each of these targets: 1, the mean, and each source's gap."""
        row = places(targets, len(self.mean))[self.target]
        kept = np.flatnonzero(row >= 0)
        cells = (self.gap[kept], (row[kept], self.source[kept]))
        gaps = sparse.csr_array(cells, (len(targets), n_sources + 1))
        shared = sparse.csr_array(np.column_stack([np.ones(len(targets)), self.mean[targets]]))
        return sparse.hstack([shared, gaps], format="csr")

    def times(self, coefficients: FloatArray, fit: IntArray | None = None) -> FloatArray:
        """By target, its row of `matrix` times the coefficients, or times row `fit` of them."""
        if fit is None:
            (intercept, slope), lean = coefficients[:2], coefficients[2:][self.source]
        else:
            intercept, slope = coefficients[fit, :2].T
            lean = coefficients[:, 2:][fit[self.target], self.source]
        leaning = np.bincount(self.target, lean * self.gap, len(self.mean))
        return np.asarray(intercept + slope * self.mean + leaning)


@dataclass(frozen=True)
class ScoreDesign:
    """How scores become features. Its codes are those of the votes that it was made from."""

    standard: Standard
    # The usual number of a target's scores, and the share of a score's variance that is its own.
    quorum: float
    noise: float

    @classmethod
    def of(cls, votes: Votes, takes_log_odds: bool) -> tuple["ScoreDesign", Scored]:
        design = cls(Standard.of(votes, takes_log_odds), 1.0, 0.0)
        target, source, gap, mean, count = design._centred(*given_scores(votes), votes.n_targets)
        noise = gap @ gap / max(len(gap) - int(np.count_nonzero(count)), 1)
        design = replace(design, quorum=max(float(np.median(count)), 1), noise=min(float(noise), 1))
        return design, design._scaled(Scored(target, source, gap, mean, count))

    def scored(self, target: IntArray, source: IntArray, score: FloatArray, size: int) -> Scored:
        """For `size` targets."""
        return self._scaled(self._centred(target, source, score, size))

    def _centred(self, target: IntArray, source: IntArray, score: FloatArray, size: int) -> Scored:
        score = self.standard.scores(source, score)
        if not (is_given := ~np.isnan(score)).all():
            target, source, score = target[is_given], source[is_given], score[is_given]
        count = np.bincount(target, minlength=size)
        mean = np.bincount(target, score, size) / np.maximum(count, 1)
        source = np.minimum(source, len(self.standard.centre) - 1)
        return Scored(target, source, score - mean[target], mean, count)

    def _scaled(self, scored: Scored) -> Scored:
        gap = scored.gap / np.maximum(scored.n_scores, self.quorum)[scored.target]
        # Spearman and Brown's reliability of the mean, over that of a usual target's.
        own, usual = (
            1 - self.noise + self.noise / np.maximum(n, 1) for n in (scored.n_scores, self.quorum)
        )
        return scored._replace(gap=gap, mean=scored.mean * usual / own)
