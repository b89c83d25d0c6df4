"""The options of a network and of its optimiser, which the families of methods share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from jaxmarl_envs.errors import InputError
from jaxmarl_port.acting.config import AlgorithmConfig
from jaxmarl_port.core.config import Config
from jaxmarl_port.learners.schedules import ramped
from jaxmarl_port.options.option import BY_PRESET, option
from jaxmarl_port.options.options import Resolver

HANABI_ENCODER = "hanabi"
network_option = partial(option, group="Network")
optimizer_option = partial(option, group="Optimiser")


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
        "auto follows the observation's form, mlp flattens any, hanabi reads that game's cards, "
        "and the rest insist on a form",
        choices=("auto", "mlp", "cnn", "attention", "mixed", HANABI_ENCODER),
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
        if self.encoder in ("mlp", HANABI_ENCODER):
            rules.require(f"--encoder {self.encoder}", **of_forms)
        if self.encoder == HANABI_ENCODER and self.other_play:
            rules.remarks.append(
                "--encoder hanabi plays alike in every order of the colours, so --other-play "
                "teaches it nothing more. Add --encoder mlp to see what other-play does."
            )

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


@dataclass(frozen=True, kw_only=True)
class TrunkOptions(NetworkOptions):
    """Of a network that is no transformer."""

    gru_layers: int = network_option(
        BY_PRESET, "layers of memory, which are GRUs; 0 for none", minimum=0, maximum=32
    )
    layer_norm: bool = network_option(BY_PRESET, "LayerNorm in each block")


@dataclass(frozen=True, kw_only=True)
class SharedNetworkOptions(NetworkOptions):
    agent_id: bool = network_option(BY_PRESET, "shared networks are told which agent they act for")
