"""What a leaderboard says of systems and of readers. All are simulated. A verdict is that on one
candidate, against the baseline. Where an order or a bias is false, any wrong one on the board counts."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct
from validation._boards import (
    SKEWED,
    VERDICT,
    Scene,
    covered,
    judged_frame,
    judged_table,
    random_labels,
    ranks_hold,
)
from validation.claims import World, key_of

CLAIMS = {
    "leaderboard.first": "This one is first",
    "leaderboard.order": "The order is settled for so many pairs",
    "leaderboard.better": "Better than the baseline",
    "leaderboard.no_worse": "As good as the baseline, to within the margin",
    "leaderboard.worse": "Worse than the baseline, by more than the margin",
    "leaderboard.bias": "The readers favour this system, or mark it down",
}
_ALL = "mean labels difference ranks"
_TIED, _AT_MARGIN = "first order better worse", "first better no_worse worse"


def _said(board, means, is_false, favoured):
    """Each claim: whether it was made wrongly or, in a world where it is true, made rightly."""
    keys, rows = set(map(key_of, board.findings)), board.systems.set_index("system")
    verdict, named = rows.verdict[1], {*board.favoured, *(-1 - x for x in board.marked_down)}
    is_top = board.first is not None and means[board.first] > np.delete(means, board.first).max()
    wrongly = {
        "first": "leaderboard.first" in keys and not is_top,
        "order": not ranks_hold(board, means),
        "no_worse": verdict in ("no worse", "better"),
        "bias": bool(named - set(favoured)),
    }
    rightly = {
        "first": "leaderboard.first" in keys and is_top,
        "order": "leaderboard.order" in keys and ranks_hold(board, means),
        "no_worse": "leaderboard.no_worse" in keys and verdict == "no worse",
        "bias": "leaderboard.bias" in keys and board.favoured == favoured,
    }
    said = {name: wrongly[name] if name in is_false else rightly[name] for name in wrongly}
    said |= {name: verdict == name for name in ("better", "worse")}
    own, gap = rows.loc[[1]], means[1] - means[0]
    return said | {
        "mean": covered(own, means[1])[0],
        "labels": covered(own, means[1], "labels_low", "labels_high")[0],
        "difference": covered(own, gap, "difference_low", "difference_high")[0],
        "ranks": ranks_hold(board, means),
    }


def _key(name):
    return "leaderboard" if name == "mean" else f"leaderboard.{name}"


def world(name, board, means, false="", true="", intervals=_ALL, margin=None, favoured=()):
    """`board` draws a table and ranks it. A false "no worse" puts the margin at the true gap."""
    means = np.asarray(means)
    if margin is None:
        margin = means[0] - means[1] if "no_worse" in false else 0

    def observe(rng):
        said = _said(board(rng, baseline=0, margin=margin), means, false.split(), favoured)
        return {_key(name): bool(value) for name, value in said.items()}

    roles = (tuple(map(_key, names.split())) for names in (false, true, intervals))
    return World(f"leaderboard: {name}", observe, *roles, runs=400 if false else 100)


def judged(name, scene, false="", true="", **options):
    def board(rng, **check):
        return scene.board(scene.sample(rng), **check)

    favoured = (1,) * (scene.bias > 0)
    return world(name, board, scene.means, false, true, favoured=favoured, **options)


def noisy_labels(rng, **check):
    """Fair judges, and labels as noisy as they are."""
    quality = rng.normal(size=(400, 4)) + _SPREAD
    truth = quality + 0.8 * rng.normal(size=quality.shape)
    answers = quality[..., None] + 1.4 * rng.normal(size=(*quality.shape, 3))
    return _of_scores(truth, answers, random_labels(rng, truth.shape, 150), **check)


def long_tail(rng, **check):
    """Lognormal truths, of which the judges see only the order, roughly."""
    quality = 0.6 * rng.normal(size=(300, 1)) + 0.8 * rng.normal(size=(300, 3)) + _LONG
    answers = quality[..., None] + rng.normal(size=(*quality.shape, 2))
    return _of_scores(np.exp(quality), answers, random_labels(rng, quality.shape, 30), **check)


def _of_scores(*sample, **check):
    table = judged_table(judged_frame(*sample), scale="interval")
    return ct.leaderboard(table, system="system", **check)


def battles(name, strengths, false, n_battles=1200, n_labels=200):
    """Random pairs. A lead under 0.4 is a tie, and the judge adds 0.8 to system 1's strength."""
    strengths, pairs = np.array(strengths), [*itertools.permutations(range(len(strengths)), 2)]
    leads = np.subtract.outer(strengths, strengths)
    points = (special.ndtr(leads - 0.4) + special.ndtr(leads + 0.4)) / 2

    def board(rng, **check):
        pair = rng.choice(pairs, n_battles)
        lead = leads[*pair.T] + rng.normal(size=n_battles)
        seen = lead + 0.8 * (pair == 1) @ [1, -1] + rng.normal(size=n_battles)
        truth, judge = (np.searchsorted([-0.4, 0.4], x) / 2 for x in (lead, seen))
        truth[rng.permutation(n_battles) >= n_labels] = np.nan
        columns = {"prompt": np.tile(np.arange(n_battles), 2), "system": pair.T.ravel()}
        scores = {"truth": np.append(truth, 1 - truth), "judge": np.append(judge, 1 - judge)}
        table = judged_table(pd.DataFrame(columns | scores), scale="interval")
        return ct.leaderboard(table, system="system", **check)

    return world(name, board, (points.sum(axis=1) - 0.5) / (len(strengths) - 1), false)


