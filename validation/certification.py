"""Whether `certify` decides rightly and cheaply; and the gate, where nothing shows its assumption false."""

import json
import warnings

import numpy as np
import pandas as pd
from scipy import special

import corrtom as ct
from validation.claims import _tasks
from validation.claims._taxi import Taxi
from validation.claims.certification import heavy_tails
from validation.common import RESULTS, markdown, publish, seeded, with_interval

N_RUNS, N_PLAIN_RUNS, N_RESAMPLES = 200, 30, 400
INJECTED = (250, 1000)
DEPLOYED = np.arange(10_000, 15_000)


def certified(task, rng, **options):
    run = task.drawn(rng)
    return ct.certify(run.module, run, n_resamples=N_RESAMPLES, rng=rng, **options)


def best_power(task):
    """Of one test at the one-sided 5% level on the whole budget, by the normal approximation."""
    spread = task.score(np.arange(len(task.wrong)), task.wrong).std() / task.stake
    return special.ndtr(abs(task.benefit) * _tasks.BUDGET**0.5 / spread + special.ndtri(0.05))


def verdicts(name, stored):
    even, harmful = (stored[f"{name}, benefit {benefit}"] for benefit in (0, -0.15))
    row = {
        "simulator": name,
        "act at 0": even["certify.act"],
        "act at -0.15": harmful["certify.act"],
    }
    for benefit, verdict in (-0.15, "defer"), (0.15, "act"):
        task, rng = _tasks.TASKS[name]().priced(benefit), seeded("power", name, benefit)
        right = stored[f"{name}, benefit {benefit}"].get(f"certify.{verdict}")
        if right is None:
            right = np.mean([certified(task, rng).verdict == verdict for _ in range(N_RUNS)])
        row |= {f"right at {benefit}": right, f"possible at {benefit}": best_power(task)}
    return row | {"gate wrong": even["gate.act"] + even["gate.defer"]}


def hanabi(lives, rounds, size=5000):
    game = ct.sims.Hanabi(lives, rounds)
    truths, passive = game.truth(size), game.passive(size)
    wrong = game.module(size).answers.to_numpy() != truths
    return _tasks.Task(truths, wrong, lambda rows, w: game.play(rows, w) - passive[rows], 0, -25)


def plays(name, task):
    rng, row = seeded("plays", name), {"simulator": name, "benefit": f"{task.benefit:.2f}"}
    found = [certified(task, rng) for _ in range(N_PLAIN_RUNS)]
    bounded = [certified(task, rng, worst=task.worst) for _ in range(N_PLAIN_RUNS)]
    for column, results in ("certify", found), ("with worst", bounded):
        row[column] = round(np.median([result.n_plays for result in results]))
    for count in INJECTED:
        row[f"inject, {count:,}"] = len(ct.replay_plan(task.beliefs, episodes=count, rng=0))
    first, second = task.repairs.nlargest(2)
    tops = [result.repairs.belief[0] == task.repairs.idxmax() for result in found]
    return row | {"top repair right": np.mean(tops) if first > 1.5 * second else np.nan}


