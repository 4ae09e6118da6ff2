"""Whether the report's advice is worth taking, and whether its stated error is covered."""

import argparse
import functools
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from corrtom._intervals.resampling import Resampling
from corrtom._panels.trial import MARGIN, Trial
from validation import labelling
from validation.claims import LEAST_COVERED
from validation.claims._advice import Panel, complete, simulated
from validation.claims._designs import N_TARGETS
from validation.common import data_folder, in_parallel, markdown, publish, seeded

N_RUNS = 100
OURS = ["no prices", "equal prices"]
METHOD = f"""Each run draws {N_TARGETS:,} targets from a population, and labels 300; each world has {{n_runs}}
runs. **Regret** is the true error of the advised rule less that of the best option listed, in points. It
is given with no prices, where the simplest option that is as good as any is advised, and with equal prices,
where the cheapest is. The rivals are to allow a whole standard error, to take the lowest held-out error,
and always to take the plain vote or the best reader. **Answers** is the mean number that a rule asks for.

The margin of {100 * MARGIN:g} points was calibrated on the first seven worlds, which are simulated. The rest
are real: judges of Civil Comments, drawn afresh in each run, and RTE's crowd."""


@functools.cache
def judged():
    judges = pd.read_csv(data_folder() / "judges/civil_comments.csv", index_col="target").dropna()
    codes = judges.apply(lambda column: column == judges.truth.max()).astype(int)
    return codes.pop("truth").to_numpy(), codes.to_numpy()


def judges(n_judges, share=None):
    def panel(rng):
        truth, answer = judged()
        members = rng.permutation(answer.shape[1])[:n_judges]
        return complete(truth, answer[:, members], share or truth.mean())

    return panel


@functools.cache
def crowd():
    rte = labelling.population("sparse crowd", 0.5)
    return Panel(rte.truth, rte.answer, rte.reader, rte.subset, 0.5)


def always(*arguments, **options):
    return lambda _: simulated(*arguments, **options)


# How to draw the population, and how its labels are chosen.
SIMULATED = {
    "5 equal readers": (always((-1.6,) * 5), "random"),
    "one far better than 6 others": (always((-3, *[-1.2] * 6)), "random"),
    "9 of graded skill": (always(tuple(np.linspace(-2.6, -0.6, 9)), shared=1.5), "random"),
    "3 readers and 4 near copies": (always((-1.8,) * 7, n_copies=4), "random"),
    "2 readers": (always((-2.0, -1.6)), "random"),
    "5 readers, a class of 8%": (always((-2.6,) * 5, share=0.08), "random"),
    "the best abstains on the hardest 8%": (always((-2.2, *[-1.7] * 3), abstains=0.08), "random"),
}
REAL = {
    "5 judges": (judges(5), "random"),
    "10 judges": (judges(10), "random"),
    "19 judges": (judges(19), "random"),
    "7 judges, a class of 10%": (judges(7, 0.1), "random"),
    "a sparse crowd": (lambda _: crowd(), "random"),
    "7 judges, mostly disputes labelled": (judges(7), "disputes"),
    "7 judges, 150 of each verdict labelled": (judges(7), "flags"),
}
WORLDS = SIMULATED | REAL


def one_run(case):
    name, _ = case
    rng, (draw, design) = seeded("advice", *case), WORLDS[name]
    panel = draw(rng)
    table = panel.table(rng, design=design)
    settings = Resampling.checked(400, 0.95, rng)
    priced = Trial.of(table, 3, dict.fromkeys(table.readers, 1), None, settings)
    simple = replace(priced, prices=None)
    trials = {"no prices": simple, "equal prices": priced}
    trials["one standard error"] = replace(simple, margin=1)
    found = {key: trial.advice()[0] for key, trial in trials.items()}
    options = found["equal prices"].options
    errors = panel.true_errors(options, priced.vote).set_axis(options.rule)
    options, unpriced = options.set_index("rule"), found["no prices"].options
    picks = {key: advice.rule for key, advice in found.items()}
    picks["lowest held-out"] = unpriced.rule[unpriced.estimate.idxmin()]
    picks["plain vote"] = options.index[options.kind == "plain"][0]
    picks["best reader"] = options.index[options.kind == "single"][0]
    return [
        {
            "world": name,
            "policy": policy,
            "regret": 100 * (errors[rule] - errors.min()),
            "answers": options.answers[rule],
            "covered": options.conf_low[rule] <= errors[rule] <= options.conf_high[rule],
            "bias": 100 * (options.estimate[rule] - errors[rule]),
        }
        for policy, rule in picks.items()
    ]


def publish_rows(rows, n_runs):
    def table_of(column):
        return markdown(rows.pivot_table(column, "world", "policy", sort=False).reset_index(), 2)

    ours = rows[rows.policy.isin(OURS)]
    stated = ours.groupby("world", sort=False)[["covered", "bias"]].mean()
    is_random = ours.world.map(lambda name: WORLDS[name][1] == "random")
    priced = ours[(ours.policy == "equal prices") & is_random]
    real = priced[priced.world.isin(REAL)].regret.mean()
    worst = priced.groupby("world").regret.mean().max()
    covered, least = ours.covered.mean(), stated.covered.min()
    aims = {
        f"the stated error is covered in 92% of runs ({covered:.3f})": covered >= LEAST_COVERED,
        f"and in each world ({least:.3f} at worst)": least >= LEAST_COVERED,
        f"from random labels, regret at equal prices is under a point ({worst:.2f} at worst)": worst
        < 1,
        f"and under half a point over the real worlds ({real:.2f})": real < 0.5,
    }
    blocks = [
        METHOD.format(n_runs=n_runs),
        "## Regret",
        table_of("regret"),
        "## Answers",
        table_of("answers"),
        "## The stated error\n\nHow often its interval covered, and its bias in points.",
        markdown(stated.reset_index(), 2),
    ]
    publish("The report's advice", blocks, aims, name="advice")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=N_RUNS)
    n_runs = parser.parse_args().runs
    cases = list(itertools.product(WORLDS, range(n_runs)))
    publish_rows(pd.DataFrame(itertools.chain.from_iterable(in_parallel(one_run, cases))), n_runs)
