"""Whether readers fail together as one family, or in several."""

import math
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.conclusions import Conclusion
from corrtom._core.exceptions import InputError, UnsupportedTable, undefined, unreliable
from corrtom._core.progress import clock
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, IntArray, Seed
from corrtom._core.wording import (
    counted,
    estimate_text,
    facts_text,
    label_text,
    listing,
    paragraph,
    percent,
    quoted,
    sample_text,
    table_text,
)
from corrtom._dependence import family_tables
from corrtom._dependence.covariances import Residuals
from corrtom._dependence.family_search import Partition, Search
from corrtom._dependence.latent import OneDifficulty
from corrtom._intervals.folds import folds
from corrtom._intervals.resampling import Resampling, cluster_notes
from corrtom._labelling.notes import table_notes
from corrtom._readers.leanings import group_leanings
from corrtom._tables import views
from corrtom._tables.labels import Coded
from corrtom._tables.long import as_errors
from corrtom._tables.matrix import Answers
from corrtom._tables.table import ErrorTable
from corrtom._teams.pair_counts import MAX_READERS

_BLOCKS = 128
_LEAST_CLUSTERS = 4
_MAX_GIVEN_FAMILIES = 50
_MOST_DRAWN = 500
_SHOWN_ROWS, _SHOWN_FAMILIES, _SHOWN_LEANINGS = 15, 6, 3
_UNCLEAR_NOTE = (
    "Most answers come from readers whose family is not clear. Figures for a family take its "
    "members as given, and do not allow for misplaced readers."
)


class Families(Result):
    """The result of `families`; `estimate` is the covariance between a split's sides, over all."""

    _glance = """
        estimate conf_low conf_high verdict n_families n_readers n_targets n_clusters
        confidence_level n_resamples
    """

    estimate: float
    conf_low: float
    conf_high: float
    verdict: str
    n_families: int
    # reader, family
    members: pd.DataFrame
    unclear: tuple[Any, ...]
    # family_a, family_b, kappa, conf_low, conf_high
    kappa: pd.DataFrame
    # family, label, share, others
    leanings: pd.DataFrame
    n_readers: int
    n_targets: int
    n_clusters: int
    confidence_level: float
    n_resamples: int
    _is_given: bool
    _answers: Answers
    _one_difficulty: OneDifficulty
    _mean_covariance: float
    # The mean covariance of the pairs behind `estimate`, over that of all pairs.
    _part_used: float

    def _tidy(self) -> pd.DataFrame:
        return self.kappa

    def _meaning(self) -> str:
        if self.verdict == "one":
            who = "readers" if self._part_used == 1 else "models"
            return Conclusion(
                "families.one",
                f"The {who} form one family: even the two least alike sides found keep most of "
                "the covariance between them.",
            )
        if self.verdict == "several":
            return Conclusion(
                "families.several",
                "The readers fall into families that fail on different targets, so difficulty shared "
                "by all is not the whole cause.",
            )
        if self.verdict == "some":
            return Conclusion(
                "families.some",
                "Only some of the readers fail together; the rest share little with them or with "
                "each other.",
            )
        return "These data do not show whether the readers form one family or several."

    def _text(self) -> list[str]:
        facts = {
            "share between": estimate_text(self),
            "": "1 if all share their errors alike, 0 for unrelated families",
            "targets": sample_text(self.n_targets, self.n_clusters),
        }
        kappas = table_text(self.kappa.head(_SHOWN_ROWS))
        if (n_more := len(self.kappa) - _SHOWN_ROWS) > 0:
            kappas += f"\n  and {n_more:,} more"
        sentences = [self._meaning(), membership_text(self), leaning_text(self)]
        return [
            f"Families among {counted(self.n_readers, 'reader')}, who are held fixed",
            facts_text(facts),
            kappas,
            *(paragraph(sentence) for sentence in sentences if sentence),
        ]


