"""The search for 3 of 100 readers against a Python loop, and the report's panel of 500 readers."""

import itertools
import time

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import machine, markdown, peak_memory, publish, seeded

# On all the data, and on both halves of 20 halvings.
N_CHOICES = 41


def looped(wrong):
    rows = list(wrong)
    teams = itertools.combinations(range(len(rows)), 3)
    return min(teams, key=lambda t: np.count_nonzero(rows[t[0]] & rows[t[1]] & rows[t[2]]))


def answered(n_readers):
    """Equal readers, who give a greedy search the most work, and four labels."""
    rng = seeded("search", n_readers)
    wrong = rng.random((14_000, n_readers), dtype=np.float32) < rng.beta(1, 3, (14_000, 1))
    truth = rng.integers(4, size=14_000, dtype=np.int8)
    answers = (truth[:, None] + wrong * rng.integers(1, 4, wrong.shape, dtype=np.int8)) % 4
    return wrong, ct.from_wide(answers, values="answer", truth=truth)


def cpu_seconds(function):
    start = time.process_time()
    value = function()
    return time.process_time() - start, value


def main():
    (wrong, table), (_, large) = answered(100), answered(500)
    rows, prices = np.ascontiguousarray(wrong.T), dict(enumerate(range(1, 21)))
    few = answered(20)[1]
    runs = {
        "Python loop, one choice": lambda: looped(rows),
        f"select_team, {N_CHOICES} choices and intervals": lambda: (
            ct.select_team(table, fails="all", rng=0).team
        ),
        "a vote of 3 from 500 readers": lambda: ct.select_team(large, fails="vote", rng=0),
        "frontier, 20 readers": lambda: ct.frontier(few, prices=prices, rng=0),
    }
    seconds, values = zip(*map(cpu_seconds, runs.values()), strict=True)
    memory = peak_memory(
        "import validation.speed_search as s; s.ct.select_team(s.answered(500)[1], fails='vote')"
    )
    ratio = N_CHOICES * seconds[0] / seconds[1]
    publish(
        "Speed of the search",
        [
            "All on 14,000 targets with four labels. The first two rows try all 161,700 trios of 100 "
            "readers. The search among 500 is greedy. Memory includes making the table.",
            markdown(pd.DataFrame({"what": list(runs), "CPU seconds": seconds})),
            machine(),
        ],
        {
            f"each choice is 20 times faster than the loop's ({ratio:.0f})": ratio >= 20,
            "both find the same team": values[0] == values[1],
            f"the search among 500 takes under 5 seconds ({seconds[2]:.1f})": seconds[2] < 5,
            f"and under 1.5 GB ({memory:.2f})": memory < 1.5,
        },
    )


if __name__ == "__main__":
    main()
