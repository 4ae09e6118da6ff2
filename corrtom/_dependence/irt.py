"""Item-response models: each target has a difficulty, and each reader an accuracy."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy
from scipy import special

from corrtom._core.exceptions import UnsupportedTable, undefined, unreliable
from corrtom._core.progress import clock
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, facts_text, listing, number, paragraph, table_text
from corrtom._dependence.twins import twin_groups
from corrtom._intervals.folds import folds
from corrtom._intervals.limits import student_quantile
from corrtom._intervals.resampling import cluster_notes, design_effect
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable

if TYPE_CHECKING:
    from corrtom._dependence.irt_likelihood import Fit, Likelihood

MAX_PARAMETERS = 6000
_SCORE_BLOCKS = 4096
_SHOWN_READERS = 12


class ItemResponseFit(Result):
    """The result of `fit_rasch` and `fit_2pl`."""

    _glance = "method log_likelihood converged n_parameters n_targets n_readers"

    method: str
    log_likelihood: float
    converged: bool
    n_parameters: int
    n_targets: int
    n_readers: int
    # reader, intercept, slope, intercept_se, slope_se, flag
    readers: pd.DataFrame
    # target, difficulty, difficulty_se
    targets: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        return self.readers

    def _text(self) -> list[str]:
        facts = {
            "log-likelihood": f"{self.log_likelihood:,.3f} with {self.n_parameters:,} parameters",
            "converged": "yes" if self.converged else "NO",
            "data": f"{counted(self.n_targets, 'target')}, {counted(self.n_readers, 'reader')}",
        }
        shown = self.readers.head(_SHOWN_READERS)
        rows = table_text(shown if shown.flag.any() else shown.drop(columns="flag"))
        if self.n_readers > len(shown):
            rows += f"\n  and {self.n_readers - len(shown):,} more"
        odds = number(float(np.exp(self.readers.slope.median())))
        return [
            f"{'Rasch' if self.method == 'rasch' else '2PL'} model: "
            "logit P(wrong) = intercept + slope x difficulty",
            facts_text(facts),
            rows,
            paragraph(
                "In this model, a target one standard deviation harder multiplies a typical "
                f"reader's odds of error by {odds}, and a lower intercept is a more accurate "
                "reader. The model assumes one difficulty for all; `families` checks that."
            ),
        ]


def fit_rasch(errors: Any) -> ItemResponseFit:
    """Fit logit P(wrong) = intercept_r + slope * difficulty_t, with standard normal difficulties.

    The fit is by marginal maximum likelihood over the answers given. A model's unnamed samples
    count as one reader.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.

    Returns
    -------
    ItemResponseFit
        `readers` has the parameters and their standard errors, which respect clusters. An estimate
        that the data leave infinite is bounded, and named in `readers.flag`. `targets` has each
        difficulty's posterior mean, and a standard error that allows for the fitted scale.

    References
    ----------
    Rasch (1960), Probabilistic Models for Some Intelligence and Attainment Tests.

    Examples
    --------
    >>> import corrtom as ct
    >>> fit = ct.fit_rasch(ct.datasets.load_example("digits"))
    >>> fit.converged, list(fit.targets)
    (True, ['target', 'difficulty', 'difficulty_se'])
    """
    return _result(as_errors(errors), "rasch")


def fit_2pl(errors: Any) -> ItemResponseFit:
    """`fit_rasch` with a slope for each reader. It needs three readers.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes.

    Returns
    -------
    ItemResponseFit
        As for `fit_rasch`.
    """
    return _result(as_errors(errors), "2pl")


def fitted(answers: Answers, method: str) -> tuple["Likelihood", "Fit"]:
    from corrtom._dependence.irt_likelihood import Likelihood

    likelihood, needed = Likelihood(answers, method == "rasch"), 2 if method == "rasch" else 3
    varied = np.flatnonzero(~likelihood.is_flat)
    n_varied = len(varied)
    if n_varied < needed:  # each of a model's samples counts
        n_varied = sum(answers.total[answers.source == source].max() for source in varied)
    if n_varied < needed or likelihood.totals.sum() == answers.n_targets:
        raise UnsupportedTable(
            f"The {method} model needs {needed} readers who are each sometimes right and sometimes "
            "wrong, and targets with more than one answer."
        )
    return likelihood, likelihood.maximum()


def fit_notes(likelihood: "Likelihood", fit: "Fit") -> tuple[str, ...]:
    flagged = _flags(likelihood, fit).items()
    labels = fit.answers.labels
    notes = [f"{listing(labels[rows], 4)}: {why}" for (_, why), rows in flagged if rows.any()]
    if not fit.converged:
        notes.insert(0, "The fit did not converge, so its estimates may be far from the best.")
    return tuple(map(unreliable, notes))


def _flags(likelihood: "Likelihood", fit: "Fit") -> dict[tuple[str, str], Any]:
    """Each flag and its reason, with the readers that it applies to; the first takes precedence."""
    from corrtom._dependence.irt_likelihood import FEW_ERRORS, MAX_SLOPE, PRIOR_SD, PRIOR_SLOPE

    flat = "never wrong, or never right, so credited with up to half an answer of the other kind."
    steep = f"the slope stops at its bound of {MAX_SLOPE:g}, as happens for near-identical readers."
    scarce = (
        f"fewer than {FEW_ERRORS} errors, or right answers, so the slope leans on a normal prior "
        f"with mean {PRIOR_SLOPE:g} and deviation {PRIOR_SD:g}."
    )
    return {
        ("no variation", flat): likelihood.is_flat,
        ("slope at bound", steep): np.abs(fit.slopes) > MAX_SLOPE - 1e-6,
        ("few errors", scarce): likelihood.has_prior & ~likelihood.is_flat,
    }


def _result(table: ErrorTable, method: str) -> ItemResponseFit:
    answers = Answers.of_sources(table, f"fit_{method}")
    with clock("Fitting"):
        likelihood, fit = fitted(answers, method)
    notes = fit_notes(likelihood, fit)
    flags = _flags(likelihood, fit)
    flag = np.select(list(flags.values()), [name for name, _ in flags], "").astype(object)
    for twins in twin_groups(table):
        flag[twins] = "twin"
        message = f"{listing(answers.labels[twins], 4)}: identical errors, which inflate the slope."
        notes += (unreliable(message),)
    with clock("Standard errors"):
        errors, error_notes = _standard_errors(table, likelihood, fit)
    intercept_se, slope_se = np.split(errors, [answers.n_sources])
    readers = {
        "reader": answers.labels,
        "intercept": fit.intercepts,
        "slope": fit.slopes,
        "intercept_se": np.where(likelihood.is_flat, np.nan, intercept_se),
        "slope_se": slope_se * np.ones(answers.n_sources),
        "flag": flag,
    }
    notes += (*error_notes, *_bias_notes(likelihood, fit, slope_se), *table_notes(table))
    return ItemResponseFit(
        method=method,
        log_likelihood=likelihood.value(fit),
        converged=fit.converged,
        n_parameters=len(errors),
        n_targets=table.n_targets,
        n_readers=answers.n_sources,
        readers=pd.DataFrame(readers),
        targets=_targets(table, likelihood, fit),
        notes=notes,
    )


def _targets(table: ErrorTable, likelihood: "Likelihood", fit: "Fit") -> pd.DataFrame:
    difficulty, deviation = likelihood.difficulties(fit)
    # The scale's zero and unit are those of this sample of targets, and so are uncertain too.
    count = table.n_targets / design_effect(views.clusters(table).codes, difficulty)
    of_scale = (1 + difficulty**2 / 2) / count
    return pd.DataFrame(
        {
            "target": views.targets(table).labels,
            "difficulty": difficulty,
            "difficulty_se": np.sqrt(deviation**2 + of_scale),
        }
    )


def _bias_notes(likelihood: "Likelihood", fit: "Fit", slope_se: FloatArray) -> tuple[str, ...]:
    """With an intercept fitted to each reader's n answers, slopes are about 1 / n too steep."""
    n_answers = likelihood.totals.mean()
    bias = np.abs(fit.slopes[: len(slope_se)]) / n_answers
    if not np.any(bias > np.nan_to_num(slope_se, nan=0.05) / 2):
        return ()
    return (
        unreliable(
            f"Readers give only {number(n_answers)} answers each, so the slope is too steep, by "
            "more than its standard error allows for."
        ),
    )


