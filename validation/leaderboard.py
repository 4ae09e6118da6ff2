"""Leaderboards on SummEval beside ppi_py, their power and advice, and 11 real models in pairs."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy import optimize, stats

import corrtom as ct
from validation._boards import (
    SKEWED,
    VERDICT,
    Scene,
    covered,
    judged_frame,
    judged_table,
    random_labels,
    ranks_hold,
    true_gaps,
)
from validation.common import data_folder, in_parallel, markdown, notes_only, publish, seeded

RUNS, POWER_RUNS, PILOTS = 400, 400, 200

SUMMEVAL = f"""## SummEval

Sixteen systems summarised 100 articles. The truth is the mean score of three experts (Fabbri et al.
2021), and the judges are six language models (Calderon, Reichart and Dror 2025). Each of {RUNS} runs
draws 100 articles with replacement, and keeps 25 or 50 truths for each system: on the same articles in
half of the runs, and on different ones in the rest. Nothing is declared about the labelling. Intervals
are at 95%, and are scored against the full data's means. ppi_py has `ppi_mean_ci` with power tuning, on
the judges' mean, for one system at a time. "t" is Student's interval on the labels alone. The line's
flattening near the ends of the scale was chosen with these data in view, so the squared errors are
calibrated."""
ERRORS = """Squared error of the means, over that of the labels alone. The floor is what our line would
give in expectation, were it fitted to all 1,600 truths. Widths are in points of the scale."""
POWER = f"""## Wrong orders, and power

Two simulated systems on 400 prompts, with three judges who favour the candidate, and labels on the same
prompts for both; {POWER_RUNS} runs a row. The rivals are the paired t test on the labels alone, and the
same on the judges' raw scores, each one-sided at 2.5%. The margin is the gap that the first row of each
kind has."""
ADVICE = f"""## The labels advised

Each of {PILOTS} pilots of two systems is ranked. If first place is open and under 5,000 more labels are
advised, we make the true gap what it looked, draw a new sample of the advised size, and rank again. The
aim is to settle 80%. The rival doubles the labels and the prompts."""
MODELS = """## Eleven models

