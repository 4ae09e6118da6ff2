"""Table 5 and Figure 4: decision rules on Hanabi's Bayesian module."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation import rules
from validation.common import Claim, in_parallel, publish, seeded
from validation.scorecard import sized

LIVES, ROUNDS, N_GAMES = (1, 2, 3, 5), (1, 2, 3, 4, 6, 8), 250
# The module's games, and those to replay.
SAMPLES = {
    "": (np.arange(N_GAMES), np.arange(10_000, 12_000)),
    ", fresh": (np.arange(N_GAMES, 2 * N_GAMES), np.arange(12_000, 14_000)),
}
CERTIFIED, MEASURED = np.arange(20_000, 40_000), np.arange(40_000, 60_000)
LATER = [rules.LONG, rules.LONG_VERDICT, rules.CERTIFY, rules.CERTIFY_ON]
PAPER = {
    rules.A: (0.029, 17),
    rules.B: (0.053, 20),
    rules.D: (0.010, 5),
    rules.E: (0.009, 1),
    rules.EK: (0.009, 1),
    rules.DIRECT: (0.009, 1),
}


def accuracy_bar(lives):
    return ct.threshold_probe(ct.sims.Hanabi(lives), episodes=10_000, rng=seeded("bar")).estimate


def decisions_on(case):
    """On the first games, and on fresh ones; with the benefit measured on many others."""
    game, bar = case
    metered, more_errors = rules.Metered(game), game.module(CERTIFIED).errors
    found = []
    for name, (games, replayed) in SAMPLES.items():
        answers, label = game.module(games).answers, f"{game!r}{name}"
        cell = rules.Cell(label, metered, answers, bar, replayed, more_errors)
        found.append(rules.decide(cell, is_brief=bool(name)))
    own, informed = (
        game.deploy(MEASURED, x) for x in (game.module(MEASURED).answers, game.truth(MEASURED))
    )
    passive = game.passive(MEASURED)
    truth = np.sum(own - passive) / np.sum(informed - passive)
    return [frame.assign(truth=truth) for frame in found]


def summary(decisions):
    truly = rules.scored(decisions.assign(benefit=decisions.truth))
    return rules.summary(decisions).assign(**{"true regret": rules.summary(truly).regret})


def meets_the_aim(table):
    return (table["FA* splits"] == 0) & (table.regret < PAPER[rules.E][0])


def main():
    bars = {lives: accuracy_bar(lives) for lives in LIVES}
    cases = [(ct.sims.Hanabi(lives, rounds), bars[lives]) for lives in LIVES for rounds in ROUNDS]
    decisions, fresh = map(pd.concat, zip(*in_parallel(decisions_on, cases), strict=True))
    table, confirmed = summary(decisions), summary(fresh)
    planned = table[table.index.str.startswith("ours")].drop(LATER)
    meeting, n_splits = planned.index[meets_the_aim(planned)], table["FA* splits"][rules.A]
    later = {
        f"{where}, {rule.removeprefix('ours: ')}, chosen after that miss, does so (regret "
        f"{found.regret[rule]:.4f}, FA* in {found['FA* splits'][rule]} splits)": meets_the_aim(
            found
        )[rule]
        for rule in (rules.LONG, rules.CERTIFY_ON)
        for where, found in (("on the same games", table), ("on fresh games", confirmed))
    }
    publish(
        "Decision rules on Hanabi's Bayesian module",
        [
            f"## Table 5\n\n{len(cases)} cells of {N_GAMES} games: lives {LIVES} by rounds watched "
            f"{ROUNDS}. The accuracy bar is fixed for each number of lives. The last four rows were "
            "chosen after the others had missed the aim. Replays need no module, so the first two of "
            "them replay the half's errors on 2,000 other games, the same in every split. The last "
            f"draws on {len(CERTIFIED):,} other games of the module. The held-out half is noisy, which "
            f"charges even a perfect rule some regret; true regret is by {len(MEASURED):,} further games.",
            rules.beside(table, PAPER),
            f"## Fresh games\n\nThe same again, on another {N_GAMES} games and another 2,000 to replay.",
            rules.beside(confirmed, {}),
            "## Figure 4\n\nRegret with few games of the module. The paper drew this for its "
            "language models; ours is for the Bayesian module.",
            rules.few_games(decisions, "figure4"),
        ],
        {
            "a rule of ours, planned beforehand, has no significant false approval and regret below "
            f"the paper's gate ({', '.join(meeting) or 'none'})": len(meeting) > 0,
            **later,
        },
        [
            Claim(
                "approves_harm",
                "Bayesian module",
                "in 17 of 20 splits",
                f"in {n_splits} of 20",
                n_splits > 0,
                status=sized(n_splits, 17),
            ),
            Claim(
                "certifies",
                "Bayesian module",
                "regret 0.009 against 0.029; FA* in 1 split against 17",
                *rules.pricing_claim(table),
            ),
            Claim(
                "pairs",
                "Bayesian module",
                "regret 0.010 against 0.029; FA* in 5 splits against 17",
                *rules.pricing_claim(table, rules.D),
            ),
        ],
    )


if __name__ == "__main__":
    main()
