"""Games in flight, and the frames that wait for their results.

Each of B tables plays one game after another. All tables are on the same seat, so a round of three
turns needs each network once, and a table whose game ends mid-round idles until the next.

A table's rounds queue in a ring. Each update adds R rounds and takes up to R of the oldest whose
game has ended. So either the queue does not grow, or it is left with one unfinished game. A ring
of the longest game plus R therefore never overflows, and every frame is learned exactly once.

A deal that all pass is a game with no cards. It ends in its first round, in which nothing is
played, and its result is still not 0.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS, Auction, Contract, LegalMoves, Objective, Position, State
from jaxmarl_envs.doudizhu.auction import BIDDINGS, N_TURNS, Bidding
from jaxmarl_port.learners.dmc.agent import Agent, Weights
from jaxmarl_port.learners.dmc.bidding import exploring, hold_auctions, learned_bidder
from jaxmarl_port.xla.batching import replace_where, scan_few

MAX_ROUNDS = math.ceil(doudizhu.MAX_TURNS / len(SEATS))


class Choice(NamedTuple):
    move: Array  # [B]
    is_learned: Array  # [B] bool
    estimates: Array  # [B, objectives] of the best move, where the network was asked
    is_greedy: Array  # [B] bool: the network chose among several moves


class Turn(NamedTuple):
    position: Position
    move: Array  # [] int16
    played: Array  # [] bool, false while the table idles, and for a forced turn that is skipped
    contract: Contract | None = None


class Returns(NamedTuple):
    """The queued turns' λ-returns, as far as they are known."""

    total: Array  # [B, objectives, 3, C]
    weight: Array  # [B, 3, C] that is left for what comes later in the game


class Deal(NamedTuple):
    """A game, with its auction if the run has bidding."""

    game: State
    auction: Auction | None = None


class Tables(NamedTuple):
    """C is the ring's capacity in rounds."""

    game: State  # [B, ...] on the landlord's turn
    turns: Turn  # [B, C, 3, ...]
    result: Array  # [B, C] the landlord's reward, or 0 until the game ends
    waiting: Array  # [B] rounds not yet learned
    returns: Returns | None = None  # if the results alone are not the targets
    auction: Auction | None = None  # [B, ...] that came before the game
    first_move: Array | None = None  # [B] of the game, which tells a spring


class Frames(NamedTuple):
    """One network's batch. From `take_frames`, an axis of the 3 seats follows N."""

    position: Position  # [N, ...]
    move: Array  # [N]
    target: Array  # [N, objectives] for the mover
    valid: Array  # [N] bool
    contract: Contract | None = None  # [N, ...]


def open_tables(deals: Deal, rounds_per_update: int, n_returns: int = 0) -> Tables:
    """With `deals`, [B, ...], and empty rings. Those hold λ-returns for `n_returns` objectives."""
    game, auction = deals
    n_tables, capacity = len(game.seat), MAX_ROUNDS + rounds_per_update
    no_move = jnp.zeros(n_tables, jnp.int16)
    turns = jax.tree.map(
        lambda x: jnp.zeros((n_tables, capacity, len(SEATS), *x.shape[1:]), x.dtype),
        Turn(game.position, no_move, game.finished, contracts_of(auction)),
    )
    total = jnp.zeros((n_tables, n_returns, len(SEATS), capacity))
    return Tables(
        game=game,
        turns=turns,
        result=jnp.zeros((n_tables, capacity)),
        waiting=jnp.zeros(n_tables, jnp.int32),
        returns=Returns(total, total[:, 0]) if n_returns else None,
        auction=auction,
        first_move=None if auction is None else no_move,
    )


