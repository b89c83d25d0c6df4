"""A seed's training games, and the plain way to play them: all in step, through the bridge."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import HostBatch, Pool
from jaxmarl_port.acting.actor import Transition
from jaxmarl_port.acting.keys import SeedKeys, playing_key
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.acting.rollout import RolloutCarry
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.xla.eager import is_eager


class PoolCollector(ABC):
    """Subclasses compile on construction, so that it is not counted as training."""

    def __init__(
        self, learner: AlgorithmLearner, pool: Pool, key: Array, device: Any, games: range
    ) -> None:
        self._rollouts, self._pool, self._device = learner.rollouts, pool, device
        self.games = games
        self._keys = jax.device_put(SeedKeys.of(key), device)
        self._carry: RolloutCarry | None = None

    def collect(self, params: Any, update: int) -> Transition:
        carry = self._start(update) if self._carry is None else self._carry
        self._carry, rollout = self._play(jax.device_put(params, self._device), carry, update)
        return rollout

    def close(self) -> None:
        self._pool.close()

    @abstractmethod
    def _start(self, update: int) -> RolloutCarry: ...

    @abstractmethod
    def _play(
        self, params: Any, carry: RolloutCarry, update: int
    ) -> tuple[RolloutCarry, Transition]: ...

    def _starting_keys(self, keys: SeedKeys, update: Array) -> Array:
        """[B]. A resume must not play the run's first episodes again."""
        key = jnp.where(update == 0, keys.games, jax.random.fold_in(keys.games, jnp.invert(update)))
        return episode_keys(key, jnp.asarray(self.games))

    def _rollout_keys(self, keys: SeedKeys, update: Array) -> Array:
        """[B]"""
        return episode_keys(playing_key(keys.updates, update), jnp.asarray(self.games))


class SyncCollector(PoolCollector):
    """A rollout is one compiled scan, which calls the pool at each step."""

    def __init__(
        self, learner: AlgorithmLearner, pool: Pool, key: Array, device: Any, games: range
    ) -> None:
        super().__init__(learner, pool, key, device, games)
        self._batch = batch = HostBatch(pool)

        def start(keys: SeedKeys, update: Array) -> RolloutCarry:
            return self._rollouts.start(batch, self._starting_keys(keys, update))

        def play(params: Any, carry: RolloutCarry, keys: SeedKeys, update: Array) -> Any:
            report = dict if pool.game.step_metric_names else None
            by_game = self._rollout_keys(keys, update)
            return self._rollouts.collect(batch, params, carry, by_game, report=report)

        self._start_program: Callable[..., Any] = start
        self._play_program: Callable[..., Any] = play
        if not is_eager():
            starting = jax.jit(start).lower(self._keys, 0)
            params = learner.behaviour_params(learner.state_shapes)
            playing = jax.jit(play).lower(params, starting.out_info, self._keys, 0)
            self._start_program, self._play_program = starting.compile(), playing.compile()

    def _start(self, update: int) -> RolloutCarry:
        return self._batch.run(self._start_program, self._keys, update)

    def _play(
        self, params: Any, carry: RolloutCarry, update: int
    ) -> tuple[RolloutCarry, Transition]:
        return self._batch.run(self._play_program, params, carry, self._keys, update)
