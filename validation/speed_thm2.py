"""The whole of thm2_check against a new cvxpy problem for each bound."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation import reference_thm2
from validation.common import machine, markdown, publish, seeded, timed

ORDER, ACCURACIES = 2, np.arange(1, 50) / 50


def tasks(n_beliefs):
    rng = seeded("thm2", n_beliefs)
    load = np.bitwise_count(np.arange(2**n_beliefs))
    units = [rng.choice(n_beliefs, size, replace=False) for size in rng.integers(2, 6, 12)]
    return {
        "random": 1 - 2 * load / n_beliefs + rng.normal(0, 0.2, len(load)) * (load % n_beliefs > 0),
        "units": ct.unit_benefit(units, fails=["all", "any", "majority"] * 4, weights=0.25),
        "vote": np.where(2 * load < n_beliefs, 1.0, -1.0),
    }


def race(name, benefit):
    ours, result = timed(lambda: ct.thm2_check(benefit, ORDER, accuracies=ACCURACIES), repeats=5)
    theirs, curves = timed(lambda: reference_thm2.curves(benefit, ORDER, ACCURACIES), repeats=2)
    gap = np.abs(result.curve[["lower", "upper"]].to_numpy() - curves).max()
    return name, ours, theirs, theirs / ours, gap


def main():
    rows = pd.DataFrame(
        [race(*task) for task in tasks(10).items()],
        columns=["task", "thm2_check (s)", "cvxpy (s)", "ratio", "gap"],
    )
    larger = {
        p: timed(lambda p=p: ct.thm2_check(tasks(p)["random"], ORDER), 1)[0] for p in (14, 16)
    }
    sweep = ct.thm2_sweep(rng=seeded("sweep"))
    publish(
        "Speed and agreement of thm2_check",
        [
            "Ten beliefs, order 2, 49 accuracies. cvxpy solves the two curves only, with HiGHS; "
            "`thm2_check` also finds the degree, the window and the witness. Times are the best of a "
            "few runs, so they leave out the seconds that numba spends compiling on first use.",
            markdown(rows.drop(columns="gap")),
            f"The random task takes {larger[14]:.1f} s at 14 beliefs and {larger[16]:.1f} s at 16.",
            machine("cvxpy", "highspy", "numba"),
        ],
        {
            f"25 times faster on every task (least {rows.ratio.min():.0f})": rows.ratio.min() >= 25,
            f"equal curves (widest gap {rows.gap.max():.0e})": rows.gap.max() < 1e-6,
            f"the sweep agrees on {sweep.n_agree} of {sweep.n_tasks} tasks": sweep.n_agree == 120,
        },
    )


if __name__ == "__main__":
    main()
