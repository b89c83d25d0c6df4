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
        self._is_for_stakes = True  # whether each such step had a gainer and a loser
        self._running = np.zeros((n_games, 2, n_agents))  # the return, and the stakes
        self._episodes: list[list[np.ndarray]] = [[] for _ in range(n_games)]

    def add(self, reward: np.ndarray, done: np.ndarray) -> None:
        """`reward` is [T, B, A], and `done` [T, B]."""
        if not np.isfinite(reward).all():
            raise InputError(
                "The game's reward holds NaN or infinity, from which nothing can be learnt. "
                "Wrap the game so that it is finite."
            )
        differs = ~np.isclose(reward, reward[..., :1]).all(-1)
        self.is_unequal |= bool(differs.any())
        self._is_for_stakes &= bool(((reward.min(-1) < 0) & (reward.max(-1) > 0))[differs].all())
        stakes = differs[..., None] * (reward - reward.mean(-1, keepdims=True))
        for paid, has_ended in zip(np.stack([reward, stakes], axis=2), done, strict=True):
            self._running += paid
            for game in np.flatnonzero(has_ended):
                self._episodes[game].append(self._running[game].copy())
            self._running[has_ended] = 0

    @property
    def outcomes(self) -> np.ndarray:
        """[E, A] of whole episodes. Each game gives as many, so short ones are not favoured.

        They are the returns. But where agents are only ever paid apart to win and to lose, they are
        those stakes alone, as a common cost for each move could hide them.
        """
        episodes = np.reshape(
            list(zip(*self._episodes, strict=False)), (-1, *self._running.shape[1:])
        )
        return episodes[:, int(self.is_unequal and self._is_for_stakes)]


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
