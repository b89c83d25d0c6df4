"""What a game pays for random legal play. It is the same in every process and on every day."""

import itertools
from collections.abc import Generator
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import Env, InputError, Pool, VmapBatch, random_action
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.sampling import sample_action

ROUND = 128  # steps of each game
Rounds = Generator[tuple[np.ndarray, np.ndarray], None, None]  # reward [T, B, A] and done [T, B]


class Pay:
    """The tally of B games."""

    def __init__(self, n_games: int, n_agents: int) -> None:
        self.is_unequal = False  # whether any step paid agents differently
        self._lowest, self._highest = np.inf, -np.inf  # of the steps before an episode's last
        self._returns = np.zeros((n_games, n_agents))
        self._episodes: list[list[np.ndarray]] = [[] for _ in range(n_games)]  # each [2, A]

    def add(self, reward: np.ndarray, done: np.ndarray) -> None:
        """`reward` is [T, B, A], and `done` [T, B]."""
        if not np.isfinite(reward).all():
            raise InputError(
                "The game's reward holds NaN or infinity, from which nothing can be learnt. "
                "Wrap the game so that it is finite."
            )
        self.is_unequal |= not np.allclose(reward, reward[..., :1])
        self._lowest = reward[~done].min(initial=self._lowest)
        self._highest = reward[~done].max(initial=self._highest)
        for paid, has_ended in zip(reward, done, strict=True):
            self._returns += paid
            for game in np.flatnonzero(has_ended):
                self._episodes[game].append(np.stack([self._returns[game], paid[game]]))
            self._returns[has_ended] = 0

    @property
    def outcomes(self) -> np.ndarray:
        """[E, A] of whole episodes. Each game gives as many, so short ones are not favoured.

        They are the returns, less any fixed cost for each move, which could hide a win and a loss.
        """
        in_step = list(zip(*self._episodes, strict=False))
        returns, last = np.reshape(in_step, (-1, 2, self._returns.shape[1])).swapaxes(0, 1)
        return last if self.is_unequal and self._lowest == self._highest else returns


def play_on_host(game: HostGame, n_games: int, deadline: float) -> Rounds:
    generator = np.random.default_rng(0)
    seeds = (n_games * count + np.arange(n_games) for count in itertools.count())
    with Pool(game, n_games, deadline=deadline) as pool:
        pool.reset(next(seeds))
        outcome, upcoming = pool.latest
        while True:
            reward, done = (
                np.zeros((ROUND, n_games, game.n_agents)),
                np.zeros((ROUND, n_games), bool),
            )
            for time in range(ROUND):
                action = [
                    [sample_action(game.action_space, mask, generator) for mask in masks]
                    for masks in upcoming.action_mask
                ]
                pool.advance(action, next(seeds))
                reward[time], done[time] = outcome.reward, outcome.done
            yield reward, done


def play_on_device(env: Env, n_games: int) -> Rounds:
    batch = VmapBatch(env)

    def advance(now: Any, keys: Array) -> tuple[Any, tuple[Array, Array]]:
        action = random_action(env.action_space, now[1].action_mask, keys[0])
        state, (outcome, upcoming) = batch.step(now[0], action, keys[1:])
        return (state, upcoming), (outcome.reward, outcome.done)

    @jax.jit
    def start() -> Any:
        return batch.reset(jax.random.split(jax.random.key(0), n_games))

    @jax.jit
    def play(now: Any, count: int) -> Any:
        return jax.lax.scan(
            advance, now, jax.random.split(jax.random.key(count), (ROUND, 1 + n_games))
        )

    now = start()
    for count in itertools.count(1):
        now, paid = play(now, count)
        yield jax.device_get(paid)
