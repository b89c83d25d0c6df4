"""Two-player Pong, on the device or on the host. Workers import this, and must not need JAX."""

from typing import TYPE_CHECKING

import numpy as np

from jaxmarl_envs.errors import InputError, read_size, require_choice
from jaxmarl_envs.pong.episodes import ENGINES, Setup
from jaxmarl_envs.pong.host import HostPong
from jaxmarl_envs.pong.opponents import OPPONENTS, Opponents
from jaxmarl_envs.pong.views import View

if TYPE_CHECKING:
    from jaxmarl_envs.pong.device import DevicePong

__all__ = ["OPPONENTS", "make_pong"]


def make_pong(
    *,
    engine: str | None = None,
    n_agents: int = 1,
    opponent: Opponents | None = None,
    observation: str = "state",
    stack: int = 4,
) -> "DevicePong | HostPong":
    """An Env for the engine "device", or a HostGame for "host".

    Without an `engine` it is an Env, and a run may choose either.
    Two agents without an `opponent` play each other. With one, the second agent is padding.
    Of several opponents, each episode meets one at random.
    """
    if engine is not None:
        require_choice("Pong engine", engine, ENGINES)
    n_agents = read_size("n_agents", n_agents)
    if n_agents > 2:
        raise InputError(f"Pong has two bats, so n_agents must be 1 or 2, not {n_agents}.")
    game = HostPong(Setup(n_agents, View(observation, stack), is_self_play=True), np.ones(1, bool))
    game.engines = (engine,) if engine else tuple(ENGINES)
    if opponent is not None or n_agents == 1:
        game = game.facing(opponent)
    return game.on_engine(engine or "device")
