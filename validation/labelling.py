"""Whether intervals cover and verdicts hold, however the labelled targets were chosen."""

import argparse
import functools
import itertools
from operator import ge, le

import numpy as np
import pandas as pd
from scipy import stats

import corrtom as ct
from validation.claims import LEAST_COVERED, MOST_FALSE, key_of
from validation.claims._designs import (
    DESIGNS,
    N_LABELS,
    N_TARGETS,
    Population,
    Sample,
    panels,
    shares,
    teams,
)
from validation.common import data_folder, in_parallel, markdown, publish, seeded

N_RUNS = 30
# The panel functions are slower, and get one run in this many.
PANEL_STEP = 3
# This design's coverage is the nearest to its bound, so it gets this many times the runs.
CLOSEST, MORE = "mostly disputes", 3
PANELS = ["one judge", "three judges", "twenty judges", "sparse crowd"]
SHARES = {"rare": 0.12, "common": 0.5}
HARMS = ["act, at no benefit", "a cap that is broken", "a choice that is no better"]
REVEALED, MOST_WIDTH = 0.9, 1.25


METHOD = f"""Tables of {N_TARGETS:,} targets are drawn with replacement from real ones, so that the 1s are 12%
or 50%, and about {N_LABELS} are labelled. The judges are the best one, the best three and all twenty, on
the Civil Comments that all answered. The crowd is RTE's, whose "one judge" is whoever answered first. A
subset is the half of the targets that more readers get wrong, with noise.

Each panel, class and design gets {{n_runs}} tables, read once as they are and once with the design declared.
The panel functions get {{n_panels}}, with at most eight candidates. "{CLOSEST}" gets {MORE} times
as many. An interval that is not given, for a class with one label, is not counted.

One such cell is too small to judge
alone, so the aims are on pooled rates, and a cell is clearly low only after Bonferroni's correction. An
undeclared design counts as revealed in a cell if it drew a note in {REVEALED:.0%} of its tables."""
VERDICTS = """## Verdicts

The share of runs in which each was given, unrevealed designs included. The cap is 0.7 of the plain vote's
error."""
WIDTHS = """## Width of `prevalence` over the textbook's, with the design declared

The textbook estimator is told the true strata. It is the stratified mean with Agresti and Coull's
pseudo-labels, Hajek's mean for known chances, or Rogan and Gladen's on the mean vote."""
RANDOM = """## Random labels, undeclared

The share noted; the width of `prevalence` over that when declared, and over Wilson's on the labels alone;
and the width of `accuracy` over that with `unlabelled="ignore"`."""


@functools.cache
def population(panel, share):
    if panel == "sparse crowd":
        folder = data_folder() / "crowd/rte"
        crowd = pd.read_table(folder / "rte_crowd.txt", names=["target", "reader", "answer"])
        truth = (
            pd.read_table(folder / "rte_truth.txt", header=None, index_col=0)[1]
            .sort_index()
            .to_numpy()
        )
        crowd = crowd.sort_values("target", kind="stable")
        everyone, reader = (
            crowd[x].to_numpy().reshape(len(truth), -1) for x in ("answer", "reader")
        )
        answer, truth = everyone - everyone.min(), truth - truth.min()
        everyone = answer
    else:
        judges = pd.read_csv(
            data_folder() / "judges/civil_comments.csv", index_col="target"
        ).dropna()
        truth = judges.pop("truth").to_numpy()
        judges = judges[judges.eq(truth, axis=0).mean().sort_values(ascending=False).index]
        everyone = judges.to_numpy(int)
        answer = everyone[:, : {"one judge": 1, "three judges": 3}.get(panel)]
        reader = np.broadcast_to(np.arange(answer.shape[1]), answer.shape)
    hardness = (everyone != truth[:, None]).mean(axis=1) + 0.2 * seeded("subset").normal(
        size=len(truth)
    )
    return Population(truth, answer, reader, 1 * (hardness > np.median(hardness)), share)


def one_run(case):
    panel, share, design, run = case
    rng, world = seeded("labelling", *case), population(panel, SHARES[share])
    sample, rows = Sample.drawn(rng, world, design), []
    for is_declared in False, True:
        table = sample.table(**(sample.labels.declared if is_declared else {}))
        found, said = shares(world, table, rng), {}
        if panel != "one judge":
            found |= teams(world, table, rng)
        if run % PANEL_STEP == 0:
            more, said = panels(world, table, rng)
            found |= more
        keys = list(map(key_of, found["accuracy"][1].notes))
        said["noted"] = "labels.selective" in keys or "labels.contradicted" in keys
        limits = found["prevalence"][1]
        said |= {"width": limits.conf_high - limits.conf_low, "textbook": sample.textbook_width()}
        alone = ct.joint_failure(table, n=1, n_resamples=300, rng=rng)
        used = found["accuracy"][1]
        said |= {
            "used": used.conf_high - used.conf_low,
            "ignored": alone.conf_high - alone.conf_low,
        }
        labelled = world.truth[sample.rows][sample.labels.is_labelled]
        said["wilson"] = np.ptp(
            stats.binomtest(labelled.sum(), len(labelled)).proportion_ci(method="wilson")
        )
        # One labelled target of a class gives its recall no interval, and says so.
        given = {name: pair for name, pair in found.items() if not np.isnan(pair[1].conf_low)}
        covered = {name: x.conf_low <= truth <= x.conf_high for name, (truth, x) in given.items()}
        about = {"panel": panel, "class": share, "design": design, "declared": is_declared}
        rows += [
            about | {"key": key, "value": float(x), "is_interval": key in covered}
            for key, x in (covered | said).items()
        ]
    return rows


