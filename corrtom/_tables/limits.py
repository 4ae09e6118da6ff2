"""How large a table may be."""

from corrtom._core.exceptions import InputError

MAX_ANSWERS = 200_000_000
MAX_FILE_BYTES = 8_000_000_000


def check_size(n_answers: int) -> None:
    if n_answers > MAX_ANSWERS:
        raise InputError(
            f"The data hold {n_answers:,} answers or cells, and the limit is {MAX_ANSWERS:,}. "
            "Use a sample of the targets, or count each target's errors and use from_counts."
        )
