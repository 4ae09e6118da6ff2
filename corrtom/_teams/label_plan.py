"""How many random labels would give n_eff to a stated precision, judged from the answers alone.

That turns on how often teams are all wrong, which only labels can show. So the truths are guessed
at, with a margin, and the n_eff that a guess implies never leaves this file.
"""

import math

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray
from corrtom._tables.table import ErrorTable
from corrtom._votes.rules import Rule
from corrtom._votes.tally import OTHER, Tally, table_tally

# A label's chance of being true goes as a power of its chance of being the next answer. At 1 the
# truth is like one more reader; at 3 it sides with the majority. The margins are calibrated.
_MARGINS = {1: 3.0, 3: 2.0}
_FEWEST = 100


def labels_for_n_eff(
    table: ErrorTable, n: int = 3, precision: float = 0.25, confidence_level: float = 0.95
) -> int | None:
    """Labels for an interval that reaches about `precision` to either side, or less.

    It may exceed the table's targets. It is too few for a small panel that is almost never all
    wrong. None if no target has a team of n, or readers never differ, which leaves no clue.
    """
    tally = table_tally(table)
    usable = tally.n_asked >= n
    if n < 2 or not tally.disagreement[usable].any():
        return None
    # In a smaller panel, a truth that sides with the majority would leave no team all wrong.
    powers = (1, 3) if np.median(tally.n_answers[usable]) >= 2 * n - 1 else (1,)
    variance = max(_MARGINS[power] * _variance(tally, n, power) for power in powers)
    z = special.ndtri((1 + confidence_level) / 2)
    return _rounded_up(max(variance * (z / precision) ** 2, _FEWEST))


def _variance(tally: Tally, n: int, power: float) -> float:
    """That of n_eff from one label, by the delta method."""
    rows = tally.n_asked[tally.target] >= n
    total, n_right = tally.n_asked[tally.target[rows]], tally.n_votes[rows]
    chance = _guessed_truths(tally, power)[rows]
    chance /= chance.sum()
    error, failure = 1 - n_right / total, Rule(n, "all").among(total - n_right, total)
    error_rate, joint = chance @ error, chance @ failure
    n_eff = math.log(joint) / math.log(error_rate)
    influence = ((failure / joint - 1) - n_eff * (error / error_rate - 1)) / math.log(error_rate)
    return float(chance @ influence**2)


def _guessed_truths(tally: Tally, power: float) -> FloatArray:
    """By row. The next answer is predicted by the Dirichlet law with the table's agreement."""
    shares = tally.label_shares
    observed = tally.disagreement[tally.n_answers > 1].mean()
    alpha = np.clip(1 - observed / (1 - shares @ shares), 0.02, 0.999)
    prior = shares * (1 - alpha) / alpha
    odds = (tally.n_votes + prior[tally.label]) ** power
    rest = np.sum(prior**power) - tally.sum_by_target(prior[tally.label] ** power)
    odds[tally.label == OTHER] = np.maximum(rest, 0)
    return odds / np.maximum(tally.sum_by_target(odds), 1e-300)[tally.target]


def _rounded_up(count: float) -> int:
    unit = 10 ** (math.floor(math.log10(count)) - 1)
    return int(math.ceil(count / unit) * unit)
