"""Pictures of the benefit of acting."""

from typing import Any

from corrtom._certify.certify import Certification
from corrtom._certify.curves import BenefitCurve
from corrtom._certify.gate import Gate
from corrtom._display.pictures.marks import (
    BLUE,
    GREY,
    VERMILION,
    bars,
    line,
    series,
    title,
)
from corrtom._theory.theorem2 import Thm2Check

_MOST_TERMS = 14


def benefit(result: BenefitCurve, ax: Any, label: str | None) -> None:
    series(ax, result.curve.accuracy, result.curve, label)
    _benefit_axes(ax)


def theorem2(result: Thm2Check, ax: Any, label: str | None) -> None:
    rows = result.curve.sort_values("accuracy")
    ax.fill_between(rows.accuracy, rows.lower, rows.upper, color=GREY, alpha=0.12, linewidth=0)
    best, worst = "U(a): the best module", "L(a): the worst module"
    if not result.exact:
        best, worst = "the best module found", "the worst module found"
        for bound in rows.lower, rows.upper:
            line(ax, rows.accuracy, bound, "no module is outside", color=GREY, linewidth=0.8)
    line(ax, rows.accuracy, rows.inner_upper, best, color=BLUE)
    line(ax, rows.accuracy, rows.independent, "independent errors", color=GREY, linestyle="--")
    line(ax, rows.accuracy, rows.inner_lower, worst, color=VERMILION, linestyle="-.")
    if (witness := result.witness) is not None:
        benefits = [witness.harmful_benefit, witness.beneficial_benefit]
        line(
            ax,
            [witness.accuracy] * 2,
            benefits,
            "witness pair",
            color="black",
            marker="o",
            linestyle=":",
        )
    _benefit_axes(ax)
    title(ax, label or f"Modules with the same error rates up to order {result.order}")


def gate_terms(result: Gate, ax: Any, label: str | None) -> None:
    terms = result.terms[result.terms.order > 0]
    shown = terms.loc[terms.estimate.abs().nlargest(_MOST_TERMS).index].sort_values("estimate")
    bars(ax, shown.term, shown)
    ax.set_xlabel(f"Effect on the benefit ({len(shown)} of {len(terms)} terms)")
    title(ax, label or f"Terms up to order {result.order}; verdict: {result.verdict}")


def repairs(result: Certification, ax: Any, label: str | None) -> None:
    shown = result.repairs.head(_MOST_TERMS)
    bars(ax, shown.belief, shown)
    ax.set_xlabel("Benefit gained by repairing the belief")
    title(ax, label or f"Verdict: {result.verdict}")


def _benefit_axes(ax: Any) -> None:
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel="Accuracy of each belief", ylabel="Benefit (0 passive, 1 informed)")
