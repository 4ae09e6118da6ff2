"""Which models, or pairs of readers, have a blind spot that is both certain and worth naming."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import UnsupportedTable, notes_only
from corrtom._core.types import Seed
from corrtom._dependence.association import rejects
from corrtom._dependence.excess import ExcessTest, attributed, excess_test, term_noun
from corrtom._intervals.resampling import Resampling
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable

LEAST_RATIO = 1.1
# Of a blind spot's excess, this part at least lies on targets that most readers get right.
_LEAST_UNDISPUTED = 0.2


class OwnBlindSpots(NamedTuple):
    exact: ExcessTest
    # Run only if the exact null is rejected.
    sloped: ExcessTest | None
    # Rows of the exact test, largest first, with the 2PL ratio as `sloped`.
    found: pd.DataFrame
    # Likewise, but almost all on targets that most readers miss, as wrong labels would be.
    doubted: pd.DataFrame


def own_blind_spots(table: ErrorTable, n: int, options: Mapping[str, Any]) -> OwnBlindSpots:
    """A model must also exceed a 2PL fit. A pair need not: that fit can take a clique for steep."""
    exact = excess_test(table, n=n, **options)
    sloped = _against_2pl(table, exact, options)
    rows = exact.terms.assign(sloped=np.nan if sloped is None else sloped.terms.estimate)
    is_large = attributed(exact) & (rows.estimate >= LEAST_RATIO)
    if term_noun(exact) == "model":
        is_large &= (rows.sloped >= LEAST_RATIO) & (sloped is not None and attributed(sloped))
    rows = rows[is_large].sort_values("estimate", ascending=False)
    undisputed = _excess_where_most_are_right(table, n, options) if len(rows) else {}
    excess = np.array([undisputed.get(term, 0.0) for term in _terms(rows)])
    is_found = excess >= _LEAST_UNDISPUTED * (rows.observed - rows.expected)
    return OwnBlindSpots(exact, sloped, rows[is_found], rows[~is_found])


def with_few_samples(table: ErrorTable, most: int, rng: Seed) -> ErrorTable:
    """Up to this many of each model's answers to a target, drawn at random, as its samples."""
    rng = checks.generator(rng)
    cells = Answers.of(*views.model_cells(table))
    cells, targets, _ = cells.in_hash_order(views.targets(table).labels)
    total = np.minimum(cells.total, most)
    wrong = rng.hypergeometric(cells.wrong, cells.total - cells.wrong, total)
    kept, _ = replace(cells, wrong=wrong, total=total).as_readers(rng)
    columns = {
        "target": kept.target,
        "model": kept.labels[kept.source],
        "cluster": pd.factorize(views.clusters(table).codes[targets])[0][kept.target],
        "error": kept.wrong,
    }
    return as_errors(pd.DataFrame(columns), target="target", model="model", cluster="cluster")


def _against_2pl(
    table: ErrorTable, exact: ExcessTest, options: Mapping[str, Any]
) -> ExcessTest | None:
    if not rejects(exact):
        return None
    is_model = term_noun(exact) == "model"
    try:
        return excess_test(table, n=exact.n, null="2pl", leave_one_out=is_model, **options)
    except UnsupportedTable:
        return None


def _excess_where_most_are_right(
    table: ErrorTable, n: int, options: Mapping[str, Any]
) -> dict[frozenset[Any], float]:
    """By term, where it is clear. The exact null keeps targets' totals, so may select on them."""
    from corrtom._dependence.excess_p_values import Method

    wrong, total = views.counts(table)
    is_kept = 2 * wrong <= total
    if not is_kept.any():
        return {}
    settings = Resampling.checked(**options)
    try:
        with notes_only():
            rows = Method(n, "exact", False, settings).tested(views.of_targets(table, is_kept)).rows
    except UnsupportedTable:
        return {}
    rows = rows[rows.p_unadjusted <= 1 - settings.confidence_level]
    return dict(zip(_terms(rows), rows.observed - rows.expected, strict=True))


def _terms(rows: pd.DataFrame) -> list[frozenset[Any]]:
    return list(map(frozenset, zip(rows.model, rows.model_b, strict=True)))
