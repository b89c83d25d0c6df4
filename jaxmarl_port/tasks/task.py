"""A run's environment, built at its first use and then kept."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
from gymnasium.spaces import Box, Dict, Space

import jaxmarl_envs
from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_envs.check import check_play, check_sides
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.host.steps import step_shapes
from jaxmarl_envs.host.trial import try_out
from jaxmarl_envs.registry import is_built_in, options_in_a_run
from jaxmarl_envs.scales import Scales
from jaxmarl_envs.sides import Sides, declared_sides
from jaxmarl_envs.spaces import space_of
from jaxmarl_envs.variants import HasEngines, TakesOpponent, requesting
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.players import Pool, listed
from jaxmarl_port.storage.identity import FIRST_VERSION
from jaxmarl_port.tasks.env_options import read_env_options
from jaxmarl_port.tasks.opponent import load_opponent

TEXT_WORDS, OBSERVE_WAITING = "text_words", "observe_waiting"
_LEAST_SCREEN_SIDE = 36


class EnvSpec(NamedTuple):
    """What a method or a preset may know of an environment."""

    n_agents: int
    max_steps: int
    observation_space: Space  # of one agent
    action_space: Space  # of one agent
    state_space: Space  # of the global state
    step: TimeStep  # the shape and type of each of one environment's arrays
    on_host: bool
    has_pixels: bool  # whether agents see a screen
    channels_first: bool  # of images
    score_names: tuple[str, ...]
    score_scales: Scales
    return_convention: str
    cooperative: bool  # whether it says that its agents are one team
    has_shaping: bool
    takes_turns: bool = False  # whether an agent that is not alive is only waiting
    takes_opponent: bool = False  # whether its evaluations play an opponent themselves
    says_who_hears: bool = False
    has_symmetries: bool = False
    holds_out: bool = False  # whether it is evaluated on data that training never sees
    family: str | None = None  # whose tuning suits it
    scenario: str | None = None  # which of the family's games it is
    version: str = FIRST_VERSION
    # Of each agent in training, from 0 up. A game may not say, but a config's `spec` always does.
    sides: Sides = ()

    @property
    def has_rivals(self) -> bool:
        return any(self.sides)


class _Made(NamedTuple):
    env: Any
    with_engines: HasEngines | None  # that game, or one inside it


@dataclass(frozen=True)
class Task:
    """The first use of its game refuses what that has no use for."""

    name: str  # as `canonical_name` spells it
    options: str | None = None  # as `write_env_options` spells them
    engine: str | None = None
    opponent: Pool | None = None  # for a game that plays its opponent itself
    render: bool = False
    reads_global_state: bool = True
    pool_checkpoint: str | None = None
    plays_opponent_in_training: bool = True

    @cached_property
    def spec(self) -> EnvSpec:
        """It needs no opponent's weights."""
        spec = describe_env(self._as_made, self._plain_eval_env)
        if not self.opponent:
            return spec
        sides = (0,) * spec.n_agents if self.plays_opponent_in_training else spec.sides
        return spec._replace(takes_opponent=True, sides=sides)

    @property
    def can_play_opponent(self) -> bool:
        return isinstance(self._as_made, TakesOpponent)

    @cached_property
    def env(self) -> Env | HostGame:
        """For training."""
        env = self._plain_env
        return self._with_opponent(env) if self.plays_opponent_in_training else env

    @cached_property
    def eval_env(self) -> Env | HostGame:
        """For evaluations and replays."""
        return self._with_opponent(self._plain_eval_env)

    @property
    def chosen_engine(self) -> str | None:
        """For a new run. A game may choose by its options, and by what is installed."""
        if self.engine is not None or self._made.with_engines is None:
            return self.engine
        is_wrapped = not isinstance(self._as_made, HasEngines)
        return (self._made.with_engines if is_wrapped else self._plain_env).engines[0]

    @property
    def former_engine(self) -> str | None:
        """For a stored run that names none. None leaves the game as it is made."""
        game = self._made.with_engines
        return game.former_engine if game and game.former_engine in game.engines else None

    @property
    def options_for_a_new_run(self) -> dict[str, Any]:
        """To add to its own: it reads text that varies, and shows waiting players the game."""
        said = {name for name, x in read_env_options(self.options).items() if x is not None}
        left_open = options_in_a_run(self.name, self.reads_global_state).keys() - said
        added = {}
        if TEXT_WORDS in left_open and self._as_made.words_needed:
            added[TEXT_WORDS] = self._as_made.words_needed
        if OBSERVE_WAITING in left_open and self._as_made.can_observe_waiting:
            added[OBSERVE_WAITING] = True
        return added

    @cached_property
    def checked_sides(self) -> Sides:
        """For a new run. The game of an earlier release's may mean something else by such names."""
        sides = self.spec.sides
        if not is_built_in(self.name):
            check_sides(self._as_made)
        return sides

    def require_playable(self, deadline: float | None) -> None:
        """Refuses an engine that is not installed, or another's host game that fails at once."""
        if isinstance(self.eval_env, HostGame):
            _ = self.eval_env.interpreter
            if not is_built_in(self.name):
                try_out(self.eval_env, deadline or DEADLINE)

    @cached_property
    def _made(self) -> _Made:
        return self._make()

    @property
    def _as_made(self) -> Any:
        return self._made.env

    @cached_property
    def _plain_env(self) -> Any:
        if self.render and self.spec.on_host:
            return self._make(render=True).env
        # A game's `for_evaluation` may have changed it in place.
        return self._make().env if self.spec.holds_out else self._as_made

    @cached_property
    def _plain_eval_env(self) -> Env | HostGame:
        env = self._as_made
        if not (is_built_in(self.name) or isinstance(env, HostGame)):
            check_play(env)
        # Self-play always averages to zero, so it is scored against an opponent. But earlier
        # releases gave a user's game neither that nor an engine, and their runs score as they did.
        if isinstance(env, TakesOpponent) and (self.engine or is_built_in(self.name)):
            env = env.facing()
        for_evaluation = OptionalMembers.of(env).for_evaluation
        return for_evaluation() if for_evaluation else env

    def _with_opponent(self, env: Any) -> Env | HostGame:
        return env.facing(self._opponent) if self.opponent else env

    @cached_property
    def _opponent(self) -> Any:
        with jax.ensure_compile_time_eval():  # it is kept, and the first to ask may be a trace
            return [
                load_opponent(x, self.name, self.pool_checkpoint) for x in listed(self.opponent)
            ]

    def _make(self, **more: Any) -> _Made:
        options = read_env_options(self.options)
        defaults = options_in_a_run(self.name, self.reads_global_state)
        with requesting(self.engine) as request:
            env = jaxmarl_envs.make(self.name, **defaults | options | more)
        game = env if isinstance(env, HasEngines) else next(iter(request.games), None)
        engines = game.engines if game else ()
        for name in options.keys() & {"engine", "opponent", "render"}:
            if engines and is_built_in(self.name):
                raise InputError(f"Give {name} as {flag(name)}, not in --env-options.")
        if self.engine not in (None, *engines):
            fix = f"Choose {' or '.join(engines)}." if engines else "Leave it out."
            raise InputError(f"{self.name} has no --engine {self.engine}. {fix}")
        if self.engine and isinstance(env, HasEngines):
            env = env.on_engine(self.engine)
        return _Made(env, game)


