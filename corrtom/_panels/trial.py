"""Every option on trial: the advice is the simplest or cheapest that is about as good as any."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.types import FloatArray
from corrtom._core.wording import percent, quoted
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import widened
from corrtom._intervals.resampling import Intervals, Resampling
from corrtom._labelling.corrected_intervals import rate_intervals
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes
from corrtom._panels.advice_result import Advice
from corrtom._panels.fit_vote import fitted_vote
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.held_out import Contestants, Losses, refit_margin
from corrtom._panels.options import KINDS, Everyone, Option, Shortlist
from corrtom._panels.recall import no_recalls, recalls
from corrtom._panels.roster import Roster, checked_prices
from corrtom._panels.vote_job import N_FOLDS, Job
from corrtom._panels.vote_rivals import Contest
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes

# An option is as good as the best if it is within one standard error of their difference, and within
# this much. It is calibrated: on a few hundred labels a whole standard error gives too much away.
MARGIN = 0.003
_MOST_BARGAINS = 4


@dataclass(frozen=True)
class Trial:
    """Every option's losses, from the simplest option."""

    estimator: Estimator
    roster: Roster | None
    options: list[Option]
    # Found only by looking at prices, from the cheapest.
    bargains: list[Option]
    prices: FloatArray | None
    vote: FittedVote | None
    # What the worst mistake costs.
    unit: float
    notes: tuple[str, ...]
    _settings: Resampling
    _seed: int
    margin: float = MARGIN

    @classmethod
    def of(
        cls,
        table: ErrorTable,
        size: int,
        prices: Mapping[Any, float] | None,
        costs: Any,
        settings: Resampling,
    ) -> "Trial":
        """For truths that are labels. `size` is that of the best few."""
        try:
            vote, fitted = fitted_vote(Job.of(table, None, settings), None, costs)
            notes = vote.notes
        except UnsupportedTable as error:
            if costs is not None or not views.scale(table).has_errors:
                raise
            vote, fitted, notes = None, None, (str(error),) * views.has_labels(table)
        roster = None
        if views.scale(table).has_errors and views.sources(table) is not None:
            roster = Roster.of(table, "The advice", most_seats=size)
        owner = fitted or roster
        estimator = Estimator.of(table) if owner is None else owner.estimator
        options, shortlist = _options(estimator, roster, fitted, size, settings)
        options = [x for x in options if x.kind != "constant" or _is_a_rule(x, table.n_targets)]
        options.sort(key=lambda option: KINDS.index(option.kind))
        price = None if prices is None or roster is None else checked_prices(roster, prices)
        bargains = [] if price is None or shortlist is None else shortlist.best_by_price(price)
        unit = fitted.unit if fitted else 1.0
        seed = int(settings.rng.integers(2**63))
        return cls(estimator, roster, options, bargains, price, vote, unit, notes, settings, seed)

    @property
    def settings(self) -> Resampling:
        """The same draws for every interval, so that prices change none."""
        return replace(self._settings, rng=np.random.default_rng(self._seed))

    def advice(self) -> tuple[Advice, Option]:
        options, rows = self.options, self._rows(self.options)
        chosen = self._chosen(rows)
        if self.prices is not None:
            options, rows = self._with_bargains(rows, rows.price[chosen])
            chosen = self._chosen(rows)
        option = options[chosen]
        differences, n_unpriced = [option.losses - x.losses for x in options], len(self.options)
        parts = filter(None, [differences[:n_unpriced], differences[n_unpriced:]])
        gaps = np.hstack(list(map(self._gaps, parts)))
        rows[["difference", "difference_low", "difference_high"]] = self.unit * gaps.T
        rows["cost"] = self.unit * rows.loss if option.cost is not None else np.nan
        notes = (*self.notes, *self._gap_notes(option), *self._limits.notes)
        advice = Advice.of(
            rows.drop(columns=["loss", "is_as_good", "beats_constant"]),
            chosen,
            confidence_level=self.settings.confidence_level,
            n_labelled=self.estimator.table.n_targets,
            all_wrong=self._all_wrong(option),
            labels=self._recalls(option),
            notes=(*notes, *estimator_notes(self.estimator)),
        )
        return advice, option

    def _recalls(self, option: Option) -> pd.DataFrame:
        if self.vote is None or self.vote.labels.empty:
            return no_recalls()
        if option.kind == "fitted":
            return self.vote.labels
        common = table_votes(self.estimator.table).labels.get_indexer(self.vote.labels.truth)
        plain = next((x for x in self.options if x.kind == "plain"), self.options[1])
        return recalls(self.estimator, common, option.error[0], plain.error[0], self.settings)

    def _all_wrong(self, option: Option) -> float:
        if self.roster is None or option.kind in ("constant", "single"):
            return math.nan
        if option.kind in ("plain", "fitted"):
            return float(self.estimator.mean(np.equal(*self.estimator.counts)))
        if not (option.readers and views.has_named_readers(self.estimator.table)):
            return math.nan
        errors = [self.roster.errors(int(member)) for member in np.flatnonzero(option.asked)]
        return float(self.estimator.mean(np.nanprod(errors, axis=0)))

    def _gap_notes(self, option: Option) -> Iterator[str]:
        """Of the advised reader, or else the best: its error here is not that among its answers."""
        single = next((x for x in [option, *self.options] if x.kind == "single"), None)
        if single is None or not single.readers or self.roster is None:
            return
        n_present = self.roster.n_present(np.flatnonzero(single.asked))
        if share := float(np.mean(n_present == 0)):
            yield (
                f"The {percent(share)} of targets that {quoted(single.readers[0])} did not answer "
                "count as its mistakes here."
            )

    def _chosen(self, rows: pd.DataFrame) -> int:
        """Nothing is preferred to a constant unless it is clearly better."""
        if not rows.beats_constant.any():
            return 0
        rows = rows[rows.beats_constant]
        # All that a cascade gains over its vote is in price.
        if self.prices is None and (rows.kind != "cascade").any():
            rows = rows[rows.kind != "cascade"]
        rows = rows[rows.is_as_good | (rows.loss == rows.loss.min())]
        return int(rows.index[0] if self.prices is None else rows.price.round(9).idxmin())

    def _with_bargains(self, rows: pd.DataFrame, price: float) -> tuple[list[Option], pd.DataFrame]:
        """Those under this price that err less than any cheaper one. One may be a lucky find, so
        it is as good as the best only if every dearer one is."""
        assert self.prices is not None
        found = [x for x in self.bargains if x.asked @ self.prices < price - 1e-9]
        if not found:
            return self.options, rows
        more = self._rows(found)
        more["is_as_good"] = more.is_as_good[::-1].cummin()
        is_lowest = more.loss < more.loss.cummin().shift(fill_value=np.inf)
        is_first = more.is_as_good.cumsum() == 1
        more = more[(is_lowest | is_first) & ~more.rule.isin(rows.rule)]
        more = more[more.is_as_good.cumsum() <= 1]
        spaced = np.linspace(0, len(more) - 1, min(len(more), _MOST_BARGAINS))
        more = more.iloc[spaced.round().astype(int)]
        options = [*self.options, *(found[place] for place in more.index)]
        return options, pd.concat([rows, more], ignore_index=True)

    def _rows(self, options: list[Option]) -> pd.DataFrame:
        """Limits span an option's own errors, which flatter it, and those of each fold's choice."""
        limits = self._limits if options is self.options else self._errors(options)
        (own, held_out), low, high = (
            x.reshape(-1, 2).T.copy() for x in (limits.estimate, limits.low, limits.high)
        )
        margins = np.array([self._choice_margin(option) for option in options])
        low[1], high[1] = np.clip(widened(held_out, low[1], high[1], margins), 0, 1)
        losses = np.array([option.losses[1] for option in options]).T
        loss = self.estimator.mean(losses)
        lowest = self._lowest.losses[1]
        gaps = rate_intervals(self.estimator, losses - lowest[:, None], self.settings, -1.0)
        columns = {
            "rule": [x.rule for x in options],
            "readers": [x.readers for x in options],
            "estimate": held_out,
            "conf_low": low.min(axis=0),
            "conf_high": high.max(axis=0),
            "price": [np.nan if self.prices is None else x.asked @ self.prices for x in options],
            "kind": [x.kind for x in options],
            "in_sample": own,
            "answers": [x.asked.sum() for x in options],
            "loss": loss.round(12),
            "is_as_good": gaps.estimate <= np.fmin(gaps.standard_errors(), self.margin) + 1e-12,
            "beats_constant": self._beats_constant(options),
        }
        rows = pd.DataFrame(columns)
        if self.vote is not None:
            names = ["estimate", "conf_low", "conf_high"]
            figures = [getattr(self.vote, name) for name in names]
            rows.loc[rows.kind == "fitted", [*names, "in_sample"]] = [*figures, figures[0]]
        rows["conf_high"] = np.minimum(
            rows.conf_high + self._optimism * (rows.kind != "constant"), 1
        )
        return rows

    def _choice_margin(self, option: Option) -> float:
        own, held_out = option.error
        instability = max(float(self.estimator.mean((own - held_out) ** 2)), 0)
        return refit_margin(self.estimator, Losses(held_out, instability), self.settings.tail)

    def _beats_constant(self, options: list[Option]) -> Any:
        constant = self.options[0]
        if constant.kind != "constant":
            return True
        return self._gaps([option.losses - constant.losses[0] for option in options])[2] < 0

    def _gaps(self, differences: list[FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Held out, with limits that span the named rules' own difference too."""
        found = rate_intervals(self.estimator, np.vstack(differences).T, self.settings, -1.0)
        low, high = found.low.reshape(-1, 2).min(axis=1), found.high.reshape(-1, 2).max(axis=1)
        return found.estimate[1::2], low, high

    def _errors(self, options: list[Option]) -> Intervals:
        errors = np.vstack([option.error for option in options]).T
        return rate_intervals(self.estimator, errors, self.settings)

    @cached_property
    def _limits(self) -> Intervals:
        return self._errors(self.options)

    @cached_property
    def _optimism(self) -> float:
        """How much better a resample's best option looks there than here. Any may be advised."""
        if (replicates := self._limits.replicates) is None:
            return 0.0
        errors = replicates[:, 1::2]
        luck, best = errors.mean(axis=0) - errors, errors.round(12).argmin(axis=1)
        return max(float(np.nan_to_num(luck[np.arange(len(luck)), best].mean())), 0)

    @cached_property
    def _lowest(self) -> Option:
        return min(self.options, key=lambda x: self.estimator.mean(x.losses[1]).round(12))


def _is_a_rule(constant: Option, n_labelled: int) -> bool:
    """One target's own truth, among open-ended answers, is none."""
    return constant.cost is not None or int(np.sum(constant.error[0, :n_labelled] == 0)) > 1


def _options(
    estimator: Estimator,
    roster: Roster | None,
    fitted: Contestants | None,
    size: int,
    settings: Resampling,
) -> tuple[list[Option], Shortlist | None]:
    everyone = Everyone(estimator, roster)
    if fitted is not None:
        fold, options = fitted.held_out.fold, list(everyone.of_vote(fitted.held_out, fitted.rivals))
    else:
        is_labelled = np.arange(estimator.n_targets) < estimator.table.n_targets
        fold = folds(estimator.named_clusters, N_FOLDS, settings.rng, is_labelled)
        contest = Contest(estimator, None, fold, settings.rng)
        rivals = contest.best_reader(roster, np.ones(len(roster), bool)) if roster else []
        if views.has_labels(estimator.table):
            rivals.append(contest.constant())
        options = [*map(everyone.of_rival, rivals), everyone.plain()]
    if views.scale(estimator.table).has_errors and estimator.counts.total.max() == 1:
        # A vote of one answer is that answer.
        (plain,) = (option for option in options if option.kind == "plain")
        options = [option for option in options if option is not plain]
        has_single = any(option.kind == "single" for option in options)
        return [*options, *([] if has_single else everyone.at_random(size, plain))], None
    # A search goes by right and wrong, so it cannot serve costs or scores without a cutoff.
    if options[0].cost is not None or (fitted is not None and roster is None):
        return options, None
    plain = next(option for option in options if option.kind == "plain")
    if roster is None or not any(option.kind == "single" for option in options):
        return [*options, *everyone.at_random(size, plain)], None
    shortlist = Shortlist(roster, fold)
    if shortlist.n_seats >= size:
        is_everyone = size >= estimator.counts.total.max() and size == len(roster)
        options += [x for x in shortlist.best_few(size) if x.kind != "vote" or not is_everyone]
    return options, shortlist if shortlist.n_seats else None
