"""pass@k and pass^k: the chance that one, or every one, of k samples is right.

Within the sample, pass@k is 1 less the targets' mean `failure_by_size.all_wrong`.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import IntArray, Seed
from corrtom._core.wording import (
    counted,
    interval_column,
    label_text,
    listing,
    paragraph,
    percent,
    quoted,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams import outlook
from corrtom._teams.extrapolation import curve_of_all_targets, depth_follows_outcomes
from corrtom._teams.failure_by_size import Curve, Kinds

MAX_K = 100_000
_MOST_SIZES = 10_000
_MODELS_IN_WORDS = 8


class PassAtK(Result):
    """The result of `pass_at_k`."""

    _glance = """
        estimate conf_low conf_high k every n_models n_targets confidence_level n_resamples
    """

    # At the largest k. With several models these three are NaN.
    estimate: float
    conf_low: float
    conf_high: float
    k: int
    every: bool
    n_models: int
    n_targets: int
    confidence_level: float
    n_resamples: int
    curve: pd.DataFrame
    # What the extrapolated rows rest on; empty if there are none.
    _assumptions: str
    # The models for which a target's number of samples depends on how they went.
    _selective: tuple[Any, ...]

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _shown(self) -> pd.DataFrame:
        rows = self.curve
        shown = {
            "model": rows.model.map(label_text),
            "k": outlook.marked(rows.k, rows.extrapolated),
            pass_name("k", self.every): rows.estimate.map(percent),
            **interval_column(rows, self.confidence_level),
            "if independent": rows.independent.map(percent),
            "targets": rows.n_targets.map("{:,}".format),
        }
        return pd.DataFrame(shown).iloc[:, 1 if rows.model.isna().all() else 0 :]

    def _meaning_of(self, row: Any) -> str:
        subject = pass_name(row.k, self.every) + (
            "" if row.model is None else f" of {quoted(row.model)}"
        )
        text = f"{subject} is {percent(row.estimate)}."
        if row.extrapolated:
            text = outlook.likely_and_possible(subject, row)
        is_clear = row.conf_low > row.independent if self.every else row.conf_high < row.independent
        if row.k == 1 or not is_clear or row.model in self._selective:
            return text
        return Conclusion(
            "pass_at_k.same_targets",
            f"{text} Its errors keep falling on the same targets: independent ones would give "
            f"{percent(row.independent)}.",
        )

    def _text(self) -> list[str]:
        event = "all of k samples are" if self.every else "at least one of k samples is"
        title = f"{pass_name('k', self.every)}: the share of targets on which {event} right"
        paragraphs = map(paragraph, paragraphs_of(self, _MODELS_IN_WORDS))
        return [title, table_text(self._shown()), *paragraphs]


def paragraphs_of(result: PassAtK, most_models: int) -> list[str]:
    """One for each model, on the largest k, if they are few; and what extrapolation assumes."""
    rows = result.curve[(result.curve.k == result.k) & (result.n_models <= most_models)]
    return list(filter(None, [*map(result._meaning_of, rows.itertuples()), result._assumptions]))


def pass_at_k(
    errors: Any,
    k: int | Iterable[int],
    *,
    every: bool = False,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> PassAtK:
    """pass@k for each model: the chance that at least one of k samples is right.

        pass@k = mean over targets of 1 - C(m - c, k) / C(m, k)
        pass^k = mean over targets of C(c, k) / C(m, k)

    for a target with m samples, c of them right. Both are unbiased. Where a target has fewer than
    k samples the row is `extrapolated`: it is still for all the targets, and its interval holds
    for any law of difficulty, if further samples are drawn as these were. A target with no sample
    is left out, and a note gives the figure if it is wrong.

    Parameters
    ----------
    errors
        An ErrorTable of rows, counts or logs, or anything that `as_errors` takes. Without models,
        all of a target's answers are samples of one.
    k
        One number or up to 10,000, each from 1 to 100,000.
    every
        Give pass^k, the chance that all k are right.

    Returns
    -------
    PassAtK
        `tidy` gives model, k, estimate, conf_low, conf_high, extrapolated, independent (the value
        if every target were equally hard) and n_targets. With one sample a target, estimates past
        k = 1 are NaN and only the limits are given.

    References
    ----------
    Chen et al. (2021), Evaluating large language models trained on code, arXiv:2107.03374.
    Yao et al. (2024), tau-bench, arXiv:2406.12045, for pass^k.

    Examples
    --------
    >>> import corrtom as ct
    >>> five = ct.from_counts([0] * 200 + [1, 2, 3, 4] * 40 + [5] * 140, 5)
    >>> ct.tidy(ct.pass_at_k(five, [1, 5, 50], rng=0)).iloc[:, 1:6].round(2)
        k  estimate  conf_low  conf_high  extrapolated
    0   1      0.56      0.52       0.60         False
    1   5      0.72      0.68       0.76         False
    2  50      0.84      0.70       0.99          True

    Five samples solve 72% of targets. Fifty might solve 84%, or nearly all, or no more than five.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    sizes, table = _checked_sizes(k), as_errors(errors)
    parts = dict(_kinds_by_model(table, every))
    frames, notes, seed = [], {}, settings.rng.integers(2**63)
    for model, kinds in progress(parts.items(), "Models"):
        # One seed for every model, so that none depends on which came before it.
        own = replace(settings, rng=np.random.default_rng(seed))
        curve, notes[model] = curve_of_all_targets(kinds, "all", sizes, own)
        frames.append(_rows(model, kinds, sizes, curve, every))
    rows = pd.concat(frames, ignore_index=True)
    last = rows.iloc[-1] if len(parts) == 1 else dict.fromkeys(rows, math.nan)
    return PassAtK(
        estimate=float(last["estimate"]),
        conf_low=float(last["conf_low"]),
        conf_high=float(last["conf_high"]),
        k=int(sizes[-1]),
        every=bool(every),
        n_models=len(parts),
        n_targets=table.n_targets,
        **settings.fields(),
        curve=rows,
        notes=(*table_notes(table), *_attributed(notes), *_left_out(table, rows, every)),
        _selective=tuple(model for model in parts if depth_follows_outcomes(parts[model])),
        _assumptions=(
            outlook.assumptions(table, list(parts.values()), pools_models=False)
            if rows.extrapolated.any()
            else ""
        ),
    )


