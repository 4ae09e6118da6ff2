"""Each run fits a vote to a fresh table, and applies it to 20,000 other targets of the same world:
its errors there are the truth. So where a claim of `fit_vote` is marked false, the rate is that of
runs which assert it and are wrong; where it is marked true, that of runs which assert it and are
right. Each claim to beat a rival is also one to beat a constant. In the digits world both tables are
drawn from the 1,797 digits. Worlds of `agreement` take their truths from 400,000 targets."""

from functools import cache, partial

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._core.results import meaning
from corrtom._readers.agreement import leaning_text
from corrtom._readers.majority_truth import majority_truth_message
from validation.claims import World, covers, key_of
from validation.claims._votes import (
    Panel,
    at_random,
    breaks_cap,
    digits,
    interval_keys,
    simulated,
    vote_outcomes,
)
from validation.common import seeded

CLAIMS = {
    "fit_vote.cap": "The error among decisions is at most max_error",
    "fit_vote.beats_plain": "Use the fitted vote rather than the plain vote",
    "fit_vote.beats_reader": "Use the fitted vote rather than the best reader alone",
    "fit_vote.beats_both": "Use the fitted vote rather than either",
    "agreement.above_chance": "Answers agree more than chance would",
    "agreement.below_chance": "Answers agree less than chance would",
    "agreement.leaning": "A reader leans toward a label",
    "truth.repeats_majority": "The truth may have been made from the readers' vote",
}
CAP, PLAIN, READER, BOTH, ABOVE, BELOW, LEANING, REPEATS = CLAIMS
RECALL = "fit_vote.recall"
ALPHA = ("agreement", "agreement.disagreement")
RESAMPLES = 1000


def vote_world(name, draw, cap, label, *, false=(CAP,), true=(), is_sparse=False, costs=None):
    """`draw` takes a generator and a size. `label` gives the table's size and which are labelled."""
    n_targets, choose = label
    option, given = ("", None) if costs is None else ("(costs)", pd.DataFrame(costs))

    @cache
    def future():
        panel = digits() if draw is from_digits else draw(seeded(name), 20_000)
        # Targets with the same answers get the same decision, so each pattern is decided once.
        patterns, pattern = np.unique(panel.answers, axis=0, return_inverse=True)
        table = Panel(patterns, np.zeros(len(patterns))).table(np.zeros(len(patterns), bool))
        prices = 1 - np.eye(panel.truth.max() + 1) if costs is None else np.array(costs)
        return panel.truth, table, pattern.ravel(), prices, panel.rival_costs(prices)

    def observe(rng):
        panel = draw(rng, n_targets)
        options = {"max_error": cap, "costs": given, "n_resamples": RESAMPLES, "rng": rng}
        vote = ct.fit_vote(panel.table(choose(rng, panel)), **options)
        truth, table, pattern, prices, (plain, readers, constants) = future()
        decisions = ct.decide(vote, table).sort_values("target").iloc[pattern]
        answer = decisions.answer.to_numpy(int)

        def rival_cost(rival):
            if rival.rule == "constant":
                return constants[rival.label]
            return plain if rival.reader is None else readers[rival.reader]

        cost, is_broken = prices[truth, answer].mean(), breaks_cap(vote, decisions, truth)
        last = vote.labels.loc[vote.labels.truth.idxmin()]
        caught = np.mean(answer[truth == last.truth] == last.truth)
        return vote_outcomes(vote, cost, rival_cost, is_broken, true, option) | {
            RECALL: covers(last, caught)
        }

    terms = ("plain", "constant") if is_sparse else ("plain", "reader", "constant")
    return World(name, observe, false, true, (*interval_keys(option, terms), RECALL))


def random_labels(n_labels, n_targets):
    return n_targets, partial(at_random, n_labels=n_labels)


def disputed_first(rng, panel):
    """Three in four of 300 labels go where agreement is least, and the rest at random."""
    top = panel.counts().max(axis=1) + rng.random(len(panel.truth))
    return (top <= np.sort(top)[224]) | at_random(rng, panel, 90)


def flagged_first(rng, panel):
    """Most labels go where the vote gives the rare label."""
    is_flagged = panel.counts().argmax(axis=1) == 0
    return rng.random(len(is_flagged)) < np.where(is_flagged, 0.6, 0.08)


def from_digits(rng, n_targets):
    return cached_digits().take(rng.integers(1797, size=n_targets))


cached_digits = cache(digits)


def with_bad_clusters(rng, n_targets):
    """In 4% of clusters of ten, the readers are as sure as ever, and wrong."""
    panel = simulated(rng, n_targets, np.full(5, 0.1), shared=0.0, size=10)
    is_bad = (rng.random(n_targets) < 0.04)[panel.cluster]
    return panel._replace(truth=panel.truth ^ is_bad)


