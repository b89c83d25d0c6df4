"""What a trained team says, counted over test episodes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import OptionalMembers
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import episode_keys
from jaxmarl_port.learners.dial.channel import as_bits, to_number
from jaxmarl_port.learners.dial.rollout import Episodes, episode_return, play_tests
from jaxmarl_port.learners.dial.team import Statistics, Team, Weights

MOST_ROWS = 32
LOGIT_EDGES = np.arange(-21, 22, 2)  # the outermost bins also hold what lies beyond them
_SHUFFLES = 100
_ROUNDING = 1e-9


class Table(NamedTuple):
    """One agent's messages, against something that it may be speaking of."""

    topic: str
    values: list[str]  # of the topic, V of them
    steps: list[int]  # on which it spoke, S of them, from 1
    messages: list[str]  # that it sent, M of them
    counts: np.ndarray  # [V, S, M]
    information: list[float]  # [S] mutual, in bits
    # Between the topic and an episode's messages together, if it is the same on all their steps.
    total_information: float | None


class Protocol(NamedTuple):
    episodes: int
    agent: int  # from 1
    eval_return: float
    muted_return: float  # in the same episodes, with every message zero
    tables: list[Table]
    left_out: list[str]  # topics with more than MOST_ROWS values
    logit_counts: np.ndarray | None  # DIAL: of all agents' sent bits, between LOGIT_EDGES


class _Turns(NamedTuple):
    """One agent's, each leaf [T, B, ...]."""

    speaks: np.ndarray  # [T, B] bool
    sent: np.ndarray  # [T, B] as numbers
    heard: np.ndarray  # [T, B, A] by speaker, with -1 for nothing
    topics: dict[str, np.ndarray]


def read_protocol(
    team: Team, weights: Weights, statistics: Statistics, n_episodes: int, agent: int
) -> Protocol:
    config = team.config
    if config.algo == "nocomm":
        raise InputError(
            "This run has no channel, so no protocol. Name one of --algo dial or rial."
        )
    if agent > config.game.n_agents:
        raise InputError(f"--agent must be at most {config.game.n_agents}, not {agent}.")
    size = min(n_episodes, config.eval_batch)
    batches, returns, logit_counts = [], [], np.zeros(len(LOGIT_EDGES) - 1, int)
    for first in range(0, n_episodes, size):
        keys = episode_keys(jax.random.key(0), first + jnp.arange(size))
        talking, muted = (
            # The last batch is played whole, so that one program serves all.
            jax.tree.map(lambda x, kept=n_episodes - first: np.asarray(x)[:, :kept], played)
            for played in (play_tests(team, weights, statistics, keys, m) for m in (False, True))
        )
        batches.append(_turns_of(team, talking, agent - 1))
        returns.append([episode_return(talking), episode_return(muted)])
        logits = np.clip(talking.output.message[_is_heard(talking)], *LOGIT_EDGES[[0, -1]])
        logit_counts += np.histogram(logits, LOGIT_EDGES)[0]

    turns = jax.tree.map(lambda *x: np.concatenate(x, axis=1), *batches)
    if not turns.speaks.any():
        raise InputError(
            f"Nobody heard agent {agent} in these episodes. Choose another --agent, or train on "
            "if the team ends them at their first step."
        )
    topics = {name: _numbered(values, turns.speaks) for name, values in turns.topics.items()}
    topics["heard"] = _number_what_was_heard(turns, config.message_bits)
    tables = [
        _tabulate(name, *topic, turns, config.message_bits)
        for name, topic in topics.items()
        if 1 < len(topic[0]) <= MOST_ROWS
    ]
    left_out = [name for name, (values, _) in topics.items() if len(values) > MOST_ROWS]
    eval_return, muted_return = np.concatenate(returns, axis=1).mean(axis=1).tolist()
    histogram = logit_counts if config.algo == "dial" else None
    return Protocol(n_episodes, agent, eval_return, muted_return, tables, left_out, histogram)


def mutual_information(counts: np.ndarray) -> float:
    """In bits, between the rows and the columns of `counts`, adjusted for chance.

    A sample of unrelated pairs shows some, which shuffles measure. The scale from their mean up to
    the most that is possible is stretched to start at 0, so it stays exact where one side
    determines the other.
    """
    rows, columns = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    apart = _estimate_entropy(rows), _estimate_entropy(columns)

    def shared_with(columns: np.ndarray) -> float:
        return sum(apart) - _estimate_entropy(rows * counts.shape[1] + columns)

    generator, found = np.random.default_rng(0), shared_with(columns)
    by_chance = [shared_with(generator.permutation(columns)) for _ in range(_SHUFFLES)]
    if found <= max(by_chance) + _ROUNDING:  # stretching would magnify the noise
        return 0.0
    least = np.mean(by_chance)
    shares = [np.unique(side, return_counts=True)[1] / len(side) for side in (rows, columns)]
    most = min(-share @ np.log2(share) for share in shares)
    return float(most * (found - least) / (min(apart) - least))


