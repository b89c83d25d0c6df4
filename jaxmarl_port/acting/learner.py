"""Makes an `Algorithm` a learner for the runner: an update is a rollout, and then `learn`."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import VmapBatch
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.other_play import OtherPlay
from jaxmarl_port.acting.actor import Actor, Transition, follows_partners, hears_for
from jaxmarl_port.acting.exploitability import with_exploitability
from jaxmarl_port.acting.keys import SeedKeys, learning_key, playing_key
from jaxmarl_port.acting.league import League, LeagueState
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.outcomes import judge
from jaxmarl_port.acting.policy import DevicePolicy
from jaxmarl_port.acting.pools import seats_in_evaluation, seats_in_training
from jaxmarl_port.acting.rollout import RolloutCarry, Rollouts, part_step_metrics
from jaxmarl_port.acting.seats import OWN, Cast, Seats, SidesApart, cast_of
from jaxmarl_port.core.learner import Evaluation, Metrics, Split, join_state, part_state
from jaxmarl_port.tasks.step_metrics import mean_step_metrics
from jaxmarl_port.xla.eager import shapes_of


class Games(NamedTuple):
    rollout: RolloutCarry | None  # [B, ...], or None on the host
    algorithm: Any  # [B, ...] the field `games` of its state, or None


class RunState(NamedTuple):
    """The algorithm's state is taken apart, as the runner needs."""

    params: Any
    algorithm: Any  # the rest of it
    games: Games
    buffers: dict[str, Any]  # [B, ...] its `divided` fields
    key: Array
    update: Array  # [] updates done
    lagged_params: Any  # under `overlap`, those of one update before, which play; or else None
    league: LeagueState | None = None

    divided = ("buffers",)  # type: ignore[misc]

    @property
    def algorithm_state(self) -> Any:
        rest = self.algorithm._replace(params=self.params)
        return join_state(rest, self.games.algorithm, self.buffers)

    def with_algorithm_state(self, algorithm_state: Any) -> "RunState":
        rest, games, buffers = part_state(algorithm_state)
        return self._replace(
            params=rest.params,
            algorithm=rest._replace(params=None),
            games=self.games._replace(algorithm=games),
            buffers=buffers,
        )


class AlgorithmLearner:
    """All that is the same wherever the environments run."""

    def __init__(self, config: ActingOptions, split: Split) -> None:
        self.config, self.split, self.task = config, split, config.task
        self.algorithm = config.make_algorithm(config.spec, split)
        self.overlaps = config.schedule == "overlap"

    @cached_property
    def league(self) -> League | None:
        """None if the policy plays every seat. Its players are read at the first use."""
        seats = seats_in_training(self.config, self.algorithm.actor)
        return League(self.config, seats, self.split) if seats else None

    @cached_property
    def rollouts(self) -> Rollouts:
        actor = self.league.seats if self.league else self.algorithm.actor
        return Rollouts(actor, self.config.rollout, self.config.reads_global_state)

    @cached_property
    def scored_actor(self) -> Actor:
        """With the other players of an evaluation. It takes the weights as `cast_of` gives them."""
        return seats_in_evaluation(self.config, self.algorithm.actor) or self.algorithm.actor

    @property
    def lone_actor(self) -> Actor:
        """Of a policy that plays every agent."""
        actor, spec = self.algorithm.actor, self.config.spec
        if not (follows_partners(actor) and spec.has_rivals):
            return actor
        return SidesApart(Seats(actor, spec.action_space, spec.sides, [[OWN] * spec.n_agents]))

    def replayed_actor(self) -> Actor:
        """Self-play is the better sight, but in a game of turns it may be one game every time."""
        is_alone = not (self.config.pools or self.task.spec.takes_turns)
        return self.lone_actor if is_alone else self.scored_actor

    def init(self, key: Array) -> RunState:
        keys = SeedKeys.of(key)
        first = self.algorithm.init(keys.weights)
        lagged = first.params if self.overlaps else None
        fields: Any = None, None, Games(None, None), {}, keys.updates, jnp.int32(0), lagged
        league = self.league and self.league.init(first.params)
        return RunState(*fields, league).with_algorithm_state(first)  # type: ignore[call-arg]

    def behaviour_params(self, state: RunState) -> Any:
        """The weights that play the state's next rollout."""
        if self.overlaps:
            league = state.league and state.league._replace(chances=state.league.lagged_chances)
            state = state._replace(params=state.lagged_params, league=league)
        return self.latest_params(state)

    def latest_params(self, state: RunState) -> Any:
        league = state.league
        return Cast(state.params, league.past, league.chances) if league else state.params

    def learn(self, state: RunState, batch: Transition) -> tuple[RunState, Metrics]:
        before, key = state.algorithm_state, learning_key(state.key, state.update)
        batch, reported = part_step_metrics(batch)
        if self.config.team_reward or self.config.needs_team_reward:
            batch = batch._replace(reward=self._shared(batch.reward))
        played, batch = batch, self.league.seats.for_learning(batch) if self.league else batch
        if self.overlaps:
            after, metrics = self.algorithm.learn_lagged(before, state.lagged_params, batch, key)
            state = state._replace(lagged_params=state.params)
        else:
            after, metrics = self.algorithm.learn(before, batch, key)
        if self.league and state.league:
            league = self.league.update(state.league, played, after.params, state.update + 1)
            state = state._replace(league=league)
        total, episodes = self.split.sum(
            (batch.episode_return.sum(where=batch.done), batch.done.sum())
        )
        metrics = {"train_return": total / episodes} | metrics  # NaN if no episode has ended
        metrics |= mean_step_metrics(reported, self.split)
        return state.with_algorithm_state(after)._replace(update=state.update + 1), metrics

    def _shared(self, reward: Array) -> Array:
        """[T, B, A]: each agent gets its side's sum, or else its side's mean."""
        pool, sides = jnp.sum if self.config.team_reward else jnp.mean, self.config.spec.sides
        by_side = [pool(reward, axis=-1, where=np.equal(sides, x)) for x in range(max(sides) + 1)]
        return jnp.stack(by_side, axis=-1)[..., np.array(sides)]

    @cached_property
    def state_shapes(self) -> RunState:
        """Of a whole seed, without its environments."""
        whole = AlgorithmLearner(self.config, Split())
        return shapes_of(lambda: whole.init(jax.random.key(0)))

    def rollout_shapes(self, n_games: int | None = None) -> Transition:
        params = self.behaviour_params(self.state_shapes)
        return self.rollouts.shapes(params, self.task.spec.step, n_games or self.config.n_envs)


