"""Coverage of the gate's and replay_gate's intervals, and replay_gate's bias, on known benefits."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import in_parallel, markdown, publish, seeded

N_RUNS, N_BELIEFS, BLOCKS = 200, 6, [0, 0, 0, 1, 1, 1]
PATTERNS = np.arange(2**N_BELIEFS)[:, None] >> np.arange(N_BELIEFS) & 1
BENEFITS = {
    2: 1 - PATTERNS @ np.linspace(0.1, 0.5, 6) - 0.15 * PATTERNS[:, :3].sum(axis=1) ** 2,
    3: ct.unit_benefit([[0, 1, 2], [3, 4, 5]], fails="all", weights=3),
    6: ct.unit_benefit([range(6)], fails="majority", weights=4),
}
LAWS = {
    "independent, 20%": ct.independent_law([0.2] * 6),
    "shared, 20%": ct.shared_law(0.2, BLOCKS),
    "independent, 1%": ct.independent_law([0.01] * 6),
    "shared, 1%": ct.shared_law(0.01, BLOCKS),
}
# The degree, the module's law, its episodes, the replays' episodes, and the simulator's noise.
SETTINGS = [
    *[(2, law, 250, 250, 0.5) for law in LAWS],
    (2, "independent, 20%", 30, 250, 0.5),
    (2, "shared, 20%", 30, 30, 0.5),
    (2, "shared, 20%", 2000, 40, 1.0),
    (2, "independent, 1%", 100, 100, 0.1),
    (2, "shared, 1%", 250, 100, 0.1),
    *[(degree, law, 250, 250, 0.5) for degree in (3, 6) for law in list(LAWS)[:2]],
]


@dataclass(frozen=True)
class Noisy:
    """Each episode has its own baseline, stake and fragility, and each play its own luck."""

    benefit: np.ndarray
    chance: np.ndarray
    noise: float
    beliefs = tuple("abcdef")

    def passive(self, episodes):
        return 5 * self.chance[episodes, -1]

    def play(self, episodes, wrong):
        pattern = wrong @ 2 ** np.arange(N_BELIEFS)
        stake, fragility = self.chance[episodes, -3:-1].T
        loss = (self.benefit[pattern] - 1) * (1 + self.noise * fragility)
        return (
            self.passive(episodes)
            + 1
            + loss
            + self.noise * (stake + self.chance[episodes, pattern]) / 2
        )


def study(setting):
    warnings.simplefilter("ignore")
    degree, law, n_rows, n_episodes, noise = setting
    rng, truth, rows = seeded("gate", setting), BENEFITS[degree] @ LAWS[law], []
    for _ in range(N_RUNS):
        simulator = Noisy(BENEFITS[degree], rng.normal(size=(n_episodes, len(PATTERNS) + 3)), noise)
        errors = ct.as_errors(PATTERNS[rng.choice(len(PATTERNS), n_rows, p=LAWS[law])])
        options = {"n_resamples": 400, "rng": rng}
        results = {"replay_gate": ct.replay_gate(errors, simulator, episodes=n_episodes, **options)}
        for design in ("pairs", "load") if degree == 2 else ():
            replays = ct.inject(simulator, episodes=n_episodes, design=design, rng=rng)
            results[f"gate, {design}"] = ct.gate(errors, replays, **options)
        covers = {name: r.conf_low <= truth <= r.conf_high for name, r in results.items()}
        rows.append(covers | {"bias": results["replay_gate"].estimate - truth})
    frame, names = pd.DataFrame(rows), ["degree", "errors", "module episodes", "replayed", "noise"]
    described = dict(zip(names, map(str, setting), strict=True))
    return described | frame.mean().to_dict() | {"its standard error": frame.bias.sem()}


def main():
    table = pd.DataFrame(in_parallel(study, SETTINGS))
    gates, replayed = table.filter(like="gate,").stack().dropna(), table.replay_gate
    z = (table.bias / table["its standard error"]).abs()
    publish(
        "Coverage of the gate's 95% interval",
        [
            f"{N_RUNS:,} runs a row, each with a new module sample and new episodes of a simulator "
            f"with {N_BELIEFS} beliefs and a known benefit. The gate is judged on one toy benefit of "
            "degree two, and errors are drawn without regard to the episode, as both functions "
            "assume. [Real classifiers](certification.md) break that. The bias is that of `replay_gate`.",
            markdown(table),
        ],
        {
            f"the gate covers 0.92 to 0.99 ({gates.min():.3f} to {gates.max():.3f})": gates.between(
                0.92, 0.99
            ).all(),
            f"so does replay_gate ({replayed.min():.3f} to {replayed.max():.3f})": replayed.between(
                0.92, 0.99
            ).all(),
            f"replay_gate's bias is within three standard errors of zero (at most {z.max():.1f})": z.max()
            < 3,
        },
    )


if __name__ == "__main__":
    main()
