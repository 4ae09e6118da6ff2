"""Who fails together more than shared difficulty explains."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    listing,
    p_text,
    paragraph,
    sample_text,
    table_text,
)
from corrtom._dependence.association import rejects
from corrtom._intervals.resampling import Resampling, cluster_notes
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors

NULLS = {"exact": "exact", "rasch": "Rasch", "2pl": "2PL"}
_SHOWN_TERMS = 12


class ExcessTest(Result):
    """The result of `excess_test`; `p_value` is for any excess at all."""

    _glance = "p_value null n leave_one_out n_targets n_clusters confidence_level n_resamples"

    p_value: float
    null: str
    n: int
    leave_one_out: bool
    n_targets: int
    n_clusters: int
    terms: pd.DataFrame
    confidence_level: float
    n_resamples: int
    # False with too few models or readers to tell whose an excess is.
    _can_attribute: bool

    def _tidy(self) -> pd.DataFrame:
        return self.terms

    def _meaning(self) -> str:
        if not rejects(self):
            return "These data do not show any excess."
        noun, n_attributed = term_noun(self), int(attributed(self).sum())
        if n_attributed:
            text = (
                f"For {n_attributed:,} of {counted(len(self.terms), noun)} it is "
                "clearly above 1, and not because of another's excess."
            )
            if noun == "model" and self.null != "2pl":
                text += (
                    " A model that feels difficulty more sharply can show that too: call it a blind "
                    "spot only if it also holds with null='2pl', leave_one_out=True."
                )
            return Conclusion("excess_test.own", text)
        doubt = (
            f"no one {noun} can be singled out"
            if self._can_attribute
            else "it takes three models, or five readers, to tell who is responsible"
        )
        return Conclusion(
            "excess_test.any",
            f"The table does not fit this null, but {doubt}. Unequal slopes, wrong labels or an "
            "unusual spread of difficulty may be the cause.",
        )

    def _text(self) -> list[str]:
        rows = self.terms.sort_values(["p_adjusted", "estimate"], ascending=[True, False])
        who, names = "pairs of readers", ["reader", "reader_b"]
        if term_noun(self) == "model":
            who, names = f"{self.n} samples of one model", ["model"]
        rows = rows.assign(
            p_adjusted=rows.p_adjusted.astype(object).where(rows.tested, "not tested")
        )
        shown = rows[[*names, "estimate", "null_low", "null_high", "p_adjusted"]].head(_SHOWN_TERMS)
        meaning = (
            "The estimate is joint failure over what the targets' difficulty and the readers' "
            f"accuracy predict. {self._meaning()}"
        )
        facts = {
            "any excess": p_text(self.p_value),
            "targets": sample_text(self.n_targets, self.n_clusters),
        }
        return [
            f"Excess joint failure of {who}, against the {NULLS[self.null]} null",
            facts_text(facts),
            table_text(
                shown.dropna(axis=1, how="all").rename(columns={"p_adjusted": "adjusted p"})
            ),
            paragraph(meaning),
        ]


def term_noun(result: ExcessTest) -> str:
    return "model" if result.terms.model_b.isna().all() else "pair"


def attributed(result: ExcessTest) -> BoolArray:
    """The rows with a clear excess that is their own."""
    is_clear = result.terms.p_adjusted.to_numpy() <= 1 - result.confidence_level
    return is_clear & result._can_attribute


def excess_test(
    errors: Any,
    *,
    n: int = 3,
    null: str = "exact",
    leave_one_out: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> ExcessTest:
    """Each model's joint failure, over what difficulty and accuracy alone would give.

    A team is `n` samples of one model. With one sample per model, or no models, every pair of
    readers is tested instead. Up to 300 readers.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes. Counts by model serve as its samples do.
    n
        The size of a model's team.
    null
        "exact" shuffles the errors, keeping every target's and reader's total: the Rasch model, with
        no assumption about the law of difficulty. "rasch" and "2pl" simulate from a fit with normal
        difficulties, and can reject wrongly when difficulty is far from normal.
    leave_one_out
        With a fitted null, keep the tested model's agreement with itself out of the fit.

    Returns
    -------
    ExcessTest
        `p_value` is for any excess at all. `tidy` has a row per model or pair: the ratio
        (`estimate`), the null's range, a one-sided `p_unadjusted` (also `p_value`), and
        `p_adjusted`. The last allows for testing every row, and for the other rows' excess; with
        two models or under five readers, only the strongest row can be tested, and the last model
        left never is. There `tested` is false, and `p_adjusted` is 1. A pair is in
        `reader` and `reader_b`, and also in `model` and `model_b`.

    References
    ----------
    Besag and Clifford (1989), Generalized Monte Carlo significance tests, Biometrika 76.

    Examples
    --------
    >>> import corrtom as ct
    >>> result = ct.excess_test(ct.datasets.load_example("digits"), n_resamples=200, rng=0)
    >>> ct.tidy(result).query("p_adjusted < 0.05").model.tolist()
    ['forest', 'linear', 'neighbours', 'bayes']
    """
    from corrtom._dependence import excess_p_values

    settings = Resampling.checked(n_resamples, confidence_level, rng)
    checks.one_of("null", null, list(NULLS))
    table = as_errors(errors)
    method = excess_p_values.Method(
        checks.whole_number("n", n, 2), null, bool(leave_one_out), settings
    )
    tested = method.tested(table)
    rows = tested.rows
    sizes = np.bincount(views.clusters(table).codes).astype(float)
    p_value = float(rows.p_adjusted.min()) if len(sizes) > 1 else math.nan
    if p_value <= 1 - settings.confidence_level:
        rows = rows.assign(p_adjusted=method.attributed(tested))
    rows = rows.assign(p_adjusted=rows.p_adjusted.fillna(1.0), tested=rows.p_adjusted.notna())
    notes = (*tested.null.notes, *tested.terms.answers.unpaired_notes())
    untested = [model for model in table.models if model not in rows.model.tolist()]
    if untested and not tested.terms.are_pairs:
        notes += (f"Not tested, for want of {n} samples of one target: {listing(untested)}.",)
    if tested.null.residuals is not None:
        notes += cluster_notes(sizes)
    return ExcessTest(
        p_value=p_value,
        null=null,
        n=tested.terms.n,
        leave_one_out=bool(leave_one_out),
        n_targets=table.n_targets,
        n_clusters=len(sizes),
        terms=rows,
        **settings.fields(),
        notes=(*notes, *_row_notes(rows, tested.null.draws), *table_notes(table)),
        _can_attribute=tested.can_attribute,
    )


def _row_notes(rows: pd.DataFrame, draws: FloatArray) -> tuple[str, ...]:
    notes = []
    if n_empty := int(rows.estimate.isna().sum()):
        message = f"The null has no joint failure for {counted(n_empty, 'row')}, so no ratio."
        notes.append(undefined(message))
    if np.ptp(draws, axis=0).max() < 1e-9 and n_empty < len(rows):
        message = "Every null table is like the observed one, so the test can find nothing here."
        notes.append(unreliable(message))
    return tuple(notes)
