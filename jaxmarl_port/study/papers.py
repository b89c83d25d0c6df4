"""The papers' figures. docs/results.md shows each, and gives the source of every level."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.doudizhu.rlcard_match import score_against_rlcard
from jaxmarl_port.learners.dial.presets import FAST_LARGER_RIDDLE
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.study.figure import Figure, Histogram, Panel, Run
from jaxmarl_port.study.grid_games import FORAGING, WAREHOUSE
from jaxmarl_port.study.hanabi import HANABI
from jaxmarl_port.study.strangers import STRANGERS

# The first four figures are those of Foerster et al. 2016.
_TEAMS: dict[str, tuple[str, dict[str, Any]]] = {
    "dial-shared": ("DIAL, shared", {"algo": "dial"}),
    "dial-unshared": ("DIAL, not shared", {"algo": "dial", "share_params": False}),
    "rial-shared": ("RIAL, shared", {"algo": "rial"}),
    "rial-unshared": ("RIAL, not shared", {"algo": "rial", "share_params": False}),
    "nocomm": ("No channel", {"algo": "nocomm"}),
}
_EVALUATION = {"eval_every": 100, "eval_episodes": 512}
_HISTOGRAM_EPISODES = 2048


def _switch_run(name: str, n_agents: int, updates: int, **presets: Any) -> Run:
    label, own = _TEAMS[name]
    options = {"n_agents": n_agents} | _EVALUATION | own
    return Run(name, label, "dial", ("updates", updates), options, **presets)


def _switch_panel(n_agents: int, levels: dict[str, float]) -> Panel:
    title = f"Switch riddle, {n_agents} prisoners"
    return Panel(title, "normalized_return", "update", {"oracle": 1.0} | levels, lowest=0.4)


_SWITCH_3 = Figure(
    seeds=5,
    runs=[_switch_run(name, 3, 5000) for name in _TEAMS],
    panels=[_switch_panel(3, {"parity protocol": 0.994, "best possible without a channel": 0.722})],
)
_FAST_BASELINE = FAST_LARGER_RIDDLE | {"width": 32, "final_episodes": 100_000}
_SWITCH_4 = Figure(
    seeds=3,
    runs=[
        _switch_run("dial-shared", 4, 50_000),
        _switch_run("rial-shared", 4, 50_000, fast=_FAST_BASELINE),
        _switch_run("nocomm", 4, 50_000, fast=_FAST_BASELINE),
    ],
    panels=[_switch_panel(4, {"parity protocol": 0.9925, "best known without a channel": 0.732})],
)


def _mnist_runs(name: str, env: str, updates: int) -> list[Run]:
    def run(team: str, label: str, **own: Any) -> Run:
        options = {"env": env, "eval_every": 250, "eval_episodes": 512} | own
        return Run(f"{name}-{team}", label, "dial", ("updates", updates), options)

    return [
        run("dial", "DIAL"),
        run("rial", "RIAL", algo="rial"),
        run("nocomm", "No channel", algo="nocomm"),
        run("dial-paper", "DIAL", preset="paper"),  # beside the tuned runs, under either preset
    ]


def _mnist_panel(title: str, runs: list[Run], levels: dict[str, float]) -> Panel:
    names = tuple(run.name for run in runs)
    return Panel(title, "normalized_return", "update", {"oracle": 1.0} | levels, names)


_COLOUR = _mnist_runs("colour", "mnist/colour_digit", 20_000)
_MULTI_STEP = _mnist_runs("multi-step", "mnist/multi_step", 50_000)
_MNIST = Figure(
    seeds=5,
    runs=_COLOUR + _MULTI_STEP,
    panels=[
        _mnist_panel("Colour-digit MNIST, test images", _COLOUR, {"sending the colour": 0.5}),
        _mnist_panel("Multi-step MNIST, test images", _MULTI_STEP, {"guessing": 0.1}),
    ],
)


def _count_logits(folder: Path) -> np.ndarray:
    """Over the seeds that were not lost, between LOGIT_EDGES."""
    run = StoredRun.open(folder)
    counts = np.zeros(len(LOGIT_EDGES) - 1, int)
    for index, seed in enumerate(run.seeds):
        if index not in run.failed:
            counts = counts + run.policy(seed).protocol(_HISTOGRAM_EPISODES, 1).logit_counts
    return counts


def _noise_runs(stage: str, updates: int) -> list[Run]:
    def run(name: str, noise: int) -> Run:
        options = _EVALUATION | {"noise": noise}
        return Run(f"{name}-{stage}", f"Noise {noise}", "dial", ("updates", updates), options)

    return [run("quiet", 0), run("noisy", 2)]


_EARLY, _LATE = ("quiet-early", "noisy-early"), ("quiet-late", "noisy-late")
_NOISE = Figure(
    seeds=3,
    runs=_noise_runs("early", 1000) + _noise_runs("late", 5000),
    panels=[
        Panel("Switch riddle, tests with whole bits", "normalized_return", "update", runs=_LATE),
        Histogram("Message logits", _count_logits, LOGIT_EDGES, _EARLY),
        Histogram("Message logits", _count_logits, LOGIT_EDGES, _LATE),
    ],
)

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
    extra_scores=score_against_rlcard,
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
        Run("sync", "Sync", "hts", ("steps", 5 * 10**6), _CLOSE_GOAL | {"schedule": "sync"}),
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
_OUTNUMBERED = Figure(
    seeds=3,
    runs=_every_method("smax/5m_vs_6m", 10 * 10**6, eval_episodes=32, final_episodes=320)[:2],
    panels=[
        Panel(
            "SMAX, 5m_vs_6m",
            "win_rate",
            levels={"JaxMARL's IPPO, older rules": 0.12, "JaxMARL's MAPPO, older rules": 0.05},
        )
    ],
)
_OVERCOOKED = Figure(
    seeds=3,
    runs=_every_method("overcooked/cramped_room", 5 * 10**6, eval_episodes=8, final_episodes=80),
    panels=[Panel("Overcooked, cramped room", "eval_return")],
)

# CommNet, IC3Net and TarMAC, each beside the same learner in silence.
_TALKERS = {"commnet": "CommNet", "ic3net": "IC3Net", "tarmac": "TarMAC"}
_TALKING = {"preset": "fast", "eval_episodes": 512, "final_episodes": 10_000}  # none has a paper's


def _channel_runs(game: str, env: str, silent: dict[str, str]) -> list[Run]:
    def run(name: str, label: str, method: str, **own: Any) -> Run:
        options = _TALKING | {"env": env} | own
        return Run(f"{game}-{name}", label, method, ("steps", 2 * 10**6), options)

    return [run(method, label, method) for method, label in _TALKERS.items()] + [
        run(f"silent-{method}", label, method, silent=True) for method, label in silent.items()
    ]


# In silence TarMAC is CommNet. IC3Net still differs, where its agents are paid unequally.
_LEVERS = _channel_runs("levers", "levers", {"commnet": "Silent"})
_JUNCTION = _channel_runs(
    "junction",
    "traffic_junction/easy",
    {"commnet": "Silent, team's reward", "ic3net": "Silent, own rewards"},
)
_ON_LEVERS, _ON_JUNCTION = (tuple(run.name for run in runs) for runs in (_LEVERS, _JUNCTION))
_EASY = "Easy junction, entry chance 0.3, blind cars"

_CHANNELS = Figure(
    seeds=3,
    runs=_LEVERS + _JUNCTION,
    panels=[
        Panel(
            "Levers",
            "eval_return",
            levels={"CommNet's paper": 0.94, "best possible in silence": 0.59},
            runs=_ON_LEVERS,
        ),
        Panel(_EASY, "success_rate", levels={"never braking": 0.28}, runs=_ON_JUNCTION),
        Panel(_EASY, "arrivals", runs=_ON_JUNCTION),
    ],
)


def _poker_runs(game: str, steps: int, eval_every: int) -> list[Run]:
    options = {"preset": "fast", "env": f"poker/{game}", "eval_every": eval_every}
    plain = options | {"entropy": 0.01}
    return [
        Run(f"{game}-mmd", "MMD", "mmd", ("steps", steps), options),
        Run(f"{game}-ppo", "Plain self-play, entropy 0.01", "mappo", ("steps", steps), plain),
    ]


def _poker_panel(title: str, runs: list[Run], uniform: float) -> Panel:
    levels, names = {"uniform play": uniform}, tuple(run.name for run in runs)
    return Panel(title, "exploitability", levels=levels, runs=names, is_logarithmic=True)


_KUHN, _LEDUC = _poker_runs("kuhn", 5 * 10**6, 10), _poker_runs("leduc", 10**8, 200)
_POKER = Figure(
    seeds=3,
    runs=_KUHN + _LEDUC,
    panels=[_poker_panel("Kuhn poker", _KUHN, 0.458), _poker_panel("Leduc poker", _LEDUC, 2.374)],
)

FIGURES = {
    "switch-3": _SWITCH_3,
    "switch-4": _SWITCH_4,
    "mnist": _MNIST,
    "noise": _NOISE,
    "doudizhu": _DOUDIZHU,
    "mpe": _MPE,
    "football": _FOOTBALL,
    "pong": _PONG,
    "smax": _SMAX,
    "smax-5m-vs-6m": _OUTNUMBERED,
    "overcooked": _OVERCOOKED,
    "channels": _CHANNELS,
    "poker": _POKER,
    "strangers": STRANGERS,
    "hanabi": HANABI,
    "rware": WAREHOUSE,
    "lbf": FORAGING,
}
