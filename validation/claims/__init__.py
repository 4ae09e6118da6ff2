"""How often each verdict and conclusion is asserted, and each interval covers, in known worlds.

Every other module here is one subject. It has `CLAIMS`, from a claim's key to its wording, and
`WORLDS`. An interval's key is its function's name, with `.term` or `(option)` where it has several.
`_caveats.py` lists the known misses, and the worlds on which a constant was calibrated.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass

MOST_FALSE, LEAST_TRUE, LEAST_COVERED = 0.065, 0.80, 0.92
# For each role of a key, the largest share of runs that may go wrong.
MOST_WRONG = {"false": MOST_FALSE, "true": 1 - LEAST_TRUE, "intervals": 1 - LEAST_COVERED}
# The bounds on 5% errors leave room for the noise of so many runs.
FULL_RUNS = 400


@dataclass(frozen=True)
class World:
    """A way to draw data whose truth is known."""

    name: str
    # Draws one data set from a generator and runs corrtom on it. Gives, for each key below,
    # whether the claim was asserted or the interval covered.
    observe: Callable[..., Mapping[str, bool]]
    false: tuple[str, ...] = ()
    true: tuple[str, ...] = ()
    intervals: tuple[str, ...] = ()
    runs: int = FULL_RUNS

    def keys_by_role(self):
        return [(role, key) for role in MOST_WRONG for key in getattr(self, role)]


def subjects():
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]
    return {name: importlib.import_module(f"{__name__}.{name}") for name in names}


def worlds_of(subject):
    """Workers look a world up by name, since one with a cache cannot be pickled."""
    return {world.name: world for world in importlib.import_module(f"{__name__}.{subject}").WORLDS}


def wrong_share(role, rate):
    """To assert a false claim is wrong; so is not to assert a true one, or not to cover."""
    return rate if role == "false" else 1 - rate


def key_of(sentence):
    """A Conclusion's key, or None for a sentence that claims nothing."""
    return getattr(sentence, "key", None)


def covers(result, truth):
    return bool(result.conf_low <= truth <= result.conf_high)
