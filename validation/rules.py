"""The paper's comparison of decision rules (Tables 3 to 5, Figure 4), for any modules.

A cell is one module in one setting. On each random split the rules decide on half of its episodes,
and are scored by the benefit measured on the other half.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._display.pictures.marks import COLOURS
from validation.common import in_parallel, markdown, panels, saved, seeded

N_SPLITS, N_DRAWS, FEW_GAMES = 20, 10, (5, 10, 20, 40, 80, 120)
A, B, D, E, EK = (
    "A: accuracy",
    "B: single costs",
    "D: with pairs",
    "E: the gate",
    "EK: direct above load 4",
)
DIRECT, SAFETY, VERDICT, ALWAYS = "direct", "safety test", "ours: the gate's verdict", "always act"
LONG, LONG_VERDICT = "ours: replay_gate, 2,000 replayed", "ours: its verdict"
CERTIFY, CERTIFY_ON = "ours: certify, on the same games", "ours: certify, with its own games"


@dataclass(frozen=True)
class Cell:
    name: str
    simulator: object
    # Episodes by beliefs, with the episodes' numbers as its index.
    answers: pd.DataFrame
    # The accuracy at which independent errors break even in this setting.
    threshold: float
    # Other episodes, for the rules that can use them: numbers to replay, and the module's errors.
    more_episodes: object = None
    more_errors: object = None


class Metered:
    """A simulator that counts the plays asked of it, and makes each only once."""

    def __init__(self, simulator):
        self.simulator, self.n_plays, self.known = simulator, 0, {}
        self.beliefs, self.blocks = simulator.beliefs, simulator.blocks
        self.truth, self.deploy = simulator.truth, simulator.deploy

    def play(self, episodes, wrong):
        patterns = 1 + wrong @ 2 ** np.arange(wrong.shape[1])
        return self.scores(
            episodes, patterns, lambda new: self.simulator.play(episodes[new], wrong[new])
        )

    def passive(self, episodes):
        return self.scores(episodes, 0, lambda new: self.simulator.passive(episodes[new]))

    def scores(self, episodes, patterns, play):
        self.n_plays += len(episodes)
        keys = episodes * 2 ** (len(self.beliefs) + 1) + patterns
        scores = np.array([self.known.get(key, np.nan) for key in keys.tolist()])
        if (new := np.isnan(scores)).any():
            scores[new] = play(new)
            self.known.update(zip(keys[new].tolist(), scores[new].tolist(), strict=True))
        return scores


class Played:
    """A cell's errors, scores and replays, on the episodes where every belief was answered."""

    def __init__(self, cell):
        self.cell, self.simulator, answers = cell, Metered(cell.simulator), cell.answers.dropna()
        self.episodes = answers.index.to_numpy()
        truth = self.simulator.truth(self.episodes)
        self.wrong = answers.to_numpy() != truth
        own, informed = (self.simulator.deploy(self.episodes, x) for x in (answers, truth))
        self.scores = np.array([own, self.simulator.passive(self.episodes), informed])
        self.frames = {}

    def replays(self, design, rows):
        if design not in self.frames:
            load = np.clip(self.wrong.sum(axis=1).mean(), 1, self.wrong.shape[1] / 2)
            self.frames[design] = ct.inject(
                self.cell.simulator,
                episodes=self.episodes,
                design=design,
                load=load if design == "load" else None,
                rng=seeded(self.cell.name),
            ).to_frame()
        frame = self.frames[design]
        frame = frame[frame.episode.isin(self.episodes[rows])]
        return ct.as_replays(frame), frame.role.value_counts()

    def replayed(self, errors, episodes, options):
        before = self.simulator.n_plays
        result = ct.replay_gate(errors, self.simulator, episodes=episodes, **options)
        return result, self.simulator.n_plays - before

    def decisions(self, rows, rng, is_brief):
        """The gate; and for each rule, whether it acts, its plays, and its episodes of the module.

        A brief comparison leaves out the rules that inject errors.
        """
        errors = ct.from_wide(pd.DataFrame(self.wrong[rows], self.episodes[rows]), values="error")
        full = {"n_resamples": 1000, "rng": rng}
        test = ct.ab_test(*self.scores[:, rows], **full)
        direct = test.estimate > 0, 3 * len(rows)
        gate, gates = (None, {}) if is_brief else self.gates(errors, rows, direct, full)
        made = {
            ALWAYS: (True, 0),
            A: (1 - self.wrong[rows].mean() > self.cell.threshold, 0),
            **gates,
            DIRECT: direct,
            SAFETY: (test.safe, 3 * len(rows)),
        }
        if not is_brief:
            made |= self.variants(gate, errors, rows, full)
        if self.cell.more_episodes is not None:
            replayed, plays = self.replayed(errors, self.cell.more_episodes, full)
            made[LONG] = replayed.estimate > 0, plays
            made[LONG_VERDICT] = replayed.verdict == "act", plays
        made = {rule: (*made[rule], 0 if rule == ALWAYS else len(rows)) for rule in made}
        for rule, table in (CERTIFY, errors), (CERTIFY_ON, self.cell.more_errors):
            if table is not None:
                result = ct.certify(table, self.cell.simulator, n_resamples=500, rng=rng)
                made[rule] = result.verdict == "act", result.n_plays, result.n_episodes
        return gate, made

    def gates(self, errors, rows, direct, options):
        replays, plays = self.replays("pairs", rows)
        gate, point = ct.gate(errors, replays, **options), options | {"n_resamples": 10}
        singles = plays[["passive", "informed", "single"]].sum()
        paper = gate.paper_rule, singles + plays["pair"]
        return gate, {
            B: (ct.gate(errors, replays, order=1, **point).paper_rule, singles),
            D: (ct.gate(errors, replays, lam=0, **point).paper_rule, paper[1]),
            E: paper,
            EK: direct if gate.load > 4 else paper,
        }

    def variants(self, gate, errors, rows, options):
        replays, plays = self.replays("load", rows)
        loaded = ct.gate(errors, replays, **options)
        replayed, n_plays = self.replayed(errors, self.episodes[rows], options)
        return {
            VERDICT: (gate.verdict == "act", plays.sum()),
            "ours: load design": (loaded.paper_rule, plays.drop("check").sum()),
            "ours: load design's verdict": (loaded.verdict == "act", plays.sum()),
            "ours: replay_gate": (replayed.estimate > 0, n_plays),
            "ours: replay_gate's verdict": (replayed.verdict == "act", n_plays),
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


def decide(cell, is_brief=False):
    """A row per decision; `games` is 0 where a rule had the whole half."""
    warnings.simplefilter("ignore")
    played, rows = Played(cell), []
    for split in range(N_SPLITS):
        first, second = np.array_split(seeded("split", split).permutation(len(played.episodes)), 2)
        rng = seeded(cell.name, split)
        held_out = ct.ab_test(*played.scores[:, second], rng=rng)
        gate, acts = played.decisions(first, rng, is_brief)
        made = [(0, rule, *decision) for rule, decision in acts.items()]
        if not is_brief:
            made += [(*decision, 0, 0) for decision in played.with_few_games(gate, first, rng)]
        outcome = cell.name, split, held_out.estimate, held_out.verdict != "undecided"
        rows += [(*outcome, *decision) for decision in made]
    columns = ["cell", "split", "benefit", "is_clear", "games", "rule", "acts", "plays", "episodes"]
    return scored(pd.DataFrame(rows, columns=columns))


def scored(rows):
    wrongly_acts, wrongly_defers = rows.acts & (rows.benefit < 0), ~rows.acts & (rows.benefit > 0)
    mistakes = {"FA": wrongly_acts, "FR": wrongly_defers}
    mistakes |= {f"{name}*": flags & rows.is_clear for name, flags in mistakes.items()}
    return rows.assign(**mistakes, regret=rows.benefit.clip(0) - rows.benefit * rows.acts)


def compare(cells):
    return pd.concat(in_parallel(decide, cells), ignore_index=True)


def summary(decisions):
    whole = decisions.query("games == 0")
    splits = whole.groupby(["rule", "split"], sort=False)
    by_split = splits[["FA", "FR", "FA*", "FR*", "acts"]].sum().assign(regret=splits.regret.mean())
    rules = by_split.rename(columns={"acts": "approved"}).groupby("rule", sort=False)
    used = whole.groupby("rule")[["plays", "episodes"]].mean().round().astype(int)
    spread = {"sd": rules.regret.std(), "FA* splits": rules["FA*"].agg(np.count_nonzero)}
    return rules.mean().assign(**spread).join(used)


def beside(table, paper):
    """`paper` maps a rule to its regret and its splits with a significant false approval."""
    theirs = [("{:.3f}, {}".format(*paper[rule]) if rule in paper else "") for rule in table.index]
    shown = table.round(dict.fromkeys(["FA", "FR", "FA*", "FR*", "approved"], 2))
    shown = shown.astype(dict.fromkeys(["FA", "FR", "FA*", "FR*", "approved"], str))
    key = (
        f"Means over {N_SPLITS} splits. FA and FR are false approvals and rejections by the held-out "
        "estimate, starred where its interval excludes zero. Regret is max(B, 0) less the benefit "
        "obtained, and sd is its spread over splits. A verdict approves only on `act`. "
        "Plays of the simulator and episodes of the module are means for one decision; the accuracy "
        "rule's plays to find its bar are not counted."
    )
    if not paper:
        return markdown(shown.reset_index())
    shown = shown.assign(**{"paper: regret, FA* splits": theirs})
    return f"{markdown(shown.reset_index())}\n\n{key}"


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


def pricing_claim(table, rule=E):
    """In words, and whether the rule clearly beats accuracy with no more clear false approvals.

    It must cut regret by a quarter, and true regret too where that is known.
    """
    regrets, splits = table.filter(like="regret"), table["FA* splits"]
    words = [f"{name} {own[rule]:.3f} against {own[A]:.3f}" for name, own in regrets.items()]
    words += [
        f"FA* in {splits[rule]} splits against {splits[A]}",
        f"always acting has regret {table.regret[ALWAYS]:.3f}",
    ]
    is_better = (regrets.loc[rule] < 0.75 * regrets.loc[A]).all()
    return "; ".join(words), is_better and splits[rule] <= splits[A]
