"""How large a table may be."""

from corrtom._core.exceptions import InputError

MAX_ANSWERS = 200_000_000
MAX_FILE_BYTES = 8_000_000_000


def check_size(n_answers: int) -> None:
    if n_answers > MAX_ANSWERS:
        raise InputError(
            f"The data hold at least {n_answers:,} answers or cells, and the limit is "
            f"{MAX_ANSWERS:,}. Use a sample of the targets, or count each target's errors and use "
            "from_counts."
        )


def check_bytes(n_bytes: int, name: str) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"{name} holds at least {n_bytes:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Keep "
            "only the columns needed, or save it as Parquet."
        )
