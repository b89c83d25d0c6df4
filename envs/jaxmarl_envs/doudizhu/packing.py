"""Scoring the legal moves of a whole batch, which are few on average but up to 519 in one game.

They are laid end to end and cut into chunks of one shape. The number of chunks varies at run
time, so there is no cap to drop a move and the only padding is in the last chunk.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.legal import LegalMoves
from jaxmarl_envs.errors import require_count


class Chunk(NamedTuple):
    """C candidate moves, sorted by game and then by move."""

    game: Array  # [C] int32, an index into the batch
    move: Array  # [C] int32
    valid: Array  # [C] bool. Padding is false, and holds a real game and one of its moves


def pack_moves(legal: LegalMoves, counts: Array, index: ArrayLike, size: int) -> Chunk:
    """Chunk number `index` of the first `counts`, [B], legal moves of each game.

    `counts` is `legal.count`, or zero to leave a game out. There are ceil(sum / size) chunks.
    """
    ends = jnp.cumsum(counts)
    slot = index * size + jnp.arange(size)
    valid = slot < ends[-1]
    # Each game that ends at or before a slot moves that slot on to the next game.
    ended = jnp.zeros(size, jnp.int32).at[jnp.maximum(ends - index * size, 0)].add(1, mode="drop")
    game = jnp.minimum(jnp.cumsum(ended), len(counts) - 1)
    k = jnp.where(valid, slot - (ends - counts)[game], 0)
    move = jax.vmap(LegalMoves.nth)(jax.tree.map(lambda field: field[game], legal), k)
    return Chunk(game, move, valid)


def best_moves(
    legal: LegalMoves,
    value_of: Callable[[Array, Array], Array],
    chunk_size: int = 512,
    where: ArrayLike = True,
) -> Array:
    """The legal move of highest value in each of B games, [B] int32. Ties go to the first.

    `value_of(game, move)` maps two [chunk_size] arrays to values, [chunk_size]. Games with only
    one legal move, and those outside `where`, [B], are not scored and get their first move. NaN
    never wins, and there is no reverse gradient.
    """
    return best_estimates(legal, lambda *both: value_of(*both)[:, None], chunk_size, where)[0]


def best_estimates(
    legal: LegalMoves,
    estimates_of: Callable[[Array, Array], Array],
    chunk_size: int,
    where: ArrayLike = True,
    n_estimates: int = 1,
) -> tuple[Array, Array]:
    """`best_moves` by the first of each move's estimates, and that move's, [B, n_estimates].

    A game that is not scored has estimates of -inf.
    """
    require_count("chunk_size", chunk_size, minimum=1)
    counts = jnp.where((legal.count > 1) & where, legal.count, 0)

    def improve(index: Array, best: tuple[Array, ...]) -> tuple[Array, ...]:
        best_move, of_best, best_value = best
        game, move, valid = pack_moves(legal, counts, index, chunk_size)
        estimates = estimates_of(game, move).astype(jnp.float32)
        value = jnp.where(valid & ~jnp.isnan(estimates[:, 0]), estimates[:, 0], -jnp.inf)
        top_value = best_value.at[game].max(value)
        no_move = jnp.iinfo(jnp.int32).max
        contender = jnp.where(value == top_value[game], move, no_move)
        top_move = jnp.full_like(best_move, no_move).at[game].min(contender)
        best_move = jnp.where(top_value > best_value, top_move, best_move)
        row = jnp.where(valid & (move == best_move[game]), game, len(counts))
        return best_move, of_best.at[row].set(estimates, mode="drop"), top_value

    first = jax.vmap(lambda moves: moves.nth(0))(legal)
    unscored = jnp.full((len(first), n_estimates), -jnp.inf, jnp.float32)
    n_chunks = -(-counts.sum() // chunk_size)
    return jax.lax.fori_loop(0, n_chunks, improve, (first, unscored, unscored[:, 0]))[:2]
