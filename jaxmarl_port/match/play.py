"""Plays every ordered pair of players on the same episodes."""

import itertools
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxmarl_port.core.config import Config
from jaxmarl_port.match.players import Player
from jaxmarl_port.options.options import describe
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.runner.backend import backend_of
from jaxmarl_port.runner.compilation import enable_compilation_cache, mending_cache
from jaxmarl_port.runner.seeds import Stream, stream_key
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.tasks.agents import part_agents


class Results(NamedTuple):
    """P players and E episodes. A row's player has the first seats."""

    returns: np.ndarray  # [P, P, 2, E] of the row's side and the column's, as means over agents
    scores: dict[str, np.ndarray]  # [P, P] each of the game's metrics, as a mean over episodes
    seats: tuple[int, int]  # the agents of each side
    is_competitive: bool | None


def play_all(players: Sequence[Player], n_episodes: int, seats: int | None) -> Results:
    # The weights of a group's players fit one compiled program.
    groups = grouped(range(len(players)), lambda index: _program_of(players[index].config))
    # Every refusal comes before any play.
    meetings = [
        (rows, columns, players[rows[0]].config.make_pairing(players[columns[0]].config, seats))
        for rows, columns in itertools.product(groups.values(), repeat=2)
    ]
    enable_compilation_cache()
    count, key = len(players), stream_key(0, Stream.MATCH)
    returns = np.empty((count, count, 2, n_episodes), np.float32)
    scores: dict[str, np.ndarray] = defaultdict(lambda: np.full((count, count), np.nan))
    with mending_cache(), tqdm(total=count**2, unit=" pairings", disable=None, leave=False) as bar:
        for rows, columns, pairing in meetings:
            with backend_of(pairing.evaluation).playing(pairing.evaluation, n_episodes) as play:
                for row, column in itertools.product(rows, columns):
                    pair = players[row].params, players[column].params
                    team, agents = part_agents(play(pair, key))
                    sides = np.split(np.stack([*agents.values()]), [pairing.seats])
                    returns[row, column] = [side.mean(axis=0) for side in sides]
                    for name, values in team.items():
                        scores[name][row, column] = values.mean()
                    bar.update()
    return Results(returns, dict(scores), (len(sides[0]), len(sides[1])), pairing.is_competitive)


def _program_of(config: Config) -> tuple[type, str]:
    known, common = describe(type(config)), describe(Config)
    options = config.as_json().items()
    own = {k: v for k, v in options if k not in common and not known[k].may_change_on_resume}
    # Two objects of one class have one name.
    return type(config), json.dumps([own, Identifier().code(config)])
