"""Football's options and the choice of engine, with envpool's."""

import copy
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs.errors import MAX_STEPS, InputError, read_size, require_flag, spelled
from jaxmarl_envs.host.football.interpreter import BUILD_GFOOTBALL, find_interpreter
from jaxmarl_envs.host.football.pitch import MINIMAP_SHAPE, draw_pitch
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from jaxmarl_envs.host.from_envpool import INSTALL_ENVPOOL, Envpool, has_envpool, require_envpool
from jaxmarl_envs.host.game import Engine, HostGame, Placement, Report
from jaxmarl_envs.variants import HasEngines

_DEFAULT_ENGINES = ("envpool", "gfootball")  # cuju is an alpha, so it must be asked for
_INSTALL_CUJU = "pip install cuju-engine==0.6.0"
_N_ACTIONS = 19
_N_FEATURES = 115
_STACK = 4


def canonical_member(name: str) -> str:
    return spelled("football scenario", name, SCENARIOS)


def find_factory(name: str) -> Callable[..., "Football"]:
    return partial(Football, name)


class Football(HostGame, HasEngines):
    """The agents are the left `players`, then the `right_players`. Each attacks to its right."""

    family, version = "football", 1
    score_names = ("win_rate",)
    recording_formats = ("dump", "avi")

    def __init__(
        self,
        scenario: str,
        /,
        *,
        engine: str | None = None,
        players: int = 1,
        right_players: int = 0,
        observation: str | None = None,
        stacked: bool = False,
        rewards: str = "scoring",
        dump_every: int = 0,
        video: bool = False,
        render: bool = False,
    ) -> None:
        players, right_players = _read_players(scenario, players, right_players)
        dump_every = read_size("dump_every", dump_every, 0, MAX_STEPS)
        for name, flag in {"stacked": stacked, "video": video, "render": render}.items():
            require_flag(name, flag)
        if video and not dump_every:
            raise InputError("video films the episodes that are dumped. Set dump_every too.")
        self.scenario, self.players, self.right_players = scenario, players, right_players
        self.n_agents = players + right_players
        if observation is None:
            observation = "minimap" if self.n_agents == 1 else "simple115v2"
        self.observation = spelled("observation", observation, ("minimap", "simple115v2"))
        kinds = [kind.strip() for kind in str(rewards).split(",")]
        kinds = [spelled("reward", kind, ("scoring", "checkpoints", "mat")) for kind in kinds]
        self.checkpoints, self.has_mat_reward = "checkpoints" in kinds, "mat" in kinds
        if self.checkpoints and self.has_mat_reward:
            raise InputError("The rewards checkpoints and mat do not add up. Choose one of them.")
        self.stacked, self.render, self.dump_every = stacked, render, dump_every
        self.kept_formats = self.recording_formats if video else ("dump",)
        is_simple = has_envpool() and not self._beyond("envpool")
        choices = (*(_DEFAULT_ENGINES if is_simple else _DEFAULT_ENGINES[::-1]), "cuju")
        self.engines = choices if engine is None else (spelled("football engine", engine, choices),)
        self._use(self.engines[0])

        self.max_steps = SCENARIOS[scenario].duration + 1
        self.action_space = Discrete(_N_ACTIONS)
        frames = _STACK if stacked else 1
        if self.observation == "minimap":
            *size, planes = MINIMAP_SHAPE
            self.observation_space = Box(0, 255, (*size, frames * planes), np.uint8)
        else:
            self.observation_space = Box(-np.inf, np.inf, (frames * _N_FEATURES,), np.float32)
        self.return_convention = "goal difference" + " plus checkpoints" * self.checkpoints
        if self.has_mat_reward:
            self.return_convention = "MAT's reward, with 5 for a goal"
        self.cooperative = not (players and right_players)
        if not self.cooperative:
            self.sides = (0,) * players + (1,) * right_players
            self.return_convention += ", averaged over the players of both sides"

    @property
    def interpreter(self) -> str:
        if self.engine == "envpool":
            require_envpool(f"football/{self.scenario} on envpool")
            return super().interpreter
        if self.engine == "cuju":
            if importlib.util.find_spec("cuju") is None:
                raise InputError(f"The engine cuju is not installed. Run: {_INSTALL_CUJU}")
            return super().interpreter
        if found := find_interpreter():
            return found
        other_way = ""
        if not (self._beyond("envpool") or has_envpool()):
            other_way = f" For one player, envpool will do: {INSTALL_ENVPOOL}"
        elif not self._beyond("cuju"):
            other_way = f" Or choose the engine cuju, which needs no build: {_INSTALL_CUJU}"
        raise InputError(
            f"football/{self.scenario} needs gfootball, which is not built. "
            f"In the project's checkout, run: {BUILD_GFOOTBALL} (see BUILD.md).{other_way}"
        )

    def make_engine(self, placement: Placement) -> Engine:
        engine: Engine
        if self.engine == "envpool":
            engine = EnvpoolFootball(self.scenario, placement)
        elif self.engine == "cuju":
            from jaxmarl_envs.host.football.on_cuju import CujuFootball

            engine = CujuFootball(self, placement)
        else:
            from jaxmarl_envs.host.football.on_gfootball import make_engine

            engine = make_engine(self, placement)
        return Stacked(engine) if self.stacked else engine

    def recording(self, file_format: str) -> "Football":
        game = self.on_engine("gfootball")
        game.kept_formats = (spelled("recording format", file_format, self.recording_formats),)
        game.dump_every = 1
        return game

    def on_engine(self, engine: str) -> Self:
        game = copy.copy(self)
        game._use(engine)
        return game

    def _use(self, engine: str) -> None:
        if beyond := self._beyond(engine):
            raise InputError(
                f"{engine}'s football has no {' and no '.join(beyond)}. "
                "Choose the engine gfootball."
            )
        self.engine = engine
        # envpool takes seeds only when it is built, and never frees a football game's 44 MB.
        self.leaks_when_reseeded = engine == "envpool"
        self.has_threads = engine != "gfootball"

    def _beyond(self, engine: str) -> list[str]:
        """What is asked for that `engine` cannot do."""
        to_watch = {"dumps": self.dump_every > 0, "window": self.render}
        to_play = {
            "second player": self.players > 1,
            "right players": self.right_players > 0,
            "simple115v2 observation": self.observation != "minimap",
            "checkpoints reward": self.checkpoints,
            "mat reward": self.has_mat_reward,
        }
        is_wanted = {"envpool": to_play | to_watch, "cuju": to_watch}.get(engine, {})
        return [feature for feature, wanted in is_wanted.items() if wanted]


