"""Bringing weights from DouZero, and taking ours there. Neither needs PyTorch."""

import logging
import os
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.doudizhu.game import OBJECTIVES, take_back
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import Split
from jaxmarl_port.doudizhu.checkpoints import read_checkpoints, read_objective
from jaxmarl_port.doudizhu.conversion import from_state_dict, to_state_dict
from jaxmarl_port.doudizhu.torch_file import encode_state_dict
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.learners.dmc.agent import Agent, Weights
from jaxmarl_port.learners.dmc.config import DmcConfig
from jaxmarl_port.learners.dmc.learner import DmcLearner
from jaxmarl_port.learners.dmc.stored import open_run
from jaxmarl_port.options.option import flag
from jaxmarl_port.runner.records import save_initial_run
from jaxmarl_port.storage.folder import RunFolder

logger = logging.getLogger(__name__)

_BEYOND_DOUZERO = ("hand_shape", "shared_network", "state_width", "win_head", "bidding")
_GAMES = 256  # a third of them have a bomb


def import_douzero(
    source: str | os.PathLike[str], out: str | os.PathLike[str], *, objective: str | None = None
) -> Path:
    """Makes the run folder `out` from a folder of DouZero's `.ckpt` files, or from its model.tar.

    `objective` is the one that the weights were trained for. By default it is the one in the flags
    of model.tar, or else `wp` if their values show that, or else `adp`. Returns the folder.
    """
    source = Path(source).expanduser()
    params = dict(zip(SEATS, map(from_state_dict, read_checkpoints(source)), strict=True))
    objective = _choose_objective(source, objective, params)
    config = DmcConfig(preset="paper", objective=objective, seeds=1, out=Path(out))
    learner, folder = DmcLearner(config, Split()), RunFolder(Path(out).expanduser())
    save_initial_run(
        folder, config, learner, jax.jit(learner.init)(jax.random.key(config.seed), params)
    )
    return folder.path


def export_douzero(
    folder: str | os.PathLike[str], out: str | os.PathLike[str], *, seed: int | None = None
) -> list[Path]:
    """Writes a run's policy to the folder `out` as DouZero's three `.ckpt` files."""
    run = open_run(Path(folder).expanduser())
    if extras := [flag(name) for name in _BEYOND_DOUZERO if getattr(run.config, name)]:
        raise InputError(
            f"DouZero's network has no place for {', '.join(extras)}. "
            "Export a run of --preset fast or paper."
        )
    params = run.params(seed)
    paths = [Path(out).expanduser() / f"{name}.ckpt" for name in SEATS]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} already exists. Delete it, or choose another --out.")
    for seat, path in enumerate(paths):
        tensors = to_state_dict(params[SEATS[seat]], seat)
        write_output(path, encode_state_dict(tensors))
    return paths


def _choose_objective(source: Path, typed: str | None, params: Weights) -> str:
    stored = read_objective(source)
    if typed is not None:
        typed = DmcConfig(objective=typed).objective  # checked, and in its standard spelling
    if stored in OBJECTIVES:
        if typed not in (None, stored):
            raise InputError(
                f"--objective is {typed}, but the flags in model.tar say that {source} was "
                f"trained for {stored}. Leave --objective out."
            )
        return str(stored)
    if typed is not None:
        return typed
    if stored is not None:
        raise InputError(
            f"{source} was trained for {stored!r}, which is not one of {', '.join(OBJECTIVES)}. "
            "Name the nearest with --objective."
        )
    if _estimates_wins(DmcConfig(preset="paper").agent, params):
        logger.warning("%s names no objective, and its values are those of wp.", source)
        return "wp"
    logger.warning(
        "%s names no objective, and its values are not those of wp, so adp is assumed. "
        "--objective sets it.",
        source,
    )
    return "adp"


def _estimates_wins(agent: Agent, params: Weights) -> bool:
    """A move that empties the hand is worth the winner's reward: 1, which a bomb doubles in points.

    It is false of a network that has not learnt that much. `adp` and `logadp` part only at the
    second bomb, and by less than a network errs, so values cannot tell those two apart.
    """
    bombs, values = jax.device_get(_winning_moves(agent, params))
    plain, after_bombs = np.median(values[bombs == 0]), np.median(values[bombs > 0])
    return bool(0.6 < plain < 1.2 and 0.85 < after_bombs / plain < 1.15)


@partial(jax.jit, static_argnums=0)
def _winning_moves(agent: Agent, params: Weights) -> tuple[Array, Array]:
    """The bombs in each game of random play, and the value of its last move, both [games]."""
    keys = jax.random.split(jax.random.key(0), (2, _GAMES))
    players = [doudizhu.random_player] * len(SEATS)
    ends = doudizhu.play_games(players, jax.vmap(doudizhu.deal)(keys[0]), keys[1])
    positions, moves = jax.vmap(take_back)(ends).position, ends.history[:, -1]
    values = [agent.outputs(params[name], positions, moves, n) for n, name in enumerate(SEATS)]
    return ends.bombs, jnp.stack(values)[positions.seat, jnp.arange(_GAMES), 0]
