"""Which weights a run keeps besides its last, and how a command chooses among them."""

from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.options.option import Option

Choice = str | int  # "best", "last" or an update


class Keep(NamedTuple):
    best: bool = False
    every: int | None = None  # updates

    @classmethod
    def read(cls, given: Any) -> "Keep":
        """From "best", a count, "best,100" or a list of such."""
        words = [] if given is None else split_words(given)
        counts = {_read_update("keep", word, 1, "best") for word in words if word != "best"}
        if len(counts) > 1 or (given is not None and not words):
            raise InputError(f"--keep takes best, one count of updates, or both, not {given!r}.")
        return cls("best" in words, *counts)

    def __str__(self) -> str:
        return ",".join(["best"] * self.best + [str(self.every)] * bool(self.every))


def read_choice(given: Any, name: str = "checkpoint") -> Choice:
    word = ",".join(split_words(given))  # a repeated flag comes as a list, and is refused
    return word if word in ("best", "last") else _read_update(name, word, 0, "best, last")


def split_words(given: Any) -> list[str]:
    """Of a text with commas, or of a list of such."""
    parts = given if isinstance(given, list | tuple) else [given]
    return ",".join(map(str, parts)).lower().replace(",", " ").split()


def _read_update(name: str, word: str, minimum: int, others: str) -> int:
    option = Option(None, "", minimum=minimum, name=name, kind=int)
    try:
        return option.read(word)
    except InputError:
        wanted = f"{others} or a number of updates, from {minimum}"
        raise option.refusal(wanted, word) from None
