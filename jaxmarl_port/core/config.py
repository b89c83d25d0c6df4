"""The options that every method has, and what the runner asks of a method's config."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import Evaluation, HostLearner, Learner, Pairing, Split
from jaxmarl_port.options.address import split_address
from jaxmarl_port.options.keep import Keep, read_choice
from jaxmarl_port.options.option import BY_PRESET, MAX_COUNT, flag, option
from jaxmarl_port.options.options import (
    GIVEN,
    Options,
    Resolver,
    changed,
    describe,
    make,
    symbols_of,
)
from jaxmarl_port.options.players import folders_among
from jaxmarl_port.options.presets import Table, when
from jaxmarl_port.options.sweep import Sweep, Trial, option_name
from jaxmarl_port.xla.precision import PRECISIONS

MAX_TRIALS = 65_536
_MOST_EPISODES_AT_ONCE = 2048
EVALUATION = "Evaluation"
_run = partial(option, group="Run")
_evaluation = partial(option, group=EVALUATION)
# A stored run must never say where to connect, and may resume on other machines.
_cluster = partial(option, group="Several machines", stored=False, may_change_on_resume=True)

SomeConfig = TypeVar("SomeConfig", bound="Config")


class Footprint(NamedTuple):
    """One seed's memory, worked out from the options alone so that a refusal is immediate."""

    state_bytes: int  # held between updates
    working_bytes: int  # needed during an update or an evaluation
    options_to_lower: tuple[str, ...]  # the options that lower it most

    @property
    def advice(self) -> str:
        return f"Lower {' or '.join(map(flag, (*self.options_to_lower, 'seeds')))}."


def preset_option(default: str | None, meanings: str, *choices: str) -> Any:
    return _run(default, f"values for the options left out: {meanings}", choices=choices, auto=True)


PAPER_OR_FAST = "the paper's, or those that learn most per second", "paper", "fast"


