"""Cost sets the threshold: task assignment and Level-Based Foraging, from play."""

import warnings

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom.sims import Assignment, Foraging
from validation.common import Claim, markdown, panels, publish, saved, seeded, with_interval
from validation.scorecard import sized

ACCURACIES, N_EPISODES = np.arange(11) / 10, 2048
DOMAINS = {
    Assignment: {"uniform": (0, 0.25, 0.5, 0.75, 1), "within": (0, 0.5, 1), "across": (0, 0.5, 1)},
    Foraging: {"uniform": (0, 0.25, 0.5, 1), "under": (0, 1, 2), "over": (0, 0.25, 0.5, 1, 2)},
}
PAPER = {
    (Assignment, "uniform"): {0: 0.655, 0.25: 0.720, 0.5: 0.737, 0.75: 0.760, 1: 0.779},
    (Assignment, "within"): dict.fromkeys((0, 0.5, 1), 0.261),
    (Assignment, "across"): {0: 0.693, 1: 0.819},
    (Foraging, "uniform"): {0: 0.32, 1: 0.64},
    (Foraging, "under"): dict.fromkeys((0, 1, 2), 0.697),
}


def curve(simulator):
    return ct.benefit_curve(simulator, ACCURACIES, episodes=N_EPISODES, rng=seeded("costs"))


def row(simulator, played):
    swept = ct.break_even(played, rng=seeded("zero"))
    probed = ct.threshold_probe(simulator, rng=seeded("probe"))
    paper = PAPER.get((type(simulator), simulator.error_kind), {})
    return {
        "errors": simulator.error_kind,
        "harm": str(simulator.harm),
        "threshold": "none" if np.isnan(swept.estimate) else with_interval(swept),
        "paper": paper.get(simulator.harm, np.nan),
        "probe": "none" if np.isnan(probed.estimate) else with_interval(probed),
        "Equation 1": swept.fitted,
        "R squared": swept.r_squared,
    }


def study(domain, least_rise, harmless, ax):
    simulators = [domain(harm, kind) for kind, harms in DOMAINS[domain].items() for harm in harms]
    curves = {simulator: curve(simulator) for simulator in simulators}
    for harm in DOMAINS[domain]["uniform"]:
        ct.plot(curves[domain(harm)], ax=ax, label=f"harm {harm}").set_title(domain.__name__)
    passive = domain().passive(N_EPISODES)
    informed = domain().deploy(N_EPISODES, domain().truth(N_EPISODES))
    margin = 1.96 * np.std(informed - passive) / np.sqrt(N_EPISODES)
    rise = ct.break_even(curves[domain(1)], versus=curves[domain(0)], rng=seeded("rise"))
    first, *others = (curves[domain(harm, harmless)].curve for harm in DOMAINS[domain][harmless])
    is_flat, name = all(map(first.equals, others)), domain.__name__.lower()
    paper, flat = PAPER[domain, "uniform"], ct.break_even(curves[domain(0, harmless)]).estimate
    blocks = [
        f"## {domain.__name__}\n\nThe passive team scores {passive.mean():.3g} and the informed one "
        f"{informed.mean():.3g}, a gain of {np.mean(informed - passive):.3g} give or take {margin:.2g}.",
        markdown(pd.DataFrame([row(*item) for item in curves.items()])),
    ]
    targets = {
        f"{name}: the informed team beats the passive one": np.mean(informed - passive) > margin,
        f"{name}: the threshold rises by at least {least_rise} from harm 0 to 1: {with_interval(rise)}": (
            rise.conf_low >= least_rise
        ),
        f"{name}: {harmless!r} errors give the same curve at every harm": is_flat,
    }
    ours = f"{rise.threshold_versus:.3f} to {rise.threshold:.3f}"
    claims = [
        Claim(
            "cost",
            name,
            f"{paper[0]} to {paper[1]}",
            ours,
            rise.conf_low > 0,
            True,
            sized([rise.threshold_versus, rise.threshold], [paper[0], paper[1]], within=0.05),
        ),
        Claim(
            "channels",
            name,
            f"{PAPER[domain, harmless][0]} at every harm",
            f"{flat:.3f} at every harm",
            is_flat,
            True,
            sized(flat, PAPER[domain, harmless][0], within=0.05),
        ),
    ]
    return curves, blocks, targets, claims


def crossover(curves):
    """The harm at which over-estimates reach the threshold of under-estimates, with an interval.

    The penalty is a pure cost, so the curves at harm 0 and 1 give the curve at any harm.
    """
    kinds = Foraging(0, "under"), Foraging(0, "over"), Foraging(1, "over")
    sweeps = [curves[kind]._sweep for kind in kinds]
    frame = pd.DataFrame(np.hstack([sweep.gains for sweep in sweeps]))

    def harm(frame):
        under, free, charged = np.split(frame.to_numpy()[:, 1:].mean(axis=0), 3)
        threshold = np.interp(0, np.maximum.accumulate(under), ACCURACIES)
        free, charged = (np.interp(threshold, ACCURACIES, gains) for gains in (free, charged))
        return free / (free - charged)

    return ct.cluster_bootstrap(frame.reset_index(), harm, cluster="index", rng=seeded("crossover"))


def main():
    warnings.simplefilter("ignore", ct.UndefinedWarning)
    axes = panels(2)
    _, *assignment = study(Assignment, 0.05, "within", axes[0])
    curves, *foraging = study(Foraging, 0.1, "under", axes[1])
    inert = curve(Assignment(1, self_organisation=False)).curve
    factorial = ct.sims.knee_factorial(rng=seeded("factorial"))
    crossing = crossover(curves)
    found = with_interval(crossing, 2), crossing.conf_low > 0, True, sized(crossing.estimate, 1.3)
    publish(
        "Cost sets the threshold",
        [
            f"{N_EPISODES:,} episodes a curve, with 95% intervals. Both domains' rules were chosen with "
            "the paper's figures in view, so a match is a calibration.",
            saved(axes[0], "figure2ab"),
            *assignment[0],
            f"With inert workers the least benefit is {inert.estimate.min():.2f}. Each feature's share "
            f"of the knee's depth of {factorial.depth:.2f} follows; the paper gives self-organisation 91%.",
            markdown(factorial.shapley),
            *foraging[0],
            f"Over-estimates become the worse error at harm {with_interval(crossing, 2)}; the "
            "paper has about 1.3.",
        ],
        assignment[1] | {"inert workers have no knee": inert.estimate.min() >= 0} | foraging[1],
        [*assignment[2], *foraging[2], Claim("crossover", "foraging", "at harm 1.3", *found)],
    )


if __name__ == "__main__":
    main()
