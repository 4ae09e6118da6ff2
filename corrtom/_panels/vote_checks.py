"""Whether a table's labels can support a fitted vote, and what to do if they cannot."""

import math

import numpy as np

from corrtom._core.exceptions import UnsupportedTable, unreliable
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, listing, percent, quoted
from corrtom._panels.cap import Thresholds
from corrtom._panels.vote_sample import Sample
from corrtom._tables.votes import Votes
from corrtom._votes.tally import OTHER
from corrtom._votes.truth_model import Predictions

_LEAST_LABELS = 20
_LEAST_CLUSTERS = 5
# A label's intercept needs about this many targets that truly have it.
_EXAMPLES = 5


def check_labels(votes: Votes) -> None:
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


def unseen_label_notes(votes: Votes, predictions: Predictions) -> tuple[str, ...]:
    """Of the labels that win some plain vote, and are no labelled target's truth."""
    candidates, listed = predictions.candidates, predictions.design.listed
    commonest = candidates.commonest()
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
            f"about {_about(_EXAMPLES / shares.max())} more random labels would do."
        ),
    )


def uncertified_note(thresholds: Thresholds, max_error: float, sample: Sample) -> str:
    first, n_labels = thresholds.first, int(np.count_nonzero(sample.weights))
    needed = thresholds.labels_needed(max_error, n_labels)
    if sample.is_unknown.any():
        advice = "First label the kind of target that has no label yet."
    elif needed is not None:
        advice = f"About {_about(needed)} labels in all, chosen as these were, may do."
    else:
        advice = (
            f"Even the surest decisions were wrong "
            f"{percent(thresholds.error[first])} of the time, so it may take better readers, and "
            "not only more labels."
        )
    # Rounded up, so that the figure as printed would pass.
    unit = 10 ** (math.floor(math.log10(thresholds.limit[first])) - 1)
    lowest = min(math.ceil(thresholds.limit[first] / unit) * unit, 1)
    return unreliable(
        f"These {n_labels:,} labels cannot certify an error of at most {percent(max_error)}, so "
        f"every target is deferred. The lowest cap that they can certify is {percent(lowest)}. "
        f"{advice}"
    )


def _one_truth(votes: Votes, truth: int, commonest: IntArray) -> str:
    share = float(np.mean((commonest != truth) & (commonest != OTHER)))
    advice = f"Label at least {_EXAMPLES} targets that have another"
    if share > 0 and (needed := _EXAMPLES / share) > np.count_nonzero(votes.is_labelled):
        advice += f": about {_about(needed)} random labels would do"
    return (
        f"Every labelled target has the truth {quoted(votes.labels[truth])}, so the best fit would "
        f"be to ignore the readers and always answer that. {advice}."
    )


def _about(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
