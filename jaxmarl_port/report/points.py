"""A run's evaluations, from the files that hold them."""

from pathlib import Path

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.storage.clock import read_clock
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_agents, read_initial, read_metrics
from jaxmarl_port.tasks.agents import part_agents

Columns = dict[str, np.ndarray]  # each [rows]


def read_columns(folder: Path, with_times: bool = True, with_agents: bool = False) -> Columns:
    """Those of metrics.csv, after the rows of step 0. `train_s` is NaN where no time was kept."""
    run = RunFolder(folder)
    if not run.metrics.is_file():
        raise InputError(f"{folder} has no metrics.csv. Name the folder that a training run wrote.")
    columns, initial = read_metrics(run.metrics), read_initial(run.initial)
    if initial:
        blank = np.full(len(initial["seed"]), np.nan)
        columns = {k: np.concatenate([initial.get(k, blank), x]) for k, x in columns.items()}
    if with_agents:
        columns |= _agent_returns(columns, [initial, read_agents(run.agents)])
    clock = {0: 0.0} | read_clock(run.clock) if with_times else {}
    updates, rows = np.unique(columns["update"], return_inverse=True)
    return columns | {"train_s": np.array([clock.get(n, np.nan) for n in updates.tolist()])[rows]}


def _agent_returns(columns: Columns, files: list[Columns]) -> Columns:
    """Where no file has a row, the agents' returns were equal, and so the team's."""

    def keys(of: Columns) -> list[tuple]:
        names = [name for name in ("setting", "seed", "update") if name in columns]
        return list(zip(*(of[name].tolist() for name in names), strict=True))

    row_of = {key: row for row, key in enumerate(keys(columns))}
    returns: Columns = {}
    for file in filter(None, files):
        rows = np.array([row_of.get(key, -1) for key in keys(file)], int)
        for name, values in part_agents(file)[1].items():
            own = returns.setdefault(name, columns["eval_return"].copy())
            own[rows[rows >= 0]] = values[rows >= 0]
    return returns
