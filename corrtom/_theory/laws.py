"""Error laws: how likely each pattern of wrong beliefs is."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError, unreliable
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted
from corrtom._labelling.notes import table_notes
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable
from corrtom._theory.benefits import belief_masks, benefit_array
from corrtom._theory.counts import CountBenefit, CountLaw, binomial, values_of
from corrtom._theory.patterns import (
    MAX_BELIEFS,
    as_flags,
    as_indices,
    check_n_beliefs,
    halves,
    n_beliefs_of,
    normalised,
    pattern_array,
)


def independent_law(error_rates: Any) -> FloatArray:
    """The law of beliefs that err independently, at one rate each.

    Returns
    -------
    ndarray
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.independent_law([0.1, 0.5])
    array([0.45, 0.05, 0.45, 0.05])
    """
    rates = checks.probabilities("error_rates", error_rates)
    check_n_beliefs(len(rates))
    return functools.reduce(lambda law, q: np.append(law * (1 - q), law * q), rates, np.ones(1))


def shared_law(error_rate: Any, blocks: Any) -> FloatArray:
    """The law of beliefs that are all right or all wrong within blocks, which are independent.

    `blocks` lists each block's beliefs, or gives each belief's block. `error_rate` is one number,
    or one for each block.

    Returns
    -------
    ndarray
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.shared_law(0.2, [[0, 1]])
    array([0.8, 0. , 0. , 0.2])
    """
    masks = belief_masks("blocks", block_members(blocks))
    count = functools.reduce(operator.or_, masks).bit_length()
    rates = [error_rate] * len(masks) if np.isscalar(error_rate) else error_rate
    if len(rates) != len(masks):
        raise InputError(f"error_rate has {len(rates)} entries for {counted(len(masks), 'block')}.")
    of_blocks = independent_law(checks.probabilities("error_rate", rates))
    law = np.zeros(1 << count)
    law[as_flags(np.arange(len(of_blocks)), len(masks)) @ np.array(masks)] = of_blocks
    return law


def empirical_law(errors: Any) -> FloatArray:
    """The share of targets with each pattern of errors, with a table's readers as the beliefs.

    Only targets that every reader answered count; a warning says how many did not. A pattern
    never seen gets no chance at all, so give `benefit_bounds` the table and not this law.

    Returns
    -------
    ndarray
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.
    """
    table = as_errors(errors)
    count = check_n_beliefs(len(views.readers(table, "An error law")))
    wrong, _ = views.reader_matrix(table, "An error law")
    left_out_notes(table, len(wrong))
    return np.bincount(as_indices(wrong), minlength=1 << count) / len(wrong)


def left_out_notes(table: ErrorTable, n_complete: int) -> tuple[str, ...]:
    """Warns of the targets that a law cannot use: incomplete ones, and unlabelled ones that differ."""
    notes = table_notes(table)
    if n_dropped := table.n_targets - n_complete:
        message = f"Left out: {counted(n_dropped, 'target')} that not every reader answered."
        notes += (unreliable(message),)
    return notes


def expected_benefit(benefit: Any, law: Any) -> float:
    """The mean benefit of acting on a module whose errors follow this law.

    Returns
    -------
    float
        Above zero where acting helps.
    """
    return matched(benefit, law).expected()


@dataclass(frozen=True)
class BenefitAndLaw:
    """A benefit and a law on the same beliefs: both by the number wrong, or both by pattern."""

    benefit: FloatArray | CountBenefit
    law: FloatArray | CountLaw

    @property
    def error_rates(self) -> FloatArray:
        if isinstance(self.law, CountLaw):
            return np.full(self.law.n_beliefs, self.law._error_rate)
        return np.minimum([wrong.sum() for _, wrong in halves(self.law)], 1)

    def expected(self) -> float:
        return math.fsum(values_of(self.benefit) * values_of(self.law))

    def if_independent(self) -> float:
        """The mean benefit under independent errors at the same rates."""
        if isinstance(self.law, CountLaw):
            return math.fsum(
                values_of(self.benefit) * binomial(self.law.n_beliefs, self.law._error_rate)
            )
        return math.fsum(values_of(self.benefit) * independent_law(self.error_rates))


def matched(benefit: Any, law: Any, limit: int = MAX_BELIEFS) -> BenefitAndLaw:
    if isinstance(benefit, CountBenefit) and isinstance(law, CountLaw):
        check_same_beliefs(benefit.n_beliefs, law.n_beliefs)
        return BenefitAndLaw(benefit, law)
    if isinstance(benefit, CountBenefit) and benefit.n_beliefs > limit:
        raise InputError(
            f"A count_benefit of over {limit} beliefs needs its law by count too. Pass "
            f"count_law(probabilities), with the chances that 0, 1, ..., {benefit.n_beliefs} "
            "beliefs are wrong."
        )
    values, probabilities = benefit_array(benefit, limit), law_array(law, limit)
    check_same_beliefs(n_beliefs_of(values), n_beliefs_of(probabilities))
    return BenefitAndLaw(values, probabilities)


def law_array(law: Any, limit: int = MAX_BELIEFS) -> FloatArray:
    given = np.asarray(law) if isinstance(law, CountLaw) else law
    return normalised("law", pattern_array("law", given, limit))


def check_same_beliefs(in_benefit: int, in_law: int) -> None:
    if in_benefit != in_law:
        raise InputError(
            f"The benefit has {counted(in_benefit, 'belief')} and the law has {in_law}."
        )


def block_members(blocks: Any) -> list[list[int]]:
    """Blocks as lists of positions that cover every belief once, from either way of giving them."""
    if np.isscalar(blocks) or not len(blocks):
        raise InputError("blocks must list each block's beliefs, or give each belief's block.")
    if all(map(np.isscalar, blocks)):
        labels = list(blocks)
        return [[p for p, x in enumerate(labels) if x == label] for label in dict.fromkeys(labels)]
    groups = [list(np.atleast_1d(block)) for block in blocks]
    positions = [checks.whole_number("A position in blocks", p, 0) for g in groups for p in g]
    if sorted(positions) != list(range(len(positions))):
        raise InputError(
            f"blocks must hold each belief from 0 to {max(positions)} exactly once; got {blocks}."
        )
    return [list(map(int, group)) for group in groups]
