"""Stored weights, of which only those that act must fit: not a critic's, nor a mixer's."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxmarl_port.core.learner import HostLearner, Learner
from jaxmarl_port.storage.kept import PARAMS
from jaxmarl_port.storage.trees import (
    MisfitError,
    NamedArrays,
    fitting_array,
    from_named_arrays,
    map_stored,
)
from jaxmarl_port.xla.trees import stacked_shapes


def read_for_acting(arrays: NamedArrays, learner: Learner | HostLearner, n_trials: int) -> Any:
    """The learner's `params` from a checkpoint's `arrays`, each leaf [trials, ...]."""
    shapes = jax.eval_shape(lambda: learner.init(jax.random.key(0)).params)
    template = {PARAMS: stacked_shapes(shapes, n_trials)}
    try:
        return from_named_arrays(arrays, template)[PARAMS]
    except MisfitError:  # which alone is worth a trace
        acting = _find_acting(learner, shapes)
    return map_stored(partial(_read_or_spoil, arrays), template, {PARAMS: acting})[PARAMS]


def _read_or_spoil(arrays: NamedArrays, name: str, like: Any, acts: bool) -> np.ndarray:
    """A misfit that does not act becomes NaN, so that any use of it shows."""
    try:
        return fitting_array(arrays, name, like)
    except MisfitError:
        if acts:
            raise
    is_float = jax.dtypes.issubdtype(like.dtype, np.floating)
    return np.full(like.shape, np.nan if is_float else 0, like.dtype)


def _find_acting(learner: Any, params: Any) -> Any:
    """For each leaf of `params`, of which only the shapes count, whether play depends on it."""

    def evaluate(params: Any) -> Any:
        return learner.evaluate(params, jax.random.key(0), jnp.arange(1))

    program = jax.make_jaxpr(getattr(learner, "act_once", evaluate))(params).jaxpr
    _, are_read = dce_jaxpr(program, [True] * len(program.outvars))
    return jax.tree.unflatten(jax.tree.structure(params), are_read)
