"""The stored rates, and how each stands against its bound."""

import json

import numpy as np
import pandas as pd
from scipy import stats

from validation.claims import FULL_RUNS, MOST_WRONG, worlds_of, wrong_share
from validation.common import RESULTS

MISSED, UNSETTLED = "**missed**", "too few runs to say"


def stored(subject):
    """By world: each key's rate, and the number of "runs" if it is not the world's own."""
    file = RESULTS / "claims" / f"{subject}.json"
    return json.loads(file.read_text("utf-8")) if file.exists() else {}


def store(subject, found):
    known = stored(subject) | found
    current = {world: known[world] for world in worlds_of(subject) if world in known}
    text = json.dumps(current, indent=1) + "\n"
    (RESULTS / "claims" / f"{subject}.json").write_text(text, "utf-8")


def judged(role, rate, runs):
    """Nothing if the aim is met. Short of the full runs, a miss must be more than chance."""
    wrong = wrong_share(role, rate)
    if wrong <= MOST_WRONG[role] + 1e-9:
        return ""
    p_value = stats.binom.sf(np.rint(wrong * runs) - 1, runs, MOST_WRONG[role])
    return UNSETTLED if runs < FULL_RUNS and p_value > 0.05 else MISSED


def rows_of(subject):
    found, rows = stored(subject), []
    for name, world in worlds_of(subject).items():
        rates = found.get(name, {})
        runs = rates.get("runs", world.runs)
        for role, key in world.keys_by_role():
            rate = rates.get(key, np.nan)
            rows.append((role, key, name, runs, rate, judged(role, rate, runs)))
    return pd.DataFrame(rows, columns=["role", "key", "world", "runs", "rate", "aim"])
