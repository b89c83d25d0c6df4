"""Cuts rollouts into sequences and deals those among minibatches. A team stays together."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.actor_critic.settings import Settings


def cut(tree: Any, length: int) -> Any:
    """[T, B, ...] to [length, sequences, ...], with each game's sequences next to each other."""

    def cut_leaf(x: Array) -> Array:
        pieces = x.reshape(-1, length, *x.shape[1:])
        return jnp.moveaxis(pieces, 0, 2).reshape(length, -1, *x.shape[2:])

    return jax.tree.map(cut_leaf, tree)


def deal(settings: Settings, split: Split, key: Array) -> Array:
    """Which of this device's sequences each step of the optimiser takes, [steps, sequences].

    Small groups of games are each dealt evenly among the minibatches. No group spans two devices,
    so a minibatch is the same however the batch is divided, and no data changes device.
    """
    size = settings.games_per_deal * settings.sequences_per_game
    keys = split.keys(key, settings.n_envs // settings.games_per_deal)
    in_order = jnp.tile(jnp.arange(size), (settings.epochs, 1))
    shuffled = jax.vmap(lambda key: jax.random.permutation(key, in_order, 1, independent=True))(
        keys
    )
    numbered = shuffled + size * jnp.arange(len(keys))[:, None, None]  # [groups, epochs, size]
    steps = settings.epochs * settings.minibatches
    return numbered.reshape(len(keys), steps, -1).swapaxes(0, 1).reshape(steps, -1)
