"""The difference of one statistic between two tables, paired on their targets."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, Seed
from corrtom._core.wording import (
    counted,
    facts_text,
    interval,
    listing,
    number,
    paragraph,
    percent,
    sample_text,
)
from corrtom._intervals.resampling import Resampling, design_effect, intervals
from corrtom._intervals.sums import Sums
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.n_eff import joint_failure, n_eff
from corrtom._teams.team_sums import JOINT, N_EFF, Teams

_STATISTICS: dict[Callable[..., Any], int] = {n_eff: N_EFF, joint_failure: JOINT}
_TEAM_OPTIONS = ("n", "fails", "team", "baseline")


class Comparison(Result):
    """The result of `compare`."""

    _glance = """
        estimate conf_low conf_high estimate_a estimate_b term n_targets n_clusters n_dropped
        n_dropped_targets method confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    estimate_a: float
    estimate_b: float
    term: str
    n_targets: int
    n_clusters: int
    n_dropped: int
    n_dropped_targets: int
    method: str
    confidence_level: float
    n_resamples: int
    _standard_error: float
    _has_same_targets: bool

    def _meaning(self) -> str:
        if not (self.conf_low > 0 or self.conf_high < 0):
            return f"These data do not show which table has the higher {self.term}."
        higher = f"Table {'a' if self.conf_low > 0 else 'b'} has the higher {self.term}"
        if not self._has_same_targets:
            return f"{higher}, but on other targets: that may be the whole reason."
        return Conclusion("compare.higher", f"{higher}.")

    def _text(self) -> list[str]:
        show = percent if self.term == "joint_failure" else number
        limits = interval(self.conf_low, self.conf_high, self.confidence_level, show)
        facts = {
            "a": show(self.estimate_a),
            "b": show(self.estimate_b),
            "a - b": f"{show(self.estimate)} ({limits})",
        }
        if self._has_same_targets:
            facts["shared targets"] = sample_text(self.n_targets, self.n_clusters)
        else:
            facts["paired on"] = counted(self.n_clusters, "shared cluster")
        return [f"Paired comparison of {self.term}", facts_text(facts), paragraph(self._meaning())]


