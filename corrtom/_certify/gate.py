"""The Blind-Spot Gate: a module's benefit from its error statistics and injected errors."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrtom._certify.assumption import Direction, OwnEpisodes, assumption_text, overturning_cost
from corrtom._certify.expansion import DroppedOrders, Expansion, Sets, products
from corrtom._certify.gains import Extremes, checked_worst, two_sample_intervals, unseen_text
from corrtom._certify.module_errors import ModuleErrors
from corrtom._certify.replays import as_replays
from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import unreliable
from corrtom._core.progress import clock
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    label_text,
    number,
    paragraph,
    percent,
    table_text,
    with_interval,
)
from corrtom._intervals.resampling import Intervals, Resampling
from corrtom._intervals.sums import Sums, Unseen
from corrtom._intervals.verdicts import MEANINGS, Decision, verdict_of

_SHOWN_TERMS = 4
# Beyond these, a term is rounding error.
_DIGITS = 12
_ORDERS = {1: "single beliefs", 2: "pairs", 3: "triples"}


class Gate(Decision):
    """The result of `gate`."""

    _glance = """
        estimate conf_low conf_high verdict confidence_level n_resamples paper_rule load checked
        checked_low checked_high order lam design n_episodes n_targets own own_low own_high n_shared
        overturning_cost worst
    """

    paper_rule: bool
    load: float
    # The estimate with the measured residuals of the dropped orders put back, and its widest limits.
    checked: float
    checked_low: float
    checked_high: float
    order: int
    lam: float
    design: str
    n_episodes: int
    n_targets: int
    terms: pd.DataFrame
    # The benefit with each error on its own episode, where the replays share enough of them.
    own: float
    own_low: float
    own_high: float
    n_shared: int
    # How many times the cost of injected errors the module's must have for acting to break even.
    overturning_cost: float
    # NaN if it was not given.
    worst: float
    _mean_gain: float

    def _tidy(self) -> pd.DataFrame:
        return self.terms

    def _costliest(self) -> pd.DataFrame:
        costly = self.terms[self.terms.estimate.round(_DIGITS) < 0].sort_values(
            ["order", "estimate"]
        )
        rows = costly.groupby("order").head(_SHOWN_TERMS)
        return pd.DataFrame(
            {
                "costliest terms": rows.term.map(label_text),
                "wrong": rows.rate.map(percent),
                "if independent": rows.independent.map(percent),
                "effect": rows.effect,
                "cost": -rows.estimate,
            }
        )

    def _meanings(self) -> list[str]:
        if self.verdict == "act":
            unseen = unseen_text(self.worst, self.n_episodes, self.n_episodes, self._mean_gain)
            return [Conclusion("gate.act", MEANINGS["act"]), unseen, assumption_text(self.checked)]
        if self.verdict == "defer":
            return [Conclusion("gate.defer", MEANINGS["defer"]), assumption_text(self.checked)]
        return [
            "These replays do not settle whether acting helps. If the module can be run on the "
            "simulator's episodes, certify can, with far fewer plays."
        ]

    def _benefits(self) -> dict[str, str]:
        """The estimates, with the one to believe first."""
        level = self.confidence_level
        checked = with_interval(self.checked, self.checked_low, self.checked_high, level)
        own = with_interval(self.own, self.own_low, self.own_high, level)
        scale = {"": "0 is not acting, 1 is acting without error"}
        if self.checked < self.own_low or self.checked > self.own_high:
            facts = {"benefit": f"{own}, each error on its own episode", **scale}
            facts["at random"] = f"{checked}, errors on any episode"
        else:
            unknown = "unknown: no pattern as large as the module's was replayed"
            facts = {"benefit": unknown if math.isnan(self.checked) else checked, **scale}
            if not math.isnan(self.own):
                facts["check"] = f"{own}, each error on its own episode"
        return facts | {f"order {self.order}": f"{estimate_text(self)}, dropping higher orders"}

    def _text(self) -> list[str]:
        by_order = self.terms[self.terms.order > 0].groupby("order").estimate.sum().round(_DIGITS)
        parts = [f"{number(total)} from {_ORDERS[order]}" for order, total in by_order.items()]
        facts = {
            "verdict": self.verdict,
            **self._benefits(),
            "made of": ", ".join(["1", *parts]),
            "module": f"{counted(self.n_targets, 'episode')}, {number(self.load)} errors in each",
            "replays": f"{counted(self.n_episodes, 'episode')}, design {self.design!r}; "
            f"{self.n_shared:,} numbered like the module's",
        }
        title = f"Blind-Spot Gate, order {self.order}"
        blocks = [title if self.lam == 1 else f"{title}, lam {self.lam:g}", facts_text(facts)]
        if len(costliest := self._costliest()):
            blocks.append(table_text(costliest))
        return [*blocks, paragraph(" ".join(self._meanings()))]


def gate(
    errors: Any,
    replays: Any,
    *,
    lam: float = 1.0,
    order: int = 2,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
    worst: float | None = None,
) -> Gate:
    """Whether to act on a module that cannot be run on the simulator's episodes; else see `certify`.

    estimate = 1 + sum q_u c_u + sum (q_u q_v + lam Delta_uv) I_uv, with the module's error rates q
    and covariances Delta, and the replays' costs c and interactions I. It assumes that the module's
    errors cost what errors placed at random do.

    Parameters
    ----------
    errors
        A complete table whose targets are episodes and whose readers are the beliefs, matched by
        name; or an array with a column per belief, in order. A frame with the columns target,
        reader, answer and truth may give each belief its own truth.
    replays
        From `inject`, `as_replays` or `read_replays`.
    lam
        The weight of measured dependence: 0 takes the errors to be independent.
    order
        1 keeps single beliefs only; 3 adds whichever triples were replayed.
    worst
        The lowest score that an episode could have. Without it, the verdict assumes that no
        disaster is far worse than those in the replays.

    Returns
    -------
    Gate
        `estimate`, and `paper_rule`: whether it is above zero. `checked` puts the dropped orders
        back, and `own` prices each error on its own episode, where the replays have that. The
        `verdict` is "act" or "defer" only if the interval is clear of zero, those two bear it out,
        and no imbalance of misses and false alarms could overturn it. Answers with more than two
        values get no verdict, since replays do not say which they played. `tidy` gives each term.

    References
    ----------
    Beaumaster and Schrater (2026), section 6.5.

    Examples
    --------
    >>> import corrtom as ct
    >>> errors, replays = map(ct.datasets.load_example, ["hanabi", "hanabi-replays"])
    >>> ct.gate(errors, replays, rng=0).verdict
    'act'
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    weight, played = checks.finite_number("lam", lam), as_replays(replays)
    bound = checked_worst(worst)
    extremes = Extremes.of(*played._plays(), bound)
    with clock("Weighing the replays"):
        expansion = Expansion.of(played, checks.whole_number("order", order, 1, 3))
        module = ModuleErrors.checked(errors, played.beliefs)
        dropped = DroppedOrders.of(expansion, *module.distinct())
        rates = _rates(module, expansion.sets, dropped)
        effects = _effects(expansion, dropped, extremes.unseen(played._stakes, module.n_clusters))
        limits = two_sample_intervals(
            rates, effects, lambda q, c: _benefits(q, c, expansion.sets, weight), settings
        )
    checked = _checked(limits, dropped, played._stakes.mean())
    own = OwnEpisodes.of(module, expansion, dropped, extremes, settings)
    verdict = verdict_of(limits.low[0], limits.high[0])
    direction = Direction.of(module, played.beliefs, settings.tail)
    objection = module.value_objection(played._values_are_guessed) or _objection(
        verdict, checked, own, direction
    )
    return Gate(
        **limits.fields(),
        verdict="undecided" if objection else verdict,
        paper_rule=bool(limits.estimate[0] > 0),
        load=module.load,
        checked=checked.estimate,
        checked_low=checked.low,
        checked_high=checked.high,
        order=order,
        lam=weight,
        design=played.design,
        n_episodes=played.n_episodes,
        n_targets=len(module.wrong),
        terms=_terms(expansion, rates.estimates(), effects.estimates(), limits),
        own=own.estimate,
        own_low=own.low,
        own_high=own.high,
        n_shared=own.n_shared,
        overturning_cost=overturning_cost(checked.estimate),
        worst=math.nan if bound is None else bound,
        **settings.fields(),
        _mean_gain=checked.estimate * float(played._stakes.mean()),
        notes=(*module.notes, *limits.notes, *([unreliable(objection)] if objection else [])),
    )


