"""`DIR:0-7`: a run's folder, and those of its seeds that are to play."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from jaxmarl_envs.errors import InputError

_WITH_SEEDS = re.compile(r"(.+):([0-9]{1,10})(?:-([0-9]{1,10}))?", re.DOTALL)


class SeedsOf(NamedTuple):
    folder: Path
    seeds: range | None = None  # by default all

    @classmethod
    def read(cls, text: str) -> Self:
        """A folder that really has such a name is taken whole."""
        found = _WITH_SEEDS.fullmatch(text)
        if found is None or Path(text).expanduser().is_dir():
            return cls(Path(text).expanduser())
        first, last = int(found[2]), int(found[3] or found[2])
        if last < first:
            raise InputError(f"{text!r} names no seed. Put the lower seed first.")
        return cls(Path(found[1]).expanduser(), range(first, last + 1))

    def among(self, held: list[int]) -> list[int]:
        """`held` are the run's seeds, in order."""
        if self.seeds is None:
            return held
        if self.seeds[0] < held[0] or self.seeds[-1] > held[-1]:
            raise InputError(
                f"{self.folder} holds seeds {held[0]} to {held[-1]}, so {self} names others. "
                "Choose among them."
            )
        return list(self.seeds)

    def __str__(self) -> str:
        if self.seeds is None:
            return str(self.folder)
        return f"{self.folder}:{'-'.join(map(str, dict.fromkeys([self.seeds[0], self.seeds[-1]])))}"
