"""The sides of well-known packages' games, which do not say, and whose random play seldom pays."""

import re
from typing import Any

from jaxmarl_envs.sides import Sides, numbered

_PACKAGES_OF_TEAMS = ("lbforaging", "rware")
# Of PettingZoo's own games, by our names for them.
_TEAMS = re.compile(r"(butterfly|sisl)\.\w+|classic\.hanabi_v\d+|atari\.entombed_cooperative_v\d+")
_PARTICLES = re.compile(r"mpe2?\.\w+_v\d+")
_EACH_ALONE = re.compile(r"classic\.\w+|atari\.warlords_v\d+")
_TWO_SIDES = re.compile(r"atari\.\w+_v\d+")  # in a game of four, partners sit apart
_ADVERSARY = re.compile(r"(adversary|leadadversary|eve)_\d+")


def known_sides(name: str, env: Any, n_agents: int) -> Sides | None:
    family, _, member = name.partition("/")
    if family == "gymnasium":
        package = type(env.unwrapped).__module__.partition(".")[0]
        return (0,) * n_agents if package in _PACKAGES_OF_TEAMS else None
    if _TEAMS.fullmatch(member):
        return (0,) * n_agents
    if _PARTICLES.fullmatch(member):
        return numbered(bool(_ADVERSARY.fullmatch(agent)) for agent in env.possible_agents)
    if _EACH_ALONE.fullmatch(member):
        return tuple(range(n_agents))
    return numbered(seat % 2 for seat in range(n_agents)) if _TWO_SIDES.fullmatch(member) else None
