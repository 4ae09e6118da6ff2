"""What unlabelled targets are worth: hide most labels of a table, and recover its statistics."""

import itertools
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy import special

import corrtom as ct
from validation.common import data_folder, in_parallel, markdown, notes_only, publish, seeded

N_RUNS, N_RESAMPLES = 170, 500
# Its 164 readers make this table the slowest to fit.
RTE_RUNS = 100
N_LABELS = (50, 200, 1000)
CLUSTER_SIZE, WITHIN_CLUSTER = 5, 0.5
DESIGNS = [
    ("random", False),
    ("random", True),
    ("mostly disputed", False),
    ("mostly disputed", True),
    ("most disputed only", False),
]
STATISTICS = ["n_eff", "all wrong", "error rate", "reader's accuracy", "prevalence"]
LIMITS = ["estimate", "conf_low", "conf_high"]


class Population(NamedTuple):
    """A row per target: its truth, and each answer with the reader who gave it (-1 if blank)."""

    truth: np.ndarray
    answer: np.ndarray
    reader: np.ndarray
    # The size of the tables drawn from it.
    n_targets: int

    @classmethod
    def complete(cls, truth, answer, n_targets):
        reader = np.broadcast_to(np.arange(answer.shape[1]), answer.shape)
        answer = np.nan_to_num(np.asarray(answer, dtype=float), nan=-1).astype(int)
        return cls(np.asarray(truth), answer, reader, n_targets)

    def table(self, rows, is_labelled, cluster=None):
        target, place = np.nonzero(self.answer[rows] >= 0)
        columns = {
            "target": target,
            "reader": self.reader[rows][target, place],
            "answer": self.answer[rows][target, place],
            "truth": np.where(is_labelled, self.truth[rows], np.nan)[target],
        }
        if cluster is not None:
            columns["cluster"] = cluster[target]
        return ct.as_errors(pd.DataFrame(columns))

    def vote_shares(self):
        counts = np.array([np.sum(self.answer == k, axis=1) for k in range(self.truth.max() + 1)])
        return (counts / counts.sum(axis=0)).T


def populations():
    judges = pd.read_csv(data_folder() / "judges/civil_comments.csv", index_col="target")
    truth, verdicts = judges.pop("truth"), judges
    best = verdicts.eq(truth, axis=0).mean().nlargest(5).index
    digits = ct.datasets.load_example("digits").to_frame()
    wide = digits.pivot(index="target", columns="reader", values="answer")
    folder = data_folder() / "crowd/rte"
    crowd = pd.read_table(folder / "rte_crowd.txt", names=["target", "reader", "answer"])
    crowd = crowd.sort_values("target")
    gold = pd.read_table(folder / "rte_truth.txt", header=None, index_col=0)[1].sort_index()
    answer, reader = (crowd[c].to_numpy().reshape(len(gold), -1) for c in ("answer", "reader"))
    return {
        "20 judges": Population.complete(truth, verdicts, 5000),
        "best 5 judges": Population.complete(truth, verdicts[best], 5000),
        "digits": Population.complete(digits.groupby("target").truth.first(), wide, len(wide)),
        "RTE": Population(gold.to_numpy() - gold.min(), answer - gold.min(), reader, 2000),
        "experts among novices": experts_among_novices(),
    }


def experts_among_novices(size=20_000):
    """Three readers err on 1.4% of targets, often together; five err on a third."""
    rng = seeded("experts among novices")
    truth, hard = rng.integers(2, size=size), rng.normal(size=(size, 1))
    rates = special.expit(np.repeat([-7.0, -0.8], [3, 5]) + hard * np.repeat([2.6, 1], [3, 5]))
    return Population.complete(truth, truth[:, None] ^ (rng.random(rates.shape) < rates), 2000)


def drawn_rows(by_difficulty, n_targets, cluster, rng):
    """Every target is as likely as any other; those of a cluster are alike in difficulty."""
    latent = rng.normal(size=n_targets)
    if cluster is not None:
        shared = rng.normal(size=cluster.max() + 1)[cluster]
        latent = np.sqrt(WITHIN_CLUSTER) * shared + np.sqrt(1 - WITHIN_CLUSTER) * latent
    return by_difficulty[(special.ndtr(latent) * len(by_difficulty)).astype(int)]


