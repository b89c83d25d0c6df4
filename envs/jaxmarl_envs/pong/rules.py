"""One frame of Pong, in whole numbers, so that NumPy and JAX agree to the bit.

`xp` is `numpy` or `jax.numpy`. Arrays are int32 and may have any leading axes, written `...`.
Positions are those of top left corners, in pixels, with y downwards.
"""

from enum import IntEnum
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy's or JAX's

WIDTH, HEIGHT = 160, 210
TOP, BOTTOM = 34, 194  # of the arena
BALL = 4
BALL_X, BALL_Y = 78, 112  # at a serve
BAT_WIDTH, BAT_HEIGHT = 5, 15
LEFT_BAT_X, RIGHT_BAT_X, BAT_Y = 16, 139, 107
SPEED = 4  # of a bat, and of the ball across the table, in pixels a frame

MILLI = 1000  # the ball's vertical speed is in thousandths of a pixel
SLOWEST_SERVE, FASTEST_SERVE = 1200, 4000
SPIN = 2800  # 0.7 of a moving bat's speed

ROUNDS = 21
ROUND_FRAMES = 10_000  # after which a round is drawn

N_ACTIONS = 3
UP, STAY, DOWN = range(N_ACTIONS)


class Scene(NamedTuple):
    """All that can be seen. Each field is [...]."""

    x: Array  # the ball's
    y: Array
    vx: Array
    vy: Array
    left_y: Array  # the bats'
    right_y: Array
    left_score: Array
    right_score: Array

    @classmethod
    def unpack(cls, packed: Array) -> "Scene":
        """From [..., 8]."""
        return cls(*(packed[..., field] for field in range(len(cls._fields))))

    def pack(self, xp: ModuleType) -> Array:
        """[..., 8]."""
        return xp.stack(self, axis=-1).astype(np.int32)

    def mirrored(self) -> "Scene":
        """As the right player sees it. The scoreboard is the same for both."""
        return self._replace(
            x=WIDTH - BALL - self.x, vx=-self.vx, left_y=self.right_y, right_y=self.left_y
        )


class Stream(IntEnum):
    SERVE = 0
    OPPONENT = 1
    MOVE = 2


def chance(seed: Array, stream: Stream, count: Array) -> Array:
    """[...] uint32: draw number `count` of one stream of the episode with `seed`, [...] uint32."""
    return _scramble(seed ^ _scramble((len(Stream) * count + int(stream) + 1).astype(np.uint32)))


def _scramble(bits: Array) -> Array:
    """The finaliser of MurmurHash3."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def serve(xp: ModuleType, draw: Array, left_score: Array, right_score: Array) -> Scene:
    """The start of a round, from a `draw` of `chance`."""
    bits = (draw >> 1).astype(np.int32)
    across, down = 2 * (bits & 1) - 1, (bits & 2) - 1
    slope = SLOWEST_SERVE + (bits >> 2) % (FASTEST_SERVE - SLOWEST_SERVE + 1)
    x, y, bat_y = (xp.full_like(bits, start) for start in (BALL_X, BALL_Y, BAT_Y))
    return Scene(x, y, across * SPEED, down * slope, bat_y, bat_y, left_score, right_score)


def play_frame(xp: ModuleType, scene: Scene, left: Array, right: Array) -> tuple[Scene, Array]:
    """The scene after both actions, and the left player's point: 1, -1 or 0."""
    left_y, right_y = (
        clip(xp, y + SPEED * (action - STAY), TOP, BOTTOM - BAT_HEIGHT)
        for y, action in ((scene.left_y, left), (scene.right_y, right))
    )
    y = scene.y + _nearest(scene.vy, MILLI)
    at_wall = ((scene.vy < 0) & (y <= TOP)) | ((scene.vy > 0) & (y >= BOTTOM - BALL))

    goes_left = scene.vx < 0
    bat_y, action = xp.where(goes_left, left_y, right_y), xp.where(goes_left, left, right)
    gap = xp.where(goes_left, scene.x - LEFT_BAT_X - BAT_WIDTH, RIGHT_BAT_X - BALL - scene.x)
    unit = SPEED * MILLI  # in which the height of the crossing is whole
    crossing = unit * scene.y + gap * scene.vy
    is_level = (crossing >= unit * (bat_y - BALL)) & (crossing <= unit * (bat_y + BAT_HEIGHT))
    is_hit = (gap > 0) & (gap <= SPEED) & is_level & ~at_wall

    x = scene.x + xp.sign(scene.vx) * xp.where(is_hit, gap, SPEED)
    left_scores, right_scores = x > WIDTH - BALL, x < 0
    after = Scene(
        x=x,
        y=xp.where(is_hit, _nearest(crossing, unit), clip(xp, y, TOP, BOTTOM - BALL)),
        vx=xp.where(is_hit, -scene.vx, scene.vx),
        vy=xp.where(at_wall, -scene.vy, scene.vy + is_hit * SPIN * (action - STAY)),
        left_y=left_y,
        right_y=right_y,
        left_score=scene.left_score + left_scores,
        right_score=scene.right_score + right_scores,
    )
    return after, left_scores.astype(np.int32) - right_scores


def clip(xp: ModuleType, x: Array, low: Array, high: Array) -> Array:
    """NumPy's own takes several times as long on small arrays."""
    return xp.minimum(xp.maximum(x, low), high)


def _nearest(amount: Array, unit: int) -> Array:
    return (amount + unit // 2) // unit
