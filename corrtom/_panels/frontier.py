"""The cheapest way to each error rate: a single reader, a vote or a cascade."""

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    estimate_text,
    facts_text,
    label_text,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
    spans,
    table_text,
)
from corrtom._intervals.resampling import Resampling
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.halves import Halves
from corrtom._panels.priced_rules import Option, PricedRules, Scorer, failures_of
from corrtom._panels.roster import Roster, checked_prices
from corrtom._panels.team_selection import LARGEST_TEAM
from corrtom._tables import views
from corrtom._tables.long import as_errors

# A dearer rule is listed if it gains this many standard errors of the rate. Less is mostly luck.
_LEAST_GAIN = 0.25
# How much more than the best single reader a cheaper rule may err, and be called nearly as good.
NEARLY_AS_GOOD = 0.01

_ONLY_ERRORS = (
    "The table has only right and wrong, so wrong answers are taken to agree. With more than two "
    "labels, votes and cascades err less than is shown, and cascades cost more."
)


class Frontier(Result):
    """The result of `frontier`; `estimate` is the held-out error of the recommended `rule`."""

    _glance = """
        estimate conf_low conf_high rule price in_sample advice single single_price max_n n_candidates
        n_rules n_targets n_dropped n_clusters confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    rule: str
    price: float
    # Its error on the targets that chose it, which flatters it.
    in_sample: float
    # Beside the best single reader, the rule is "better", or "cheaper" and nearly as good. If no
    # rule clearly is, this is "undecided" and the rule is the best at that reader's price.
    advice: str
    rules: pd.DataFrame
    # The best single reader at any price.
    single: Any
    single_price: float
    max_n: int
    n_candidates: int
    n_rules: int
    n_targets: int
    # Labelled targets that some candidate did not answer, or answered too few times.
    n_dropped: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    _noun: str
    _gap_high: float

    def _tidy(self) -> pd.DataFrame:
        return self.rules

    def _shown(self) -> pd.DataFrame:
        rows = self.rules
        columns = {
            "rule": rows.rule,
            "price": rows.price.map(number),
            "wrong here": rows.in_sample.map(percent),
            "expect": rows.estimate.map(percent),
            "interval": spans(rows.conf_low, rows.conf_high),
        }
        return pd.DataFrame(columns)

    def _meaning(self) -> str:
        single = (
            f"the best single {self._noun} ({quoted(self.single)}, at {number(self.single_price)})"
        )
        figures = (
            f"costs {number(self.price)} a target and is wrong on {percent(self.in_sample)} of "
            f"those that chose it; on new ones expect {estimate_text(self, percent)}"
        )
        if self.advice == "better":
            reason = f"the cheapest rule that clearly errs less than {single}"
            return Conclusion("frontier.better", f"Use {self.rule}: {reason}. It {figures}.")
        if self.advice == "cheaper":
            reason = f"it errs at most {number(100 * self._gap_high)} points more than {single}"
            return Conclusion(
                "frontier.cheaper", f"To save, use {self.rule}: {reason}. It {figures}."
            )
        return (
            f"These data do not show that any rule is better than {single}, or as good for less; "
            f"more labelled targets might. Meanwhile {self.rule} {figures}."
        )

    def _text(self) -> list[str]:
        facts = {
            "rules tried": f"{self.n_rules:,}",
            "targets": sample_text(self.n_targets, self.n_clusters, self.n_dropped),
        }
        return [
            f"The cheapest way to each error rate, from {self.n_candidates:,} {self._noun}s",
            table_text(self._shown()),
            facts_text(facts),
            paragraph(self._meaning()),
        ]


def frontier(
    errors: Any,
    *,
    prices: Mapping[Any, float],
    max_n: int = 5,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Frontier:
    """The cheapest way to each error rate, among single readers, votes and cascades.

    A vote takes the commonest answer. A cascade asks two, and if they differ takes the answer of a
    third. Each row is the best rule at its price on the labelled targets that all answered. Its
    error is held out: that of choosing the best at that price on half the clusters, and scoring it
    on the others, wherever its own members answered.

    Parameters
    ----------
    errors
        Named readers; or models' samples or counts, and then a model may be asked more than once.
    prices
        The price of one answer from each reader or model. A reader may be priced by its model.
    max_n
        The most answers that a rule may ask for on one target.

    Returns
    -------
    Frontier
        `tidy` has a row for each rule, cheapest first: its mean `price`, held-out `estimate` and
        interval, `kind`, `team`, `in_sample` error, and the share `escalated` to a cascade's
        third. `rule` and `advice` are the recommendation.
        `n_dropped` counts labelled targets that some candidate did not answer, or answered too few times.

    Examples
    --------
    >>> import corrtom as ct
    >>> turn = [i % 10 for i in range(1000)]
    >>> rows = [[t < 2, t in (2, 3), t == 9] for t in turn]
    >>> result = ct.frontier(rows, prices={0: 1, 1: 1, 2: 10}, rng=0)
    >>> result.rule, result.price, result.estimate
    ('0 and 1, then 2 if they differ', 6.0, 0.0)

    The two cheap readers differ on 40% of targets, and the dear one is right on all of those.
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    max_n = checks.whole_number("max_n", max_n, 1, LARGEST_TEAM)
    roster = Roster.of(table, "frontier", most_seats=max_n)
    halves = Halves.of(roster, "frontier", settings.rng)
    price = checked_prices(roster, prices)[roster.order]
    scorer = Scorer.of(halves.candidates, price, max_n, halves.starts)
    sizes, notes = scorer.sizes()
    if len(sizes) > 1 and not views.has_labels(table):
        notes += (_ONLY_ERRORS,)
    options = PricedRules.of(scorer, sizes, halves.seen)
    singles = options.place_of(halves.best_single())
    rules, interval_notes = _rows(scorer, options, singles, halves, settings)
    single = singles[0]
    advice, chosen = _recommended(rules, options.price[single])
    losses = _failures(halves, options, chosen.place)
    notes += (*halves.notes(), *roster.gap_notes(losses, chosen.in_sample, "That rule"))
    return Frontier(
        estimate=float(chosen.estimate),
        conf_low=float(chosen.conf_low),
        conf_high=float(chosen.conf_high),
        price=float(chosen.price),
        in_sample=float(chosen.in_sample),
        rule=chosen.rule,
        advice=advice,
        rules=rules.drop(columns=["gap_high", "place"]),
        single=roster.names(roster.order[options.option(single).team])[0],
        single_price=float(options.price[single]),
        max_n=max_n,
        n_candidates=len(roster),
        n_rules=len(options.price),
        **halves.fields(),
        **settings.fields(),
        notes=(*notes, *interval_notes, *estimator_notes(roster.estimator)),
        _noun=roster.noun,
        _gap_high=float(chosen.gap_high),
    )


