"""The paper's comparison of decision rules (Tables 3 to 5, Figure 4), for any modules.

A cell is one module in one setting. On each random split the rules decide on half of its episodes,
and are scored by the benefit measured on the other half.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._display.plots import COLOURS
from validation.common import in_parallel, markdown, panels, saved, seeded

N_SPLITS, N_DRAWS, FEW_GAMES = 20, 10, (5, 10, 20, 40, 80, 120)
A, B, D, E, EK = (
    "A: accuracy",
    "B: single costs",
    "D: with pairs",
    "E: the gate",
    "EK: direct above load 4",
)
DIRECT, SAFETY, VERDICT = "direct", "safety test", "ours: the gate's verdict"


@dataclass(frozen=True)
class Cell:
    name: str
    simulator: object
    # Episodes by beliefs, with the episodes' numbers as its index.
    answers: pd.DataFrame
    # The accuracy at which independent errors break even in this setting.
    threshold: float


class Played:
    """A cell's errors, scores and replays, on the episodes where every belief was answered."""

    def __init__(self, cell):
        self.cell, simulator, answers = cell, cell.simulator, cell.answers.dropna()
        self.episodes = answers.index.to_numpy()
        truth = simulator.truth(self.episodes)
        self.wrong = answers.to_numpy() != truth
        acting = (simulator.deploy(self.episodes, labels) for labels in (answers, truth))
        self.scores = np.array([next(acting), simulator.passive(self.episodes), next(acting)])
        load = np.clip(self.wrong.sum(axis=1).mean(), 1, self.wrong.shape[1] / 2)
        designs = {"pairs": {}, "load": {"design": "load", "load": load}}
        self.frames = {
            name: ct.inject(
                simulator, episodes=self.episodes, rng=seeded(cell.name), **design
            ).to_frame()
            for name, design in designs.items()
        }

    def replays(self, design, rows):
        frame = self.frames[design]
        return ct.as_replays(frame[frame.episode.isin(self.episodes[rows])])

    def decisions(self, rows, rng):
        errors, replays = ct.as_errors(self.wrong[rows]), self.replays("pairs", rows)
        point, full = {"n_resamples": 10, "rng": rng}, {"n_resamples": 1000, "rng": rng}
        gate, test = ct.gate(errors, replays, **full), ct.ab_test(*self.scores[:, rows], **full)
        loaded = ct.gate(errors, self.replays("load", rows), **full)
        replayed = ct.replay_gate(errors, self.cell.simulator, episodes=self.episodes[rows], **full)
        return gate, {
            A: 1 - self.wrong[rows].mean() > self.cell.threshold,
            B: ct.gate(errors, replays, order=1, **point).paper_rule,
            D: ct.gate(errors, replays, lam=0, **point).paper_rule,
            E: gate.paper_rule,
            EK: test.estimate > 0 if gate.load > 4 else gate.paper_rule,
            DIRECT: test.estimate > 0,
            SAFETY: test.safe,
            VERDICT: gate.verdict == "act",
            "ours: load design": loaded.paper_rule,
            "ours: load design's verdict": loaded.verdict == "act",
            "ours: replay_gate": replayed.estimate > 0,
            "ours: replay_gate's verdict": replayed.verdict == "act",
        }

    def with_few_games(self, gate, rows, rng):
        """The replays need no module, so the gate keeps the whole half of those."""
        effects, pairs = gate.terms.effect.to_numpy(), np.triu_indices(self.wrong.shape[1], 1)
        by_episode = np.column_stack(
            [self.wrong, self.wrong[:, pairs[0]] & self.wrong[:, pairs[1]]]
        )
        predicted, gains = 1 + by_episode @ effects[1:], self.scores[0] - self.scores[1]
        for games in (games for games in FEW_GAMES if games <= len(rows)):
            for some in (rng.choice(rows, games, replace=False) for _ in range(N_DRAWS)):
                yield games, E, predicted[some].mean() > 0
                yield games, DIRECT, gains[some].mean() > 0


