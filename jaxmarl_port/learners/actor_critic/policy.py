"""A trained team's actors."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_port.core.files import output_format, write_output
from jaxmarl_port.learners.actor_critic.team import Params, Team, add_axis, drop_axis
from jaxmarl_port.networks.distributions import to_game
from jaxmarl_port.networks.recurrence import Hidden

_FRAME_MILLISECONDS = 100


@dataclass(frozen=True, eq=False)
class ActorPolicy:
    """`start` and `act` are pure, so they work under jit, vmap and scan."""

    env: Env  # the game that it was trained on
    params: Params
    _team: Team
    _is_greedy: bool  # in evaluations and replays

    def start(self) -> Hidden:
        """The memory before an episode's first step."""
        return drop_axis(self._team.blank_memory(1).actor)

    def act(self, memory: Hidden, step: TimeStep, key: Array | None = None) -> tuple[Hidden, Array]:
        """The next memory and the actions, [A, ...]: the likeliest, or sampled with a `key`."""
        memory, policy = drop_axis(self._team.act(self.params, *add_axis((memory, step))))
        action = policy.mode() if key is None else policy.sample(key)
        return memory, to_game(self.env.action_space, action)

    def replay(self, key: Array, path: Path) -> None:
        """Writes one episode as a GIF."""
        from PIL import Image

        output_format(Path(path), ("gif",))
        render = getattr(self.env, "render", None)
        if render is None:
            raise InputError(
                "This game draws no frames. To replay it, give it a method render(state) that "
                "returns a uint8 RGB array."
            )
        advance = jax.jit(lambda episode: _advance(self, episode))
        episode = _begin(self, key)
        frames = [render(episode.state)]
        while _goes_on(self, episode):
            episode = advance(episode)
            frames.append(render(episode.state))
        first, *rest = (Image.fromarray(np.asarray(frame)) for frame in frames)
        gif = io.BytesIO()
        first.save(
            gif, "GIF", save_all=True, append_images=rest, duration=_FRAME_MILLISECONDS, loop=0
        )
        write_output(Path(path), gif.getvalue())


class Episode(NamedTuple):
    key: Array
    state: Any
    step: TimeStep
    memory: Hidden
    earned: Array  # [] as the mean over agents
    length: Array  # []


def play(policy: ActorPolicy, key: Array) -> Episode:
    """One episode, played to its end."""
    return jax.lax.while_loop(
        lambda episode: _goes_on(policy, episode),
        lambda episode: _advance(policy, episode),
        _begin(policy, key),
    )


def _begin(policy: ActorPolicy, key: Array) -> Episode:
    reset_key, key = jax.random.split(key)
    return Episode(key, *policy.env.reset(reset_key), policy.start(), jnp.float32(0), jnp.int32(0))


def _goes_on(policy: ActorPolicy, episode: Episode) -> Array:
    return ~episode.step.done & (episode.length < policy.env.max_steps)


def _advance(policy: ActorPolicy, episode: Episode) -> Episode:
    key, action_key, game_key = jax.random.split(episode.key, 3)
    memory, action = policy.act(
        episode.memory, episode.step, None if policy._is_greedy else action_key
    )
    state, step = policy.env.step(episode.state, action, game_key)
    return Episode(
        key, state, step, memory, episode.earned + step.reward.mean(), episode.length + 1
    )
