"""What a training run writes to its folder. Of several processes, only the first writes."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.files.disk import set_aside
from jaxmarl_port.options.options import changed
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from jaxmarl_port.runner.programs import starting_run
from jaxmarl_port.runner.resume import continued
from jaxmarl_port.runner.tensorboard import TensorBoard
from jaxmarl_port.runner.wandb import WandB
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.columns import COUNTS
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.metrics import (
    AgentsFile,
    ClockFile,
    MetricsFile,
    Row,
    columns_of,
    last_update,
    read_agents,
    read_clock,
    widened,
    write_rows,
)
from jaxmarl_port.storage.migrations import former_array_names
from jaxmarl_port.storage.trees import name_leaves
from jaxmarl_port.tasks.agents import part_agents

logger = logging.getLogger(__name__)


class Records:
    def __init__(
        self, config: Config, folder: RunFolder, identity: Identity, processes: ProcessGroup
    ) -> None:
        self._config, self._folder, self._processes = config, folder, processes
        self.identity = identity  # with its history, once the checkpoint is loaded
        self._checkpoints = folder.open_checkpoints()
        self._metrics: MetricsFile | None = None
        self._clock: ClockFile | None = None
        self._agents: AgentsFile | None = None
        self._tensorboard: TensorBoard | None = None
        self._wandb: WandB | None = None
        self._earlier_rows = ""
        self._in_the_way: list[Path] = []

    def load_checkpoint(self) -> Checkpoint | None:
        """The latest, with its arrays on the first process only.

        Whatever could refuse the folder is read here.
        """
        latest = None
        if self._processes.is_first:
            latest = self._checkpoints.load_latest(to_train_on=True)
            if latest is not None:
                self.identity = continued(self.identity, self._config, self._folder, latest.update)
            self._in_the_way = _results_beyond(latest, self._folder)
            read_clock(self._folder.clock)
            read_agents(self._folder.agents)
        if self._processes.count > 1:
            first = self._processes.all_gather(
                latest and vars(latest) | {"arrays": {}, "identity": None}
            )[0]
            latest = latest or (first and Checkpoint(**first))
        self._earlier_rows = latest.metrics_csv if latest else ""
        return latest and latest.renamed(former_array_names(self._config))

    def open(self, metric_names: list[str]) -> None:
        if not self._processes.is_first:
            return
        config, folder = self._config, self._folder
        folder.write_config(changed(config, out=folder.path), self.identity)
        folder.remove_partial_files()
        for path in self._in_the_way:
            logger.warning(
                "%s is not the checkpoint's. It is kept as %s.", path, set_aside(path).name
            )
        names = ["setting", *metric_names] if config.sweep else metric_names
        self._metrics = MetricsFile(folder.metrics, names, self._earlier_rows)
        self._clock = ClockFile(folder.clock, last_update(self._earlier_rows))
        self._agents = AgentsFile(folder.agents, last_update(self._earlier_rows))
        if config.wandb:
            self._wandb = WandB(config, folder)
        if config.tensorboard:
            first_step = last_update(self._earlier_rows) * config.steps_per_update + 1
            self._tensorboard = TensorBoard(
                folder.path / "tensorboard", list_trials(config), first_step
            )

    def write_initial(self, rows: Sequence[Row]) -> None:
        """Apart from metrics.csv, in each of whose rows a program may expect a loss."""
        if self._processes.is_first:
            is_shown = any(map(_agents_differ, rows))
            rows = rows if is_shown else [part_agents(row)[0] for row in rows]
            write_rows(self._folder.initial, rows, list(rows[0]))
            if self._wandb is not None:
                self._wandb.append(rows)

    def append(self, rows: Sequence[Row], update: int, train_s: float) -> None:
        if self._clock is not None:
            self._clock.append(update, train_s)
        rows = [row if _agents_differ(row) else part_agents(row)[0] for row in rows]
        if self._metrics is not None:
            self._metrics.append([part_agents(row)[0] for row in rows])
        for writer in (self._tensorboard, self._wandb):
            if writer is not None:
                writer.append(rows)
        if self._agents is not None:
            self._agents.append([_of_agents(row) for row in rows if _agents_differ(row)])

    @property
    def rows(self) -> str:
        """The text of metrics.csv so far."""
        return self._metrics.text if self._metrics else self._earlier_rows

    def save(self, checkpoint: Checkpoint) -> None:
        if self._processes.is_first:
            self._checkpoints.save(replace(checkpoint, identity=self.identity))
            for path in (self._folder.summary, self._folder.curve):
                path.unlink(missing_ok=True)  # of the shorter run that this one extends

    def write_summary(self, summary: dict[str, Any]) -> None:
        if self._processes.is_first:
            self._folder.write_summary(summary)
        if self._wandb is not None:
            self._wandb.write_summary(summary)

    def close(self) -> None:
        if self._wandb is not None:
            self._wandb.close()


def save_initial_run(folder: RunFolder, config: Config, learner: Learner, state: Any) -> None:
    """Stores a `state` from elsewhere as update 0 of one seed, so that `--resume` trains on."""
    arrays = name_leaves(starting_run(state, jax.eval_shape(learner.update, state)[1]))
    one_seed = {name: np.asarray(array)[np.newaxis] for name, array in arrays.items()}
    with folder.locked():
        if folder.holds_run():
            raise InputError(f"{folder.path} already holds a run. Choose another --out.")
        Checkpoints(folder.checkpoints).save(Checkpoint(0, one_seed))
        folder.write_config(config, Identifier().of(config))


def _agents_differ(row: Row) -> bool:
    return len({str(value) for value in part_agents(row)[1].values()}) > 1


def _of_agents(row: Row) -> Row:
    return {k: row[k] for k in (*COUNTS, "setting") if k in row} | part_agents(row)[1]


def _results_beyond(checkpoint: Checkpoint | None, folder: RunFolder) -> list[Path]:
    """The files that a resume would overwrite, and that hold more than a killed run's last rows."""
    rows = folder.metrics.read_bytes() if os.path.lexists(folder.metrics) else b""
    is_finished = os.path.lexists(folder.summary)
    if checkpoint is None:
        if is_finished or len(rows.splitlines()) > 1:
            raise InputError(
                f"{folder.path} has results but no checkpoint, so training would overwrite them. "
                f"Restore {folder.checkpoints}, or choose another --out."
            )
        return []
    # The run may have gained columns since its checkpoint.
    saved = widened(checkpoint.metrics_csv, columns_of(rows.decode(errors="replace"))).encode()
    is_ours = rows.startswith(saved) or checkpoint.metrics_csv.encode().startswith(rows)
    finished_at = folder.finished_at() if is_finished else 0
    if finished_at is None or finished_at > checkpoint.update:
        return [folder.summary, *[folder.metrics] * bool(rows)]
    return [] if is_ours else [folder.metrics]
