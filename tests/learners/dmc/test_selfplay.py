"""Every move that is played is learned once, with its own game's return."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_port.learners.dmc import selfplay
from jaxmarl_port.learners.dmc.agent import Agent
from jaxmarl_port.learners.dmc.learner import explained_variance, play_loss
from jaxmarl_port.learners.dmc.selfplay import deal_games, redeal
from jaxmarl_port.xla.batching import sum_over_rows, sum_where

TABLES, ROUNDS, LAMBDA = 4, 3, 0.35
LONG_DEAL = ("33334444555566667777", "R88889999TTTTJJJJ", "QQQQKKKKAAAA2222B")


def longest_game():
    def alone(cards):
        return [move for card in cards for move in (card, "", "")]

    landlord, down, up = LONG_DEAL
    moves = alone(landlord[:19])[:-1] + alone(up[:16])[:-1] + alone(down)[:-2]
    assert len(moves) == ddz.MAX_TURNS
    return [ddz.parse_move(move) for move in moves]


@jax.jit
def play_round(tables, script, estimates, key, slot):
    """Random play, except for the moves in `script`, [3], at the first table.

    A choice among several moves reports `estimates`, [B, 3, 2], unless the first is below -0.8.
    """
    draws = jax.random.uniform(key, (TABLES, 3))

    def choose(positions, contracts, seat):
        legal = jax.vmap(ddz.legal_moves)(positions)
        moves = jax.vmap(ddz.LegalMoves.nth)(legal, (draws[:, seat] * legal.count).astype(int))
        moves = moves.at[0].set(jnp.where(script[seat] < 0, moves[0], script[seat]))
        is_greedy = (legal.count > 1) & (estimates[:, seat, 0] > -0.8)
        return selfplay.Choice(moves, jnp.ones(TABLES, bool), estimates[:, seat], is_greedy)

    tables, moves = selfplay.play_round(tables, choose, ("adp", "wp"), LAMBDA, slot)
    counts = jax.vmap(jax.vmap(ddz.legal_moves))(
        jax.tree.map(lambda x: x[:, slot], tables.turns.position)
    )
    return (
        redeal(tables, deal_games, jax.random.split(key, TABLES)),
        tables.game,
        moves,
        counts.count,
    )


def frame_id(position, move, index):
    return b"".join(leaf[index].tobytes() for leaf in (*position, move))


def lambda_returns(estimates, reward):
    """Backwards over a seat's turns. A turn with no estimate, None, passes its return on."""
    returns = [np.array(reward)]
    for later in estimates[:0:-1]:
        returns.append(
            returns[-1] if later is None else LAMBDA * returns[-1] + (1 - LAMBDA) * later
        )
    return returns[::-1]


