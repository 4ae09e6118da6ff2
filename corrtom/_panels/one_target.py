"""One target's answers, decided without a table. It is the quick twin of `VoteRule.choices`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._panels.score_rule import ScoreRule
from corrtom._panels.vote_rule import DECIMALS, Rule, VoteRule
from corrtom._tables.labels import NA_SPELLINGS, Coded, answer_label, identifier, label_index
from corrtom._tables.votes import Votes
from corrtom._votes.features import Overall


def is_one_target(rule: Rule, answers: Any) -> bool:
    """A dict of columns is a table."""
    return isinstance(answers, Mapping) and all(
        is_scalar(given) or _has_confidence(given) or identifier(reader) in rule.source_codes
        for reader, given in answers.items()
    )


class OneTarget(NamedTuple):
    """By answer, in the codes of the fit, with new labels and sources at the end."""

    source: IntArray
    answer: IntArray
    # The score or the confidence; NaN for none, and infinite for one that is no number.
    score: FloatArray
    labels: list[Any]
    new_sources: list[Any]

    @classmethod
    def of(cls, rule: Rule, answers: Mapping[Any, Any], has_samples: bool) -> "OneTarget":
        known, labels = rule.source_codes, {x: code for code, x in enumerate(rule.labels.tolist())}
        new: dict[Any, int] = {}
        rows, takes_scores = [], isinstance(rule, ScoreRule)
        for reader, given in answers.items():
            name = reader if reader in known else identifier(reader)
            if name not in known and rule.is_team:
                continue
            for label, confidence in _samples(reader, given, labels, has_samples):
                source = (
                    known[name] if name in known else new.setdefault(name, len(known) + len(new))
                )
                code = 0 if takes_scores else labels.setdefault(label, len(labels))
                rows.append((source, code, _number(label if takes_scores else confidence)))
        source, answer, score = np.array(rows, dtype=float).reshape(-1, 3).T
        return cls(source.astype(int), answer.astype(int), score, list(labels), list(new))

    def votes(self, rule: Rule) -> Votes:
        target = Coded(np.array([0]), pd.RangeIndex(1))
        source = Coded(self.source, label_index([*rule.source_codes, *self.new_sources]))
        rows, labels = target.spread(0 * self.source), label_index(self.labels)
        return Votes(rows, source, self.answer, np.array([-1]), target, labels, score=self.score)

    def is_usual(self, rule: Rule) -> bool:
        """Whether it can draw no note."""
        if self.new_sources or len(self.labels) > len(rule.labels):
            return False
        return rule.standard is None or not (
            np.isnan(self.score).any() or rule.standard.is_off_scale(self.source, self.score).any()
        )

    def choice(self, rule: Rule) -> tuple[Any, ...]:
        """The fields of `Choices`."""
        if isinstance(rule, ScoreRule):
            return tuple(x[0] for x in rule.chosen(0 * self.source, self.source, self.score, 1))
        assert isinstance(rule, VoteRule)
        is_kept = (self.answer < len(rule.labels)) | (not rule.is_closed)
        if not (n_kept := np.count_nonzero(is_kept)):
            return -1, 0.0, True
        probability = _probabilities(
            rule, self.source[is_kept], self.answer[is_kept], self.score[is_kept]
        )
        merit = probability.round(DECIMALS)
        if rule.costs is not None:
            listed = probability[: len(rule.labels)]
            merit = -(np.append(listed, 1 - listed.sum()) @ rule.costs).round(DECIMALS)
        best = int(merit.argmax())
        if np.count_nonzero(merit == merit[best]) > 1:
            return tuple(x[0] for x in rule.choices(self.votes(rule)))
        return best, probability[best].round(DECIMALS), 2 * n_kept <= len(is_kept)


def _has_confidence(given: Any) -> bool:
    return isinstance(given, Mapping) and given.keys() == {"answer", "confidence"}


def _samples(
    reader: Any, given: Any, labels: dict[Any, int], has_samples: bool
) -> Iterator[tuple[Any, Any]]:
    """The label and any confidence of a reader's answer, or of a model's samples; but no blanks."""
    samples = list(given) if is_list_like(given) and not isinstance(given, Mapping) else [given]
    if len(samples) > 1 and not has_samples:
        raise InputError(
            f"A dict is one target, and {quoted(reader)} gave it {len(samples):,} answers. For "
            "several targets, pass a table."
        )
    for sample in samples:
        answer, confidence = sample, None
        if not is_scalar(sample) and _has_confidence(sample):
            answer, confidence = sample["answer"], sample["confidence"]
        if not is_scalar(answer):
            raise InputError(
                "An answer is one plain value, or a dict of its 'answer' and 'confidence'; "
                f"{quoted(reader)} gave {quoted(sample)}."
            )
        if (label := _label(answer, labels)) is not None:
            yield label, None if confidence is None else _label(confidence, {})


def _label(answer: Any, labels: dict[Any, int]) -> Any:
    """None for a blank."""
    label = None if pd.isna(answer) else answer if answer in labels else answer_label(answer)
    return None if label in NA_SPELLINGS and label not in labels else label


def _number(value: Any) -> float:
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.inf


def _probabilities(
    rule: VoteRule, source: IntArray, answer: IntArray, confidence: FloatArray
) -> FloatArray:
    """By label; 0 for one that is no candidate."""
    design, n_known = rule.design, len(rule.labels)
    overall, intercept, by_voter, by_confidence = (block[0] for block in rule.coefficients)
    per_unit, n_labels = Overall(*(overall / design.scale)), max(n_known, answer.max() + 1)
    source = np.minimum(source, len(rule.sources))
    voter, weight = design.voter[source], design.weight[source]
    plain = per_unit.share / max(weight.sum(), design.quorum) + per_unit.n_votes
    own = plain + per_unit.accuracies * design.accuracies.weights[voter] + by_voter[voter]
    if design.standard is not None:
        own += by_confidence[voter] * design.sureness(source, confidence)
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
