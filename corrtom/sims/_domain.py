"""What the bundled simulators share: labels, chance fixed by the episode, and modules' output."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from corrtom._certify.simulator import episode_numbers
from corrtom._core.compiling import compiled
from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray, FloatArray, IntArray
from corrtom._core.wording import listing, quoted
from corrtom._tables.labels import answer_label, encode
from corrtom._tables.long import as_errors
from corrtom._tables.table import ErrorTable

NO_BELIEF = -1


@dataclass(frozen=True, eq=False)
class ModuleOutput:
    """A module's beliefs on some episodes, in the three shapes that analyses take.

    Give it whole to `certify` or to `replay_gate(paired=True)`, which then play its answers.
    """

    # Episodes by beliefs, for `deploy`; NaN where the module gave no answer.
    answers: pd.DataFrame
    # Targets are episodes and readers are beliefs, for `gate`.
    errors: ErrorTable
    # Targets are teammates, readers are their observers and clusters are episodes, for `n_eff`.
    teammates: ErrorTable

    def __repr__(self) -> str:
        return f"A module's answers.\n  errors: {self.errors}\n  teammates: {self.teammates}"


class Domain:
    """A subclass gives the true and the wrong labels as codes, and scores beliefs given as codes."""

    beliefs: ClassVar[tuple[str, ...]]
    # The teammate that each belief is about, and who holds it.
    blocks: ClassVar[tuple[int, ...]]
    observers: ClassVar[tuple[int, ...]]
    labels: ClassVar[tuple[Any, ...]]

    def play(self, episodes: IntArray, wrong: BoolArray) -> FloatArray:
        """Each episode's score when acting, with the beliefs in its row of `wrong` mistaken."""
        numbers = episode_list(episodes)
        return self._scores(numbers, self._believed(numbers, wrong))

    def passive(self, episodes: IntArray) -> FloatArray:
        """Each episode's score without acting on any belief."""
        numbers = episode_list(episodes)
        return self._scores(numbers, np.full((len(numbers), len(self.beliefs)), NO_BELIEF))

    def truth(self, episodes: Any) -> Any:
        """The true label of each belief: an array with a row per episode."""
        return np.array(self.labels)[self._true_codes(episode_list(episodes))]

    def deploy(self, episodes: Any, answers: Any) -> FloatArray:
        """Each episode's score when acting on these labels, deferring wherever one is missing.

        `answers` has a row per episode and a column per belief. A frame is matched by the beliefs'
        names and, if its index is called "episode", by that.
        """
        numbers = episode_list(episodes)
        return self._scores(numbers, self._codes(numbers, answers))

    def scored(self, episodes: Any, answers: Any) -> ModuleOutput:
        """Any module's labels, as `deploy` takes them, scored against the truth."""
        numbers = episode_numbers(episodes)
        return self._output(numbers, self._codes(numbers, answers))

    @property
    def _guesses_values(self) -> bool:
        """Among several wrong labels, "uniform" is only a default."""
        return getattr(self, "error_kind", None) == "uniform"

    def _play_as(self, answers: pd.DataFrame, episodes: IntArray, wrong: BoolArray) -> FloatArray:
        """`play`, with a module's own wrong label wherever it gave one."""
        own, believed = self._codes(episodes, answers), self._believed(episodes, wrong)
        is_own = wrong & (own != self._true_codes(episodes))
        return self._scores(episodes, np.where(is_own, own, believed))

    def _true_codes(self, episodes: IntArray) -> IntArray:
        raise NotImplementedError

    def _wrong_codes(self, episodes: IntArray, truth: IntArray) -> IntArray:
        raise NotImplementedError

    def _scores(self, episodes: IntArray, codes: IntArray) -> FloatArray:
        raise NotImplementedError

    def _believed(self, episodes: IntArray, wrong: Any) -> IntArray:
        flags, truth = np.asarray(wrong), self._true_codes(episodes)
        if flags.shape != truth.shape or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
            raise InputError(
                f"wrong must be true or false, in shape {truth.shape}; got {flags.shape}."
            )
        return np.where(flags, self._wrong_codes(episodes, truth), truth)

    def _codes(self, episodes: IntArray, answers: Any) -> IntArray:
        if isinstance(answers, pd.DataFrame):
            if absent := [name for name in self.beliefs if name not in answers]:
                raise InputError(f"answers has no column for {listing(absent)}.")
            if answers.index.name == "episode":
                if (unanswered := episodes[~np.isin(episodes, answers.index)]).size:
                    raise InputError(f"answers has no row for episode {unanswered[0]}.")
                answers = answers.loc[episodes]
            answers = answers[list(self.beliefs)]
        cells, shape = np.array(answers, dtype=object), (len(episodes), len(self.beliefs))
        if cells.shape != shape:
            raise InputError(
                f"answers must have shape {shape}, episodes by beliefs; got {cells.shape}."
            )
        coded = encode(pd.Series(cells.ravel(), name="answers"), answer_label)
        known = pd.Index(self.labels, dtype=object).get_indexer(coded.labels)
        if (known < 0).any():
            raise InputError(
                f"answers holds {quoted(coded.labels[known < 0][0])}, and the labels are "
                f"{listing(self.labels, 12)}. Use None to defer."
            )
        return np.append(known, NO_BELIEF)[coded.codes].reshape(shape)

    def _output(self, episodes: IntArray, codes: IntArray) -> ModuleOutput:
        answers, count = np.array([*self.labels, None], dtype=object)[codes], len(episodes)
        rows = pd.DataFrame(
            {
                "episode": np.repeat(episodes, len(self.beliefs)),
                "belief": np.tile(self.beliefs, count),
                "teammate": np.tile(self.blocks, count),
                "observer": np.tile(self.observers, count),
                "answer": answers.ravel(),
                "truth": self.truth(episodes).ravel(),
            }
        )
        # The truth belongs to a belief, not to an episode, so the first table keeps only the error.
        error = rows.answer.ne(rows.truth).where(rows.answer.notna())
        by_belief = pd.DataFrame({"target": rows.episode, "reader": rows.belief, "error": error})
        return ModuleOutput(
            pd.DataFrame(answers, pd.Index(episodes, name="episode"), list(self.beliefs)),
            as_errors(by_belief),
            as_errors(rows, target=["episode", "teammate"], reader="observer", cluster="episode"),
        )


def episode_list(episodes: Any) -> IntArray:
    """Like `episode_numbers`, but an episode may be played more than once."""
    numbers = np.asarray(episodes)
    is_list = numbers.ndim == 1 and numbers.dtype.kind in "iu"
    return numbers.astype(np.int64) if is_list else episode_numbers(episodes)


def seeds(episodes: IntArray, purpose: int, count: int) -> Any:
    """Random 64-bit words, `count` for each episode, that depend on its number and the purpose."""
    words = np.empty((len(episodes), count), np.uint64)
    places = np.arange(count, dtype=np.uint64) + np.uint64(purpose << 32)
    _fill(words, episodes.astype(np.uint64), places)
    return words


def uniforms(episodes: IntArray, purpose: int, count: int) -> FloatArray:
    return (seeds(episodes, purpose, count) >> 11) * 2.0**-53


@compiled()
def _fill(words: Any, episodes: Any, places: Any) -> None:
    # A loop, as temporary arrays are dear in a Dask worker, which returns freed memory at once.
    for row in range(len(episodes)):
        own = _mixed(episodes[row])
        for column in range(len(places)):
            words[row, column] = _mixed(own ^ _mixed(places[column]) >> np.uint64(1))


@compiled()
def _mixed(word: Any) -> Any:
    """SplitMix64's output function."""
    word = word + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)
