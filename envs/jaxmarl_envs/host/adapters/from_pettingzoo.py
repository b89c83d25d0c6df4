"""PettingZoo's environments, as `pettingzoo/<module>`."""

import importlib
import importlib.util
import itertools
import math
import re
import warnings
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from jaxmarl_envs.errors import InputError, describe_failure, require_flag, spelled, suggest
from jaxmarl_envs.host.adapters.actions import Actions
from jaxmarl_envs.host.adapters.foreign import (
    ForeignGame,
    Turn,
    explaining_failure,
    own_limit,
)
from jaxmarl_envs.host.adapters.masks import MASK, find_mask
from jaxmarl_envs.host.adapters.observations import Observations
from jaxmarl_envs.host.notes import say_once
from jaxmarl_envs.registry import import_users_module

_MAMUJOCO = "gymnasium_robotics.mamujoco_v1"  # as its manual imports it, though it lies deeper
_OWN = re.compile(
    r"(mpe2|(pettingzoo\.)?(atari|butterfly|mpe|sisl))\.\w+_v\d+|(pettingzoo\.)?classic\.\w+|"
    + re.escape(_MAMUJOCO),
    re.ASCII | re.IGNORECASE,
)
_WALKER_SIZE = 24  # numbers in multiwalker's state
_is_close = partial(math.isclose, rel_tol=1e-3, abs_tol=1e-4)  # totals may be in single precision


def is_own(name: str) -> bool:
    """Whether `name` can mean only a game of `pettingzoo`, `mpe2` or multi-agent MuJoCo."""
    return _OWN.fullmatch(name) is not None


def canonical_member(name: str) -> str:
    """Of a name that `is_own`."""
    name = name.lower().removeprefix("pettingzoo.")
    package = "mpe2" if name.startswith("mpe") else "pettingzoo"
    package = "gymnasium_robotics" if name == _MAMUJOCO else package
    if importlib.util.find_spec(package) is None:
        raise InputError(
            f"pettingzoo/{name} needs the package {package}. Run: pip install {package}"
        )
    games = [*_installed_games(), _MAMUJOCO]
    by_stem = {game.rpartition("_v")[0]: game for game in games}  # a classic needs no version
    return spelled("PettingZoo game", by_stem.get(name, name), games)


def find_factory(name: str) -> Callable[..., ForeignGame]:
    with explaining_failure(f"pettingzoo/{name}"):
        module = _import_own(name) if is_own(name) else _import_other(name)
    if name == _MAMUJOCO:
        return partial(MujocoGame, name, module.__name__)
    for adapter in (PettingZooGame, TurnBasedGame):
        if hasattr(module, adapter.factory_name):
            return partial(adapter, name, module.__name__)
    raise InputError(f"{module.__name__} has neither parallel_env nor env. Give it one of them.")


def code_of(name: str) -> list[Any]:
    if is_own(name):
        return []
    module, makers = _import_other(name), (PettingZooGame, TurnBasedGame)
    return [getattr(module, x.factory_name) for x in makers if hasattr(module, x.factory_name)][:1]


def _installed_games() -> list[str]:
    games = []
    for package, pattern in (("mpe2", "*_v*.py"), ("pettingzoo", "*/*_v*.py")):
        spec = importlib.util.find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            games += [f"{file.parent.name}.{file.stem}" for file in Path(folder).glob(pattern)]
    return sorted(filter(is_own, games))


def _import_own(name: str) -> Any:
    family, _, member = name.partition(".")
    if name == _MAMUJOCO:
        return getattr(importlib.import_module(family), member)
    package = "mpe2" if family == "mpe2" else f"pettingzoo[{family}]"
    try:
        return importlib.import_module(name if family == "mpe2" else f"pettingzoo.{name}")
    except ModuleNotFoundError as error:
        raise InputError(
            f'pettingzoo/{name} needs {error.name}. Run: pip install "{package}"'
        ) from error


def _import_other(name: str) -> Any:
    try:
        return import_users_module(name)
    except InputError as error:
        if "_v" in name and isinstance(error.__cause__, ModuleNotFoundError):
            raise InputError(f"{error} {suggest(name, _installed_games())}") from error
        raise


