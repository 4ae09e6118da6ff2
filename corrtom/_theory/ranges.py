"""One end of the range of benefit over all laws with given error rates, at any size.

Only units of a degree above the rates' order can vary, and those that share no belief vary
apart. One programme settles such a component if it is small, or at order 1 if its junction tree
is narrow. Otherwise moving disjoint blocks reaches some way from inside, and a relaxation gives a
bound from outside.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corrtom._theory import cliques
from corrtom._theory.cliques import Beliefs
from corrtom._theory.counts import MAX_COUNTED_BELIEFS
from corrtom._theory.parts import Part, hypergeometric, product
from corrtom._theory.programme import MAX_BELIEFS, Programme, Solver, fits, has_many_rates
from corrtom._theory.rounding import residual
from corrtom._theory.sparse_benefits import (
    SparseBenefit,
    array_of,
    decomposed,
    expected,
    sum_of_units,
    top_term,
    unit_degrees,
)
from corrtom._theory.sparse_laws import (
    SparseLaw,
    chances,
    count_chances,
    is_exchangeable,
    pattern_chances,
    sparse_law,
)

# Up to this many beliefs, a programme over all patterns is quick.
BLOCK = 10
_LARGE_UNIT = 30
_MANY_IN_BLOCKS = 500


class Reached(NamedTuple):
    """A law with the rates asked for, its benefit, and a bound on that figure's error."""

    benefit: float
    law: SparseLaw
    error: float = 0.0


class _Marginals:
    """The programme over the marginal laws of some parts."""

    def __init__(self, parts: Sequence[Part], order: int, sense: int) -> None:
        self.parts, self.programme = parts, Programme.of(parts, order)
        self._solver = Solver(self.programme, sense)

    def reached(self, law: SparseLaw) -> Reached:
        """The law has only the parts' blocks, and is a law only if they form a junction tree."""
        found = self._solver.extreme(np.concatenate([chances(law, x) for x in self.parts]))
        pieces = np.split(found.law, self.programme.starts[1:])
        blocks = map(Part, [part.beliefs for part in self.parts], pieces)
        return Reached(found.benefit, sparse_law(law.error_rates, blocks), found.error)


class _Blocks:
    """Disjoint blocks, each in turn given its extreme law while the others stay as they are."""

    def __init__(
        self, benefit: SparseBenefit, blocks: Sequence[Part], order: int, sense: int
    ) -> None:
        self._benefit, self._order, self._sense = benefit, order, sense
        # A block's values are those of the units inside it. A unit that it cuts can vary with it
        # only if it has more of the unit's beliefs than the order.
        self._blocks: list[tuple[Part, list[Part]]] = []
        for block in blocks:
            own = set(block.beliefs)
            units = [u for u in benefit.units if len(own.intersection(u.beliefs)) > order]
            whole = [u for u in units if own.issuperset(u.beliefs)]
            cut = [u for u in units if not own.issuperset(u.beliefs)]
            self._blocks.append((_added(block, whole), cut))
        self._kept = {b.beliefs: self._solver(b) for b, cut in self._blocks if not cut}

    def reached(self, law: SparseLaw) -> Reached:
        benefit, error = expected(self._benefit, law), 0.0
        for block, cut in self._blocks:
            part = _added(block, [_given(unit, block.beliefs, law) for unit in cut])
            found = (self._kept.get(block.beliefs) or self._solver(part)).reached(law)
            benefit += found.benefit - float(part.values @ chances(law, part))
            law, error = _replaced(law, found.law.blocks), error + found.error
        return Reached(benefit, law, error)

    def _solver(self, part: Part) -> _Marginals:
        return _Marginals([part], self._order, self._sense)


class RangeEnd:
    """The least or greatest benefit, for laws that have the same blocks as `like`."""

    def __init__(self, benefit: SparseBenefit, order: int, sense: int, like: SparseLaw) -> None:
        self.sense, count = sense, benefit.n_beliefs
        self._fixed, varying = _split(benefit, order)
        self._exact: list[_Marginals] = []
        self._relaxations: list[_Marginals] = []
        self._plans: list[tuple[Beliefs, list[_Blocks]]] = []
        for beliefs in cliques.merged(count, [part.beliefs for part in (*varying, *like.blocks)]):
            inside = set(beliefs)
            if not (units := [unit for unit in varying if unit.beliefs[0] in inside]):
                continue
            if parts := _exact_parts(units, beliefs, order, like):
                self._exact.append(_Marginals(parts, order, sense))
                continue
            own = sum_of_units(count, units)
            plans = [_Blocks(own, plan, order, sense) for plan in _plans(own, inside, order, like)]
            self._plans.append((beliefs, plans))
            self._relaxations.append(_Marginals(cliques.relaxed(units, sense), order, sense))
        self.is_exact = not self._relaxations
        # Solves of about a second each: a programme near the limit, an array past it, or many blocks.
        parts = [part for component in self._exact for part in component.parts]
        self.is_slow = (
            any(not part.is_counted and has_many_rates(part.size, order) for part in parts)
            or any(len(unit.values) > 1 << MAX_BELIEFS for unit in varying)
            or sum(len(beliefs) for beliefs, _ in self._plans) > _MANY_IN_BLOCKS
        )

    def inner(self, law: SparseLaw) -> Reached:
        """The most extreme module that was found with the law's rates."""
        found = [component.reached(law) for component in self._exact]
        moved = [block for each in found for block in each.law.blocks]
        for beliefs, plans in self._plans:
            tries = (plan.reached(law) for plan in plans)
            found.append(min(tries, key=lambda each: self.sense * each.benefit))
            moved += [block for block in found[-1].law.blocks if block.beliefs[0] in beliefs]
        benefit = expected(self._fixed, law) + sum(each.benefit for each in found)
        return Reached(benefit, _replaced(law, moved), sum(each.error for each in found))

    def outer(self, law: SparseLaw) -> Reached:
        """A benefit that no module with the law's rates can pass."""
        found = [component.reached(law) for component in (*self._exact, *self._relaxations)]
        benefit = expected(self._fixed, law) + sum(each.benefit for each in found)
        return Reached(benefit, law, sum(each.error for each in found))


