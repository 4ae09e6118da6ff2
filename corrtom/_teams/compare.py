"""The difference of one statistic between two tables, paired on their targets or independent."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, undefined, unreliable
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, Seed
from corrtom._core.wording import (
    Show,
    counted,
    estimate_text,
    facts_text,
    listing,
    number,
    paragraph,
    percent,
    sample_text,
)
from corrtom._intervals.resampling import (
    Intervals,
    Resampling,
    design_effect,
    effective_clusters,
    intervals,
)
from corrtom._intervals.sums import Sums
from corrtom._intervals.verdicts import margin_verdict
from corrtom._labelling.notes import table_notes
from corrtom._readers.accuracy import accuracy
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams.n_eff import joint_failure, n_eff
from corrtom._teams.team_sums import JOINT, N_EFF, Teams

_STATISTICS: dict[Callable[..., Any], int] = {n_eff: N_EFF, joint_failure: JOINT, accuracy: JOINT}
_TEAM_OPTIONS = ("n", "fails", "team", "baseline")
_UNPAIRED = "A difference is the readers' only if both tables drew their targets in the same way."


class Comparison(Result):
    """The result of `compare`."""

    _glance = """
        estimate conf_low conf_high estimate_a estimate_b term n_targets n_clusters n_dropped
        n_dropped_targets method confidence_level n_resamples margin verdict paired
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
    margin: float
    # Of a, against b: "better", "no worse", "worse" or "undecided".
    verdict: str
    paired: bool
    _standard_error: float
    # Whether paired tables share only clusters, so that a difference may lie in their targets.
    _is_confounded: bool

    @property
    def _show(self) -> Show:
        return number if self.term == "n_eff" else percent

    def _meaning(self) -> str:
        if self.verdict == "no worse":
            text = f"Table a is as good as b in {self.term}, to within {self._show(self.margin)}."
            return Conclusion("compare.no_worse", text)
        return self._order()

    def _order(self) -> str:
        if not (self.conf_low > 0 or self.conf_high < 0):
            return f"These data do not show which table has the higher {self.term}."
        higher = f"Table {'a' if self.conf_low > 0 else 'b'} has the higher {self.term}"
        if self._is_confounded:
            return f"{higher}, but on other targets: that may be the whole reason."
        return Conclusion("compare.higher", f"{higher}.")

    def _text(self) -> list[str]:
        facts = {
            "a": self._show(self.estimate_a),
            "b": self._show(self.estimate_b),
            "a - b": estimate_text(self, self._show),
        }
        if self.margin:
            facts["verdict on a"] = f"{self.verdict}, at a margin of {self._show(self.margin)}"
        if self._is_confounded:
            facts["paired on"] = counted(self.n_clusters, "shared cluster")
        else:
            name = "shared targets" if self.paired else "targets in all"
            facts[name] = sample_text(self.n_targets, self.n_clusters)
        title = f"{'Paired' if self.paired else 'Unpaired'} comparison of {self.term}"
        sentences = [self._meaning()]
        if self.verdict == "no worse":
            sentences.append(self._order())
        if not self.paired:
            sentences.append(_UNPAIRED)
        return [title, facts_text(facts), paragraph(" ".join(sentences))]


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
    margin: float = 0.0,
    paired: bool = True,
    **options: Any,
) -> Comparison:
    """`statistic` of table a less that of table b, on the targets that both can score.

    Targets are matched by label. Tables that share clusters but no target are paired on the
    clusters, with a warning.

    Parameters
    ----------
    errors_a, errors_b
        ErrorTables, or anything that `as_errors` takes. Their labelled targets are compared.
    statistic, options
        `n_eff` or `joint_failure`, and its arguments; or `accuracy`, of all readers together.
    options_b
        Overrides them for table b, to set one kind of team against another.
    margin
        How far a may be behind b and still be "no worse", in the statistic's units: 0.02 is two
        points of accuracy. A higher `accuracy` or `n_eff` is better, and a lower `joint_failure`.
    paired
        False for two independent experiments, each with its own sample of targets. Labels are then
        not matched, and `n_targets` and `n_clusters` count both tables'.

    Returns
    -------
    Comparison
        `estimate` is `estimate_a` less `estimate_b`. `n_dropped` counts the clusters, and
        `n_dropped_targets` the targets, that one table could score and that were left out.
        `verdict` is "better", "no worse", "worse" (by more than the margin) or "undecided".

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
            "statistic must be ct.n_eff, ct.joint_failure or ct.accuracy. For any other difference, "
            "write it as a function of one frame and use cluster_bootstrap."
        )
    allowed = checks.finite_number("margin", margin, 0, math.inf if statistic is n_eff else 1)
    tables = as_errors(errors_a), as_errors(errors_b)
    chosen = [_with_defaults(statistic, o) for o in (options, {**options, **(options_b or {})})]
    teams = a, b = _teams(tables[0], chosen[0]), _teams(tables[1], chosen[1])
    is_confounded, size = False, None
    if paired:
        _check_same_clusters(*tables)
        is_confounded = not _targets(a).isin(_targets(b)).any()
        a, b = _on_common_ground(a, b, _clusters if is_confounded else _targets)
        size = None if is_confounded else _paired_design_effect(a, b)
    side_a, side_b = (
        _side(team, statistic, option["baseline"], size)
        for team, option in zip((a, b), chosen, strict=True)
    )
    value_a, value_b = float(side_a.estimates()[0]), float(side_b.estimates()[0])
    limits = (_paired_limits if paired else _unpaired_limits)(a, b, side_a, side_b, settings)
    fields = limits.fields()
    if value_a == value_b == math.inf:
        fields |= {"conf_low": -math.inf, "conf_high": math.inf}
    low, high = fields["conf_low"], fields["conf_high"]
    advantage = (-high, -low) if statistic is joint_failure else (low, high)
    n_clusters = len(_clusters(teams[0]).append(_clusters(teams[1])).unique())
    n_dropped_targets = sum(team.n_targets for team in teams) - a.n_targets - b.n_targets
    return Comparison(
        **fields,
        estimate_a=value_a,
        estimate_b=value_b,
        term=statistic.__name__,
        n_targets=a.n_targets + (0 if paired else b.n_targets),
        n_clusters=len(a.clusters) + (0 if paired else len(b.clusters)),
        n_dropped=n_clusters - len(a.clusters) if paired else 0,
        n_dropped_targets=n_dropped_targets,
        method=method,
        **settings.fields(),
        margin=allowed,
        verdict="undecided" if is_confounded else margin_verdict(*advantage, allowed),
        paired=bool(paired),
        notes=(
            *limits.notes,
            *_undefined_notes(value_a, value_b),
            *_pairing_notes(a.n_targets, n_dropped_targets, is_confounded),
            *(note for table in tables for note in table_notes(table)),
        ),
        _standard_error=limits.standard_error(0),
        _is_confounded=is_confounded,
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
            f"{listing(a.clusters.labels, 3)} and b has {listing(b.clusters.labels, 3)}. For two "
            "independent experiments, pass paired=False."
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


def _pairing_notes(n_used: int, n_dropped: int, is_confounded: bool) -> Iterator[str]:
    if is_confounded:
        yield unreliable(
            "The tables share clusters but no target, so the difference may lie in the targets "
            "and not in the readers."
        )
    if n_dropped:
        message = f"Left out: {counted(n_dropped, 'target')} that only one table can score."
        yield unreliable(message) if n_dropped > n_used / 10 else message


def _paired_limits(
    a: Teams, b: Teams, side_a: Sums, side_b: Sums, settings: Resampling
) -> Intervals:
    totals_b = side_b.totals[b.clusters.labels.get_indexer(a.clusters.labels)]
    return intervals(_difference(side_a, replace(side_b, totals=totals_b), paired=True), settings)


def _unpaired_limits(
    a: Teams, b: Teams, side_a: Sums, side_b: Sums, settings: Resampling
) -> Intervals:
    """The table with fewer clusters sets the degrees of freedom."""
    sizes = [np.bincount(teams.clusters.codes).astype(float) for teams in (a, b)]
    fewest = min(sizes, key=effective_clusters)
    return intervals(_difference(side_a, side_b, paired=False), settings, labels=fewest)


def _difference(a: Sums, b: Sums, *, paired: bool) -> Sums:
    """a - b, if paired over the same clusters. Either side may be all wrong, all right, or split."""
    width, sides = a.totals.shape[1], [sparse.csr_array(x.totals) for x in (a, b)]
    totals = (sparse.hstack if paired else sparse.block_diag)(sides, format="csr")
    if not (sparse.issparse(a.totals) or sparse.issparse(b.totals)):
        # Rounded, or the order in which a cluster's rows were added would change the draws.
        totals = totals.toarray().round(12)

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
            f"{listing(defaults) or 'none'}."
        )
    # An error rate is the failure of a team of one.
    return {"n": 1, "fails": "all", "team": "random", "baseline": "pooled", **defaults, **options}


def _teams(table: ErrorTable, options: dict[str, Any]) -> Teams:
    return Teams.checked(table, options["n"], options["fails"], options["team"])


def _side(teams: Teams, statistic: Callable[..., Any], baseline: str, size: float | None) -> Sums:
    sums = teams.sums(baseline, size).only(_STATISTICS[statistic])
    return replace(sums, evaluate=lambda t: 1 - sums.evaluate(t)) if statistic is accuracy else sums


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
