"""Whether a vote's readers still answer as they did when it was fitted."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, IntArray, Seed
from corrtom._core.wording import (
    facts_text,
    label_text,
    listing,
    number,
    p_text,
    paragraph,
    percent,
    quoted,
    sample_text,
    table_text,
    with_interval,
)
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.answer_profile import AGREES, ANSWERS, GIVES, Profile, Rates, answer_names
from corrtom._panels.decide import checked_vote, met_by, table_for
from corrtom._panels.fit_score import error_limits, true_scores
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.score_rule import ScoreRule
from corrtom._panels.vote_rule import Choices, Rule
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

# The least change that matters, as Cohen's h: from 50% to 55%, or from 5% to 7.4%.
_MATERIAL = 0.1
_SHOWN_ROWS = 10
_REST = "the other readers"
_BLIND = "A change in the truth alone leaves no trace in the answers, and only new labels show it."


class DriftTest(Result):
    """The result of `drift_test`; `verdict` is "changed" or "undecided"."""

    _glance = """
        verdict p_value deferred error error_low error_high max_error n_targets n_labelled
        n_clusters confidence_level n_resamples
    """

    verdict: str
    p_value: float
    readers: tuple[Any, ...]
    # reader, what, before, now, p_value, changed
    rates: pd.DataFrame
    deferred: float
    error: float
    error_low: float
    error_high: float
    max_error: float | None
    n_targets: int
    n_labelled: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    # A fitted score's held-out error.
    _fitted_error: float | None = None

    def _falls_short(self) -> bool:
        return self.verdict == "changed" or self._is_over_cap

    @property
    def _is_over_cap(self) -> bool:
        return self.max_error is not None and self.error_low > self.max_error

    def _tidy(self) -> pd.DataFrame:
        return self.rates

    def _shown(self) -> pd.DataFrame:
        rows = self.rates[self.rates.changed].head(_SHOWN_ROWS)
        columns = {"reader": list(map(label_text, rows.reader)), "what": rows.what}
        return pd.DataFrame(columns | {x: rows[x].map(percent) for x in ("before", "now")})

    def _text(self) -> list[str]:
        facts = {
            "verdict": f"{self.verdict} ({p_text(self.p_value)})",
            "targets": sample_text(self.n_targets, self.n_clusters),
            "deferred": percent(self.deferred),
        }
        changes = [table_text(self._shown())] if self.readers else []
        text = paragraph(f"{self._meaning()} {self._error_meaning()}")
        return ["Drift since the vote was fitted", facts_text(facts), *changes, text]

    def _meaning(self) -> str:
        if not self.readers:
            return "These answers show no change large enough to matter."
        return Conclusion(
            "drift_test.changed",
            f"The answers have changed, most plainly those of {listing(self.readers)}. Either "
            "readers or the kind of targets differ, so the vote's held-out error and any cap may "
            "no longer hold. Label some new targets, and fit it again.",
        )

    def _error_meaning(self) -> str:
        if math.isnan(self.error):
            return _BLIND
        limits = self.error_low, self.error_high, self.confidence_level
        if self._fitted_error is not None:
            return (
                f"By the {self.n_labelled:,} labels here, the root mean squared error is "
                f"{with_interval(self.error, *limits)}, against {number(self._fitted_error)} in "
                f"the fit. {_BLIND}"
            )
        text = (
            f"By the {self.n_labelled:,} labels here, "
            f"{with_interval(self.error, *limits, percent)} of the decisions are wrong"
        )
        if self.max_error is None:
            return f"{text}. {_BLIND}"
        cap = f"the cap of {percent(self.max_error)}"
        if self._is_over_cap:
            return Conclusion("drift_test.over_cap", f"{text}, which breaks {cap}.")
        return f"{text}, against {cap}. {_BLIND}"


def drift_test(
    vote: FittedVote,
    errors: Any,
    *,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> DriftTest:
    """Whether a vote's readers answer a new batch as they did in its fit. It needs no truth.

    It compares how often each reader answers, gives each label, and agrees with each other reader.
    A rate has changed if that is clear, allowing for clusters and for the number of rates, and
    large enough to matter: 5 points at 50%, and less near 0 or 1. It cannot see a change in the
    truth alone. Scores count as low, middling or high, and confidences as above the mean or not.

    Parameters
    ----------
    vote
        The result of `fit_vote` or `read_vote`.
    errors
        A table of those readers' answers to new targets, with clusters if the fit had them.
    n_resamples, rng
        For the interval of `error`.

    Returns
    -------
    DriftTest
        `verdict` is "changed" or "undecided", and `readers` those who best explain the changes.
        `tidy` has a row per rate, the clearest first: reader, what, before, now, p_value, which
        allows for their number, and changed. `p_value` is the least among changes of a size that
        matters. Where the table has truths, `error` is the share of its decisions that are wrong,
        or a fitted score's root mean squared error.

    Examples
    --------
    >>> import corrtom as ct
    >>> digits = ct.datasets.load_example("digits")
    >>> vote = ct.fit_vote(digits.query("target % 2 == 0"), rng=0)
    >>> ct.drift_test(vote, digits.query("target % 2 == 1"), rng=0).verdict
    'undecided'
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    rule, before = checked_vote(vote, "drift_test")._rule, vote._profile
    table = table_for(rule, errors, "drift_test")
    votes, kept = met_by(rule, table)
    now = Profile.of(rule, votes, before.followed).rates
    rates, readers = _changes(rule, before, now, 1 - settings.confidence_level)
    choices = rule.choices(votes).spread(kept, np.arange(len(views.input_order(table))))
    is_deferred = choices.is_deferred(vote.threshold)
    (error, error_low, error_high), notes = _real_error(
        rule, table, choices, votes.labels, is_deferred, settings
    )
    if before.rates.cluster_size[0] > 1 and not views.has_clusters(table):
        message = (
            "The fit's targets came in clusters, and this table has none. If these do too, pass "
            "cluster=, or chance may be taken for a change."
        )
        notes += (unreliable(message),)
    return DriftTest(
        verdict="changed" if readers else "undecided",
        p_value=float(rates.p_value[rates.pop("is_material")].to_numpy().min(initial=1)),
        readers=readers,
        rates=rates,
        deferred=float(is_deferred.mean()),
        error=error,
        error_low=error_low,
        error_high=error_high,
        max_error=vote.max_error,
        n_targets=votes.n_targets,
        n_labelled=table.n_targets,
        n_clusters=len(votes.cluster),
        **settings.fields(),
        notes=notes,
        _fitted_error=vote.estimate if vote._is_score else None,
    )


