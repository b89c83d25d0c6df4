"""What `match` needs from a method: one game in which two runs' weights play."""

from typing import NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.agent_returns import MAX_AGENTS
from jaxmarl_port.core.host import HostEvaluation
from jaxmarl_port.core.learner import Evaluation


class Pairing(NamedTuple):
    """Its evaluation takes a pair of weights, and gives every agent's return."""

    evaluation: Evaluation | HostEvaluation
    seats: int  # the first weights play this many agents, and the second the rest
    is_competitive: bool | None = None  # None leaves it to the returns


def count_seats(n_agents: int, asked: int | None) -> int:
    """By default half, which suits two teams."""
    if not 2 <= n_agents <= MAX_AGENTS:
        raise InputError(
            f"A match needs a game of 2 to {MAX_AGENTS} agents, and this one has {n_agents}. "
            "Compare these runs with report."
        )
    if asked is not None and asked >= n_agents:
        raise InputError(f"--seats must be at most {n_agents - 1} in this game, not {asked}.")
    return asked or n_agents // 2


def cannot_meet(first: str, second: str) -> InputError:
    return InputError(f"A {first} run cannot play with a {second} run. Leave one of them out.")
