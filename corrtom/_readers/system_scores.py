"""What a leaderboard of systems averages, and its prediction from the readers' answers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corrtom._core.exceptions import InputError, UnsupportedTable
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._readers.system_means import Layout
from corrtom._tables import views
from corrtom._tables.labels import answer_label
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.score_model import predict_scores

MEAN = "mean"


class Scores(NamedTuple):
    term: str
    # By labelled target, from 0 at `lowest` to 1 at `lowest + width`.
    truth: FloatArray
    # By answer, and NaN for a blank: what the raw figure averages, and what predicts the truth.
    answer: FloatArray
    predictor: FloatArray
    lowest: float = 0.0
    width: float = 1.0

    @classmethod
    def of(cls, table: ErrorTable, label: Any) -> "Scores":
        scale = views.scale(table)
        if label is None and scale.is_numeric and not (scale.has_labels and scale.truth_is_verdict):
            return cls._of_numbers(table_votes(table))
        views.check_has_answers(table, "Ranking systems by the share of a label")
        return cls._of_label(table_votes(table), 1 if label is None and scale.is_numeric else label)

    @classmethod
    def _of_numbers(cls, votes: Votes) -> "Scores":
        assert votes.score is not None and votes.true_score is not None
        truth = votes.true_score[votes.is_labelled]
        lowest, highest = (0, 1) if votes.scale.truth_is_verdict else _ends(truth, votes.score)
        if not lowest < highest:
            raise UnsupportedTable(
                "Every score and truth is the same, so there is nothing to rank."
            )
        width = highest - lowest
        return cls(MEAN, (truth - lowest) / width, votes.score, votes.score, lowest, width)

    @classmethod
    def _of_label(cls, votes: Votes, label: Any) -> "Scores":
        names = votes.labels.tolist()
        if label is None:
            raise InputError(
                f"Say what to rank the systems by: pass label=, one of {listing(names)}, for its "
                "share. For a mean score, pass scale='interval' when making the table."
            )
        if (wanted := answer_label(label)) not in names:
            raise InputError(f"label must be one of {listing(names)}; got {quoted(label)}.")
        code = names.index(wanted)
        truth, answer = 1.0 * (votes.truth[votes.is_labelled] == code), 1.0 * (votes.answer == code)
        # Scores hold much that their verdicts lose.
        predictor = votes.score if votes.scale.is_numeric and votes.score is not None else answer
        return cls(f"share of {quoted(names[code])}", truth, answer, predictor)

    def raw(self, votes: Votes) -> FloatArray:
        """By target, its mean answer."""
        return _group_means(self.answer, votes.target.codes)

    def predicted(self, votes: Votes, layout: Layout) -> FloatArray:
        """By target: a line that all systems share, fitted without its cluster, at its own level.

        Both sides are centred within systems, so the readers' taste for one cannot bend the line.
        """
        labelled, system = layout.head(len(self.truth)), layout.system[votes.target.codes]
        cell = system * np.int64(len(votes.source)) + votes.source.codes
        # Rounded, or a reader who is constant within systems would seem to vary.
        score = (self.predictor - _group_means(self.predictor, cell)[cell]).round(12)
        # Near an end of the scale truths have less room to vary, so the line is flatter.
        share = (labelled.total(self.truth) + 0.5) / (labelled.sizes + 1)
        room = np.sqrt(share * (1 - share))
        truth = np.append(labelled.centred(self.truth), np.nan * layout.system[len(self.truth) :])
        centred = replace(votes, score=score * room[system], true_score=truth)
        line = predict_scores(centred, np.random.default_rng(0)).predicted
        level = labelled.mean(self.truth - line[: len(self.truth)])
        return np.clip(line + level[layout.system], 0, 1)


def _ends(truth: FloatArray, score: FloatArray) -> tuple[float, float]:
    """The truths' range. Where the readers seem to use the same scale, they show more of it."""
    lowest, highest = truth.min(initial=np.inf), truth.max(initial=-np.inf)
    least, most = np.nanmin(score), np.nanmax(score)
    is_shared = most == highest or (least == lowest and np.nanmean(score) <= highest)
    if is_shared or not lowest < highest:
        return float(min(lowest, least)), float(max(highest, most))
    return float(lowest), float(highest)


def _group_means(values: FloatArray, group: IntArray) -> FloatArray:
    """Without the blanks; NaN for a group that has nothing else."""
    is_given = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(group, np.where(is_given, values, 0)) / np.bincount(group, is_given)
