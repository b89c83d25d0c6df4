"""A match's options, and its players: one for each run, setting, seed and checkpoint."""

import itertools
import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import PlayingOptions
from jaxmarl_port.api.runs import open_run
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import is_greedy
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.keep import Choice, split_words
from jaxmarl_port.options.option import option
from jaxmarl_port.options.players import folders_among
from jaxmarl_port.options.seeds_of import SeedsOf
from jaxmarl_port.report.marks import some
from jaxmarl_port.storage.identify import program_of
from jaxmarl_port.storage.identity import ROLES
from jaxmarl_port.storage.kept import list_choices
from jaxmarl_port.tasks.changes import playing_with
from jaxmarl_port.tasks.options import TaskOptions
from jaxmarl_port.tasks.sides import tidy_sides

logger = logging.getLogger(__name__)

MAX_PLAYERS = 64
_KINDS = ("cooperative", "competitive")


@dataclass(frozen=True, kw_only=True)
class MatchOptions(PlayingOptions):
    """Plays every pairing of the runs' seeds: cross-play, or wins with ratings."""

    episodes: int = option(256, "for each pairing and order of seats", minimum=2, maximum=10_000)
    checkpoint: str = option(
        "last",
        "whose weights play; several, such as 0,500,best, or all that --keep N has kept",
        reader=lambda given: ",".join(split_words(given)),
        metavar="best|last|all|UPDATE",
    )
    seed: int | None = option(None, "only this seed of each run plays", minimum=0)
    setting: str | None = option(None, "of a sweep, such as lr=1e-3,noise=2; by default all")
    sides: str | None = option(
        None,
        "a number for each agent, equal for partners; by default the runs' own",
        reader=tidy_sides,
        is_list=True,
        metavar="N,N,...",
    )
    seats: int | None = option(
        None,
        "how many agents a row's policy plays; by default each side in turn, or half of one team",
        minimum=1,
    )
    kind: str | None = option(
        None, "of the table; by default competitive if the game has rivals", choices=_KINDS
    )
    rate_by: str | None = option(
        None,
        "count each win alike, or by its margin; by default by margin where margins differ",
        choices=("wins", "margin"),
    )


class Player(NamedTuple):
    run: str  # its folder, as typed
    setting: str | None
    seed: int
    checkpoint: Choice
    update: int
    named: str  # `run`, with any seeds that were typed after it
    path: Path
    config: Config
    params: Any
    program: Hashable  # players that agree in it fit one compiled policy

    @property
    def origin(self) -> tuple[Path, int]:
        """A seed's checkpoints and settings all began with the same weights and random keys."""
        return self.path, self.seed

    @property
    def identity(self) -> Hashable:
        return self.origin, self.setting, self.checkpoint

    @property
    def side(self) -> int | None:
        """The only one that it has learnt, if it was trained with --side."""
        return self.config.side if isinstance(self.config, TaskOptions) else None

    def has_learnt(self, agents: np.ndarray) -> bool:
        """Whether it can play all these, [A] bool."""
        if not isinstance(self.config, TaskOptions) or self.side is None:
            return True
        return all(side == self.side for side in itertools.compress(self.config.spec.sides, agents))

    def trained_with(self, other: Self) -> bool:
        """Whether the `other`'s seed was in one of its pools, at any checkpoint."""
        return any(
            folder.resolve() == other.path and (seeds is None or other.seed in seeds)
            for names in self.config.pools.values()
            for folder, seeds in folders_among(names)
        )

    def as_json(self) -> dict[str, Any]:
        config, shown = self.config, ("run", "setting", "seed", "checkpoint", "update")
        return {name: getattr(self, name) for name in shown} | {
            "greedy": is_greedy(config.method, getattr(config, "greedy", None)),
            "env_steps": self.update * config.steps_per_update,
            "steps_per_update": config.steps_per_update,
        }


