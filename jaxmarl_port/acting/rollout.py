"""Playing for training. It records all that learning needs, even an update later."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmarl_envs import Batch, BatchStep, TimeStep
from jaxmarl_port.acting.actor import Actor, Observation, Transition
from jaxmarl_port.acting.seats import Seats
from jaxmarl_port.xla.eager import shapes_of
from jaxmarl_port.xla.packing import packed_scan
from jaxmarl_port.xla.trees import add_axis


class RolloutCarry(NamedTuple):
    """B environments between two steps."""

    state: Any  # the Batch's
    step: TimeStep  # [B, ...] what to act on
    carry: Any  # [B, ...] the actor's
    episode_return: Array  # [B] so far, as the mean over the policy's agents


class Decision(NamedTuple):
    """What `Actor.act` returns."""

    carry: Any  # [B, ...]
    action: Array  # [B, A, ...]
    extras: Any  # [B, ...]


class Reported(NamedTuple):
    """A rollout's `extras` on their way to the learner, if the game has step metrics."""

    extras: Any
    step_metrics: dict[str, Array]  # [T, B]


def with_step_metrics(steps: Transition, reported: dict[str, Any] | None) -> Transition:
    return steps._replace(extras=Reported(steps.extras, reported)) if reported else steps


def part_step_metrics(steps: Transition) -> tuple[Transition, dict[str, Array]]:
    """The rollout as an algorithm takes it, and what the game reported."""
    if not isinstance(steps.extras, Reported):
        return steps, {}
    return steps._replace(extras=steps.extras.extras), steps.extras.step_metrics


def observe(step: TimeStep, with_global_state: bool = False) -> Observation:
    state = step.global_state if with_global_state else None
    return Observation(step.obs, state, step.action_mask, step.alive)


def reset_carry(carry: Any, initial: Any, done: Array) -> Any:
    """`carry`, [..., B, ...], with `initial` where `done`, [..., B]. JAX's arrays or NumPy's."""
    where = done.__array_namespace__().where

    def reset(now: Array, first: Array) -> Array:
        return where(done.reshape(done.shape + (1,) * (now.ndim - done.ndim)), first, now)

    return jax.tree.map(reset, carry, initial)


def keys_by_step(keys: Array, length: int) -> tuple[Array, Array]:
    """For the actions and for the environments, each [T, B], from a key for each of those, [B]."""
    pairs = jax.vmap(lambda key: jax.random.split(key, (length, 2)), out_axes=2)(keys)
    return pairs[:, 0], pairs[:, 1]


@dataclass(frozen=True, eq=False)
class Rollouts:
    """How one actor's rollouts are played and recorded, wherever the environments run."""

    actor: Actor
    length: int
    with_global_state: bool

    def start(self, batch: Batch, keys: Array) -> RolloutCarry:
        carry = self.actor.initial_carry(len(keys))
        return RolloutCarry(*batch.reset(keys), carry, jnp.zeros(len(keys)))

    def collect(
        self,
        batch: Any,
        params: Any,
        before: RolloutCarry,
        keys: Array,
        shaping: Callable[[Any], Array] | None = None,
        hears: Callable[[Any], Array] | None = None,
        report: Callable[[Any], dict[str, Array]] | None = None,
    ) -> tuple[RolloutCarry, Transition]:
        """An environment's steps depend only on its own entry of `keys`, [B].

        `shaping` of a `VmapBatch`'s state, [A], is added to the reward but not to the return.
        `hears` of it, [A, A], is part of each observation. `report` gives its step metrics.
        """

        def read(state: Any) -> list[Any]:
            return [reader(state) if reader else None for reader in (shaping, hears, report)]

        def advance(now: RolloutCarry, keys: tuple[Array, Array]) -> tuple[RolloutCarry, Any]:
            heard = jax.vmap(hears)(now.state) if hears else None
            seen = observe(now.step)._replace(hears=heard)
            decision = self.decide(params, now.carry, seen, keys[0])
            if not (shaping or hears or report):
                state, step = batch.step(now.state, decision.action, keys[1])
                return self.record(now._replace(state=state), decision, step)
            state, step, (shaped, heard_next, reported) = batch.step_and_read(
                now.state, decision.action, keys[1], read
            )
            after, row = self.record(now._replace(state=state), decision, step, (heard, heard_next))
            row = row if shaped is None else row._replace(reward=row.reward + shaped)
            return after, with_step_metrics(row, reported)

        return packed_scan(advance, before, keys_by_step(keys, self.length))

    def decide(self, params: Any, carry: Any, observation: Observation, keys: Array) -> Decision:
        return Decision(*self.actor.act(params, carry, observation, keys, greedy=False))

    def record(
        self,
        before: RolloutCarry,
        decision: Decision,
        step: BatchStep,
        hears: tuple[Any, Any] = (None, None),
    ) -> tuple[RolloutCarry, Transition]:
        """The environments after `step`, and its row of the rollout. JAX's arrays or NumPy's."""
        outcome, done = step.outcome, step.outcome.done
        seats = self.actor if isinstance(self.actor, Seats) else None
        counted = {"where": decision.extras.is_own} if seats else {}
        episode_return = before.episode_return + outcome.reward.mean(axis=-1, **counted)
        row = Transition(
            observation=observe(before.step, self.with_global_state)._replace(hears=hears[0]),
            carry=before.carry,
            action=decision.action,
            extras=decision.extras,
            reward=outcome.reward,
            next_observation=observe(outcome, self.with_global_state)._replace(hears=hears[1]),
            terminated=outcome.terminated,
            done=done,
            episode_return=episode_return,
        )
        carried = reset_carry((decision.carry, episode_return), (self.initial_carry, 0), done)
        return RolloutCarry(before.state, step.upcoming, *carried), seats.as_seen(
            row
        ) if seats else row

    def shapes(self, params: Any, step: TimeStep, n_envs: int) -> Transition:
        """Of a rollout, from those of the weights and of one environment's `step`."""

        def one_row(params: Any) -> Transition:
            first, keys = add_axis((optax.tree.zeros_like(step), jax.random.key(0)))
            now = RolloutCarry((), first, self.actor.initial_carry(1), jnp.zeros(1))
            decision = self.decide(params, now.carry, observe(first), keys)
            return self.record(now, decision, BatchStep(first, first))[1]

        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.length, n_envs, *x.shape[1:]), x.dtype),
            shapes_of(one_row, params),
        )

    @cached_property
    def initial_carry(self) -> Any:
        """Of one environment, [1, ...], in NumPy."""
        with jax.ensure_compile_time_eval():
            return jax.tree.map(np.asarray, self.actor.initial_carry(1))
