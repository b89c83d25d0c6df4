"""The rows of metrics.csv as TensorBoard scalars, with a run for each seed.

A file is open only while rows are added to it. tensorboardX's own writer would hold descriptors
and a thread for each seed, and lose its latest points in a kill.
"""

import importlib.util
import math
import struct
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.options.sweep import Trial
from jaxmarl_port.storage.metrics import Row

_NO_SCALARS = (*Trial._fields, "update", "env_steps")


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboardX") is None:
        raise InputError("--tensorboard needs tensorboardX. Run: pip install tensorboardX")


class TensorBoard:
    def __init__(self, folder: Path, trials: list[Trial], first_step: int) -> None:
        """Scalars from `first_step` on, left by a run that outlived its checkpoint, are dropped."""
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # files are read in their names' order
        name = f"events.out.tfevents.{seconds}.~{nanoseconds:09d}"
        self._paths = {trial: folder / trial.folder / name for trial in trials}
        for path in self._paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
            _add_event(path, file_version="brain.Event:2")
            _add_event(path, step=first_step, session_log={"status": "START"})

    def append(self, rows: Sequence[Row]) -> None:
        for row in rows:
            values = [
                {"tag": name, "simple_value": value}
                for name, value in row.items()
                if name not in _NO_SCALARS and not math.isnan(value)
            ]
            path = self._paths[Trial(row["seed"], row.get("setting"))]
            _add_event(path, step=row["env_steps"], summary={"value": values})


def _add_event(path: Path, **fields: Any) -> None:
    """As a TFRecord: the length and then the event, each with its checksum."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(wall_time=time.time(), **fields).SerializeToString()
    parts = struct.pack("<Q", len(event)), event
    with path.open("ab") as file:
        file.write(b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts))
