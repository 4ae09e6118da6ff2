"""Compiled sums over each target's posterior of difficulty. irt_arrays.py says the first two plainly."""

from typing import Any

import numpy as np

from corrtom._core.compiling import compiled
from corrtom._core.types import FloatArray, IntArray
from corrtom._dependence.irt_arrays import Data, Model

_vectorised = compiled(fastmath={"reassoc", "contract"})
_BUFFER_ROWS = 512


@_vectorised
def expectations(data: Data, model: Model, pulls: FloatArray) -> tuple[Any, ...]:
    n_rows, n_nodes = len(data.rows), len(model.nodes)
    base, posterior, mass = np.empty(n_nodes), np.empty(n_nodes), np.zeros(n_nodes)
    answers = np.zeros(model.rates.shape)
    means, variances, log_likelihood = np.empty(n_rows), np.empty(n_rows), 0.0
    for i, target in enumerate(data.rows):
        low, high, log_mass = _posterior(data, model, i, pulls[i], base, posterior, 21.0)
        log_likelihood += data.weights[i] * log_mass
        mean = square = 0.0
        for q in range(low, high):
            mean += posterior[q] * model.nodes[q]
            square += posterior[q] * model.nodes[q] ** 2
            mass[q] += data.weights[i] * posterior[q]
        means[i], variances[i] = mean, square - mean**2
        if i + 1 == len(data.rows) or data.pools[i + 1] != data.pools[i]:
            for entry in range(data.starts[target], data.starts[target + 1]):
                source, total = np.uint32(data.source[entry]), float(data.total[entry])
                for q in range(len(mass)):
                    answers[source, q] += total * mass[q]
            mass[:] = 0
    return log_likelihood, answers, means, variances


@_vectorised
def scores(data: Data, model: Model, pulls: FloatArray, groups: IntArray) -> FloatArray:
    n_sources = len(model.rates)
    base, posterior = np.zeros((2, len(model.nodes)))
    result = np.zeros((groups.max() + 1, 2 * n_sources))
    for i, target in enumerate(data.rows):
        low, high, _ = _posterior(data, model, i, pulls[i], base, posterior, 16.0)
        weights, nodes = posterior[low:high], model.nodes[low:high]
        for entry in range(data.starts[target], data.starts[target + 1]):
            source, plain, tilted = data.source[entry], 0.0, 0.0
            rates = model.rates[source, low:high]
            for q in range(len(weights)):
                residual = weights[q] * (data.wrong[entry] - data.total[entry] * rates[q])
                plain += residual
                tilted += residual * nodes[q]
            result[groups[target], source] += plain
            result[groups[target], n_sources + source] += tilted
    return result


@_vectorised
def missing_information(
    data: Data, model: Model, pulls: FloatArray, has_one_slope: bool
) -> FloatArray:
    """Louis's correction to the information, as a lower triangle: the gradient's covariance."""
    n_sources, n_nodes = model.rates.shape
    base, posterior = np.zeros((2, n_nodes))
    size = n_sources + (1 if has_one_slope else n_sources)
    result, buffer, filled = np.zeros((size, size)), np.empty((0, 0), np.float32), 0
    expected, mean = np.empty((0, 0), np.float32), np.empty(0, np.float32)
    for i, target in enumerate(data.rows):
        first, last = data.starts[target], data.starts[target + 1]
        source, wrong, m = data.source[first:last], data.wrong[first:last], last - first
        width = m + (1 if has_one_slope else m)
        if i == 0 or data.pools[i] != data.pools[i - 1]:
            buffer = np.empty((_BUFFER_ROWS + n_nodes, width), np.float32)
            expected, mean = np.empty((n_nodes, m), np.float32), np.empty(width, np.float32)
            for j in range(m):
                for q in range(n_nodes):
                    expected[q, j] = data.total[first + j] * model.rates[np.uint32(source[j]), q]
        low, high, _ = _posterior(data, model, i, pulls[i], base, posterior, 12.0)
        rows, filled = buffer[filled : filled + high - low], filled + high - low
        _gradients(wrong, expected[low:high], model.nodes[low:high], rows)
        _standardise(rows, posterior[low:high], data.weights[i], mean)
        if filled >= _BUFFER_ROWS or i + 1 == len(data.rows) or data.pools[i + 1] != data.pools[i]:
            block, filled = buffer[:filled].T @ buffer[:filled], 0
            slopes = n_sources + source[: width - m] * (not has_one_slope)
            index = np.append(source, slopes).astype(np.uint32)
            for j in range(width):
                for k in range(j + 1):
                    result[index[j], index[k]] += block[j, k]
    return result


@_vectorised
def _gradients(wrong: Any, expected: Any, nodes: FloatArray, rows: Any) -> None:
    """A row per node: the residuals, then the same times the node, summed if there is one slope."""
    m = len(wrong)
    for q in range(len(nodes)):
        node, total, tilted = np.float32(nodes[q]), np.float32(0), rows[q, m:]
        for j in range(m):
            rows[q, j] = wrong[j] - expected[q, j]
            total += rows[q, j]
        for j in range(len(tilted)):
            tilted[j] = node * rows[q, j]
        if len(tilted) == 1:
            tilted[0] = node * total


@_vectorised
def _standardise(rows: Any, posterior: FloatArray, weight: float, mean: Any) -> None:
    """Centre and scale the rows, so that their cross product is the weighted covariance."""
    mean[:] = 0
    for q in range(len(rows)):
        for j in range(len(mean)):
            mean[j] += np.float32(posterior[q]) * rows[q, j]
    for q in range(len(rows)):
        scale = np.float32(np.sqrt(weight * posterior[q]))
        for j in range(len(mean)):
            rows[q, j] = (rows[q, j] - mean[j]) * scale


@compiled(inline="always")
def _posterior(
    data: Data,
    model: Model,
    i: int,
    pull: float,
    base: FloatArray,
    posterior: FloatArray,
    depth: float,
) -> tuple[int, int, float]:
    """Fill in row i's posterior where it is within e^-depth of its peak; say where, and its mass."""
    nodes, entries = model.nodes, range(data.starts[data.rows[i]], data.starts[data.rows[i] + 1])
    if i == 0 or data.pools[i] != data.pools[i - 1]:
        for q in range(len(nodes)):  # a slice assignment takes numba three seconds to compile
            base[q] = model.log_prior[q]
        for entry in entries:
            source, total = np.uint32(data.source[entry]), float(data.total[entry])
            for q in range(len(nodes)):
                base[q] -= total * model.softplus[source, q]
    low, high = 0, len(nodes) - 1
    while low < high:  # the posterior has one peak
        q = (low + high) // 2
        rises = base[q + 1] - base[q] + pull * (nodes[q + 1] - nodes[q]) > 0
        low, high = (q + 1, high) if rises else (low, q)
    peak = base[low] + pull * nodes[low]
    while low > 0 and base[low - 1] + pull * nodes[low - 1] > peak - depth:
        low -= 1
    while high < len(nodes) and base[high] + pull * nodes[high] > peak - depth:
        high += 1
    mass = 0.0
    for q in range(low, high):
        posterior[q] = np.exp(base[q] + pull * nodes[q] - peak)
        mass += posterior[q]
    for q in range(low, high):
        posterior[q] /= mass
    return low, high, peak + np.log(mass)
