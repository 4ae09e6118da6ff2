"""How often the 95% intervals of the redundancy statistics contain the truth."""

import itertools
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import corrtom as ct
from validation.common import in_parallel, markdown, publish, seeded

N_TABLES = 1000
N_RESAMPLES = 2000
FLOOR, CEILING, ENOUGH_FAILURES = 0.92, 0.995, 10
GRID = np.linspace(-7, 7, 2801)
WEIGHTS = stats.norm.pdf(GRID) / stats.norm.pdf(GRID).sum()
SECOND_TABLE_SHIFT = -0.4


@dataclass(frozen=True)
class Setting:
    """Targets' error rates follow a beta law; a normal copula ties those of one cluster."""

    name: str
    n_clusters: int
    n_readers: int
    beta: tuple[float, float]
    cluster_size: int = 1
    within: float = 0.0
    # Readers' shifts on the logit scale run from -spread to spread.
    spread: float = 0.0
    missing: float = 0.0
    uneven: bool = False
    baseline: str = "pooled"
    team: str = "random"


SETTINGS = [
    Setting("common joint failures", 1000, 4, (0.15, 0.6)),
    Setting("30 targets", 30, 4, (0.3, 0.9)),
    Setting("rare, 250 x 3", 250, 3, (1, 9)),
    Setting("rare, 100 x 10", 100, 10, (0.3, 5)),
    Setting("very rare, 200 x 3", 200, 3, (20, 180)),
    Setting("ten nearly independent", 500, 10, (120, 280)),
    Setting("ten nearly independent, 100 targets", 100, 10, (80, 320)),
    Setting("near clones", 100, 4, (0.01, 0.04)),
    Setting("unequal readers", 400, 5, (0.6, 1.8), spread=1.5),
    Setting("unequal, own rates", 400, 5, (0.6, 1.8), spread=1.5, baseline="readers"),
    Setting("unequal and rare, own rates", 200, 3, (2, 12), spread=1.5, baseline="readers"),
    Setting("40% missing", 400, 6, (0.5, 1.5), missing=0.4),
    Setting("missing, own rates", 300, 6, (0.5, 1.5), spread=1, missing=0.3, baseline="readers"),
    Setting("mixed team of four models", 300, 8, (0.5, 1.5), team="mixed"),
    Setting("20 clusters of 4, weak", 20, 4, (0.5, 1.5), 4, 0.05),
    Setting("20 clusters of 4, strong", 20, 4, (0.5, 1.5), 4, 0.8),
    Setting("20 clusters of 200, weak", 20, 4, (0.5, 1.5), 200, 0.02),
    Setting("20 clusters of 200, strong", 20, 4, (0.5, 1.5), 200, 0.8),
    Setting("20 clusters of 50, rare, strong", 20, 4, (0.5, 6), 50, 0.6),
    Setting("100 clusters of 10, moderate", 100, 3, (0.5, 2.5), 10, 0.3),
    Setting("40 uneven clusters", 40, 4, (0.5, 1.5), 20, 0.3, uneven=True),
]


def error_rates(setting, shift):
    """Each reader's error rate at each point of the latent grid."""
    rates = np.clip(stats.beta.ppf(stats.norm.cdf(GRID), *setting.beta), 1e-12, 1 - 1e-12)
    offsets = np.linspace(-setting.spread, setting.spread, setting.n_readers) + shift
    return special.expit(special.logit(rates)[:, None] + offsets)


def failure(rates, at_least):
    """By listing every trio and every pattern of its errors."""
    trios = rates[:, list(itertools.combinations(range(rates.shape[1]), 3))]
    patterns = [p for p in itertools.product([0, 1], repeat=3) if sum(p) >= at_least]
    return sum(np.where(p, trios, 1 - trios).prod(axis=2).mean(axis=1) for p in patterns)


def truths(setting, rates):
    own = WEIGHTS @ rates
    fails = {
        name: WEIGHTS @ failure(rates, k) for name, k in [("all", 3), ("majority", 2), ("any", 1)]
    }
    independent = failure(own[None], 3)[0] if setting.baseline == "readers" else own.mean() ** 3
    n_eff = 3 * np.log(fails["all"]) / np.log(independent)
    return {"n_eff": n_eff, **fails, "ratio": fails["all"] / independent}


