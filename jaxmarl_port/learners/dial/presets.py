"""The values that DIAL and RIAL take for the options left out."""

from typing import Any

from gymnasium.spaces import Dict

from jaxmarl_envs.switch import usual_days
from jaxmarl_port.learners.dial.settings import DialSettings
from jaxmarl_port.networks.encoders import form_of
from jaxmarl_port.options.options import describe

_COLOUR_DIGIT, _MULTI_STEP = "mnist/colour_digit", "mnist/multi_step"

# From the authors' Lua code. It clips each number at 10, on a loss that is half of ours.
_PAPER = {"output_norm": False, "max_grad_value": 20.0, "max_grad_norm": 1e9}
_PAPER_MULTI_STEP = {"updates": 50_000, "noise": 0.5, "eval_every": 100}
_PAPER_BY_GAME: dict[str, dict[str, Any]] = {
    "digits": _PAPER_MULTI_STEP,
    _MULTI_STEP: _PAPER_MULTI_STEP,
    _COLOUR_DIGIT: {"updates": 20_000, "eval_every": 100},
}

_FAST = {"width": 64, "lr": 1e-3, "batch_norm": False}
# A small network that takes large steps. Exploration starts wide, to find a protocol, and fades.
_FAST_RIDDLE = {
    "width": 32,
    "layers": 1,
    "gru_init": 0.2,
    "epsilon": 0.2,
    "epsilon_decay": 0.998,
    "target_every": 25,
    "optimizer": "adam",
    "lr": 1e-2,
    "rms_decay": 0.99,
    "momentum": 0.5,
}
# More prisoners need longer exploration and a falling rate. At width 32 some seeds stall.
FAST_LARGER_RIDDLE = _FAST_RIDDLE | {
    "width": 64,
    "lr": 6e-3,
    "epsilon_decay": 0.9993,
    "momentum": 0.9,
    "final_lr": 1e-4,
    "eval_every": 100,
    "eval_episodes": 512,
}
# The first quarter reaches the plateau at 0.91, where a first visit sends the same whatever it
# heard. The penalties then push teams off it, up or down, and selection keeps those that rise.
_FAST_FOUR_PRISONERS = FAST_LARGER_RIDDLE | {
    "updates": 9000,
    "population": 4,
    "width": 32,
    "epsilon_decay": 0.99982,
    "listening_loss": 8e-4,
    "logit_penalty": 3e-5,
    "penalties_from": 0.25,
}

# Under the paper's fixed noise the first bit saturates, and the other three repeat it. Faint noise
# lets all ten digits find different real-valued codes, which rising noise then forces into bits.
_RISING_NOISE = {
    "updates": 5000,
    "noise": 0.05,
    "final_noise": 4.0,
    "batch_size": 256,
    "width": 32,
    "layers": 1,
    "gru_init": 0.3,
    "action_input": False,
    "batch_norm": True,
    "epsilon": 0.4,
    "optimizer": "adam",
    "lr": 5e-3,
    "eval_every": 50,
}
# Only the last step pays, whatever was done before, so earlier values need not be learned.
_LAST_STEP_ALONE = {"gamma": 0.0, "target_network": False}
_ON_IMAGES = _RISING_NOISE | _LAST_STEP_ALONE | {"eval_every": 250, "eval_episodes": 512}
_TUNED_BY_GAME: dict[str, dict[str, Any]] = {
    # The penalty lets two digits that share a code part again.
    "digits": _RISING_NOISE | _LAST_STEP_ALONE | {"logit_penalty": 1e-5},
    _COLOUR_DIGIT: _ON_IMAGES | {"updates": 2000, "batch_size": 64, "lr": 3e-3, "final_lr": 2e-4},
    _MULTI_STEP: _ON_IMAGES
    | {"updates": 10_000, "epsilon": 0.2, "lr": 1e-2, "final_lr": 1e-3, "logit_penalty": 1e-6},
}
_OF_DIAL_ALONE = ("noise", "final_noise", "logit_penalty")
# RIAL's messages explore too, and learn only from the values of later steps.
_RIAL_ON_IMAGES = {"epsilon": 0.1, "gamma": 1.0, "target_network": True, "action_input": True}
_RIAL_ON_IMAGES |= {"lr": 3e-3, "target_every": 25}

