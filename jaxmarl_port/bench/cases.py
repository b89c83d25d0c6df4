"""The catalogue: what is timed beside what."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from jaxmarl_envs.errors import no_such
from jaxmarl_port.bench import peers
from jaxmarl_port.bench.flops import matmul
from jaxmarl_port.bench.games import doudizhu_play, random_play
from jaxmarl_port.bench.learners import GAMES_OPTION, training
from jaxmarl_port.bench.workload import Workload
from jaxmarl_port.xla.precision import PRECISIONS

DEFAULT_PARTS = ("matmul", "games", "learners", "growth/mappo")
# The network and batches of JaxMARL's recurrent MAPPO on the same game.
JAXMARL_SIZES = {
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
_QUICK: dict[str, dict[str, Any]] = {
    "dial": {"batch_size": 4, "width": 8},
    "dmc": {"tables": 8, "width": 8, "rounds": 1},
    "mappo": {"n_envs": 4, "width": 8, "epochs": 1},
}


class Side(NamedTuple):
    label: str
    build: Callable[[], Workload]  # sent to the side's process
    needs: tuple[str, ...] = ()  # a peer's modules
    devices: int = 1
    copies: int = 1  # independent processes, each on its own core, whose rates add
    growth: tuple[str, int] | None = None  # what has grown since the first side, and how many times
    xla_flags: str = ""

    @property
    def uses_jax(self) -> bool:
        """Any other side runs on one core, whatever the machine."""
        return self.needs in ((), ("jaxmarl",))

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
    on_cpu: bool
    n_devices: int  # cores, on a CPU
    precision: str = "float32"
    quick: bool = False
    n_games: int | None = None  # at once, in the cases of games
    continuous: bool = False  # the particle games' actions

    def select(self, parts: Sequence[str]) -> list[Case]:
        """The cases whose names hold any of `parts` between slashes."""
        cases = [self._matmul(), *self._games(), *self._learners()]
        cases += map(self._growth, GAMES_OPTION)
        chosen = set()
        for part in parts or DEFAULT_PARTS:
            wanted = f"/{part.lower().strip('/')}/"
            found = {case.name for case in cases if wanted in f"/all/{case.name}/"}
            if not found:
                names = {name for case in cases for name in (case.name, *case.name.split("/"))}
                raise no_such("benchmark", part, sorted(names))
            chosen |= found
        return [case for case in cases if case.name in chosen]

    def _matmul(self) -> Case:
        return Case("matmul", "GFLOP", [Side(p, partial(matmul, p)) for p in PRECISIONS])

    def _games(self) -> list[Case]:
        n_games = self.n_games or (8 if self.quick else 1024 if self.on_cpu else 16_384)
        cases = []
        for name in ("switch", "digits", "pong"):
            sides = [Side("ours", partial(random_play, name, n_games))]
            cases.append(Case(f"games/{name}", "steps", sides))
        for name in peers.PARTICLE_GAMES:
            kind = {"continuous_actions": self.continuous}
            sides = [
                Side("ours", partial(random_play, name, n_games, **kind)),
                Side("jaxmarl", partial(peers.jaxmarl_play, name, n_games, **kind), ("jaxmarl",)),
            ]
            if not self.continuous:
                sides.append(Side("mpe2", partial(peers.mpe2_play, name), ("mpe2",)))
            cases.append(Case(f"games/{name}", "steps", sides))
        for name, observe in (("bare", False), ("observed", True)):
            sides = [
                Side("ours", partial(doudizhu_play, self.n_games or n_games // 4, observe)),
                Side("douzero", partial(peers.douzero_play, observe), ("douzero",)),
                Side("rlcard", partial(peers.rlcard_play, observe), ("rlcard",)),
            ]
            cases.append(Case(f"games/doudizhu/{name}", "moves", sides))
        return cases

    def _learners(self) -> list[Case]:
        sizes: list[tuple[str, str, dict[str, Any]]]
        # DIAL's network as its PyTorch port trains it, and MAPPO's on the other cases' game.
        papers = {"dial": {}, "mappo": {"preset": "paper", "env_options": "variant=mpe2"}}
        sizes = [
            (method, name, own)
            for method in GAMES_OPTION
            for name, own in (
                ("paper", papers.get(method, {"preset": "paper"})),
                ("fast", {"preset": "fast"}),
            )
        ]
        cases = []
        for method, name, options in [*sizes, ("mappo", "jaxmarl_sizes", JAXMARL_SIZES)]:
            unit = {"dial": "updates", "dmc": "frames", "mappo": "steps"}[method]
            ours = partial(training, method, self._options(method, options), unit == "updates")
            sides = [Side("ours", ours)]
            if (method, name) == ("dmc", "paper") and not self.quick:
                sides.append(Side("douzero", peers.douzero_training, ("douzero", "torch", "git")))
            cases.append(Case(f"learners/{method}/{name}", unit, sides, has_share=True))
        return cases

    def side_by_side(self, method: str, preset: str) -> Case:
        """One seed, and as many as fill a GPU."""
        many = 4 if self.quick else 128
        sides = [
            Side("1 seed", self._training(method, preset=preset)),
            Side(f"{many} seeds", self._training(method, preset=preset, seeds=many)),
        ]
        return Case(f"seeds/{method}/{preset}", "steps", sides)

    def _training(self, method: str, **options: Any) -> Callable[[], Workload]:
        return partial(training, method, self._options(method, options))

    def _growth(self, method: str) -> Case:
        def build(seeds: int = 1, devices: int = 1, games: int = 1) -> Callable[[], Workload]:
            options = {"preset": "fast", "seeds": seeds, "n_devices": devices}
            return partial(training, method, self._options(method, options), games_factor=games)

        factors = (10,) if self.on_cpu or self.quick else (10, 100)
        counts = sorted({min(count, self.n_devices) for count in (2, 8)} - {1})
        sides = [Side("one seed", build())]
        sides += [Side(f"{n} x games", build(games=n), growth=("games", n)) for n in factors]
        sides += [Side(f"{n} seeds", build(seeds=n), growth=("seeds", n)) for n in factors]
        for n in counts:
            sides.append(Side(f"{n} seeds, {n} devices", build(n, n), (), n, growth=("devices", n)))
        if self.on_cpu and counts:  # cores may share a cache, or be halves of one
            sides.append(Side("2 processes", build(), copies=2, growth=("processes", 2)))
        return Case(f"growth/{method}", "steps", sides)

    def _options(self, method: str, options: dict[str, Any]) -> dict[str, Any]:
        alone = {"seeds": 1, "n_devices": 1, "precision": self.precision}
        return alone | options | (_QUICK[method] if self.quick else {})
