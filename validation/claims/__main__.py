"""`python -m validation.claims` runs every world; see `--help` for less."""

import argparse
import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from validation.claims import LEAST_COVERED, LEAST_TRUE, MOST_FALSE, _rates, subjects, worlds_of
from validation.claims._caveats import CALIBRATED, CALIBRATED_ELSEWHERE, KNOWN_MISSES, calibrates
from validation.common import markdown, notes_only, publish, seeded

METHOD = """Each world draws data whose truth is known, from a seed fixed by the world's name and the
run's number. `validation/claims/` has the worlds. A rate of 5% has a standard error of 1.1 points with 400
runs, and 2.2 with 100. Under 400 runs, a rate beyond its bound is a miss only if a binomial test at 5%
says so.

A row marked *calibration* is from a world that was in view when [a constant](#calibrated-constants) behind
it was chosen, so it may flatter. The other rows report on worlds that chose no such constant."""


def rates(subject, name, runs):
    world, start = worlds_of(subject)[name], time.process_time()
    with notes_only():
        seen = [world.observe(seeded(name, run)) for run in range(runs or world.runs)]
    found = {
        key: round(float(np.mean([run[key] for run in seen])), 4) for _, key in world.keys_by_role()
    }
    print(f"{time.process_time() - start:6.1f} s  {name}: {found}", flush=True)
    return found if len(seen) == world.runs else found | {"runs": len(seen)}


def measure(subject, arguments):
    chosen = [name for name in worlds_of(subject) if arguments.only in name]
    jobs = (delayed(rates)(subject, name, arguments.trial or arguments.runs) for name in chosen)
    found = Parallel(n_jobs=arguments.jobs)(jobs)
    if chosen and not arguments.trial:
        _rates.store(subject, dict(zip(chosen, found, strict=True)))


def known_misses(rows):
    here = set(zip(rows.world, rows.key, strict=True))
    lines = [
        f"- `{miss.key}`, in *{miss.world}*: {miss.reason}"
        for miss in KNOWN_MISSES
        if (miss.world, miss.key) in here
    ]
    return ["## Known misses", "\n".join(lines) or "None."]


def calibrated_constants(rows):
    lines = []
    for constant in CALIBRATED:
        own = rows[rows.key.isin(constant.keys)]
        if len(own):
            tuning = own.world.isin(constant.worlds)
            keys = ", ".join(f"`{key}`" for key in own.key.unique())
            counts = own.world[tuning].nunique(), own.world[~tuning].nunique()
            lines.append((constant.name, keys, *counts))
    columns = ["constant", "bears on", "calibration worlds", "other worlds"]
    return [
        "## Calibrated constants",
        "Where it is not recorded which worlds chose a constant, all that then existed are counted.",
        markdown(pd.DataFrame(lines, columns=columns)),
        CALIBRATED_ELSEWHERE,
    ]


def marked(rows):
    is_calibration = list(map(calibrates, rows.world, rows.key))
    return rows.assign(world=rows.world.mask(is_calibration, rows.world + " *(calibration)*"))


def is_met(rows):
    return not (rows.aim == _rates.MISSED).any()


def write_claims(rows):
    blocks = [METHOD, *known_misses(rows)]
    shown = marked(rows).sort_values("role", kind="stable")
    shown = shown.rename(columns={"role": "there it is", "rate": "asserted"})
    columns = ["world", "there it is", "runs", "asserted", "aim"]
    for name, subject in subjects().items():
        if subject.CLAIMS:
            blocks += [f"## {name.replace('_', ' ').capitalize()}", subject.__doc__]
        for key, wording in subject.CLAIMS.items():
            blocks += [f"**{wording}** (`{key}`)", markdown(shown.loc[shown.key == key, columns])]
    false, true = (rows[rows.role == role] for role in ("false", "true"))
    aims = {
        f"no claim is asserted in over {MOST_FALSE:.1%} of runs where it is false": is_met(false),
        f"each is asserted in {LEAST_TRUE:.0%} of runs where it is plainly true": is_met(true),
    }
    publish("Claims", [*blocks, *calibrated_constants(rows)], aims, name="claims")


def write_intervals(rows):
    shown = marked(rows).sort_values("key", kind="stable")
    shown = shown.assign(interval="`" + shown.key + "`", covered=shown.rate)
    table = markdown(shown[["interval", "world", "runs", "covered", "aim"]])
    blocks = [METHOD, *known_misses(rows), "## Coverage", table, *calibrated_constants(rows)]
    aim = {f"every 95% interval covers in {LEAST_COVERED:.0%} of runs": is_met(rows)}
    publish("Coverage of every interval", blocks, aim, name="intervals", study="claims")


def write_pages():
    rows = pd.concat(map(_rates.rows_of, subjects()), ignore_index=True)
    write_claims(rows[rows.role != "intervals"])
    write_intervals(rows[rows.role == "intervals"])


def parsed():
    parser = argparse.ArgumentParser(prog="python -m validation.claims")
    parser.add_argument("subjects", nargs="*", help="measure these, and leave the pages alone")
    parser.add_argument("--only", default="", metavar="TEXT", help="worlds with this in their name")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--runs", type=int, help="store the rates of so many runs of each world")
    size.add_argument("--trial", type=int, metavar="RUNS", help="a look that stores nothing")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--pages", action="store_true", help="write the pages, measuring only the subjects named"
    )
    arguments, known = parser.parse_args(), subjects()
    if unknown := set(arguments.subjects) - set(known):
        parser.error(f"No subject {min(unknown)}. They are: {', '.join(known)}.")
    names = [name for subject in arguments.subjects or known for name in worlds_of(subject)]
    if not any(arguments.only in name for name in names):
        parser.error(f"No world has {arguments.only!r} in its name.")
    return arguments


def main():
    arguments = parsed()
    for subject in arguments.subjects or ([] if arguments.pages else subjects()):
        measure(subject, arguments)
    if arguments.pages or not (arguments.subjects or arguments.trial):
        write_pages()


if __name__ == "__main__":
    main()
