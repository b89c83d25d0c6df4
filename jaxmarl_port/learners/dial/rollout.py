"""Whole episodes, played so that gradients can flow back through the messages."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.core import Observation, TimeStep
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.team import Memory, Statistics, Team, Weights
from jaxmarl_port.learners.schedules import ramp
from jaxmarl_port.networks.cnet import CNetOutput
from jaxmarl_port.xla.trees import take

_CALIBRATION_EPISODES = 64


class Exploration(NamedTuple):
    """The agents' randomness in training. An action's scores are zero unless it explores."""

    action: Array | None  # [T, B, A, actions]
    message: Array | None  # [T, B, A, M] DIAL's noise, or RIAL's scores


GREEDY = Exploration(None, None)  # decides as in a test, but in the training game


class Episodes(NamedTuple):
    obs: Observation  # [T, B, A, ...]
    action_mask: Array  # [T, B, A, actions]
    hears: Array  # [T, B, A, A] by listener, then speaker
    output: CNetOutput  # [T, B, A, ...]
    action: Array  # [T, B, A]
    message: Array  # [T, B, A, M]
    speaks: Array  # [T, B, A] bool: the message reaches someone
    reward: Array  # [T, B, A]
    live: Array  # [T, B, A] bool: the episode has not ended, and the agent is in it
    alive: Array | None = None  # [T, B, A] bool: the same, but still true after the end
    running: Array | None = None  # [T, B] bool: the episode has not ended
    state: Any = None  # [T, B, ...] the game's
    next_state: Any = None  # [T, B, ...]
    # [T, B, A or 1, M] in training: the logits, had every message of the step before been inverted
    counterfactual: Array | None = None


def episode_return(episodes: Episodes) -> Array:
    """The mean over agents, [B]."""
    return episodes.reward.sum(axis=0).mean(axis=-1)


def epsilon_at(config: DialOptions, update: Array) -> Array:
    return config.epsilon * config.epsilon_decay ** jnp.float32(update)


def noise_at(config: DialOptions, update: Array) -> Any:
    noise = ramp(config.noise, config.final_noise, config.horizon)
    return noise(update) if callable(noise) else noise


def draw_exploration(team: Team, keys: Array, update: Array) -> Exploration:
    """Draws for the games of `keys`, [B]. Actions and messages explore independently."""
    config = team.config
    epsilon, noise = epsilon_at(config, update), noise_at(config, update)
    steps_and_agents = (config.game.max_steps, config.game.n_agents)

    def scores(key: Array, n_choices: int) -> Array:
        draws = jax.random.uniform(key, (*steps_and_agents, 1 + n_choices))
        return jnp.where(draws[..., :1] < epsilon, 1.0 + draws[..., 1:], 0.0)

    def of_one_game(key: Array) -> Exploration:
        action_key, message_key = jax.random.split(key)
        if config.algo == "rial":
            message = scores(message_key, config.message_size)
        else:
            message = noise * config.alphabet.draw_noise(message_key, steps_and_agents)
        return Exploration(scores(action_key, team.n_actions), message)

    return jax.vmap(of_one_game, out_axes=1)(keys)


def choose(q: Array, legal: Array | bool, random_scores: Array | None) -> Array:
    """The best legal choice along the last axis: by `random_scores` if there are any, else `q`."""
    if random_scores is not None:
        q = jnp.where(random_scores > 0, random_scores, q)
    return jnp.where(legal, q, -jnp.inf).argmax(axis=-1).astype(jnp.int32)


def speak(team: Team, logits: Array, draws: Array | None) -> Array:
    """Messages from the network's outputs, both [..., M]. Without `draws` it is a test."""
    config = team.config
    if config.algo == "rial":
        return jax.nn.one_hot(choose(logits, True, draws), config.message_size)
    if draws is None:
        return config.alphabet.discretise(logits)
    return config.alphabet.regularise(logits, draws, config.temperature)


def decide(
    team: Team, output: CNetOutput, seen: TimeStep, exploration: Exploration | None
) -> tuple[Array, Array]:
    """One step's actions, [B, A], and messages, [B, A, M]. Without `exploration` it is a test."""
    action_scores, message_draws = exploration or (None, None)
    message = speak(team, output.message, message_draws)
    return choose(output.q, seen.action_mask, action_scores), _if_present(seen.alive, message)


