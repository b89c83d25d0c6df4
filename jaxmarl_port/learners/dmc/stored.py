"""Stored policies: a user's runs, and the two that ship in the package."""

import logging
import os
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import Split
from jaxmarl_port.douzero.files import read_any_deals
from jaxmarl_port.learners.dmc.evaluation import BASELINES, Match
from jaxmarl_port.learners.dmc.learner import DmcLearner
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.settings import DmcSettings
from jaxmarl_port.options.keep import Choice
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.stored import StoredRun

logger = logging.getLogger(__name__)

# Run folders with only their weights. docs/doudizhu.md describes them.
PACKAGED = {name: Path(__file__).parent / name for name in ("shipped", "strong")}


def open_run(folder: Path, checkpoint: Choice = "last") -> StoredRun:
    """One that must be DouDizhu's."""
    method, _ = RunFolder(folder).read_config()
    if method != DmcSettings.method:
        raise InputError(f"{folder} is a {method} run. Name a dmc run, which plays DouDizhu.")
    return StoredRun.open(folder, checkpoint=checkpoint)


def open_policy(folder: Path, seed: int | None = None, checkpoint: Choice = "last") -> DmcPolicy:
    """The policy of `seed`, or of the first seed."""
    run = open_run(folder, checkpoint)
    assert isinstance(run.config, DmcSettings)
    learner = DmcLearner(run.config, Split())
    return learner.policy(run.params(learner, seed))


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


def make_match(
    config: DmcSettings, opponent: str | None, deals: Path | None, search: bool
) -> Match:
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