def compare(
    errors_a: Any,
    errors_b: Any,
    statistic: Callable[..., Any],
    *,
    options_b: Mapping[str, Any] | None = None,
    method: str = "bayes",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    **options: Any,
) -> Comparison:
    """`statistic` of table a less that of table b, on the targets that both can score.

    Targets are matched by label. Tables that share clusters but no target are paired on the
    clusters, with a warning.

    Parameters
    ----------
    statistic, options
        `n_eff` or `joint_failure`, and its arguments.
    options_b
        Overrides them for table b, to set one kind of team against another.

    Returns
    -------
    Comparison
        `estimate` is `estimate_a` less `estimate_b`. `n_dropped` counts the clusters, and
        `n_dropped_targets` the targets, that one table could score and that were left out.

    Examples
    --------
    >>> import corrtom as ct
    >>> digits = ct.datasets.load_example("digits")
    >>> clones = digits.query("model == 'forest'")
    >>> result = ct.compare(clones, digits, ct.n_eff, options_b={"team": "mixed"}, rng=0)
    >>> result.conf_high < 0  # three forests are worth less than three different models
    True
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng, method)
    if not callable(statistic) or statistic not in _STATISTICS:
        raise InputError(
            "statistic must be ct.n_eff or ct.joint_failure. For any other difference, write it "
            "as a function of one frame and use cluster_bootstrap."
        )
    tables = as_errors(errors_a), as_errors(errors_b)
    _check_same_clusters(*tables)
    chosen = [_with_defaults(statistic, o) for o in (options, {**options, **(options_b or {})})]
    teams = _teams(tables[0], chosen[0]), _teams(tables[1], chosen[1])
    has_same_targets = bool(_targets(teams[0]).isin(_targets(teams[1])).any())
    a, b = _on_common_ground(*teams, _targets if has_same_targets else _clusters)
    size = _paired_design_effect(a, b) if has_same_targets else None
    side_a, side_b = (
        _side(team, option["baseline"], a.clusters.labels, size).only(_STATISTICS[statistic])
        for team, option in zip((a, b), chosen, strict=True)
    )
    limits = intervals(_difference(side_a, side_b), settings)
    value_a, value_b = float(side_a.estimates()[0]), float(side_b.estimates()[0])
    fields = limits.fields()
    if value_a == value_b == math.inf:
        fields |= {"conf_low": -math.inf, "conf_high": math.inf}
    n_dropped_targets = sum(team.n_targets for team in teams) - a.n_targets - b.n_targets
    return Comparison(
        **fields,
        estimate_a=value_a,
        estimate_b=value_b,
        term=statistic.__name__,
        n_targets=a.n_targets,
        n_clusters=limits.n_clusters,
        n_dropped=len(_clusters(teams[0]).append(_clusters(teams[1])).unique()) - len(a.clusters),
        n_dropped_targets=n_dropped_targets,
        method=method,
        **settings.fields(),
        notes=(
            *limits.notes,
            *_undefined_notes(value_a, value_b),
            *_pairing_notes(a.n_targets, n_dropped_targets, has_same_targets),
            *(note for table in tables for note in table_notes(table)),
        ),
        _standard_error=limits.standard_error(0),
        _has_same_targets=has_same_targets,
    )


def _targets(teams: Teams) -> pd.Index:
    return views.targets(teams.table).labels[teams.usable]


def _clusters(teams: Teams) -> pd.Index:
    """That of each usable target."""
    return teams.clusters.labels[teams.clusters.codes]


def _on_common_ground(a: Teams, b: Teams, key: Callable[[Teams], pd.Index]) -> tuple[Teams, Teams]:
    """Both kinds of team, on the targets whose key the other table has too."""
    key_a, key_b = key(a), key(b)
    if not key_a.isin(key_b).any():
        raise InputError(
            "The tables share no cluster or target to pair on: a has "
            f"{listing(a.clusters.labels, 3)} and b has {listing(b.clusters.labels, 3)}."
        )
    return _narrowed(a, key_a.isin(key_b)), _narrowed(b, key_b.isin(key_a))


def _narrowed(teams: Teams, is_shared: BoolArray) -> Teams:
    if is_shared.all():
        return teams
    is_kept = teams.usable.copy()
    is_kept[teams.usable] = is_shared
    table, rule = views.of_targets(teams.table, is_kept), teams.rule
    return Teams.checked(table, rule.n, rule.fails, "mixed" if teams.is_mixed else "random")


def _undefined_notes(a: float, b: float) -> Iterator[str]:
    if math.isnan(a) or math.isnan(b):
        yield undefined("n_eff is undefined for a table with no errors, or no right answers.")
    elif math.isnan(a - b):
        yield undefined(
            "Neither table has a team that is all wrong, so the difference has no value; compare "
            "joint_failure."
        )


def _pairing_notes(n_used: int, n_dropped: int, has_same_targets: bool) -> Iterator[str]:
    if not has_same_targets:
        yield unreliable(
            "The tables share clusters but no target, so the difference may lie in the targets "
            "and not in the readers."
        )
    if n_dropped:
        message = f"Left out: {counted(n_dropped, 'target')} that only one table can score."
        yield unreliable(message) if n_dropped > n_used / 10 else message


def _difference(a: Sums, b: Sums) -> Sums:
    """a - b over the same clusters. Either side may be all wrong, all right, or split."""
    width = a.totals.shape[1]
    is_sparse = sparse.issparse(a.totals) or sparse.issparse(b.totals)
    totals = (
        sparse.hstack([sparse.csr_array(a.totals), b.totals], format="csr")
        if is_sparse
        else np.hstack([a.totals, b.totals])
    )

    def evaluate(sums: FloatArray) -> FloatArray:
        return a.evaluate(sums[:, :width]) - b.evaluate(sums[:, width:])

    (extreme_a, _), (split_a, _) = a.priors
    (extreme_b, _), (split_b, _) = b.priors
    extremes = np.array([[*x, *y] for x in extreme_a for y in extreme_b])
    splits = np.block([[split_a, 0 * split_b], [0 * split_a, split_b]])
    return Sums(totals, evaluate, ((extremes, 0.25), (splits, 0.5)))


def _paired_design_effect(a: Teams, b: Teams) -> float:
    """That of the difference in error rates, which pairing frees of most that clusters share."""
    in_b = _targets(b).get_indexer(_targets(a))
    return design_effect(a.clusters.codes, a.per_target[0] - b.per_target[0][in_b])


def _with_defaults(statistic: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(statistic).parameters
    defaults = {name: parameters[name].default for name in _TEAM_OPTIONS if name in parameters}
    if unknown := [name for name in options if name not in defaults]:
        raise InputError(
            f"{statistic.__name__} has no option {unknown[0]!r} to compare; it has "
            f"{listing(defaults)}."
        )
    return {"fails": "all", **defaults, **options}


def _teams(table: ErrorTable, options: dict[str, Any]) -> Teams:
    return Teams.checked(table, options["n"], options["fails"], options["team"])


def _side(teams: Teams, baseline: str, clusters: pd.Index, size: float | None) -> Sums:
    """One table's sums, with a row for each of these clusters in order."""
    sums = teams.sums(baseline, size)
    return replace(sums, totals=sums.totals[teams.clusters.labels.get_indexer(clusters)])


def _check_same_clusters(a: ErrorTable, b: ErrorTable) -> None:
    if views.has_clusters(a) != views.has_clusters(b):
        raise InputError("Only one of the tables has clusters. Give both the same cluster=.")
    if not views.has_clusters(a):
        return
    targets, clusters_a, clusters_b = views.targets(a).labels, views.clusters(a), views.clusters(b)
    in_b = views.targets(b).labels.get_indexer(targets)
    as_b = clusters_b.labels.get_indexer(clusters_a.labels)
    moved = (in_b >= 0) & (as_b[clusters_a.codes] != clusters_b.codes[in_b])
    if moved.any():
        raise InputError(
            f"Target {listing(targets[moved], 1)} is in different clusters in the two tables. "
            "Give both the same cluster=."
        )
