"""Means over all targets from the labels of a few (prediction-powered inference).

A target's value depends on its truth. The vote model predicts the value for every target, and each
labelled one adds its residual, times the number of targets that it stands for. The mean of these
corrected values is unbiased however poor the model.
"""

import math
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import unreliable
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import counted, number, percent, sample_text
from corrtom._intervals.shares import Rows
from corrtom._labelling.strata import Bands, selection_gap, table_votes, target_agreement
from corrtom._tables import views
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable
from corrtom._votes.truth_model import Predictions, predict_truths

# Ask for enough labels that a mistake too rare to be met with would move an error rate by under this.
_WANTED_PRECISION = 0.02
_FEWEST_WANTED = 10
# Below this share of the targets, those with no label like them get a note but no warning.
_MATERIAL_SHARE = 0.05
# Labelled targets with this many times more answers than the rest, or fewer, are another kind.
_UNLIKE_ANSWERS = 1.5


def uses_unlabelled(table: ErrorTable, unlabelled: str) -> bool:
    """Check the option, and say whether it has anything to act on."""
    is_wanted = checks.one_of("unlabelled", unlabelled, ("ignore", "use")) == "use"
    return is_wanted and table.n_unlabelled > 0


@once_per_table
def predicted_truths(table: ErrorTable) -> Predictions:
    """The folds are fixed, so that every statistic of a table can share one fit."""
    views.targets(table)  # refuses a table with no truth
    return predict_truths(table_votes(table), np.random.default_rng(0))


def weights_by_source(bands: Bands, target: IntArray, source: IntArray, share: Any) -> FloatArray:
    """The weights of answers, scaled so that each source's labelled ones stand for all its own.

    `share` is how much of its target's weight an answer carries.
    """
    weights = bands.weights[target]
    wanted = np.bincount(source, share * ~bands.is_unknown[target])
    found = np.bincount(source, share * weights)
    return weights * (wanted / np.where(found > 0, found, 1))[source]


def unseen_size(residuals: Rows, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """By share: the other targets that a surprise would stand for, and the effective clusters.

    Residuals that go together within clusters make a surprise larger, by their design effect.
    """
    cells, (weight, size) = residuals.merged(weights, np.ones(len(weights)))
    with np.errstate(divide="ignore", invalid="ignore"):
        # Near the largest weight, unless that band is a small part of the whole.
        heavy = np.nan_to_num(residuals.total(weights**3) / residuals.total(weights**2))
        mean = residuals.total(residuals.value) / residuals.total()
        together = cells.total((cells.value - size * mean[cells.share]) ** 2)
        apart = residuals.total((residuals.value - mean[residuals.share]) ** 2)
        average = np.nan_to_num(residuals.total() / cells.total(), nan=1)
        effect = np.where(apart > 1e-12, np.clip(together / apart, 1, average), average)
        n_clusters = np.nan_to_num(cells.total(weight) ** 2 / cells.total(weight**2))
    return np.maximum(heavy - 1, 1) * effect, n_clusters


def labels_text(n_labelled: int, n_unlabelled: int, n_clusters: int) -> str:
    text = sample_text(n_labelled + n_unlabelled, n_clusters)
    return f"{text}, of which {n_labelled:,} are labelled" if n_unlabelled else text


def correction_notes(
    table: ErrorTable, bands: Bands, is_used: BoolArray | None = None
) -> tuple[str, ...]:
    """What the labels could not correct, and what they did."""
    n_answers = target_agreement(table).n_answers
    n_answers = n_answers if is_used is None else n_answers[is_used]
    notes = (*_unknown_notes(bands), *_unlike_notes(n_answers, bands))
    if selection_gap(table) is None:
        return notes
    selective = Conclusion(
        "labels.selective",
        "Readers agree more, or less, on the labelled targets than on the rest. This is corrected "
        "for, provided that among targets of like agreement the labels were placed at random.",
    )
    return (selective, *notes)


def _unknown_notes(bands: Bands) -> tuple[str, ...]:
    unanimous = bands.is_unknown & (bands.top_share == 1)
    disputed = bands.is_unknown & ~unanimous
    notes = []
    if unanimous.any():
        notes.append(_unknown_note(unanimous, "on which the readers are unanimous"))
    if disputed.any():
        shares = bands.top_share[disputed]
        span = dict.fromkeys([percent(shares.min()), percent(shares.max())])
        kind = f"whose commonest answer has {' to '.join(span)} of the votes"
        notes.append(_unknown_note(disputed, kind))
    return tuple(notes)


def _unknown_note(is_unknown: BoolArray, kind: str) -> str:
    count, share = int(is_unknown.sum()), float(is_unknown.mean())
    # The rule of three: k labels without a mistake leave a rate of up to 3 / k.
    wanted = min(count, max(math.ceil(3 * share / _WANTED_PRECISION), _FEWEST_WANTED))
    message = (
        f"No label covers the {counted(count, 'target')} ({percent(share)} of all) {kind}. The "
        f"estimate guesses at their truths, and the interval allows for any. Label {wanted:,} of "
        "them, chosen at random."
    )
    return unreliable(message) if share >= _MATERIAL_SHARE else message


def _unlike_notes(n_answers: IntArray, bands: Bands) -> tuple[str, ...]:
    """Gold questions, which every reader is given, say little of targets that a few answered."""
    rest = ~bands.is_labelled & ~bands.is_unknown
    if rest.mean() < _MATERIAL_SHARE:
        return ()
    logs = np.log(np.maximum(n_answers, 1))
    labelled = np.average(logs, weights=bands.weights)
    others = logs[rest].mean()
    noise = 3 * logs.std() / math.sqrt(bands.n_labels.sum())
    if abs(labelled - others) < max(math.log(_UNLIKE_ANSWERS), noise):
        return ()
    return (
        unreliable(
            f"A labelled target typically has {number(math.exp(labelled))} answers and an "
            f"unlabelled one {number(math.exp(others))}, so the first may not stand for the second. "
            "Label some of the others, chosen at random, or pass unlabelled='ignore'."
        ),
    )
