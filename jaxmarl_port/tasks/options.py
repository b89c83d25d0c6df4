"""The options that choose a run's environment."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.registry import canonical_name
from jaxmarl_envs.sides import Sides
from jaxmarl_port.options.option import ENVIRONMENT, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.options.players import PAST, as_pool
from jaxmarl_port.tasks.env_options import read_env_options, tidy_env_options, write_env_options
from jaxmarl_port.tasks.held_out import MayHoldOut
from jaxmarl_port.tasks.parameters import GameParameters
from jaxmarl_port.tasks.pool_options import PoolOptions
from jaxmarl_port.tasks.sides import RandomPlay, read_sides, tidy_sides, write_sides
from jaxmarl_port.tasks.task import EnvSpec, Task

ENGINES = ("envpool", "gfootball", "cuju", "host", "device", "native", "jaxmarl")
_option = partial(option, group=ENVIRONMENT)


@dataclass(frozen=True, kw_only=True)
class GameOptions(MayHoldOut):
    """A game, by its name. Presets follow what it declares."""

    resolves_at_once = False

    env: str = _option(
        "mpe/simple_spread",
        "the game's name, or module:factory for one of your own",
        spelling=canonical_name,
        names_code=True,
    )
    env_options: str | None = _option(
        None,
        "the game's own, such as n_agents=4,continuous_actions=true",
        spelling=tidy_env_options,
    )

    @property
    def game_options(self) -> dict[str, Any]:
        """As the game is to get them."""
        if self.is_settled:
            return read_env_options(self.env_options)
        return self.game_parameters.read(self.env_options)

    @property
    def game_parameters(self) -> GameParameters:
        return self.built(GameParameters(self.env))

    @property
    def task(self) -> Task:
        return self.built_task(Task(self.env, write_env_options(self.game_options)))

    def preset_fact(self, name: str) -> Any:
        return getattr(self._spec_for_presets if hasattr(EnvSpec, name) else self, name)

    @cached_property
    def _spec_for_presets(self) -> EnvSpec:
        """Most rows ask, and a study may resolve thousands of configs."""
        return self.task.spec

    @property
    def spec(self) -> EnvSpec:
        return self.task.spec

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        rules.complete(None, env_options=write_env_options(self.game_options))
        added = {k: x for k, x in rules.game_options.items() if k not in self.game_options}
        if added and not self._game_accepts(added):
            lacking = write_env_options(added)
            rules.remarks.append(f"The preset would add {lacking}, which {self.env} does not take.")
        else:
            self.add_game_options(rules, "the preset", added)

    def _game_accepts(self, added: dict[str, Any]) -> bool:
        """A user's factory must pass them on to ours, and choose nothing that clashes with them."""
        if self.game_parameters.are_ours:
            return True
        try:
            options = write_env_options(self.game_options | added)
            _ = self.built(replace(self.task, options=options)).spec
        except InputError:
            return False
        return added.keys().isdisjoint(self.game_parameters.declared)

    def add_game_options(self, rules: Resolver, cause: str, added: dict[str, Any]) -> None:
        if added:
            cause = f"{rules.sources['env_options']}, and {cause}" if self.env_options else cause
            rules.complete(cause, env_options=write_env_options(self.game_options | added))

    @property
    def holds_out(self) -> bool:
        return self.task.spec.holds_out

    @property
    def game_version(self) -> str | None:
        return self.task.spec.version


