"""Episodes of Pong, for either engine. `xp` and `...` are as in `rules`."""

import copy
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Discrete, Space

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.pong import opponents, rules
from jaxmarl_envs.pong.opponents import DEFAULT_OPPONENT, CustomOpponent, Opponents
from jaxmarl_envs.pong.rules import Array, Scene, Stream, chance
from jaxmarl_envs.pong.views import View
from jaxmarl_envs.variants import TakesOpponent

# By name, as a worker must not import JAX.
ENGINES = {
    "host": "jaxmarl_envs.pong.host:HostPong",
    "device": "jaxmarl_envs.pong.device:DevicePong",
}


class PongState(NamedTuple):
    scenes: Array  # [..., depth, 8] the latest last. Observations are drawn from them
    rounds: Array  # [...] finished
    frames: Array  # [...] played in this round
    seed: Array  # [...] uint32, the source of all the episode's chance
    opponent: Array  # [...] its place among those of `opponents.select`
    memory: Array  # [..., size] float32, a custom opponent's

    @property
    def scene(self) -> Scene:
        return Scene.unpack(self.scenes[..., -1, :])

    @property
    def is_over(self) -> Array:
        return self.rounds >= rules.ROUNDS

    @property
    def scores(self) -> dict[str, Array]:
        scene = self.scene
        return {"win_rate": (scene.left_score > scene.right_score).astype(np.float32)}

    @property
    def move_draw(self) -> Array:
        """[...] uint32, for the opponent's next move."""
        return chance(self.seed, Stream.MOVE, self.rounds * rules.ROUND_FRAMES + self.frames)

    def mirrored_scenes(self, xp: ModuleType) -> Array:
        """[..., depth, 8]."""
        return Scene.unpack(self.scenes).mirrored().pack(xp)


@dataclass(frozen=True)
class Setup:
    """What is fixed when a game is made, and so what a compiled program depends on."""

    n_agents: int
    view: View
    is_self_play: bool
    custom_opponents: tuple[CustomOpponent, ...] = ()

    @property
    def alive(self) -> np.ndarray:
        """[A] bool."""
        return np.array([True, self.is_self_play])[: self.n_agents]

    def select(self, opponent: Opponents) -> np.ndarray:
        if self.is_self_play:
            raise InputError(
                "In self-play there is no opponent to change. Make the game with an `opponent`."
            )
        return opponents.select(opponent, self.custom_opponents)

    def start(self, xp: ModuleType, seed: Array, selected: Array) -> PongState:
        """Against one of the `selected` players, [names] of each, drawn by `seed`, [...] uint32."""
        zero = xp.zeros(seed.shape, np.int32)
        scene = rules.serve(xp, chance(seed, Stream.SERVE, zero), zero, zero).pack(xp)
        depth = max(
            view.stack for view in (self.view, *(custom.view for custom in self.custom_opponents))
        )
        counted = xp.cumsum(selected).astype(np.uint32)
        place = chance(seed, Stream.OPPONENT, zero) % counted[-1]
        memory_size = max((custom.memory_size for custom in self.custom_opponents), default=0)
        return PongState(
            scenes=xp.repeat(scene[..., None, :], depth, axis=-2),
            rounds=zero,
            frames=zero,
            seed=seed,
            opponent=xp.argmax(counted > place[..., None], axis=-1).astype(np.int32),
            memory=xp.zeros((*seed.shape, memory_size), np.float32),
        )

    def advance(
        self, xp: ModuleType, state: PongState, left: Array, right: Array
    ) -> tuple[PongState, Array]:
        """The state after both actions, [...], and the rewards, [..., A]."""
        scene, point = rules.play_frame(xp, state.scene, left, right)
        ends_round = (point != 0) | (state.frames + 1 >= rules.ROUND_FRAMES)
        rounds = state.rounds + ends_round
        draw = chance(state.seed, Stream.SERVE, rounds)
        served = rules.serve(xp, draw, scene.left_score, scene.right_score)
        latest = xp.where(ends_round[..., None], served.pack(xp), scene.pack(xp))
        state = state._replace(
            scenes=xp.concatenate([state.scenes[..., 1:, :], latest[..., None, :]], axis=-2),
            rounds=rounds,
            frames=xp.where(ends_round, 0, state.frames + 1),
        )
        shares = np.array([1, -1 if self.is_self_play else 1], np.int32)[: self.n_agents]
        return state, (point[..., None] * shares).astype(np.float32)

    def observe(self, xp: ModuleType, state: PongState) -> Array:
        """[..., A, *view.shape]."""
        sides = [state.scenes, state.mirrored_scenes(xp)] if self.n_agents == 2 else [state.scenes]
        return self.view.observe(xp, xp.stack(sides, axis=-3))


class Pong(TakesOpponent):
    """What the games of both engines say of themselves."""

    family, version = "pong", 1
    max_steps = rules.ROUNDS * rules.ROUND_FRAMES
    score_names: tuple[str, ...] = ("win_rate",)
    frame_seconds = 0.02
    channels_first = True

    def __init__(self, setup: Setup, selected: Array) -> None:
        """New episodes meet one of the `selected` players, [names] of each."""
        self._seat(setup, selected)
        self.n_agents, self.view = setup.n_agents, setup.view
        self.observation_space: Space = setup.view.space
        self.action_space: Space = Discrete(rules.N_ACTIONS)

    def on_engine(self, engine: str) -> Any:
        own, wanted = type(self), pkgutil.resolve_name(ENGINES[engine])
        if isinstance(self, wanted):
            return self
        if f"{own.__module__}:{own.__name__}" not in ENGINES.values():
            raise InputError(
                f"{own.__name__} cannot run on the {engine}. Derive it from {wanted.__name__}."
            )
        game = object.__new__(wanted)
        vars(game).update(vars(self))
        return game

    @property
    def has_opponent(self) -> bool:
        return not self.setup.is_self_play

    def facing(self, opponent: Opponents | None = None) -> Self:
        if opponent is None:
            return self.facing(DEFAULT_OPPONENT) if self.setup.is_self_play else self
        setup = Setup(self.setup.n_agents, self.view, False, opponents.custom_among(opponent))
        game = copy.copy(self)
        game._seat(setup, setup.select(opponent))
        return game

    def _seat(self, setup: Setup, selected: Array) -> None:
        self.setup, self.selected = setup, selected
        self.sides: Sequence[int] | None = (0, 1) if setup.is_self_play else (0,) * setup.n_agents
        self.return_convention: str | None = (
            "zero, as each player's point is the other's loss"
            if setup.is_self_play
            else f"the left player's points less the right's, in {rules.ROUNDS} rounds"
        )
