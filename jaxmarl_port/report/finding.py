"""The runs below some folders, by their files alone. No code that they name is imported."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.methods import METHODS
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.listing import SET_ASIDE, Listed, read_listing
from jaxmarl_port.storage.metrics import read_metrics

_SIGNS = {"config.json", "metrics.csv", "summary.json"}  # any one of them, as a run may be damaged
_WITHIN_A_RUN = {"checkpoints", "kept", "recordings", "tensorboard", "wandb"}


class FoundRun(NamedTuple):
    path: Path
    identity: Identity
    sweep: Sweep | None
    study: Path | None = None  # whose listing has it
    listed: Listed | None = None

    @property
    def method(self) -> str:
        return self.identity.method

    @property
    def options(self) -> Mapping[str, Any]:
        """As config.json has them."""
        return self.identity.options

    @property
    def settings(self) -> list[str]:
        """Without a sweep, the only one has no name."""
        return self.sweep.labels if self.sweep else [""]

    @property
    def env(self) -> str:
        own = METHODS[self.method].game if self.method in METHODS else None
        return str(self.options.get("env") or own or "its own game")


class RunFinder:
    def __init__(self) -> None:
        self.listing_in = cache(read_listing)

    def open(self, path: Path) -> FoundRun:
        run = open_alone(path, RunFolder(path).read_identity())
        whole = Path(os.path.abspath(path))  # noqa: PTH100 - a link to a run keeps its place
        for study in whole.parents:
            if listed := self.listing_in(study).get(whole):
                return run._replace(study=study, listed=listed)
        return run


def open_alone(path: Path, identity: Identity) -> FoundRun:
    """Without looking for a study that lists it."""
    try:
        sweep = Sweep.read(identity.options["sweep"]) if identity.options.get("sweep") else None
        _ = sweep and sweep.labels
    except (TypeError, ValueError):
        raise InputError(f"The sweep in {RunFolder(path).config} is damaged. Restore it.") from None
    return FoundRun(path, identity, sweep)


def find_folders(roots: Sequence[Path], notes: list[str]) -> Iterator[Path]:
    """Each once, however many names or links lead to it."""
    seen = set()

    def unreadable(error: OSError) -> None:
        notes.append(f"Left out: {error.filename} cannot be read: {error.strerror}.")

    for root in roots:
        if not root.is_dir():
            raise InputError(f"There is no folder {root}. Name a run, or a folder that holds runs.")
    for root in roots:
        for here, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
            if (real := Path(here).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            is_run = bool(_SIGNS & set(files))
            folders[:] = sorted(set(folders) - (_WITHIN_A_RUN if is_run else {SET_ASIDE}))
            if is_run:
                yield Path(here)


class LostSeeds(NamedTuple):
    by_setting: Counter[str]  # which is "" without a sweep
    n_seeds: int  # of each setting


def read_lost_seeds(run: FoundRun) -> LostSeeds:
    """Whether or not the run has finished."""
    folder = RunFolder(run.path)
    try:
        summary = folder.read_summary()
        lost = Counter(each.get("setting") or "" for each in summary["failed"])
        return LostSeeds(lost, len(summary["seeds"]))
    except (InputError, AttributeError, LookupError, TypeError):
        pass
    # Until there is a summary, a lost seed is one that the latest evaluation lacks.
    columns = read_metrics(folder.metrics) if folder.metrics.is_file() else {}
    n_seeds = run.options.get("seeds")
    if not (isinstance(n_seeds, int) and len(columns.get("seed", ()))):
        return LostSeeds(Counter(), 0)
    latest = columns["update"] == columns["update"].max()
    left = columns["setting"][latest].tolist() if "setting" in columns else [""] * latest.sum()
    trained = Counter(dict.fromkeys(run.settings, n_seeds))
    return LostSeeds(trained - Counter(left), n_seeds)
