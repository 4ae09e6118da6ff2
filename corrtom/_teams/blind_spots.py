"""The targets that nearly every reader gets wrong."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, undefined
from corrtom._core.results import Result
from corrtom._core.types import BoolArray
from corrtom._core.wording import counted, paragraph, percent, table_text
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes
from corrtom._teams.team_sums import Teams
from corrtom._votes.tally import table_tally

_SHOWN_TARGETS = 10


class BlindSpots(Result):
    """The result of `blind_spots`; `estimate` is their share of the joint failure."""

    _glance = "estimate n_blind n_targets threshold n"

    estimate: float
    n_blind: int
    n_targets: int
    threshold: float
    n: int
    # target, wrong, total, truth, common_answer, n_common
    targets: pd.DataFrame
    _n_labels: int

    def _tidy(self) -> pd.DataFrame:
        return self.targets

    def _meaning(self) -> str:
        text = (
            f"At least {100 * self.threshold:g}% of the readers are wrong on {self.n_blind:,} of "
            f"{counted(self.n_targets, 'target')}."
        )
        if self.n_blind and not math.isnan(self.estimate):
            text += f" These hold {percent(self.estimate)} of the failures of teams of {self.n}."
        n_agreed = int(np.sum(self.targets.n_common >= self.threshold * self.targets.total))
        if n_agreed and self._n_labels > 2:  # with two labels, wrong answers cannot differ
            text += f" On {n_agreed:,} they give one and the same answer: check those labels."
        return text

    def _text(self) -> list[str]:
        shown = self.targets.head(_SHOWN_TARGETS).dropna(axis=1, how="all")
        rows = [table_text(shown)] if self.n_blind else []
        return ["Blind spots", *rows, paragraph(self._meaning())]


def blind_spots(errors: Any, *, threshold: float = 0.9, n: int = 3) -> BlindSpots:
    """The targets with `n` or more answers of which at least `threshold` are wrong, worst first.

    Parameters
    ----------
    errors
        A table, or anything that `as_errors` takes.
    threshold
        The least share of a target's answers that are wrong.
    n
        The fewest answers that a target must have, and the size of the team.

    Returns
    -------
    BlindSpots
        `estimate` is these targets' share of the failures of teams of `n`. `tidy` lists them,
        with the commonest wrong answer where answers are known.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.blind_spots([[1, 1, 1, 1], [1, 1, 1, 0], [0, 0, 1, 0]]).estimate
    0.8
    """
    if not 0 < checks.finite_number("threshold", threshold) <= 1:
        raise InputError(f"threshold must be a share above 0 and at most 1; got {threshold!r}.")
    table = as_errors(errors)
    teams, (wrong, total) = Teams.checked(table, n, "all", "random"), views.counts(table)
    is_blind, failure = teams.usable & (wrong / total >= threshold - 1e-12), teams.per_target[1]
    rows = pd.DataFrame({"target": views.targets(table).labels, "wrong": wrong, "total": total})[
        is_blind
    ]
    rows = rows.join(_common_answers(table, is_blind)).assign(share=lambda x: x.wrong / x.total)
    rows = rows.sort_values(["share", "n_common", "total"], ascending=False, kind="stable")
    notes = (
        () if failure.any() else (undefined("No team is ever all wrong, so there is no share."),)
    )
    return BlindSpots(
        estimate=float(failure[is_blind[teams.usable]].sum() / failure.sum())
        if failure.any()
        else math.nan,
        n_blind=len(rows),
        n_targets=teams.n_targets,
        threshold=float(threshold),
        n=teams.rule.n,
        targets=rows.drop(columns="share").reset_index(drop=True),
        notes=(*notes, *table_notes(table)),
        _n_labels=len(views.labels(table, "").answer) if views.has_labels(table) else 0,
    )


def _common_answers(table: ErrorTable, is_blind: BoolArray) -> pd.DataFrame:
    """Indexed by the target's position."""
    if not views.has_labels(table):
        return pd.DataFrame(columns=["truth", "common_answer", "n_common"]).astype(
            {"n_common": "Int64"}
        )
    votes, tally = table_votes(table), table_tally(table)
    is_listed = np.append(is_blind, np.zeros(table.n_unlabelled, dtype=bool))[tally.target]
    rows = np.flatnonzero(
        is_listed & (tally.n_votes > 0) & (tally.label != votes.truth[tally.target])
    )
    rows = rows[np.argsort(-tally.n_votes[rows], kind="stable")]
    target, first = np.unique(tally.target[rows], return_index=True)
    columns = {
        "common_answer": votes.labels[tally.label[rows[first]]].astype(object),
        "n_common": pd.array(tally.n_votes[rows[first]], "Int64"),
    }
    # A target whose answers are all blank has a truth, and no common answer.
    listed = np.flatnonzero(is_blind)
    truths = pd.DataFrame({"truth": votes.labels[votes.truth[listed]].astype(object)}, listed)
    return truths.join(pd.DataFrame(columns).set_axis(target))
