"""Table 4: decision rules on classifiers in task assignment, and how those classifiers err."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation import rules
from validation.common import Claim, markdown, publish, seeded, with_interval

SNAPSHOTS, HARMS, N_EPISODES = (10, 30, 100, 300, 1000, 5000, 20_000), (0, 0.5, 1), 300
# The confusion matrices and the surrogate's gap are measured on more episodes than the rules get.
MORE = np.arange(N_EPISODES, N_EPISODES + 3000)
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
    return confusion, {
        "snapshots": snapshots,
        "accuracy": np.mean(answers == truth),
        "errors across types": crosses.sum() / np.sum(answers != truth),
        "coherence": with_interval(ct.coherence(module.teammates, rng=rng), 2),
        "benefit": with_interval(ct.ab_test(own, passive, informed, rng=rng)),
        "less the surrogate's": with_interval(
            ct.ab_test(passive + own - drawn, passive, informed, rng=rng)
        ),
    }


def main():
    confusions, rows = zip(*map(description, SNAPSHOTS), strict=True)
    cells = []
    for harm in HARMS:
        bar = ct.threshold_probe(ct.sims.Assignment(harm), rng=seeded("bar")).estimate
        for snapshots, confusion in zip(SNAPSHOTS, confusions, strict=True):
            team = ct.sims.Assignment(harm, confusion)
            answers = team.module(N_EPISODES, snapshots=snapshots).answers
            cells.append(rules.Cell(f"{snapshots} snapshots, harm {harm}", team, answers, bar))
    table = rules.summary(rules.compare(cells))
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
            ),
            Claim(
                "certifies",
                "classifiers",
                "regret 0.004 against 0.479; no FA*",
                *rules.pricing_claim(table),
            ),
        ],
    )


if __name__ == "__main__":
    main()
