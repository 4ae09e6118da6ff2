"""One target's answers, decided without a table. It is the quick twin of `VoteRule.choices`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._panels.vote_rule import DECIMALS, VoteRule
from corrtom._tables.labels import NA_SPELLINGS, Coded, answer_label, identifier, label_index
from corrtom._tables.votes import Votes
from corrtom._votes.features import Overall


def is_one_target(rule: VoteRule, answers: Any) -> bool:
    """A dict of columns is a table."""
    return isinstance(answers, Mapping) and all(
        is_scalar(given) or identifier(reader) in rule.source_codes
        for reader, given in answers.items()
    )


class OneTarget(NamedTuple):
    """In the codes of the fit, with new labels and sources at the end."""

    source: IntArray
    answer: IntArray
    labels: list[Any]
    new_sources: list[Any]

    @classmethod
    def of(cls, rule: VoteRule, answers: Mapping[Any, Any]) -> "OneTarget":
        known, labels = rule.source_codes, {x: code for code, x in enumerate(rule.labels.tolist())}
        new: dict[Any, int] = {}
        rows = []
        for reader, given in answers.items():
            name = reader if reader in known else identifier(reader)
            if name in known or not rule.is_team:
                for code in _codes(reader, given, labels):
                    source = (
                        known[name]
                        if name in known
                        else new.setdefault(name, len(known) + len(new))
                    )
                    rows.append((source, code))
        sources, codes = np.array(rows, dtype=int).reshape(-1, 2).T
        return cls(sources, codes, list(labels), list(new))

    def votes(self, rule: VoteRule) -> Votes:
        target = Coded(np.array([0]), pd.RangeIndex(1))
        source = Coded(self.source, label_index([*rule.source_codes, *self.new_sources]))
        rows, labels = target.spread(0 * self.source), label_index(self.labels)
        return Votes(rows, source, self.answer, np.array([-1]), target, labels)

    def choice(self, rule: VoteRule) -> tuple[int, float, bool]:
        """The fields of `Choices`."""
        is_kept = (self.answer < len(rule.labels)) | (not rule.is_closed)
        if not (n_kept := np.count_nonzero(is_kept)):
            return -1, 0.0, True
        probability = _probabilities(rule, self.source[is_kept], self.answer[is_kept])
        merit = probability.round(DECIMALS)
        if rule.costs is not None:
            listed = probability[: len(rule.labels)]
            merit = -(np.append(listed, 1 - listed.sum()) @ rule.costs).round(DECIMALS)
        best = int(merit.argmax())
        if np.count_nonzero(merit == merit[best]) > 1:
            drawn = rule.choices(self.votes(rule))
            return int(drawn.answer[0]), float(drawn.probability[0]), bool(drawn.is_unfit[0])
        return best, float(probability[best].round(DECIMALS)), bool(2 * n_kept <= len(is_kept))


def _codes(reader: Any, given: Any, labels: dict[Any, int]) -> Iterator[int]:
    """Of a reader's answer, or a model's samples, but for blanks. New labels are added."""
    for sample in given if is_list_like(given) else [given]:
        if not is_scalar(sample):
            raise InputError(
                f"An answer is one plain value; {quoted(reader)} gave {quoted(sample)}."
            )
        label = None if pd.isna(sample) else sample if sample in labels else answer_label(sample)
        if label in labels or not (label is None or label in NA_SPELLINGS):
            yield labels.setdefault(label, len(labels))


def _probabilities(rule: VoteRule, source: IntArray, answer: IntArray) -> FloatArray:
    """By label; 0 for one that is no candidate."""
    design, n_known = rule.design, len(rule.labels)
    overall, intercept, by_voter = (block[0] for block in rule.coefficients)
    per_unit, n_labels = Overall(*(overall / design.scale)), max(n_known, answer.max() + 1)
    source = np.minimum(source, len(rule.sources))
    voter, weight = design.voter[source], design.weight[source]
    plain = per_unit.share / max(weight.sum(), design.quorum) + per_unit.n_votes
    own = plain + per_unit.accuracies * design.accuracies.weights[voter] + by_voter[voter]
    # The last score is that of any other truth.
    scores = np.bincount(answer, weight * own, n_labels + 1).astype(float)
    scores[:-1] += intercept[np.minimum(np.arange(n_labels), n_known)]
    scores[-1] += intercept[-1] if design.has_other else -np.inf
    if design.confusions is not None:
        rows = answer < n_known
        confused = design.confusions.of_one_target(voter[rows], answer[rows], weight[rows])
        scores[:n_known] += per_unit.confusions * confused
        scores[n_known:] += per_unit.confusions * confused.min()
    if not len(design.listed):
        scores[np.flatnonzero(np.bincount(answer, minlength=n_labels) == 0)] = -np.inf
    odds = np.exp(scores - scores.max())
    return np.asarray(odds[:-1] / odds.sum())
