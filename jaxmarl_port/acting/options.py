"""The options of every method that is an actor and a `learn`."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import cast

from jaxmarl_envs.core import Env
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.other_play import check_symmetries
from jaxmarl_envs.registry import is_built_in
from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.acting.presets import ACTING
from jaxmarl_port.core.config import EVALUATION
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.option import BY_PRESET, ENVIRONMENT, option
from jaxmarl_port.tasks.options import TaskOptions
from jaxmarl_port.tasks.task import EnvSpec

_option = partial(option, group="Rollouts")
_reward = partial(option, group=ENVIRONMENT)


@dataclass(frozen=True, kw_only=True)
class ActingOptions(TaskOptions):
    preset_rows = ACTING

    steps: int = _option(
        BY_PRESET,
        "game steps for each seed, rounded up to whole updates",
        minimum=1,
        maximum=10**15,
        may_change_on_resume=True,
    )
    n_envs: int = _option(BY_PRESET, "games played at once", minimum=1)
    rollout: int = _option(BY_PRESET, "steps of each game in an update", minimum=1)
    schedule: str = _option(
        "sync",
        "play and learn in turn with all games in step, or at once and one update apart",
        choices=("overlap", "sync"),
    )
    actors: int | None = _option(
        None,
        "overlap: threads that run the policy for whichever games are ready; 1 unless given",
        minimum=1,
        maximum=256,
        may_change_on_resume=True,
    )
    other_play: bool = _option(
        False, "in training, each agent sees the game through a random symmetry of its own"
    )
    team_reward: bool = _reward(
        BY_PRESET, "in training, pay every agent the sum of its side's rewards"
    )
    shaping: float | None = _reward(
        None,
        "the share of --schedule-updates over which a game's shaped reward fades; 0.5 unless given",
        minimum=0,
    )
    greedy: bool = option(BY_PRESET, "evaluate the best actions, or sampled ones", group=EVALUATION)

    @abstractmethod
    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        """It raises InputError for options that do not suit the environment."""

    def check(self) -> None:
        super().check()
        if self.schedule == "sync" and (self.actors or 1) > 1:
            raise InputError("--actors has no use with --schedule sync. Leave it out.")

    def require_ready(self) -> None:
        super().require_ready()
        task = self.task
        if self.shaping is not None and not task.spec.has_shaping:
            raise InputError(f"{self.env} has no shaped reward for --shaping. Leave it out.")
        if self.other_play:
            self._require_symmetries()
        has_rivals = self.spec.has_rivals
        if self.needs_team_reward and has_rivals and not self.opponent:
            raise InputError(
                f"{self.method} learns for one team, so it cannot play every side of {self.env}. "
                "Add --opponent random or --opponent past, or use mappo or ippo."
            )
        is_one_team = (
            self.team_reward or task.spec.cooperative or task.env.n_agents == 1 or has_rivals
        )
        if self.needs_team_reward and not is_one_team and self.random_play.pays_unequally:
            raise InputError(
                f"{self.method} needs one reward for the whole team, but {self.env} pays its "
                "agents unequally. Add --team-reward to train on their sum, or use a method such "
                "as mappo or iql."
            )

    def _require_symmetries(self) -> None:
        if not self.task.spec.has_symmetries:
            raise InputError(
                f"--other-play needs a game in JAX that declares its symmetries, and {self.env} "
                "is none. Leave it out, or give your game a draw_symmetry."
            )
        if not is_built_in(self.env):
            check_symmetries(cast(Env, self.task.env))

    @property
    def needs_team_reward(self) -> bool:
        """Whether the method does. Each agent is then paid the mean of its side's rewards."""
        return False

    @property
    def steps_per_update(self) -> int:
        return self.n_envs * self.rollout

    @property
    def total_updates(self) -> int:
        return -(-self.steps // self.steps_per_update)
