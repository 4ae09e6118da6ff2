"""Which targets were labelled, by how much their readers agree.

People label where readers disagree. Within a band of like agreement the labelled targets are taken
to be a random sample, and each stands for its band's size over its band's labels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import percent
from corrtom._tables import views
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes

# A band is cut where the rate of labelling changes by this likelihood-ratio statistic.
_CLEAR_CHANGE = 9.0
# Failing that it is halved, twice at most, while each half keeps this many labels.
_HALVINGS, _LABELS_PER_HALF = 2, 15
# The warning needs a gap of this many standard errors, and of this share of all disagreement.
_CLEAR_GAP, _MATERIAL_GAP = 3.0, 0.02


class Agreement(NamedTuple):
    """For each target, in the order of `Votes`. Missing answers play no part."""

    n_answers: IntArray
    # The share of the commonest answer.
    top_share: FloatArray
    # The chance that two of its answers differ; NaN where it has only one.
    disagreement: FloatArray
    is_labelled: BoolArray
    cluster: IntArray


@dataclass(frozen=True)
class Bands:
    """Targets in bands, numbered from the least agreement. Unanimous ones are a band apart."""

    band: IntArray
    is_labelled: BoolArray
    top_share: FloatArray

    @classmethod
    def of(cls, top_share: FloatArray, is_labelled: BoolArray) -> "Bands":
        shares, level = np.unique(top_share, return_inverse=True)
        sizes, labels = np.bincount(level), np.bincount(level, is_labelled).astype(float)
        n_contested = int(np.count_nonzero(shares < 1))
        cuts = _cuts(sizes[:n_contested], labels[:n_contested], _HALVINGS)
        if n_contested:
            cuts.append(n_contested)
        return cls(np.searchsorted(cuts, level, side="right"), is_labelled, top_share)

    @cached_property
    def sizes(self) -> IntArray:
        """Each band's targets."""
        return np.bincount(self.band)

    @cached_property
    def n_labels(self) -> IntArray:
        """Each band's labelled targets."""
        return np.bincount(self.band[self.is_labelled], minlength=len(self.sizes))

    @cached_property
    def weights(self) -> FloatArray:
        """How many targets each one stands for: none, if it is unlabelled."""
        return (self.sizes / np.maximum(self.n_labels, 1))[self.band] * self.is_labelled

    @cached_property
    def is_unknown(self) -> BoolArray:
        """The targets in bands with no label, for which no labelled target stands."""
        return (self.n_labels == 0)[self.band]


def label_bands(table: ErrorTable, is_used: BoolArray | None = None) -> Bands:
    """The bands of all targets in the order of `Votes`, or of those marked in `is_used`."""
    found = target_agreement(table)
    used = slice(None) if is_used is None else is_used
    return Bands.of(found.top_share[used], found.is_labelled[used])


def selection_notes(table: ErrorTable) -> tuple[str, ...]:
    """Warn if readers agree more, or less, on the labelled targets than on the rest."""
    message = selection_message(table)
    return () if message is None else (unreliable(message),)


def selection_message(table: ErrorTable) -> str | None:
    """The words of that warning, without raising it."""
    gap = selection_gap(table)
    if gap is None:
        return None
    return Conclusion(
        "labels.selective",
        f"The labelled targets are not like the rest: two answers differ {percent(gap[0])} of the "
        f"time there, and {percent(gap[1])} elsewhere. This result describes the labelled "
        "ones only. accuracy() corrects for that, as do n_eff() and joint_failure() with "
        "unlabelled='use'.",
    )


@once_per_table
def selection_gap(table: ErrorTable) -> tuple[float, float] | None:
    """Disagreement on the labelled targets and on the rest, if chance cannot explain the gap."""
    if not table.n_unlabelled or not table.n_targets or not views.has_labels(table):
        return None
    found = target_agreement(table)
    has_pair = found.n_answers > 1
    values, is_labelled = found.disagreement[has_pair], found.is_labelled[has_pair]
    if is_labelled.all() or not is_labelled.any():
        return None
    labelled, overall = values[is_labelled].mean(), values.mean()
    if abs(labelled - overall) <= _MATERIAL_GAP * overall:
        return None
    if abs(_selection_z(values, is_labelled, found.cluster[has_pair])) < _CLEAR_GAP:
        return None
    return float(labelled), float(values[~is_labelled].mean())


@once_per_table
def table_votes(table: ErrorTable) -> Votes:
    return Votes.of(table, "Using unlabelled targets")


@once_per_table
def target_agreement(table: ErrorTable) -> Agreement:
    votes = table_votes(table)
    is_given = votes.answer >= 0
    cells = (votes.target.codes[is_given], votes.answer[is_given])
    shape = (votes.n_targets, len(votes.labels))
    counts = sparse.csr_array((np.ones(len(cells[0]), dtype=np.int64), cells), shape=shape)
    total = counts.sum(axis=1)
    agreeing_pairs = counts.power(2).sum(axis=1) - total
    with np.errstate(invalid="ignore"):
        disagreement = 1 - agreeing_pairs / (total * (total - 1))
    top_share = counts.max(axis=1).toarray().ravel() / np.maximum(total, 1)
    return Agreement(total, top_share, disagreement, votes.is_labelled, votes.cluster.codes)


def _selection_z(values: FloatArray, is_labelled: BoolArray, cluster: IntArray) -> float:
    """The covariance of being labelled with `values`, in standard errors.

    The variance is the larger of those for labelling targets at random and clusters at random.
    """
    values = values - values.mean()
    rate = is_labelled.mean()
    by_target = rate * (1 - rate) * np.sum(values**2)

    size = np.maximum(np.bincount(cluster), 1)
    own_rate = np.bincount(cluster, is_labelled) / size
    total = np.bincount(cluster, values)
    squares = np.bincount(cluster, values**2) - total**2 / size
    within = np.sum(own_rate * (1 - own_rate) * squares * size / np.maximum(size - 1, 1))
    between = np.sum(((own_rate - rate) * total) ** 2)
    return float(values[is_labelled].sum() / np.sqrt(max(by_target, within + between)))


def _cuts(sizes: IntArray, labels: FloatArray, halvings: int) -> list[int]:
    """The levels of agreement at which a new band starts, given each one's targets and labels."""
    if len(sizes) < 2:
        return []
    size_below, labels_below = np.cumsum(sizes)[:-1], np.cumsum(labels)[:-1]
    size_above, labels_above = sizes.sum() - size_below, labels.sum() - labels_below
    apart = _log_likelihood(labels_below, size_below) + _log_likelihood(labels_above, size_above)
    change = 2 * (apart - _log_likelihood(labels.sum(), sizes.sum()))
    best = int(np.argmax(change))
    if change[best] < _CLEAR_CHANGE:
        best = int(np.argmin(np.abs(size_below - size_above)))
        if not halvings or min(labels_below[best], labels_above[best]) < _LABELS_PER_HALF:
            return []
        halvings -= 1
    cut = best + 1
    below = _cuts(sizes[:cut], labels[:cut], halvings)
    above = _cuts(sizes[cut:], labels[cut:], halvings)
    return [*below, cut, *(cut + level for level in above)]


def _log_likelihood(labels: FloatArray, size: IntArray) -> FloatArray:
    return special.xlogy(labels, labels / size) + special.xlogy(size - labels, 1 - labels / size)
