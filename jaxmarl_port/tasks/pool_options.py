"""The options that put frozen players in some of a game's seats."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.option import POOLS, flag, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.options.players import PAST, Pool, listed, read_checkpoints, read_pool

_option = partial(option, group=POOLS)
_PAST_PLAYERS = 16


def pool_option(role: str, help: str, **more: Any) -> Any:
    return option(None, help, reader=partial(read_pool, role=role), metavar="NAME|DIR", **more)


def checkpoints_option(**more: Any) -> Any:
    return option(
        None,
        "which weights of each seed of those folders, such as 0,500,best; last unless given",
        reader=read_checkpoints,
        metavar="best|last|all|UPDATE",
        **more,
    )


@dataclass(frozen=True, kw_only=True)
class PoolOptions(Config):
    opponent: Pool | None = pool_option(
        "opponent",
        "who plays the other sides: random, past, one of Pong's names, a run's folder, or some of "
        "its seeds as DIR:0-7; repeat it for a pool",
        group=POOLS,
    )
    partner: Pool | None = pool_option(
        "partner", "likewise, who plays all seats but one of its own side", group=POOLS
    )
    side: int | None = _option(
        None, "against opponents, learn only this side; by default all", minimum=0
    )
    pool_checkpoint: str | None = checkpoints_option(group=POOLS, auto=True)
    pool_draw: str = _option(
        "uniform",
        "an episode's player: any alike, only the latest of the past, or the harder more often",
        choices=("uniform", "latest", "hard"),
    )
    pool_size: int | None = _option(
        None, f"past players to keep; {_PAST_PLAYERS} unless given", minimum=1, maximum=10**6
    )
    pool_every: int | None = _option(
        None, "updates between past players; by default they span --schedule-updates", minimum=1
    )

    @property
    def pools(self) -> dict[str, tuple[str, ...]]:
        return {role: names for role in ("partner", "opponent") if (names := self.named_as(role))}

    def named_as(self, role: str) -> tuple[str, ...]:
        return listed(getattr(self, role))

    @property
    def plays_its_past(self) -> bool:
        return any(PAST in names for names in self.pools.values())

    @property
    def needs_seats(self) -> bool:
        """A game that plays its opponents itself draws all alike, and knows no run's past."""
        return self.plays_its_past or self.pool_draw != "uniform" or self.side is not None

    @property
    def n_past_players(self) -> int:
        return self.pool_size or _PAST_PLAYERS

    @property
    def n_past_slots(self) -> int:
        """One more than its players, for the episodes that still play the oldest."""
        return self.n_past_players + 1

    @property
    def updates_between_players(self) -> int:
        if self.pool_every is not None:
            return self.pool_every
        return -(-self.horizon // self.n_past_players)

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.is_settled:
            return
        has_folders = bool(self.pool_folders)
        past = "--opponent past or --partner past"
        for name, is_of_use, needed in (
            ("side", self.opponent, "--opponent, to play the other sides"),
            ("pool_checkpoint", has_folders, "a run's folder as --opponent or --partner"),
            ("pool_size", self.plays_its_past, past),
            ("pool_every", self.plays_its_past, past),
        ):
            if getattr(self, name) is not None and not is_of_use:
                raise InputError(f"{flag(name)} needs {needed}. Add that, or leave it out.")
        if self.pool_draw == "latest" and not self.plays_its_past:
            raise InputError(f"--pool-draw latest needs {past}. Add that, or leave it out.")
        if self.pool_draw == "hard" and not self.pools:
            raise InputError("--pool-draw needs --opponent or --partner. Add one, or leave it out.")
        if self.side is not None and PAST in self.named_as("opponent"):
            raise InputError(
                "With --side, a run's past has not learnt the other sides. Leave out --side or "
                "--opponent past."
            )
        if has_folders and self.pool_checkpoint is None:
            rules.complete("its default", pool_checkpoint="last")
