"""What a pool of 32 costs MAPPO, over self-play: in steps a second, and in memory."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl_port import MappoConfig, load_policy, train
from jaxmarl_port.bench.worker import peak_bytes
from jaxmarl_port.bench.workload import Spread, timer
from jaxmarl_port.runner.compilation import compile_program
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import keep_freed_pages, planned_bytes
from jaxmarl_port.runner.programs import DevicePrograms
from jaxmarl_port.xla.trees import count_bytes

SIZE, TURNS = 32, 7
ROLES = {
    "poker/leduc": "opponent",
    "mpe/simple_tag": "opponent",
    "mpe/simple_spread": "partner",
    "overcooked/coord_ring": "partner",
}
SHORT: dict[str, Any] = {"steps": 1, "n_devices": 1, "eval_episodes": 2, "final_episodes": 2}


def compile_update(config: MappoConfig) -> tuple[Callable[[], float], int]:
    """What makes an update and counts its steps, and the bytes that XLA plans for it."""
    layout = Layout.spread(jax.devices()[:1], 1, config.can_split)
    learner: Any = config.make_learner(layout.split)
    programs = DevicePrograms(learner, config, layout)
    program = compile_program(programs.lower_update(), layout.on_cpu)
    runs = programs.start(*programs.trials)

    def update() -> float:
        nonlocal runs
        runs = jax.block_until_ready(program(runs, {}, np.asarray(runs.update) + 1))
        return config.steps_per_update

    return update, planned_bytes(program)


def peak_of_a_run(options: dict[str, Any], out: Path) -> int:
    """From its start to its summary, with compiling."""
    jax.config.update("jax_enable_compilation_cache", False)
    train(MappoConfig(**options, **SHORT, out=out), quiet=True)
    return peak_bytes()


def time_in_turns(options: dict[str, Any]) -> tuple[dict[str, list[float]], dict[str, int]]:
    """The steps a second in each turn, and the planned bytes, by the name of the options."""
    keep_freed_pages()
    programs = {name: compile_update(MappoConfig(**each)) for name, each in options.items()}
    for _ in range(SIZE):  # until the past is full
        programs["past"][0]()
    turns = [{name: timer(x[0])(0.5) for name, x in programs.items()} for _ in range(1 + TURNS)]
    rates = {name: [turn[name] for turn in turns[1:]] for name in programs}
    return rates, {name: planned for name, (_, planned) in programs.items()}


def store_pool(env: str, out: Path) -> int:
    """Returns the bytes of its weights."""
    train(MappoConfig(env=env, seeds=SIZE, **SHORT, out=out), quiet=True)
    return SIZE * count_bytes(load_policy(out).params)


def in_a_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """This process stays small, as a child starts from its parent's peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(env: str, folder: Path) -> None:
    weights = in_a_fresh_process(store_pool, env, folder / "pool")
    pools: dict[str, dict[str, Any]] = {
        "self-play": {},
        "stored": {ROLES[env]: folder / "pool"},
        "past": {ROLES[env]: "past", "pool_size": SIZE, "pool_every": 1},
    }
    options = {name: {"env": env, "seeds": 1, **pool} for name, pool in pools.items()}
    rates, planned = in_a_fresh_process(time_in_turns, options)
    peaks = {k: in_a_fresh_process(peak_of_a_run, x, folder / k) for k, x in options.items()}

    print(f"{env}: the pool's weights are {weights / 1e6:.1f} MB.")
    for name in ("stored", "past"):
        rate = Spread.of_ratios(rates[name], rates["self-play"])
        print(
            f"  {name}: {rate.median:.2f} ({rate.low:.2f} to {rate.high:.2f}) of self-play's rate. "
            f"The update plans {(planned[name] - planned['self-play']) / 1e6:+.1f} MB. A run peaks "
            f"at {peaks[name] / 1e6:,.0f} MB, and self-play at {peaks['self-play'] / 1e6:,.0f}.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", choices=ROLES, action="append", help="by default all")
    for env in parser.parse_args().env or ROLES:
        with tempfile.TemporaryDirectory() as name:
            measure(env, Path(name))
