"""The figures, by name. docs/results.md shows each, and gives the source of every level."""

from typing import Any

from jaxmarl_port.reproduce import dial
from jaxmarl_port.reproduce.channels import CHANNELS
from jaxmarl_port.reproduce.plan import Figure, Panel, Run
from jaxmarl_port.reproduce.rlcard_match import score_against_rlcard

_DOUDIZHU = Figure(
    seeds=1,
    runs=[
        Run(
            "dmc",
            "Deep Monte Carlo",
            "dmc",
            ("frames", 30 * 10**9),  # its first author's two months at 6,000 a second
            {"objective": "wp", "eval_episodes": 1000, "final_episodes": 10_000},
            paper={"eval_every": 1000},
            fast={"width": 128, "tables": 512, "final_lr": 5e-5, "eval_every": 1000},
        )
    ],
    panels=[
        Panel("DouDizhu, against random play", "wp", levels={"DouZero's paper": 0.989}),
        Panel("DouDizhu, against our rule player", "wp_rule"),
    ],
    score_further=score_against_rlcard,
)

_SPREAD = {"env": "mpe/simple_spread", "env_options": "variant=paper", "eval_every": 50}
_SPREAD_FAST = {"standardize_inputs": True, "lr": 4e-3, "entropy": 0.01}
_MPE = Figure(
    seeds=3,
    runs=[
        Run(name.lower(), name, "mappo", ("steps", 20 * 10**6), _SPREAD | own, fast=_SPREAD_FAST)
        for name, own in (("MAPPO", {"critic": "central"}), ("IPPO", {"critic": "local"}))
    ],
    panels=[
        Panel(
            "Spread, the paper's variant",
            "eval_return",
            levels={"reported with the authors' code": -120.0},
        )
    ],
)

_CLOSE_GOAL = {"env": "football/academy_empty_goal_close", "eval_every": 5, "eval_episodes": 32}
_THREE_AGAINST_ONE = {
    "env": "football/academy_3_vs_1_with_keeper",
    "env_options": "players=3,rewards=checkpoints",
    "team_reward": True,
    "seed": 1,  # the tuned settings were chosen on seeds 0 and 100
    "eval_every": 50,
    "eval_episodes": 32,
    "final_episodes": 200,
}
# With small batches and little entropy, the policy settles before it has learned to score.
_THREE_AGAINST_ONE_FAST = {
    "standardize_inputs": True,
    "width": 128,
    "n_envs": 16,
    "rollout": 256,
    "epochs": 10,
    "minibatches": 4,
    "lr": 1e-3,
    "entropy": 0.015,
    "gae_lambda": 0.9,
    "eval_every": 20,
}
_FOOTBALL = Figure(
    seeds=1,
    runs=[
        Run("overlap", "HTS-RL", "hts", ("steps", 5 * 10**6), _CLOSE_GOAL),
        Run(
            "sync",
            "Sync",
            "hts",
            ("steps", 5 * 10**6),
            _CLOSE_GOAL | {"schedule": "sync"},
        ),
        Run(
            "mappo",
            "MAPPO",
            "mappo",
            ("steps", 25 * 10**6),
            _THREE_AGAINST_ONE,
            fast=_THREE_AGAINST_ONE_FAST,
        ),
    ],
    panels=[
        Panel("Close empty goal", "win_rate", "train_s", runs=("overlap", "sync")),
        Panel("3 against 1", "win_rate", levels={"MAPPO's paper": 0.88}, runs=("mappo",)),
    ],
)

# Table 5 of Schulman et al. 2017, except that its clip also falls to zero.
_PPO_ON_ATARI = {
    "schedule": "sync",
    "n_envs": 8,
    "rollout": 128,
    "epochs": 3,
    "minibatches": 4,
    "lr": 2.5e-4,
    "gamma": 0.99,
    "clip": 0.1,
    "value_clip": 1e9,  # in effect none
    "entropy": 0.01,
    "value_weight": 1.0,
    "cnn_layers": "16x8x4,32x4x2",
    "width": 256,
}
_PONG_FAST = {
    "standardize_inputs": True,
    "n_envs": 32,
    "rollout": 16,
    "epochs": 2,
    "lr": 7e-4,
    "gamma": 0.98,
    "gae_lambda": 0.9,
}
_PONG = Figure(
    seeds=1,
    runs=[
        Run(
            "ppo",
            "PPO",
            "hts",
            ("steps", 10 * 10**6),
            {"env": "atari/Pong", "eval_every": 200},
            paper=_PPO_ON_ATARI,
            fast=_PONG_FAST,
        )
    ],
    panels=[Panel("Atari Pong, from pixels", "eval_return", levels={"PPO's paper": 20.7})],
)


def _every_method(env: str, steps: int, **options: Any) -> list[Run]:
    methods = "mappo", "ippo", "happo", "mat", "iql", "vdn", "qmix", "pqn"
    return [Run(m, m.upper(), m, ("steps", steps), {"env": env} | options) for m in methods]


_SMAX = Figure(
    seeds=3,
    runs=_every_method("smax/2s3z", 10 * 10**6, eval_episodes=32, final_episodes=320),
    panels=[
        Panel(
            "SMAX, 2s3z",
            "win_rate",
            levels={"JaxMARL's MAPPO, older rules": 1.0, "JaxMARL's IPPO, older rules": 0.9},
        )
    ],
)
_OVERCOOKED = Figure(
    seeds=3,
    runs=_every_method("overcooked/cramped_room", 5 * 10**6, eval_episodes=8, final_episodes=80),
    panels=[Panel("Overcooked, cramped room", "eval_return")],
)

FIGURES = {
    "switch-3": dial.SWITCH_3,
    "switch-4": dial.SWITCH_4,
    "mnist": dial.MNIST,
    "noise": dial.NOISE,
    "doudizhu": _DOUDIZHU,
    "mpe": _MPE,
    "football": _FOOTBALL,
    "pong": _PONG,
    "smax": _SMAX,
    "overcooked": _OVERCOOKED,
    "channels": CHANNELS,
}
