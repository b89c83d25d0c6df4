"""The networks of card play, applied to positions of the game. N counts positions, or moves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS, LegalMoves, Objective, Position, State
from jaxmarl_envs.doudizhu.auction import Contract
from jaxmarl_envs.doudizhu.features import card_features
from jaxmarl_envs.doudizhu.game import reward_for_winning
from jaxmarl_envs.doudizhu.moves import is_bomb
from jaxmarl_envs.doudizhu.packing import best_estimates
from jaxmarl_port.learners.dmc import inputs
from jaxmarl_port.networks.douzero import STATE_LAYERS, MoveValue, initial_weights
from jaxmarl_port.xla.platforms import by_platform
from jaxmarl_port.xla.trees import take

Weights = dict[str, Any]  # by the network's name: a seat's, or SHARED
SHARED = "shared"

# A doudizhu.Player whose seat may be traced, so that one compiled turn serves all three.
AnySeatPlayer = Callable[[Position, Array, Any], Array]


class Rated(NamedTuple):
    """The legal moves of a position, in table order, and then padding."""

    moves: Array  # [519]
    estimates: Array  # [519, objectives], -inf for the padding


@dataclass(frozen=True)
class Agent:
    """The networks' shape. In every method, all positions are turns of `seat`, unless it is shared.

    `contracts` are left out for games without bidding.
    """

    width: int
    layers: int
    lstm_width: int
    kept_cards: bool
    hand_shape: bool = False
    shared: bool = False
    state_width: int = 0
    reads_bids: bool = False
    objectives: tuple[Objective, ...] = ("adp",)  # that it estimates. It plays for the first

    @property
    def network(self) -> MoveValue:
        n_outputs = 3 if self.has_heads else 1
        return MoveValue(self.width, self.layers, self.lstm_width, self.state_width, n_outputs)

    @property
    def has_heads(self) -> bool:
        """Whether it estimates both the chance to win and the points."""
        return len(self.objectives) > 1

    @property
    def names(self) -> tuple[str, ...]:
        """Of its networks."""
        return (SHARED,) if self.shared else SEATS

    def init(self, key: Array) -> Weights:
        def shapes(seat: int) -> Any:
            game = doudizhu.start(jnp.zeros((3, 15)))
            positions = jax.tree.map(lambda x: x[None], game.position)
            move = self._move_inputs(self._cards(positions), jnp.zeros(1, jnp.int32))
            return self.network.init(key, *self._state_inputs(positions, None, seat), move)

        keys = jax.random.split(key, len(SEATS))
        return {
            name: initial_weights(jax.eval_shape(partial(shapes, seat))["params"], keys[seat])
            for seat, name in enumerate(self.names)
        }

    def outputs(
        self,
        weights: Any,
        positions: Position,
        moves: Array,
        seat: int,
        contracts: Contract | None = None,
    ) -> Array:
        """For one move in each position, [N, outputs]. `weights` are the seat's own."""
        state = self._encode(weights, positions, contracts, seat)
        return self._outputs(weights, state, self._cards(positions), moves)

    def estimates(self, outputs: Array, bombs: Array, moves: Array) -> Array:
        """The expected reward under each objective, [N, objectives], after `bombs` and `moves`.

        The heads are the logit of winning, and how much a win and a loss would raise the stake.
        """
        if not self.has_heads:
            return outputs
        chance = jax.nn.sigmoid(outputs[:, 0])
        won, lost = 1 + outputs[:, 1], 1 + outputs[:, 2]
        known = jax.lax.stop_gradient(chance)  # so that the points' noise stays out of it
        in_stakes = known * won - (1 - known) * lost
        bombs = bombs + is_bomb(moves)
        return jnp.stack(
            [
                2 * chance - 1 if name == "wp" else reward_for_winning(bombs, name) * in_stakes
                for name in self.objectives
            ],
            axis=1,
        )

    def estimator(
        self, params: Weights, positions: Position, seat: ArrayLike, contracts: Contract | None
    ) -> Callable[[Array, Array], Array]:
        """From indices into `positions` and moves, both [C], to estimates, [C, objectives]."""

        def encode(seat: int) -> tuple[Array, Any]:
            weights = params[self.names[seat]]
            rest = {name: x for name, x in weights.items() if name not in STATE_LAYERS}
            return self._encode(weights, positions, contracts, seat), rest

        # Past the state's encoding, the seats' networks have the same shape.
        state, weights = jax.lax.switch(seat, [partial(encode, s) for s in range(len(self.names))])
        of_games = state, jax.lax.optimization_barrier(self._cards(positions)), positions.bombs

        def estimates_of(game: Array, move: Array) -> Array:
            state, cards, bombs = take(of_games, game)
            outputs = self._outputs(weights, state, cards, move)
            return self.estimates(outputs, bombs, move)

        return estimates_of

    def best_moves(
        self,
        params: Weights,
        positions: Position,
        legal: LegalMoves,
        seat: ArrayLike,
        where: ArrayLike = True,
        contracts: Contract | None = None,
    ) -> tuple[Array, Array]:
        """The legal move of highest value, [B], and its estimates, in the games `where`.

        A turn has about five candidates a game, which are rated in chunks. A CPU pays for the last
        one's padding, which this keeps below 5%, and for leaving its cache. A GPU pays for each
        chunk, so there one holds most turns whole, up to a size that fills it.
        """
        estimates_of = self.estimator(params, positions, seat, contracts)
        n_games, n_estimates = len(legal.count), len(self.objectives)

        def in_chunks_of(size: int) -> Callable[[], tuple[Array, Array]]:
            return partial(best_estimates, legal, estimates_of, max(size, 128), where, n_estimates)

        on_cpu, on_accelerator = min(n_games // 2, 256), min(8 * n_games, 8192)
        return by_platform(cpu=in_chunks_of(on_cpu), accelerator=in_chunks_of(on_accelerator))

    def rate_moves(self, params: Weights, position: Position, contract: Contract | None) -> Rated:
        """Every legal move of one position."""
        moves, is_legal = doudizhu.legal_moves(position).padded()
        positions, contracts = jax.tree.map(lambda x: x[None], (position, contract))
        estimates = self.estimator(params, positions, position.seat, contracts)(0 * moves, moves)
        return Rated(moves, jnp.where(is_legal[:, None], estimates, -jnp.inf))

    def player(self, params: Weights) -> AnySeatPlayer:
        """Greedy play, in games without bidding."""

        def play(positions: Position, keys: Array, seat: ArrayLike) -> Array:
            legal = jax.vmap(doudizhu.legal_moves)(positions)
            return self.best_moves(params, positions, legal, seat)[0]

        return play

    def _state_inputs(
        self, positions: Position, contracts: Contract | None, seat: int
    ) -> tuple[Array, Array]:
        parts = [] if self.shared else [doudizhu.state_features(positions, seat)]
        fields = inputs.relative_state(positions) if self.shared else []
        if self.reads_bids:
            fields += inputs.contract_fields(positions, contracts)
        parts += [inputs.as_floats(fields)] if fields else []
        history = doudizhu.history_features(positions)
        return jnp.concatenate(parts, axis=1, dtype=jnp.float32), history.astype(jnp.float32)

    def _encode(
        self, weights: Any, positions: Position, contracts: Contract | None, seat: int
    ) -> Any:
        state, history = self._state_inputs(positions, contracts, seat)
        return self.network.apply({"params": weights}, state, history, method="encode")

    def _cards(self, positions: Position) -> Any:
        """What `_move_inputs` needs of the positions."""
        return inputs.MoveContext.of(positions) if self.hand_shape else positions.hand

    def _move_inputs(self, cards: Any, moves: Array) -> Array:
        if self.hand_shape:
            return inputs.as_floats(inputs.move_fields(cards, moves, self.kept_cards))
        played = doudizhu.move_cards(moves)
        sets = jnp.stack([played, cards - played], axis=1) if self.kept_cards else played
        return card_features(sets).reshape(len(moves), -1).astype(jnp.float32)

    def _outputs(self, weights: Any, state: Array, cards: Any, moves: Array) -> Any:
        features = self._move_inputs(cards, moves)
        return self.network.apply({"params": weights}, state, features, method="value")


def play_out(
    agent: Agent, params: Weights, games: State, seat: ArrayLike, contracts: Contract | None
) -> tuple[State, Array]:
    """Greedy play in every seat: the ends of `games`, [B, ...], and their next moves, [B]."""

    def play_turn(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        games, first_moves, turn = carry
        positions, mover = games.position, (seat + turn) % len(SEATS)
        legal = jax.vmap(doudizhu.legal_moves)(positions)
        moves, _ = agent.best_moves(params, positions, legal, mover, contracts=contracts)
        return jax.vmap(doudizhu.step)(games, moves), jnp.where(turn, first_moves, moves), turn + 1

    first = games, jnp.zeros(len(games.seat), jnp.int32), jnp.int32(0)
    return jax.lax.while_loop(lambda carry: ~carry[0].finished.all(), play_turn, first)[:2]
