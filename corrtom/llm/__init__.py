"""Language-model runs: from prompts to an error table, paying for nothing twice."""

from corrtom.llm._run import run
from corrtom.llm._tasks import answer_schema, assignment_prompts, hanabi_prompts, hinted
from corrtom.llm._teams import team

__all__ = ["answer_schema", "assignment_prompts", "hanabi_prompts", "hinted", "run", "team"]
