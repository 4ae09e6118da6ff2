"""False alarms of `drift_test` on real judges, and how often it finds one that was swapped."""

import numpy as np
import pandas as pd

import corrtom as ct
from validation.claims._score_panels import ScorePanel, public_scores, root_mean_square
from validation.claims._votes import public_panels
from validation.common import data_folder, markdown, notes_only, publish, seeded

RUNS, N_FITTED, N_NEW, N_MORE, N_JUDGES = 150, 600, 200, 600, 5
HARM = 0.05

METHOD = f"""Each of {RUNS} runs draws {N_JUDGES} judges, fits their vote to {N_FITTED} targets, and
tests {N_NEW} others: once as they are, and once with the first judge's answers replaced by those
of another of the table's models, drawn at random. Some such models answer much alike. A swap is
"harmful" if it raises the vote's error on all the other targets by {HARM:.0%} of itself or more.
"Named" is the share of runs that blame the swapped judge first. With gaps, a
fifth of the answers are dropped. SummEval's targets are drawn by whole articles, which are its clusters
of 16. A rate of 5% has a standard error of 1.8 points. [The claims study](claims.md) has simulated
worlds, and docs/methods/votes.md credits the tables."""


def one_run(name, panel, asked, run):
    rng, (answers, _, cluster) = seeded("drift", name, run), panel
    cluster = np.arange(len(answers)) if cluster is None else cluster
    # The fit takes the first and a batch the last, so no cluster is in both.
    order = np.argsort(rng.permutation(cluster.max() + 1)[cluster], kind="stable")
    *judges, stranger = rng.permutation(answers.shape[1])[: N_JUDGES + 1]
    is_asked = rng.random((len(answers), N_JUDGES)) < asked
    blank = np.nan if isinstance(panel, ScorePanel) else -1
    before, after = (
        type(panel)(np.where(is_asked, answers[:, readers], blank), *panel[1:]).take(order)
        for readers in (judges, [stranger, *judges[1:]])
    )
    vote = ct.fit_vote(before.take(slice(N_FITTED)).table(), n_resamples=10, rng=rng)

    def blamed(answering, size):
        batch = answering.take(slice(-size, None)).frame(np.zeros(size, bool))
        return ct.drift_test(vote, batch).readers

    def error(answering):
        decisions = ct.decide(vote, answering.frame(np.zeros(len(order), bool)))
        decisions = decisions[decisions.target >= N_FITTED]
        gaps = decisions.answer.to_numpy(float) - answering.truth[decisions.target]
        return root_mean_square(gaps) ** (1 if "low" in decisions else 2)

    readers, is_harmful = blamed(after, N_NEW), error(after) >= (1 + HARM) * error(before)
    return {
        "table": name,
        "false alarms": bool(blamed(before, N_NEW)),
        "swap found": bool(readers),
        "named": readers[:1] == (0,),
        "harmful": is_harmful,
        "found, if harmful": 1.0 * bool(readers) if is_harmful else np.nan,
        f"found in a batch of {N_MORE}": bool(blamed(after, N_MORE)),
    }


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
    runs = [one_run(name, *case, run) for name, case in cases.items() for run in range(RUNS)]
    found = pd.DataFrame(runs).groupby("table", sort=False).mean().reset_index()
    aims = {
        "false alarms in at most 5% of batches": found["false alarms"].max() <= 0.05,
        "a swapped judge is found in 90% of batches": found["swap found"].min() >= 0.9,
    }
    return publish("Drift on real judges", [METHOD, markdown(found)], aims)


if __name__ == "__main__":
    with notes_only():
        main()
