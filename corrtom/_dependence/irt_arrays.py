"""Sums over each target's posterior of difficulty, on a grid, in plain NumPy.

A target's log posterior at a node is `base` + pull * node, where `base` depends only on who
answered and the pull is the summed slope of those who erred. Large tables use the compiled twins in
irt_kernels.py.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrtom._core.types import FloatArray, IntArray

# A log density, below its peak. Most nodes are beyond it, and their exponentials are dear.
_NEGLIGIBLE = -30


class Data(NamedTuple):
    starts: IntArray
    source: IntArray
    # In single precision, as a reader may be credited with part of an error.
    wrong: Any
    total: IntArray
    # Targets, so ordered that those with the same answerers, and so the same pool, are neighbours.
    rows: IntArray
    pools: IntArray
    weights: FloatArray


class Model(NamedTuple):
    nodes: FloatArray
    log_prior: FloatArray
    # By source and node: the chance of an error, and minus the log chance of none.
    rates: FloatArray
    softplus: FloatArray


class PlainSums:
    def __init__(self, data: Data, n_sources: int) -> None:
        dense = np.zeros((2, len(data.starts) - 1, n_sources))
        cells = np.repeat(np.arange(dense.shape[1]), np.diff(data.starts)), data.source
        dense[0][cells], dense[1][cells] = data.wrong, data.total
        self._wrong, self._asked = dense[:, data.rows]
        self._rows, self._weights = data.rows, data.weights

    def expectations(self, model: Model, pulls: FloatArray) -> tuple[Any, ...]:
        """The log-likelihood less its intercept terms, each source's answers expected at each
        node, and each row's posterior mean and variance."""
        density, mass, log_peak = self._posterior(model, pulls)
        answers = (self._asked.T * (self._weights / mass)) @ density
        means, squares = density @ model.nodes / mass, density @ model.nodes**2 / mass
        return self._weights @ (log_peak + np.log(mass)), answers, means, squares - means**2

    def scores(self, model: Model, pulls: FloatArray, groups: IntArray) -> FloatArray:
        """Each group of targets' gradient: by the intercepts, then by each source's slope."""
        density, mass, _ = self._posterior(model, pulls)
        residuals = [
            self._wrong * (density @ factor)[:, None]
            - self._asked * (density @ (model.rates * factor).T)
            for factor in (np.ones(len(model.nodes)), model.nodes)
        ]
        by_group = sparse.csc_array((1 / mass, groups[self._rows], np.arange(len(mass) + 1)))
        return by_group @ np.hstack(residuals)

    def _posterior(self, model: Model, pulls: FloatArray) -> tuple[FloatArray, ...]:
        """Each row's density as a share of its peak, the sum of those, and the log of the peak."""
        terms = np.column_stack([np.ones(len(pulls)), pulls, self._asked])
        logs = terms @ np.vstack([model.log_prior, model.nodes, -model.softplus])
        log_peak = logs.max(axis=1)
        logs -= log_peak[:, None]
        density = np.exp(logs, out=np.zeros_like(logs), where=logs > _NEGLIGIBLE)
        return density, density.sum(axis=1), log_peak
