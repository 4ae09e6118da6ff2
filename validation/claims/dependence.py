"""Readers follow a logistic model with a difficulty shared by all, one for each camp, both or neither.
Most tables have 12 readers and 1,000 targets. Sentences are taken from the
report's own sections. A sentence that names readers or models counts, where it is false, when it names
anyone wrongly, and where it is true, when it names all the right ones and no other. Of a table of
intervals, each run checks one row at random; a standard error stands for the estimate plus or minus 1.96
of it. True covariances come from simulating at least 200,000 targets, and a kappa's truth is that of the
families as reported."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

import corrtom as ct
from corrtom._core.conclusions import Conclusion
from corrtom._dependence.association import rejects
from corrtom._dependence.excess import attributed
from corrtom._dependence.own_blind_spots import LEAST_RATIO, own_blind_spots
from corrtom._display import causes
from validation.claims import World, covers
from validation.claims._readers import Readers

ASSOCIATED = "association_test.positive"
ONE, SEVERAL, SOME = "families.one", "families.several", "families.some"
MEMBERS, LEANING = "families.members", "families.leaning"
NEARLY_ALL, MOST = "report.difficulty_all", "report.difficulty_most"
ANY_EXCESS, OWN_EXCESS, BLIND_SPOT = "excess_test.any", "excess_test.own", "report.blind_spot"
SHARED, COHERENT, NOT_MTP2 = "group_test.shared", "coherence.above_chance", "mtp2_test.contradicted"
CLAIMS = {
    ASSOCIATED: "The readers err on the same targets more often than chance explains",
    ONE: "The readers form one family",
    SEVERAL: "The readers fall into families that fail on different targets",
    SOME: "Only some of the readers fail together",
    MEMBERS: "A family includes these readers",
    LEANING: "A family leans to an answer",
    NEARLY_ALL: "Shared difficulty accounts for nearly all of the failure beyond independence",
    MOST: "Shared difficulty accounts for most of it, or nearly all",
    ANY_EXCESS: "The table does not fit the null of difficulty and accuracy alone",
    OWN_EXCESS: "This model or pair has an excess that is not due to another's",
    BLIND_SPOT: "This model or pair has a blind spot of its own",
    SHARED: "Readers of one group share errors beyond chance",
    COHERENT: "Wrong answers that occur together are the same answer more often than chance",
    NOT_MTP2: "This is evidence against MTP2",
}
DIFFICULTY = (ONE, NEARLY_ALL, MOST)
CAMPS = (SEVERAL, SOME, MEMBERS)
SHARE, KAPPA = "families", "families.kappa"
COVARIANCE, PAIR = "association_test", "association_test.pairs"


def options(rng, n_resamples=199):
    return {"n_resamples": n_resamples, "confidence_level": 0.95, "rng": rng}


def asserted(*sentences):
    keys = {sentence.key for sentence in sentences if isinstance(sentence, Conclusion)}
    return {key: key in keys for key in CLAIMS}


def any_row(frame, rng):
    return next(frame.iloc[[rng.integers(len(frame))]].itertuples())


# Camps


def observe_causes(readers, share, false, intervals, rng):
    section = causes.difficulty_section(readers.draw(rng), 3, options(rng))
    found, association = section.data["families"], section.data["association_test"]
    seen = asserted(section.finding, *section.blocks)
    seen[MOST] |= seen[NEARLY_ALL]
    if seen[MEMBERS]:
        is_right, is_everyone = naming(readers, found)
        seen[MEMBERS] = not is_right if MEMBERS in false else is_right and is_everyone
    if SHARE in intervals:
        truth = readers.share_across_camps() if share is None else share
        # Where the mean covariance is in doubt, the result says that it has no interval.
        seen[SHARE] = covers(found, truth) or np.isnan(found.estimate)
    if KAPPA in intervals:
        row, members = any_row(found.kappa, rng), found.members
        sides = (members.reader[members.family == x] for x in (row.family_a, row.family_b))
        seen[KAPPA] = covers(row, readers.kappa(*sides))
    if COVARIANCE in intervals:
        seen[COVARIANCE] = covers(association, readers.mean_covariance())
    if PAIR in intervals:
        row = any_row(ct.tidy(association).dropna(subset="estimate"), rng)
        seen[PAIR] = covers(row, readers.population[1][row.reader_a, row.reader_b])
    return seen


def naming(readers, found):
    """Whether each family's named readers are of one true camp, and whether all were named."""
    members = found.members
    named = members[(members.family > 0) & ~members.reader.isin(found.unclear)]
    camp = named.reader if readers.kind == "samples" else readers.camp[named.reader]
    has_camp = np.broadcast_to(np.add(readers.own, np.abs(readers.leaning)), len(readers.camps)) > 0
    n_kinds = len(set(zip(camp, named.family, strict=True)))
    is_right = has_camp[camp].all() and n_kinds == named.family.nunique() == len(set(camp))
    n_due = has_camp.sum() if readers.kind == "samples" else has_camp[readers.camp].sum()
    return is_right, len(named) == n_due


