"""What someone choosing targets to label could have gone by. None of it depends on a truth."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import Show, number, percent, quoted
from corrtom._tables import views
from corrtom._tables.label_design import target_groups
from corrtom._tables.labels import Coded
from corrtom._tables.table import ErrorTable
from corrtom._tables.votes import Votes, table_votes
from corrtom._votes.features import Inputs, Overall
from corrtom._votes.tally import places

# A number is cut at up to this many quantiles of all targets, and as many of the labelled.
_QUANTILES = 32
# A column with more values than this names the targets, and does not group them.
_MOST_GROUPS = 100
# Nobody chooses labels by a reader who answered a smaller share of the targets.
_LEAST_PRESENCE = 0.1
_NAMED_VALUES = 4


class Trait(NamedTuple):
    # By target, from 0.
    level: IntArray
    is_ordered: bool
    # From some of the levels to a clause, such as "the readers are unanimous".
    describe: Callable[[IntArray], str]


def main_traits(votes: Votes, inputs: Inputs) -> list[Trait]:
    """Whether the readers are unanimous, and their commonest answer."""
    tally = inputs.tally
    is_unanimous = tally.top == tally.n_answers
    return [
        _one_of("the readers are", is_unanimous.astype(int), ["split", "unanimous"]),
        _label("the commonest answer is", tally.winners(tally.n_votes), votes, inputs),
    ]


def panel_traits(votes: Votes, inputs: Inputs) -> Iterator[Trait]:
    """The votes' shares and number, and what a vote weighted without any label would make of them."""
    tally, is_labelled = inputs.tally, votes.is_labelled
    n_answers = np.maximum(tally.n_answers, 1)
    yield _number("the commonest answer's share is", tally.top / n_answers, is_labelled, percent)
    yield _number("the number of answers is", tally.n_answers, is_labelled, "{:,.0f}".format)
    for place, label in enumerate(tally.shared[: inputs.ballots.n_listed]):
        share = tally.n_votes[tally.start + place] / n_answers
        name = f"the share that answers {quoted(votes.labels[label])} is"
        yield _number(name, share, is_labelled, percent)
    if inputs.ballots.n_listed > 1:
        scores = Overall(*inputs.features()).confusions.round(9)
        yield _label("a weighted vote gives", tally.winners(scores), votes, inputs)
        best = tally.max_by_target(scores)
        rest = np.where(tally.winning_chances(scores) == 1, scores.min(), scores)
        yield _number("a weighted vote's lead is", best - tally.max_by_target(rest), is_labelled)


def reader_traits(votes: Votes, inputs: Inputs) -> Iterator[Trait]:
    """Each named reader's answer."""
    for name, answer in _by_reader(votes, votes.answer, -1):
        yield _label(f"{name} answers", answer, votes, inputs)


def score_traits(votes: Votes, has_readers: bool) -> tuple[list[Trait], list[list[Trait]]]:
    """Of scores or confidences: the main traits, and the families to be tested."""
    assert votes.score is not None
    noun, is_labelled = "score" if votes.scale.is_numeric else "confidence", votes.is_labelled
    scores = pd.Series(votes.score).groupby(votes.target.codes)
    mean, spread = scores.mean().to_numpy(), scores.std(ddof=0).to_numpy()
    panel = {
        f"the mean {noun} is": mean,
        f"the {noun}s' standard deviation is": spread,
        f"the lowest {noun} is": scores.min().to_numpy(),
        f"the highest {noun} is": scores.max().to_numpy(),
        f"the number of {noun}s is": scores.count().to_numpy(),
    }
    own = {f"{x}'s {noun} is": y for x, y in _by_reader(votes, votes.score, np.nan) if has_readers}
    families = [[_number(x, y, is_labelled) for x, y in each.items()] for each in (panel, own)]
    return [_in_thirds(trait) for trait in families[0][:2]], families


def _by_reader(votes: Votes, by_row: Any, absent: Any) -> Iterator[tuple[str, Any]]:
    """Each busy reader's name, and its values by target."""
    n_given = np.bincount(votes.source.codes)
    if not (busy := np.flatnonzero(n_given >= _LEAST_PRESENCE * votes.n_targets)).size:
        return
    # Small integers sort in linear time.
    order = np.argsort(votes.source.codes.astype(np.min_scalar_type(len(n_given))), kind="stable")
    rows = np.split(order, np.cumsum(n_given)[:-1])
    for reader in busy:
        values = np.full(votes.n_targets, absent)
        values[votes.target.codes[rows[reader]]] = by_row[rows[reader]]
        yield quoted(votes.source.labels[reader]), values


def _in_thirds(trait: Trait) -> Trait:
    level = np.searchsorted(np.quantile(trait.level, [1 / 3, 2 / 3]), trait.level)
    return Trait(level, True, lambda x: trait.describe(np.unique(trait.level[np.isin(level, x)])))


def column_traits(table: ErrorTable) -> Iterator[Trait]:
    """The user's other columns, but for ids and for what only labelled targets have."""
    votes, roles = table_votes(table), views.headers(table).values()
    for name in views.extra_columns(table):
        column = views.column_of_all(table, name)
        if str(name) in roles or column[~votes.is_labelled[votes.target.codes]].isna().all():
            continue
        if column.dtype.kind in "iuf" and column.nunique() > _MOST_GROUPS:
            means = column.groupby(votes.target.codes).mean().to_numpy(float, na_value=np.nan)
            if not _is_numbering(means):
                yield _number(f"{quoted(name)} is", means, votes.is_labelled)
            continue
        try:
            groups = target_groups(table, name)
        except InputError:
            continue
        if len(groups) <= _MOST_GROUPS:
            yield group_trait(name, groups)


def group_trait(name: Hashable, groups: Coded) -> Trait:
    return _one_of(f"{quoted(name)} is", groups.codes + 1, ["blank", *map(quoted, groups.labels)])


def _is_numbering(values: FloatArray) -> bool:
    return bool(np.all(values % 1 == 0)) and pd.Index(values).is_unique


def _label(name: str, label: IntArray, votes: Votes, inputs: Inputs) -> Trait:
    listed = inputs.tally.shared[: inputs.ballots.n_listed]
    texts = ["no one label", *map(quoted, votes.labels[listed])]
    return _one_of(name, (places(listed, len(votes.labels))[label] + 1).astype(np.int8), texts)


def _one_of(name: str, level: IntArray, texts: list[str]) -> Trait:
    def describe(levels: IntArray) -> str:
        named = [texts[each] for each in levels[:_NAMED_VALUES]]
        if len(levels) > _NAMED_VALUES:
            named.append(f"one of {len(levels) - _NAMED_VALUES} more")
        return f"{name} {' or '.join(named)}"

    return Trait(level, False, describe)


def _number(name: str, values: Any, is_labelled: BoolArray, show: Show = number) -> Trait:
    values = np.nan_to_num(values.round(9), nan=-np.inf, neginf=-np.inf)
    cuts = np.unique(values)
    if len(cuts) > 2 * _QUANTILES:
        shares = np.linspace(0, 1, _QUANTILES + 1)
        cuts = np.unique(
            [np.quantile(x, shares, method="lower") for x in (values, values[is_labelled])]
        )

    def describe(levels: IntArray) -> str:
        seen = values[np.isin(level, levels)]
        return f"{name} {' to '.join(dict.fromkeys([show(seen.min()), show(seen.max())]))}"

    level = np.searchsorted(cuts, values).astype(np.int8)
    return Trait(level, True, describe)
