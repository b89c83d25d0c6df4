"""The options that choose a run's environment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.registry import canonical_name
from jaxmarl_port.core.config import Config, SomeConfig
from jaxmarl_port.options.options import ENVIRONMENT, changed, option
from jaxmarl_port.tasks.env_options import read_env_options, tidy_env_options, write_env_options
from jaxmarl_port.tasks.held_out import MayHoldOut, has_held_out_data
from jaxmarl_port.tasks.opponent import find_opponent
from jaxmarl_port.tasks.parameters import GameParameters
from jaxmarl_port.tasks.task import TEXT_WORDS, Task
from jaxmarl_port.tasks.text import with_and_without_text

_option = partial(option, group=ENVIRONMENT)


def env_option(default: str, help: str | None = None) -> Any:
    help = help or "the game's name, or module:factory for one of your own"
    return _option(default, help, spelling=canonical_name, names_code=True)


def env_options_option() -> Any:
    return _option(
        None,
        "the game's own, such as n_agents=4,continuous_actions=true",
        spelling=tidy_env_options,
    )


def given_env_options(config: Config, env: str, text: str | None) -> dict[str, Any]:
    """`config`'s own `text`, as the game is to get it. A stored run's is settled already."""
    options = read_env_options(text)
    is_settled = config.is_complete and write_env_options(options) == text
    if is_settled or all(isinstance(value, str) for value in options.values()):
        return options
    return config.built(GameParameters(env)).read(text)


def with_stored_numbers(reading: SomeConfig, stored: Mapping[str, Any]) -> SomeConfig:
    """Earlier releases gave a game the number 2024 even where it takes the text '2024'."""
    options = read_env_options(reading.as_json()["env_options"])
    before = read_env_options(stored.get("env_options"))
    numbers = {
        name: value
        for name, value in before.items()
        if not isinstance(value, str) and options.get(name) == repr(value)
    }
    return (
        changed(reading, env_options=write_env_options(options | numbers)) if numbers else reading
    )


@dataclass(frozen=True, kw_only=True)
class TaskOptions(MayHoldOut):
    env: str = env_option("mpe/simple_spread")
    env_options: str | None = env_options_option()
    engine: str | None = _option(
        None,
        "football: envpool wherever it can do what is asked, or gfootball; pong: host or device",
        choices=("envpool", "gfootball", "host", "device"),
    )
    opponent: str | None = _option(
        None,
        "pong: RANDOM, RULE_BASED, WEAK, MEDIUM, STRONG, ALPHA_PONG or a run folder",
        spelling=find_opponent,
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
        return self.built_task(self._task_with(self.env_options))

    @property
    def holds_out(self) -> bool:
        return has_held_out_data(self.task)

    @property
    def reads_global_state(self) -> bool:
        """Whether the method does. If not, rollouts leave it out."""
        return False

    @property
    def return_convention(self) -> str:
        return self.task.spec.return_convention

    @property
    def game_version(self) -> str | None:
        return self.task.version

    @property
    def opponent_folder(self) -> Path | None:
        folder = Path(self.opponent or "")
        return folder if folder.is_absolute() else None

    def preset_env_options(self) -> dict[str, Any]:
        """The game's options that the preset adds to those given."""
        return {}

    def derived_values(self) -> dict[str, Any]:
        added = {} if self.is_complete else self.preset_env_options()
        given = added | given_env_options(self, self.env, self.env_options)
        options = write_env_options(given if self.is_complete else self._with_text(given))
        task = self._task_with(options)
        engine = task.engine if task.engine or self.is_complete else self.built(task).chosen_engine
        return super().derived_values() | {"env_options": options, "engine": engine}

    def readings(self, stored: Mapping[str, Any]) -> Iterator[Self]:
        given = read_env_options(vars(self)["as_given"].get("env_options"))
        for reading in super().readings(stored):
            reading = with_stored_numbers(reading, stored)
            yield from (
                [reading] if given.get(TEXT_WORDS) else with_and_without_text(reading, stored)
            )

    def require_ready(self) -> None:
        self.task.require_playable(self.deadline)

    def _with_text(self, options: dict[str, Any]) -> dict[str, Any]:
        """A new run reads text that varies, unless its options say otherwise."""
        return (
            options | self.built(self._task_with(write_env_options(options))).options_for_a_new_run
        )

    def _task_with(self, options: str | None) -> Task:
        return Task(
            self.env, options, self.engine, self.opponent, self.render, self.reads_global_state
        )
