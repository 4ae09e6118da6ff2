"""Kinds of sentence: what is claimed, what is assumed, and what is said of a table."""

from collections.abc import Callable


class Assumption(str):
    """What a result takes for granted, where nothing speaks against it."""


class TableNote(str):
    """A note on the table itself, which every result from that table repeats."""


class Conclusion(str):
    """A sentence, with the key under which the claims study counts how often it is wrong."""

    key: str

    def __new__(cls, key: str, text: str) -> "Conclusion":
        sentence = super().__new__(cls, text)
        sentence.key = key
        return sentence

    def reworded(self, change: Callable[[str], str]) -> "Conclusion":
        return type(self)(self.key, change(self))

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.key, str(self)
