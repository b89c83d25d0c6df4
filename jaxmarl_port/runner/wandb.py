"""--wandb: the rows of metrics.csv in Weights & Biases, as a group with a run for each seed."""

import hashlib
import importlib.util
import math
import os
import secrets
from collections.abc import Sequence
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, count_trials, list_trials
from jaxmarl_port.core.files import write_atomically
from jaxmarl_port.core.sweep import Trial
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import Row

MAX_RUNS = 128  # each has threads and files of its own in the client


def require_wandb(config: Config) -> None:
    """Refuses what the client would only stumble on once the programs are compiled."""
    if importlib.util.find_spec("wandb") is None:
        raise InputError("--wandb needs the package wandb. Run: pip install wandb")
    if (count := count_trials(config)) > MAX_RUNS:
        raise InputError(
            f"--wandb logs at most {MAX_RUNS} seeds at once, and this run has {count}. "
            "Divide it, or use --tensorboard."
        )
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    try:
        if _is_online(wandb):
            wandb.login(verify=False)  # which asks for a key, or raises without a terminal
    except (wandb.Error, ValueError) as error:
        raise _refusal(error) from error


class WandB:
    def __init__(self, config: Config, folder: RunFolder) -> None:
        import wandb

        token, name = _token_of(folder), folder.path.resolve().name
        self._runs: dict[Trial, Any] = {}
        self._has_finished = False
        settings = wandb.Settings(silent=True, console="off", disable_git=True, save_code=False)
        options = {"method": config.method, "folder": str(folder.path)} | config.as_json()
        swept = config.sweep.settings if config.sweep else [{}]
        for index, trial in enumerate(list_trials(config)):
            own = options | swept[index // (config.seeds or 1)] | {"seed": trial.seed}
            try:
                run = wandb.init(
                    project=os.environ.get("WANDB_PROJECT") or "jaxmarl-port",
                    group=os.environ.get("WANDB_RUN_GROUP") or f"{name[:60]}-{token[:6]}",
                    name=f"{config.method} seed {trial}",
                    id=hashlib.sha256(f"{token} {trial}".encode()).hexdigest()[:16],
                    config={k: v for k, v in own.items() if k not in ("sweep", "out")},
                    dir=folder.path,
                    resume="allow" if _is_online(wandb) else None,
                    reinit="create_new",
                    settings=settings,
                )
            except wandb.Error as error:
                self.close()
                raise _refusal(error) from error
            # Its own count of steps cannot go back, as a killed run's does.
            run.define_metric("*", step_metric="env_steps")
            self._runs[trial] = run

    def append(self, rows: Sequence[Row]) -> None:
        for row in rows:
            values = {k: v for k, v in row.items() if k not in Trial._fields and not math.isnan(v)}
            self._runs[Trial(row["seed"], row.get("setting"))].log(values)

    def write_summary(self, summary: dict[str, Any]) -> None:
        parts = {"final": summary["final"], "best": summary.get("best", {}).get("final", {})}
        for index, run in enumerate(self._runs.values()):
            for part, scores in parts.items():
                run.summary.update({f"{part}/{name}": x[index] for name, x in scores.items()})
        self._has_finished = True

    def close(self) -> None:
        for run in self._runs.values():
            run.finish(exit_code=int(not self._has_finished))


def _is_online(wandb: Any) -> bool:
    return wandb.setup().settings.mode not in ("offline", "dryrun", "disabled")


def _token_of(folder: RunFolder) -> str:
    """The same after a resume, so that the same runs go on."""
    path = folder.wandb / "token"
    if not path.is_file():
        folder.wandb.mkdir(exist_ok=True)
        write_atomically(path, secrets.token_hex(8).encode())
    return path.read_bytes().decode(errors="replace").strip()


def _refusal(error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return InputError(
        f"Weights & Biases did not start: {reason}. "
        "Run wandb login and check the WANDB_ variables, or set WANDB_MODE=offline."
    )
