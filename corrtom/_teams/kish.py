"""Kish's effective number of readers, from their mean correlation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import UnsupportedTable, undefined, unreliable
from corrtom._core.progress import clock
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    number,
    paragraph,
    with_interval,
)
from corrtom._intervals.resampling import Resampling, design_effect, intervals, without_flat
from corrtom._intervals.sums import Sums, Unseen
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.notes import estimator_notes, table_notes
from corrtom._readers.majority_truth import majority_truth_message
from corrtom._readers.score_errors import range_notes
from corrtom._readers.scored import Scored, scale_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers, batches
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import FEW_ERRORS, PairCounts
from corrtom._teams.shared_residuals import shared_residuals


class KishNEff(Result):
    """The result of `kish_n_eff`."""

    _glance = """
        estimate conf_low conf_high mean_phi n_readers n_pairs n_targets confidence_level
        n_resamples error_one error_panel error_floor error_floor_low error_floor_high
    """

    estimate: float
    conf_low: float
    conf_high: float
    mean_phi: float
    n_readers: int
    n_pairs: int
    n_targets: int
    confidence_level: float
    n_resamples: int
    # For scores: root mean squared errors, with each reader's offset removed.
    error_one: float = math.nan
    error_panel: float = math.nan
    error_floor: float = math.nan
    error_floor_low: float = math.nan
    error_floor_high: float = math.nan

    def _shown(self) -> pd.DataFrame:
        floor = self.error_floor, self.error_floor_low, self.error_floor_high
        facts = {
            "effective readers": estimate_text(self),
            "residuals' correlation": f"{number(self.mean_phi)} over {counted(self.n_pairs, 'pair')}",
            "error of one reader": number(self.error_one),
            f"of the mean of {self.n_readers:,}": number(self.error_panel),
            "of any number more": with_interval(*floor, self.confidence_level),
            "targets": f"{self.n_targets:,}",
        }
        return pd.DataFrame(facts.items(), columns=["measure", "value"])

    def _meaning(self) -> str:
        return (
            "Errors are root mean squares, with each reader's offset removed. The last is the part "
            "that these readers share, which averaging more like them would not remove, though "
            "a fitted score can do better by rescaling. Noise in the truth is in every residual, so it "
            "raises that floor and lowers the panel's worth."
        )

    def _text(self) -> list[str]:
        if not math.isnan(self.error_one):
            title = "Kish's effective number of readers, from their residuals"
            return [title, facts_text(dict(self._shown().to_numpy())), paragraph(self._meaning())]
        facts = {
            "effective readers": estimate_text(self),
            "mean phi": f"{number(self.mean_phi)} over {counted(self.n_pairs, 'pair')}",
            "targets": f"{self.n_targets:,}",
        }
        meaning = (
            f"The mean of all {self.n_readers:,} readers' errors varies as that of "
            f"{number(self.estimate)} independent readers would. This is not n_eff, which is about "
            "how often a whole team is wrong."
        )
        return ["Kish's effective number of readers", facts_text(facts), paragraph(meaning)]


def kish_n_eff(
    errors: Any, *, n_resamples: int = 2000, confidence_level: float = 0.95, rng: Seed = None
) -> KishNEff:
    """m / (1 + (m - 1) mean(phi)) for a table's m readers: the "n_eff" of judge-panel papers.

    phi is the correlation of two readers' errors on the targets that both answered. Where those
    are too few to hold ten errors, each reader's own rate is taken from all its answers.

    For scores with no cutoff or tolerance, it is the variance of one reader's residual over that
    of their mean, with each reader's offset removed. `mean_phi` is then the residuals' covariance
    over their variance.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.

    Returns
    -------
    KishNEff
        The `estimate` and its interval, from each cluster's first-order effect on `mean_phi`. For
        scores, `error_one` and `error_panel` are the root mean squared residuals of one reader and
        of their mean, and `error_floor` is what the mean of any number like them would keep.

    References
    ----------
    Kish (1965), Survey Sampling: the design effect.

    Examples
    --------
    >>> import corrtom as ct
    >>> round(ct.kish_n_eff(ct.datasets.load_example("digits"), rng=0).estimate, 1)
    2.3
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    if not views.scale(table).has_errors:
        return _of_scores(table, settings)
    pairs = PairCounts.of(Answers.of_readers(table, "kish_n_eff"), "kish_n_eff")
    defined, m = pairs.take(~np.isnan(pairs.steady_phi)), table.n_readers
    notes = (*_pair_notes(pairs, len(defined.a)), *table_notes(table))
    phi = low = high = math.nan
    if len(defined.a):
        phi = float(defined.steady_phi.mean())
        with clock("Resampling"):
            limits = intervals(_sums(defined, views.clusters(table).codes), settings)
        (low,), (high,), flat_notes = without_flat(limits.low, np.minimum(limits.high, 1))
        notes += (*limits.notes, *flat_notes)
    return KishNEff(
        estimate=_effective(m, phi),
        conf_low=_effective(m, high),
        conf_high=_effective(m, low),
        mean_phi=phi,
        n_readers=m,
        n_pairs=len(defined.a),
        n_targets=table.n_targets,
        **settings.fields(),
        notes=notes,
    )