class ZooGame(ForeignGame):
    """The agents are `possible_agents`, in order."""

    return_convention = "per agent, as in PettingZoo"
    factory_name: str  # of the module's function that builds the environment

    def __init__(
        self,
        name: str,
        module: str,
        /,
        *,
        max_steps: int | None = None,
        render: bool = False,
        **options: Any,
    ) -> None:
        self._module = module
        self._joins_observations = options.pop("join_observations", self.takes_turns)
        require_flag("join_observations", self._joins_observations)
        if self.takes_turns and not self._joins_observations:
            raise InputError(
                "A game of turns always joins its observations. Leave that option out."
            )
        observes = options.pop("observe_waiting", None)
        if observes is not None:
            require_flag("observe_waiting", observes)
        if observes and not self.takes_turns:
            raise InputError(f"Nobody waits in pettingzoo/{name}. Leave out observe_waiting.")
        self.observes_waiting = bool(observes)
        super().__init__(f"pettingzoo/{name}", max_steps, render, options)
        if observes is None:
            self.observes_waiting = self.can_observe_waiting

    def build(self, **render_mode: Any) -> Any:
        # PettingZoo warns of importing a game by its module.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            factory = getattr(importlib.import_module(self._module), self.factory_name)
        return factory(**self.options, **self.raised_limit, **render_mode)

    def _describe_agents(self, env: Any) -> None:
        """Starts an episode, and sets `observations` and `actions`."""
        env.reset(seed=0)
        self._agents = list(env.possible_agents)
        spaces = [env.observation_space(agent) for agent in self._agents]
        self.observations = Observations(spaces, (MASK,), self.text_words)
        self.actions = Actions([env.action_space(agent) for agent in self._agents])


class PettingZooGame(ZooGame):
    """All agents act at once. One is alive while the game lists it."""

    factory_name = "parallel_env"

    def describe(self, env: Any) -> int | None:
        self._describe_agents(env)
        self.states = None if self._joins_observations else _describe_state(env, self.text_words)
        option, steps = own_limit(env) or (None, None)
        return self.options.get("max_cycles", steps if option == "max_cycles" else None)

    def reset(self, env: Any, seed: int) -> Turn:
        obs, infos = env.reset(seed=seed)
        return self._show(obs, infos, env.agents)

    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn:
        acting = dict(itertools.compress(zip(self._agents, actions, strict=True), alive))
        obs, rewards, terminations, truncations, infos = env.step(dict(acting))
        ended = [agent for agent in acting if terminations.get(agent) or truncations.get(agent)]
        is_over = all(agent in ended for agent in env.agents)
        was_cut = is_over and any(truncations.get(a) and not terminations.get(a) for a in acting)
        return self._show(obs, infos, acting if is_over else env.agents)._replace(
            reward=[float(rewards.get(agent, 0.0)) for agent in self._agents],
            terminated=is_over and not was_cut,
            truncated=was_cut,
        )

    def read_state(self, env: Any) -> Any:
        if self._module.startswith("pettingzoo.sisl.multiwalker_"):
            return _state_of_walkers(env.unwrapped.env)
        return env.state()

    def _show(self, obs: Mapping, infos: Mapping, alive: Container[Any]) -> Turn:
        return Turn(
            [obs.get(agent) for agent in self._agents],
            [find_mask(obs.get(agent), infos.get(agent)) for agent in self._agents],
            [agent in alive for agent in self._agents],
            infos=[infos, *infos.values()],
        )


class MujocoGame(PettingZooGame):
    """Each agent moves some joints of one robot, and all get its reward."""

    cooperative = True

    def describe(self, env: Any) -> int | None:
        super().describe(env)
        return env.single_agent_env.spec.max_episode_steps

    def metadata_of(self, env: Any) -> dict[str, Any]:
        return env.metadata | {"family": "mamujoco", "sides": (0,) * len(self._agents)}


def _state_of_walkers(world: Any) -> np.ndarray:
    """Multiwalker's own fails once a fallen walker is removed. Here that one reads as zeros."""
    package = world.package
    walkers = [
        [0.0] * _WALKER_SIZE if w.hull is None else w.get_observation() for w in world.walkers
    ]
    return np.hstack([*walkers, *package.position, package.angle])


def _describe_state(env: Any, text_words: int) -> Observations | None:
    """Some games have `state()` and declare no space for it; others declare one and have none."""
    try:
        state = env.state()
    except (AttributeError, NotImplementedError, TypeError):  # in some, `state` is data
        return None
    declared = getattr(env, "state_space", None)
    space = Box(-np.inf, np.inf, np.shape(state)) if declared is None else declared
    return Observations([space], text_words=text_words)


