"""HTS-RL's way to play: workers advance on their own, and threads serve whichever are ready.

No timing can change a result. A game's keys are fixed for each step of the rollout beforehand, and
the policy always sees the game in the same row of an array of the same shape.
"""

import itertools
import math
import mmap
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import Pool
from jaxmarl_envs.host.bridge import first_seeds, restart_seeds
from jaxmarl_envs.host.process import WorkerProcess
from jaxmarl_port.acting.actor import Observation, Transition
from jaxmarl_port.acting.host.collector import PoolCollector
from jaxmarl_port.acting.keys import SeedKeys
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.acting.rollout import (
    Decision,
    RolloutCarry,
    keys_by_step,
    observe,
    with_step_metrics,
)
from jaxmarl_port.xla.eager import rehearsing
from jaxmarl_port.xla.trees import take

# A CPU pays for every row, ready or not, so there the policy runs on a part of the batch at a time.
_TILES_ON_A_CPU = 4


class OverlapCollector(PoolCollector):
    def __init__(
        self, learner: AlgorithmLearner, pool: Pool, key: Array, device: Any, games: range
    ) -> None:
        super().__init__(learner, pool, key, device, games)
        n_games, length = pool.n_games, self._rollouts.length
        self._n_threads = learner.config.actors or 1
        self._tile = n_games // math.gcd(
            n_games, _TILES_ON_A_CPU if device.platform == "cpu" else 1
        )
        shapes = learner.rollout_shapes(n_games)
        # One fills while the learner reads the other.
        self._buffers = itertools.cycle([jax.tree.map(_aligned_zeros, shapes) for _ in range(2)])

        def plan(keys: SeedKeys, update: Array) -> tuple[Array, Array, Array]:
            action_keys, game_keys = keys_by_step(self._rollout_keys(keys, update), length)
            first = first_seeds(self._starting_keys(keys, update))
            return first, jax.random.key_data(action_keys), jax.vmap(restart_seeds)(game_keys)

        def decide_tile(params: Any, carry: Any, seen: Observation, key_data: Array) -> Decision:
            return self._rollouts.decide(params, carry, seen, jax.random.wrap_key_data(key_data))

        self._plan = jax.jit(plan)
        self._decide = jax.jit(decide_tile)
        step = jax.tree.map(
            lambda x: np.zeros((self._tile, *x.shape), x.dtype), learner.task.spec.step
        )
        blank = (
            jax.tree.map(np.array, self._rollouts.actor.initial_carry(self._tile)),
            observe(step),
        )
        params = learner.behaviour_params(learner.state_shapes)
        weights = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), params)
        key_data = np.asarray(self._plan(self._keys, 0)[1])[0, : self._tile]
        with rehearsing():
            decided = self._decide(jax.device_put(weights, device), *blank, key_data)
        self._decision = jax.tree.map(lambda x: np.zeros((n_games, *x.shape[1:]), x.dtype), decided)

    def _start(self, update: int) -> RolloutCarry:
        step = self._pool.reset(self._plan(self._keys, update)[0])
        carry = jax.tree.map(np.array, self._rollouts.actor.initial_carry(self._pool.n_games))
        episode_return: Any = np.zeros(self._pool.n_games, np.float32)
        return RolloutCarry((), step, carry, episode_return)

    def _play(self, params: Any, now: RolloutCarry, update: int) -> tuple[RolloutCarry, Transition]:
        pool, is_reporting = self._pool, bool(self._pool.game.step_metric_names)
        _, action_keys, seeds = jax.device_get(self._plan(self._keys, update))
        keys_due = action_keys[0].copy()
        inputs = (now.carry, observe(now.step), keys_due)
        rollout = next(self._buffers)
        steps_done = dict.fromkeys(pool.workers, 0)

        def act(workers: list[WorkerProcess]) -> None:
            for worker in self._decide_for(workers, params, inputs):
                rows = worker.rows
                pool.begin_step(
                    worker, self._decision.action[rows], seeds[steps_done[worker], rows]
                )

        def serve(workers: list[WorkerProcess]) -> None:
            for worker in workers:
                rows, step = worker.rows, steps_done[worker]
                before, decision = take((now, self._decision), rows)
                after, row = self._rollouts.record(before, decision, pool.read(rows))
                reported = pool.step_metrics_in(pool.memory, rows) if is_reporting else None
                _assign(rollout, (step, rows), with_step_metrics(row, reported))
                _assign(now, rows, after)
                keys_due[rows] = action_keys[(step + 1) % self._rollouts.length, rows]
                steps_done[worker] += 1
            act([worker for worker in workers if steps_done[worker] < self._rollouts.length])

        act(pool.workers)
        _share_replies(pool, serve, self._rollouts.length * len(pool.workers), self._n_threads)
        return now, rollout

    def _decide_for(
        self, workers: list[WorkerProcess], params: Any, inputs: Any
    ) -> Iterator[WorkerProcess]:
        """Yields each of `workers` as soon as its games' rows of the decision are written."""
        is_ready = np.zeros(self._pool.n_games, bool)
        for worker in workers:
            is_ready[worker.rows] = True
        for first in range(0, len(is_ready), self._tile):
            tile = slice(first, first + self._tile)
            if len(ready := np.flatnonzero(is_ready[tile])):
                # Other threads may be writing the other rows, whose results are dropped.
                decision = jax.tree.map(np.asarray, self._decide(params, *take(inputs, tile)))
                _assign(self._decision, first + ready, take(decision, ready))
                yield from (worker for worker in workers if first < worker.rows.stop <= tile.stop)


def _share_replies(
    pool: Pool, serve: Callable[[list[WorkerProcess]], None], n_replies: int, n_threads: int
) -> None:
    """One thread at a time listens, and takes all the workers that are ready away to `serve`."""
    listening = threading.Lock()

    def take_turns() -> None:
        nonlocal n_replies
        with pool.failing_on_error():  # which ends the other threads too
            while True:
                with listening:
                    if not n_replies:
                        return
                    ready = list(pool.wait())
                    n_replies -= len(ready)
                serve(ready)

    with ThreadPoolExecutor(n_threads, "actor") as threads:
        for thread in [threads.submit(take_turns) for _ in range(n_threads)]:
            thread.result()


def _aligned_zeros(like: jax.ShapeDtypeStruct) -> np.ndarray:
    """On whole pages, which a CPU device reads in place."""
    memory = mmap.mmap(-1, max(like.size * like.dtype.itemsize, 1))
    return np.frombuffer(memory, like.dtype, like.size).reshape(like.shape)


def _assign(tree: Any, index: Any, values: Any) -> None:
    for array, value in zip(jax.tree.leaves(tree), jax.tree.leaves(values), strict=True):
        array[index] = value
