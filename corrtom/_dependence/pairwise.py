"""How alike the errors of each two readers are."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.exceptions import undefined
from corrtom._core.progress import clocked
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, number, paragraph, table_text
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.labels import joint_codes
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import PairCounts, gram, quotient

_SHOWN_PAIRS = 10


class Pairwise(Result):
    """The result of `pairwise`."""

    _glance = "n_pairs mean_phi"

    pairs: pd.DataFrame
    n_pairs: int
    mean_phi: float

    def _tidy(self) -> pd.DataFrame:
        return self.pairs

    def _text(self) -> list[str]:
        # Ranked by evidence, or a crowd's pairs with two shared targets would fill the list.
        evidence = self.pairs.phi * np.sqrt(self.pairs.n_targets)
        shown = self.pairs.loc[evidence.sort_values(ascending=False).index[:_SHOWN_PAIRS]]
        more = ""
        if self.n_pairs > _SHOWN_PAIRS:
            more = f"These {_SHOWN_PAIRS} are the most clearly alike; tidy() has all. "
        return [
            f"Agreement in error for {counted(self.n_pairs, 'pair')} of readers",
            table_text(shown.dropna(axis=1, how="all")),
            paragraph(
                f"{more}phi, yule_q and kappa are 0 for "
                f"independent errors and 1 for identical ones; the mean phi is "
                f"{number(self.mean_phi)}. Hard targets alone raise them: see excess_test."
            ),
        ]


@clocked("Counting pairs")
def pairwise(errors: Any) -> Pairwise:
    """Measures of shared error for each two readers, on the targets that both answered.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.

    Returns
    -------
    Pairwise
        `tidy` gives `double_fault` (the share that both get wrong), `phi` (the correlation of their
        errors), `yule_q`, `kappa` (error consistency: Cohen's kappa of right and wrong), and
        `same_wrong_answer` (of the targets that both get wrong, the share with one answer; NaN
        where answers are unknown). Pairs with no target in common have no row. In `mean_phi`, a
        pair with few shared targets takes its readers' rates from all their answers.

    Examples
    --------
    >>> import corrtom as ct
    >>> pairs = ct.tidy(ct.pairwise([[1, 1], [1, 0], [0, 0], [0, 0]]))
    >>> pairs[["double_fault", "phi", "yule_q", "kappa"]].round(2).values.tolist()
    [[0.25, 0.58, 1.0, 0.5]]
    """
    table = as_errors(errors)
    pairs = PairCounts.of(Answers.of_readers(table, "pairwise"), "pairwise")
    rate_a, rate_b = pairs.rates
    only_a = pairs.wrong_a - pairs.both
    only_b = pairs.wrong_b - pairs.both
    alike = pairs.both * (pairs.shared - pairs.wrong_a - only_b)
    unlike = only_a * only_b
    frame = pairs.frame(
        double_fault=pairs.both / pairs.shared,
        phi=pairs.phi,
        yule_q=quotient(alike - unlike, alike + unlike),
        kappa=quotient(2 * pairs.covariance, rate_a * (1 - rate_b) + rate_b * (1 - rate_a)),
        same_wrong_answer=_same_wrong_answer(table, pairs),
    )
    notes: tuple[str, ...] = ()
    if n_flat := int(frame.phi.isna().sum()):
        message = (
            f"In {counted(n_flat, 'pair')} a reader is always right, or always wrong, on the shared "
            "targets, which leaves phi and yule_q undefined."
        )
        notes = (undefined(message),)
    return Pairwise(
        pairs=frame,
        n_pairs=len(frame),
        mean_phi=float(pd.Series(pairs.steady_phi).mean()),
        notes=(*notes, *pairs.left_out_notes(), *table_notes(table)),
    )


def _same_wrong_answer(table: ErrorTable, pairs: PairCounts) -> FloatArray:
    if not views.has_labels(table):
        return np.full(len(pairs.a), np.nan)
    answer = views.labels(table, "pairwise").answer
    rows = (views.errors(table) == 1) & ~answer.blank
    target = views.targets(table).codes[rows]
    reader = views.readers_or_samples(table, "pairwise").codes[rows]

    def agreeing(keys: Any) -> FloatArray:
        shape = (keys.max(initial=0) + 1, table.n_readers)
        matrix = sparse.csr_array((np.ones(len(keys)), (keys, reader)), shape)
        return gram(matrix, matrix)[pairs.a, pairs.b]

    return quotient(agreeing(joint_codes([target, answer.codes[rows]])), agreeing(target))
