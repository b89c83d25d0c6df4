"""The options of a network and of its optimiser, which the families of methods share."""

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
from jaxmarl_port.learners.schedules import ramped
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.encoders import Convolution, Encoding, form_of, parts_of, read_by
from jaxmarl_port.options.options import flag, option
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
class NetworkOptions(AlgorithmConfig):
    sizes: ClassVar[tuple[str, ...]] = ("n_envs", "rollout", "width")

    network: str | Callable[..., Any] | None = network_option(
        None, "module:name of a Flax module of your own, in place of the encoder", names_code=True
    )
    encoder: str = network_option(
        "auto",
        "auto follows the observation's form, mlp flattens any, and the rest insist on a form",
        choices=("auto", "mlp", "cnn", "attention", "mixed"),
    )
    width: int = network_option(64, "units in each layer", minimum=1)
    layers: int = network_option(2, "dense blocks in the encoder", minimum=0, maximum=64)
    cnn_layers: str | None = network_option(
        None, "channels x kernel x stride, such as 32x8x4,64x4x2; by default by the image's size"
    )
    cnn_padding: bool | None = network_option(None, "pad with zeros, to keep an image's size")
    attention_heads: int | None = network_option(None, "over entities; 4 unless given", minimum=1)
    append_self: bool | None = network_option(
        None, "add the agent's own row to the pooled entities; on unless given"
    )
    gru_layers: int = network_option(0, "stacked GRUs; 0 for no memory", minimum=0, maximum=32)
    activation: str = network_option(
        "relu", "after each hidden layer", choices=("relu", "tanh", "leaky_relu", "elu", "gelu")
    )
    layer_norm: bool = network_option(True, "LayerNorm in each block")
    input_norm: bool | None = network_option(
        None, "LayerNorm on vectors; if not set, wherever there is one"
    )
    init: str = network_option(
        "orthogonal", "the initial weights", choices=("orthogonal", "xavier")
    )
    agent_id: bool = network_option(False, "shared networks are told which agent they act for")

    lr: float = optimizer_option(7e-4, "Adam's learning rate", minimum=0)
    anneal_to: float = optimizer_option(
        1.0, "the share of the rates left after --schedule-updates", minimum=0, maximum=1
    )
    max_grad_norm: float = optimizer_option(
        10.0, "the cap on each network's gradient norm", above=0
    )

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """A preset's `wanted` values, changed where they would clash with the options given."""
        if self.is_given("encoder"):
            wanted = wanted | {"encoder": self.encoder}
        no_cnn = {"cnn_layers": None, "cnn_padding": None}
        if self.network is not None:  # one block lets the agent's number act on its features
            has_id = self.agent_id if self.is_given("agent_id") else wanted.get("agent_id", False)
            return wanted | no_cnn | {"encoder": "auto", "input_norm": None, "layers": int(has_id)}
        if self.is_given("cnn_layers") and not self.is_given("encoder"):
            return wanted | {"encoder": "auto"}
        return wanted | (no_cnn if wanted.get("encoder") == "mlp" else {})

    def check(self) -> None:
        super().check()
        of_forms = ("cnn_layers", "cnn_padding", "attention_heads", "append_self")
        self.refuse_useless(self.encoder == "mlp", "--encoder mlp", *of_forms)
        self.refuse_useless(self.network is not None, "--network", *of_forms, "input_norm")
        if self.network is not None and self.encoder != "auto":
            raise InputError("--network takes the place of --encoder. Leave one of them out.")

    def refuse_useless(self, are_useless: bool, cause: str, *names: str) -> None:
        for name in names:
            if are_useless and getattr(self, name) is not None:
                raise InputError(f"{flag(name)} has no use with {cause}. Leave it out.")

    def require_whole_chunks(self, chunk: int) -> None:
        if self.rollout % chunk:
            raise InputError(
                f"--chunk {chunk} does not divide --rollout {self.rollout}. "
                "Choose a --chunk that does."
            )

    def require_even_minibatches(self, minibatches: int, sequence_length: int) -> None:
        if not self.can_split(1):
            raise InputError(
                f"--minibatches {minibatches} does not divide the "
                f"{self.steps_per_update // sequence_length} "
                f"{'sequences' if self.gru_layers else 'steps'} of a rollout. "
                "Change it or --n-envs."
            )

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

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.lr * self.anneal_to, self.horizon, updates_done)

    def make_adam(
        self, lr: float, steps_per_update: int, rule: Callable[..., Any] | None = None
    ) -> optax.GradientTransformation:
        by_update = optax.linear_schedule(lr, lr * self.anneal_to, self.horizon)
        adam = (rule or partial(optax.adam, eps=1e-5))(
            lambda step: by_update(step // steps_per_update)
        )
        # As one vector, the step compiles to a few loops where each array would need its own.
        return optax.flatten(optax.chain(optax.clip_by_global_norm(self.max_grad_norm), adam))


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
