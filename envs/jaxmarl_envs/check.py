"""The conformance test for games, ours and users'."""

from collections import OrderedDict
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space
from jax import Array

from jaxmarl_envs.core import Env, Observation, OptionalMembers, TimeStep
from jaxmarl_envs.errors import InputError, describe_failure, require_count, require_metric_names
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.other_play import check_symmetries
from jaxmarl_envs.sides import declared_sides
from jaxmarl_envs.spaces import array_dtype, choice_sizes, mask_size, random_action, split_mask

_MEMBERS = ("n_agents", "max_steps", "observation_space", "action_space", "reset", "step")
_EPISODES = 8
_STEPS_PAST_THE_END = 2
_MOST_STEPS = 10_000
_UNOPTIMISED = {"xla_backend_optimization_level": 0}

# (field, rule) -> whether it holds. Unlike a dict, it keeps its order through `jit`.
Verdicts = OrderedDict[tuple[str, str], Array]


def check_env(env: Env, *, episodes: int = _EPISODES, seed: int = 0) -> None:
    """Plays random legal actions under `jit` and `vmap`, for at most 10,000 steps an episode.

    Raises an InputError that names the first field to break the rules of `Env`.
    """
    require_count("episodes", episodes, minimum=1)
    check_play(env, episodes, seed)
    check_sides(env, episodes, seed)
    check_symmetries(env)


def check_play(env: Env, episodes: int = _EPISODES, seed: int = 0) -> None:
    """All but `check_sides` and `check_symmetries`."""
    _check_members(env)
    _check_shapes(env)
    read = attrgetter("verdicts", "has_had_agents")
    verdicts, has_had_agents = _read_ends(env, read, episodes, seed)
    for (field, rule), holds in verdicts.items():
        _require(holds.all(), field, rule)
    _require(has_had_agents.any(), "alive", "must be true for some agent at some step")


def check_sides(game: Env | HostGame, episodes: int = _EPISODES, seed: int = 0) -> None:
    """With `takes_turns` and `winner`."""
    sides, optional = declared_sides(game), OptionalMembers.of(game)
    is_flag = isinstance(optional.takes_turns, bool | np.bool_)
    _require(is_flag, "takes_turns", f"must be True or False, not {optional.takes_turns!r:.200}")
    if (winner := optional.winner) is None:
        return
    if isinstance(game, HostGame):
        raise InputError(
            "The game's winner cannot be asked, as a game on the host shows no state. Remove it, "
            "and the side with the higher return wins."
        )
    _require(callable(winner), "winner", "must be a function of the last state")
    _require(
        optional.sides is not None and any(sides) and np.array_equal(optional.sides, sides),
        "winner",
        "names a side, so the game needs two or more sides, numbered from 0 in the order of their "
        "first agents, such as sides = (0, 1, 0, 1)",
    )
    state = jax.eval_shape(game.reset, jax.random.key(0))[0]
    found = _describe(_call("winner", jax.eval_shape, winner, state))
    _require(found == "int32[]", "winner", f"must return int32[], not {found}")
    winners = _read_ends(game, lambda end: winner(end.state), episodes, seed)
    for side in set(winners.tolist()) - {-1, *sides}:
        raise InputError(
            f"The game's winner must be one of its sides, or -1 for a draw, not {side}."
        )


def _read_ends(env: Env, read: Callable[["_Episode"], Any], episodes: int, seed: int) -> Any:
    keys = jax.random.split(jax.random.key(seed), episodes)
    # The program runs once and briefly, so optimising it would take longer than it saves.
    play = jax.jit(jax.vmap(lambda key: read(_play(env, key))), compiler_options=_UNOPTIMISED)
    with jax.disable_jit(False):  # that the game can be compiled is one of the rules
        return jax.device_get(_call("reset or step", play, keys))


def _require(holds: Any, field: str, rule: str) -> None:
    if not holds:
        raise InputError(f"The game's {field} {rule}.")


def _call(method: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"The game's {method} must run under jax.jit: use jnp.where in place of `if`, "
            f"and jax.numpy in place of NumPy. JAX says: {describe_failure(error)}"
        ) from error
    except Exception as error:
        raise InputError(f"The game's {method} failed with {describe_failure(error)}") from error


def _describe(array: Any) -> str:
    if not hasattr(array, "dtype"):
        return type(array).__name__
    return f"{array.dtype}{list(array.shape)}"


def _named(field: str, value: Space | Observation) -> dict[str, Any]:
    """The parts of an observation or of its space, under the names that messages use."""
    if isinstance(value, Dict | dict):
        return {f"{field}[{name!r}]": value[name] for name in sorted(value.keys())}
    return {field: value}


