"""DouZero's files: its checkpoints and its deals."""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.errors import InputError
from jaxmarl_port.storage.pickles import reading, unpickle
from jaxmarl_port.storage.torch_file import Tensor, read_torch_file
from jaxmarl_port.storage.trees import NamedArrays

WIDTH, LAYERS, LSTM_WIDTH = 512, 5, 128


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
    if not isinstance(models, dict):
        raise InputError(
            f"{source} has no model_state_dict, so it is not DouZero's model.tar. "
            "For .ckpt files, name the folder that holds all three."
        )
    return [
        _check(models.get(name), seat, f"the {name} of {source}") for seat, name in enumerate(SEATS)
    ]


def read_any_deals(path: Path) -> np.ndarray:
    """Deals [N, 3, 15] from DouZero's pickle or from text with one deal a line."""
    with reading(path, "a file of DouZero's deals") as content:
        is_pickle = content.startswith(pickle.PROTO) or path.suffix.lower() in (".pkl", ".pickle")
        saved = unpickle(io.BytesIO(content)) if is_pickle else None
    if not is_pickle:
        return doudizhu.read_deals(path)
    try:
        return doudizhu.deals_from_douzero(saved)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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

    if not isinstance(saved, dict):
        raise refuse("there is no state dict")
    shapes, arrays = tensor_shapes(seat), {}
    for name, shape in shapes.items():
        if name not in saved or not isinstance(tensor := saved[name], Tensor):
            raise refuse(f"the tensor {name} is missing")
        if tensor.shape != shape:
            raise refuse(f"the tensor {name} has shape {tensor.shape}, not {shape}")
        try:
            arrays[name] = tensor.read()
        except (IndexError, OverflowError, TypeError, ValueError):
            raise refuse(f"the tensor {name} is damaged") from None
        if not np.isfinite(arrays[name]).all():
            raise refuse(f"the tensor {name} holds NaN or infinity")
    for name in saved:
        if name not in shapes:
            raise refuse(f"the tensor {name} is not part of DouZero's network")
    return arrays
