"""What is read from the disk: users' runs, the two policies in the package, and deals."""

import io
import logging
import os
import pickle
from pathlib import Path

import numpy as np

from jaxmarl_envs import doudizhu
from jaxmarl_envs.errors import InputError, located
from jaxmarl_port.files.pickles import reading, unpickle
from jaxmarl_port.learners.dmc.evaluation import BASELINES, Match
from jaxmarl_port.learners.dmc.options import DmcOptions
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.options.keep import Choice
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.stored import StoredRun

logger = logging.getLogger(__name__)

# Run folders with only their weights. docs/doudizhu.md describes them.
PACKAGED = {name: Path(__file__).parent / name for name in ("shipped", "strong")}
SHIPPED_POLICY, STRONG_POLICY = PACKAGED["shipped"], PACKAGED["strong"]


def open_run(folder: Path, checkpoint: Choice = "last") -> StoredRun:
    """One that must be DouDizhu's."""
    method = RunFolder(folder).read_identity().method
    if method != DmcOptions.method:
        raise InputError(f"{folder} is a {method} run. Name a dmc run, which plays DouDizhu.")
    return StoredRun.open(folder, checkpoint=checkpoint)


def open_policy(folder: Path, seed: int | None = None, checkpoint: Choice = "last") -> DmcPolicy:
    """The policy of `seed`, or of the first seed."""
    return open_run(folder, checkpoint).policy(seed)


def find_run(name: str) -> Path:
    """A run's folder, or the packaged policy of this name."""
    path, packaged = Path(os.path.expanduser(name)), PACKAGED.get(name.lower())  # noqa: PTH111
    if packaged is None:
        return path
    if not RunFolder(path).holds_run():
        return packaged
    logger.warning(
        "Using the run in ./%s. The package's policy of that name is %s.", name, packaged
    )
    return path


def make_match(config: DmcOptions, opponent: str | None, deals: Path | None, search: bool) -> Match:
    """Against `opponent`, a name or a run folder, or else against all the baselines."""
    if opponent is None:
        opponents = BASELINES
    elif opponent.lower() in BASELINES:
        opponents = {opponent: BASELINES[opponent.lower()]}
    elif (folder := find_run(opponent)).is_dir():
        opponents = {opponent: open_policy(folder).player}
    else:
        raise InputError(
            f"--opponent must be {', '.join([*PACKAGED, *BASELINES])} or a run's folder, "
            f"not {opponent!r}."
        )
    fixed = None if deals is None else read_any_deals(deals)
    biddings = config.auctions if opponent is None and not search else ()
    return Match(config.agent, config.reward, opponents, fixed, search, biddings)


def read_any_deals(path: Path) -> np.ndarray:
    """Deals [N, 3, 15] from DouZero's pickle or from text with one deal a line."""
    with reading(path, "a file of DouZero's deals") as content:
        is_pickle = content.startswith(pickle.PROTO) or path.suffix.lower() in (".pkl", ".pickle")
        saved = unpickle(io.BytesIO(content)) if is_pickle else None
    if not is_pickle:
        return doudizhu.read_deals(path)
    with located(str(path)):
        return doudizhu.deals_from_douzero(saved)