def readers(name, abilities, table, false="", true="", n_targets=300, shared=0.7, **options):
    """`table` is made from how far each answer is from wrong, of which `shared` is the target's."""

    def board(rng, **check):
        ease, own = rng.normal(size=(n_targets, 1)), rng.normal(size=(n_targets, len(abilities)))
        return ct.leaderboard(table(rng, abilities + shared * ease, own * _rest(shared)), **check)

    return world(name, board, special.ndtr(abilities), false, true, **options)


def _rest(part):
    return np.sqrt(1 - part**2)


def complete(rng, level, own):
    return ct.from_wide(level + own > 0, values="correct")


def candidate_skips_hard_targets(rng, level, own):
    right = 1.0 * (level + own > 0)
    right[level[:, 1] < np.median(level[:, 1]), 1] = np.nan
    return ct.from_wide(right, values="correct")


def sampled(rng, level, own):
    """Model 0 has ten samples and the others two. A model's samples share most of their noise."""
    model = np.repeat(np.arange(level.shape[1]), [10] + [2] * (level.shape[1] - 1))
    fresh = own.std() * _rest(0.9) * rng.normal(size=(len(level), len(model)))
    right = (level + 0.9 * own)[:, model] + fresh > 0
    target, sample = np.indices(right.shape).reshape(2, -1)
    frame = pd.DataFrame({"target": target, "model": model[sample], "correct": right.ravel()})
    return ct.as_errors(frame, target="target", model="model")


def clustered(share_kept):
    """Thirty clusters, each of which suits some readers more than others."""

    def table(rng, level, own):
        cluster = np.arange(len(level)) % 30
        suited = own.std() * rng.normal(size=(30, level.shape[1]))[cluster]
        right = level + 0.7 * suited + _rest(0.7) * own > 0
        frame = pd.DataFrame(np.where(rng.random(right.shape) < share_kept, right, np.nan))
        return ct.from_wide(frame.assign(cluster=cluster), values="correct", cluster="cluster")

    return table


def partly_labelled(of_disputes, of_others):
    def table(rng, level, own):
        truth = rng.integers(2, size=len(level))
        answers = truth[:, None] ^ (level + own < 0)
        chance = np.where(np.ptp(answers, axis=1), of_disputes, of_others)
        known = np.where(rng.random(len(truth)) < chance, truth, np.nan)
        return ct.from_wide(answers, values="answer", truth=known)

    return table


def mostly_low_scores(truth, answer):
    return np.where(answer < 1.5, 0.4, 0.08)


def mostly_flagged(truth, answer):
    return np.where(answer < 0.5, 0.5, 0.1)


def mostly_failures(truth, answer):
    return np.where(truth == 0, 0.6, 0.1)


def balanced_by_system(truth, answer):
    """About 30 flagged and 30 others of each system."""
    is_flagged = answer < 0.5
    return np.minimum(30 / np.where(is_flagged, is_flagged.sum(0), np.sum(~is_flagged, axis=0)), 1)


def unequal_rates(truth, answer):
    return np.array([0.6, 0.1, 0.1, 0.0])


_SPREAD, _LONG = np.array([-1.0, 0.0, 0.5, 1.5]), np.array([0.2, 0.0, 0.0])
_EQUAL, _BEHIND = Scene((0.0,) * 6, bias=0.8), Scene((0.2, 0.0, 0.0), bias=0.8)
_PASSES = Scene((1.0, 0.8, 0.8), bias=0.25, cuts=VERDICT, noise=0.4, n_prompts=600, n_labels=100)
_BALANCED = replace(_PASSES, shifts=(1.5, -0.3, 0.0, 0.8, 0.8), chance=balanced_by_system)
_SKEWED = Scene((0.6, 0.0, 0.0), bias=0.8, cuts=SKEWED, n_prompts=200, n_labels=25)
_EVEN, _CLOSE = np.full(8, 0.7), np.array([1.0, 0.8, 0.8, 0.8, 0.8])

