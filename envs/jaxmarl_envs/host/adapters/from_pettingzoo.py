"""PettingZoo's environments, as `pettingzoo/<module>`."""

import copy
import importlib
import importlib.util
import itertools
import re
import warnings
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from jaxmarl_envs.errors import InputError, require_flag, spelled, suggest
from jaxmarl_envs.host.adapters.actions import Actions
from jaxmarl_envs.host.adapters.foreign import (
    Foreign,
    ForeignGame,
    Turn,
    explaining_failure,
    own_limit,
)
from jaxmarl_envs.host.adapters.masks import MASK, find_mask
from jaxmarl_envs.host.adapters.observations import Observations
from jaxmarl_envs.host.game import HostGame, Report
from jaxmarl_envs.host.sampling import sample_action
from jaxmarl_envs.registry import import_users_module

_OWN = re.compile(
    r"(mpe2|(pettingzoo\.)?(atari|butterfly|mpe|sisl))\.\w+_v\d+|(pettingzoo\.)?classic\.\w+",
    re.ASCII | re.IGNORECASE,
)
_WALKER_SIZE = 24  # numbers in multiwalker's state
_MOST_TRIAL_TURNS = 1000


def is_own(name: str) -> bool:
    """Whether `name` can mean only a game of the packages `pettingzoo` and `mpe2`."""
    return _OWN.fullmatch(name) is not None


def canonical_member(name: str) -> str:
    """Of a name that `is_own`."""
    name = name.lower().removeprefix("pettingzoo.")
    package = "mpe2" if name.startswith("mpe") else "pettingzoo"
    if importlib.util.find_spec(package) is None:
        raise InputError(
            f"pettingzoo/{name} needs the package {package}. Run: pip install {package}"
        )
    games = _installed_games()
    by_stem = {game.rpartition("_v")[0]: game for game in games}  # a classic needs no version
    return spelled("PettingZoo game", by_stem.get(name, name), games)


def find_factory(name: str) -> Callable[..., ForeignGame]:
    with explaining_failure(f"pettingzoo/{name}"):
        module = _import_own(name) if is_own(name) else _import_other(name)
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
    family = name.partition(".")[0]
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
        super().__init__(f"pettingzoo/{name}", max_steps, render, options)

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
        )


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
    """A step is one turn, whose mover alone is alive. The others see zeros, and are still paid.

    The global state joins the observations, so unlike the game's `state()` it tells who moves.
    """

    takes_turns = True
    factory_name = "env"
    _meets_random = False

    def for_evaluation(self) -> HostGame:
        """Self-play's mean return says nothing of a competitive game."""
        if self.cooperative:
            return self
        game = copy.copy(self)
        game._meets_random, game.score_names = True, ("draw_rate", "win_rate")
        game.return_convention = "one seat's against random legal play, over all seats"
        return game

    def single(self, render_mode: str | None) -> Foreign:
        return (AgainstRandom if self._meets_random else Foreign)(self, render_mode)

    def describe(self, env: Any) -> int | None:
        self._describe_agents(env)
        self.cooperative = len(self._agents) == 1 or self._shares_rewards(env)
        return None

    def reset(self, env: Any, seed: int) -> Turn:
        env.reset(seed=seed)
        return self._show(env)

    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn:
        env.step(actions[self._agents.index(env.agent_selection)])
        reward = [float(env.rewards.get(agent, 0.0)) for agent in self._agents]
        playing = [a for a in env.agents if not (env.terminations[a] or env.truncations[a])]
        if not playing:
            was_cut = any(env.truncations[a] and not env.terminations[a] for a in env.agents)
            return self._show(env)._replace(
                reward=reward, terminated=not was_cut, truncated=was_cut
            )
        while env.agent_selection not in playing:  # one that is out leaves by an empty move
            env.step(None)
        return self._show(env)._replace(reward=reward)

    def _show(self, env: Any) -> Turn:
        mover = env.agent_selection
        obs = env.observe(mover) if mover in env.agents else None
        mask = find_mask(obs, env.infos.get(mover))
        moves = [agent == mover for agent in self._agents]
        return Turn(
            [obs if own else None for own in moves], [mask if own else None for own in moves], moves
        )

    def _shares_rewards(self, env: Any) -> bool:
        """PettingZoo does not say, so this goes by the first reward of random play."""
        generator, turn = np.random.default_rng(0), self._show(env)
        for number in range(_MOST_TRIAL_TURNS):
            seat = list(turn.alive).index(True)
            own = self.actions.sample(seat, turn.masks[seat], generator)
            turn = self.step(env, [own] * len(self._agents), turn.alive)
            if any(turn.reward):
                return len(set(turn.reward)) == 1
            if turn.terminated or turn.truncated:
                turn = self.reset(env, number)
        return False


class AgainstRandom(Foreign):
    """A game of turns in which the agents hold one seat, and random legal play the others.

    Each episode's seed picks the seat, whose reward all agents get. The others' turns still take a
    step, in which nobody is alive, so that an agent's memory runs as it did in self-play.
    """

    def reset(self, seed: int, afresh: bool) -> Report:
        n_agents = self._game.n_agents
        self._generator = np.random.default_rng(seed)
        self._is_ours = np.arange(n_agents) == seed % n_agents
        self._returns = np.zeros(n_agents)
        return self._show(super().reset(seed, afresh))

    def step(self, action: np.ndarray) -> Report:
        action, masks = action.copy(), np.asarray(self._whole.action_mask)
        for seat in np.flatnonzero(self._whole.alive & ~self._is_ours):
            action[seat] = sample_action(self._game.action_space, masks[seat], self._generator)
        return self._show(super().step(action))

    def _show(self, report: Report) -> Report:
        self._whole, ours = report, self._is_ours
        reward = np.broadcast_to(np.asarray(report.reward, float), ours.shape)
        self._returns += reward
        lead = self._returns[ours][0] - self._returns[~ours].max()
        return report._replace(
            obs=_only(ours, report.obs),
            reward=np.full(len(ours), reward[ours][0]),
            alive=report.alive & ours,
            scores={"draw_rate": lead == 0, "win_rate": lead > 0},
        )


def _only(seats: np.ndarray, obs: Any) -> Any:
    """A team that shares what it sees must not see its opponents' cards."""
    if isinstance(obs, dict):
        return {name: _only(seats, part) for name, part in obs.items()}
    return obs * seats.reshape(-1, *[1] * (obs.ndim - 1))
