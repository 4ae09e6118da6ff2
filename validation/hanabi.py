"""Hanabi from play: thresholds, the cost of sharing, the Bayesian module, and the theorems."""

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom.sims import Hanabi
from validation.common import Claim, markdown, panels, publish, saved, seeded, with_interval
from validation.scorecard import sized

LIVES, ROUNDS, N_GAMES, N_FULL = (1, 2, 3, 5), (1, 2, 3, 4, 6, 8), 20_000, 1500
ACCURACIES, GAMES = np.arange(16, 41) / 40, np.arange(N_GAMES)
PAPER = {1: 0.845, 5: 0.621}
MISREAD = (0.05, 0.1, 0.2)


def gain(game, scores, baseline):
    """The benefit of these scores, less that of the baseline."""
    passive, informed = game.passive(GAMES), game.deploy(GAMES, game.truth(GAMES))
    return ct.ab_test(passive + scores - baseline, passive, informed, rng=seeded("gain"))


def corrupted(game, accuracy):
    """Labels with independent errors, and with errors that every observer shares."""
    truth, is_wrong = game.truth(GAMES), seeded("errors").random((N_GAMES, 12)) > accuracy
    flipped = np.where(truth == "A", "B", "A")
    return [np.where(wrong, flipped, truth) for wrong in (is_wrong, is_wrong[:, game.blocks])]


def by_lives(lives):
    game = Hanabi(lives)
    curves = [
        ct.benefit_curve(game, ACCURACIES, blocks=blocks, episodes=N_GAMES, rng=seeded("curve"))
        for blocks in (None, game.blocks)
    ]
    alone, shared = (game.outcomes(GAMES, labels) for labels in corrupted(game, 0.8))
    return {
        "lives": lives,
        "passive": game.passive(GAMES).mean(),
        "informed": game.deploy(GAMES, game.truth(GAMES)).mean(),
        "threshold": ct.break_even(curves[0], rng=seeded("zero")),
        "shared threshold": ct.break_even(curves[1], rng=seeded("zero")),
        "probe": ct.threshold_probe(game, episodes=N_GAMES, rng=seeded("probe")).estimate,
        "cost of sharing": gain(game, alone.score.to_numpy(), shared.score.to_numpy()),
        "critical cards lost": f"{shared.critical_lost.mean() / alone.critical_lost.mean() - 1:+.0%}",
        "fatal misplays": f"{alone.fatal.mean():.1%} to {shared.fatal.mean():.1%}",
    }, curves


def module_cell(lives, rounds):
    game = Hanabi(lives, rounds)
    answers = game.module(GAMES).answers
    accuracy, acting = np.mean(answers == game.truth(GAMES)), game.deploy(GAMES, answers)
    alone, shared = (game.deploy(GAMES, labels) for labels in corrupted(game, accuracy))
    deferring, passive = (
        game.deploy(GAMES, game.module(GAMES, defer=True).answers),
        game.passive(GAMES),
    )
    return {
        "lives": lives,
        "rounds": rounds,
        "accuracy": accuracy,
        "benefit": gain(game, acting, passive),
        "less independent": gain(game, acting, alone),
        "less shared": gain(game, acting, shared),
        "deferring": gain(game, deferring, passive),
        "deferring less acting": gain(game, deferring, acting),
    }


def misreading_cell(lives, rounds):
    """The deferring module, if every observer misreads this share of the players that it has read."""
    game = Hanabi(lives, rounds)
    answers = game.module(GAMES, defer=True).answers
    chance, passive = seeded("misread").random((N_GAMES, 4))[:, game.blocks], game.passive(GAMES)
    flipped = answers.replace({"A": "B", "B": "A"})
    return {"lives": lives, "rounds": rounds} | {
        f"{share:.0%} misread": gain(
            game, game.deploy(GAMES, answers.mask(chance < share, flipped)), passive
        )
        for share in MISREAD
    }