def redeal(tables: Tables, deal: Callable[[Array], Deal], keys: Array) -> Tables:
    """With a new deal, from its key, at each table whose game has ended: about one in twelve."""
    old, at_once = Deal(tables.game, tables.auction), max(len(keys) // 8, 8)
    game, auction = replace_where(tables.game.finished, deal, keys, old, at_once)
    return tables._replace(game=game, auction=auction)


def deal_games(keys: Array) -> Deal:
    """Without bidding."""
    return Deal(jax.vmap(doudizhu.start)(jax.vmap(doudizhu.deal)(keys)))


def deal_and_bid(biddings: tuple[Bidding, ...], weights: Any, epsilon: float, keys: Array) -> Deal:
    """Each deal draws one of `biddings`. All bid by `weights`, or with chance `epsilon` anyhow."""
    kinds = np.array([BIDDINGS.index(kind) for kind in biddings])
    deal_keys, kitty_keys, kind_keys, bid_keys = jax.vmap(
        partial(jax.random.split, num=4), out_axes=1
    )(keys)
    auctions = jax.vmap(doudizhu.open_auction)(
        jax.vmap(doudizhu.deal)(deal_keys),
        kitty_keys,
        jax.vmap(lambda key: jax.random.choice(key, kinds))(kind_keys),
    )
    draws = jax.vmap(lambda key: jax.random.uniform(key, (N_TURNS, 2)))(bid_keys)
    auctions = hold_auctions(exploring(learned_bidder(weights), epsilon, draws), auctions)
    return Deal(jax.vmap(doudizhu.start_play)(auctions), auctions)


def contracts_of(auctions: Auction | None) -> Contract | None:
    return None if auctions is None else jax.vmap(lambda auction: auction.contract)(auctions)


def explore(
    agent: Agent,
    params: Weights,
    epsilon: float,
    skip_forced: bool,
    draws: Array,
    positions: Position,
    contracts: Contract | None,
    seat: Array,
) -> Choice:
    """The best move, or with chance `epsilon` any. `draws`, [B, 3, 2], are uniform in [0, 1)."""
    legal = jax.vmap(doudizhu.legal_moves)(positions)
    explores = draws[:, seat, 0] < epsilon
    is_forced = legal.count <= 1  # a game with no cards has no move
    pick = jnp.minimum((draws[:, seat, 1] * legal.count).astype(jnp.int32), legal.count - 1)
    best, estimates = agent.best_moves(params, positions, legal, seat, ~explores, contracts)
    move = jnp.where(explores, jax.vmap(LegalMoves.nth)(legal, pick), best)
    return Choice(move, ~(is_forced & skip_forced), estimates, ~explores & ~is_forced)


def play_round(
    tables: Tables,
    choose: Callable[[Position, Contract | None, Array], Choice],
    objectives: tuple[Objective, ...],
    td_lambda: float,
    slot: Array,
) -> tuple[Tables, Array]:
    """Plays three turns at every table, and queues them at `slot`. Also counts the moves, []."""
    contracts = contracts_of(tables.auction)

    def play_turn(game: State, seat: Array) -> tuple[State, tuple[Turn, Choice, Array]]:
        choice, is_live = choose(game.position, contracts, seat), ~game.finished
        move = choice.move.astype(jnp.int16)
        turn = Turn(game.position, move, is_live & choice.is_learned, contracts)
        return jax.vmap(doudizhu.step)(game, move), (turn, choice, is_live)

    def queue(ring: Array, by_seat: Array) -> Array:
        return ring.at[:, slot].set(jnp.swapaxes(by_seat, 0, 1))

    game, (turns, choices, is_live) = scan_few(play_turn, tables.game, np.arange(len(SEATS)))
    rewards = jnp.stack([doudizhu.score(game, objective) for objective in objectives], axis=1)
    result = tables.result.at[:, slot].set(0.0)
    if tables.returns is not None:
        returns = extend_returns(tables.returns, choices, rewards, td_lambda, slot)
        tables = tables._replace(returns=returns)
    if tables.first_move is not None:
        is_first = ~tables.game.played.any(axis=(1, 2))
        tables = tables._replace(first_move=jnp.where(is_first, turns.move[0], tables.first_move))
    return tables._replace(
        game=game,
        turns=jax.tree.map(queue, tables.turns, turns),
        result=jnp.where(result == 0, rewards[:, 0, :1], result),
        waiting=tables.waiting + 1,
    ), is_live.sum()


def extend_returns(
    returns: Returns, choices: Choice, rewards: Array, td_lambda: float, slot: Array
) -> Returns:
    """After a round's `choices`, [3, B, ...], and `rewards`, [B, objectives, 3].

    Each earlier turn of a seat gives 1 - λ of its remaining weight to the seat's new estimate. The
    end of the game takes all that remains.
    """
    share = jnp.where(choices.is_greedy, 1 - td_lambda, 0.0).T[..., None]
    estimates = jnp.where(choices.is_greedy[..., None], choices.estimates, 0.0).transpose(1, 2, 0)
    is_new = jnp.arange(returns.weight.shape[-1]) == slot
    total = returns.total + (share * returns.weight)[:, None] * estimates[..., None]
    total, weight = jnp.where(is_new, 0, total), jnp.where(is_new, 1, returns.weight * (1 - share))
    has_ended = rewards[:, :1, :1] != 0
    return Returns(total + weight[:, None] * rewards[..., None], jnp.where(has_ended, 0, weight))


def take_frames(tables: Tables, next_slot: Array, rounds: int) -> tuple[Tables, Frames]:
    """Takes each table's oldest finished rounds, `rounds` at most: [B * rounds, 3, ...]."""
    n_tables, capacity = tables.result.shape
    age = jnp.arange(rounds) - tables.waiting[:, None]
    slots = (next_slot + age) % capacity

    def read(ring: Array) -> Array:
        return ring[jnp.arange(n_tables)[:, None], slots].reshape(-1, *ring.shape[2:])

    result, turns = jax.tree.map(read, (tables.result, tables.turns))
    if tables.returns is None:
        targets = jnp.stack([result, -result, -result], axis=1)[..., None]
    else:
        targets = read(tables.returns.total.transpose(0, 3, 2, 1))
    ready = (age < 0).ravel() & (result != 0)
    valid = ready[:, None] & turns.played
    taken = ready.reshape(n_tables, rounds).sum(axis=1)
    frames = Frames(turns.position, turns.move, targets, valid, turns.contract)
    return tables._replace(waiting=tables.waiting - taken), frames