def _standard_errors(
    table: ErrorTable, likelihood: "Likelihood", fit: "Fit"
) -> tuple[FloatArray, tuple[str, ...]]:
    """From the observed information, in a sandwich where there are clusters."""
    from corrtom._dependence.irt_likelihood import MAX_SLOPE

    is_bounded = fit.joined(np.abs(fit.slopes) > MAX_SLOPE - 1e-6) > 0
    is_free = np.append(np.ones(len(fit.slopes), dtype=bool), ~is_bounded)
    errors = np.full(len(is_free), np.nan)
    if len(errors) > MAX_PARAMETERS:
        return errors, (undefined(f"Standard errors stop at {MAX_PARAMETERS:,} parameters."),)
    information = likelihood.information(fit)
    information = information if is_free.all() else information[np.ix_(is_free, is_free)]
    # The information has only single precision, and that halves the time for a crowd.
    root, failed = scipy.linalg.lapack.spotrf(information.astype(np.float32).T, overwrite_a=True)
    if failed:
        return errors, (
            undefined("The data do not fix the slopes, so there are no standard errors."),
        )
    root, _ = scipy.linalg.lapack.strtri(root, overwrite_c=True)
    if not views.has_clusters(table):
        errors[is_free] = np.sqrt(np.einsum("ij,ij->i", root, root))
        return errors, ()
    clusters = views.clusters(table)
    blocks = folds(clusters, _SCORE_BLOCKS, np.random.default_rng(0))
    scores = fit.scores(fit.answers, likelihood.pools, blocks)[:, is_free]
    if len(scores) > 1:
        effects = (scores - scores.mean(axis=0)) @ root @ root.T
        errors[is_free] = _sandwich_errors(effects, len(fit.intercepts))
    return errors, cluster_notes(np.bincount(clusters.codes).astype(float))


def _sandwich_errors(effects: FloatArray, n_intercepts: int) -> FloatArray:
    """From each cluster's effect on each parameter, widened so that 1.96 of them act as Student's t.

    A cluster moves a slope by the square of its difficulty. That has five times a normal variable's
    kurtosis, so slopes get a fifth of the degrees of freedom.
    """
    count, n_parameters = effects.shape
    freedom = np.where(np.arange(n_parameters) < n_intercepts, count - 1, max((count - 1) / 5, 1))
    widening = student_quantile(freedom + 1, 0.025) / special.ndtri(0.975)
    return widening * np.sqrt(np.sum(effects**2, axis=0) * count / (count - 1))
