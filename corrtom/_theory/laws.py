"""Error laws: how likely each pattern of wrong beliefs is."""

from typing import Any

import numpy as np

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted
from corrtom._tables import views
from corrtom._tables.long import as_errors
from corrtom._theory.benefits import belief_sets, checked_benefit
from corrtom._theory.counts import CountBenefit, CountLaw
from corrtom._theory.episodes import Episodes, is_table
from corrtom._theory.parts import Part
from corrtom._theory.patterns import (
    MAX_BELIEFS,
    MAX_SPARSE_BELIEFS,
    as_indices,
    check_n_beliefs,
    halves,
    n_beliefs_of,
    normalised,
    pattern_array,
)
from corrtom._theory.programme import MAX_BELIEFS as MAX_SOLVED
from corrtom._theory.sparse_benefits import SparseBenefit, expected
from corrtom._theory.sparse_laws import SparseLaw, count_chances, sparse_law

Law = FloatArray | CountLaw | SparseLaw


def independent_law(error_rates: Any) -> FloatArray | SparseLaw:
    """The law of beliefs that err independently, at one rate each.

    Parameters
    ----------
    error_rates
        One for each of up to 2,000 beliefs.

    Returns
    -------
    ndarray or SparseLaw
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.
        Past 22 beliefs, a sparse law.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.independent_law([0.1, 0.5])
    array([0.45, 0.05, 0.45, 0.05])
    """
    rates = checks.probabilities("error_rates", error_rates)
    checks.whole_number("The number of error_rates", len(rates), 1, MAX_SPARSE_BELIEFS)
    return _array_if_small(sparse_law(rates))


def shared_law(error_rate: Any, blocks: Any) -> FloatArray | SparseLaw:
    """The law of beliefs that are all right or all wrong within blocks, which are independent.

    Parameters
    ----------
    error_rate
        One number, or one for each block.
    blocks
        Each block's beliefs, or each belief's block.

    Returns
    -------
    ndarray or SparseLaw
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.
        Past 22 beliefs, a sparse law.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.shared_law(0.2, [[0, 1]])
    array([0.8, 0. , 0. , 0.2])
    """
    sets = belief_sets("blocks", block_members(blocks))
    rates = [error_rate] * len(sets) if np.isscalar(error_rate) else error_rate
    if len(rates) != len(sets):
        raise InputError(f"error_rate has {len(rates)} entries for {counted(len(sets), 'block')}.")
    of_beliefs, parts = np.empty(sum(map(len, sets))), []
    for beliefs, rate in zip(sets, checks.probabilities("error_rate", rates), strict=True):
        of_beliefs[list(beliefs)] = rate
        parts.append(Part(beliefs, np.r_[1 - rate, np.zeros(len(beliefs) - 1), rate]))
    return _array_if_small(sparse_law(of_beliefs, [part for part in parts if part.size > 1]))


def empirical_law(errors: Any, *, readers: Any = None) -> FloatArray:
    """The share of targets with each pattern of errors, with a table's readers as the beliefs.

    Only targets that every reader answered count; a warning says how many did not. The checks take
    a law as exact, so give `thm1_check` and `benefit_bounds` the table and not this law.

    Parameters
    ----------
    errors
        A table of up to 22 readers.
    readers
        The reader that stands for each belief, as in `benefit_bounds`.

    Returns
    -------
    ndarray
        The chance of each of the 2^P patterns. Bit p of the index is set where belief p is wrong.
    """
    table = as_errors(errors)
    count = check_n_beliefs(len(views.readers(table, "An error law")))
    wrong = Episodes.by_reader(table, count, readers).wrong
    return np.bincount(as_indices(wrong), minlength=1 << count) / len(wrong)


def expected_benefit(benefit: Any, law: Any, *, readers: Any = None) -> float:
    """The mean benefit of acting on a module whose errors follow this law.

    Parameters
    ----------
    benefit, law, readers
        As in `benefit_bounds`, which also gives an error table's mean an interval.

    Returns
    -------
    float
        Above zero where acting helps.
    """
    checked = checked_benefit(benefit)
    if is_table(law, readers):
        return float(Episodes.of(as_errors(law), benefit, readers).benefits(checked).mean())
    return expected(checked, checked_law(law, checked.n_beliefs))


def checked_law(law: Any, n_beliefs: int | None = None) -> SparseLaw:
    """Any law as blocks, for a benefit of so many beliefs. An array or a `count_law` is one."""
    if isinstance(law, CountLaw):
        block = Part(tuple(range(law.n_beliefs)), law.probabilities)
        law = sparse_law([law._error_rate] * block.size, [block])
    elif not isinstance(law, SparseLaw):
        values = normalised("law", pattern_array("law", law))
        block = Part(tuple(range(n_beliefs_of(values))), values)
        law = sparse_law(np.minimum([wrong.sum() for _, wrong in halves(values)], 1), [block])
    if n_beliefs not in (None, law.n_beliefs):
        raise InputError(
            f"The benefit has {counted(n_beliefs or 0, 'belief')} and the law has {law.n_beliefs}. "
            "For one chance per number of wrong beliefs, use count_law."
        )
    return law


def in_form_of(benefit: Any, law: SparseLaw) -> Law:
    """By the number wrong, by pattern or sparse, as suits the benefit that the user gave."""
    is_by_number = all(block.is_counted and block.size == law.n_beliefs for block in law.blocks)
    if isinstance(benefit, CountBenefit) and law.blocks and is_by_number:
        chances = count_chances(law, range(law.n_beliefs))
        return CountLaw(probabilities=chances, n_beliefs=law.n_beliefs)
    is_sparse = isinstance(benefit, SparseBenefit) or law.n_beliefs > MAX_SOLVED
    return law if is_sparse else np.asarray(law)


def _array_if_small(law: SparseLaw) -> FloatArray | SparseLaw:
    return law if law.n_beliefs > MAX_BELIEFS else np.asarray(law)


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
