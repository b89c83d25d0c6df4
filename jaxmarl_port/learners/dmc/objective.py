"""Whether a network was trained for wins or for points, as its values show."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.doudizhu.game import take_back
from jaxmarl_port.learners.dmc.agent import Agent, Params

_GAMES = 256  # a third of them have a bomb


def estimates_wins(agent: Agent, params: Params) -> bool:
    """A move that empties the hand is worth the winner's reward: 1, which a bomb doubles in points.

    It is false of a network that has not learnt that much. `adp` and `logadp` part only at the
    second bomb, and by less than a network errs, so values cannot tell those two apart.
    """
    bombs, values = jax.device_get(_winning_moves(agent, params))
    plain, after_bombs = np.median(values[bombs == 0]), np.median(values[bombs > 0])
    return bool(0.6 < plain < 1.2 and 0.85 < after_bombs / plain < 1.15)


@partial(jax.jit, static_argnums=0)
def _winning_moves(agent: Agent, params: Params) -> tuple[Array, Array]:
    """The bombs in each game of random play, and the value of its last move, both [games]."""
    keys = jax.random.split(jax.random.key(0), (2, _GAMES))
    players = [doudizhu.random_player] * len(SEATS)
    ends = doudizhu.play_games(players, jax.vmap(doudizhu.deal)(keys[0]), keys[1])
    positions, moves = jax.vmap(take_back)(ends).position, ends.history[:, -1]
    values = [agent.outputs(params[name], positions, moves, n) for n, name in enumerate(SEATS)]
    return ends.bombs, jnp.stack(values)[positions.seat, jnp.arange(_GAMES), 0]
