"""What does a user wait for: help, the first report, large reports, and workers?

If `CORRTOM_BASELINE` names another checkout, its times are printed beside these, and not stored.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from validation.common import machine, markdown, publish

HERE = Path(__file__).parents[1]
TABLES = """
import time, numpy as np, pandas as pd, corrtom as ct
rng = np.random.default_rng(0)

def errors(n_targets, n_readers, n_models=1):
    model = np.arange(n_readers) * n_models // n_readers
    own = rng.normal(size=(n_targets, n_models))[:, model] if n_models > 1 else 0
    logits = 1.5 * rng.normal(size=(n_targets, 1)) + own + rng.normal(-1, 0.3, n_readers)
    return rng.logistic(size=logits.shape) < logits

def leaderboard(n):
    return ct.from_wide(errors(n, 500), values="error")

def samples(n):
    target, sample = np.divmod(np.arange(100 * n), 100)
    rows = {"target": target, "model": sample // 50, "error": errors(n, 100, 2).ravel()}
    return ct.as_errors(pd.DataFrame(rows), target="target", model="model")

def clustered(n):
    return ct.from_wide(errors(n, 100), values="error", cluster=np.arange(n) // 12)

def verdicts(n, n_labelled):
    truth = rng.integers(2, size=n)
    answers = pd.DataFrame(errors(n, 10) ^ truth[:, None])
    known = np.where(np.arange(n) < n_labelled, truth, np.nan)
    return ct.from_wide(answers.assign(truth=known), values="answer")
"""
MEASURE = """
ct.report(ct.datasets.load_example("digits").query("target < 400"), n_resamples=20, rng=0)
# Too large for plain NumPy, so that the compiled code is loaded.
ct.excess_test(ct.as_errors(errors(6000, 20)), null="2pl", n_resamples=20, rng=0)
ct.excess_test(ct.as_errors(errors(100, 5)), n_resamples=20, rng=0)
table, start = {table}, time.process_time()
made = ct.report(table, rng=0)
seconds = time.process_time() - start
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
print(seconds, peak, *(part.key for part in made._sections if "unsupported" in part.data))
"""
# How to make the table from a number of targets; that number; gigabytes allowed; sections needed.
REPORTS = {
    "500 readers x 14,000 targets": ("leaderboard", 14_000, 2, {"panel", "causes"}),
    "2 models x 50 samples x 30,000 targets": ("samples", 30_000, 1.5, {"excess"}),
    "100 readers x 3,000 targets in 250 clusters": ("clustered", 3000, 1, {"excess"}),
}


def run(checkout, *arguments, **settings):
    """Wall seconds, CPU seconds and output of a new process that uses this checkout's corrtom."""
    environment = os.environ | {"PYTHONPATH": str(checkout), **settings}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start, used = time.perf_counter(), children_cpu()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=checkout, env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, children_cpu() - used, done.stdout.decode()


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def starting(checkout, n_rounds=5):
    """Each command's median times. They take turns, so that a busy spell slows them alike."""
    report = ("-m", "corrtom", "report", "digits")
    commands = {
        "import pandas": ("-c", "import pandas"),
        "corrtom --help": ("-m", "corrtom", "--help"),
        "corrtom report digits, with nothing compiled": report,
        "corrtom report digits, again": report,
    }
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(os.cpu_count()))
    run(checkout, *report)
    rows = []
    for _ in range(n_rounds):
        with tempfile.TemporaryDirectory() as cache:
            for name, words in commands.items():
                rows.append((name, *run(checkout, *words, NUMBA_CACHE_DIR=cache, **threads)[:2]))
    times = pd.DataFrame(rows, columns=["command", "wall seconds", "CPU seconds"])
    return times.groupby("command", sort=False).median()


def starting_aims(starts):
    """By whichever of wall and CPU time is the less flattering."""
    _, helping, first, again = (starts / starts.iloc[0]).max(axis=1)
    aims = {f"help takes a third of importing pandas ({helping:.2f})": helping <= 1 / 3}
    for name, ratio, bounds in ("first", first, (8, 4)), ("second", again, (5, 3)):
        for bound in bounds:
            aims[
                f"the {name} report takes at most {bound} times importing pandas ({ratio:.1f})"
            ] = ratio <= bound
    return aims


def reporting(checkout, table):
    """Seconds, gigabytes at the process's peak, and the sections left out."""
    seconds, peak, *left_out = run(checkout, "-c", TABLES + MEASURE.format(table=table))[2].split()
    return float(seconds), float(peak), set(left_out)


def large_reports():
    rows, aims = [], {}
    for name, (make, n_targets, allowed, needed) in REPORTS.items():
        seconds, peak, left_out = reporting(HERE, f"{make}({n_targets})")
        tenth = reporting(HERE, f"{make}({n_targets // 10})")[0]
        rows.append((name, seconds, seconds / tenth, peak))
        aim = f"the report on {name} has its {' and '.join(sorted(needed))}, in under {allowed} GB"
        aims[aim] = peak < allowed and not needed & left_out
    columns = ["report on", "seconds", "times that for a tenth of the targets", "peak (GB)"]
    return pd.DataFrame(rows, columns=columns), aims


def against(baseline, starts, reports):
    before = dict(starting(baseline, 1)["CPU seconds"])
    for name, (make, n_targets, *_) in REPORTS.items():
        try:
            before[name] = reporting(baseline, f"{make}({n_targets})")[0]
        except subprocess.CalledProcessError:
            before[name] = np.nan
    now = dict(starts["CPU seconds"]) | dict(
        zip(reports["report on"], reports.seconds, strict=True)
    )
    for name, seconds in before.items():
        print(
            f"{name}: {now[name]:.2f} s, {now[name] / seconds:.2f} of the baseline's {seconds:.2f}"
        )


def main():
    starts = starting(HERE)
    reports, aims = large_reports()
    few, every = (reporting(HERE, f"verdicts(100_000, {n})")[0] for n in (500, 100_000))
    publish(
        "What a user waits for",
        [
            "A large report is timed in CPU seconds, after its table is made and its code compiled; "
            "its peak memory includes both. [Reading a file](speed_reading.md) and "
            "[workers](speed_simulators.md) have their own pages.",
            markdown(starts.reset_index(), 2),
            markdown(reports, 2),
            f"With 10 readers' answers to 100,000 targets, the report takes {every:.1f} s when all "
            f"are labelled and {few:.1f} s when 500 are.",
            f"{machine('numba')} The load average was {os.getloadavg()[2]:.1f}.",
        ],
        {
            **starting_aims(starts),
            **aims,
            f"few labels cost at most twice the time of all ({few / every:.2f})": few <= 2 * every,
        },
    )
    if baseline := os.environ.get("CORRTOM_BASELINE"):
        against(Path(baseline), starts, reports)


if __name__ == "__main__":
    main()
