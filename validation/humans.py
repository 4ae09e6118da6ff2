"""Section 6.4 on whichever of the human data sets are under CORRTOM_DATA. It downloads nothing."""

import warnings

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import (
    Claim,
    data_folder,
    markdown,
    panels,
    publish,
    saved,
    seeded,
    with_interval,
)

# The paper's ratio to independence, and its series teams' gain in points.
PAPER = {"cifar10h": (39, "1.8 to 2.6"), "crema_d": (2.7, "11 to 14"), "gjp": (2.7, "5 to 9")}
BANDS = [(0, 1 / 3), (1 / 3, 2 / 3), (2 / 3, 1), (0.9, 1)]
# Fewer targets or readers than this are an excerpt, too small to speak for the data set.
ENOUGH = 100
# CIFAR-10H's rater-level file, as others report it: its votes, and their accuracy.
RAW_VOTES, RAW_ACCURACY = 514_200, 0.9487
N_RESTORED = 20
LACKING = "needs the full rater file"


def attempt(load, name, **options):
    try:
        return load(data_folder() / name, **options) if data_folder() else None
    except ct.InputError as error:
        print(f"Skipping {name}: {error}")
        return None


def tables():
    data = ct.datasets
    for name, load in ("cifar10h", data.load_cifar10h), ("crema_d", data.load_crema_d):
        raters = attempt(load, name, readers=True)
        yield name, raters if raters and raters.n_readers >= ENOUGH else attempt(load, name)
    yield "gjp", attempt(data.load_gjp, "gjp")


def redundancy(name, table):
    is_named = "reader" in table.to_frame()
    options = {"baseline": "readers" if is_named else "pooled", "rng": seeded(name)}
    every, series = (ct.joint_failure(table, fails=fails, **options) for fails in ("all", "any"))
    kind = "excerpt" if table.n_targets < ENOUGH else "raters" if is_named else "counts"
    ratio = f"{every.ratio:.3g} ({every.ratio_low:.3g} to {every.ratio_high:.3g})"
    row = {
        "data": f"{name} ({kind})",
        "targets": f"{every.n_targets:,}",
        "all three wrong": with_interval(every, 4),
        "over independence": ratio,
        "paper": str(PAPER[name][0]),
        "series gain, points": f"{100 * (series.independent - series.estimate):.1f}",
        "paper's": PAPER[name][1],
    }
    claim = Claim("redundancy", row["data"], f"{PAPER[name][0]} times independence", ratio, None)
    if kind == "excerpt":
        return row, claim._replace(status=LACKING)
    is_near = every.ratio_low <= PAPER[name][0] <= every.ratio_high
    return row, claim._replace(
        agrees=every.ratio_low > 1, status="" if is_near else "direction only"
    )


def restored(images):
    """The ratio with the votes that the counts lack put back, on images drawn at random."""
    counts, rng = images.to_frame(), seeded("restored")
    n_votes = RAW_VOTES - counts.total.sum()
    n_wrong = round(RAW_VOTES * (1 - RAW_ACCURACY)) - counts.wrong.sum()
    ratios, evenly = [], np.full(len(counts), 1 / len(counts))
    for _ in range(N_RESTORED):
        wrong, right = rng.multinomial([n_wrong, n_votes - n_wrong], evenly)
        table = ct.from_counts(counts.wrong + wrong, counts.total + wrong + right)
        ratios.append(ct.joint_failure(table, n_resamples=10, rng=rng).ratio)
    return (
        f"CIFAR-10H's counts lack {n_votes:,} of the rater-level file's votes. By that file's reported "
        f"accuracy, {RAW_ACCURACY}, about {n_wrong:,} of those are wrong. "
        f"Put back on random images, they make the ratio {np.mean(ratios):.1f} ({min(ratios):.1f} to "
        f"{max(ratios):.1f} over {N_RESTORED} draws), where the paper has 39."
    )


