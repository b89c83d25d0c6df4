"""A match's options, and its players: one for each run, setting, seed and checkpoint."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import PlayingOptions
from jaxmarl_port.api.runs import open_run
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import is_greedy
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.keep import Choice, read_choice, split_words
from jaxmarl_port.options.option import option
from jaxmarl_port.storage.checkpoint import updates_in
from jaxmarl_port.storage.identity import ROLES
from jaxmarl_port.storage.kept import load_chosen
from jaxmarl_port.storage.migrations import former_array_names
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.tasks.changes import playing_with
from jaxmarl_port.tasks.options import TaskOptions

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
    seats: int | None = option(
        None, "how many agents a row's policy plays; by default half, rounded down", minimum=1
    )
    kind: str | None = option(
        None, "of the table; by default competitive if the sides' returns cancel", choices=_KINDS
    )


class Player(NamedTuple):
    run: str  # its folder, as typed
    setting: str | None
    seed: int
    checkpoint: Choice
    update: int
    config: Config
    params: Any

    def as_json(self) -> dict[str, Any]:
        config = self.config
        return {k: v for k, v in self._asdict().items() if k not in ("config", "params")} | {
            "greedy": is_greedy(config.method, getattr(config, "greedy", None)),
            "env_steps": self.update * config.steps_per_update,
            "steps_per_update": config.steps_per_update,
        }


def open_players(folders: Sequence[str], options: MatchOptions) -> list[Player]:
    paths = [Path(folder).expanduser().resolve() for folder in folders]
    if len(set(paths)) < len(paths):
        raise InputError("A run is named twice. Name each once; its seeds meet each other anyway.")
    players = []
    for folder in folders:
        for player in _players_of(folder, options):
            players.append(player)
            if len(players) > MAX_PLAYERS:
                raise InputError(
                    f"A match has at most {MAX_PLAYERS} players. Name fewer runs, or narrow them "
                    "with --seed, --setting or --checkpoint."
                )
    if not players:
        raise InputError("Every seed of these runs turned NaN. Name other runs.")
    return players


def name_players(players: Sequence[Player]) -> list[str]:
    """By whatever tells them apart."""
    parts = [
        (
            printable(player.run),
            player.setting or "",
            f"seed {player.seed}",
            f"update {player.update}" if player.checkpoint != "best" else "best",
        )
        for player in players
    ]
    varies = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    # Runs differ in their last updates, which tells nobody apart.
    varies[3] = len({player.checkpoint for player in players}) > 1
    varies[0] |= not any(varies)
    return [
        ", ".join(x for x, shown in zip(own, varies, strict=True) if shown and x) for own in parts
    ]


def _players_of(folder: str, options: MatchOptions) -> Iterator[Player]:
    typed = {role: getattr(options, role) for role in ROLES}
    last = open_run(folder, "last", None, **typed)
    # Two greedy players of a board game would repeat one game.
    takes_turns = isinstance(last.config, TaskOptions) and last.config.task.spec.takes_turns
    greedy = False if takes_turns and options.greedy is None else options.greedy
    last = playing_with(last, greedy, options.env_options)
    sweep = last.config.sweep
    labels: Sequence[str | None] = sweep.labels if sweep else [None]
    wanted = range(len(labels)) if options.setting is None else [last.find_setting(options.setting)]
    for choice in _choices(last, options.checkpoint):
        _require_one_code(last, choice)
        checkpoint = load_chosen(last.folder, choice).renamed(former_array_names(last.config))
        for index in wanted:
            run = replace(last, checkpoint=checkpoint).setting_at(index)
            for seed in run.seeds if options.seed is None else [options.seed]:
                if options.seed is None and run.seeds.index(seed) in run.failed:
                    logger.warning("Seed %d of %s turned NaN, and is left out.", seed, folder)
                    continue
                params = run.params(seed)
                update = int(run.checkpoint.arrays["update"][run.seeds.index(seed)])
                yield Player(folder, labels[index], seed, choice, update, run.config, params)


def _require_one_code(last: StoredRun, update: Choice) -> None:
    identity = last.folder.read_identity()
    if differences := identity.differences(identity.at(update)):
        raise InputError(
            f"In {last.folder.path}, {differences[0]} since update {update}. "
            "Name only later checkpoints."
        )


def _choices(last: StoredRun, text: str) -> list[Choice]:
    choices: list[Choice] = []
    for word in text.split(","):
        everything = [*updates_in(last.folder.kept), last.checkpoint.update]
        choices += everything if word == "all" else [read_choice(word)]
    if "last" in choices:
        choices = ["last" if choice == last.checkpoint.update else choice for choice in choices]
    return list(dict.fromkeys(choices))
