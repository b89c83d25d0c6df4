"""Makes a run folder from a state that was not trained here, such as imported weights."""

from typing import Any

import jax
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.runner.states import starting_run
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.trees import to_named_arrays


def save_initial_run(folder: RunFolder, config: Config, learner: Learner, state: Any) -> None:
    """Stores `state` as update 0 of a run with one seed, so that `--resume` trains on from it."""
    arrays = to_named_arrays(starting_run(state, jax.eval_shape(learner.update, state)[1]))
    one_seed = {name: array[np.newaxis] for name, array in arrays.items()}
    with folder.locked():
        if folder.holds_run():
            raise InputError(f"{folder.path} already holds a run. Choose another --out.")
        Checkpoints(folder.checkpoints).save(Checkpoint(0, one_seed, "", 0.0, 0.0))
        folder.write_config(config, Identifier().of(config))
