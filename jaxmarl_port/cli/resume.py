"""`jaxmarl-port resume DIR`."""

import logging
import shlex
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import TrustOptions
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.cli.train import train_and_print
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import changed, describe
from jaxmarl_port.runner.debugging.mode import debugging
from jaxmarl_port.runner.devices import reserve_cpu_devices
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import SCHEDULE
from jaxmarl_port.storage.reopening import Reopening

logger = logging.getLogger(__name__)

_ABOUT = (
    "Goes on with a run, with its stored options. After DIR may come a larger budget, such as "
    "--steps 2e6, and any other flag of its method that may differ on a resume."
)


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port resume", _ABOUT)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_options(TrustOptions)
    if arguments and arguments[0].startswith("--") and "--help" not in arguments:
        raise InputError("Name the run first: jaxmarl-port resume DIR [OPTION ...].")
    # Which other flags there are depends on the run's method.
    known, others = parser.parse_known_args(arguments)
    typed = vars(known)
    folder = RunFolder(typed.pop("folder").expanduser())
    # Opening the run builds its game, which may start JAX with the devices that it has by then.
    parser.add_argument("--n-devices", default=None)
    n_devices = parser.parse_known_args(arguments)[0].n_devices
    reserve_cpu_devices(describe(Config)["n_devices"].read(n_devices))
    reopening = Reopening(folder.read_identity(), typed, "--accept-changes" in others)
    with debugging("--debug" in others):  # as checking the game passes its breakpoints
        stored = reopening.open_config(folder, config_class, to_train=True)

    parser = Parser("jaxmarl-port resume", _ABOUT)
    parser.add_options(type(stored))
    flags, options = parser.read(others), describe(type(stored))
    for name in flags:
        may_change = options[name].may_change_on_resume or name == SCHEDULE  # which may stretch
        if not may_change or name in ("out", "resume"):
            raise InputError(
                f"{flag(name)} cannot change on a resume. For a new run with these weights, "
                f"train with --init-from {shlex.quote(str(folder.path))}"
            )
    if folder.wandb.is_dir() and "wandb" not in flags:
        logger.warning("This run was logged to Weights & Biases. For more of that, add --wandb.")
    # This may be another machine than the one that it began on. Code that has changed got this far
    # only if its name was repeated.
    left_open = {"n_devices": None, SCHEDULE: None, "accept_changes": bool(typed)}
    return train_and_print(changed(stored, **left_open | flags, out=folder.path, resume=True))