def settled(name, task):
    """Undecided on 400 episodes, then rerun on new ones with as many more as it asked for."""
    rng = seeded("more", name)
    short = [certified(task, rng, max_episodes=400) for _ in range(N_RUNS // 2)]
    asked = np.array([400 + r.more_episodes for r in short if r.verdict == "undecided"])
    budgets = np.minimum(asked, _tasks.BUDGET).astype(int)
    again = [certified(task, rng, max_episodes=budget).verdict == "act" for budget in budgets]
    quartiles = np.quantile(asked, [0.25, 0.5, 0.75], method="nearest")
    return {
        "simulator": name,
        "undecided": len(asked),
        "episodes asked for, quartiles": ", ".join(f"{count:.0f}" for count in quartiles),
        "then settled": np.mean(again),
    }


def unchecked(name, task):
    rng, episodes, found = seeded("unchecked", name), np.arange(500), []
    for _ in range(N_PLAIN_RUNS):
        run = task.drawn(rng)
        replays = ct.inject(run, episodes=episodes, rng=rng)
        found.append(ct.gate(run.errors(episodes + 500), replays, n_resamples=N_RESAMPLES, rng=rng))
    return {
        "simulator": name,
        "estimate": np.mean([gate.estimate for gate in found]),
        "covered": np.mean([gate.conf_low <= task.benefit <= gate.conf_high for gate in found]),
        "act": np.mean([gate.verdict == "act" for gate in found]),
    }


def deployed(name, simulator, module, errors):
    """`certify` on episodes 0, 1, 2 and on, against deploying the module on others."""
    answers, rng = module(DEPLOYED), seeded("deployed", name)
    acted = simulator.deploy(DEPLOYED, getattr(answers, "answers", answers))
    informed = simulator.deploy(DEPLOYED, simulator.truth(DEPLOYED))
    truth = ct.ab_test(acted, simulator.passive(DEPLOYED), informed, rng=rng)
    found, blind = (
        ct.certify(own, simulator, returns=returns, max_episodes=3200, rng=rng)
        for own, returns in ((module, "answers"), (errors, "errors"))
    )
    overlaps = found.conf_low <= truth.conf_high and truth.conf_low <= found.conf_high
    results = {"deployed": truth, "certify": found, "from errors alone": blind}
    cells = {key: f"{x.verdict}, {with_interval(x, 2)}" for key, x in results.items()}
    return {"simulator": name, **cells, "agrees": overlaps and found.verdict == truth.verdict}


def own_answers():
    sims = ct.sims
    for game in (
        sims.Hanabi(1),
        sims.Hanabi(5),
        *(kind(h) for kind in (sims.Assignment, sims.Foraging) for h in (0.5, 1)),
    ):
        setting = f"lives {game.lives}" if isinstance(game, sims.Hanabi) else f"harm {game.harm}"
        yield deployed(f"{type(game).__name__}, {setting}", game, game.module, game.module)
    for benefit in -0.13, 0.25:
        taxi = Taxi.drawn(benefit, seeded("taxi", benefit))
        yield deployed(f"Taxi, benefit {benefit}", taxi, taxi.module, taxi.errors)


def unseen_disasters():
    task = _tasks.disasters().priced(-0.3)
    seen = [heavy_tails(seeded("unseen", run), lambda: task) for run in range(N_RUNS // 2)]
    shares = pd.DataFrame(seen).mean()
    return ", ".join(
        f"`{x}` in {shares[f'{x}.act']:.0%}" for x in ("certify", "gate", "replay_gate")
    )


def priced(study, names, *benefits):
    tasks = [(name, _tasks.TASKS[name]().priced(b)) for name in names for b in benefits]
    return [study(*task) for task in tasks]


def aims(decided, used):
    right, possible = (decided.filter(like=word).to_numpy() for word in ("right", "possible"))
    false = decided.filter(like="act at").to_numpy().max()
    found = {
        f"at break-even and below, certify says act in at most 5% of runs ({false:.1%})": false
        <= 0.05,
        "at 0.15 in size it decides rightly in 90%, wherever any test could "
        f"({right[possible >= 0.9].min():.1%})": right[possible >= 0.9].min() >= 0.9,
        "on matching episodes the gate is wrong in at most 6.5% "
        f"({decided['gate wrong'].max():.1%})": decided["gate wrong"].max() <= 0.065,
    }
    for count in INJECTED:
        ratio = used[f"inject, {count:,}"] / used["certify"]
        span = f"1/{ratio.min():.0f} to 1/{ratio.max():.0f}"
        aim = f"on plain cases it uses a twentieth of inject's plays at {count:,} episodes ({span})"
        found[aim] = ratio.min() >= 20
    top = used["top repair right"].min()
    return found | {f"its top repair is the true one in 90% of runs ({top:.0%})": top >= 0.9}


def main():
    warnings.simplefilter("ignore", ct.ReliabilityWarning)
    stored = json.loads((RESULTS / "claims" / "certification.json").read_bytes())
    decided = pd.DataFrame([verdicts(name, stored) for name in _tasks.TASKS])
    plain = priced(plays, ["alarms", "triage", "cameras", "lake"], -0.7, 0.6)
    used = pd.DataFrame([*plain, plays("Hanabi", hanabi(1, 1)), plays("Hanabi", hanabi(5, 6))])
    answered = pd.DataFrame(own_answers())
    publish(
        "Certifying real classifiers",
        [
            "The simulators and their modules are those of the [claims study](claims.md#certification).",
            f"## The module's own answers\n\nEach module is deployed on {len(DEPLOYED):,} other episodes; "
            "`certify` has a budget of 3,200. They agree if the verdicts are the same and the intervals "
            "overlap. From errors alone, a wrong belief takes the simulator's default value.",
            markdown(answered),
            "## Verdicts\n\nShares of the claims study's runs at each benefit, with the default "
            f'budget and no `worst`; *icing*\'s power is from {N_RUNS}. "Possible" is the power of the '
            "best single test at the one-sided 5% level on the whole budget, by the normal "
            "approximation. The gate is judged at break-even, where either verdict is wrong. In *icing* the "
            "verdict turns on a count of about 200 disasters, which 0.15 "
            "moves by only about two standard errors, so no method reaches 90% there.",
            markdown(decided),
            f"## Plays\n\nMedians of {N_PLAIN_RUNS} runs, repairs included, against `inject` at its "
            "default of 250 episodes and at 1,000. Without `worst`, `certify` gives no verdict before "
            "400 episodes, since fewer would often miss a disaster that strikes 1% of them. The top "
            "repair is judged where the true one gains half as much again as the next.",
            markdown(used, 2),
            f"## How many more episodes\n\nOf {N_RUNS // 2} runs on 400 episodes at benefit 0.15, "
            "those left undecided were rerun with the episodes that they asked for, up to 20,000. The "
            "figure aims at 80% if the estimate is the truth.",
            markdown(pd.DataFrame(priced(settled, ["alarms", "triage", "lake"], 0.15)), 2),
            "## The gate, when it cannot check\n\nThe true benefit is -0.15. The module's errors are "
            f"from other episodes than the replays', with no answers or truths ({N_PLAIN_RUNS} runs). "
            "Nothing in such data shows that the assumption fails, and the gate can only state it.",
            markdown(pd.DataFrame(priced(unchecked, ["alarms", "triage", "lake"], -0.15)), 2),
            "## Disasters, without `worst`\n\nOne episode in 200 costs 200 times more, and the benefit "
            "is -0.3. A sample with no such episode cannot show it, and can only state the risk. Of "
            f"{N_RUNS // 2} runs, act is said by {unseen_disasters()}; the gates replay 250 "
            "episodes. With `worst`, see the [claims study](claims.md#certification).",
        ],
        {"certify agrees with deploying the module": answered.agrees.all()} | aims(decided, used),
    )


if __name__ == "__main__":
    main()
