"""Words for teams larger than the sample: what is likely, what is possible, and what is assumed."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from corrtom._core.wording import counted, percent
from corrtom._tables import views
from corrtom._tables.table import ErrorTable
from corrtom._teams.failure_by_size import Kinds

# Within an interval as wide as this, the estimate owes more to the smoothing than to the data.
_VAGUE = 0.25


def marked(sizes: Iterable[int], extrapolated: Iterable[bool]) -> list[str]:
    pairs = zip(sizes, extrapolated, strict=True)
    return [f"{n:,} (extrapolated)" if is_beyond else f"{n:,}" for n, is_beyond in pairs]


def likely_and_possible(subject: str, row: Any) -> str:
    likely = f"{subject} is likely to be near {percent(row.estimate)}"
    if row.conf_high - row.conf_low > _VAGUE:
        likely = f"{subject} may be near {percent(row.estimate)}, but that is only a guess"
    if math.isnan(row.estimate):
        likely = f"{subject} cannot be estimated"
    if math.isnan(row.conf_low):
        return f"{likely}, and these data do not show what else it could be."
    return (
        f"{likely}, and these data cannot rule out anything from {percent(row.conf_low)} to "
        f"{percent(row.conf_high)}."
    )


def assumptions(table: ErrorTable, parts: Sequence[Kinds], pools_models: bool) -> str:
    """What the extrapolated rows of these parts of a table rest on."""
    fewest = min(int(kinds.total.min()) for kinds in parts)
    most = max(int(kinds.total.max()) for kinds in parts)
    depth = counted(most, "answer") if fewest == most else f"{fewest:,} to {most:,} answers"
    sentences = [
        f"Each target has {depth}. Beyond that, the interval holds however difficulty is spread "
        "over the targets, provided that further answers are drawn as these were."
    ]
    if pools_models or views.has_named_readers(table):
        sentences.append(
            "That is so for samples of one model, and for a crowd. If the readers are a fixed few, "
            "it supposes ever more readers like them, with the same blind spots: a reader of "
            "another kind could take a team outside the interval."
        )
    if any(kinds.is_clustered for kinds in parts):
        sentences.append("A kind of cluster too rare to appear in the sample is not allowed for.")
    return " ".join(sentences)