def play(
    team: Team,
    weights: Weights,
    keys: Array,
    exploration: Exploration | None = None,
    statistics: Statistics = None,
    muted: bool = False,
) -> tuple[Episodes, Statistics]:
    """An episode for each of `keys`, [B]. Training gives `exploration`; a test, `statistics`.

    If the channel is `muted`, every message is zero.
    """
    config = team.config
    game = config.game if exploration else config.test_game
    keys = split_by_step(keys, game.max_steps)
    state, seen = jax.vmap(game.reset)(keys[0])
    images = team.encode_fixed_images(weights, take(statistics, 0), seen.obs)

    def one_step(carry: Any, inputs: Any) -> tuple[Any, tuple[Episodes, Statistics]]:
        state, seen, memory = carry
        step_keys, draws, given, is_first = inputs
        hears = jax.vmap(team.hears)(state)
        hidden, output, used = team.forward(
            weights, given, memory, seen.obs, hears, is_first, images
        )
        action, message = decide(team, output, seen, draws)
        message = jnp.zeros_like(message) if muted else message
        counterfactual = None
        if draws and config.listening_loss is not None:
            counterfactual = team.counterfactual_logits(
                weights, used, memory, seen.obs, hears, images
            )
        next_state, outcome = jax.vmap(game.step)(state, action, step_keys)
        record = Episodes(
            obs=seen.obs,
            action_mask=seen.action_mask,
            hears=hears,
            output=output,
            action=action,
            message=message,
            speaks=team.speakers(jax.vmap(team.hears)(next_state)),
            reward=outcome.reward,
            live=seen.alive & ~seen.done[:, None],
            alive=seen.alive,
            running=~seen.done,
            state=state,
            next_state=next_state,
            counterfactual=counterfactual,
        )
        return (next_state, outcome, Memory(hidden, action, message)), (record, used)

    start = state, seen, team.blank_memory(keys.shape[1])
    steps = keys[1:], exploration, statistics, _is_first(team)
    return jax.lax.scan(one_step, start, steps)[1]


@partial(jax.jit, static_argnames=("team", "muted"))
def play_tests(
    team: Team, weights: Weights, statistics: Statistics, keys: Array, muted: bool = False
) -> Episodes:
    return play(team, weights, keys, statistics=statistics, muted=muted)[0]


def unroll_target(
    team: Team, weights: Weights, episodes: Episodes, noise: Array | None
) -> CNetOutput:
    """The target network's outputs, [T, B, A, ...], along episodes that were played already.

    In DIAL it passes its own messages, with the same `noise`, [T, B, A, M]. In RIAL messages are
    actions, and so part of the history.
    """
    images = team.encode_fixed_images(weights, None, take(episodes.obs, 0))

    def one_step(memory: Memory, inputs: Any) -> tuple[Memory, CNetOutput]:
        played, step_noise, is_first = inputs
        hidden, output, _ = team.forward(
            weights, None, memory, played.obs, played.hears, is_first, images
        )
        is_rial = team.config.algo == "rial"
        message = played.message if is_rial else speak(team, output.message, step_noise)
        return Memory(hidden, played.action, _if_present(played.alive, message)), output

    start = team.blank_memory(episodes.action.shape[1])
    return jax.lax.scan(one_step, start, (episodes, noise, _is_first(team)))[1]


def calibrate(team: Team, weights: Weights, update: Array) -> Statistics:
    """Batch normalisation's statistics for a test, from a fixed batch of training episodes.

    The test batch's own statistics would let its episodes affect each other. Running averages lag
    behind the weights, enough to lose a quarter of the return on some seeds.
    """
    if not team.config.batch_norm:
        return {}
    n_games = max(team.config.batch_size, _CALIBRATION_EPISODES)
    keys = jax.random.split(jax.random.key(0), (2, n_games))
    return play(team, weights, keys[0], draw_exploration(team, keys[1], update))[1]


def split_by_step(keys: Array, n_steps: int) -> Array:
    """[1 + T, B] for the reset and each step, from the episodes' `keys`, [B]."""
    return jax.vmap(lambda key: jax.random.split(key, n_steps + 1), out_axes=1)(keys)


def _if_present(is_present: Array, message: Array) -> Array:
    """An absent agent sends nothing."""
    return jnp.where(is_present[..., None], message, 0.0)


def _is_first(team: Team) -> Array:
    """[T] bool. The first step starts from a zero state, whose products need no computing."""
    return jnp.arange(team.config.game.max_steps) == 0
