"""What is said of how labels were chosen, and the intervals that rest on it. The readers are simulated."""

import functools

import numpy as np
from scipy import special

import corrtom as ct
from validation.claims import World, key_of
from validation.claims._designs import Population, Sample, shares
from validation.common import seeded

CLAIMS = {"labels.contradicted": "The labelled targets do not look chosen as was declared"}
_KEYS = {
    "prevalence": "prevalence",
    "accuracy": "accuracy",
    "a reader's accuracy": "accuracy.reader",
    "recall": "accuracy(by truth)",
    "belief_knee": "belief_knee",
}


@functools.cache
def population(n_readers, share):
    """Readers who share hard targets, and who miss 1s more often than 0s."""
    rng = seeded("designs", n_readers)
    truth, difficulty = rng.integers(2, size=20_000), rng.normal(size=20_000)
    log_odds = 1.5 * difficulty[:, None] + truth[:, None] + np.linspace(-3, -2, n_readers)
    answer = truth[:, None] ^ (rng.random(log_odds.shape) < special.expit(log_odds))
    reader = np.broadcast_to(np.arange(n_readers), answer.shape)
    return Population(truth, answer, reader, 1 * (difficulty + rng.normal(size=20_000) > 0), share)


def declaring(design, labelled_by=None, n_readers=5, share=0.2):
    """By default, the design that was really used."""

    def observe(rng):
        world = population(n_readers, share)
        sample = Sample.drawn(rng, world, design)
        table = sample.table(
            **(sample.labels.declared if labelled_by is None else {"labelled_by": labelled_by})
        )
        notes = ct.joint_failure(table, n=1, n_resamples=10, rng=rng).notes
        seen = {"labels.contradicted": "labels.contradicted" in map(key_of, notes)}
        return seen if labelled_by else seen | _covered(world, table, rng)

    name = f"labels {design}, {n_readers} readers, declared {labelled_by or 'rightly'}"
    if labelled_by:
        return World(name, observe, true=tuple(CLAIMS), runs=100)
    return World(name, observe, false=tuple(CLAIMS), intervals=tuple(_KEYS.values()), runs=200)


def undeclared(design, n_readers, share):
    def observe(rng):
        world = population(n_readers, share)
        return _covered(world, Sample.drawn(rng, world, design).table(), rng)

    name = f"labels {design}, {n_readers} readers, undeclared"
    return World(name, observe, intervals=tuple(_KEYS.values()), runs=200)


def _covered(world, table, rng):
    found = shares(world, table, rng)
    return {
        key: found[name][1].conf_low <= found[name][0] <= found[name][1].conf_high
        for name, key in _KEYS.items()
    }


WORLDS = [
    declaring("at random"),
    declaring("100 of each true class", n_readers=3),
    declaring("mostly disputes"),
    declaring("mostly one subset"),
    declaring("by known chances"),
    declaring("mostly disputes", "random"),
    declaring("mostly disputes", "truth"),
    declaring("mostly one subset", "answers"),
    undeclared("100 of each true class", 1, 0.1),
    undeclared("100 of each verdict", 3, 0.2),
]