def membership_text(result: Families) -> str:
    """Names those who clearly belong to each family found."""
    members = result.members
    clear = members[~members.reader.isin(result.unclear) & (members.family != 0)]
    if result._is_given or result.verdict not in ("several", "some") or clear.empty:
        return ""
    sentences = [
        f"Family {family} includes {listing(rows.reader, 10)}."
        for family, rows in clear.groupby("family")
    ]
    if (n_more := len(sentences) - _SHOWN_FAMILIES) > 0:
        sentences[_SHOWN_FAMILIES:] = [f"`members` has {n_more} more."]
    if result.unclear:
        sentences.append(f"The place of {counted(len(result.unclear), 'other')} is not clear.")
    return Conclusion("families.members", " ".join(sentences))


def leaning_text(result: Families) -> str:
    placed = result.members.family[~result.members.reader.isin(result.unclear)]
    leanings = result.leanings[result.leanings.family.isin(placed)]
    if leanings.empty:
        return ""
    strongest = leanings.drop_duplicates("family").head(_SHOWN_LEANINGS)
    sentences = [
        f"Family {label_text(family)} leans to the answer {quoted(label)}: it gives it "
        f"{percent(share)} of the time, and the other readers {percent(others)}."
        for family, label, share, others in strongest.itertuples(index=False)
    ]
    return Conclusion("families.leaning", " ".join(sentences))


def correlations(result: Families) -> pd.DataFrame | None:
    """For a picture, in the order of `members`; None where they are too many to draw."""
    if len(result.members) > _MOST_DRAWN:
        return None
    return family_tables.correlations(result._answers)


def families(
    errors: Any,
    *,
    group: str | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    rng: Seed = None,
) -> Families:
    """Whether all readers share their errors, or fall into families; and who is in each.

        share = (observed / expected, over the pairs between two sides)
                / (observed / expected, over all pairs)

    `observed` sums the pairs' covariances of errors, and `expected` what their error rates would
    give under one normal difficulty; with equal rates, the share is a ratio of mean covariances.
    Half the clusters choose the two sides with the least share, the other half measure it, and
    then the halves swap.

    Models are kept whole and, of three or more, the likeness of a model's own copies is left to
    `excess_test` unless it makes a split weak.

    Parameters
    ----------
    errors
        An ErrorTable, or anything that `as_errors` takes: three to 4,000 readers, or two
        models' samples.
    group
        A column, such as a vendor, whose groups are kept whole and reported as the families.

    Returns
    -------
    Families
        `estimate` is near 1 if all share their errors, 0 for unrelated families, and negative for
        families that err in opposite ways. `verdict` is "one", "several", "some" (the others,
        family 0, share little with anyone) or "undecided". `members` gives each reader's nearest
        family, and `unclear` those whose place is not established. `tidy` gives Cohen's kappa of
        right and wrong within and between families. Where answers are known, `leanings` lists the
        labels that a family gives more often than the others do, and not by mere inaccuracy.

    References
    ----------
    The worst split is the idea of coefficient beta: Revelle (1979), Hierarchical cluster analysis
    and the internal structure of tests, Multivariate Behavioral Research 14.

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.families(ct.datasets.load_example("digits"), rng=0).verdict
    'one'
    """
    settings = Resampling.checked(n_resamples, confidence_level, rng)
    table = as_errors(errors)
    given = Answers.of_sources(table, "families")
    answers, targets, sources = given.in_hash_order(views.targets(table).labels)
    units = _units(table, group)
    is_given = group is not None and len(units) <= _MAX_GIVEN_FAMILIES
    with clock("Seeking families"):
        clusters = views.clusters(table).spread(targets)
        search = _search(answers, pd.factorize(units.codes[sources])[0], clusters, settings)
        found = search.partition_of_models() if group is None else search.partition()
        # Each source's unit, in the table's order again.
        unit = search.unit[np.argsort(sources)]
        family = units if is_given else _numbered(found.family[unit])
        is_unclear = np.zeros_like(search.sizes, bool) if is_given else _unclear(search, found)
    share, notes = _share(found)
    if search.model.shares @ is_unclear[search.unit] > 0.5:
        notes += (unreliable(_UNCLEAR_NOTE),)
    notes += cluster_notes(np.bincount(clusters.codes).astype(float))
    return Families(
        **share,
        verdict=found.verdict,
        n_families=len(units) if is_given else int(found.family.max()),
        members=pd.DataFrame({"reader": given.labels, "family": family.labels[family.codes]}),
        unclear=tuple(given.labels[is_unclear[unit]].tolist()),
        kappa=family_tables.kappa_table(answers, family.spread(sources), search.blocks, settings),
        leanings=group_leanings(table, family, settings.tail),
        n_readers=table.n_readers,
        n_targets=table.n_targets,
        n_clusters=len(clusters),
        **settings.fields(),
        notes=(*notes, *answers.unpaired_notes(), *table_notes(table)),
        _is_given=is_given,
        _answers=given,
        _one_difficulty=search.model,
        _mean_covariance=search.mean_covariance,
        _part_used=found.part_used,
    )


