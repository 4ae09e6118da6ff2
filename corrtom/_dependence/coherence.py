"""Whether wrong answers that occur together are the same wrong answer."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import counted, estimate_text, facts_text, paragraph, percent
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import student_quantile
from corrtom._intervals.resampling import Resampling, cluster_notes, effective_clusters
from corrtom._intervals.sums import summed
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.labels import Coded, joint_codes
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import quotient

_JACKKNIFE_BLOCKS = 200
_MUCH_LEFT_OUT = 0.2


class Coherence(Result):
    """The result of `coherence`; `estimate` is `same` over `independent`."""

    _glance = """
        estimate conf_low conf_high same independent n_pairs n_clusters confidence_level
        n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    same: float
    independent: float
    n_pairs: int
    n_clusters: int
    confidence_level: float
    n_resamples: int

    def _meaning(self) -> str:
        if self.conf_low > 1:
            return Conclusion(
                "coherence.above_chance",
                "Wrong answers that occur together are the same answer more often than chance.",
            )
        return "These data do not show that wrong answers agree more often than chance."

    def _text(self) -> list[str]:
        facts = {
            "coherence": estimate_text(self),
            "pairs": f"{self.n_pairs:,} in {counted(self.n_clusters, 'cluster')}",
        }
        blocks = ["Coherence of wrong answers", facts_text(facts)]
        if math.isnan(self.independent):
            return blocks
        shares = (
            f"Two wrong answers with the same truth agree {percent(self.same)} of the time in one "
            f"cluster, and {percent(self.independent)} in different clusters."
        )
        return [*blocks, paragraph(f"{shares} {self._meaning()}")]


class _Tally(NamedTuple):
    """Wrong answers of each kind, and the sum over clusters of their squared number."""

    count: Any
    squares: Any

    @property
    def together(self) -> FloatArray:
        """Ordered pairs in one cluster."""
        return self.squares - self.count

    @property
    def apart(self) -> FloatArray:
        return self.count**2 - self.squares


class _Shares(NamedTuple):
    same: float
    independent: float


@dataclass(frozen=True)
class _Mistakes:
    """Wrong answers counted by cluster: under their truth, and under truth and answer (a cell)."""

    by_truth: Any
    by_cell: Any
    truth_of_cell: IntArray
    clusters: pd.Index

    @classmethod
    def of(cls, table: ErrorTable) -> "_Mistakes":
        given = views.labels(table, "coherence")
        rows = (views.errors(table) == 1) & ~given.answer.blank
        clusters = views.clusters(table).take(views.targets(table).codes[rows])
        truth = given.truth.take(rows).codes
        cell = joint_codes([truth, given.answer.codes[rows]])
        truth_of_cell = np.zeros(cell.max(initial=0) + 1, dtype=int)
        truth_of_cell[cell] = truth
        by_truth, by_cell = (_counted(clusters.codes, kind) for kind in (truth, cell))
        return cls(by_truth, by_cell, truth_of_cell, clusters.labels)

    def tallies(self) -> list[_Tally]:
        return [_Tally(x.sum(axis=0), (x * x).sum(axis=0)) for x in (self.by_truth, self.by_cell)]

    def pairs_by_cluster(self, is_used: Any) -> FloatArray:
        return (self.by_truth * self.by_truth - self.by_truth) @ (1.0 * is_used) / 2

    def shares(self, truths: _Tally, cells: _Tally) -> _Shares:
        """Over the truths that are missed in two clusters; for the others, chance is unknown."""
        pairs = truths.together * (truths.apart > 0)
        agreeing = np.bincount(self.truth_of_cell, cells.together) @ (truths.apart > 0)
        chance = np.bincount(self.truth_of_cell, cells.apart) / np.maximum(truths.apart, 1)
        return _Shares(*quotient(np.array([agreeing, pairs @ chance]), pairs.sum()).tolist())

    def shares_without_each_block(self, rng: np.random.Generator) -> FloatArray:
        block = folds(Coded(np.arange(len(self.clusters)), self.clusters), _JACKKNIFE_BLOCKS, rng)
        left = [
            map(
                _Tally,
                _less_each(whole.count, summed(block, x)),
                _less_each(whole.squares, summed(block, x * x)),
            )
            for whole, x in zip(self.tallies(), (self.by_truth, self.by_cell), strict=True)
        ]
        return np.array(list(map(self.shares, *left)))