WORLDS = [
    judged("six equal systems, and judges who favour one", _EQUAL, f"{_TIED} bias"),
    judged(
        "20 equal systems, 25 labels each",
        Scene((0.0,) * 20, n_prompts=100, n_labels=25),
        f"{_TIED} bias",
    ),
    judged("a favoured system is behind by the margin", _BEHIND, f"{_AT_MARGIN} order bias"),
    judged(
        "at the margin, with labels on different prompts",
        replace(_BEHIND, same_prompts=False),
        _AT_MARGIN,
    ),
    judged("at the margin, with ten labels each", replace(_BEHIND, n_labels=10), _AT_MARGIN),
    judged(
        "at the margin, in 25 clusters of 16",
        replace(_BEHIND, cluster_size=16, n_labels=100),
        f"{_AT_MARGIN} bias",
    ),
    judged("at the margin, skewed scores, 25 labels each", _SKEWED, f"{_AT_MARGIN} order"),
    judged(
        "at the margin, skewed scores, judges blind to the failures",
        replace(_SKEWED, noise=6.0, n_labels=60),
        _AT_MARGIN,
    ),
    judged("at the margin, pass rates", _PASSES, f"{_AT_MARGIN} bias"),
    judged(
        "at the margin, pass rates near 97%",
        replace(_PASSES, shifts=(2.3, 1.6, 1.6)),
        f"{_AT_MARGIN} bias",
    ),
    judged(
        "at the margin, mostly low scores labelled, undeclared",
        replace(_BEHIND, chance=mostly_low_scores),
        f"{_AT_MARGIN} bias",
    ),
    judged(
        "at the margin, mostly flagged answers labelled, declared",
        replace(_PASSES, chance=mostly_flagged, options={"labelled_by": "answers"}),
        f"{_AT_MARGIN} bias",
    ),
    judged(
        "at the margin, mostly true failures labelled, declared",
        replace(_PASSES, chance=mostly_failures, options={"labelled_by": "truth"}),
        f"{_AT_MARGIN} bias",
    ),
    judged(
        "at the margin, mostly true failures labelled, undeclared",
        replace(_PASSES, chance=mostly_failures),
        _AT_MARGIN,
    ),
    judged("at the margin, each system's labels half flagged, undeclared", _BALANCED, _AT_MARGIN),
    judged(
        "at the margin, each system's labels half flagged, declared",
        replace(_BALANCED, options={"labelled_by": "answers"}),
        _AT_MARGIN,
    ),
    judged(
        "at the margin, known chances and no unlabelled target",
        replace(_BEHIND, chance=mostly_low_scores, options={"label_chance": "chance"}),
        _AT_MARGIN,
    ),
    judged(
        "at the margin, unequal rates of labelling, one of them 0",
        Scene((0.2, 0.0, 0.0, 0.4), bias=0.8, chance=unequal_rates),
        f"{_AT_MARGIN} order",
    ),
    judged(
        "fair judges who run out of scale, systems far apart",
        Scene((-2.0, 0.0, 1.0, 3.0), noise=1.5, n_labels=300),
        "bias",
        "first order better",
    ),
    world(
        "fair judges, noisy labels, systems far apart",
        noisy_labels,
        _SPREAD,
        "bias",
        "first order better",
    ),
    world(
        "at the margin, lognormal truths, 30 labels each",
        long_tail,
        np.exp(_LONG + 0.5),
        _AT_MARGIN,
    ),
    battles("battles with ties, four equal systems, one favoured", [0.0] * 4, _TIED),
    battles("battles of two systems, at the margin, 30 labels", [1.6, 0.0], _AT_MARGIN, 300, 30),
    judged(
        "a favoured system is plainly worse",
        Scene((0.7, 0.0, 0.0, 0.0), bias=1.0, n_labels=100),
        true="first order worse bias",
        margin=0.2,
    ),
    judged(
        "an equal system, and a margin of 0.4",
        Scene((0.0, 0.0), n_labels=120),
        true="no_worse",
        margin=0.4,
    ),
    readers("eight equal readers", _EVEN, complete, _TIED),
    readers(
        "near-copies, at the margin, 100 targets",
        np.array([1.2, 1.0]),
        complete,
        _AT_MARGIN,
        n_targets=100,
        shared=0.99,
    ),
    readers(
        "equal readers, one of whom skips the hard targets",
        _EVEN[:4],
        candidate_skips_hard_targets,
        _TIED,
        intervals="difference ranks",
    ),
    readers(
        "models with two samples or ten, at the margin", _CLOSE, sampled, f"{_AT_MARGIN} order"
    ),
    readers("equal readers in 30 clusters", _EVEN, clustered(1.0), _TIED, n_targets=600),
    readers(
        "readers at the margin in 30 clusters, 30% missing",
        _CLOSE,
        clustered(0.7),
        f"{_AT_MARGIN} order",
        n_targets=600,
    ),
    readers(
        "readers at the margin, a tenth labelled",
        _CLOSE,
        partly_labelled(0.1, 0.1),
        f"{_AT_MARGIN} order",
        n_targets=1000,
    ),
    readers(
        "readers at the margin, mostly disputes labelled",
        _CLOSE,
        partly_labelled(0.3, 0.05),
        f"{_AT_MARGIN} order",
        n_targets=1000,
    ),
    readers(
        "near-copies, one three points ahead",
        np.array([0.85, 0.965, 0.85]),
        complete,
        true="first order better",
        n_targets=2000,
        shared=0.98,
    ),
]