def open_players(folders: Sequence[str], options: MatchOptions) -> list[Player]:
    """The rows of a match, or its columns."""
    players: dict[Hashable, Player] = {}
    for player in (player for folder in folders for player in _players_of(folder, options)):
        if player.identity in players:
            raise InputError(
                f"Seed {player.seed} of {printable(player.run)} is named twice. Name it once, or "
                "once on each side of --against."
            )
        players[player.identity] = player
        if len(players) > MAX_PLAYERS:
            raise InputError(
                f"A match has at most {MAX_PLAYERS} players, and as many after --against. Name "
                "fewer runs, or narrow them with DIR:0-7, --seed, --setting or --checkpoint."
            )
    if not players:
        raise InputError(f"Every seed of {printable(some(folders))} turned NaN. Name other runs.")
    return list(players.values())


def without_seeds(named: str) -> str:
    """The folder, as it was typed."""
    return named if SeedsOf.read(named).seeds is None else named.rpartition(":")[0]


def name_players(players: Sequence[Player]) -> list[str]:
    """By whatever tells them apart."""
    runs, seeds = [printable(x.run) for x in players], [f"seed {x.seed}" for x in players]
    settings, checkpoints = _settings_and_checkpoints(players)
    parts = [_if_unlike(runs), settings, _if_unlike(seeds), checkpoints]
    return [", ".join(filter(None, own)) or run for run, *own in zip(runs, *parts, strict=True)]


def name_runs(players: Sequence[Player]) -> list[str]:
    """Players that differ only in their seeds get one name."""
    parts = [printable(x.named) for x in players], *_settings_and_checkpoints(players)
    return [", ".join(filter(None, own)) for own in zip(*parts, strict=True)]


def _settings_and_checkpoints(players: Sequence[Player]) -> tuple[list[str], list[str]]:
    # Runs differ in their last updates, which tells nobody apart.
    are_unlike = len({x.checkpoint for x in players}) > 1
    updates = ["best" if x.checkpoint == "best" else f"update {x.update}" for x in players]
    return _if_unlike([x.setting or "" for x in players]), [x * are_unlike for x in updates]


def _if_unlike(words: list[str]) -> list[str]:
    return words if len(set(words)) > 1 else [""] * len(words)


def _players_of(named: str, options: MatchOptions) -> Iterator[Player]:
    chosen, folder = SeedsOf.read(named), without_seeds(named)
    if chosen.seeds is not None and options.seed is not None:
        raise InputError(
            f"Both --seed and {printable(named)} choose seeds. Leave --seed out, and write "
            f"DIR:{options.seed} for a run of which only that seed is to play."
        )
    typed = {role: getattr(options, role) for role in ROLES}
    last = open_run(folder, "last", None, **typed)
    greedy = False if options.greedy is None and _is_board_game(last.config) else options.greedy
    last = playing_with(last, greedy, options.env_options)
    sweep = last.config.sweep
    labels: Sequence[str | None] = sweep.labels if sweep else [None]
    wanted = range(len(labels)) if options.setting is None else [last.find_setting(options.setting)]
    seeds = chosen.among(last.seeds) if options.seed is None else [options.seed]
    for choice in list_choices(last.folder, options.checkpoint, last.checkpoint.update):
        stored = last.at(choice)
        for index in wanted:
            run = stored.setting_at(index)
            # One that learnt beside frozen partners is not shown what its partners see.
            program = program_of(run.config), "partner" in run.config.pools
            for seed in seeds:
                if options.seed is None and run.seeds.index(seed) in run.failed:
                    logger.warning("Seed %d of %s turned NaN, and is left out.", seed, folder)
                    continue
                params = run.params(seed)
                update = int(run.checkpoint.arrays["update"][run.seeds.index(seed)])
                which = folder, labels[index], seed, choice, update
                yield Player(*which, named, chosen.folder.resolve(), run.config, params, program)


def _is_board_game(config: Config) -> bool:
    """In which two greedy rivals would repeat one game."""
    if not isinstance(config, TaskOptions):
        return False
    return config.task.spec.takes_turns and any(config.sides_for_meeting)
