"""Standardises each number of an observation by its own running mean and deviation.

The moments lie among the weights, so that whatever plays or stores a policy has them. They get no
gradient, and move between updates only, so that a rollout's first ratio is still 1.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from gymnasium.spaces import Dict, Space
from jax import Array

from jaxmarl_port.core.learner import Split
from jaxmarl_port.networks.actor_critic import Architecture, Inputs
from jaxmarl_port.networks.encoders import as_floats, form_of, parts_of
from jaxmarl_port.rl.averages import Axes, masked_count
from jaxmarl_port.rl.normalizer import Normalizer
from jaxmarl_port.xla.platforms import by_platform
from jaxmarl_port.xla.trees import add_axis

MOMENTS = "input_moments"
# Categories have no scale, and among entities a row of zeros has a meaning.
_FORMS = ("vector", "image")
# By the field of `Inputs`, and then by the part's name. Each array has the shape of the part.
Moments = dict[str, dict[str, Normalizer]]

_MOST_DEVIATIONS = 5.0  # a pixel or a flag that is seldom set would otherwise swamp the rest
_LEAST_VARIANCE = 1e-8


def can_standardize(plan: Architecture) -> bool:
    return any(form_of(x) in _FORMS for s in _spaces(plan).values() for x in parts_of(s).values())


def blank_moments(plan: Architecture) -> Moments:
    return {
        field: {
            name: Normalizer.identity(part.shape or ())
            for name, part in parts_of(space).items()
            if form_of(part) in _FORMS
        }
        for field, space in _spaces(plan).items()
    }


def standardize(plan: Architecture, moments: Moments, inputs: Inputs) -> Inputs:
    """`inputs`, [T, B, A, ...], for one set of weights."""
    for field, space in _spaces(plan).items():
        if getattr(inputs, field) is None:  # the actor alone is given no global state
            continue
        parts = _floats(space, getattr(inputs, field), moments[field])
        for name, running in jax.lax.stop_gradient(moments[field]).items():
            scale = jax.lax.rsqrt(running.variance + _LEAST_VARIANCE)
            scaled = (parts[name] - running.mean) * scale
            parts[name] = jnp.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        view: Any = parts if isinstance(space, Dict) else parts[""]
        inputs = inputs._replace(**{field: view})
    return inputs


def observe_inputs(
    plan: Architecture, moments: Moments, inputs: Inputs, alive: Array, **over: Any
) -> Moments:
    """With one more rollout, for all sets of weights. `alive`, [T, B, A], is averaged `over`."""
    is_empty = (masked_count(alive, **over) == 0)[..., None]

    def with_batch(running: Normalizer, x: Array) -> Normalizer:
        x = x.reshape(*x.shape[:3], -1)
        mean = _mean_of(lambda x: x, x, alive, **over)
        variance = _mean_of(lambda x: (x - mean) ** 2, x, alive, **over)
        flat = jax.tree.map(lambda moment: moment.reshape(mean.shape), running)
        moved = flat.observe(mean, variance, is_empty)
        return jax.tree.map(lambda moment: moment.reshape(running.mean.shape), moved)

    observed: Moments = {}
    for field, space in _spaces(plan).items():
        parts = _floats(space, getattr(inputs, field), moments[field])
        observed[field] = {name: with_batch(m, parts[name]) for name, m in moments[field].items()}
    return observed


def _mean_of(
    term: Callable[[Array], Array], x: Array, alive: Array, axis: Axes, split: Split
) -> Array:
    """Of the living, on all devices. `x` is [T, B, A, F], or [T, B, 1, F] for the global state."""

    def total(x: Array, alive: Array) -> Array:
        return jnp.where(alive[..., None], term(x), 0).sum(axis or (0, 1, 2))

    # A CPU stores what it sums, and a whole rollout's terms would not fit in its cache.
    def step_by_step(*rollout: Array) -> Array:
        return jax.lax.map(lambda step: total(*add_axis(step)), rollout).sum(axis=0)

    count = jnp.maximum(masked_count(alive, axis=axis, split=split), 1)[..., None]
    return split.sum(by_platform(x, alive, cpu=step_by_step, accelerator=total)) / count


def _spaces(plan: Architecture) -> dict[str, Space]:
    spaces = {"obs": plan.observation_space, "global_state": plan.state_space}
    return {field: space for field, space in spaces.items() if space is not None}


def _floats(space: Space, view: Any, wanted: dict[str, Normalizer]) -> dict[str, Array]:
    """The parts of `view` by name, with the `wanted` ones as floats in their space's shape."""
    parts = dict(view) if isinstance(space, Dict) else {"": view}
    for name in wanted:
        part = parts_of(space)[name]
        parts[name] = as_floats(part, parts[name]).reshape(
            *parts[name].shape[:3], *part.shape or ()
        )
    return parts
