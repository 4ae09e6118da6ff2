"""A benefit with its interval, and the decision that follows."""

from corrtom._core.results import Result
from corrtom._core.wording import estimate_text

MEANINGS = {
    "act": "Acting is clearly better than not acting.",
    "defer": "Acting is clearly worse than not acting.",
    "undecided": "These data do not show whether acting helps.",
}


class Decision(Result):
    """Benefit is 0 for the passive policy and 1 for the informed one."""

    estimate: float
    conf_low: float
    conf_high: float
    verdict: str
    confidence_level: float
    n_resamples: int

    def _facts(self) -> dict[str, str]:
        return {
            "verdict": self.verdict,
            "benefit": estimate_text(self),
            "": "0 is not acting, 1 is acting without error",
        }


def verdict_of(low: float, high: float) -> str:
    return "act" if low > 0 else "defer" if high < 0 else "undecided"


def margin_verdict(low: float, high: float, margin: float) -> str:
    """From the limits of an advantage. To be worse is to be behind by more than the margin."""
    if low > -margin:
        return "better" if low > 0 else "no worse"
    return "worse" if high < -margin else "undecided"