def causes_world(name, readers, share=None, false=(), true=(), intervals=()):
    observe = partial(observe_causes, readers, share, false, intervals)
    return World(name, observe, false, true, intervals)


UNRELATED = Readers((6, 6), slope=0, own=4.0, intercept=-2.5)
CAUSES = [
    causes_world(
        "one difficulty",
        Readers(prevalence=0.3),
        share=1,
        false=(*CAMPS, LEANING),
        true=(ASSOCIATED, *DIFFICULTY),
        intervals=(SHARE, KAPPA, COVARIANCE, PAIR),
    ),
    causes_world(
        "one lumpy difficulty, slopes from 0.7 to 2.5",
        Readers((4, 4, 4), slope=(0.7, 1.5, 2.5), lumpy=True),
        false=CAMPS,
        true=(ONE, MOST),
        intervals=(KAPPA,),
    ),
    causes_world(
        "one steep difficulty, strong and weak readers",
        Readers((6, 6), slope=4, intercept=(-6, 0)),
        share=1,
        false=CAMPS,
        true=(ONE, MOST),
        intervals=(SHARE, KAPPA),
    ),
    causes_world(
        "one difficulty, rare errors, 25 clusters of 20",
        Readers(n_targets=500, intercept=-3.5, cluster_size=20, luck=0.7),
        share=1,
        false=CAMPS,
        intervals=(SHARE, KAPPA, COVARIANCE),
    ),
    causes_world(
        "one difficulty, four readers, 30 clusters of 10",
        Readers((4,), n_targets=300, intercept=-2.5, cluster_size=10),
        share=1,
        false=CAMPS,
        intervals=(SHARE, KAPPA, PAIR),
    ),
    causes_world(
        "one difficulty, 150 readers with five answers each",
        Readers((150,), n_targets=150, answers=5, slope=2),
        share=1,
        false=CAMPS,
        true=(ASSOCIATED,),
        intervals=(SHARE, KAPPA, COVARIANCE),
    ),
    causes_world(
        "two unrelated families of near-copies",
        UNRELATED,
        share=0,
        false=(*DIFFICULTY, SOME),
        true=(SEVERAL, MEMBERS),
        intervals=(SHARE, KAPPA),
    ),
    causes_world(
        "three unrelated models, five samples each, 500 targets",
        replace(UNRELATED, camps=(5, 5, 5), n_targets=500, kind="samples"),
        share=0,
        false=DIFFICULTY,
        true=(SEVERAL, MEMBERS),
        intervals=(SHARE,),
    ),
    causes_world(
        "half shared and half by camp, 500 targets",
        Readers((6, 6), n_targets=500, own=1.5, prevalence=0.5),
        false=(ONE, NEARLY_ALL, LEANING, MEMBERS),
        true=(SEVERAL,),
        intervals=(SHARE, KAPPA),
    ),
    causes_world(
        "one difficulty, and as much again in each of three models",
        Readers((4, 4, 4), own=1.5, kind="models"),
        false=(NEARLY_ALL,),
    ),
    causes_world(
        "four near-copies among eight independent readers",
        Readers((4, 8), slope=0, own=(4.0, 0), intercept=(-2.5, -1)),
        share=0,
        false=(*DIFFICULTY, SEVERAL, MEMBERS),
        true=(SOME,),
        intervals=(SHARE,),
    ),
    causes_world(
        "two families and four independent readers",
        Readers((4, 4, 4), slope=0, own=(3.0, 3.0, 0)),
        false=(*DIFFICULTY, MEMBERS),
    ),
    causes_world(
        "strict and lenient judges",
        Readers((8, 4), slope=1, prevalence=0.5, leaning=(-1, 1)),
        false=DIFFICULTY,
        true=(SEVERAL, LEANING, MEMBERS),
        intervals=(KAPPA,),
    ),
    causes_world(
        "two camps of unequal accuracy, and a rare label",
        Readers((6, 6), slope=0.5, own=2.0, intercept=(-3, -0.7), prevalence=0.1),
        false=(LEANING, *DIFFICULTY),
    ),
    causes_world(
        "two faint camps in a crowd of 100, 50 answers each",
        Readers((50, 50), answers=5, slope=1, own=1.0),
        false=(ONE, NEARLY_ALL, MEMBERS),
        intervals=(SHARE,),
    ),
    causes_world(
        "independent readers with luck of their own in 25 clusters of 20",
        Readers(n_targets=500, slope=0, cluster_size=20, luck=1),
        false=(ASSOCIATED, *DIFFICULTY, *CAMPS),
    ),
    causes_world(
        "independent readers of very unequal accuracy, five answers each",
        Readers((150,), n_targets=150, answers=5, slope=0, intercept=-2, spread=2),
        false=(ASSOCIATED, *DIFFICULTY, *CAMPS),
        intervals=(COVARIANCE,),
    ),
]


