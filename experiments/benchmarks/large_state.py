"""Times an update that writes one row of a large buffer, over one pass through that buffer.

Seeds run side by side, as on an accelerator.
"""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port import Config, Split, option
from jaxmarl_port.bench.workload import Spread, timer
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.programs import DevicePrograms, HostPrograms
from jaxmarl_port.xla.platforms import VMAP_SWITCH

_COLUMNS = 1000


@dataclass(frozen=True, kw_only=True)
class BufferConfig(Config):
    method = "buffer"
    total_updates = steps_per_update = 1

    rows: int = option(20_000, "of each seed's buffer, at 4 kB each")
    on_host: bool = option(False, "learn in the program of games on the host")

    def make_learner(self, split: Split) -> Any:
        return (HostBufferLearner if self.on_host else BufferLearner)(self.rows)


class State(NamedTuple):
    params: Array  # []
    buffer: Array  # [rows, columns]
    update: Array  # []


@dataclass
class BufferLearner:
    rows: int

    def init(self, key: Array) -> State:
        return State(jax.random.normal(key), jnp.zeros((self.rows, _COLUMNS)), jnp.int32(0))

    def update(self, state: State) -> tuple[State, Metrics]:
        buffer = state.buffer.at[state.update % self.rows].set(state.params)
        loss = buffer[state.update // 2 % self.rows].mean()
        return State(state.params - 0.1 * loss, buffer, state.update + 1), {"loss": loss}


class HostBufferLearner(BufferLearner):
    """Only `learn` is timed."""

    def rollout_shapes(self) -> Any:
        return jax.ShapeDtypeStruct((1, 1), jnp.float32)

    def learn(self, state: State, rollout: Array) -> tuple[State, Metrics]:
        return self.update(state)


def cost_of_an_update(config: BufferConfig) -> Spread:
    """In passes, with one update in each call."""
    n_seeds = config.seeds or 1
    layout = Layout.spread(jax.devices()[:1], n_seeds, config.can_split)
    programs_of = HostPrograms if config.on_host else DevicePrograms
    programs = programs_of(config.make_learner(layout.split), config, layout)
    program, runs = programs.lower_update().compile(), programs.start(*programs.trials)
    add_one, other = jax.jit(lambda x: x + 1, donate_argnums=0), jnp.copy(runs.state.buffer)
    of_host = np.ones(n_seeds, bool), np.zeros((n_seeds, 1, 1), np.float32)

    def update() -> float:
        nonlocal runs
        inputs = of_host if config.on_host else (np.asarray(runs.update) + 1,)
        runs = jax.block_until_ready(program(runs, {}, *inputs))
        return 1

    def make_a_pass() -> float:
        nonlocal other
        other = add_one(other).block_until_ready()
        return 1

    passes, updates = zip(
        *[(timer(make_a_pass)(0.3), timer(update)(0.3)) for _ in range(6)], strict=True
    )
    return Spread.of_ratios(passes[1:], updates[1:])  # the first turn warms up


if __name__ == "__main__":
    os.environ[VMAP_SWITCH] = "1"
    for on_host in (False, True):
        cost = cost_of_an_update(BufferConfig(seeds=2, on_host=on_host))
        place = "host" if on_host else "device"
        print(f"Games on the {place}: {cost.median:.4f} ({cost.low:.4f} to {cost.high:.4f}) passes")
