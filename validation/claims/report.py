"""The report's own conclusions; those that it quotes are under their functions. Its sentences that
only describe, or decline to conclude, are listed in `validation/claims/descriptions.txt`."""

from functools import partial

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._display import decision, panels
from corrtom._display.faults import likely_faults
from corrtom._display.summary import Summary
from corrtom._tables import views
from validation.claims import World, _scores, key_of
from validation.claims._tables import difficulties, draw_errors, table_of

CLAIMS = {
    "report.leads_with_a_team": "The opening decision prefers a team to the best single reader",
    "report.advises_readers": "The opening tells one to use some rule, which then beats a constant",
    "report.three_beat_one": "Three answers beat one",
    "report.copied": "The outcome describes the target, or was copied across readers",
    "report.odd_reader": "A reader is the answer key, in other labels, or has right and wrong swapped",
    "report.twins": "A reader was entered twice",
}
OVER_ONE_READER = {"report.panel.team", "fit_vote.beats_reader", "fit_vote.beats_both"}
FAULTS = ("report.copied", "report.odd_reader", "report.twins")


def opening(rng, errors, size=1):
    """The decision is the likelier to claim too much for being chosen from two sections."""
    truth = rng.integers(2, size=len(errors))
    answers = pd.DataFrame((errors == 1) ^ truth[:, None])
    cluster = np.arange(len(errors)) // size
    table = ct.from_wide(answers, values="answer", truth=truth, cluster=cluster)
    options = {"n_resamples": 399, "confidence_level": 0.95, "rng": int(rng.integers(2**31))}
    sections = [decision.vote_section(table, options), panels.panel_section(table, 3, options)]
    return {
        "report.leads_with_a_team": key_of(Summary.of(sections).decision.claim) in OVER_ONE_READER
    }


def echoes(rng, n_targets, slip, size=1):
    """Four readers repeat the first, with slips of their own, so no rule can beat it."""
    first = draw_errors(rng, difficulties(rng, n_targets, size), [-1.5]) == 1
    return opening(rng, first ^ (rng.random((n_targets, 5)) < [0, *[slip] * 4]), size)


def independent(rng, rates):
    return opening(rng, rng.random((400, len(rates))) < rates)


def advised(rng, table, costs=None, prices=None):
    options = {"n_resamples": 399, "confidence_level": 0.95, "rng": int(rng.integers(2**31))}
    sections = [decision.vote_section(table, options, costs)]
    if prices:
        sections.append(decision.frontier_section(table, prices, options))
    elif views.has_labels(table):
        sections.append(panels.panel_section(table, 3, options))
    summary = Summary.of(sections)
    return {
        "report.advises_readers": any(x.startswith(("Use", "To save")) for x in summary.findings()),
        "report.leads_with_a_team": key_of(summary.decision.claim) in OVER_ONE_READER,
    }


def rare_class(rng, share, error, **options):
    """Three independent readers. Where they err on 25%, agreeing moves the odds 27-fold at most."""
    truth = rng.random((500, 1)) < share
    answers = pd.DataFrame(1 * (truth ^ (rng.random((500, 3)) < error)))
    return advised(rng, ct.from_wide(answers, values="answer", truth=1 * truth[:, 0]), **options)


def scored(rng, draw, n_targets, **options):
    return advised(rng, _scores.table_of(*draw(rng, n_targets), **options))


def echoed_scores(rng, n_targets):
    """A skewed truth. The first reader is its mean given all the scores, which the rest blur."""
    first = rng.lognormal(0, 0.6, n_targets)
    scores = first[:, None] + rng.normal(size=(n_targets, 4)) * [0, 0.3, 0.3, 0.5]
    return scores, first * rng.lognormal(-0.045, 0.3, n_targets)


