"""For `changed`, each run fits a vote to a fresh table, and tests a fresh batch. For `over_cap` and the
intervals, one vote meets fresh labelled batches, and its real error is taken from 100,000 targets."""

from functools import cache, partial

import numpy as np

import corrtom as ct
from validation.claims import World, key_of
from validation.claims._score_panels import ScorePanel, root_mean_square, scoring
from validation.claims._votes import at_random, simulated
from validation.common import seeded

CLAIMS = {
    "drift_test.changed": "The answers have changed",
    "drift_test.over_cap": "The decisions on a new batch break the cap",
}
CHANGED, OVER_CAP = CLAIMS
FIVE = np.linspace(0.1, 0.25, 5)


def drift_world(name, draw, n_fitted=600, n_new=200, change=None):
    def observe(rng):
        vote = ct.fit_vote(draw(rng, n_fitted).table(), n_resamples=10, rng=rng)
        batch = draw(rng, n_new) if change is None else change(rng, draw(rng, n_new))
        found = ct.drift_test(vote, batch.frame(np.zeros(n_new, bool)))
        # Where a reader was swapped, the claim counts only if it names that one first.
        return {CHANGED: found.verdict == "changed" and (change is None or found.readers[0] == 0)}

    return World(name, observe, **{"false" if change is None else "true": (CHANGED,)})


def with_habits(rng, n_targets, size):
    """A cluster's targets share their truth, and which readers time out on them."""
    panel = simulated(rng, n_targets, FIVE, size=size, shared=0.6)
    truth = panel.truth[panel.cluster * size]
    is_asked = (rng.random(panel.answers.shape) < [1, 0.9, 0.9, 0.7, 0.7])[panel.cluster]
    answers = panel.answers ^ (panel.truth ^ truth)[:, None]
    return panel._replace(answers=np.where(is_asked, answers, -1), truth=truth)


def swapped(rng, panel):
    """The first reader gives way to a weaker one, with the same shares of labels or scores."""
    if isinstance(panel, ScorePanel):
        is_redrawn, own = rng.random(len(panel.truth)) < 0.6, panel.scores[:, 0]
        panel.scores[:, 0] = np.where(is_redrawn, rng.permutation(own), own)
    else:
        panel.answers[:, 0] = panel.truth ^ (rng.random(len(panel.truth)) < 0.3)
    return panel


def cap_world(name, draw, n_targets, n_labels, error, role):
    """Truths are flipped, a cluster at a time, until `error` of the decisions are wrong."""

    @cache
    def fitted():
        rng = seeded(name)
        vote, others = (
            ct.fit_vote(draw(rng, 3000).table(), max_error=0.1, rng=rng),
            draw(rng, 100_000),
        )
        decisions = ct.decide(vote, others.table(np.zeros(100_000, bool)))
        own = np.mean((decisions.answer != others.truth)[~decisions.deferred])
        return vote, (error - own) / (1 - 2 * own)

    def observe(rng):
        (vote, chance), panel = fitted(), draw(rng, n_targets)
        cluster = np.arange(n_targets) if panel.cluster is None else panel.cluster
        panel = panel._replace(truth=panel.truth ^ (rng.random(n_targets) < chance)[cluster])
        found = ct.drift_test(
            vote, panel.table(at_random(rng, panel, n_labels)), n_resamples=1000, rng=rng
        )
        is_covered = found.error_low <= error <= found.error_high
        return {OVER_CAP: key_of(found._error_meaning()) == OVER_CAP, "drift_test": is_covered}

    return World(name, observe, **{role: (OVER_CAP,)}, intervals=("drift_test",))


def score_error_world(name, draw, n_targets):
    @cache
    def fitted():
        rng = seeded(name)
        vote, others = ct.fit_vote(draw(rng, 200).table(), rng=rng), draw(rng, 100_000)
        return vote, root_mean_square(ct.decide(vote, others.table(False)).answer - others.truth)

    def observe(rng):
        vote, error = fitted()
        found = ct.drift_test(vote, draw(rng, n_targets).table(), n_resamples=1000, rng=rng)
        return {"drift_test(score)": found.error_low <= error <= found.error_high}

    return World(name, observe, intervals=("drift_test(score)",))


LABELS = partial(simulated, rates=FIVE)
SKEWED = partial(scoring, noise=np.linspace(0.5, 1, 5), skewed=True)
WORLDS = [
    drift_world("drift: five readers, the same source", LABELS),
    drift_world("drift: clusters of 10 share truths and gaps", partial(with_habits, size=10)),
    drift_world("drift: a batch of four clusters of 25", partial(with_habits, size=25), n_new=100),
    drift_world(
        "drift: a sparse crowd and eight labels",
        partial(simulated, rates=np.linspace(0.05, 0.5, 20), n_labels=8, asked=0.15),
        n_fitted=300,
    ),
    drift_world(
        "drift: a class of 3%, fitted on 200, a batch of 3,000",
        partial(simulated, rates=FIVE / 8, first=0.03),
        200,
        3000,
    ),
    drift_world("drift: skewed scores, gaps and clusters of 8", partial(SKEWED, size=8, asked=0.8)),
    drift_world("drift: one of five readers is swapped", LABELS, change=swapped),
    drift_world(
        "drift: one of five scorers is swapped",
        partial(scoring, noise=np.full(5, 0.6)),
        change=swapped,
    ),
    cap_world("cap: the error is at the cap, 100 labels of 300", LABELS, 300, 100, 0.1, "false"),
    cap_world(
        "cap: the error is at the cap, 40 clusters of 5",
        partial(LABELS, size=5),
        200,
        200,
        0.1,
        "false",
    ),
    cap_world(
        "cap: the error is 25% under a cap of 10%, 150 labels", LABELS, 150, 150, 0.25, "true"
    ),
    score_error_world("drift: the error of skewed scores, 60 labels", SKEWED, 60),
]