class _Checked(NamedTuple):
    estimate: float
    low: float
    high: float


def _rates(module: ModuleErrors, sets: Sets, dropped: DroppedOrders) -> Sums:
    """Half an episode with no error, and half with every error, stand for those not seen."""
    patterns, which = module.distinct()
    features = sparse.hstack([products(patterns, sets), dropped.membership], format="csr")
    shape = module.n_clusters, len(patterns)
    # Counting each cluster's patterns first spares a row of features for every episode.
    counts = sparse.csr_array((np.ones(len(which)), (module.clusters, which)), shape)
    columns = {"n": np.bincount(module.clusters), "count": counts @ features}
    unseen = Unseen(module.design_effect, count=features[[0, -1]].toarray())
    return Sums.by_cluster(None, columns, lambda t: [t.count / t.n[:, None]], unseen)


def _effects(expansion: Expansion, dropped: DroppedOrders, unseen: list[Unseen]) -> Sums:
    """As shares of the stake: each term, each class of dropped orders, and the unseen loss."""
    stakes = expansion.replays._stakes
    losses = np.hstack([expansion.terms, dropped.residuals])
    columns = {"stake": stakes, "loss": losses, "excess": np.zeros(len(stakes))}
    return Sums.by_cluster(
        None, columns, lambda t: [t.loss / t.stake[:, None], t.excess / t.stake], *unseen
    )


