"""The seeds that a run has lost, whether or not it has finished."""

from collections import Counter
from typing import NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.report.finding import FoundRun
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_metrics


class Losses(NamedTuple):
    by_setting: Counter[str]  # which is "" without a sweep
    n_seeds: int  # of each setting


def read_losses(run: FoundRun) -> Losses:
    folder = RunFolder(run.path)
    try:
        summary = folder.read_summary()
        lost = Counter(each.get("setting") or "" for each in summary["failed"])
        return Losses(lost, len(summary["seeds"]))
    except (InputError, AttributeError, LookupError, TypeError):
        pass
    # Until there is a summary, a lost seed is one that the latest evaluation lacks.
    columns = read_metrics(folder.metrics) if folder.metrics.is_file() else {}
    n_seeds = run.options.get("seeds")
    if not (isinstance(n_seeds, int) and len(columns.get("seed", ()))):
        return Losses(Counter(), 0)
    latest = columns["update"] == columns["update"].max()
    left = columns["setting"][latest].tolist() if "setting" in columns else [""] * latest.sum()
    trained = Counter(dict.fromkeys(run.sweep.labels if run.sweep else [""], n_seeds))
    return Losses(trained - Counter(left), n_seeds)
