"""How the labelled targets stand for all targets, when they may not be a random sample."""

from dataclasses import dataclass

import numpy as np

from corrtom._core.exceptions import unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import counted, percent, quoted
from corrtom._intervals.resampling import design_effect
from corrtom._labelling.strata import Bands
from corrtom._tables.votes import Votes
from corrtom._votes.tally import Candidates

# In standard errors: a group of targets was labelled at another rate than the rest.
_CLEAR_GAP = 3.5
# Groups expected to have fewer labels than this are not tested.
_TESTED_LABELS = 5
_LABELS_TO_ASK = 30


@dataclass(frozen=True)
class Sample:
    """By target. Within a stratum, the labelled targets are taken to be a random sample."""

    # How many targets each stands for: none, if it is unlabelled.
    weights: FloatArray
    # Those that labelling passed over, so that no labelled target stands for them.
    is_unknown: BoolArray
    is_selected: bool
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        votes: Votes,
        candidates: Candidates,
        top_share: FloatArray,
        gap: tuple[float, float] | None,
    ) -> "Sample":
        """`gap` is the disagreement on labelled targets and on the rest, if they clearly differ."""
        is_labelled = votes.is_labelled
        if is_labelled.all():
            return cls(np.ones(votes.n_targets), ~is_labelled, False, ())
        commonest = candidates.commonest()
        favoured = _unevenly_labelled(commonest, votes)
        stratum = _strata(np.where(np.isin(commonest, favoured), commonest, -1), top_share, votes)
        n_labels = np.bincount(stratum, is_labelled)[stratum]
        weights = is_labelled * np.bincount(stratum)[stratum] / np.maximum(n_labels, 1)
        if gap is None and not len(favoured) and not len(_unevenly_labelled(stratum, votes)):
            return cls(weights, np.zeros_like(is_labelled), False, ())
        note = unreliable(
            f"The labelled targets are not like the rest: {_cause(gap, votes, commonest, favoured)}"
            ". The error rates and any cap are reweighted to allow for that, but cannot allow for "
            "labels chosen by what the answers do not show, such as the truth itself."
        )
        is_unknown = n_labels == 0
        unknown_notes = _unknown_notes(top_share[is_unknown], commonest[is_unknown], votes)
        return cls(weights, is_unknown, True, (note, *unknown_notes))


def _strata(part: IntArray, top_share: FloatArray, votes: Votes) -> IntArray:
    """Bands of agreement, made apart in each part of the targets."""
    stratum = np.full(len(part), -1)
    for name in np.unique(part):
        own = part == name
        stratum[own] = stratum.max() + 1 + Bands.of(top_share[own], votes.is_labelled[own]).band
    return stratum


def _unevenly_labelled(group: IntArray, votes: Votes) -> IntArray:
    """The groups whose share of the labels is too far from their share of the targets."""
    is_labelled, cluster = votes.is_labelled, votes.cluster.codes
    names, group = np.unique(group, return_inverse=True)
    rate, share = is_labelled.mean(), np.bincount(group) / len(group)
    expected = share * is_labelled.sum()
    found = np.bincount(group, is_labelled)
    variance = np.maximum(expected * (1 - share) * (1 - rate), 1)
    # A correction for continuity keeps small counts from looking extreme.
    z_squared = np.maximum(np.abs(found - expected) - 0.5, 0) ** 2 / variance
    suspects = (z_squared > _CLEAR_GAP**2) & (np.maximum(expected, found / 2) >= _TESTED_LABELS)
    suspects &= names >= 0
    is_uneven = suspects.copy()
    for suspect in np.flatnonzero(suspects):
        # Whole clusters may have been labelled, and their targets may be alike.
        effect = design_effect(cluster[is_labelled], 1.0 * (group[is_labelled] == suspect))
        is_uneven[suspect] = z_squared[suspect] > effect * _CLEAR_GAP**2
    return names[is_uneven]


def _cause(
    gap: tuple[float, float] | None, votes: Votes, commonest: IntArray, favoured: IntArray
) -> str:
    if gap is not None:
        return (
            f"two answers differ on {percent(gap[0])} of them and on {percent(gap[1])} of the "
            "unlabelled"
        )
    if not len(favoured):
        return "how often targets were labelled depends on how much their readers agree"
    is_won = commonest == favoured[0]
    return (
        f"{quoted(votes.labels[favoured[0]])} is the commonest answer on "
        f"{percent(is_won[votes.is_labelled].mean())} of them and on "
        f"{percent(is_won[~votes.is_labelled].mean())} of the unlabelled"
    )


def _unknown_notes(top_share: FloatArray, commonest: IntArray, votes: Votes) -> tuple[str, ...]:
    """The arrays are those of the targets that no label stands for."""
    if not len(top_share):
        return ()
    kind = f"on which {percent(top_share.min())} to {percent(top_share.max())} of readers agree"
    if top_share.min() == 1:
        kind = "on which the readers are unanimous"
    if commonest.min() == commonest.max() >= 0:
        kind += f" on {quoted(votes.labels[commonest[0]])}"
    return (
        unreliable(
            f"No label stands for {counted(len(top_share), 'target')} {kind}. The error there is "
            "the model's guess, and the intervals and any cap allow for anything. Label at least "
            f"{min(len(top_share), _LABELS_TO_ASK)} of them, at random."
        ),
    )
