"""The runs below some folders, by their files alone. No code that they name is imported."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.methods import METHODS
from jaxmarl_port.files.disk import safe_name
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.report.marks import some
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.listing import LISTING, SET_ASIDE, TUNING, Listed, read_listing
from jaxmarl_port.storage.metrics import read_metrics
from jaxmarl_port.storage.tuning import Tuning, read_tunings

_SIGNS = {"config.json", "metrics.csv", "summary.json"}  # any one of them, as a run may be damaged
_WITHIN_A_RUN = {"checkpoints", "kept", "recordings", "tensorboard", "wandb"}


class FoundRun(NamedTuple):
    path: Path
    identity: Identity
    sweep: Sweep | None
    study: Path | None = None  # whose listing has it
    listed: Listed | None = None
    tuning: Tuning | None = None  # which chose its setting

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
        self.listing_in, self.tunings_in = cache(read_listing), cache(read_tunings)

    def open(self, path: Path) -> FoundRun:
        run = open_alone(path, RunFolder(path).read_identity())
        whole = _whole(path)
        for study in whole.parents:
            if listed := self.listing_in(study).get(whole):
                tuning = self.tunings_in(study).get(listed.label)
                return run._replace(study=study, listed=listed, tuning=tuning)
        return run


def without_tried(runs: Sequence[FoundRun], notes: list[str]) -> list[FoundRun]:
    """A tuned method is one label, so its settings' own runs never stand beside it.

    Those are its tuning runs, and any from before the study had `tune-seeds`.
    """
    studies = {run.study for run in runs if run.study}
    tuned = {(run.study, safe_name(run.listed.label)) for run in runs if run.listed and run.tuning}

    def is_tried(run: FoundRun) -> bool:
        tops = (
            top for top in (_whole(run.path), *_whole(run.path).parents) if top.parent in studies
        )
        return any(
            top.name == TUNING or (not run.listed and _is_setting(top, tuned)) for top in tops
        )

    if tried := [str(run.path) for run in runs if is_tried(run)]:
        notes.append(f"Left out, as a tuned method reports only its choice: {some(tried)}.")
    return [run for run in runs if not is_tried(run)]


def _is_setting(folder: Path, methods: set[tuple[Path | None, str]]) -> bool:
    """Whether a grid would have named it, for one of these labels in that study."""
    return "=" in folder.name and any(
        folder.parent == study and folder.name.startswith(f"{label} ") for study, label in methods
    )


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link to a run keeps its place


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
            apart = {SET_ASIDE, TUNING} if LISTING in files else {SET_ASIDE}
            folders[:] = sorted(set(folders) - (_WITHIN_A_RUN if is_run else apart))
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
