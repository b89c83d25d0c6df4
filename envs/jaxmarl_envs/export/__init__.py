"""Our games behind other libraries' interfaces, one game and one step at a time."""

from typing import Any

from jaxmarl_envs.core import Env
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.export.team import TeamEnv

__all__ = ["to_gymnasium", "to_pettingzoo"]


def to_gymnasium(env: Env, render_mode: str | None = None) -> TeamEnv:
    """`env` as a Gymnasium environment, in which one player acts for all the agents."""
    return TeamEnv(env, render_mode)


def to_pettingzoo(env: Env, render_mode: str | None = None) -> Any:
    """`env` as a PettingZoo parallel environment."""
    try:
        from jaxmarl_envs.export.parallel import ParallelGame
    except ImportError as error:
        raise InputError(
            f"to_pettingzoo needs the pettingzoo package ({error}). Run: pip install pettingzoo"
        ) from error
    return ParallelGame(env, render_mode)
