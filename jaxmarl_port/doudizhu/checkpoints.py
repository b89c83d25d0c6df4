"""DouZero's checkpoints, as it and its forks save them."""

import logging
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.errors import InputError
from jaxmarl_port.doudizhu.torch_file import Tensor, read_torch_file
from jaxmarl_port.storage.trees import NamedArrays

WIDTH, LAYERS, LSTM_WIDTH = 512, 5, 128

# Where forks keep a seat's weights in a file that also holds, say, its optimiser.
_STATE_DICT_KEYS = ("model_state_dict", "state_dict", "model")
# DataParallel and torch.compile add these to names, around a network or any of its layers.
_WRAPPER = re.compile(r"\b(module|_orig_mod)\.")

logger = logging.getLogger(__name__)


def tensor_shapes(seat: int) -> dict[str, tuple[int, ...]]:
    """The state dict of one seat's model. Weights are (out, in)."""
    gates = 4 * LSTM_WIDTH
    shapes: dict[str, tuple[int, ...]] = {
        "lstm.weight_ih_l0": (gates, doudizhu.HISTORY_SHAPE[1]),
        "lstm.weight_hh_l0": (gates, LSTM_WIDTH),
        "lstm.bias_ih_l0": (gates,),
        "lstm.bias_hh_l0": (gates,),
    }
    inputs = LSTM_WIDTH + doudizhu.STATE_FEATURES[seat] + doudizhu.MOVE_FEATURES
    sizes = [inputs, *[WIDTH] * LAYERS, 1]
    for n in range(1, len(sizes)):
        shapes |= {f"dense{n}.weight": (sizes[n], sizes[n - 1]), f"dense{n}.bias": (sizes[n],)}
    return shapes


def read_checkpoints(source: Path) -> list[NamedArrays]:
    """Each seat's state dict, from a `model.tar` or from a folder with a `.ckpt` for each seat."""
    if source.is_dir():
        paths = [_find_checkpoint(source, name) for name in SEATS]
        if all(paths) or not (source / "model.tar").is_file():
            return [_read_seat(source, path, seat) for seat, path in enumerate(paths)]
        source /= "model.tar"
    saved = read_torch_file(source)
    models = saved.get("model_state_dict") if isinstance(saved, dict) else None
    if models is None:
        raise InputError(
            f"{source} has no model_state_dict, so it is not DouZero's model.tar. "
            "For .ckpt files, name the folder that holds all three."
        )
    if not isinstance(models, dict) or not models.keys() & set(SEATS):
        raise InputError(
            f"The model_state_dict of {source} does not say which seat each network plays. Save "
            f"it as a dict by {', '.join(SEATS)}, or name a folder with a .ckpt for each."
        )
    state_dicts = [
        _check(models.get(name), seat, f"the {name} of {source}") for seat, name in enumerate(SEATS)
    ]
    if others := [str(name) for name in models if name not in SEATS]:
        logger.warning("%s also holds %s, which is left out.", source, ", ".join(others))
    return state_dicts


def read_objective(source: Path) -> str | None:
    """The one in the flags of a `model.tar`, which DouZero also keeps beside its `.ckpt` files."""
    path = source / "model.tar" if source.is_dir() else source
    try:
        saved = read_torch_file(path) if path.is_file() else None
    except InputError as error:  # the .ckpt files beside it may still be whole
        logger.warning("The objective is not taken from model.tar: %s", error)
        return None
    flags = saved.get("flags") if isinstance(saved, dict) else None
    flags = vars(flags) if isinstance(flags, SimpleNamespace) else flags
    objective = flags.get("objective") if isinstance(flags, dict) else None
    return None if objective is None else str(objective).lower()


def _find_checkpoint(folder: Path, name: str) -> Path | None:
    """`landlord.ckpt` as released, or else the latest `landlord_weights_FRAMES.ckpt` of a run."""
    if (folder / f"{name}.ckpt").is_file():
        return folder / f"{name}.ckpt"
    by_frames = {
        int(found[1]): path
        for path in folder.iterdir()
        if (found := re.fullmatch(rf"{name}_weights_(\d+)\.ckpt", path.name))
    }
    return by_frames[max(by_frames)] if by_frames else None


def _read_seat(folder: Path, path: Path | None, seat: int) -> NamedArrays:
    if path is None:
        raise InputError(
            f"{folder} has no {SEATS[seat]}.ckpt. Name a folder with one for each of "
            f"{', '.join(SEATS)}, or DouZero's model.tar."
        )
    return _check(read_torch_file(path), seat, str(path))


def _check(saved: Any, seat: int, where: str) -> NamedArrays:
    """DouZero's own loader would keep random weights for a missing name, without a word."""

    def refuse(fault: str) -> InputError:
        return InputError(f"In {where}, {fault}. Give DouZero's weights for {SEATS[seat]}.")

    def refuse_network(fault: str) -> InputError:
        return refuse(f"{fault}, so this is another network, which cannot be imported")

    if not isinstance(saved, dict):
        raise refuse("there is no state dict")
    shapes, tensors, arrays = tensor_shapes(seat), _unwrap(saved), {}
    for name in tensors:
        if name not in shapes:
            raise refuse_network(f"the tensor {name} is not part of DouZero's")
    for name, shape in shapes.items():
        if not isinstance(tensor := tensors.get(name), Tensor):
            raise refuse_network(f"the tensor {name} is missing")
        if tensor.shape != shape:
            fault = f"the tensor {name} has shape {tensor.shape}, not {shape}"
            if any(tensor.shape == tensor_shapes(other)[name] for other in range(len(SEATS))):
                raise refuse(f"{fault}, so these weights are another seat's")
            raise refuse_network(fault)
        try:
            arrays[name] = tensor.read()
        except (IndexError, OverflowError, TypeError, ValueError):
            raise refuse(f"the tensor {name} is damaged") from None
        if not np.isfinite(arrays[name]).all():
            raise refuse(f"the tensor {name} holds NaN or infinity")
    return arrays


def _unwrap(saved: dict[Any, Any]) -> dict[str, Any]:
    """The state dict in `saved`, by the names that it would have outside any wrapper module."""
    saved = next(
        (saved[key] for key in _STATE_DICT_KEYS if isinstance(saved.get(key), dict)), saved
    )
    names = [_WRAPPER.sub("", str(name)) for name in saved]
    prefix = next((name.partition("lstm.weight")[0] for name in names if "lstm.weight" in name), "")
    unwrapped = dict(
        zip((name.removeprefix(prefix) for name in names), saved.values(), strict=True)
    )
    # Two tensors with one name are two networks, and neither may be dropped.
    return unwrapped if len(unwrapped) == len(saved) else saved
