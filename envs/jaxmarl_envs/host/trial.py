"""A short try of a host game, so that what is wrong with it is named before anything compiles."""

import logging
import time
from collections.abc import Iterator

import jax
import numpy as np

from jaxmarl_envs.batch import BatchStep
from jaxmarl_envs.core import TimeStep
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.pool import DEADLINE, Pool
from jaxmarl_envs.host.sampling import sample_action

logger = logging.getLogger(__name__)

_MOST_STEPS = 200
_MOST_SECONDS = 2.0


def play_randomly(pool: Pool, step: TimeStep, most_steps: int) -> Iterator[BatchStep]:
    """Plays a pool's one game on from `step`, for a few seconds at most."""
    generator, give_up_at = np.random.default_rng(0), time.monotonic() + _MOST_SECONDS
    for count in range(1, most_steps + 1):
        action = [sample_action(pool.game.action_space, m, generator) for m in step.action_mask[0]]
        played = pool.step([action], [count])
        yield played
        step = played.upcoming
        if time.monotonic() > give_up_at:
            break


def try_out(game: HostGame, deadline: float = DEADLINE) -> None:
    """Plays random actions until an observation changes, which is mostly at the first step."""
    with Pool(game, 1, deadline=deadline) as pool:
        first, count = pool.reset([0]), 0
        for outcome, step in play_randomly(pool, first, _MOST_STEPS):
            count += 1
            for shown in (first, outcome):
                _require_finite(shown)
            if game.takes_turns and max(first.alive.sum(), step.alive.sum()) > 1:
                raise InputError(
                    "The game's alive must be true of the mover alone, as the game takes_turns."
                )
            if not (_looks_like(first, outcome) and _looks_like(first, step)):
                return
    logger.warning(
        "The game's observations never changed in %d random steps, so the agents may be blind. "
        "If it draws them only with a render mode, give it the option render_mode=rgb_array.",
        count,
    )


def _require_finite(step: TimeStep) -> None:
    for field in ("obs", "global_state", "reward"):
        if not all(np.isfinite(part).all() for part in jax.tree.leaves(getattr(step, field))):
            raise InputError(
                f"The game's {field} holds NaN or infinity, from which nothing can be learnt. "
                "Wrap the game so that it is finite."
            )


def _looks_like(first: TimeStep, step: TimeStep) -> bool:
    """Only for agents that are alive, as the others may be shown zeros."""
    same = jax.tree.map(lambda old, new: (old == new)[step.alive].all(), first.obs, step.obs)
    return jax.tree.all(same)