def _changes(
    rule: Rule, profile: Profile, now: Rates, level: float
) -> tuple[pd.DataFrame, tuple[Any, ...]]:
    """A row per rate that both tables have, and the readers to blame."""
    is_known = ~np.isnan(profile.rates.mean + now.mean)
    before, now = (Rates(*np.array(rates)[:, is_known]) for rates in (profile.rates, now))
    group, kind, other = profile.terms(rule)[is_known].T
    z, p_value = _compared(before, now)
    p_value = np.minimum(p_value * max(int(np.count_nonzero(z)), 1), 1)
    gap = 2 * np.abs(np.arcsin(np.sqrt(now.mean)) - np.arcsin(np.sqrt(before.mean)))
    is_changed = (p_value < level) & (gap >= _MATERIAL)
    partner = np.where(kind == AGREES, other, group)
    blamed = _blamed(group, partner, z**2, is_changed)
    # A pair's row goes under the one who is to blame.
    rank = np.array([[*blamed, x].index(x) for x in range(len(profile.followed) + 1)])
    group, partner = np.where(rank[partner] < rank[group], [partner, group], [group, partner])
    names = [*rule.sources[profile.followed].tolist(), _REST]
    labels = answer_names(rule)

    def what(kind: int, label: int, own: int, partner: int) -> str:
        if kind == GIVES:
            return f"gives {labels[label]}"
        if kind != AGREES:
            return "answers" if kind == ANSWERS else "is surer than its mean"
        return "agrees within itself" if own == partner else f"agrees with {quoted(names[partner])}"

    columns = {
        "reader": pd.Series([names[x] for x in group], dtype=object),
        "what": list(map(what, kind, other, group, partner)),
        "before": before.mean,
        "now": now.mean,
        "p_value": p_value,
        "changed": is_changed,
        "is_material": gap >= _MATERIAL,
    }
    frame = pd.DataFrame(columns).take(np.lexsort([-z, ~is_changed])).reset_index(drop=True)
    return frame, tuple(names[x] for x in blamed)