@dataclass(frozen=True, kw_only=True)
class TaskOptions(PoolOptions, GameOptions):
    """Any game, on the device or the host."""

    engine: str | None = _option(
        None,
        "by default the first that can do what is asked; football: envpool, gfootball or cuju; "
        "pong: host or device; smax: native or jaxmarl",
        choices=ENGINES,
        auto=True,
    )
    sides: str | None = _option(
        None,
        "a number for each agent, equal for partners, such as 0,1,0,1, if the game does not say",
        auto=True,
        reader=tidy_sides,
        is_list=True,
        metavar="N,N,...",
    )
    workers: int | None = _option(
        None,
        "processes for each seed's host games; by default its share of the cores",
        minimum=1,
        may_change_on_resume=True,
    )
    deadline: float | None = _option(
        None,
        f"seconds after which a worker's step counts as hung; {DEADLINE:g} unless given",
        above=0,
        may_change_on_resume=True,
    )
    render: bool = _option(False, "show one training game in a window", may_change_on_resume=True)

    @property
    def task(self) -> Task:
        options = write_env_options(self.game_options)
        play = self.engine, None, self.render, self.reads_global_state
        task = self.built_task(Task(self.env, options, *play))
        if self.engine is None:  # so the presets see the one that runs
            engine = task.former_engine if self.is_settled else task.chosen_engine
            task = self.built_task(replace(task, engine=engine))
        named = as_pool([name for name in self.named_as("opponent") if name != PAST])
        if named is None or not task.can_play_opponent:
            return task
        theirs: Any = {"opponent": named, "pool_checkpoint": self.pool_checkpoint}
        theirs["plays_opponent_in_training"] = not self.needs_seats
        return self.built_task(replace(task, **theirs))

    @property
    def spec(self) -> EnvSpec:
        """The game's, with this run's sides."""
        spec = self.task.spec
        sides = read_sides(self.sides) if self.sides else self._sides_left_out()
        if len(sides) != spec.n_agents:
            raise InputError(
                f"--sides {self.sides} is for {len(sides)} agent(s), but {self.env} has "
                f"{spec.n_agents}. Give a number for each, with commas between them."
            )
        return spec._replace(sides=sides, cooperative=spec.cooperative and not any(sides))

    @property
    def random_play(self) -> RandomPlay:
        return self.built(RandomPlay.of(self.task, self.deadline))

    @property
    def sides_for_meeting(self) -> Sides:
        """A run of an earlier release has stored none, and may have taken rivals for a team."""
        found = None if self.sides else self.task.spec.sides or self.random_play.sides
        return found or self.spec.sides

    def _sides_left_out(self) -> Sides:
        """A stored run without any is a team's, or from before there were sides."""
        spec = self.task.spec
        if not self.is_settled:
            if sides := self.task.checked_sides or self.random_play.sides:
                return sides
            raise InputError(self.random_play.question)
        if spec.takes_turns:
            return spec.sides or self.random_play.sides or tuple(range(spec.n_agents))
        return (0,) * spec.n_agents

    def preset_fact(self, name: str) -> Any:
        if name in ("sides", "has_rivals"):
            return getattr(self.spec, name)
        return super().preset_fact(name)

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.is_settled:
            return
        self.add_game_options(rules, "the game", self.task.options_for_a_new_run)
        if self.task.engine != self.engine:
            rules.complete("the game", engine=self.task.engine)
        self._settle_sides(rules)

    def _settle_sides(self, rules: Resolver) -> None:
        declared, spec = self.task.checked_sides, self.spec
        if self.sides is not None:
            return
        if not declared:
            rules.complete("random play", sides=write_sides(spec.sides))
            rules.remarks.append(self.random_play.finding)
        elif spec.has_rivals or spec.takes_turns:
            rules.complete("the game", sides=write_sides(spec.sides))
        else:
            rules.complete("the game, which is one team's", sides=None)

    @property
    def has_frozen_seats(self) -> bool:
        """In training. An opponent that the game plays itself has no seat."""
        is_the_games = self.task.opponent and self.task.plays_opponent_in_training
        return bool(self.partner or (self.opponent and not is_the_games))

    def require_ready(self) -> None:
        self.task.require_playable(self.deadline)

    @property
    def reads_global_state(self) -> bool:
        """Whether the method does. If not, rollouts leave it out."""
        return False

    @property
    def return_convention(self) -> str:
        spec = self.spec
        if spec.takes_opponent or not spec.has_rivals:
            return spec.return_convention
        which = "each side in turn" if self.side is None else f"side {self.side}"
        return f"per agent of {which}, against random legal play unless an opponent is named"
