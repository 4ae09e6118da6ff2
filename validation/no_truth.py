"""Does the number of labels planned from answers alone give n_eff to the precision promised?"""

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._teams.label_plan import labels_for_n_eff
from validation.claims._votes import public_panels, simulated
from validation.common import data_folder, markdown, notes_only, publish, seeded

RUNS, PRECISION = 60, 0.25
ALMOST_NEVER = "5 good independent readers"

METHOD = f"""The plan sees no truth. That many targets are then drawn with replacement, {RUNS}
times, and `n_eff` for teams of three is computed from them alone. The reach is half the width of
its 95% interval. The plan's margins were calibrated on the public tables and on panels like these;
only the rows marked "held out" were written afterwards. The row of good independent readers is the
stated limit: nothing in the answers of a small panel shows that it is almost never all wrong."""


def panels():
    rng, found = seeded("no_truth"), public_panels(data_folder())
    for name in {"judges", "digits"} & found.keys():
        five = rng.permutation(20)[:5] if name == "judges" else np.arange(0, 20, 4)
        found[f"{name}, 5 readers"] = found[name]._replace(answers=found[name].answers[:, five])
    worlds = {
        "3 readers, 20% wrong": ([0.2] * 3, {}),
        "3 near copies, 10% wrong": ([0.1] * 3, {"shared": 0.9}),
        "5 readers, 5% wrong": ([0.05] * 5, {}),
        "10 readers, 50% wrong, 20 labels": ([0.5] * 10, {"n_labels": 20}),
        "12 independent readers, 15% wrong": ([0.15] * 12, {"shared": 0}),
        "sparse crowd": (np.linspace(0.1, 0.4, 60), {"asked": 0.08, "shared": 0.3}),
        ALMOST_NEVER: ([0.08] * 5, {"shared": 0}),
    }
    held_out = {
        "4 graded readers, 3 labels": ([0.1, 0.2, 0.3, 0.4], {"n_labels": 3, "shared": 0.3}),
        "7 readers, a rare class": ([0.15] * 7, {"first": 0.1, "shared": 0.7}),
        "25 poor readers, half asked": (np.linspace(0.25, 0.45, 25), {"asked": 0.5, "shared": 0.2}),
    }
    worlds |= {f"held out: {name}": world for name, world in held_out.items()}
    made = {
        name: simulated(rng, 5000, np.array(x), **options) for name, (x, options) in worlds.items()
    }
    return dict(sorted(found.items())) | made


def checked(name, panel):
    n_labels = labels_for_n_eff(panel.table(np.zeros(len(panel.truth), bool)), precision=PRECISION)
    errors = np.where(panel.answers < 0, np.nan, panel.answers != panel.truth[:, None])
    errors = errors[np.sum(panel.answers >= 0, axis=1) >= 3]
    reaches = []
    for run in range(RUNS):
        rng = seeded(name, run)
        result = ct.n_eff(rng.choice(errors, n_labels), n_resamples=500, rng=rng)
        reaches.append((result.conf_high - result.conf_low) / 2)
    return name, n_labels, np.median(reaches), np.mean(np.array(reaches) <= PRECISION)


def main():
    columns = ["table", "labels planned", "median reach", f"runs within {PRECISION}"]
    found = pd.DataFrame([checked(*item) for item in panels().items()], columns=columns)
    reach = found["median reach"][found.table != ALMOST_NEVER]
    aims = {
        f"the median reach is at most {PRECISION}, but for the stated limit": reach.max()
        <= PRECISION,
        "the median reach is never under a third of that": reach.min() >= PRECISION / 3,
    }
    publish("Labels planned for a table with no truth", [METHOD, markdown(found)], aims)


if __name__ == "__main__":
    with notes_only():
        main()