def with_expert(rng, n_targets):
    panel = simulated(rng, n_targets, np.full(7, 0.3), shared=0.6)
    panel.answers[:, 0] = panel.truth ^ (rng.random(n_targets) < 0.08)
    return panel


def with_bloc(rng, n_targets):
    """Five good independent readers, outvoted by six near copies of a poor one."""
    good = simulated(rng, n_targets, np.full(5, 0.17), shared=0.0)
    bloc = (rng.random((n_targets, 1)) < 0.35) ^ (rng.random((n_targets, 6)) < 0.03)
    return good._replace(answers=np.hstack([good.answers, good.truth[:, None] ^ bloc]))


def with_traps(rng, n_targets):
    """One target in 16 fools every reader, so the surest decisions are the most often wrong."""
    panel = simulated(rng, n_targets, np.full(15, 0.22), shared=0.0)
    is_trap = rng.random((n_targets, 1)) < 1 / 16
    return panel._replace(answers=np.where(is_trap, 1 - panel.truth[:, None], panel.answers))


def panel_of(*rates, **options):
    return partial(simulated, rates=np.array(rates), **options)


CROWD = np.linspace(0.05, 0.5, 40)
EVERY_CLAIM = (CAP, PLAIN, READER, BOTH)
WORLDS = [
    vote_world(
        "votes: 1,500 labels, so that the search nears the cap of 8%",
        panel_of(*np.linspace(0.15, 0.35, 9), shared=0.4),
        0.08,
        random_labels(1500, 1500),
    ),
    vote_world(
        "votes: digits, 600 labels, cap 1.5%",
        from_digits,
        0.015,
        random_labels(600, 900),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: three equal readers, 400 labels, cap 6%",
        panel_of(0.18, 0.18, 0.18),
        0.06,
        random_labels(400, 600),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: one expert among poor readers, 200 labels, cap 5%",
        with_expert,
        0.05,
        random_labels(200, 600),
        false=(CAP, READER, BOTH),
        true=(PLAIN,),
    ),
    vote_world(
        "votes: seven like readers, 50 labels, cap 15%",
        panel_of(*np.linspace(0.2, 0.3, 7)),
        0.15,
        random_labels(50, 600),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: 50 clusters of 10 that err together, cap 15%",
        panel_of(*np.linspace(0.15, 0.3, 5), size=10, shared=0.6),
        0.15,
        random_labels(500, 500),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: 80 clusters of 10, 4% of them all wrong, cap 3.9%",
        with_bad_clusters,
        0.039,
        random_labels(800, 800),
    ),
    vote_world(
        "votes: labels where readers disagree, cap 8%",
        panel_of(*np.linspace(0.1, 0.25, 7), shared=0.7),
        0.08,
        (1500, disputed_first),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: labels where the vote flags a rare class, cap 5%",
        panel_of(*np.linspace(0.1, 0.2, 5), first=0.15),
        0.05,
        (1500, flagged_first),
    ),
    vote_world(
        "votes: a sparse crowd and five labels, 300 labels, cap 10%",
        panel_of(*CROWD, n_labels=5, asked=0.1, shared=0.3),
        0.1,
        random_labels(300, 600),
        false=(CAP, PLAIN),
        is_sparse=True,
    ),
    vote_world(
        "votes: good readers outvoted by a bloc, 400 labels, cap 10%",
        with_bloc,
        0.1,
        random_labels(400, 600),
        false=(),
        true=EVERY_CLAIM,
    ),
    vote_world(
        "votes: four graded readers and three labels, 120 labels, cap 12%",
        panel_of(0.12, 0.2, 0.28, 0.36, n_labels=3, shared=0.35),
        0.12,
        random_labels(120, 300),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: six poor readers, a rare class, 60 clusters of 4, cap 20%",
        panel_of(*np.linspace(0.28, 0.4, 6), shared=0.25, size=4, first=0.25),
        0.2,
        random_labels(240, 240),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: the surest decisions are the most often wrong, 600 labels, cap 6.5%",
        with_traps,
        0.065,
        random_labels(600, 600),
    ),
    vote_world(
        "votes: a class of 5% that the readers cannot find, 400 labels, cap 4%",
        panel_of(*np.linspace(0.2, 0.3, 5), first=0.05),
        0.04,
        random_labels(400, 400),
        false=EVERY_CLAIM,
    ),
    vote_world(
        "votes: a miss costs ten false alarms, a class of 8%, 300 labels, cap 20%",
        panel_of(*np.linspace(0.12, 0.3, 5), first=0.08),
        0.2,
        random_labels(300, 300),
        false=EVERY_CLAIM,
        costs=[[0, 10], [1, 0]],
    ),
    vote_world(
        "votes: three labels with unequal costs, 100 clusters of 3, cap 15%",
        panel_of(*np.linspace(0.2, 0.3, 5), n_labels=3, size=3, shared=0.3),
        0.15,
        random_labels(300, 300),
        false=EVERY_CLAIM,
        costs=[[0, 1, 2], [4, 0, 1], [9, 2, 0]],
    ),
]


