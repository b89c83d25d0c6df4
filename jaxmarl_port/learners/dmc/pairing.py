"""Two runs at one table: the first is the landlord, and the second both peasants."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Metrics, Pairing, episode_keys
from jaxmarl_port.learners.dmc.settings import DmcSettings
from jaxmarl_port.tasks.agents import by_agent, cannot_meet


def pair_players(first: DmcSettings, second: Config, seats: int | None) -> Pairing:
    if not isinstance(second, DmcSettings):
        raise cannot_meet(first.method, second.method)
    if seats not in (None, 1):
        raise InputError(
            "In DouDizhu the sides are the landlord and the peasants. Leave --seats out."
        )

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        landlord, peasant = first.agent.player(params[0]), second.agent.player(params[1])
        keys = episode_keys(key, episodes)
        ends = doudizhu.play_games(
            [landlord, peasant, peasant], jax.vmap(doudizhu.deal)(keys), keys
        )
        # The landlord stakes a point against each peasant, so ADP is twice the reward.
        points = 2 * doudizhu.score(ends, "adp")[:, :1] * jnp.array([1, -1])
        return by_agent(points)

    return Pairing(Evaluation(evaluate), seats=1, is_competitive=True)
