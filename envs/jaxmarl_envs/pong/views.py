"""What a player observes. Every player sees itself on the left."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from gymnasium.spaces import Box

from jaxmarl_envs.errors import read_size, require_choice
from jaxmarl_envs.pong import rules
from jaxmarl_envs.pong.pictures import draw
from jaxmarl_envs.pong.rules import Array, Scene

_GREY_SIDE = 84
_SHAPES = {
    "state": (6,),
    "rgb": (3, rules.HEIGHT, rules.WIDTH),
    "grey": (1, _GREY_SIDE, _GREY_SIDE),
}
_CENTRE = np.array([rules.BALL_X, rules.BALL_Y, 0, 0, rules.BAT_Y, rules.BAT_Y], np.float32)
_SCALE = 1 / np.array([64, 64, 4, 8192, 64, 64], np.float32)  # powers of two, so nothing rounds
_REACH = np.array([1.25, 1.25, 1, np.inf, 1.25, 1.25], np.float32)


@dataclass(frozen=True)
class View:
    observation: str  # state, rgb or grey
    stack: int

    def __post_init__(self) -> None:
        require_choice("Pong observation", self.observation, _SHAPES)
        object.__setattr__(self, "stack", read_size("stack", self.stack))

    @property
    def shape(self) -> tuple[int, ...]:
        channels, *rest = _SHAPES[self.observation]
        return (self.stack * channels, *rest)

    @property
    def space(self) -> Box:
        if self.observation == "state":
            return Box(-np.tile(_REACH, self.stack), np.tile(_REACH, self.stack))
        return Box(0, 255, self.shape, np.uint8)

    def observe(self, xp: ModuleType, scenes: Array) -> Array:
        """[..., *shape], from the last of `scenes`, [..., depth, 8]. The oldest comes first."""
        scenes = scenes[..., -self.stack :, :]
        if self.observation == "state":
            return state_vector(scenes).reshape(*scenes.shape[:-2], *self.shape)
        frames = draw(xp, Scene.unpack(scenes), *self.shape[1:])
        return xp.repeat(frames, 3, axis=-3) if self.observation == "rgb" else frames


def state_vector(scene: Array) -> Array:
    """[..., 6] float32, from a packed scene, [..., 8].

    The ball's x, y and speeds, then the own bat's y and the other's. Positions are from a serve's.
    """
    return (scene[..., : len(_CENTRE)].astype(np.float32) - _CENTRE) * _SCALE
