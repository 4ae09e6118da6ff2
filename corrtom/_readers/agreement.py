"""What readers' answers show with no truth: how they agree, and the least that they can err."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable, notes_only, undefined
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    interval,
    label_text,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
)
from corrtom._intervals.resampling import Intervals, Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._readers.leanings import Leaning, leanings
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.votes import Votes
from corrtom._votes.answer_counts import AnswerCounts
from corrtom._votes.rules import Rule

_ALPHA, _DISAGREEMENT = range(2)
_SHOWN_MODELS = 10
NOT_ACCURACY = (
    "Agreement is not accuracy. The floors hold on these targets whatever the truths, and only "
    "labels can show how often the commonest answer is wrong."
)


class Agreement(Result):
    """The result of `agreement`; `estimate` is Krippendorff's alpha."""

    _glance = """
        estimate conf_low conf_high disagreement disagreement_low disagreement_high error_floor
        joint_floor n n_readers n_targets n_dropped n_clusters confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    disagreement: float
    disagreement_low: float
    disagreement_high: float
    error_floor: float
    joint_floor: float
    n: int
    leanings: pd.DataFrame
    models: pd.DataFrame
    n_readers: int
    n_targets: int
    n_dropped: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    _leaning: Leaning | None

    def _tidy(self) -> pd.DataFrame:
        return self.leanings

    def _text(self) -> list[str]:
        targets = sample_text(self.n_targets, self.n_clusters)
        if self.n_dropped:
            targets += f" ({self.n_dropped:,} more had too few answers to compare)"
        sentences = [self._meaning(), self._leaning_meaning(), NOT_ACCURACY]
        return [
            "Agreement among answers, without their truths",
            facts_text(dict(self._shown().to_numpy()) | {"targets": targets}),
            paragraph(" ".join(filter(None, sentences))),
        ]

    def _shown(self) -> pd.DataFrame:
        def share(estimate: float, low: float, high: float) -> str:
            return f"{percent(estimate)} ({interval(low, high, self.confidence_level, percent)})"

        limits = interval(self.conf_low, self.conf_high, self.confidence_level)
        facts = {
            "Krippendorff's alpha": f"{number(self.estimate)} ({limits})",
            "two answers differ": share(
                self.disagreement, self.disagreement_low, self.disagreement_high
            ),
        }
        for model, *figures, _ in self.models.head(_SHOWN_MODELS).itertuples(index=False):
            facts[f"two of {label_text(model)}'s differ"] = share(*figures)
        if len(self.models) > _SHOWN_MODELS:
            rest = counted(len(self.models) - _SHOWN_MODELS, "other model")
            facts[rest] = f"at most {percent(self.models.estimate[_SHOWN_MODELS])}"
        facts["error rate"] = f"at least {percent(self.error_floor)}"
        if not math.isnan(self.joint_floor):
            facts[f"all {self.n} wrong"] = f"at least {percent(self.joint_floor)}"
        return pd.DataFrame(facts.items(), columns=["measure", "value"])

    def _leaning_meaning(self) -> str:
        """The largest leaning, if any is clear; otherwise nothing."""
        if self._leaning is None:
            return ""
        reader, label, share, others = self._leaning
        return Conclusion(
            "agreement.leaning",
            f"{quoted(reader)} leans toward {quoted(label)}: that is {percent(share)} of its "
            f"answers, and {percent(others)} of the others' on the same targets.",
        )

    def _meaning(self) -> str:
        if self.conf_low > 0:
            return Conclusion("agreement.above_chance", "Answers agree more than chance would.")
        if self.conf_high < 0:
            return Conclusion(
                "agreement.below_chance",
                "Answers agree less than chance would, so something other than the target drives "
                "them, such as who is asked or the order of the options.",
            )
        return "These data do not show that answers agree more than chance would."


def agreement(
    errors: Any,
    *,
    n: int = 3,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Agreement:
    """How far readers agree, and the floors that this puts under their errors. Needs no truth.

    Krippendorff's alpha for nominal labels is 1 - observed / expected disagreement: 1 if answers
    always agree and 0 if they agree by chance. The floors score every target against its commonest
    answer, which is the truth that flatters it most.

    Parameters
    ----------
    errors
        A table with the answers themselves. All its targets count, labelled or not. To see whether
        a judge flips with the order of a pair, make the judge the model and the order the reader.
    n
        The size of the team for `joint_floor`, which is NaN if no target has that many answers.

    Returns
    -------
    Agreement
        `estimate` is alpha, and `disagreement` the chance that two answers to a target differ.
        `error_floor` and `joint_floor` are the least error rate, and the least chance that n
        readers are all wrong, that any truths could give these targets. `models` has each model's
        disagreement with itself. `tidy` gives each reader's `share` of each common label, and that
        of the `others` on the same targets.

    References
    ----------
    Krippendorff (2011). Computing Krippendorff's alpha-reliability.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.agreement(ct.datasets.load_example("digits"), rng=0)
    >>> round(result.estimate, 2), round(result.error_floor, 3)
    (0.89, 0.061)

    Without a single label, these classifiers are known to err on at least 6% of the digits.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    n = checks.whole_number("n", n, 1)
    table = as_errors(errors)
    votes = Votes.of(table, "agreement")
    answers = AnswerCounts.of(votes)
    paired = np.flatnonzero(answers.n_answers > 1)
    if not len(paired):
        raise UnsupportedTable(
            "agreement needs targets with two or more answers, and none has. Check that target= "
            "names the thing that several readers judged."
        )
    limits = intervals(_alpha_sums(answers, paired, votes.cluster), settings)
    notes = limits.notes
    if math.isnan(limits.estimate[_ALPHA]):
        notes += (undefined("Every answer is the same, so agreement by chance is perfect too."),)
    frame, leaning = leanings(votes, settings.confidence_level)
    return Agreement(
        **limits.fields(_ALPHA),
        disagreement=float(limits.estimate[_DISAGREEMENT]),
        disagreement_low=float(limits.low[_DISAGREEMENT]),
        disagreement_high=float(limits.high[_DISAGREEMENT]),
        **_floors(answers, n),
        n=n,
        leanings=frame,
        models=_within_models(votes, settings),
        n_readers=len(votes.source),
        n_targets=len(paired),
        n_dropped=votes.n_targets - len(paired),
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=notes,
        _leaning=leaning,
    )


