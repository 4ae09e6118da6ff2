"""Joint failure by team size."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError
from corrtom._core.hashing import examples
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import interval_column, paragraph, percent, table_text
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._teams import outlook
from corrtom._teams.extrapolation import curve_of_all_targets, depth_follows_outcomes
from corrtom._teams.failure_by_size import Curve, Kinds, failures, resampled_curve
from corrtom._teams.team_estimates import CorrectedTeams, team_estimates
from corrtom._teams.team_sums import INDEPENDENT, JOINT, Teams
from corrtom._votes.plurality import vote_failures
from corrtom._votes.rules import Rule
from corrtom._votes.tally import table_tally

MAX_EXTRAPOLATED = 10_000
_LONGEST_DEFAULT_CURVE = 100
_DEFAULT_REACH = 10


class RedundancyCurve(Result):
    """The result of `redundancy_curve`."""

    _glance = """
        fails team baseline method confidence_level n_resamples extrapolate unlabelled n_unlabelled
    """

    curve: pd.DataFrame
    fails: int | str
    team: str
    baseline: str
    method: str
    confidence_level: float
    n_resamples: int
    extrapolate: bool
    unlabelled: str
    n_unlabelled: int
    # What the extrapolated rows rest on; empty if there are none.
    _assumptions: str
    # Whether a target's number of answers depends on how they went.
    _is_selective: bool

    def _tidy(self) -> pd.DataFrame:
        return self.curve

    def _shown(self) -> pd.DataFrame:
        rows = self.curve[_is_shown(self.curve)]
        return pd.DataFrame(
            {
                "team size": outlook.marked(rows.n, rows.extrapolated),
                "fails": rows.estimate.map(percent),
                **interval_column(rows, self.confidence_level),
                "if independent": rows.independent.map(percent),
                "targets": rows.n_targets.map("{:,}".format),
            }
        )

    def _meaning(self) -> str:
        last = self.curve.iloc[-1]
        text = self._outlook() if last.extrapolated else self._course()
        is_clear = last.n > 1 and last.conf_low > last.independent and not self._is_selective
        if self.fails == "all" and is_clear:
            text += " These readers fail together clearly more often than that."
            return Conclusion("redundancy_curve.worse_than_independent", text + self._caveat())
        return text + self._caveat()

    def _course(self) -> str:
        first, last = self.curve.iloc[0], self.curve.iloc[-1]
        return (
            f"From a team of {first.n:,} to a team of {last.n:,}, failure goes from "
            f"{percent(first.estimate)} to {percent(last.estimate)}; independent readers would "
            f"reach {percent(last.independent)}."
        )

    def _outlook(self) -> str:
        last, seen = self.curve.iloc[-1], self.curve[~self.curve.extrapolated]
        text = ""
        if len(seen):
            text = f"A team of {seen.n.iloc[-1]:,} fails on {percent(seen.estimate.iloc[-1])} of targets. "
        text += outlook.likely_and_possible(f"The failure rate of a team of {last.n:,}", last)
        return f"{text} Independent readers would reach {percent(last.independent)}."

    def _caveat(self) -> str:
        sentences = [self._assumptions]
        if self.fails == "vote":
            sentences.append("That is if their wrong answers agreed as often as they do here.")
        if self.curve.n_targets.iloc[-1] < 0.99 * self.curve.n_targets.iloc[0]:
            sentences.append(
                "Larger teams are scored on fewer targets, those with enough answers, and these "
                "may be easier or harder than the rest."
            )
        if self._is_selective and not self.extrapolate:
            sentences.append(
                "How many answers a target has goes with how they went, which biases the curve if "
                "more were sought after seeing the first."
            )
        return "".join(f" {sentence}" for sentence in sentences if sentence)

    def _text(self) -> list[str]:
        title = f"Redundancy curve: failure by team size (fails={self.fails!r})"
        return [title, table_text(self._shown()), paragraph(self._meaning())]


class _Rows(NamedTuple):
    curve: Curve
    independent: FloatArray
    n_targets: IntArray
    notes: tuple[str, ...]
    n_unlabelled: int = 0


def redundancy_curve(
    errors: Any,
    *,
    fails: int | str = "all",
    max_n: int | None = None,
    team: str = "random",
    baseline: str = "pooled",
    method: str = "bayes",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    extrapolate: bool = False,
    unlabelled: str = "ignore",
) -> RedundancyCurve:
    """`joint_failure` for each team size, beside that of independent readers.

    Parameters
    ----------
    max_n
        The largest size. By default it is the largest, up to 100, for which half the targets have
        enough answers; with `extrapolate`, ten times that. A vote among three or more labels costs
        the cube of its size, so lower it on a large table.
    extrapolate
        Score every size on all the targets, and go past the answers that they have, to 10,000.
        There the interval holds for any law of difficulty, if further answers are drawn as these
        were. It needs the default `team`, `baseline`, `method` and `unlabelled`, and any `fails`
        but "vote". Without it, a size is scored on the targets that have enough answers.

    The other arguments are those of `joint_failure`.

    Returns
    -------
    RedundancyCurve
        `tidy` gives n, estimate, conf_low, conf_high, independent, n_targets and extrapolated,
        which is True where some target has fewer than n answers.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Proposition 3 and Theorem 2.

    Examples
    --------
    >>> import corrtom as ct
    >>> five = ct.from_counts([0] * 600 + [1] * 200 + [2] * 80 + [3] * 40 + [4] * 30 + [5] * 50, 5)
    >>> curve = ct.tidy(ct.redundancy_curve(five, max_n=50, extrapolate=True, rng=0))
    >>> curve.loc[[4, 49], ["n", "estimate", "conf_low", "conf_high"]].round(2)
         n  estimate  conf_low  conf_high
    4    5      0.05      0.04       0.06
    49  50      0.02      0.00       0.06

    Five answers are all wrong on 5% of targets. Fifty may do no better, or may never all be wrong.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng, method)
    checks.one_of("baseline", baseline, ("pooled", "readers"))
    table = as_errors(errors)
    sizes = _sizes(table, fails, max_n, team, extrapolate)
    estimator, kinds = Estimator.of(table, unlabelled), Kinds.of_table(table)
    if extrapolate:
        _check_extrapolable(
            fails, team, baseline, method, unlabelled == "use" and table.n_unlabelled > 0
        )
        estimator, rows = Estimator(table), _of_all_targets(kinds, fails, sizes, settings)
    elif (team, baseline, method) != ("random", "pooled", "bayes"):
        rows = _size_by_size(table, fails, sizes, settings, team, baseline, unlabelled)
    elif estimator.labelling is None:
        rows = _with_shared_weights(table, kinds, fails, sizes, settings)
    else:
        rows = _corrected(estimator, fails, sizes, settings)
    is_extrapolated = (sizes > kinds.total.min()) & bool(extrapolate)
    assumptions = outlook.assumptions(table, [kinds], pools_models=len(table.models) > 1)
    columns = {
        "n": sizes,
        **rows.curve.columns(),
        "independent": rows.independent,
        "n_targets": rows.n_targets,
        "extrapolated": is_extrapolated,
    }
    return RedundancyCurve(
        curve=pd.DataFrame(columns),
        fails=fails,
        team=team,
        baseline=baseline,
        method=method,
        **settings.fields(),
        extrapolate=bool(extrapolate),
        unlabelled=unlabelled,
        n_unlabelled=rows.n_unlabelled,
        notes=(*rows.notes, *estimator_notes(estimator)),
        _assumptions=assumptions if is_extrapolated.any() else "",
        _is_selective=depth_follows_outcomes(kinds),
    )


