"""Ways in which people choose targets to label, and what each statistic then says."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import corrtom as ct
from corrtom._core.exceptions import notes_only

N_TARGETS, N_LABELS = 2000, 200
OPTIONS = {"n_resamples": 300}


class Population:
    """Targets with a truth of 0 or 1, drawn so that the 1s have the given `share`.

    `answer` and `reader` have a row per target. `subset` is 1 on a kind of target that is harder.
    """

    def __init__(self, truth, answer, reader, subset, share):
        self.truth, self.answer, self.reader, self.subset = truth, answer, reader, subset
        self.chance = np.where(truth == 1, share / np.sum(truth), (1 - share) / np.sum(1 - truth))
        self.wrong = answer != truth[:, None]
        self.is_complete = not np.ptp(reader, axis=0).any()

    def mean(self, values):
        return float(self.chance @ values)

    def frame(self, rows, is_labelled):
        width = self.answer.shape[1]
        columns = {
            "target": np.repeat(np.arange(len(rows)), width),
            "reader": self.reader[rows].ravel(),
            "answer": self.answer[rows].ravel(),
            "truth": np.repeat(np.where(is_labelled, self.truth[rows], np.nan), width),
            "subset": np.repeat(self.subset[rows], width),
        }
        return pd.DataFrame(columns)

    @cached_property
    def unlabelled(self):
        return ct.as_errors(self.frame(np.arange(len(self.truth)), False).drop(columns="truth"))

    def vote_error(self, team):
        return self.mean((1 + np.sign(2 * self.wrong[:, list(team)].sum(axis=1) - len(team))) / 2)


class Labels(NamedTuple):
    is_labelled: np.ndarray
    declared: dict
    # By target, for the textbook's estimator: its true stratum, or None for labels by truth.
    stratum: np.ndarray | None
    chance: np.ndarray | None = None


def taken(rng, stratum, counts):
    """So many at random from each stratum."""
    is_labelled = np.zeros(len(stratum), dtype=bool)
    for code, count in enumerate(counts):
        is_labelled[rng.permutation(np.flatnonzero(stratum == code))[:count]] = True
    return is_labelled


def by_answers(choose, *counts):
    def design(rng, population, rows):
        stratum = 1 * choose(population.answer[rows])
        return Labels(taken(rng, stratum, counts), {"labelled_by": "answers"}, stratum)

    return design


def by_subset(*counts):
    def design(rng, population, rows):
        stratum = population.subset[rows]
        return Labels(taken(rng, stratum, counts), {"labelled_by": "subset"}, stratum)

    return design


def at_random(count):
    return lambda rng, _, rows: Labels(
        taken(rng, 0 * rows, [count]), {"labelled_by": "random"}, 0 * rows
    )


def by_truth(rng, population, rows):
    return Labels(taken(rng, population.truth[rows], [100, 100]), {"labelled_by": "truth"}, None)


def least_sure(rng, population, rows):
    first = taken(rng, 0 * rows, [100])
    table = ct.as_errors(population.frame(rows, first))
    sureness = ct.decide(ct.fit_vote(table, n_resamples=10, rng=rng), table).probability.to_numpy()
    order = np.lexsort([rng.random(len(rows)), sureness, first])
    is_labelled = first | np.isin(np.arange(len(rows)), order[:150])
    last = sureness[order[149]]
    return Labels(
        is_labelled, {"labelled_by": "answers"}, 1 * (sureness <= last) + (sureness < last)
    )


def by_known_chance(rng, population, rows):
    chance = (1 + 4 * population.answer[rows].mean(axis=1)) * (1 + population.subset[rows])
    chance *= N_LABELS / chance.sum()
    return Labels(rng.random(len(rows)) < chance, {"label_chance": "chance"}, 0 * rows, chance)


def is_disputed(answers):
    return np.minimum(answers.mean(axis=1), 1 - answers.mean(axis=1)) >= 0.3


DESIGNS = {
    "at random": at_random(N_LABELS),
    "25 at random": at_random(25),
    "what one judge flagged": by_answers(lambda answers: answers[:, 0] == 1, 0, 200),
    "100 of each verdict": by_answers(lambda answers: answers[:, 0] == 1, 100, 100),
    "100 of each true class": by_truth,
    "mostly disputes": by_answers(is_disputed, 50, 150),
    "mostly what the vote flags": by_answers(lambda answers: answers.mean(axis=1) > 0.5, 40, 160),
    "one subset only": by_subset(200, 0),
    "mostly one subset": by_subset(160, 40),
    "100 at random, then the 150 least sure": least_sure,
    "by known chances": by_known_chance,
}


class Sample(NamedTuple):
    population: Population
    rows: np.ndarray
    labels: Labels

    @classmethod
    def drawn(cls, rng, population, design):
        """Drawn again in the rare case that a vote has only one truth to learn from."""
        while True:
            rows = rng.choice(len(population.truth), N_TARGETS, p=population.chance)
            try:
                with notes_only():
                    labels = DESIGNS[design](rng, population, rows)
            except ct.UnsupportedTable:
                continue
            if np.ptp(population.truth[rows][labels.is_labelled]):
                return cls(population, rows, labels)

    def table(self, **declared):
        frame = self.population.frame(self.rows, self.labels.is_labelled)
        if "label_chance" in declared:
            frame["chance"] = self.labels.chance[frame.target]
        return ct.as_errors(frame, **declared)

    def textbook_width(self):
        """Of a 95% interval for the share of 1s: stratified, Hajek's, or Rogan and Gladen's."""
        truth, (is_labelled, _, stratum, chance) = self.population.truth[self.rows], self.labels
        z = stats.norm.ppf(0.975)
        if chance is not None:
            weight = is_labelled / chance
            return (
                2
                * z
                * np.linalg.norm(weight * (truth - np.average(truth, weights=weight)))
                / weight.sum()
            )
        if stratum is None:
            score = self.population.answer[self.rows].mean(axis=1)
            no, yes = (score[is_labelled & (truth == label)] for label in (0, 1))
            gap = yes.mean() - no.mean()
            share = np.clip((score.mean() - no.mean()) / gap, 0, 1)
            variance = score.var() / len(score) + share**2 * yes.var() / len(yes)
            margin = z * np.sqrt(variance + (1 - share) ** 2 * no.var() / len(no)) / abs(gap)
            return min(share + margin, 1) - max(share - margin, 0)
        size, n = np.bincount(stratum) / len(stratum), np.bincount(stratum, is_labelled)
        # Agresti and Coull's pseudo-labels, shared among the strata that have any.
        pseudo = z**2 / np.count_nonzero(n)
        rate = (np.bincount(stratum, is_labelled * truth) + pseudo / 2) / (n + pseudo)
        variance = np.sum((n > 0) * size**2 * rate * (1 - rate) / (n + pseudo))
        variance += np.sum((n > 0) * size * (rate - size @ rate) ** 2) / len(stratum)
        return 2 * z * np.sqrt(variance) + size[n == 0].sum()


def shares(population, table, rng):
    """By statistic: the truth, the estimate and its limits."""
    truth, wrong = population.truth, population.wrong
    found = {
        "prevalence": (
            population.mean(truth),
            ct.tidy(ct.prevalence(table)).set_index("label").loc[1],
        )
    }
    accuracy = ct.accuracy(table, rng=rng, **OPTIONS)
    found["accuracy"] = 1 - population.mean(wrong.mean(axis=1)), accuracy
    reader = np.bincount(population.reader.ravel()).argmax()
    is_own = population.reader == reader
    own = population.mean((is_own & ~wrong).any(axis=1)) / population.mean(is_own.any(axis=1))
    found["a reader's accuracy"] = own, ct.tidy(accuracy).set_index("reader").loc[reader]
    if table.n_readers > 1 and reader in table.to_frame().reader.to_numpy():
        found["after a query"] = (
            own,
            ct.accuracy(table.query("reader == @reader"), rng=rng, **OPTIONS),
        )
    recall = population.mean(truth * (1 - wrong.mean(axis=1))) / population.mean(truth)
    found["recall"] = recall, ct.accuracy(table.query("truth == 1"), rng=rng, **OPTIONS)
    caught = population.mean(truth * (1 - wrong.mean(axis=1)))
    knee = population.mean((1 - truth) * wrong.mean(axis=1)) / caught
    found["belief_knee"] = knee, ct.belief_knee(table, passive=0, rng=rng, **OPTIONS)
    return found


def teams(population, table, rng):
    n_wrong, m = population.wrong.sum(axis=1), population.wrong.shape[1]
    joint = population.mean(stats.hypergeom.pmf(3, m, n_wrong, 3))
    options = {"unlabelled": "use", "rng": rng, **OPTIONS}
    vote = population.mean(stats.hypergeom.sf(1, m, n_wrong, 3))
    return {
        "n_eff": (np.log(joint) / np.log(population.mean(n_wrong / m)), ct.n_eff(table, **options)),
        "joint_failure": (vote, ct.joint_failure(table, fails="vote", **options)),
    }


def panels(population, table, rng):
    """The figures, as in `shares`; and by verdict, whether it was given."""
    options = {"rng": rng, **OPTIONS}
    cap = 0.7 * population.vote_error(range(population.wrong.shape[1]))
    vote = ct.fit_vote(table, max_error=cap, **options)
    decisions = ct.decide(vote, population.unlabelled)
    is_wrong, is_decided = (
        (decisions.answer != population.truth).to_numpy(),
        ~decisions.deferred.to_numpy(),
    )
    found = {"fit_vote": (population.mean(is_wrong), vote)}
    is_over = population.mean(is_wrong & is_decided) > cap * population.mean(is_decided)
    said = {"a cap that is broken": is_over, "a cap that holds": is_decided.any() and not is_over}
    if not population.is_complete:
        return found, said
    team = list(range(min(3, table.n_readers)))
    error = population.vote_error(team)
    value = ct.team_value(table, team=team, defer_cost=error, **options)
    found["team_value"] = 0.0, value
    said |= {
        "act, at no benefit": value.verdict == "act",
        "act, at a benefit of 0.4": value.break_even_high < error / 0.6,
    }
    if table.n_readers < 3:
        return found, said
    # Eight candidates keep the study short.
    table = table.query("reader < 8")
    chosen = ct.select_team(table, fails="vote", **options)
    error, single = map(population.vote_error, [chosen.team, chosen.comparisons.team.iloc[-1]])
    found["select_team"] = error, chosen
    said["a choice that is no better"] = chosen.better == ("team" if error >= single else "single")
    rules = ct.frontier(table, prices=dict.fromkeys(table.readers, 1), max_n=3, **options)
    # With two labels a cascade decides as its three would.
    found["frontier"] = (
        population.vote_error(ct.tidy(rules).set_index("rule").team[rules.rule]),
        rules,
    )
    return found, said
