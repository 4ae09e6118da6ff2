"""Teams larger than the sample: coverage, width and error, on thinned tables and known laws."""

import json
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import corrtom as ct
from corrtom._intervals.resampling import Resampling
from corrtom._teams.extrapolation import curve_of_all_targets
from corrtom._teams.failure_by_size import Kinds
from validation.claims import _difficulty as laws
from validation.common import data_folder, in_parallel, markdown, notes_only, publish, seeded

RUNS, DEPTHS, RULES = 100, (3, 5, 10), ("all", "majority", "any")
ESTIMATES = ["corrtom", "beta-binomial", "independence"]
SIMULATED = {
    "beta": (laws.BETA, None),
    "logit-normal": (laws.LOGIT_NORMAL, None),
    "30% never fail, 10% always": (laws.LUMPS, None),
    "3% always fail": (laws.RARELY_HARD, None),
    "two kinds of target": (laws.TWO_KINDS, None),
    "lumps, 50 clusters of 10": (laws.LUMPS, np.arange(500) // 10),
    "logit-normal, 40 unequal clusters": (laws.LOGIT_NORMAL, laws.unequal_clusters()),
}
METHOD = f"""Each real table is thinned at random to 3, 5 or 10 answers a target, and the failure of
the largest team that every target can supply is predicted; the truth is its value in the whole
table. Each simulated law gives about 500 targets, from which teams of twice the sample, of 50 and of
1,000 are predicted. Every case has {RUNS} runs. The beta-binomial is fitted by maximum likelihood.
Widths and mean absolute errors are in percentage points.

The estimate is calibrated: the weight of its smoothing was chosen on these tables and on laws like
these. The interval's cut-off was fixed beforehand."""


def counts(table):
    """Each target's wrong answers, and all its answers."""
    frame = table.to_frame()
    if "total" not in frame:
        frame = frame.assign(wrong=frame.error, total=1)
    return (
        frame.groupby("target", sort=False, observed=True)[["wrong", "total"]].sum().to_numpy(int).T
    )


def real_tables():
    tables = {"digits": counts(ct.datasets.load_example("digits"))}
    if folder := data_folder():
        tables["CIFAR-10H"] = counts(ct.datasets.load_cifar10h(folder / "cifar10h"))
        judges = pd.read_csv(folder / "judges/civil_comments.csv", index_col="target")
        tables["20 judges"] = counts(ct.from_wide(judges, values="answer"))
        file = folder / "llm/sample_scored_codellama-7b_temp0.2_output.json"
        scored = pd.DataFrame(json.loads(file.read_text())["raw_scored_generations"])
        tables["CRUXEval"] = counts(ct.from_wide(scored.T, values="correct"))
    return tables


def by_number_wrong(n, fails):
    wrong = np.arange(n + 1)
    return {"all": wrong == n, "any": wrong > 0, "majority": (1 + np.sign(2 * wrong - n)) / 2}[
        fails
    ]


def beta_shapes(wrong, depth):
    counts, k = np.bincount(wrong, minlength=depth + 1), np.arange(depth + 1)

    def loss(log_shapes):
        a, b = np.exp(log_shapes)
        return -counts @ (special.betaln(k + a, depth - k + b) - special.betaln(a, b)) / len(wrong)

    return np.exp(optimize.minimize(loss, [0, 0], bounds=[(-7, 9)] * 2).x)


def predictions(wrong, depth, cluster, sizes, rng):
    """What `redundancy_curve` and `pass_at_k` compute, at these sizes alone, and the rivals."""
    cluster = np.arange(len(wrong)) if cluster is None else cluster
    kinds, shapes = Kinds.of(wrong, np.full(len(wrong), depth), cluster), beta_shapes(wrong, depth)
    rivals = {
        n: [
            stats.betabinom.pmf(np.arange(n + 1), n, *shapes),
            stats.binom.pmf(np.arange(n + 1), n, wrong.mean() / depth),
        ]
        for n in sizes
    }
    for fails in RULES:
        settings = Resampling.checked(2000, 0.95, rng)
        curve, _ = curve_of_all_targets(kinds, fails, np.array(sizes), settings)
        for n, estimate, low, high in zip(sizes, *curve, strict=True):
            yield fails, n, low, high, estimate, *(np.array(rivals[n]) @ by_number_wrong(n, fails))


def scored(kind, name, depth, truth, draw, cluster=None):
    sizes, rows = sorted({n for _, n in truth}), []
    with notes_only():
        for run in range(RUNS):
            rng = seeded("extrapolation", name, depth, run)
            rows += predictions(draw(rng), depth, cluster, sizes, rng)
    rows = pd.DataFrame(rows, columns=["fails", "team", "low", "high", *ESTIMATES])
    rows["truth"] = [truth[key] for key in zip(rows.fails, rows.team, strict=True)]
    rows[ESTIMATES] = 100 * rows[ESTIMATES].sub(rows.truth, axis=0).abs()
    covered = (rows.low <= rows.truth + 1e-12) & (rows.truth <= rows.high + 1e-12)
    width = 100 * (rows.high - rows.low)
    return rows.assign(kind=kind, data=name, answers=depth, covered=covered, width=width)


def thinned(name, wrong, total, depth):
    n = int(total.min())
    drawn = stats.hypergeom.pmf(np.arange(n + 1), total[:, None], wrong[:, None], n).mean(axis=0)
    truth = {(fails, n): drawn @ by_number_wrong(n, fails) for fails in RULES}
    return scored(
        "real", name, depth, truth, lambda rng: rng.hypergeometric(wrong, total - wrong, depth)
    )


def simulated(name, depth):
    law, cluster = SIMULATED[name]
    n_targets = 500 if cluster is None else len(cluster)
    truth = {(fails, n): law.failure(n, fails) for fails in RULES for n in (2 * depth, 50, 1000)}

    def draw(rng):
        return rng.binomial(depth, law.draw(rng, n_targets, cluster))

    return scored("simulated", name, depth, truth, draw, cluster)


def main():
    cases = [
        partial(thinned, name, wrong, total, depth)
        for name, (wrong, total) in real_tables().items()
        for depth in DEPTHS
        if depth < total.min()
    ]
    cases += [partial(simulated, name, depth) for name in SIMULATED for depth in DEPTHS]
    rows = pd.concat(in_parallel(lambda case: case(), cases))
    keys = ["kind", "data", "answers", "fails", "team"]
    each = rows.groupby(keys, sort=False)[["truth", "covered", "width", *ESTIMATES]].mean()
    each = each.reset_index().assign(truth=100 * each.truth.to_numpy())
    real = each[each.kind == "real"].drop(columns="kind")
    made = each[each.kind == "simulated"]
    least = made.groupby(["data", "answers", "fails"], sort=False).covered.transform("min")
    made = made.assign(covered=least)[made.team == 50].drop(columns=["kind", "team"])
    overall = (
        each.groupby(["kind", "fails"], sort=False)[["width", *ESTIMATES]].mean().reset_index()
    )
    worst = rows.groupby("kind", sort=False)[ESTIMATES].quantile(0.95).reset_index()

    def beats(part, what):
        ours, theirs = part[ESTIMATES[0]].mean(), part[ESTIMATES[1]].mean()
        return {f"beats the beta-binomial {what} ({ours:.2f} against {theirs:.2f})": ours < theirs}

    lowest = each.covered.min()
    aims = {f"the interval covers at least 92% everywhere (least {lowest:.0%})": lowest >= 0.92}
    for kind, part in each.groupby("kind", sort=False):
        aims |= beats(part, f"on average, {kind}")
        aims |= beats(part[part.fails == "all"], f"on all wrong, the hard tail, {kind}")
        aims |= beats(worst[worst.kind == kind], f"in its 95th-percentile error, {kind}")
    blocks = [
        METHOD,
        "## Mean width and error",
        markdown(overall, 2),
        "## Real tables",
        markdown(real, 2),
        "## Simulated laws",
        "For a team of 50; `covered` is the least of the three team sizes.",
        markdown(made, 2),
    ]
    publish("Teams larger than the sample", blocks, aims)


if __name__ == "__main__":
    main()