def deferring_claims(misread):
    for name, results in misread.filter(like="misread").items():
        n_gaining, least = np.sum(part(results, "conf_low") > 0), part(results, "estimate").min()
        yield Claim(
            "deferring",
            f"Hanabi, {name}",
            "30 of 30 cells; benefit at least 0.30",
            f"{n_gaining} of {len(results)} cells; benefit at least {least:.2f}",
            n_gaining == len(results),
            status=sized(min(least, 0.30), 0.30),
        )


def by_seats_wrong():
    """At one life, with every belief right but those of some observers about one teammate."""
    game, rows = Hanabi(lives=1), []
    truth, seats_before = game.truth(GAMES), np.subtract(game.blocks, game.observers) % 4
    is_about = seeded("observers").integers(4, size=(N_GAMES, 1)) == game.blocks
    for seats in (), (1,), (2,), (3,), (2, 3), (1, 2, 3):
        is_wrong = is_about & np.isin(seats_before, seats)
        played = game.outcomes(GAMES, np.where(is_wrong == (truth == "A"), "B", "A"))
        named = ", ".join(map(str, seats)) or "none"
        rows.append((named, played.fatal.mean(), played.score[~played.fatal].mean()))
    columns = ["wrong observers, by seats before it", "fatal misplay", "score of the other games"]
    return pd.DataFrame(rows, columns=columns)


def theorems(lives):
    game = Hanabi(lives)
    benefit = ct.inject(game, episodes=N_FULL, design="full", n_jobs=-1).benefit
    first = ct.thm1_check(benefit, ct.shared_law(0.2, game.blocks))
    checks = {order: ct.thm2_check(benefit, order) for order in (1, 2)}
    windows = {
        f"order {k} cannot decide": f"{c.window_low:.2f} to {c.window_high:.2f}"
        for k, c in checks.items()
    }
    facts = {"lives": lives, "shape": first.modularity, "premises hold": first.premises_hold}
    return facts | {
        "shared less independent": first.estimate,
        "degree": checks[1].degree,
        **windows,
    }


def shown(frame):
    return markdown(
        frame.map(
            lambda x: with_interval(x, 2 + (x.estimate > 0.5)) if hasattr(x, "conf_low") else x
        )
    )


def part(results, name):
    return np.array([getattr(result, name) for result in results])


def figure(curves):
    axes = panels(2)
    for ax, side, title in zip(axes, (0, 1), ("Independent errors", "Shared errors"), strict=True):
        for lives, both in zip(LIVES, curves, strict=True):
            ct.plot(both[side], ax=ax, label=f"lives: {lives}").set_title(title)
    return saved(ax, "figure2c")


