"""DMC beside PyPI's douzero, with the paper's network, on one core. `--memory` measures memory.

Theirs is DouZero's own `act` and `learn`, run in turn in this process, so it pays nothing for its
queues and locks. Both actors use the same untrained weights. Our idle turns do not count.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
from doudizhu_game import moves_per_second, our_workload, their_workload
from timing import Rate, measure, pin_to_one_core

from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_port import DmcConfig, Split
from jaxmarl_port.learners.dmc.conversion import to_state_dict
from jaxmarl_port.learners.dmc.learner import DmcLearner
from jaxmarl_port.runner.devices import enable_compilation_cache


def our_rate(config: DmcConfig, learn: bool, repeats: int) -> Rate:
    """Moves per second, once the games are at every stage and not all at their rich openings."""
    learner = DmcLearner(config, Split())
    advance = jax.jit(learner.update if learn else learner.play, donate_argnums=0)
    state, idle = jax.jit(learner.init)(jax.random.key(0)), []

    def work() -> Any:
        nonlocal state
        state, metrics = advance(state)
        idle.append(metrics["idle_share"])
        if not learn:  # the number of the update decides its deals
            state = state._replace(update=state.update + 1)
        return state

    work()
    turns = measure(work, config.steps_per_update, repeats)
    timed = idle[-repeats:]
    return Rate(*(rate * (1 - float(sum(timed)) / len(timed)) for rate in turns))


def their_rates(moves: int, repeats: int) -> tuple[Rate, Rate]:
    """Moves per second of DouZero's actor, and frames per second of its learner."""
    torch = importlib.import_module("torch")
    dmc = importlib.import_module("douzero.dmc.dmc")
    utils = importlib.import_module("douzero.dmc.utils")
    torch.set_num_threads(1)
    utils.log.disabled = True
    flags = importlib.import_module("douzero.dmc").parser.parse_args(["--training_device", "cpu"])
    flags.num_buffers = 1
    buffers = utils.create_buffers(flags, ["cpu"])["cpu"]
    model = dmc.Model(device="cpu")
    params = jax.jit(DmcLearner(DmcConfig(preset="paper"), Split()).init)(jax.random.key(0)).params
    for seat, name in enumerate(SEATS):
        tensors = to_state_dict(params[name], seat)
        model.get_model(name).load_state_dict({k: torch.tensor(v) for k, v in tensors.items()})

    def act() -> None:
        turns = iter(range(moves))

        def forward(*arguments: Any, **options: Any) -> Any:
            if next(turns, None) is None:
                raise KeyboardInterrupt  # the only way out of their loop
            return model.forward(*arguments, **options)

        queues = dict.fromkeys(SEATS, SimpleNamespace(get=lambda: 0, put=lambda index: None))
        utils.act(0, "cpu", queues, queues, SimpleNamespace(forward=forward), buffers, flags)

    optimizer, lock = utils.create_optimizers(flags, model)[SEATS[0]], threading.Lock()

    def learn() -> None:
        # The landlord's network is the smallest, so this flatters them a little.
        queue = SimpleNamespace(get=lambda: 0, put=lambda index: None)
        batch = utils.get_batch(queue, queue, buffers[SEATS[0]], flags, lock)
        dmc.learn(SEATS[0], {}, model.get_model(SEATS[0]), batch, optimizer, flags, lock)

    acting = measure(act, moves, repeats)
    return acting, measure(learn, flags.batch_size * flags.unroll_length, repeats)


def compare_speed(repeats: int) -> None:
    enable_compilation_cache()
    print(f"{pin_to_one_core()}; per second, medians of {repeats} repeats")
    print(f"{'work':<42}{'ours':>10}{'douzero':>9}{'ratio':>7}")

    def show(work: str, ours: float, theirs: float) -> None:
        print(f"{work:<42}{ours:>10,.0f}{theirs:>9,.0f}{ours / theirs:>7.1f}", flush=True)

    random_play = [our_workload(4096, 256, observe=False), their_workload(40, observe=False)]
    show("moves of random play", *moves_per_second(random_play, repeats))
    paper = DmcConfig(preset="paper")
    acting, learning = their_rates(1000, repeats)
    both = 1 / (1 / acting.median + 1 / learning.median)
    show("moves of the actor", our_rate(paper, False, repeats).median, acting.median)
    show("frames, acting and learning", our_rate(paper, True, repeats).median, both)


def peak_megabytes(preset: str, frames: int) -> float:
    """The largest resident size of a whole `train dmc` command."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--preset {preset} --frames {frames} --seeds 1 --final-episodes 200".split()
        command = [sys.executable, "-m", "jaxmarl_port", "train", "dmc", *flags]
        child = subprocess.Popen([*command, "--out", Path(folder)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"Training failed with status {child.returncode}.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare_memory(preset: str) -> None:
    frames = {"paper": 9_600, "fast": 300_000}[preset]
    # The first run may have to compile. The other two then find the program in the cache.
    for label, budget in (("first run", frames), ("again", frames), ("ten times", 10 * frames)):
        print(f"{label:<10}{budget:>10,} frames{peak_megabytes(preset, budget):>7,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=("paper", "fast"), help="measure this preset's peak")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.memory:
        return compare_memory(arguments.memory)
    try:
        importlib.import_module("douzero.dmc")
    except ImportError as error:
        parser.error(f"{error}. Run: pip install torch GitPython && pip install --no-deps douzero")
    return compare_speed(arguments.repeats)


if __name__ == "__main__":
    main()
