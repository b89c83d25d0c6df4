"""One seat's weights as DouZero's state dict, and back.

A smaller network is exported inside DouZero's, with the same values: spare units are zero, and
spare layers are the identity, which a ReLU leaves alone after another ReLU.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl_envs.doudizhu import MOVE_FEATURES
from jaxmarl_envs.doudizhu.cards import CARD_COPY
from jaxmarl_envs.errors import InputError
from jaxmarl_port.doudizhu.checkpoints import LAYERS, LSTM_WIDTH, WIDTH, tensor_shapes
from jaxmarl_port.storage.trees import NamedArrays

_LSTM_NAMES = ("lstm.weight_ih_l0", "lstm.bias_ih_l0", "lstm.weight_hh_l0", "lstm.bias_hh_l0")


class Layer(NamedTuple):
    kernel: np.ndarray  # [in, out]
    bias: np.ndarray  # [out]


def from_state_dict(tensors: NamedArrays) -> dict[str, Any]:
    first, *hidden, output = (
        Layer(tensors[f"dense{n}.weight"].T, tensors[f"dense{n}.bias"])._asdict()
        for n in range(1, LAYERS + 2)
    )
    kernel, bias, recurrent_kernel, recurrent_bias = (tensors[name].T for name in _LSTM_NAMES)
    return {
        "lstm": {
            "input": {"kernel": kernel, "bias": bias},
            "recurrent_kernel": recurrent_kernel,
            "recurrent_bias": recurrent_bias,
        },
        "state": {"kernel": first["kernel"][:-MOVE_FEATURES], "bias": first["bias"]},
        "move": {"kernel": first["kernel"][-MOVE_FEATURES:]},
        **{f"hidden_{index}": layer for index, layer in enumerate(hidden)},
        "output": output,
    }


def to_state_dict(weights: Any, seat: int) -> NamedArrays:
    weights = jax.device_get(weights)
    state, move = weights["state"]["kernel"], weights["move"]["kernel"]
    width, kept_cards = move.shape[1], len(move) > MOVE_FEATURES
    n_hidden = sum(name.startswith("hidden") for name in weights)
    lstm_width = len(weights["lstm"]["recurrent_kernel"]) if "lstm" in weights else 0
    _require_fit(width, 1 + n_hidden, lstm_width, kept_cards)

    of_history = _pad(state[:lstm_width], (LSTM_WIDTH, width))
    kernel = np.concatenate([of_history, state[lstm_width:], move[:MOVE_FEATURES]])
    layers = [Layer(kernel, weights["state"]["bias"])]
    if kept_cards:
        layers = _derive_kept_cards(layers[0], move[MOVE_FEATURES:])
    layers += [Layer(**weights[f"hidden_{index}"]) for index in range(n_hidden)]
    layers += [Layer(np.eye(width), np.zeros(width))] * (LAYERS - len(layers))

    tensors = _lstm_tensors(weights["lstm"]) if lstm_width else {}
    for n, layer in enumerate([*layers, Layer(**weights["output"])], start=1):
        tensors |= {f"dense{n}.weight": layer.kernel.T, f"dense{n}.bias": layer.bias}
    return {
        name: _pad(tensors[name], shape) if name in tensors else np.zeros(shape, np.float32)
        for name, shape in tensor_shapes(seat).items()
    }


def _derive_kept_cards(first: Layer, of_kept: np.ndarray) -> list[Layer]:
    """Two layers that do the work of the first from DouZero's inputs alone.

    With n cards of a rank kept, the bit "more than k" is relu(n - k) - relu(n - k - 1). The rest
    of the first layer's sum, z, crosses the extra ReLU as relu(z) - relu(-z).
    """
    rank = np.cumsum(CARD_COPY == 0)
    same_rank = (rank[:, None] == rank).astype(np.float32)
    count_kept = np.zeros((len(first.kernel), MOVE_FEATURES))
    count_kept[LSTM_WIDTH : LSTM_WIDTH + MOVE_FEATURES] = same_rank  # a state starts with the hand
    count_kept[-MOVE_FEATURES:] = -same_rank
    to_bits = np.eye(MOVE_FEATURES) - same_rank * np.eye(MOVE_FEATURES, k=-1)
    identity = np.eye(len(first.bias))
    return [
        Layer(
            np.concatenate([first.kernel, -first.kernel, count_kept], axis=1),
            np.concatenate([first.bias, -first.bias, -CARD_COPY]),
        ),
        Layer(np.concatenate([identity, -identity, to_bits @ of_kept]), np.zeros(len(identity))),
    ]


def _lstm_tensors(lstm: Any) -> NamedArrays:
    def widen_gates(array: np.ndarray) -> np.ndarray:
        by_gate = array.reshape(*array.shape[:-1], 4, -1)
        return _pad(by_gate, (*by_gate.shape[:-1], LSTM_WIDTH)).reshape(*array.shape[:-1], -1).T

    arrays = (*Layer(**lstm["input"]), lstm["recurrent_kernel"], lstm["recurrent_bias"])
    return dict(zip(_LSTM_NAMES, map(widen_gates, arrays), strict=True))


def _pad(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded = np.zeros(shape, np.float32)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _require_fit(width: int, layers: int, lstm_width: int, kept_cards: bool) -> None:
    """The sizes are as DMC's options of these names give them."""
    widest = (WIDTH - MOVE_FEATURES) // 2 if kept_cards else WIDTH
    deepest = LAYERS - kept_cards
    if width > widest or layers > deepest or lstm_width > LSTM_WIDTH:
        raise InputError(
            f"This network does not fit in DouZero's. With --{'' if kept_cards else 'no-'}"
            f"kept-cards, train with at most --width {widest} --layers {deepest} "
            f"--lstm-width {LSTM_WIDTH}, or use --preset paper."
        )
