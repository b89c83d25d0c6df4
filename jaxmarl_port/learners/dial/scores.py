"""What a test measures in each episode, and on every schedule of the switch riddle."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import Env, OptionalMembers
from jaxmarl_envs.switch import NONE, TELL, SwitchRiddle
from jaxmarl_envs.switch.exact import MAX_SCHEDULES, NOTHING, count_schedules, exact_return
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.dial.channel import MAX_NUMBERED
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.rollout import episode_return, play, speak, split_by_step
from jaxmarl_port.learners.dial.team import Statistics, Team, Weights
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.xla.trees import take

_ROWS_AT_ONCE = 256  # one size, so that one program serves every day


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
        scores |= jax.vmap(optional.scores)(take(played.next_state, -1))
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


def can_play_every_schedule(config: DialOptions) -> bool:
    game, has_numbers = config.game, config.alphabet.n_messages <= MAX_NUMBERED
    # A subclass may have other rules.
    return type(game) is SwitchRiddle and count_schedules(game) <= MAX_SCHEDULES and has_numbers


def score_every_schedule(team: Team, trained: tuple[Weights, Statistics]) -> dict[str, float]:
    game, is_broadcast = cast(SwitchRiddle, team.config.game), team.config.channel == "broadcast"
    return {"exact_return": exact_return(game, _Prisoners(team, *trained), is_broadcast)}


class _Prisoners(NamedTuple):
    """A trained team, as `exact_return` plays it. R counts the prisoners' histories."""

    team: Team
    weights: Weights
    statistics: Statistics

    def start(self, n_agents: int) -> Any:
        hidden = jax.device_get(self.team.blank_memory(1).hidden)
        return hidden, np.full((n_agents, 1), NOTHING, np.int32)

    def play_day(
        self, day: int, memory: Any, inside: np.ndarray, heard: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        count, parts = inside.shape[1], []
        for first in range(0, count, _ROWS_AT_ONCE):
            rows = np.minimum(first + np.arange(_ROWS_AT_ONCE), count - 1)
            part = jax.tree.map(lambda x, rows=rows: x[:, rows], (*memory, inside, heard))
            parts.append(_play_day(*self, day, *part))
        return jax.tree.map(lambda *x: np.concatenate(x, axis=1)[:, :count], *parts)


@partial(jax.jit, static_argnums=0)
def _play_day(
    team: Team,
    weights: Weights,
    statistics: Statistics,
    day: Array,
    hidden: Hidden,
    said: Array,
    inside: Array,
    heard: Array,
) -> tuple[Any, Array, Array]:
    """`said`, [A, R], is yesterday's own message, if anyone heard it."""
    config, (n_agents, count) = team.config, inside.shape
    inputs = team.encode(
        obs=inside.T[..., None].astype(jnp.float32),
        action=jnp.full((count, n_agents), jnp.where(day == 0, -1, NONE)),  # or it would be over
        said=config.alphabet.from_number(said.T),
        heard=jax.lax.collapse(config.alphabet.from_number(heard.swapaxes(0, 1)), 2),
    )
    today = take(statistics, day)
    hidden, output, _ = team.apply(weights, today, hidden, inputs)
    says = config.alphabet.to_number(speak(team, output.message, None)).T
    is_heard = inside | (config.channel == "broadcast")
    return (hidden, jnp.where(is_heard, says, NOTHING)), output.q.argmax(axis=-1).T == TELL, says
