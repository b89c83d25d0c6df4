"""Plays an evaluation's episodes, and hands on each of their steps. N counts steps."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxmarl_envs import InputError, Pool, TimeStep
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_port.acting.actor import Observation, hears_for
from jaxmarl_port.acting.host.scorer import PoolScorer
from jaxmarl_port.acting.keys import begin_episode, continue_episode
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.acting.outcomes import first_carry
from jaxmarl_port.acting.policy import DevicePolicy
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.acting.seats import cast_of
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.xla.trees import count_bytes, take

_BYTES_AT_ONCE = 2**22  # of the steps that one call on the device plays
_MOST_STEPS_AT_ONCE = 32  # as finished games play on until the call ends
_HOST_EPISODES_AT_ONCE = 16_384  # as in an evaluation, since an engine may go on from its last


class Steps(NamedTuple):
    """Of several episodes, mixed. An episode's own come in order."""

    episode: Any  # [N]
    step: Any  # [N] from 0 in each episode
    seen: Observation  # [N, ...]
    action: Any  # [N, A, ...]
    reward: Any  # [N, A]
    terminated: Any  # [N]
    truncated: Any  # [N]
    seen_next: Observation  # [N, ...]


Receive = Callable[[Steps], None]


def require_algorithm(run: StoredRun, what: str) -> None:
    """`what` completes "cannot be"."""
    if not isinstance(run.learner, AlgorithmLearner):
        raise InputError(
            f"{run.folder.path} is a {run.config.method} run. That method plays only in a loop of "
            f"its own, so it cannot be {what}. Name a run of another method, such as mappo."
        )


def play_episodes(
    learner: AlgorithmLearner, params: Any, key: Array, n_episodes: int, receive: Receive
) -> None:
    """With the players and the chance of an evaluation that has this `key`."""
    play = _play_on_host if learner.task.spec.on_host else _play_on_device
    play(learner, cast_of(learner.scored_actor, params), key, n_episodes, receive)


class _Game(NamedTuple):
    episode: Array
    length: Array
    key: Array
    state: Any
    step: TimeStep
    memory: Any


def _play_on_device(
    learner: AlgorithmLearner, cast: Any, key: Array, n_episodes: int, receive: Receive
) -> None:
    env: Any = learner.task.eval_env
    actor, config = learner.scored_actor, learner.config
    hears, size = hears_for(actor, env), min(n_episodes, config.eval_batch)
    room = _BYTES_AT_ONCE // (2 * size * count_bytes(learner.task.spec.step))
    length = max(1, min(room, _MOST_STEPS_AT_ONCE, env.max_steps))

    def look(game: _Game) -> Observation:
        seen = observe(game.step, with_global_state=True)
        return seen._replace(hears=hears(game.state) if hears else None)

    @jax.jit
    def begin(key: Array, episodes: Array) -> _Game:
        reset_keys, keys = jax.vmap(begin_episode)(episode_keys(key, episodes))
        (state, step), memory = jax.vmap(env.reset)(reset_keys), first_carry(actor, episodes)
        return _Game(episodes, jnp.zeros_like(episodes), keys, state, step, memory)

    @jax.jit
    def play(cast: Any, games: _Game, n_episodes: int) -> tuple[_Game, tuple[Steps, Array], Array]:
        policy = DevicePolicy(env, cast, actor, config.greedy)

        def goes_on(game: _Game) -> Array:
            return ~game.step.done & (game.length < env.max_steps) & (game.episode < n_episodes)

        def advance(game: _Game) -> tuple[_Game, tuple[Steps, Array]]:
            seen, (key, action_key, game_key) = look(game), continue_episode(game.key)
            memory, action = policy.act_as_evaluated(game.memory, game.step, action_key, seen.hears)
            state, step = env.step(game.state, action, game_key)
            after = _Game(game.episode, game.length + 1, key, state, step, memory)
            is_cut = step.truncated | (~step.terminated & (after.length == env.max_steps))
            outcome = step.reward, step.terminated, is_cut, look(after)
            return after, (Steps(game.episode, game.length, seen, action, *outcome), goes_on(game))

        games, played = jax.lax.scan(lambda now, _: jax.vmap(advance)(now), games, length=length)
        return games, played, goes_on(games).any()

    for first in range(0, n_episodes, size):
        games, any_goes_on = begin(key, first + np.arange(size, dtype=np.int32)), True
        while any_goes_on:
            games, played, any_goes_on = play(cast, games, n_episodes)
            receive(take(*jax.device_get(played)))


def _play_on_host(
    learner: AlgorithmLearner, cast: Any, key: Array, n_episodes: int, receive: Receive
) -> None:
    game: Any = learner.task.eval_env
    config = learner.config
    n_games, workers = min(config.n_envs, config.eval_episodes), config.workers or count_cores()
    pool = _WatchedPool(game, n_games, workers, deadline=config.deadline or DEADLINE)
    with closing(pool):
        scorer = PoolScorer(learner.scored_actor, pool, config.greedy, jax.local_devices()[0])
        for first in range(0, n_episodes, _HOST_EPISODES_AT_ONCE):
            pool.watch(first, receive)
            scorer.play(cast, key, range(first, min(first + _HOST_EPISODES_AT_ONCE, n_episodes)))


class _WatchedPool(Pool):
    """Hands on what a `PoolScorer` plays, which deals the episodes out to the games in turn."""

    def watch(self, first_episode: int, receive: Receive) -> None:
        self._receive = receive
        self._episodes = first_episode + np.arange(self.n_games, dtype=np.int32)
        self._lengths = np.zeros(self.n_games, np.int32)

    def advance(self, action: ArrayLike, seeds: ArrayLike, active: ArrayLike = True) -> None:
        (outcome, upcoming), rows = self.latest, np.flatnonzero(active)
        seen = take(observe(upcoming, with_global_state=True), rows)
        super().advance(action, seeds, active)
        after = take(outcome, rows)
        played = self._episodes[rows], self._lengths[rows], seen, np.asarray(action)[rows]
        ending = after.reward, after.terminated, after.truncated
        self._receive(Steps(*played, *ending, observe(after, with_global_state=True)))
        self._episodes[rows] += self.n_games * after.done
        self._lengths[rows] = np.where(after.done, 0, self._lengths[rows] + 1)