Noam Michael's answers of 11 language models, without `halu_eval_qa`. Some answers are absent. The
direct computation is the mean difference on the questions that both models answered, with Student's
paired interval."""


def summeval_run(truths, answers, n_labels, rng, same_articles):
    means, drawn = truths.mean(axis=0), rng.integers(len(truths), size=len(truths))
    truth, judged = truths[drawn], answers[drawn].mean(axis=2)
    is_labelled = random_labels(rng, truth.shape, n_labels, same_articles)
    table = judged_table(judged_frame(truth, answers[drawn], is_labelled), scale="interval")
    board = ct.leaderboard(table, system="system")
    rows, labels = board.systems.sort_values("system"), truth.T[is_labelled.T].reshape(-1, n_labels)
    by_system = zip(labels, judged.T, is_labelled.T, strict=True)
    ppi = np.squeeze([ppi_mean_ci(y, x[own], x[~own], alpha=0.05) for y, x, own in by_system])
    margin = stats.t.ppf(0.975, n_labels - 1) * stats.sem(labels, axis=1)
    return {
        "means": covered(rows, means).mean(),
        "differences": covered(board.differences, true_gaps(board, means)).mean(),
        "all ranks": ranks_hold(board, means),
        "labels alone": covered(rows, means, "labels_low", "labels_high").mean(),
        "t": np.mean(np.abs(labels.mean(axis=1) - means) <= margin),
        "ppi_py": np.mean((ppi[:, 0] <= means) & (means <= ppi[:, 1])),
        "error": np.mean((rows.estimate - means) ** 2),
        "ppi_py's error": np.mean((ppi.mean(axis=1) - means) ** 2),
        "labels' error": np.mean((labels.mean(axis=1) - means) ** 2),
        "width": np.mean(rows.conf_high - rows.conf_low),
        "labels alone, width": np.mean(rows.labels_high - rows.labels_low),
        "ppi_py's width": np.ptp(ppi, axis=1).mean(),
        "pairs settled": np.sum(rows.rank_low - 1) / len(board.differences),
    }


def least_error(truths, answers, n_labels):
    means = truths.mean(axis=0)
    flattened = (answers - answers.mean(axis=0)) * np.sqrt((means - 1) * (5 - means))[:, None]
    slopes = np.linalg.lstsq(np.vstack(flattened), np.ravel(truths - means))[0]
    left = np.var(truths - np.clip(means + flattened @ slopes, 1, 5)) / np.var(truths - means)
    return 1 - (1 - left) * (1 - n_labels / len(truths))


def summeval_cell(cell):
    criterion, n_labels = cell
    frame = pd.read_csv(data_folder() / "judges" / "summeval.csv")
    frame = frame[frame.criterion == criterion].set_index(["article", "system"]).sort_index()
    experts, shape = frame.filter(like="expert"), frame.index.levshape
    truths = experts.mean(axis=1).to_numpy().reshape(shape)
    answers = frame.drop(columns=["criterion", *experts]).to_numpy().reshape(*shape, -1)
    runs = [summeval_run(truths, answers, n_labels, seeded(cell, x), x % 2) for x in range(RUNS)]
    found = pd.DataFrame(runs).mean()
    found[["error", "ppi_py's error"]] /= found["labels' error"]
    floor = least_error(truths, answers, n_labels)
    return {"criterion": criterion, "labels": n_labels, **found, "floor": floor}


def summeval():
    criteria = ["coherence", "relevance", "fluency", "consistency"]
    cells = [(criterion, n_labels) for n_labels in (25, 50) for criterion in criteria]
    found = pd.DataFrame(in_parallel(summeval_cell, cells)).drop(columns="labels' error")
    found = found.set_index(["criterion", "labels"])
    coverage, errors = found.loc[:, :"ppi_py"], found.loc[:, "error":]
    average = found.error.groupby("labels").mean()
    aims = {
        "on SummEval, means and differences cover in 92%": coverage.iloc[:, :2].min(axis=None)
        >= 0.92,
        "all ranks together hold in 93%": coverage["all ranks"].min() >= 0.93,
        **{
            f"with {n} labels, squared error averages at most 0.85 of the labels' ({x:.3f})": x
            <= 0.85
            for n, x in average.items()
        },
        "on no criterion is it above theirs": found.error.max() <= 1,
    }
    tables = [markdown(x.reset_index()) for x in (coverage, errors)]
    return [SUMMEVAL, "Coverage:", tables[0], ERRORS, tables[1]], aims


def paired_verdict(first, second, margin):
    """The candidate's lead is surely above minus the margin."""
    lead = second - first
    return lead.mean() - stats.t.ppf(0.975, len(lead) - 1) * stats.sem(lead) > -margin


def power_cell(cell):
    kind, scene, case, shift, has_margin = cell
    margin, said = -np.diff(scene.means)[0] * has_margin, []
    scene = replace(scene, shifts=(scene.shifts[0], shift))
    for run in range(POWER_RUNS):
        truth, answers, is_labelled = sample = scene.sample(seeded(kind, case, run))
        board = scene.board(sample, baseline=0, margin=margin)
        labels, raw = truth[is_labelled[:, 0]].T, answers.mean(axis=2).T
        said.append([board.passed, paired_verdict(*labels, margin), paired_verdict(*raw, margin)])
    rates = zip(["leaderboard", "labels alone", "raw scores"], np.mean(said, axis=0), strict=True)
    return {"truths": kind, "the candidate is": case, **dict(rates)}


