"""The rows of `excess_test`: each term against a null, and then against the others' excess."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable, notes_only
from corrtom._core.types import FloatArray
from corrtom._dependence import excess_nulls
from corrtom._dependence.excess_attribution import own_excess_p_values
from corrtom._dependence.excess_nulls import Null
from corrtom._dependence.excess_terms import Terms
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import Resampling, quantiles
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import quotient

_MAX_FLIPPED_CLUSTERS = 256
# Simulated tables are kept for every pair, so a fitted null takes fewer than the exact one.
_MAX_FITTED_TERMS = 5000
# With fewer, any excess can be put down to either side of the table.
_LEAST_MODELS, _LEAST_READERS = 3, 5
# A model is cleared when its p-value against the undistorted fit is above this.
_CLEARED_ABOVE = 0.2


class Tested(NamedTuple):
    table: ErrorTable
    terms: Terms
    null: Null
    rows: pd.DataFrame

    @property
    def can_attribute(self) -> bool:
        least = _LEAST_READERS if self.terms.are_pairs else _LEAST_MODELS
        return bool(self.terms.unit.max() + 1 >= least)

    @property
    def strongest(self) -> int:
        rows = self.rows
        standardised = (rows.estimate - 1) / (rows.null_high - rows.null_low + 1e-12)
        return int(np.lexsort([-standardised.fillna(0), rows.p_adjusted])[0])


@dataclass(frozen=True)
class Method:
    n: int
    null: str
    leave_one_out: bool
    settings: Resampling

    def tested(self, table: ErrorTable) -> Tested:
        terms = Terms.of(table, self.n, self.settings.rng)
        null = self._null(terms)
        return Tested(table, terms, null, _rows(terms, null, self.settings))

    def attributed(self, tested: Tested) -> FloatArray:
        """Adjusted p-values for when some row has an excess, which distorts the null of all.

        They are NaN for the rows that nothing is left to test against.
        """
        adjusted, terms = tested.rows.p_adjusted.to_numpy(), tested.terms
        if not tested.can_attribute:
            return np.where(np.arange(len(adjusted)) == tested.strongest, adjusted, np.nan)
        own = own_excess_p_values(terms, self.settings.rng)
        if terms.are_pairs:
            return np.clip(len(own) * own, adjusted, 1)
        with notes_only():
            stepped = self._stepped_down(tested)
        return np.maximum(np.maximum(adjusted, stepped), np.where(own > _CLEARED_ABOVE, own, 0))

    def _stepped_down(self, tested: Tested) -> list[float]:
        """Takes out the strongest model and tests the rest afresh, until none stands out."""
        models = tested.rows.model.tolist()
        found = dict.fromkeys(models, np.nan)
        floor = 0.0
        while True:
            adjusted = np.maximum(tested.rows.p_adjusted.to_numpy(), floor)
            floor = adjusted[tested.strongest]
            if floor > 1 - self.settings.confidence_level:
                found |= zip(tested.rows.model.tolist(), adjusted, strict=True)
                break
            strongest = tested.rows.model.tolist()[tested.strongest]
            found[strongest] = floor
            rest = _without_model(tested.table, tested.terms.units_of_term[tested.strongest, 0])
            if not views.has_copies(rest):
                break
            try:
                tested = self.tested(rest)
            except UnsupportedTable:  # too little is left to test
                break
        return [found[model] for model in models]

    def _null(self, terms: Terms) -> Null:
        if self.leave_one_out and (self.null == "exact" or terms.are_pairs):
            raise UnsupportedTable(
                "leave_one_out needs a fitted null, and several samples of a model."
            )
        if self.null != "exact" and len(terms.names) > _MAX_FITTED_TERMS:
            raise UnsupportedTable(
                f"A fitted null takes up to {_MAX_FITTED_TERMS:,} pairs; there are "
                f"{len(terms.names):,}."
            )
        flipped = None
        if len(terms.clusters) < terms.answers.n_targets:
            flipped = folds(terms.clusters, _MAX_FLIPPED_CLUSTERS, self.settings.rng)
        if self.null == "exact":
            return excess_nulls.exact_null(terms, flipped, self.settings)
        simulate = excess_nulls.left_out_null if self.leave_one_out else excess_nulls.fitted_null
        return simulate(terms, flipped, self.null, self.settings)


def _without_model(table: ErrorTable, model: int) -> ErrorTable:
    models = views.models(table)
    assert models is not None
    return views.of_rows(table, np.flatnonzero(models.codes != model))


def _rows(terms: Terms, null: Null, settings: Resampling) -> pd.DataFrame:
    observed = terms.totals(terms.wrong[None])[0]
    references = [null.draws]
    if null.residuals is not None:
        references.append(observed - null.residuals.sum(axis=0) + null.sign_flips(settings))
    p_value, p_adjusted = np.max([_p_values(observed, draws) for draws in references], axis=0)
    limits = np.array([quantiles(draws, settings.tail, 1 - settings.tail) for draws in references])
    return terms.names[["model", "model_b"]].assign(
        estimate=quotient(observed, null.expected),
        null_low=quotient(np.maximum(limits[:, 0].min(axis=0), 0), null.expected),
        null_high=quotient(limits[:, 1].max(axis=0), null.expected),
        p_value=p_value,
        p_adjusted=p_adjusted,
        observed=observed,
        expected=null.expected,
        reader=terms.names.reader,
        reader_b=terms.names.reader_b,
        p_unadjusted=p_value,
    )


def _p_values(observed: FloatArray, draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """One-sided, alone and against the largest standardised term of each draw."""
    values = np.vstack([observed, draws])
    values -= values.mean(axis=0)
    values /= np.maximum(values.std(axis=0), 1e-4)
    bar, largest = values[0] - 1e-7, np.sort(values.max(axis=1))
    return (values >= bar).mean(axis=0), 1 - np.searchsorted(largest, bar) / len(values)
