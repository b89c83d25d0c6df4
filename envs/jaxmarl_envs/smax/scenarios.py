"""The kinds of unit, who fights in each scenario, and where they start."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

SIDE = 32.0  # of the square map
_SCATTER = 2.0  # how far a unit starts from its group's centre, along each axis
_CORNERS = SIDE * np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.float32)


class Kind(NamedTuple):
    speed: float  # in a second
    damage: float
    reach: float
    sight: float
    radius: float
    health: float
    cooldown: float  # seconds between attacks


KINDS = {
    "m": Kind(3.15, 9, 5, 9, 0.375, 45, 0.61),  # marine
    "M": Kind(2.25, 10, 6, 10, 0.5625, 125, 1.07),  # marauder
    "s": Kind(4.13, 13, 6, 10, 0.625, 160, 1.87),  # stalker
    "Z": Kind(3.15, 8, 2, 9, 0.5, 150, 0.86),  # zealot
    "z": Kind(4.13, 5, 2, 8, 0.375, 35, 0.5),  # zergling
    "h": Kind(3.15, 12, 5, 9, 0.625, 80, 0.59),  # hydralisk
}


class Scenario(NamedTuple):
    """N units, of which the first A are the allies, and the other E the enemies."""

    n_allies: int
    n_enemies: int
    kinds: tuple[int, ...] | None = None  # [N]. SMACv2 draws them, and gives both sides the same

    @property
    def n_units(self) -> int:
        return self.n_allies + self.n_enemies

    def draw_start(self, key: Array) -> tuple[Array, Array]:
        """Each unit's place, [2, N], where it may overlap another, and its kind, [N]."""
        if self.kinds is None:
            return _draw_smacv2(key, self.n_allies)
        centres = np.repeat([[0.25, 0.75], [0.5, 0.5]], [self.n_allies, self.n_enemies], axis=1)
        offsets = jax.random.uniform(key, centres.shape, jnp.float32, -_SCATTER, _SCATTER)
        return offsets + (SIDE * centres).astype(np.float32), jnp.array(self.kinds, jnp.int32)


def _draw_smacv2(key: Array, n: int) -> tuple[Array, Array]:
    """In half the battles the sides mirror each other. In the rest, either surrounds the other."""
    draws = jax.random.uniform(key, (6 * n + 5,), jnp.float32)
    layout, inwards = draws[0], draws[1:5]
    first, second, (corner, kind) = draws[5:].reshape(3, 2, n)

    x, y = first[0] * SIDE / 2, first[1] * SIDE
    mirrored = jnp.block([[x, SIDE - x], [y, y]])

    # Each of four groups stands somewhere between its corner and the centre.
    groups = _CORNERS + inwards * (SIDE / 2 - _CORNERS)
    inside = SIDE / 2 + _SCATTER * (2 * first - 1)
    outside = groups[:, (4 * corner).astype(jnp.int32)] + _SCATTER * (2 * second - 1)
    ring = jnp.where(layout < 0.25, jnp.hstack([inside, outside]), jnp.hstack([outside, inside]))
    kinds = (len(KINDS) * kind).astype(jnp.int32)
    return jnp.where(layout < 0.5, ring, mirrored), jnp.tile(kinds, 2)


def _fixed(allies: str, enemies: str) -> Scenario:
    return Scenario(len(allies), len(enemies), tuple(map(list(KINDS).index, allies + enemies)))


SCENARIOS = {
    "3m": _fixed("mmm", "mmm"),
    "8m": _fixed(8 * "m", 8 * "m"),
    "25m": _fixed(25 * "m", 25 * "m"),
    "5m_vs_6m": _fixed(5 * "m", 6 * "m"),
    "10m_vs_11m": _fixed(10 * "m", 11 * "m"),
    "27m_vs_30m": _fixed(27 * "m", 30 * "m"),
    "2s3z": _fixed("ssZZZ", "ssZZZ"),
    "3s5z": _fixed("sssZZZZZ", "sssZZZZZ"),
    "3s5z_vs_3s6z": _fixed("sssZZZZZ", "sssZZZZZZ"),
    "3s_vs_5z": _fixed("sss", "ZZZZZ"),
    "6h_vs_8z": _fixed(6 * "h", 8 * "Z"),
    **{f"smacv2_{n}_units": Scenario(n, n) for n in (5, 10, 20)},
}
