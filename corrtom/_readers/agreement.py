"""What readers' answers show with no truth: how they agree, and the least that they can err."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable, notes_only, undefined
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    label_text,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
    with_interval,
)
from corrtom._intervals.resampling import Resampling, design_effect, intervals, mean_intervals
from corrtom._intervals.sums import Sums, Totals, Unseen
from corrtom._readers.leanings import Leaning, leanings
from corrtom._readers.score_agreement import as_grades, most_within, rmse_floor, score_alpha_sums
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable
from corrtom._tables.table_checks import is_continuous
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.rules import Rule
from corrtom._votes.tally import Tally, table_tally

_ALPHA, _DISAGREEMENT = range(2)
_SHOWN_MODELS = 10
_NOT_ACCURACY = (
    "Agreement is not accuracy. The floors hold on these targets whatever the truths, and only "
    "labels can show how often the commonest answer is wrong."
)
_NO_FLOOR = "Agreement is not accuracy: readers can agree, and all be far from the truth."


class Agreement(Result):
    """The result of `agreement`; `estimate` is Krippendorff's alpha."""

    _glance = """
        estimate conf_low conf_high disagreement disagreement_low disagreement_high error_floor
        joint_floor n n_readers n_targets n_dropped n_clusters confidence_level n_resamples
        scale distance distance_low distance_high rmse_floor verdict_alpha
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
    scale: str
    # For scores: the root mean square gap between two for one target, and the least error.
    distance: float = math.nan
    distance_low: float = math.nan
    distance_high: float = math.nan
    rmse_floor: float = math.nan
    # With a cutoff: the nominal alpha of the verdicts.
    verdict_alpha: float = math.nan
    _leaning: Leaning | None

    def _tidy(self) -> pd.DataFrame:
        return self.leanings

    def _text(self) -> list[str]:
        targets = sample_text(self.n_targets, self.n_clusters)
        if self.n_dropped:
            targets += f" ({self.n_dropped:,} more had too few answers to compare)"
        sentences = [self._meaning(), leaning_text(self), caution(self)]
        return [
            "Agreement among answers, without their truths",
            facts_text(dict(self._shown().to_numpy()) | {"targets": targets}),
            paragraph(" ".join(filter(None, sentences))),
        ]

    def _shown(self) -> pd.DataFrame:
        facts = {f"Krippendorff's alpha, {self.scale}": estimate_text(self)}
        has_verdicts = not math.isnan(self.verdict_alpha)
        if self.scale != "nominal":
            gap = self.distance, self.distance_low, self.distance_high, self.confidence_level
            facts["root mean squared gap"] = with_interval(*gap)
            facts["root mean squared error"] = f"at least {number(self.rmse_floor)}"
        if has_verdicts:
            facts["alpha of the verdicts"] = number(self.verdict_alpha)
        # Real numbers always differ.
        if self.scale == "nominal" or len(self.leanings):
            facts |= self._disagreements("verdicts" if has_verdicts else "answers")
        for name, floor in (
            ("error rate", self.error_floor),
            (f"all {self.n} wrong", self.joint_floor),
        ):
            if not math.isnan(floor):
                facts[name] = f"at least {percent(floor)}"
        return pd.DataFrame(facts.items(), columns=["measure", "value"])

    def _disagreements(self, noun: str) -> dict[str, str]:
        def share(estimate: float, low: float, high: float) -> str:
            return with_interval(estimate, low, high, self.confidence_level, percent)

        overall = self.disagreement, self.disagreement_low, self.disagreement_high
        facts = {f"two {noun} differ": share(*overall)}
        for model, *figures, _ in self.models.head(_SHOWN_MODELS).itertuples(index=False):
            facts[f"two of {label_text(model)}'s differ"] = share(*figures)
        if len(self.models) > _SHOWN_MODELS:
            rest = counted(len(self.models) - _SHOWN_MODELS, "other model")
            facts[rest] = f"at most {percent(self.models.estimate[_SHOWN_MODELS])}"
        return facts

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


def caution(result: Agreement) -> str:
    return _NO_FLOOR if math.isnan(result.error_floor) else _NOT_ACCURACY


def leaning_text(result: Agreement) -> str:
    """The largest leaning, if any is clear; otherwise nothing."""
    if result._leaning is None:
        return ""
    reader, label, share, others = result._leaning
    return Conclusion(
        "agreement.leaning",
        f"{quoted(reader)} leans toward {quoted(label)}: that is {percent(share)} of its "
        f"answers, and {percent(others)} of the others' on the same targets.",
    )


def agreement(
    errors: Any,
    *,
    n: int = 3,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Agreement:
    """How far readers agree, and the floors that this puts under their errors. Needs no truth.

        alpha = 1 - observed / expected

    This is Krippendorff's, on the table's `scale`. For labels, `observed` is the chance that an
    answer differs from another to the same target, and `expected` that it differs from another to
    any target. On an interval scale they are mean squared gaps, and on an ordinal one those of the
    ranks. The floors score every target against the kindest truth that it could have.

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

        For scores, `distance` is the root mean square gap between two for one target, and
        `rmse_floor` the least error. The other floors need a cutoff or a tolerance. With a cutoff,
        `disagreement`, `models`, `tidy` and `verdict_alpha` are of the verdicts.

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
    scale = views.scale(table)
    if scale.has_labels:
        views.check_has_answers(table, "agreement")
    votes = table_votes(table) if scale.has_labels else as_grades(table_votes(table))
    tally = table_tally(table) if scale.has_labels else Tally.of(votes)
    paired = np.flatnonzero(tally.n_answers > 1)
    if not len(paired):
        raise UnsupportedTable(
            "agreement needs targets with two or more answers, and none has. Check that target= "
            "names the thing that several readers judged."
        )
    limits = intervals(_alpha_sums(tally, paired, votes.cluster), settings)
    notes, alpha = limits.notes, limits.fields(_ALPHA)
    if scale.is_numeric:
        verdict_alpha = alpha["estimate"] if scale.has_labels else math.nan
        alpha = _of_scores(votes, paired, settings) | {"verdict_alpha": verdict_alpha}
    if math.isnan(alpha["estimate"]):
        notes += (undefined("Every answer is the same, so agreement by chance is perfect too."),)
    frame, leaning = leanings(votes, settings.confidence_level)
    return Agreement(
        **alpha,
        disagreement=float(limits.estimate[_DISAGREEMENT]),
        disagreement_low=float(limits.low[_DISAGREEMENT]),
        disagreement_high=float(limits.high[_DISAGREEMENT]),
        **_floors(table, tally, n),
        n=n,
        leanings=frame,
        models=_within_models(votes, settings),
        n_readers=len(votes.source),
        n_targets=len(paired),
        n_dropped=votes.n_targets - len(paired),
        n_clusters=limits.n_clusters,
        **settings.fields(),
        scale=scale.level,
        notes=(*notes, *reading_notes(table)),
        _leaning=leaning,
    )