def _read_players(scenario: str, left: int, right: int) -> tuple[int, int]:
    left, right = read_size("players", left, 0), read_size("right_players", right, 0)
    there = SCENARIOS[scenario]
    for name, count, most in (("players", left, there.left), ("right_players", right, there.right)):
        if count > most:
            raise InputError(f"In {scenario}, {name} can be at most {most}, not {count}.")
    if left + right == 0:
        raise InputError("Nobody is controlled. Set players or right_players to at least 1.")
    return left, right


class EnvpoolFootball(Envpool):
    """One player, the minimap, and goals as the only reward."""

    def __init__(self, scenario: str, placement: Placement) -> None:
        super().__init__(f"gfootball/{scenario}-v1", placement.threads)
        self._scenario = SCENARIOS[scenario]
        self._will_render = placement.will_render
        self._minimaps = np.zeros((len(placement.games), 1, *MINIMAP_SHAPE), np.uint8)

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        report = super().reset(games, seeds, afresh)
        self._minimaps[games] = report.obs
        return report

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        obs, reward, done, info = self._play(games, action)
        if self._will_render:
            self._minimaps[games] = obs
        return self._scenario.report(obs, reward, done, info["steps_left"], info["score"])

    def render(self, game: int) -> np.ndarray:
        return draw_pitch(self._minimaps[game, 0])


class Stacked:
    """Each player's last four observations, joined on the last axis as gfootball joins them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.render, self.close = engine.render, engine.close

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        report = self._engine.reset(games, seeds, afresh)
        obs = np.concatenate([report.obs] * _STACK, axis=-1)
        if afresh:
            self._stacks = np.empty_like(obs)  # [N, A, ..., _STACK * C], the oldest first
        self._stacks[games] = obs
        return report._replace(obs=obs)

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        report = self._engine.step(games, action)
        channels = report.obs.shape[-1]
        for game, newest in zip(games, report.obs, strict=True):
            # One move of the whole memory. What spills into a neighbour is overwritten.
            memory = self._stacks[game].reshape(-1)
            memory[:-channels] = memory[channels:]
            self._stacks[game, ..., -channels:] = newest
        return report._replace(obs=self._stacks[games])
