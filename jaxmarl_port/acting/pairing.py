"""Two runs' actors in one game."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Pool
from jaxmarl_envs.variants import TakesOpponent
from jaxmarl_port.acting.host.scorer import PoolScorer
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.outcomes import judge
from jaxmarl_port.acting.policy import ActorPolicy, DevicePolicy
from jaxmarl_port.acting.pools import actor_of
from jaxmarl_port.acting.seats import OWN, PARTNER, Cast, Players, Seats
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.core.learner import Evaluation, Metrics, Pairing
from jaxmarl_port.options.options import changed
from jaxmarl_port.storage.identify import require_same_task
from jaxmarl_port.tasks.agents import by_agent, cannot_meet, count_seats
from jaxmarl_port.tasks.opponent import RunOpponent
from jaxmarl_port.xla.trees import add_axis

_HOST_GAMES = 32


def pair_actors(first: ActingOptions, second: Config, seats: int | None) -> Pairing:
    if not isinstance(second, ActingOptions):
        raise cannot_meet(first.method, second.method)
    first, second = (changed(run.without_pools(), render=False) for run in (first, second))
    if all(isinstance(run.task.eval_env, TakesOpponent) for run in (first, second)):
        return _pair_as_opponents(first, second, seats)
    require_same_task(first, second)
    task, spec = first.task, first.task.spec
    # Any other game for evaluation may give the other side's seats to random play.
    env: Any = task.eval_env if spec.holds_out else task.env
    seats = count_seats(spec.n_agents, seats)
    is_competitive = not spec.cooperative if spec.cooperative or spec.takes_turns else None
    lineups = [[OWN] * seats + [PARTNER] * (spec.n_agents - seats)]
    theirs = {PARTNER: [Players(actor_of(second), 1, None, second.greedy)]}
    seated: Any = actor_of(first), spec.action_space, first.spec.sides, lineups, theirs
    team = Seats(*seated, sees_partners=True)  # type: ignore[misc]

    def cast(params: Any) -> Cast:
        return Cast(params[0], add_axis(params[1]))

    class Scorer(PoolScorer):
        def evaluate(self, params: Any, key: Array, episodes: range) -> dict[str, Any]:
            return judge(team, self.play(cast(params), key, episodes))

    if spec.on_host:

        def open_scorer(placement: SeedPlacement) -> PoolScorer:
            pool = Pool(env, _HOST_GAMES, placement.cores, while_waiting=placement.while_waiting)
            return Scorer(team, pool, first.greedy, placement.device)

        return Pairing(Evaluation(open_scorer=open_scorer), seats, is_competitive)

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        return judge(team, DevicePolicy(env, cast(params), team, first.greedy).play(key, episodes))

    return Pairing(Evaluation(evaluate), seats, is_competitive)


def _pair_as_opponents(left: ActingOptions, right: ActingOptions, seats: int | None) -> Pairing:
    """Each sees the game as it did in training, whichever engine and opponent that had."""
    games: list[Any] = [run.task.eval_env for run in (left, right)]
    ours, theirs = (game.on_engine("device") for game in games)
    if (type(ours), left.game_version) != (type(theirs), right.game_version):
        require_same_task(left, right)

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        rival = ActorPolicy(theirs, add_axis(params[1]), actor_of(right), right.greedy)
        env = ours.facing(RunOpponent("rival", theirs.view, theirs.n_agents, rival))
        policy = DevicePolicy(env, params[0], actor_of(left), left.greedy)
        scores = policy.play(key, episodes).scores
        return scores | by_agent(scores["eval_return"][:, None] * jnp.array([1, -1]))

    return Pairing(Evaluation(evaluate), count_seats(2, seats), is_competitive=True)
