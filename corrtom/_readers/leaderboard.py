"""Readers, models or systems in order, with ranks that allow for noise and for the judges."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import IntArray, Seed
from corrtom._core.wording import (
    Show,
    counted,
    interval_column,
    label_text,
    listing,
    number,
    paragraph,
    percent,
    quoted,
    spans,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._intervals.verdicts import margin_verdict
from corrtom._labelling.notes import labels_text
from corrtom._readers.board_findings import Findings, bias_findings
from corrtom._readers.reader_standings import reader_standings
from corrtom._readers.standings import Gaps, Standings
from corrtom._readers.system_scores import MEAN
from corrtom._readers.system_standings import system_standings
from corrtom._tables import views
from corrtom._tables.columns import find_column
from corrtom._tables.labels import identifier
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable

_COLUMNS = """system estimate conf_low conf_high rank_low rank_high answered labels_low labels_high
    n_targets"""
_SHOWN = 40


class Leaderboard(Result):
    """The result of `leaderboard`."""

    _glance = """
        first passed n_systems by term baseline margin higher_is_better n_targets n_unlabelled
        n_clusters confidence_level
    """

    # The rows of `tidy`.
    systems: pd.DataFrame
    # system_a, system_b, estimate, conf_low, conf_high
    differences: pd.DataFrame
    # None unless first place is settled.
    first: Any
    # Whether every system is better than the baseline or no worse; None with no baseline.
    passed: bool | None
    favoured: tuple[Any, ...]
    marked_down: tuple[Any, ...]
    findings: tuple[str, ...]
    n_systems: int
    by: str
    term: str
    baseline: Any
    margin: float
    higher_is_better: bool
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    confidence_level: float
    _is_raw_apart: bool

    def _tidy(self) -> pd.DataFrame:
        return self.systems

    def _falls_short(self) -> bool:
        return self.passed is False

    def _shown(self) -> pd.DataFrame:
        rows, show = self.systems.head(_SHOWN), _show(self.term)
        columns = {
            self.by: rows.system.astype(object).map(label_text),
            "rank": rank_texts(rows),
            self.term.split()[0]: rows.estimate.map(show),
            **interval_column(rows, self.confidence_level, show),
        }
        if self.by == "system":
            columns["raw"] = rows.answered.map(show)
        if self.n_unlabelled:
            columns["labels alone"] = spans(rows.labels_low, rows.labels_high, show)
        return pd.DataFrame(columns | {"labelled": rows.n_targets.map("{:,}".format)})

    def _meaning(self) -> str:
        text = (
            f"The ranks hold for all {self.by}s together, with {100 * self.confidence_level:g}% "
            "confidence. Every other interval, and any verdict, is for one figure alone."
        )
        if self.by == "system":
            text += " The raw figure is the readers' own, before the labels correct it."
        if self.n_systems > _SHOWN:
            text += f" The first {_SHOWN} are shown; tidy() has all {self.n_systems}."
        return text

    def _text(self) -> list[str]:
        title, source = headings(self)
        tables = map(table_text, printed_tables(self))
        return [
            f"{title}\n  {source}",
            *map(paragraph, self.findings),
            *tables,
            paragraph(self._meaning()),
        ]


def leaderboard(
    errors: Any,
    *,
    system: Hashable | None = None,
    label: Any = None,
    baseline: Any = None,
    margin: float = 0.0,
    higher_is_better: bool = True,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Leaderboard:
    """Rank readers by accuracy, or systems by what their judges and a few labels show.

    Readers are compared in pairs, on the targets that both answered. A system's figure is the mean
    of what the readers' answers predict, corrected by its own labels, so a judge's taste for one
    system does not move it. Differences between systems are paired by cluster.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.
    system
        The column that says what produced each target. With none, the readers are ranked, or the
        models if they have samples. "model" ranks the models of named readers.
    label
        Rank systems by the true share of this label. With none, a table that has a `scale` is
        ranked by its mean truth.
    baseline, margin
        A system to check the others against, and how far behind it one may be and still be "no
        worse", in the estimate's units: 0.02 is two points of a share.
    higher_is_better
        False for a rate of harm, or a loss.
    confidence_level
        Of each interval alone, and of all the ranks together.
    n_resamples, rng
        Accepted so that options can be shared between statistics. These intervals draw nothing.

    Returns
    -------
    Leaderboard
        `tidy` has a row per system, the best first: system, estimate, conf_low, conf_high; rank_low
        and rank_high, where 1 is best; answered, the uncorrected figure; labels_low and labels_high,
        from its labels alone; and n_targets, its labels. A baseline adds difference, difference_low,
        difference_high and verdict: "better", "no worse", "worse" (by more than the margin) or
        "undecided"; `passed` says whether all are better or no worse. A system with no label has
        only its `answered`. `first` is None unless first place is settled. `differences` has every pair,
        as system_a less system_b. `favoured` and `marked_down` name the systems that the readers
        clearly misjudge.

    Examples
    --------
    >>> import corrtom as ct
    >>> board = ct.leaderboard(ct.datasets.load_example("digits"), system="model")
    >>> ct.tidy(board)[["system", "estimate", "rank_low", "rank_high"]].round(2).head(3)
           system  estimate  rank_low  rank_high
    0  neighbours      0.98         1          1
    1      forest      0.96         2          3
    2      linear      0.96         2          3

    First place is settled, and second is not.
    """
    tail = Resampling.checked(n_resamples, confidence_level, rng).tail
    if not isinstance(higher_is_better, bool | np.bool_):
        raise InputError(f"higher_is_better must be True or False; got {higher_is_better!r}.")
    table = as_errors(errors)
    standings = _standings(table, system, label, higher_is_better, tail)
    margin = _checked_margin(margin, baseline, standings.term)
    sign, names = 1 if higher_is_better else -1, standings.rows.system
    leads = standings.gaps if higher_is_better else standings.gaps.turned()
    best, worst = leads.ranks()
    rows = standings.rows.assign(rank_low=best, rank_high=worst)[_COLUMNS.split()]
    order = np.lexsort([-sign * rows.answered, -sign * standings.merit])
    findings = Findings(standings, leads, order, tail)
    sentences, passed = list(findings.on_ranks()), None
    if (base := _position(names, baseline)) is not None:
        rows = rows.assign(**_against(base, standings.gaps, leads, margin))
        passed = bool(rows.verdict.dropna().isin(["better", "no worse"]).all())
        sentences[:0] = findings.on_baseline(base, rows.verdict, margin, _show(standings.term))
    bias = sign * standings.bias[order]
    favoured, marked_down = (tuple(names[order[bias == x]]) for x in (1, -1))
    return Leaderboard(
        systems=rows.take(order).reset_index(drop=True),
        differences=_differences(names, standings.gaps, order),
        first=names.tolist()[worst.argmin()] if worst.min() == 1 else None,
        passed=passed,
        favoured=favoured,
        marked_down=marked_down,
        findings=(*sentences, *bias_findings(favoured, marked_down, len(rows))),
        n_systems=len(rows),
        by=standings.by,
        term=standings.term,
        baseline=None if base is None else names.tolist()[base],
        margin=margin,
        higher_is_better=bool(higher_is_better),
        n_targets=table.n_targets,
        n_unlabelled=table.n_unlabelled,
        n_clusters=standings.n_clusters,
        confidence_level=confidence_level,
        notes=standings.notes,
        _is_raw_apart=standings.is_raw_apart,
    )


def headings(board: Leaderboard) -> tuple[str, str]:
    """What was ranked, and on what."""
    term = f"true {board.term}" if board.by == "system" else board.term
    title = f"Leaderboard of {counted(board.n_systems, board.by)}, by {term}"
    targets = labels_text(board.n_targets, board.n_unlabelled, board.n_clusters)
    return title + ", lowest first" * (not board.higher_is_better), f"Targets: {targets}"


def printed_tables(board: Leaderboard) -> list[pd.DataFrame]:
    """The board and, with a baseline, the verdicts."""
    if board.passed is None:
        return [board._shown()]
    rows, show = board.systems.dropna(subset="verdict").head(_SHOWN), _show(board.term)
    limits = rows.assign(conf_low=rows.difference_low, conf_high=rows.difference_high)
    columns = {
        board.by: rows.system.astype(object).map(label_text),
        "less baseline": rows.difference.map(show),
        **interval_column(limits, board.confidence_level, show),
        "verdict": rows.verdict,
    }
    return [board._shown(), pd.DataFrame(columns)]


def rank_texts(rows: pd.DataFrame) -> list[str]:
    ranks = zip(rows.rank_low, rows.rank_high, strict=True)
    return [f"{best} to {worst}" if best < worst else f"{best}" for best, worst in ranks]


def is_raw_apart(board: Leaderboard) -> bool:
    return board._is_raw_apart


def assumptions(board: Leaderboard) -> tuple[str, ...]:
    return board._assumed


def _show(term: str) -> Show:
    return number if term == MEAN else percent


def _standings(
    table: ErrorTable, system: Hashable | None, label: Any, higher_is_better: bool, tail: float
) -> Standings:
    column = None if system is None else find_column(views.column_names(table), system, "system")
    role = _role(table, column, label)
    if role == "system":
        return system_standings(table, column, label, tail)
    if label is not None or not higher_is_better:
        raise InputError(
            f"The {role}s are ranked by accuracy, which takes no label= and is better when higher. "
            "To rank what they judged, pass system= a column that has one value for each target."
        )
    return reader_standings(table, role == "model", tail)


def _role(table: ErrorTable, column: Hashable | None, label: Any) -> str:
    """A column of readers or models can name systems, if each target has only one of them."""
    if column is None:
        return "reader"
    if not table.n_targets:
        return "system"
    own = views.column(table, column, "system")
    if (label is not None or views.scale(table).is_numeric) and views.targets(table).determines(
        own
    ):
        return "system"
    for role, coded in ("model", views.models(table)), ("reader", views.sources(table)):
        if coded is not None and coded.determines(own) and own.determines(coded):
            return role
    return "system"


def _checked_margin(margin: Any, baseline: Any, term: str) -> float:
    checked = checks.finite_number("margin", margin, 0)
    if checked and baseline is None:
        raise InputError("A margin is for the check against a baseline. Pass baseline= too.")
    if checked >= 1 and term != MEAN:
        raise InputError(f"margin must be under 1, with 0.02 for two points; got {margin!r}.")
    return checked


def _position(names: pd.Series, baseline: Any) -> int | None:
    if baseline is None:
        return None
    for position, name in enumerate(names.tolist()):
        if identifier(baseline) in (name, label_text(name)):
            return position
    raise InputError(f"baseline must be one of {listing(names)}; got {quoted(baseline)}.")


def _against(base: int, gaps: Gaps, leads: Gaps, margin: float) -> dict[str, Any]:
    is_base = np.arange(len(gaps.low)) == base
    limits = zip(leads.low[:, base], -leads.low[base], strict=True)
    verdicts = pd.Series([margin_verdict(low, high, margin) for low, high in limits], dtype=object)
    return {
        "difference": np.where(is_base, 0, gaps.estimate[:, base]),
        "difference_low": np.where(is_base, 0, gaps.low[:, base]),
        "difference_high": np.where(is_base, 0, -gaps.low[base]),
        "verdict": verdicts.mask(is_base, None),
    }


def _differences(names: pd.Series, gaps: Gaps, order: IntArray) -> pd.DataFrame:
    a, b = (order[places] for places in np.triu_indices(len(order), 1))
    columns = {
        "system_a": names.array[a],
        "system_b": names.array[b],
        "estimate": gaps.estimate[a, b],
        "conf_low": gaps.low[a, b],
        "conf_high": -gaps.low[b, a],
    }
    return pd.DataFrame(columns)
