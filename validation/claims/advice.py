"""What the report's opening claims, and the error that it states. Regret is in `validation/advice.py`."""

from functools import partial

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._display.advice import advice_sections
from corrtom._display.groups import failing_groups
from corrtom._intervals.resampling import Resampling
from corrtom._panels.advice import advised
from validation.claims import World, _scores, covers, key_of
from validation.claims._advice import simulated

CLAIMS = {
    "report.beats_constant": "The advised rule does better than always giving one answer",
    "report.beats_reader": "The advised rule does better than the best single reader",
    "report.group_fails": "In some group the advised rule errs more than overall, or than one reader",
}
CONSTANT, READER, GROUP = ((key,) for key in CLAIMS)
RUNS = 200


def said(table, rng, by=None, prices=None, costs=None):
    found = advised(table, 3, prices, costs, Resampling.checked(299, 0.95, rng))
    opening, why = advice_sections(found.advice, has_answers=True)
    sentences = [opening.finding, *why.blocks, by and failing_groups(found.by_group(by))]
    return found, {key: key in map(key_of, sentences) for key in CLAIMS}


def of_errors(draw, share=0.5, size=1, n_groups=None, **options):
    """`draw` gives targets by readers; a cluster of this `size` has one truth and one group."""

    def observe(rng):
        errors = draw(rng)
        cluster = np.arange(len(errors)) // size
        truth = 1 * (rng.random(len(errors)) < share)[cluster]
        frame = pd.DataFrame(errors ^ truth[:, None]).assign(group=cluster % (n_groups or 1))
        readers = list(range(errors.shape[1]))
        table = ct.from_wide(frame, values="answer", readers=readers, truth=truth, cluster=cluster)
        return said(table, rng, n_groups and ["group"], **options)[1]

    return observe


def of_scores(draw, n_targets):
    return lambda rng: said(_scores.table_of(*draw(rng, n_targets)), rng)[1]


def echoed_scores(rng, n_targets):
    """A skewed truth. The first reader is its mean given all the scores, which the rest blur."""
    first = rng.lognormal(0, 0.6, n_targets)
    scores = first[:, None] + rng.normal(size=(n_targets, 4)) * [0, 0.3, 0.3, 0.5]
    return scores, first * rng.lognormal(-0.045, 0.3, n_targets)


def independent(rates, n_targets=400):
    return lambda rng: rng.random((n_targets, np.shape(rates)[-1])) < rates


def echoes(rng):
    """Four readers repeat the first, with slips of their own, so no rule can beat it."""
    first = rng.random((200, 1)) < rng.beta(1, 4, 25).repeat(8)[:, None]
    return first ^ (rng.random((200, 5)) < [0, 0.1, 0.1, 0.1, 0.1])


def by_cluster(rng):
    return rng.random((960, 5)) < rng.beta(2, 6, 160).repeat(6)[:, None]


def stated(log_odds, n_labels, design="random", **options):
    def observe(rng):
        panel = simulated(log_odds, **options)
        found, _ = said(panel.table(rng, n_labels, design), rng)
        own = found.advice.options.query("rule == @found.advice.rule")
        return {"report.advice": covers(found.advice, panel.true_errors(own, found.vote)[0])}

    return observe


HARD_GROUP = np.where(np.arange(1000)[:, None] % 10 == 0, 0.5, [0.2] * 5)
ADVICE = ("report.advice",)
WORLDS = [
    World(name, observe, **roles, runs=RUNS)
    for name, observe, roles in [
        (
            "Seven readers who guess, on even classes",
            of_errors(independent([0.5] * 7, 200)),
            {"false": CONSTANT},
        ),
        (
            "A class of 10%, and three readers whose unanimous flag is right half the time",
            of_errors(independent([0.325] * 3), share=0.1),
            {"false": CONSTANT},
        ),
        (
            "Independent readers who err on 10%, 25% and 25%: their vote exactly ties with the first",
            of_errors(independent([0.1, 0.25, 0.25])),
            {"false": READER, "true": CONSTANT},
        ),
        (
            "Four readers echo a fifth, on 25 clusters of 8",
            of_errors(echoes, size=8),
            {"false": READER},
        ),
        (
            "Five independent readers who err on 25%, in 20 like groups",
            of_errors(independent([0.25] * 5, 600), n_groups=20),
            {"false": GROUP, "true": READER},
        ),
        (
            "Four like groups of 40 clusters of 6",
            of_errors(by_cluster, size=6, n_groups=4),
            {"false": GROUP},
        ),
        (
            "Readers who guess in one group of ten",
            of_errors(independent(HARD_GROUP, 1000), n_groups=10),
            {"true": GROUP},
        ),
        (
            "Twelve equal readers, and 100 labels",
            stated((-1.0,) * 12, 100, shared=3.0),
            {"intervals": ADVICE},
        ),
        (
            "Five readers, and 300 labels mostly on disputes",
            stated((-1.6,) * 5, 300, "disputes"),
            {"intervals": ADVICE},
        ),
        (
            "A class of 70% whose miss costs 12 false alarms: no rule beats always flagging",
            of_errors(independent([0.25] * 3), share=0.7, costs=pd.DataFrame([[0, 1], [12, 0]])),
            {"false": CONSTANT},
        ),
        (
            "Five priced readers who guess",
            of_errors(independent([0.5] * 5, 200), prices=dict(enumerate([1, 1, 2, 5, 9]))),
            {"false": CONSTANT},
        ),
        (
            "Scores unrelated to a truth at a ceiling",
            of_scores(partial(_scores.unrelated, draw=_scores.ceiling), 100),
            {"false": (*CONSTANT, *READER)},
        ),
        (
            "Three readers blur the skewed scores of a fourth",
            of_scores(echoed_scores, 150),
            {"false": READER},
        ),
        (
            "Four readers' ratings of 400 targets",
            of_scores(_scores.ratings, 400),
            {"true": (*CONSTANT, *READER)},
        ),
    ]
]
