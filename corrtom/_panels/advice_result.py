"""The report's advice, as a result."""

import math
from dataclasses import field
from typing import Any

import pandas as pd

from corrtom._core.results import Result
from corrtom._panels.recall import no_recalls


class Advice(Result):
    """`estimate` is the held-out error of the advised `rule`, which is a row of `options`."""

    _glance = "estimate conf_low conf_high rule"

    rule: str
    readers: tuple[Any, ...]
    estimate: float
    conf_low: float
    conf_high: float
    # rule, readers, estimate, conf_low, conf_high, price, kind, in_sample, answers, cost; and the
    # advised rule's loss less each one's, as difference, difference_low and difference_high.
    options: pd.DataFrame
    kind: str
    confidence_level: float
    n_labelled: int
    # Whether errors are root mean squares, and not rates.
    is_score: bool = False
    # The share of targets on which every one of its readers is wrong.
    all_wrong: float = math.nan
    # As `FittedVote.labels`, for the advised rule.
    labels: pd.DataFrame = field(default_factory=no_recalls)

    @classmethod
    def of(cls, options: pd.DataFrame, chosen: int, **fields: Any) -> "Advice":
        own = options.loc[chosen, ["rule", "readers", "estimate", "conf_low", "conf_high", "kind"]]
        return cls(**own, options=options, **fields)
