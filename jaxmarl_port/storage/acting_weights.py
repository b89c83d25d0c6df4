"""Stored weights, of which only those that act must fit: not a critic's, nor a mixer's."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxmarl_envs.host.steps import step_shapes
from jaxmarl_port.core.host import HostLearner
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.storage.kept import PARAMS
from jaxmarl_port.storage.trees import (
    MisfitError,
    NamedArrays,
    from_named_arrays,
    from_needed_arrays,
)
from jaxmarl_port.xla.trees import zeros_like_shapes


def read_for_acting(arrays: NamedArrays, learner: Learner | HostLearner, n_trials: int) -> Any:
    """The learner's `params` from a checkpoint's `arrays`, each leaf [trials, ...]."""
    shapes = jax.eval_shape(lambda: learner.init(jax.random.key(0)).params)
    template = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((n_trials, *leaf.shape), leaf.dtype), shapes
    )
    try:
        return from_named_arrays(arrays, template, PARAMS)
    except MisfitError:  # which alone is worth a trace
        acting = _find_acting(learner, shapes)
    return from_needed_arrays(arrays, template, PARAMS, acting, partial(_stand_in, learner))


def _find_acting(learner: Learner | HostLearner, params: Any) -> Any:
    """For each leaf of `params`, of which only the shapes count, whether play depends on it."""

    def play(params: Any) -> Any:
        key = jax.random.key(0)
        if not isinstance(learner, HostLearner):
            return learner.evaluate(params, key, jnp.arange(1))
        policy: Any = learner.policy(params)
        if not hasattr(policy, "act_as_evaluated"):  # nothing says how it plays
            return params
        step = zeros_like_shapes(step_shapes(policy.env))
        return policy.act(policy.start(), step), policy.act(policy.start(), step, key)

    program = jax.make_jaxpr(play)(params).jaxpr
    _, are_read = dce_jaxpr(program, [True] * len(program.outvars))
    return jax.tree.unflatten(jax.tree.structure(params), are_read)


def _stand_in(learner: Learner | HostLearner, like: Any) -> np.ndarray:
    """For weights that do not fit. NaN shows any use, but on the host it marks a lost seed."""
    shows = jnp.issubdtype(like.dtype, jnp.floating) and not isinstance(learner, HostLearner)
    return np.full(like.shape, np.nan if shows else 0, like.dtype)
