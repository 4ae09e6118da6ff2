"""The report's sections on why readers fail together."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import UnsupportedTable
from corrtom._core.results import meaning, printed_table
from corrtom._core.wording import (
    counted,
    label_text,
    listing,
    number,
    p_text,
    percent,
    quoted,
)
from corrtom._dependence.association import AssociationTest, association_test, rejects
from corrtom._dependence.difficulty import Account, account_of_failure
from corrtom._dependence.excess import ExcessTest, attributed, term_noun
from corrtom._dependence.families import (
    Families,
    correlations,
    families,
    leaning_text,
    membership_text,
)
from corrtom._dependence.mtp2 import MAX_NAMED_READERS, mtp2_test
from corrtom._dependence.own_blind_spots import (
    LEAST_RATIO,
    OwnBlindSpots,
    own_blind_spots,
    with_few_samples,
)
from corrtom._display.pictures.marks import MOST_NAMES
from corrtom._display.sections import Picture, Section, notes_of
from corrtom._tables import views
from corrtom._tables.table import ErrorTable

_Options = Mapping[str, Any]
_Blocks = list[str | pd.DataFrame]
_DIFFICULTY, _BLIND_SPOTS = "Why they fail together", "Blind spots beyond hard targets"
_SHOWN_ROWS, _LEAST_DRAWN = 8, 4
# So many null tables lie beyond the critical value, which costs a test very little of its power.
_TABLES_IN_TAIL, _MOST_NULL_TABLES = 10, 999
# The report stays quick; excess_test itself takes more.
_MOST_READERS, _MOST_CELLS = 100, 3_000_000
_MOST_WHOLE_CELLS, _KEPT_SAMPLES = 1_000_000, 5
_WHAT_DIFFICULTY_IS = (
    "Difficulty here is whatever makes a target hard for all these readers, a wrong label included."
)
_WRONG_LABELS = (
    "Wrong labels can look the same, since readers who are right then fail together. Check the "
    "truth of the targets that they all miss."
)


def difficulty_section(table: ErrorTable, n: int, options: _Options) -> Section:
    association = association_test(table, **options)
    blocks: _Blocks = [_with_p_value(association)]
    # Families that err in opposite ways can cancel in the mean, so they are sought in any case.
    try:
        found = families(table, **options)
    except UnsupportedTable:
        found = None
    account = account_of_failure(table, n, found if rejects(association) else None)
    data = {
        "association_test": association,
        "families": found,
        "share_from_difficulty": account.share,
        "independent": account.independent,
        "from_difficulty": account.from_difficulty,
        "observed": account.observed,
        "share_low": account.share_low,
        "share_high": account.share_high,
    }
    if rejects(association) and account.independent is not None:
        blocks.insert(1, _failures(account.independent, account.observed, n))
    if found is None or not (rejects(association) or found.verdict in ("several", "some")):
        return Section("causes", _DIFFICULTY, blocks, data)
    amount = _amount(account)
    caveat = _WHAT_DIFFICULTY_IS if amount else ""
    paragraphs = [
        meaning(found),
        amount,
        caveat,
        membership_text(found),
        leaning_text(found),
    ]
    blocks += [*filter(None, paragraphs), *notes_of(found)]
    finding = amount or _families_finding(found)
    return Section("causes", _DIFFICULTY, blocks, data, finding, _picture(found))


def _picture(found: Families) -> Picture | None:
    """None where it would be tiny, or mostly blank."""
    known = correlations(found)
    if known is None or len(known) < _LEAST_DRAWN or known.notna().to_numpy().mean() < 0.5:
        return None
    text = "How alike each two readers' errors are, family by family. Red is more alike."
    return Picture(found, text, _height(len(known)))


def _height(n_rows: int) -> float:
    return max(3, 0.8 + 0.17 * n_rows) if n_rows <= MOST_NAMES else 4


def _with_p_value(association: AssociationTest) -> str:
    text = f"{meaning(association)[:-1]} ({p_text(association.p_value)})."
    return Conclusion("association_test.positive", text) if rejects(association) else text


def _failures(independent: float, observed: float, n: int) -> str:
    return (
        f"If each erred independently at its own rate, {n} readers would all be wrong on "
        f"{percent(independent)} of targets, against the {percent(observed)} observed."
    )


def _amount(account: Account) -> str:
    rest = (
        "of the failure beyond independence. More readers of the same kind will not remove that "
        "part."
    )
    if account.is_nearly_all:
        return Conclusion(
            "report.difficulty_all", f"Shared difficulty accounts for nearly all {rest}"
        )
    if account.is_most:
        return Conclusion("report.difficulty_most", f"Shared difficulty accounts for most {rest}")
    return ""


def _families_finding(found: Families) -> str:
    if found.verdict == "undecided":
        return ""
    if found.verdict != "several" or not leaning_text(found):
        return meaning(found)
    return Conclusion("families.leaning", f"{meaning(found)} They lean to different answers.")


def blind_spots_section(table: ErrorTable, n: int, options: _Options) -> Section:
    table, notes = _within_limits(table, n, options)
    enough = round(_TABLES_IN_TAIL / (1 - options["confidence_level"])) - 1
    options = {**options, "n_resamples": min(options["n_resamples"], enough, _MOST_NULL_TABLES)}
    spots = own_blind_spots(table, n, options)
    exact = spots.exact
    data = {"exact": exact} if spots.sloped is None else {"exact": exact, "2pl": spots.sloped}
    picture = Picture(
        exact,
        f"Each {term_noun(exact)}'s joint failure, over what difficulty and accuracy predict.",
        _height(table.n_readers if term_noun(exact) == "pair" else len(exact.terms)),
    )
    if spots.found.empty:
        blocks: _Blocks = [_doubted(spots) or _why_none(exact), *notes, *notes_of(exact)]
        return Section("excess", _BLIND_SPOTS, blocks, data, "", picture)
    rows = _blind_spot_rows(spots)
    finding = _blind_spot_finding(exact, rows)
    blocks = [finding, _key(spots), rows.head(_SHOWN_ROWS), _doubted(spots) or _WRONG_LABELS]
    blocks += [*notes, *notes_of(*data.values())]
    return Section("excess", _BLIND_SPOTS, blocks, data, finding, picture)


def _within_limits(table: ErrorTable, n: int, options: _Options) -> tuple[ErrorTable, list[str]]:
    if views.is_counts(table):
        return table, []
    notes = []
    if views.has_copies(table) and _is_too_large(table, _MOST_WHOLE_CELLS):
        most = max(n, min(_KEPT_SAMPLES, _MOST_READERS // len(table.models)))
        table = with_few_samples(table, most, options["rng"])
        notes = [f"Note: For speed, this uses up to {most} of a model's answers to each target."]
    if _is_too_large(table, _MOST_CELLS):
        raise UnsupportedTable(
            f"The report stops at {_MOST_READERS} readers and {_MOST_CELLS:,} pairs of reader and "
            "target; excess_test takes more."
        )
    return table, notes


def _is_too_large(table: ErrorTable, n_cells: int) -> bool:
    return table.n_readers > _MOST_READERS or table.n_readers * table.n_targets > n_cells


def _why_none(exact: ExcessTest) -> str:
    who = f"{exact.n} copies of one model" if term_noun(exact) == "model" else "two readers"
    if not rejects(exact):
        return f"There is no clear sign that {who} fail together more than difficulty explains."
    if not attributed(exact).any():
        return (
            f"Difficulty and accuracy do not explain all the joint failures, but no one {term_noun(exact)} "
            "stands out. Wrong labels, or readers who feel difficulty unequally, may be the cause."
        )
    return f"No {term_noun(exact)} is said to have a blind spot: {_standard(exact)}."


def _standard(exact: ExcessTest) -> str:
    also = " under a 2PL fit too" if term_noun(exact) == "model" else ""
    return f"that takes a clear excess of at least {LEAST_RATIO} times the joint failure expected{also}"


def _doubted(spots: OwnBlindSpots) -> str:
    if spots.doubted.empty:
        return ""
    return (
        f"For {listing(_names(spots.doubted), 4)}, these data do not tell a blind spot from wrong "
        "labels: the excess rests on targets that most readers miss. Check the truth of those "
        "targets."
    )


def _names(rows: pd.DataFrame) -> list[str]:
    return [
        label_text(a) if b is None else f"{label_text(a)} with {label_text(b)}"
        for a, b in zip(rows.model, rows.model_b, strict=True)
    ]


def _blind_spot_rows(spots: OwnBlindSpots) -> pd.DataFrame:
    found, noun = spots.found, term_noun(spots.exact)
    rows = pd.DataFrame({noun: _names(found), "over difficulty": found.estimate.map(number)})
    return rows.assign(**{"over 2PL": found.sloped.map(number)}) if noun == "model" else rows


def _blind_spot_finding(exact: ExcessTest, rows: pd.DataFrame) -> str:
    have = "has a blind spot of its" if len(rows) == 1 else "have blind spots of their"
    name, ratio = rows.iloc[0, :2]
    return Conclusion(
        "report.blind_spot",
        f"Beyond hard targets, at least {len(rows):,} of {counted(len(exact.terms), term_noun(exact))} "
        f"{have} own, unless wrong labels are the cause. The largest is {quoted(name)}, at {ratio} "
        "times the joint failure expected.",
    )


def _key(spots: OwnBlindSpots) -> str:
    if term_noun(spots.exact) == "model":
        text = (
            f"The figures are how often {spots.exact.n} copies are all wrong, over what is expected: "
            "from difficulty and accuracy, and from a fit in which models feel difficulty unequally (2PL)."
        )
    else:
        text = (
            "The figures are how often both are wrong, over what difficulty and accuracy predict."
        )
    if len(spots.found) > _SHOWN_ROWS:
        return f"{text} These are the {_SHOWN_ROWS} largest."
    if attributed(spots.exact).sum() > len(spots.found) + len(spots.doubted):
        return f"{text} Others exceed chance, but are not named: {_standard(spots.exact)}."
    return text


def mtp2_section(table: ErrorTable, n: int, options: _Options) -> Section:
    exchangeable = not views.has_named_readers(table) or table.n_readers > MAX_NAMED_READERS
    result = mtp2_test(table, exchangeable=exchangeable, **options)
    taken = ", taking readers as exchangeable" if exchangeable else ""
    text = (
        f"Tested on the {counted(result.n_targets, 'target')} with all {result.n_readers} answers"
        f"{taken}: {p_text(result.p_value)}."
    )
    blocks: _Blocks = [text, meaning(result), printed_table(result), *notes_of(result)]
    return Section("mtp2", "MTP2", blocks, {"mtp2_test": result})


SECTIONS: list[tuple[str, str, Callable[..., Section]]] = [
    ("causes", _DIFFICULTY, difficulty_section),
    ("excess", _BLIND_SPOTS, blind_spots_section),
    ("mtp2", "MTP2", mtp2_section),
]
