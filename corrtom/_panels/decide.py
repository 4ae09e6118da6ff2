"""A fitted vote applied to a table of answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, listing, number, percent, quoted
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.one_target import OneTarget, is_one_target
from corrtom._panels.roster import member_positions
from corrtom._panels.score_rule import ScoreRule
from corrtom._panels.vote_rule import Choices, Rule, drawn, presence
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.standard_scores import given_scores
from corrtom._votes.tally import Tally

_UNCOVERED = "The held-out error and any cap were not measured for that."
# A shortfall of this share of the answers is worth a warning.
_MATERIAL = 0.1


def decide(
    vote: FittedVote | str, errors: Any, *, team: Sequence[Any] | None = None
) -> pd.DataFrame:
    """Each target's decision under a fitted vote.

    Do not average these decisions by system or group. They carry any taste that the readers share,
    so such averages can put two systems in the wrong order. `leaderboard` corrects for that.

    Parameters
    ----------
    vote
        The result of `fit_vote` or `read_vote`; or "plain" for the commonest answer of a table,
        which needs no fit and has no `probability`.
    errors
        Any table of those readers' answers. Its truths, if it has any, play no part. A reader that
        the fit never saw gets the plain weight or, if the vote is a named team's, is left out.

        Or one target, as a dict from reader to answer, which is much quicker. None is no answer,
        a model's samples are a list, and {"answer": "spam", "confidence": 0.9} has a confidence.
    team
        With "plain": the readers who vote. By default, all.

    Returns
    -------
    pandas.DataFrame
        A row per target of the table, in its order: `target`, `answer`, the `probability` that the
        answer is right, and whether it is `deferred`. A target is deferred if it is under the cap's
        threshold, or has no answer. Where the fit met only a short list of labels, any other answer
        abstains, and defers the target if half of its answers are such. A deferred target keeps
        the answer that it would have had, if any. An exact tie is drawn, by the vote's seed and the
        target's answers. `attrs["notes"]` holds the caveats, and the table's Checks.

        A score far off its reader's scale abstains in the same way. For a fitted score, `answer` is
        a number, and `probability` the share of such targets whose truth is from `low` to `high`.

    Examples
    --------
    >>> import corrtom as ct
    >>> digits = ct.datasets.load_example("digits")
    >>> vote = ct.fit_vote(digits.query("target < 900"), max_error=0.02, rng=0)
    >>> ct.decide(vote, digits.query("target >= 900")).head(2).round(2)
       target  answer  probability  deferred
    0     900       4         0.99     False
    1     901       9         0.96     False
    """
    if isinstance(vote, str) and vote == "plain":
        return _plain_decisions(as_errors(errors), team)
    vote = checked_vote(vote, "decide")
    if team is not None:
        raise InputError('team= is for the "plain" vote. A fitted vote keeps the team of its fit.')
    if is_one_target(rule := vote._rule, errors):
        return _decided_alone(vote, errors)
    table = table_for(rule, errors, "decide")
    votes, kept = met_by(rule, table)
    notes = (*_answer_notes(rule, votes), *_absence_notes(rule, votes))
    return _in_order(table, rule.choices(votes), kept, votes.labels, vote.threshold, notes)


def _plain_decisions(table: ErrorTable, team: Sequence[Any] | None) -> pd.DataFrame:
    views.check_has_answers(table, "The plain vote")
    votes = table_votes(table)
    kept: IntArray = np.arange(votes.n_targets)
    if team is not None:
        votes, kept = votes.of_sources(member_positions(votes.source.labels, team, "team"))
    tally = Tally.of(votes)
    answer = drawn(votes, tally, tally.winning_chances(tally.n_votes), seed=0)
    choices = Choices(answer, np.full(len(answer), np.nan), answer < 0)
    return _in_order(table, choices, kept, votes.labels, 0, ())


def _in_order(
    table: ErrorTable,
    choices: Choices,
    kept: IntArray,
    labels: pd.Index,
    threshold: float,
    notes: tuple[str, ...],
) -> pd.DataFrame:
    """A row for every target of the input, from the choices on those `kept`."""
    targets, unanswered = table_votes(table).target.labels, views.unanswered(table)
    targets = targets if unanswered is None else targets.append(unanswered.names)
    order = views.input_order(table)
    choices = choices.spread(kept, order)
    answer = _named(choices.answer, labels) if choices.answer.ndim == 1 else choices.answer
    decisions = _frame(targets[order], answer, choices.probability, choices.is_deferred(threshold))
    decisions.attrs["notes"] = (*notes, *reading_notes(table))
    return decisions


def checked_vote(vote: Any, purpose: str) -> FittedVote:
    if not isinstance(vote, FittedVote):
        raise InputError(
            f"{purpose} takes the result of fit_vote, then a table; got {type(vote).__name__} first."
        )
    return vote


def scale_of(vote: FittedVote) -> str | None:
    """The `scale` with which to read its answers; None for labels."""
    return vote._rule.scale.level if isinstance(vote._rule, ScoreRule) else None


def table_for(rule: Rule, errors: Any, purpose: str) -> ErrorTable:
    """A frame is read on the scale of the fit."""
    if not isinstance(rule, ScoreRule):
        views.check_has_answers(table := as_errors(errors), purpose)
        return table
    if not isinstance(errors, ErrorTable):
        return as_errors(errors, scale=rule.scale.level, cutoff=rule.scale.cutoff)
    if not views.scale(errors).is_numeric:
        raise InputError(
            "This vote weighs scores, and the table's answers were not read as such. Pass "
            f"scale={quoted(rule.scale.level)} when making it."
        )
    return errors


def met_by(rule: Rule, table: ErrorTable) -> tuple[Votes, IntArray]:
    """The votes that count, in the codes of the fit; and their targets among the table's."""
    votes = table_votes(table)
    if votes.scale.is_numeric and not isinstance(rule, ScoreRule):
        votes = replace(votes, score=None)  # a score is no confidence
    kept: IntArray = np.arange(votes.n_targets)
    if rule.is_team:
        votes, kept = votes.of_sources(_members(rule, votes))
    return rule.recoded(votes), kept


