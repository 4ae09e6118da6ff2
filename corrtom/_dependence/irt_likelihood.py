"""Marginal maximum likelihood for logit P(wrong) = intercept + slope * difficulty."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse, special

from corrtom._core.hashing import examples, hashed
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._dependence.irt_arrays import Data, Model, PlainSums
from corrtom._tables.matrix import Answers

MAX_SLOPE = 10.0
# In the 2PL, a reader with fewer errors, or right answers, than this has a prior on its slope.
FEW_ERRORS = 15
PRIOR_SLOPE, PRIOR_SD = 1.5, 1.5
MAX_ROUNDS = 10
_CLOSE_RANGE = 2.5
_MOST_PLAIN_WORK, _MOST_PLAIN_CELLS = 120_000, 1_000_000


@dataclass(frozen=True)
class Fit:
    answers: Answers
    has_one_slope: bool
    intercepts: FloatArray
    slopes: FloatArray
    nodes: FloatArray
    widths: FloatArray
    converged: bool = False

    @cached_property
    def model(self) -> Model:
        logits = self.intercepts[:, None] + self.slopes[:, None] * self.nodes
        log_prior = np.log(self.widths / np.sqrt(2 * np.pi)) - self.nodes**2 / 2
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return Model(self.nodes, log_prior, np.exp(logits - softplus), softplus)

    def joined(self, per_slope: Any) -> Any:
        """Terms of each source's slope, on the last axis, as terms of the free slopes."""
        return per_slope.sum(axis=-1, keepdims=True) if self.has_one_slope else per_slope

    def scores(self, answers: Answers, pools: IntArray, groups: IntArray) -> FloatArray:
        rows = np.argsort(pools, kind="stable")
        pulls = answers.by_target(answers.wrong * self.slopes[answers.source])[rows]
        data = _data(answers, rows, pools, np.ones(len(rows)))
        both = _posterior_sums(data, answers.n_sources).scores(self.model, pulls, groups)
        by_intercept, by_slope = np.split(both, 2, axis=1)
        return np.hstack([by_intercept, self.joined(by_slope)])

    def simulated(self, rng: np.random.Generator) -> Answers:
        """The same answers asked of fresh targets."""
        answers = self.answers
        difficulty = rng.normal(size=answers.n_targets)[answers.target]
        logits = self.intercepts[answers.source] + self.slopes[answers.source] * difficulty
        return answers.with_errors(rng.random(len(logits)) < special.expit(logits))


