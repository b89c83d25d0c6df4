"""From a config's options to the parts of a network and its optimiser, checked against the game."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from gymnasium.spaces import Dict, Discrete, Space
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_envs.hanabi.observation import observation_size
from jaxmarl_envs.hanabi.rules import VARIANTS, Rules
from jaxmarl_envs.host.steps import array_shapes
from jaxmarl_port.learners.network_options import HANABI_ENCODER, NetworkOptions
from jaxmarl_port.networks.blocks import Cell, Style
from jaxmarl_port.networks.encoders import Convolution, Encoding, form_of, parts_of, read_by
from jaxmarl_port.networks.recurrence import Cells, initial_state
from jaxmarl_port.options.option import flag
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.user_code.names import Code, load_code

_FORM_WORDS = {
    "vector": "a vector",
    "image": "an image",
    "entities": "entities",
    "categories": "categories",
    "dict": "a Dict",
}


def make_style(config: NetworkOptions, cell: Cell | None = None, norm_first: bool = False) -> Style:
    style = Style(config.width, config.activation, config.init, config.layer_norm, norm_first, cell)
    if cell is not None:
        _require_cell_fit(style, config.gru_layers)
    return style


def make_encoding(
    config: NetworkOptions, spec: EnvSpec, state_space: Space | None = None
) -> Encoding:
    """For the observation, and for the global state if an encoder reads that too."""
    encoding = Encoding(
        layers=config.layers,
        flatten=config.encoder == "mlp",
        input_norm=config.input_norm is not False,
        convolutions=_read_convolutions(config.cnn_layers),
        attention_heads=config.attention_heads or Encoding.attention_heads,
        append_self=config.append_self is not False,
        channels_first=spec.channels_first,
        padding=bool(config.cnn_padding),
        module=None if config.network is None else _load_module(config.network),
        hanabi=_hanabi_rules(spec) if config.encoder == HANABI_ENCODER else None,
    )
    spaces = {"the observation": spec.observation_space, "the global state": state_space}
    for name, space in spaces.items():
        if space is not None and encoding.module is not None:
            _require_module_fit(encoding.module, name, space)
        elif space is not None and not encoding.flatten:
            _require_forms(config, spec.observation_space, state_space)
            for part in parts_of(space).values():
                _require_fit(encoding, config.width, part)
    return encoding


def make_adam(
    config: NetworkOptions, lr: float, steps_per_update: int, rule: Callable[..., Any] | None = None
) -> optax.GradientTransformation:
    by_update = optax.linear_schedule(lr, lr * config.anneal_to, config.horizon)
    adam = (rule or partial(optax.adam, eps=1e-5))(lambda step: by_update(step // steps_per_update))
    # As one vector, the step compiles to a few loops where each array would need its own.
    return optax.flatten(optax.chain(optax.clip_by_global_norm(config.max_grad_norm), adam))


def gradient_norm(gradient: Any) -> Array:
    """[]. As one vector it is one loop, where each array would need its own."""
    return jnp.linalg.norm(ravel_pytree(gradient)[0])


def _hanabi_rules(spec: EnvSpec) -> Rules:
    shape, actions = spec.observation_space.shape, spec.action_space
    for rules in VARIANTS:
        if (shape, actions) == ((observation_size(rules),), Discrete(rules.n_actions)):
            return rules
    raise InputError(
        "--encoder hanabi needs the observations and the actions of hanabi or hanabi/small. "
        "Use --encoder auto."
    )


def _require_cell_fit(style: Style, layers: int) -> None:
    if not layers:
        raise InputError("This method's cell has no use with --gru-layers 0. Give 1 or more.")

    def trace(x: Any) -> tuple[Any, Any]:
        hidden = (initial_state(style, (len(x),)),)
        return (hidden, x), Cells(style).init_with_output(jax.random.key(0), hidden, x)[0]

    advice = (
        "Like flax.linen.LSTMCell, it must be made from a width, have initialize_carry(key, "
        "shape), and map (state, x) to a state of the same shapes and an output, [..., features]."
    )
    try:
        before, after = jax.eval_shape(trace, jax.ShapeDtypeStruct((5, style.width), "float32"))
    except Exception as error:
        raise InputError(f"The cell failed with {describe_failure(error)}. {advice}") from error
    if _shapes(before[0]) != _shapes(after[0]) or getattr(after[1], "shape", ())[:-1] != (5,):
        raise InputError(f"The cell turned {_shapes(before)} into {_shapes(after)}. {advice}")


def _shapes(tree: Any) -> Any:
    return jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)


def _load_module(network: Code) -> nn.Module:
    module = load_code(network)
    if isinstance(module, type) and issubclass(module, nn.Module):
        try:
            return module()
        except TypeError as error:
            raise InputError(f"--network needs a default for each field: {error}.") from None
    if not isinstance(module, nn.Module):
        raise InputError(f"--network must be a flax.linen.Module or its class, not {module!r}.")
    return module


def _require_module_fit(module: nn.Module, name: str, space: Space) -> None:
    def trace(obs: Any) -> Any:
        variables = module.init(jax.random.key(0), read_by(space, obs))
        return module.apply({"params": variables.get("params", {})}, read_by(space, obs))

    try:
        shape = jax.eval_shape(trace, array_shapes(space, 5)).shape
    except Exception as error:
        raise InputError(
            f"--network failed on {name}, {_describe(space)}, with {describe_failure(error)}. "
            "It may have weights, but no other state and no randomness."
            + " With --critic local, it reads observations only."
            * (name != "the observation")
        ) from error
    if len(shape) != 2 or shape[0] != 5:
        raise InputError(f"--network must return [N, features]. For 5 rows it gave {list(shape)}.")


def _read_convolutions(text: str | None) -> tuple[Convolution, ...] | None:
    if text is None:
        return None
    size = r"\s*([1-9][0-9]{0,8})\s*"
    layers = [re.fullmatch("x".join([size] * 3), entry) for entry in text.lower().split(",")]
    if not all(layers):
        raise InputError(
            "--cnn-layers must list channels x kernel x stride for each layer, such as "
            f"32x8x4,64x4x2, not {text!r}."
        )
    return tuple(Convolution(*map(int, layer.groups())) for layer in layers if layer)


def _require_forms(config: NetworkOptions, observation: Space, state: Space | None) -> None:
    observed = {form_of(part) for part in parts_of(observation).values()}
    observed |= {"dict"} if isinstance(observation, Dict) else set()
    read = observed | {form_of(part) for part in parts_of(state).values()} if state else observed
    insisted = {"cnn": "image", "attention": "entities", "mixed": "dict"}.get(config.encoder)
    for name, form, found in (
        ("encoder", insisted, observed),
        ("input_norm", "vector" if config.input_norm else None, read),
        ("cnn_layers", "image", read),
        ("cnn_padding", "image", read),
        ("attention_heads", "entities", read),
        ("append_self", "entities", observed),
    ):
        if form and getattr(config, name) is not None and form not in found:
            given = f"--encoder {config.encoder}" if name == "encoder" else flag(name)
            raise InputError(
                f"{given} needs {_FORM_WORDS[form]}, but this game's observation is "
                f"{_describe(observation)}. Leave it out."
            )


def _describe(space: Space) -> str:
    if isinstance(space, Dict):
        return f"a Dict of {', '.join(_describe(part) for part in space.values())}"
    return f"{_FORM_WORDS[form_of(space)]} {list(space.shape or ())}"


def _require_fit(encoding: Encoding, width: int, part: Space) -> None:
    if form_of(part) == "entities" and width % encoding.attention_heads:
        raise InputError(
            f"--attention-heads {encoding.attention_heads} does not divide --width {width}. "
            "Change one of them."
        )
    if form_of(part) == "image":
        shape = part.shape or ()
        side = min(shape[1:] if encoding.channels_first else shape[:2])
        for number, (_, kernel, stride) in enumerate(encoding.convolutions or (), start=1):
            side += (kernel - 1) * encoding.padding
            if kernel > side:
                raise InputError(
                    f"Layer {number} of --cnn-layers has a kernel of {kernel}, but its input is "
                    f"{side} pixels across. Use smaller kernels or strides."
                )
            side = (side - kernel) // stride + 1
