"""Panels of scores. Each draws a matrix of targets by readers, and the targets' truths."""

import functools

import numpy as np
import pandas as pd
from scipy import special, stats

import corrtom as ct

_POPULATION = 120_000


def shared(rng, n_targets, size):
    """Standard normal, and half of its variance is common to a cluster."""
    own, common = rng.normal(size=n_targets), rng.normal(size=-(-n_targets // size))
    return (own + np.repeat(common, size)[:n_targets]) / np.sqrt(2)


def graded(values):
    return np.rint(values).clip(1, 5)


def ratings(rng, n_targets, size=1, offsets=(0, 0.4, -0.5, 0.9)):
    """From 1 to 5, against the mean of three people."""
    quality, taste = shared(rng, n_targets, size), shared(rng, n_targets, size)
    noise = rng.normal(size=(n_targets, len(offsets))) * np.linspace(0.5, 0.9, len(offsets))
    people = graded(3.3 + quality[:, None] + 0.5 * rng.normal(size=(n_targets, 3)))
    return graded(3.3 + (0.8 * quality + 0.5 * taste)[:, None] + offsets + noise), people.mean(1)


def crowd(rng, n_targets):
    return ratings(rng, n_targets, offsets=np.linspace(-0.7, 0.7, 30))


def ceiling(rng, n_targets, rate=0.1, size=1):
    """Most are perfect. Half of the failures fool every reader."""
    has_failed = shared(rng, n_targets, size) < special.ndtri(rate)
    loss = has_failed * rng.uniform(1, 4, n_targets)
    truth = 5 - np.rint(3 * loss) / 3 - (~has_failed & (rng.random(n_targets) < 0.1)) / 3
    seen = loss * (rng.random(n_targets) < 0.5)
    return graded(
        5.1 - seen[:, None] + rng.normal(size=(n_targets, 4)) * [0.4, 0.5, 0.6, 0.8]
    ), truth


def skewed(rng, n_targets, size=1, spread=0.6):
    """Lognormal, with errors in proportion."""
    log_truth, taste = spread * shared(rng, n_targets, size), 0.2 * shared(rng, n_targets, size)
    noise = rng.normal(size=(n_targets, 4)) * [0.15, 0.2, 0.25, 0.3] + [0.1, 0, -0.1, 0.2]
    return np.exp((0.9 * log_truth + taste)[:, None] + noise), np.exp(log_truth)


def blunders(rng, n_targets):
    """Precise readers, who all take 3% of the targets for others."""
    truth, other = rng.uniform(0, 100, (2, n_targets))
    seen = np.where(rng.random(n_targets) < 0.03, other, truth)
    return seen[:, None] + 5 * rng.normal(size=(n_targets, 4)), truth


def chances(rng, n_targets):
    """Overconfident probabilities of a verdict that a tenth of the targets have."""
    truth = rng.random(n_targets) < 0.1
    evidence = 2.0 * truth - 1.5 + 0.8 * rng.normal(size=n_targets)
    return special.expit(
        2 * (evidence[:, None] + 0.7 * rng.normal(size=(n_targets, 4)))
    ), 1.0 * truth


def unrelated(rng, n_targets, draw):
    """Every reader's scores are the first's, for other targets."""
    return np.column_stack([draw(rng, n_targets)[0][:, 0] for _ in range(4)]), draw(rng, n_targets)[
        1
    ]


def at_random(rng, scores, size, n_labels):
    return np.repeat(rng.permutation(len(scores) // size) < n_labels // size, size)


def where_low(rng, scores, size, n_labels):
    """The third with the lowest mean score is five times as likely to be labelled."""
    mean = np.nanmean(scores, axis=1)
    odds = 1 + 4 * (mean < np.quantile(mean, 1 / 3))
    return rng.random(len(scores)) < n_labels * odds / odds.sum()


def table_of(scores, truth, size=1, scale="interval", **options):
    cluster = np.arange(len(truth)) // size if size > 1 else None
    frame = pd.DataFrame(scores).add_prefix("r")
    return ct.from_wide(
        frame, values="answer", truth=truth, cluster=cluster, scale=scale, **options
    )


@functools.cache
def population(draw):
    return draw(np.random.default_rng(0), _POPULATION)


@functools.cache
def true_values(draw):
    """By plain formulas, on a population. Those of one reader are the first's."""
    scores, truth = population(draw)
    residual, m = scores - truth[:, None], scores.shape[1]
    covariance = np.cov(residual.T)
    correlations = [stats.spearmanr(column, truth).statistic for column in scores.T]

    def alpha(values):
        return 1 - values.var(axis=1, ddof=1).mean() / values.var()

    return {
        "bias": residual[:, 0].mean(),
        "rmse": np.sqrt(np.mean(residual[:, 0] ** 2)),
        "correlation": correlations[0],
        "all rmse": np.sqrt(np.mean(residual**2)),
        "all correlation": np.mean(correlations),
        "mean": truth.mean(),
        "worth": covariance.diagonal().mean() / covariance.mean(),
        "floor": np.sqrt(max(covariance[~np.eye(m, dtype=bool)].mean(), 0)),
        "interval": alpha(scores),
        "ordinal": alpha(stats.rankdata(scores).reshape(scores.shape)),
        "distance": np.sqrt(2 * scores.var(axis=1, ddof=1).mean()),
    }
