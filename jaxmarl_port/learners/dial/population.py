"""Several teams train side by side, and now and then a copy of the best replaces the worst.

This is the selection of population-based training (Jaderberg et al. 2017), with fixed settings.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Metrics, Split
from jaxmarl_port.learners.dial.learner import DialLearner, DialParams, DialState
from jaxmarl_port.learners.dial.options import TRIAL_EPISODES, DialOptions
from jaxmarl_port.learners.dial.rollout import GREEDY, episode_return, play
from jaxmarl_port.xla.platforms import by_platform
from jaxmarl_port.xla.trees import take


class PopulationState(NamedTuple):
    params: DialParams  # the leading team's, which is the one that is tested and stored as a policy
    rest_of_leader: DialState  # without its `params`
    rivals: DialState  # each leaf [population - 1, ...]
    fitness: Array  # [population] trial returns, summed since the last selection
    key: Array  # deals the trials, which are the same for every team


def select(teams: DialState, fitness: Array) -> DialState:
    """`teams`, each leaf [population, ...], best first, with the best in the worst's place too."""
    ranking = jnp.argsort(fitness, descending=True)
    survivors = ranking.at[-1].set(ranking[0])
    # Keys stay in their places, so that a copy plays other episodes and parts from its original.
    return take(teams, survivors)._replace(key=teams.key)


class PopulationLearner:
    def __init__(self, config: DialOptions, split: Split) -> None:
        self.config = config
        self.member = member = DialLearner(config, split)
        self.evaluate, self.policy = member.evaluate, member.policy
        self.staged_evaluation = member.staged_evaluation

    def init(self, key: Array) -> PopulationState:
        size = self.config.population
        keys = jax.random.split(key, size + 1)
        return _as_state(jax.vmap(self.member.init)(keys[1:]), jnp.zeros(size), keys[0])

    def update(self, state: PopulationState) -> tuple[PopulationState, Metrics]:
        trial_key = jax.random.fold_in(state.key, state.params.update)

        @jax.jit  # traced once for both platforms
        def step(team: DialState) -> tuple[DialState, Metrics, Array]:
            team, metrics = self.member.update(team)
            return team, metrics, self.trial_return(team.params, trial_key)

        teams, metrics, returns = by_platform(
            teams_of(state), cpu=partial(jax.lax.map, step), accelerator=jax.vmap(step)
        )
        fitness = state.fitness + returns
        period = jnp.minimum(self.config.select_every, self.config.horizon)  # a short run has one
        is_due = teams.params.update[0] % period == 0
        selected = select(teams, fitness), jnp.zeros_like(fitness)
        teams, fitness = jax.tree.map(partial(jnp.where, is_due), selected, (teams, fitness))
        return _as_state(teams, fitness, state.key), take(metrics, 0)

    def trial_return(self, params: DialParams, key: Array) -> Array:
        """The mean return, [], in the training game, with greedy actions and whole messages.

        Training returns would favour protocols that end early, before a random action spoils them.
        """
        keys = jax.random.split(key, TRIAL_EPISODES)
        return episode_return(play(self.member.test_team, params.weights, keys, GREEDY)[0]).mean()


def teams_of(state: PopulationState) -> DialState:
    """Each leaf is [population, ...], with the leader first."""
    leader = state.rest_of_leader._replace(params=state.params)
    return jax.tree.map(lambda x, rest: jnp.concatenate([x[None], rest]), leader, state.rivals)


def _as_state(teams: DialState, fitness: Array, key: Array) -> PopulationState:
    leader, rivals = take(teams, 0), take(teams, slice(1, None))
    return PopulationState(leader.params, leader._replace(params=None), rivals, fitness, key)
