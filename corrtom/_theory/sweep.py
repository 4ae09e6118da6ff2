"""The paper's numerical check of Theorem 2 on random tasks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core import checks
from corrtom._core.progress import progress
from corrtom._core.results import Result
from corrtom._core.types import FloatArray, Seed
from corrtom._core.wording import facts_text, paragraph
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.laws import independent_law
from corrtom._theory.patterns import joint_rates, loads, subset_sums
from corrtom._theory.programme import GREATEST, LEAST, Programme, Solver
from corrtom._theory.theorem2 import Witness, thm2_check

_ACCURACIES = np.arange(1, 20) / 20
_ROUNDING = 1e-7


class Thm2Sweep(Result):
    """The result of `thm2_sweep`."""

    _glance = "n_tasks n_agree n_certifiable"

    n_tasks: int
    n_agree: int
    n_certifiable: int
    tasks: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        return self.tasks

    def _text(self) -> list[str]:
        low = self.tasks.degree <= self.tasks.order
        facts = {
            "degree at most k": f"{low.sum()}; L and U coincide in {self.tasks.agrees[low].sum()}",
            "degree above k": f"{(~low).sum()}; a witness holds in {self.tasks.agrees[~low].sum()}",
        }
        return [
            f"Theorem 2 on {self.n_tasks} random tasks of 2 to 5 beliefs",
            facts_text(facts),
            paragraph(
                f"The computation agrees with the theorem on {self.n_agree} of {self.n_tasks} tasks."
            ),
        ]


def thm2_sweep(n_tasks: int = 120, *, rng: Seed = None) -> Thm2Sweep:
    """Check Theorem 2 on random tasks of 2 to 5 beliefs, each built with a known degree.

    Where the degree is at most the order, linear programmes on the whole benefit must find no
    gap between L and U. Otherwise the witness must hold up, judged from its probabilities alone.

    Parameters
    ----------
    n_tasks
        How many tasks to draw.

    Returns
    -------
    Thm2Sweep
        `n_agree` of `n_tasks`; `tidy` has a row per task.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Theorem 2.
    """
    generator = checks.generator(rng)
    tasks = progress(range(checks.whole_number("n_tasks", n_tasks, 1)), "tasks")
    rows = pd.DataFrame([_trial(generator) for _ in tasks])
    return Thm2Sweep(
        n_tasks=n_tasks,
        n_agree=int(rows.agrees.sum()),
        n_certifiable=int(rows.certifiable.sum()),
        tasks=rows,
    )


def _trial(rng: np.random.Generator) -> dict[str, Any]:
    count = int(rng.integers(2, 6))
    degree, order = rng.integers(1, count + 1, size=2).tolist()
    benefit = _random_task(count, degree, rng)
    result = thm2_check(benefit, order, accuracies=_ACCURACIES, tolerance=0)
    if degree <= order:
        gap = _widest_gap(benefit, order)
        agrees = result.certifiable and gap < _ROUNDING
    else:
        gap = float((result.curve.upper - result.curve.lower).max())
        agrees = not result.certifiable and _holds(result.witness, benefit, loads(count), order)
    return {
        "n_beliefs": count,
        "order": order,
        "degree": degree,
        "certifiable": result.certifiable,
        "gap": gap,
        "window_low": result.window_low,
        "window_high": result.window_high,
        "agrees": agrees and result.degree == degree,
    }


def _random_task(n_beliefs: int, degree: int, rng: np.random.Generator) -> FloatArray:
    load = loads(n_beliefs)
    terms = rng.normal(size=len(load)) * (load <= degree) * (load > 0)
    # One shift of the single costs sets the benefit of all wrong, whatever the interactions.
    terms[load == 1] -= (terms.sum() + 1 + rng.uniform(0.2, 3)) / n_beliefs
    return 1 + subset_sums(terms)


def _widest_gap(benefit: FloatArray, order: int) -> float:
    reduced = Programme.of(checked_benefit(benefit).units, order)
    # Removing the low-order terms first, as thm2_check does, would assume what is being checked.
    whole = replace(reduced, low_terms=0 * reduced.low_terms, high_terms=benefit)
    least, greatest = Solver(whole, LEAST), Solver(whole, GREATEST)
    laws = (np.asarray(independent_law([1 - a] * whole.parts[0].size)) for a in _ACCURACIES)
    return max(greatest.extreme(law).benefit - least.extreme(law).benefit for law in laws)


def _holds(witness: Witness | None, benefit: FloatArray, load: Any, order: int) -> bool:
    if witness is None:
        return False
    laws = np.asarray(witness.harmful), np.asarray(witness.beneficial)
    wanted = (1 - witness.accuracy) ** load
    misses = [np.abs(joint_rates(law) - wanted)[load <= order].max() for law in laws]
    are_laws = min(law.min() for law in laws) >= 0 and max(misses) < 1e-10
    return bool(are_laws and laws[0] @ benefit < 0 < laws[1] @ benefit)
