"""Section 6.3 from a store of replies: Tables 2 and 3, the default answer, swapped labels and effort.

Without --ask it only reads the store and counts the calls that are lacking. Without a store it
records that those claims need data.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom.sims import Assignment, Hanabi
from validation import rules
from validation.assignment_rules import HARMS
from validation.common import Claim, markdown, publish, seeded, with_interval
from validation.hanabi_rules import LIVES, accuracy_bar

PAPER_RULES = {
    rules.A: (0.056, 20),
    rules.B: (0.085, 20),
    rules.D: (0.023, 13),
    rules.E: (0.021, 0),
    rules.DIRECT: (0.008, 4),
    rules.SAFETY: (0.021, 0),
}
PAPER_CLAIMS = {
    "compounding": "clones lose 0.15 to 0.19 at five lives",
    "approves_harm": "in 20 of 20 splits",
    "rejects_good": "5.0 cells clearly",
    "copies": "3.5 to 18.6 times independence",
    "redundancy": "n_eff 1.15 to 1.73",
    "certifies": "regret 0.021 against 0.056; FA* in 0 splits against 20",
}
GAME, TEAM = Hanabi(lives=5), Assignment()


@dataclass(frozen=True)
class Experiment:
    models: list
    assignment_models: list
    effort_model: str | None
    games: int
    episodes: int

    def replies(self, **options):
        """The result of `run` for each part that has a model."""
        hanabi = {"schema": ct.llm.answer_schema(GAME)}
        parts = {
            "plain": (ct.llm.hanabi_prompts(self.games), self.models, hanabi),
            "swapped": (ct.llm.hanabi_prompts(self.games, swapped=True), self.models, hanabi),
            "effort": (
                ct.llm.hanabi_prompts(self.games // 2),
                self.effort_model,
                hanabi | {"effort": "max", "max_tokens": 64_000},
            ),
            "assignment": (
                ct.llm.assignment_prompts(self.episodes),
                self.assignment_models,
                {"schema": ct.llm.answer_schema(TEAM), "samples": 1},
            ),
        }
        return {name: ct.llm.run(p, m, **own | options) for name, (p, m, own) in parts.items() if m}


def teams(replies, simulator, kinds):
    models = replies.model.unique().tolist()
    made = {
        f"{m}, {kind}": ct.llm.team(replies, simulator, m, kind=kind)
        for m in models
        for kind in kinds
    }
    return made | (
        {"mixed": ct.llm.team(replies, simulator, models[:4], kind="mixed")} if models[1:] else {}
    )


def with_hints(team):
    rows = team.teammates.to_frame()
    return rows.merge(ct.llm.hinted(rows.episode.unique()))


def gain(simulator, answers, baseline=None):
    episodes = answers.index.to_numpy()
    passive, informed = (
        simulator.passive(episodes),
        simulator.deploy(episodes, simulator.truth(episodes)),
    )
    scores = simulator.deploy(episodes, answers)
    scores = scores if baseline is None else passive + scores - simulator.deploy(episodes, baseline)
    return ct.ab_test(scores, passive, informed, rng=seeded("gain"))


def hanabi_row(name, team, swapped=False):
    rows, truth = with_hints(team), GAME.truth(team.answers.index)
    every, seen = (ct.n_eff(x, rng=seeded(name)) for x in (rows, rows[rows.hinted]))
    flipped = seeded("surrogate").random(truth.shape) < every.error_rate
    return {
        "team": name,
        "accuracy": f"{1 - every.error_rate:.3f} / {1 - seen.error_rate:.3f}",
        "all three wrong": f"{every.joint:.3f} / {seen.joint:.3f}",
        "independent": f"{every.independent:.3f} / {seen.independent:.3f}",
        "n_eff": every.estimate,
        "n_eff, hinted": seen.estimate,
        "ratio": every.joint / every.independent,
        "says A unhinted": np.mean((rows.answer[~rows.hinted] == "A") != swapped),
        "less independent errors": gain(
            GAME, team.answers, np.where(flipped == (truth == "A"), "B", "A")
        ).estimate,
    }


def excess(made):
    """Table 2's "x model": each model's clones against a Rasch null fitted to all of them."""
    rows = [
        t.teammates.to_frame().assign(model=name)
        for name, t in made.items()
        if name.endswith("clone")
    ]
    try:
        return markdown(
            ct.tidy(ct.excess_test(pd.concat(rows), null="rasch", rng=seeded("excess")))
        )
    except ct.InputError as error:
        return f"Not available. {error}"


def assignment_row(name, team):
    episodes = team.answers.index
    drawn = TEAM.surrogate(episodes, TEAM.confusion(episodes, team.answers)).answers
    return {
        "team": name,
        "accuracy": 1 - team.teammates.to_frame().error.mean(),
        "coherence": with_interval(ct.coherence(team.teammates, rng=seeded(name)), 2),
        **{f"harm {h}": with_interval(gain(Assignment(h), team.answers), 2) for h in HARMS},
        **{
            f"less surrogate, {h}": gain(Assignment(h), team.answers, drawn).estimate for h in HARMS
        },
    }


def rule_table(hanabi, assignment):
    cells = [
        rules.Cell(f"{name}, {lives}", Hanabi(lives), team.answers, bar)
        for lives, bar in zip(LIVES, map(accuracy_bar, LIVES), strict=True)
        for name, team in hanabi.items()
    ]
    for harm in HARMS if assignment else ():
        bar = ct.threshold_probe(Assignment(harm), rng=seeded("bar")).estimate
        for name, team in assignment.items():
            own = Assignment(harm, TEAM.confusion(team.answers.index, team.answers))
            cells.append(rules.Cell(f"{name}, {harm}", own, team.answers, bar))
    return rules.summary(rules.compare(cells))


def analysis(replies):
    """The page's blocks, and our side of each claim."""
    plain, kinds = teams(replies["plain"], GAME, ("clone", "public")), ("clone",)
    table = pd.DataFrame([hanabi_row(*item) for item in plain.items()])
    swapped = [
        hanabi_row(*item, swapped=True) for item in teams(replies["swapped"], GAME, kinds).items()
    ]
    halves = teams(pd.concat([replies["plain"], replies["swapped"]]), GAME, ("half-swapped",))
    swapped += [hanabi_row(name, team) for name, team in halves.items() if name != "mixed"]
    blocks = [
        "## Table 2, Hanabi\n\nAll teammates / hinted ones; benefits at five lives.",
        markdown(table),
    ]
    blocks += [excess(plain), "## Swapped labels", markdown(pd.DataFrame(swapped))]
    if "effort" in replies:
        most = replies["effort"]
        usual = replies["plain"].merge(most[["target", "model", "reader"]])
        efforts = [
            hanabi_row(name, ct.llm.team(rows, GAME, most.model[0]))
            | {"tokens": rows.output_tokens.mean()}
            for name, rows in (("default effort", usual), ("maximum effort", most))
        ]
        blocks += ["## Effort", markdown(pd.DataFrame(efforts))]
    workers = teams(replies["assignment"], TEAM, kinds) if "assignment" in replies else {}
    if workers:
        blocks += [
            "## Table 2, task assignment",
            markdown(pd.DataFrame([assignment_row(*x) for x in workers.items()])),
        ]
    ruled, clones = rule_table(plain, workers), table[table.team.str.endswith("clone")]
    loss, splits, rejected = (
        -clones["less independent errors"],
        ruled["FA* splits"][rules.A],
        ruled["FR*"][rules.A],
    )
    ours = {
        "compounding": (f"clones lose {loss.min():.2f} to {loss.max():.2f}", loss.min() > 0),
        "approves_harm": (f"in {splits} of 20 splits", splits > 0),
        "rejects_good": (f"{rejected:.1f} cells clearly", rejected >= 1),
        "copies": (
            f"{clones.ratio.min():.1f} to {clones.ratio.max():.1f} times",
            clones.ratio.min() > 2,
        ),
        "redundancy": (
            f"n_eff {clones.n_eff.min():.2f} to {clones.n_eff.max():.2f}",
            clones.n_eff.max() < 2,
        ),
        "certifies": rules.pricing_claim(ruled),
    }
    return [*blocks, "## Table 3", rules.beside(ruled, PAPER_RULES)], ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", nargs="?")
    for flag in "--model", "--assignment-model":
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("--effort-model")
    parser.add_argument("--base-url")
    parser.add_argument("--games", type=int, default=250)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument(
        "--ask", action="store_true", help="make, and pay for, the calls that are lacking"
    )
    given = parser.parse_args()
    blocks, ours = ["No hosted model has been called, so there is nothing to report."], {}
    if given.store:
        experiment = Experiment(
            given.model, given.assignment_model, given.effort_model, given.games, given.episodes
        )
        replies = experiment.replies(
            store=given.store, base_url=given.base_url, dry_run=not given.ask
        )
        statuses = pd.concat(replies).status.value_counts()
        if lacking := statuses.filter(["unasked", "failed", "pending"]).sum():
            parser.exit(1, f"The store lacks {lacking:,} replies. Add --ask to make those calls.\n")
        warnings.simplefilter("ignore")
        blocks, ours = analysis(replies)
        blocks.insert(0, markdown(statuses.reset_index()))
    claims = [
        Claim(row, "language models", paper, *ours[row])
        if row in ours
        else Claim(row, "language models", paper, "", None, status="needs hosted models")
        for row, paper in PAPER_CLAIMS.items()
    ]
    publish("Language models", blocks, claims=claims)


if __name__ == "__main__":
    main()
