"""The catalogue: what is timed beside what."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import no_such
from jaxmarl_port.bench import peers
from jaxmarl_port.bench.battles import jaxmarl_battles, native_battles
from jaxmarl_port.bench.flops import matmul
from jaxmarl_port.bench.games import doudizhu_play, random_play
from jaxmarl_port.bench.grid_games import GRID_GAMES, jumanji_play
from jaxmarl_port.bench.hanabi import jaxmarl_hanabi, native_hanabi
from jaxmarl_port.bench.learners import GAMES_OPTION, training
from jaxmarl_port.bench.workload import Workload
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.xla.precision import PRECISIONS

DEFAULT_PARTS = ("matmul", "games", "learners", "growth/mappo")
# The network and batches of JaxMARL's recurrent MAPPO on the same game.
_JAXMARL_SIZES = {
    "n_envs": 16,
    "rollout": 128,
    "epochs": 4,
    "minibatches": 4,
    "width": 128,
    "layers": 1,
    "gru_layers": 1,
    "head_layers": 1,
    "value_clip": 0.2,
}
# DIAL's network as its PyTorch port trains it, and MAPPO's on the other cases' game.
_LEARNERS: dict[str, dict[str, Any]] = {
    "dial/paper": {},
    "dial/fast": {"preset": "fast"},
    "dmc/paper": {"preset": "paper"},
    "dmc/fast": {"preset": "fast"},
    "mappo/paper": {"preset": "paper", "env_options": "variant=mpe2"},
    "mappo/fast": {"preset": "fast"},
    "mappo/jaxmarl_sizes": _JAXMARL_SIZES,
}
_UNITS = {"dial": "updates", "dmc": "frames", "mappo": "steps"}
_QUICK: dict[str, dict[str, Any]] = {
    "dial": {"batch_size": 4, "width": 8},
    "dmc": {"tables": 8, "width": 8, "rounds": 1},
    "mappo": {"n_envs": 4, "width": 8, "epochs": 1},
}


@dataclass(frozen=True, kw_only=True)
class BenchOptions(Options):
    """Times games and learners beside their installed peers, and how training grows."""

    precision: str = option("float32", "of the learners' products", choices=PRECISIONS)
    repeats: int = option(5, "timings of each side", minimum=1, maximum=1000)
    games: int | None = option(
        None, "played at once in the games' cases; by default by device", minimum=1, maximum=2**16
    )
    continuous: bool = option(False, "continuous actions in the particle games' cases")
    quick: bool = option(False, "tiny sizes, which show that it works and not how fast")
    minutes: float | None = option(
        None, "stop after this long, and name the cases left out", minimum=0.2, maximum=10_000
    )
    json: bool = option(False, "print one JSON object in place of the tables")
    out: Path | None = option(
        None, "a folder for bench.txt, bench.json and bench.png, written after each case"
    )
    list: bool = option(False, "print the names of the chosen cases, and time nothing")


class Side(NamedTuple):
    label: str
    build: Callable[[], Workload]  # sent to the side's process
    needs: tuple[str, ...] = ()  # a peer's modules
    devices: int = 1
    copies: int = 1  # independent processes, each on its own core, whose rates add
    growth: tuple[str, int] | None = None  # what has grown since the first side, and how many times

    @property
    def uses_jax(self) -> bool:
        """Any other side runs on one core, whatever the machine."""
        return self.needs in ((), ("jaxmarl",), ("jumanji",))

    @property
    def missing(self) -> list[str]:
        return [module for module in self.needs if importlib.util.find_spec(module) is None]


class Case(NamedTuple):
    name: str
    unit: str
    sides: list[Side]  # the others are compared with the first
    has_share: bool = False  # whether the first is also compared with the matmul


@dataclass(frozen=True)
class Catalogue:
    options: BenchOptions
    on_cpu: bool = True
    n_devices: int = 1  # cores, on a CPU

    def select(self, parts: Sequence[str]) -> list[Case]:
        """The cases whose names hold any of `parts` between slashes."""
        cases = [Case("matmul", "GFLOP", [Side(p, partial(matmul, p)) for p in PRECISIONS])]
        cases += [*self._games(), *map(self._learner, _LEARNERS), *map(self._growth, GAMES_OPTION)]
        chosen = set()
        for part in parts or DEFAULT_PARTS:
            wanted = f"/{part.lower().strip('/')}/"
            found = {case.name for case in cases if wanted in f"/all/{case.name}/"}
            if not found:
                names = {name for case in cases for name in (case.name, *case.name.split("/"))}
                raise no_such("benchmark", part, sorted(names))
            chosen |= found
        return [case for case in cases if case.name in chosen]

    def configured(self, method: str, **options: Any) -> dict[str, Any]:
        """All the options of a case's training. By default it has one seed, on one device."""
        alone = {"seeds": 1, "n_devices": 1, "precision": self.options.precision}
        return alone | options | (_QUICK[method] if self.options.quick else {})

    def _games(self) -> Iterator[Case]:
        asked, continuous = self.options.games, self.options.continuous
        n_games = asked or (8 if self.options.quick else 1024 if self.on_cpu else 16_384)
        for name in ("switch", "digits", "pong"):
            sides = [Side("ours", partial(random_play, name, n_games))]
            yield Case(f"games/{name}", "steps", sides)
        for name in peers.PARTICLE_GAMES:
            ours = partial(random_play, name, n_games, continuous_actions=continuous)
            theirs = partial(peers.jaxmarl_play, name, n_games, continuous)
            sides = [Side("ours", ours), Side("jaxmarl", theirs, ("jaxmarl",))]
            if not continuous:
                sides.append(Side("mpe2", partial(peers.mpe2_play, name), ("mpe2",)))
            yield Case(f"games/{name}", "steps", sides)
        sides = [
            Side("ours", partial(native_battles, "2s3z", n_games)),
            Side("jaxmarl", partial(jaxmarl_battles, "2s3z", n_games), ("jaxmarl",)),
        ]
        yield Case("games/smax/2s3z", "steps", sides)
        for name in GRID_GAMES:
            theirs = partial(jumanji_play, name, n_games)
            sides = [Side("ours", partial(random_play, name, n_games))]
            yield Case(f"games/{name}", "steps", [*sides, Side("jumanji", theirs, ("jumanji",))])
        for name, observe in (("bare", False), ("observed", True)):
            sides = [
                Side("ours", partial(doudizhu_play, asked or n_games // 4, observe)),
                Side("douzero", partial(peers.douzero_play, observe), ("douzero",)),
                Side("rlcard", partial(peers.rlcard_play, observe), ("rlcard",)),
            ]
            yield Case(f"games/doudizhu/{name}", "moves", sides)
        sides = [
            Side("ours", partial(native_hanabi, n_games)),
            Side("jaxmarl", partial(jaxmarl_hanabi, n_games), ("jaxmarl",)),
        ]
        yield Case("games/hanabi", "steps", sides)

    def _learner(self, name: str) -> Case:
        method = name.partition("/")[0]
        options, unit = self.configured(method, **_LEARNERS[name]), _UNITS[method]
        sides = [Side("ours", partial(training, method, options, unit == "updates"))]
        if name == "dmc/paper" and not self.options.quick:
            sides.append(Side("douzero", peers.douzero_training, ("douzero", "torch", "git")))
        return Case(f"learners/{name}", unit, sides, has_share=True)

    def _growth(self, method: str) -> Case:
        def build(seeds: int = 1, devices: int = 1, games: int = 1) -> Callable[[], Workload]:
            options = self.configured(method, preset="fast", seeds=seeds, n_devices=devices)
            return partial(training, method, options, games_factor=games)

        factors = (10,) if self.on_cpu or self.options.quick else (10, 100)
        counts = sorted({min(count, self.n_devices) for count in (2, 8)} - {1})
        sides = [Side("one seed", build())]
        sides += [Side(f"{n} x games", build(games=n), growth=("games", n)) for n in factors]
        sides += [Side(f"{n} seeds", build(seeds=n), growth=("seeds", n)) for n in factors]
        for n in counts:
            sides.append(Side(f"{n} seeds, {n} devices", build(n, n), (), n, growth=("devices", n)))
        if self.on_cpu and counts:  # cores may share a cache, or be halves of one
            sides.append(Side("2 processes", build(), copies=2, growth=("processes", 2)))
        return Case(f"growth/{method}", "steps", sides)
