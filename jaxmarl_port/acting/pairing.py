"""Two runs' actors in one game."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Pool
from jaxmarl_envs.variants import TakesOpponent
from jaxmarl_port.acting.actor import Actor, Observation, obeys_hears
from jaxmarl_port.acting.host.scorer import PoolScorer
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.policy import ActorPolicy, DevicePolicy
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.core.learner import Evaluation, Metrics, Pairing, Split, episode_keys
from jaxmarl_port.options.options import changed
from jaxmarl_port.storage.identify import require_same_task
from jaxmarl_port.tasks.agents import by_agent, cannot_meet, count_seats
from jaxmarl_port.tasks.opponent import RunOpponent

_HOST_GAMES = 32


@dataclass(frozen=True, eq=False)
class MixedTeam:
    """An `Actor` of a pair of weights. Each acts for all agents, and only its own seats listen."""

    actors: tuple[Actor, Actor]
    are_greedy: tuple[bool, bool]
    seats: int

    @property
    def obeys_hears(self) -> bool:
        return any(map(obeys_hears, self.actors))

    def initial_carry(self, n_envs: int) -> Any:
        return tuple(actor.initial_carry(n_envs) for actor in self.actors)

    def act(
        self, params: Any, carry: Any, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Any, Array, Any]:
        untold = observation._replace(hears=None)
        views = [observation if obeys_hears(actor) else untold for actor in self.actors]
        sides = zip(self.actors, params, carry, views, self.are_greedy, strict=True)
        first, second = (
            actor.act(weights, memory, seen, keys, greedy=is_greedy)
            for actor, weights, memory, seen, is_greedy in sides
        )
        action = jnp.concatenate([first[1][:, : self.seats], second[1][:, self.seats :]], axis=1)
        return (first[0], second[0]), action, ()


def pair_actors(first: ActingOptions, second: Config, seats: int | None) -> Pairing:
    if not isinstance(second, ActingOptions):
        raise cannot_meet(first.method, second.method)
    first, second = (changed(run, opponent=None, render=False) for run in (first, second))
    if all(isinstance(run.task.eval_env, TakesOpponent) for run in (first, second)):
        return _pair_as_opponents(first, second, seats)
    require_same_task(first, second)
    task, spec = first.task, first.task.spec
    # Any other game for evaluation may give the other side's seats to random play.
    env: Any = task.eval_env if spec.holds_out else task.env
    seats = count_seats(spec.n_agents, seats)
    is_competitive = not spec.cooperative if spec.cooperative or spec.takes_turns else None
    team = MixedTeam((_actor_of(first), _actor_of(second)), (first.greedy, second.greedy), seats)

    if spec.on_host:

        def open_scorer(placement: SeedPlacement) -> PoolScorer:
            pool = Pool(env, _HOST_GAMES, placement.cores, while_waiting=placement.while_waiting)
            return PoolScorer(team, pool, False, placement.device)

        return Pairing(Evaluation(open_scorer=open_scorer), seats, is_competitive)

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        return jax.vmap(DevicePolicy(env, params, team, False).score)(episode_keys(key, episodes))

    return Pairing(Evaluation(evaluate), seats, is_competitive)


def _pair_as_opponents(left: ActingOptions, right: ActingOptions, seats: int | None) -> Pairing:
    """Each sees the game as it did in training, whichever engine and opponent that had."""
    games: list[Any] = [run.task.eval_env for run in (left, right)]
    ours, theirs = (game.on_engine("device") for game in games)
    if (type(ours), left.game_version) != (type(theirs), right.game_version):
        require_same_task(left, right)

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        rival = ActorPolicy(theirs, params[1], _actor_of(right), right.greedy)
        env = ours.facing(RunOpponent("rival", theirs.view, theirs.n_agents, rival))
        policy = DevicePolicy(env, params[0], _actor_of(left), left.greedy)
        scores = jax.vmap(policy.score)(episode_keys(key, episodes))
        return scores | by_agent(scores["eval_return"][:, None] * jnp.array([1, -1]))

    return Pairing(Evaluation(evaluate), count_seats(2, seats), is_competitive=True)


def _actor_of(config: ActingOptions) -> Actor:
    return config.make_algorithm(config.spec, Split()).actor
