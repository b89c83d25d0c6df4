"""Fictitious co-play (Strouse et al. 2021) and self-play, with partners that neither has met."""

from pathlib import Path

import numpy as np

from jaxmarl_port.match.players import MAX_PLAYERS, MatchOptions
from jaxmarl_port.match.summary import run_match
from jaxmarl_port.options.seeds_of import SeedsOf
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.study.by_seed import BySeed
from jaxmarl_port.study.figure import Figure, Panel, Run

_POOL, _HELD_OUT = range(8), range(8, 16)  # seeds of self-play
_EPISODES = 32  # with each held-out partner, in each seat

_RING = {"preset": "fast", "env": "overcooked/coord_ring"}
_SELF = Run(
    "self",
    "Self-play, with itself",
    "mappo",
    ("steps", 10**6),
    _RING | {"keep": 50},
    least_seeds=_HELD_OUT.stop,
)
_PARTNERS = {"partner": str(SeedsOf(Path(_SELF.name), _POOL)), "pool_checkpoint": "all"}
_FCP = Run(
    "fcp",
    "Fictitious co-play, with its pool",
    "mappo",
    ("steps", 2 * 10**6),
    _RING | _PARTNERS | {"seed": 100},
)


def _compare(out: Path) -> BySeed | None:
    """None until both runs have seeds to compare."""
    alone, pooled = (_final_returns(out / run.name) for run in (_SELF, _FCP))
    compared = [seed for seed in alone if seed not in _HELD_OUT][: len(pooled)]
    if not compared:
        return None
    players = [(out / _SELF.name, seed) for seed in compared]
    players += [(out / _FCP.name, seed) for seed in pooled]
    returns = iter(_returns_with(players, SeedsOf(out / _SELF.name, _HELD_OUT)))
    groups = {
        "Self-play, with itself": {seed: alone[seed] for seed in compared},
        "Self-play, with strangers": {seed: next(returns) for seed in compared},
        "Fictitious co-play, with strangers": {seed: next(returns) for seed in pooled},
    }
    title = "Coordination ring, with held-out seeds of self-play as strangers"
    return BySeed(title, "eval_return", groups, colours=("C0", "C0", "C1"))


def _final_returns(path: Path) -> dict[int, float]:
    """By seed, of those that have finished and were not lost."""
    folder = RunFolder(path)
    if not folder.summary.is_file():
        return {}
    summary = folder.read_summary()
    by_seed = zip(summary["seeds"], summary["final"]["eval_return"], strict=True)
    return {seed: score for seed, score in by_seed if score is not None}


def _returns_with(players: list[tuple[Path, int]], partners: SeedsOf) -> list[float]:
    """Each player's mean over the partners and both seats."""
    names = [f"{folder}:{seed}" for folder, seed in players]
    options, returns = MatchOptions(episodes=_EPISODES), []
    for first in range(0, len(names), MAX_PLAYERS):
        match = run_match(names[first : first + MAX_PLAYERS], options, against=[str(partners)])
        returns += np.mean(match["returns"], axis=1).tolist()
    return returns


STRANGERS = Figure(
    seeds=5,
    runs=[_SELF, _FCP],
    panels=[Panel("Coordination ring, in training", "eval_return")],
    compare=_compare,
)
