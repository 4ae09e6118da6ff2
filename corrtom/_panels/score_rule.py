"""A fitted vote of readers who give scores. It gives a verdict, or a score with limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._panels.vote_rule import DECIMALS, Choices, Rule
from corrtom._tables.table import Scale
from corrtom._tables.votes import Votes
from corrtom._votes.score_features import Scored, ScoreDesign
from corrtom._votes.score_model import Line
from corrtom._votes.standard_scores import Standard, given_scores


class Band(NamedTuple):
    """A truth is within `multiple` standard errors of its fitted score, at this `level`."""

    # Of the error, on a target that has all its usual readers.
    variance: float
    multiple: float
    level: float


@dataclass(frozen=True)
class ScoreRule(Rule):
    """Its `labels` are a no and a yes; or none, and then it has a `band`."""

    scale: Scale
    design: ScoreDesign
    line: Line
    band: Band | None = None

    @property
    def standard(self) -> Standard:
        return self.design.standard

    def choices(self, votes: Votes) -> Choices:
        return self.chosen(*given_scores(votes), votes.n_targets)

    def chosen(self, target: IntArray, source: IntArray, score: FloatArray, size: int) -> Choices:
        """For `size` targets. A score that is off the scale abstains."""
        is_off = self.standard.is_off_scale(source, score)
        n_off, n_given = (
            np.bincount(target[is_off], minlength=size),
            np.bincount(target, None, size),
        )
        scored = self.design.scored(target, source, np.where(is_off, np.nan, score), size)
        predicted, has_answer = self.line.predicted(scored), n_given > n_off
        is_unfit = (2 * n_off >= n_given) | (scored.n_scores == 0)
        if self.band is None:
            verdict, probability = self._verdicts(predicted)
            return Choices(np.where(has_answer, verdict, -1), probability * has_answer, is_unfit)
        margin = self.band.multiple * np.sqrt(self.band.variance + self.lost_variance(scored))
        bounds = (predicted + margin * np.array([[0], [-1], [1]])).clip(*self.line[1:])
        return Choices(
            np.where(has_answer, bounds, np.nan).T,
            np.where(has_answer, self.band.level, 0),
            is_unfit,
        )

    def _verdicts(self, log_odds: FloatArray) -> tuple[IntArray, FloatArray]:
        chances = special.expit(log_odds[:, None] * [-1, 1])
        verdict = np.argmin(chances @ (1 - np.eye(2) if self.costs is None else self.costs[:2]), 1)
        return verdict, np.where(verdict, chances[:, 1], chances[:, 0]).round(DECIMALS)

    def lost_variance(self, scored: Scored) -> FloatArray:
        """By target: what its having few scores, or none from a usual reader, adds to the error."""
        count, size = np.maximum(scored.n_scores, 1), len(scored.mean)
        for_few = self.line.coefficients[1] ** 2 * (1 / count - 1 / self.design.quorum)
        usual = np.append(self.presence.round(), 0)
        own = self._standard_weights * (usual > 0)
        absent, squares = (
            x @ usual - np.bincount(scored.target, x[scored.source], size) for x in (own, own**2)
        )
        return np.asarray(
            self.design.noise * np.maximum(for_few, squares + absent**2 / count).clip(0)
        )

    def weights(self) -> FloatArray:
        """What a unit of each source's score adds, on a usual target."""
        spread = self.standard.spread
        return (self._standard_weights / np.where(spread > 0, spread, np.inf))[:-1]

    @cached_property
    def _standard_weights(self) -> FloatArray:
        slope, lean = self.line.coefficients[1], self.line.coefficients[2:]
        says = self.standard.spread > 0
        usual = np.average(lean, weights=np.append(self.presence, 0) * says)
        return np.asarray(says * (slope + lean - usual) / self.design.quorum)