def main():
    rows, curves = zip(*map(by_lives, LIVES), strict=True)
    table = pd.DataFrame(rows).set_index("lives")
    cells = pd.DataFrame([module_cell(lives, rounds) for lives in LIVES for rounds in ROUNDS])
    bars, costs = table.threshold.map(lambda x: x.estimate), table["cost of sharing"]
    rises = (
        ct.break_even(curves[0][0], versus=curves[-1][0]).conf_low > 0
        and bars.is_monotonic_decreasing
    )
    sharing, at_one = part(costs[1:], "estimate"), costs[1]
    loses = part(cells.query("lives > 1")["less independent"], "estimate")
    n_near = np.sum(np.abs(part(cells["less shared"], "estimate")) < 0.05)
    n_better = np.sum(part(cells["deferring less acting"], "conf_low") > 0)
    misread = pd.DataFrame([misreading_cell(lives, rounds) for lives in LIVES for rounds in ROUNDS])
    publish(
        "Hanabi from play",
        [
            f"Every figure is from {N_GAMES:,} games, with a 95% interval. The rules were chosen to "
            "fit the paper's scores and thresholds, so those matches are a calibration.",
            "## Injected errors\n\nThe last three columns set errors shared by every observer against "
            "independent ones, at accuracy 0.8. The paper has thresholds 0.845 to 0.621, shared 0.84 "
            "to 0.728, a cost of sharing of -0.009 at one life and 0.17 to 0.35 with more, and 28% "
            "to 36% more critical cards lost.",
            shown(table.reset_index()),
            figure(curves),
            "## Why sharing costs at one life\n\nThe paper finds no cost there, because each wrong "
            "observer is a risk of its own: sharing misreads fewer teammates, which saves games and offsets "
            "the lost redundancy. Below, some observers misread one teammate. Under our rules nearly all "
            "the risk of a fatal misplay lies with the observer seated just before: only it gives saves, and "
            "nobody can cancel its hint in time. That is one belief a teammate, which is wrong as often "
            "whether or not errors are shared. So sharing saves no games, and the lost redundancy, seen in "
            "the last column, stays. The paper does not give its policy.",
            markdown(by_seats_wrong()),
            "## The Bayesian module\n\nThe surrogates have the module's accuracy. The module is within "
            f"0.05 of the shared one in {n_near} of {len(cells)} cells (the paper: 28 of 30). With two or "
            f"more lives it differs from the independent one by {loses.min():+.2f} to {loses.max():+.2f} "
            "(the paper: -0.31 to -0.07).",
            shown(cells),
            "## Deferring, with misreadings\n\nThe module above holds a belief only once it is certain, so "
            "when it defers it could hardly lose. Here it misreads a share of the players that it has read. "
            "The figures are its benefit.",
            shown(misread),
            f"## The theorems on Hanabi's own benefit\n\nA full design on {N_FULL:,} games, and errors "
            "shared at accuracy 0.8. Sampling noise alone gives such an array every degree and no "
            "single shape, and widens the windows. The paper shows two modules that accuracy cannot "
            "tell apart from 0.62 to 0.73, at five lives.",
            markdown(pd.DataFrame(map(theorems, (1, 5)))),
        ],
        {
            "the passive team scores 10.5 to 14, and the informed one above 18": (
                table.passive.between(10.5, 14).all() and table.informed.min() > 18
            ),
            "the threshold rises as lives fall, within 0.04 of the paper's at one and five": (
                rises and all(abs(bars[lives] - paper) <= 0.04 for lives, paper in PAPER.items())
            ),
            "sharing costs 0.12 to 0.4 with two or more lives": np.all(
                (sharing >= 0.12) & (sharing <= 0.4)
            ),
            f"deferring on unread players beats acting ({n_better} of {len(cells)} cells)": n_better
            == len(cells),
        },
        [
            Claim(
                "cost",
                "Hanabi",
                "0.621 to 0.845",
                f"{bars[5]:.3f} to {bars[1]:.3f}",
                rises,
                True,
                sized([bars[1], bars[5]], list(PAPER.values()), within=0.05),
            ),
            Claim(
                "compounding",
                "injected errors",
                "0.17 to 0.35",
                f"{sharing.min():.2f} to {sharing.max():.2f}",
                part(costs[1:], "conf_low").min() > 0,
                True,
                sized(sharing.mean(), np.mean([0.17, 0.35])),
            ),
            Claim(
                "compounding",
                "Bayesian module",
                "0.07 to 0.31",
                f"{-loses.max():.2f} to {-loses.min():.2f}",
                loses.max() < 0,
                # Its errors are the shared ones above, whose cost the rules were chosen to give.
                calibrated=True,
                status=sized(-np.mean([loses.min(), loses.max()]), np.mean([0.07, 0.31])),
            ),
            Claim(
                "one_life",
                "injected errors",
                "not held: sharing costs -0.009 (-0.030 to 0.014)",
                f"sharing costs {with_interval(at_one)}",
                at_one.conf_low <= 0.014 and at_one.conf_high >= -0.030,
            ),
            *deferring_claims(misread),
        ],
    )


if __name__ == "__main__":
    main()
