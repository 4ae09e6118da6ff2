"""False alarms of `drift_test` on real judges, and how often it finds one that was swapped."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation.claims._score_panels import ScorePanel, public_scores
from validation.claims._votes import public_panels
from validation.common import data_folder, markdown, notes_only, publish, seeded

RUNS, N_FITTED, N_NEW, N_JUDGES = 150, 600, 200, 5

METHOD = f"""Each of {RUNS} runs draws {N_JUDGES} judges, fits their vote to {N_FITTED} targets, and
tests {N_NEW} others: once as they are, and once with the first judge's answers replaced by those
of another of the table's models, drawn at random.
"Named" is the share of runs that blame the swapped judge first. With gaps, a
fifth of the answers are dropped. SummEval's targets are drawn by whole articles, which are its clusters
of 16. A rate of 5% has a standard error of 1.8 points. [The claims study](claims.md) has simulated
worlds, and docs/methods/votes.md credits the tables."""


def one_run(name, panel, asked, run):
    rng, (answers, _, cluster) = seeded("drift", name, run), panel
    cluster = np.arange(len(answers)) if cluster is None else cluster
    order = np.argsort(rng.permutation(cluster.max() + 1)[cluster], kind="stable")
    # No cluster is in both tables.
    old, new = order[:N_FITTED], order[-N_NEW:]
    *judges, stranger = rng.permutation(answers.shape[1])[: N_JUDGES + 1]
    is_asked = rng.random((len(answers), N_JUDGES)) < asked
    blank = np.nan if isinstance(panel, ScorePanel) else -1

    def answering(readers, rows):
        return type(panel)(np.where(is_asked, answers[:, readers], blank), *panel[1:]).take(rows)

    vote = ct.fit_vote(answering(judges, old).table(), n_resamples=10, rng=rng)
    batches = (
        answering(x, new).frame(np.zeros(N_NEW, bool)) for x in (judges, [stranger, *judges[1:]])
    )
    same, swapped = (ct.drift_test(vote, batch) for batch in batches)
    return same.verdict == "changed", swapped.verdict == "changed", swapped.readers[:1] == (0,)


def main():
    if (folder := data_folder()) is None:
        return print("Set CORRTOM_DATA for the study of drift.")
    verdicts, scores = public_panels(folder)["judges"], public_scores(folder)
    cases = {
        "toxicity verdicts": (verdicts, 1),
        "toxicity verdicts, with gaps": (verdicts, 0.8),
        "toxicity scores, with gaps": (scores["civil_comments_scores"], 0.8),
        "SummEval coherence, with clusters and gaps": (scores["coherence"], 0.8),
    }
    found = pd.DataFrame(
        [
            (x, *np.mean([one_run(x, *y, run) for run in range(RUNS)], axis=0))
            for x, y in cases.items()
        ],
        columns=["table", "false alarms", "swap found", "named"],
    )
    aims = {
        "false alarms in at most 5% of batches": found["false alarms"].max() <= 0.05,
        "a swapped judge is found in 90% of batches": found["swap found"].min() >= 0.9,
    }
    return publish("Drift on real judges", [METHOD, markdown(found)], aims)


if __name__ == "__main__":
    with notes_only():
        main()
