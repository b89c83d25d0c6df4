"""Every rule by which a run that an earlier release stored opens as it was.

The tables are by class, and hold for its subclasses. Add to them, and change no entry.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, SomeConfig
from jaxmarl_port.options.options import describe, make
from jaxmarl_port.options.sweep import Sweep

STORED = "the stored run"

# What a run did before there was such an option, whatever its default is today.
_BEFORE_THE_OPTION: dict[str, dict[str, Any]] = {
    "Config": dict.fromkeys(("sweep", "init_from", "init_checkpoint", "keep"))
    | {"precision": "float32"},
    "AlgorithmConfig": dict.fromkeys(("engine", "opponent", "workers", "deadline", "actors"))
    | {"render": False, "schedule": "sync", "team_reward": False, "shaping": None, "sides": None}
    | dict.fromkeys(("partner", "side", "pool_checkpoint", "pool_size", "pool_every"))
    | {"pool_draw": "uniform", "other_play": False},
    "ActorCriticOptions": dict.fromkeys(("network", "cnn_padding", "delayed_gradient", "max_std"))
    | dict.fromkeys(("component_ratios", "lagged_values", "standardize_inputs"), False)
    | {"extra_loss": None, "extra_loss_weight": 1.0, "channel": "broadcast"},
    "TwoNetworkOptions": {"value_gain": 1.0},
    "VariantOptions": {"anneal_entropy_to": None, "death_masking": False},
    "ValueOptions": {"wait_value": False},
    "DialConfig": dict.fromkeys(("logit_penalty", "listening_loss", "penalties_from"))
    | {"env_options": None, "population": 1, "select_every": 1000}
    | {"encoder": "linear", "output_norm": True, "max_grad_value": None}
    | dict.fromkeys(("vocabulary", "message_length", "temperature")),
    "DmcConfig": dict.fromkeys(("skip_forced", "hand_shape", "shared_network", "win_head"), False)
    | {"td_lambda": 1.0, "bidding": None, "bid_epsilon": 0.1, "state_width": 0}
    | {"rmsprop_decay": 0.99, "rmsprop_epsilon": 1e-5, "rmsprop_momentum": None}
    | {"muon_weight_decay": 0.02, "log_returns": False},
}

# How the names of a checkpoint's arrays began, and begin now.
_FORMER_ARRAY_NAMES = {
    "MappoConfig": {
        "state/optimizer": "state/algorithm/optimizer",
        "state/normalizers": "state/algorithm/normalizers",
        "games/critic_hidden": "games/algorithm",
        "games/playing/hidden": "games/rollout/carry",
        "games/playing/earned": "games/rollout/episode_return",
        "games/playing": "games/rollout",
    },
    "DialConfig": {"totals/grad_norm": "totals/gradient_norm"},
}

# A report imports no user's class, so the value-based methods are known by their options.
_OF_THE_VALUE_METHODS = {"final_epsilon", "td_lambda", "reward_scale", "dueling", "chunk"}
_RENAMED_IN_THE_VALUE_METHODS = {"epsilon_decay": "epsilon_decay_share"}


def with_todays_names(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A sweep stays as it is, since its labels are in the run's other files."""
    renamed = {old: new for old, new in _renamed(stored).items() if new not in stored}
    return {renamed.get(name, name): value for name, value in stored.items()} if renamed else stored


def completed(cls: type[Config], stored: Mapping[str, Any]) -> dict[str, Any]:
    """With each option of `cls` that came later. One of the user's own takes its default."""
    ours = {name for base in _our_bases(cls) for name in describe(base)}
    earlier = _for_class(_BEFORE_THE_OPTION, cls)
    gaps = {
        name: earlier[name] if name in ours else spec.default
        for name, spec in describe(cls).items()
        if name not in stored and (name in earlier or name not in ours)
    }
    return gaps | dict(stored)


def restore(
    cls: type[SomeConfig], stored: Mapping[str, Any], sharing: Config | None = None
) -> SomeConfig:
    """The config of a stored run. No preset has any say in it."""
    options = completed(cls, stored)
    for name, spec in describe(cls).items():
        if spec.stored and name not in options:
            raise InputError(f"It lacks {name}. Restore it.")
    if options.get("sweep"):
        sweep, renamed = Sweep.read(options["sweep"]), _renamed(stored)
        former = {new: old for old, new in renamed.items() if old in sweep.names}
        names = tuple(renamed.get(name, name) for name in sweep.names)
        options["sweep"] = replace(sweep, names=names, stored_names=former)
    config = make(cls, options, sharing, settled_by=dict.fromkeys(options, STORED))
    _ = config.resolved  # so that a damaged one is refused here
    return config


def former_array_names(config: Config) -> dict[str, str]:
    return _for_class(_FORMER_ARRAY_NAMES, type(config))


def _renamed(stored: Mapping[str, Any]) -> dict[str, str]:
    return _RENAMED_IN_THE_VALUE_METHODS if stored.keys() >= _OF_THE_VALUE_METHODS else {}


def _our_bases(cls: type[Config]) -> list[type[Config]]:
    ours = (base for base in cls.__mro__ if base.__module__.startswith("jaxmarl_port."))
    return [base for base in ours if issubclass(base, Config)]


def _for_class(table: Mapping[str, dict[str, Any]], cls: type[Config]) -> dict[str, Any]:
    return {k: x for base in _our_bases(cls) for k, x in table.get(base.__name__, {}).items()}
