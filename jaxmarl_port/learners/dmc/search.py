"""Search at play time. It is a function of the mover's position alone, so it sees no hidden card.

The unseen cards are dealt many ways. The deals that best explain the others' last moves are kept,
and in each the network plays out its few best moves, with every seat seeing only its own cards.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import PASS, Contract, Position, State
from jaxmarl_envs.doudizhu.cards import HAND_SIZES, LANDLORD
from jaxmarl_envs.doudizhu.endgame import certain_win
from jaxmarl_envs.doudizhu.game import draw_cards, reward_for_winning, take_back
from jaxmarl_envs.doudizhu.moves import is_bomb
from jaxmarl_port.learners.dmc.agent import Agent, AnySeatPlayer, Rated, Weights, play_out
from jaxmarl_port.xla.trees import join_leading_axes, take

_MOVES = 3
_MARGIN = 0.15  # below the best value, in stakes
_DEALS, _KEPT_DEALS = 256, 40
_TURNS_EXPLAINED = 6
_REGRET_SCALE = 0.03  # in stakes
_SLIP = 0.05  # how likely a move remains, however bad the network finds it
_TRUST = 0.6  # in the rollouts, against the network
_DOUBT = 1 - 1e-6  # the highest value of a win that is not certain


def search(agent: Agent, params: Weights, position: Position, contract: Contract | None) -> Rated:
    """As `agent.rate_moves`, with the rollouts' corrections. A certain win counts in full."""
    moves, estimates = agent.rate_moves(params, position, contract)
    values, best = jax.lax.top_k(estimates[:, 0], _MOVES)
    is_close = values >= values[0] - _MARGIN * _stake(agent, position)
    winner = certain_win(position)

    def with_rollouts() -> Array:
        """Corrected against the network's choice, which keeps its estimates."""
        games, weights = _likely_deals(agent, params, position, contract)
        results = _roll_out(agent, params, games, contract, moves[best], is_close)
        surprise = (results * weights[:, None]).sum(axis=1) - estimates[best]
        return estimates.at[best].add(
            jnp.where(is_close[:, None], _TRUST * (surprise - surprise[0]), 0.0)
        )

    def with_certain_win() -> Array:
        bombs = position.bombs + is_bomb(winner)
        won = jnp.stack([reward_for_winning(bombs, name) for name in agent.objectives])
        in_doubt = jnp.minimum(
            estimates, np.where(np.equal(agent.objectives, "wp"), _DOUBT, np.inf)
        )
        return jnp.where((moves == winner)[:, None], jnp.maximum(in_doubt, won), in_doubt)

    way = jnp.where(winner == PASS, is_close[1], 2)
    corrected = jax.lax.switch(way, [lambda: estimates, with_rollouts, with_certain_win])
    return Rated(moves, jnp.where(jnp.isfinite(estimates), corrected, -jnp.inf))


def searching_player(agent: Agent, params: Weights) -> AnySeatPlayer:
    """It takes the positions in turn, and skips those with one legal move."""

    def choose(position: Position) -> Array:
        def best() -> Array:
            moves, estimates = search(agent, params, position, None)
            return moves[estimates[:, 0].argmax()]

        legal = doudizhu.legal_moves(position)
        return jax.lax.cond(legal.count > 1, best, lambda: legal.nth(0))

    return lambda positions, keys, seat: jax.lax.map(choose, positions)


def sample_game(position: Position, contract: Contract | None, key: Array) -> State:
    """The mover's game, with the unseen cards dealt at random. The landlord keeps the kitty."""
    seats = (position.seat + np.arange(3)) % 3
    held = jnp.zeros((3, len(position.hand)), jnp.int8)
    if contract is not None:
        unplayed = jnp.maximum(contract.kitty - position.played[LANDLORD], 0)
        held = held.at[LANDLORD].set(unplayed * (position.seat != LANDLORD))
    free, wanted = position.unseen - held[LANDLORD], position.cards_left - held.sum(axis=1)
    drawn = draw_cards(key, free, wanted[seats[1]], at_most=int(HAND_SIZES.max()))
    hands = held.at[seats].add(jnp.stack([position.hand, drawn, free - drawn]))
    return State(hands, *position[1:])


def _likely_deals(
    agent: Agent, params: Weights, position: Position, contract: Contract | None
) -> tuple[State, Array]:
    """Games [N, ...], and their weights, [N], which add up to 1."""
    keys = jax.random.split(jax.random.key(0), _DEALS)
    games = jax.vmap(sample_game, (None, None, 0))(position, contract, keys)
    contracts = _repeat(contract, _DEALS)

    def explain(after: State, turn: None) -> tuple[State, Array]:
        """The log-likelihood of the last move, [N]."""
        before = jax.vmap(take_back)(after)
        seat, positions = before.seat[0], before.position
        is_telling = after.played.any() & (seat != position.seat)  # in the game, and another's
        legal = jax.vmap(doudizhu.legal_moves)(positions)
        _, best = agent.best_moves(params, positions, legal, seat, is_telling, contracts)
        estimates_of = agent.estimator(params, positions, seat, contracts)
        made = estimates_of(jnp.arange(_DEALS), after.history[:, -1])
        regret = jnp.maximum(best[:, 0] - made[:, 0], 0) / _stake(agent, positions)
        return before, jnp.log(_SLIP + jnp.exp(-regret / _REGRET_SCALE))

    likelihoods = jax.lax.scan(explain, games, length=_TURNS_EXPLAINED)[1].sum(axis=0)
    likelihoods, kept = jax.lax.top_k(likelihoods, _KEPT_DEALS)
    return take(games, kept), jax.nn.softmax(likelihoods)


def _roll_out(
    agent: Agent,
    params: Weights,
    games: State,
    contract: Contract | None,
    moves: Array,
    where: Array,
) -> Array:
    """The mover's rewards after each of `moves`, [M], in each of `games`: [M, N, objectives]."""
    seat = games.seat[0]

    def after(move: Array, is_wanted: Array) -> State:
        stepped = jax.vmap(doudizhu.step, (0, None))(games, move)
        return stepped._replace(hands=stepped.hands * is_wanted)  # no cards, so nothing to play

    batch = join_leading_axes(jax.vmap(after)(moves, where))
    ends, _ = play_out(agent, params, batch, seat + 1, _repeat(contract, len(batch.seat)))
    rewards = [doudizhu.score(ends, objective)[:, seat] for objective in agent.objectives]
    return jnp.stack(rewards, axis=-1).reshape(len(moves), len(games.seat), -1)


def _stake(agent: Agent, position: Position) -> Array:
    return reward_for_winning(position.bombs, agent.objectives[0])


def _repeat(contract: Contract | None, n: int) -> Contract | None:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (n, *x.shape)), contract)
