"""One game that keeps its own state, and speaks NumPy."""

import copy
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Box, Dict, Space
from jax import Array

from jaxmarl_envs.core import Env, OptionalMembers, TimeStep
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.spaces import array_dtype


class Table:
    """Holds the game in play between calls."""

    def __init__(self, env: Env, render_mode: str | None) -> None:
        if isinstance(env, HostGame):
            raise InputError("Only a game written in JAX can be exported. Play this one in a Pool.")
        optional = OptionalMembers.of(env)
        modes = ["rgb_array"] if optional.render else []
        if render_mode is not None and render_mode not in modes:
            raise InputError(f"render_mode must be one of {[None, *modes]}, not {render_mode!r}.")
        fps = 1 / optional.frame_seconds
        self.metadata = {"name": type(env).__name__, "render_modes": modes, "render_fps": fps}
        self._env, self._draws = env, render_mode is not None
        self._state: Any = None
        self._shown: TimeStep | None = None
        self._compile()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled functions cannot be pickled."""
        return vars(self) | {"_reset": None, "_step": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    @property
    def shown(self) -> TimeStep:
        """The latest step."""
        if self._shown is None:
            raise InputError("The game has not started. Call reset first.")
        return self._shown

    def reset(self, generator: np.random.Generator | None) -> TimeStep:
        """Without a `generator`, the episode is drawn afresh, so copies of a game part ways."""
        generator = generator or np.random.default_rng()
        key, self._key = jax.random.split(jax.random.key(generator.integers(2**31)))
        return self._keep(*self._reset(key))

    def step(self, action: Any) -> TimeStep:
        """`action` holds one for each agent."""
        if self.shown.done:
            raise InputError("The game is over. Call reset to start another.")
        self._key, result = self._step(self._state, self._checked(action), self._key)
        return self._keep(*result)

    def render(self) -> np.ndarray | None:
        draw = OptionalMembers.of(self._env).render if self._draws else None
        return None if draw is None or self._shown is None else np.asarray(draw(self._state))

    def _compile(self) -> None:
        self._reset, self._step = jax.jit(self._env.reset), jax.jit(self._advance)

    def _advance(self, state: Any, action: Array, key: Array) -> tuple[Array, tuple[Any, TimeStep]]:
        key, step_key = jax.random.split(key)
        return key, self._env.step(state, action, step_key)

    def _keep(self, state: Any, shown: TimeStep) -> TimeStep:
        self._state, self._shown = state, jax.device_get(shown)
        return self.shown

    def _checked(self, action: Any) -> np.ndarray:
        space = self._env.action_space
        wrong = InputError(
            f"Each of the {self._env.n_agents} agents needs an action in {space}. Got {action!r}."
        )
        try:
            array = np.asarray(action, np.float64)
        except (TypeError, ValueError):
            raise wrong from None
        if array.shape != (self._env.n_agents, *(space.shape or ())):
            raise wrong
        if isinstance(space, Box):
            valid, array = bool(np.isfinite(array).all()), array.clip(space.low, space.high)
        else:
            valid = np.array_equal(array, array.round()) and all(
                own in space for own in array.clip(-1, 2**31).astype(int)
            )
        if not valid:
            raise wrong
        return array.astype(array_dtype(space))


def unseeded(space: Space) -> Space:
    """A copy without a generator, so that it and its own copies each sample differently."""
    own = copy.copy(space)
    vars(own)["_np_random"] = None  # Gymnasium makes one at the first sample
    if isinstance(own, Dict):
        own.spaces = {name: unseeded(part) for name, part in own.items()}
    return own


def as_member(space: Space, value: Any) -> Any:
    """A copy of `value` in the dtype that `space` declares."""
    if isinstance(space, Dict):
        return {name: as_member(part, value[name]) for name, part in space.items()}
    return np.array(value, space.dtype)[()]
