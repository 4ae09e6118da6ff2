"""The item-response fits against girth and the Python package mirt, and the whole report's time."""

import subprocess
import sys
import warnings

import girth
import mirt
import numpy as np
import pandas as pd
from scipy import sparse, special, stats

import corrtom as ct
from validation.common import data_folder, machine, markdown, peak_memory, publish, seeded, timed

GRID = np.linspace(-8, 8, 801)


def dense_errors():
    rng = seeded("2pl")
    logits = rng.normal(-1, 1, 70) + rng.uniform(0.8, 3, 70) * rng.normal(size=(14_000, 1))
    return (rng.random(logits.shape) < special.expit(logits)).astype(int)


def crowd():
    """CIFAR-10H's shape and accuracy: 2,571 readers with 200 of 10,000 targets each."""
    rng, reader = seeded("crowd"), np.repeat(np.arange(2571), 200)
    target = np.concatenate([rng.choice(10_000, 200, replace=False) for _ in range(2571)])
    logits = rng.normal(-4, 0.6, 2571)[reader] + 1.8 * rng.normal(size=10_000)[target]
    error = rng.random(len(logits)) < special.expit(logits)
    return pd.DataFrame({"target": target, "reader": reader, "error": error.astype(int)})


def log_likelihood(wrong, right, intercepts, slopes):
    """One fine grid judges every tool's estimates."""
    logits = np.asarray(intercepts)[:, None] + np.asarray(slopes).reshape(-1, 1) * GRID
    at_node = wrong @ special.log_expit(logits) + right @ special.log_expit(-logits)
    return special.logsumexp(at_node, b=stats.norm.pdf(GRID) * 0.02, axis=1).sum()


def ours(fit):
    return fit.readers.intercept, fit.readers.slope


def from_difficulty(slopes, difficulties):
    return -np.ravel(slopes) * np.ravel(difficulties), slopes


def from_girth(fit):
    return from_difficulty(fit["Discrimination"], fit["Difficulty"])


def from_mirt(fit):
    return from_difficulty(*map(fit.model.parameters.get, ("discrimination", "difficulty")))


def race(wrong, right, tools):
    runs = {name: timed(tool, 5 if name == "corrtom" else 1) for name, tool in tools.items()}
    rows = [(name, time, log_likelihood(wrong, right, *fit)) for name, (time, fit) in runs.items()]
    frame = pd.DataFrame(rows, columns=["tool", "seconds", "log-likelihood"])
    return frame.assign(ratio=frame.seconds / frame.seconds[0]).set_index("tool")


def dense_race():
    x = dense_errors()
    table = ct.as_errors(x)
    tools = {
        "corrtom": lambda: ours(ct.fit_2pl(table)),
        "girth": lambda: from_girth(girth.twopl_mml(x.T)),
        "mirt": lambda: from_mirt(mirt.fit_mirt(x)),
        "mirt, no standard errors": lambda: from_mirt(
            mirt.fit_mirt(x, compute_standard_errors=False)
        ),
    }
    return race(x, 1 - x, tools)


def crowd_race():
    frame = crowd()
    table, cells = ct.as_errors(frame), (frame.target, frame.reader)
    dense = np.full((2571, 10_000), girth.INVALID_RESPONSE)
    dense[cells[::-1]] = frame.error
    tools = {
        "corrtom": lambda: ours(ct.fit_rasch(table)),
        "girth": lambda: from_girth(girth.onepl_mml(dense)),
        "girth, slope fixed at 1": lambda: from_girth(girth.rasch_mml(dense)),
    }
    return race(*(sparse.csr_array((x, cells)) for x in (frame.error, 1 - frame.error)), tools)


def report_time():
    """Seconds for the whole command, and for importing pandas and scipy.stats."""
    flags = [
        "--target",
        "qset",
        "--target",
        "question_id",
        "--reader",
        "llm",
        "--correct",
        "correct",
    ]
    report = [
        "-m",
        "corrtom",
        "report",
        data_folder() / "llm" / "llm-confidence-correct.csv",
        *flags,
    ]
    return [
        timed(
            lambda a=arguments: subprocess.run(
                [sys.executable, *a], capture_output=True, check=True
            )
        )[0]
        for arguments in (report, ["-c", "import pandas, scipy.stats"])
    ]


def main():
    warnings.simplefilter("ignore")
    dense, thin = dense_race(), crowd_race()
    gigabytes = peak_memory(
        "import corrtom, validation.speed_irt as m; corrtom.fit_rasch(m.crowd())"
    )
    of_girth, of_mirt, of_crowd = (
        dense.ratio["girth"],
        dense.ratio.iloc[2:].min(),
        thin.ratio["girth"],
    )
    targets = {
        f"2PL 30 times faster than girth ({of_girth:.0f})": of_girth >= 30,
        f"2PL 5 times faster than mirt at its quickest ({of_mirt:.1f})": of_mirt >= 5,
        f"Rasch 25 times faster than girth's fit of the same model ({of_crowd:.0f})": of_crowd
        >= 25,
        f"Rasch on the crowd in under 1 GB ({gigabytes:.2f})": gigabytes < 1,
        "the best likelihood in both": all(
            frame["log-likelihood"].idxmax() == "corrtom" for frame in (dense, thin)
        ),
    }
    if data_folder():
        report, imports = report_time()
        aim = "the 11-model report within five times the import of pandas and scipy.stats"
        targets[f"{aim} ({report:.1f} s against {imports:.2f} s)"] = report <= 5 * imports
    publish(
        "Speed of the item-response fits",
        [
            "corrtom's times are the best of five, and include standard errors; girth gives none.",
            "## 2PL on 14,000 x 70",
            markdown(dense.reset_index(), 2),
            "## Rasch on 514,200 answers by 2,571 readers",
            markdown(thin.reset_index(), 2),
            machine("numba", "girth", "mirt"),
        ],
        targets,
    )


if __name__ == "__main__":
    main()