# Blind spots


def camps_named(readers, rows):
    """The models of these rows; for pairs, the camp that both are in, or else -1."""
    if readers.kind == "models":
        return set(rows.model)
    a, b = readers.camp[rows.reader.astype(int)], readers.camp[rows.reader_b.astype(int)]
    return set(np.where(a == b, a, -1))


def observe_guilty(readers, guilty, rng):
    exact, _, found, _ = own_blind_spots(readers.draw(rng), 3, options(rng, 99))
    return {
        ANY_EXCESS: rejects(exact),
        OWN_EXCESS: camps_named(readers, exact.terms[attributed(exact)]) == guilty,
        BLIND_SPOT: camps_named(readers, found) == guilty,
    }


def observe_innocent(readers, guilty, rng):
    def accuses(rows):
        return not camps_named(readers, rows) <= guilty

    table, settings = readers.draw(rng), options(int(rng.integers(2**32)), 99)
    exact = ct.excess_test(table, **settings)
    exceeding = exact.terms[attributed(exact)]
    # The report names only some of these rows, so its slow steps are needed only if they matter.
    can_accuse = accuses(exceeding[exceeding.estimate >= LEAST_RATIO])
    row = any_row(exact.terms, rng)
    return {
        ANY_EXCESS: rejects(exact),
        OWN_EXCESS: accuses(exceeding),
        BLIND_SPOT: can_accuse and accuses(own_blind_spots(table, 3, settings).found),
        "excess_test.null": row.null_low <= row.estimate <= row.null_high,
    }


def excess_world(name, readers, guilty=(), false=(), true=(), intervals=()):
    observe = partial(observe_guilty if true else observe_innocent, readers, set(guilty))
    return World(name, observe, false, true, intervals)


