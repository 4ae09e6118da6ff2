"""How often each reader gives each label, beside the other readers of the same targets."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes

# With more labels than this, only the commonest are followed, and only if they are not rare.
_MOST_LABELS = 12
_RARE = 0.02
# A smaller gap in shares is not worth a sentence.
_MATERIAL = 0.05
# Where the label is true, a group may fall behind by this part of its lead where it is false.
_TOLERATED_MISSES = 0.25


class Leaning(NamedTuple):
    """On the targets that the reader shares with others."""

    reader: Any
    label: Any
    share: float
    others: float


@dataclass(frozen=True)
class _Cells:
    """A row per target and source that answered it."""

    target: IntArray
    source: IntArray
    n_sources: int
    of_answer: IntArray
    # How many other sources answered the target.
    n_others: IntArray
    # A code for the source and the cluster together, and each such code's source.
    block: IntArray
    block_source: IntArray

    @classmethod
    def of(cls, target: IntArray, source: IntArray, n_sources: int, cluster: IntArray) -> "_Cells":
        of_answer, keys = pd.factorize(target.astype(np.int64) * n_sources + source)
        target, source = np.divmod(keys, n_sources)
        block, blocks = pd.factorize(cluster[target].astype(np.int64) * n_sources + source)
        n_others = np.bincount(target)[target] - 1
        return cls(target, source, n_sources, of_answer, n_others, block, blocks % n_sources)

    def total(self, values: Any) -> FloatArray:
        return np.bincount(self.source, values, self.n_sources).astype(float)

    def mean(self, values: FloatArray, weights: Any) -> FloatArray:
        with np.errstate(invalid="ignore"):
            return self.total(values * weights) / self.total(weights)

    def of_others(self, values: Any) -> FloatArray:
        """Summed over the target's other cells."""
        return np.bincount(self.target, values)[self.target] - values

    def z(self, own: FloatArray, others: FloatArray, weights: Any) -> FloatArray:
        """The leaning test: each source's weighted lead over the others, in standard errors.

        The variance is the larger of that between clusters, and that from permuting the sources.
        """
        lead = weights * (own - others)
        by_cluster = np.bincount(self.block, lead)
        observed = np.bincount(self.block_source, by_cluster**2, self.n_sources)
        total, squares = (x + self.of_others(x) for x in (own, own**2))
        spread = ((self.n_others + 1) * squares - total**2) / np.maximum(self.n_others, 1) ** 2
        with np.errstate(invalid="ignore"):
            return self.total(lead) / np.sqrt(np.maximum(observed, self.total(weights**2 * spread)))


def leanings(votes: Votes, confidence_level: float) -> tuple[pd.DataFrame, Leaning | None]:
    """A row per reader and label; and the largest leaning that chance cannot explain, if any."""
    rows, n_sources = votes.answer >= 0, len(votes.source)
    answer, target, source = votes.answer[rows], votes.target.codes[rows], votes.source.codes[rows]
    cells = _Cells.of(target, source, n_sources, votes.cluster.codes)
    labels, sizes, is_shared = _commonest(answer), np.bincount(cells.of_answer), cells.n_others > 0
    found = np.empty((len(labels), 4, n_sources))
    for place, label in enumerate(labels):
        own = np.bincount(cells.of_answer, answer == label) / sizes
        others = cells.of_others(own) / np.maximum(cells.n_others, 1)
        shares = (
            cells.mean(own, sizes > 0),
            cells.mean(own, is_shared),
            cells.mean(others, is_shared),
        )
        found[place] = *shares, cells.z(own, others, is_shared)
    share, shared, others, z = found.transpose(1, 2, 0)
    frame = pd.DataFrame(
        {
            "reader": votes.source.labels.repeat(len(labels)),
            "label": votes.labels[np.tile(labels, n_sources)],
            "share": share.ravel(),
            "others": others.ravel(),
            "n_targets": np.bincount(cells.source, minlength=n_sources).repeat(len(labels)),
        }
    )
    # Bonferroni's correction, since the largest of many is picked.
    critical = -special.ndtri((1 - confidence_level) / max(z.size, 1))
    gap = np.where(z > critical, shared - others, 0).ravel()
    if gap.max(initial=0) < _MATERIAL:
        return frame, None
    row = int(np.argmax(gap))
    return frame, Leaning(frame.reader[row], frame.label[row], shared.flat[row], others.flat[row])


def group_leanings(table: ErrorTable, group: Coded, tail: float) -> pd.DataFrame:
    """Labels that a group of sources gives more than the rest where false, and hardly less where true.

    A group that is merely less accurate also gives a rare label more often, but misses it more.
    """
    columns = ["family", "label", "share", "others"]
    if not views.has_labels(table) or len(group) < 2:
        return pd.DataFrame(columns=columns)
    votes = Votes.of(table)
    rows = (votes.answer >= 0) & votes.is_labelled[votes.target.codes]
    answer, target = votes.answer[rows], votes.target.codes[rows]
    cells = _Cells.of(
        target, group.codes[votes.source.codes[rows]], len(group), votes.cluster.codes
    )
    labels, sizes = _commonest(answer[answer != votes.truth[target]]), np.bincount(cells.of_answer)
    critical = -special.ndtri(tail / max(len(labels) * len(group), 1))
    is_shared, found = cells.n_others > 0, []
    for label in labels:
        given = np.bincount(cells.of_answer, answer == label)
        own, others = given / sizes, cells.of_others(given) / np.maximum(cells.of_others(sizes), 1)
        share, others_share = cells.mean(own, is_shared), cells.mean(others, is_shared)
        is_true = votes.truth[cells.target] == label
        if_true, if_false = (
            x / np.maximum(cells.total(x), 1)[cells.source]
            for x in (is_shared & is_true, is_shared & ~is_true)
        )
        z = np.minimum(
            cells.z(own, others, if_false),
            cells.z(own, others, if_true + _TOLERATED_MISSES * if_false),
        )
        for i in np.flatnonzero((z > critical) & (share - others_share >= _MATERIAL)):
            found.append((group.labels[i], votes.labels[label], share[i], others_share[i]))
    return pd.DataFrame(sorted(found, key=lambda row: row[3] - row[2]), columns=columns)


def _commonest(answer: IntArray) -> IntArray:
    """Labels tied for the last place are all left out, so that their order cannot matter."""
    counts = np.bincount(answer)
    labels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(labels) <= _MOST_LABELS:
        return labels
    least = max(_RARE * len(answer), counts[labels[_MOST_LABELS]] + 1)
    return labels[counts[labels] >= least]
