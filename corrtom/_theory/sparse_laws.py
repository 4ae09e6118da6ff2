"""Error laws on any number of beliefs, held as the marginal laws of small blocks."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core import checks
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, Seed
from corrtom._core.wording import counted
from corrtom._theory.counts import binomial
from corrtom._theory.parts import Part, hypergeometric, product
from corrtom._theory.patterns import as_flags, as_indices, check_n_beliefs, loads

_ROOT = -1
# Keeps a conditional law defined where its condition is impossible.
_TINY = 1e-300


class _Node(NamedTuple):
    block: Part
    # The beliefs that it shares with earlier blocks, and the one of those that has them all.
    separator: tuple[int, ...]
    parent: int


class SparseLaw(Result):
    """A law with `rate(beliefs)` and `sample(n)`. `np.asarray` gives all 2^P patterns.

    Each of `blocks` is some beliefs, and the chance of each of their patterns or of each number
    wrong. Blocks that overlap form a junction tree. All other beliefs err independently.
    """

    _glance = "n_beliefs"

    n_beliefs: int
    error_rates: FloatArray
    blocks: tuple[Part, ...] = ()

    def rate(self, beliefs: Iterable[int]) -> float:
        """The chance that all of these beliefs are wrong."""
        last = self.n_beliefs - 1
        asked = {checks.whole_number("A position in beliefs", p, 0, last) for p in beliefs}
        return float(_eliminated(self, sorted(asked), np.array([[0.0], [1.0]]))[0, 0])

    def sample(self, n: int, *, rng: Seed = None) -> BoolArray:
        """The errors of n episodes, with a column for each belief. True is wrong."""
        generator = checks.generator(rng)
        wrong = np.empty((checks.whole_number("n", n, 1), self.n_beliefs), dtype=bool)
        for block, separator, _ in self._tree[0]:
            wrong[:, block.beliefs] = _drawn(block, separator, wrong[:, separator], generator)
        return wrong

    def __array__(self, dtype: Any = None, copy: Any = None) -> FloatArray:
        return pattern_chances(self, range(check_n_beliefs(self.n_beliefs))).copy()

    @functools.cached_property
    def _tree(self) -> tuple[list[_Node], dict[int, int]]:
        """The blocks and then the lone beliefs, and for each belief the first node to have it."""
        in_blocks = {p for block in self.blocks for p in block.beliefs}
        rates = enumerate(self.error_rates)
        lone = [Part((p,), np.array([1 - q, q])) for p, q in rates if p not in in_blocks]
        nodes: list[_Node] = []
        first: dict[int, int] = {}
        for block in (*self.blocks, *lone):
            separator = tuple(p for p in block.beliefs if p in first)
            first |= {p: len(nodes) for p in block.beliefs if p not in first}
            nodes.append(_Node(block, separator, max((first[p] for p in separator), default=_ROOT)))
        return nodes, first

    @functools.cached_property
    def _is_uniform(self) -> bool:
        return not self.blocks and np.ptp(self.error_rates) == 0

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame({"belief": range(self.n_beliefs), "error_rate": self.error_rates})

    def _text(self) -> list[str]:
        ties = f"tied in {counted(len(self.blocks), 'block')}" if self.blocks else "independent"
        return [f"A law of {counted(self.n_beliefs, 'belief')}, whose errors are {ties}."]


def sparse_law(error_rates: Any, blocks: Iterable[Part] = ()) -> SparseLaw:
    rates = np.asarray(error_rates, dtype=float)
    return SparseLaw(n_beliefs=len(rates), error_rates=rates, blocks=tuple(blocks))


def common_rate(law: SparseLaw) -> float | None:
    """The error rate, if errors are independent and all have the same."""
    return float(law.error_rates[0]) if law._is_uniform else None


def are_disjoint(law: SparseLaw) -> bool:
    """Whether no two blocks share a belief, which makes them independent."""
    beliefs = [p for block in law.blocks for p in block.beliefs]
    return len(set(beliefs)) == len(beliefs)


def is_exchangeable(law: SparseLaw, beliefs: Sequence[int]) -> bool:
    """Whether these beliefs are a block by number wrong, or are independent at one rate."""
    touched = [block for block in law.blocks if not set(block.beliefs).isdisjoint(beliefs)]
    if touched:
        return touched[0].is_counted and touched[0].beliefs == tuple(beliefs)
    return bool(np.ptp(law.error_rates[list(beliefs)]) < 1e-13)


def chances(law: SparseLaw, part: Part) -> FloatArray:
    """The chance of each of a part's values."""
    return (count_chances if part.is_counted else pattern_chances)(law, part.beliefs)


