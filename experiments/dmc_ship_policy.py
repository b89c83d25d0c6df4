"""Replaces the DouDizhu policy in the package with a run's, keeping only its weights.

python experiments/dmc_ship_policy.py RUN
"""

import argparse
import dataclasses
import shutil
from pathlib import Path

from jaxmarl_port import SHIPPED_POLICY, InputError
from jaxmarl_port.learners import config_class
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.stored import StoredRun

MAX_BYTES = 1_990_000


def ship(source: Path) -> None:
    run = StoredRun.open(source, config_class)
    kept = ("state/params/", "failed", "update")
    arrays = {name: x for name, x in run.checkpoint.arrays.items() if name.startswith(kept)}
    if run.config.method != "dmc" or sum(x.nbytes for x in arrays.values()) > MAX_BYTES:
        raise InputError(f"{source} must be a dmc run with under 2 MB of weights in all its seeds.")
    folder = RunFolder(SHIPPED_POLICY)
    shutil.rmtree(folder.path, ignore_errors=True)
    folder.path.mkdir()
    folder.write_config(dataclasses.replace(run.config, out=None, resume=False))
    Checkpoints(folder.checkpoints).save(Checkpoint(run.checkpoint.update, arrays, "", 0.0, 0.0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    try:
        ship(parser.parse_args().run)
    except InputError as error:
        parser.error(str(error))