def _estimate_entropy(sample: np.ndarray) -> float:
    """In nats, by Grassberger's estimator, which errs little where values are seen only rarely."""
    from scipy.special import digamma  # slow to import, which training should not pay

    counts = np.unique(sample, return_counts=True)[1]
    logs = digamma(counts // 2 + 0.5) + np.log(2)
    return float(np.log(len(sample)) - counts @ logs / len(sample))


def _is_heard(played: Episodes) -> np.ndarray:
    """[T, B, A] bool. An episode's last messages reach nobody in time."""
    goes_on = np.pad(np.asarray(played.running)[1:], [(0, 1), (0, 0)])
    return np.asarray(played.speaks & played.live) & goes_on[..., None]


def _turns_of(team: Team, played: Episodes, agent: int) -> _Turns:
    topics: Any = OptionalMembers.of(team.config.test_game).topics
    if topics:
        known = jax.vmap(jax.vmap(topics))(played.state)
    else:  # as rows of numbers
        parts = [x.reshape(*x.shape[:3], -1) for x in jax.tree.leaves(played.obs)]
        known = {"observation": np.concatenate(parts, axis=-1)}
    sent = np.asarray(to_number(played.message, team.config.algo))
    hears: Array | np.ndarray = played.hears[:, :, agent]
    if team.config.channel == "broadcast":
        hears = np.arange(sent.shape[-1]) != agent
    before = np.pad(np.where(played.live, sent, -1), [(1, 0), (0, 0), (0, 0)], constant_values=-1)
    speaks = _is_heard(played)[..., agent]
    own = {name: np.asarray(values[:, :, agent]) for name, values in known.items()}
    return _Turns(speaks, sent[..., agent], np.where(hears, before[:-1], -1), own)


def _numbered(values: np.ndarray, speaks: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct `values`, [T, B, ...], where it `speaks`, and each turn's number, [T, B]."""
    distinct, index = _distinct(values, speaks)
    if len(distinct) > MOST_ROWS:
        return [""] * len(distinct), index
    return [" ".join(f"{number:g}" for number in row) for row in distinct], index


def _number_what_was_heard(turns: _Turns, n_bits: int) -> tuple[list[str], np.ndarray]:
    """Who spoke is left out. Where agents take turns, a first turn stands apart."""
    takes_turns = (turns.speaks.any(axis=1, keepdims=True) & ~turns.speaks)[0].any()
    is_first = takes_turns & (turns.speaks.cumsum(axis=0) == 1)
    in_order = np.argsort(turns.heard < 0, axis=-1, kind="stable")
    heard = np.take_along_axis(turns.heard, in_order, axis=-1)
    distinct, index = _distinct(np.dstack([~is_first, heard]), turns.speaks)
    return [
        (" ".join(as_bits(each, n_bits) for each in messages if each >= 0) or "nothing")
        + ("" if is_later else ", on a first turn")
        for is_later, *messages in distinct
    ], index


def _distinct(values: np.ndarray, speaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = values.reshape(*speaks.shape, -1)[speaks]
    index = np.full(speaks.shape, -1)
    distinct, index[speaks] = np.unique(rows, axis=0, return_inverse=True)
    return distinct, index


def _tabulate(
    topic: str, values: list[str], index: np.ndarray, turns: _Turns, n_bits: int
) -> Table:
    messages, sent = _distinct(turns.sent, turns.speaks)
    steps, step = _distinct(np.indices(index.shape)[0, ...], turns.speaks)
    counts = np.zeros((len(values), len(steps), len(messages)), int)
    np.add.at(counts, (index[turns.speaks], step[turns.speaks], sent[turns.speaks]), 1)

    total, spoke, value = None, turns.speaks.any(axis=0), index.max(axis=0)
    if len(steps) > 1 and (index == value)[turns.speaks].all():
        words, word = _distinct(sent.T, spoke)
        together = np.zeros((len(values), len(words)), int)
        np.add.at(together, (value[spoke], word[spoke]), 1)
        total = mutual_information(together)
    return Table(
        topic=topic,
        values=values,
        steps=(steps.ravel() + 1).tolist(),
        messages=[as_bits(message, n_bits) for message in messages.ravel()],
        counts=counts,
        information=[mutual_information(own) for own in counts.swapaxes(0, 1)],
        total_information=total,
    )