def _compared(before: Rates, now: Rates) -> tuple[FloatArray, FloatArray]:
    """The likelihood-ratio test of two shares, on effective sizes and with Yates's correction."""
    # A rate that shows nothing of its clusters' correlation is given the worst.
    correlation = np.nan_to_num(np.fmax(before.correlation, now.correlation), nan=1)
    size = np.array([x.n_targets / (1 + (x.cluster_size - 1) * correlation) for x in (before, now)])
    count = size * [before.mean, now.mean]
    expected = size * count.sum(axis=0) / size.sum(axis=0)
    count -= np.clip(count - expected, -0.5, 0.5)
    rest = np.maximum([size - count, size - expected], 0)
    deviance = 2 * np.sum(special.rel_entr(count, expected) + special.rel_entr(*rest), axis=0)
    z = np.sqrt(np.maximum(deviance, 0).round(9))
    return z, 2 * special.stdtr(np.maximum(before.n_clusters + now.n_clusters - 2, 1), -z)


def _blamed(
    group: IntArray, partner: IntArray, evidence: FloatArray, is_changed: BoolArray
) -> list[int]:
    """Few groups that have a part in every change, the one with the most against it first."""
    blamed: list[int] = []
    involved = np.arange(group.max() + 1)[:, None]
    involved, is_open = (involved == group) | (involved == partner), np.ones(len(group), bool)
    while (is_suspect := (involved & is_open & is_changed).any(axis=1)).any():
        blamed.append(int(np.argmax(is_suspect * ((involved & is_open) @ evidence))))
        is_open &= ~involved[blamed[-1]]
    return blamed


def _real_error(
    rule: Rule,
    table: ErrorTable,
    choices: Choices,
    labels: pd.Index,
    is_deferred: BoolArray,
    settings: Resampling,
) -> tuple[list[float], tuple[str, ...]]:
    """Among the decisions, with its limits; and the notes on the table."""
    if is_deferred[: table.n_targets].all():
        return [math.nan] * 3, reading_notes(table)
    estimator = Estimator.of(table)
    if isinstance(rule, ScoreRule):
        estimator = estimator.without_model()
        losses = _score_losses(rule, choices.answer[: table.n_targets], estimator)
    else:
        answer = Coded(choices.answer, labels).codes_in(table_votes(table).labels)[estimator.target]
        losses = (answer != estimator.truth) | (answer < 0)
    limits_of = rate_intervals if choices.answer.ndim == 1 else error_limits
    losses = np.where(is_deferred[estimator.target], np.nan, losses)
    found = limits_of(estimator, losses[:, None], settings)
    limits = [float(x[0]) for x in (found.estimate, found.low, found.high)]
    return limits, (*found.notes, *estimator_notes(estimator))


def _score_losses(rule: ScoreRule, answer: Any, estimator: Estimator) -> Any:
    """A numeric truth meets the cutoff of the fit, whatever this table was given."""
    truth = true_scores(estimator)
    if rule.band is not None:
        return (answer[:, 0] - truth) ** 2
    if (
        cutoff := 1 if views.scale(estimator.table).truth_is_verdict else rule.scale.cutoff
    ) is None:
        raise InputError(
            "The vote gives verdicts, and these truths are scores. Write each as 1 or 0."
        )
    return answer != (truth >= cutoff)