def _alpha_sums(tally: Tally, paired: IntArray, cluster: Coded) -> Sums:
    shares, clusters = tally.label_shares, cluster.take(paired).codes
    size, differ = tally.n_answers[paired], tally.disagreement[paired]
    # The chance that each answer differs from one drawn from the whole table, summed by target.
    unlike = tally.sum_by_target(tally.n_votes * (1 - shares[tally.label]))[paired]
    chance = 1 - shares @ shares
    without_replacement = size.sum() / (size.sum() - 1)

    def alpha_and_disagreement(t: Totals) -> list[FloatArray]:
        observed = t.differing / t.answers
        # Linear in the labels' shares, so that thousands of labels need only one column.
        expected = (2 * t.unlike / t.answers - chance) * without_replacement
        return [1 - observed / np.where(expected > 1e-12, expected, np.nan), t.differ / t.n]

    # Half an unseen cluster that agrees on a rare label, and half that does not agree at all.
    effect, m = design_effect(clusters, differ), size.mean()
    agreed = Unseen(effect, answers=m, unlike=m * (1 - shares[shares > 0].min()))
    split = Unseen(effect, answers=m, differ=1, differing=m, unlike=m * max(chance, 0.5))
    columns = {"answers": size, "differ": differ, "differing": size * differ, "unlike": unlike}
    return Sums.by_cluster(clusters, columns, alpha_and_disagreement, agreed, split)


def _of_scores(votes: Votes, paired: IntArray, settings: Resampling) -> dict[str, Any]:
    limits = intervals(score_alpha_sums(votes, paired), settings)
    names = "distance", "distance_low", "distance_high"
    distance = dict(zip(names, limits.fields(1).values(), strict=True))
    return {**limits.fields(_ALPHA), **distance, "rmse_floor": rmse_floor(votes)}


def _floors(table: ErrorTable, tally: Tally, n: int) -> dict[str, Any]:
    """None where nothing is wrong, or where only equality would make a real number right."""
    scale = views.scale(table)
    if not scale.has_errors or is_continuous(table):
        return {"error_floor": math.nan, "joint_floor": math.nan}
    right = (
        tally.top if scale.tolerance is None else most_within(table_votes(table), scale.tolerance)
    )
    total, wrong = tally.n_asked, tally.n_asked - right
    joint = Rule(n, "all").among(wrong, total)[total >= n].mean() if total.max() >= n else np.nan
    return {"error_floor": float(np.mean(wrong / total)), "joint_floor": float(joint)}


def _within_models(votes: Votes, settings: Resampling) -> pd.DataFrame:
    """How often two of a model's answers to a target differ, the least steady model first."""
    rows = []
    if votes.model is not None:
        keys = votes.model.codes.astype(np.int64) * votes.n_targets + votes.target.codes
        unit, keys = pd.factorize(keys, sort=True)
        cells = Coded(unit, pd.Index(keys))
        tally = Tally.of(replace(votes, target=cells, truth=np.full(len(cells), -1)))
        paired = np.flatnonzero(tally.n_answers > 1)
        model, target = np.divmod(keys[paired], votes.n_targets)
        models, starts = np.unique(model, return_index=True)
        parts = np.split(np.arange(len(paired)), starts[1:]) if len(paired) else []
        for name, own in zip(votes.model.labels[models].tolist(), parts, strict=True):
            clusters = votes.cluster.take(target[own]).codes
            with notes_only():
                limits = mean_intervals(clusters, tally.disagreement[paired[own]], settings)
            rows.append((name, *limits.fields().values(), len(own)))
    frame = pd.DataFrame(rows, columns=["model", "estimate", "conf_low", "conf_high", "n_targets"])
    return frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
