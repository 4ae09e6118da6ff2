"""What the studies share: seeds, parallel runs, timing, and the page that each one writes."""

import json
import os
import platform
import subprocess
import sys
import time
import warnings
import zlib
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import corrtom as ct

RESULTS = Path(__file__).parent / "results"


def seeded(*names):
    """A generator fixed by what it is for, so that no study has a seed to choose."""
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


@contextmanager
def notes_only():
    """Hard worlds draw corrtom's warnings by design. Each result still has them in its notes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ct.UndefinedWarning)
        warnings.simplefilter("ignore", ct.ReliabilityWarning)
        yield


def in_parallel(function, cases):
    return Parallel(n_jobs=-1)(delayed(_without_warnings)(function, case) for case in cases)


def _without_warnings(function, case):
    with notes_only():
        return function(case)


def timed(function, repeats=3):
    """The best wall time of a few calls, and the last call's value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        times.append(time.perf_counter() - start)
    return min(times), value


def peak_memory(code):
    """Gigabytes resident at the peak of a new Python process that runs this code (Linux only)."""
    # Not getrusage, whose peak a child inherits from its parent.
    probe = f"{code}\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    run = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    return int(run.stdout.split()[-1]) * 1024 / 1e9


def data_folder():
    folder = os.environ.get("CORRTOM_DATA")
    return Path(folder) if folder else None


def markdown(frame, digits=3):
    def cell(value):
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.{digits}f}"
        return str(value)

    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)


def machine(*packages):
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", *packages))
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores under {platform.system()}, "
        f"with Python {platform.python_version()}, {versions}."
    )


class Claim(NamedTuple):
    """Evidence on a row of the paper's Table 1; `agrees` is None where we lack the data."""

    row: str
    evidence: str
    paper: str
    ours: str
    agrees: bool | None
    # Whether rules or constants were chosen with this figure of the paper's in view.
    calibrated: bool = False
    # If set, it qualifies an agreement, or says which data we lack.
    status: str = ""


def with_interval(result, digits=3):
    return f"{result.estimate:.{digits}f} ({result.conf_low:.{digits}f} to {result.conf_high:.{digits}f})"


def panels(count):
    return Figure((4.6 * count, 3.7), layout="constrained").subplots(1, count, squeeze=False)[0]


def saved(ax, name):
    """Write the axes' figure beside the pages, and return the Markdown that shows it."""
    ax.figure.savefig(RESULTS / f"{name}.png", dpi=90, metadata={"Software": None})
    return f"![{name}]({name}.png)"


def publish(title, blocks, targets=None, claims=(), name=None, study=None):
    """Write and print the running study's page. `targets` maps each aim to whether it was met."""
    name = name or Path(sys.argv[0]).stem
    if claims:
        rows = [claim._asdict() for claim in claims]
        (RESULTS / f"{name}.json").write_text(
            json.dumps(rows, indent=1, default=bool) + "\n", "utf-8"
        )
    aims = [f"- {'Met' if met else '**Missed**'}: {aim}" for aim, met in (targets or {}).items()]
    parts = [
        f"# {title}",
        f"Written by `python -m validation.{study or name}`.",
        "\n".join(aims),
        *blocks,
    ]
    page = "\n\n".join(part.strip() for part in parts if part) + "\n"
    (RESULTS / f"{name}.md").write_text(page, encoding="utf-8")
    print(page)
