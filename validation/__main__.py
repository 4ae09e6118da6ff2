"""`python -m validation` reruns every study, or those named, and then the scorecard.

With `--quick` it checks the claims and intervals on fresh seeds instead; add `--help` for more.
"""

import subprocess
import sys

from validation import quick
from validation.common import RESULTS

STUDIES = [
    "claims",
    "coverage",
    "size_and_power",
    "few_labels",
    "labelling",
    "advice",
    "leaderboard",
    "no_truth",
    "extrapolation",
    "votes",
    "score_votes",
    "drift",
    "panels",
    "certification",
    "gate_coverage",
    "hanabi",
    "hanabi_rules",
    "costs",
    "assignment_rules",
    "humans",
    "real_models",
    "loaders",
    "local_model",
    "limits",
    "speed_waiting",
    "speed_reading",
    "speed_redundancy",
    "speed_curve",
    "speed_votes",
    "speed_service",
    "speed_leaderboard",
    "speed_search",
    "speed_irt",
    "speed_thm2",
    "speed_simulators",
]


def main(names):
    if "--quick" in names:
        sys.exit(quick.main([word for word in names if word != "--quick"]))
    if {"-h", "--help"} & set(names):
        print(f"{__doc__}\nThe studies are: {', '.join(STUDIES)}.")
        return
    if unknown := set(names) - {*STUDIES, "scorecard"}:
        sys.exit(f"No study {min(unknown)}. They are: {', '.join(STUDIES)}.")
    # A page made from a paid-for store is not overwritten with an empty one.
    lacking = [] if (RESULTS / "language_models.json").exists() else ["language_models"]
    studies = dict.fromkeys([*lacking, *(names or STUDIES)])
    runs = [name for name in studies if name != "scorecard"] + ["scorecard"]
    if failed := [
        name for name in runs if subprocess.call([sys.executable, "-m", f"validation.{name}"])
    ]:
        sys.exit(f"These did not finish, and keep their old pages: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