def decide(cell):
    warnings.simplefilter("ignore")
    played, rows = Played(cell), []
    for split in range(N_SPLITS):
        first, second = np.array_split(seeded("split", split).permutation(len(played.episodes)), 2)
        rng = seeded(cell.name, split)
        held_out = ct.ab_test(*played.scores[:, second], rng=rng)
        gate, acts = played.decisions(first, rng)
        made = [(0, *decision) for decision in acts.items()] + [
            *played.with_few_games(gate, first, rng)
        ]
        outcome = cell.name, split, held_out.estimate, held_out.verdict != "undecided"
        rows += [(*outcome, *decision) for decision in made]
    return pd.DataFrame(
        rows, columns=["cell", "split", "benefit", "is_clear", "games", "rule", "acts"]
    )


def compare(cells):
    """A row per decision; `games` is 0 where a rule had the whole half."""
    rows = pd.concat(in_parallel(decide, cells), ignore_index=True)
    wrongly_acts, wrongly_defers = rows.acts & (rows.benefit < 0), ~rows.acts & (rows.benefit > 0)
    mistakes = {"FA": wrongly_acts, "FR": wrongly_defers}
    mistakes |= {f"{name}*": flags & rows.is_clear for name, flags in mistakes.items()}
    return rows.assign(**mistakes, regret=rows.benefit.clip(0) - rows.benefit * rows.acts)


def summary(decisions):
    splits = decisions.query("games == 0").groupby(["rule", "split"], sort=False)
    by_split = splits[["FA", "FR", "FA*", "FR*", "acts"]].sum().assign(regret=splits.regret.mean())
    rules = by_split.rename(columns={"acts": "approved"}).groupby("rule", sort=False)
    return rules.mean().assign(
        **{"sd": rules.regret.std(), "FA* splits": rules["FA*"].agg(np.count_nonzero)}
    )


def beside(table, paper):
    """`paper` maps a rule to its regret and its splits with a significant false approval."""
    theirs = [("{:.3f}, {}".format(*paper[rule]) if rule in paper else "") for rule in table.index]
    shown = table.round(dict.fromkeys(["FA", "FR", "FA*", "FR*", "approved"], 2))
    shown = shown.astype(dict.fromkeys(["FA", "FR", "FA*", "FR*", "approved"], str))
    key = (
        f"Means over {N_SPLITS} splits. FA and FR are false approvals and rejections by the held-out "
        "estimate, starred where its interval excludes zero. Regret is max(B, 0) less the benefit "
        "obtained, and sd is its spread over splits. A verdict approves only on `act`."
    )
    return (
        markdown(shown.assign(**{"paper: regret, FA* splits": theirs}).reset_index()) + f"\n\n{key}"
    )


def few_games(decisions, name):
    regret = decisions.query("games > 0").groupby(["rule", "games", "split"]).regret.mean()
    (ax,) = panels(1)
    for (rule, own), colour, marker in zip(regret.groupby("rule"), COLOURS, "os", strict=False):
        mean, spread = own.groupby("games").mean(), own.groupby("games").std()
        ax.fill_between(
            mean.index, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0
        )
        ax.plot(mean, color=colour, marker=marker, label=rule)
    ax.set(xscale="log", xlabel="Episodes of the module", ylabel="Mean regret", ylim=(0, None))
    ax.set_xticks(mean.index, mean.index)
    ax.minorticks_off()
    ax.legend(frameon=False)
    table = regret.groupby(["games", "rule"]).mean().unstack().reset_index()
    return f"{saved(ax, name)}\n\n{markdown(table)}"


def pricing_claim(table):
    """Whether the gate beats accuracy on regret with no more clear false approvals, in words."""
    regret, splits = table.regret, table["FA* splits"]
    words = f"regret {regret[E]:.3f} against {regret[A]:.3f}; FA* in {splits[E]} splits against {splits[A]}"
    return words, regret[E] < regret[A] and splits[E] <= splits[A]
