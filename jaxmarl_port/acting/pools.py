"""The players that `--opponent` and `--partner` name, and the seats that a run gives them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.acting.actor import Actor
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.seats import (
    OPPONENT,
    OWN,
    PARTNER,
    Players,
    RandomPlay,
    Seats,
    list_lineups,
)
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.players import PAST, RANDOM, folders_among
from jaxmarl_port.options.seeds_of import SeedsOf
from jaxmarl_port.storage.identify import program_of, require_same_task
from jaxmarl_port.storage.players import StoredPlayers, require_room, stack_weights
from jaxmarl_port.storage.trust import given_code


def seats_in_training(config: ActingOptions, actor: Actor) -> Seats | None:
    """None in self-play, and against opponents that the game plays itself."""
    return _seat(config, actor, config.pools) if config.has_frozen_seats else None


def seats_in_evaluation(config: ActingOptions, actor: Actor) -> Seats | None:
    """A run's past moves on as it learns, so it measures nothing. Rivals are then random."""
    names = {k: tuple(x for x in config.named_as(k) if x != PAST) for k in (PARTNER, OPPONENT)}
    if config.task.spec.takes_opponent:
        names[OPPONENT] = ()
    elif config.spec.has_rivals:
        names[OPPONENT] = names[OPPONENT] or (RANDOM,)
    return _seat(config, actor, names)


def actor_of(config: ActingOptions) -> Actor:
    return config.make_algorithm(config.spec, Split()).actor


def _seat(config: ActingOptions, actor: Actor, names: dict[str, tuple[str, ...]]) -> Seats | None:
    names = {role: each for role, each in names.items() if each}
    if not names:
        return None
    spec = config.spec
    _require_seats(config, names)
    lineups = list_lineups(spec.sides, list(names), config.side)
    pools = {}
    for role, named in names.items():
        stored = config.built(_StoredPool(role, named, config.pool_checkpoint, config.task, config))
        players, one_sided = stored.loaded
        its_sides = {spec.sides[seat] for seat in np.nonzero(np.array(lineups) == role)[1]}
        for folder, side in one_sided.items():
            if its_sides - {side}:
                fix = side if role == PARTNER else int(not side)
                raise InputError(
                    f"The {role} {folder} has learnt only side {side}, and here it would play "
                    f"another. Add --side {fix}, or name another run."
                )
        pools[role] = list(players)
        if RANDOM in named:
            pools[role].append(Players(RandomPlay(spec.action_space), 1, (), greedy=False))
        if PAST in named:  # which comes last
            size = config.n_past_slots
            pools[role].append(Players(actor, size, None, greedy=False, sees_partners=False))
    return Seats(actor, spec.action_space, spec.sides, lineups, pools, keeps_rows=spec.on_host)


def _require_seats(config: ActingOptions, names: dict[str, tuple[str, ...]]) -> None:
    spec = config.spec
    for role, named in names.items():
        for name in set(named) - {RANDOM, PAST, *map(str, folders_among(named))}:
            raise InputError(
                f"{config.env} has no built-in {role} {name} for this pool. Give {flag(role)} "
                "random, past or a run's folder."
            )
    if OPPONENT in names and not spec.has_rivals:
        fix = "Use --partner, or give --sides." if spec.n_agents > 1 else "Leave it out."
        raise InputError(f"{config.env} has one side, so it has no use for --opponent. {fix}")
    if config.side is not None and config.side > max(spec.sides):
        raise InputError(f"--side must be at most {max(spec.sides)} here, not {config.side}.")
    if config.side and config.task.can_play_opponent:
        raise InputError(
            f"{config.env} is evaluated on side 0, which --side {config.side} would not learn. "
            "Give --side 0, or leave it out."
        )
    beside = list_lineups(spec.sides, [PARTNER, OPPONENT], config.side)
    if PARTNER in names and all(set(lineup) <= {OWN, OPPONENT} for lineup in beside):
        raise InputError(
            f"In {config.env} the policy's side has one agent, so there is no seat for --partner. "
            "Leave it out."
        )


@dataclass(frozen=True)
class _StoredPool:
    """Read once for a config and its copies."""

    role: str
    names: tuple[str, ...]
    checkpoint: str | None
    task: Any
    config: ActingOptions = field(compare=False)

    @cached_property
    def loaded(self) -> tuple[list[Players], dict[SeedsOf, int]]:
        """Its players, and the side of each run that has learnt only one."""
        with jax.ensure_compile_time_eval():  # they are kept, and the first to ask may be a trace
            runs = list(map(self._open, folders_among(self.names)))
            _require_each_once(runs, self.role)
            require_room(runs, self.role)
            alike: dict[Any, list[StoredPlayers]] = {}
            for run in runs:
                alike.setdefault((program_of(run.config), not run.config.partner), []).append(run)
            players = list(map(_as_one_batch, alike.values()))
        return players, {x.named: side for x in runs if (side := x.config.side) is not None}

    def _open(self, named: SeedsOf) -> StoredPlayers:
        run = StoredPlayers.open(named, self.checkpoint, self.role, given_code(self.config))
        if not isinstance(run.config, ActingOptions):
            raise InputError(
                f"The {self.role} {named} is a {run.config.method} run, and that method plays "
                "only in a loop of its own. Name a run of another method."
            )
        require_same_task(self.config, run.config, f"The {self.role} {named} is of another game")
        if run.config.side is not None and run.config.spec.sides != self.config.spec.sides:
            raise InputError(
                f"The {self.role} {named} has learnt only one of the sides {run.config.sides}, "
                "and this run's are others. Give those as --sides, or name another run."
            )
        return run


def _as_one_batch(runs: Sequence[StoredPlayers]) -> Players:
    """Of runs with one network."""
    config, size = runs[0].config, sum(run.size for run in runs)
    traits = config.greedy, not config.partner, str(runs[0].named)
    return Players(actor_of(config), size, stack_weights(runs), *traits)


def _require_each_once(runs: Sequence[StoredPlayers], role: str) -> None:
    counts = Counter((run.named.folder, seed) for run in runs for seed in run.seeds)
    for (folder, seed), count in counts.items():
        if count > 1:
            raise InputError(f"{flag(role)} names seed {seed} of {folder} twice. Name each once.")