class _AlphaTotals(NamedTuple):
    n_targets: FloatArray
    n_answers: FloatArray
    # A target's chance that two answers differ: once, and once for each of its answers.
    disagreement: FloatArray
    observed: FloatArray
    # The chance that each answer differs from one drawn from the whole table.
    expected: FloatArray


def _alpha_sums(answers: AnswerCounts, paired: IntArray, cluster: Coded) -> Sums:
    shares, clusters = answers.label_shares, cluster.take(paired).codes
    size, differ = answers.n_answers[paired], answers.disagreement[paired]
    expected = size - (answers.counts @ shares)[paired]
    totals = cluster_totals(clusters, [size, differ, size * differ, expected])
    chance = 1 - shares @ shares
    without_replacement = size.sum() / (size.sum() - 1)

    def formula(sums: _AlphaTotals) -> list[FloatArray]:
        # Linear in the labels' shares, so that thousands of labels need only one column.
        by_chance = (2 * sums.expected / sums.n_answers - chance) * without_replacement
        alpha = 1 - sums.observed / sums.n_answers / np.where(by_chance > 1e-12, by_chance, np.nan)
        return [alpha, sums.disagreement / sums.n_targets]

    # Half an unseen cluster that agrees on a rare label, and half that does not agree at all.
    weight, rare = design_effect(clusters, differ), 1 - shares[shares > 0].min()
    m, apart = size.mean(), np.array([0.0, 1.0])
    unseen = [np.ones(2), np.full(2, m), apart, m * apart, m * np.array([rare, max(chance, 0.5)])]
    priors = [(_AlphaTotals(*(weight * x[[row]] for x in unseen)), 0.5) for row in range(2)]
    return Sums.of(_AlphaTotals(*totals.T), formula, *priors)


def _floors(answers: AnswerCounts, n: int) -> dict[str, Any]:
    total = answers.n_asked
    wrong = total - answers.top.astype(np.int64)
    has_team = total >= n
    joint = (
        Rule(n, "all").among(wrong[has_team], total[has_team]).mean() if has_team.any() else np.nan
    )
    return {"error_floor": float(np.mean(wrong / total)), "joint_floor": float(joint)}


class _MeanTotals(NamedTuple):
    n_targets: FloatArray
    total: FloatArray


def _within_models(votes: Votes, settings: Resampling) -> pd.DataFrame:
    """How often two of a model's answers to a target differ, the least steady model first."""
    rows = []
    if votes.model is not None:
        keys = votes.model.codes.astype(np.int64) * votes.n_targets + votes.target.codes
        unit, keys = pd.factorize(keys, sort=True)
        answers = AnswerCounts.of(votes, unit)
        paired = np.flatnonzero(answers.n_answers > 1)
        model, target = np.divmod(keys[paired], votes.n_targets)
        models, starts = np.unique(model, return_index=True)
        parts = np.split(np.arange(len(paired)), starts[1:]) if len(paired) else []
        for name, own in zip(votes.model.labels[models].tolist(), parts, strict=True):
            clusters = votes.cluster.take(target[own]).codes
            with notes_only():
                limits = _mean(answers.disagreement[paired[own]], clusters, settings)
            rows.append((name, *limits.fields().values(), len(own)))
    frame = pd.DataFrame(rows, columns=["model", "estimate", "conf_low", "conf_high", "n_targets"])
    return frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)


def _mean(values: FloatArray, clusters: IntArray, settings: Resampling) -> Intervals:
    weight = design_effect(clusters, values)
    unseen = _MeanTotals(np.full(2, weight), np.array([0, weight]))
    totals = _MeanTotals(*cluster_totals(clusters, [values]).T)
    return intervals(
        Sums.of(totals, lambda sums: [sums.total / sums.n_targets], (unseen, 0.5)), settings
    )
