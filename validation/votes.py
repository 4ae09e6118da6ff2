"""The fitted vote beside the plain vote, the best single reader and Dawid-Skene, on few labels."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

import corrtom as ct
from corrtom._core.results import meaning
from corrtom._panels.fitted_vote import beats_constant
from validation.claims._votes import at_random, public_panels, simulated
from validation.claims.votes import panel_of, with_bloc, with_expert
from validation.common import data_folder, markdown, notes_only, publish, seeded

SPLITS, COPY_SPLITS, CAP_SPLITS = 8, 4, 30
BUDGETS = {"duck": (50, 80), "RTE": (50, 200, 500)}
RIVALS = ["plain vote", "best reader", "Dawid-Skene"]

METHOD = f"""Labels are hidden at random, and every method is scored on the targets whose labels
were hidden: the mean accuracy over {SPLITS} splits, or {4 * SPLITS} for duck. RTE has 800 targets
and duck 108, so they get fewer labels. The best reader is chosen on the labels, and the plain vote
fills its gaps. Dawid-Skene is crowd-kit's at its defaults, given the same labels. "Claims" is the
mean probability of the answer chosen. The model's priors and features were chosen with the four
public tables and panels like the simulated ones in view, so these figures are calibrated. The
public tables are credited in docs/methods/votes.md."""

REGRET_RUNS, REGRET_LABELS = 40, 300
USE = "use the fitted vote"
MISS = [[0, 1], [10, 0]]
REGRET = f"""Each of {REGRET_RUNS} runs fits a vote to {REGRET_LABELS} labelled targets, and meets the
world's other targets.
A rule's regret is its mean cost there less that of the best constant, reader or plain vote, chosen in
hindsight; so a rule that beats them all has a negative regret. Costs are in hundredths of a unit, which
without `costs=` are points of error. Where the vote is not advised, "followed" takes the first of the
constant, the reader and the plain vote that it was not shown to beat. The real worlds draw five readers
afresh in each run."""


def simulated_panels():
    rng = seeded("votes")
    expert = simulated(rng, 3000, np.full(20, 0.3), shared=0.6)
    expert.answers[:, 0] = expert.truth ^ (rng.random(3000) < 0.04)
    crowd = np.linspace(0.1, 0.7, 200)
    return {
        "simulated: equal readers": simulated(rng, 3000, np.full(9, 0.25)),
        "simulated: independent readers": simulated(
            rng, 3000, np.linspace(0.25, 0.5, 30), shared=0
        ),
        "simulated: one expert": expert,
        "simulated: sparse, 5 labels": simulated(
            rng, 3000, crowd, n_labels=5, asked=0.02, shared=0.2
        ),
        "simulated: 50 labels": simulated(rng, 1500, np.linspace(0.15, 0.45, 7), n_labels=50),
    }


def fitted(panel, labelled, rng, **options):
    """The decisions on the other targets, with a column that says which are right."""
    table = panel.table(labelled)
    decisions = ct.decide(ct.fit_vote(table, n_resamples=10, rng=rng, **options), table)
    return decisions.assign(is_right=decisions.answer == panel.truth)[~labelled]


def dawid_skene(panel, labelled):
    frame = panel.frame().rename(columns={"target": "task", "reader": "worker", "answer": "label"})
    with warnings.catch_warnings(action="ignore"):
        model = DawidSkene().fit(frame, pd.Series(panel.truth).rename_axis("task")[labelled])
    hidden = np.flatnonzero(~labelled)
    is_right = model.labels_.loc[hidden].to_numpy() == panel.truth[hidden]
    return is_right.mean(), model.probas_.loc[hidden].max(axis=1).mean()


def one_split(panel, n_labels, rng):
    labelled = at_random(rng, panel, n_labels)
    plain = panel.plain_errors()
    alone = np.where(panel.answers < 0, plain[:, None], panel.answers != panel.truth[:, None])
    decisions = fitted(panel, labelled, rng)
    accuracy, claimed = dawid_skene(panel, labelled)
    return {
        "plain vote": 1 - plain[~labelled].mean(),
        "best reader": 1 - alone[~labelled, alone[labelled].mean(axis=0).argmin()].mean(),
        "Dawid-Skene": accuracy,
        "its claims": claimed,
        "fit_vote": decisions.is_right.mean(),
        "claims": decisions.probability.mean(),
    }


def comparison(panels, budgets):
    rows = [
        {"table": name, "labels": n, **one_split(panel, n, seeded(name, n, split))}
        for name, panel in panels.items()
        for n in BUDGETS.get(name, budgets)
        for split in range(4 * SPLITS if name == "duck" else SPLITS)
    ]
    means = pd.DataFrame(rows).groupby(["table", "labels"], sort=False).mean().reset_index()
    return means.assign(lead=means.fit_vote - means[RIVALS].max(axis=1))


def with_copies(panel, reader, changed, rng):
    """Ten more of one reader, each with a share of its answers drawn afresh."""
    copies = np.repeat(panel.answers[:, [reader]], 10, axis=1)
    is_changed = (rng.random(copies.shape) < changed) & (copies >= 0)
    copies = np.where(is_changed, rng.choice(panel.truth, copies.shape), copies)
    return panel._replace(answers=np.hstack([panel.answers, copies]))


def copies(name, panel):
    """The rise in error when the reader with the most wrong answers is copied."""
    worst = np.argmax(
        np.sum((panel.answers >= 0) & (panel.answers != panel.truth[:, None]), axis=0)
    )
    n_labels, rows = min(200, len(panel.truth) // 2), []
    for split in range(4 * COPY_SPLITS if name == "duck" else COPY_SPLITS):
        rng = seeded(name, "copies", split)
        labelled = at_random(rng, panel, n_labels)
        exact, near = (with_copies(panel, worst, changed, rng) for changed in (0, 0.05))
        before, *after = (fitted(x, labelled, split).is_right.mean() for x in (panel, exact, near))
        rows.append(before - np.array(after))
    plain = exact.plain_errors().mean() - panel.plain_errors().mean()
    return name, n_labels, plain, *np.mean(rows, axis=0)


def capped(name, panel, n_labels, cap):
    rows = []
    for split in range(CAP_SPLITS):
        rng = seeded(name, "cap", split)
        decisions = fitted(panel, at_random(rng, panel, n_labels), rng, max_error=cap)
        decided = decisions[~decisions.deferred]
        rows.append((len(decided) / len(decisions), len(decided) > 0, 1 - decided.is_right.mean()))
    decided, is_certified, error = np.transpose(rows)
    return name, n_labels, cap, is_certified.mean(), decided.mean(), np.nanmean(error)


def five_of(panel, rng, n_targets, share=None):
    """A real panel's targets, shuffled. With `share`, the label 1 is thinned to that share."""
    rows = rng.permutation(len(panel.truth))
    if share is not None:
        is_rare = panel.truth[rows] == 1
        rows = rows[
            ~is_rare | (rng.random(len(rows)) < share / (1 - share) * (1 / is_rare.mean() - 1))
        ]
    readers = rng.permutation(panel.answers.shape[1])[:5]
    return panel._replace(answers=panel.answers[:, readers]).take(rows[:n_targets])


