"""Values for the options that a run leaves out, by preset and game.

A table's row `any` is changed by the family's row, or without one by `host` and `pixels` where they
apply.
"""

from typing import Any

from jaxmarl_port.tasks.options import TaskOptions

Table = dict[str, dict[str, Any]]

_MIXER = {"mixer_width": 32, "hypernet_width": 64, "mixer_gain": 1.0}
# A mixer that starts steep makes the values grow without bound on SMAX.
_FAST = _MIXER | {"mixer_gain": 0.1}
_FAST |= {"agent_id": True, "gru_layers": 0, "input_norm": False, "anneal_to": 0.1}
_FAST_PIXELS = {"cnn_layers": "16x8x4,32x4x2", "layers": 1, "width": 128}
# With every action tried equally, the values that a method converges to can be worked out.
_FAST_MATRIX = {"steps": 1e5, "final_epsilon": 1.0, "td_lambda": 0.0, "anneal_to": 0.0}

_REPLAY_FAST: Table = {
    "any": _FAST
    | {"n_envs": 32, "rollout": 8, "chunk": 8, "gradient_steps": 3, "batch_size": 32}
    | {"layer_norm": False, "lr": 2e-3, "td_lambda": 0.6, "target_every": 50}
    | {"learning_starts": 5000, "eval_every": 200},
    "host": {"n_envs": 16, "gradient_steps": 4, "lr": 1e-3, "learning_starts": 1000},
    "pixels": _FAST_PIXELS | {"buffer_size": 20_000},
    "matrix": _FAST_MATRIX | {"gradient_steps": 4, "eval_every": 20},
    "mpe": {"gamma": 0.85},
    "smax": {"reward_scale": 10.0, "lr": 1e-3},
    "overcooked": {"encoder": "mlp", "buffer_size": 50_000},
}
_PQN_FAST: Table = {
    "any": _FAST
    | {"n_envs": 64, "rollout": 16, "chunk": 1, "epochs": 2, "minibatches": 4}
    | {"lr": 2e-3, "td_lambda": 0.6, "max_grad_norm": 1.0, "eval_every": 50},
    "host": {"n_envs": 16, "rollout": 32, "epochs": 4, "lr": 1e-3},
    "pixels": _FAST_PIXELS,
    "matrix": _FAST_MATRIX | {"eval_every": 5},
    "mpe": {"gamma": 0.85, "td_lambda": 0.3},
    "smax": {"reward_scale": 10.0, "td_lambda": 0.85},
    "overcooked": {"encoder": "mlp"},
}

# From the settings files of JaxMARL 0.2.0. Those for SMAX also serve any other game.
_PAPER = {"steps": 1e7, "optimizer": "radam", "agent_id": True, "input_norm": False}
_KITCHEN: dict[str, Any] = {
    "steps": 5e6,
    "agent_id": False,
    "gru_layers": 0,
    "layers": 2,
    "anneal_to": 0.0,
}
_KITCHEN |= {"cnn_layers": "32x5x1,32x3x1,32x3x1", "cnn_padding": True, "chunk": 1}
_REPLAY_PAPER: Table = {
    "any": _PAPER
    | {"n_envs": 16, "rollout": 128, "chunk": 128, "gradient_steps": 8, "buffer_size": 5000 * 128}
    | {"layers": 1, "gru_layers": 1, "width": 512, "layer_norm": False, "lr": 5e-5}
    | {"mixer_width": 64, "hypernet_width": 256, "mixer_gain": 0.001}
    | {"target_every": 80, "learning_starts": 10_000, "eval_every": 244},
    "smax": {"reward_scale": 10.0},
    "mpe": {"n_envs": 8, "rollout": 25, "chunk": 25, "gradient_steps": 1, "buffer_size": 5000 * 25}
    | {"width": 64, "mixer_width": 32, "hypernet_width": 128, "lr": 5e-3, "anneal_to": 0.0}
    | {"gamma": 0.9, "max_grad_norm": 25.0, "target_every": 200, "eval_every": 2500},
    "overcooked": _KITCHEN
    | {"n_envs": 32, "rollout": 1, "gradient_steps": 4, "batch_size": 128, "buffer_size": 100_000}
    | {"width": 64, "lr": 7e-5, "max_grad_norm": 1.0, "target_every": 40}
    | {"learning_starts": 1000, "double_q": False, "eval_every": 7812},
}
_PQN_PAPER: Table = {
    "any": _PAPER
    | _MIXER
    | {"n_envs": 128, "rollout": 128, "chunk": 128, "minibatches": 16, "gru_layers": 1}
    | {"width": 512, "lr": 2.5e-4, "anneal_to": 0.0, "max_grad_norm": 1.0, "td_lambda": 0.85}
    | {"final_epsilon": 0.01, "eval_every": 30},
    "smax": {"reward_scale": 10.0, "input_norm": True},
    "mpe": {"n_envs": 256, "rollout": 16, "chunk": 1, "gru_layers": 0, "width": 256, "lr": 5e-4}
    | {"anneal_to": 1.0, "gamma": 0.9, "td_lambda": 0.3, "final_epsilon": 0.1, "eval_every": 122},
    "overcooked": _KITCHEN
    | {"n_envs": 64, "rollout": 16, "lr": 7.5e-5, "max_grad_norm": 10.0, "td_lambda": 0.5}
    | {"final_epsilon": 0.2, "epsilon_decay": 0.2, "eval_every": 48},
}

REPLAY = {"fast": _REPLAY_FAST, "paper": _REPLAY_PAPER}
PQN = {"fast": _PQN_FAST, "paper": _PQN_PAPER}


def look_up(table: Table, config: TaskOptions) -> dict[str, Any]:
    values, family = dict(table["any"]), config.env.partition("/")[0]
    if family == "levers":  # agents that knew their positions could share them out without a word
        return values | {"agent_id": False}
    if family not in table.keys() - {"any", "host", "pixels"}:
        spec = config.task.spec
        values |= table.get("host", {}) if spec.on_host else {}
        return values | (table.get("pixels", {}) if spec.has_pixels else {})
    values |= table[family]
    if config.preset == "paper" and family == "mpe":  # JaxMARL sums the rewards of a team there
        values["team_reward"] = config.needs_team_reward  # type: ignore[attr-defined]
    return values