def chosen(design, n_labels, top_share, rng):
    """Rows are in random order, with a cluster's together: the first few are whole clusters."""
    dispute = 1 - top_share
    priority = {
        "random": np.arange(len(dispute)),
        "mostly disputed": rng.exponential(size=len(dispute)) / (dispute + dispute.mean() / 5),
        "most disputed only": top_share + 1e-6 * rng.random(len(dispute)),
    }[design]
    return np.isin(np.arange(len(dispute)), np.argsort(priority)[:n_labels])


def measured(table, rng):
    """Each statistic's rows of (estimate, low, high)."""
    options = {"unlabelled": "use", "n_resamples": N_RESAMPLES, "rng": rng}
    n_eff, joint, accuracy = (
        f(table, **options) for f in (ct.n_eff, ct.joint_failure, ct.accuracy)
    )
    rows = [[(x.estimate, x.conf_low, x.conf_high)] for x in (n_eff, joint)]
    error = [(1 - accuracy.estimate, 1 - accuracy.conf_high, 1 - accuracy.conf_low)]
    readers = ct.tidy(accuracy).set_index("reader")[LIMITS]
    shares = ct.tidy(ct.prevalence(table)).set_index("label")[LIMITS]
    return dict(zip(STATISTICS, [*rows, error, readers, shares], strict=True))


def plain_estimates(population, rows, n_readers):
    """From these targets alone, by formulas that share nothing with corrtom's."""
    answer, truth = population.answer[rows], population.truth[rows]
    is_given = answer >= 0
    is_wrong = is_given & (answer != truth[:, None])
    wrong, total = is_wrong.sum(axis=1), is_given.sum(axis=1)
    error, joint = np.mean(wrong / total), np.mean(special.comb(wrong, 3) / special.comb(total, 3))
    reader = population.reader[rows]
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = np.bincount(reader[is_wrong], minlength=n_readers)
        rates = rates / np.bincount(reader[is_given], minlength=n_readers)
        n_eff = np.log(joint) / np.log(error)
    shares = np.bincount(truth, minlength=population.truth.max() + 1) / len(rows)
    return dict(
        zip(STATISTICS, map(np.atleast_1d, [n_eff, joint, error, 1 - rates, shares]), strict=True)
    )


def ppi_row(truth, shares, is_labelled, true_shares):
    """PPI++ on each label's share of the votes: coverage and width."""
    limits = np.array(
        [
            ppi_mean_ci(1.0 * (truth == k)[is_labelled], x[is_labelled], x[~is_labelled], 0.05)
            for k, x in enumerate(shares.T)
        ]
    )
    low, high = limits.reshape(-1, 2).T.clip(0, 1)
    return {
        "covered": np.mean((low <= true_shares) & (true_shares <= high)),
        "width": np.mean(high - low),
    }


def study(case):
    name, population, n_labels, (design, has_clusters), n_runs = case
    start, n_readers = time.process_time(), population.reader.max() + 1
    truths = plain_estimates(population, np.arange(len(population.truth)), n_readers)
    shares = population.vote_shares()
    by_difficulty = np.argsort(shares[np.arange(len(shares)), population.truth], kind="stable")
    cluster = np.arange(population.n_targets) // CLUSTER_SIZE if has_clusters else None
    records = []
    for run in range(n_runs):
        rng = seeded("few labels", name, n_labels, design, has_clusters, run)
        rows = drawn_rows(by_difficulty, population.n_targets, cluster, rng)
        is_labelled = chosen(design, n_labels, shares[rows].max(axis=1), rng)
        with notes_only():
            found = measured(population.table(rows, is_labelled, cluster), rng)
        alone = plain_estimates(population, rows[is_labelled], n_readers)
        for statistic, limits in found.items():
            terms = limits.index.to_numpy(int) if isinstance(limits, pd.DataFrame) else [0]
            record = scored(np.asarray(limits), truths[statistic][terms], alone[statistic][terms])
            records.append({"statistic": statistic, **record})
        if design == "random" and not has_clusters:
            record = ppi_row(
                population.truth[rows], shares[rows], is_labelled, truths["prevalence"]
            )
            records.append({"statistic": "PPI++", **record})
    means = pd.DataFrame(records).groupby("statistic", sort=False).mean().reset_index()
    labelled = design + (", clusters" if has_clusters else "")
    print(f"{time.process_time() - start:5.0f} s  {name}, {n_labels}, {labelled}", flush=True)
    return means.assign(table=name, labels=n_labels, design=labelled)