def regret_worlds(panels):
    """By name: a way to draw a panel, and any costs."""
    rare = panel_of(*np.linspace(0.12, 0.3, 5), first=0.95)
    three = panel_of(*np.linspace(0.2, 0.3, 5), n_labels=3, shared=0.3)
    worlds = {"digits": (partial(five_of, panels["digits"]), None)}
    if "judges" in panels:
        few_toxic = partial(five_of, panels["judges"], share=0.05)
        worlds["judges"] = partial(five_of, panels["judges"]), None
        worlds["judges, 5% toxic"] = few_toxic, None
        worlds["judges, 5% toxic, a miss costs 10"] = few_toxic, MISS
        worlds["judges, a miss costs 3"] = worlds["judges"][0], [[0, 1], [3, 0]]
    return worlds | {
        "equal readers": (panel_of(*[0.2] * 5, shared=0.3), None),
        "one expert": (with_expert, None),
        "a poor bloc": (with_bloc, None),
        "readers at chance": (panel_of(*[0.5] * 5), None),
        "a class of 5%": (rare, None),
        "a class of 5%, a miss costs 10": (rare, MISS),
        "three labels, costs from 1 to 9": (three, [[0, 1, 2], [4, 0, 1], [9, 2, 0]]),
    }


def regret(name, draw, costs, run):
    panel = draw(rng := seeded("regret", name, run), 5000)
    seen, others = panel.take(slice(REGRET_LABELS)), panel.take(slice(REGRET_LABELS, None))
    vote = ct.fit_vote(seen.table(), costs=costs and pd.DataFrame(costs), n_resamples=500, rng=rng)
    prices = 1 - np.eye(panel.truth.max() + 1) if costs is None else np.array(costs)
    answer = ct.decide(vote, others.table()).answer.to_numpy(int)
    fitted, (plain, readers, constants) = (
        prices[others.truth, answer].mean(),
        others.rival_costs(prices),
    )
    _, reader, constant = vote.rivals.itertuples()
    if meaning(vote).startswith("Use the fitted vote"):
        said, followed = USE, fitted
    elif not beats_constant(vote):
        said, followed = "not shown to beat a constant", constants[constant.label]
    elif reader.cost_difference_high >= 0:
        said, followed = "not shown to beat one reader", readers[reader.reader]
    else:
        said, followed = "not shown to beat the plain vote", plain
    best = min(plain, readers.min(), constants.min())
    regrets = 100 * (np.array([followed, fitted, plain]) - best)
    return name, said, *regrets, np.ptp(answer) == 0


