"""A simulation written to a folder, which resumes if it is interrupted."""

import json
import shlex
import shutil
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Memory

from corrtom._certify.replays import inject
from corrtom._core.exceptions import InputError
from corrtom._core.results import Result
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import facts_text, percent
from corrtom.sims._domain import Domain
from corrtom.sims.assignment._game import Assignment
from corrtom.sims.foraging._game import Foraging
from corrtom.sims.hanabi._game import Hanabi

_DOMAINS: dict[str, Any] = {"hanabi": Hanabi, "assignment": Assignment, "foraging": Foraging}


class Simulation(Result):
    _glance = "errors replays accuracy n_episodes"

    errors: str
    replays: str
    accuracy: float
    n_episodes: int

    def _text(self) -> list[str]:
        facts = {
            "errors": f"{self.errors} (accuracy {percent(self.accuracy)})",
            "replays": self.replays,
        }
        command = shlex.join(["corrtom", "gate", self.errors, self.replays])
        return [f"Simulated {self.n_episodes:,} episodes", facts_text(facts), f"Next: {command}"]


@dataclass(frozen=True)
class _Checkpointed:
    """A simulator that keeps each finished chunk of plays on disk."""

    simulator: Domain
    folder: Path
    # The module's, if its own wrong labels are to be played.
    answers: pd.DataFrame | None

    @property
    def beliefs(self) -> tuple[str, ...]:
        return self.simulator.beliefs

    @property
    def blocks(self) -> tuple[int, ...]:
        return self.simulator.blocks

    def play(self, episodes: IntArray, wrong: BoolArray) -> FloatArray:
        kept = Memory(self.folder, verbose=0).cache(_played, ignore=["simulator"])
        key = repr(self.simulator), version("corrtom")
        return kept(self.simulator, key, self.answers, episodes, wrong)

    def passive(self, episodes: IntArray) -> FloatArray:
        return self.simulator.passive(episodes)


def _played(
    simulator: Domain, key: Any, answers: Any, episodes: IntArray, wrong: BoolArray
) -> FloatArray:
    if answers is None:
        return simulator.play(episodes, wrong)
    return simulator._play_as(answers, episodes, wrong)


def _own_plays(resumable: _Checkpointed, answers: pd.DataFrame) -> pd.DataFrame:
    """Each episode with the module's own errors, against which the gate checks itself."""
    wrong = answers != resumable.simulator.truth(answers.index)
    scores = resumable.play(answers.index.to_numpy(), wrong.to_numpy())
    rows = wrong.astype(int).assign(role="extra", score=scores)
    return rows[wrong.any(axis=1)].reset_index()


def simulate(
    domain: str,
    settings: dict[str, Any],
    module: dict[str, Any],
    design: dict[str, Any],
    out: str,
    n_jobs: int | None,
) -> Simulation:
    """`settings` go to the simulator, `module` to its module and `design` to `inject`."""
    is_own_kind = domain != "hanabi" and "error_kind" not in settings
    # Foraging's module only ever under-estimates.
    usual = {"error_kind": "under"} if domain == "foraging" else {}
    folder, simulator = Path(out).expanduser(), _DOMAINS[domain](**usual | settings)
    files = {name: folder / f"{name}.csv" for name in ("errors", "replays")}
    record, described = folder / "settings.json", json.dumps([repr(simulator), module, design])
    try:
        is_same_run = record.is_file() and record.read_bytes() == described.encode()
        if not is_same_run and any(file.exists() for file in (*files.values(), record)):
            raise InputError(f"{folder} holds another run. Choose another --out, or remove it.")
        output = simulator.module(design["episodes"], **module)
        if domain == "assignment" and is_own_kind:
            # Where it was right, a wrong label is drawn as it would err, measured on more episodes.
            confusion = simulator.confusion(1000, simulator.module(1000, **module).answers)
            simulator = replace(simulator, error_kind=confusion)
        checkpoints = folder / ".checkpoints"
        answers = output.answers if is_own_kind else None
        resumable = _Checkpointed(simulator, checkpoints, answers)
        replays = inject(resumable, **design, n_jobs=n_jobs)
        plays = pd.concat([replays.to_frame(), _own_plays(resumable, output.answers)])
        errors = output.errors.to_frame()
        record.write_bytes(described.encode())
        for file, frame in zip(files.values(), (errors, plays), strict=True):
            frame.to_csv(checkpoints / file.name, index=False)
            (checkpoints / file.name).replace(file)
        shutil.rmtree(checkpoints)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return Simulation(
        errors=str(files["errors"]),
        replays=str(files["replays"]),
        accuracy=float(1 - errors.error.mean()),
        n_episodes=replays.n_episodes,
    )
