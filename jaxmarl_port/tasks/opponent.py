"""Stored players for a game that plays its opponent itself, and shows each its own view."""

import os
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl_envs import TimeStep, make
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import is_built_in
from jaxmarl_envs.variants import TakesOpponent
from jaxmarl_port.options.players import folders_among, read_pool
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.players import StoredPlayers, require_room, stack_weights
from jaxmarl_port.tasks.env_options import read_env_options
from jaxmarl_port.xla.trees import take


def load_opponent(
    name: str | os.PathLike[str], env: str = "pong", checkpoints: str | None = None
) -> "str | RunOpponent":
    """What the game `env` takes as its `opponent`: a built-in name, or a run's player.

    That is the latest policy of its first seed. With `checkpoints`, such as "last" or "all", each
    episode draws among those of every seed. The run must be on `env`, or on a built-in game that
    takes opponents.
    """
    name = str(read_pool(name, "opponent"))
    if not (folders := folders_among(name)):
        return name
    stored = RunFolder(folders[0].folder).read_identity()
    method, options = stored.method, stored.options
    its_env = str(options.get("env", "another game"))
    may_make = its_env == env or is_built_in(its_env)  # a stored name must choose no code
    game = may_make and make(its_env, **read_env_options(options.get("env_options")))
    if not isinstance(game, TakesOpponent):
        raise InputError(
            f"The opponent {name} is a {method} run on {its_env}. Name a run with --env {env}."
        )
    players = StoredPlayers.open(folders[0], checkpoints, "opponent", {"env": its_env})
    require_room([players], "opponent")
    policy = players.last.learner.policy(stack_weights([players]))
    policy = replace(policy, env=None, _replayed_actor=None)  # as a worker gets a copy
    return RunOpponent(name, game.view, game.n_agents, policy, players.size)


@dataclass(frozen=True, eq=False, repr=False)
class RunOpponent:
    """A run's first agent, which is the one that its evaluations measure."""

    name: str
    view: Any
    _n_agents: int
    _policy: Any  # whose weights are [size, ...]
    size: int = 1

    @property
    def memory_size(self) -> int:
        """Of several players, the last number tells which one plays, from 1."""
        own = sum(x.size for x in jax.tree.leaves(jax.eval_shape(self._policy.start)))
        return own + (self.size > 1)

    def act(self, memory: Array, obs: Array, draw: Array) -> tuple[Array, Array]:
        # An episode's `memory` starts as zeros, so it holds the change since the policy's start.
        start, unravel = ravel_pytree(self._policy.start())
        memory, drawn = jnp.split(memory, [len(start)])
        drawn = jnp.where(drawn > 0, drawn, 1 + draw % self.size)
        weights = jax.tree.map(jnp.asarray, self._policy.params)
        player = drawn[0].astype(int) - 1 if self.size > 1 else 0
        policy = replace(self._policy, params=take(weights, player))
        # The networks expect all their agents, so any other is shown the same and ignored.
        everyone, unread = jnp.ones(self._n_agents, bool), jnp.zeros(())
        obs = jnp.broadcast_to(obs, (self._n_agents, *obs.shape))
        step = TimeStep(obs, unread, jnp.ones((self._n_agents, 3), bool), everyone, *[unread] * 3)
        carry = unravel((start + memory).astype(start.dtype))
        carry, action = policy.act_as_evaluated(carry, step, jax.random.key(draw))
        return jnp.float32(jnp.concatenate([ravel_pytree(carry)[0] - start, drawn])), action[0]

    def __repr__(self) -> str:
        return f"load_opponent({self.name!r})"