def table_of(rows, index, columns="key"):
    return markdown(rows.pivot_table("value", index, columns, sort=False).reset_index())


def main(n_runs):
    cells = [
        x
        for x in itertools.product(PANELS, SHARES, DESIGNS)
        if x[::2] != ("one judge", "mostly disputes")
    ]
    cases = [(*x, run) for x in cells for run in range(n_runs * (MORE if x[2] == CLOSEST else 1))]
    publish_rows(pd.DataFrame(itertools.chain.from_iterable(in_parallel(one_run, cases))), n_runs)


def publish_rows(rows, n_runs):
    cell = ["panel", "class", "design", "declared"]
    means = rows[~rows.is_interval].pivot_table("value", cell, "key", sort=False).reset_index()
    is_random = means.design.str.endswith("at random")
    means["shown"] = means.declared | is_random | (means.noted >= REVEALED)
    rows = rows.merge(means[[*cell, "shown"]])
    intervals, hidden = rows[rows.is_interval & rows.shown], rows[rows.is_interval & ~rows.shown]
    by_design = intervals.groupby(["design", "declared", "key"]).value.mean()
    by_panel = intervals.groupby(["panel", "class", "key"]).value.mean()
    counts = intervals.groupby([*cell, "key"]).value.agg(["sum", "size"]).reset_index()
    chance = stats.binom.cdf(counts["sum"], counts["size"], LEAST_COVERED)
    clear = counts[chance < 0.05 / len(counts)]
    verdicts = rows[rows.key.isin([*HARMS, "a cap that holds", "act, at a benefit of 0.4"])]
    harm = (
        verdicts[verdicts.key.isin(HARMS) & verdicts.shown]
        .groupby(["design", "declared", "key"])
        .value.mean()
    )
    declared = means[means.declared].assign(value=lambda x: x.width / x.textbook)
    random = means[is_random & ~means.declared]
    lost = random.width.to_numpy() / means[is_random & means.declared].width.to_numpy()
    random = random.assign(
        declared=lost, wilson=random.width / random.wilson, ignored=random.used / random.ignored
    )
    widest = random[["wilson", "ignored"]].max(axis=None)
    aims = [
        (
            "intervals cover in 92% for each design and statistic",
            by_design.min(),
            ge,
            LEAST_COVERED,
        ),
        ("and for each panel, class and statistic", by_panel.min(), ge, LEAST_COVERED),
        (f"none of the {len(counts):,} single cells is clearly under that", len(clear), le, 0),
        (
            "declared designs are within 1.25 times the textbook's width",
            declared.value.max(),
            le,
            MOST_WIDTH,
        ),
        ("no verdict approves harm in over 6.5% of a design's runs", harm.max(), le, MOST_FALSE),
        ("random labels draw a note in under 5% of tables", random.noted.mean(), le, 0.05),
        ("undeclared, they are on average under 1.05 times as wide", lost.mean(), le, 1.05),
        ("using the unlabelled is never over 1.1 times as wide as ignoring them", widest, le, 1.1),
    ]
    blocks = [
        METHOD.format(n_runs=n_runs, n_panels=len(range(0, n_runs, PANEL_STEP))),
        "## Coverage, where the design is declared or revealed",
        table_of(intervals, ["design", "declared"]),
        table_of(intervals, ["panel", "class"]),
        markdown(clear) if len(clear) else "",
        "## Undeclared designs that the data do not reveal",
        table_of(pd.concat([rows[~rows.shown & (rows.key == "noted")], hidden]), cell[:3]),
        VERDICTS,
        table_of(verdicts, ["design", "declared"]),
        WIDTHS,
        table_of(declared, ["design"], "panel"),
        RANDOM,
        markdown(random[[*cell[:3], "noted", "declared", "wilson", "ignored"]]),
    ]
    met = {f"{aim} ({value:.3g})": holds(value, bound) for aim, value, holds, bound in aims}
    publish("However the labels were chosen", blocks, met, name="labelling")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=N_RUNS)
    main(parser.parse_args().runs)
