"""What each step of a rollout was worth."""

import chex
import jax
import jax.numpy as jnp
from jax import Array


def lambda_returns(
    reward: Array,
    next_value: Array,
    terminal: Array,
    done: Array,
    gamma: float,
    lambda_: float,
    value_mask: Array | None = None,
) -> Array:
    """G_t = r_t + gamma [(1 - lambda) V_t+1 + lambda G_t+1], [T, B, A].

    That is GAE's advantage plus the value. A `lambda_` of 0 gives one-step targets, and 1 plain
    returns. `next_value` is of the observation before any reset.

    A `terminal` step, [T, B], has no future. One that is only `done`, as at a time limit,
    bootstraps, and so does the last. The return passes over values outside `value_mask`, [T, B, A].
    """
    value_mask = jnp.ones(reward.shape, bool) if value_mask is None else value_mask
    chex.assert_rank([reward, next_value, value_mask, terminal, done], [3, 3, 3, 2, 2])
    is_cut = jnp.asarray(done).at[-1].set(True)[..., None]
    onwards = jnp.where(is_cut, 0, jnp.where(jnp.roll(value_mask, -1, axis=0), lambda_, 1))
    discount = jnp.where(terminal, 0, gamma)[..., None]

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        total = now[0] + now[1] * later
        return total, total

    terms = (reward + discount * (1 - onwards) * next_value, discount * onwards)
    return jax.lax.scan(step, jnp.zeros_like(reward[0]), terms, reverse=True)[1]


def n_step_sums(reward: Array, done: Array, gamma: float, n: int) -> tuple[Array, Array]:
    """Each step's discounted sum of up to `n` rewards, [T, B, ...], and how many it has, [T, B].

    A sum stops where its episode is `done`, [T, B], and at the end of the rollout.
    """
    goes_on = ~jnp.asarray(done).at[-1].set(True)
    carried = goes_on.reshape(goes_on.shape + (1,) * (reward.ndim - 2))
    total, length = reward, jnp.ones(done.shape, jnp.int32)
    for _ in range(min(n, len(done)) - 1):
        total = reward + jnp.where(carried, gamma * jnp.roll(total, -1, axis=0), 0)
        length = 1 + jnp.where(goes_on, jnp.roll(length, -1, axis=0), 0)
    return total, length


def values_while_waiting(value: Array, reward: Array, moves: Array, done: Array) -> Array:
    """For each player of a game of turns, what is left after a step of its last turn's `value`.

    All are [T, B, A], except `done`, [T, B]. A critic learns only the value of the player that
    `moves`, so where a rollout is cut, a waiting player bootstraps from this instead.
    """
    chex.assert_rank([value, reward, moves, done], [3, 3, 3, 2])

    def step(held: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        value, reward, moves, done = now
        left = jnp.where(moves, value, held) - reward
        return jnp.where(done[..., None], 0, left), left

    return jax.lax.scan(step, jnp.zeros_like(value[0]), (value, reward, moves, done))[1]
