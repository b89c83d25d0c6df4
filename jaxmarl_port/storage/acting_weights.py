"""Stored weights, of which only those that act must fit: not a critic's, nor a mixer's."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters.partial_eval import dce_jaxpr

from jaxmarl_port.core.learner import HostLearner, Learner
from jaxmarl_port.storage.kept import PARAMS
from jaxmarl_port.storage.trees import (
    MisfitError,
    NamedArrays,
    from_named_arrays,
    from_needed_arrays,
)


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
    return from_needed_arrays(arrays, template, PARAMS, acting)


def _find_acting(learner: Any, params: Any) -> Any:
    """For each leaf of `params`, of which only the shapes count, whether play depends on it."""

    def evaluate(params: Any) -> Any:
        return learner.evaluate(params, jax.random.key(0), jnp.arange(1))

    program = jax.make_jaxpr(getattr(learner, "act_once", evaluate))(params).jaxpr
    _, are_read = dce_jaxpr(program, [True] * len(program.outvars))
    return jax.tree.unflatten(jax.tree.structure(params), are_read)
