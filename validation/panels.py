"""Whether select_team's estimate is honest, and whether targets_needed delivers its power."""

import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import corrtom as ct
from validation.common import in_parallel, markdown, publish, seeded

N_RUNS = 1000
# Independent readers of one accuracy: targets, readers, error rate, and when a team fails.
EQUAL = [
    (200, 10, 0.3, "all"),
    (200, 30, 0.3, "majority"),
    (1000, 20, 0.1, "majority"),
    (60, 20, 0.4, "all"),
]
# The pilot's targets, the cluster size, the second reader's shift in logits, and the power asked for.
PILOTS = [
    (500, 1, -0.3, 0.8),
    (200, 1, -0.4, 0.8),
    (500, 1, -0.4, 0.9),
    (600, 10, -0.4, 0.8),
    (500, 1, -0.3, 0.5),
]


def selection(setting):
    n_targets, n_readers, rate, fails = setting
    rng, truth = seeded("selection", setting), stats.binom.sf(2 if fails == "all" else 1, 3, rate)
    tables = (rng.random((n_targets, n_readers)) < rate for _ in range(N_RUNS))
    results = [ct.select_team(table, fails=fails, n_resamples=500, rng=rng) for table in tables]
    runs, single = pd.concat(map(ct.glance, results)), pd.concat(ct.tidy(x)[1:] for x in results)
    return {
        "targets x readers": f"{n_targets} x {n_readers}",
        "fails": fails,
        "truth": truth,
        "in sample": runs.in_sample.mean(),
        "estimate": runs.estimate.mean(),
        "its standard error": runs.estimate.sem(),
        "coverage": np.mean((runs.conf_low <= truth) & (truth <= runs.conf_high)),
        "of its gap to the best single": np.mean(
            (single.conf_low <= truth - rate) & (truth - rate <= single.conf_high)
        ),
    }


def compared(count, size, shift, rng):
    """Two readers on shared targets; in clusters, each also has good and bad ones of its own."""
    cluster = np.arange(count) // size
    own = (size > 1) * rng.normal(size=(cluster[-1] + 1, 2))[cluster]
    wrong = rng.random((count, 2)) < special.expit(
        1.5 * rng.normal(size=(count, 1)) + own + [-1, shift - 1]
    )
    a, b = (ct.from_wide(wrong[:, [side]], values="error", cluster=cluster) for side in (0, 1))
    return ct.compare(a, b, ct.joint_failure, n=1, n_resamples=1000, rng=rng)


def power(setting):
    warnings.simplefilter("ignore")
    pilot, size, shift, asked = setting
    rng, spread = seeded("power", setting), np.hypot(1.5, size > 1)
    difference = stats.norm.expect(
        lambda z: special.expit(spread * z - 1) - special.expit(spread * z - 1 + shift)
    )
    pilots = (compared(pilot, size, shift, rng) for _ in range(N_RUNS))
    needed = [
        ct.targets_needed(each, difference=difference, power=asked).estimate for each in pilots
    ]
    return {
        "pilot": pilot,
        "cluster size": size,
        "difference": difference,
        "targets needed": round(np.mean(needed)),
        "asked": asked,
        "delivered": np.mean([compared(count, size, shift, rng).conf_low > 0 for count in needed]),
    }


def main():
    chosen, planned = (
        pd.DataFrame(in_parallel(selection, EQUAL)),
        pd.DataFrame(in_parallel(power, PILOTS)),
    )
    z = ((chosen.truth - chosen.estimate) / chosen["its standard error"]).max()
    gap = (planned.delivered - planned.asked).abs().max()
    publish(
        "Choosing a team, and planning a comparison",
        [
            f"## select_team\n\n{N_RUNS:,} tables a row of independent readers of equal accuracy, so that "
            "every trio has the same true failure.",
            markdown(chosen, 4),
            f"## targets_needed\n\n{N_RUNS:,} pilots a row, each followed by a study of that size.",
            markdown(planned),
        ],
        {
            f"the estimate is not below the truth by three standard errors (at most {z:.1f})": z
            < 3,
            f"its interval covers at least 0.92 ({chosen.coverage.min():.3f})": chosen.coverage.min()
            >= 0.92,
            f"the power is within five points of that asked for ({100 * gap:.1f})": gap <= 0.05,
        },
    )


if __name__ == "__main__":
    main()
