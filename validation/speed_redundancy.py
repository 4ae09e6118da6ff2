"""n_eff against general bootstrap libraries, its growth with size, and memory on a large file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from arch.bootstrap import IIDBootstrap
from scipy import stats

import corrtom as ct
from validation.common import machine, markdown, peak_memory, publish, seeded, timed

N_TARGETS, N_READERS, N_RESAMPLES = 100_000, 10, 2000


def simulated(n_targets):
    rng = seeded("speed", n_targets)
    return rng.random((n_targets, N_READERS)) < rng.beta(0.5, 2, (n_targets, 1))


def time_n_eff(errors):
    """Every call gets a table of its own, so that nothing cached by one serves the next."""
    tables = [ct.as_errors(errors) for _ in range(5)]
    return timed(lambda: ct.n_eff(tables.pop(), n_resamples=N_RESAMPLES, rng=0), repeats=5)


def from_values(joint, rate, axis=-1):
    return np.log(joint.mean(axis=axis)) / np.log(rate.mean(axis=axis))


def peers(errors):
    wrong = errors.sum(axis=1)
    values = stats.hypergeom.sf(2, N_READERS, np.arange(N_READERS + 1), 3)[wrong], wrong / N_READERS
    options = {"n_resamples": N_RESAMPLES, "method": "percentile", "paired": True, "batch": 20}
    return {
        "arch": timed(
            lambda: (
                IIDBootstrap(*values, seed=0)
                .conf_int(from_values, N_RESAMPLES, method="percentile")
                .ravel()
            )
        ),
        "scipy.stats.bootstrap": timed(
            lambda: stats.bootstrap(values, from_values, rng=0, **options).confidence_interval
        ),
    }


def file_run(errors):
    target, reader = np.divmod(np.arange(errors.size), N_READERS)
    frame = pd.DataFrame({"target": target, "reader": reader, "correct": ~errors.ravel()})
    frame["target"] = "question-" + frame.target.astype(str)
    frame["reader"] = "model-" + frame.reader.astype(str)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "answers.csv"
        frame.to_csv(path, index=False)
        code = f"import corrtom as ct; ct.n_eff(ct.read_errors({str(path)!r}))"
        return path.stat().st_size / 1e6, *timed(lambda: peak_memory(code), repeats=1)


def main():
    small, large = simulated(N_TARGETS), simulated(10 * N_TARGETS)
    seconds, result = time_n_eff(small)
    runs = {"corrtom": (seconds, (result.conf_low, result.conf_high)), **peers(small)}
    rows = pd.DataFrame(
        [(name, time, *limits) for name, (time, limits) in runs.items()],
        columns=["tool", "seconds", "conf_low", "conf_high"],
    )
    speedup = rows.seconds[1:].min() / seconds
    growth = time_n_eff(large)[0] / seconds
    building = [timed(lambda errors=errors: ct.as_errors(errors))[0] for errors in (small, large)]
    megabytes, file_seconds, gigabytes = file_run(large)
    publish(
        "Speed of n_eff",
        [
            f"{N_TARGETS:,} targets x {N_READERS} readers, {N_RESAMPLES:,} resamples, best of a few "
            "runs. corrtom starts from a built table; the others get each target's values ready-made.",
            markdown(rows, 4),
            f"Building the table takes {building[0]:.2f} s, and {building[1]:.2f} s at ten times the "
            f"rows. A new process reads 10 million answers from a {megabytes:.0f} MB CSV file and "
            f"computes n_eff in {file_seconds:.1f} s.",
            machine("scipy", "arch"),
        ],
        {
            f"100 times faster than the faster peer ({speedup:.0f} times)": speedup >= 100,
            f"linear growth: ten times the rows take {growth:.1f} times as long": growth < 15,
            f"10 million answers from a file in under 2 GB ({gigabytes:.2f} GB)": gigabytes < 2,
        },
    )


if __name__ == "__main__":
    main()
