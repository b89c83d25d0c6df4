"""One agent's messages against what it may be speaking of. T counts steps, and B episodes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import Env, Observation, OptionalMembers
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.learners.protocol.measures import mutual_information, topographic_similarity

MOST_ROWS = 32
MOST_MEANINGS = 1000  # for the topographic similarity, which takes every pair

Spelling = Callable[[np.ndarray], str]  # of one message's symbols, [L]
Topic = tuple[list[str], np.ndarray]  # its values, and each turn's number among them, [T, B]


class Table(NamedTuple):
    topic: str
    values: list[str]  # of the topic, V of them
    steps: list[int]  # on which it spoke, S of them, from 1
    messages: list[str]  # that it sent, M of them
    counts: np.ndarray  # [V, S, M]
    information: list[float]  # [S] mutual, in bits
    # Between the topic and an episode's messages together, if it is the same on all their steps.
    total_information: float | None
    symbol_information: list[list[float]]  # [L, S] of each symbol alone, if there are several


class Protocol(NamedTuple):
    episodes: int
    agent: int  # from 1
    eval_return: float
    muted_return: float  # in the same episodes, with nothing heard
    tables: list[Table]
    left_out: list[str]  # topics with more than MOST_ROWS values
    topographic_similarity: float | None
    meanings: int  # over whose pairs that is
    logit_counts: np.ndarray | None = None  # DIAL: of all agents' sent bits, between LOGIT_EDGES
    is_clustered: bool = False  # whether the tables' messages are groups of real vectors
    gates_open: float | None = None  # IC3Net: the share of its steps on which the agent sends


class Turns(NamedTuple):
    """One agent's."""

    speaks: np.ndarray  # [T, B] bool: its message reaches someone in time
    sent: np.ndarray  # [T, B, L] integers
    topics: dict[str, np.ndarray]  # each [T, B, ...]
    vectors: np.ndarray | None = None  # [T, B or fewer, F] if `sent` only names their groups


def require_agent(game: Env, agent: int) -> None:
    if not 1 <= agent <= game.n_agents:
        raise InputError(f"--agent must be at most {game.n_agents}, and at least 1, not {agent}.")


def play_in_batches(play: Callable[[Array], Any], n_episodes: int, size: int) -> Iterator[Any]:
    """`play` takes keys, [B], and gives arrays [T, B, ...]."""
    size = min(n_episodes, size)
    for first in range(0, n_episodes, size):
        # The last batch is played whole, so that one program serves all.
        played = play(episode_keys(jax.random.key(0), first + jnp.arange(size)))
        yield jax.tree.map(lambda x, kept=n_episodes - first: np.asarray(x)[:, :kept], played)


def join_batches(batches: list[Any]) -> Any:
    return jax.tree.map(lambda *x: np.concatenate(x, axis=1), *batches)


def topics_of(game: Env, state: Any, obs: Observation, agent: int) -> dict[str, np.ndarray]:
    """From `state` and `obs`, [T, B, ...]: the game's topics, or else what `agent` sees."""
    if topics := OptionalMembers.of(game).topics:
        known = jax.vmap(jax.vmap(topics))(state)
        return {name: np.asarray(values)[:, :, agent] for name, values in known.items()}
    parts = [x[:, :, agent].reshape(*x.shape[:2], -1) for x in jax.tree.leaves(obs)]
    return {"observation": np.concatenate(parts, axis=-1)}


