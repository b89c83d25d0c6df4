"""Stored runs that need no training, and actors that a user might write."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_port import Algorithm, AlgorithmConfig, Split, option
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner.records import save_initial_run
from jaxmarl_port.storage.folder import RunFolder

OWN = "tests.export.runs:OwnConfig"


def store_run(folder, method, **options):
    """Its weights are far from the initial ones, so that its actions vary with what it sees."""
    config = (OwnConfig if method == OWN else config_class(method))(seeds=1, out=folder, **options)
    learner, generator = config.make_learner(Split()), np.random.default_rng(0)
    state = jax.jit(learner.init)(jax.random.key(0))

    def shake(x):
        x = np.asarray(x)
        return x + generator.normal(0, 0.2, x.shape).astype(x.dtype) if x.ndim else x

    state = state._replace(params=jax.tree.map(shake, state.params))
    save_initial_run(RunFolder(folder), config, learner, state)
    return folder


def code_flags(method, env="", **_):
    """Which allow importing a run's own code."""
    return ["--method", method] * (":" in method) + ["--env", env] * (":" in env)


class State(NamedTuple):
    params: Any


class Own(Algorithm):
    """Its memory has a cell's pair of states, and a count that does not begin at zero."""

    def __init__(self, config, spec):
        self.quirk, self.spec, self.actor = config.quirk, spec, self
        self.cell = nn.LSTMCell(int(spec.action_space.n))

    def initial_carry(self, n_envs):
        blank = jnp.zeros((n_envs, self.spec.n_agents, self.cell.features))
        return {"cell": (blank, blank), "count": jnp.full(n_envs, 2)}

    def act(self, params, carry, observation, keys, *, greedy):
        cell, scores = self.cell.apply(params, carry["cell"], observation.obs)
        count, n_actions = carry["count"], self.cell.features
        if self.quirk == "indexes":
            scores = scores.at[jnp.arange(len(keys)), :, count % n_actions].add(0.1)
            best = jnp.take_along_axis(scores, scores.argmax(axis=-1, keepdims=True), axis=-1)
            scores = jax.vmap(jnp.roll, (0, 0, None))(scores - best, count, -1)
        if self.quirk == "calls_back":
            scores = jax.pure_callback(np.negative, scores, scores, vmap_method="expand_dims")
        sampled = jax.vmap(jax.random.categorical)(keys, scores)
        action = jnp.where(greedy and self.quirk != "draws", scores.argmax(axis=-1), sampled)
        return {"cell": cell, "count": count - 1}, action, ()

    def init(self, key):
        obs = jnp.zeros((1, *self.spec.step.obs.shape))
        return State(self.cell.init(key, self.initial_carry(1)["cell"], obs))

    def learn(self, state, batch, key):
        return state, {"loss": jnp.float32(0)}


@dataclass(frozen=True, kw_only=True)
class OwnConfig(AlgorithmConfig):
    method = "own"

    quirk: str = option("none", "what else its actor does")

    def make_algorithm(self, spec, split):
        return Own(self, spec)
