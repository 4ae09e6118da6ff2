"""Table 4: decision rules on classifiers in task assignment, and how those classifiers err."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation import rules
from validation.common import Claim, markdown, publish, seeded, with_interval
from validation.scorecard import sized

SNAPSHOTS, HARMS, N_EPISODES = (10, 30, 100, 300, 1000, 5000, 20_000), (0, 0.5, 1), 300
# The confusion matrices and the surrogate's gap are measured on more episodes than the rules get.
MORE = np.arange(N_EPISODES, N_EPISODES + 3000)
# Shares of a classifier's labels that are replaced at random, and whether by whole episodes.
SPOILT = [(0.05, False), (0.1, False), (0.2, False), (0.1, True), (0.3, True)]
PAPER = {
    rules.A: (0.479, 0),
    rules.B: (0.019, 0),
    rules.D: (0.004, 0),
    rules.E: (0.004, 0),
    rules.DIRECT: (0.004, 0),
}


def description(snapshots):
    team, rng = ct.sims.Assignment(0.5), seeded("classifier", snapshots)
    module, truth = team.module(MORE, snapshots=snapshots), team.truth(MORE)
    confusion, answers = team.confusion(MORE, module.answers), module.answers.to_numpy(str)
    passive, informed = team.passive(MORE), team.deploy(MORE, truth)
    own, drawn = (team.deploy(MORE, m.answers) for m in (module, team.surrogate(MORE, confusion)))
    crosses = np.char.rstrip(answers, "123") != np.char.rstrip(truth, "123")
    gap = ct.ab_test(passive + own - drawn, passive, informed, rng=rng)
    return (
        confusion,
        gap,
        {
            "snapshots": snapshots,
            "accuracy": np.mean(answers == truth),
            "errors across types": crosses.sum() / np.sum(answers != truth),
            "coherence": with_interval(ct.coherence(module.teammates, rng=rng), 2),
            "benefit": with_interval(ct.ab_test(own, passive, informed, rng=rng)),
            "less the surrogate's": with_interval(gap),
        },
    )


def spoilt(episodes, share, is_shared):
    """The default classifier's labels, some of them random. Shared errors strike a whole episode."""
    answers, rng = (
        ct.sims.Assignment().module(episodes).answers,
        seeded("spoilt", share, len(episodes)),
    )
    is_spoilt = rng.random((len(answers), 1) if is_shared else answers.shape) < share
    labels = rng.choice(ct.sims.Assignment.labels, answers.shape)
    return answers.mask(np.broadcast_to(is_spoilt, answers.shape), labels)


def spoilt_cells(bars):
    """The cells, and each one's benefit on more episodes."""
    cells, rows = [], []
    for share, is_shared in SPOILT:
        more, answers = (spoilt(x, share, is_shared) for x in (MORE, np.arange(N_EPISODES)))
        name = f"{share:.0%} of {'episodes' if is_shared else 'labels'}"
        rows.append({"random labels in": name})
        for harm, bar in bars.items():
            team = ct.sims.Assignment(harm, ct.sims.Assignment().confusion(MORE, more))
            cells.append(rules.Cell(f"{name}, harm {harm}", team, answers, bar))
            scores = (
                team.deploy(MORE, more),
                team.passive(MORE),
                team.deploy(MORE, team.truth(MORE)),
            )
            rows[-1][f"benefit at harm {harm}"] = with_interval(
                ct.ab_test(*scores, rng=seeded(name)), 2
            )
    return cells, pd.DataFrame(rows)


def main():
    confusions, gaps, rows = zip(*map(description, SNAPSHOTS), strict=True)
    bars = {h: ct.threshold_probe(ct.sims.Assignment(h), rng=seeded("bar")).estimate for h in HARMS}
    cells = []
    for harm, bar in bars.items():
        for snapshots, confusion in zip(SNAPSHOTS, confusions, strict=True):
            team = ct.sims.Assignment(harm, confusion)
            answers = team.module(N_EPISODES, snapshots=snapshots).answers
            cells.append(rules.Cell(f"{snapshots} snapshots, harm {harm}", team, answers, bar))
    table = rules.summary(rules.compare(cells))
    harder, benefits = spoilt_cells(bars)
    tested = rules.summary(rules.compare(harder))
    gains = [gap.estimate for gap in gaps]
    team = ct.sims.Assignment(0.5, confusions[-1])
    errors = team.module(MORE, snapshots=SNAPSHOTS[-1]).errors
    terms = ct.tidy(ct.gate(errors, ct.inject(team, episodes=1000, rng=seeded("gap")))).query(
        "order == 2"
    )
    pairs, dependence = terms.estimate.sum(), (terms.rate - terms.independent) @ terms.effect
    rejected = table["FR*"][rules.A]
    publish(
        "Decision rules on classifiers in task assignment",
        [
            f"## Table 4\n\n{len(cells)} cells of {N_EPISODES} episodes: seven classifiers at harm "
            f"{HARMS}. Replays draw wrong labels from each classifier's own confusion matrix.",
            rules.beside(table, PAPER),
            "## Classifiers that harm, or share errors\n\nAbove, acting always helps, so no rule can beat "
            "always acting. Here some of the default classifier's labels are replaced at random, one by one "
            f"or in whole episodes: {len(harder)} cells. Benefits are from {len(MORE):,} other episodes.",
            markdown(benefits),
            rules.beside(tested, {}),
            f"## The classifiers\n\nOn {len(MORE):,} other episodes at harm 0.5. The surrogate draws "
            "independent labels from the same confusion matrix. The paper has accuracy 0.42 to 0.53, "
            "under 0.4% of errors across types, the same wrong label in 49% to 54% of pairs against 33% "
            "to 46% by chance, and a gap of 0.08 to 0.19.",
            markdown(pd.DataFrame(rows)),
            "A gap needs coherent labels, and a benefit that depends on which wrong labels go together. "
            "Our snapshots' noise is drawn for each worker apart, so coherence is slight; and the pairs' "
            f"terms add only {pairs:+z.3f} to the gate's estimate for the largest classifier, of which "
            f"{dependence:+z.3f} comes from dependence.",
        ],
        claims=[
            Claim(
                "rejects_good",
                "classifiers",
                "17.8 of 21 cells clearly",
                f"{rejected:.1f} of 21 cells clearly",
                rejected > len(cells) / 2,
                calibrated=True,
                status=sized(rejected, 17.8),
            ),
            Claim(
                "certifies",
                "classifiers, some harmful",
                "regret 0.004 against 0.479; no FA*",
                *rules.pricing_claim(tested),
                status=sized(tested.regret[rules.A] - tested.regret[rules.E], 0.479 - 0.004),
            ),
            Claim(
                "coherence",
                "classifiers",
                "0.08 to 0.19",
                f"{min(gains):.3f} to {max(gains):.3f}",
                min(gap.conf_low for gap in gaps) > 0,
                status=sized(np.mean(gains), np.mean([0.08, 0.19])),
            ),
        ],
    )


if __name__ == "__main__":
    main()
