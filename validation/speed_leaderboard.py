"""Time and memory for a large leaderboard, beside the time to read its file."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import corrtom as ct
from validation._boards import judged_frame, random_labels
from validation.common import machine, markdown, notes_only, peak_memory, publish, seeded

SHAPE, N_JUDGES, N_LABELS = (10_000, 100), 3, 100
JUDGED = {"target": ["prompt", "system"], "cluster": "prompt"}
WIDE = {**JUDGED, "values": "answer", "truth": "truth"}

METHOD = f"""{SHAPE[1]} systems on {SHAPE[0]:,} prompts, with {N_JUDGES} judges and {N_LABELS} labels
for each system, in a CSV file with a column for each judge. How the labels were chosen is not declared, so
the time includes testing that. The last row ranks {SHAPE[1]} readers on {SHAPE[0]:,} targets, and has no
aim. Times are CPU seconds on one thread, in one run. The memory is the peak of a new process that reads the
file and ranks it."""


def cases():
    rng = seeded("speed_leaderboard")
    quality = rng.normal(size=(SHAPE[0], 1)) + rng.normal(size=SHAPE) + np.linspace(-1, 1, SHAPE[1])
    seen = quality[..., None] + rng.normal(size=(*SHAPE, N_JUDGES))
    is_labelled = random_labels(rng, SHAPE, N_LABELS)
    scores = judged_frame(
        *(np.rint(3 + x).clip(1, 5).astype(int) for x in (quality, seen)), is_labelled
    )
    yield "scores from 1 to 5", scores, WIDE | {"scale": "interval"}, {"system": "system"}
    verdicts = judged_frame(1 * (quality > 0), 1 * (seen > 0), is_labelled)
    yield "pass or fail", verdicts, WIDE, {"system": "system", "label": 1}
    right = pd.DataFrame(1 * (quality > 0)).add_prefix("model ")
    yield "readers, right or wrong", right, {"values": "correct"}, {}


def cpu_timed(function, *arguments, **options):
    start = time.process_time()
    value = function(*arguments, **options)
    return time.process_time() - start, value


def measured(file, name, frame, reading, options):
    frame.to_csv(file, index=False)
    plain, _ = cpu_timed(pd.read_csv, file)
    read, table = cpu_timed(ct.read_errors, file, **reading)
    ranked, _ = cpu_timed(ct.leaderboard, table, **options)
    code = (
        f"import corrtom as ct; ct.leaderboard(ct.read_errors({file!r}, **{reading}), **{options})"
    )
    return {
        "answers": name,
        "leaderboard, s": ranked,
        "read_errors, s": read,
        "ratio": ranked / read,
        "pandas.read_csv, s": plain,
        "peak GB": peak_memory(code),
    }


def main():
    with tempfile.TemporaryDirectory() as folder, notes_only():
        found = pd.DataFrame([measured(str(Path(folder, "board.csv")), *x) for x in cases()])
    aims = {
        "systems are ranked in under five times the time of `read_errors`": found.ratio[:2].max()
        < 5,
        "in under 2 GB": found["peak GB"][:2].max() < 2,
    }
    publish("Speed of a leaderboard", [METHOD, machine(), markdown(found, 2)], aims)


if __name__ == "__main__":
    main()
