"""Football on cuju, a batched rewrite of gfootball's engine. Only workers import this."""

from typing import TYPE_CHECKING

import cuju
import numpy as np

from jaxmarl_envs.host.football.mat_reward import View, cards_ahead, mat_reward
from jaxmarl_envs.host.football.pitch import draw_pitch, minimap_of
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from jaxmarl_envs.host.game import Placement, Report

if TYPE_CHECKING:
    from jaxmarl_envs.host.football.game import Football


class CujuFootball:
    """A seed starts the episode that it starts on gfootball.

    cuju steps all its games or none. So a game that sits steps out is saved, plays on unread, and
    is restored when it is next wanted.
    """

    def __init__(self, game: "Football", placement: Placement) -> None:
        self._game, self._scenario = game, SCENARIOS[game.scenario]
        n_games = len(placement.games)
        self._batch = cuju.BatchEnvironment(
            game.scenario,
            environment_count=n_games,
            device="cpu",
            left_agents=game.players,
            right_agents=game.right_players,
            representation="extracted" if game.observation == "minimap" else game.observation,
            rewards="scoring,checkpoints" if game.checkpoints else "scoring",
            auto_reset=False,
            raw=True,
            config={"threads": placement.threads},
        )
        self._state = {name: x.numpy() for name, x in self._batch.raw().items()}  # each [N, A, ...]
        self._saved: dict[int, bytes] = {}
        self._resets = np.zeros(n_games, np.int64)

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        self._restore(games)
        by_game, is_reset = np.zeros_like(self._resets), np.zeros(len(self._resets), bool)
        by_game[games], is_reset[games] = seeds, True
        while is_reset.any():
            obs = self._batch.reset(by_game, is_reset, reverse=by_game & 1)
            self._resets += is_reset
            # The sides of a match take turns to kick off, and the seed says whose turn it is.
            is_reset &= (self._resets + (by_game >> 1)) % 2 == 1
        return Report(obs.numpy()[games])

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        self._restore(games)
        for idle in set(range(len(self._resets))).difference(games.tolist(), self._saved):
            self._saved[idle] = self._batch.get_state(idle)
        by_game = np.zeros((len(self._resets), self._game.n_agents), np.int32)
        by_game[games] = action
        cards = list(map(cards_ahead, self._views(games))) if self._game.has_mat_reward else None
        obs, reward, done = (x.numpy()[games] for x in self._batch.step(by_game)[:3])
        if cards is not None:
            reward.flat = list(map(mat_reward, self._views(games), reward.ravel().tolist(), cards))
        steps_left, goals = self._state["steps_left"][games, 0], self._state["score"][games, 0]
        goals = goals if self._game.players else goals[:, ::-1]
        return self._scenario.report(obs, reward, done, steps_left, goals)

    def render(self, game: int) -> np.ndarray:
        self._restore(np.array([game]))
        return draw_pitch(minimap_of(self._view(game, agent=0)))

    def close(self) -> None:
        self._batch.close()

    def _restore(self, games: np.ndarray) -> None:
        for game in self._saved.keys() & games.tolist():
            self._batch.set_state(game, self._saved.pop(game))

    def _views(self, games: np.ndarray) -> list[View]:
        """By game, and then by agent."""
        return [self._view(game, agent) for game in games for agent in range(self._game.n_agents)]

    def _view(self, game: int, agent: int) -> View:
        """Without the padding that makes both teams the same size."""
        sizes = self._batch.left_players, self._batch.right_players
        ours, theirs = sizes if agent < self._game.players else sizes[::-1]
        view = {name: x[game, agent] for name, x in self._state.items()}
        for team, size in ("left_team", ours), ("right_team", theirs):
            view |= {name: x[:size] for name, x in view.items() if name.startswith(team)}
        return view
