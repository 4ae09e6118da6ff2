"""The report's list of the targets that fool most readers."""

import pandas as pd

from corrtom._core.wording import counted, shortened_text
from corrtom._display.sections import Block, Section
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.blind_spots import blind_spots

_SHOWN_TARGETS = 8


def hard_targets_section(table: ErrorTable, n: int) -> Section:
    title = "Targets that fool most readers"
    most, every = (blind_spots(table, threshold=share, n=n) for share in (0.51, 1))
    if not most.n_blind:
        return Section("hard_targets", title, [])
    noun = "labelled target" if table.n_unlabelled else "target"
    fooled = f"{every.n_blind:,}" if every.n_blind else "none"
    text = (
        f"Of {counted(every.n_targets, noun)}, {fooled} fooled every reader who answered. Read the "
        "worst ones: a wrong truth would look the same."
    )
    worst = most.targets.head(_SHOWN_TARGETS)
    rows = pd.DataFrame(
        {
            "target": worst.target.map(shortened_text),
            "wrong": [f"{row.wrong:,} of {row.total:,}" for row in worst.itertuples()],
        }
    )
    if views.has_labels(table):
        rows["truth"] = [shortened_text(truth) for truth in worst.truth]
        rows["commonest wrong answer"] = [
            "no answer" if pd.isna(count) else f"{shortened_text(answer)} (from {count:,})"
            for answer, count in zip(worst.common_answer, worst.n_common, strict=True)
        ]
    blocks: list[Block] = [text, rows]
    return Section("hard_targets", title, blocks, {"targets": worst})
