"""Pictures of who fails with whom."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from corrtom._dependence.excess import ExcessTest, term_noun
from corrtom._dependence.families import Families, correlations
from corrtom._dependence.pairwise import Pairwise
from corrtom._display.pictures.marks import GREY, MOST_NAMES, VERMILION, line, name_ticks, title


def excess(result: ExcessTest, ax: Any, label: str | None) -> None:
    rows, meaning = result.terms, "Joint failures, over those expected"
    if term_noun(result) == "pair":
        _clustered_map(ax, rows.model, rows.model_b, rows.estimate, 1, meaning)
    else:
        rows = rows.sort_values("estimate")
        places = np.arange(len(rows))
        ax.hlines(places, rows.null_low, rows.null_high, color=GREY, alpha=0.35, linewidth=8)
        line(ax, [], [], "range of chance", color=GREY, alpha=0.35, linewidth=8)
        line(ax, rows.estimate, places, "observed", color=VERMILION, marker="o", linestyle="")
        name_ticks(ax.yaxis, rows.model)
        ax.set(xlabel=meaning, ylim=(-0.7, 1.2 * len(rows)))
    title(ax, label)


def pairs(result: Pairwise, ax: Any, label: str | None) -> None:
    rows = result.pairs
    _clustered_map(ax, rows.reader_a, rows.reader_b, rows.phi, 0, "Correlation of errors (phi)")
    title(ax, label)


def families(result: Families, ax: Any, label: str | None) -> None:
    """The readers in order of family, with lines between families; or, if too many, the families."""
    title(ax, label)
    if (known := correlations(result)) is None:
        rows = result.kappa
        _clustered_map(
            ax, rows.family_a, rows.family_b, rows.kappa, 0, "Agreement in errors (kappa)"
        )
        return
    family = pd.factorize(result.members.family, sort=True)[0]
    order = np.argsort(family, kind="stable")
    matrix = known.to_numpy(float)[np.ix_(order, order)]
    np.fill_diagonal(matrix, np.nan)
    _heat_map(ax, matrix, known.index[order], 0, "Correlation of errors")
    for edge in np.flatnonzero(np.diff(family[order])) + 0.5:
        ax.axhline(edge, color="black", linewidth=1)
        ax.axvline(edge, color="black", linewidth=1)


def _clustered_map(
    ax: Any, first: Any, second: Any, values: Any, neutral: float, meaning: str
) -> None:
    """Readers are ordered so that those who fail together are neighbours."""
    codes, names = pd.factorize(pd.concat([first, second]))
    a, b = np.split(codes, 2)
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[a, b] = matrix[b, a] = values
    order = np.arange(len(names))
    if len(names) > 2:
        likeness = np.nan_to_num(matrix - neutral)
        distances = scipy.spatial.distance.squareform(likeness.max() - likeness, checks=False)
        tree = scipy.cluster.hierarchy.linkage(
            distances, "average", optimal_ordering=len(names) <= 200
        )
        order = scipy.cluster.hierarchy.leaves_list(tree)
    _heat_map(ax, matrix[np.ix_(order, order)], names[order], neutral, meaning)


def _heat_map(ax: Any, matrix: Any, names: Any, neutral: float, meaning: str) -> None:
    reach = max(np.abs(np.nan_to_num(matrix - neutral)).max(), 0.25)
    ax.set_facecolor("#BBBBBB")
    image = ax.imshow(matrix, "RdBu_r", vmin=neutral - reach, vmax=neutral + reach, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=meaning, shrink=0.8)
    # Names on both axes would leave little room for the map.
    name_ticks(ax.yaxis, names, is_numbered=True)
    places = range(0, len(names), -(-len(names) // 10)) if len(names) <= MOST_NAMES else ()
    ax.set_xticks(places, [str(place + 1) for place in places], fontsize="small")
