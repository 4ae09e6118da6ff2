"""Whether the damage of wrong beliefs overlaps or compounds."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import counted, paragraph
from corrtom._theory.benefits import checked_benefit
from corrtom._theory.parts import Part
from corrtom._theory.patterns import members, mixed_differences, n_beliefs_of
from corrtom._theory.rounding import checked_tolerance, rounding_note, suspected_rounding
from corrtom._theory.sparse_benefits import SparseBenefit, array_of, negligible, units_with

_MOST_CASES = 1 << 16
_KINDS = {
    (True, True): "modular",
    (True, False): "supermodular",
    (False, True): "submodular",
    (False, False): "neither",
}
_MEANINGS = {
    "modular": Conclusion(
        "modularity.modular", "No wrong beliefs interact, so only each belief's error rate matters."
    ),
    "supermodular": Conclusion(
        "modularity.supermodular",
        "Damage overlaps: a wrong belief costs less once others are wrong.",
    ),
    "submodular": Conclusion(
        "modularity.submodular",
        "Damage compounds: a wrong belief costs more once others are wrong.",
    ),
    "neither": Conclusion(
        "modularity.neither", "Damage overlaps in some places and compounds in others."
    ),
}


class Interaction(Result):
    """B(both wrong) - B(first wrong) - B(second wrong) + B(neither), with `given` also wrong."""

    _glance = "estimate"

    pair: tuple[int, int]
    given: tuple[int, ...]
    estimate: float

    def _text(self) -> list[str]:
        others = ", ".join(map(str, self.given)) or "none"
        verb = "overlaps" if self.estimate > 0 else "compounds"
        return [
            paragraph(
                f"The damage of beliefs {self.pair[0]} and {self.pair[1]} {verb} by "
                f"{abs(self.estimate):.3g} (others wrong: {others})."
            )
        ]


class Modularity(Result):
    """The result of `modularity`."""

    _glance = "kind supermodular submodular n_beliefs"

    kind: str
    supermodular: bool
    submodular: bool
    n_beliefs: int
    # The strongest violation of submodularity, and of supermodularity; None where there is none.
    overlapping: Interaction | None
    compounding: Interaction | None
    # The most that the interactions within the tolerance could move the gap of Theorem 1.
    hidden: float = 0.0

    def _text(self) -> list[str]:
        kind = "neither supermodular nor submodular" if self.kind == "neither" else self.kind
        title = f"This benefit of {counted(self.n_beliefs, 'belief')} is {kind}"
        pairs = [str(pair) for pair in (self.overlapping, self.compounding) if pair is not None]
        return [title, paragraph(_MEANINGS[self.kind]), *pairs]

    def _tidy(self) -> pd.DataFrame:
        found = [x for x in (self.overlapping, self.compounding) if x is not None]
        rows = [(*x.pair, x.given, x.estimate) for x in found]
        return pd.DataFrame(rows, columns=["belief_a", "belief_b", "given", "estimate"])


def modularity(benefit: Any, *, tolerance: float | None = None) -> Modularity:
    """Whether damage overlaps (supermodular) or compounds (submodular), with violating pairs.

    Parameters
    ----------
    benefit
        An array, a `count_benefit` or a sparse benefit.
    tolerance
        How far each value may be off. Interactions of up to four times that are ignored.

    Returns
    -------
    Modularity
        `kind` is "modular", "supermodular", "submodular" or "neither". `tidy` gives the pairs of
        beliefs whose damage overlaps most and compounds most.

    References
    ----------
    Beaumaster and Schrater (2026), arXiv:2610.19051, Section 4.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.modularity(ct.unit_benefit([[0, 1, 2]], fails="all")).compounding
    The damage of beliefs 0 and 1 compounds by 1 (others wrong: 2).
    """
    checked, allowed = checked_benefit(benefit), checked_tolerance(tolerance)
    values, limit = array_of(checked), negligible(checked)
    extremes = list(
        _of_units(checked, limit + 4 * allowed) if values is None else _of_array(values)
    )
    up, down = _strongest(extremes, limit + 4 * allowed)
    kind = _KINDS[down is None, up is None]
    ignored = [abs(x.estimate) for x in extremes if (up if x.estimate > 0 else down) is None]
    # No covariance of two errors is over a quarter.
    hidden = max((x for x in ignored if x > limit), default=0) * math.comb(checked.n_beliefs, 2) / 4
    notes = []
    if hidden:
        notes.append(
            "The interactions that were ignored as within the tolerance could move the benefit of "
            f"associated errors against Theorem 1 by at most {hidden:.2g}."
        )
    if tolerance is None and (rounding := suspected_rounding(checked).tolerance):
        over, under = _strongest(extremes, limit + 4 * rounding)
        if (if_rounded := _KINDS[under is None, over is None]) != kind:
            notes.append(rounding_note(rounding, f"it is then {if_rounded}"))
    return Modularity(
        kind=kind,
        supermodular=down is None,
        submodular=up is None,
        n_beliefs=checked.n_beliefs,
        overlapping=up,
        compounding=down,
        hidden=hidden,
        notes=tuple(notes),
    )


def _strongest(found: Sequence[Interaction], limit: float) -> tuple[Interaction | None, ...]:
    up = max((x for x in found if x.estimate > limit), key=lambda x: x.estimate, default=None)
    down = min((x for x in found if x.estimate < -limit), key=lambda x: x.estimate, default=None)
    return up, down


def _of_array(values: FloatArray) -> Iterator[Interaction]:
    """The least and the greatest interaction of each pair."""
    beliefs = range(n_beliefs_of(values))
    for pair in itertools.combinations(beliefs, 2):
        changes, others = mixed_differences(values, *pair), [p for p in beliefs if p not in pair]
        for index in int(changes.argmin()), int(changes.argmax()):
            given = tuple(others[i] for i in members(index))
            yield Interaction(pair=pair, given=given, estimate=float(changes[index]))


def _of_units(benefit: SparseBenefit, limit: float) -> Iterator[Interaction]:
    """The same, for one pair of each kind: pairs that lie in the same units interact alike."""
    holders = units_with(benefit.units)
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for p, q in (
        pair for unit in benefit.units for pair in itertools.combinations(unit.beliefs, 2)
    ):
        pairs.setdefault(frozenset(holders[p] & holders[q]), (p, q))
    found, unsettled = [], set()
    for holding, pair in pairs.items():
        units = [_mixed_difference(benefit.units[index], pair) for index in holding]
        least, greatest, is_complete = _extremes(units, pair)
        found += [least, greatest]
        if not is_complete:
            # As in Proposition 2, a sign that no unit can make up for is ruled out.
            reach = {sign: sum((sign * unit.values).max() for unit in units) for sign in (1, -1)}
            unsettled |= {sign for sign in reach if reach[sign] > limit}
    if any(all(sign * x.estimate <= limit for x in found) for sign in unsettled):
        raise InputError(
            "Two beliefs share so many units, with losses that bend both ways, that their "
            f"interaction has over {_MOST_CASES:,} cases, and those tried do not settle its sign."
        )
    yield from found


def _mixed_difference(unit: Part, pair: tuple[int, int]) -> Part:
    return Part(tuple(p for p in unit.beliefs if p not in pair), np.diff(unit.values, 2))


def _extremes(units: list[Part], pair: tuple[int, int]) -> tuple[Interaction, Interaction, bool]:
    """Of a sum of units, and whether every case was tried."""
    alike: dict[tuple[bool, ...], list[int]] = {}
    for belief, holding in sorted(units_with(units).items()):
        alike.setdefault(tuple(i in holding for i in range(len(units))), []).append(belief)
    sizes = [len(beliefs) for beliefs in alike.values()]
    # A case is the number wrong among each set of beliefs that lie in the same units.
    if is_complete := math.prod(size + 1 for size in sizes) <= _MOST_CASES:
        cases = np.array(list(itertools.product(*(range(size + 1) for size in sizes))), dtype=int)
    else:
        cases = np.random.default_rng(0).binomial(sizes, np.linspace(0, 1, 4096)[:, None])
    loads = cases @ np.array(list(alike), dtype=int).reshape(-1, len(units))
    changes = np.sum([unit.values[load] for unit, load in zip(units, loads.T, strict=True)], axis=0)

    def interaction(case: Any) -> Interaction:
        wrong = (p for group, k in zip(alike.values(), cases[case], strict=True) for p in group[:k])
        return Interaction(pair=pair, given=tuple(sorted(wrong)), estimate=float(changes[case]))

    return interaction(changes.argmin()), interaction(changes.argmax()), is_complete
