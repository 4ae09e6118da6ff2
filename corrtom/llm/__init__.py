"""Language-model runs: from prompts to an error table, paying for nothing twice."""

from corrtom.llm._experiment import answer_schema, assignment_prompts, hanabi_prompts, hinted, team
from corrtom.llm._run import run

__all__ = ["answer_schema", "assignment_prompts", "hanabi_prompts", "hinted", "run", "team"]