def pattern_chances(law: SparseLaw, beliefs: Sequence[int]) -> FloatArray:
    """The marginal law of some ascending beliefs."""
    if (rate := common_rate(law)) is not None:
        return _independent(len(beliefs), rate)
    if (block := _block_with(law, beliefs)) and not block.is_counted:
        return block.summed_to(beliefs).values
    return _eliminated(law, beliefs)[:, 0]


def count_chances(law: SparseLaw, beliefs: Sequence[int]) -> FloatArray:
    """The law of the number wrong among some ascending beliefs."""
    size = len(beliefs)
    if (rate := common_rate(law)) is not None:
        return binomial(size, rate)
    if block := _block_with(law, beliefs):
        return _counts_in(block, beliefs)
    if are_disjoint(law):
        nodes, first = law._tree
        by_node = itertools.groupby(sorted(beliefs, key=first.__getitem__), first.__getitem__)
        counts = (_counts_in(nodes[index].block, list(own)) for index, own in by_node)
        return functools.reduce(np.convolve, counts)
    # The generating function at the roots of unity, inverted.
    roots = np.exp(-2j * np.pi * np.arange(size + 1) / (size + 1))
    return np.maximum(np.fft.ifft(_eliminated(law, beliefs, roots ** [[0], [1]])[0]).real, 0)


def _counts_in(block: Part, beliefs: Sequence[int]) -> FloatArray:
    if block.is_counted:
        return block.values @ hypergeometric(block.size, len(beliefs))
    return np.bincount(loads(len(beliefs)), block.summed_to(beliefs).values).astype(float)


@functools.lru_cache(maxsize=2)
def _independent(n_beliefs: int, error_rate: float) -> FloatArray:
    wrong = np.arange(n_beliefs + 1)
    return (error_rate**wrong * (1 - error_rate) ** wrong[::-1])[loads(n_beliefs)]


def _block_with(law: SparseLaw, beliefs: Sequence[int]) -> Part | None:
    nodes, first = law._tree
    block = nodes[max((first[p] for p in beliefs), default=0)].block
    return block if set(beliefs) <= set(block.beliefs) else None


def _eliminated(law: SparseLaw, beliefs: Sequence[int], weights: Any = None) -> Any:
    """Variable elimination, from the leaves to the root.

    With no `weights`, the beliefs' marginal law in one column. Otherwise, for each column of
    weights for being right and being wrong, the mean of their product over the beliefs.
    """
    nodes, first = law._tree
    asked = set(beliefs)
    messages: dict[int, list[Part]] = {_ROOT: [], **{first[p]: [] for p in asked}}
    while (index := max(messages)) != _ROOT:
        message = _message(nodes[index], messages.pop(index), asked, weights)
        messages.setdefault(nodes[index].parent, []).append(message)
    return functools.reduce(product, messages[_ROOT], Part((), np.ones((1, 1)))).values


def _message(node: _Node, received: list[Part], asked: set[int], weights: Any) -> Part:
    block, separator, _ = node
    own = tuple(p for p in block.beliefs if p in asked and p not in separator)
    if block.is_counted:
        wrong = np.arange(len(own) + 1)
        by_load = (
            block.values if block.size == 1 else block.values @ hypergeometric(block.size, len(own))
        )
        if weights is None:
            return Part(own, (by_load / special.comb(len(own), wrong))[loads(len(own))])
        powers = weights[0] ** wrong[::-1, None] * weights[1] ** wrong[:, None]
        return Part((), by_load[None] @ powers)
    joint = block.summed_to({*own, *separator, *(p for part in received for p in part.beliefs)})
    joint = joint._replace(values=joint.values + _TINY * bool(separator))
    factors = [joint, Part(separator, 1 / joint.summed_to(separator).values), *received]
    if weights is None:
        return functools.reduce(product, factors).summed_to({*separator, *asked})
    factors += [Part((p,), weights) for p in own]
    return functools.reduce(product, factors).summed_to(separator)


def _drawn(
    block: Part, separator: tuple[int, ...], given: BoolArray, rng: np.random.Generator
) -> BoolArray:
    """A block's errors in each episode, given those of its separator."""
    if block.is_counted:
        load = rng.choice(block.size + 1, (len(given), 1), p=block.values / block.values.sum())
        return rng.permuted(np.arange(block.size) < load, axis=1)
    mask = sum(1 << block.beliefs.index(p) for p in separator)
    patterns = np.argsort(np.arange(len(block.values)) & mask, kind="stable")
    rows = (block.values[patterns] + _TINY).reshape(1 << len(separator), -1).cumsum(axis=1)
    # Row r's cumulative chances run from r to r + 1, so one search serves every episode.
    steps = rows / rows[:, -1:] + np.arange(len(rows))[:, None]
    found = np.searchsorted(steps.ravel(), as_indices(given) + 1 - rng.random(len(given)))
    return as_flags(patterns[found], block.size)
