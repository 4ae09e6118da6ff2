"""The rules of task assignment, written to be read. The compiled engine is tested against them."""

import math
from dataclasses import dataclass

from corrtom.sims.assignment import _rules as rules
from corrtom.sims.assignment._rules import IDLE, SHIFT, TYPE_OF, WORKERS, Features


@dataclass
class Worker:
    seat: int
    rule: int
    task: int = IDLE
    is_assigned: bool = False
    # The round at which an assignment, or an ejection, ends.
    until: int = 0
    satisfaction: float = 0.0


def play_episode(
    truth: list[int], beliefs: list[int], chance: list[int], features: Features
) -> float:
    """`chance` has 64 random bits for each round. A negative belief leaves that worker alone."""
    team = [Worker(seat, rule) for seat, rule in enumerate(truth)]
    welfare, score = 1.0, 0.0
    for now, bits in enumerate(chance):
        if beliefs[now % WORKERS] >= 0:
            assign(team[now % WORKERS], beliefs[now % WORKERS], now, features.harm)
        average = play_round(team, now, bits, features)
        if features.welfare_decay:
            welfare *= 1 - rules.DECAY * max(0, rules.TARGET - average)
        if welfare < rules.COLLAPSE:
            break
        score += welfare * average
    return score


def assign(worker: Worker, task: int, now: int, harm: float) -> None:
    worker.task, worker.is_assigned, worker.until = task, True, now + SHIFT
    if TYPE_OF[task] != TYPE_OF[worker.rule]:
        # The shift is wasted. Ejections are whole rounds that average harm * SHIFT.
        cycle = now // WORKERS
        worker.task = IDLE
        worker.until += math.floor(harm * SHIFT * (cycle + 1)) - math.floor(harm * SHIFT * cycle)


def play_round(team: list[Worker], now: int, bits: int, features: Features) -> float:
    """The team's average satisfaction."""
    for worker in team:
        if now >= worker.until:
            worker.is_assigned = False
            worker.task = own_choice(worker, bits) if features.self_organisation else IDLE
    felt = [satisfaction(worker, team, features) for worker in team]
    for worker, value in zip(team, felt, strict=True):
        worker.satisfaction = value
    return sum(felt) / WORKERS


def own_choice(worker: Worker, bits: int) -> int:
    """A random task of the worker's type; half the time, the one that is in fashion this round."""
    own, fashion = bits >> 5 * worker.seat & 31, bits >> 60
    sixteenths = fashion if own >= 16 else own
    tasks = [task for task, kind in enumerate(TYPE_OF) if kind == TYPE_OF[worker.rule]]
    return tasks[sixteenths * len(tasks) // 16]


def satisfaction(worker: Worker, team: list[Worker], features: Features) -> float:
    if worker.task == IDLE:
        return 0.0
    value = 1.0 if worker.task == worker.rule else rules.OTHER_TASK
    value *= 1.0 if worker.is_assigned else rules.SELF_ASSIGNED
    return (
        value * rules.NEED_UNMET if features.social_needs and not need_met(worker, team) else value
    )


def need_met(worker: Worker, team: list[Worker]) -> bool:
    before, after = team[worker.seat - 1], team[(worker.seat + 1) % WORKERS]
    has_company = any(other.task == worker.task for other in team if other is not worker)
    return {
        rules.GLOBAL: has_company,
        rules.LOCAL: before.task != IDLE and after.task != IDLE,
        rules.HERMIT: not has_company,
        rules.CASCADING: before.satisfaction > rules.OTHER_TASK,
    }[TYPE_OF[worker.rule]]