def _decided_alone(vote: FittedVote, answers: Mapping[Any, Any]) -> pd.DataFrame:
    rule = vote._rule
    target = OneTarget.of(rule, answers, has_samples=vote._noun == "model")
    answer, probability, is_unfit = target.choice(rule)
    is_deferred = bool(is_unfit or probability < vote.threshold)
    if vote._is_score:
        decision = _frame([0], answer[None], [probability], [is_deferred])
    else:
        decision = _one_row(None if answer < 0 else target.labels[answer], is_deferred).copy()
        decision.iat[0, 2] = probability
    is_usual = target.is_usual(rule)
    decision.attrs["notes"] = () if is_usual else _answer_notes(rule, target.votes(rule))
    return decision


@lru_cache(typed=True)
def _one_row(label: Any, is_deferred: bool) -> pd.DataFrame:
    """To be copied, which is several times quicker than making a frame."""
    return _frame([0], [label], [0.0], [is_deferred])


def _frame(target: Any, answer: Any, probability: Any, deferred: Any) -> pd.DataFrame:
    """A fitted score's `answer` has a row per target, with its limits."""
    columns = {"target": target, "answer": answer, "probability": probability, "deferred": deferred}
    if isinstance(answer, np.ndarray):
        columns |= zip(("answer", "low", "high"), answer.T, strict=True)
    return pd.DataFrame(columns)


def _named(answer: IntArray, labels: pd.Index) -> Any:
    if answer.min() >= 0:
        return labels.take(answer)
    # Objects, since a blank would turn whole numbers into floats.
    return pd.Series(np.append(labels.to_numpy(object), np.array([None]))[answer], dtype=object)


def _members(rule: Rule, votes: Votes) -> list[int]:
    positions = votes.source.labels.get_indexer(rule.sources)
    if positions.max() < 0:
        raise InputError(
            f"The vote is that of {listing(rule.sources)}, and none of them is in this table, "
            f"whose readers are {listing(votes.source.labels)}."
        )
    return list(positions[positions >= 0])


def _answer_notes(rule: Rule, votes: Votes) -> tuple[str, ...]:
    labels = () if isinstance(rule, ScoreRule) else _label_notes(rule, votes)
    return (*labels, *_number_notes(rule, votes), *_new_reader_notes(rule, votes))


def _number_notes(rule: Rule, votes: Votes) -> tuple[str, ...]:
    if rule.standard is None or not np.any(votes.answer >= 0):
        return ()
    if votes.score is None or np.isnan(votes.score).all():
        message = "The vote weighs confidences, and these answers have none, so each is taken to "
        return (unreliable(f"{message}be as sure as usual. {_UNCOVERED}"),)
    _, source, score = given_scores(votes)
    if not (is_off := rule.standard.is_off_scale(source, score)).any():
        return ()
    noun, effect = "confidences", "is ignored."
    if isinstance(rule, ScoreRule):
        noun, effect = (
            "scores",
            "abstains, and a target is deferred if half of its scores are such.",
        )
    readers = listing(votes.source.labels[np.unique(source[is_off])])
    message = f"{percent(is_off.mean())} of the {noun} are far off the scale that the fit saw"
    return (unreliable(f"{message}, from {readers}. Each {effect}"),)


def _label_notes(rule: Rule, votes: Votes) -> tuple[str, ...]:
    """New labels are expected of open-ended answers, and not of a short list."""
    given = votes.answer[votes.answer >= 0]
    new = given[given >= len(rule.labels)]
    if not (rule.is_closed and len(new)):
        return ()
    return (
        unreliable(
            f"{percent(len(new) / len(given))} of the answers are new to the vote: "
            f"{listing(votes.labels[np.unique(new)])}. Its labels are {listing(rule.labels)}. Any "
            "other abstains, and a target is deferred if half of its answers are such."
        ),
    )


def _new_reader_notes(rule: Rule, votes: Votes) -> tuple[str, ...]:
    if len(votes.source) == len(rule.sources):
        return ()
    new = votes.source.labels[len(rule.sources) :]
    return (
        unreliable(
            f"The fit never saw {counted(len(new), 'reader')}, who therefore get the plain weight: "
            f"{listing(new)}. {_UNCOVERED}"
        ),
    )


def _absence_notes(rule: Rule, votes: Votes) -> tuple[str, ...]:
    known, now = len(rule.sources), presence(votes)
    is_absent = (rule.presence > 0.5) & (now[:known] < rule.presence / 2)
    if is_absent.any():
        message = (
            f"The vote counts on {listing(rule.sources[is_absent])}, who gave few answers here, "
            "or none."
        )
    elif abs(now.sum() / rule.presence.sum() - 1) > _MATERIAL and len(now) == known:
        message = (
            f"Targets have {number(now.sum())} answers on average here, and had "
            f"{number(rule.presence.sum())} in the fit."
        )
    else:
        return ()
    return (unreliable(f"{message} {_UNCOVERED}"),)
