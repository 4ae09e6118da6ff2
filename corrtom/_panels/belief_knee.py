"""When acting on a single belief pays, against always assuming one label."""

import math
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, IntArray, Seed
from corrtom._core.wording import (
    facts_text,
    interval,
    label_text,
    listing,
    number,
    paragraph,
    percent,
    quoted,
)
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums, cluster_totals
from corrtom._labelling.strata import selection_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded, answer_label
from corrtom._tables.long import as_errors


class _Totals(NamedTuple):
    n_targets: FloatArray
    alarms: FloatArray
    caught: FloatArray


class BeliefKnee(Result):
    """The result of `belief_knee`; `estimate` is the false alarms for each case caught."""

    _glance = """
        estimate conf_low conf_high accuracy passive_accuracy passive n_false_alarms n_caught
        n_answers n_clusters confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    accuracy: float
    passive_accuracy: float
    passive: str
    n_false_alarms: int
    n_caught: int
    n_answers: int
    n_clusters: int
    confidence_level: float
    n_resamples: int

    def _meaning(self) -> str:
        text = (
            f"The readers are right on {percent(self.accuracy)} of their answers; always answering "
            f"{quoted(self.passive)} would be right on {percent(self.passive_accuracy)}."
        )
        if not math.isfinite(self.estimate):
            return f"{text} Here they never rightly answer anything else."
        text += (
            " Here, acting on their other answers breaks even if a case caught is worth "
            f"{number(self.estimate)} false alarms"
        )
        if not math.isfinite(self.conf_high):
            return f"{text}."
        return Conclusion(
            "belief_knee.pays", f"{text}; above {number(self.conf_high)} it clearly pays."
        )

    def _text(self) -> list[str]:
        limits = interval(self.conf_low, self.conf_high, self.confidence_level)
        facts = {
            "cost ratio": f"{number(self.estimate)} ({limits})",
            "false alarms": f"{self.n_false_alarms:,}",
            "caught": f"{self.n_caught:,}",
            "answers": f"{self.n_answers:,}",
        }
        return ["Break-even cost ratio of a belief", facts_text(facts), paragraph(self._meaning())]


def belief_knee(
    errors: Any,
    *,
    passive: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> BeliefKnee:
    """How many false alarms a caught case must be worth, for acting on the answers to pay.

    The alternative is always to assume the label `passive`, by default the commonest truth. A false
    alarm departs from it wrongly, and a catch rightly. Each target counts once, however many
    answers it has.

    Returns
    -------
    BeliefKnee
        The ratio of false alarms to catches, with its interval; their counts; and the readers'
        `accuracy` beside the `passive_accuracy`.

    Examples
    --------
    >>> import corrtom as ct
    >>> rows = {"judge": ["lie"] * 8 + ["true"] * 92, "truth": ["lie"] * 2 + ["true"] * 98}
    >>> ct.belief_knee(ct.from_wide(rows, values="answer"), rng=0).estimate
    3.0
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    truth = views.labels(table, "belief_knee").truth
    target = views.targets(table)
    passive = _commonest(truth.spread(target.first_rows())) if passive is None else passive
    labels = truth.labels.tolist()
    if answer_label(passive) not in labels:
        raise InputError(f"passive={quoted(passive)} is not among the truths, {listing(labels)}.")
    is_passive = truth.codes == labels.index(answer_label(passive))
    is_wrong = views.errors(table) == 1
    is_alarm, is_caught = is_passive & is_wrong, ~is_passive & ~is_wrong

    def by_target(holds: BoolArray) -> FloatArray:
        return np.bincount(target.codes, holds) / views.counts(table).total

    sums = _sums(views.clusters(table).codes, by_target(is_alarm), by_target(is_caught))
    limits = intervals(sums, settings)
    notes = (*selection_notes(table), *limits.notes)
    if not (is_alarm | is_caught).any():
        notes += (undefined("No answer is a false alarm or a catch, so there is no ratio."),)
    if np.ptp(views.counts(table).total):
        notes += ("Each target counts once in the ratio, however many answers it has.",)
    return BeliefKnee(
        **limits.fields(),
        accuracy=float(by_target(~is_wrong).mean()),
        passive_accuracy=float(by_target(is_passive).mean()),
        passive=label_text(passive),
        n_false_alarms=int(is_alarm.sum()),
        n_caught=int(is_caught.sum()),
        n_answers=table.n_answers,
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=notes,
    )


def _commonest(truth: Coded) -> Any:
    counts = np.bincount(truth.codes)
    if np.sum(counts == counts.max()) > 1:
        raise UnsupportedTable("No truth is commoner than all the others, so pass passive=.")
    return truth.labels.tolist()[counts.argmax()]


def _sums(clusters: IntArray, alarms: FloatArray, caught: FloatArray) -> Sums:
    totals = _Totals(*cluster_totals(clusters, [alarms, caught]).T)
    # Half a pseudo-cluster of false alarms, and half of catches.
    sizes = np.diag([design_effect(clusters, alarms), design_effect(clusters, caught)])
    unseen = _Totals(np.zeros(2), *sizes)
    return Sums.of(totals, lambda sums: [sums.alarms / sums.caught], (unseen, 0.5))
