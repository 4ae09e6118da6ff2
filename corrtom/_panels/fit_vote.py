"""A weighted vote fitted to the labelled targets, with its held-out error and a cap on errors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, unreliable
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    interval,
    interval_column,
    label_text,
    listing,
    number,
    paragraph,
    percent,
    quoted,
    roughly,
    sample_text,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.estimator import Estimator, label_weights
from corrtom._labelling.model import table_features
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.cap import Thresholds, uncertified_note
from corrtom._panels.roster import Roster, member_positions
from corrtom._panels.vote_rivals import BEST, PLAIN, HeldOut, scores
from corrtom._panels.vote_rule import VoteRule, likeliest, presence
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.features import designed
from corrtom._votes.tally import OTHER, Tally, places
from corrtom._votes.truth_model import Predictions, predict_truths, reader_weights

_LEAST_LABELS = 20
_LEAST_CLUSTERS = 5
# A label's intercept needs about this many targets that truly have it.
_EXAMPLES = 5
_N_FOLDS = 10
_SHOWN_READERS = 10
_KEYS: dict[tuple[Any, ...], str] = {
    (PLAIN,): "fit_vote.beats_plain",
    (BEST,): "fit_vote.beats_reader",
    (PLAIN, BEST): "fit_vote.beats_both",
}


class FittedVote(Result):
    """The result of `fit_vote`; `estimate` is the held-out error with every target decided."""

    _glance = """
        estimate conf_low conf_high deferred max_error threshold decided_error n_readers n_targets
        n_unlabelled n_clusters confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    deferred: float
    max_error: float | None
    threshold: float
    decided_error: float
    rivals: pd.DataFrame
    weights: pd.DataFrame
    n_readers: int
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    _rule: VoteRule
    _thresholds: Thresholds
    _noun: str

    def _falls_short(self) -> bool:
        """Whether a cap was asked for and could not be certified."""
        return math.isinf(self.threshold)

    def _tidy(self) -> pd.DataFrame:
        return self.weights

    def _text(self) -> list[str]:
        weights = table_text(self.weights.head(_SHOWN_READERS))
        if self.n_readers > _SHOWN_READERS:
            weights += f"\n  and {self.n_readers - _SHOWN_READERS:,} more; tidy() has them all"
        return [
            f"Fitted vote of {counted(self.n_readers, self._noun)}",
            table_text(self._shown()),
            facts_text(self._facts()),
            weights,
            paragraph(f"{self._meaning()} {self._cap_meaning()}"),
        ]

    def _shown(self) -> pd.DataFrame:
        rules: dict[str, Any] = {"fitted vote, held out": self}
        for rival in self.rivals.itertuples():
            rules[PLAIN if rival.rule == PLAIN else self._alone(label_text(rival.reader))] = rival
        rows = pd.DataFrame(
            [(x.estimate, x.conf_low, x.conf_high) for x in rules.values()],
            columns=["estimate", "conf_low", "conf_high"],
        )
        columns = {"rule": list(rules), "wrong": rows.estimate.map(percent)}
        return pd.DataFrame(columns | interval_column(rows, self.confidence_level))

    def _facts(self) -> dict[str, str]:
        facts = {"labelled": sample_text(self.n_targets, self.n_clusters)}
        if self.n_unlabelled:
            facts["unlabelled"] = f"{self.n_unlabelled:,}"
        if self.max_error is not None:
            facts["deferred"] = percent(self.deferred)
        return facts

    def _meaning(self) -> str:
        """What to do: a Conclusion where a paired difference is clear."""
        rivals = {rival.rule: rival for rival in self.rivals.itertuples()}
        beaten = tuple(rule for rule, rival in rivals.items() if rival.difference_high < 0)
        limits = interval(self.conf_low, self.conf_high, self.confidence_level, percent)
        against = " and ".join(
            f"{percent(rival.estimate)} for {self._name(rival)}" for rival in rivals.values()
        )
        figures = f"is wrong on {percent(self.estimate)} of held-out targets ({limits}), against {against}."
        rest = [self._unbeaten(rival) for rule, rival in rivals.items() if rule not in beaten]
        if not beaten:
            return " ".join([f"The fitted vote {figures}", *self._undecided(rest)])
        than = " or ".join(self._name(rivals[rule]) for rule in beaten)
        text = " ".join([f"Use the fitted vote rather than {than}: it {figures}", *rest])
        return Conclusion(_KEYS[beaten], text)

    def _undecided(self, sentences: list[str]) -> list[str]:
        low, high = self.rivals.difference_low, self.rivals.difference_high
        if (low > 0).any() or (high - low).isna().any():
            return sentences
        gap = number(100 * (high - low).max() / 2)
        return [
            f"These data do not show which errs least: a gap under about {gap} points can hide in "
            f"{self.n_targets:,} labels, and four times as many would halve that."
        ]

    def _cap_meaning(self) -> str:
        """The promise of a cap that was certified; otherwise nothing."""
        if self.max_error is None or self._falls_short():
            return ""
        rule = "Deciding every target"
        if self.deferred:
            rule = (
                f"Deferring the {percent(self.deferred)} of targets whose probability is under "
                f"{self.threshold:.4g}"
            )
        return Conclusion(
            "fit_vote.cap",
            f"{rule} keeps the error among decisions at or below {percent(self.max_error)}, with "
            f"{100 * self.confidence_level:g}% confidence, for targets and readers like these.",
        )

    def _unbeaten(self, rival: Any) -> str:
        if rival.difference_low > 0:
            return f"On these labels the weights did worse than {self._name(rival)}."
        return f"These data do not show whether it or {self._name(rival)} errs less."

    def _name(self, rival: Any) -> str:
        return "the plain vote" if rival.rule == PLAIN else self._alone(quoted(rival.reader))

    def _alone(self, name: str) -> str:
        return f"{name} alone" if self._noun == "reader" else f"one sample of {name}"