def _split(benefit: SparseBenefit, order: int) -> tuple[SparseBenefit, list[Part]]:
    """The part of the benefit whose mean the rates fix, and the other units."""
    count = benefit.n_beliefs
    benefit = decomposed(benefit) if count > BLOCK else benefit
    if array_of(benefit) is not None and not fits(count, order):
        whole = benefit.units[0]
        rest = whole._replace(values=residual(whole, order))
        return sum_of_units(count, [whole._replace(values=whole.values - rest.values)]), [rest]
    pairs = list(zip(benefit.units, unit_degrees(benefit), strict=True))
    fixed = sum_of_units(count, [unit for unit, degree in pairs if degree <= order], benefit.base)
    return fixed, [unit for unit, degree in pairs if degree > order]


def _exact_parts(
    units: list[Part], beliefs: Beliefs, order: int, law: SparseLaw
) -> list[Part] | None:
    """Parts whose programme has the same range as a component, if there are any small enough."""
    is_one_curve = len(units) == 1 and units[0].is_counted and units[0].beliefs == beliefs
    if is_one_curve and is_exchangeable(law, beliefs):
        return units
    if order == 1 and len(beliefs) > BLOCK and (tree := cliques.junction_tree(units)):
        return cliques.gathered(units, tree)
    return cliques.gathered(units, [beliefs]) if fits(len(beliefs), order) else None


def _plans(
    benefit: SparseBenefit, component: set[int], order: int, law: SparseLaw
) -> list[list[Part]]:
    """Ways to cut a component into blocks, none of which cuts a block of the law.

    The first block of the first way holds a term of the highest degree. No other unit can cancel
    that term, so moving this block always moves the benefit, as in the paper's proof. The last
    way moves the whole component by its number wrong, which can share errors among all of it.
    """
    count, top = benefit.n_beliefs, top_term(benefit)
    tied = [block.beliefs for block in law.blocks if block.beliefs[0] in component]
    whole = tuple(sorted(component))
    is_symmetric = is_exchangeable(law, whole)
    # Small pieces of a large unit move it far less than its number wrong does.
    units = [u for u in benefit.units if u.size <= _LARGE_UNIT or not is_symmetric]
    units.sort(key=lambda unit: -np.ptp(unit.values))
    pieces = [u.beliefs[i : i + BLOCK] for u in units for i in range(0, u.size, BLOCK)]
    plans = []
    for joined in [[*tied, top], tied][: 1 + (len(top) > BLOCK)]:
        sets = cliques.merged(count, joined, pieces, lambda size: size <= BLOCK)
        sets.sort(key=lambda beliefs: not set(top) <= set(beliefs))
        blocks = (_empty_block(beliefs, order, law) for beliefs in sets if len(beliefs) > order)
        plans.append([block for block in blocks if block is not None])
    if is_symmetric and len(whole) <= MAX_COUNTED_BELIEFS:
        plans.append([Part(whole, np.zeros(len(whole) + 1))])
    return plans


def _empty_block(beliefs: Beliefs, order: int, law: SparseLaw) -> Part | None:
    if len(beliefs) <= BLOCK:
        return Part(beliefs, np.zeros(1 << len(beliefs)))
    return Part(beliefs, np.zeros(len(beliefs) + 1)) if is_exchangeable(law, beliefs) else None


def _added(block: Part, units: Sequence[Part]) -> Part:
    """With the values of units inside it: by pattern, or as their mean for each number wrong."""
    if block.is_counted:
        values = (hypergeometric(block.size, u.size) @ u.mean_by_load() for u in units)
    else:
        values = (unit.by_pattern(block.beliefs) for unit in units)
    return block._replace(values=sum(values, block.values))


def _given(unit: Part, beliefs: Beliefs, law: SparseLaw) -> Part:
    """A unit's mean given the errors of these beliefs, which are independent of its others."""
    inside = tuple(p for p in unit.beliefs if p in beliefs)
    outside = tuple(p for p in unit.beliefs if p not in beliefs)
    if unit.is_counted:
        return Part(inside, np.correlate(unit.values, count_chances(law, outside)))
    mean = product(unit, Part(outside, pattern_chances(law, outside))).summed_to(inside)
    return Part(inside, mean.values[:, 0])


def _replaced(law: SparseLaw, blocks: Sequence[Part]) -> SparseLaw:
    """With these blocks in place of those that they cover."""
    moved = {p for block in blocks for p in block.beliefs}
    kept = [block for block in law.blocks if block.beliefs[0] not in moved]
    return sparse_law(law.error_rates, [*kept, *blocks])
