"""What a test measures in each episode."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.core import Env, OptionalMembers
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.dial.rollout import episode_return, play, split_by_step
from jaxmarl_port.learners.dial.team import Statistics, Team, Weights


def score_episodes(team: Team, weights: Weights, statistics: Statistics, keys: Array) -> Metrics:
    """Each metric is [B], for `keys`, [B]."""
    game = team.config.test_game
    optional = OptionalMembers.of(game)
    played, _ = play(team, weights, keys, statistics=statistics)
    returns = episode_return(played)
    scores = {
        "eval_return": returns,
        "episode_length": jnp.sum(jnp.asarray(played.running), axis=0, dtype=jnp.float32),
    }
    if optional.scores:
        scores |= jax.vmap(optional.scores)(jax.tree.map(lambda x: x[-1], played.next_state))
    # A share of a return that is not positive would be infinite, or rank teams backwards.
    if optional.oracle_return is not None and optional.oracle_return > 0:
        expected = optional.oracle_return
        if optional.oracle_action:
            # Its mean is still return / expected, but lucky episodes cannot lift it above 1.
            regret = _play_oracle(game, optional.oracle_action, keys) - returns
            scores["normalized_return"] = 1 - regret / expected
        else:
            scores["normalized_return"] = returns / expected
    return scores


def _play_oracle(game: Env, oracle_action: Callable[[Any], Array], keys: Array) -> Array:
    """Its return, [B], in the episodes that `play` deals from the same keys."""

    def one_step(state: Any, keys: Array) -> tuple[Any, Array]:
        state, outcome = jax.vmap(game.step)(state, jax.vmap(oracle_action)(state), keys)
        return state, outcome.reward

    keys = split_by_step(keys, game.max_steps)
    rewards = jax.lax.scan(one_step, jax.vmap(game.reset)(keys[0])[0], keys[1:])[1]
    return rewards.sum(axis=0).mean(axis=-1)
