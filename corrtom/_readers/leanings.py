"""How often each reader gives each label, beside the other readers of the same targets."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.votes import Votes

# With more labels than this, only the commonest are followed, and only if they are not rare.
_MOST_LABELS = 12
_RARE = 0.02
# A smaller gap in shares is not worth a sentence.
_MATERIAL = 0.05


class Leaning(NamedTuple):
    """On the targets that the reader shares with others."""

    reader: Any
    label: Any
    share: float
    others: float


class _Cells(NamedTuple):
    """A row per target and source that answered it."""

    target: IntArray
    source: IntArray
    # How many other sources answered the target.
    n_others: IntArray
    # A code for the source and the cluster together, and each such code's source.
    block: IntArray
    block_source: IntArray


def leanings(votes: Votes, confidence_level: float) -> tuple[pd.DataFrame, Leaning | None]:
    """A row per reader and label; and the largest leaning that chance cannot explain, if any."""
    is_given = votes.answer >= 0
    answer, n_sources = votes.answer[is_given], len(votes.source)
    cells, cell_of_answer = _cells(votes)
    sizes = np.bincount(cell_of_answer)
    labels = _followed(answer)
    found = np.empty((len(labels), 4, n_sources))
    for place, label in enumerate(labels):
        found[place] = _one_label(
            cells, np.bincount(cell_of_answer, answer == label) / sizes, n_sources
        )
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


def _cells(votes: Votes) -> tuple[_Cells, IntArray]:
    """The cells, and the cell of each answer that was given."""
    is_given, n_sources = votes.answer >= 0, len(votes.source)
    keys = votes.target.codes[is_given].astype(np.int64) * n_sources + votes.source.codes[is_given]
    cell_of_answer, keys = pd.factorize(keys)
    target, source = np.divmod(keys, n_sources)
    block, blocks = pd.factorize(votes.cluster.codes[target].astype(np.int64) * n_sources + source)
    n_others = np.bincount(target)[target] - 1
    return _Cells(target, source, n_others, block, blocks % n_sources), cell_of_answer


def _followed(answer: IntArray) -> IntArray:
    counts = np.bincount(answer)
    labels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(labels) <= _MOST_LABELS:
        return labels
    return labels[counts[labels] >= _RARE * len(answer)][:_MOST_LABELS]


def _one_label(cells: _Cells, given: FloatArray, n_sources: int) -> list[FloatArray]:
    """By source: its share; that and the others' on shared targets; and their gap as a z score."""

    def total(values: Any) -> FloatArray:
        return np.bincount(cells.source, values, n_sources).astype(float)

    is_shared, n_others = cells.n_others > 0, np.maximum(cells.n_others, 1)
    everyone = np.bincount(cells.target, given)[cells.target]
    others = (everyone - given) / n_others
    gap = (given - others) * is_shared
    # The larger of two variances: that seen between clusters, and that of readers dealt at random.
    seen = np.bincount(cells.block_source, np.bincount(cells.block, gap) ** 2, n_sources)
    dealt = total(everyone * (cells.n_others + 1 - everyone) / n_others**2 * is_shared)
    with np.errstate(invalid="ignore"):
        return [
            total(given) / total(None),
            total(given * is_shared) / total(is_shared),
            total(others) / total(is_shared),
            total(gap) / np.sqrt(np.maximum(seen, dealt)),
        ]
