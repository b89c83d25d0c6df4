"""kept/: the weights that --keep asks for, as checkpoints without the rest of the state.

They have the arrays under `PARAMS`, and `update` and `failed`, each [trials, ...].
"""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.options.keep import Choice, read_choice
from jaxmarl_port.storage.checkpoint import (
    Checkpoint,
    file_name,
    read_checkpoint,
    updates_in,
)
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.tensor_file import DamagedFileError
from jaxmarl_port.storage.trees import NamedArrays
from jaxmarl_port.user_code.fingerprint import digest

PARAMS = "state/params"  # how the names of a checkpoint's weights begin
_SHOWN = 8  # updates in a message


def path_of_kept(folder: RunFolder, choice: Choice) -> Path:
    return folder.kept / _name_of(choice)


def is_weight(name: str) -> bool:
    return f"{name}/".startswith(f"{PARAMS}/")


def is_learned(name: str, array: np.ndarray) -> bool:
    """A whole number among the weights counts updates."""
    return is_weight(name) and array.dtype.kind not in "iu"


def checksums(weights: NamedArrays) -> np.ndarray:
    """Of each trial's learned weights, [trials]."""
    sums = [0] * len(weights["update"])
    for name in sorted(name for name, array in weights.items() if is_learned(name, array)):
        sums = [zlib.crc32(x.tobytes(), crc) for x, crc in zip(weights[name], sums, strict=True)]
    return np.array(sums, np.uint32)


def digest_of_weights(arrays: NamedArrays) -> str:
    """Whatever their names, which a release may change."""
    each = (digest(x.tobytes()) for name, x in arrays.items() if is_learned(name, x))
    return digest("".join(sorted(each)).encode())


def load_chosen(folder: RunFolder, choice: Choice) -> Checkpoint:
    """Only what kept/ has. An update may be a kept one, or either of the last two checkpoints'."""
    if choice == "last":
        latest = folder.open_checkpoints().load_latest(wanted=_is_kept)
        if latest is None:
            raise InputError(
                f"{folder.path} has no checkpoint. Let it train, or restore its checkpoints."
            )
        return latest
    for path in (path_of_kept(folder, choice), folder.checkpoints / _name_of(choice)):
        if path.is_file():
            try:
                checkpoint = read_checkpoint(path, _is_kept)
            except DamagedFileError:
                raise InputError(f"{path} is damaged. Restore it, or choose another.") from None
            folder.require_own(checkpoint, path)
            return _trained_only(checkpoint, folder) if choice == "best" else checkpoint
    if choice == "best":
        raise InputError(
            f"{folder.path} has not kept its best weights. Train with --keep best, or choose last."
        )
    held = list(map(str, sorted({*updates_in(folder.kept), *updates_in(folder.checkpoints)})))
    shown = held if len(held) <= _SHOWN else [*held[: _SHOWN - 2], "...", held[-1]]
    raise InputError(
        f"{folder.path} has no weights of update {choice}. Choose from: {', '.join(shown)}. "
        "To have more, train with --keep N."
    )


def list_choices(folder: RunFolder, text: str, last_update: int) -> list[Choice]:
    """From a text such as "0,500,best" or "all", each once."""
    choices: list[Choice] = []
    for word in text.split(","):
        choices += [*updates_in(folder.kept), last_update] if word == "all" else [read_choice(word)]
    if "last" in choices:
        choices = ["last" if choice == last_update else choice for choice in choices]
    return list(dict.fromkeys(choices))


def _is_kept(name: str) -> bool:
    return is_weight(name) or "/" not in name


def _trained_only(best: Checkpoint, folder: RunFolder) -> Checkpoint:
    """Earlier releases let the weights of update 0 be a seed's best. It gets its last instead."""
    untrained = best.arrays["update"] == 0
    if best.identity is not None or not untrained.any():
        return best
    last, arrays = load_chosen(folder, "last").arrays, dict(best.arrays)
    for name in arrays.keys() & last.keys():
        arrays[name] = arrays[name].copy()
        arrays[name][untrained] = last[name][untrained]
    return replace(best, arrays=arrays)


def _name_of(choice: Choice) -> str:
    return "best.safetensors" if choice == "best" else file_name(int(choice))