class Likelihood:
    """One table's likelihood, with identical targets merged."""

    def __init__(self, answers: Answers, has_one_slope: bool) -> None:
        self.answers, self.has_one_slope = answers, has_one_slope
        tags = hashed(np.arange(2 * answers.n_sources)).view(np.int64).reshape(2, -1)
        shape = (answers.n_targets, answers.n_sources)
        asked = sparse.csr_array((answers.total, answers.source, answers.starts), shape)
        wrong = sparse.csr_array((answers.wrong, answers.source, answers.starts), shape, copy=True)
        wrong.eliminate_zeros()
        self.pools = pd.factorize(pool_key := asked @ tags[0])[0]
        self._data, self._row_of = self._merged(pool_key + wrong @ tags[1])
        self._erred = wrong[self._data.rows].astype(float)
        self._last: tuple[bytes, tuple[Any, ...]] = b"", ()
        self._large_target = np.quantile(asked.sum(axis=1), 0.9)
        self.errors, self.totals = wrong.sum(axis=0), asked.sum(axis=0)
        flatness = 1.0 * (self.errors == 0) - (self.errors == self.totals)
        self.is_flat: BoolArray = flatness != 0
        # A reader who never errs, or always does, is credited with up to half the other outcome.
        # It is spread over the reader's targets: tied to the intercept alone, it would reward
        # shifting every intercept against every difficulty, and so a slope without limit.
        credit = flatness / (2 * self.totals + 2)
        self._credited = self._erred + asked[self._data.rows] @ sparse.diags_array(credit)
        self._credited_errors = self.errors + credit * self.totals
        if self.is_flat.any():
            credited = answers.wrong + answers.total * credit[answers.source]
            self._data = self._data._replace(wrong=credited.astype(np.float32))
        self._sums = _posterior_sums(self._data, answers.n_sources)
        scarce = np.minimum(self.errors, self.totals - self.errors) < FEW_ERRORS
        self.has_prior: BoolArray = scarce & (not has_one_slope)

    def maximum(self) -> Fit:
        slopes = np.full(len(self.errors), PRIOR_SLOPE)
        intercepts = 1.35 * special.logit((self.errors + 0.5) / (self.totals + 1))
        nodes = np.linspace(-6, 6, 25)
        fit = Fit(self.answers, self.has_one_slope, intercepts, slopes, nodes, 0 * nodes + 0.5)
        fineness = 1.0
        for attempt in range(MAX_ROUNDS):
            # The first round is short: it only finds the scale for the grid and the steps.
            fit = self._climbed(
                self._regridded(fit, fineness if attempt else 0.6), 200 if attempt else 8
            )
            if attempt and fit.converged:
                rough, fine = map(self.value, (fit, self._regridded(fit, 1.6 * fineness)))
                if abs(rough - fine) < max(1e-3, 1e-7 * abs(fine)):
                    if fit.slopes.sum() >= 0:
                        return fit
                    return replace(
                        fit, slopes=-fit.slopes, nodes=-fit.nodes[::-1], widths=fit.widths[::-1]
                    )
                fineness *= 1.3
        return replace(fit, converged=False)

    def value(self, fit: Fit) -> float:
        """Of the answers as they are, without credit."""
        if self.is_flat.any():
            value = self._sums.expectations(fit.model, self._erred @ fit.slopes)[0]
        else:
            value = self._expectations(fit)[0]
        return float(value + self.errors @ fit.intercepts)

    def difficulties(self, fit: Fit) -> tuple[FloatArray, FloatArray]:
        """Each target's posterior mean and standard deviation."""
        *_, means, variances = self._expectations(fit)
        return means[self._row_of], np.sqrt(np.maximum(variances, 0))[self._row_of]

    def information(self, fit: Fit) -> FloatArray:
        """The lower triangle of minus the Hessian, by the intercepts and then the free slopes."""
        from corrtom._dependence.irt_kernels import missing_information

        result = missing_information(
            self._data, fit.model, self._credited @ fit.slopes, self.has_one_slope
        )
        result *= -1
        plain, crossed, tilted = self._complete_information(fit)
        own = np.arange(len(plain))
        slope = len(plain) + own * (not self.has_one_slope)
        cells = np.r_[own, slope, slope], np.r_[own, own, slope]
        np.add.at(result, cells, np.r_[plain, crossed, tilted])
        return result

    def _merged(self, key: IntArray) -> tuple[Data, IntArray]:
        kinds = pd.factorize(key)[0]
        example = examples(kinds)
        order = np.argsort(self.pools[example], kind="stable")
        weights = np.bincount(kinds)[order].astype(float)
        return _data(self.answers, example[order], self.pools, weights), np.argsort(order)[kinds]

    def _complete_information(self, fit: Fit) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each source's information were difficulties known: intercept, both, and slope."""
        rates = fit.model.rates
        spread = self._expectations(fit)[1] * rates * (1 - rates)
        tilted = spread @ fit.nodes**2 + self.has_prior / PRIOR_SD**2
        return spread.sum(axis=1), spread @ fit.nodes, tilted

    def _regridded(self, fit: Fit, fineness: float) -> Fit:
        """A trapezoid rule, closest where posteriors are narrowest and widening as sinh does."""
        rates, slopes = fit.model.rates, np.abs(fit.slopes)
        per_answer = (self.totals * slopes**2) @ (rates * (1 - rates)) / self.totals.sum()
        centre = np.clip(fit.nodes[per_answer.argmax()], -3, 3)
        stretch = np.hypot(_CLOSE_RANGE, fit.nodes - centre)
        sharpness = np.sqrt(1 + self._large_target * per_answer) * stretch
        step = 1.2 / max(sharpness[np.abs(fit.nodes) < 4].max(), 1.2 * _CLOSE_RANGE * slopes.max())
        ends = np.arcsinh((np.array([-7, 7]) * np.sqrt(fineness) - centre) / _CLOSE_RANGE)
        steps, step = np.linspace(
            ends[0], ends[1], int(np.ptp(ends) / step * fineness) + 12, retstep=True
        )
        widths = _CLOSE_RANGE * np.cosh(steps) * step
        return replace(fit, nodes=centre + _CLOSE_RANGE * np.sinh(steps), widths=widths)

    def _expectations(self, fit: Fit) -> tuple[Any, ...]:
        """The kernel's sums. The last are kept, since a climb starts and ends where others look."""
        key = np.concatenate([fit.intercepts, fit.slopes, fit.nodes]).tobytes()
        if key != self._last[0]:
            self._last = key, self._sums.expectations(fit.model, self._credited @ fit.slopes)
        return self._last[1]

    def _climbed(self, start: Fit, max_steps: int) -> Fit:
        """L-BFGS-B, in coordinates where the information would be one if difficulties were known."""
        plain, crossed, tilted = self._complete_information(start)
        plain = plain + 0.05
        centre = crossed / plain
        n_sources = len(plain)
        erred, errors = self._credited.T, self._credited_errors
        scales = np.sqrt(np.append(plain, start.joined(tilted - crossed * centre) + 0.05))

        def at(point: FloatArray) -> Fit:
            levels, slopes = np.split(point / scales, [n_sources])
            slopes = slopes * np.ones(n_sources)
            return replace(start, intercepts=levels - slopes * centre, slopes=slopes)

        def loss(point: FloatArray) -> tuple[float, FloatArray]:
            fit = at(point)
            value, answers, means, _ = self._expectations(fit)
            weighted = erred @ (self._data.weights * means)
            expected = answers * fit.model.rates
            prior_gradient = self.has_prior * (fit.slopes - PRIOR_SLOPE) / PRIOR_SD**2
            value += errors @ fit.intercepts - prior_gradient @ (fit.slopes - PRIOR_SLOPE) / 2
            by_level = errors - expected.sum(axis=1)
            by_slope = weighted - expected @ fit.nodes - prior_gradient - centre * by_level
            return -value, -np.append(by_level, start.joined(by_slope)) / scales

        upper = np.append(np.full(n_sources, np.inf), MAX_SLOPE * scales[n_sources:])
        free_slopes = start.slopes[: len(scales) - n_sources]
        found = scipy.optimize.minimize(
            loss,
            np.append(start.intercepts + start.slopes * centre, free_slopes) * scales,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-upper, upper),
            options={
                "maxiter": max_steps,
                "gtol": min(1e-3, 1e-5 * n_sources),
                "ftol": 1e-15,
                "maxcor": 20,
            },
        )
        step = np.clip(found.x - found.jac, -upper, upper) - found.x
        return replace(at(found.x), converged=bool(np.abs(step).max() < 3e-3))


def _posterior_sums(data: Data, n_sources: int) -> Any:
    """Chosen by size alone, since the twins differ in the ninth digit and a seed must repeat."""
    if (
        len(data.rows) * (n_sources + 20) <= _MOST_PLAIN_WORK
        and len(data.starts) * n_sources <= _MOST_PLAIN_CELLS
    ):
        return PlainSums(data, n_sources)
    from corrtom._dependence.irt_kernels import expectations, scores

    return SimpleNamespace(expectations=partial(expectations, data), scores=partial(scores, data))


def _data(answers: Answers, rows: IntArray, pools: IntArray, weights: FloatArray) -> Data:
    entries = answers.starts, answers.source, answers.wrong.astype(np.float32), answers.total
    return Data(*entries, rows, pools[rows], weights)
