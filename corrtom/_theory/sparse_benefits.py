"""Benefits on any number of beliefs, held as a sum of units that each depend on a few."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted
from corrtom._theory.counts import binomial, count_degree
from corrtom._theory.parts import Part
from corrtom._theory.patterns import check_n_beliefs, loads, members, subset_sums
from corrtom._theory.sparse_laws import SparseLaw, chances, common_rate

# Interactions below this share of the benefit's range are taken for floating-point error.
_NEGLIGIBLE = 1e-9
_FEW_TERMS = 2000


class SparseBenefit(Result):
    """`base` plus the value of each of `units`. Call it on errors to get their benefit.

    A unit is some beliefs, and a value for each number of them that may be wrong. `np.asarray`
    gives all 2^P patterns.
    """

    _glance = "n_beliefs base"

    n_beliefs: int
    base: float
    units: tuple[Part, ...]

    def __call__(self, wrong: Any) -> Any:
        """The benefit of one pattern, or of each row of them. True or 1 is wrong."""
        flags = np.asarray(wrong)
        if flags.shape[-1:] != (self.n_beliefs,) or not np.isin(flags, (0, 1)).all():
            raise InputError(f"wrong must hold 0 or 1 for each of {self.n_beliefs} beliefs.")
        rows = flags.reshape(-1, self.n_beliefs).astype(bool)
        values = (unit.values[unit.outcomes(rows)] for unit in self.units)
        return sum(values, np.full(len(rows), self.base)).reshape(flags.shape[:-1])[()]

    def __array__(self, dtype: Any = None, copy: Any = None) -> FloatArray:
        beliefs = range(check_n_beliefs(self.n_beliefs))
        values = (unit.by_pattern(beliefs) for unit in self.units)
        return sum(values, np.full(1 << self.n_beliefs, self.base))

    @functools.cached_property
    def _by_size(self) -> dict[int, FloatArray]:
        """The mean value by number wrong, added up over the units of each size."""
        sums = {0: np.array([self.base])}
        for unit in self.units:
            sums[unit.size] = sums.get(unit.size, 0) + unit.mean_by_load()
        return sums

    @functools.cached_property
    def _degrees(self) -> list[int]:
        limit = negligible(self)
        return [_unit_degree(unit, limit) for unit in self.units]

    def _tidy(self) -> pd.DataFrame:
        rows = [(unit.beliefs, *row) for unit in self.units for row in enumerate(unit.values)]
        return pd.DataFrame(rows, columns=["beliefs", "load", "benefit"])

    def _text(self) -> list[str]:
        units = counted(len(self.units), "unit")
        return [f"A benefit of {counted(self.n_beliefs, 'belief')}, in {units}."]


def sum_of_units(n_beliefs: int, units: Iterable[Part], base: float = 0.0) -> SparseBenefit:
    """Units on the same beliefs become one."""
    merged: dict[tuple[int, ...], Any] = {}
    for beliefs, values in units:
        merged[beliefs] = merged.get(beliefs, 0) + values
    base += float(merged.pop((), [0.0])[0])
    parts = tuple(itertools.starmap(Part, merged.items()))
    return SparseBenefit(n_beliefs=n_beliefs, base=base, units=parts)


def term(beliefs: tuple[int, ...], coefficient: float) -> Part:
    """A Mobius term is a unit that counts only when all its beliefs are wrong."""
    return Part(beliefs, np.append(np.zeros(len(beliefs)), coefficient))


def array_of(benefit: SparseBenefit) -> FloatArray | None:
    """The value of every pattern, if that is how the benefit was given."""
    is_array = len(benefit.units) == 1 and not benefit.units[0].is_counted
    return benefit.units[0].values if is_array else None


def decomposed(benefit: SparseBenefit) -> SparseBenefit:
    """An array by its number wrong, or by its few terms, if either loses nothing."""
    if (values := array_of(benefit)) is None:
        return benefit
    count, limit = benefit.n_beliefs, negligible(benefit)
    by_load = benefit._by_size[count]
    if np.abs(values - by_load[loads(count)]).max() <= limit:
        return sum_of_units(count, [Part(tuple(range(count)), by_load)])
    terms = subset_sums(values, -1)
    kept = np.abs(terms) > limit
    if kept.sum() > _FEW_TERMS or np.abs(subset_sums(terms * ~kept)).max() > limit:
        return benefit
    return sum_of_units(count, [term(members(s), terms[s]) for s in np.flatnonzero(kept)])


def value_bounds(benefit: SparseBenefit) -> FloatArray:
    """The benefit with every unit at its worst, and at its best."""
    ends = [(unit.values.min(), unit.values.max()) for unit in benefit.units]
    return benefit.base + np.reshape(ends, (-1, 2)).sum(axis=0)


def negligible(benefit: SparseBenefit) -> float:
    ends = value_bounds(benefit)
    return float(_NEGLIGIBLE * np.ptp(ends) + 16 * np.spacing(np.abs(ends).max()))


def if_independent(benefit: SparseBenefit, error_rate: Any) -> Any:
    """The mean benefit under independent errors at one rate, or at each of several."""
    return sum(binomial(size, error_rate) @ values for size, values in benefit._by_size.items())


def expected(benefit: SparseBenefit, law: SparseLaw) -> float:
    if (rate := common_rate(law)) is not None:
        return float(if_independent(benefit, rate))
    means = (math.fsum(unit.values * chances(law, unit)) for unit in benefit.units)
    return math.fsum([benefit.base, *means])


def unit_degrees(benefit: SparseBenefit) -> list[int]:
    """For each unit, the size of the largest set of beliefs that interact in it."""
    return benefit._degrees


def top_term(benefit: SparseBenefit) -> tuple[int, ...]:
    """A largest set of beliefs that interact."""
    degrees = unit_degrees(benefit)
    if (values := array_of(benefit)) is not None:
        strength = np.abs(subset_sums(values, -1)) * (loads(benefit.n_beliefs) == degrees[0])
        return members(int(strength.argmax()))
    sizes = range(max(degrees, default=0), 0, -1)
    found = next((beliefs for size in sizes for beliefs, _ in terms_of(benefit, size)), ())
    # In a large unit, terms too small for a float can add up over many sets.
    pairs = zip(benefit.units, degrees, strict=True)
    faint = [unit.beliefs[:degree] for unit, degree in pairs if not _coefficient(unit, degree)]
    return max([found, *faint], key=len)


def terms_of(benefit: SparseBenefit, size: int) -> Iterator[tuple[tuple[int, ...], float]]:
    """The Mobius terms of one size that do not cancel between units, strongest units first."""
    pairs = zip(benefit.units, unit_degrees(benefit), strict=True)
    units = [unit for unit, degree in pairs if degree >= size and _coefficient(unit, size)]
    units.sort(key=lambda unit: -np.ptp(unit.values))
    coefficients = [_coefficient(unit, size) for unit in units]
    holders = units_with(units)
    for index, unit in enumerate(units):
        for beliefs in itertools.combinations(unit.beliefs, size):
            holding = set.intersection(*(holders[p] for p in beliefs))
            shares = [coefficients[i] for i in holding]
            if index == min(holding) and abs(sum(shares)) > _NEGLIGIBLE * max(map(abs, shares)):
                yield beliefs, sum(shares)


def units_with(units: Sequence[Part]) -> dict[int, set[int]]:
    """For each belief, the positions of the units that depend on it."""
    holders = collections.defaultdict(set)
    for index, unit in enumerate(units):
        for belief in unit.beliefs:
            holders[belief].add(index)
    return holders


def _coefficient(unit: Part, size: int) -> float:
    """That of each of the unit's sets of this size."""
    return float(np.diff(unit.values[: size + 1], size)[0])


def _unit_degree(unit: Part, limit: float) -> int:
    if not unit.values[:-1].any():
        return unit.size if abs(unit.values[-1]) > limit else 0
    if unit.is_counted:
        return count_degree(unit.values, limit)
    return int(unit.loads[np.abs(subset_sums(unit.values, -1)) > limit].max(initial=0))
