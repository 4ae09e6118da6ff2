"""The paper's three domains, as simulators."""

from corrtom.sims._domain import ModuleOutput
from corrtom.sims.assignment._factorial import knee_factorial
from corrtom.sims.assignment._game import Assignment
from corrtom.sims.foraging._game import Foraging
from corrtom.sims.hanabi._game import Hanabi

__all__ = ["Assignment", "Foraging", "Hanabi", "ModuleOutput", "knee_factorial"]
