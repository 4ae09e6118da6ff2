"""Tables of every kind, and every public function that takes one."""

import functools
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct
from corrtom._core.exceptions import notes_only
from corrtom._tables import views

QUICK = {"n_resamples": 49, "rng": 0}
KINDS = [
    "named",
    "samples",
    "open-ended",
    "blanks",
    "gaps",
    "crowd",
    "few labels",
    "disputes",
    "clusters",
]
SCORE_KINDS = ["scores", "chosen scores", "cutoff", "tolerance", "chances", "confidences"]


class Data(NamedTuple):
    frame: pd.DataFrame
    options: dict

    def table(self):
        with notes_only():
            return ct.as_errors(self.frame, **self.options)

    def with_columns(self, **columns):
        return self._replace(frame=self.frame.assign(**columns))


@functools.cache
def data(kind, seed=0, is_noise=False):
    rng = np.random.default_rng([zlib.crc32(kind.encode()), seed])
    if kind in SCORE_KINDS:
        return _scores(kind, rng, is_noise)
    n_targets = 400 if kind in ("few labels", "disputes") else 120
    n_readers = 20 if kind == "crowd" else 6
    n_labels = {"open-ended": 10**6, "samples": 10**6, "named": 3, "blanks": 3}.get(kind, 2)
    n_labels = 2 if is_noise else n_labels
    truth = rng.integers(n_labels, size=(n_targets, 1))
    difficulty = rng.normal(size=(n_targets, 1)) + np.repeat(
        rng.normal(size=(n_targets // 4, 1)), 4, 0
    )
    is_wrong = rng.logistic(size=(n_targets, n_readers)) < difficulty - np.linspace(
        0.5, 2, n_readers
    )
    answers = (truth + is_wrong * rng.integers(1, min(n_labels, 6), is_wrong.shape)) % n_labels
    if is_noise:
        truth = 1 * (rng.random(truth.shape) < 0.4)
    target, reader = np.indices(answers.shape).reshape(2, -1)
    frame = pd.DataFrame({"target": target, "answer": answers.ravel(), "truth": truth[target, 0]})
    frame = frame.astype({"answer": "Int64", "truth": "Int64"})
    frame = frame.assign(
        reader=[f"r{x}" for x in reader], topic=np.array(["x", "y", "z"])[target % 3]
    )
    frame["side"] = reader % 2
    options = {}
    if kind == "samples":
        frame["model"] = np.where(reader < 3, "m0", "m1")
        frame, options = frame.drop(columns="reader"), {"target": "target", "model": "model"}
    if kind in ("blanks", "gaps"):
        frame["answer"] = frame.answer.mask(
            rng.random(len(frame)) < (0.25 if kind == "blanks" else 0.04)
        )
        frame["answer"] = frame.answer.mask(target == 7)
        options = {"missing": "wrong" if kind == "blanks" else "drop"}
    if kind == "crowd":
        frame = frame[rng.random(len(frame)) < 0.3]
    if kind in ("few labels", "disputes"):
        chance = np.where((np.ptp(answers, axis=1) > 0) & (kind == "disputes"), 0.6, 0.15)
        frame["truth"] = frame.truth.where((rng.random(n_targets) < chance)[target])
    if kind == "clusters":
        frame["cluster"] = target // 4
    return Data(frame, options)


def _scores(kind, rng, is_noise):
    """Four readers with gaps, in clusters; but for "scores", about half the targets are labelled."""
    n_targets = 300 if kind == "chosen scores" else 120
    target, reader = np.indices((n_targets, 4)).reshape(2, -1)
    quality, taste, other = rng.normal(size=(3, n_targets))
    seen = (quality + taste / 2)[target] + rng.normal(reader / 4, 0.4 + reader / 8)
    answer, truth = (
        np.rint(3.5 + seen).clip(1, 5),
        np.rint(7 + 2 * (other if is_noise else quality)).clip(2, 10) / 2,
    )
    options = {
        "scale": "ordinal",
        **{"cutoff": {"cutoff": 4}, "tolerance": {"tolerance": 1}}.get(kind, {}),
    }
    frame = pd.DataFrame(
        {"target": target, "reader": [f"r{x}" for x in reader], "cluster": target // 2}
    )
    if kind in ("chances", "confidences"):
        answer, truth, options = special.expit(seen), 1.0 * (truth > 3.5), {"scale": "interval"}
    if kind == "confidences":
        frame["sure"], answer, options = (
            np.maximum(answer, 1 - answer),
            answer.round(),
            {"confidence": "sure"},
        )
    chance = {"scores": 1, "chosen scores": np.where(seen[::4] < 0, 0.7, 0.15)}.get(kind, 0.5)
    truth = np.where(rng.random(n_targets) < chance, truth, np.nan)
    frame = frame.assign(
        answer=answer, truth=truth[target], topic=np.array(["x", "y", "z"])[target % 3]
    )
    return Data(
        frame.assign(side=reader % 2)[(rng.random(len(frame)) > 0.03) | (reader == 0)], options
    )


@functools.cache
def table(kind):
    return data(kind).table()


def sources(errors):
    return errors.readers or errors.models


def trio(errors):
    """Readers r0, r1 and r2, however they are spelled."""
    return [name for name in errors.readers if name.endswith(("r0", "r1", "r2"))]


def first_truth(errors):
    return errors.to_frame().drop_duplicates("target").sort_values("target").truth.iloc[0]


def has_true_scores(errors):
    return not (views.scale(errors).has_labels or views.scale(errors).truth_is_verdict)


def common_label(errors):
    return None if views.scale(errors).is_numeric else first_truth(errors)


def quick(function, **options):
    return lambda errors: function(errors, **options, **QUICK)


STATISTICS = {
    "accuracy": quick(ct.accuracy),
    "accuracy_curve": quick(ct.accuracy_curve, n=2, bands=2),
    "agreement": quick(ct.agreement),
    "association_test": quick(ct.association_test),
    "belief_knee": lambda t: ct.belief_knee(t, passive=first_truth(t), **QUICK),
    "blind_spots": ct.blind_spots,
    "by": lambda t: ct.by(t, "topic", ct.accuracy, **QUICK).sort_values("topic"),
    "cluster_bootstrap": lambda t: ct.cluster_bootstrap(
        t, lambda x: x.error.mean(), cluster=None, n_resamples=10, rng=0
    ),
    "coherence": quick(ct.coherence),
    "compare": lambda t: ct.compare(
        t, t, ct.joint_failure, n=1, options_b={"n": 3, "fails": "vote"}, **QUICK
    ),
    "decide": lambda t: ct.decide(result("fit_vote", t), t),
    "drift_test": lambda t: ct.drift_test(result("fit_vote", t), t, **QUICK),
    "excess_test": quick(ct.excess_test),
    "families": quick(ct.families),
    "fit_2pl": ct.fit_2pl,
    "fit_rasch": ct.fit_rasch,
    "fit_vote": lambda t: ct.fit_vote(t, max_error=None if has_true_scores(t) else 0.15, **QUICK),
    "frontier": lambda t: ct.frontier(t, prices=dict.fromkeys(sources(t), 1), max_n=3, **QUICK),
    "group_test": quick(ct.group_test, group="side", n=2),
    "joint_failure": quick(ct.joint_failure, fails="vote", baseline="readers", unlabelled="use"),
    "kish_n_eff": quick(ct.kish_n_eff),
    "leaderboard": quick(ct.leaderboard),
    "leaderboard of systems": lambda t: ct.leaderboard(
        t, system="topic", label=common_label(t), **QUICK
    ),
    "mtp2_test": quick(ct.mtp2_test, exchangeable=True),
    "n_eff": quick(ct.n_eff, unlabelled="use"),
    "pairwise": ct.pairwise,
    "pass_at_k": quick(ct.pass_at_k, k=1),
    "prevalence": quick(ct.prevalence),
    "prop3_check": ct.prop3_check,
    "redundancy_curve": quick(ct.redundancy_curve, fails="vote", unlabelled="use"),
    "report": quick(ct.report),
    "select_team": lambda t: ct.select_team(t, fails="vote", repeats=not t.readers, **QUICK),
    "team_value": lambda t: ct.team_value(t, team=trio(t), rule="vote", defer_cost=0.4, **QUICK),
}

EXEMPT = {
    "makes a table": "as_errors from_counts from_wide read_errors read_inspect read_lm_eval",
    "takes a result": "break_even glance plot targets_needed tidy",
    "takes no table": """ab_test as_benefit as_replays benefit_curve certify cor1_check count_benefit
        count_law expected_benefit independent_law inject is_associated is_mtp2 mobius modularity
        read_replays read_vote replay_plan shared_law thm2_sweep threshold_probe unit_benefit""",
    "its columns are beliefs, whose places and names are the task's own": """benefit_bounds
        empirical_law gate replay_gate thm1_check thm2_check""",
}


@functools.cache
def result(name, errors):
    """None where the table is not of a kind that the function takes."""
    with notes_only():
        try:
            return STATISTICS[name](errors)
        except ct.UnsupportedTable:
            return None
