"""What every kind of vote is fitted from: a team's answers, checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, number, quoted, roughly
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.estimator import Estimator
from corrtom._panels.roster import Roster, member_positions
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.standard_scores import given_scores
from corrtom._votes.tally import OTHER, Tally, places

N_FOLDS = 10
# A label's intercept needs about this many targets that truly have it.
EXAMPLES = 5
_LEAST_LABELS = 20
_LEAST_CLUSTERS = 5


class Job(NamedTuple):
    # The team's votes, and its targets and members among the table's.
    votes: Votes
    kept: IntArray
    members: list[int] | None
    estimator: Estimator
    # None for scores with no cutoff, whose readers are neither right nor wrong.
    roster: Roster | None
    settings: Resampling

    @classmethod
    def of(cls, table: ErrorTable, team: Sequence[Any] | None, settings: Resampling) -> "Job":
        if not views.scale(table).is_numeric:
            views.check_has_answers(table, "fit_vote")
        votes, members = table_votes(table), None
        kept: IntArray = np.arange(votes.n_targets)
        if team is not None:
            members = member_positions(votes.source.labels, team, "team")
            votes, kept = votes.of_sources(members)
        _check_labels(votes)
        _check_truths_vary(votes)
        if votes.scale.is_numeric:
            _check_scores_vary(votes)
        roster = Roster.of(table, "fit_vote") if views.has_labels(table) else None
        estimator = Estimator.of(table).without_model() if roster is None else roster.estimator
        return cls(votes, kept, members, estimator, roster, settings)

    @property
    def place(self) -> IntArray:
        """By target of the estimator: its place among the team's, or -1."""
        n_targets = self.estimator.n_targets
        return places(self.kept, max(n_targets, self.kept.max() + 1))[:n_targets]

    def rule_fields(self) -> dict[str, Any]:
        seed = int(self.settings.rng.integers(2**63))
        return {"is_team": self.members is not None, "seed": seed, "costs": None}


def has_numeric_truth(votes: Votes) -> bool:
    return not (votes.scale.has_labels or votes.scale.truth_is_verdict)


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


def _check_truths_vary(votes: Votes) -> None:
    is_numeric = has_numeric_truth(votes)
    truths = np.asarray(votes.true_score if is_numeric else votes.truth)[votes.is_labelled]
    if np.ptp(truths):
        return
    advice = f"Label at least {EXAMPLES} targets that have another"
    if votes.scale.has_labels:
        tally = Tally.of(votes)
        share = np.mean(~np.isin(tally.winners(tally.n_votes), [truths[0], OTHER]))
        if share > 0 and (needed := float(EXAMPLES / share)) > len(truths):
            advice += f": about {roughly(needed)} random labels would do"
    truth = number(truths[0]) if is_numeric else quoted(votes.labels[truths[0]])
    raise UnsupportedTable(
        f"Every labelled target has the truth {truth}, so the best fit would be to ignore the "
        f"readers and always answer that. {advice}."
    )


def _check_scores_vary(votes: Votes) -> None:
    _, source, score = given_scores(votes)
    example = np.zeros(len(votes.source))
    example[source] = score
    if np.all(score == example[source]) and (len(score) > len(example) or not np.ptp(example)):
        raise UnsupportedTable("Each reader always gives one score, so there is nothing to weigh.")