MODELS = Readers((4, 4, 4), intercept=-1.5, kind="models")
NAMED = (OWN_EXCESS, BLIND_SPOT)
EXCESS = [
    excess_world(
        "three models, lumpy difficulty",
        replace(MODELS, lumpy=True),
        false=(ANY_EXCESS, *NAMED),
        intervals=("excess_test.null",),
    ),
    excess_world(
        "three models, rare errors, 30 clusters of 20",
        replace(MODELS, n_targets=600, intercept=-3, cluster_size=20),
        false=(ANY_EXCESS, *NAMED),
        intervals=("excess_test.null",),
    ),
    excess_world(
        "a plain blind spot in one of three models",
        replace(MODELS, own=(2.5, 0, 0)),
        guilty=[0],
        true=(ANY_EXCESS, *NAMED),
    ),
    excess_world(
        "the innocent, beside a blind spot in one of three models",
        replace(MODELS, own=(2.0, 0, 0), intercept=(-1, -2, -1.5)),
        guilty=[0],
        false=NAMED,
    ),
    excess_world(
        "the innocent, beside blind spots in two of three models",
        replace(MODELS, own=(2.0, 1.5, 0)),
        guilty=[0, 1],
        false=NAMED,
    ),
    excess_world(
        "a steep innocent model, beside one with a blind spot",
        replace(MODELS, own=(1.5, 0, 0), slope=(1.5, 3, 1.5), intercept=(-1.5, -2.5, -1.5)),
        guilty=[0],
        false=(BLIND_SPOT,),
    ),
    excess_world(
        "no blind spot, but 3% of labels wrong and models of unequal accuracy",
        replace(MODELS, intercept=(-4, -2.5, -1), wrong_labels=0.03),
        false=(BLIND_SPOT,),
    ),
    excess_world(
        "a trifling blind spot in a weak model, 2,000 targets",
        replace(MODELS, n_targets=2000, intercept=(1, 0, 0), own=(1.0, 0, 0)),
        false=(BLIND_SPOT,),
    ),
    excess_world(
        "the other pairs, beside four of 12 readers with a blind spot",
        Readers((4, 8), own=(2.5, 0), intercept=-1.5),
        guilty=[0],
        false=NAMED,
    ),
]


# Groups


@cache
def group_ratio(readers):
    """The ratio depends on a fit, so its truth is its value on a very large table."""
    if not np.any(readers.own):
        return 1.0
    table = replace(readers, n_targets=100_000).draw(np.random.default_rng(0))
    return ct.group_test(table, group="team", n_resamples=10, rng=0).estimate


def observe_groups(readers, rng):
    result = ct.group_test(readers.draw(rng), group="team", **options(rng))
    return asserted(result._meaning()) | {"group_test": covers(result, group_ratio(readers))}


def group_world(name, readers, **keys):
    return World(name, partial(observe_groups, readers), **keys)


TEAMS = Readers((4, 4, 4), kind="team")
GROUPS = [
    group_world(
        "groups that differ only in slope",
        replace(TEAMS, slope=(0.7, 1.5, 2.5)),
        false=(SHARED,),
        intervals=("group_test",),
    ),
    group_world(
        "groups that differ in slope and accuracy, lumpy difficulty",
        replace(TEAMS, slope=(0.7, 1.5, 2.5), intercept=(0, -1, -3), lumpy=True),
        false=(SHARED,),
        intervals=("group_test",),
    ),
    group_world(
        "groups that differ only in slope, in a crowd of 60 with 80 answers each",
        replace(TEAMS, camps=(30, 30), n_targets=600, answers=8, slope=(0.7, 2.5)),
        false=(SHARED,),
        intervals=("group_test",),
    ),
    group_world(
        "groups with blind spots, 40 clusters of 10",
        replace(TEAMS, n_targets=400, cluster_size=10, own=1.5),
        true=(SHARED,),
        intervals=("group_test",),
    ),
]


# Coherence


def observe_coherence(n_targets, n_readers, n_truths, follows, lure, rng):
    """A wrong answer is its target's lure with chance `follows`, and else a fresh draw."""
    lure = np.array(lure) / np.sum(lure)
    truth = rng.integers(n_truths, size=(n_targets, 1))
    is_wrong = rng.random((n_targets, n_readers)) < rng.beta(0.6, 1.8, (n_targets, 1))
    own, fresh = (rng.choice(len(lure), (n_targets, x), p=lure) for x in (1, n_readers))
    shift = 1 + np.where(rng.random(fresh.shape) < follows, own, fresh)
    answers = pd.DataFrame(truth + is_wrong * shift).assign(truth=truth)
    result = ct.coherence(ct.from_wide(answers, values="answer"), rng=rng)
    ratio = follows**2 / (lure @ lure) + 1 - follows**2
    return asserted(result._meaning()) | {"coherence": covers(result, ratio)}


