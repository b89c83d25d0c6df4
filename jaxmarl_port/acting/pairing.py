"""Two runs' actors in one game."""

from functools import partial
from typing import Any

import numpy as np
from jax import Array

from jaxmarl_envs import Pool
from jaxmarl_envs.sides import Sides
from jaxmarl_envs.variants import TakesOpponent
from jaxmarl_port.acting.host.scorer import PoolScorer
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.outcomes import judge
from jaxmarl_port.acting.policy import ActorPolicy, DevicePolicy
from jaxmarl_port.acting.pools import actor_of
from jaxmarl_port.acting.seats import OWN, PARTNER, Cast, Players, Seats
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.core.learner import WINNER, Evaluation, Metrics, Pairing
from jaxmarl_port.options.options import changed
from jaxmarl_port.storage.identify import require_same_task
from jaxmarl_port.tasks.agents import by_agent, cannot_meet
from jaxmarl_port.tasks.opponent import RunOpponent
from jaxmarl_port.xla.trees import add_axis

_HOST_GAMES = 32


def pair_actors(first: ActingOptions, second: Config) -> Pairing:
    if not isinstance(second, ActingOptions):
        raise cannot_meet(first.method, second.method)
    see_partners = not first.partner, not second.partner
    first, second = (changed(run.without_pools(), render=False) for run in (first, second))
    if all(isinstance(run.task.eval_env, TakesOpponent) for run in (first, second)):
        return _pair_as_opponents(first, second)
    require_same_task(first, second)
    task, spec = first.task, first.task.spec
    # A host game's evaluation may have other rules, or an opponent of its own.
    env: Any = task.eval_env if spec.holds_out else task.env

    def seat(sides: Sides, held: np.ndarray) -> Evaluation:
        lineup = [OWN if is_held else PARTNER for is_held in held]
        ours, theirs = actor_of(first), actor_of(second)
        pools = {PARTNER: [Players(theirs, 1, None, second.greedy, see_partners[1])]}
        seated = ours, spec.action_space, sides, [lineup], pools
        # Two kinds of actor might draw different seats' actions from the same bits of a key.
        seats = Seats(*seated, see_partners[0], shares_keys=type(ours) is type(theirs))

        def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
            outcomes = DevicePolicy(env, _cast(params), seats, first.greedy).play(key, episodes)
            # A winner is one of the game's own sides.
            if outcomes.winner is None or sides != spec.sides or not spec.has_rivals:
                return judge(seats, outcomes)
            return judge(seats, outcomes) | {WINNER: outcomes.winner}

        def open_scorer(placement: SeedPlacement) -> PoolScorer:
            pool = Pool(env, _HOST_GAMES, placement.cores, while_waiting=placement.while_waiting)
            return _PairScorer(seats, pool, first.greedy, placement.device)

        return Evaluation(open_scorer=open_scorer) if spec.on_host else Evaluation(evaluate)

    return Pairing(first.sides_for_meeting, seat)


def _cast(pair: Any) -> Cast:
    return Cast(pair[0], add_axis(pair[1]))


class _PairScorer(PoolScorer):
    def evaluate(self, params: Any, key: Array, episodes: range) -> dict[str, Any]:
        return judge(self._actor, self.play(_cast(params), key, episodes))


def _pair_as_opponents(left: ActingOptions, right: ActingOptions) -> Pairing:
    """Each sees the game as it did in training, whichever engine and opponent that had."""
    games: list[Any] = [run.task.eval_env for run in (left, right)]
    ours, theirs = (game.on_engine("device") for game in games)
    if (type(ours), left.game_version) != (type(theirs), right.game_version):
        require_same_task(left, right)

    def evaluate(held: np.ndarray, params: Any, key: Array, episodes: Array) -> Metrics:
        rival = ActorPolicy(theirs, add_axis(params[1]), actor_of(right), right.greedy)
        env = ours.facing(RunOpponent("rival", theirs.view, theirs.n_agents, rival))
        policy = DevicePolicy(env, params[0], actor_of(left), left.greedy)
        scores = policy.play(key, episodes).scores
        return scores | by_agent(scores["eval_return"][:, None] * np.where(held, 1, -1))

    return Pairing((0, 1), lambda _, held: Evaluation(partial(evaluate, held)), is_for_wins=True)
