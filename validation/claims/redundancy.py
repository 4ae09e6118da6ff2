"""Readers err by a logistic model of a target's difficulty, and wrong answers tend to fall on one
lure among four labels. A world's true values are the estimates on 200,000 of its targets, all labelled;
for sampled readers, every one of those targets has fresh readers. Intervals have 400 resamples.
`n_eff.at_least` counts as false when the floor that it prints is above the true value. Intervals that
use unlabelled targets have a larger study of their own, on real tables: [few labels](few_labels.md).
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit

import corrtom as ct
from corrtom._core.results import meaning
from validation.claims import World, key_of
from validation.claims._tables import all_wrong, difficulties, draw_errors, table_of
from validation.common import seeded

CLAIMS = {
    "labels.selective": "The labelled targets are not like the rest",
    "n_eff.at_least": "No team was ever all wrong, and n_eff is at least the figure given",
}
N_RESAMPLES, POPULATION = 400, 200_000
LABEL_SHARES = (0.55, 0.3, 0.13, 0.02)


@dataclass(frozen=True)
class Panel:
    n_targets: int
    intercepts: tuple[float, ...]
    cluster_size: int = 1
    missing: float = 0.0
    # The standard deviation of readers' intercepts about those above, where readers are sampled.
    spread: float = 0.0
    # Whether the readers are samples of two models, of which easy targets get only the first four.
    reruns: bool = False
    n_labels: int | None = None
    # "random" (which takes whole clusters), "disputed", or "gold": random, with none missing.
    labelling: str = "random"

    def table(self, rng, fresh_readers=False):
        shape = (self.n_targets, len(self.intercepts))
        hard = difficulties(rng, self.n_targets, self.cluster_size)
        own = self.spread * rng.normal(size=shape if fresh_readers else shape[1])
        is_wrong = rng.random(shape) < expit(own + self.intercepts + 1.5 * hard[:, None])
        truth = rng.choice(4, self.n_targets, p=LABEL_SHARES)
        lure = rng.integers(1, 4, (self.n_targets, 1))
        slip = np.where(rng.random(shape) < 0.5, lure, rng.integers(1, 4, shape))
        answer = (truth[:, None] + is_wrong * slip) % 4
        is_labelled = self.labelled(answer, rng)
        is_given = rng.random(shape) >= self.missing
        if self.labelling == "gold":
            is_given[is_labelled] = True
        if self.reruns:
            is_given[hard < 0, 4:] = False
        target, reader = np.nonzero(is_given)
        columns = {
            "target": target,
            "model": reader % 2 if self.reruns else reader // 2,
            "answer": answer[is_given],
            "truth": np.where(is_labelled, truth, np.nan)[target],
        }
        if not self.reruns:
            columns["reader"] = reader
        if self.cluster_size > 1:
            columns["cluster"] = target // self.cluster_size
        return ct.as_errors(pd.DataFrame(columns), **{role: role for role in columns})

    def labelled(self, answer, rng):
        order = np.arange(self.n_targets)
        if self.labelling == "disputed":
            dissent = np.mean(answer[:, :, None] != answer[:, None], axis=(1, 2))
            order = np.argsort(rng.exponential(size=self.n_targets) / (dissent + 0.1))
        return np.isin(np.arange(self.n_targets), order[: self.n_labels])


def limits(table, name, options, **settings):
    """(estimate, low, high) for each of a function's intervals, by the term in its key."""
    result = getattr(ct, name)(table, **dict(options), **settings)
    if name == "prevalence":
        rows = ct.tidy(result).set_index("label")
        return {".common label": rows.loc[0].iloc[:3], ".rare label": rows.loc[3].iloc[:3]}
    found = {"": (result.estimate, result.conf_low, result.conf_high)}
    if name == "joint_failure":
        found[".ratio"] = (result.ratio, result.ratio_low, result.ratio_high)
    if name == "accuracy":
        rows = ct.tidy(result)
        found[".reader"] = rows.iloc[rows.reader.astype(str).argmin(), 1:4]
    return found


@lru_cache(maxsize=1)
def population(panel):
    whole = replace(panel, n_targets=POPULATION, cluster_size=1, n_labels=None, labelling="random")
    return whole.table(seeded("population", whole), fresh_readers=True)


@cache
def truths(panel, name, options):
    options = tuple(option for option in options if option[0] != "readers")
    found = limits(population(panel), name, options, n_resamples=10, rng=0)
    return {term: next(iter(values)) for term, values in found.items()}


TERMS = {
    "n_eff": [""],
    "joint_failure": ["", ".ratio"],
    "accuracy": ["", ".reader"],
    "prevalence": [".common label", ".rare label"],
}


def coverage(title, panel, *calls):
    """A call is a function's name and its options, as in "n_eff team=mixed"."""
    parsed = [
        (name, tuple(tuple(option.split("=")) for option in options))
        for name, *options in map(str.split, calls)
    ]

    def key(name, term, options):
        shown = ", ".join("=".join(option) for option in options)
        return f"{name}{term}({shown})" if options else f"{name}{term}"

    def observe(rng):
        table, covered = panel.table(rng), {}
        for name, options in parsed:
            found = limits(table, name, options, n_resamples=N_RESAMPLES, rng=rng)
            for term, (_, low, high) in found.items():
                covered[key(name, term, options)] = (
                    low <= truths(panel, name, options)[term] <= high
                )
        return covered

    keys = [key(name, term, options) for name, options in parsed for term in TERMS[name]]
    return World(title, observe, intervals=tuple(keys))


