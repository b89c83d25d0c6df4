"""Agents of two runs in one team. Each hears what the other really sends."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Metrics, Pairing, Split, episode_keys
from jaxmarl_port.learners.dial.learner import DialLearner
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.policy import DialPolicy
from jaxmarl_port.storage.identify import require_same_task
from jaxmarl_port.tasks.agents import by_agent, cannot_meet


def pair_teams(first: DialOptions, second: Config) -> Pairing:
    if not isinstance(second, DialOptions):
        raise cannot_meet(first.method, second.method)
    require_same_task(first, second)
    if first.alphabet != second.alphabet:
        raise InputError(
            "These runs send different kinds of message. Name runs with the same --algo, "
            "--message-bits, --vocabulary and --message-length."
        )
    learners = DialLearner(first, Split()), DialLearner(second, Split())

    def evaluate(held: np.ndarray, params: Any, key: Array, episodes: Array) -> Metrics:
        policies = [each.policy(weights) for each, weights in zip(learners, params, strict=True)]
        return by_agent(jax.vmap(partial(_play, policies, held))(episode_keys(key, episodes)))

    return Pairing((0,) * first.game.n_agents, lambda _, held: Evaluation(partial(evaluate, held)))


def _play(policies: list[DialPolicy], held: np.ndarray, key: Array) -> Array:
    """Each agent's return in one episode, [A]."""
    game = policies[0].env
    hears = OptionalMembers.of(game).hears
    keys = jax.random.split(key, game.max_steps + 1)

    def one_step(carry: Any, key: Array) -> tuple[Any, Array]:
        state, step, memories = carry
        (ours, our_action), (theirs, their_action) = (
            policy.act(memory, step, hears and hears(state))
            for policy, memory in zip(policies, memories, strict=True)
        )
        sent = jnp.where(held[:, None], ours.message, theirs.message)[None]
        memories = [m._replace(agents=m.agents._replace(message=sent)) for m in (ours, theirs)]
        state, step = game.step(state, jnp.where(held, our_action, their_action), key)
        return (state, step, memories), step.reward

    start = (*game.reset(keys[0]), [policy.start() for policy in policies])
    return jax.lax.scan(one_step, start, keys[1:])[1].sum(axis=0)
