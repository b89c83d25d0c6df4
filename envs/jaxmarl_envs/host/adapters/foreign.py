"""What the two adapters share: building the environment, its step limit, and its drawing."""

import contextlib
import io
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import DependencyNotInstalled
from gymnasium.spaces import Box

from jaxmarl_envs.errors import MAX_STEPS, InputError, describe_failure, read_size, require_flag
from jaxmarl_envs.host.adapters.actions import Actions
from jaxmarl_envs.host.adapters.known_sides import known_sides
from jaxmarl_envs.host.adapters.observations import MOST_WORDS, Observations, room_for
from jaxmarl_envs.host.game import HostGame, Placement, Report
from jaxmarl_envs.host.notes import say_once
from jaxmarl_envs.host.singles import Singles

DEFAULT_MAX_STEPS = 10_000  # for an environment that states no limit
# Where environments keep a limit of their own. The option that sets it has the same name.
_LIMITS = ("max_cycles", "max_steps", "max_episode_steps", "_max_episode_steps")
_TRIAL_EPISODES, _TRIAL_STEPS = 32, 8  # of random play, which shows whether a text varies, say


@contextlib.contextmanager
def explaining_failure(name: str) -> Iterator[None]:
    """Around the first use of an environment, where a failure comes of its name or options."""
    try:
        # A greeting would spoil JSON output. Warnings that hold for real play come from workers.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Making {name} failed with {describe_failure(error)}") from error


def own_limit(env: Any) -> tuple[str, int] | None:
    """The option by which the environment itself ends an episode, and its value."""
    inner = getattr(env, "unwrapped", env)
    # PettingZoo's often hold their rules in `env`, and multi-agent MuJoCo holds a whole robot.
    for holder in (inner, *(getattr(inner, name, None) for name in ("env", "single_agent_env"))):
        for name in _LIMITS:
            steps: Any = getattr(holder, name, None)
            if isinstance(steps, Real) and 1 <= float(steps) <= MAX_STEPS:
                return name.lstrip("_"), int(float(steps))
    return None


class Turn(NamedTuple):
    """What an environment shows, in its own forms, with an entry for each agent."""

    obs: Sequence[Any]  # None for an agent that is shown nothing
    masks: Sequence[Any]  # None for one that is given none
    alive: Sequence[bool]
    reward: Any = 0.0  # that of a reset is paid with the first step
    terminated: bool = False
    truncated: bool = False
    infos: Sequence[Any] = ()  # the environment's one, or the agents'


