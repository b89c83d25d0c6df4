"""The files of one run."""

import itertools
import json
import platform
from contextlib import AbstractContextManager
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.files.disk import PARTIAL_SUFFIX, make_first_free, read_text, write_atomically
from jaxmarl_port.options.options import describe
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints, updates_in
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.lock import locked

FORMAT = 2  # which adds sweeps. Any other run is still written as format 1
_PACKAGES = ("jaxmarl-port", "jax", "jaxlib", "flax", "optax", "numpy", "gymnasium")
_NO_OPTIONS = {"code", "inputs", "changes", "versions"}
_NO_OPTIONS |= {name for name, spec in describe(Config).items() if not spec.stored}


def package_versions() -> dict[str, str]:
    """The versions of Python and of the packages that decide a run's numbers."""
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return versions


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.metrics = path / "metrics.csv"
        self.clock = path / "clock.csv"
        self.initial = path / "initial.csv"
        self.agents = path / "agents.csv"
        self.origin = path / "origin.json"
        self.summary = path / "summary.json"
        self.curve = path / "curve.png"
        self.checkpoints = path / "checkpoints"
        self.kept = path / "kept"
        self.wandb = path / "wandb"
        self.recordings = path / "recordings"
        self.replays = path / "replays"

    @classmethod
    def create_new(cls, parent: Path, method: str) -> Self:
        """A folder in `parent` that no other run has, even one started in the same second."""
        stem = f"{method}-{datetime.now():%Y%m%d-%H%M%S}"
        _make_folder(parent)
        names = (stem if n == 1 else f"{stem}-{n}" for n in itertools.count(1))
        return cls(make_first_free(parent / name for name in names))

    def holds_run(self) -> bool:
        """Whether a new run here would overwrite something."""
        ours = [self.config, self.metrics, self.clock, self.summary, self.curve, self.checkpoints]
        ours += [self.initial, self.agents, self.origin, self.kept, self.replays]
        try:
            return any(path.exists() for path in ours)
        except OSError as error:
            raise InputError(f"Cannot use {self.path}: {error.strerror}. Check the path.") from None

    def locked(self) -> AbstractContextManager[None]:
        """Makes the folder, and keeps other trainers out."""
        _make_folder(self.path)
        return locked(self.path)

    def remove_partial_files(self) -> None:
        """Those that a kill left half written."""
        for folder in (self.path, self.checkpoints, self.kept):
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                if path.name[1:].removesuffix(PARTIAL_SUFFIX).isdecimal():
                    path.unlink()

    def write_config(self, config: Config, identity: Identity | None = None) -> None:
        stored = {"format": FORMAT, "method": config.method, **config.as_json()}
        if config.sweep is None:
            stored["format"] = 1
            del stored["sweep"]
        record = identity.record() if identity else {}
        _write_json(self.config, stored | record | {"versions": package_versions()})

    def read_identity(self) -> Identity:
        """With all of its stored options."""
        if not self.config.is_file():
            inside = max(self.path.glob("*/config.json"), default=None)
            raise InputError(
                f"{self.path} is not a run folder: it has no config.json. Name the folder that a "
                f"training run wrote{f', such as {inside.parent}' if inside else ''}."
            )
        text = read_text(self.config)
        try:
            stored = json.loads(text)
            version, method = int(stored.pop("format")), str(stored.pop("method"))
            if version <= FORMAT:
                options = {name: value for name, value in stored.items() if name not in _NO_OPTIONS}
                return Identity.read(method, options, stored)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise InputError(
                f"{self.config} is damaged, or is not a run's. Restore it, or name another folder."
            ) from None
        raise InputError(
            f"{self.path} has format {version}, and this release reads up to {FORMAT}. "
            "Upgrade jaxmarl-port."
        )

    def open_checkpoints(self) -> Checkpoints:
        return Checkpoints(self.checkpoints, self.require_own)

    def require_own(self, checkpoint: Checkpoint, path: Path) -> None:
        """An earlier release's checkpoint has no identity, but its rows name their seeds."""
        ours = self.read_identity()
        if checkpoint.identity is not None:
            unlike = list(map(str, ours.foreign_parts(checkpoint.identity)))
        else:
            seeds = {row.partition(",")[0] for row in checkpoint.metrics_csv.splitlines()[1:]}
            unlike = [f"it has seed {seed}" for seed in sorted(seeds - set(map(str, ours.seeds)))]
        if unlike:
            raise InputError(
                f"{path} is of another run than {self.config}: {'; '.join(unlike[:3])}. "
                "Restore this run's own files. To start from those weights, use --init-from."
            )

    def write_origin(self, origin: dict[str, Any]) -> None:
        _write_json(self.origin, origin)

    def write_summary(self, summary: dict[str, Any]) -> None:
        _write_json(self.summary, summary)

    def finished_at(self) -> int | None:
        """The update of its summary, if it has a whole one."""
        try:
            return int(json.loads(self.summary.read_bytes())["updates"])
        except (
            FileNotFoundError,
            NotADirectoryError,
            ValueError,
            KeyError,
            TypeError,
            OverflowError,
        ):
            return None

    def has_begun(self) -> bool:
        return bool(updates_in(self.checkpoints))

    def latest_update(self) -> int:
        """By its checkpoints' names."""
        return max(updates_in(self.checkpoints), default=0)

    def read_summary(self) -> dict[str, Any]:
        try:
            return json.loads(read_text(self.summary))
        except json.JSONDecodeError:
            raise InputError(
                f"{self.summary} is damaged. Resume the run to write it again."
            ) from None


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path}: {error.strerror}. Choose another --out."
        ) from None
