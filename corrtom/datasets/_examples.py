"""The small tables that ship with the package."""

from pathlib import Path
from typing import Any

from corrtom._core import checks
from corrtom._files.read import read_errors

EXAMPLES = ("digits", "hanabi")
REPLAY_EXAMPLES = ("hanabi-replays",)


def load_example(name: str) -> Any:
    """A bundled error table, or bundled replays.

    Parameters
    ----------
    name
        "digits" holds out-of-fold answers of five scikit-learn model families, four seeds each, on
        1,797 handwritten digits (Alpaydin and Kaynak 1998, CC BY 4.0). "hanabi" holds the errors of
        Hanabi's Bayesian module on 250 games, and "hanabi-replays" the replays that `gate` needs
        for it.

    Returns
    -------
    An `ErrorTable`, or `Replays` for "hanabi-replays".

    Examples
    --------
    >>> import corrtom as ct
    >>> ct.datasets.load_example("digits")
    ErrorTable: 35,940 answers, 1,797 targets, 20 readers, 5 models
    """
    checks.one_of("name", name, (*EXAMPLES, *REPLAY_EXAMPLES))
    if name == "hanabi":
        return read_errors(example_path("hanabi.csv"), values="error", target="episode")
    if name == "hanabi-replays":
        from corrtom._certify.replays import read_replays

        return read_replays(example_path("hanabi-replays.csv.gz"))
    path = example_path(f"{name}.csv")
    with path.open(encoding="utf-8") as file:
        _target, _truth, *readers = file.readline().strip().split(",")
    models: dict[Any, str] = {reader: reader.rpartition("-")[0] for reader in readers}
    return read_errors(path, values="answer", models=models)


def example_path(file_name: str) -> Path:
    """A wheel carries the tables inside the package; a checkout keeps them beside it."""
    here = Path(__file__).parent
    packaged = here / "examples" / file_name
    return packaged if packaged.exists() else here.parents[1] / "datasets" / "examples" / file_name
