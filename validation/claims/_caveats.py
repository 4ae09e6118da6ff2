"""The rates known to miss their bounds, and the worlds on which constants were calibrated.

The tests and the pages both read these lists. Whoever changes a constant after seeing a world's rate
adds that world here, and writes a new one to report on the constant.
"""

from typing import NamedTuple


class Miss(NamedTuple):
    subject: str
    world: str
    key: str
    reason: str


class Constant(NamedTuple):
    name: str
    # The claims and intervals that it bears on.
    keys: tuple[str, ...]
    # The worlds that were in view when it was chosen.
    worlds: tuple[str, ...]


KNOWN_MISSES = [
    *(
        Miss(
            "scores",
            "scores: very skewed, 100 labels of 300",
            key,
            "a few huge lognormal values hold most of the mean square. A sample that lacks them "
            "gives an interval that is too low.",
        )
        for key in ("accuracy.rmse", "kish_n_eff.error_floor", "agreement.distance")
    ),
    Miss(
        "score_votes",
        "scores: skewed to a ceiling, 30 labels",
        "fit_vote.reader(score)",
        "the rival's line rests on the few truths below the ceiling, and its own interval does not "
        "allow for refitting that line. The interval of its gap from the fitted score does cover.",
    ),
    Miss(
        "panels",
        "panel: one of 40 leads, on 150 targets",
        "select_team.best_single",
        "all the targets find the leader more often than half of them do. So the held-out gap "
        "flatters the team against the named reader, by two points, and the misses are on that side.",
    ),
    Miss(
        "dependence",
        "groups that differ in slope and accuracy, lumpy difficulty",
        "group_test",
        "the interval holds fixed a 2PL fit that takes difficulty to be normal. Here that makes the "
        "ratio about 2% low, which is more than the interval's reach.",
    ),
]

_PANELS = (
    "panel: ten equal readers, whose vote saves 6.5 points",
    "panel: one reader far ahead",
    "panel: one of 15 is as good as any trio",
    "panel: three of 20 lead",
    "panel: near-copies, one a little better",
    "panel: one of 40 leads, on 150 targets",
    "panel: ten readers at chance",
    "panel: digits, 600 targets",
    "panel: eight labels, most readers wrong",
    "panel: 30 clusters that suit different readers",
    "panel: four models' samples",
    "panel: two members kept",
)
_FRONTIERS = (
    "frontier: equal readers gain from a cascade",
    "frontier: a dear reader is seldom needed",
    "frontier: a cheap near-copy, 0.3 points worse",
    "frontier: a cheap near-copy, 1.1 points worse",
    "frontier: readers at chance",
    "frontier: the dear reader leads a little",
    "frontier: price buys accuracy, in 40 clusters",
)
_VOTES = (
    "votes: 1,500 labels, so that the search nears the cap of 8%",
    "votes: digits, 600 labels, cap 1.5%",
    "votes: three equal readers, 400 labels, cap 6%",
    "votes: one expert among poor readers, 200 labels, cap 5%",
    "votes: seven like readers, 50 labels, cap 15%",
    "votes: 50 clusters of 10 that err together, cap 15%",
    "votes: 80 clusters of 10, 4% of them all wrong, cap 3.9%",
    "votes: labels where readers disagree, cap 8%",
    "votes: labels where the vote flags a rare class, cap 5%",
    "votes: a sparse crowd and five labels, 300 labels, cap 10%",
    "votes: good readers outvoted by a bloc, 400 labels, cap 10%",
)
_BLIND_SPOTS = (
    "three models, lumpy difficulty",
    "three models, rare errors, 30 clusters of 20",
    "a plain blind spot in one of three models",
    "the innocent, beside a blind spot in one of three models",
    "the innocent, beside blind spots in two of three models",
    "a steep innocent model, beside one with a blind spot",
    "no blind spot, but 3% of labels wrong and models of unequal accuracy",
    "a trifling blind spot in a weak model, 2,000 targets",
    "the other pairs, beside four of 12 readers with a blind spot",
)

