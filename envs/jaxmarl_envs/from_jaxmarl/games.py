"""`jaxmarl/<name>`: any game of that package, as it is."""

import inspect
import io
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import (
    MAX_SIZE,
    MAX_STEPS,
    InputError,
    describe_failure,
    find_spelling,
    read_size,
    require_choice,
    suggest,
)
from jaxmarl_envs.from_jaxmarl import INSTALL_JAXMARL
from jaxmarl_envs.sides import Sides, numbered
from jaxmarl_envs.spaces import mask_size, random_action

_STORM = ("storm", "storm_2p", "storm_np")
_NAMES = (
    *("SMAX", "HeuristicEnemySMAX", "overcooked", "overcooked_v2", "hanabi"),
    *("coin_game", "switch_riddle", "jaxnav", *_STORM),
)
# Why the rest are refused, by a pattern of their names.
_REFUSALS = {
    "LearnedPolicy.*": "its enemies need a trained network. Use HeuristicEnemySMAX, or SMAX",
    "JaxRobotarium.*": "it runs on the simulator jaxrobotarium, which the adapter does not drive",
    r".*_\d+[x|]\d+": "it runs on the simulator Brax, which the adapter does not drive",
    ".*": "the adapter does not know its episodes' length or its masks",
}
_PARTICLE_PREFIX = "MPE_"
_PARTICLE_OPTIONS = {"damping", "contact_force", "contact_margin"}  # in no signature
_SIZE = re.compile(r"num_\w+|\w+_size")


def import_jaxmarl(game: str) -> ModuleType:
    # On import it points both streams at the originals and prints, which would spoil JSON output.
    sink = io.StringIO()
    try:
        with mock.patch.multiple(sys, stdout=sink, __stdout__=sink, stderr=sys.stderr):
            import jaxmarl
    except ImportError as error:
        raise InputError(
            f"{game} needs the jaxmarl package ({error}). Run: {INSTALL_JAXMARL}"
        ) from error
    return jaxmarl


def find_factory(name: str) -> Callable[..., "JaxMarlGame"]:
    """What makes the game that `jaxmarl` calls `name`, in any letter case."""
    jaxmarl = import_jaxmarl(f"jaxmarl/{name}")
    names = [*_NAMES, *(n for n in jaxmarl.registered_envs if n.startswith(_PARTICLE_PREFIX))]
    if known := find_spelling(name, names):
        return partial(make_game, JaxMarlGame, known)
    if known := find_spelling(name, jaxmarl.registered_envs):
        cause = next(why for pattern, why in _REFUSALS.items() if re.fullmatch(pattern, known))
        raise InputError(f"jaxmarl/{known} cannot be played, as {cause}.")
    raise InputError(f"jaxmarl has no game called {name!r}. {suggest(name, names)}")


def make_game(adapter: type["JaxMarlGame"], name: str, /, **options: Any) -> "JaxMarlGame":
    import jaxmarl
    from jaxmarl.environments import overcooked_layouts
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    for option, value in options.items():
        if option == "max_steps" or (isinstance(value, int | float) and _SIZE.fullmatch(option)):
            limits = (1, MAX_STEPS) if option.endswith("_steps") else (0, MAX_SIZE)
            options[option] = read_size(option, value, *limits)
    scenario = options.get("scenario") or options.get("layout")
    # It wants objects for these, which a flag or a file cannot hold.
    if "SMAX" in name:
        _look_up(options, "scenario", MAP_NAME_TO_SCENARIO)
    if name == "overcooked":
        _look_up(options, "layout", overcooked_layouts)
    try:
        if name in _STORM and "payoff_matrix" in options:
            options["payoff_matrix"] = jnp.asarray(options["payoff_matrix"])
        game = jaxmarl.make(name, **options)
        _check_options(name, game, options)
        return adapter(name, game, scenario)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"jaxmarl could not make {name}: {describe_failure(error)}") from error


