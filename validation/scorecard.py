"""Each claim of the paper's Table 1, against what the studies last found."""

import json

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


def status(claim):
    if claim.agrees is None:
        return "needs data we lack"
    return "differs" if not claim.agrees else "calibrated" if claim.calibrated else "reproduced"


def main():
    found = [
        (file.stem, Claim(**claim))
        for file in sorted(RESULTS.glob("*.json"))
        for claim in json.loads(file.read_bytes())
    ]
    rows = [
        (text, f"[{claim.evidence}]({study}.md)", claim.paper, claim.ours, status(claim))
        for row, text in TABLE_1.items()
        for study, claim in found
        if claim.row == row
    ]
    table = pd.DataFrame(rows, columns=["claim", "evidence", "paper", "ours", "status"])
    missed = [
        f"- [{page.stem}]({page.name}): {line.removeprefix('- **Missed**: ')}"
        for page in sorted(RESULTS.glob("*.md"))
        for line in page.read_text("utf-8").splitlines()
        if line.startswith("- **Missed**")
    ]
    publish(
        "The paper's claims, and ours",
        [
            "A simulated claim is **reproduced** when its direction appears in our own play, and "
            "**calibrated** when we also chose rules with that figure in view; compare the figures for "
            "its size. The paper's code is not public, so all three simulators are our own. A ratio "
            "from real data is reproduced only if our interval holds the paper's. Otherwise a claim "
            "**differs**.",
            markdown(table.assign(claim=table.claim.mask(table.claim.duplicated(), ""))),
            "## Aims of our own that were missed",
            "\n".join(missed) or "None.",
        ],
    )


if __name__ == "__main__":
    main()
