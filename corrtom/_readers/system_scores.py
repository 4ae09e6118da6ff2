"""What a leaderboard of systems averages, and its prediction from the readers' answers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._intervals.folds import folds
from corrtom._intervals.sums import summed
from corrtom._readers.system_means import Layout
from corrtom._tables.labels import answer_label
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes

_N_FOLDS = 5
# Ridge penalties, in labels: on the slope of the readers' mean, and on each reader's own.
_SHARED_PENALTY, _OWN_PENALTY = 1.0, 30.0
# More readers than this share one slope.
_MOST_WEIGHED = 50


class Scores(NamedTuple):
    term: str
    # By labelled target, from 0 at `lowest` to 1 at `lowest + width`.
    truth: FloatArray
    # By answer; NaN for a blank.
    answer: FloatArray
    lowest: float = 0.0
    width: float = 1.0

    @classmethod
    def of(cls, table: ErrorTable, label: Any) -> "Scores":
        votes = table_votes(table)
        if label is None:
            raise InputError(
                "Say what to rank the systems by: label= for the share of one of "
                f"{listing(votes.labels)}."
            )
        names = votes.labels.tolist()
        if (wanted := answer_label(label)) not in names:
            raise InputError(f"label must be one of {listing(names)}; got {quoted(label)}.")
        code = names.index(wanted)
        truth, answer = 1.0 * (votes.truth[: table.n_targets] == code), 1.0 * (votes.answer == code)
        return cls(f"share of {quoted(names[code])}", truth, answer)

    def raw(self, votes: Votes) -> FloatArray:
        """By target, its mean answer."""
        return _group_means(self.answer, votes.target.codes)


def predictions(votes: Votes, layout: Layout, scores: Scores) -> FloatArray:
    """By target: slopes that all systems share, fitted without its cluster, at its system's level."""
    features, truth = _features(votes, layout, scores.answer), scores.truth
    fold = folds(votes.cluster, _N_FOLDS, np.random.default_rng(0), votes.is_labelled)
    labelled, system = features[: len(truth)].toarray(), layout.system[: len(truth)]
    is_used = [fold[: len(truth)] != held_out for held_out in range(_N_FOLDS)]
    slopes = np.array([_slopes(labelled[x], truth[x], system[x]) for x in is_used])
    predicted = (features @ slopes.T)[np.arange(len(fold)), fold]
    level = layout.mean(truth - predicted[: len(truth)], np.ones(len(truth)))
    return np.clip(predicted + level[layout.system], 0, 1)


def _features(votes: Votes, layout: Layout, answer: FloatArray) -> sparse.csr_array:
    """By target: the readers' mean and then each one's answer, centred within each system."""
    target, source = votes.target.codes, votes.source.codes
    cell = layout.system[target].astype(np.int64) * len(votes.source) + source
    centred = answer - _group_means(answer, cell)[cell]
    spread = np.sqrt(_group_means(centred**2, source))
    standard = centred / np.where(spread > 1e-9, spread, np.inf)[source]
    columns = [sparse.csr_array(np.nan_to_num(_group_means(standard, target))[:, None])]
    if len(votes.source) <= _MOST_WEIGHED:
        columns.append(sparse.csr_array((np.nan_to_num(standard), (target, source))))
    return sparse.hstack(columns, format="csr")


def _slopes(features: FloatArray, truth: FloatArray, system: IntArray) -> FloatArray:
    """Within systems, so that the readers' taste for one of them cannot bend a slope."""
    if not len(truth):
        return np.zeros(features.shape[1])
    code = pd.factorize(system)[0]
    centred = features - (summed(code, features) / np.bincount(code)[:, None])[code]
    penalty = np.diag([_SHARED_PENALTY, *[_OWN_PENALTY] * (features.shape[1] - 1)])
    return np.asarray(np.linalg.solve(centred.T @ centred + penalty, centred.T @ truth), float)


def _group_means(values: FloatArray, group: IntArray) -> FloatArray:
    """Without the blanks; NaN for a group that has nothing else."""
    with np.errstate(invalid="ignore"):
        return np.bincount(group, np.nan_to_num(values)) / np.bincount(group, ~np.isnan(values))
