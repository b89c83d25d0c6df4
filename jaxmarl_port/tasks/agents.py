"""A game's agents in its scores: each one's own return, and each side's."""

import re
from collections.abc import Mapping
from typing import Any

from jaxmarl_envs.errors import InputError

MAX_AGENTS = 128  # each is an output of the compiled evaluation
_NAME = re.compile(r"agent_(\d+)_return")


def by_agent(returns: Any) -> dict[str, Any]:
    """From [..., A] to a metric for each agent, [...]. Empty for one agent, or for too many."""
    n_agents = returns.shape[-1]
    if not 1 < n_agents <= MAX_AGENTS:
        return {}
    return {f"agent_{agent}_return": returns[..., agent] for agent in range(n_agents)}


def side_metric(side: int) -> str:
    return f"side_{side}_return"


def is_of_some_episodes(metric: str) -> bool:
    """Whether it is NaN, and does not count, in an episode in which the policy sat elsewhere."""
    return re.fullmatch(r"(agent|side)_\d+_return", metric) is not None


def part_agents(metrics: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The team's metrics, and the agents' returns in the agents' order."""
    numbers = {name: int(found[1]) for name in metrics if (found := _NAME.fullmatch(name))}
    team = {name: values for name, values in metrics.items() if name not in numbers}
    return team, {name: metrics[name] for name in sorted(numbers, key=numbers.__getitem__)}


def cannot_meet(first: str, second: str) -> InputError:
    return InputError(f"A {first} run cannot play with a {second} run. Leave one of them out.")
