"""A policy's best actions as a function of named arrays, which is what a model computes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.spaces import array_dtype
from jaxmarl_port.acting.actor import Observation, hears_for
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.export.names import named_arrays
from jaxmarl_port.export.plain import find_read, plainly
from jaxmarl_port.xla.trees import add_axis, drop_axis

Named = dict[str, Any]


class UnfitError(Exception):
    """Why a policy cannot be a model, in words that follow "as"."""


class FlatMemory:
    """An actor's carry as one float32 vector, which is all zeros when an episode begins."""

    def __init__(self, first: Any) -> None:
        """`first` is the carry with which one game begins, without an axis of games."""
        leaves, self._structure = jax.tree.flatten(first)
        if any(jax.dtypes.issubdtype(x.dtype, jax.dtypes.extended) for x in leaves):
            raise UnfitError("its memory holds random keys")
        self._first = list(map(np.asarray, leaves))
        # A last number then says that the episode has begun, and that the rest is to be read.
        self._has_mark = any(x.any() for x in self._first)
        self.size = sum(x.size for x in self._first) + self._has_mark

    def pack(self, carry: Any) -> Array:
        """[size]"""
        parts = [x.ravel().astype(jnp.float32) for x in jax.tree.leaves(carry)]
        return jnp.concatenate(parts + [jnp.ones(1)] * self._has_mark)

    def unpack(self, memory: Array | None) -> Any:
        leaves: list[Any] = []
        start = 0
        for first in self._first:
            if memory is None:
                leaves.append(first)
                continue
            part = memory[start : start + first.size].reshape(first.shape).astype(first.dtype)
            leaves.append(jnp.where(memory[-1] > 0, part, first) if self._has_mark else part)
            start += first.size
        return jax.tree.unflatten(self._structure, leaves)


class GreedyPolicy:
    """For one game. `alive` and `hears` are inputs only where it cannot do without them."""

    def __init__(self, learner: AlgorithmLearner, params: Any) -> None:
        self.actor, self.params, self.spec = learner.lone_actor, params, learner.config.spec
        env: Any = learner.task.eval_env
        self.memory = FlatMemory(drop_axis(self.actor.initial_carry(1)))
        step, hears = self.spec.step, hears_for(self.actor, env)
        self._offered = named_arrays(
            {"obs": step.obs, "action_mask": step.action_mask, "alive": step.alive}
        )
        if hears:
            self._offered["hears"] = jax.ShapeDtypeStruct(step.alive.shape * 2, bool)
        if self.memory.size:
            self._offered["memory"] = jax.ShapeDtypeStruct((self.memory.size,), np.float32)

        self._fixed: Named = {}
        if not self.spec.on_host:
            self._fixed = _find_fixed(env, lambda _, step: {"alive": step.alive})
            if hears:
                self._fixed |= _find_fixed(env, lambda state, _: {"hears": hears(state)})
        # One agent is alive in a game of turns. A memory that depends on which must be told.
        self.acts_for_each_mover = (
            self.spec.takes_turns
            and self._reads_alive("action")
            and not self._reads_alive("next_memory")
        )

    @cached_property
    def inputs(self) -> dict[str, jax.ShapeDtypeStruct]:
        (reads,) = find_read(self, self._offered)
        unread = {name for name in ("alive", "hears") if not reads.get(name)}
        return {name: x for name, x in self._offered.items() if name not in unread}

    @cached_property
    def outputs(self) -> dict[str, jax.ShapeDtypeStruct]:
        return jax.eval_shape(self._act, self._offered)

    def __call__(self, given: Named) -> Named:
        """`action`, [A, ...], and any `next_memory`."""
        unread = {k: np.ones(x.shape, x.dtype) for k, x in self._offered.items() if k not in given}
        act, given = plainly(self._act), given | unread | self._fixed
        if not self.acts_for_each_mover:
            return act(given)
        by_mover = [act(given | {"alive": x}) for x in np.eye(self.spec.n_agents, dtype=bool)]
        actions = [outputs["action"][seat] for seat, outputs in enumerate(by_mover)]
        return by_mover[0] | {"action": jnp.stack(actions)}

    def _reads_alive(self, output: str) -> bool:
        return find_read(lambda given: self._act(given).get(output), self._offered)[0]["alive"]

    def _act(self, given: Named) -> Named:
        shapes = self.spec.step.obs
        parts = [given[name] for name in named_arrays({"obs": shapes})]
        obs = jax.tree.unflatten(jax.tree.structure(shapes), parts)
        seen = Observation(obs, None, given["action_mask"], given["alive"], given.get("hears"))
        batch = add_axis((self.memory.unpack(given.get("memory")), seen, jax.random.key(0)))
        carry, action = drop_axis(self.actor.act(self.params, *batch, greedy=True)[:2])
        outputs = {"action": action.astype(array_dtype(self.spec.action_space))}
        return outputs | ({"next_memory": self.memory.pack(carry)} if self.memory.size else {})


def _find_fixed(env: Any, read: Callable[[Any, Any], Named]) -> Named:
    """What `read` gives of a state and its step, if the game's program always gives the same."""
    key = jax.random.key(0)
    state, _ = jax.eval_shape(env.reset, key)
    space = env.action_space
    action = jax.ShapeDtypeStruct((env.n_agents, *space.shape), array_dtype(space))

    def read_both(state: Any, action: Array, key: Array) -> tuple[Named, Named]:
        return read(*env.reset(key)), read(*env.step(state, action, key))

    if any(jax.tree.leaves(find_read(read_both, state, action, key))):
        return {}
    blank = jax.tree.map(jnp.zeros_like, (state, action))
    first, later = jax.device_get(jax.jit(read_both)(*blank, key))
    return {name: x for name, x in first.items() if np.array_equal(x, later[name])}
