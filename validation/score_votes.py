"""Votes of scores and confidences on real judges, beside what a user would try instead."""

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

import corrtom as ct
from validation.claims._score_panels import public_scores, root_mean_square
from validation.claims._votes import Panel, at_random
from validation.common import data_folder, markdown, notes_only, publish, seeded

VERDICT_SPLITS, SCORE_SPLITS = 20, {30: 200, 150: 50}
CRITERIA = ("coherence", "consistency", "fluency", "relevance")
COMMENTS, PREFERENCES = "civil_comments_scores", "preferences"
CUTOFFS = {COMMENTS: 4.5, PREFERENCES: 0.5}

METHOD = """Labels are hidden at random, and every method is scored on the targets whose labels were hidden.
The model's form was chosen with these tables in view, so the figures are calibrated; [the claims
study](claims.md) has other worlds. The tables are credited in docs/methods/votes.md."""
VERDICTS = f"""Means over {VERDICT_SPLITS} splits. "Verdicts" is the same function, given only which side of
the cutoff each score fell: 4.5 for the comments' 24 judges, and 0.5 for the preferences' three. "Claims"
is the mean probability of the answer chosen."""
SCORES = f"""SummEval's six judges, against the mean of its three experts: root mean squared errors, as means
over {SCORE_SPLITS[30]} splits of 30 labels and {SCORE_SPLITS[150]} of 150.
Ridge is scikit-learn's `RidgeCV`, and the rescaled mean a least-squares line.
"Claimed" is the fit's `estimate`, and "one fit is off by" gives the median miss of a single fit.
"Covered" is the share of truths between their 95% limits.
A split whose labels all have one truth is refused, and left out."""


def verdict_split(name, panel, n_labels, split):
    labelled = at_random(rng := seeded(name, n_labels, split), panel, n_labels)
    verdicts = Panel(1 * (panel.scores >= CUTOFFS[name]), panel.truth)
    tables = {"verdicts": verdicts.table(labelled), "scores": panel.table(labelled)}
    if name == PREFERENCES:
        tables["verdicts and confidences"] = panel.table_of_confidences(labelled)
    for given, table in tables.items():
        decisions = ct.decide(ct.fit_vote(table, n_resamples=10, rng=rng), table)[~labelled]
        is_right = decisions.answer.to_numpy() == panel.truth[~labelled]
        surer = np.argsort(-decisions.probability.to_numpy(), kind="stable")[: len(is_right) // 2]
        yield {
            "table": name,
            "labels": n_labels,
            "given": given,
            "right": is_right.mean(),
            "claims": decisions.probability.mean(),
            "wrong on the surer half": 1 - is_right[surer].mean(),
        }


def score_split(name, panel, n_labels, split):
    labelled = at_random(rng := seeded(name, n_labels, split), panel, n_labels)
    seen, others = panel.take(labelled), panel.take(~labelled)
    if np.ptp(seen.truth) == 0:
        return
    table = panel._replace(cluster=None).table(labelled, labelled_by="random")
    vote = ct.fit_vote(table, n_resamples=200, rng=rng)
    decisions, mean = ct.decide(vote, table)[~labelled], others.scores.mean(axis=1)
    ridge = RidgeCV(np.geomspace(0.1, 1000, 13)).fit(seen.scores, seen.truth)
    guesses = {
        "plain mean": mean,
        "rescaled mean": np.polyval(np.polyfit(seen.scores.mean(axis=1), seen.truth, 1), mean),
        "ridge": ridge.predict(others.scores),
        "fit_vote": decisions.answer.to_numpy(),
    }
    errors = {rule: root_mean_square(x - others.truth) for rule, x in guesses.items()}
    yield (
        {"criterion": name, "labels": n_labels}
        | errors
        | {
            "claimed": vote.estimate,
            "one fit is off by": abs(vote.estimate / errors["fit_vote"] - 1),
            "its interval covers": vote.conf_low <= errors["fit_vote"] <= vote.conf_high,
            "covered": np.mean((decisions.low <= others.truth) & (others.truth <= decisions.high)),
            "width": np.mean(decisions.high - decisions.low),
        }
    )


def main():
    if (folder := data_folder()) is None:
        return print("Set CORRTOM_DATA for the study of scores.")
    panels = public_scores(folder)
    verdicts = pd.DataFrame(
        row
        for name, n_labels in [(COMMENTS, 100), (COMMENTS, 600), (PREFERENCES, 150)]
        for split in range(VERDICT_SPLITS)
        for row in verdict_split(name, panels[name], n_labels, split)
    )
    verdicts = verdicts.groupby(["table", "labels", "given"], sort=False).mean()
    splits = pd.DataFrame(
        row
        for name in CRITERIA
        for n_labels, n_splits in SCORE_SPLITS.items()
        for split in range(n_splits)
        for row in score_split(name, panels[name], n_labels, split)
    ).groupby(["criterion", "labels"])
    scores = splits.mean().assign(**{"one fit is off by": splits["one fit is off by"].median()})
    right, surer = verdicts.right[COMMENTS], verdicts["wrong on the surer half"][PREFERENCES, 150]
    behind = scores.fit_vote / scores[["ridge", "rescaled mean"]].min(axis=1) - 1
    aims = {
        "right on 82% of the comments from 100 labels": right[100, "scores"] >= 0.82,
        "and on 84% from 600": right[600, "scores"] >= 0.84,
        "at most 8% wrong on the surer half of the preferences": surer.drop("verdicts").max()
        <= 0.08,
        "within 2% of the better of ridge and the rescaled mean": behind.max() <= 0.02,
        "the claimed error is within 10% of the real one, on average": (
            abs(scores.claimed / scores.fit_vote - 1).max() <= 0.1
        ),
        "the limits hold 94% of the truths or more": scores.covered.min() >= 0.94,
        "the error's interval covers in 92% of splits": scores["its interval covers"].min() >= 0.92,
    }
    blocks = [METHOD, "## A verdict", VERDICTS, markdown(verdicts.reset_index())]
    blocks += ["## A score", SCORES, markdown(scores.reset_index())]
    return publish("Votes of scores", blocks, aims)


if __name__ == "__main__":
    with notes_only():
        main()
