"""The optional DIR of the commands that read a DouDizhu policy, and how that policy plays."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from jaxmarl_envs.doudizhu import Objective
from jaxmarl_envs.doudizhu.auction import BIDDINGS
from jaxmarl_envs.doudizhu.game import OBJECTIVES
from jaxmarl_port.api.options import checkpoint_option
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.stored import find_run, open_policy
from jaxmarl_port.options.keep import read_choice
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.runner.compilation import enable_compilation_cache


@dataclass(frozen=True, kw_only=True)
class DmcPolicyOptions(Options):
    bidding: str | None = option(None, "the deal begins with this auction", choices=BIDDINGS[1:])
    search: bool = option(False, "the policy also plays out its best moves before it chooses")
    objective: str | None = option(
        None, "play for wins (wp) or points (adp); by default as trained", choices=OBJECTIVES
    )
    seed: int | None = option(None, "whose policy; by default the first seed's", minimum=0)
    checkpoint: str = checkpoint_option()

    def open(self, folder: Path) -> DmcPolicy:
        enable_compilation_cache()
        policy = open_policy(folder, self.seed, read_choice(self.checkpoint))
        if self.bidding is not None:
            policy.require_bidding(self.bidding)
        if self.objective is not None:
            policy = policy.playing_for(cast(Objective, self.objective))
        return policy.with_search() if self.search else policy


def add_dmc_folder(parser: Parser, default: Path) -> None:
    parser.add_argument(
        "folder",
        type=find_run,
        nargs="?",
        default=default,
        metavar="DIR",
        help=f"a dmc run, or the package's shipped or strong policy (default: {default.name})",
    )
