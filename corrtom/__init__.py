"""corrtom: statistics for readers, such as models or people, who fail on the same targets.

Most questions need one of eight functions.

How do I read my file?                         read_errors
What should I do with these readers?           report
How often is each one right?                   accuracy
What is a team of them worth?                  n_eff
How do I get the best answer from them?        fit_vote, and then decide
What is the true pass rate?                    prevalence
Which system or model is best?                 leaderboard

gate, certify and ab_test are for simulators and deployments: they ask whether a system should act
on a module, and need its scores over episodes. A table of answers needs none of them.

Every result prints, and goes into tidy, glance and to_json; most go into plot.
"""

import lazy_loader

__version__ = "0.1.0"

# The names are in __init__.pyi. Loading them on first use keeps the command line quick to start.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("datasets", "llm", "results", "sims")]