def scored(limits, truth, alone):
    """Squared errors count only where the labelled targets alone give a finite estimate."""
    estimate, low, high = limits.T
    is_finite = np.isfinite(alone)
    errors = (estimate - truth)[is_finite], (alone - truth)[is_finite]
    ours, theirs = (np.mean(x**2) if len(x) else np.nan for x in errors)
    covered = np.mean((low <= truth) & (truth <= high))
    return {"covered": covered, "width": np.mean(high - low), "ours": ours, "alone": theirs}


def wide(results, value):
    keys = ["table", "labels", "design"]
    rows = results[results.statistic.isin(STATISTICS)]
    return rows.pivot_table(value, keys, "statistic", sort=False)[STATISTICS].reset_index()


def beside_ppi(results):
    rows = results[results.design == "random"].set_index(["table", "labels"])
    ours, theirs = (rows[rows.statistic == name] for name in ("prevalence", "PPI++"))
    columns = {
        "covered": ours.covered,
        "PPI++ covered": theirs.covered,
        "width": ours.width,
        "PPI++ width": theirs.width,
        "ratio": ours.width / theirs.width,
    }
    return pd.DataFrame(columns).reset_index()


def aims(results, ppi):
    ours = results[results.statistic != "PPI++"]
    n_eff = ours[ours.statistic == "n_eff"].set_index(["table", "labels", "design"])
    error, widths = 1 / n_eff.saving, ppi.ratio[ppi.labels >= 200]
    judges, lowest = error["20 judges", 200, "random"], ours.covered.min()
    return {
        f"every interval covers in 92% of runs (lowest {lowest:.3f})": lowest >= 0.92,
        "on the 20 judges at 200 random labels, n_eff's mean squared error is at most 0.4 of that "
        f"from the labelled targets alone ({judges:.2f})": judges <= 0.4,
        f"nowhere is it over 1.2 times as large (highest {error.max():.2f})": error.max() <= 1.2,
        "from 200 labels, `prevalence`'s interval is at most 10% wider than PPI++'s "
        f"(highest ratio {widths.max():.2f})": widths.max() <= 1.1,
        f"and narrower on average (mean ratio {widths.mean():.2f})": widths.mean() < 1,
    }


def method(sizes):
    error, rte_error = 100 * np.sqrt(0.95 * 0.05 / np.array([N_RUNS, RTE_RUNS]))
    return f"""Each row is {N_RUNS} tables ({RTE_RUNS} for RTE), so a coverage of 95% has a standard error of
{error:.1f} points ({rte_error:.1f}).
They are drawn with replacement from a real table, whose own statistics are then the truth. Their targets
number {sizes}.
In "experts among novices", which is simulated, three readers err on 1.4% of targets and five on a third.

- *mostly disputed*: the chance of a label grows with the share of dissenting answers, and is small for a
  unanimous target.
- *most disputed only*: 200 labels go to the most disputed, so that most targets have none like them. The
  intervals are then very wide.
- *clusters*: {CLUSTER_SIZE} targets each, alike in difficulty. Random labels then go to whole clusters.

Teams are of three, with {N_RESAMPLES} resamples. Figures for a reader's accuracy and for prevalence are means
over readers and labels. The least margin of those two intervals was set with the width of PPI++ on digits
in view, so that figure is calibrated."""


def main():
    if data_folder() is None:
        raise SystemExit("Set CORRTOM_DATA to the folder of the public data files.")
    tables = populations()
    grid = itertools.product(tables.items(), N_LABELS, DESIGNS)
    cases = [
        (name, table, n_labels, design, RTE_RUNS if name == "RTE" else N_RUNS)
        for (name, table), n_labels, design in grid
        if n_labels == 200 or design != DESIGNS[-1]
    ]
    results = pd.concat(in_parallel(study, cases))
    results["saving"] = results.alone / results.ours
    ppi = beside_ppi(results)
    sizes = ", ".join(f"{table.n_targets:,} ({name})" for name, table in tables.items())
    blocks = [
        method(sizes),
        "## Prevalence beside PPI++",
        "ppi_py's `ppi_mean_ci` on each label's share of the votes, with random labels and no clusters.",
        markdown(ppi),
        "## Saving",
        'The mean squared error from the labelled targets alone, over that with `unlabelled="use"`. With '
        "random labels it is how many times more labels would do as well: 1 is no saving. Otherwise it is "
        "mostly bias removed. Runs in which the labelled targets alone give no finite estimate are left out.",
        markdown(wide(results, "saving"), 2),
        "## Coverage of 95% intervals",
        markdown(wide(results, "covered")),
    ]
    publish("Few labels", blocks, aims(results, ppi))


if __name__ == "__main__":
    main()
