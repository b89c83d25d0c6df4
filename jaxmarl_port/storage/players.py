"""A stored run as frozen players: one for each of some of its seeds and checkpoints."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from jaxmarl_envs.errors import InputError, located
from jaxmarl_envs.registry import imports_user_code
from jaxmarl_port.options.keep import Choice
from jaxmarl_port.options.options import as_json
from jaxmarl_port.options.seeds_of import SeedsOf
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.kept import list_choices
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.storage.trust import UntrustedError
from jaxmarl_port.xla.trees import count_bytes, take

logger = logging.getLogger(__name__)

MOST_POOL_BYTES = 10**9  # a compiled program holds them, and XLA takes none over 2 GB


@dataclass(frozen=True, eq=False)
class StoredPlayers:
    """Of a sweep, its first setting."""

    named: SeedsOf
    last: StoredRun
    choices: list[Choice]
    seeds: list[int]

    @classmethod
    def open(
        cls, named: SeedsOf, checkpoints: str | None, role: str, code: Mapping[str, Any]
    ) -> Self:
        """`code` is what the user has named, by role, for the run that is to meet these players.

        Runs from before there was a choice of `checkpoints` met the first seed alone.
        """
        with located(f"For the {role} {named}"):
            stored = RunFolder(named.folder).read_identity().options
            typed = {k: x for k, x in code.items() if x and as_json(x) == stored.get(k)}
            if not imports_user_code(str(typed.get("env"))):  # its name would accept any version
                typed.pop("env", None)
            try:
                last = StoredRun.open(named.folder, **typed)
            except UntrustedError as error:
                resume = f"jaxmarl-port resume {shlex.quote(str(named.folder))}"
                raise InputError(f"{error} to {resume} once, which remembers it.") from None
            seeds = named.among(last.seeds)[: None if checkpoints else 1]
            lost = [seed for seed in seeds if last.seeds.index(seed) in last.failed]
            if lost == seeds:
                raise InputError("Every seed turned NaN. Name another run.")
            for seed in lost:
                logger.warning("Seed %d of %s turned NaN, and is left out.", seed, named.folder)
            choices = list_choices(last.folder, checkpoints or "last", last.checkpoint.update)
        return cls(named, last, choices, [seed for seed in seeds if seed not in lost])

    @property
    def config(self) -> Any:
        return self.last.setting_at(0).config

    @property
    def size(self) -> int:
        return len(self.seeds) * len(self.choices)

    def weights(self) -> Iterator[Any]:
        """At each checkpoint, [seeds, ...] in NumPy."""
        rows = np.array([self.last.seeds.index(seed) for seed in self.seeds])
        for choice in self.choices:
            with located(f"For {self.named}"):
                run = self.last if choice == "last" else self.last.at(choice)
                yield take(run.all_params(), rows)


def stack_weights(runs: Sequence[StoredPlayers]) -> Any:
    """Of runs with one network, [players, ...]."""
    parts = [part for run in runs for part in run.weights()]
    return jax.tree.map(lambda *each: np.concatenate(each), *parts)


def require_room(runs: Sequence[StoredPlayers], role: str) -> None:
    """From one checkpoint of each, before the others are read."""
    needed = sum(run.size * count_bytes(take(run.last.all_params(), 0)) for run in runs)
    if needed > MOST_POOL_BYTES:
        raise InputError(
            f"The pool of --{role} has {sum(run.size for run in runs):,} players with "
            f"{needed / 1e9:.1f} GB of weights, and the most is {MOST_POOL_BYTES / 1e9:g} GB. Name "
            "fewer runs, fewer seeds as in DIR:0-7, or fewer checkpoints with --pool-checkpoint."
        )
