"""The rules of play, as pure functions of one game. Use `jax.vmap` for many."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.cards import DECK, HAND_SIZES, LANDLORD, N_RANKS
from jaxmarl_envs.doudizhu.moves import N_MOVES, PASS, is_bomb, move_body, move_cards, move_table
from jaxmarl_envs.errors import InputError, require_choice

MAX_TURNS = 152
HISTORY_TURNS = 15

Objective = Literal["adp", "wp", "logadp"]
OBJECTIVES = get_args(Objective)


class Position(NamedTuple):
    """What the player to move knows, in 92 bytes. Its properties allow leading batch axes."""

    hand: Array  # [15] int8
    played: Array  # [3, 15] int8, by seat
    history: Array  # [15] int16, the latest moves, oldest first, padded in front with PASS
    bombs: Array  # [] int8, rockets included
    seat: Array  # [] int8, an index into SEATS

    @property
    def to_beat(self) -> Array:
        """The move on the table, []. PASS means that the player leads."""
        last = self.history[..., -1]
        return jnp.where(last == PASS, self.history[..., -2], last)

    @property
    def cards_left(self) -> Array:
        """By seat, [3]."""
        return jnp.asarray(HAND_SIZES) - self.played.sum(axis=-1, dtype=jnp.int8)

    @property
    def longest_other_hand(self) -> Array:
        """Its number of cards, []."""
        return jnp.where(np.arange(3) == self.seat[..., None], 0, self.cards_left).max(axis=-1)

    @property
    def unseen(self) -> Array:
        """The cards in the other two hands, [15]."""
        return jnp.asarray(DECK) - self.hand - self.played.sum(axis=-2, dtype=jnp.int8)


class State(NamedTuple):
    """A whole game, in 122 bytes. Its properties allow leading batch axes."""

    hands: Array  # [3, 15] int8, by seat
    played: Array  # [3, 15] int8
    history: Array  # [15] int16, as in Position
    bombs: Array  # [] int8
    seat: Array  # [] int8, whose turn it is

    @property
    def finished(self) -> Array:
        """[] bool."""
        return ~self.hands.any(axis=-1).all(axis=-1)

    @property
    def landlord_won(self) -> Array:
        """[] bool, false until the game has finished."""
        return ~self.hands[..., LANDLORD, :].any(axis=-1)

    @property
    def position(self) -> Position:
        """The view of the player to move."""
        is_mover = jnp.arange(3)[:, None] == self.seat[..., None, None]
        hand = jnp.where(is_mover, self.hands, 0).sum(axis=-2, dtype=jnp.int8)
        return Position(hand, self.played, self.history, self.bombs, self.seat)


def deal(key: Array) -> Array:
    """Random hands of 20, 17 and 17 cards, [3, 15]."""

    # Each card in turn takes a random free place in the hands. A shuffle would need a slow sort.
    def give(room: Array, draw: Array) -> tuple[Array, Array]:
        place = draw % room.sum()
        seat = jnp.where(place < room[0], 0, jnp.where(place < room[0] + room[1], 1, 2))
        takes = jnp.arange(3) == seat
        return room - takes, takes

    draws = jax.random.bits(key, (int(DECK.sum()),), jnp.uint32)
    room = jnp.asarray(HAND_SIZES, jnp.uint32)
    holds = jax.lax.scan(give, room, draws)[1].T
    suited = holds[:, :-2].reshape(3, -1, 4).sum(axis=-1, dtype=jnp.int8)
    return jnp.concatenate([suited, holds[:, -2:]], axis=1, dtype=jnp.int8)


def draw_cards(key: Array, cards: Array, number: ArrayLike, at_most: int) -> Array:
    """`number` of `cards`, [15], each set as likely as any other: [15]."""

    def take(left: Array, turn: tuple[Array, Array]) -> tuple[Array, None]:
        draw, is_wanted = turn
        ends = jnp.cumsum(left, dtype=jnp.uint32)
        rank = (ends <= draw % jnp.maximum(ends[-1], 1)).sum()
        return left - ((jnp.arange(N_RANKS) == rank) & is_wanted), None

    turns = jax.random.bits(key, (at_most,), jnp.uint32), jnp.arange(at_most) < number
    return cards - jax.lax.scan(take, cards, turns)[0]


def start(hands: ArrayLike) -> State:
    """A game about to begin with `hands`, [3, 15], from `deal` or from `read_deals`."""
    if np.shape(hands) != (3, N_RANKS):
        raise InputError(
            f"A deal is a count for each seat and rank, of shape (3, 15), not {np.shape(hands)}. "
            "Use jax.vmap to start many games."
        )
    return State(
        hands=jnp.asarray(hands, jnp.int8),
        played=jnp.zeros((3, N_RANKS), jnp.int8),
        history=jnp.full(HISTORY_TURNS, PASS, jnp.int16),
        bombs=jnp.int8(0),
        seat=jnp.int8(LANDLORD),
    )


def is_legal(position: Position, move: ArrayLike) -> Array:
    """Whether `move`, any integer, may be played, []. After the end only PASS may."""
    table, move = move_table(), jnp.asarray(move)
    answers = jnp.asarray(table.answers)[move_body(position.to_beat), move_body(move)]
    held = (move_cards(move) <= position.hand).all()
    allowed = (move >= 0) & (move < N_MOVES) & answers & held
    return jnp.where(position.cards_left.all(), allowed, move == PASS)


def step(state: State, move: ArrayLike) -> State:
    """Plays one turn. A finished game stays as it is.

    An illegal move, which compiled code cannot refuse, counts as the first legal one: a pass, or
    the lowest single card for a leader. So every game stays valid and ends within MAX_TURNS.
    """
    position = state.position
    lowest_single = 1 + jnp.argmax(position.hand > 0)
    first_legal = jnp.where(position.to_beat == PASS, lowest_single, PASS)
    move = jnp.where(is_legal(position, move), move, first_legal).astype(jnp.int16)
    laid = jnp.where(jnp.arange(3)[:, None] == state.seat, move_cards(move), 0)
    after = State(
        hands=state.hands - laid,
        played=state.played + laid,
        history=jnp.append(state.history[1:], move),
        bombs=state.bombs + is_bomb(move),
        seat=(state.seat + 1) % 3,
    )
    finished = state.finished
    return jax.tree.map(lambda old, new: jnp.where(finished, old, new), state, after)


def take_back(state: State) -> State:
    """Before the last turn. The history's oldest move is lost, and reads as a pass."""
    seat, move = (state.seat + 2) % 3, state.history[-1]
    laid = jnp.where(jnp.arange(3)[:, None] == seat, move_cards(move), 0)
    history = jnp.append(jnp.int16(PASS), state.history[:-1])
    return State(
        state.hands + laid, state.played - laid, history, state.bombs - is_bomb(move), seat
    )


def score(state: State, objective: Objective) -> Array:
    """Each seat's result, [..., 3] float32, or zeros before the end. Allows batch axes.

    With b bombs, the winners get 1 (`wp`), 2**b (`adp`) or b + 1 (`logadp`); losers the negative.
    """
    won = reward_for_winning(state.bombs, objective)
    landlord = jnp.where(state.landlord_won, won, -won) * state.finished
    return jnp.stack([landlord, -landlord, -landlord], axis=-1).astype(jnp.float32)


def reward_for_winning(bombs: Array, objective: Objective) -> Array:
    """After this many `bombs`, [...]: [...] int32."""
    require_choice("objective", objective, OBJECTIVES)
    bombs = bombs.astype(jnp.int32)
    return {"wp": jnp.ones_like(bombs), "adp": 1 << bombs, "logadp": bombs + 1}[objective]
