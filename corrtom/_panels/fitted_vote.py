"""A fitted vote as a result: what it says of itself, and how it is saved and read."""

import math
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.results import Result
from corrtom._core.types import FilePath
from corrtom._core.wording import (
    Show,
    counted,
    facts_text,
    interval,
    interval_column,
    label_text,
    number,
    paragraph,
    percent,
    quoted,
    sample_text,
    spans,
    table_text,
)
from corrtom._panels import vote_file
from corrtom._panels.answer_profile import Profile
from corrtom._panels.held_out import BEST, CONSTANT, MEAN, PLAIN
from corrtom._panels.vote_rule import Rule

_SHOWN_ROWS = 10
_KEYS: dict[tuple[Any, ...], str] = {
    (PLAIN,): "fit_vote.beats_plain",
    (BEST,): "fit_vote.beats_reader",
    (PLAIN, BEST): "fit_vote.beats_both",
    (MEAN,): "fit_vote.beats_plain",
    (MEAN, BEST): "fit_vote.beats_both",
}


class FittedVote(Result):
    """The result of `fit_vote`; `estimate` is the held-out error with every target decided."""

    _glance = """
        estimate conf_low conf_high deferred max_error threshold decided_error n_readers n_targets
        n_unlabelled n_clusters confidence_level n_resamples cost cost_low cost_high margin
    """

    estimate: float
    conf_low: float
    conf_high: float
    deferred: float
    max_error: float | None
    threshold: float
    decided_error: float
    rivals: pd.DataFrame
    weights: pd.DataFrame
    n_readers: int
    n_targets: int
    n_unlabelled: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    cost: float
    cost_low: float
    cost_high: float
    has_costs: bool
    # truth, share, recall, conf_low, conf_high, plain_recall
    labels: pd.DataFrame
    # Half the width of a usual target's interval, if the truth is a score.
    margin: float = math.nan
    _rule: Rule
    _profile: Profile
    _noun: str
    # For a vote that was read: the notes that its fit had.
    _n_notes: int = 0

    def save(self, path: FilePath) -> None:
        """Write the vote as JSON, whole or not at all, for `read_vote`.

        The file names the readers and the common labels. It holds no target and no other answer,
        and so none of the `notes`, which can quote them.
        """
        vote_file.write(vars(self), path)

    @property
    def _is_score(self) -> bool:
        return not math.isnan(self.margin)

    @property
    def _kind(self) -> str:
        return "fitted score" if self._is_score else "fitted vote"

    def _falls_short(self) -> bool:
        """Whether a cap was asked for and could not be certified."""
        return math.isinf(self.threshold)

    def _tidy(self) -> pd.DataFrame:
        return self.weights

    def _text(self) -> list[str]:
        blocks = [
            f"{self._kind.capitalize()} of {counted(self.n_readers, self._noun)}",
            table_text(self._shown()),
            facts_text(self._facts()),
            _first_rows(recall_table(self), "labels"),
            _first_rows(self.weights if self._is_score else self.weights.iloc[:, :2], "tidy()"),
            paragraph(f"{self._meaning()} {self._cap_meaning()}"),
        ]
        return [block for block in blocks if block]

    def _shown(self) -> pd.DataFrame:
        rules = [f"{self._kind}, held out"]
        rules += [self._name(x, label_text).removeprefix("the ") for x in self.rivals.itertuples()]
        names = ["estimate", "conf_low", "conf_high", "cost", "cost_low", "cost_high"]
        rows = pd.DataFrame({x: [getattr(self, x), *self.rivals[x]] for x in names})
        header, show = ("error", number) if self._is_score else ("wrong", percent)
        columns = {"rule": rules, header: rows.estimate.map(show)}
        columns |= interval_column(rows, self.confidence_level, show)
        if self.has_costs:
            columns["cost"] = rows.cost.map(number)
            columns["its interval"] = spans(rows.cost_low, rows.cost_high, number)
        return pd.DataFrame(columns)

    def _facts(self) -> dict[str, str]:
        facts = {"labelled": sample_text(self.n_targets, self.n_clusters)}
        if self.n_unlabelled:
            facts["unlabelled"] = f"{self.n_unlabelled:,}"
        if self.max_error is not None:
            facts["deferred"] = percent(self.deferred)
        if self._is_score:
            facts["margin"] = (
                f"{number(self.margin)}, for {100 * self.confidence_level:g}% of truths"
            )
        return facts

    def _meaning(self) -> str:
        """What to do. The vote is advised only if it clearly beats a constant and one reader."""
        rivals = {rival.rule: rival for rival in self.rivals.itertuples()}
        constant, figures, advice = rivals.pop(CONSTANT), self._figures(), self._rare_label()
        if not beats_constant(self):
            return " ".join([self._no_better(constant), f"It {figures}", *advice])
        beaten = tuple(rule for rule, rival in rivals.items() if rival.cost_difference_high < 0)
        unbeaten = [rival for rule, rival in rivals.items() if rule not in beaten]
        if not beaten:
            return " ".join([f"The {self._kind} {figures}", *self._undecided(unbeaten), *advice])
        than = " or ".join(self._name(rivals[rule]) for rule in beaten)
        claim = f"Use the {self._kind} rather than {than}"
        if any(rival.rule == BEST or rival.cost_difference_low > 0 for rival in unbeaten):
            claim = f"The {self._kind} {self._verb} less than {than}"
        text = " ".join([f"{claim}: it {figures}", *map(self._unbeaten, unbeaten), *advice])
        return Conclusion(_KEYS[beaten], text)

    @property
    def _verb(self) -> str:
        return "costs" if self.has_costs else "errs"

    def _figures(self) -> str:
        show: Show = number if self.has_costs or self._is_score else percent
        limits = interval(self.cost_low, self.cost_high, self.confidence_level, show)
        *others, last = (f"{show(x.cost)} for {self._name(x)}" for x in self.rivals.itertuples())
        own = "is wrong on {} of held-out targets"
        if self.has_costs:
            own = "costs {} per held-out target"
        if self._is_score:
            own = "has a held-out root mean squared error of {}"
        return f"{own.format(show(self.cost))} ({limits}), against {', '.join(others)} and {last}."

    def _no_better(self, constant: Any) -> str:
        recall, is_own = self.labels.recall, self.labels.truth == constant.label
        if len(recall) > 1 and (recall.round(9) == is_own).all():
            return f"The fitted vote equals a constant: it amounts to {self._name(constant)}."
        text = f"The {self._kind} is not shown to do better than {self._name(constant)}"
        if constant.cost_difference < 0:
            return f"{text}: it is ahead on these labels, and more would show if that is chance."
        return f"{text}."

    def _rare_label(self) -> list[str]:
        """Counting all mistakes alike gives up on a label that has under half its even share."""
        rare = self.labels[self.labels.share * len(self.labels) < 0.5].sort_values("recall")
        if self._rule.costs is not None or rare.empty or not self._rule.is_closed:
            return []
        worst = next(rare.itertuples())
        if beats_constant(self) and worst.recall >= 0.5:
            return []
        return [
            f"Of the {percent(worst.share)} of targets that are truly {quoted(worst.truth)}, it "
            f"catches {percent(worst.recall)} and the {self.rivals.rule[0]} "
            f"{percent(worst.plain_recall)}. If a miss is worse than a false alarm, say by how "
            "much with costs= (--costs)."
        ]

    def _undecided(self, rivals: list[Any]) -> list[str]:
        if not all(rival.cost_difference_low <= 0 for rival in rivals):
            return list(map(self._unbeaten, rivals))
        gap = max(rival.cost_difference_high - rival.cost_difference_low for rival in rivals) / 2
        size = number(gap) if self.has_costs or self._is_score else f"{number(100 * gap)} points"
        names = " or ".join(map(self._name, rivals))
        return [
            f"These data do not show whether it {self._verb} less than {names}: a gap under about "
            f"{size} can hide in {self.n_targets:,} labels, and four times as many would halve that."
        ]

    def _cap_meaning(self) -> str:
        """The promise of a cap that was certified; otherwise nothing."""
        if self.max_error is None or self._falls_short():
            return ""
        rule = "Deciding every target"
        if self.deferred:
            rule = (
                f"Deferring the {percent(self.deferred)} of targets whose probability is under "
                f"{self.threshold:.4g}"
            )
        return Conclusion(
            "fit_vote.cap",
            f"{rule} keeps the error among decisions at or below {percent(self.max_error)}, with "
            f"{100 * self.confidence_level:g}% confidence, for targets and readers like these.",
        )

    def _unbeaten(self, rival: Any) -> str:
        if rival.cost_difference_low > 0:
            return f"On these labels the weights did worse than {self._name(rival)}."
        return f"These data do not show whether it or {self._name(rival)} {self._verb} less."

    def _name(self, rival: Any, spell: Any = quoted) -> str:
        if rival.rule == CONSTANT:
            label = number(rival.label) if self._is_score else spell(rival.label)
            return f"always answering {'alike' if pd.isna(rival.label) else label}"
        cutoff = "" if math.isnan(rival.cutoff) else f" with a cutoff of {rival.cutoff:.6g}"
        if rival.rule != BEST:
            return f"the {rival.rule}{cutoff}"
        if self._is_score:
            return f"{spell(rival.reader)} alone (rescaled)"
        if self._noun == "reader" or cutoff:
            return f"{spell(rival.reader)} alone{cutoff}"
        return f"one sample of {spell(rival.reader)}"


