"""Table 2's statistics, Proposition 3 and the excess test, on public records of real models and people.

These are other tasks than the paper's. It reads llm/cruxeval_counts.csv and pragmatics/ under CORRTOM_DATA.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import Claim, data_folder, markdown, publish, seeded, with_interval

# The test takes 300 readers, so it gets nine of each model's ten samples.
N_TESTED, N_NULL_DRAWS = 9, 400
DECEIT_AND_IRONY = "DV-|IV-|Deceits-|Irony-"
OTHER_TASKS = "replicated on other tasks"


def code():
    """A row per sample, from the counts; which of a target's samples were wrong is drawn at random."""
    counts = pd.read_csv(data_folder() / "llm" / "cruxeval_counts.csv")
    is_wrong = seeded("samples").permuted(np.arange(10) < counts[["wrong"]].to_numpy(), axis=1)
    rows = counts.loc[counts.index.repeat(10), ["target", "model"]]
    return rows.assign(copy=np.tile(range(10), len(counts)), error=is_wrong.ravel())


def stories():
    rows = pd.read_csv(data_folder() / "pragmatics" / "models.csv")
    return rows[["target", "model"]].assign(copy=rows.order, error=rows.correct == 0)


def people():
    wide = pd.read_csv(data_folder() / "pragmatics" / "people.csv", index_col="target")
    return (1 - wide).rename_axis(columns="reader").stack().dropna().reset_index(name="error")


def table_of(rows):
    return (
        ct.as_errors(rows, reader=["model", "copy"], model="model")
        if "copy" in rows
        else ct.as_errors(rows)
    )


def team_row(name, rows, **options):
    table, options = table_of(rows), {"rng": seeded(name), **options}
    worth, joint = ct.n_eff(table, **options), ct.joint_failure(table, **options)
    return {
        "team": name,
        "accuracy": 1 - worth.error_rate,
        "all three wrong": joint.estimate,
        "independent": joint.independent,
        "ratio": joint.ratio,
        "its lower limit": joint.ratio_low,
        "n_eff": worth.estimate,
        "its upper limit": worth.conf_high,
    }


def slope(teams):
    """Of log joint failure on log error: 3 if errors were independent, and 1 if fully shared."""
    return np.polyfit(np.log(1 - teams.accuracy), np.log(teams["all three wrong"]), 1)[0]


def models(name, rows):
    clones = pd.DataFrame([team_row(*group) for group in rows.groupby("model")])
    tested = table_of(rows[rows["copy"] < N_TESTED])
    excess = ct.tidy(ct.excess_test(tested, n_resamples=N_NULL_DRAWS, rng=seeded(name)))
    excess = excess.set_index("model").loc[clones.team].reset_index()
    p_values = excess.p_adjusted.astype(object).where(excess.tested, "not tested")
    clones = clones.assign(**{"x model": excess.estimate, "adjusted p": p_values})
    check = ct.prop3_check(table_of(rows), rng=seeded(name))
    parts = ct.tidy(check)
    shown = pd.concat(
        [clones.sort_values("accuracy"), pd.DataFrame([team_row("mixed", rows, team="mixed")])]
    )
    words = (
        f"From model to model, log joint failure moves {slope(clones):.2f} times as far as log error; "
        f"independence predicts 3. Proposition 3's conclusion holds in {parts.conclusion_holds.sum()} "
        f"of its {len(parts)} parts, and its premise in {parts.premises_hold.sum()}. For part (b), a mixed "
        f"team fails on {parts.estimate.iloc[-1]:.1%} of targets, against a bound of "
        f"{parts.upper.iloc[-1]:.1%}. "
        f"{(excess.p_adjusted <= 0.05).sum()} of {len(clones)} models clearly fail together beyond shared "
        "difficulty."
    )
    is_clear = clones["its lower limit"] > 1
    claims = [
        Claim(
            "copies",
            f"{len(clones)} models, {name}",
            "3.5 to 18.6 times independence",
            f"{clones.ratio.min():.1f} to {clones.ratio.max():.1f}; clearly above 1 for {is_clear.sum()}",
            is_clear.mean() > 0.5,
            status=OTHER_TASKS + ("" if is_clear.all() else ", in part"),
        ),
        Claim(
            "redundancy",
            f"{len(clones)} models, {name}",
            "n_eff 1.15 to 1.73",
            f"n_eff {clones.n_eff.min():.2f} to {clones.n_eff.max():.2f}; slope {slope(clones):.2f}, not 3",
            clones.n_eff.median() < 2 and slope(clones) < 2,
            status=OTHER_TASKS,
        ),
    ]
    return [markdown(shown), words], claims


def main():
    if not data_folder() or not (data_folder() / "pragmatics").is_dir():
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    told, humans = stories(), people()
    (on_code, code_claims), (on_stories, story_claims) = (
        models("code", code()),
        models("stories", told),
    )
    everyone = team_row("people, all stories", humans)
    best = told[told.model == told.groupby("model").error.mean().idxmin()]
    beside = [
        team_row(f"{name}, deceit and irony", rows[rows.target.str.match(DECEIT_AND_IRONY)])
        for name, rows in (("people", humans), (best.model.iloc[0], best))
    ]
    curve = ct.accuracy_curve(table_of(humans), rng=seeded("bands"))
    bands = curve.curve.assign(accuracy=1 - curve.curve.error_rate)
    found = [
        ct.accuracy_curve(table_of(humans), rng=seeded("bands", i)).difference_low > 0
        for i in range(20)
    ]
    rise = slope(bands.rename(columns={"estimate": "all three wrong"}))
    trio = ct.n_eff(table_of(humans), rng=seeded("people"))
    publish(
        "Real models and people, on other tasks",
        [
            "This replicates the paper's statistics on other tasks. Its Hanabi figures still need "
            "[hosted models](language_models.md). A team is three copies of one model, and limits are "
            'of 95% intervals. "x model" is joint failure over what difficulty and accuracy predict, by '
            f"`excess_test`'s exact null with {N_NULL_DRAWS} draws; the paper has 0.92 to 1.66. A ratio to "
            "independence cannot pass 1 / error squared, so weak models have small ones.",
            "## Code\n\nCRUXEval's 800 output predictions (Gu et al. 2024), with ten samples of each model "
            "at temperature 0.2; the counts are inferred from the pass rates in Wang's eval-arena. So low a "
            f"temperature makes copies alike. The excess test has {N_TESTED} of the samples.",
            *on_code,
            "## Stories\n\nDeceit, irony and five other kinds of indirect meaning (Hu et al. 2023). A "
            "model's five copies see the options in different orders, so one that answers by position looks "
            "independent of itself.",
            *on_stories,
            "## People on the same stories\n\nWith the most accurate model beside them.",
            markdown(pd.DataFrame([everyone, *beside])),
            f"```\n{curve}\n```",
            f"From band to band, log joint failure moves {rise:.2f} times as far as log error. "
            f"The gap between the bands is clear with {sum(found)} of {len(found)} other seeds.",
        ],
        claims=[
            *code_claims,
            *story_claims,
            Claim(
                "redundancy",
                "374 people, stories",
                "a slope near 1, not 3",
                f"n_eff {with_interval(trio, 2)}; slope {rise:.2f}",
                trio.conf_high < 3 and rise < 2,
                status=OTHER_TASKS,
            ),
        ],
    )


if __name__ == "__main__":
    main()
