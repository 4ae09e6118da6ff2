"""Readers err by a logistic law on targets of normal difficulty, so true values are integrals."""

from functools import partial

import numpy as np

import corrtom as ct
from validation.claims import World, covers, key_of
from validation.claims._tables import all_wrong, difficulties, draw_errors, table_of

CLAIMS = {
    "compare.higher": "One table has the higher value",
    "compare.no_worse": "Table a is as good as b, to within the margin",
    "accuracy_curve.separates": "Teams from the most accurate band fail less",
}


def asserted(result):
    return hasattr(result._meaning(), "key")


def compared(rng, a, b, n_targets, size=1, lose_hard=False):
    difficulty = difficulties(rng, n_targets, size)
    errors_a, errors_b = (draw_errors(rng, difficulty, [x] * 4) for x in (a, b))
    if lose_hard:
        errors_b[(difficulty > 0.5) & (rng.random(n_targets) < 0.7)] = np.nan
    tables = table_of(errors_a, size), table_of(errors_b, size)
    joint, rate = (np.array([all_wrong([x] * 4, n) for x in (a, b)]) for n in (3, 1))
    worth = np.log(joint) / np.log(rate)
    failure, n_eff = (
        ct.compare(*tables, statistic, n_resamples=499, rng=rng)
        for statistic in (ct.joint_failure, ct.n_eff)
    )
    return {
        "compare.higher": asserted(failure),
        "compare(joint_failure)": covers(failure, joint[0] - joint[1]),
        "compare(n_eff)": covers(n_eff, worth[0] - worth[1]),
    }


def with_margin(rng, a, b, sizes, margin=None, size=1):
    """One size is a paired design, and two are independent ones. The margin is by default the gap."""
    shared = [difficulties(rng, count, size) for count in sizes]
    tables = [table_of(draw_errors(rng, shared[i], [x] * 4), size) for i, x in ((0, a), (-1, b))]
    gap, paired = all_wrong([a] * 4, 1) - all_wrong([b] * 4, 1), len(sizes) == 1
    margin = gap if margin is None else margin
    result = ct.compare(
        *tables, ct.accuracy, margin=margin, paired=paired, n_resamples=499, rng=rng
    )
    return {
        "compare.no_worse": result.verdict in ("better", "no worse"),
        "compare.higher": key_of(result._meaning()) == "compare.higher",
        "compare(accuracy)": covers(result, -gap),
    }


def alike(rng, n_targets, n_raters, skill=0.0, level=-1.5, slope=1.5):
    """Many raters on few targets, where the ranking is mostly luck unless they differ in skill."""
    intercepts = level + skill * np.linspace(-1, 1, n_raters)
    errors = draw_errors(rng, rng.normal(size=n_targets), intercepts, slope)
    result = ct.accuracy_curve(errors, n_resamples=399, rng=rng)
    return {
        "accuracy_curve.separates": asserted(result),
        "accuracy_curve": covers(result.curve.iloc[-1], all_wrong([level] * 3, 3, slope)),
        "accuracy_curve.difference": result.difference_low <= 0 <= result.difference_high,
    }


def banded(rng, batch_levels, n_raters, skill=0.0):
    n_targets = 600 // len(batch_levels)
    errors = np.full((600, len(batch_levels) * n_raters), np.nan)
    for batch, level in enumerate(batch_levels):
        intercepts = level + skill * np.linspace(-1, 1, n_raters)
        cells = np.ix_(
            batch * n_targets + np.arange(n_targets), batch * n_raters + np.arange(n_raters)
        )
        errors[cells] = draw_errors(rng, rng.normal(size=n_targets), intercepts)
    result = ct.accuracy_curve(errors, n_resamples=399, rng=rng)
    truth = all_wrong([batch_levels[0]] * 3, 3)
    return {
        "accuracy_curve.separates": asserted(result),
        "accuracy_curve": covers(result.curve.iloc[-1], truth),
    }


def kish(rng, level, n_targets, n_readers=6, size=1, missing=0.0, slope=1.5):
    errors = draw_errors(rng, difficulties(rng, n_targets, size), [level] * n_readers, slope)
    errors[rng.random(errors.shape) < missing] = np.nan
    rate, both = (all_wrong([level] * 2, n, slope) for n in (1, 2))
    phi = (both - rate**2) / (rate * (1 - rate))
    result = ct.kish_n_eff(table_of(errors, size), n_resamples=499, rng=rng)
    return {"kish_n_eff": covers(result, n_readers / (1 + (n_readers - 1) * phi))}


def share_all_wrong(rows):
    _, target = np.unique(rows.target.to_numpy(), return_inverse=True)
    return np.mean(np.bincount(target, rows.error.to_numpy()) == np.bincount(target))


