"""Table 5 and Figure 4: decision rules on Hanabi's Bayesian module."""

import corrtom as ct
from validation import rules
from validation.common import Claim, publish, seeded

LIVES, ROUNDS, N_GAMES = (1, 2, 3, 5), (1, 2, 3, 4, 6, 8), 250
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


def main():
    bars = {lives: accuracy_bar(lives) for lives in LIVES}
    games = [ct.sims.Hanabi(lives, rounds) for lives in LIVES for rounds in ROUNDS]
    cells = [rules.Cell(repr(g), g, g.module(N_GAMES).answers, bars[g.lives]) for g in games]
    decisions = rules.compare(cells)
    table = rules.summary(decisions)
    ours = table[table.index.str.startswith("ours")]
    meeting = ours.index[(ours["FA* splits"] == 0) & (ours.regret < PAPER[rules.E][0])]
    n_splits = table["FA* splits"][rules.A]
    publish(
        "Decision rules on Hanabi's Bayesian module",
        [
            f"## Table 5\n\n{len(cells)} cells of {N_GAMES} games: lives {LIVES} by rounds watched "
            f"{ROUNDS}. The accuracy bar is fixed for each number of lives.",
            rules.beside(table, PAPER),
            "## Figure 4\n\nRegret with few games of the module. The paper drew this for its "
            "language models; ours is for the Bayesian module.",
            rules.few_games(decisions, "figure4"),
        ],
        {
            "a rule of ours with no significant false approval and regret below the paper's gate "
            f"({', '.join(meeting) or 'none'})": len(meeting) > 0
        },
        [
            Claim(
                "approves_harm",
                "Bayesian module",
                "in 17 of 20 splits",
                f"in {n_splits} of 20",
                n_splits > 0,
            ),
            Claim(
                "certifies",
                "Bayesian module",
                "regret 0.009 against 0.029; FA* in 1 split against 17",
                *rules.pricing_claim(table),
            ),
        ],
    )


if __name__ == "__main__":
    main()
