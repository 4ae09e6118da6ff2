"""The classes of corrtom's results, for annotations and `isinstance`. The functions make them."""

from corrtom._certify.ab_test import AbTest
from corrtom._certify.certify import Certification
from corrtom._certify.curves import BenefitCurve
from corrtom._certify.gate import Gate
from corrtom._certify.replay_gate import ReplayGate
from corrtom._certify.thresholds import BreakEven
from corrtom._core.results import Result
from corrtom._dependence.association import AssociationTest
from corrtom._dependence.coherence import Coherence
from corrtom._dependence.excess import ExcessTest
from corrtom._dependence.families import Families
from corrtom._dependence.groups import GroupTest
from corrtom._dependence.irt import ItemResponseFit
from corrtom._dependence.mtp2 import Mtp2Test
from corrtom._dependence.pairwise import Pairwise
from corrtom._display.report import Report
from corrtom._panels.belief_knee import BeliefKnee
from corrtom._panels.drift import DriftTest
from corrtom._panels.fitted_vote import FittedVote
from corrtom._panels.frontier import Frontier
from corrtom._panels.targets_needed import TargetsNeeded
from corrtom._panels.team_selection import TeamSelection
from corrtom._panels.team_value import TeamValue
from corrtom._readers.accuracy import Accuracy
from corrtom._readers.agreement import Agreement
from corrtom._readers.leaderboard import Leaderboard
from corrtom._readers.prevalence import Prevalence
from corrtom._teams.accuracy_curve import AccuracyCurve
from corrtom._teams.blind_spots import BlindSpots
from corrtom._teams.cluster_bootstrap import Bootstrap
from corrtom._teams.compare import Comparison
from corrtom._teams.kish import KishNEff
from corrtom._teams.n_eff import JointFailure, NEff
from corrtom._teams.pass_at_k import PassAtK
from corrtom._teams.redundancy_curve import RedundancyCurve
from corrtom._theory.bounds import BenefitBounds
from corrtom._theory.counts import CountBenefit, CountLaw
from corrtom._theory.modularity import Interaction, Modularity
from corrtom._theory.proposition3 import Prop3Check
from corrtom._theory.sparse_benefits import SparseBenefit
from corrtom._theory.sparse_laws import SparseLaw
from corrtom._theory.sweep import Thm2Sweep
from corrtom._theory.theorem1 import Cor1Check, Thm1Check
from corrtom._theory.theorem2 import Thm2Check, Witness
from corrtom.sims.assignment._factorial import KneeFactorial

__all__ = [
    "AbTest",
    "Accuracy",
    "AccuracyCurve",
    "Agreement",
    "AssociationTest",
    "BeliefKnee",
    "BenefitBounds",
    "BenefitCurve",
    "BlindSpots",
    "Bootstrap",
    "BreakEven",
    "Certification",
    "Coherence",
    "Comparison",
    "Cor1Check",
    "CountBenefit",
    "CountLaw",
    "DriftTest",
    "ExcessTest",
    "Families",
    "FittedVote",
    "Frontier",
    "Gate",
    "GroupTest",
    "Interaction",
    "ItemResponseFit",
    "JointFailure",
    "KishNEff",
    "KneeFactorial",
    "Leaderboard",
    "Modularity",
    "Mtp2Test",
    "NEff",
    "Pairwise",
    "PassAtK",
    "Prevalence",
    "Prop3Check",
    "RedundancyCurve",
    "ReplayGate",
    "Report",
    "Result",
    "SparseBenefit",
    "SparseLaw",
    "TargetsNeeded",
    "TeamSelection",
    "TeamValue",
    "Thm1Check",
    "Thm2Check",
    "Thm2Sweep",
    "Witness",
]
