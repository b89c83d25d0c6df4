"""Pong in the workers, in NumPy. Only a custom opponent needs JAX."""

import numpy as np

from jaxmarl_envs.host.game import HostGame, Placement, Report
from jaxmarl_envs.pong.episodes import Pong, PongState, Setup
from jaxmarl_envs.pong.opponents import OPPONENTS, Opponents, built_in_move
from jaxmarl_envs.pong.pictures import draw_rgb


class HostPong(Pong, HostGame):
    engines: tuple[str, ...] = ("host",)

    def make_engine(self, placement: Placement) -> "PongEngine":
        return PongEngine(self.setup, self.selected, len(placement.games))


class PongEngine:
    def __init__(self, setup: Setup, selected: np.ndarray, n_games: int) -> None:
        self._setup = setup
        self._selected = selected
        blank = setup.start(np, np.zeros(n_games, np.uint32), selected)
        self._state = PongState(*map(np.copy, blank))
        self._custom = []
        if setup.custom_opponents:
            from jaxmarl_envs.pong.device import HostedOpponent

            self._custom = [HostedOpponent(custom, blank) for custom in setup.custom_opponents]

    def against(self, opponent: Opponents) -> None:
        """New episodes meet `opponent`. Those in flight keep their own."""
        self._selected = self._setup.select(opponent)

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        return self._keep(games, self._setup.start(np, seeds, self._selected), 0.0)

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        state = self._pick(games)
        right = action[:, 1] if self._setup.is_self_play else self._move_opponents(state)
        return self._keep(games, *self._setup.advance(np, state, action[:, 0], right))

    def render(self, game: int) -> np.ndarray:
        return draw_rgb(self._pick(game).scene)

    def close(self) -> None:
        """There is nothing to free."""

    def _move_opponents(self, state: PongState) -> np.ndarray:
        """Their actions, [N]. It updates `state.memory`."""
        scenes, draw = state.mirrored_scenes(np), state.move_draw
        action = np.empty_like(state.opponent)
        for opponent in set(state.opponent.tolist()):
            own = state.opponent == opponent
            if opponent < len(OPPONENTS):
                action[own] = built_in_move(np, OPPONENTS[opponent], scenes[own, -1], draw[own])
            else:
                custom = self._custom[opponent - len(OPPONENTS)]
                state.memory[own], action[own] = custom(state.memory[own], scenes[own], draw[own])
        return action

    def _pick(self, games: np.ndarray | int) -> PongState:
        return PongState(*(field[games] for field in self._state))

    def _keep(self, games: np.ndarray, state: PongState, reward: np.ndarray | float) -> Report:
        for kept, field in zip(self._state, state, strict=True):
            kept[games] = field
        return Report(
            obs=self._setup.observe(np, state),
            reward=reward,
            terminated=state.is_over,
            alive=self._setup.alive,
            scores=state.scores,
        )
