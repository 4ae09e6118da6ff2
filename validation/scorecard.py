"""Each claim of the paper's Table 1, against what the studies last found."""

import json

import numpy as np
import pandas as pd

from validation.common import RESULTS, Claim, markdown, publish

TABLE_1 = {
    "cost": "The break-even accuracy rises with the cost of a wrong action",
    "channels": "Errors that cannot reach that cost leave it flat",
    "compounding": "Where damage compounds, shared errors cost benefit",
    "approves_harm": "Accuracy approves harmful deployments",
    "one_life": "With one life, shared errors help",
    "rejects_good": "Where costly errors are rare, accuracy rejects good deployments",
    "copies": "Copies of one model fail together far beyond independence",
    "redundancy": "Accuracy buys far less redundancy than independence predicts",
    "certifies": "Pricing costs, interactions and dependence certifies better",
    "deferring": "Deferring on unread teammates never loses",
}
IN_THE_TEXT = {
    "pairs": "Pricing pairs, without measured dependence (rule D), already beats accuracy",
    "coherence": "Coherent wrong labels add to a classifier's benefit",
    "crossover": "Over-estimates become the worse error as harm rises",
}
METHOD = """The paper's code is not public, so all three simulators are our own. The last three claims are
from its text, and the rest from its Table 1. A size *holds* if a threshold is within 0.05 of the paper's, a
ratio from real data has the paper's in its interval, and any other figure, or the middle of a range, is
within a quarter. A rule *beats* accuracy if it cuts regret by a quarter, true regret too where that is known,
and makes no more clear false approvals (FA*).

| Status | Meaning |
| --- | --- |
| reproduced | The direction and the size hold |
| calibrated | The same, but we chose rules with that figure in view |
| direction only | The direction holds, and the size does not |
| replicated on other tasks | The direction holds in data that the paper did not use |
| differs | The direction does not hold |"""


def sized(ours, paper, *, within=None):
    """The status of figures that miss the paper's: by more than `within`, or else by a quarter."""
    gaps = np.abs(np.subtract(ours, paper))
    return "" if np.all(gaps <= (within or np.abs(paper) / 4)) else "direction only"


def status(claim):
    if claim.agrees is None:
        return claim.status
    if not claim.agrees:
        return "differs"
    return claim.status or ("calibrated" if claim.calibrated else "reproduced")


def misses(page):
    """A page's missed aims, and any rows of its tables that missed, under their claim."""
    claim = ""
    for line in page.read_text("utf-8").splitlines():
        if line.startswith("- **Missed**: "):
            yield line.removeprefix("- **Missed**: ")
        elif line.startswith("**"):
            claim = f"{line.rpartition(' ')[2].strip('()')}, "
        elif line.endswith("| **missed** |"):
            *described, runs, rate, _ = line.strip("| ").split(" | ")
            yield f"{claim}{', '.join(described)}: {rate or 'not measured'} in {runs} runs"


def main():
    found = [
        (file.stem, Claim(**claim))
        for file in sorted(RESULTS.glob("*.json"))
        for claim in json.loads(file.read_bytes())
    ]
    rows = [
        (text, f"[{claim.evidence}]({study}.md)", claim.paper, claim.ours, status(claim))
        for row, text in (TABLE_1 | IN_THE_TEXT).items()
        for study, claim in found
        if claim.row == row
    ]
    table = pd.DataFrame(rows, columns=["claim", "evidence", "paper", "ours", "status"])
    missed = [
        f"- [{page.stem}]({page.name}): {miss}"
        for page in sorted(RESULTS.glob("*.md"))
        for miss in misses(page)
    ]
    publish(
        "The paper's claims, and ours",
        [
            METHOD,
            markdown(table.assign(claim=table.claim.mask(table.claim.duplicated(), ""))),
            "## Aims of our own that were missed",
            "\n".join(missed) or "None.",
        ],
    )


if __name__ == "__main__":
    main()
