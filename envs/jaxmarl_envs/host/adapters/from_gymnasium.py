"""Gymnasium's environments, as `gymnasium/<id>` or `gymnasium/<module>:<id>`."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Tuple

from jaxmarl_envs.errors import MAX_STEPS, InputError, read_size, spelled
from jaxmarl_envs.host.adapters.actions import Actions
from jaxmarl_envs.host.adapters.foreign import ForeignGame, Turn
from jaxmarl_envs.host.adapters.masks import find_mask
from jaxmarl_envs.host.adapters.observations import Observations
from jaxmarl_envs.registry import import_users_module, import_users_object

_MASK_METHOD = "action_masks"  # as Stable-Baselines3's MaskablePPO calls it


def canonical_member(name: str) -> str:
    if name in gymnasium.registry:
        return name
    try:
        # The newest version first, as that is the one to suggest.
        return spelled("Gymnasium environment", name, list(reversed(gymnasium.registry)))
    except InputError as error:
        hint = "One that another package registers is named gymnasium/<module>:<id>."
        raise InputError(f"{error} {hint}") from None


def find_factory(name: str) -> Callable[..., "GymnasiumGame"]:
    module, is_imported, identifier = name.rpartition(":")
    if is_imported:
        import_users_module(module)
    return partial(GymnasiumGame, canonical_member(identifier))


def code_of(name: str) -> list[Any]:
    spec = gymnasium.spec(find_factory(name).args[0])  # type: ignore[attr-defined]
    wrappers = [(each.entry_point, each.kwargs) for each in spec.additional_wrappers]
    maker = _own_code(spec.entry_point)
    if isinstance(maker, str) and ":" not in name:
        return []
    return [maker, spec.kwargs, spec.max_episode_steps, [(_own_code(x), y) for x, y in wrappers]]


def _own_code(entry_point: Any) -> Any:
    """Gymnasium's own stays a name."""
    is_named = isinstance(entry_point, str)
    name = entry_point if is_named else getattr(entry_point, "__module__", "")
    if name.startswith("gymnasium."):
        return name
    return import_users_object(name) if is_named else entry_point


class GymnasiumGame(ForeignGame):
    """One agent, or several if both spaces are Tuples and a step pays a reward for each entry."""

    def __init__(
        self, name: str, /, *, max_steps: int | None = None, render: bool = False, **options: Any
    ) -> None:
        # Workers have not run the code that registered it, which may be a script or a notebook.
        self._spec = gymnasium.spec(name)
        options = {"disable_env_checker": True} | options
        if options.get("max_episode_steps") not in (None, -1):  # Gymnasium's word for max_steps
            limit = read_size("max_episode_steps", options.pop("max_episode_steps"), 1, MAX_STEPS)
            if max_steps not in (None, limit):
                raise InputError("max_episode_steps means the same as max_steps. Keep one.")
            max_steps = limit
        super().__init__(f"gymnasium/{name}", max_steps, render, options)

    def build(self, **render_mode: Any) -> gymnasium.Env:
        # Given to `make`, max_episode_steps would reach its TimeLimit and not the environment.
        spec = dataclasses.replace(self._spec, kwargs=self._spec.kwargs | self.raised_limit)
        limit = {"max_episode_steps": self.asked_steps} if self.asked_steps else {}
        return gymnasium.make(spec, **self.options | limit, **render_mode)

    def describe(self, env: Any) -> int | None:
        method = env.has_wrapper_attr(_MASK_METHOD) and env.get_wrapper_attr(_MASK_METHOD)
        self._has_mask_method = callable(method)
        entries = _count_entries(env.action_space)
        self._has_entries = 0 < entries == _count_entries(env.observation_space)
        self._is_team = self._has_entries and entries > 1 and self._count_rewards(env) == entries
        spaces = self._by_agent(env.observation_space)
        self.observations = Observations(spaces, text_words=self.text_words)
        self.actions = Actions(self._by_agent(env.action_space))
        return env.spec and env.spec.max_episode_steps

    def reset(self, env: Any, seed: int) -> Turn:
        obs, info = env.reset(seed=seed)
        return self._show(env, obs, info, [True] * self.n_agents)

    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn:
        action = tuple(actions) if self._is_team else actions[0]
        obs, reward, terminated, truncated, info = env.step(action)
        rewards = np.ravel(reward)
        if len(rewards) != self.n_agents or rewards.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} pays {reward!r:.200}, but has {self.n_agents} agent(s). It has "
                "several only if both its spaces are Tuples with an entry for each, and it pays a "
                "list. Wrap it so, or so that it pays one number."
            )
        # Either flag is the whole game's, or has an entry for each agent.
        ended = np.logical_or(terminated, truncated)
        is_over = bool(ended.all())
        if not is_over:
            alive = np.broadcast_to(~ended, self.n_agents).tolist()
        was_cut = is_over and bool(np.any(np.logical_not(terminated) & np.asarray(alive)))
        turn = self._show(env, obs, info, alive)
        return turn._replace(reward=rewards, terminated=is_over and not was_cut, truncated=was_cut)

    def _count_rewards(self, env: Any) -> int:
        """Only a step tells a team from one agent whose spaces are Tuples."""
        obs, info = env.reset(seed=0)
        mask, whole = self._find_mask(env, obs, info), Actions([Tuple(env.action_space)])
        return np.size(env.step(whole.sample(0, mask, np.random.default_rng(0)))[1])

    def _by_agent(self, value: Any) -> Sequence[Any]:
        return value if self._is_team else [value]

    def _show(self, env: Any, obs: Any, info: Any, alive: Sequence[bool]) -> Turn:
        mask = self._find_mask(env, obs, info)
        masks = [None] * self.n_agents if mask is None else self._by_agent(mask)
        if len(masks) != self.n_agents:
            raise InputError(
                f"The action mask of {self.name} has {len(masks)} entries. Give it one for each "
                f"of the {self.n_agents} agents."
            )
        infos = info if _count_entries(info) else [info]
        return Turn(self._by_agent(obs), masks, alive, infos=infos)

    def _find_mask(self, env: Any, obs: Any, info: Any) -> Any:
        """Of the whole action. Each entry of the observation or the info may hold its own part."""
        for place in (obs, info) if self._has_entries else ():
            masks = [find_mask(own) for own in place] if _count_entries(place) else []
            if any(mask is not None for mask in masks):
                return masks
        mask = find_mask(obs, info)
        if mask is None and self._has_mask_method:
            return env.get_wrapper_attr(_MASK_METHOD)()
        return mask


def _count_entries(value: Any) -> int:
    """Of a Tuple space or of what stands for one, and otherwise 0."""
    return len(value) if isinstance(value, Tuple | tuple | list) else 0