def agreement_world(name, draw, n_targets, *, false=(), true=(), has_models=False):
    @cache
    def truths():
        counts = draw(seeded(name), 400_000).counts()
        counts = counts[counts.sum(axis=1) > 1]
        size = counts.sum(axis=1)
        differ = 1 - np.sum(counts * (counts - 1), axis=1) / (size * (size - 1))
        by_chance = 1 - np.sum((counts.sum(axis=0) / size.sum()) ** 2)
        return 1 - np.average(differ, weights=size) / by_chance, differ.mean()

    def observe(rng):
        frame = draw(rng, n_targets).frame().drop(columns="truth")
        table = ct.as_errors(frame.assign(model="judge") if has_models else frame)
        result = ct.agreement(table, n_resamples=RESAMPLES, rng=rng)
        alpha, differ = truths()
        said = [key_of(meaning(result)), key_of(leaning_text(result))]
        return {key: key in said for key in (ABOVE, BELOW, LEANING)} | {
            "agreement": covers(result, alpha),
            "agreement.disagreement": result.disagreement_low <= differ <= result.disagreement_high,
            "agreement.models": has_models and covers(result.models.iloc[0], differ),
        }

    return World(name, observe, false, true, (*ALPHA, "agreement.models") if has_models else ALPHA)


def guessing(rng, n_targets, *, rare=0.5, size=1, asked=1.0, n_readers=5):
    """Readers ignore the target. Within a cluster, each mostly repeats its own first guess."""
    shape, cluster = (n_targets, n_readers), np.arange(n_targets) // size
    habit, fresh = (rng.random((2, *shape)) < rare).astype(int)
    answers = np.where(rng.random(shape) < 0.8, habit[cluster], fresh)
    answers = np.where(rng.random(shape) < asked, answers, -1)
    return Panel(answers, np.ones(n_targets, int), cluster if size > 1 else None)


def flipping(rng, n_targets):
    """One judge and both orders of a pair: on 77% of pairs it picks whichever is shown first."""
    truth = rng.integers(2, size=n_targets)
    flips = rng.random((n_targets, 1)) < 0.77
    return Panel(np.where(flips, [0, 1], truth[:, None]), truth)


NO_AGREEMENT = (ABOVE, BELOW, LEANING)
WORLDS += [
    agreement_world(
        "agreement: a sparse crowd guesses a rare label",
        partial(guessing, rare=0.06, asked=0.15, n_readers=30),
        200,
        false=NO_AGREEMENT,
    ),
    agreement_world(
        "agreement: guesses repeat within 25 clusters",
        partial(guessing, size=12),
        300,
        false=NO_AGREEMENT,
        has_models=True,
    ),
    agreement_world(
        "agreement: 40 targets, readers nearly always right",
        panel_of(0.02, 0.02, 0.02),
        40,
        false=(BELOW, LEANING),
        true=(ABOVE,),
        has_models=True,
    ),
    agreement_world(
        "agreement: a label on 4% of 150 targets",
        panel_of(0.01, 0.01, 0.01, first=0.04),
        150,
        false=(BELOW, LEANING),
    ),
    agreement_world(
        "agreement: 30 labels, gaps, and clusters",
        panel_of(*[0.3] * 6, n_labels=30, asked=0.6, size=5),
        200,
        false=(LEANING,),
        true=(ABOVE,),
    ),
    agreement_world(
        "agreement: a judge flips on 77% of pairs",
        flipping,
        100,
        false=(ABOVE,),
        true=(BELOW, LEANING),
        has_models=True,
    ),
]


def truth_world(name, draw, n_targets, *, is_majority=False):
    def observe(rng):
        panel = draw(rng, n_targets)
        if is_majority:
            panel = panel._replace(truth=panel.counts().argmax(axis=1))
        return {REPEATS: majority_truth_message(panel.table()) is not None}

    return World(name, observe, **{"true" if is_majority else "false": (REPEATS,)})


WORLDS += [
    truth_world("truth: nine good independent readers", panel_of(*[0.08] * 9, shared=0.0), 1000),
    truth_world("truth: three readers, each 96% right", panel_of(*[0.04] * 3, shared=0.0), 800),
    truth_world(
        "truth: two nearly perfect readers and a poor one",
        panel_of(0.002, 0.002, 0.3, shared=0.0),
        1000,
    ),
    truth_world(
        "truth: five good readers and ten labels",
        panel_of(*[0.1] * 5, shared=0.1, n_labels=10),
        500,
    ),
    truth_world(
        "truth: the majority of five judges",
        panel_of(*np.linspace(0.2, 0.3, 5)),
        200,
        is_majority=True,
    ),
    truth_world("truth: the majority of the digits' readers", from_digits, 1000, is_majority=True),
]
