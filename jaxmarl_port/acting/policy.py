"""A trained team, for evaluations, replays and a user's own loop."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.host.game import HostGame
from jaxmarl_port.acting.actor import Actor, Observation, hears_for, obeys_hears, probabilities_of
from jaxmarl_port.acting.keys import begin_episode, continue_episode
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.files.disk import output_format
from jaxmarl_port.files.gif import GifRecorder
from jaxmarl_port.tasks.agents import by_agent
from jaxmarl_port.xla.trees import add_axis, drop_axis


@dataclass(frozen=True, eq=False)
class ActorPolicy:
    """`start`, `act` and `probabilities` are pure, so they work under jit, vmap and scan."""

    env: Env | HostGame  # the one that it was trained on
    params: Any
    _actor: Actor
    _is_greedy: bool  # in evaluations and replays

    def start(self) -> Any:
        """The memory before an episode's first step."""
        return drop_axis(self._actor.initial_carry(1))

    def act(
        self, memory: Any, step: TimeStep, key: Array | None = None, *, hears: Array | None = None
    ) -> tuple[Any, Array]:
        """The next memory and the actions, [A, ...]: the best, or sampled with a `key`.

        `hears` is `env.hears(state)`, which a team needs if it talks as that allows.
        """
        seen = self._observe(step, hears)
        batch = add_axis((memory, seen, jax.random.key(0) if key is None else key))
        return drop_axis(self._actor.act(self.params, *batch, greedy=key is None)[:2])

    def probabilities(self, memory: Any, step: TimeStep, *, hears: Array | None = None) -> Array:
        """The chance of each action when `act` has a key, [A, actions]."""
        if not isinstance(self.env.action_space, Discrete):
            raise InputError(
                f"probabilities needs Discrete actions, and this game's are "
                f"{self.env.action_space}. Sample them with act and a key."
            )
        if (of_batch := probabilities_of(self._actor)) is None:
            raise InputError(
                "This policy's actor has no method probabilities. Those of mat and of a gated "
                "ic3net cannot, as an action's chance depends on other draws in the same step. "
                "Sample actions with act and a key, or give an actor of your own that method."
            )
        return of_batch(self.params, *add_axis((memory, self._observe(step, hears))))[1][0]

    def act_as_evaluated(
        self, memory: Any, step: TimeStep, key: Array, hears: Array | None = None
    ) -> tuple[Any, Array]:
        return self.act(memory, step, None if self._is_greedy else key, hears=hears)

    def _observe(self, step: TimeStep, hears: Array | None) -> Observation:
        return observe(step)._replace(hears=hears if obeys_hears(self._actor) else None)


class Episode(NamedTuple):
    key: Array
    state: Any
    step: TimeStep
    memory: Any
    episode_return: Array  # [] as the mean over agents
    agent_returns: Array  # [A]
    length: Array  # []


@dataclass(frozen=True, eq=False)
class DevicePolicy(ActorPolicy):
    env: Env

    def _observe(self, step: TimeStep, hears: Array | None) -> Observation:
        if hears is None and hears_for(self._actor, self.env):
            raise InputError("This game says who hears whom. Also give hears=env.hears(state).")
        return super()._observe(step, hears)

    def play(self, key: Array) -> Episode:
        """One episode, to its end."""
        return jax.lax.while_loop(self._goes_on, self._advance, self._begin(key))

    def score(self, key: Array) -> Metrics:
        ended, optional = self.play(key), OptionalMembers.of(self.env)
        scores = optional.scores(ended.state) if optional.score_names and optional.scores else {}
        team = {"eval_return": ended.episode_return, "episode_length": ended.length, **scores}
        return team | by_agent(ended.agent_returns)

    def replay(self, key: Array, path: Path) -> None:
        """Writes one episode as a GIF."""
        output_format(Path(path), ("gif",))
        optional = OptionalMembers.of(self.env)
        if optional.render is None:
            raise InputError(
                "This game draws no frames. To replay it, give it a method render(state) that "
                "returns a uint8 RGB array."
            )
        advance, episode = jax.jit(self._advance), self._begin(key)
        recorder = GifRecorder(optional.frame_seconds)
        recorder.add(optional.render(episode.state))
        while self._goes_on(episode):
            episode = advance(episode)
            recorder.add(optional.render(episode.state))
        recorder.write_gif(Path(path))

    def _begin(self, key: Array) -> Episode:
        reset_key, key = begin_episode(key)
        returns = jnp.float32(0), jnp.zeros(self.env.n_agents)
        return Episode(key, *self.env.reset(reset_key), self.start(), *returns, jnp.int32(0))

    def _goes_on(self, episode: Episode) -> Array:
        return ~episode.step.done & (episode.length < self.env.max_steps)

    def _advance(self, episode: Episode) -> Episode:
        key, action_key, game_key = continue_episode(episode.key)
        hears = hears_for(self._actor, self.env)
        heard = hears(episode.state) if hears else None
        memory, action = self.act_as_evaluated(episode.memory, episode.step, action_key, heard)
        state, step = self.env.step(episode.state, action, game_key)
        returns = episode.episode_return + step.reward.mean(), episode.agent_returns + step.reward
        return Episode(key, state, step, memory, *returns, episode.length + 1)
