"""The `jaxmarl-port` command. Each subcommand is a function of its arguments.

This module imports nothing heavy, so that Ctrl-C is answered from the start.
"""

import contextlib
import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxmarl_envs.errors import EngineError, InputError, require_choice
from jaxmarl_port.cli.interrupts import ignore_interrupts_at_exit, import_whole, reliable_interrupts
from jaxmarl_port.files.figures import printable
from jaxmarl_port.runner.cuda import require_usable_plugin
from jaxmarl_port.runner.signals import Interrupted, as_a_command
from jaxmarl_port.xla.out_of_memory import is_out_of_memory

if TYPE_CHECKING:
    from jaxmarl_port.core.config import Config

# Each command's module, with its function unless that is `main`, and its line of help.
COMMANDS = {
    "train": ("train", "train a method over many seeds"),
    "resume": ("resume", "go on with a run, with its stored options"),
    "study": ("study", "train methods on games from one file, and report"),
    "eval": ("runs:evaluate", "play a run's stored policies"),
    "match": ("runs:match", "play every pairing of runs, seeds or checkpoints"),
    "plot": ("runs:plot", "draw learning curves with confidence bands"),
    "report": ("report", "compare runs: a page, tables and figures for a paper"),
    "replay": ("runs:replay", "write one episode to look at"),
    "record": ("export:record", "write a policy's episodes, for offline learning"),
    "export": ("export:export", "write a policy as an ONNX model, or as DouZero's weights"),
    "protocol": ("protocol", "show what a team that communicates says"),
    "reproduce": ("reproduce", "train and draw a paper's figure"),
    "play": ("doudizhu:play", "play DouDizhu in the terminal against a stored policy"),
    "advise": ("doudizhu:advise", "rank the moves or bids of a position in DouDizhu"),
    "import": ("doudizhu:import_weights", "make a run folder from DouZero's weights"),
    "bench": ("bench", "time games and learners, beside their installed peers"),
    "doctor": ("doctor", "show the devices, versions and optional packages"),
}
_TAKE_THE_GPU = ("train", "resume", "study", "reproduce")


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 bad input, 1 another failure, 128 + a signal."""
    return _exit_status(_dispatch, arguments)


def train_command(method: "type[Config]", arguments: Sequence[str] | None = None) -> int:
    """`jaxmarl-port train` for a method of your own, by default on this program's flags.

    Returns the exit status.
    """

    def command(arguments: list[str]) -> int:
        _check_install("train", arguments)
        train = import_whole(f"{__name__}.train")
        return train.train_from_flags(method, Path(sys.argv[0]).name, arguments)

    return _exit_status(command, arguments)


def _exit_status(command: Callable[[list[str]], int], arguments: Sequence[str] | None) -> int:
    try:
        return _run(command, arguments)
    except KeyboardInterrupt:
        return _fail("Stopped.", 128 + signal.SIGINT)
    finally:
        ignore_interrupts_at_exit()


def _run(command: Callable[[list[str]], int], arguments: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a folder's name may not be UTF-8
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    is_training = command is not _dispatch or "".join(arguments[:1]).lower() == "train"
    try:
        with reliable_interrupts(), as_a_command():
            status = command(arguments)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except Interrupted as stop:
        status = _fail(str(stop), 128 + stop.signal_number)
        if stop.leaves_work_running:  # all is saved and closed, and its result is not wanted
            os._exit(status)
        return status
    except EngineError as error:
        return _fail(f"error: {error}", 1)
    except BrokenPipeError:
        return _fail("", 128 + signal.SIGPIPE)
    except OSError as error:
        message = f"error: {error.strerror or error}"
        message += f": {error.filename}." if error.filename else "."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            how = "add --resume and --out" if is_training else "repeat the command"
            message += f" What was saved before is intact. Make room, and {how} to go on."
        return _fail(message, 1)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        advice = getattr(error, "__notes__", ["Use a machine with more, or a smaller run."])
        return _fail(f"error: Out of memory. {advice[-1]}", 1)


def _dispatch(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: jaxmarl-port COMMAND [--help]\n")
        for name, (_, description) in COMMANDS.items():
            print(f"  {name:<11}{description}")
        return 0 if arguments else 2
    if arguments[0] == "--version":
        from jaxmarl_port.storage.folder import package_versions

        print(f"jaxmarl-port {package_versions()['jaxmarl-port']}")
        return 0
    command = arguments[0].lower()
    require_choice("command", command, COMMANDS)
    if command not in _TAKE_THE_GPU:  # JAX would claim 75% of it, and a run may have that already
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    _check_install(command, arguments)
    module, _, function = COMMANDS[command][0].partition(":")
    return getattr(import_whole(f"{__name__}.{module}"), function or "main")(arguments[1:])


def _check_install(command: str, arguments: list[str]) -> None:
    """Before anything can start JAX."""
    if command != "doctor" and not {"-h", "--help"} & set(arguments):
        require_usable_plugin()


def _fail(message: str, status: int) -> int:
    """A message may quote a stranger's file, which must not steer the terminal."""
    message = "\n".join(map(printable, message.split("\n")))
    for stream, text in ((sys.stdout, ""), (sys.stderr, message and f"{message}\n")):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:  # nobody listens, and Python's own last flush would change the status
            with contextlib.suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status
