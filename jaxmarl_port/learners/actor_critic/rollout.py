"""Playing. It needs the actor only, and records all that learning needs, even an update later."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Batch, TimeStep
from jaxmarl_port.learners.actor_critic.team import Params, Team, forget, sample
from jaxmarl_port.networks.actor_critic import Seen
from jaxmarl_port.networks.distributions import to_game
from jaxmarl_port.networks.recurrence import Hidden


class Playing(NamedTuple):
    """B games between two steps."""

    state: Any  # the Batch's
    step: TimeStep  # [B, ...] what to act on
    hidden: Hidden  # [B, A, width] the actor's
    earned: Array  # [B] in this episode, as the mean over agents


class Rollout(NamedTuple):
    seen: Seen  # [T, B, ...]
    alive: Array  # [T, B, A] when acting
    hidden: Hidden  # [T, B, A, width] the actor's, before the step
    action: Array  # [T, B, A, C] in the distribution's form
    log_prob: Array  # [T, B, A] under the weights that acted
    reward: Array  # [T, B, A]
    outcome: Seen  # [T, B, ...] after the step and before any restart
    terminated: Array  # [T, B]
    done: Array  # [T, B] terminated or truncated
    earned: Array  # [T, B] in the episode, with this step


def start_playing(team: Team, batch: Batch, keys: Array) -> Playing:
    state, step = batch.reset(keys)
    return Playing(state, step, team.blank_memory(len(keys)).actor, jnp.zeros(len(keys)))


def collect(
    team: Team, batch: Batch, params: Params, playing: Playing, keys: Array, length: int
) -> tuple[Playing, Rollout]:
    """Plays `length` steps. A game's steps depend on its own entry of `keys`, [B], only."""

    def advance(playing: Playing, keys: Array) -> tuple[Playing, Rollout]:
        action_keys, game_keys = keys
        hidden, policy = team.act(params, playing.hidden, playing.step)
        action = sample(policy, action_keys)
        played = to_game(team.architecture.action_space, action)
        state, (outcome, upcoming) = batch.step(playing.state, played, game_keys)
        earned = playing.earned + outcome.reward.mean(axis=-1)
        record = Rollout(
            seen=team.see(playing.step),
            alive=playing.step.alive,
            hidden=playing.hidden,
            action=action,
            log_prob=policy.log_prob(action),
            reward=outcome.reward,
            outcome=team.see(outcome),
            terminated=outcome.terminated,
            done=outcome.done,
            earned=earned,
        )
        carried = forget(hidden, outcome.done), jnp.where(outcome.done, 0, earned)
        return Playing(state, upcoming, *carried), record

    step_keys = jax.vmap(lambda key: jax.random.split(key, (length, 2)), out_axes=2)(keys)
    return jax.lax.scan(advance, playing, step_keys)