@dataclass(frozen=True, kw_only=True)
class Config(Options, ABC):
    """A run. A method subclasses this, adds its own options and builds its learner."""

    method: ClassVar[str]  # its name in `config.json`, and after `jaxmarl-port train`
    preset_rows: ClassVar[Table] = (
        when().use(seeds=None, eval_every=10, eval_episodes=128, final_episodes=1024),
    )

    preset: str | None = preset_option(None, *PAPER_OR_FAST)
    seeds: int | None = _run(
        BY_PRESET,
        "how many seeds to train; if not set, one per device",
        auto=True,
        minimum=1,
        maximum=MAX_TRIALS,
    )
    seed: int = _run(0, "the first seed; run i has this plus i", minimum=0)
    sweep: Sweep | None = _run(
        None,
        "train every seed with each of these values of an option; repeat it for a grid",
        reader=Sweep.read,
    )
    n_devices: int | None = _run(
        None,
        "devices of this process: at most the accelerators that it has, or else made from the CPU; "
        "by default every accelerator, or a CPU device per seed up to the number of cores",
        minimum=1,
        may_change_on_resume=True,
    )
    out: Path | None = _run(
        None, "the run folder; by default a new one in runs/", may_change_on_resume=True
    )
    resume: bool = _run(
        False, "continue the run in --out, or start it if there is none", may_change_on_resume=True
    )
    accept_changes: bool = _run(
        False,
        "resume although your code, the game's version or a pool's weights have changed",
        stored=False,
        may_change_on_resume=True,
    )
    init_from: Path | None = _run(
        None,
        "start from the weights of this run, which has the same networks",
        auto=True,
        metavar="DIR",
    )
    init_checkpoint: str | None = _run(
        None,
        "which of its weights; by default the last",
        reader=lambda given: str(read_choice(given, "init_checkpoint")),
        metavar="best|last|UPDATE",
        auto=True,
    )
    keep: str | None = _run(
        None,
        "also keep each seed's best weights, those of every Nth update, or both as best,N",
        reader=lambda given: str(Keep.read(given)),
        metavar="best|N",
        may_change_on_resume=True,
    )
    precision: str = _run(
        "float32",
        "of the operands of matrix products in training; weights, sums and losses stay float32",
        choices=PRECISIONS,
    )
    schedule_updates: int | None = _run(
        None,
        "updates over which schedules run; by default the run's first budget",
        auto=True,
        minimum=1,
    )
    eval_every: int = _evaluation(BY_PRESET, "updates between evaluations", minimum=1)
    eval_episodes: int = _evaluation(BY_PRESET, "episodes in each evaluation", minimum=1)
    final_episodes: int = _evaluation(
        BY_PRESET, "fresh episodes for the summary", minimum=1, may_change_on_resume=True
    )
    replay_every: int | None = _evaluation(
        None,
        "write a replay of the first seed to replays/ at every Nth evaluation, and at the last",
        minimum=1,
        stored=False,
        may_change_on_resume=True,
    )
    checkpoint_seconds: float = _run(
        30.0,
        "seconds between checkpoints; more, in proportion, if one costs training over a second",
        minimum=0,
        may_change_on_resume=True,
    )
    tensorboard: bool = _run(
        False, "also write the metrics for TensorBoard", may_change_on_resume=True
    )
    # Not stored, as a run from someone else must not start an upload.
    wandb: bool = _run(
        False, "also log the metrics to Weights & Biases", stored=False, may_change_on_resume=True
    )
    debug: bool = _run(
        False,
        "run without compiling, so that breakpoint() shows numbers and a NaN names its line",
        stored=False,
        may_change_on_resume=True,
    )

    coordinator: str | None = _cluster(None, "HOST:PORT, where process 0 listens")
    n_processes: int | None = _cluster(None, "how many processes", minimum=1, maximum=512)
    process_id: int | None = _cluster(None, "this process's number, from 0", minimum=0)
    join_seconds: float = _cluster(
        120.0,
        "how long to wait for all to start",
        above=0,
        maximum=86_400,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resume and self.out is None:
            raise InputError("--resume needs --out, to name the run folder.")
        _check_machines(self.coordinator, self.n_processes, self.process_id)

    def first_values(self) -> dict[str, Any]:
        """With a sweep, the other options are those of its first setting."""
        given = {k: x for k, x in self.given_options.items() if not (k == "preset" and x is None)}
        given.pop("sweep", None)
        if (sweep := given_sweep(self)) is None:
            return given
        sweep = _with_followers(self, given, sweep)
        return given | sweep.settings[0] | {"sweep": sweep}

    def apply_rules(self, rules: Resolver) -> None:
        for name in self.sweep.names if self.sweep else ():
            first, was = getattr(self, name), self.given_options.get(name)
            if rules.sources[name] == GIVEN and was != first:
                rules.remarks.append(f"--sweep takes the place of {flag(name)} {was}.")
            rules.complete("the first setting of --sweep", **{name: first})

    @property
    @abstractmethod
    def total_updates(self) -> int:
        """The budget. Mark the option that sets it `may_change_on_resume`."""

    @property
    @abstractmethod
    def steps_per_update(self) -> int:
        """Game steps in one update of one seed."""

    @abstractmethod
    def make_learner(self, split: Split) -> Learner | HostLearner:
        """Builds the learner. It raises InputError for options that do not suit the game."""

    def require_ready(self) -> None:
        """Before the run has a folder: refuses what could be described but not played."""

    def require_learning(self) -> None:
        """Before a run trains: refuses a budget that would be spent without learning."""
        if self.stalls_before(self.total_updates):
            raise InputError(
                f"The learning rate falls to 0 at update {self.horizon}, so the rest of this "
                f"budget's {self.total_updates} would learn nothing. Leave --schedule-updates out, "
                "or lower the budget."
            )

    def stalls_before(self, update: int) -> bool:
        """Whether a learning rate has fallen to 0 by then."""
        return self.horizon < update and any(
            each.learning_rate(0) and not each.learning_rate(self.horizon)
            for each in list_settings(self)
        )

    def can_split(self, count: int) -> bool:
        """Whether `count` devices, two or more, can share one seed's batch."""
        return False

    def footprint(self) -> Footprint:
        return Footprint(0, 0, ())

    def make_evaluation(self, **choices: Any) -> Evaluation:
        """What `jaxmarl-port eval` plays. A method takes those `choices` that it has a use for."""
        self.refuse_choices(choices)
        return Evaluation.of(self.make_learner(Split()))

    def make_pairing(self, other: "Config") -> Pairing:
        """What `jaxmarl-port match` plays, with this run's weights first."""
        raise InputError(
            f"A {self.method} run cannot play matches, as its method has a loop of its own. "
            "Compare such runs with report."
        )

    def refuse_choices(self, choices: Mapping[str, Any]) -> None:
        for name in choices:
            raise InputError(f"A {self.method} run has no use for {flag(name)}. Leave it out.")

    @property
    def return_convention(self) -> str | None:
        """What `eval_return` counts, where a game has more than one custom."""
        return None

    @property
    def game_version(self) -> str | None:
        return None

    @property
    def pools(self) -> dict[str, tuple[str, ...]]:
        """The names of its frozen players, by the option that gives them."""
        return {}

    @property
    def pool_folders(self) -> list[Path]:
        return [x.folder for names in self.pools.values() for x in folders_among(names)]

    def without_pools(self) -> Self:
        return changed(self, **dict.fromkeys(self.pools))

    @property
    def horizon(self) -> int:
        """Updates over which schedules run. A resume keeps it, unless no rate would be left."""
        return self.schedule_updates or self.total_updates

    def learning_rate(self, updates_done: int) -> float | None:
        """None if the method does not say. A resume reports it, and never goes on at 0."""
        return None

    @property
    def eval_batch(self) -> int:
        """Episodes that an evaluation plays at once."""
        return min(self.eval_episodes, _MOST_EPISODES_AT_ONCE)

    def check(self) -> None:
        if self.init_checkpoint is not None and self.init_from is None:
            raise InputError("--init-checkpoint needs --init-from, to name the run.")
        if self.total_updates > MAX_COUNT:
            raise InputError(f"A run has at most {MAX_COUNT:_} updates. Lower the budget.")
        if count_trials(self) > MAX_TRIALS:
            raise InputError(
                f"A run has at most {MAX_TRIALS:_} seeds, counting each setting's. Lower --seeds."
            )

    @property
    def n_settings(self) -> int:
        return len(self.sweep.rows) if self.sweep else 1


def default_seeds(config: Config, n_devices: int) -> int:
    """One trial for each device."""
    return max(1, n_devices // config.n_settings)


def list_seeds(config: Config) -> list[int]:
    """The seeds of a run whose count the runner has settled."""
    return [config.seed + index for index in range(config.seeds or 1)]


def list_settings(config: SomeConfig) -> list[SomeConfig]:
    """Each setting of a sweep as a run of its own."""
    if config.sweep is None:
        return [config]
    return [changed(config, sweep=None, **setting) for setting in config.sweep.settings]


def count_trials(config: Config) -> int:
    return (config.seeds or 1) * config.n_settings


def list_trials(config: Config) -> list[Trial]:
    """Every seed of each setting in turn."""
    labels: Any = config.sweep.labels if config.sweep else [None]
    return [Trial(seed, label) for label in labels for seed in list_seeds(config)]


def given_sweep(config: Config) -> Sweep | None:
    """As the user gave it, with its names and values read."""
    if (sweep := config.given_options.get("sweep")) is None:
        return None
    options, symbols = describe(type(config)), symbols_of(type(config))
    names = tuple(option_name(typed, options, symbols) for typed in sweep.names)
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"--sweep names {name} twice. Give all its values at once.")
        if name in describe(Config) or options[name].may_change_on_resume:
            raise InputError(f"{flag(name)} belongs to the whole run, so it cannot be swept.")
        if options[name].kind not in (int, float):
            raise InputError(f"{flag(name)} is no number to sweep. Train a run for each value.")
    rows = (
        tuple(options[k].read(x) for k, x in zip(names, row, strict=True)) for row in sweep.rows
    )
    return replace(sweep, names=names, rows=tuple(rows), symbols=symbols)


def _with_followers(config: Config, given: dict[str, Any], sweep: Sweep) -> Sweep:
    """Checks each setting as a run of its own. An option whose default follows one joins them."""
    options, names = describe(type(config)), list(sweep.names)
    settled_by = dict.fromkeys(given, GIVEN) if config.is_settled else None
    runs = [make(type(config), given | x, config, settled_by) for x in sweep.settings]
    values = {name: [getattr(run, name) for run in runs] for name in options}
    names += [name for name in options if name not in names and len(set(values[name])) > 1]
    differing = [flag(n) for n in names if options[n].kind not in (int, float) or None in values[n]]
    differing += [flag(name) for name in names if name in describe(Config)]
    if len({(run.total_updates, run.steps_per_update) for run in runs}) > 1:
        differing.append("the size or the number of updates")
    if differing:
        raise InputError(
            f"A sweep is one compiled program, so its settings cannot differ in {differing[0]}. "
            "Train a run for each value."
        )
    rows = tuple(zip(*(values[name] for name in names), strict=True))
    sweep = replace(sweep, names=tuple(names), rows=rows)
    if len(set(sweep.labels)) < len(runs):
        raise InputError("--sweep has a setting twice. Give each value once, and use --seeds.")
    return sweep


def _check_machines(coordinator: str | None, count: int | None, index: int | None) -> None:
    if (coordinator, count or 1, index or 0) == (None, 1, 0):
        return
    if coordinator is None or count is None or index is None:
        raise InputError(
            "Several machines need all of --coordinator, --n-processes and --process-id."
        )
    split_address(coordinator)
    if index >= count:
        raise InputError(f"--process-id must be below --n-processes, {count}, not {index}.")