BY_GAME = {"channel", "encoder", "n_agents", "max_steps"}.union(*_TUNED_BY_GAME.values())


def values_for(config: DialSettings) -> dict[str, Any]:
    values = {"seeds": 8, "final_episodes": 10_000} | _suited_to_the_game(config)
    if config.preset == "paper":
        return values | _paper(config)
    if config.preset == "fast":
        values |= _fast(config)
    if config.preset == "rising-noise":
        values |= _RISING_NOISE
    if config.algo == "dial":
        values |= _TUNED_BY_GAME.get(config.env, {})
    elif config.env in (_COLOUR_DIGIT, _MULTI_STEP):
        values |= {k: v for k, v in _TUNED_BY_GAME[config.env].items() if k not in _OF_DIAL_ALONE}
        values |= _RIAL_ON_IMAGES if config.algo == "rial" else {}
    if config.algo == "nocomm":
        # The best silent policies differ by little, so they need precise values to tell apart.
        values |= {"batch_norm": False, "target_every": 25, "final_lr": config.lr / 10}
    return values


def former_values(config: DialSettings) -> list[dict[str, Any]]:
    """Where earlier releases gave other values than today's."""
    if config.preset == "paper":
        optimizer = {"momentum": None, "max_grad_norm": 10.0}
        on_digits = {"updates": 5000, "noise": 2.0, "eval_every": 10}
        return [optimizer | (on_digits if config.env == "digits" else {})]
    if (config.preset, config.algo, config.env) != ("fast", "dial", "switch"):
        return []
    tuned = _FAST_RIDDLE if _n_agents(config) <= 3 else FAST_LARGER_RIDDLE
    untuned = {name: describe(DialSettings)[name].default for name in tuned} | _FAST
    budget = {"updates": 5000} if _n_agents(config) == 4 else {}
    return [untuned | budget, tuned | budget]


def _suited_to_the_game(config: DialSettings) -> dict[str, Any]:
    if config.env == "switch":
        return {"n_agents": _n_agents(config), "max_steps": usual_days(_n_agents(config))}
    if config.env == "digits":
        return {"channel": "broadcast"}
    if config.env in (_COLOUR_DIGIT, _MULTI_STEP):
        return {"channel": "broadcast", "encoder": "mlp"}
    space = config.task.spec.observation_space
    values = {} if hasattr(config.task.env, "hears") else {"channel": "broadcast"}
    if not isinstance(space, Dict) and form_of(space) == "image":
        values["encoder"] = "cnn" if config.task.spec.has_pixels else "mlp"
    return values


def _paper(config: DialSettings) -> dict[str, Any]:
    budget = {"updates": 5000} if _n_agents(config) <= 3 else {"updates": 50_000, "eval_every": 100}
    plain = {"momentum": 0.0} if config.optimizer == "rmsprop" else {}
    return _PAPER | plain | _PAPER_BY_GAME.get(config.env, budget)


def _fast(config: DialSettings) -> dict[str, Any]:
    count = _n_agents(config)
    values = _FAST | ({} if count <= 3 else {"batch_size": 128, "updates": 5000})
    if (config.algo, config.env) != ("dial", "switch"):
        return values
    if count <= 3:
        return values | _FAST_RIDDLE
    tuned = _FAST_FOUR_PRISONERS if count == 4 else FAST_LARGER_RIDDLE
    return values | tuned | {"final_episodes": 100_000}


def _n_agents(config: DialSettings) -> int:
    return config.sizes.get("n_agents", 3)