def _units(table: ErrorTable, group: str | None) -> Coded:
    """For each source, what it is kept whole with: its group, its model, or nothing."""
    sources, models = views.sources(table), views.models(table)
    assert sources is not None
    if group is None:
        whole = models if models is not None and len(models) > 1 else sources
        return whole.take(sources.first_rows())
    groups = views.column(table, group, "group")
    is_faulty = groups.blank | (groups.codes != groups.codes[sources.first_rows()][sources.codes])
    if is_faulty.any():
        raise InputError(
            f"Each reader needs exactly one {label_text(group)}, and "
            f"{quoted(sources.label(int(is_faulty.argmax())))} has none or several. Fill it in, or "
            "leave the reader out with query()."
        )
    return groups.take(sources.first_rows())


def _search(answers: Answers, unit: IntArray, clusters: Coded, settings: Resampling) -> Search:
    # A model counts for as many readers as its most samples of one target.
    copies = np.ones(answers.n_sources, dtype=answers.total.dtype)
    np.maximum.at(copies, answers.source, answers.total)
    sizes = np.bincount(unit, copies).astype(int)
    if len(sizes) < 2 or sizes.sum() < 3:
        raise UnsupportedTable(
            "families needs three readers, of at least two models or groups: with fewer, a likeness "
            "between readers cannot be told from hard targets."
        )
    answers.need_shared_targets("families")
    if len(sizes) > MAX_READERS:
        answers.need_at_most("families", MAX_READERS)
    if len(clusters) < _LEAST_CLUSTERS:
        raise UnsupportedTable(f"families needs {_LEAST_CLUSTERS} targets, or clusters of them.")
    blocks = folds(clusters, _BLOCKS, settings.rng)
    return Search(answers, unit, sizes, blocks, Residuals.of(answers, unit, blocks % 2), settings)


def _unclear(search: Search, found: Partition) -> BoolArray:
    """The units that are in a family, but not clearly."""
    if np.ptp(found.family) == 0:
        return np.zeros(len(found.family), dtype=bool)
    tail = search.settings.tail
    is_clear = family_tables.clear_members(search.residuals, found.family, search.blocks, tail)
    return ~is_clear & (found.family > 0)


def _numbered(family: IntArray) -> Coded:
    numbers, codes = np.unique(family, return_inverse=True)
    return Coded(codes, pd.Index(numbers))


def _share(found: Partition) -> tuple[dict[str, Any], tuple[str, ...]]:
    """A split found on half the data may miss the weakest; one found on all of it overfits."""
    held_out, in_sample = found.held_out, found.in_sample
    is_split = found.verdict in ("several", "some")
    if not np.isfinite(held_out.estimate.share) or not (is_split or held_out.low.overall > 0):
        message = "The mean covariance is not clearly above zero, so it has no share to give."
        return dict.fromkeys(["estimate", "conf_low", "conf_high"], math.nan), (undefined(message),)
    return {
        "estimate": float(held_out.estimate.share),
        "conf_low": float(np.fmin(held_out.low.share, in_sample.low.share)),
        "conf_high": float(np.fmax(held_out.high.share, in_sample.high.share)),
    }, ()