def _check_members(env: Env) -> None:
    for member in _MEMBERS:
        _require(hasattr(env, member), member, "is missing")
    for member in ("n_agents", "max_steps"):
        require_count(f"The game's {member}", getattr(env, member), minimum=1)

    parts = _named("observation_space", env.observation_space)
    _require(parts, "observation_space", "must not be empty")
    for field, space in parts.items():
        is_array = isinstance(space, Box) and 1 <= len(space.shape) <= 3
        _require(
            is_array or _is_choice(space),
            field,
            "must be Gymnasium's Box with 1 to 3 axes, Discrete or flat MultiDiscrete counted "
            f"from 0, or one Dict of those, not {space!r}",
        )
    space = env.action_space
    is_float_box = isinstance(space, Box) and np.issubdtype(array_dtype(space), np.floating)
    is_vector = (is_float_box or isinstance(space, MultiBinary)) and len(space.shape or ()) == 1
    _require(
        is_vector or _is_choice(space),
        "action_space",
        "must be Gymnasium's Discrete or flat MultiDiscrete counted from 0, flat MultiBinary, "
        f"or flat Box of floats, not {space!r}",
    )


def _is_choice(space: Space) -> bool:
    if not isinstance(space, Discrete | MultiDiscrete):
        return False
    return len(space.shape or ()) <= 1 and not np.any(space.start)


def _check_shapes(env: Env) -> None:
    key, space = jax.random.key(0), env.action_space
    first = _call("reset", jax.eval_shape, env.reset, key)
    _check_result(env, "reset", first)
    action = jax.eval_shape(lambda mask: random_action(space, mask, key), first[1].action_mask)
    second = _call("step", jax.eval_shape, env.step, first[0], action, key)
    _check_result(env, "step", second)

    for name, old, new in zip(("state", "TimeStep"), first, second, strict=True):
        same_fields = len({jax.tree.structure(old), jax.tree.structure(new)}) == 1
        _require(same_fields, name, "must have the same fields after step as after reset")
        for (path, before), after in zip(
            jax.tree.leaves_with_path(old), jax.tree.leaves(new), strict=True
        ):
            _require(
                _describe(before) == _describe(after),
                name + jax.tree_util.keystr(path),
                f"is {_describe(before)} after reset, but {_describe(after)} after step",
            )
    optional = OptionalMembers.of(env)
    optional.checked_scales()
    if optional.score_names:
        _require(callable(optional.scores), "scores", "is missing, though it has score_names")
        scores = _call("scores", jax.eval_shape, optional.scores, second[0])
        is_scalar = isinstance(scores, dict) and all(x.shape == () for x in scores.values())
        _require(is_scalar, "scores", "must return a dict of scalars")
    if callable(optional.step_metrics):
        reported = _call("step_metrics", jax.eval_shape, optional.step_metrics, second[0])
        is_scalar = isinstance(reported, dict) and all(
            getattr(x, "shape", None) == () for x in reported.values()
        )
        _require(is_scalar, "step_metrics", "must return a dict of scalars")
        require_metric_names("step_metrics", tuple(reported))
    _check_talk(env, first[0], action)


def _check_talk(env: Env, state: Any, action: Array) -> None:
    agents, optional = int(env.n_agents), OptionalMembers.of(env)
    for name, wanted in (("hears", f"bool{[agents] * 2}"), ("oracle_action", _describe(action))):
        if hasattr(env, name):
            found = _describe(_call(name, jax.eval_shape, getattr(env, name), state))
            _require(found == wanted, name, f"must return {wanted}, not {found}")
    if optional.topics:
        topics = _call("topics", jax.eval_shape, optional.topics, state)
        by_agent = isinstance(topics, dict) and all(
            _describe(each) in (f"int32[{agents}]", f"bool[{agents}]") for each in topics.values()
        )
        _require(by_agent, "topics", f"must return a dict of int32[{agents}] or bool[{agents}]")