def three_answers(rng, rates, n_targets, size=1):
    """Whole clusters have one of these error rates."""
    rate = rng.choice(rates, -(-n_targets // size))[np.arange(n_targets) // size]
    table = ct.from_counts(rng.binomial(5, rate), 5, cluster=np.arange(n_targets) // size)
    options = {"n_resamples": 399, "confidence_level": 0.95, "rng": rng}
    finding = decision.team_size_section(table, options).finding
    return {"report.three_beat_one": key_of(finding) is not None}


def warned(table):
    keys = set(map(key_of, likely_faults(table)))
    return {key: key in keys for key in FAULTS}


def in_sets(errors, n_sets=4):
    frame = pd.DataFrame(errors).assign(part=np.arange(len(errors)) * n_sets // len(errors))
    return ct.from_wide(frame, values="error", readers=list(range(errors.shape[1])))


def strict_and_lenient(rng):
    truth = rng.random((1000, 1)) < 0.5
    evidence = 2.0 * truth - 1 + rng.normal(size=(1000, 1)) + 0.7 * rng.normal(size=(1000, 6))
    return warned(in_sets(1.0 * ((evidence > [-2, 1, 1, 1.5, 1.5, 2]) != truth)))


def near_copies(rng):
    """With an easy set, in which they seldom err and so seldom differ."""
    difficulty = rng.normal(size=400) - 1.2 * (np.arange(400) < 100)
    return warned(in_sets(draw_errors(rng, difficulty, [-12] * 3, slope=14)))


def one_expert(rng):
    return warned(in_sets(draw_errors(rng, rng.normal(size=400), [-5, -1, -1, -1, -1])))


def with_slips(rng):
    errors = draw_errors(rng, rng.normal(size=800), [-1.2] * 6)
    errors[:200] = errors[:200, :1]
    clean = draw_errors(rng, rng.normal(size=800), [-1.2] * 6)
    swapped = np.column_stack([clean[:, 0], clean[:, :5], 1 - clean[:, 5]])
    return warned(table_of(swapped)) | {"report.copied": warned(in_sets(errors))["report.copied"]}


TEAM, THREE = ("report.leads_with_a_team",), ("report.three_beat_one",)
ADVISES = ("report.advises_readers",)
WORLDS = [
    World(
        "A class on 3.5%, and readers who err on 25%: their vote beats one, and no rule a constant",
        partial(rare_class, share=0.035, error=0.25),
        false=ADVISES,
    ),
    World(
        "The same rare class, with prices",
        partial(rare_class, share=0.035, error=0.25, prices={0: 1, 1: 1, 2: 3}),
        false=ADVISES,
    ),
    World(
        "A class on 70%, whose miss costs 12 false alarms: no rule beats always flagging",
        partial(rare_class, share=0.7, error=0.25, costs=pd.DataFrame([[0, 1], [12, 0]])),
        false=ADVISES,
    ),
    World(
        "Scores unrelated to a truth at a ceiling",
        partial(scored, draw=partial(_scores.unrelated, draw=_scores.ceiling), n_targets=100),
        false=(*ADVISES, *TEAM),
    ),
    World(
        "Three readers blur the skewed scores of a fourth",
        partial(scored, draw=echoed_scores, n_targets=150),
        false=TEAM,
    ),
    World(
        "A class on 40%, and readers who err on 20%",
        partial(rare_class, share=0.4, error=0.2),
        true=ADVISES,
    ),
    World(
        "Four readers' ratings of 400 targets",
        partial(scored, draw=_scores.ratings, n_targets=400),
        true=(*ADVISES, *TEAM),
    ),
    World(
        "Independent readers who err on 10%, 25% and 25%: their vote exactly ties with the first",
        partial(independent, rates=[0.1, 0.25, 0.25]),
        false=TEAM,
    ),
    World(
        "Four readers echo a fifth with 10% slips, on 25 clusters of 8",
        partial(echoes, n_targets=200, slip=0.1, size=8),
        false=TEAM,
    ),
    World(
        "Five independent readers who err on 25% of 400 targets",
        partial(independent, rates=[0.25] * 5),
        true=TEAM,
    ),
    World(
        "Half of 300 targets are missed 20% of the time, and half 80%",
        partial(three_answers, rates=[0.2, 0.8], n_targets=300),
        false=THREE,
    ),
    World(
        "Half of 25 clusters of 20 are missed 20% of the time, and half 80%",
        partial(three_answers, rates=[0.2, 0.8], n_targets=500, size=20),
        false=THREE,
    ),
    World(
        "Targets are missed 10%, 20% or 60% of the time",
        partial(three_answers, rates=[0.1, 0.2, 0.6], n_targets=300),
        true=THREE,
    ),
    World("One lenient judge among five strict ones", strict_and_lenient, false=FAULTS),
    World("Three near-copies, on four sets of which one is easy", near_copies, false=FAULTS),
    World("One expert, wrong on 2%, among four poor readers", one_expert, false=FAULTS),
    World("A copied outcome, a swapped column and a repeated one", with_slips, true=FAULTS),
]