def read_vote(path: FilePath) -> FittedVote:
    """A vote that `FittedVote.save` wrote, ready for `decide` and `drift_test`.

    Reading runs no code. A file that is damaged or edited, or of a later version, is refused.

    Parameters
    ----------
    path
        The JSON file.

    Returns
    -------
    FittedVote
        It gives the same decisions and probabilities as the one that was saved.
    """
    return vote_file.read(path, FittedVote)


def beats_constant(vote: FittedVote) -> bool:
    return bool(vote.rivals.cost_difference_high.iloc[-1] < 0)


def recall_table(vote: FittedVote) -> pd.DataFrame:
    """Its `labels`, with cells of text."""
    rows = vote.labels
    return pd.DataFrame(
        {
            "truth": list(map(label_text, rows.truth)),
            "share": rows.share.map(percent),
            "caught": rows.recall.map(percent),
            **interval_column(rows, vote.confidence_level),
            f"by the {vote.rivals.rule[0]}": rows.plain_recall.map(percent),
        }
    )


def _first_rows(frame: pd.DataFrame, whole: str) -> str:
    text = table_text(frame.head(_SHOWN_ROWS)) if len(frame) else ""
    if len(frame) > _SHOWN_ROWS:
        text += f"\n  and {len(frame) - _SHOWN_ROWS:,} more; {whole} has them all"
    return text
