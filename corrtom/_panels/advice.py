"""One piece of advice for any table that has truths."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.wording import number, quoted
from corrtom._intervals.resampling import Resampling
from corrtom._panels.advice_result import Advice
from corrtom._panels.fit_vote import fitted_vote
from corrtom._panels.fitted_vote import FittedVote, beats_constant
from corrtom._panels.group_errors import group_errors
from corrtom._panels.held_out import BEST, CONSTANT
from corrtom._panels.options import Option
from corrtom._panels.trial import Trial
from corrtom._panels.vote_job import Job, has_numeric_truth
from corrtom._tables import views
from corrtom._tables.columns import find_column
from corrtom._tables.label_design import target_groups
from corrtom._tables.labels import combine
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import table_votes


class Advised(NamedTuple):
    advice: Advice
    # The vote of everyone, where the table allows one.
    vote: FittedVote | None
    # The losses behind the advice, unless the truth is a score.
    trial: Trial | None = None
    option: Option | None = None

    def by_group(self, by: list[Any]) -> pd.DataFrame | None:
        """None unless the columns group whole targets."""
        if self.trial is None or self.option is None:
            return None
        table = self.trial.estimator.table
        names = [find_column(views.column_names(table), name, "by") for name in by]
        if not set(names) <= {*views.extra_columns(table), "cluster", "target"}:
            return None
        try:
            groups = combine([target_groups(table, name) for name in names])
        except InputError:
            return None
        return group_errors(self.trial, self.option, groups)


def advised(
    table: ErrorTable,
    size: int,
    prices: Mapping[Any, float] | None,
    costs: Any,
    settings: Resampling,
) -> Advised:
    """`size` is that of the best few."""
    if views.scale(table).is_numeric and has_numeric_truth(table_votes(table)):
        vote = fitted_vote(Job.of(table, None, settings), None, costs)[0]
        return Advised(_score_advice(vote), vote)
    trial = Trial.of(table, size, prices, costs, settings)
    advice, option = trial.advice()
    return Advised(advice, trial.vote, trial, option)


def _score_advice(vote: FittedVote) -> Advice:
    """For a numeric truth. An option is as good as the best if it errs under 1% more."""
    everyone, rows = tuple(vote.weights.reader), []
    for rival in vote.rivals[::-1].itertuples():
        kind, rule, readers = "plain", "the plain mean of the scores", everyone
        if rival.rule == CONSTANT:
            kind, rule, readers = "constant", f"always answering {number(rival.label)}", ()
        if rival.rule == BEST:
            kind, rule, readers = (
                "single",
                f"{quoted(rival.reader)} alone, rescaled",
                (rival.reader,),
            )
        figures = rival.held_out, rival.conf_low, rival.conf_high
        rows.append((rule, readers, *figures, np.nan, kind, rival.estimate))
    figures = vote.estimate, vote.conf_low, vote.conf_high
    rows.append(("a fitted score", everyone, *figures, np.nan, "fitted", vote.estimate))
    names = ["rule", "readers", "estimate", "conf_low", "conf_high", "price", "kind", "in_sample"]
    options = pd.DataFrame(rows, columns=names).assign(answers=np.nan, cost=np.nan)
    errors = options.estimate[1:]
    chosen = int((errors <= 1.01 * errors.min()).idxmax()) if beats_constant(vote) else 0
    # Only the fitted score's differences have intervals.
    gaps = vote.rivals[::-1].reset_index(drop=True).filter(regex="^difference")
    options = options.join(gaps if options.kind[chosen] == "fitted" else np.nan * gaps)
    fields = {"confidence_level": vote.confidence_level, "n_labelled": vote.n_targets}
    return Advice.of(options, chosen, **fields, is_score=True, notes=(*vote.notes, *vote._assumed))
