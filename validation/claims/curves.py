"""Curves by team size, and pass@k. Difficulty is drawn from a known law, so the failure of a team
of any size is known exactly. The laws include those that are hardest to extrapolate: a few lumps,
which lie at the very edge of what the counts allow.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import corrtom as ct
from corrtom._teams.pass_at_k import paragraphs_of
from validation.claims import World, covers
from validation.claims import _difficulty as laws

WORSE, SAME = "redundancy_curve.worse_than_independent", "pass_at_k.same_targets"
CLAIMS = {
    WORSE: "These readers fail together clearly more often than independent ones.",
    SAME: "A model's errors keep falling on the same targets.",
}
CURVE, VOTE, USE = "redundancy_curve", "redundancy_curve(vote)", "redundancy_curve(unlabelled)"
MIXED, BEYOND = "redundancy_curve(mixed)", "redundancy_curve(extrapolate)"
PASS, PASS_BEYOND = "pass_at_k", "pass_at_k(extrapolated)"
QUICK = {"n_resamples": 500}


def last_row(result):
    return ct.tidy(result).iloc[-1]


def says(sentence, key):
    return getattr(sentence, "key", None) == key


def draw_counts(rng, law, n_targets, depth, cluster=None):
    total = rng.integers(*depth, n_targets) if isinstance(depth, tuple) else depth
    wrong = rng.binomial(total, law.draw(rng, n_targets, cluster))
    return ct.from_counts(wrong, total, cluster=cluster)


def observe_curve(law, n_targets, depth, rng, *, n, fails="all", cluster=None, extrapolate=False):
    table = draw_counts(rng, law, n_targets, depth, cluster)
    result = ct.redundancy_curve(
        table, fails=fails, max_n=n, extrapolate=extrapolate, rng=rng, **QUICK
    )
    return {
        BEYOND if extrapolate else CURVE: covers(last_row(result), law.failure(n, fails)),
        WORSE: says(result._meaning(), WORSE),
    }


def pass_rows(table, law, sizes, every, rng):
    result = ct.pass_at_k(table, sizes, every=every, rng=rng, **QUICK)
    seen = {SAME: says(paragraphs_of(result, 1)[0], SAME)}
    for row in ct.tidy(result).itertuples():
        key = PASS_BEYOND if row.extrapolated else PASS
        truth = 1 - law.failure(row.k, "any" if every else "all")
        seen[key] = seen.get(key, True) and covers(row, truth)
    return seen


def observe_pass(law, n_targets, depth, rng, *, sizes, every=False, cluster=None):
    return pass_rows(draw_counts(rng, law, n_targets, depth, cluster), law, sizes, every, rng)


def observe_retries(law, rng):
    is_right = rng.random((300, 6)) >= law.draw(rng, 300)[:, None]
    has_passed = is_right.any(axis=1)
    total = np.where(has_passed, is_right.argmax(axis=1) + 1, 6)
    table = ct.from_counts(total - has_passed, total)
    words = ct.redundancy_curve(table, rng=rng, **QUICK)._meaning()
    return pass_rows(table, law, [1, 10], False, rng) | {WORSE: says(words, WORSE)}


def observe_reruns(rng):
    rates = laws.BETA.draw(rng, 300)
    total = np.where(rates > 0.5, 10, 2)
    table = ct.from_counts(rng.binomial(total, rates), total)
    return pass_rows(table, laws.BETA, [2, 10], False, rng)


def observe_unequal_readers(rng):
    errors = rng.random((300, 5)) < [0.1, 0.3, 0.5, 0.6, 0.7]
    return {WORSE: says(ct.redundancy_curve(errors, rng=rng, **QUICK)._meaning(), WORSE)}


def observe_mixed(rng):
    errors = rng.random((200, 6)) < laws.BETA.draw(rng, 200)[:, None]
    table = ct.from_wide(errors, values="error", models=dict(enumerate("aabbcc")))
    result = ct.redundancy_curve(table, team="mixed", rng=rng, **QUICK)
    return {MIXED: covers(last_row(result), laws.BETA.failure(3, "all"))}


def answers_table(rng, law, n_targets, n_labels, is_labelled=None, cluster=None):
    """Five readers, whose wrong answers fall evenly on the other labels."""
    truth = rng.integers(n_labels, size=n_targets)
    is_wrong = rng.random((n_targets, 5)) < law.draw(rng, n_targets, cluster)[:, None]
    answers = (truth[:, None] + is_wrong * rng.integers(1, n_labels, is_wrong.shape)) % n_labels
    shown = truth if is_labelled is None else np.where(is_labelled(answers), truth, np.nan)
    return ct.from_wide(pd.DataFrame(answers).assign(truth=shown), values="answer", cluster=cluster)


def observe_vote(cluster, rng):
    table = answers_table(rng, laws.BETA, 300, 3, cluster=cluster)
    result = ct.redundancy_curve(table, fails="vote", max_n=3, rng=rng, **QUICK)
    # Two wrong answers agree half the time, and otherwise the three-way tie is lost in two of three.
    lost = stats.binom.pmf([[2], [3]], 3, laws.BETA.rates).mean(axis=1) @ [5 / 6, 1]
    return {VOTE: covers(last_row(result), lost)}


def observe_unlabelled(law, rng):
    def is_labelled(answers):
        return rng.random(len(answers)) < np.where(np.ptp(answers, axis=1) > 0, 0.3, 0.1)

    table = answers_table(rng, law, 600, 2, is_labelled)
    result = ct.redundancy_curve(table, max_n=2, unlabelled="use", rng=rng, **QUICK)
    return {
        USE: covers(last_row(result), law.failure(2, "all")),
        WORSE: says(result._meaning(), WORSE),
    }


TENS, UNEQUAL = np.arange(300) // 10, laws.unequal_clusters()
WORLDS = [
    World(
        "independent readers, 2% errors, 300 targets",
        partial(observe_curve, laws.only(0.02), 300, 3, n=2),
        false=(WORSE,),
        intervals=(CURVE,),
    ),
    World(
        "independent readers, 2 to 8 a target",
        partial(observe_curve, laws.only(0.5), 150, (2, 9), n=6),
        false=(WORSE,),
        intervals=(CURVE,),
    ),
    World("independent readers of unlike skill", observe_unequal_readers, false=(WORSE,)),
    World(
        "independent readers, 5 extrapolated to 7",
        partial(observe_curve, laws.only(0.7), 2000, 5, n=7, extrapolate=True),
        false=(WORSE,),
        intervals=(BEYOND,),
    ),
    World(
        "independent readers, labelled where they disagree",
        partial(observe_unlabelled, laws.only(0.3)),
        false=(WORSE,),
        intervals=(USE,),
    ),
    World(
        "lumps at 0 and 1, 300 targets",
        partial(observe_curve, laws.LUMPS, 300, 5, n=5),
        true=(WORSE,),
        intervals=(CURVE,),
    ),
    World(
        "majority of 5, 40 unequal clusters",
        partial(observe_curve, laws.BETA, len(UNEQUAL), 5, n=5, fails="majority", cluster=UNEQUAL),
        intervals=(CURVE,),
    ),
    World(
        "two kinds of target, 3 to 6 answers, majority of 9",
        partial(
            observe_curve, laws.TWO_KINDS, 1000, (3, 7), n=9, fails="majority", extrapolate=True
        ),
        intervals=(BEYOND,),
    ),
    World(
        "independent readers, 6 extrapolated to any of 9 wrong",
        partial(observe_curve, laws.only(0.3), 3000, 6, n=9, fails="any", extrapolate=True),
        intervals=(BEYOND,),
    ),
    World("three models of two samples", observe_mixed, intervals=(MIXED,)),
    World("three labels, 30 clusters of 10", partial(observe_vote, TENS), intervals=(VOTE,)),
    World(
        "independent samples, pass@2 of 40 targets",
        partial(observe_pass, laws.only(0.3), 40, 4, sizes=[2]),
        false=(SAME,),
        intervals=(PASS,),
    ),
    World(
        "independent samples, pass^8 from 4",
        partial(observe_pass, laws.only(0.1), 1000, 4, sizes=[4, 8], every=True),
        false=(SAME,),
        intervals=(PASS, PASS_BEYOND),
    ),
    World(
        "independent samples, retried until one passes",
        partial(observe_retries, laws.only(0.7)),
        false=(SAME, WORSE),
        intervals=(PASS, PASS_BEYOND),
    ),
    World(
        "targets always or never solved, pass@1,000 from 5",
        partial(observe_pass, laws.only(0, 0, 1), 164, 5, sizes=[5, 1000]),
        intervals=(PASS, PASS_BEYOND),
    ),
    World(
        "lumps at 0 and 1, pass@10 from 5",
        partial(observe_pass, laws.LUMPS, 500, 5, sizes=[10]),
        true=(SAME,),
        intervals=(PASS_BEYOND,),
    ),
    World(
        "lumps at 0 and 1, 30 clusters of 10, pass@50 from 10",
        partial(observe_pass, laws.LUMPS, 300, 10, sizes=[10, 50], cluster=TENS),
        intervals=(PASS, PASS_BEYOND),
    ),
    World(
        "hard targets get 10 samples, easy ones 2", observe_reruns, intervals=(PASS, PASS_BEYOND)
    ),
]