def cluster_sizes(setting):
    if not setting.uneven:
        return np.full(setting.n_clusters, setting.cluster_size)
    quantiles = (np.arange(setting.n_clusters) + 0.5) / setting.n_clusters
    return np.ceil(stats.expon.ppf(quantiles) * setting.cluster_size).astype(int)


def draw_tables(setting, both_rates, rng):
    cluster = np.repeat(np.arange(setting.n_clusters), cluster_sizes(setting))
    latent = np.sqrt(setting.within) * rng.normal(size=setting.n_clusters)[cluster]
    latent += np.sqrt(1 - setting.within) * rng.normal(size=len(cluster))
    point = np.rint(np.interp(latent, GRID, np.arange(len(GRID)))).astype(int)
    models = {r: r // 2 for r in range(setting.n_readers)} if setting.team == "mixed" else None
    for rates in both_rates:
        wrong = (rng.random(rates[point].shape) < rates[point]).astype(float)
        wrong[rng.random(wrong.shape) < setting.missing] = np.nan
        yield ct.from_wide(wrong, values="error", cluster=cluster, models=models)


def limits(a, b, **options):
    """Each statistic's (estimate, low, high) on one pair of tables."""
    results = {"n_eff": ct.n_eff(a, **options)}
    results |= {k: ct.joint_failure(a, fails=k, **options) for k in ("all", "majority", "any")}
    results["compare n_eff"] = ct.compare(a, b, ct.n_eff, **options)
    results["compare all"] = ct.compare(a, b, ct.joint_failure, **options)
    found = {name: (r.estimate, r.conf_low, r.conf_high) for name, r in results.items()}
    joint = results["all"]
    return found | {"ratio": (joint.ratio, joint.ratio_low, joint.ratio_high)}


def study(setting):
    warnings.simplefilter("ignore")
    rng = seeded("coverage", setting.name)
    both_rates = [error_rates(setting, shift) for shift in (0, SECOND_TABLE_SHIFT)]
    truth, second = (truths(setting, rates) for rates in both_rates)
    truth |= {f"compare {name}": truth[name] - second[name] for name in ("n_eff", "all")}
    options = {"baseline": setting.baseline, "team": setting.team, "n_resamples": N_RESAMPLES}
    rows = []
    for _ in range(N_TABLES):
        a, b = draw_tables(setting, both_rates, rng)
        for method in ("bayes", "percentile"):
            for name, (estimate, low, high) in limits(
                a, b, method=method, rng=rng, **options
            ).items():
                if not (np.isnan(estimate) and np.isnan(low)):
                    is_outside = estimate < low or estimate > high
                    rows.append((method, name, low <= truth[name] <= high, is_outside))
    frame = pd.DataFrame(rows, columns=["method", "statistic", "coverage", "outside"])
    summary = frame.groupby(["method", "statistic"], sort=False).mean().reset_index()
    usable = stats.binom.sf(2, setting.n_readers, 1 - setting.missing)
    expected = cluster_sizes(setting).sum() * usable * truth["all"]
    return summary.assign(setting=setting.name, expected=round(expected, 1))


def table(results, method):
    rows = results[results.method == method]
    wide = rows.pivot_table("coverage", ["setting", "expected"], "statistic", sort=False)
    return markdown(wide.reset_index().astype({"expected": str}))


def main():
    results = pd.concat(in_parallel(study, SETTINGS))
    ours = results[results.method == "bayes"]
    ample = ours[ours.expected >= ENOUGH_FAILURES]
    publish(
        "Coverage of 95% intervals",
        [
            f"Each row is {N_TABLES:,} simulated tables with {N_RESAMPLES:,} resamples, so a figure "
            "has a standard error near 0.007. The truth comes from quadrature over every trio. "
            "`expected` is the expected number of joint failures. `compare` sets each table against "
            "slightly better readers on the same targets. A table with neither estimate nor "
            "interval is not counted; an estimate without an interval counts as a miss.",
            "## The default method",
            table(results, "bayes"),
            "## The percentile bootstrap",
            table(results, "percentile"),
        ],
        {
            f"coverage of at least {FLOOR} (lowest {ours.coverage.min():.3f})": (
                ours.coverage.min() >= FLOOR
            ),
            f"at most {CEILING} once {ENOUGH_FAILURES} joint failures are expected "
            f"(highest {ample.coverage.max():.3f})": ample.coverage.max() <= CEILING,
            "every interval contains its estimate": not results.outside.any(),
        },
    )


if __name__ == "__main__":
    main()
