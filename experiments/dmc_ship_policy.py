"""Replaces a DouDizhu policy in the package with a run's, keeping only its weights.

python experiments/dmc_ship_policy.py RUN [--name strong]
"""

import argparse
import dataclasses
import shutil
from pathlib import Path

from jaxmarl_port import InputError
from jaxmarl_port.learners.dmc.stored import PACKAGED, open_run
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.folder import RunFolder

MEGABYTES = {"shipped": 2, "strong": 4}


def ship(source: Path, name: str) -> None:
    run = open_run(source)
    arrays = run.checkpoint.arrays  # the weights, without the optimiser
    if sum(x.nbytes for x in arrays.values()) > 0.995e6 * MEGABYTES[name]:
        raise InputError(
            f"{source} must have under {MEGABYTES[name]} MB of weights in all its seeds."
        )
    folder = RunFolder(PACKAGED[name])
    shutil.rmtree(folder.path, ignore_errors=True)
    folder.path.mkdir()
    folder.write_config(dataclasses.replace(run.config, out=None, resume=False))
    Checkpoints(folder.checkpoints).save(Checkpoint(run.checkpoint.update, arrays, "", 0.0, 0.0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--name", choices=PACKAGED, default="shipped")
    arguments = parser.parse_args()
    try:
        ship(arguments.run, arguments.name)
    except InputError as error:
        parser.error(str(error))
