"""A policy's episodes as one .npz file, for offline learning."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_port.acting.actor import Actor, Observation
from jaxmarl_port.acting.seats import OPPONENT, OWN, Seats
from jaxmarl_port.core.learner import Split
from jaxmarl_port.export.episodes import Steps, play_episodes
from jaxmarl_port.export.names import named_arrays
from jaxmarl_port.export.spool import Spool
from jaxmarl_port.files.disk import open_output
from jaxmarl_port.runner.seeds import Stream, evaluation_key
from jaxmarl_port.storage.stored import StoredRun


class Recorded(NamedTuple):
    n_steps: int
    mean_return: float  # the evaluation's `eval_return`


def record_episodes(run: StoredRun, seed: int | None, n_episodes: int, out: Path) -> Recorded:
    """Those on which `eval` scores `seed`, or the first seed."""
    params, seed = run.params(seed), run.seeds[0] if seed is None else seed
    learner: Any = run.config.make_learner(Split())  # with the run's frozen players
    actor, key = learner.scored_actor, evaluation_key(np.uint32(seed), Stream.FINAL, 0)
    earned = 0.0

    def receive(steps: Steps) -> None:
        nonlocal earned
        is_own, is_scored = _seats_in(actor, steps)
        earned += steps.reward.mean(axis=-1, where=is_scored, dtype=float).sum()
        spool.add(_as_rows(steps, is_own))

    with open_output(out) as file, Spool(out.parent) as spool:
        play_episodes(learner, params, key, n_episodes, receive)
        spool.write_npz(file)
    return Recorded(spool.n_rows, earned / n_episodes)


def _seats_in(actor: Actor, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """Those that the policy plays, and those whose mean return is its score, each [N, A] bool."""
    everyone = np.ones(steps.reward.shape, bool)
    if not isinstance(actor, Seats):
        return everyone, everyone
    lineups = np.asarray(actor.lineup_of(steps.episode))
    return actor.held_by(OWN)[lineups], ~actor.held_by(OPPONENT)[lineups]


def _as_rows(steps: Steps, is_own: np.ndarray) -> dict[str, np.ndarray]:
    def parts(seen: Observation, prefix: str = "") -> dict[str, Any]:
        names = "obs", "action_mask", "alive", "global_state", "hears"
        return {prefix + name: getattr(seen, name) for name in names}

    rest = steps._asdict() | {"seen": None, "seen_next": None, "by_policy": is_own}
    return named_arrays(parts(steps.seen) | parts(steps.seen_next, "next_") | rest)
