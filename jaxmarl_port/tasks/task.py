"""A run's environment, built at its first use and then kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
from gymnasium.spaces import Box, Dict, Space

import jaxmarl_envs
from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.host.steps import step_shapes
from jaxmarl_envs.host.trial import try_out
from jaxmarl_envs.pong.opponents import DEFAULT_OPPONENT
from jaxmarl_envs.registry import is_built_in
from jaxmarl_envs.scales import Scales
from jaxmarl_envs.spaces import space_of
from jaxmarl_port.options.option import flag
from jaxmarl_port.tasks.env_options import read_env_options
from jaxmarl_port.tasks.opponent import load_opponent

# By family: the engines that it can be told to use.
ENGINES = {"football": ("envpool", "gfootball"), "atari": ("envpool",), "pong": ("host", "device")}
TEXT_WORDS = "text_words"
FAMILIES_WITH_TEXT = ("gymnasium", "pettingzoo")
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
    family: str | None = None  # whose tuning suits it
    scenario: str | None = None  # which of the family's games it is


@dataclass(frozen=True)
class Task:
    name: str  # as `canonical_name` spells it
    options: str | None = None  # as `write_env_options` spells them
    engine: str | None = None
    opponent: str | None = None
    render: bool = False
    reads_global_state: bool = True

    def __post_init__(self) -> None:
        engines = ENGINES.get(self.family, ())
        for name in read_env_options(self.options).keys() & {"engine", "opponent", "render"}:
            if engines:
                raise InputError(f"Give {name} as {flag(name)}, not in --env-options.")
        if self.engine not in (None, *engines):
            fix = f"Choose {' or '.join(engines)}." if engines else "Leave it out."
            raise InputError(f"{self.name} has no --engine {self.engine}. {fix}")
        if self.opponent is not None and self.name != "pong":
            raise InputError(f"{self.name} has no use for --opponent. Leave it out.")

    @property
    def options_for_a_new_run(self) -> dict[str, Any]:
        """To add to its own: a new run reads text that varies, unless its options say otherwise."""
        is_said = read_env_options(self.options).get(TEXT_WORDS) is not None
        if self.family not in FAMILIES_WITH_TEXT or is_said:
            return {}
        words = self.eval_env.words_needed  # type: ignore[union-attr]
        return {TEXT_WORDS: words} if words else {}

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    @cached_property
    def spec(self) -> EnvSpec:
        """It needs no opponent's weights."""
        family, _, scenario = self.name.partition("/")
        return describe_env(self._plain_env)._replace(family=family, scenario=scenario or None)

    @cached_property
    def env(self) -> Env | HostGame:
        """For training."""
        if self.render and self.spec.on_host:
            return self._make(render=True, **self._opponent)
        is_self_play = self.spec.takes_turns or (self.name == "pong" and not self.opponent)
        if not self.spec.on_host and hasattr(self._as_made, "for_evaluation"):
            return self._make()
        return self._make() if is_self_play or self.family == "atari" else self.eval_env

    @cached_property
    def eval_env(self) -> Env | HostGame:
        """For evaluations and replays."""
        if not self.opponent:
            return self._plain_env
        with jax.ensure_compile_time_eval():  # it is kept, and the first to ask may be a trace
            return self._make(**self._opponent)

    @property
    def chosen_engine(self) -> str | None:
        """Football chooses by its options, and by what is installed."""
        if self.engine is None and self.family == "football":
            return self.env.engine  # type: ignore[union-attr]
        return self.engine or next(iter(ENGINES.get(self.family, ())), None)

    @property
    def version(self) -> str | None:
        version = getattr(self._plain_env, "version", None)
        return None if version is None else str(version)

    def require_playable(self, deadline: float | None) -> None:
        """Refuses an engine that is not installed, or another's host game that fails at once."""
        if isinstance(self.eval_env, HostGame):
            _ = self.eval_env.interpreter
            if self.family not in ENGINES:
                try_out(self.eval_env, deadline or DEADLINE)

    @cached_property
    def _as_made(self) -> Env | HostGame:
        # Pong is scored against an opponent, as self-play always averages to zero.
        return self._make(opponent=DEFAULT_OPPONENT) if self.name == "pong" else self._make()

    @cached_property
    def _plain_env(self) -> Env | HostGame:
        env = self._as_made
        if isinstance(env, HostGame):
            return env.for_evaluation()
        if not is_built_in(self.name):
            jaxmarl_envs.check_env(env)
        held_out = OptionalMembers.of(env).for_evaluation
        return held_out() if held_out else env

    @cached_property
    def _opponent(self) -> dict[str, Any]:
        return {"opponent": load_opponent(self.opponent)} if self.opponent else {}

    def _make(self, **more: Any) -> Any:
        options = read_env_options(self.options)
        if len(ENGINES.get(self.family, ())) > 1 and self.engine is not None:
            more["engine"] = self.engine
        if self.family == "pettingzoo" and not self.reads_global_state:
            options.setdefault("join_observations", True)  # state() is dear, and may fail
        if self.family in FAMILIES_WITH_TEXT:
            options.setdefault(TEXT_WORDS, 0)
        return jaxmarl_envs.make(self.name, **options | more)


def describe_env(env: Env | HostGame) -> EnvSpec:
    optional = OptionalMembers.of(env)
    if isinstance(env, HostGame):
        step = step_shapes(env)
    else:
        step = jax.eval_shape(lambda: env.reset(jax.random.key(0))[1])
    space = env.observation_space
    parts = space.values() if isinstance(space, Dict) else [space]
    return EnvSpec(
        n_agents=env.n_agents,
        max_steps=env.max_steps,
        observation_space=space,
        action_space=env.action_space,
        state_space=space_of(step.global_state),
        step=step,
        on_host=isinstance(env, HostGame),
        has_pixels=any(_is_screen(part, optional.channels_first) for part in parts),
        channels_first=optional.channels_first,
        score_names=optional.score_names,
        score_scales=optional.checked_scales(),
        return_convention=optional.return_convention or "the mean over agents",
        cooperative=bool(optional.cooperative),
        has_shaping=optional.last_shaping is not None and not isinstance(env, HostGame),
        takes_turns=isinstance(env, HostGame) and env.takes_turns,
    )


def _is_screen(space: Space, channels_first: bool) -> bool:
    if not (isinstance(space, Box) and len(space.shape) == 3):
        return False
    return min(space.shape[1:] if channels_first else space.shape[:2]) >= _LEAST_SCREEN_SIDE