def regrets(panels):
    """The page's blocks, and its aims."""
    rules = ["followed", "the fitted vote regardless", "the plain vote regardless"]
    runs = pd.DataFrame(
        [
            regret(name, *world, run)
            for name, world in regret_worlds(panels).items()
            for run in range(REGRET_RUNS)
        ],
        columns=["world", "what it says", *rules, "is_constant"],
    )
    groups = runs.groupby(["world", "what it says"], sort=False)
    table = (
        groups[rules]
        .mean()
        .assign(**{"worst followed": groups.followed.max(), "runs": groups.size()})
    )
    advised = runs[runs["what it says"] == USE]
    aims = {
        "no vote that gives only one label is advised": not advised.is_constant.any(),
        "in every world, advice to use the vote has a mean regret under half a point": (
            advised.groupby("world").followed.mean().max() < 0.5
        ),
    }
    overall = ", ".join(f"{runs[rule].mean():.2f} for {rule}" for rule in rules[1:])
    summary = f"Over all runs the mean regret is {runs.followed.mean():.2f} as followed, {overall}."
    return ["## The regret of its advice", REGRET, markdown(table.reset_index(), 2), summary], aims


def main():
    panels = public_panels(data_folder())
    real = comparison(panels, (50, 200, 1000))
    made = comparison(simulated_panels(), (200,))
    copied = pd.DataFrame(
        [copies(*item) for item in panels.items()],
        columns=["table", "labels", "plain vote", "fit_vote", "fit_vote, near copies"],
    )
    cases = [("digits", 600, 0.015), ("RTE", 300, 0.05), ("judges", 1000, 0.15)]
    caps = pd.DataFrame(
        [capped(name, panels[name], *rest) for name, *rest in cases if name in panels],
        columns=["table", "labels", "cap", "runs certified", "decided", "their error"],
    )
    enough = pd.concat([real, made]).query("labels >= 200")
    aims = {
        "from 200 labels, within a point of the best rival on every table": enough.lead.min()
        > -0.01,
        "ahead of the best rival on average, on the public tables": real.query(
            "labels >= 200"
        ).lead.mean()
        > 0,
        "from 200 labels, claims within three points of accuracy": (enough.claims - enough.fit_vote)
        .abs()
        .max()
        < 0.03,
        "ten copies of a reader change the error by under a point": copied.fit_vote.abs().max()
        < 0.01,
        "60% of digits decided at a cap of 1.5% from 600 labels": caps.decided[0] >= 0.6,
    }
    blocks = [
        METHOD,
        markdown(pd.concat([real, made])),
        "## Ten copies of the worst reader",
        "The rise in error. Near copies have 5% of their answers drawn afresh.",
        markdown(copied),
        "## What a cap leaves decided",
        f"Over {CAP_SPLITS} splits; one that certifies nothing decides nothing. "
        "[claims.md](claims.md) counts how often a cap is broken.",
        markdown(caps),
    ]
    regret_blocks, regret_aims = regrets(panels)
    publish("Fitted votes", [*blocks, *regret_blocks], aims | regret_aims)


if __name__ == "__main__":
    with notes_only():
        main()
