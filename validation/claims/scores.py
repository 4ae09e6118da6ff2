"""Tables of scores. True values are those of 120,000 targets, by plain formulas. Where every labelled
truth is the same, a correlation is undefined and claims nothing, which counts as covering."""

from functools import partial

import numpy as np

import corrtom as ct
from corrtom._core.results import meaning
from corrtom._display.faults import likely_faults
from corrtom._readers.agreement import leaning_text
from corrtom._readers.majority_truth import majority_truth_message
from validation.claims import World, _scores, covers, key_of
from validation.claims._scores import at_random, table_of, true_values, where_low

CLAIMS = {
    "report.reversed": "A reader's scores fall as the truth rises",
    "truth.repeats_mean": "The truth was made from the readers' scores",
}
OPTIONS = {"n_resamples": 399}
OF_TRUTH = ("accuracy.bias", "accuracy.rmse", "accuracy.correlation", "prevalence.mean")
OF_PANEL = ("kish_n_eff(scores)", "kish_n_eff.error_floor", "agreement.distance")


def within(source, name, truth):
    if name == "correlation" and np.isnan(source.correlation):
        return True
    return bool(getattr(source, f"{name}_low") <= truth <= getattr(source, f"{name}_high"))


def covered(table, true, rng):
    accuracy, worth, alpha = (
        function(table, rng=rng, **OPTIONS)
        for function in (ct.accuracy, ct.kish_n_eff, ct.agreement)
    )
    first = accuracy.readers.set_index("reader").loc["r0"]
    return {
        **{f"accuracy.{x}": within(first, x, true[x]) for x in ("bias", "rmse", "correlation")},
        f"accuracy({accuracy.term})": covers(accuracy, true[f"all {accuracy.term}"]),
        "prevalence.mean": within(ct.prevalence(table), "mean", true["mean"]),
        "kish_n_eff(scores)": covers(worth, true["worth"]),
        "kish_n_eff.error_floor": within(worth, "error_floor", true["floor"]),
        f"agreement({alpha.scale})": covers(alpha, true[alpha.scale]),
        "agreement.distance": within(alpha, "distance", true["distance"]),
    }


def world(name, draw, n_targets, n_labels, scale, *, size=1, pick=at_random, n_asked=None):
    def observe(rng):
        scores, truth = draw(rng, n_targets)
        if n_asked:
            scores[rng.random(scores.shape).argsort(axis=1) >= n_asked] = np.nan
        truth = np.where(pick(rng, scores, size, n_labels), truth, np.nan)
        return covered(table_of(scores, truth, size, scale), true_values(draw), rng)

    overall = "accuracy(correlation)" if draw is _scores.chances else "accuracy(rmse)"
    keys = (*OF_TRUTH, overall, *OF_PANEL, f"agreement({scale})")
    return World(f"scores: {name}", observe, intervals=keys)


def agreed(rng, draw, n_targets, scale, size=1):
    result = ct.agreement(table_of(*draw(rng, n_targets), size, scale), rng=rng, **OPTIONS)
    said = {key_of(meaning(result)), key_of(leaning_text(result))}
    return {key: key in said for key in AGREEMENT}


def warned(rng, draw, n_targets, size=1):
    table = table_of(*draw(rng, n_targets), size)
    said = set(map(key_of, [*likely_faults(table), majority_truth_message(table)]))
    return {key: key in said for key in CLAIMS}


def with_slips(rng, n_targets):
    """The truth is the mean of three readers, to one decimal; the fourth's scale is reversed."""
    scores, _ = _scores.skewed(rng, n_targets)
    return scores * [10, 10, 10, -10], (10 * scores[:, :3].mean(axis=1)).round(1)


def precise(rng, n_targets):
    """Thirty independent readers, whose mean is very near the truth."""
    truth = rng.lognormal(size=n_targets)
    return truth[:, None] + 0.05 * rng.normal(size=(n_targets, 30)), truth


AGREEMENT = ("agreement.above_chance", "agreement.below_chance", "agreement.leaning")
WORLDS = [
    world("ratings, 30 labels of 200", _scores.ratings, 200, 30, "ordinal"),
    world("a ceiling, 30 labels of 200", _scores.ceiling, 200, 30, "ordinal"),
    world("a ceiling, 150 labels of 400", _scores.ceiling, 400, 150, "interval"),
    world("skewed, 60 labels of 200", _scores.skewed, 200, 60, "interval"),
    world("rare blunders, 100 labels of 300", _scores.blunders, 300, 100, "interval"),
    world(
        "ratings in 25 clusters of 8", partial(_scores.ratings, size=8), 200, 200, "ordinal", size=8
    ),
    world(
        "ratings, labelled most where low", _scores.ratings, 800, 200, "interval", pick=where_low
    ),
    world("3 of 30 raters on each of 300 targets", _scores.crowd, 300, 300, "ordinal", n_asked=3),
    world("chances of a rare verdict, 100 labels of 400", _scores.chances, 400, 100, "interval"),
    world(
        "a rarer ceiling, 30 clusters of 4 in 100",
        partial(_scores.ceiling, rate=0.05, size=4),
        400,
        120,
        "interval",
        size=4,
    ),
    world(
        "very skewed, 100 labels of 300", partial(_scores.skewed, spread=0.9), 300, 100, "ordinal"
    ),
    world(
        "a ceiling, labelled most where low", _scores.ceiling, 600, 150, "ordinal", pick=where_low
    ),
    World(
        "scores: readers unrelated to a truth at a ceiling",
        partial(warned, draw=partial(_scores.unrelated, draw=_scores.ceiling), n_targets=60),
        false=tuple(CLAIMS),
    ),
    World(
        "scores: readers unrelated to a skewed truth, in 25 clusters",
        partial(
            warned,
            draw=partial(_scores.unrelated, draw=partial(_scores.skewed, size=6)),
            n_targets=150,
            size=6,
        ),
        false=tuple(CLAIMS),
    ),
    World(
        "scores: 30 precise readers on 50 targets",
        partial(warned, draw=precise, n_targets=50),
        false=tuple(CLAIMS),
    ),
    World(
        "scores: a truth made of three readers, and a fourth reversed",
        partial(warned, draw=with_slips, n_targets=60),
        true=tuple(CLAIMS),
    ),
    World(
        "scores: unrelated, at a ceiling",
        partial(
            agreed,
            draw=partial(_scores.unrelated, draw=_scores.ceiling),
            n_targets=80,
            scale="ordinal",
        ),
        false=AGREEMENT,
    ),
    World(
        "scores: unrelated and skewed, in 25 clusters",
        partial(
            agreed,
            draw=partial(_scores.unrelated, draw=partial(_scores.skewed, size=6)),
            n_targets=150,
            scale="interval",
            size=6,
        ),
        false=AGREEMENT,
    ),
    World(
        "scores: 100 ratings by readers with offsets",
        partial(agreed, draw=_scores.ratings, n_targets=100, scale="ordinal"),
        true=AGREEMENT[::2],
    ),
]
