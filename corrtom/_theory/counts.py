"""Benefits and laws that depend only on how many beliefs are wrong."""

import functools
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrtom._core import checks
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import FloatArray
from corrtom._core.wording import number
from corrtom._theory.patterns import check_n_beliefs, loads, normalised

MAX_COUNTED_BELIEFS = 500


class CountBenefit(Result):
    """A benefit with `values[k]` for any k wrong beliefs. `np.asarray` gives all 2^P patterns."""

    _glance = "n_beliefs"

    values: FloatArray
    n_beliefs: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> FloatArray:
        return self.values[loads(check_n_beliefs(self.n_beliefs))]

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame({"load": range(self.n_beliefs + 1), "benefit": self.values})

    def _text(self) -> list[str]:
        return [
            f"A benefit of the number wrong among {self.n_beliefs} beliefs: "
            f"{number(self.values[0])} with none, {number(self.values[-1])} with all."
        ]


class CountLaw(Result):
    """A law with `probabilities[k]` for k wrong beliefs, every set of k being equally likely."""

    _glance = "n_beliefs"

    probabilities: FloatArray
    n_beliefs: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> FloatArray:
        load = loads(check_n_beliefs(self.n_beliefs))
        return self.probabilities[load] / special.comb(self.n_beliefs, load)

    @property
    def _error_rate(self) -> float:
        return min(float(self.probabilities @ np.arange(self.n_beliefs + 1)) / self.n_beliefs, 1.0)

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame({"load": range(self.n_beliefs + 1), "probability": self.probabilities})

    def _text(self) -> list[str]:
        load = self._error_rate * self.n_beliefs
        return [f"A law of the number wrong among {self.n_beliefs} beliefs: mean {number(load)}."]


def count_benefit(values: Any) -> CountBenefit:
    """A benefit that is `values[k]` whenever k beliefs are wrong, for up to 500 beliefs.

    Parameters
    ----------
    values
        One for each number of wrong beliefs, from none to all.

    Returns
    -------
    CountBenefit
        Any function that takes a benefit takes it.

    Examples
    --------
    >>> import corrtom as ct
    >>> vote = ct.count_benefit([1] * 26 + [-1] * 26)  # a majority vote among 51
    >>> ct.thm2_check(vote, order=2).certifiable
    False
    """
    array = _by_count("values", values)
    return CountBenefit(values=array, n_beliefs=len(array) - 1)


def count_law(probabilities: Any) -> CountLaw:
    """A law in which k beliefs are wrong with chance `probabilities[k]`, for up to 500 beliefs.

    Every set of k beliefs is as likely as any other. It is the partner of `count_benefit`.

    Parameters
    ----------
    probabilities
        One for each number of wrong beliefs, from none to all. They sum to 1.

    Returns
    -------
    CountLaw
        Any function that takes a law takes it. `tidy` gives load and probability.

    Examples
    --------
    >>> import corrtom as ct
    >>> from scipy import stats
    >>> vote = ct.count_benefit([1] * 13 + [-1] * 13)  # a majority vote among 25
    >>> for spread in stats.binom(25, 0.3), stats.betabinom(25, 0.6, 1.4):
    ...     print(round(ct.expected_benefit(vote, ct.count_law(spread.pmf(range(26)))), 2))
    0.97
    0.51

    Both modules err 30% of the time. Errors that come together take half the vote's benefit.
    """
    index = probabilities.index if isinstance(probabilities, pd.Series) else pd.RangeIndex(0)
    if pd.api.types.is_numeric_dtype(index) and not np.array_equal(index, range(len(index))):
        raise InputError(
            "probabilities is a Series whose index is not 0, 1, ..., P, as value_counts leaves it. "
            "Order it with .reindex(range(P + 1), fill_value=0)."
        )
    array = normalised("probabilities", _by_count("probabilities", probabilities))
    return CountLaw(probabilities=array, n_beliefs=len(array) - 1)


def _by_count(name: str, values: Any) -> FloatArray:
    if hasattr(values, "__len__") and not 2 <= len(values) <= MAX_COUNTED_BELIEFS + 1:
        raise InputError(
            f"{name} needs an entry for 0, 1, ..., P wrong beliefs, with P from 1 to "
            f"{MAX_COUNTED_BELIEFS}; got {len(values):,} entries."
        )
    return checks.finite_vector(name, values)


def binomial(n_beliefs: int, error_rate: Any) -> FloatArray:
    """The law of the number wrong under independent errors; a row for each rate given."""
    wrong = np.arange(n_beliefs + 1)
    rate = np.asarray(error_rate)[..., None]
    ways = np.log(special.comb(n_beliefs, wrong))
    return np.exp(ways + special.xlogy(wrong, rate) + special.xlog1py(n_beliefs - wrong, -rate))


@functools.lru_cache(maxsize=32)
def polynomial_basis(n_beliefs: int, degree: int) -> FloatArray:
    """Orthonormal polynomials on 0..P as rows; plain powers would be hopelessly conditioned."""
    points = np.linspace(-1, 1, n_beliefs + 1)
    basis = np.empty((degree + 1, len(points)))
    basis[0] = len(points) ** -0.5
    for j in range(1, degree + 1):
        row = points * basis[j - 1]
        for _ in range(2):  # the second pass removes what rounding left
            row -= basis[:j] @ row @ basis[:j]
        basis[j] = row / np.linalg.norm(row)
    return basis


def count_degree(values: FloatArray, tolerance: float) -> int:
    """The Mobius degree, whose coefficients are the values' repeated differences.

    Differencing 51 times magnifies rounding by 2^51, so a coefficient counts only above its own
    rounding error. Tiny coefficients can also add up over many sets, which the fit catches.
    """
    n_beliefs = len(values) - 1
    is_typed = all(float(f"{value:.12g}") == value for value in values)
    rounding = Fraction(0.0 if is_typed else 8 * float(np.spacing(np.abs(values).max())))
    differences = np.array([Fraction(repr(value)) for value in values.tolist()])
    degree = 0
    for order in range(1, n_beliefs + 1):
        differences = np.diff(differences)
        if abs(differences[0]) > max(Fraction(tolerance), rounding * 2**order):
            degree = order
    basis = polynomial_basis(n_beliefs, n_beliefs)
    fits = np.cumsum((basis @ values)[:, None] * basis, axis=0)
    misfit = np.abs(fits - values).max(axis=1)
    return max(degree, int(np.count_nonzero(misfit[:-1] > tolerance + 64 * float(rounding))))