def _of_scores(table: ErrorTable, settings: Resampling) -> KishNEff:
    views.readers(table, "kish_n_eff")
    scored = Scored.of(Estimator.of(table))
    if not scored.has_distances:
        raise UnsupportedTable(
            "kish_n_eff needs residuals or errors, and only a probability has a distance from a "
            "truth of 0 or 1. When making the table, pass cutoff=, the least score that is a yes."
        )
    limits, n_pairs, n_targets = shared_residuals(scored, settings)
    m, (phi, one, panel, floor) = len(scored.source), limits.estimate.tolist()
    notes = [*limits.notes, *range_notes(scored), *scale_notes(table)]
    if message := majority_truth_message(table):
        notes.append(unreliable(message))
    if math.isnan(phi):
        notes.append(
            undefined("Every score is the truth but for an offset, so no residual is left.")
        )
    if n_alone := table.n_targets - n_targets:
        notes.append(f"Left out: {counted(n_alone, 'target')} with only one score.")
    return KishNEff(
        estimate=_effective(m, phi),
        conf_low=_effective(m, limits.high[0]),
        conf_high=_effective(m, limits.low[0]),
        mean_phi=phi,
        n_readers=m,
        n_pairs=n_pairs,
        n_targets=n_targets,
        **settings.fields(),
        error_one=one,
        error_panel=panel,
        error_floor=floor,
        error_floor_low=float(limits.low[-1]),
        error_floor_high=float(limits.high[-1]),
        notes=(*notes, *estimator_notes(scored.estimator)),
    )


def _effective(n_readers: int, mean_phi: float) -> float:
    inflation = 1 + (n_readers - 1) * mean_phi
    return math.inf if inflation <= 1e-12 else float(n_readers / inflation)


def _pair_notes(pairs: PairCounts, n_defined: int) -> Iterator[str]:
    yield from pairs.left_out_notes()
    if n_undefined := len(pairs.a) - n_defined:
        message = (
            f"Left out: {counted(n_undefined, 'pair')} with no phi, since a reader is always "
            "right, or always wrong."
        )
        yield unreliable(message) if n_defined else undefined(message)
    errors = pairs.answers.by_source(pairs.answers.wrong)
    if n_defined and np.median(errors) < FEW_ERRORS:
        yield unreliable(
            f"Most readers make fewer than {FEW_ERRORS} errors, so phi is biased and its interval "
            "may miss. n_eff has an interval that holds for rare errors."
        )


def _influence(pairs: PairCounts) -> FloatArray:
    """A target's effect on the mean phi, as a quadratic form in who erred and who answered."""
    answers, phi, is_thin = pairs.answers, pairs.steady_phi, pairs.is_thin
    rate_a, rate_b = pairs.steady_rates
    weight = 1 / (pairs.shared * len(phi))
    scale = weight / np.sqrt(rate_a * (1 - rate_a) * rate_b * (1 - rate_b))
    n_answers = answers.by_source(answers.total)
    on_both, on_one, on_neither = form = np.zeros((3, answers.n_sources, answers.n_sources))
    both_ways = (pairs.a, pairs.b, rate_a, rate_b), (pairs.b, pairs.a, rate_b, rate_a)
    for own, other, rate, other_rate in both_ways:
        on_both[own, other] = scale / 2
        on_one[own, other] = -scale * other_rate
        on_neither[own, other] = (scale * rate * other_rate - weight * phi) / 2
        # Through the reader's variance: on the shared targets or, if thin, on all its own.
        cell, variance = (own, np.where(is_thin, own, other)), rate * (1 - rate)
        slope = phi / (2 * variance * np.where(is_thin, n_answers[own], pairs.shared) * len(phi))
        np.subtract.at(on_one, cell, slope * (1 - 2 * rate))
        np.subtract.at(on_neither, cell, slope * (rate**2 - variance))
    return form


def _sums(pairs: PairCounts, clusters: IntArray) -> Sums:
    answers, mean_phi = pairs.answers, pairs.steady_phi.mean()
    on_both, on_one, on_neither = _influence(pairs)

    def effect(wrong: Any, asked: Any) -> FloatArray:
        of_errors = (wrong * (wrong @ on_both)).sum(axis=1)
        return of_errors + (asked * (wrong @ on_one + asked @ on_neither)).sum(axis=1)

    wrong, asked = answers.matrix(answers.wrong), answers.matrix(answers.total)
    runs = batches(answers.n_targets, answers.n_sources)
    effects = np.concatenate([effect(wrong[rows], asked[rows]) for rows in runs])
    # Half a cluster on which all err stands for the hard targets that a sample can lack.
    everyone = np.ones((1, answers.n_sources))
    all_wrong = pairs.shared.mean() * effect(everyone, everyone)
    return Sums.by_cluster(
        clusters,
        {"effect": answers.n_targets * effects},
        lambda sums: [mean_phi + sums.effect / sums.n],
        Unseen(design_effect(clusters, answers.by_target(answers.wrong)), effect=all_wrong),
    )