def fit_vote(
    errors: Any,
    *,
    team: Sequence[Any] | None = None,
    max_error: float | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> FittedVote:
    """Learn from the labelled targets how to weigh the readers' answers, for `decide` to apply.

    The model is a conditional logit whose weights are shrunk toward the plain vote. It does not
    assume that readers are independent, and copies of one reader count once. Its error is measured
    on held-out clusters, and is for all targets, labelled or not, as with unlabelled="use".

    Parameters
    ----------
    errors
        A table with the answers themselves, and the truth of at least 20 targets. Readers may be
        sparse, answers open-ended, and most targets unlabelled.
    team
        The readers to use, or the models if the table holds samples. By default, all.
    max_error
        A cap on the share of decisions that are wrong, to hold at `confidence_level`. Targets are
        deferred, the least sure first, until it does. If it cannot be certified all are deferred,
        and a warning says how many labels might do.

    Returns
    -------
    FittedVote
        `estimate` is the held-out error with every target decided. `deferred` is the share of this
        table's targets whose probability is under `threshold`, and `decided_error` the held-out
        error on the rest. `tidy` gives each reader's weight: the log odds that its answer adds.

        `rivals` has a row for the plain vote and, unless the crowd is sparse, for the best reader.
        That reader's own error, `estimate`, is flattered by the choice. `held_out` is the error of
        choosing a reader in each fold, and the limits span both. `difference` is the fitted vote's
        error less the rival's.

    References
    ----------
    Angelopoulos et al. (2021). Learn then Test: calibrating predictive
    algorithms to achieve risk control. arXiv:2110.01052.

    Examples
    --------
    >>> import corrtom as ct
    >>> vote = ct.fit_vote(ct.datasets.load_example("digits"), max_error=0.01, rng=0)
    >>> round(vote.estimate, 2), round(vote.rivals.estimate.tolist()[0], 2), vote.deferred < 0.2
    (0.02, 0.03, True)

    The fitted vote errs on 2% of the digits and the plain vote on 3%. Deferring under a fifth of
    them brings that below 1%.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    if max_error is not None:
        max_error = _checked_cap(max_error)
    table = as_errors(errors)
    views.check_has_answers(table, "fit_vote")
    votes = table_votes(table)
    kept: IntArray = np.arange(votes.n_targets)
    members = list(range(len(votes.source)))
    if team is not None:
        members = member_positions(votes.source.labels, team, "team")
        votes, kept = votes.of_sources(members)
    _check_labels(votes)
    roster = Roster.of(table, "fit_vote")
    estimator = roster.estimator
    design, inputs = (
        table_features(table) if team is None and table.n_unlabelled else designed(votes)
    )
    notes = _unseen_label_notes(votes, inputs.tally)
    if (message := majority_truth_message(table)) is not None:
        notes += (unreliable(message),)

    predictions = predict_truths(
        votes, (design, inputs), settings.rng, _N_FOLDS, label_weights(table)
    )
    seed = int(settings.rng.integers(2**63))
    rule = VoteRule(
        design,
        predictions.final,
        votes.labels,
        votes.source.labels,
        presence(votes),
        team is not None,
        seed,
    )
    chance, probability = likeliest(inputs.tally, predictions.final.probabilities(inputs))
    held_out = _held_out(estimator, predictions, kept, chance)
    found = scores(roster, np.isin(np.arange(len(roster)), members), held_out, settings)
    n_targets = int(np.count_nonzero(votes.is_labelled))
    cap = {"threshold": 0.0, "deferred": 0.0, "decided_error": found.fitted["estimate"]}
    thresholds = Thresholds.of(probability, held_out, estimator, settings.confidence_level)
    if max_error is not None:
        cap |= _cap(thresholds, max_error)
        if math.isinf(cap["threshold"]):
            has_unknown = estimator.accounts[0].is_unknown.any()
            notes += (uncertified_note(thresholds, max_error, n_targets, bool(has_unknown)),)
    if n_left := table.n_targets + table.n_unlabelled - len(kept):
        notes += (f"Left out: {counted(n_left, 'target')} that no member of the team answered.",)
    return FittedVote(
        **found.fitted,
        **cap,
        max_error=max_error,
        rivals=found.rivals,
        weights=_weights(rule),
        n_readers=len(votes.source),
        n_targets=n_targets,
        n_unlabelled=votes.n_targets - n_targets,
        n_clusters=len(np.unique(votes.cluster.codes[votes.is_labelled])),
        **settings.fields(),
        notes=(*notes, *found.notes, *estimator_notes(estimator)),
        _rule=rule,
        _thresholds=thresholds,
        _noun=roster.noun,
    )


def _held_out(
    estimator: Estimator, predictions: Predictions, kept: IntArray, final: FloatArray
) -> HeldOut:
    """`kept` are the targets of the fit, and `final` each row's chance of being the final decision."""
    tally = predictions.tally
    chance, probability = likeliest(tally, predictions.probability)
    place = places(kept, max(estimator.n_targets, kept.max() + 1))[: estimator.n_targets]
    target = place[estimator.target]
    rows = tally.rows_of(target, estimator.truth)
    error, plain = (
        np.where(target < 0, np.nan, 1 - x[rows])
        for x in (chance, tally.winning_chances(tally.n_votes))
    )
    instability = float(np.abs(chance - final).sum() / 2 / len(kept))
    return HeldOut(
        error, plain, np.append(probability, np.nan)[place], predictions.fold[place], instability
    )


def _checked_cap(max_error: Any) -> float:
    if not 0 < checks.finite_number("max_error", max_error) < 1:
        raise InputError(
            f"max_error is a share strictly between 0 and 1, as 0.05 is for 5%; got {max_error!r}."
        )
    return float(max_error)


def _cap(thresholds: Thresholds, max_error: float) -> dict[str, float]:
    if (last := thresholds.last_within(max_error)) is None:
        return {"threshold": math.inf, "deferred": 1.0, "decided_error": math.nan}
    if thresholds.decided[last] == 1:
        return {}
    return {
        "threshold": float(thresholds.threshold[last]),
        "deferred": float(1 - thresholds.decided[last]),
        "decided_error": float(thresholds.error[last]),
    }


def _check_labels(votes: Votes) -> None:
    n_labels = int(np.count_nonzero(votes.is_labelled))
    if n_labels < _LEAST_LABELS:
        advice = f"Label {_LEAST_LABELS - n_labels} more, at random"
        if not n_labels:
            advice = "Pass truth= if the table has it, or label some at random"
        raise UnsupportedTable(
            f"Fitting a vote needs at least {_LEAST_LABELS} labelled targets, and this table has "
            f"{n_labels}. {advice}; about 200 make good weights."
        )
    n_clusters = len(np.unique(votes.cluster.codes[votes.is_labelled]))
    if n_clusters < _LEAST_CLUSTERS:
        raise UnsupportedTable(
            f"The labelled targets are in {counted(n_clusters, 'cluster')}, and holding some out "
            f"needs at least {_LEAST_CLUSTERS}. Label targets in more clusters: 20 or more, for a "
            "sound interval."
        )


def _unseen_label_notes(votes: Votes, tally: Tally) -> tuple[str, ...]:
    """Of the labels that win some plain vote, and are no labelled target's truth."""
    commonest, listed = tally.winners(tally.n_votes), tally.shared[tally.shared != OTHER]
    truths = np.unique(votes.truth[votes.is_labelled])
    if len(truths) == 1:
        raise UnsupportedTable(_one_truth(votes, truths[0], commonest))
    unseen = np.setdiff1d(np.intersect1d(commonest, listed), truths)
    if not len(unseen):
        return ()
    shares = np.array([np.mean(commonest == label) for label in unseen])
    return (
        unreliable(
            f"No labelled target has the truth {listing(votes.labels[unseen])}, which is the "
            f"commonest answer on {percent(shares.sum())} of all targets. The vote learns to avoid "
            f"such an answer. If it can be right, label {_EXAMPLES} targets that truly have it: "
            f"about {roughly(_EXAMPLES / shares.max())} more random labels would do."
        ),
    )


def _one_truth(votes: Votes, truth: int, commonest: IntArray) -> str:
    share = float(np.mean((commonest != truth) & (commonest != OTHER)))
    advice = f"Label at least {_EXAMPLES} targets that have another"
    if share > 0 and (needed := _EXAMPLES / share) > np.count_nonzero(votes.is_labelled):
        advice += f": about {roughly(needed)} random labels would do"
    return (
        f"Every labelled target has the truth {quoted(votes.labels[truth])}, so the best fit would "
        f"be to ignore the readers and always answer that. {advice}."
    )


def _weights(rule: VoteRule) -> pd.DataFrame:
    weights = reader_weights(rule.design, rule.coefficients)[:-1]
    frame = pd.DataFrame({"reader": rule.sources, "weight": weights})
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