class ForeignGame(HostGame):
    """`options` go to the environment, one of which is built here to be described."""

    observations: Observations
    actions: Actions
    states: Observations | None = None  # of `state()`, if that is used
    words_needed = 0  # for text that was seen to vary
    fixed_texts: Set[tuple[str, str]] = frozenset()  # as in `texts_in`, if none was seen to vary

    def __init__(self, name: str, max_steps: int | None, render: bool, options: Any) -> None:
        require_flag("render", render)
        if max_steps is not None:
            max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS)
        asked_words = options.pop("text_words", None)
        self.text_words = read_size(
            "text_words", 0 if asked_words is None else asked_words, 0, MOST_WORDS
        )
        self.render_mode = options.pop("render_mode", None)
        if self.render_mode not in (None, "rgb_array"):
            raise InputError("Leave out render_mode. --render opens a window, and `replay` draws.")
        self.name, self.render, self.options = name, render, options
        self.asked_steps = max_steps
        self.raised_limit: dict[str, int] = {}  # the option that lets it run for `max_steps`

        limit = self._inspect()
        if max_steps and limit and max_steps > limit[1]:
            self._raise_limit(*limit, max_steps)
        if render and "human" not in self.render_modes:
            raise InputError(f"{name} cannot open a window. Leave out --render.")
        self._draw_if_observed()
        self._settle_text(is_chosen=asked_words is not None)
        if self.actions.rescales:
            say_once(f"The agents of {name} have unlike bounds. Actions are scaled to each one's.")

    @abstractmethod
    def build(self, **render_mode: Any) -> Any: ...

    @abstractmethod
    def describe(self, env: Any) -> int | None:
        """Sets `observations` and `actions`, and returns the step limit that its library states."""

    @abstractmethod
    def reset(self, env: Any, seed: int) -> Turn: ...

    @abstractmethod
    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn: ...

    def metadata_of(self, env: Any) -> dict[str, Any]:
        return getattr(env, "metadata", {})

    def read_state(self, env: Any) -> Any:
        return env.state()

    @cached_property
    def can_observe_waiting(self) -> bool:
        """Whether it has players that wait, and can show them anything."""
        return False

    def action_mask(self, turn: Turn) -> np.ndarray:
        """[A, actions]"""
        return np.array([self.actions.legal(n, mask) for n, mask in enumerate(turn.masks)])

    def make_engine(self, placement: Placement) -> Singles:
        shown = placement.shown_game(self.render)
        draws = placement.will_render and "rgb_array" in self.render_modes
        mode = "rgb_array" if draws else self.render_mode
        return Singles([Foreign(self, "human" if n == shown else mode) for n in placement.games])

    def open(self, render_mode: str | None) -> Any:
        return self.build(render_mode=render_mode) if render_mode else self.build()

    @contextlib.contextmanager
    def trial(self) -> Iterator[Any]:
        """An environment in this process, to find something out about the game."""
        with explaining_failure(self.name), contextlib.closing(self.open(self.render_mode)) as env:
            yield env

    def random_turns(self, env: Any) -> Iterator[Turn]:
        """What is acted on in the first few steps of some episodes."""
        generator = np.random.default_rng(0)
        for seed in range(_TRIAL_EPISODES):
            turn = self.reset(env, seed)
            for _ in range(_TRIAL_STEPS):
                yield turn
                actions = [self.actions.sample(*own, generator) for own in enumerate(turn.masks)]
                turn = self.step(env, actions, turn.alive)
                if turn.terminated or turn.truncated:
                    break

    def _inspect(self) -> tuple[str, int] | None:
        """Sets all that `HostGame` has, and returns the environment's `own_limit`."""
        with self.trial() as env:
            stated, limit = self.describe(env), own_limit(env)
            metadata = self.metadata_of(env)
            self.sides = metadata.get("sides", known_sides(self.name, env, len(self.actions.mask)))
        # Games count their own limits in different ways, so these must not cut an episode.
        unstated = max(DEFAULT_MAX_STEPS, limit[1] if limit else 0)
        self.max_steps = int(self.asked_steps or stated or unstated)
        self.has_stated_limit = bool(self.asked_steps or stated)
        self.n_agents = len(self.actions.mask)
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.state_space = self.states.space if self.states else None
        self.family, self.scenario = metadata.get("family"), metadata.get("scenario")
        self.step_metric_names = metadata.get("step_metric_names", ())
        self.render_modes = tuple(metadata.get("render_modes", ()))
        if metadata.get("render_fps"):
            self.frame_seconds = 1 / metadata["render_fps"]
        return limit

    def _raise_limit(self, option: str, steps: int, wanted: int) -> None:
        if option not in self.options:
            self.raised_limit = {option: wanted}
            with contextlib.suppress(InputError):
                if self._inspect() == (option, wanted):
                    return
        raise InputError(
            f"{self.name} ends at its own {option} of {steps}, so it cannot run for "
            f"max_steps={wanted}. Lower max_steps, or leave it out."
        )

    def _settle_text(self, is_chosen: bool) -> None:
        """Unless the user has chosen, text is read if it varies."""
        names = ", ".join(self.observations.text_parts)
        if self.text_words and not names:
            raise InputError(f"{self.name} shows no text. Leave out text_words.")
        if self.text_words or not names:
            return
        seen = self._sample_texts()
        if len(seen) > len(dict(seen)):
            self.words_needed = room_for({text for _, text in seen})
        else:
            self.fixed_texts = seen
            say_once(
                f"{self.name}'s text does not vary, so its observation is used without: {names}."
            )
        if self.words_needed and not is_chosen:
            self.text_words = self.words_needed
            self._inspect()

    def _sample_texts(self) -> set[tuple[str, str]]:
        with self.trial() as env:
            shown = (self.observations.texts_in(turn.obs) for turn in self.random_turns(env))
            return set().union(*shown)

    def _draw_if_observed(self) -> None:
        """Some games observe their screen, and yet draw on it only if they have a render mode."""
        has_pixels = self.observations.has_pixels or (self.states and self.states.has_pixels)
        if has_pixels and "rgb_array" in self.render_modes and not self.render_mode:
            # Others list modes that they cannot be given.
            with contextlib.suppress(InputError), explaining_failure(self.name):
                self.open("rgb_array").close()
                self.render_mode = "rgb_array"