def pass_name(k: object, every: bool) -> str:
    return f"pass{'^' if every else '@'}{k}"


def _left_out(table: ErrorTable, rows: pd.DataFrame, every: bool) -> Iterator[str]:
    """A target with no answer may be one whose run crashed, and those are seldom the easy ones."""
    n_unanswered = views.n_unanswered_targets(table)
    n_asked = table.n_targets + n_unanswered
    lacking = rows[(rows.k == rows.k.max()) & (rows.n_targets < n_asked)]
    for row in lacking.nsmallest(_MODELS_IN_WORDS, "n_targets").itertuples():
        whose = "" if row.model is None else f" from {quoted(row.model)}"
        note = f"{n_asked - row.n_targets:,} of {n_asked:,} targets have no answer{whose}, and are left out."
        if not math.isnan(row.estimate):
            if_wrong = row.estimate * row.n_targets / n_asked
            note += f" If they are wrong, {pass_name(row.k, every)} is {percent(if_wrong)}."
        yield unreliable(note) if n_unanswered else note
    if (n_more := len(lacking) - _MODELS_IN_WORDS) > 0:
        yield f"Targets are left out for {counted(n_more, 'other model')} too: see n_targets."


def _attributed(notes: dict[Any, tuple[str, ...]]) -> Iterator[str]:
    """Each note once, naming its models unless it applies to all."""
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        models = [model for model, own in notes.items() if note in own]
        yield note if len(models) == len(notes) else f"For {listing(models)}: {note}"


def _checked_sizes(k: Any) -> IntArray:
    given = k if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    sizes = np.unique([checks.whole_number("k", each, 1, MAX_K) for each in given])
    if not 1 <= len(sizes) <= _MOST_SIZES:
        raise InputError(f"k must be one number or up to {_MOST_SIZES:,}; got {len(sizes):,}.")
    return sizes


def _kinds_by_model(table: ErrorTable, every: bool) -> Iterator[tuple[Any, Kinds]]:
    """For pass^k right and wrong change places, so both ask whether all k are "wrong"."""
    cluster = views.clusters(table).codes

    def kinds(wrong: IntArray, total: IntArray, cluster: IntArray) -> Kinds:
        return Kinds.of(total - wrong if every else wrong, total, pd.factorize(cluster)[0])

    if views.models(table) is None:
        yield None, kinds(*views.counts(table), cluster)
        return
    cells = views.model_cells(table)
    names = cells.source.labels.tolist()
    for code, rows in sorted(pd.Series(cells.target).groupby(cells.source.codes).indices.items()):
        own = kinds(cells.wrong[rows], cells.total[rows], cluster[cells.target[rows]])
        yield names[code], own


def _rows(model: Any, kinds: Kinds, sizes: IntArray, curve: Curve, every: bool) -> pd.DataFrame:
    independent = kinds.error_rate() ** sizes
    if not every:
        curve, independent = (
            Curve(1 - curve.estimate, 1 - curve.high, 1 - curve.low),
            1 - independent,
        )
    return pd.DataFrame(
        {
            "model": pd.Series([model] * len(sizes), dtype=object),
            "k": sizes,
            **curve.columns(),
            "extrapolated": sizes > kinds.total.min(),
            "independent": independent,
            "n_targets": len(kinds.kind),
        }
    )