def by_modality(clips):
    rows = ct.by(clips, "modality", ct.joint_failure, rng=seeded("modality"))
    return [
        "The paper counts 7,442 clips in CREMA-D, which is one modality, and we pool three. Audio-visual "
        "clips alone (both) come nearest to its 2.7. The counts also lack the slowest answers.",
        markdown(rows[["modality", "error_rate", "estimate", "ratio", "ratio_low", "ratio_high"]]),
    ]


def explanations(found):
    counted = {name: table for name, table in found.items() if "reader" not in table.to_frame()}
    if counted:
        yield "## Why the counts differ from the paper\n\nThese are explanations, not reproductions."
    if "cifar10h" in counted:
        yield restored(counted["cifar10h"])
    if "crema_d" in counted:
        yield from by_modality(counted["crema_d"])


def excerpt_note(table):
    if table.n_targets >= ENOUGH:
        return ""
    return f"This is an excerpt of {table.n_targets} targets, too few to test the paper's claim."


def bands(named):
    axes, blocks = panels(len(named)), []
    for ax, (name, table) in zip(axes, named.items(), strict=True):
        curve = ct.accuracy_curve(table, bands=BANDS, baseline="readers", rng=seeded(name))
        ct.plot(curve, ax=ax).set_title(f"{name}, {table.n_targets:,} targets")
        blocks += [
            f"### {name}",
            excerpt_note(table),
            markdown(ct.tidy(curve).filter(regex="^(?!quantile)"), 4),
        ]
    return [
        "## Accuracy bands\n\nOnly data that name their readers can be banded.",
        saved(ax, "figure3"),
        *blocks,
    ]


def groups(forecasts):
    """Teams within a year; training among individuals, within their year and condition."""
    tests = [
        ("team", forecasts, ["year"], 2, "1.15 (1.11 to 1.20)"),
        ("team", forecasts, ["year"], 3, "1.21 (1.11 to 1.41)"),
        (
            "training",
            forecasts.query("team != team"),
            ["year", "condition"],
            2,
            "1.00 (0.996 to 1.006)",
        ),
    ]
    for group, table, strata, n, paper in tests:
        rows = table.to_frame()
        changes = rows.groupby([*strata, "reader"])[group].transform("nunique") > 1
        movers = list(rows.reader[changes].unique())
        try:
            result = ct.group_test(
                table.query("reader not in @movers"),
                group=group,
                strata=strata,
                n=n,
                n_resamples=1000,
                rng=seeded(group),
            )
            yield group, n, with_interval(result), f"{result.p_value:.3f}", paper, len(movers)
        except ct.InputError as error:
            yield group, n, str(error), "", paper, len(movers)


def main():
    warnings.simplefilter("ignore")
    found = {name: table for name, table in tables() if table is not None}
    results = [redundancy(*item) for item in found.items()]
    claims = [claim for _, claim in results]
    claims += [
        Claim("redundancy", n, f"{PAPER[n][0]} times independence", "", None, status=LACKING)
        for n in PAPER
        if n not in found
    ]
    blocks = [
        "The paper used the rater-level files and does not give its filters, so its ratios are not "
        "targets. Counts have no readers' own rates, and are set against the pooled one."
    ]
    if results:
        blocks += ["## Teams of three", markdown(pd.DataFrame([row for row, _ in results]))]
    blocks += explanations(found)
    if named := {name: table for name, table in found.items() if "reader" in table.to_frame()}:
        blocks += bands(named)
    if "gjp" in found:
        columns = [
            "same",
            "n",
            "joint errors over different groups'",
            "p",
            "paper",
            "readers left out",
        ]
        blocks += [
            "## Forecasters' teams and training\n\nA reader who changes group within a year is left out.",
            excerpt_note(found["gjp"]),
            markdown(pd.DataFrame(groups(found["gjp"]), columns=columns)),
        ]
    if messages := attempt(ct.datasets.load_diplomacy, "diplomacy"):
        knee = ct.belief_knee(messages, rng=seeded("knee"))
        blocks += [
            "## Diplomacy\n\nThe paper has 91.4%, 94.9% and six false accusations.",
            f"```\n{knee}\n```",
        ]
    publish("Human readers", blocks, claims=claims)


if __name__ == "__main__":
    main()
