"""When acting on a single belief pays, against always assuming one label."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined
from corrtom._core.results import Result
from corrtom._core.types import Seed
from corrtom._core.wording import (
    estimate_text,
    facts_text,
    label_text,
    listing,
    number,
    paragraph,
    percent,
    quoted,
)
from corrtom._intervals.resampling import Resampling, design_effect
from corrtom._intervals.sums import Unseen
from corrtom._labelling.corrected_intervals import corrected_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._tables import views
from corrtom._tables.labels import answer_label
from corrtom._tables.long import as_errors
from corrtom._tables.votes import table_votes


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
        facts = {
            "cost ratio": estimate_text(self),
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

    The alternative is always to assume one label. A false alarm departs from it wrongly, and a
    catch rightly. Each target counts once, however many answers it has.

    Parameters
    ----------
    errors
        A table with the answers themselves.
    passive
        The label to assume. By default, the commonest truth.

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
    truths = views.labels(table, "belief_knee").truth.labels
    estimator, labels = Estimator.of(table), table_votes(table).labels
    if passive is None:
        passive = _commonest(estimator, labels)
    if answer_label(passive) not in truths.tolist():
        raise InputError(f"passive={quoted(passive)} is not among the truths, {listing(truths)}.")
    is_passive = estimator.truth == labels.tolist().index(answer_label(passive))
    wrong, total = estimator.counts
    alarms, caught = is_passive * wrong, ~is_passive * (total - wrong)
    losses = {"alarms": alarms / total, "caught": caught / total}
    labelled = slice(table.n_targets)
    # Half a pseudo-cluster of false alarms, and half of catches.
    sizes = [design_effect(estimator.cluster[labelled], x[labelled]) for x in losses.values()]
    unseen = Unseen(sizes, alarms=[1, 0], caught=[0, 1])
    limits = corrected_intervals(
        estimator, losses, lambda t: [t.alarms / t.caught], settings, unseen
    )
    notes = limits.notes
    if not (alarms + caught)[labelled].any():
        notes += (undefined("No answer is a false alarm or a catch, so there is no ratio."),)
    if np.ptp(total):
        notes += ("Each target counts once in the ratio, however many answers it has.",)
    return BeliefKnee(
        **limits.fields(),
        accuracy=1 - float(estimator.mean(wrong / total)),
        passive_accuracy=float(estimator.mean(is_passive)),
        passive=label_text(passive),
        n_false_alarms=int(alarms[labelled].sum()),
        n_caught=int(caught[labelled].sum()),
        n_answers=table.n_answers,
        n_clusters=limits.n_clusters,
        **settings.fields(),
        notes=(*notes, *estimator_notes(estimator)),
    )


def _commonest(estimator: Estimator, labels: pd.Index) -> Any:
    totals = estimator.label_totals().round(9)
    if np.sum(totals == totals.max()) > 1:
        raise UnsupportedTable("No truth is commoner than all the others, so pass passive=.")
    return labels.tolist()[totals.argmax()]