def bootstrapped(rng, method):
    errors = draw_errors(rng, difficulties(rng, 240, 4), [-0.5] * 3)
    result = ct.cluster_bootstrap(
        table_of(errors, 4),
        share_all_wrong,
        cluster="cluster",
        method=method,
        n_resamples=119,
        rng=rng,
    )
    return {f"cluster_bootstrap({method})": covers(result, all_wrong([-0.5] * 3, 3))}


HIGHER, SEPARATES = ("compare.higher",), ("accuracy_curve.separates",)
DIFFERENCES, KISH = ("compare(joint_failure)", "compare(n_eff)"), ("kish_n_eff",)
NO_WORSE, ACCURACY = ("compare.no_worse",), ("compare(accuracy)",)
WORLDS = [
    World(
        "A gap of just the margin, on 300 shared targets",
        partial(with_margin, a=-1.7, b=-2, sizes=[300]),
        false=NO_WORSE,
        intervals=ACCURACY,
    ),
    World(
        "A gap of just the margin, in experiments with 12 and 80 clusters of 10",
        partial(with_margin, a=-2.5, b=-3, sizes=[120, 800], size=10),
        false=NO_WORSE,
        intervals=ACCURACY,
    ),
    World(
        "Equal readers and a margin of 4 points, on 500 shared targets",
        partial(with_margin, a=-2, b=-2, sizes=[500], margin=0.04),
        true=NO_WORSE,
    ),
    World(
        "Equal readers, in experiments with 40 and 1,000 targets",
        partial(with_margin, a=-2, b=-2, sizes=[40, 1000]),
        false=HIGHER,
        intervals=ACCURACY,
    ),
    World(
        "Error rates of 33% and 25%, in experiments with 400 and 800 targets",
        partial(with_margin, a=-1, b=-1.6, sizes=[400, 800], margin=0),
        true=HIGHER,
    ),
    World(
        "9 identical raters who err independently, on 400 targets",
        partial(alike, n_targets=400, n_raters=9, level=0, slope=0),
        false=SEPARATES,
        intervals=("accuracy_curve", "accuracy_curve.difference"),
    ),
    World(
        "60 identical raters on 150 targets",
        partial(alike, n_targets=150, n_raters=60, level=-0.5),
        false=SEPARATES,
        intervals=("accuracy_curve", "accuracy_curve.difference"),
    ),
    World(
        "60 raters of unequal skill on 150 targets",
        partial(alike, n_targets=150, n_raters=60, skill=0.7),
        true=SEPARATES,
    ),
    World(
        "Equal readers on 60 passages of 10; one table lacks most hard questions",
        partial(compared, a=-1, b=-1, n_targets=600, size=10, lose_hard=True),
        false=HIGHER,
        intervals=DIFFERENCES,
    ),
    World(
        "Equal readers with rare errors, on 20 clusters of 15",
        partial(compared, a=-3, b=-3, n_targets=300, size=15),
        false=HIGHER,
        intervals=DIFFERENCES,
    ),
    World(
        "Error rates of 33% and 25% on 500 targets",
        partial(compared, a=-1, b=-1.6, n_targets=500),
        true=HIGHER,
        intervals=DIFFERENCES,
    ),
    World(
        "Identical raters, 15 to each of an easy and a hard batch",
        partial(banded, batch_levels=[-2.5, 0], n_raters=15),
        false=SEPARATES,
    ),
    World(
        "Identical raters, 5 to each of 12 batches from easy to hard",
        partial(banded, batch_levels=np.linspace(-3, 1, 12), n_raters=5),
        false=SEPARATES,
    ),
    World(
        "12 identical raters on the same 600 targets",
        partial(banded, batch_levels=[-1], n_raters=12),
        false=SEPARATES,
        intervals=("accuracy_curve",),
    ),
    World(
        "Raters of unequal skill, 15 to each of an easy and a hard batch",
        partial(banded, batch_levels=[-2.5, 0], n_raters=15, skill=1.5),
        true=SEPARATES,
    ),
    World("6 readers on 300 targets", partial(kish, level=-1, n_targets=300), intervals=KISH),
    World(
        "6 readers who err on 4% of 300 targets",
        partial(kish, level=-4, n_targets=300),
        intervals=KISH,
    ),
    World(
        "6 readers on 20 clusters of 15",
        partial(kish, level=-2, n_targets=300, size=15),
        intervals=KISH,
    ),
    World(
        "40 readers who each answer 15% of 300 targets",
        partial(kish, level=-2.5, n_targets=300, n_readers=40, missing=0.85),
        intervals=KISH,
    ),
    *(
        World(
            f"A statistic that groups by target, on 60 clusters of 4, by {method}",
            partial(bootstrapped, method=method),
            intervals=(f"cluster_bootstrap({method})",),
        )
        for method in ("percentile", "bca")
    ),
]
