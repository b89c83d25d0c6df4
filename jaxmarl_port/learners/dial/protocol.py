"""The protocol of a team of DIAL or RIAL."""

import numpy as np
from jax import Array

from jaxmarl_envs.errors import InputError
from jaxmarl_port.learners.dial.channel import Alphabet
from jaxmarl_port.learners.dial.rollout import Episodes, episode_return, play_tests
from jaxmarl_port.learners.dial.team import Statistics, Team, Weights
from jaxmarl_port.learners.protocol.tables import (
    Protocol,
    Topic,
    Turns,
    distinct,
    join_batches,
    play_in_batches,
    require_agent,
    summarise,
    topics_of,
)

LOGIT_EDGES = np.arange(-21, 22, 2)  # the outermost bins also hold what lies beyond them


def read_protocol(
    team: Team, weights: Weights, statistics: Statistics, n_episodes: int, agent: int
) -> Protocol:
    config, alphabet = team.config, team.config.alphabet
    if config.algo == "nocomm":
        raise InputError(
            "This run has no channel, so no protocol. Name one of --algo dial or rial."
        )
    require_agent(config.game, agent)

    def play(keys: Array) -> list[Episodes]:
        return [play_tests(team, weights, statistics, keys, muted) for muted in (False, True)]

    batches, logit_counts = [], np.zeros(len(LOGIT_EDGES) - 1, int)
    for talking, muted in play_in_batches(play, n_episodes, config.eval_batch):
        returns = np.stack([episode_return(talking), episode_return(muted)])
        batches.append((*_turns_of(team, talking, agent - 1), returns))
        logits = np.clip(talking.output.message[_is_heard(talking)], *LOGIT_EDGES[[0, -1]])
        logit_counts += np.histogram(logits, LOGIT_EDGES)[0]

    turns, heard, returns = join_batches(batches)
    topics = {"heard": _number_what_was_heard(heard, turns.speaks, alphabet)}
    by_symbol = bool(alphabet.vocabulary) and alphabet.length > 1
    protocol = summarise(turns, returns, agent, alphabet.spell, topics, by_symbol)
    has_bit_logits = config.algo == "dial" and not alphabet.vocabulary
    return protocol._replace(logit_counts=logit_counts if has_bit_logits else None)


def _is_heard(played: Episodes) -> np.ndarray:
    """[T, B, A] bool. An episode's last messages reach nobody in time."""
    goes_on = np.pad(np.asarray(played.running)[1:], [(0, 1), (0, 0)])
    return np.asarray(played.speaks & played.live) & goes_on[..., None]


def _turns_of(team: Team, played: Episodes, agent: int) -> tuple[Turns, np.ndarray]:
    """And what it heard, [T, B, A, L] by speaker, with -1 for nothing."""
    sent = np.asarray(team.config.alphabet.to_symbols(played.message), np.int16)
    hears: Array | np.ndarray = played.hears[:, :, agent]
    if team.config.channel == "broadcast":
        hears = np.arange(sent.shape[2]) != agent
    before = np.roll(np.where(played.live[..., None], sent, -1), 1, axis=0)
    before[0] = -1
    topics = topics_of(team.config.test_game, played.state, played.obs, agent)
    turns = Turns(_is_heard(played)[..., agent], sent[:, :, agent], topics)
    return turns, np.where(hears[..., None], before, -1)


def _number_what_was_heard(heard: np.ndarray, speaks: np.ndarray, alphabet: Alphabet) -> Topic:
    """Who spoke is left out. Where agents take turns, a first turn stands apart."""
    takes_turns = (speaks.any(axis=1, keepdims=True) & ~speaks)[0].any()
    is_first = takes_turns & (speaks.cumsum(axis=0) == 1)
    in_order = np.argsort(heard[..., :1] < 0, axis=2, kind="stable")
    heard = np.take_along_axis(heard, in_order, axis=2).reshape(*speaks.shape, -1)
    rows, index = distinct(np.dstack([~is_first, heard]), speaks)

    def spell(row: np.ndarray) -> str:
        messages = [alphabet.spell(x) for x in row[1:].reshape(-1, alphabet.length) if x[0] >= 0]
        return (" ".join(messages) or "nothing") + ("" if row[0] else ", on a first turn")

    return list(map(spell, rows)), index
