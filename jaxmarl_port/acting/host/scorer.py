"""Evaluation on a pool. Each game has a fixed share of the episodes, so none favours short ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import Pool
from jaxmarl_envs.host.bridge import first_seeds
from jaxmarl_port.acting.actor import Actor, Observation
from jaxmarl_port.acting.keys import begin_episode, continue_episode
from jaxmarl_port.acting.outcomes import Outcomes, first_carry, judge
from jaxmarl_port.acting.rollout import observe, reset_carry
from jaxmarl_port.acting.seats import cast_of
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.tasks.agents import part_agents
from jaxmarl_port.xla.trees import take


class PoolScorer:
    def __init__(self, actor: Actor, pool: Pool, is_greedy: bool, device: Any) -> None:
        self._actor, self._pool, self._device = actor, pool, device
        self._act = jax.jit(partial(_act, actor, is_greedy))
        self._of_team = sorted(["eval_return", "episode_length", *pool.game.score_names])
        team, agents = part_agents(judge(actor, self._blank_outcomes(range(0), 0)))
        self.names = [*sorted(team), *agents]

    def evaluate(self, params: Any, key: Array, episodes: range) -> dict[str, Any]:
        """Of a policy's own weights."""
        return judge(self._actor, self.play(cast_of(self._actor, params), key, episodes))

    def play(
        self,
        params: Any,
        key: Array,
        episodes: range,
        before_step: Callable[[], None] = lambda: None,
    ) -> Outcomes:
        pool, n_games, n_episodes = self._pool, self._pool.n_games, len(episodes)
        params, key = jax.device_put((params, key), self._device)
        # A game that has played its share restarts once more, and then stands still.
        seeds, keys = jax.device_get(_begin_episodes(key, episodes.start, n_episodes + 2 * n_games))
        outcomes = self._blank_outcomes(episodes, len(seeds))
        numbers, results, agent_returns, _ = outcomes
        episode = np.arange(n_games)  # which each game is playing
        pool.reset(seeds[episode])
        outcome, upcoming = pool.latest
        carried = self._actor.initial_carry(n_games), keys[episode]
        is_new = np.ones(n_games, bool)

        while (active := episode < n_episodes).any():
            before_step()
            firsts = numbers[episode], keys[episode]
            carried, action = self._act(params, carried, observe(upcoming), is_new, *firsts)
            pool.advance(action, seeds[episode + n_games], active)
            results["eval_return"][episode] += outcome.reward.mean(axis=-1)
            agent_returns[episode] += outcome.reward
            results["episode_length"][episode] += 1
            is_new = np.asarray(outcome.done) & active
            for name, score in pool.scores.items() if is_new.any() else ():
                results[name][episode[is_new]] = score[is_new]
            episode = episode + n_games * is_new
        return take(outcomes, slice(n_episodes))

    def _blank_outcomes(self, episodes: range, count: int) -> Any:
        scores: Any = {name: np.zeros(count, np.float32) for name in self._of_team}
        returns: Any = np.zeros((count, self._pool.game.n_agents), np.float32)
        return Outcomes(episodes.start + np.arange(count, dtype=np.int32), scores, returns)  # type: ignore[arg-type]

    def close(self) -> None:
        self._pool.close()


@partial(jax.jit, static_argnums=2)
def _begin_episodes(key: Array, first: Array, count: int) -> tuple[Array, Array]:
    """Each episode's seed, and the data of its key, as an evaluation on the device has them."""
    reset_keys, keys = jax.vmap(begin_episode)(episode_keys(key, first + jnp.arange(count)))
    return first_seeds(reset_keys), jax.random.key_data(keys)


def _act(
    actor: Actor,
    is_greedy: bool,
    params: Any,
    carried: tuple[Any, Array],
    seen: Observation,
    is_new: Array,
    episodes: Array,
    first_keys: Array,
) -> tuple[tuple[Any, Array], Array]:
    """The memory and keys to carry, and the actions. Games that are new, [B], start both afresh."""
    carry, keys = reset_carry(carried, (first_carry(actor, episodes), first_keys), is_new)
    keys, action_keys, _ = jax.vmap(continue_episode)(jax.random.wrap_key_data(keys))
    carry, action, _ = actor.act(params, carry, seen, action_keys, greedy=is_greedy)
    return (carry, jax.random.key_data(keys)), action
