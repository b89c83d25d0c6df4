"""The protocol of actors with a `voice`, such as CommNet's, whose messages are real vectors."""

from functools import partial
from string import ascii_uppercase
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import Env, Observation
from jaxmarl_port.acting.actor import hears_for
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.learners.protocol.tables import (
    Protocol,
    Turns,
    join_batches,
    number_values,
    play_in_batches,
    require_agent,
    summarise,
    topics_of,
)
from jaxmarl_port.networks.channels import Sent

_BATCH = 1024  # episodes. The first batch gives the groups and the topographic similarity
_SAME = 1e-4  # of a message's length: closer ones differ only by rounding
_SILENT = -1  # the group of a vector of zeros


class Speakers(NamedTuple):
    """A trained team that plays every seat."""

    game: Env
    actor: Any
    params: Any
    is_greedy: bool
    has_memory: bool  # then a step's first message is the state that the step before left
    has_gates: bool


class _Steps(NamedTuple):
    """Each leaf is [T, B, ...]. From `said` on they are one agent's."""

    state: Any
    obs: Observation
    reward: Array  # the mean over agents
    said: list[Array]  # in order
    action: Array
    is_heard: Array
    is_alive: Array


def read_vectors(team: Speakers, n_episodes: int, agent: int) -> Protocol:
    """`agent` counts from 1."""
    require_agent(team.game, agent)

    @jax.jit
    def play(params: Any, keys: Array) -> tuple[_Steps, Array]:
        of_team = partial(_play, team._replace(params=params), agent - 1, keys)
        return of_team(muted=False), of_team(muted=True).reward

    batches: list[tuple[Turns, Array, np.ndarray]] = []
    gates = []
    for played, muted in play_in_batches(partial(play, team.params), n_episodes, _BATCH):
        speaks, vectors = _by_sending_step(played, team.has_memory)
        if not batches:
            sample = vectors
            centres = [find_groups(own[heard]) for own, heard in zip(vectors, speaks, strict=True)]
        sent = np.stack(list(map(nearest_group, vectors, centres)))[..., None]
        topics = topics_of(team.game, played.state, played.obs, agent - 1)
        returns = np.sum([played.reward, muted], axis=1)
        batches.append((Turns(speaks, sent, topics), played.action, returns))
        gates.append(_gates(played, team.has_memory))

    turns, actions, returns = join_batches(batches)
    did = {"action": number_values(actions, turns.speaks)}
    protocol = summarise(turns._replace(vectors=sample), returns, agent, _spell, did)
    gates_open = float(np.concatenate(gates).mean()) if team.has_gates else None
    return protocol._replace(is_clustered=True, gates_open=gates_open)


def find_groups(vectors: np.ndarray) -> np.ndarray:
    """A centre, [G, F], for each distinct one of `vectors`, [N, F], or k-means' if there are more
    than letters. They are in order along their main axis, so that near letters tend to be alike.
    """
    from scipy.cluster.vq import kmeans  # slow to import

    vectors = vectors[vectors.any(axis=-1)].astype(float)
    if not len(vectors):
        return np.zeros((1, vectors.shape[-1]))
    rounding = _SAME * np.linalg.norm(vectors, axis=-1).max()
    starts: list[np.ndarray] = []
    distances = np.full(len(vectors), np.inf)
    while len(starts) < len(ascii_uppercase) and distances.max() > rounding:
        starts.append(vectors[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(vectors - starts[-1], axis=-1))
    centres = np.stack(starts)
    if distances.max() > rounding:
        centres = kmeans(vectors, centres)[0]
    axis = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][0]
    return centres[np.argsort(centres @ axis)]


def nearest_group(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[N], for `vectors`, [N, F]."""
    from scipy.spatial.distance import cdist

    return np.where(vectors.any(axis=-1), cdist(vectors, centres).argmin(axis=-1), _SILENT)


def _spell(group: np.ndarray) -> str:
    return "silent" if group[0] == _SILENT else ascii_uppercase[group[0]]


def _gates(played: _Steps, has_memory: bool) -> np.ndarray:
    """Whether the agent sent anything, on each turn on which it had something to send, [N]."""
    could, did = np.asarray(played.is_alive), np.asarray(played.said[-1]).any(axis=-1)
    if has_memory and len(played.said) == 1:  # which is blank on an agent's first step
        return did[1:][could[1:] & could[:-1]]
    return did[could]


def _by_sending_step(played: _Steps, has_memory: bool) -> tuple[np.ndarray, np.ndarray]:
    """Whether the agent speaks, [T, B], and all that it says, [T, B, F].

    A memory's message counts for the step that made it, as DIAL's does.
    """
    speaks = np.stack([played.is_heard] * len(played.said))
    said = [np.where(played.is_heard[..., None], message, 0) for message in played.said]
    if has_memory:
        said[0] = np.pad(said[0][1:], [(0, 1), (0, 0), (0, 0)])
        speaks[0] = np.pad(speaks[0, 1:], [(0, 1), (0, 0)]) & played.is_alive
    return speaks.any(axis=0), np.dstack(said)


def _play(team: Speakers, agent: int, keys: Array, muted: bool) -> _Steps:
    """An episode for each of `keys`, [B]. If the channel is `muted`, no agent hears another."""
    game, actor = team.game, team.actor
    others = jnp.tile(~jnp.eye(game.n_agents, dtype=bool), (len(keys), 1, 1))
    of_game = hears_for(actor, game)

    def one_step(carry: Any, keys: Array) -> tuple[Any, _Steps]:
        state, step, memory = carry
        hears = jax.vmap(of_game)(state) if of_game else others
        seen = observe(step)._replace(hears=jnp.zeros_like(hears) if muted else hears)
        said: list[Array] = []
        for _ in range(actor.voice.n_messages):
            # Each call gives the message after those heard, which here come from no other seat.
            so_far = seen._replace(heard=tuple(Sent(jnp.zeros_like(step.alive), x) for x in said))
            said.append(actor.say(team.params, memory, so_far, keys[0], greedy=team.is_greedy))
        memory, action, _ = actor.act(team.params, memory, seen, keys[0], greedy=team.is_greedy)
        next_state, outcome = jax.vmap(game.step)(state, action, keys[1])
        is_alive = step.alive[:, agent] & ~step.done
        is_heard = is_alive & ((hears & others)[..., agent] & step.alive).any(axis=-1)
        own = [jnp.float32(x[:, agent]).reshape(len(x), -1) for x in said]
        reward = outcome.reward.mean(axis=-1)
        record = _Steps(state, step.obs, reward, own, action[:, agent], is_heard, is_alive)
        return (next_state, outcome, memory), record

    by_step = jax.vmap(partial(jax.random.split, num=(game.max_steps + 1, 2)), out_axes=2)(keys)
    start = *jax.vmap(game.reset)(by_step[0, 0]), actor.initial_carry(len(keys))
    return jax.lax.scan(one_step, start, by_step[1:])[1]
