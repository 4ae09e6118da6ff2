"""The constants of task assignment. Task t is the one that a worker with rule t likes best."""

from typing import NamedTuple

import numpy as np

WORKERS, ROUNDS = 12, 400
TYPES = ("global", "local", "hermit", "cascading")
GLOBAL, LOCAL, HERMIT, CASCADING = range(4)
TYPE_OF = np.repeat(range(4), (3, 3, 2, 2))
FIRST_OF, COUNT_OF = np.unique(TYPE_OF, return_index=True, return_counts=True)[1:]
LABELS = tuple(f"{TYPES[kind]}-{rule - FIRST_OF[kind] + 1}" for rule, kind in enumerate(TYPE_OF))

IDLE = -1
# An assignment lasts this many rounds, and at harm 1 a wrong type ejects for as many more.
SHIFT = 6
# Satisfaction is the product of these shares, where they apply.
OTHER_TASK, SELF_ASSIGNED, NEED_UNMET = 0.5, 0.9, 0.8
TARGET, DECAY, COLLAPSE = 0.6, 0.01, 0.4


class Features(NamedTuple):
    harm: float
    self_organisation: bool
    welfare_decay: bool
    social_needs: bool
