"""Training, loading, scoring and plotting from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import EvalOptions, PlayingOptions
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.keep import Choice, read_choice
from jaxmarl_port.options.options import changed
from jaxmarl_port.report.plot import PlotOptions, plot_curves
from jaxmarl_port.runner.launch import run_training
from jaxmarl_port.runner.loop import OnRow
from jaxmarl_port.runner.progress import Progress
from jaxmarl_port.runner.scoring import run_evaluation
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_metrics
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.tasks.changes import facing_opponents, playing_with
from jaxmarl_port.user_code.names import Code, refuse_while_importing

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class TrainedRun:
    folder: Path
    summary: dict[str, Any]  # as in summary.json


def train(
    config: Config, *, quiet: bool = False, on_row: Callable[[dict[str, Any]], object] | None = None
) -> TrainedRun:
    """Trains every seed of `config` and writes its run folder.

    `on_row` gets each new row of metrics.csv, with NaN for an empty cell. If it raises, the run is
    saved and the error is passed on.

    Raises InputError for bad input, and KeyboardInterrupt after saving on a signal. A seed that
    turns NaN raises nothing: it is listed in the summary's `failed`.
    """
    refuse_while_importing()
    if not isinstance(config, Config):
        raise InputError(f"train takes a config, such as DialConfig(seeds=2), not {config!r}.")
    if not (on_row is None or callable(on_row)):
        raise InputError(f"on_row must be a function of one row, such as print, not {on_row!r}.")
    return train_and_draw(config, Progress(quiet), on_row)


def train_and_draw(config: Config, progress: Progress, on_row: OnRow | None = None) -> TrainedRun:
    folder, summary = run_training(config, progress, on_row)
    if not config.process_id:
        write_curve(folder)
    return TrainedRun(folder.path, summary)


def write_curve(folder: RunFolder) -> None:
    # There is no row if every seed failed at once.
    if len(read_metrics(folder.metrics)["seed"]):
        plot_curves([folder.path], folder.curve, PlotOptions())


def load_policy(
    folder: Folder,
    seed: int | None = None,
    *,
    checkpoint: Choice = "last",
    setting: str | Mapping[str, float] | None = None,
    env_options: str | None = None,
    env: str | None = None,
    method: Code | None = None,
    network: Code | None = None,
    extra_loss: Code | None = None,
) -> Any:
    """The policy of `seed` in a run folder, or of its first seed. Its type is the method's.

    `checkpoint` is "last", or "best" or an update if the run has kept those.
    `setting`, such as {"lr": 1e-3}, chooses among a sweep's. By default it is the first.
    `env_options`, such as "n_agents=5", change its game, as far as the weights still fit. The rest
    repeat the `module:name` of code of your own, to allow importing it, or give the object itself.
    """
    run = open_run(
        folder, checkpoint, setting, env=env, method=method, network=network, extra_loss=extra_loss
    )
    return playing_with(run, None, PlayingOptions(env_options=env_options).env_options).policy(seed)


def evaluate(
    folder: Folder,
    *,
    episodes: int | None = None,
    checkpoint: Choice = "last",
    greedy: bool | None = None,
    env_options: str | None = None,
    engine: str | None = None,
    opponent: Folder | Sequence[Folder] | None = None,
    partner: Folder | Sequence[Folder] | None = None,
    pool_checkpoint: str | None = None,
    deals: Folder | None = None,
    search: bool = False,
    setting: str | Mapping[str, float] | None = None,
    env: str | None = None,
    method: Code | None = None,
    network: Code | None = None,
    extra_loss: Code | None = None,
) -> dict[str, Any]:
    """What `jaxmarl-port eval --json` prints, for the flags of these names."""
    given: dict[str, Any] = {"opponent": opponent, "partner": partner, "deals": deals}
    given |= {"pool_checkpoint": pool_checkpoint, "search": search}
    playing: dict[str, Any] = {"greedy": greedy, "env_options": env_options, "engine": engine}
    options = EvalOptions(**given, **playing, episodes=episodes)
    choices = {name: choice for name in given if (choice := getattr(options, name))}
    run = open_run(
        folder, checkpoint, setting, env=env, method=method, network=network, extra_loss=extra_loss
    )
    replaced = dict.fromkeys(run.config.pools.keys() & choices)
    run.reopening.require_same_pools(changed(run.config, **replaced) if replaced else run.config)
    run = playing_with(run, options.greedy, options.env_options, options.engine)
    run = facing_opponents(run) if options.opponent else run
    return run_evaluation(run, options.episodes, choices)


def plot(
    folders: Folder | Sequence[Folder],
    out: Folder,
    *,
    labels: Sequence[str] | None = None,
    title: str | None = None,
    setting: str | Mapping[str, float] | None = None,
    metric: str = "eval_return",
    x: str = "env_steps",
    statistic: str = "mean",
) -> Path:
    """Draws what `jaxmarl-port plot` does, as the PNG, SVG or PDF `out`, and returns its path."""
    options = PlotOptions(metric=metric, x=x, statistic=statistic, title=title)
    folders = [folders] if isinstance(folders, str | os.PathLike) else list(folders)
    labels = [labels] if isinstance(labels, str) else labels
    if not folders or (labels is not None and len(labels) != len(folders)):
        raise InputError("Give at least one run folder, and a label for each or for none.")
    out = Path(out).expanduser()
    plot_curves(folders, out, options, labels and list(map(str, labels)), setting)
    return out


def open_run(folder: Folder, checkpoint: Any, setting: Any, **typed: Any) -> StoredRun:
    run = StoredRun.open(Path(folder).expanduser(), checkpoint=read_choice(checkpoint), **typed)
    return run if setting is None else run.of_setting(setting)