def _rows(
    scorer: Scorer, options: PricedRules, singles: IntArray, halves: Halves, settings: Resampling
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """With `gap_high`, the upper limit of each rule's error less the best single reader's."""
    failures = cache(partial(_failures, halves, options))
    best = options.best_by_price()
    listed, scored_as = _listed(options.held_out_errors(best), scorer.votes.candidates.n_targets)
    budgets, positions = np.unique([listed, scored_as], return_inverse=True)
    own, worst = positions.reshape(2, -1)
    held_out = np.array([halves.held_out(choices, failures) for choices in best[budgets]])
    limits = halves.intervals(held_out, np.zeros(len(held_out), dtype=bool), settings)
    gaps = held_out[worst] - halves.held_out(singles, failures)
    places = best[listed, 0]
    in_sample = halves.roster.estimator.rate(np.array(list(map(failures, places))).T)
    rows = pd.DataFrame(
        [_described(options.option(place), scorer, halves.roster) for place in places]
    )
    rows.insert(3, "in_sample", in_sample)
    columns = {
        "rule": rows.pop("rule"),
        "price": options.price[places],
        "estimate": limits.estimate[worst],
        "conf_low": np.minimum(limits.low[own], limits.low[worst]),
        "conf_high": limits.high[worst],
        **rows,
        "place": places,
        "gap_high": halves.intervals(gaps, np.ones(len(gaps), dtype=bool), settings).high,
    }
    return pd.DataFrame(columns), limits.notes


def _listed(n_errors: FloatArray, n_targets: int) -> tuple[list[int], list[int]]:
    """The budgets worth a row, and for each the budget whose held-out errors it is given.

    A budget is here because some rule at that price did well, perhaps by luck in both halves. So it
    is given the worst result of any budget at least as large. The last, no limit, has no row.
    """
    worst = [row + int(n_errors[row:].argmax()) for row in range(len(n_errors) - 1)]
    listed = [0]
    for row, count in enumerate(n_errors[worst]):
        last = n_errors[worst[listed[-1]]]
        if count < last - _LEAST_GAIN * math.sqrt(max(0, last * (1 - last / n_targets))) - 1e-3:
            listed.append(row)
    return listed, [worst[row] for row in listed]


def _failures(halves: Halves, options: PricedRules, place: int) -> FloatArray:
    kind, team = options.option(place)
    return halves.losses(team, partial(failures_of, kind))


def _described(option: Option, scorer: Scorer, roster: Roster) -> dict[str, Any]:
    kind, members = option.kind, roster.order[option.team]
    n_asked_first = 2 if kind == "cascade" else len(members)
    team = roster.names([*sorted(members[:n_asked_first]), *members[n_asked_first:]])
    names = list(map(label_text, team))
    rule = f"a vote of {', '.join(names)}" if kind == "vote" else f"{names[0]} alone"
    if kind == "cascade":
        rule = "{} and {}, then {} if they differ".format(*names)
    escalated = scorer.escalated(option.team[:2]) if kind == "cascade" else math.nan
    return {"rule": rule, "kind": kind, "team": team, "escalated": escalated}


def _recommended(rules: pd.DataFrame, single_price: float) -> tuple[str, pd.Series]:
    better = rules[(rules.gap_high < 0) & (rules.kind != "single")]
    cheaper = rules[(rules.gap_high < NEARLY_AS_GOOD) & (rules.price < single_price)]
    for advice, rows in ("better", better), ("cheaper", cheaper):
        if len(rows):
            return advice, rows.iloc[0]
    return "undecided", rules[rules.price.astype(np.float32) <= np.float32(single_price)].iloc[-1]
