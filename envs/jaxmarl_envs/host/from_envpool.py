"""What Atari and one-player football share: an engine that is one envpool."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.game import Report

INSTALL_ENVPOOL = "pip install envpool"


def has_envpool() -> bool:
    return importlib.util.find_spec("envpool") is not None


def require_envpool(game: str) -> None:
    if not has_envpool():
        raise InputError(f"{game} needs envpool, of the extra `host`. Run: {INSTALL_ENVPOOL}")


class Envpool:
    """An `Engine` of one player, once a subclass has made a `step` of `_play`."""

    def __init__(self, task: str, threads: int, **options: Any) -> None:
        self._task, self._threads, self._options = task, threads, options
        self._pool: Any = None

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        """It takes seeds only when it is built, so later episodes go on with each game's stream."""
        if afresh:
            self.close()
            with _without_jax():
                import envpool

                self._pool = envpool.make_gymnasium(
                    self._task,
                    num_envs=len(games),
                    num_threads=self._threads,
                    # From one seed, it would give game i seed + i, which another run also has.
                    seed=seeds.astype(np.int32).tolist(),
                    **self._options,
                )
        return Report(self._pool.reset(games.astype(np.int32))[0][:, None])

    def _play(
        self, games: np.ndarray, action: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Observations [N, 1, ...], rewards [N, 1], which games are done [N], and the info."""
        obs, reward, terminated, truncated, info = self._pool.step(action[:, 0], games)
        return obs[:, None], reward[:, None], terminated | truncated, info

    def render(self, game: int) -> np.ndarray:
        return self._pool.render(game)[0]

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None


@contextmanager
def _without_jax() -> Iterator[None]:
    """envpool imports JAX if it can, which would cost every worker time and memory."""
    hidden = "jax" not in sys.modules
    if hidden:
        sys.modules["jax"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["jax"]