def _sizes(table: ErrorTable, fails: Any, max_n: Any, team: str, extrapolate: bool) -> IntArray:
    smallest = 1 if isinstance(fails, str) else checks.whole_number("fails", fails, 1)
    Rule.checked(smallest, fails, may_vote=True)
    available = Teams.checked(table, 1, "all", team).available
    if max_n is None:
        usual = min(int(np.sort(available)[len(available) // 2]), _LONGEST_DEFAULT_CURVE)
        max_n = max(smallest, _DEFAULT_REACH * usual if extrapolate else usual)
    largest = checks.whole_number(
        "max_n", max_n, smallest, MAX_EXTRAPOLATED if extrapolate else np.inf
    )
    if not extrapolate:
        _check_enough_answers(table, largest, team)
    return np.arange(smallest, largest + 1)


def _check_enough_answers(table: ErrorTable, n: int, team: str) -> None:
    try:
        Teams.checked(table, n, "all", team)
    except InputError as error:
        remedy = " For teams larger than the sample, pass extrapolate=True."
        raise type(error)(f"{error}{remedy if team == 'random' else ''}") from None


def _check_extrapolable(
    fails: int | str, team: str, baseline: str, method: str, uses_unlabelled: bool
) -> None:
    refusals = {
        "fails='vote': a larger vote turns on how wrong answers split, which is not modelled. "
        "fails='majority' is the same with two labels, and errs at least as often with more": (
            fails == "vote"
        ),
        "team='mixed': the table says nothing of models that it lacks. pass_at_k extrapolates "
        "each model's own samples": team == "mixed",
        "baseline='readers': readers not yet seen have no rates of their own": baseline != "pooled",
        f"method={method!r}: beyond the sample there is one method": method != "bayes",
        "unlabelled='use': only labelled targets can be extrapolated": uses_unlabelled,
    }
    for reason, applies in refusals.items():
        if applies:
            raise InputError(f"extrapolate=True cannot be combined with {reason}.")


def _of_all_targets(kinds: Kinds, fails: int | str, sizes: IntArray, settings: Resampling) -> _Rows:
    curve, notes = curve_of_all_targets(kinds, fails, sizes, settings)
    independent = np.array([Rule(int(n), fails).independent(kinds.error_rate()) for n in sizes])
    return _Rows(curve, independent, np.full(len(sizes), len(kinds.kind)), notes)


def _with_shared_weights(
    table: ErrorTable, kinds: Kinds, fails: int | str, sizes: IntArray, settings: Resampling
) -> _Rows:
    if fails == "vote":
        kinds, failure, rules = _votes(table, sizes)
    else:
        failure = failures(kinds, fails, sizes)
        rules = [Rule(n, fails) for n in sizes.tolist()]
    curve, notes = resampled_curve(kinds, failure, rules, settings)
    independent = np.array([rule.independent(kinds.error_rate(rule.n)) for rule in rules])
    return _Rows(curve, independent, kinds.n_targets @ (kinds.total[:, None] >= sizes), notes)


def _votes(table: ErrorTable, sizes: IntArray) -> tuple[Kinds, FloatArray, list[Rule]]:
    scatter = Teams.checked(table, 1, "vote", "random").rule.scatter
    failure = np.nan_to_num(
        vote_failures(table_tally(table), Estimator(table).row, sizes), copy=False
    )
    # Targets whose votes fail alike at every size have the same weighted sum.
    kinds = Kinds.of_table(table, detail=np.round(failure @ np.sqrt(sizes), 12))
    return kinds, failure[kinds.examples], [Rule(int(n), "vote", scatter) for n in sizes]


def _corrected(
    estimator: Estimator, fails: int | str, sizes: IntArray, settings: Resampling
) -> _Rows:
    table = estimator.table
    teams = CorrectedTeams(Teams.checked(table, int(sizes[0]), fails, "random"), estimator)
    wrong, total = estimator.counts
    is_usable = total[:, None] >= sizes
    if fails == "vote":
        failure = vote_failures(table_tally(table), estimator.row, sizes)
    else:
        kinds = Kinds.of(wrong, total, estimator.target)
        failure = np.where(is_usable, failures(kinds, fails, sizes)[kinds.kind], np.nan)
    limits = rate_intervals(estimator, failure, settings)
    # Sizes that are scored on the same targets share an error rate.
    alike = pd.factorize(is_usable.sum(axis=0))[0]
    rates = estimator.rate(
        np.where(is_usable[:, examples(alike)], (wrong / total)[:, None], np.nan)
    )
    rules = [replace(teams.rule, n=n) for n in sizes.tolist()]
    independent = np.array(
        [rule.independent(x) for rule, x in zip(rules, rates[alike], strict=True)]
    )
    n_unlabelled = int(np.count_nonzero(teams.usable[table.n_targets :]))
    curve = Curve(limits.estimate, limits.low, limits.high)
    return _Rows(
        curve, independent, is_usable[: table.n_targets].sum(axis=0), limits.notes, n_unlabelled
    )


def _size_by_size(
    table: ErrorTable,
    fails: int | str,
    sizes: IntArray,
    settings: Resampling,
    team: str,
    baseline: str,
    unlabelled: str,
) -> _Rows:
    rows, n_targets, n_unlabelled = [], [], 0
    notes: list[str] = []
    for n in progress(sizes.tolist(), "Team sizes"):
        teams = Teams.checked(table, n, fails, team)
        found = team_estimates(teams, settings, (JOINT,), baseline=baseline, unlabelled=unlabelled)
        rows.append([*found.limits.fields().values(), found.values[INDEPENDENT]])
        n_targets.append(teams.n_targets)
        notes += found.notes
        n_unlabelled = max(n_unlabelled, found.n_unlabelled)
    *curve, independent = np.transpose(rows)
    return _Rows(Curve(*curve), independent, np.array(n_targets), tuple(notes), n_unlabelled)


def _is_shown(curve: pd.DataFrame) -> pd.Series:
    """Small sizes, round ones, the last, and the last before extrapolation."""
    n, seen = curve.n, curve.n[~curve.extrapolated]
    is_round = n.isin([200, 500, 1000, 2000, 5000]) | (n <= 100) & (n % 10 == 0)
    if len(seen) < len(n):
        is_round &= (n <= 20) | (n % 50 == 0)
    return (n <= 6) | is_round | n.isin([n.min(), n.max(), seen.max()])
