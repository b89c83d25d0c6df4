"""A trained team, for evaluations, replays and a user's own loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.host.game import HostGame
from jaxmarl_port.acting.actor import Actor, Observation, hears_for, obeys_hears, probabilities_of
from jaxmarl_port.acting.keys import begin_episode, continue_episode
from jaxmarl_port.acting.outcomes import Outcomes, first_carry
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.acting.seats import Seats, cast_of
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.files.disk import output_format
from jaxmarl_port.files.gif import GifRecorder
from jaxmarl_port.xla.eager import is_eager, while_each
from jaxmarl_port.xla.trees import add_axis, drop_axis


@dataclass(frozen=True, eq=False)
class ActorPolicy:
    """`start`, `act` and `probabilities` are pure, so they work under jit, vmap and scan."""

    env: Env | HostGame  # the one that it was trained on
    params: Any
    _actor: Actor
    _is_greedy: bool  # in evaluations and replays
    _replayed_actor: Callable[[], Actor] | None = None  # which may read other runs

    def start(self) -> Any:
        """The memory before an episode's first step."""
        return drop_axis(self._actor.initial_carry(1))

    def act(
        self, memory: Any, step: TimeStep, key: Array | None = None, *, hears: Array | None = None
    ) -> tuple[Any, Array]:
        """The next memory and the actions, [A, ...]: the best, or sampled with a `key`.

        `hears` is `env.hears(state)`, which a team needs if it talks as that allows.
        """
        if key is None:
            return self._act(memory, step, jax.random.key(0), hears, greedy=True)
        return self._act(memory, step, key, hears, greedy=False)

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
        """Frozen players draw with the key, even beside a greedy policy."""
        return self._act(memory, step, key, hears, greedy=self._is_greedy)

    def _act(
        self, memory: Any, step: TimeStep, key: Array, hears: Array | None, greedy: bool
    ) -> tuple[Any, Array]:
        batch = add_axis((memory, self._observe(step, hears), key))
        return drop_axis(self._actor.act(self.params, *batch, greedy=greedy)[:2])

    def _as_replayed(self) -> Self:
        actor = self._replayed_actor() if self._replayed_actor else self._actor
        return replace(self, params=cast_of(actor, self.params), _actor=actor)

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

    def play(self, key: Array, episodes: Array) -> Outcomes:
        """An evaluation's `episodes`, [E], each to its end."""

        def play_one(key: Array, memory: Any) -> Episode:
            return jax.lax.while_loop(self._goes_on, self._advance, self._begin(key, memory))

        firsts = episode_keys(key, episodes), first_carry(self._actor, episodes)
        if is_eager():
            ended = while_each(self._goes_on, self._advance, jax.vmap(self._begin)(*firsts))
        else:
            ended = jax.vmap(play_one)(*firsts)
        game = OptionalMembers.of(self.env)
        own = jax.vmap(game.scores)(ended.state) if game.score_names and game.scores else {}
        scores = {"eval_return": ended.episode_return, "episode_length": ended.length, **own}
        winner = None
        # It names one of the game's own sides, which a run may have overridden.
        sides = self._actor.sides if isinstance(self._actor, Seats) else ()
        if game.winner and game.sides is not None and np.array_equal(game.sides, sides):
            winner = jax.vmap(game.winner)(ended.state)
        return Outcomes(episodes, scores, ended.agent_returns, winner)

    def replay(self, key: Array, path: Path) -> None:
        """Writes one episode as a GIF."""
        output_format(Path(path), ("gif",))
        optional = OptionalMembers.of(self.env)
        if optional.render is None:
            raise InputError(
                "This game draws no frames. To replay it, give it a method render(state) that "
                "returns a uint8 RGB array."
            )
        seated = self._as_replayed()
        # With the weights as arguments, the cache of programs serves every replay of a run.
        advance = jax.jit(lambda params, episode: replace(seated, params=params)._advance(episode))
        params, episode = jax.device_put(seated.params), self._begin(key, seated.start())
        recorder = GifRecorder(optional.frame_seconds)
        recorder.add(optional.render(episode.state))
        while self._goes_on(episode):
            episode = advance(params, episode)
            recorder.add(optional.render(episode.state))
        recorder.write_gif(Path(path))

    def _begin(self, key: Array, memory: Any) -> Episode:
        reset_key, key = begin_episode(key)
        returns = jnp.float32(0), jnp.zeros(self.env.n_agents)
        return Episode(key, *self.env.reset(reset_key), memory, *returns, jnp.int32(0))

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
