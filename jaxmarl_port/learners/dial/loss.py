"""The squared temporal-difference error of DIAL and RIAL, and two penalties on DIAL's messages."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.rollout import Episodes, Exploration, play, unroll_target
from jaxmarl_port.learners.dial.team import Team, Weights
from jaxmarl_port.networks.cnet import CNetOutput


def td_target(episodes: Episodes, value: Array, gamma: float) -> Array:
    """The rewards until the agent's next live step, plus its `value` there, [T, B, A]."""
    next_value = jnp.roll(jnp.where(episodes.live, value, 0.0), -1, axis=0).at[-1].set(0)
    never = jnp.zeros(value.shape[:2], bool)  # a game that has ended pays nothing
    return rl.lambda_returns(episodes.reward, next_value, never, never, gamma, 0.0, episodes.live)


def td_loss(config: DialOptions, episodes: Episodes, target: CNetOutput) -> Array:
    """Summed over live steps, and averaged over games and agents."""
    action_value = jnp.where(episodes.action_mask, target.q, -jnp.inf).max(axis=-1)
    squared_error = jnp.zeros_like(action_value)
    if config.algo == "rial":
        # An agent that nobody hears has no message to choose, so only its action has a value.
        message_value = jnp.where(episodes.speaks, target.message.max(axis=-1), action_value)
        if config.average_q:
            action_value = message_value = (action_value + message_value) / 2
        message_q = jnp.sum(episodes.output.message * episodes.message, axis=-1)
        message_error = message_q - td_target(episodes, message_value, config.gamma)
        squared_error += jnp.where(episodes.speaks, message_error**2, 0.0)
    taken = jax.nn.one_hot(episodes.action, target.q.shape[-1])
    action_q = jnp.sum(episodes.output.q * taken, axis=-1)
    squared_error += (action_q - td_target(episodes, action_value, config.gamma)) ** 2
    return jnp.where(episodes.live, squared_error, 0.0).sum(axis=0).mean()


def message_loss(config: DialOptions, episodes: Episodes, update: Array) -> Array:
    """Summed over the messages that are sent, and averaged over games."""
    logit, is_sent = episodes.output.message, episodes.speaks & episodes.live
    loss = jnp.zeros_like(logit)
    if config.logit_penalty is not None:
        # A saturated sigmoid passes no gradient, which freezes the first protocol to be found.
        loss += config.logit_penalty * logit**2
    if config.listening_loss is not None and episodes.counterfactual is not None:
        # Zero if the opposite message would have been answered with the opposite message.
        has_heard = episodes.hears.any(axis=-1).at[0].set(False)
        weight = config.listening_loss * has_heard[..., None]
        loss += weight * (logit + episodes.counterfactual) ** 2
    if (start := config.penalties_from) is not None:
        # At full weight, they would silence a team that has nothing to say yet.
        loss *= jnp.clip((update / config.horizon - start) / (1 - start), 0.0, 1.0)
    return jnp.where(is_sent[..., None], loss, 0.0).sum(axis=(0, 2, 3)).mean()


def episode_loss(
    weights: Weights,
    target_weights: Weights,
    team: Team,
    keys: Array,
    exploration: Exploration,
    update: Array,
) -> tuple[Array, Episodes]:
    """Plays the games of `keys`, [B], and returns their loss."""
    episodes, _ = play(team, weights, keys, exploration)
    played = jax.lax.stop_gradient(episodes)
    target = played.output
    if team.config.target_network:
        target = unroll_target(team, target_weights, played, exploration.message)
    loss = td_loss(team.config, episodes, target) + message_loss(team.config, episodes, update)
    return loss, episodes