@pytest.mark.parametrize("n_returns", [0, 2])
def test_every_frame_is_learned_once_even_in_the_longest_game(n_returns):
    deals = jax.device_get(jax.jit(deal_games)(jax.random.split(jax.random.key(0), TABLES)))
    hands = np.array(deals.game.hands)
    hands[0] = [ddz.parse_cards(hand) for hand in LONG_DEAL]
    hands[1] = 0  # a deal that all passed
    deals = deals._replace(game=deals.game._replace(hands=hands))
    tables = jax.jit(selfplay.open_tables, static_argnums=(1, 2))(deals, ROUNDS, n_returns)
    script, rng = np.array(longest_game() + [-1] * 1000), np.random.default_rng(0)
    take = jax.jit(selfplay.take_frames, static_argnums=2)
    capacity = tables.result.shape[1]

    expected, learned, lengths = [], [], []
    in_flight = [[] for _ in range(TABLES)]

    def learn(tables, slot):
        tables, frames = jax.device_get(take(tables, slot, ROUNDS))
        for i in zip(*np.nonzero(frames.valid), strict=True):
            learned.append((frame_id(frames.position, frames.move, i), frames.target[i].tolist()))
        return tables

    def end_game(frames, landlord_won, bombs):
        for seat in range(3):
            own = [frame for frame in frames if frame[0] == seat]
            sign = 1.0 if landlord_won == (seat == 0) else -1.0
            if n_returns:
                targets = lambda_returns([x for *_, x in own], [sign * 2.0**bombs, sign])
            else:
                targets = [[sign * 2.0**bombs]] * len(own)
            expected.extend((id_, list(x)) for (_, id_, _), x in zip(own, targets, strict=False))

    for n in range(3 * capacity):
        slot, estimates = n % capacity, rng.uniform(-1, 1, (TABLES, 3, 2)).astype(np.float32)
        round_ = play_round(tables, script[3 * n : 3 * n + 3], estimates, jax.random.key(n), slot)
        tables, ends, moves, counts = jax.device_get(round_)
        turns, is_greedy = tables.turns, (counts > 1) & (estimates[..., 0] > -0.8)
        assert moves == turns.played[:, slot].sum()
        assert tables.waiting.max() <= capacity
        for table, frames in enumerate(in_flight):
            for seat in np.flatnonzero(turns.played[table, slot]):
                id_ = frame_id(turns.position, turns.move, (table, slot, seat))
                frames.append(
                    (seat, id_, estimates[table, seat] if is_greedy[table, seat] else None)
                )
            if not ends.hands[table].any(axis=1).all():
                end_game(frames, not ends.hands[table, 0].any(), ends.bombs[table])
                lengths.append(len(frames))
                frames.clear()
        if (n + 1) % ROUNDS == 0:
            tables = learn(tables, (n + 1) % capacity)

    for _ in range(capacity // ROUNDS):  # what has ended but is still queued
        tables = learn(tables, 0)
    assert (min(lengths), max(lengths)) == (0, ddz.MAX_TURNS)
    assert len(lengths) > 20
    (ids, targets), (true_ids, true_targets) = (
        zip(*sorted(x), strict=True) for x in (learned, expected)
    )
    assert ids == true_ids
    np.testing.assert_allclose(targets, true_targets, atol=1e-5)


def test_exploration_is_uniform_and_the_rest_is_greedy_among_519_moves():
    agent = Agent(width=8, layers=1, lstm_width=0, kept_cards=True)
    params = jax.jit(agent.init)(jax.random.key(0))
    position = ddz.parse_position("333444555666789TJQKA")
    positions = jax.tree.map(lambda x: np.broadcast_to(x, (521, *x.shape)), position)
    legal = np.array([ddz.parse_move(m) for m in ddz.list_legal_moves("333444555666789TJQKA")])
    draws = np.stack([np.arange(521) >= 519, (np.arange(521) % 519 + 0.5) / 519], axis=1) / [2, 1]

    explore = jax.jit(partial(selfplay.explore, agent, params, 0.25, True, contracts=None, seat=0))
    choice = explore(np.repeat(draws[:, None], 3, axis=1), positions)
    same = jax.tree.map(lambda x: x[:519], positions)
    values = jax.jit(partial(agent.outputs, seat=0))(params["landlord"], same, legal)
    assert choice.move[:519].tolist() == legal.tolist()
    assert choice.move[519:].tolist() == [legal[values.argmax()]] * 2
    assert np.flatnonzero(choice.is_greedy).tolist() == [519, 520]
    np.testing.assert_allclose(choice.estimates[519:], values.max(), rtol=1e-5)


@pytest.mark.parametrize("add_up", [sum_over_rows, partial(sum_where, size=256)])
def test_a_large_batch_counts_each_valid_frame_once(add_up):
    agent, rng = Agent(width=8, layers=1, lstm_width=0, kept_cards=False), np.random.default_rng(0)
    shapes = jax.eval_shape(agent.init, jax.random.key(0))["landlord"]
    weights = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    position = ddz.parse_position(LONG_DEAL[0])
    positions = jax.tree.map(lambda x: np.broadcast_to(x, (3200, *x.shape)), position)
    target, valid = rng.integers(-8, 9, 3200).astype(np.float32), rng.random(3200) < 0.7
    frames = selfplay.Frames(positions, np.ones(3200, np.int16), target[:, None], valid)
    of_frames = partial(jax.value_and_grad(play_loss, has_aux=True), weights, agent, seat=0)
    (error, fit), gradient = jax.jit(partial(add_up, of_frames))(frames)
    assert error == np.square(target[valid]).sum()  # as every value is zero
    assert gradient["output"]["bias"] == -2 * target[valid].sum()
    assert explained_variance(fit, valid.sum()) == pytest.approx(0, abs=1e-6)
    halved = fit * np.array([[0.5, 1], [0.25, 1]])  # errors of half the size
    assert explained_variance(halved, valid.sum()) == pytest.approx(0.75)