def selection(title, panel, role):
    def observe(rng):
        result = ct.joint_failure(panel.table(rng), n=1, n_resamples=10, rng=rng)
        return {"labels.selective": "labels.selective" in map(key_of, result.notes)}

    return World(title, observe, **{role: ("labels.selective",)})


def floor(title, n_targets, intercepts, role, size=1):
    """Where the claim is true, the table's teams are made never to be all wrong."""
    truth = np.log(all_wrong(intercepts, 3)) / np.log(all_wrong(intercepts, 1))

    def observe(rng):
        errors = draw_errors(rng, difficulties(rng, n_targets, size), intercepts)
        if role == "true":
            errors[errors.all(axis=1), 0] = 0
        result = ct.n_eff(table_of(errors, size), n_resamples=N_RESAMPLES, rng=rng)
        is_said = key_of(meaning(result)) == "n_eff.at_least"
        return {"n_eff.at_least": is_said and (role == "true" or result.conf_low > truth)}

    return World(title, observe, **{role: ("n_eff.at_least",)})


UNEQUAL, GOOD = (
    (-3.0, -2.5, -1.5, -1.5, -0.5, 0.0, -1.0, -2.0),
    (-4.0, -4.0, -3.5, -3.0, -3.0, -2.5),
)
FIXED = (
    "n_eff",
    "n_eff baseline=readers",
    "n_eff team=mixed",
    "joint_failure",
    "joint_failure baseline=readers",
    "joint_failure fails=majority team=mixed",
    "joint_failure fails=vote",
    "accuracy",
    "prevalence",
)

WORLDS = [
    coverage(
        "unequal readers, 30% missing, 30 clusters of 12", Panel(360, UNEQUAL, 12, 0.3), *FIXED
    ),
    coverage("good readers, 120 targets", Panel(120, GOOD), *FIXED),
    coverage(
        "two models, rerun on hard targets",
        Panel(300, (-1.0, 0.0) * 7, reruns=True),
        "n_eff baseline=readers",
        "joint_failure fails=vote baseline=readers",
        "accuracy",
    ),
    coverage(
        "8 readers from a varied population, 2,000 targets",
        Panel(2000, (-1.5,) * 8, spread=1.0),
        "n_eff readers=sampled",
        "joint_failure readers=sampled",
        "joint_failure fails=vote readers=sampled",
    ),
    coverage(
        "a crowd of 20 from a varied population, 75% missing",
        Panel(2000, (-1.5,) * 20, missing=0.75, spread=1.0),
        "joint_failure readers=sampled",
    ),
    coverage(
        "6 poor readers from a very varied population, 600 targets",
        Panel(600, (-0.5,) * 6, spread=1.4),
        "joint_failure readers=sampled",
    ),
    coverage(
        "12 good readers from a varied population, 100 clusters of 10",
        Panel(1000, (-2.5,) * 12, 10, spread=0.8),
        "joint_failure readers=sampled",
    ),
    coverage(
        "150 labels of 1,000, mostly on disputes, clusters of 5",
        Panel(1000, UNEQUAL[:6], 5, n_labels=150, labelling="disputed"),
        "n_eff unlabelled=use baseline=readers",
        "joint_failure unlabelled=use fails=vote",
        "joint_failure unlabelled=use team=mixed",
        "accuracy unlabelled=use",
        "prevalence",
    ),
    coverage(
        "150 labels of 1,000, mostly on disputes, 8 sampled readers",
        Panel(1000, (-1.5,) * 8, spread=1.0, n_labels=150, labelling="disputed"),
        "joint_failure unlabelled=use readers=sampled",
    ),
    selection(
        "20 random labels, readers nearly always agree",
        Panel(1000, (-5.0,) * 4, n_labels=20),
        "false",
    ),
    selection("6 whole clusters of 25 labelled", Panel(1000, UNEQUAL, 25, n_labels=150), "false"),
    selection(
        "200 random labels in a sparse crowd",
        Panel(1000, (-1.5,) * 12, missing=0.75, n_labels=200),
        "false",
    ),
    # However they were chosen, a vote errs far less on their twelve answers than on three.
    selection(
        "random gold questions that all answer, and others that few do",
        Panel(1000, (-1.5,) * 12, missing=0.75, n_labels=200, labelling="gold"),
        "true",
    ),
    selection(
        "100 labels, mostly on disputes",
        Panel(1000, UNEQUAL, 5, n_labels=100, labelling="disputed"),
        "true",
    ),
    floor("three joint failures expected in 240 targets", 240, (-2.9,) * 3, "false"),
    floor("four joint failures expected in 32 clusters of 10", 320, (-2.9,) * 3, "false", 10),
    floor("a team that is never all wrong", 200, (-2.0,) * 3, "true"),
]