def _check_result(env: Env, method: str, result: Any) -> None:
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], TimeStep)
    _require(is_pair, method, "must return (state, TimeStep)")
    step, agents = result[1], int(env.n_agents)
    spaces, obs = _named("obs", env.observation_space), _named("obs", step.obs)
    _require(
        spaces.keys() == obs.keys(),
        "obs",
        f"must hold {', '.join(spaces)} after {method}, as observation_space says, "
        f"not {', '.join(obs)}",
    )
    expected = {
        **{name: f"{array_dtype(part)}{[agents, *part.shape]}" for name, part in spaces.items()},
        "action_mask": f"bool{[agents, mask_size(env.action_space)]}",
        "alive": f"bool{[agents]}",
        "reward": f"float32{[agents]}",
        "terminated": "bool[]",
        "truncated": "bool[]",
    }
    arrays = step._asdict() | obs
    for field, wanted in expected.items():
        found = _describe(arrays[field])
        _require(found == wanted, field, f"must be {wanted} after {method}, not {found}")
    for field, part in _named("global_state", step.global_state).items():
        _require(
            hasattr(part, "dtype") and 1 <= part.ndim <= 3,
            field,
            f"must be an array with 1 to 3 axes after {method}, not {_describe(part)}",
        )


class _Episode(NamedTuple):
    state: Any
    step: TimeStep
    time: Array  # []
    steps_past_the_end: Array  # []
    verdicts: Verdicts
    has_had_agents: Array  # [] bool, as a game may start empty


def _play(env: Env, key: Array) -> _Episode:
    """Judges an episode as it goes, so that memory does not grow with its length."""
    last_time = min(env.max_steps, _MOST_STEPS) + _STEPS_PAST_THE_END

    def goes_on(episode: _Episode) -> Array:
        return (episode.time < last_time) & (episode.steps_past_the_end < _STEPS_PAST_THE_END)

    def advance(episode: _Episode) -> _Episode:
        before, time = episode.step, episode.time + 1
        action_key, step_key = jax.random.split(jax.random.fold_in(key, time))
        action = random_action(env.action_space, before.action_mask, action_key)
        state, step = env.step(episode.state, action, step_key)
        verdicts = jax.tree.map(jnp.logical_and, episode.verdicts, _judge(env, before, step, time))
        past_the_end = episode.steps_past_the_end + before.done
        has_had_agents = episode.has_had_agents | jnp.any(before.alive)
        return _Episode(state, step, time, past_the_end, verdicts, has_had_agents)

    state, step = jax.tree.map(jnp.asarray, env.reset(jax.random.fold_in(key, 0)))
    zero = jnp.int32(0)
    start = _Episode(state, step, zero, zero, _judge(env, step, step, zero), jnp.bool_(False))
    return jax.lax.while_loop(goes_on, advance, start)


def _judge(env: Env, before: TimeStep, step: TimeStep, time: Array) -> Verdicts:
    step = jax.tree.map(jnp.asarray, step)
    verdicts: Verdicts = OrderedDict()
    obs = _named("obs", step.obs)
    shown = obs | _named("global_state", step.global_state) | {"reward": step.reward}
    for field, values in shown.items():
        verdicts[field, "must be finite"] = jnp.isfinite(values).all()
    for field, space in _named("obs", env.observation_space).items():
        verdicts[field, "must stay within observation_space"] = _contains(space, obs[field])
    has_action = [part.any(-1).all() for part in split_mask(env.action_space, step.action_mask)]
    verdicts["action_mask", "must allow every agent an action, even after the end"] = jnp.array(
        has_action, bool
    ).all()

    takes_turns = OptionalMembers.of(env).takes_turns
    if isinstance(takes_turns, bool | np.bool_) and takes_turns:
        rule = "must be true of the mover alone, as the game takes_turns"
        verdicts["alive", rule] = step.done | (step.alive.sum() <= 1)

    started = time > 0
    verdicts["terminated and truncated", "must be false after reset"] = started | ~step.done
    verdicts["reward", "must be zero after reset"] = started | ~step.reward.any()
    in_time = step.done | (time != min(env.max_steps, np.iinfo(np.int32).max))
    verdicts["terminated or truncated", f"must be true within max_steps ({env.max_steps})"] = (
        in_time
    )

    hint = "once the game is done (see freeze_finished)"
    verdicts["reward", f"must be zero {hint}"] = ~before.done | ~step.reward.any()
    for field, old, new in zip(TimeStep._fields, before, step, strict=True):
        if field != "reward":
            same = jnp.array(jax.tree.leaves(jax.tree.map(_same, old, new))).all()
            verdicts[field, f"must stay as it is {hint}"] = ~before.done | same
    return verdicts


def _same(old: Array, new: Array) -> Array:
    # The compiler may round one formula differently in two places.
    return jnp.allclose(old, new, rtol=1e-6, atol=1e-6)


def _contains(space: Space, values: Array) -> Array:
    if isinstance(space, Box):
        return ((values >= space.low) & (values <= space.high)).all()
    return ((values >= 0) & (values < np.reshape(choice_sizes(space), space.shape or ()))).all()