def coherence(
    errors: Any, *, n_resamples: int = 2000, confidence_level: float = 0.95, rng: Seed = None
) -> Coherence:
    """How much more often than chance two wrong answers in a cluster give the same label.

    Pairs have the same truth. Chance is the agreement of two wrong answers to that truth in
    different clusters. Without clusters, a pair is two readers on one target.

    Parameters
    ----------
    errors
        An ErrorTable with answers and truths, or anything that `as_errors` makes one of.

    Returns
    -------
    Coherence
        `estimate` is `same` over `independent`. Its interval is a jackknife over clusters, on a log
        scale, and so does not use `n_resamples`. Truths missed in only one cluster are left out.

    References
    ----------
    The paper's Table 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.coherence(ct.datasets.load_example("digits"), rng=0).conf_low > 1
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    mistakes = _Mistakes.of(table)
    truths, cells = mistakes.tallies()
    pairs = mistakes.pairs_by_cluster(truths.apart > 0)
    same, independent = mistakes.shares(truths, cells)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = float(np.divide(same, independent))
    low = high = math.nan
    if pairs.any():
        low, high, notes = _limits(mistakes, estimate, pairs[pairs > 0], settings)
        notes += _left_out_notes(1 - 2 * pairs.sum() / truths.together.sum())
    else:
        pairs = mistakes.pairs_by_cluster(truths.count > 0)
        same = float(quotient(cells.together.sum(), truths.together.sum()))
        notes = (undefined(_why_undefined(same)),)
    return Coherence(
        estimate=estimate,
        conf_low=low,
        conf_high=high,
        same=same,
        independent=independent,
        n_pairs=int(pairs.sum()),
        n_clusters=int(np.count_nonzero(pairs)),
        **settings.fields(),
        notes=(*notes, *table_notes(table)),
    )


def _limits(
    mistakes: _Mistakes, estimate: float, pairs: FloatArray, settings: Resampling
) -> tuple[float, float, tuple[str, ...]]:
    with np.errstate(divide="ignore", invalid="ignore"):
        same, independent = np.log(mistakes.shares_without_each_block(settings.rng)).T
        variance = (len(same) - 1) * np.var(same - independent)
    if not np.isfinite(variance):
        message = "Too few clusters have wrong answers that agree for there to be an interval."
        return math.nan, math.nan, (undefined(message),)
    if variance < 1e-20:
        message = "Every cluster gives the same value, as with two labels, so there is no interval."
        return math.nan, math.nan, (undefined(message),)
    count = min(max(effective_clusters(pairs), 2), len(same))
    factor = np.exp(student_quantile(count, settings.tail) * np.sqrt(variance))
    notes = cluster_notes(pairs) if len(pairs) > 1 else ()
    return float(estimate / factor), float(estimate * factor), notes


def _why_undefined(same: float) -> str:
    if math.isnan(same):
        return "No cluster has two wrong answers with one truth."
    return (
        f"Wrong answers in a cluster agree {percent(same)} of the time, but no truth is missed in "
        "two clusters, so the chance of agreeing is unknown."
    )


def _left_out_notes(share: float) -> tuple[str, ...]:
    if share < 1e-9:
        return ()
    message = f"{percent(share)} of the pairs are left out, as their truth is missed nowhere else."
    return (unreliable(message) if share >= _MUCH_LEFT_OUT else message,)


def _counted(rows: IntArray, columns: IntArray) -> Any:
    shape = (rows.max(initial=0) + 1, columns.max(initial=0) + 1)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _less_each(whole: FloatArray, parts: Any) -> Iterator[FloatArray]:
    """The whole less each row of a sparse matrix in turn."""
    for start, end in itertools.pairwise(parts.indptr):
        rest = whole.copy()
        rest[parts.indices[start:end]] -= parts.data[start:end]
        yield rest
