"""Values for the options that a run leaves out, by preset and game."""

from typing import Any

# From the training scripts of Yu et al. 2022.
_PAPER = {"gru_layers": 1, "value_clip": 0.2, "epochs": 15}
_PAPER_PARTICLES = {"n_envs": 128, "rollout": 25, "minibatches": 1, "proper_time_limits": False}
_PAPER_BY_GAME: dict[str, dict[str, Any]] = {
    "mpe/simple_spread": {"steps": 20e6, "epochs": 10, "activation": "tanh"},
    "mpe/simple_reference": {"steps": 3e6},
    "mpe/simple_speaker_listener": {"steps": 2e6, "share_params": False},
}
_PAPER_FOOTBALL = {
    "steps": 25e6,
    "n_envs": 50,
    "rollout": 200,
    "chunk": 10,
    "minibatches": 2,
    "lr": 5e-4,
}

_FAST = {
    "n_envs": 64,
    "rollout": 25,
    "epochs": 2,
    "minibatches": 4,
    "gru_layers": 0,
    "layer_norm": False,
    "input_norm": False,
    "lr": 3e-3,
    "anneal_to": 0.1,
    "max_grad_norm": 0.5,
    "mask_dead": "policy",
    "eval_every": 25,
}
# Any landmark is about ten steps away, and looking further only adds noise.
_FAST_PARTICLES = {"gamma": 0.85, "gae_lambda": 0.6, "lr": 6e-3, "entropy": 0.005}
# Greedy agents with one network and one view would always act alike, which can deadlock a game.
_FAST_OTHERS = {"agent_id": True}


def wanted_by(preset: str, game: str) -> dict[str, Any]:
    is_particles = game in _PAPER_BY_GAME
    if preset == "fast":
        return _FAST | (_FAST_PARTICLES if is_particles else _FAST_OTHERS)
    return _PAPER | (_PAPER_PARTICLES | _PAPER_BY_GAME[game] if is_particles else _PAPER_FOOTBALL)
