"""thm2_check against a new cvxpy problem for each bound, and against the last release."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import machine, markdown, publish, seeded, timed

ORDER, ACCURACIES = 2, np.arange(1, 50) / 50
# Seconds of the last release, which had only arrays: on `ring(16)` at order 1, and on `at_the_limit`.
OLD_RING, OLD_LIMIT = 0.30, 437.9


def tasks(n_beliefs):
    rng = seeded("thm2", n_beliefs)
    load = np.bitwise_count(np.arange(2**n_beliefs))
    units = [rng.choice(n_beliefs, size, replace=False) for size in rng.integers(2, 6, 12)]
    return {
        "random": 1 - 2 * load / n_beliefs + rng.normal(0, 0.2, len(load)) * (load % n_beliefs > 0),
        "units": ct.unit_benefit(units, fails=["all", "any", "majority"] * 4, weights=0.25),
        "vote": np.where(2 * load < n_beliefs, 1.0, -1.0),
    }


def ring(n_beliefs):
    units = (np.arange(n_beliefs)[:, None] + np.arange(3)) % n_beliefs
    return ct.unit_benefit(units, fails="majority", weights=3 / n_beliefs)


def on_a_ring(n_beliefs, order):
    benefit = ring(n_beliefs)
    seconds, result = timed(lambda: ct.thm2_check(benefit, order), repeats=5)
    return {
        "beliefs": n_beliefs,
        "order": order,
        "seconds": seconds,
        "exact": result.exact,
        "witness": f"{result.witness.harmful_benefit:.2f}, {result.witness.beneficial_benefit:.2f}",
        "window": f"{result.inner_window_low:.3f} to {result.inner_window_high:.3f}",
        "at the widest": f"{result.window_low:.3f} to {result.window_high:.3f}",
    }


def at_the_limit():
    """14 beliefs with every term, 1,471 rates and one accuracy, as in the limits study."""
    noise = np.r_[0, seeded("thm2", "limit").random(2**14 - 1)]
    benefit = ct.unit_benefit([range(14)], fails="majority") - 0.1 * noise
    return timed(lambda: ct.thm2_check(benefit, 4, accuracies=[0.9]), repeats=1)[0]


def race(name, benefit):
    from validation import reference_thm2  # cvxpy would count toward the limits study's memory

    ours, result = timed(lambda: ct.thm2_check(benefit, ORDER, accuracies=ACCURACIES), repeats=5)
    theirs, curves = timed(lambda: reference_thm2.curves(benefit, ORDER, ACCURACIES), repeats=1)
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
    rings = pd.DataFrame(on_a_ring(*job) for job in [(30, 1), (100, 1), (30, 2), (100, 2)])
    thirty, hundred = rings.seconds[:2]
    array = tasks(16)["random"]
    dense, limit = timed(lambda: ct.thm2_check(array, 1))[0], at_the_limit()
    publish(
        "Speed and agreement of thm2_check",
        [
            "Ten beliefs, order 2, 49 accuracies. cvxpy solves the two curves only, with HiGHS; "
            "`thm2_check` also finds the degree, the window and the witness. Times are the best of a "
            "few runs, so they leave out the seconds that numba spends compiling on first use.",
            markdown(rows.drop(columns="gap")),
            f"The random task takes {larger[14]:.1f} s at 14 beliefs and {larger[16]:.1f} s at 16.",
            "## Sparse tasks",
            "A ring of triples, each lost by a majority: the verdict, witness, window and 49 "
            "accuracies. Where the curve is not exact, both its inner and its outer range are found.",
            markdown(rings),
            f"An array of 16 beliefs with every term takes {dense:.2f} s at order 1. The last release "
            f"took {OLD_RING:.2f} s on the ring of 16.",
            "## The largest programme",
            f"14 beliefs with every term, at order 4 (1,471 rates) and one accuracy, take {limit:.1f} s. "
            f"The last release took {OLD_LIMIT:.0f} s on such a task. Its times are stored, so on "
            "another machine they are only a guide.",
            machine("cvxpy", "highspy", "numba"),
        ],
        {
            f"25 times faster on every task (least {rows.ratio.min():.0f})": rows.ratio.min() >= 25,
            f"equal curves (widest gap {rows.gap.max():.0e})": rows.gap.max() < 1e-6,
            f"the sweep agrees on {sweep.n_agree} of {sweep.n_tasks} tasks": sweep.n_agree == 120,
            "a ring of 30 is exact, and faster than an array of 16 is or was": (
                rings.exact[0] and thirty < min(dense, OLD_RING)
            ),
            f"a ring of 100 is exact, and at most 20 times slower ({hundred / thirty:.1f})": (
                rings.exact[1] and hundred <= 20 * thirty
            ),
            f"the largest programme is 10 times faster than it was ({OLD_LIMIT / limit:.0f})": (
                10 * limit <= OLD_LIMIT
            ),
        },
    )


if __name__ == "__main__":
    main()