def describe_env(env: Env | HostGame, eval_env: Env | HostGame | None = None) -> EnvSpec:
    """`env` says which game it is. The rest is of `eval_env`, if that is another."""
    sides: Sides = ()
    with suppress(InputError):  # see `Task.checked_sides`
        sides = declared_sides(env)
    own, env = OptionalMembers.of(env), env if eval_env is None else eval_env
    optional = OptionalMembers.of(env)
    if on_host := isinstance(env, HostGame):
        step = step_shapes(env)
    else:
        step = jax.eval_shape(lambda: env.reset(jax.random.key(0))[1])
    space = env.observation_space
    parts = space.values() if isinstance(space, Dict) else [space]
    # A user's game may mean something else by these two words.
    family = own.family if isinstance(own.family, str) else None
    return EnvSpec(
        n_agents=env.n_agents,
        max_steps=env.max_steps,
        observation_space=space,
        action_space=env.action_space,
        state_space=space_of(step.global_state),
        step=step,
        on_host=on_host,
        has_pixels=any(_is_screen(part, optional.channels_first) for part in parts),
        channels_first=optional.channels_first,
        score_names=optional.score_names,
        score_scales=optional.checked_scales(),
        return_convention=optional.return_convention or "the mean over agents",
        cooperative=bool(optional.cooperative) and not any(sides),
        has_shaping=optional.last_shaping is not None and not on_host,
        takes_turns=bool(optional.takes_turns),
        takes_opponent=isinstance(env, TakesOpponent) and env.has_opponent,
        says_who_hears=optional.hears is not None and not on_host,
        has_symmetries=own.draw_symmetry is not None and not on_host,
        # On the host, `for_evaluation` changes the rules or the opponent, and not the data.
        holds_out=own.for_evaluation is not None and not on_host,
        family=family,
        scenario=own.scenario if family and isinstance(own.scenario, str) else None,
        version=FIRST_VERSION if optional.version is None else str(optional.version),
        sides=sides,
    )


def _is_screen(space: Space, channels_first: bool) -> bool:
    if not (isinstance(space, Box) and len(space.shape) == 3):
        return False
    return min(space.shape[1:] if channels_first else space.shape[:2]) >= _LEAST_SCREEN_SIDE
