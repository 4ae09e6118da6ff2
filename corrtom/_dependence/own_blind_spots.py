"""Which models, or pairs of readers, have a blind spot that is both certain and worth naming."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import UnsupportedTable, notes_only
from corrtom._core.types import Seed
from corrtom._dependence.excess import ExcessTest, excess_test
from corrtom._intervals.resampling import Resampling
from corrtom._tables import views
from corrtom._tables.labels import joint_codes
from corrtom._tables.long import as_errors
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
    is_large = exact._exceeds & exact._can_attribute & (rows.estimate >= LEAST_RATIO)
    if exact._noun == "model":
        is_large &= (rows.sloped >= LEAST_RATIO) & (sloped is not None and sloped._exceeds)
    rows = rows[is_large].sort_values("estimate", ascending=False)
    undisputed = _excess_where_most_are_right(table, n, options) if len(rows) else {}
    excess = np.array([undisputed.get(term, 0.0) for term in _terms(rows)])
    is_found = excess >= _LEAST_UNDISPUTED * (rows.observed - rows.expected)
    return OwnBlindSpots(exact, sloped, rows[is_found], rows[~is_found])


def with_few_samples(table: ErrorTable, most: int, rng: Seed) -> ErrorTable:
    """Up to this many of each model's answers to a target, drawn at random, as its samples."""
    targets, models = views.targets(table).codes, views.models(table)
    assert models is not None
    order = checks.generator(rng).permutation(len(targets))
    cells = pd.Series(joint_codes([targets, models.codes])[order])
    rows = np.sort(order[cells.groupby(cells).cumcount() < most])
    columns = {
        "target": targets[rows],
        "model": models.spread(rows).categorical(),
        "cluster": views.clusters(table).codes[targets[rows]],
        "error": views.errors(table)[rows],
    }
    return as_errors(pd.DataFrame(columns), target="target", model="model", cluster="cluster")


def _against_2pl(
    table: ErrorTable, exact: ExcessTest, options: Mapping[str, Any]
) -> ExcessTest | None:
    if not exact._is_clear:
        return None
    is_model = exact._noun == "model"
    try:
        return excess_test(table, n=exact.n, null="2pl", leave_one_out=is_model, **options)
    except UnsupportedTable:
        return None


def _excess_where_most_are_right(
    table: ErrorTable, n: int, options: Mapping[str, Any]
) -> dict[frozenset[Any], float]:
    """By term, where it is clear. The exact null keeps targets' totals, so may select on them."""
    from corrtom._dependence.excess_rows import Method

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
