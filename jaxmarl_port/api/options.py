"""The options of the commands that read runs, checked alike from the shell and from Python."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from jaxmarl_port.options.keep import read_choice
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options, describe
from jaxmarl_port.options.players import Pool, as_pool, listed
from jaxmarl_port.tasks.options import ENGINES
from jaxmarl_port.tasks.pool_options import checkpoints_option, pool_option

_trust = partial(
    option, None, group="Code of your own: repeat its module:name to allow importing it"
)


@dataclass(frozen=True, kw_only=True)
class TrustOptions(Options):
    env: str | None = _trust("the run's game")
    method: str | None = _trust("the run's config class")
    network: str | None = _trust("the run's network")
    extra_loss: str | None = _trust("the run's extra loss")


def _as_written(pool: Any) -> Pool | None:
    """Each method has its own names."""
    return as_pool([os.fspath(x) if isinstance(x, os.PathLike) else x for x in listed(pool)])


def checkpoint_option() -> Any:
    """For `read_choice`."""
    return option(
        "last",
        "which weights play, of those that --keep has kept",
        reader=lambda given: str(read_choice(given)),
        metavar="best|last|UPDATE",
    )


def env_options_option() -> Any:
    return option(None, "change these of the game's, such as n_agents=5 or max_steps=50")


@dataclass(frozen=True, kw_only=True)
class PolicyOptions(TrustOptions):
    """The arguments of `load_policy`."""

    seed: int | None = option(None, "whose policy plays; by default the first seed's", minimum=0)
    setting: str | None = option(None, "of a sweep, such as lr=1e-3,noise=2; by default the first")
    checkpoint: str = checkpoint_option()

    @property
    def for_loading(self) -> dict[str, Any]:
        """Without a subclass's options."""
        return {name: getattr(self, name) for name in describe(PolicyOptions)}


@dataclass(frozen=True, kw_only=True)
class PlayingOptions(TrustOptions):
    greedy: bool | None = option(
        None, "take the best actions, or sample them; by default as the run"
    )
    env_options: str | None = env_options_option()


@dataclass(frozen=True, kw_only=True)
class EvalOptions(PlayingOptions):
    """Plays the policy of every seed in a run folder."""

    episodes: int | None = option(None, "for each seed; by default as in the summary", minimum=1)
    engine: str | None = option(None, "as in train; by default the run's", choices=ENGINES)
    opponent: Pool | None = option(
        None,
        "as in train, or DouDizhu's shipped, strong, random or rule; by default the run's",
        reader=_as_written,
        metavar="NAME|DIR",
    )
    partner: Pool | None = pool_option("partner", "as in train; by default the run's")
    pool_checkpoint: str | None = checkpoints_option()
    deals: Path | None = option(None, "DouDizhu: a file of deals to play")
    search: bool = option(False, "DouDizhu: the policy also plays out its best moves")
    setting: str | None = option(None, "of a sweep, such as lr=1e-3,noise=2; by default all")
    checkpoint: str = checkpoint_option()