def _check_options(name: str, game: Any, options: dict[str, Any]) -> None:
    """Some of its games swallow options that they do not know."""
    classes = [*type(game).__mro__, type(getattr(game, "_env", game))]
    known = {word for cls in classes for word in inspect.signature(cls).parameters} - {"kwargs"}
    if name.startswith(_PARTICLE_PREFIX):
        known |= _PARTICLE_OPTIONS
    for option in sorted(options.keys() - known):
        raise InputError(
            f"The game 'jaxmarl/{name}' has no option {option}. {suggest(option, sorted(known))}"
        )


def _episode_length(name: str, game: Any) -> int:
    if name == "hanabi":
        # Only the rules end it. Each card is used once, and gives back at most one hint.
        return int(2 * game.deck_size + game.max_info_tokens + game.num_agents)
    if hasattr(game, "num_inner_steps"):
        return game.num_inner_steps * game.num_outer_steps
    looks_at_clock_first = "SMAX" in name or name.startswith(_PARTICLE_PREFIX)
    return int(game.max_steps) + looks_at_clock_first


def _sides(name: str, game: Any) -> Sides | None:
    if name == "coin_game":  # it keeps no trace of whether its rewards are shared
        return None
    if name in _STORM:  # dilemmas, in which each plays for itself
        return numbered(game.agents)
    if name == "SMAX":
        return numbered(agent.startswith("enemy") for agent in game.agents)
    adversaries = [*getattr(game, "adversaries", ()), getattr(game, "leader", None)]
    return numbered(agent in adversaries for agent in game.agents)


def _look_up(options: dict[str, Any], option: str, table: Mapping[str, Any]) -> None:
    value = options.get(option)
    if isinstance(value, str):
        require_choice(option, value, table)
        options[option] = table[value]


class JaxMarlState(NamedTuple):
    game: Any
    time: Array  # [] from 0
    shown: TimeStep  # kept, as not every game can work its observations out from its state
    shaping: Any = None  # [A] of the last step, in a game that keeps it


