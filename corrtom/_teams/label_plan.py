"""How many random labels would give n_eff to a stated precision, judged from the answers alone.

That turns on how often teams are all wrong, which only labels can show. So the truths are guessed
at, with a margin, and the n_eff that a guess implies never leaves this file.
"""

import math

import numpy as np
from scipy import special

from corrtom._core.types import FloatArray, IntArray
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes
from corrtom._votes.answer_counts import AnswerCounts
from corrtom._votes.rules import Rule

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
    answers = AnswerCounts.of(Votes.of(table, "Planning labels"))
    usable = np.flatnonzero(answers.n_asked >= n)
    answers = AnswerCounts(answers.counts[usable], answers.n_asked[usable])
    if n < 2 or not answers.disagreement.any():
        return None
    # In a smaller panel, a truth that sides with the majority would leave no team all wrong.
    powers = (1, 3) if np.median(answers.n_answers) >= 2 * n - 1 else (1,)
    variance = max(_MARGINS[power] * _variance(answers, n, power) for power in powers)
    z = special.ndtri((1 + confidence_level) / 2)
    return _rounded_up(max(variance * (z / precision) ** 2, _FEWEST))


def _variance(answers: AnswerCounts, n: int, power: float) -> float:
    """That of n_eff from one label, by the delta method."""
    target, n_right, chance = _guessed_truths(answers, power)
    total = answers.n_asked[target]
    error, failure = 1 - n_right / total, Rule(n, "all").among(total - n_right, total)
    error_rate, joint = chance @ error, chance @ failure
    n_eff = math.log(joint) / math.log(error_rate)
    influence = ((failure / joint - 1) - n_eff * (error / error_rate - 1)) / math.log(error_rate)
    return float(chance @ influence**2)


def _guessed_truths(answers: AnswerCounts, power: float) -> tuple[IntArray, IntArray, FloatArray]:
    """A row for each label given to a target, and one for the rest: its count, and its chance.

    The next answer is predicted by the Dirichlet law that has the table's level of agreement.
    """
    shares, given = answers.label_shares, answers.counts.tocoo()
    by_chance = 1 - shares @ shares
    observed = answers.disagreement[answers.n_answers > 1].mean()
    alpha = np.clip(1 - observed / by_chance, 0.02, 0.999)
    prior = shares * (1 - alpha) / alpha
    n_targets = len(answers.n_asked)
    rest = np.sum(prior**power) - np.bincount(given.row, prior[given.col] ** power, n_targets)
    target = np.append(given.row, np.arange(n_targets))
    odds = np.append((given.data + prior[given.col]) ** power, np.maximum(rest, 0))
    n_right = np.append(given.data, np.zeros(n_targets)).astype(np.int64)
    return target, n_right, odds / np.bincount(target, odds)[target] / n_targets


def _rounded_up(count: float) -> int:
    unit = 10 ** (math.floor(math.log10(count)) - 1)
    return int(math.ceil(count / unit) * unit)