def coherence_world(name, *design, **keys):
    return World(name, partial(observe_coherence, *design), intervals=("coherence",), **keys)


COHERENCE = [
    coherence_world(
        "lures, 300 targets of ten truths", 300, 10, 10, 0.7, [1] * 9, true=(COHERENT,)
    ),
    coherence_world("lures, 100 targets of 20 truths", 100, 6, 20, 0.5, [1] * 5),
    coherence_world("no lure, one favourite mistake", 200, 8, 5, 0, [8, 1, 1], false=(COHERENT,)),
    coherence_world("no lure, 60 targets of ten truths", 60, 12, 10, 0, [1] * 9, false=(COHERENT,)),
]


# MTP2


def observe_mtp2(readers, rng):
    result = ct.mtp2_test(readers.draw(rng), **options(rng))
    row = any_row(result.odds_ratios, rng)
    given = [] if row.given == "none" else list(map(int, row.given.split(", ")))
    corners = ([], [row.reader_a], [row.reader_b], [row.reader_a, row.reader_b])
    neither, one, other, both = (law(readers)[sum(1 << r for r in given + x)] for x in corners)
    truth = neither * both / (one * other)
    return asserted(result._meaning()) | {"mtp2_test": covers(row, truth) or np.isnan(row.estimate)}


@cache
def law(readers):
    chances = readers.chances(np.random.default_rng(0), 400_000)[0]
    n_readers = len(readers.camp)
    patterns = np.arange(1 << n_readers)[:, None] >> np.arange(n_readers) & 1
    return [np.where(wrong, chances, 1 - chances).prod(axis=1).mean() for wrong in patterns]


def mtp2_world(name, readers, **keys):
    return World(name, partial(observe_mtp2, readers), intervals=("mtp2_test",), **keys)


FOUR = Readers((4,), n_targets=400)
MTP2 = [
    mtp2_world(
        "four independent readers with luck of their own in 20 clusters of 20",
        replace(FOUR, slope=0, cluster_size=20, luck=1),
        false=(NOT_MTP2,),
    ),
    mtp2_world("four readers, rare errors", replace(FOUR, intercept=-3), false=(NOT_MTP2,)),
    mtp2_world(
        "two strict and two lenient readers",
        replace(FOUR, camps=(2, 2), slope=0, leaning=(-1.2, 1.2)),
        true=(NOT_MTP2,),
    ),
]


# Fits


def observe_fit(name, readers, rng):
    table, difficulty = readers.draw_with_difficulties(rng)
    fit = getattr(ct, name)(table)
    reader, target = any_row(fit.readers.query("flag == ''"), rng), any_row(fit.targets, rng)
    slope = readers.of_readers(readers.slope)[reader.reader]
    errors = {
        "intercept": (reader.intercept - readers.intercepts[reader.reader]) / reader.intercept_se,
        "slope": (reader.slope - slope) / reader.slope_se,
        "difficulty": (target.difficulty - difficulty[target.target]) / target.difficulty_se,
    }
    return {f"{name}.{term}": abs(error) <= 1.96 for term, error in errors.items()}


def fit_world(name, function, readers):
    keys = tuple(f"{function}.{term}" for term in ("intercept", "slope", "difficulty"))
    return World(name, partial(observe_fit, function, readers), intervals=keys)


FITS = [
    fit_world("Rasch, 400 targets", "fit_rasch", Readers(n_targets=400, spread=1)),
    fit_world("Rasch, 30 clusters of 20", "fit_rasch", Readers(n_targets=600, cluster_size=20)),
    fit_world(
        "Rasch, an exam of 21 targets and 300 readers",
        "fit_rasch",
        Readers((300,), n_targets=21, slope=0.83, spread=2),
    ),
    fit_world("2PL, 400 targets", "fit_2pl", Readers((4, 4, 4), 400, slope=(0.7, 1.5, 2.5))),
    fit_world(
        "2PL, 30 clusters of 20",
        "fit_2pl",
        Readers((4, 4, 4), 600, slope=(0.7, 1.5, 2.5), cluster_size=20),
    ),
]

WORLDS = [*CAUSES, *EXCESS, *GROUPS, *COHERENCE, *MTP2, *FITS]
