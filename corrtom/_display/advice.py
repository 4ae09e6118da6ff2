"""The report's advice in words: what to do, why, and the options side by side."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from string import ascii_uppercase
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.wording import (
    Show,
    counted,
    interval_column,
    label_text,
    number,
    percent,
    quoted,
    span,
    spans,
)
from corrtom._display.pictures.teams import options_by_error
from corrtom._display.sections import Block, Picture, Section, own_notes
from corrtom._panels.advice_result import Advice

_MUCH_OF_THE_ERROR = 0.2
# An interval this wide says more than the estimate within it.
_VERY_WIDE = 0.4
_MOST_LABELS = 5
_HOW_TO_READ = (
    "Every rule is scored on the same targets. A rule that was chosen or fitted with the labels is "
    "expected to do as it did on labels that were set aside, so that luck does not flatter it."
)
_MEANINGS = {
    "plain": "A plain vote takes the commonest answer.",
    "fitted": "A fitted vote weighs each reader by what it adds to the others.",
}
_ONLY_ERRORS = (
    "Only right and wrong are known, so a team counts as wrong if most of it is. With more than two "
    "labels, a real vote does better."
)


def advice_sections(
    advice: Advice, has_answers: bool, in_own_words: Callable[[str], str] = str
) -> list[Section]:
    rows = advice.options.sort_values("price", kind="stable", ignore_index=True)
    rows["rule"] = rows.rule.map(in_own_words)
    words = _Words(advice := replace(advice, rule=in_own_words(advice.rule), options=rows))
    blocks: list[Block] = [words.options(), words.key(has_answers), *words.recalls()]
    caption = f"The error to expect of each rule, with its interval. The advice is {advice.rule}."
    picture = Picture(partial(options_by_error, advice), caption, 0.9 + 0.26 * len(advice.options))
    caveats = (*words.rare_label(), *own_notes(advice))
    return [
        Section("advice", "The options", blocks, _data(advice), words.opening(), picture, caveats),
        Section("why", "", list(words.reasons())),
    ]


def _data(advice: Advice) -> dict[str, Any]:
    names = ["rule", "readers", "estimate", "conf_low", "conf_high", "options", "kind", "labels"]
    return {name: getattr(advice, name) for name in names}


class _Words:
    def __init__(self, advice: Advice) -> None:
        self.advice, self.rows = advice, advice.options
        self.own = next(self.rows[self.rows.rule == advice.rule].itertuples())
        self.has_costs = not math.isnan(self.own.cost)
        self.has_prices = not math.isnan(self.own.price)
        self.show: Show = number if advice.is_score else percent

    def opening(self) -> str:
        advice, error = self.advice, self.show(self.advice.estimate)
        expected = f"to be wrong on {error} of new targets"
        if advice.is_score:
            expected = f"to be off by {error} on new targets, as a root mean square"
        if self.has_costs:
            expected += f", at a cost of {number(self.own.cost)} a target"
        sure = f"{counted(advice.n_labelled, 'labelled target')} cannot show how sure that is"
        if not math.isnan(advice.conf_low):
            sure = (
                f"From {counted(advice.n_labelled, 'labelled target')}, we are "
                f"{100 * advice.confidence_level:g}% confident that the true error is "
                f"{span(advice.conf_low, advice.conf_high, self.show)}"
            )
        figures = f"Expect it {expected}. {sure}."
        if not advice.is_score and advice.conf_high - advice.conf_low > _VERY_WIDE:
            figures = f"How often it is wrong is nearly unknown. {sure}."
        if advice.kind == "constant":
            return f"No use of these readers is shown to do better than {advice.rule}. {figures}"
        text = f"Use {advice.rule}. {figures}"
        has_constant = (self.rows.kind == "constant").any()
        return Conclusion("report.beats_constant", text) if has_constant else text

    def reasons(self) -> Iterator[str]:
        others = self.rows[(self.rows.rule != self.advice.rule) & (self.rows.kind != "constant")]
        singles = others[others.kind == "single"].nsmallest(1, "estimate")
        if self.advice.kind not in ("constant", "single"):
            yield from map(self._beside_single, singles.itertuples())
            others = others.drop(singles.index)
        others = others[(others.kind != "cascade") | self.has_prices]
        # One that takes the very same decisions is no rival.
        others = others[self._loss(others).round(9) != round(self._loss(self.own), 9)]
        if len(others):
            yield self._beside_best(others.loc[self._loss(others).idxmin()])
        if self.advice.all_wrong > _MUCH_OF_THE_ERROR * self.advice.estimate:
            yield (
                f"On {percent(self.advice.all_wrong)} of targets every answer that it uses is wrong, "
                "so no vote can get those right."
            )

    def _beside_single(self, single: Any) -> str:
        if single.difference_high < 0:
            text = f"It clearly does better than {self._named(single)}."
            return Conclusion("report.beats_reader", text)
        return f"These data do not prove that it does better than {self._named(single)}."

    def _beside_best(self, best: Any) -> str:
        named = self._named(best)
        if self.advice.kind == "constant":
            return f"The best of the other rules is {named}."
        if self._loss(best) > self._loss(self.own):
            return f"The next best rule is {named}."
        worth = "its price" if self.has_prices else "a less simple rule"
        return f"The best score here is that of {named}. The gap is too small to be worth {worth}."

    def _named(self, row: Any) -> str:
        if self.has_costs:
            return f"{row.rule}, which costs {number(row.cost)} a target"
        figure = (
            f"off by {number(row.estimate)}"
            if self.advice.is_score
            else f"{percent(row.estimate)} wrong"
        )
        return f"{row.rule} (expected: {figure})"

    def _loss(self, rows: Any) -> Any:
        return rows.cost if self.has_costs else rows.estimate

    def rare_label(self) -> Iterator[str]:
        """Counting all mistakes alike gives up on a label that has under half its even share."""
        labels = self.advice.labels
        rare = labels[(labels.share * len(labels) < 0.5) & (labels.recall < 0.5)]
        for row in rare.nsmallest(0 if self.has_costs else 1, "recall").itertuples():
            yield (
                f"Of the {percent(row.share)} of targets that are truly {quoted(row.truth)}, it "
                f"catches {percent(row.recall)}, where the plain vote catches "
                f"{percent(row.plain_recall)}. If a miss is worse than a false alarm, say by how "
                "much with costs=."
            )

    def options(self) -> pd.DataFrame:
        rows, show = self.rows, self.show
        marks = (rows.rule == self.advice.rule).map({True: " (advised)", False: ""})
        names = [f"{x}. {y}" for x, y in zip(ascii_uppercase, rows.rule + marks, strict=False)]
        columns: dict[str, Any] = {"rule": names}
        if self._is_flattered:
            columns[self._here] = rows.in_sample.map(show)
        columns["error to expect" if self.advice.is_score else "expect wrong"] = rows.estimate.map(
            show
        )
        columns |= interval_column(rows, self.advice.confidence_level, show)
        if self.has_costs:
            columns["cost"] = rows.cost.map(number)
        if self.has_prices:
            columns["price"] = rows.price.map(number)
        return pd.DataFrame(columns)

    @property
    def _here(self) -> str:
        return "error here" if self.advice.is_score else "wrong here"

    @property
    def _is_flattered(self) -> bool:
        return bool((self.rows.in_sample.map(self.show) != self.rows.estimate.map(self.show)).any())

    def key(self, has_answers: bool) -> str:
        kinds = set(self.rows.kind) if has_answers and not self.advice.is_score else set()
        sentences = [_HOW_TO_READ]
        if self._is_flattered:
            sentences.append(f'"{self._here.capitalize()}" is its score with none set aside.')
        sentences += [text for kind, text in _MEANINGS.items() if kind in kinds]
        if not has_answers:
            sentences.append(_ONLY_ERRORS)
        if self.has_prices:
            sentences.append("A price is the mean for one target.")
        return " ".join(sentences)

    def recalls(self) -> Iterator[Block]:
        rows = self.advice.labels
        if 1 < len(rows) <= _MOST_LABELS:
            columns = {
                "truth": list(map(label_text, rows.truth)),
                "the advised rule catches": rows.recall.map(percent),
                "interval": spans(rows.conf_low, rows.conf_high),
            }
            yield pd.DataFrame(columns)
