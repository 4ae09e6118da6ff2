"""How a table's labelled targets were chosen: as declared, or as the table shows.

It is found once, for the whole table, and its groups and queries inherit it.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._labelling import traits
from corrtom._labelling.by_truth import could_be_by_truth, weights_by_truth
from corrtom._labelling.selection import Selection, Stratum
from corrtom._labelling.traits import Trait
from corrtom._labelling.weights import Weights
from corrtom._tables import views
from corrtom._tables.label_design import known_chances, target_groups
from corrtom._tables.labels import joint_codes
from corrtom._tables.per_table import once_per_table
from corrtom._tables.table import ErrorTable, LabelDesign
from corrtom._tables.votes import all_targets, table_votes
from corrtom._votes.features import Design, Inputs, designed

# Known chances are contradicted by a gap of this many standard errors, in some quarter of them.
_CLEAR_GAP = 4.0


@dataclass(frozen=True)
class Labelling:
    # The first gives the estimates, and an interval spans them all.
    accounts: tuple[Weights, ...]
    is_random: bool
    # By target, and by stratum the clauses that are true of it.
    stratum: IntArray
    clauses: tuple[tuple[str, ...], ...] = ((),)
    # What shows that the labels are not random or, if a design was declared, not of that design.
    evidence: str = ""

    def of_targets(self, targets: IntArray) -> "Labelling":
        accounts = tuple(weights.of_targets(targets) for weights in self.accounts)
        return replace(self, accounts=accounts, stratum=self.stratum[targets])


def labelling(table: ErrorTable) -> Labelling | None:
    """None where every target of the whole table is labelled, and no chances are given."""
    whole = views.whole(table)
    found = whole_labelling(whole) if table.n_targets else None
    if found is None or whole is table:
        return found
    part = found.of_targets(targets_in_whole(table))
    if not (table.n_unlabelled and len(table.readers) == 1):
        return part
    # One reader's rows are weighted as they are in the whole.
    votes = table_votes(whole)
    reader = votes.source.codes[views.rows_in_whole(table)[0]]
    scales = (
        x.source_scale(votes.target.codes, votes.source.codes)[reader] for x in found.accounts
    )
    scaled = (
        replace(x, if_labelled=x.if_labelled * y)
        for x, y in zip(part.accounts, scales, strict=True)
    )
    return replace(part, accounts=tuple(scaled))


@once_per_table
def targets_in_whole(table: ErrorTable) -> IntArray:
    if (whole := views.whole(table)) is table:
        return np.arange(table.n_targets + table.n_unlabelled)
    found = np.empty(table.n_targets + table.n_unlabelled, dtype=np.intp)
    found[all_targets(table).codes] = all_targets(whole).codes[views.rows_in_whole(table)]
    return found


@once_per_table
def table_features(table: ErrorTable) -> tuple[Design, Inputs]:
    return designed(table_votes(table))


@once_per_table
def whole_labelling(table: ErrorTable) -> Labelling | None:
    design = views.label_design(table)
    if design is not None and design.chance is not None:
        return _by_chance(table, design.chance)
    if not table.n_unlabelled:
        return None
    finder = _Finder.of(table)
    return finder.undeclared() if design is None else finder.declared(design)


@dataclass(frozen=True)
class _Finder:
    table: ErrorTable
    main: list[Trait]
    # Families of traits.
    answers: list[list[Trait]]
    columns: list[Trait]

    @classmethod
    def of(cls, table: ErrorTable) -> "_Finder":
        votes = table_votes(table)
        has_readers = views.has_named_readers(table) and len(votes.source) > 1
        main: list[Trait] = []
        answers: list[list[Trait]] = []
        if votes.score is not None:
            main, answers = traits.score_traits(votes, has_readers)
        if views.has_labels(table):
            inputs = table_features(table)[1]
            main = traits.main_traits(votes, inputs)
            answers.append([*main, *traits.panel_traits(votes, inputs)])
            answers += [list(traits.reader_traits(votes, inputs))] if has_readers else []
        return cls(table, main, answers, list(traits.column_traits(table)))

    def undeclared(self) -> Labelling:
        selection, everything = self._selection(*self.answers, self.columns), self._everything()
        if not (evidence := self._evidence(selection, everything)):
            return self._stratified(everything, is_random=True)
        found = self._stratified(selection.strata(everything, self.main), evidence=evidence)
        if not self._could_be_by_truth(found):
            return found
        return replace(found, accounts=(*found.accounts, self._by_truth()))

    def declared(self, design: LabelDesign) -> Labelling:
        strata = self._crossed(design.strata)
        is_labelled = table_votes(self.table).is_labelled
        # A column may do no more than mark the labelled targets.
        columns = [
            x for x in self.columns if np.isin(x.level[is_labelled], x.level[~is_labelled]).any()
        ]
        everything = self._selection(*self.answers, columns)
        if design.basis == "truth":
            cells = self._stratified(everything.strata(strata, self.main))
            evidence = (
                "no mixture of the labelled classes would answer as the unlabelled targets do"
            )
            evidence *= not self._could_be_by_truth(cells)
            return replace(
                self._stratified(strata, evidence=evidence), accounts=(self._by_truth(),)
            )
        if design.basis == "answers":
            strata = self._selection(*self.answers).strata(strata, self.main)
            everything = self._selection(columns)
        evidence = self._evidence(everything, strata)
        return self._stratified(strata, is_random=design.basis == "random", evidence=evidence)

    def _selection(self, *families: list[Trait]) -> Selection:
        votes = table_votes(self.table)
        return Selection(votes.is_labelled, votes.cluster.codes, families)

    def _everything(self) -> list[Stratum]:
        return [Stratum(np.arange(table_votes(self.table).n_targets))]

    def _evidence(self, selection: Selection, strata: list[Stratum]) -> str:
        for stratum in strata:
            if split := selection.clear_split(stratum, n_tests=len(strata)):
                return selection.evidence(split, stratum)
        return ""

    def _crossed(self, names: tuple[Hashable, ...]) -> list[Stratum]:
        columns = [traits.group_trait(x, target_groups(self.table, x)) for x in names]
        if not columns:
            return self._everything()
        code = joint_codes([column.level for column in columns])
        groups = np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code))[:-1])
        return [
            Stratum(own, tuple(x.describe(x.level[own[:1]]) for x in columns)) for own in groups
        ]

    def _stratified(
        self, strata: list[Stratum], is_random: bool = False, evidence: str = ""
    ) -> Labelling:
        is_labelled = table_votes(self.table).is_labelled
        stratum = np.empty(len(is_labelled), dtype=np.intp)
        for code, each in enumerate(strata):
            stratum[each.targets] = code
        clauses = tuple(each.clauses for each in strata)
        return Labelling(
            (Weights.of_strata(stratum, is_labelled),), is_random, stratum, clauses, evidence
        )

    def _could_be_by_truth(self, found: Labelling) -> bool:
        if not (views.has_labels(self.table) or views.scale(self.table).truth_is_verdict):
            return False
        cell = joint_codes([found.stratum, *(trait.level for trait in self.main)])
        return could_be_by_truth(table_votes(self.table), cell)

    def _by_truth(self) -> Weights:
        return weights_by_truth(table_votes(self.table), table_features(self.table)[1].tally)


def _by_chance(table: ErrorTable, name: Hashable) -> Labelling:
    chance = known_chances(table, name)
    is_labelled = np.arange(len(chance)) < table.n_targets
    # An unlabelled target whose chance is not given is taken to have had some.
    typical = np.sum(1 / chance[is_labelled]) / np.sum(1 / chance[is_labelled] ** 2)
    weight = 1 / np.where(chance == 0, np.inf, np.nan_to_num(chance, nan=typical))
    evidence = ""
    if table.n_unlabelled:
        weight *= np.count_nonzero(weight) / weight[is_labelled].sum()
        evidence = _misfit(chance, is_labelled, table_votes(table).cluster.codes)
    clauses = ((), (f"{quoted(name)} is 0",))
    return Labelling((Weights(is_labelled, weight),), False, 1 * (chance == 0), clauses, evidence)


def _misfit(chance: FloatArray, is_labelled: BoolArray, cluster: IntArray) -> str:
    """Chances need only be in proportion to the true ones."""
    if np.isnan(chance).any():
        return ""
    chance = chance * is_labelled.sum() / chance.sum()
    quarter = np.searchsorted(np.quantile(chance, [0.25, 0.5, 0.75]), chance)
    for own in (quarter == each for each in np.unique(quarter)):
        found, due = is_labelled[own].sum(), chance[own].sum()
        seen = np.sum(np.bincount(cluster[own], (is_labelled - chance)[own]) ** 2)
        if abs(found - due) > _CLEAR_GAP * np.sqrt(max(due * (1 - due / own.sum()), seen, 1)):
            return f"{found:,} labels fall where the chances would put about {due:,.0f}"
    return ""