class JaxMarlGame:
    """Agents become an axis, padded and masked, and the game freezes rather than restarts."""

    return_convention = "per agent, as in jaxmarl, without shaping"

    def __init__(self, name: str, game: Any, scenario: Any = None) -> None:
        self.scenario = scenario
        self._name, self._game, self._agents = name, game, list(game.agents)
        self.n_agents = len(self._agents)
        self.sides = _sides(name, game)
        self.max_steps = read_size("An episode's length", _episode_length(name, game), 1, MAX_STEPS)
        self._legal = game.get_avail_actions if "SMAX" in name else None
        if name == "hanabi":
            self._legal = game.get_legal_moves

        spaces = [_action_space(game.action_space(agent)) for agent in self._agents]
        self._action_sizes = [mask_size(space) for space in spaces]
        self.action_space = max(spaces, key=mask_size)
        # Its declared shapes and bounds do not always hold, so the observations decide.
        obs = jax.eval_shape(self._first_step, jax.random.key(0)).obs
        parts = jax.tree.map(lambda part: Box(-np.inf, np.inf, shape=part.shape[1:]), obs)
        self.observation_space = Dict(parts) if isinstance(parts, dict) else parts

    def reset(self, key: Array) -> tuple[JaxMarlState, TimeStep]:
        obs, game = self._game.reset(key)
        shown = self._show(game, obs)
        return JaxMarlState(game, jnp.int32(0), shown), shown

    def step(self, state: JaxMarlState, action: Array, key: Array) -> tuple[JaxMarlState, TimeStep]:
        """`action` is [A, ...]."""
        actions: Any = {
            agent: own[:size] if isinstance(self.action_space, Box) else own
            for agent, own, size in zip(
                self._agents, jnp.asarray(action), self._action_sizes, strict=True
            )
        }
        if self._name in _STORM:  # one of which would unpack a dict's keys, and play those
            actions = tuple(actions.values())
        obs, game, rewards, _, info = self._game.step_env(key, state.game, actions)
        game = jax.tree.map(
            lambda new, old: jnp.asarray(new, jnp.result_type(old)), game, state.game
        )
        alive, terminated = self._standing(game)
        truncated = (state.time + 1 >= self.max_steps) & ~terminated
        shown = self._show(game, obs)._replace(
            alive=alive, terminated=terminated, truncated=truncated
        )
        shaping = None if state.shaping is None else self._stack(info["shaped_reward"])
        moved = JaxMarlState(game, state.time + 1, shown, shaping)
        reward = self._stack(rewards)
        state, reward = freeze_finished(state.shown.done, state, moved, reward)
        return state, state.shown._replace(reward=reward)

    def _first_step(self, key: Array) -> TimeStep:
        """Traced at once, as some options break a game only when it steps."""
        state, shown = self.reset(key)
        return self.step(state, random_action(self.action_space, shown.action_mask, key), key)[1]

    def _standing(self, state: Any) -> tuple[Array, Array]:
        """Who is still in the game, [A], and whether the rules have ended it, [].

        jaxmarl has one flag for the rules and for the time limit.
        """
        game, n_agents = self._game, self.n_agents
        if "SMAX" in self._name:
            alive = getattr(state, "state", state).unit_alive  # the heuristic enemy wraps the state
            allies, enemies = alive[: game.num_allies], alive[game.num_allies :]
            return alive[:n_agents], ~(allies.any() & enemies.any())
        if self._name == "jaxnav":
            stopped = (state.term | state.goal_reached | state.move_term).astype(bool)
            return ~stopped if game.evaporating else jnp.ones(n_agents, bool), stopped.all()
        if self._name in ("hanabi", "switch_riddle"):  # the riddle's last day is one of its rules
            return jnp.ones(n_agents, bool), jnp.asarray(state.done, bool)
        return jnp.ones(n_agents, bool), jnp.bool_(False)

    def _stack(self, by_agent: Any) -> Array:
        return jnp.stack([jnp.asarray(by_agent[agent], jnp.float32) for agent in self._agents])

    def _show(self, game: Any, obs: Any) -> TimeStep:
        # Floats even for grids of counts, which a network would scale as pixels were they uint8.
        obs = jax.tree.map(lambda part: jnp.asarray(part, jnp.float32), obs)
        if self._name == "storm":  # whose parts hold all agents, the inventory along its last axis
            pairs = zip(obs["observations"], obs["inventory"].T, strict=True)
            obs = [{"observation": grid, "inventory": held} for grid, held in pairs]
        views = [obs[agent] for agent in self._agents]
        if self._legal and isinstance(self.action_space, Discrete):
            legal = self._legal(game)
            mask = _stack_padded(*(legal[agent] for agent in self._agents)).astype(bool)
        else:
            mask = jnp.arange(mask_size(self.action_space)) < np.c_[self._action_sizes]
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *views)
        return TimeStep(
            obs=jax.tree.map(_stack_padded, *views),
            global_state=obs.get("world_state", joined) if isinstance(obs, Mapping) else joined,
            action_mask=mask,
            alive=jnp.ones(self.n_agents, bool),
            reward=jnp.zeros(self.n_agents, jnp.float32),
            terminated=jnp.bool_(False),
            truncated=jnp.bool_(False),
        )


def _stack_padded(*parts: Array) -> Array:
    """[A, ...], with zeros at the end of the last axis where an agent's is shorter."""
    width = max(part.shape[-1] for part in parts)
    return jnp.stack(
        [jnp.pad(p, [(0, 0)] * (p.ndim - 1) + [(0, width - p.shape[-1])]) for p in parts]
    )


def _action_space(theirs: Any) -> Space:
    if hasattr(theirs, "n"):
        return Discrete(int(theirs.n))
    low, high = (np.full(theirs.shape, bound, np.float32) for bound in (theirs.low, theirs.high))
    return Box(low, high)
