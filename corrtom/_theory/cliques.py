"""The hypergraph of a benefit's units: its components, disjoint blocks and junction tree."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import scipy

from corrtom._theory.parts import Part
from corrtom._theory.programme import LEAST
from corrtom._theory.sparse_benefits import units_with

Beliefs = tuple[int, ...]
# The most beliefs in a clique that is tied to others, and the most patterns in a whole tree.
WIDEST_CLIQUE = 8
_TREE_PATTERNS = 1 << 14


def merged(
    n_beliefs: int,
    joined: Iterable[Beliefs],
    wanted: Iterable[Beliefs] = (),
    allows: Callable[[int], bool] = bool,
) -> list[Beliefs]:
    """Disjoint sets that hold each of `joined` and, in turn, each of `wanted` that size allows."""
    sets = scipy.cluster.hierarchy.DisjointSet(range(n_beliefs))
    for beliefs, is_needed in [*((x, True) for x in joined), *((x, False) for x in wanted)]:
        if is_needed or allows(sum(map(sets.subset_size, {sets[p] for p in beliefs}))):
            for pair in itertools.pairwise(beliefs):
                sets.merge(*pair)
    return [tuple(sorted(subset)) for subset in sets.subsets() if len(subset) > 1]


def junction_tree(units: Sequence[Part]) -> list[Beliefs] | None:
    """Cliques that hold every unit, each meeting those before it within one; None if too wide."""
    neighbours = {
        p: {q for index in holding for q in units[index].beliefs} - {p}
        for p, holding in units_with(units).items()
    }
    eliminated = []
    while neighbours:
        belief = min(neighbours, key=lambda p: len(neighbours[p]))
        others = neighbours.pop(belief)
        if len(others) >= WIDEST_CLIQUE:
            return None
        for p in others:
            neighbours[p] = (neighbours[p] | others) - {p, belief}
        eliminated.append((belief, tuple(sorted(others))))
    places: dict[Beliefs, int] = {}
    for belief, separator in reversed(eliminated):
        # A clique that holds the whole of an earlier one takes its place.
        place = places.pop(separator, len(places))
        places[tuple(sorted([belief, *separator]))] = place
    is_small = sum(1 << len(clique) for clique in places) <= _TREE_PATTERNS
    return sorted(places, key=places.__getitem__) if is_small else None


def gathered(units: Sequence[Part], cliques: Sequence[Beliefs]) -> list[Part]:
    """The units' values by pattern, each added to the first clique that holds it."""
    parts = [Part(clique, np.zeros(1 << len(clique))) for clique in cliques]
    holders = units_with(parts)
    for unit in units:
        part = parts[min(set.intersection(*(holders[p] for p in unit.beliefs)))]
        part.values[:] += unit.by_pattern(part.beliefs)
    return parts


def relaxed(units: Sequence[Part], sense: int) -> list[Part]:
    """Parts whose programme bounds the units' sum from outside, if it does not reach it.

    Small units share a junction tree if it is narrow. A large one is seen only through its number
    wrong, at the most extreme of its values for each number.
    """
    small = [u for u in units if u.size <= WIDEST_CLIQUE]
    large = [u for u in units if u.size > WIDEST_CLIQUE]
    cliques = junction_tree(small) or _largest(small)
    return gathered(small, cliques) + [_envelope(unit, sense) for unit in large]


def _envelope(unit: Part, sense: int) -> Part:
    extreme = scipy.ndimage.minimum if sense == LEAST else scipy.ndimage.maximum
    return unit._replace(values=np.array(extreme(unit.values, unit.loads, range(unit.size + 1))))


def _largest(units: Sequence[Part]) -> list[Beliefs]:
    """The sets of beliefs that no other unit holds."""
    holders = units_with(units)
    holding = (set.intersection(*(holders[p] for p in unit.beliefs)) for unit in units)
    return [unit.beliefs for unit, others in zip(units, holding, strict=True) if len(others) == 1]
