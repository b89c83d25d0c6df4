"""The options of a network and of its optimiser, which the families of methods share."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import flax.linen as nn
import jax
import optax
from gymnasium.spaces import Dict, Space

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_envs.host.steps import array_shapes
from jaxmarl_port.acting.config import AlgorithmConfig
from jaxmarl_port.core.config import Config
from jaxmarl_port.learners.schedules import ramped
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.encoders import Convolution, Encoding, form_of, parts_of, read_by
from jaxmarl_port.options.option import BY_PRESET, flag, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.user_code.names import Code, load_code

network_option = partial(option, group="Network")
optimizer_option = partial(option, group="Optimiser")

_FORM_WORDS = {
    "vector": "a vector",
    "image": "an image",
    "entities": "entities",
    "categories": "categories",
    "dict": "a Dict",
}


@dataclass(frozen=True, kw_only=True)
class AdamOptions(Config):
    lr: float = optimizer_option(BY_PRESET, "Adam's learning rate", minimum=0)
    anneal_to: float = optimizer_option(
        BY_PRESET, "the share of the rates left after --schedule-updates", minimum=0, maximum=1
    )
    max_grad_norm: float = optimizer_option(
        BY_PRESET, "the cap on each network's gradient norm", above=0
    )

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.lr * self.anneal_to, self.horizon, updates_done)


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(AdamOptions, AlgorithmConfig):
    sizes: ClassVar[tuple[str, ...]] = ("n_envs", "rollout", "width")

    # Unless a method lists a part below that makes them options.
    agent_id = False
    gru_layers = 0
    layer_norm = True

    network: str | Callable[..., Any] | None = network_option(
        None, "module:name of a Flax module of your own, in place of the encoder", names_code=True
    )
    encoder: str = network_option(
        BY_PRESET,
        "auto follows the observation's form, mlp flattens any, and the rest insist on a form",
        choices=("auto", "mlp", "cnn", "attention", "mixed"),
    )
    width: int = network_option(BY_PRESET, "units in each layer", minimum=1)
    layers: int = network_option(BY_PRESET, "dense blocks in the encoder", minimum=0, maximum=64)
    cnn_layers: str | None = network_option(
        BY_PRESET, "channels x kernel x stride, such as 32x8x4,64x4x2; if not set, by image size"
    )
    cnn_padding: bool | None = network_option(BY_PRESET, "pad with zeros, to keep an image's size")
    attention_heads: int | None = network_option(None, "over entities; 4 unless given", minimum=1)
    append_self: bool | None = network_option(
        None, "add the agent's own row to the pooled entities; on unless given"
    )
    activation: str = network_option(
        BY_PRESET, "after each hidden layer", choices=("relu", "tanh", "leaky_relu", "elu", "gelu")
    )
    input_norm: bool | None = network_option(
        BY_PRESET, "LayerNorm on vectors; if not set, wherever there is one"
    )
    init: str = network_option(
        "orthogonal", "the initial weights", choices=("orthogonal", "xavier")
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        of_forms = dict.fromkeys(("cnn_layers", "cnn_padding", "attention_heads", "append_self"))
        if self.network is not None:
            rules.require("--network", encoder="auto", input_norm=None, **of_forms)
            # One block lets the agent's number act on its features.
            rules.prefer("--network", layers=int(self.agent_id))
        if not rules.is_open("cnn_layers"):
            rules.prefer("--cnn-layers", encoder="auto")
        if self.encoder == "mlp":
            rules.require("--encoder mlp", **of_forms)

    def fit_chunk(self, rules: Resolver, chunk: int | None, otherwise: int | None) -> None:
        if chunk is not None and self.rollout % chunk:
            reason = f"does not divide --rollout {self.rollout}"
            if not rules.is_open("chunk"):
                raise InputError(f"--chunk {chunk} {reason}. Choose a --chunk that does.")
            rules.fit("chunk", otherwise, reason)

    def fit_minibatches(self, rules: Resolver, minibatches: int, sequence_length: int) -> None:
        count = self.steps_per_update // sequence_length
        unit = "sequences" if self.gru_layers else "steps"
        reason = f"does not divide the {count} {unit} of a rollout"
        rules.fit("minibatches", math.gcd(minibatches, count), reason)
        if not self.can_split(1):
            raise InputError(f"--minibatches {minibatches} {reason}. Change it or --n-envs.")

    @property
    def style(self) -> Style:
        return Style(self.width, self.activation, self.init, self.layer_norm)

    def encoding(self, spec: EnvSpec, state_space: Space | None = None) -> Encoding:
        """For the observation, and for the global state if an encoder reads that too."""
        encoding = Encoding(
            layers=self.layers,
            flatten=self.encoder == "mlp",
            input_norm=self.input_norm is not False,
            convolutions=_read_convolutions(self.cnn_layers),
            attention_heads=self.attention_heads or Encoding.attention_heads,
            append_self=self.append_self is not False,
            channels_first=spec.channels_first,
            padding=bool(self.cnn_padding),
            module=None if self.network is None else _load_module(self.network),
        )
        spaces = {"the observation": spec.observation_space, "the global state": state_space}
        for name, space in spaces.items():
            if space is not None and encoding.module is not None:
                _require_module_fit(encoding.module, name, space)
            elif space is not None and not encoding.flatten:
                _require_forms(self, spec.observation_space, state_space)
                for part in parts_of(space).values():
                    _require_fit(encoding, self.width, part)
        return encoding

    def make_adam(
        self, lr: float, steps_per_update: int, rule: Callable[..., Any] | None = None
    ) -> optax.GradientTransformation:
        by_update = optax.linear_schedule(lr, lr * self.anneal_to, self.horizon)
        adam = (rule or partial(optax.adam, eps=1e-5))(
            lambda step: by_update(step // steps_per_update)
        )
        # As one vector, the step compiles to a few loops where each array would need its own.
        return optax.flatten(optax.chain(optax.clip_by_global_norm(self.max_grad_norm), adam))


@dataclass(frozen=True, kw_only=True)
class TrunkOptions(NetworkOptions):
    """Of a network that is no transformer."""

    gru_layers: int = network_option(
        BY_PRESET, "stacked GRUs; 0 for no memory", minimum=0, maximum=32
    )
    layer_norm: bool = network_option(BY_PRESET, "LayerNorm in each block")


@dataclass(frozen=True, kw_only=True)
class SharedNetworkOptions(NetworkOptions):
    agent_id: bool = network_option(BY_PRESET, "shared networks are told which agent they act for")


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