def _benefits(rates: FloatArray, effects: FloatArray, sets: Sets, lam: float) -> FloatArray:
    """The paper's estimate, the same with the dropped orders, and then each term."""
    start, effects = 1 + effects[:, -1], effects[:, :-1]
    independent = _independent(rates, sets)
    dependence = rates[:, : len(sets)] - independent
    terms = (independent + lam * dependence) * effects[:, : len(sets)]
    return np.column_stack(
        [start + terms.sum(axis=1), start + (rates * effects).sum(axis=1), terms]
    )


def _independent(rates: FloatArray, sets: Sets) -> FloatArray:
    """The single beliefs' rates come first, so a set's beliefs index them."""
    padded = np.array([[*s, -1, -1][:3] for s in sets]).T
    singles = np.column_stack([rates[:, : padded.max() + 1], np.ones(len(rates))])
    return singles[:, padded[0]] * singles[:, padded[1]] * singles[:, padded[2]]


def _checked(limits: Intervals, dropped: DroppedOrders, stake: float) -> _Checked:
    if dropped.is_blind:
        return _Checked(math.nan, math.nan, math.nan)
    down, up = np.array(dropped.reach) / stake
    low, high = limits.low[1], limits.high[1]
    if down:
        low = min(low, limits.low[0] + down)
    if up:
        high = max(high, limits.high[0] + up)
    return _Checked(float(limits.estimate[1]), float(low), float(high))


def _objection(
    verdict: str, checked: _Checked, own: OwnEpisodes, direction: Direction
) -> str | None:
    """The reason, if any, to withhold the verdict of the paper's interval."""
    remedy = "Use replay_gate, which plays the module's own patterns, or certify."
    if verdict == "undecided":
        return None
    if math.isnan(checked.estimate):
        cause = "The module makes three or more errors at once, and no such pattern was replayed."
        return f"{cause} {remedy}"
    if verdict_of(checked.low, checked.high) != verdict:
        cause = "The interval is clear of zero, but what the estimate drops could change its sign."
        return f"{cause} {remedy}"
    if own.withholds(verdict, checked.estimate):
        return _own_objection(own, checked.estimate)
    return direction.objection(checked.low, checked.high)


def _own_objection(own: OwnEpisodes, benefit: float) -> str:
    remedy = "Use certify, which plays each error on its own episode."
    if own.excludes(benefit):
        return Conclusion(
            "gate.errors_follow_episode",
            "The module's errors do not cost what errors placed at random do: on their own episodes "
            f"the benefit is {number(own.estimate)}, not {number(benefit)}. {remedy}",
        )
    return (
        "The interval is clear of zero, but not when each error is priced on its own episode, so the "
        f"verdict would rest on an assumption that these replays cannot confirm. {remedy}"
    )


def _terms(
    expansion: Expansion, rates: FloatArray, effects: FloatArray, limits: Intervals
) -> pd.DataFrame:
    sets, beliefs = expansion.sets, expansion.replays.beliefs
    return pd.DataFrame(
        {
            "term": ["informed", *(" & ".join(beliefs[p] for p in s) for s in sets)],
            "order": [0, *map(len, sets)],
            "rate": [1, *rates[: len(sets)]],
            "independent": [1, *_independent(rates[None], sets)[0]],
            "effect": [1, *effects[: len(sets)]],
            "estimate": [1, *limits.estimate[2:]],
            "conf_low": [1, *limits.low[2:]],
            "conf_high": [1, *limits.high[2:]],
        }
    )
