"""The report's sections on what a random team is worth."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.results import meaning, printed_table
from corrtom._core.types import IntArray
from corrtom._core.wording import counted, estimate_text, interval, number, percent, span
from corrtom._display.pictures.teams import vote_beside_all_wrong
from corrtom._display.sections import Block, Options, Picture, Section, notes_of, shortened
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.blind_spots import blind_spots
from corrtom._teams.n_eff import (
    NOT_A_RANKING,
    JointFailure,
    NEff,
    baselines_differ,
    joint_failure,
    n_eff,
    targets_text,
)
from corrtom._teams.pass_at_k import paragraphs_of, pass_at_k
from corrtom._teams.redundancy_curve import RedundancyCurve, redundancy_curve

_EVENTS = {
    "vote": "the vote wrong",
    "majority": "most wrong",
    "all": "all wrong",
    "any": "any wrong",
}
# Using unlabelled targets costs a pass over them for each size.
_LONGEST_CORRECTED_CURVE = 15
# An exact vote among three or more labels costs the cube of its size.
_LONGEST_VOTE = 25
_MODELS_IN_WORDS = 3


def redundancy_section(table: ErrorTable, n: int, options: Options) -> Section:
    options = {**options, "n": n, "unlabelled": "use"}
    worth = n_eff(table, **options)
    rules = ["majority", "all", "any"]
    if views.has_labels(table):
        rules.insert(0, "vote")
    failures = {fails: joint_failure(table, fails=fails, **options) for fails in rules}
    data: dict[str, Any] = {"n_eff": worth, "joint_failure": failures}
    blocks: list[Block] = [*_about_n_eff(worth), _failure_rows(failures)]
    if baselines_differ(worth):
        own = data["n_eff_own_rates"] = n_eff(table, baseline="readers", **options)
        blocks.append(
            "The readers differ in accuracy, which the pooled error rate hides. Against independent "
            f"readers each at its own rate, n_eff is {estimate_text(own)}."
        )
        blocks += notes_of(own)
    unanimous = blind_spots(table, threshold=1, n=n)
    data["n_all_wrong"] = unanimous.n_blind
    data["share_all_wrong"] = unanimous.n_blind / unanimous.n_targets
    data["blind_spots"] = blind_spots(table, n=n)
    blocks += notes_of(worth, *failures.values())
    title, caveats = f"What a team of {n} is worth", tuple(_caveats(table, worth))
    return Section("redundancy", title, blocks, data, _headline(worth), None, caveats)


def curve_section(table: ErrorTable, options: Options) -> Section:
    options = {**options, "unlabelled": "use"}
    if table.n_unlabelled:
        options["max_n"] = min(_usual(views.counts(table).total), _LONGEST_CORRECTED_CURVE)
    every = redundancy_curve(table, **options)
    longest = len(every.curve)
    if views.has_labels(table) and len(views.labels(table, "A vote").answer) > 2:
        longest = min(longest, _LONGEST_VOTE)
    fails = "vote" if views.has_labels(table) else "majority"
    options["max_n"] = longest
    vote = redundancy_curve(table, fails=fails, **options)
    data = {"redundancy_curve": every, "vote_curve": vote}
    if len(every.curve) < 3:
        return Section("curve", "Larger teams", [], data)
    text = _about_the_curves(vote, every)
    caption = "How often a random team fails, by its size, with intervals."
    picture = Picture(partial(vote_beside_all_wrong, vote, every), caption, 3.4)
    return Section("curve", "Larger teams", [text, _curve_rows(vote, every)], data, "", picture)


def samples_section(table: ErrorTable, options: Options) -> Section:
    """What more samples of each model would buy, to one who can tell a right answer."""
    n_drawn = _usual(views.model_cells(table).total)
    passing = pass_at_k(table, [n_drawn, 10 * n_drawn], **options)
    text = (
        "pass@k is the share of targets on which at least one of k samples is right. It is what "
        "sampling buys only if a right answer can be recognised."
    )
    rows = printed_table(passing).drop(columns=["if independent", "targets"])
    blocks: list[Block] = [text, *shortened(rows, "rows")]
    blocks += [*paragraphs_of(passing, _MODELS_IN_WORDS), *notes_of(passing)]
    return Section("samples", "More samples", blocks, {"pass_at_k": passing})


def _usual(n_answers: IntArray) -> int:
    """The most that half have."""
    return int(np.sort(n_answers)[len(n_answers) // 2])


def _readers_left_out(table: ErrorTable, n: int) -> int:
    """Those who answered no target that has n answers."""
    if not views.has_named_readers(table):
        return 0
    readers, is_usable = views.readers(table, "A team"), views.counts(table).total >= n
    return len(readers) - len(readers.take(is_usable[views.targets(table).codes]))


def _headline(worth: NEff) -> str:
    if math.isnan(worth.estimate):
        return worth.notes[0]
    if math.isinf(worth.estimate):
        return meaning(worth)
    limits = interval(worth.conf_low, worth.conf_high, worth.confidence_level)
    return (
        f"{worth.n} of these readers, taken at random, are worth {number(worth.estimate)} "
        f"independent ones ({limits}): they are all wrong on {percent(worth.joint)} of targets, where "
        f"independent readers would be on {percent(worth.independent)}."
    )


def _caveats(table: ErrorTable, worth: NEff) -> Iterator[str]:
    yield from worth.notes if not math.isnan(worth.estimate) else ()
    n_used = worth.n_targets + worth.n_unlabelled
    lack = "no truth, or " if table.n_unlabelled and not worth.n_unlabelled else ""
    if worth.n_dropped > n_used / 10:
        yield (
            f"That rests on {n_used:,} of {n_used + worth.n_dropped:,} targets: the rest have "
            f"{lack}under {worth.n} answers."
        )
    if n_left_out := _readers_left_out(table, worth.n):
        yield f"It leaves out {counted(n_left_out, 'reader')} who answered none of those used."


def _about_n_eff(worth: NEff) -> Iterator[str]:
    if math.isnan(worth.estimate):
        return
    yield (
        f"n_eff is {estimate_text(worth)}, at an error rate of {percent(worth.error_rate)}. "
        f"Targets: {targets_text(worth)}."
    )
    if math.isfinite(worth.estimate):
        yield NOT_A_RANKING


def _failure_rows(failures: dict[str, JointFailure]) -> pd.DataFrame:
    # With two labels a vote is the majority, and one row says it.
    is_same = "vote" in failures and math.isclose(
        failures["vote"].estimate, failures["majority"].estimate
    )
    return pd.DataFrame(
        {
            f"of {result.n} readers": _EVENTS[fails],
            "happens": percent(result.estimate),
            "interval": span(result.conf_low, result.conf_high, percent),
            "if independent": percent(result.independent),
            "ratio": "" if math.isnan(result.ratio) else number(result.ratio),
        }
        for fails, result in failures.items()
        if not (is_same and fails == "majority")
    )


def _about_the_curves(vote: RedundancyCurve, every: RedundancyCurve) -> str:
    first, last = vote.curve.iloc[0], vote.curve.iloc[-1]
    event = "its vote is" if vote.fails == "vote" else "most are"
    text = (
        f"One reader is wrong on {percent(first.estimate)} of targets. With a random team of "
        f"{last.n}, {event} wrong on {percent(last.estimate)}. All {last.n} are wrong on "
        f"{percent(every.curve.estimate[last.name])}, but that figure matters only if you can tell "
        "which of them is right."
    )
    if last.n_targets < 0.99 * first.n_targets:
        text += " Larger teams are scored on fewer targets, which may be easier or harder."
    return text


def _curve_rows(vote: RedundancyCurve, every: RedundancyCurve) -> pd.DataFrame:
    sizes, all_wrong = vote.curve.n, every.curve.head(len(vote.curve))
    rows = pd.DataFrame(
        {
            "team size": sizes,
            _EVENTS[str(vote.fails)]: vote.curve.estimate.map(percent),
            "all wrong": all_wrong.estimate.map(percent),
            "all wrong if independent": all_wrong.independent.map(percent),
        }
    )
    if all_wrong.n_targets.min() < 0.99 * all_wrong.n_targets.max():
        rows["targets"] = all_wrong.n_targets.map("{:,}".format)
    return rows[sizes.isin([1, 2, 3, 5, 7, 10, 15, 25, 50, sizes.max()])]
