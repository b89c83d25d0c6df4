"""From an evaluation's E episodes to its metrics, in JAX's arrays or NumPy's."""

from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxmarl_port.acting.actor import Actor
from jaxmarl_port.acting.seats import OPPONENT, OWN, Seats
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.tasks.agents import by_agent, side_metric


class Outcomes(NamedTuple):
    episodes: Array  # [E] their numbers
    scores: Metrics  # [E] `eval_return` as the mean over agents, the length, and the game's own
    returns: Array  # [E, A]
    winner: Array | None = None  # [E] a side, or -1 for a draw, if the game says


def first_carry(actor: Actor, episodes: Array) -> Any:
    """The actor's memory before each of an evaluation's `episodes`, [E, ...]."""
    carry = actor.initial_carry(len(episodes))
    return carry._replace(lineup=actor.lineup_of(episodes)) if isinstance(actor, Seats) else carry


def judge(actor: Actor, outcomes: Outcomes) -> Metrics:
    """Each [E]. Against opponents they are the policy's side's, and NaN for any other."""
    if not (isinstance(actor, Seats) and OPPONENT in actor.pools):
        return outcomes.scores | by_agent(outcomes.returns)
    xp, sides = outcomes.returns.__array_namespace__(), np.array(actor.sides)
    side_by_lineup = sides[actor.held_by(OWN).argmax(axis=-1)]
    own = xp.asarray(side_by_lineup)[actor.lineup_of(outcomes.episodes)]
    is_own = own[:, None] == np.arange(sides.max() + 1)  # [E, sides]
    by_side = xp.stack([outcomes.returns[:, sides == x].mean(axis=-1) for x in np.unique(sides)], 1)
    ours = xp.where(is_own, by_side, 0).sum(axis=-1)
    if outcomes.winner is None:
        best_other = xp.where(is_own, -np.inf, by_side).max(axis=-1)
        draws = xp.isclose(ours, best_other, rtol=1e-6, atol=0)
        wins = (ours > best_other) & ~draws
    else:
        wins, draws = outcomes.winner == own, outcomes.winner < 0

    held = np.unique(side_by_lineup)
    measured = xp.where(is_own, by_side, np.nan)
    agents = by_agent(xp.where(is_own[:, sides], outcomes.returns, np.nan))
    return (
        outcomes.scores
        | {"eval_return": ours, "win_rate": wins.astype("f4"), "draw_rate": draws.astype("f4")}
        | {side_metric(side): measured[:, side] for side in held}
        | {name: agents[name] for name, side in zip(agents, sides, strict=False) if side in held}
    )