class DeviceLearner(AlgorithmLearner):
    @cached_property
    def batch(self) -> VmapBatch:
        env: Any = self.task.env
        return VmapBatch(OtherPlay(env) if self.config.other_play else env)

    def init(self, key: Array) -> RunState:
        state, keys = super().init(key), self.split.keys(SeedKeys.of(key).games, self.config.n_envs)
        first = self.rollouts.start(self.batch, keys)
        return state._replace(games=state.games._replace(rollout=first))

    def update(self, state: RunState) -> tuple[RunState, Metrics]:
        return self.learn(*self.collect(state))

    def collect(self, state: RunState) -> tuple[RunState, Transition]:
        assert state.games.rollout is not None
        keys = self.split.keys(playing_key(state.key, state.update), self.config.n_envs)
        params = self.behaviour_params(state)
        shaping = partial(self.shaping, state.update) if self.task.spec.has_shaping else None
        hears = hears_for(self.rollouts.actor, self.batch.env)
        report = OptionalMembers.of(self.batch.env).step_metrics
        report = report if callable(report) else None  # an older game may mean something else
        carry, batch = self.rollouts.collect(
            self.batch, params, state.games.rollout, keys, shaping, hears, report
        )
        return state._replace(games=state.games._replace(rollout=carry)), batch

    def shaping(self, update: Array, state: Any) -> Array:
        """[A]. A team that is paid its mean reward still gets the whole of each agent's."""
        config, env = self.config, self.batch.env
        updates = config.horizon * (0.5 if config.shaping is None else config.shaping)
        weight = jnp.where(update < updates, 1 - update / jnp.maximum(updates, 1), 0)
        if config.needs_team_reward and not config.team_reward:
            weight *= np.bincount(config.spec.sides)[list(config.spec.sides)]
        return weight * env.last_shaping(state)  # type: ignore[attr-defined]

    def evaluate(self, params: Any, key: Array, episodes: Array) -> Metrics:
        env: Any = self.task.eval_env
        actor, cast = self.scored_actor, cast_of(self.scored_actor, params)
        return judge(actor, DevicePolicy(env, cast, actor, self.config.greedy).play(key, episodes))

    def staged_evaluation(self) -> Evaluation:
        return with_exploitability(Evaluation(self.evaluate), self.algorithm.actor, self.task.env)

    def policy(self, params: Any) -> DevicePolicy:
        env: Any = self.task.eval_env
        return DevicePolicy(env, params, self.lone_actor, self.config.greedy, self.replayed_actor)