class TurnBasedGame(ZooGame):
    """A step is one turn, whose mover alone is alive. The others are still paid.

    If it `observes_waiting`, they see what the game shows them, and have one legal action.
    Otherwise they see zeros. The game's `state()` is never used, as it need not tell who moves.
    """

    takes_turns = True
    factory_name = "env"

    @property
    def marks_the_mover(self) -> bool:  # type: ignore[override]
        return self.observes_waiting

    def describe(self, env: Any) -> int | None:
        self._describe_agents(env)
        return None

    @cached_property
    def can_observe_waiting(self) -> bool:
        """PettingZoo's own loop observes only the mover, so a game may fail for any other."""
        with self.trial() as env:
            for _ in self.random_turns(env):
                try:
                    seen = _observe_waiting(env)
                    self.observations.join([seen.get(agent) for agent in self._agents])
                except Exception as error:
                    say_once(f"Waiting players see zeros. {self._describe_blindness(error)}")
                    return False
        return True

    def reset(self, env: Any, seed: int) -> Turn:
        env.reset(seed=seed)
        return self._show(env)._replace(reward=self._in_order(_owed(env)))

    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn:
        reward = self._play(env, actions[self._agents.index(env.agent_selection)])
        if not all(map(_is_close, reward, self._in_order(env.rewards))):
            say_once(
                f"The rewards of {self.name} differ from what its last() hands out, which is what "
                "the agents are paid. If that is wrong, correct its _cumulative_rewards."
            )
        playing = [a for a in env.agents if not (env.terminations[a] or env.truncations[a])]
        if not playing:
            was_cut = any(env.truncations[a] and not env.terminations[a] for a in env.agents)
            return self._show(env, is_over=True)._replace(
                reward=reward, terminated=not was_cut, truncated=was_cut
            )
        while env.agent_selection not in playing:  # one that is out leaves by an empty move
            reward += self._play(env, None)
        return self._show(env)._replace(reward=reward)

    def action_mask(self, turn: Turn) -> np.ndarray:
        mask = super().action_mask(turn)
        if not self.observes_waiting:
            return mask
        return np.where(np.c_[turn.alive], mask, self.actions.idle)

    def _play(self, env: Any, action: Any) -> np.ndarray:
        """[A]: what a move adds to the sums that `last()` hands out."""
        mover, before = env.agent_selection, _owed(env)
        env.step(action)
        after = _owed(env)
        if action is None and mover not in env.agents:  # it has no further turn to be paid on
            after.pop(mover, None)
        before.pop(mover, None)  # that was handed out before this move
        return self._in_order({agent: x - before.get(agent, 0.0) for agent, x in after.items()})

    def _in_order(self, pay: Mapping[Any, Any]) -> np.ndarray:
        return np.array([float(pay.get(agent, 0.0)) for agent in self._agents])

    def _show(self, env: Any, is_over: bool = False) -> Turn:
        mover = env.agent_selection
        seen = {mover: env.observe(mover)} if mover in env.agents else {}
        mask = find_mask(seen.get(mover), env.infos.get(mover))
        try:
            seen |= _observe_waiting(env) if self.observes_waiting else {}
        except Exception as error:
            if not is_over:  # or else no move follows
                raise InputError(
                    f"{self._describe_blindness(error)}. Correct it, or give the game the option "
                    "observe_waiting=false, which shows waiting players zeros."
                ) from error
        moves = [agent == mover for agent in self._agents]
        obs = [seen.get(agent) for agent in self._agents]
        masks = [mask if own else None for own in moves]
        return Turn(obs, masks, moves, infos=list(env.infos.values()))

    def _describe_blindness(self, error: Exception) -> str:
        return f"Observing a waiting player of {self.name} failed with {describe_failure(error)}"


def _observe_waiting(env: Any) -> dict[Any, Any]:
    return {agent: env.observe(agent) for agent in env.agents if agent != env.agent_selection}


def _owed(env: Any) -> dict[Any, float]:
    """What `last()` would hand each agent, were it that one's turn."""
    return {agent: float(total) for agent, total in env._cumulative_rewards.items()}