CALIBRATED = [
    Constant(
        "Scores: the size of the unseen miss",
        (
            "accuracy.bias",
            "accuracy.rmse",
            "accuracy(rmse)",
            "kish_n_eff(scores)",
            "kish_n_eff.error_floor",
            "agreement.distance",
        ),
        (
            "scores: ratings, 30 labels of 200",
            "scores: a ceiling, 30 labels of 200",
            "scores: a ceiling, 150 labels of 400",
            "scores: skewed, 60 labels of 200",
            "scores: rare blunders, 100 labels of 300",
            "scores: ratings in 25 clusters of 8",
            "scores: ratings, labelled most where low",
            "scores: 3 of 30 raters on each of 300 targets",
            "scores: chances of a rare verdict, 100 labels of 400",
        ),
    ),
    Constant(
        "A fitted score: the allowance for refitting, derived after these worlds showed the need",
        tuple(
            f"fit_vote{term}(score)"
            for term in ("", ".plain_difference", ".reader_difference", ".constant_difference")
        ),
        (
            "scores: six like readers with offsets, 200 labels",
            "scores: skewed to a ceiling, 30 labels",
            "scores: skewed to a ceiling, 150 labels",
            "scores: skewed, and unrelated to the truth, 60 labels",
            "scores: the plain mean is best, heavy tails, 100 labels",
            "scores: one reader is enough, 100 labels",
            "scores: a sparse crowd, 30 clusters of 8",
            "scores: skewed, labelled mostly where low",
        ),
    ),
    Constant(
        "`select_team` and `frontier`: a third of the variance between halvings, half of the "
        "optimism, and the way of listing rows",
        (
            "select_team",
            "select_team.best_single",
            "select_team.single_alone",
            "select_team.most_accurate",
            "select_team.kept_alone",
            "select_team.team",
            "select_team.single",
            "frontier",
            "frontier.any_row",
            "frontier.last_row",
            "frontier.better",
            "frontier.cheaper",
        ),
        (*_PANELS, *_FRONTIERS),
    ),
    Constant(
        "`fit_vote`: the model's priors, and the 2 in the allowance for refitting",
        (
            "fit_vote",
            "fit_vote.plain_difference",
            "fit_vote.reader_difference",
            "fit_vote.cap",
            "fit_vote.beats_plain",
            "fit_vote.beats_reader",
            "fit_vote.beats_both",
        ),
        _VOTES,
    ),
    Constant(
        "Sampled readers: one degree of freedom fewer for the ratio",
        ("joint_failure.ratio(readers=sampled)",),
        (
            "8 readers from a varied population, 2,000 targets",
            "a crowd of 20 from a varied population, 75% missing",
        ),
    ),
    Constant(
        "Item response: a fifth of the degrees of freedom for slopes",
        ("fit_rasch.slope", "fit_2pl.slope"),
        ("Rasch, 30 clusters of 20", "2PL, 30 clusters of 20"),
    ),
    Constant(
        "Blind spots: the p-value of 0.2 that clears a model, and the fifth of its excess that must "
        "lie on easier targets",
        ("excess_test.own", "report.blind_spot"),
        _BLIND_SPOTS,
    ),
]

CALIBRATED_ELSEWHERE = """Five more were chosen in other studies, whose pages say on what: the least margin
of a reader's accuracy and of prevalence with [few labels](few_labels.md), the margins of the
[plan for labels](no_truth.md), the margin of the [advice](advice.md), the flattening of a
[leaderboard's](leaderboard.md) line near the ends of the scale, and the smoothing of an
[extrapolated estimate](extrapolation.md). That last estimate's error is reported only on tables and laws
like those that chose it."""


def calibrates(world, key):
    return any(world in constant.worlds and key in constant.keys for constant in CALIBRATED)
