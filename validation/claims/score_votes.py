"""The claims of `fit_vote`, where readers give scores or confidences. Each run fits a fresh table and
meets 20,000 other targets, as for the votes. `decide.limits` is whether one of those, drawn at random,
has its truth between its limits."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import corrtom as ct
from validation.claims import World
from validation.claims._score_panels import root_mean_square, scoring
from validation.claims._votes import (
    BOTH,
    CAP,
    PLAIN,
    READER,
    breaks_cap,
    interval_keys,
    vote_outcomes,
)
from validation.common import seeded

CLAIMS = {}
LIMITS = "decide.limits"
RIVALS = (PLAIN, READER, BOTH)
RESAMPLES = 1000


def score_world(name, draw, n_targets, choose=None, *, false=(), true=(), is_sparse=False):
    @cache
    def future():
        panel = draw(seeded(name), 20_000)
        return panel, panel.table(False)

    def observe(rng):
        panel = draw(rng, n_targets)
        labelled = np.ones(n_targets, bool) if choose is None else choose(rng, panel)
        vote = ct.fit_vote(panel.table(labelled), n_resamples=RESAMPLES, rng=rng)
        others, table = future()
        decisions = ct.decide(vote, table)

        def rival_error(rival):
            guess = rival.label if rival.rule == "constant" else np.nanmean(others.scores, axis=1)
            if rival.reader is not None:
                # Its line is fitted to the labels as they come, or to all if they are not random.
                seen = panel.take(labelled if choose is None else slice(None))
                line = np.polyfit(seen.scores[:, rival.reader], seen.truth, 1)
                guess = np.polyval(line, others.scores[:, rival.reader])
            return root_mean_square(guess - others.truth)

        error, one = root_mean_square(decisions.answer - others.truth), rng.integers(20_000)
        is_held = decisions.low[one] <= others.truth[one] <= decisions.high[one]
        return vote_outcomes(vote, error, rival_error, False, true, "(score)") | {LIMITS: is_held}

    terms = ("plain", "constant") if is_sparse else ("plain", "reader", "constant")
    return World(name, observe, false, true, (*interval_keys("(score)", terms), LIMITS))


def verdict_world(name, draw, n_targets, cap, *, false=(CAP,), true=(), costs=None, **reading):
    """`reading` is a `cutoff`, or `as_confidences`, or nothing."""
    cutoff = 0.5 if reading.get("as_confidences") else reading.get("cutoff")
    prices = 1 - np.eye(2) if costs is None else np.array(costs)

    def table_of(panel, labelled):
        if reading.get("as_confidences"):
            return panel.table_of_confidences(labelled)
        return panel.table(labelled, cutoff=cutoff)

    @cache
    def future():
        panel = draw(seeded(name), 20_000)
        is_yes = panel.truth >= (cutoff if panel.truth.max() > 1 else 1)
        return panel.scores, 1 * is_yes, table_of(panel, False)

    def observe(rng):
        options = {
            "max_error": cap,
            "costs": costs and pd.DataFrame(costs),
            "n_resamples": RESAMPLES,
        }
        vote = ct.fit_vote(table_of(draw(rng, n_targets), True), **options, rng=rng)
        scores, truth, table = future()
        decisions = ct.decide(vote, table)

        def rival_cost(rival):
            if rival.rule == "constant":
                return prices[truth, int(rival.label)].mean()
            if rival.rule == "plain vote":
                return prices[truth, 1 * (np.mean(scores >= cutoff, axis=1) > 0.5)].mean()
            own = scores.mean(axis=1) if rival.reader is None else scores[:, rival.reader]
            return prices[truth, 1 * (own >= (cutoff or rival.cutoff))].mean()

        cost = prices[truth, decisions.answer.to_numpy(int)].mean()
        is_broken = breaks_cap(vote, decisions, truth)
        return vote_outcomes(vote, cost, rival_cost, is_broken, true, "(verdict from scores)")

    return World(name, observe, false, true, interval_keys("(verdict from scores)"))


def panel_of(*noise, **options):
    return partial(scoring, noise=np.array(noise), **options)


def unrelated(rng, n_targets):
    panel = scoring(rng, n_targets, np.ones(8), skewed=True)
    return panel._replace(truth=rng.permutation(panel.truth))


def mean_is_right(rng, n_targets):
    """No fit can beat the plain mean."""
    panel = scoring(rng, n_targets, np.ones(5))
    return panel._replace(truth=panel.scores.mean(axis=1) + 0.5 * rng.standard_t(5, n_targets))


def one_is_enough(rng, n_targets):
    """The others only repeat the first, with noise."""
    panel = scoring(rng, n_targets, np.full(6, 0.4), shared=0)
    panel.scores[:, 1:] = (
        panel.scores[:, :1] + rng.normal(size=(n_targets, 1)) + rng.normal(size=(n_targets, 5))
    )
    return panel


def low_scores_first(rng, panel):
    return rng.random(len(panel.truth)) < np.where(panel.scores.mean(axis=1) < 4, 0.5, 0.1)


def of_verdicts(rng, n_targets, *, noise, ranges=1.0, as_chances=False, least=0.0, **options):
    panel = scoring(rng, n_targets, np.array(noise), **options)
    scores = expit(4 * panel.scores) if as_chances else panel.scores * ranges
    return panel._replace(scores=scores, truth=1.0 * (panel.truth > least))


OFFSETS = np.linspace(-0.5, 1.5, 6)
SKEWED = panel_of(*np.linspace(0.6, 1.2, 6), skewed=True)
WORLDS = [
    score_world(
        "scores: six like readers with offsets, 200 labels",
        panel_of(*[1.0] * 6, shared=0.3, offsets=OFFSETS),
        200,
        true=RIVALS,
    ),
    score_world("scores: skewed to a ceiling, 30 labels", SKEWED, 30, false=RIVALS),
    score_world("scores: skewed to a ceiling, 150 labels", SKEWED, 150, false=RIVALS),
    score_world(
        "scores: skewed, and unrelated to the truth, 60 labels", unrelated, 60, false=RIVALS
    ),
    score_world(
        "scores: the plain mean is best, heavy tails, 100 labels", mean_is_right, 100, false=RIVALS
    ),
    score_world(
        "scores: one reader is enough, 100 labels",
        one_is_enough,
        100,
        false=(READER, BOTH),
        true=(PLAIN,),
    ),
    score_world(
        "scores: a sparse crowd, 30 clusters of 8",
        panel_of(*np.linspace(0.5, 1.5, 12), size=8, asked=0.2, offsets=np.linspace(-0.5, 0.5, 12)),
        240,
        false=(PLAIN,),
        is_sparse=True,
    ),
    score_world(
        "scores: skewed, labelled mostly where low", SKEWED, 800, low_scores_first, false=RIVALS
    ),
    score_world(
        "scores: ten poor readers, 50 labels",
        panel_of(*np.linspace(1.5, 3, 10), shared=1.5),
        50,
        false=RIVALS,
    ),
    score_world(
        "scores: three near copies at a ceiling, 25 clusters of 4",
        panel_of(0.2, 0.2, 0.3, skewed=True, size=4, shared=0.8),
        100,
        false=RIVALS,
    ),
    verdict_world(
        "verdicts: scores on five ranges, 500 labels, cap 8%",
        partial(of_verdicts, noise=[1.0] * 5, shared=0.2, ranges=np.array([1, 1, 5, 10, 100])),
        500,
        0.08,
        true=(CAP, *RIVALS),
        false=(),
    ),
    verdict_world(
        "verdicts: near copies' scores, no cutoff, 40 clusters of 4, cap 15%",
        partial(of_verdicts, noise=[0.15] * 5, shared=0.7, size=4),
        160,
        0.15,
        false=(CAP, *RIVALS),
    ),
    verdict_world(
        "verdicts: skewed scores cut at 3, a miss costs five, 300 labels, cap 5%",
        panel_of(*np.linspace(0.6, 1.2, 5), skewed=True),
        300,
        0.05,
        false=(CAP, *RIVALS),
        costs=[[0, 5], [1, 0]],
        cutoff=3,
    ),
    verdict_world(
        "verdicts: overconfident readers' confidences, 200 labels, cap 12%",
        partial(of_verdicts, noise=[0.6, 0.9, 1.2], as_chances=True),
        200,
        0.12,
        false=(CAP, *RIVALS),
        as_confidences=True,
    ),
]
