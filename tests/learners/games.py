"""Tiny games with known answers, and a way to train on them."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from jaxmarl_envs import TimeStep, freeze_finished, register
from jaxmarl_port import MappoConfig, Split, episode_keys
from jaxmarl_port.acting.keys import begin_episode

_NUMBERS = itertools.count()
OBSERVATIONS = {
    "vector": Box(0, 1, (3,)),
    "categories": MultiDiscrete([3, 2]),
    "image": Box(0, 255, (4, 5, 1), "uint8"),
    "entities": Box(0, 1, (4, 3)),
    "mixed": Dict(picture=Box(0, 255, (4, 5, 1), "uint8"), word=Discrete(2), dial=Box(0, 1, (1,))),
}
ACTIONS = {
    "discrete": Discrete(3),
    "multi_discrete": MultiDiscrete([2, 3]),
    "multi_binary": MultiBinary(3),
    "box": Box(2.0, 6.0, (2,)),
}


class QuizState(NamedTuple):
    time: jax.Array
    cue: jax.Array  # [2] each agent's bit
    noise: jax.Array  # [2] a bit that only says where or how the cue is shown
    prize: jax.Array  # [] 0 or 1, which only the global state shows


@dataclass(frozen=True)
class Quiz:
    """Each agent is shown a bit, and earns 1 for giving it back after `delay` steps.

    Both also get the prize, whatever they do. An illegal action costs 100.
    """

    observation: str = "vector"
    action: str = "discrete"
    delay: int = 0
    contrary: bool = False  # the second agent must give the other bit, and cannot see who it is
    n_agents = 2
    sides = (0, 0)

    @property
    def max_steps(self):
        return self.delay + 1

    @property
    def observation_space(self):
        return OBSERVATIONS[self.observation]

    @property
    def action_space(self):
        return ACTIONS[self.action]

    def reset(self, key):
        bits = jax.random.bits(key) >> jnp.arange(5, dtype=jnp.uint32) & 1
        bits = bits.astype(jnp.int32)
        state = QuizState(jnp.int32(0), bits[:2], bits[2:4], bits[4])
        return state, self._show(state, jnp.zeros(2))

    def step(self, state, action, key):
        answer = state.cue ^ jnp.array([0, self.contrary])
        score, is_illegal = self._mark(action, answer)
        reward = (state.time == self.delay) * (score + state.prize) - 100.0 * is_illegal
        moved = state._replace(time=state.time + 1)
        state, reward = freeze_finished(state.time > self.delay, state, moved, reward)
        return state, self._show(state, reward.astype(jnp.float32))

    def _mark(self, action, answer):
        if self.action == "discrete":
            return action == 2 * answer, action == 1
        if self.action == "box":
            miss = action[:, 0] - (3 + 2 * answer)
            return 1 - miss**2 / 2, ((action < 2) | (action > 6)).any(-1)
        right = (action[:, 0] == answer) & (action[:, 1] == 1 - answer)
        return right, action[:, 1] == 2 if self.action == "multi_discrete" else action[:, 2] == 1

    def _show(self, state, reward):
        mask = {
            "discrete": [1, 0, 1],
            "multi_discrete": [1, 1, 1, 1, 0],
            "multi_binary": [1, 1, 0],
            "box": [1, 0],
        }[self.action]
        shown = jnp.where(state.time == 0, state.cue, 2)
        return TimeStep(
            obs=jax.vmap(self._observe)(shown, state.noise),
            global_state=jax.nn.one_hot(state.prize, 2),
            action_mask=jnp.array([mask] * 2, bool),
            alive=jnp.ones(2, bool),
            reward=reward,
            terminated=state.time > self.delay,
            truncated=jnp.bool_(False),
        )

    def _observe(self, cue, noise):
        picture = jnp.zeros((4, 5, 1), jnp.uint8).at[2 * cue, 1 + noise].set(255, mode="drop")
        if self.observation == "vector":
            return jax.nn.one_hot(cue, 3)
        if self.observation == "categories":
            return jnp.stack([cue, noise])
        if self.observation == "image":
            return picture
        if self.observation == "entities":  # another entity holds the cue, and one is absent
            rows = jnp.zeros((4, 3)).at[0, 2].set(1)
            return rows.at[1 + noise, cue].set(1).at[3].set(0.5)
        # No part alone says anything about the cue.
        picture = jnp.zeros((4, 5, 1), jnp.uint8).at[2 * (cue ^ noise)].set(255, mode="drop")
        return {"picture": picture, "word": noise, "dial": jnp.ones(1)}


class WalkState(NamedTuple):
    time: jax.Array
    tag: jax.Array  # [] a random number that names the episode
    length: jax.Array


@dataclass(frozen=True)
class Walk:
    """Pays 1 a step for 2 to 5 steps. An agent sees the episode's tag, its own number and the time.

    The last agent is dead on every other step, and its last action is never legal.
    """

    ending: str = "either"  # truncated, terminated, or either by the tag
    shows_time: bool = True
    n_agents = 3
    sides = (0, 0, 0)
    max_steps = 5
    observation_space = Box(0, 5, (3,))
    action_space = Discrete(4)

    def reset(self, key):
        tag = jax.random.uniform(key)
        state = WalkState(jnp.int32(0), tag, 2 + (tag * 1000).astype(jnp.int32) % 4)
        return state, self._show(state, jnp.zeros(3))

    def step(self, state, action, key):
        moved = state._replace(time=state.time + 1)
        state, reward = freeze_finished(state.time >= state.length, state, moved, jnp.ones(3))
        return state, self._show(state, reward)

    def _show(self, state, reward):
        is_over = state.time >= state.length
        is_cut = state.tag < {"truncated": 2, "terminated": -1, "either": 0.5}[self.ending]
        time = jnp.float32(state.time * self.shows_time)
        return TimeStep(
            obs=jnp.stack(jnp.broadcast_arrays(state.tag, jnp.arange(3.0), time), axis=-1),
            global_state=jnp.stack([state.tag, time]),
            action_mask=jnp.ones((3, 4), bool).at[2, 3].set(False),
            alive=jnp.ones(3, bool).at[2].set(state.time % 2 == 0),
            reward=reward,
            terminated=is_over & ~is_cut,
            truncated=is_over & is_cut,
        )


def config_on(game, config=MappoConfig, **options):
    name = f"test-game-{next(_NUMBERS)}"
    register(name, lambda: game)
    return config(env=name, **options)


def make_learner(game, config=MappoConfig, **options):
    return config_on(game, config, **options).make_learner(Split())


def train(learner):
    """The state after the budget, and the last update's metrics."""
    state, update = jax.jit(learner.init)(jax.random.key(0)), jax.jit(learner.update)
    for _ in range(learner.config.total_updates):
        state, metrics = update(state)
    return state, metrics


def quiz_score(learner, params):
    """The mean return of an evaluation, without the prizes. The best is 1."""
    key, episodes, game = jax.random.key(1), jnp.arange(128), learner.task.env
    returns = jax.jit(learner.evaluate)(params, key, episodes)["eval_return"]
    first = jax.vmap(lambda x: game.reset(begin_episode(x)[0])[0])(episode_keys(key, episodes))
    return float(jnp.mean(returns - first.prize))