def _step_metrics_in(infos: Sequence[Any], game: ForeignGame) -> dict[str, float]:
    """Each as the mean over the `infos` that have it."""
    reported = {}
    for name in game.step_metric_names:
        found = [info[name] for info in infos if isinstance(info, Mapping) and name in info]
        try:
            reported[name] = sum(map(float, found)) / len(found) if found else np.nan
        except (TypeError, ValueError):
            raise InputError(
                f"The info of {game.name} must give one number as {name!r}, not {found!r:.200}."
            ) from None
    return reported


class Foreign:
    """One environment in a worker."""

    def __init__(self, game: ForeignGame, render_mode: str | None) -> None:
        self._game, self._render_mode = game, render_mode
        self._env: Any = None

    def reset(self, seed: int, afresh: bool) -> Report:
        game = self._game
        if afresh:
            self.close()
            self._env = game.open(self._render_mode)
        self._age = 0
        return self._report(game.reset(self._env, seed))

    def step(self, action: np.ndarray) -> Report:
        game, before = self._game, self._turn
        actions = [game.actions.own(n, action[n], mask) for n, mask in enumerate(before.masks)]
        turn = game.step(self._env, actions, before.alive)
        if not self._age:
            turn = turn._replace(reward=np.add(turn.reward, before.reward))
        self._age += 1
        if turn.truncated and self._age < (game.asked_steps or 0):
            say_once(
                f"{game.name} cut an episode short before max_steps={game.asked_steps}. "
                "If it has a limit of its own, raise that too."
            )
        is_over = turn.terminated or turn.truncated
        if self._age == game.max_steps and not (is_over or game.has_stated_limit):
            say_once(
                f"{game.name} states no time limit, so an episode was cut at {self._age:,} steps. "
                "The game's option max_steps sets another."
            )
        report = self._report(turn)
        if game.step_metric_names:
            report = report._replace(step_metrics=_step_metrics_in(turn.infos, game))
        return report

    def render(self) -> np.ndarray:
        if self._render_mode != "rgb_array":
            raise InputError(f"{self._game.name} draws no frames, so there is nothing to show.")
        try:
            return np.asarray(self._env.render(), np.uint8)
        except DependencyNotInstalled as error:
            raise InputError(f"{self._game.name} cannot draw: {error}") from error

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

    def _report(self, turn: Turn) -> Report:
        game, self._turn = self._game, turn
        if isinstance(game.action_space, Box) and any(mask is not None for mask in turn.masks):
            say_once(f"Continuous actions take no mask, so {game.name}'s is not applied.")
        may_be_blind = game.observations.text_parts and not (game.text_words or turn.terminated)
        if may_be_blind and not game.observations.texts_in(turn.obs) <= game.fixed_texts:
            say_once(
                f"The text of {game.name} varies, and these agents do not read it. A new run does "
                f"with the game's option text_words={game.words_needed or 16}."
            )
        return Report(
            game.observations.join(turn.obs),
            turn.reward,
            turn.terminated,
            turn.truncated,
            game.action_mask(turn),
            turn.alive,
            game.states and self._read_state(game.states, turn),
        )

    def _read_state(self, states: Observations, turn: Turn) -> Any:
        try:
            return states.single(self._game.read_state(self._env))
        except Exception as error:
            if turn.terminated:  # nothing follows, so no value is asked of it
                return states.single(None)
            raise InputError(
                f"The state() of {self._game.name} failed with {describe_failure(error)}, so a "
                "critic would have nothing to read. Correct it, or give the game the option "
                "join_observations=true, which uses the agents' observations instead."
            ) from error
