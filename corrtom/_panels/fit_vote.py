"""A weighted vote fitted to the labelled targets, with its held-out error and a cap on errors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core import checks
from corrtom._core.exceptions import InputError, UnsupportedTable, unreliable
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, listing, percent, quoted, roughly
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.estimator import Estimator, label_weights
from corrtom._labelling.model import table_features
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.answer_profile import Profile
from corrtom._panels.cap import Thresholds, uncertified_note
from corrtom._panels.costs import CostTable
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.recall import recalls
from corrtom._panels.roster import Roster, member_positions
from corrtom._panels.vote_rivals import HeldOut, Losses, scores
from corrtom._panels.vote_rule import VoteRule, decided, listed_rows, truth_chances
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.features import Design, designed
from corrtom._votes.tally import OTHER, Tally, places
from corrtom._votes.truth_model import Predictions, predict_truths, reader_weights

_LEAST_LABELS = 20
_LEAST_CLUSTERS = 5
# A label's intercept needs about this many targets that truly have it.
_EXAMPLES = 5
_N_FOLDS = 10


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
        `tidy` gives each reader's weight: the log odds that its answer adds. `save` writes the
        vote to a file, for `read_vote`.

        `rivals` has a row for the plain vote, for the best reader unless the crowd is sparse, and
        for the best constant, which always answers `label` (None if that is a rare one).
        A rival's own error, `estimate`, is
        flattered by the choice. `held_out` is the error of choosing in each fold, and the limits
        span both. `difference` is the fitted vote's error less the rival's, and `cost_difference`
        the same for cost.

        `labels` has a row per common `truth`: its `share` of the targets, the held-out `recall`
        with its limits, and the plain vote's, `plain_recall`.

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
    prices = _checked_costs(costs, votes, design)
    cost_table = prices if isinstance(prices, CostTable) else None
    matrix = cost_table and cost_table.of(np.append(design.listed, OTHER)[:, None], design.listed)
    notes = _unseen_label_notes(votes, inputs.tally)
    if (message := majority_truth_message(table)) is not None:
        notes += (unreliable(message),)

    predictions = predict_truths(
        votes, (design, inputs), settings.rng, _N_FOLDS, label_weights(table)
    )
    seed = int(settings.rng.integers(2**63))
    rule = VoteRule.of(votes, design, predictions.final, team is not None, seed, matrix)
    final, probability = decided(inputs.tally, predictions.final.probabilities(inputs), matrix)
    held_out = _held_out(estimator, predictions, kept, final, cost_table, matrix)
    found = scores(roster, np.isin(np.arange(len(roster)), members), held_out, prices, settings)
    # An open-ended truth belongs to its target, and must not be saved with the vote.
    found.rivals.loc[~found.rivals.label.isin(rule.labels.tolist()), "label"] = None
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
        labels=recalls(estimator, design.common, held_out.error, settings),
        has_costs=costs is not None,
        notes=(*notes, *found.notes, *estimator_notes(estimator)),
        _rule=rule,
        _profile=Profile.of(rule, rule.recoded(votes)),
        _noun=roster.noun,
    )


def _held_out(
    estimator: Estimator,
    predictions: Predictions,
    kept: IntArray,
    final: FloatArray,
    costs: CostTable | None,
    matrix: FloatArray | None,
) -> HeldOut:
    """`kept` are the targets of the fit, and `final` each row's chance of being the final decision."""
    tally = predictions.tally
    chance, probability = decided(tally, predictions.probability, matrix)
    rules = chance, tally.winning_chances(tally.n_votes)
    place = places(kept, max(estimator.n_targets, kept.max() + 1))[: estimator.n_targets]
    target = place[estimator.target]
    rows, is_left = tally.rows_of(target, estimator.truth), np.where(target < 0, np.nan, 0)

    def cost_of(chance: FloatArray, costs: CostTable) -> FloatArray:
        own = np.flatnonzero(chance)
        cells = (chance[own], (tally.target[own], tally.label[own]))
        chances = sparse.csr_array(cells, (len(kept), tally.n_labels))
        return is_left + costs.expected(estimator.truth, chances[target])

    fitted, plain = (is_left + 1 - x[rows] for x in rules)
    error, cost = Losses(fitted, plain, float(np.abs(chance - final).sum() / 2 / len(kept))), None
    if costs is not None and matrix is not None:
        change = (chance - final)[listed_rows(tally, matrix)] @ matrix.T
        squares = truth_chances(tally, predictions.probability, matrix) * change**2
        fitted, plain = (cost_of(x, costs) for x in rules)
        cost = Losses(fitted, plain, max(float(squares.sum()), 0) / len(kept))
    return HeldOut(error, cost, np.append(probability, np.nan)[place], predictions.fold[place])


def _checked_costs(costs: Any, votes: Votes, design: Design) -> CostTable | float:
    if not isinstance(costs, pd.DataFrame):
        if costs is not None and checks.finite_number("costs", costs, 0) == 0:
            raise InputError("costs is 0, so no decision is better than another.")
        return 1.0 if costs is None else float(costs)
    if not len(design.listed):
        raise InputError(
            "A table of costs needs a short list of labels, and these answers are open-ended. "
            "Give one number."
        )
    return CostTable.checked(costs, votes.labels, np.unique(votes.truth[votes.is_labelled]))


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
