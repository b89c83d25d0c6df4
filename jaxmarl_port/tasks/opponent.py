"""`--opponent`: a built-in name, or the folder of a run whose policy takes the other side."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl_envs import TimeStep, imports_user_code, make
from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_envs.pong import OPPONENTS
from jaxmarl_envs.registry import is_built_in
from jaxmarl_envs.variants import TakesOpponent
from jaxmarl_port.options.options import changed
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.tasks.env_options import read_env_options


def find_opponent(text: str | os.PathLike[str]) -> str:
    """One of `OPPONENTS`, or an absolute path. Stored configs pass through, so it may be gone."""
    text = os.fspath(text)
    if text.upper() in OPPONENTS:
        return text.upper()
    try:
        if os.sep in text or (text and Path(text).expanduser().is_dir()):
            path = Path(text).expanduser()
            return str(path if path.is_absolute() and not path.exists() else path.resolve())
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot use {text!r} as an opponent: {error}. Check the path.") from None
    raise InputError(
        f"The opponent {text!r} is neither built in nor a run's folder. {suggest(text, OPPONENTS)}"
    )


def load_opponent(name: str | os.PathLike[str], env: str = "pong") -> "str | RunOpponent":
    """What the game `env` takes as its `opponent`. A run gives the latest policy of its first seed.

    That run must be on `env`, or on a built-in game that takes opponents.
    """
    name = find_opponent(name)
    if name in OPPONENTS:
        return name
    stored = RunFolder(Path(name)).read_identity()
    method, options = stored.method, stored.options
    its_env = str(options.get("env", "another game"))
    may_make = its_env == env or is_built_in(its_env)  # a stored name must choose no code
    game = may_make and make(its_env, **read_env_options(options.get("env_options")))
    if not isinstance(game, TakesOpponent):
        raise InputError(
            f"The opponent {name} is a {method} run on {its_env}. Name a run with --env {env}."
        )
    run = StoredRun.open(Path(name), env=its_env if imports_user_code(its_env) else None)
    # Its own opponent may have gone, or may be the run that is now asking.
    run = replace(run, config=changed(run.config, opponent=None))
    policy = run.learner.policy(jax.device_get(run.params()))
    return RunOpponent(name, game.view, game.n_agents, replace(policy, env=None))


@dataclass(frozen=True, eq=False, repr=False)
class RunOpponent:
    """A run's first agent, which is the one that its evaluations measure."""

    name: str
    view: Any
    _n_agents: int
    _policy: Any

    @property
    def memory_size(self) -> int:
        return sum(x.size for x in jax.tree.leaves(jax.eval_shape(self._policy.start)))

    def act(self, memory: Array, obs: Array, draw: Array) -> tuple[Array, Array]:
        # An episode's `memory` starts as zeros, so it holds the change since the policy's start.
        start, unravel = ravel_pytree(self._policy.start())
        # The networks expect all their agents, so any other is shown the same and ignored.
        everyone, unread = jnp.ones(self._n_agents, bool), jnp.zeros(())
        obs = jnp.broadcast_to(obs, (self._n_agents, *obs.shape))
        step = TimeStep(obs, unread, jnp.ones((self._n_agents, 3), bool), everyone, *[unread] * 3)
        carry = unravel((start + memory).astype(start.dtype))
        carry, action = self._policy.act_as_evaluated(carry, step, jax.random.key(draw))
        return jnp.float32(ravel_pytree(carry)[0] - start), action[0]

    def __repr__(self) -> str:
        return f"load_opponent({self.name!r})"
