"""A fitted vote applied to a table of answers."""

from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, listing, number, percent
from corrtom._panels.fit_vote import FittedVote
from corrtom._panels.vote_rule import VoteRule, presence
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.remarks import reading_notes
from corrtom._tables.votes import Votes, table_votes

_UNCOVERED = "The held-out error and any cap were not measured for that."
# A shortfall of this share of the answers is worth a warning.
_MATERIAL = 0.1


def decide(vote: FittedVote, errors: Any) -> pd.DataFrame:
    """Each target's decision under a fitted vote.

    Parameters
    ----------
    vote
        The result of `fit_vote`.
    errors
        Any table of those readers' answers. Its truths, if it has any, play no part. A reader that
        the fit never saw gets the plain weight or, if the vote is a named team's, is left out.

    Returns
    -------
    pandas.DataFrame
        A row per target of the table, in its order: `target`, `answer`, the `probability` that the
        answer is right, and whether it is `deferred`. A deferred target keeps its likeliest answer,
        if any member of the vote answered it. An exact tie is drawn, by the vote's seed and the
        target's answers. `attrs["notes"]` holds the caveats, and the table's Checks.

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
    if not isinstance(vote, FittedVote):
        raise InputError(
            f"decide takes the result of fit_vote, then a table; got {type(vote).__name__} first."
        )
    rule, table = vote._rule, as_errors(errors)
    views.check_has_answers(table, "decide")
    votes, unanswered = table_votes(table), views.unanswered(table)
    targets = (
        votes.target.labels if unanswered is None else votes.target.labels.append(unanswered.names)
    )
    kept: IntArray = np.arange(votes.n_targets)
    if rule.is_team:
        votes, kept = votes.of_sources(_members(rule, votes))
    votes = rule.recoded(votes)
    notes = (*_label_notes(rule, votes), *_reader_notes(rule, votes), *reading_notes(table))
    answer, probability = np.full(len(targets), -1), np.zeros(len(targets))
    answer[kept], probability[kept] = rule.choices(votes)
    decisions = pd.DataFrame(
        {
            "target": targets,
            "answer": _named(answer, votes.labels),
            "probability": probability,
            "deferred": (probability < vote.threshold) | (answer < 0),
        }
    )
    decisions = decisions.take(views.input_order(table)).reset_index(drop=True)
    decisions.attrs["notes"] = notes
    return decisions


def _named(answer: IntArray, labels: pd.Index) -> pd.Series:
    if answer.min() >= 0:
        return pd.Series(labels[answer])
    # Objects, since a blank would turn whole numbers into floats.
    return pd.Series(np.append(labels.to_numpy(object), np.array([None]))[answer], dtype=object)


def _members(rule: VoteRule, votes: Votes) -> list[int]:
    positions = votes.source.labels.get_indexer(rule.sources)
    if positions.max() < 0:
        raise InputError(
            f"The vote is that of {listing(rule.sources)}, and none of them is in this table, "
            f"whose readers are {listing(votes.source.labels)}."
        )
    return list(positions[positions >= 0])


def _label_notes(rule: VoteRule, votes: Votes) -> tuple[str, ...]:
    """New labels are expected of open-ended answers, and not of a short list."""
    given = votes.answer[votes.answer >= 0]
    new = given[given >= len(rule.labels)]
    if rule.design.has_other or not len(new):
        return ()
    share, names = len(new) / len(given), listing(votes.labels[np.unique(new)])
    if share > 0.5:
        raise InputError(
            f"The vote was fitted to the labels {listing(rule.labels)}, but {percent(share)} of "
            f"these answers are others: {names}. Spell them alike, or fit a vote to this table."
        )
    return (
        unreliable(f"{percent(share)} of the answers are new to the vote: {names}. {_UNCOVERED}"),
    )


def _reader_notes(rule: VoteRule, votes: Votes) -> tuple[str, ...]:
    known, now = len(rule.sources), presence(votes)
    messages = []
    if len(new := votes.source.labels[known:]):
        messages.append(
            f"The fit never saw {counted(len(new), 'reader')}, who therefore get the plain weight: "
            f"{listing(new)}."
        )
    is_absent = (rule.presence > 0.5) & (now[:known] < rule.presence / 2)
    if is_absent.any():
        messages.append(
            f"The vote counts on {listing(rule.sources[is_absent])}, who gave few answers here, "
            "or none."
        )
    elif abs(now[:known].sum() / rule.presence.sum() - 1) > _MATERIAL and not len(new):
        messages.append(
            f"Targets have {number(now.sum())} answers on average here, and had "
            f"{number(rule.presence.sum())} in the fit."
        )
    return tuple(unreliable(f"{message} {_UNCOVERED}") for message in messages)
