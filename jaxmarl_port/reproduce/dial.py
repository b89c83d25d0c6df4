"""The figures of Foerster et al. 2016."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.learners.dial.presets import FAST_LARGER_RIDDLE
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES
from jaxmarl_port.reproduce.plan import Figure, Histogram, Panel, Run
from jaxmarl_port.storage.stored import StoredRun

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


SWITCH_3 = Figure(
    seeds=5,
    runs=[_switch_run(name, 3, 5000) for name in _TEAMS],
    panels=[_switch_panel(3, {"parity protocol": 0.994, "best possible without a channel": 0.722})],
)
_FAST_BASELINE = FAST_LARGER_RIDDLE | {"width": 32, "final_episodes": 100_000}
SWITCH_4 = Figure(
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
MNIST = Figure(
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
    learner: Any = run.config.make_reader()
    counts = np.zeros(len(LOGIT_EDGES) - 1, int)
    for index, seed in enumerate(run.seeds):
        if index not in run.failed:
            policy = learner.policy(run.params(learner, seed))
            counts = counts + policy.protocol(_HISTOGRAM_EPISODES, 1).logit_counts
    return counts


def _noise_runs(stage: str, updates: int) -> list[Run]:
    def run(name: str, noise: int) -> Run:
        options = _EVALUATION | {"noise": noise}
        return Run(f"{name}-{stage}", f"Noise {noise}", "dial", ("updates", updates), options)

    return [run("quiet", 0), run("noisy", 2)]


_EARLY, _LATE = ("quiet-early", "noisy-early"), ("quiet-late", "noisy-late")
NOISE = Figure(
    seeds=3,
    runs=_noise_runs("early", 1000) + _noise_runs("late", 5000),
    panels=[
        Panel("Switch riddle, tests with whole bits", "normalized_return", "update", runs=_LATE),
        Histogram("Message logits", _count_logits, LOGIT_EDGES, _EARLY),
        Histogram("Message logits", _count_logits, LOGIT_EDGES, _LATE),
    ],
)
