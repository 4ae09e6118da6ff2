"""What every result says of its table: what was left out, its Checks, and its labelling."""

import math
from collections.abc import Iterator

import numpy as np

from corrtom._core.conclusions import Assumption, Conclusion
from corrtom._core.exceptions import unreliable
from corrtom._core.types import BoolArray
from corrtom._core.wording import counted, percent, sample_text
from corrtom._labelling.estimator import Estimator
from corrtom._labelling.model import Labelling, labelling, whole_labelling
from corrtom._tables import views
from corrtom._tables.remarks import reading_notes
from corrtom._tables.table import ErrorTable

# Ask for enough labels that a mistake too rare to be met with would move an error rate by under this.
_WANTED_PRECISION = 0.02
_FEWEST_WANTED = 10
# Below this share of the targets, those with no label like them get a note but no warning.
_MATERIAL_SHARE = 0.05
_NAMED_STRATA = 3
# Labels count as consecutive if random ones would have had this many times as many gaps.
_FEWER_GAPS = 20

_ASSUMED = Assumption(
    "The labelled targets are assumed to be a random sample, and nothing in the table says "
    "otherwise. If they were chosen in another way, pass labelled_by=."
)


def table_notes(table: ErrorTable) -> tuple[str, ...]:
    """For a statistic of the labelled targets alone."""
    return estimator_notes(Estimator(table))


def estimator_notes(estimator: Estimator, is_used: BoolArray | None = None) -> tuple[str, ...]:
    return (*_labelling_notes(estimator, is_used), *reading_notes(estimator.table))


def labels_text(n_labelled: int, n_unlabelled: int, n_clusters: int) -> str:
    text = sample_text(n_labelled + n_unlabelled, n_clusters)
    return f"{text}, of which {n_labelled:,} are labelled" if n_unlabelled else text


def _labelling_notes(estimator: Estimator, is_used: BoolArray | None) -> Iterator[str]:
    table = estimator.table
    whole, design, found = views.whole(table), views.label_design(table), labelling(table)
    if found is None:
        if design is not None and design.basis != "random" and table.n_targets:
            yield unreliable(
                "The table has no unlabelled target, so labelled_by has nothing to weight by, and "
                "this result describes the labelled targets only. Add the rest, or pass label_chance=."
            )
        return
    if whole.n_unlabelled and not table.n_unlabelled and not views.is_labelled_only(table):
        return  # every target of this part is labelled
    if design is not None and found.evidence:
        yield unreliable(_contradiction(found))
    if design is None and found.is_random:
        yield _ASSUMED
    if design is None and _is_consecutive(whole):
        yield (
            "The labels are on consecutive rows. If the table's order goes with anything that bears "
            "on errors, such as topic or date, they do not stand for the rest. If it was shuffled, "
            "pass labelled_by='random'."
        )
    if found.is_random:
        return
    if estimator.labelling is None:
        yield unreliable(_unweighted(found, design is not None))
        return
    if design is None:
        yield unreliable(_guessed(found))
    yield from _unknown_notes(estimator, is_used)


def _contradiction(found: Labelling) -> str:
    return Conclusion(
        "labels.contradicted",
        f"The labelled targets do not look chosen as was declared: {found.evidence}. This result "
        "follows the declaration, so check it.",
    )


def _unweighted(found: Labelling, is_declared: bool) -> str:
    remedy = "This result describes the labelled targets only."
    if is_declared:
        return f"The labelled targets are no random sample, and cannot be weighted here. {remedy}"
    return Conclusion(
        "labels.selective",
        f"The labelled targets are not like the rest: {found.evidence}. {remedy} accuracy(), "
        "n_eff() and joint_failure() allow for that with unlabelled='use'.",
    )


def _guessed(found: Labelling) -> str:
    other = (
        "They could also have been chosen by the truth, as in so many of each class, and the "
        "intervals span both. "
    )
    return Conclusion(
        "labels.selective",
        f"The labelled targets are not like the rest: {found.evidence}. The estimates take them to "
        f"be a random sample of each such kind of target. {other * (len(found.accounts) > 1)}Say how "
        "they were chosen with labelled_by=: 'answers', 'truth', 'random' or a column.",
    )


def _unknown_notes(estimator: Estimator, is_used: BoolArray | None) -> Iterator[str]:
    found = estimator.labelling
    if estimator.model is None:
        found, is_used = whole_labelling(views.whole(estimator.table)), None
    assert found is not None
    used = slice(None) if is_used is None else is_used
    is_unknown = found.accounts[0].is_unknown[used]
    if not is_unknown.any():
        return
    count, share = int(is_unknown.sum()), float(is_unknown.mean())
    sizes = np.bincount(found.stratum[used][is_unknown])
    strata = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    kinds = [" and ".join(found.clauses[stratum][-2:]) for stratum in strata[:_NAMED_STRATA]]
    kind = f" where {'; or where '.join(kinds)}{', and others' * (len(strata) > len(kinds))}"
    if not any(kinds):
        kind = " that are unlabelled, since the answers do not tell the true classes apart"
    # The rule of three: k labels without a mistake leave a rate of up to 3 / k.
    wanted = min(count, max(math.ceil(3 * share / _WANTED_PRECISION), _FEWEST_WANTED))
    message = (
        f"No label covers the {counted(count, 'target')} ({percent(share)} of all){kind}. The "
        f"estimate guesses at their truths, and the interval allows for any. Label {wanted:,} of "
        "them, chosen at random."
    )
    yield unreliable(message) if share >= _MATERIAL_SHARE else message


def _is_consecutive(table: ErrorTable) -> bool:
    order = views.input_order(table)
    is_labelled = order[order < table.n_targets + table.n_unlabelled] < table.n_targets
    # Whole clusters lie together, even if they were chosen at random.
    units = len(views.clusters(table)) * (1 - is_labelled.mean())
    return bool(units >= _FEWER_GAPS * (np.count_nonzero(np.diff(is_labelled)) / 2))
