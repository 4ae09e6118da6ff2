"""Copying each target within its cluster adds no information, so it may buy no precision."""

import inspect

import numpy as np
import pandas as pd
import pytest

import corrtom as ct
from tests.helpers import rasch_errors

pytestmark = pytest.mark.filterwarnings("ignore::corrtom.ReliabilityWarning")
COPIES, N_TARGETS = 9, 200
READERS = list("abcdef")
SETTINGS = {"n_resamples": 199, "rng": 0}


def panel(copies, n_labels=2, readers=READERS):
    """Three models of two readers each, who share hard targets and their model's."""
    rng = np.random.default_rng(0)
    own = rng.normal(size=(N_TARGETS, 3))[:, [0, 0, 1, 1, 2, 2]]
    wrong = rasch_errors(rng, N_TARGETS, own - 1) == 1
    truth = rng.choice(n_labels, N_TARGETS, p=np.arange(1, n_labels + 1) / sum(range(n_labels + 1)))
    answers = (truth[:, None] + wrong * rng.integers(1, n_labels, wrong.shape)) % n_labels
    frame = pd.DataFrame(answers, columns=READERS).assign(truth=truth, cluster=range(N_TARGETS))
    frame = frame.loc[frame.index.repeat(copies)].reset_index(drop=True)
    models = dict(zip(READERS, "xxyyzz", strict=True))
    return ct.from_wide(frame, values="answer", readers=readers, models=models)


def module(copies):
    wrong = np.random.default_rng(0).random((60, len(GAME.beliefs))) < 0.2
    frame = pd.DataFrame(wrong.repeat(copies, axis=0), columns=GAME.beliefs)
    return ct.from_wide(frame, values="error", cluster=np.arange(60).repeat(copies))


class Game:
    """Every episode is alike, so only the module's errors are uncertain."""

    beliefs = ("a", "b", "c")

    def play(self, episodes, wrong):
        return 3.0 - 4 * wrong.sum(axis=1)

    def passive(self, episodes):
        return np.zeros(len(episodes))


GAME = Game()


def width(result, low="conf_low", high="conf_high"):
    return getattr(result, high) - getattr(result, low)


def widths(result):
    return np.nanmedian(width(ct.tidy(result)))


def plain(function, measure=width, make=panel, **options):
    takes = inspect.signature(function).parameters
    settings = {name: value for name, value in SETTINGS.items() if name in takes}
    return lambda copies: measure(function(make(copies), **options, **settings))


def ab_test(copies):
    scores = np.random.default_rng(0).normal(6, 2, 60).repeat(copies)
    references = np.full(len(scores), 5), np.full(len(scores), 12)
    return width(ct.ab_test(scores, *references, cluster=np.arange(60).repeat(copies), **SETTINGS))


def compare(copies):
    tables = panel(copies, readers=READERS[:3]), panel(copies, readers=READERS[3:])
    return width(ct.compare(*tables, ct.joint_failure, **SETTINGS))


def prop3_check(copies):
    """Whether a slight shortage of joint failures is still put down to chance."""
    wrong = np.repeat([0, 1, 2], np.multiply([45, 49, 6], copies))
    table = ct.from_counts(wrong, 2, cluster=np.arange(100).repeat(copies))
    return ct.prop3_check(table, n=2, **SETTINGS).premises_hold


def three_readers(copies):
    return panel(copies, readers=list("ace"))


SPREADS = {
    "ab_test": ab_test,
    "accuracy": plain(ct.accuracy, widths),
    "accuracy_curve": plain(ct.accuracy_curve, widths, bands=1),
    "agreement": plain(ct.agreement),
    "association_test": plain(ct.association_test),
    "belief_knee": plain(ct.belief_knee),
    "benefit_bounds": lambda copies: width(
        ct.benefit_bounds([1, 0, 0, 0, 0, 0, 0, 0], three_readers(copies), 3, **SETTINGS),
        "lower",
        "upper",
    ),
    "certify": lambda copies: width(ct.certify(module(copies), GAME, **SETTINGS)),
    "cluster_bootstrap": plain(
        ct.cluster_bootstrap, statistic=lambda rows: rows.error.mean(), cluster="cluster"
    ),
    "coherence": plain(ct.coherence, make=lambda copies: panel(copies, n_labels=4)),
    "compare": compare,
    "drift_test": lambda copies: width(
        ct.drift_test(ct.fit_vote(panel(1), **SETTINGS), panel(copies), **SETTINGS),
        "error_low",
        "error_high",
    ),
    "excess_test": plain(ct.excess_test, lambda result: result.terms.p_value.min(), n=2),
    "families": plain(ct.families, widths, group="model"),
    "fit_2pl": plain(ct.fit_2pl, lambda fit: fit.readers.slope_se.median()),
    "fit_rasch": plain(ct.fit_rasch, lambda fit: fit.readers.intercept_se.median()),
    "fit_vote": plain(ct.fit_vote),
    "frontier": plain(ct.frontier, prices=dict.fromkeys(READERS, 1), max_n=3),
    "gate": plain(ct.gate, make=module, replays=ct.inject(GAME, episodes=30, rng=0)),
    "group_test": plain(ct.group_test, group="model"),
    "joint_failure": plain(ct.joint_failure),
    "kish_n_eff": plain(ct.kish_n_eff),
    "leaderboard": plain(ct.leaderboard, widths),
    "mtp2_test": plain(ct.mtp2_test, widths, make=three_readers),
    "n_eff": plain(ct.n_eff),
    "pass_at_k": plain(ct.pass_at_k, widths, k=2),
    "prevalence": plain(ct.prevalence, widths),
    "prop3_check": prop3_check,
    "redundancy_curve": plain(ct.redundancy_curve, widths),
    "replay_gate": plain(ct.replay_gate, make=module, simulator=GAME, episodes=2000),
    "select_team": plain(ct.select_team, fails="majority"),
    "team_value": plain(ct.team_value, team=list("ace"), defer_cost=0.5),
    "thm1_check": lambda copies: width(
        ct.thm1_check([1, 0, 0, 0, 0, 0, 0, 0], three_readers(copies), **SETTINGS)
    ),
}
# These take no table, or quote the functions above.
WITHOUT_CLUSTERS = {"benefit_curve", "break_even", "report", "threshold_probe"}


@pytest.mark.parametrize("name", SPREADS)
def test_copies_within_a_cluster_buy_no_precision(name):
    once, copied = SPREADS[name](1), SPREADS[name](COPIES)
    # Taken for independent targets, nine copies would cut an interval to a third.
    assert once > 0 and copied > 0.7 * once


def test_every_function_with_an_interval_is_tried():
    functions = {name: getattr(ct, name) for name in ct.__all__}
    with_intervals = {
        name
        for name, function in functions.items()
        if inspect.isfunction(function)
        and "confidence_level" in inspect.signature(function).parameters
    }
    assert with_intervals - WITHOUT_CLUSTERS - set(SPREADS) == set()
