"""Checks a model against the actor that it was made from, on episodes that the policy plays."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port.acting.actor import Observation, obeys_hears
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.export.episodes import Steps, play_episodes
from jaxmarl_port.export.greedy import GreedyPolicy, UnfitError
from jaxmarl_port.export.names import named_arrays
from jaxmarl_port.xla.trees import take, where_rows

_MOST_STEPS = 2048
_EPISODES = 4, 256  # at least and at most
_TOLERANCE = 1e-3
_ROUNDING = 1e-5  # by which share of a weight two libraries' sums may differ
_ROUNDINGS = 32


class _EnoughError(Exception):
    """Ends the playing."""


def play_trial(learner: AlgorithmLearner, params: Any) -> Steps:
    """Whole episodes, unless they are very long."""
    parts: list[Steps] = []

    def receive(steps: Steps) -> None:
        parts.append(steps._replace(seen_next=None))  # type: ignore[arg-type]
        if sum(len(x.episode) for x in parts) >= _MOST_STEPS:
            raise _EnoughError

    n_episodes = int(np.clip(_MOST_STEPS // learner.task.eval_env.max_steps, *_EPISODES))
    with suppress(_EnoughError):
        play_episodes(learner, params, jax.random.key(0), n_episodes, receive)
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def require_agreement(policy: GreedyPolicy, session: Any, steps: Steps) -> None:
    """Raises UnfitError unless the model of `session` gives the actor's actions and memory.

    At each step the actor goes on from the model's memory, so that roundings do not add up.
    """
    by_episode = [np.flatnonzero(steps.episode == x) for x in np.unique(steps.episode)]
    n_games, flat = len(by_episode), policy.memory
    carry, memory = policy.actor.initial_carry(n_games), np.zeros((n_games, flat.size), np.float32)
    unpack = jax.jit(jax.vmap(flat.unpack))

    @jax.jit
    def act(carry: Any, seen: Observation, time: int, params: Any) -> tuple[Any, Array]:
        keys = jax.random.split(jax.random.key(time), n_games)
        with jax.default_matmul_precision("highest"):  # a GPU's default is coarser than float32
            return policy.actor.act(params, carry, seen, keys, greedy=True)[:2]

    for time in range(max(map(len, by_episode))):
        seen = take(steps.seen, [rows[time % len(rows)] for rows in by_episode])
        hears = seen.hears if obeys_hears(policy.actor) else None
        seen = seen._replace(global_state=None, hears=hears)
        given = named_arrays(seen._asdict() | {"memory": memory})
        action, *rest = _run(session, {name: given[name] for name in policy.inputs})
        act_with = partial(act, carry, seen, time)
        counts = seen.alive if policy.acts_for_each_mover else np.ones_like(seen.alive)
        if rest:
            (memory,) = rest
            carry = unpack(memory)
        if not _agrees(act_with, policy.params, carry, action, counts):
            raise UnfitError(
                f"its model acts otherwise than the policy at step {time} of an episode. That "
                "happens if an actor draws at random even when greedy, or if jax2onnx errs"
            )


def _run(session: Any, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The first game goes in a batch of its own, so that two sizes are tried."""
    parts = [take(inputs, rows) for rows in (slice(1), slice(1, None))]
    try:
        results = [session.run(None, x) for x in parts if len(x["action_mask"])]
    except Exception as error:
        raise UnfitError("onnxruntime cannot run its model") from error
    return list(map(np.concatenate, zip(*results, strict=True)))


def _agrees(
    act_with: Callable[[Any], Any], params: Any, carry: Any, action: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether each game's results are the actor's, or are so after a rounding of the weights.

    That lets either of two actions pass where they all but tie.
    """
    agrees, weights = np.zeros(len(action), bool), params
    for seed in range(_ROUNDINGS):
        our_carry, ours = jax.device_get(act_with(weights))
        if ours.shape != action.shape:
            return False
        theirs = jax.tree.leaves((carry, where_rows(counts, action, ours)))
        pairs = zip(theirs, jax.tree.leaves((our_carry, ours)), strict=True)
        agrees |= np.all([_are_close(*pair) for pair in pairs], axis=0)
        if agrees.all():
            return True
        weights = _rounded(params, np.random.default_rng(seed))
    return False


def _are_close(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """[B]"""
    tolerance = _TOLERANCE if jnp.issubdtype(those.dtype, jnp.floating) else 0
    close = np.isclose(np.asarray(these, float), np.asarray(those, float), tolerance, tolerance)
    return close.all(axis=tuple(range(1, close.ndim)))


def _rounded(params: Any, generator: np.random.Generator) -> Any:
    def shake(x: Array) -> Any:
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return x
        return (np.asarray(x) * generator.normal(1, _ROUNDING, x.shape)).astype(x.dtype)

    return jax.tree.map(shake, params)