def summarise(
    turns: Turns,
    returns: np.ndarray,
    agent: int,
    spell: Spelling,
    other_topics: dict[str, Topic],
    by_symbol: bool = False,
) -> Protocol:
    """`returns` is [2, B]: with the channel, and without. `agent` counts from 1.

    `other_topics` get tables, but are no part of a message's meaning.
    """
    if not turns.speaks.any():
        raise InputError(
            f"Nobody heard agent {agent} in these episodes. Choose another --agent, or train on "
            "if the team ends them at their first step."
        )
    topics = {name: number_values(values, turns.speaks) for name, values in turns.topics.items()}
    topics |= {name: topic for name, topic in other_topics.items() if name not in topics}
    left_out = [name for name, (values, _) in topics.items() if len(values) > MOST_ROWS]
    meaning = np.dstack([x.reshape(*turns.speaks.shape, -1) for x in turns.topics.values()])
    if len(turns.topics) > 1 and _lasts((together := number_values(meaning, turns.speaks))[1]):
        topics[", ".join(turns.topics)] = together
    tables = [
        _tabulate(name, *topic, turns, spell, by_symbol)
        for name, topic in topics.items()
        if 1 < len(topic[0]) <= MOST_ROWS
    ]
    meanings, messages = _lexicon(meaning, turns)
    similarity = topographic_similarity(meanings, messages), len(meanings)
    talking, muted = returns.mean(axis=1).tolist()
    return Protocol(returns.shape[1], agent, talking, muted, tables, left_out, *similarity)


def distinct(values: np.ndarray, speaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `values`, [T, B, ...], where it `speaks`, and each turn's number or -1."""
    rows = values.reshape(*speaks.shape, -1)[speaks]
    index = np.full(speaks.shape, -1)
    found, index[speaks] = np.unique(rows, axis=0, return_inverse=True)
    return found, index


def number_values(values: np.ndarray, speaks: np.ndarray) -> Topic:
    rows, index = distinct(values, speaks)
    if len(rows) > MOST_ROWS:
        return [""] * len(rows), index
    return [" ".join(f"{number:g}" for number in row) for row in rows], index


def _lasts(index: np.ndarray) -> bool:
    """Whether a topic's numbers, [T, B], are the same on all the turns of an episode."""
    return bool((index == index.max(axis=0))[index >= 0].all())


def _lexicon(meaning: np.ndarray, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
    """The first distinct meanings, [N, F], and what was said when each first came up, [N, M].

    That is all of an episode's messages if its meaning lasts, and otherwise one turn's.
    """
    said, silence = (turns.sent, -1) if turns.vectors is None else (turns.vectors, 0)
    meaning, speaks = meaning[:, : said.shape[1]], turns.speaks[:, : said.shape[1]]
    _, index = distinct(meaning, speaks)
    episode, step = np.nonzero(speaks.T)
    first = np.sort(np.unique(index[step, episode], return_index=True)[1])[:MOST_MEANINGS]
    episode, step = episode[first], step[first]
    meanings, messages = meaning[step, episode], said[step, episode]
    if _lasts(index):
        whole = np.where(speaks[:, episode, None], said[:, episode], silence)
        messages = np.hstack(tuple(whole))
    is_whole = (meanings == np.round(meanings.astype(float))).all()
    return meanings.astype(int if is_whole else float), messages


def _tabulate(
    topic: str, values: list[str], index: np.ndarray, turns: Turns, spell: Spelling, by_symbol: bool
) -> Table:
    messages, sent = distinct(turns.sent, turns.speaks)
    steps, step = distinct(np.indices(index.shape)[0, ...], turns.speaks)

    def count(said: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(values), len(steps), said.max() + 1), int)
        np.add.at(counts, (index[turns.speaks], step[turns.speaks], said[turns.speaks]), 1)
        return counts

    def by_step(counts: np.ndarray) -> list[float]:
        return [mutual_information(own) for own in counts.swapaxes(0, 1)]

    total, spoke, counts = None, turns.speaks.any(axis=0), count(sent)
    if len(steps) > 1 and _lasts(index):
        words, word = distinct(sent.T, spoke)
        together = np.zeros((len(values), len(words)), int)
        np.add.at(together, (index.max(axis=0)[spoke], word[spoke]), 1)
        total = mutual_information(together)
    symbols = np.moveaxis(turns.sent, -1, 0) if by_symbol else ()
    return Table(
        topic=topic,
        values=values,
        steps=(steps.ravel() + 1).tolist(),
        messages=list(map(spell, messages)),
        counts=counts,
        information=by_step(counts),
        total_information=total,
        symbol_information=[by_step(count(symbol)) for symbol in symbols],
    )
