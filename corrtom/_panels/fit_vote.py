"""A weighted vote fitted to the labelled targets, with its held-out error and a cap on errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import Seed
from corrtom._core.wording import counted
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.answer_profile import Profile
from corrtom._panels.fit_labels import fit_labels
from corrtom._panels.fit_score import fit_score, offsets
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.held_out import Contestants
from corrtom._panels.vote_job import Job, has_numeric_truth
from corrtom._panels.vote_rule import Rule
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._tables import views
from corrtom._tables.long import as_errors


def fit_vote(
    errors: Any,
    *,
    team: Sequence[Any] | None = None,
    max_error: float | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    costs: float | pd.DataFrame | None = None,
) -> FittedVote:
    """Learn from the labelled targets how to weigh the readers' answers, for `decide` to apply.

    The model is a conditional logit whose weights are shrunk toward the plain vote. It does not
    assume that readers are independent, and copies of one reader count once. Its error is measured
    on held-out clusters, and is for all targets, labelled or not, as with unlabelled="use".

    It uses the answers' confidences, if the table has them. Given a table with a `scale`, it weighs
    the scores themselves, whatever range each reader uses: into a verdict if the truth is one or
    there is a `cutoff`, and otherwise into a fitted score.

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
    costs
        What a wrong decision costs: a frame with a row per truth and a column per decision, or one
        number. The vote takes the decision with the least expected cost, and its rivals are chosen
        and compared on cost. A decision that the frame lacks costs the most in its truth's row.

    Returns
    -------
    FittedVote
        `estimate` is the held-out error with every target decided, and `cost` the mean cost; with
        no `costs` a mistake costs 1. `deferred` is the share of this table's targets whose
        probability is under `threshold`, and `decided_error` the held-out error on the rest.
        `tidy` gives each reader's weight: the log odds that its answer, or a unit of its score, adds.
        `save` writes the
        vote to a file, for `read_vote`.

        `rivals` has a row for the plain vote, for the best reader unless the crowd is sparse, and
        for the best constant, which always answers `label` (None if that is a rare one).
        A rival's own error, `estimate`, is
        flattered by the choice. `held_out` is the error of choosing in each fold, and the limits
        span both. `difference` is the fitted vote's error less the rival's, and `cost_difference`
        the same for cost.

        `labels` has a row per common `truth`: its `share` of the targets, the held-out `recall`
        with its limits, and the plain vote's, `plain_recall`.

        For a verdict from scores with no cutoff, the rivals are the plain mean and the best reader,
        each with the `cutoff` that suits it best.

        For a fitted score, errors are root mean squared, and the truth is within `margin` of it
        on a share `confidence_level` of usual targets. The rivals are the plain mean, the best
        reader once rescaled by a line, and the mean truth. A weight is what a point of that
        reader's score adds, and `offset` how far its scores are above the truth on average.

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
    return fitted_vote(Job.of(as_errors(errors), team, settings), max_error, costs)[0]


def fitted_vote(
    job: Job, max_error: float | None, costs: Any
) -> tuple[FittedVote, Contestants | None]:
    """With the losses behind its figures, unless the truth is a score."""
    table, votes, settings, contestants = job.estimator.table, job.votes, job.settings, None
    if has_numeric_truth(votes):
        _check_none_given(max_error=max_error, costs=costs)
        rule, (fields, rivals, notes) = fit_score(job)
    else:
        rule, (fields, rivals, notes), contestants = fit_labels(job, max_error, costs)
    if (message := majority_truth_message(table)) is not None:
        notes = (unreliable(message), *notes)
    if n_left := table.n_targets + table.n_unlabelled - len(job.kept):
        notes += (f"Left out: {counted(n_left, 'target')} that no member of the team answered.",)
    n_targets = int(np.count_nonzero(votes.is_labelled))
    vote = FittedVote(
        **{"threshold": 0.0, "deferred": 0.0, "decided_error": fields["estimate"]} | fields,
        max_error=max_error,
        rivals=rivals,
        weights=_weights(rule, job),
        n_readers=len(votes.source),
        n_targets=n_targets,
        n_unlabelled=votes.n_targets - n_targets,
        n_clusters=len(np.unique(votes.cluster.codes[votes.is_labelled])),
        **settings.fields(),
        has_costs=costs is not None,
        notes=(*notes, *estimator_notes(job.estimator)),
        _rule=rule,
        _profile=Profile.of(rule, rule.recoded(votes)),
        _noun="reader" if views.has_named_readers(table) else "model",
    )
    return vote, contestants


def _checked_cap(max_error: Any) -> float:
    if not 0 < checks.finite_number("max_error", max_error) < 1:
        raise InputError(
            f"max_error is a share strictly between 0 and 1, as 0.05 is for 5%; got {max_error!r}."
        )
    return float(max_error)


def _check_none_given(**options: Any) -> None:
    for name in (name for name, value in options.items() if value is not None):
        raise InputError(
            f"{name} is for decisions that are right or wrong, and this truth is a score. Pass "
            "cutoff= when making the table, to decide which targets reach it."
        )


def _weights(rule: Rule, job: Job) -> pd.DataFrame:
    offset = offsets(job) if has_numeric_truth(job.votes) else np.nan
    frame = pd.DataFrame({"reader": rule.sources, "weight": rule.weights(), "offset": offset})
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