def power():
    scenes = {
        "grades, 100 labels": Scene((0.3, 0.0), bias=0.6, n_labels=100),
        "grades, 30 labels": Scene((0.5, 0.0), bias=0.8, n_labels=30),
        "pass or fail, 100 labels": Scene((0.9, 0.5), 0.3, VERDICT, noise=0.35, n_labels=100),
        "skewed, 30 labels": Scene((0.8, -0.2), 0.8, SKEWED, n_labels=30),
    }
    cells = []
    for kind, scene in scenes.items():
        level, behind = scene.shifts
        cells += [
            (kind, scene, 'at the margin: "no worse" is wrong', behind, True),
            (kind, scene, 'equal: "better" is wrong', level, False),
            (kind, scene, 'equal: "no worse" is right', level, True),
        ]
    found = pd.DataFrame(in_parallel(power_cell, cells))
    wrong = found.leaderboard[found["the candidate is"].str.endswith("wrong")]
    aim = 'with judges who favour one system, a wrong "better" or "no worse" in at most 5%'
    return [POWER, markdown(found)], {aim: wrong.max() <= 0.05}


def following_advice(scene, rng):
    """Whether the advised size settles first place, and whether twice the pilot's does."""
    board = scene.board(scene.sample(rng))
    advice = board.findings[0].replace(",", "")
    counts = [*map(int, re.findall(r"(\d+) (?:more|new)", advice)), 0]
    if not 0 < counts[0] < 5000:
        return None
    gap, level = board.differences.estimate[0], scene.shifts[0]
    shift = optimize.brentq(
        lambda x: np.diff(replace(scene, shifts=(level, x)).means)[0] + gap, -9, 9
    )
    sizes = [counts[:2], [scene.n_labels, scene.n_prompts]]
    scenes = [
        replace(
            scene, shifts=(level, shift), n_labels=scene.n_labels + x, n_prompts=scene.n_prompts + y
        )
        for x, y in sizes
    ]
    return counts[0], *(x.board(x.sample(rng)).first == 0 for x in scenes)


def advice_cell(cell):
    kind, scene = cell
    pilots = (following_advice(scene, seeded("advice", kind, run)) for run in range(PILOTS))
    n_labels, settled, doubled = np.transpose([*filter(None, pilots)])
    return {
        "pilot": kind,
        "advised": len(settled),
        "median labels": int(np.median(n_labels)),
        "settled": settled.mean(),
        "settled by doubling": doubled.mean(),
    }


def advice():
    scenes = {
        "grades, 40 labels of 1,000": Scene((0.25, 0.0), n_prompts=1000, n_labels=40),
        "pass or fail, 80 labels of 300": Scene((0.8, 0.55), 0, VERDICT, 0.35, 300, 80),
    }
    return [ADVICE, markdown(pd.DataFrame(in_parallel(advice_cell, scenes.items())))], {}


def models():
    frame = pd.read_csv(data_folder() / "llm" / "llm-confidence-correct.csv")
    frame = frame[frame.qset != "halu_eval_qa"].dropna(subset="correct")
    roles = {"target": ["qset", "question_id"], "reader": "llm"}
    board = ct.leaderboard(ct.as_errors(frame, correct="correct", **roles))
    right = frame.pivot(index=roles["target"], columns="llm", values="correct").astype(float)
    rows = []
    for a, b, estimate, low, high in board.differences.itertuples(index=False):
        both = right[[a, b]].dropna()
        lead, direct = both[a] - both[b], stats.ttest_rel(both[a], both[b]).confidence_interval()
        limits = np.abs(np.subtract(direct, [low, high])).max()
        rows.append([abs(estimate - lead.mean()), limits, lead.var() / both.var().sum()])
    estimates, limits, saving = np.transpose(rows)
    text = (
        f"Over {len(rows)} pairs, estimates differ by at most {estimates.max():.0g}, and limits by "
        f"{100 * limits.max():.2f} points. Pairing needs {saving.min():.0%} to {saving.max():.0%} of the "
        f"questions that independent samples would, and {np.median(saving):.0%} for the median pair. "
        f"{board.findings[-1]}"
    )
    return [MODELS, text], {
        "the 11 models' differences match a direct computation": estimates.max() < 1e-12
    }


def main():
    if data_folder() is None:
        raise SystemExit("Set CORRTOM_DATA to the folder of the public data files.")
    with notes_only():
        blocks, aims = zip(summeval(), power(), advice(), models(), strict=True)
    publish("Leaderboards", [*itertools.chain(*blocks)], {k: v for x in aims for k, v in x.items()})


if __name__ == "__main__":
    main()
