import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

from jaxmarl_envs import VmapBatch, make
from jaxmarl_envs.batch import step_and_restart_keys
from jaxmarl_port.xla.trees import take

BATCH = VmapBatch(make("switch"))
TELLS = np.random.default_rng(0).random((12, 6)) < 0.15  # [T, B], so that endings are staggered


def play(tells, keys):
    def advance(state, inputs):
        tell, keys = inputs
        state, step = BATCH.step(state, jnp.repeat(tell[:, None], 3, 1).astype(int), keys)
        return state, (state.day, step)

    return jax.lax.scan(advance, BATCH.reset(keys[0])[0], (tells, keys[1:]))[1]


@pytest.fixture(scope="module")
def keys():
    return jax.random.split(jax.random.key(0), (13, 6))


@pytest.fixture(scope="module")
def played(keys):
    return jax.device_get(jax.jit(play)(TELLS, keys))


def test_a_game_restarts_in_the_step_that_ends_it(played):
    days, (outcome, upcoming) = played
    done = outcome.done
    assert set(done.sum(axis=1)) >= {0, 1}
    assert done[TELLS].all()
    np.testing.assert_array_equal(days == 0, done)
    assert not upcoming.done.any()
    assert not upcoming.reward.any()
    assert outcome.reward[TELLS].all()
    elapsed_at_the_end = outcome.global_state[done][:, -1]
    assert (elapsed_at_the_end > 0).all()
    assert not upcoming.global_state[done][:, -1].any()


def test_both_sides_are_equal_for_a_game_that_goes_on(played):
    step = played[1]
    chex.assert_trees_all_equal(*jax.tree.map(lambda x: x[~step.outcome.done], step))


def test_a_game_plays_the_same_however_the_batch_is_divided(played, keys):
    alone = jax.jit(play)(TELLS[:, 4:5], keys[:, 4:5])
    chex.assert_trees_all_equal(alone, jax.tree.map(lambda x: x[:, 4:5], played))


def test_it_plays_the_same_under_shard_map_and_vmap(played, keys):
    games = PartitionSpec(None, "games")
    mesh = Mesh(jax.devices()[:1], ("games",))
    sharded = jax.shard_map(play, mesh=mesh, in_specs=games, out_specs=games, check_vma=False)
    chex.assert_trees_all_equal(jax.device_get(jax.jit(sharded)(TELLS, keys)), played)
    mapped = jax.jit(jax.vmap(play))(TELLS[None], keys[None])
    chex.assert_trees_all_equal(jax.tree.map(lambda x: x[0], mapped), played)


@pytest.mark.parametrize("size", [1, 19])
def test_a_game_with_large_steps_restarts_alike_however_many_end(size):
    """Of 19, a CPU resets three at a time, which does not divide them."""
    batch = VmapBatch(make("hanabi"))
    keys = jax.random.split(jax.random.key(0), (2, size))
    state, _ = jax.jit(batch.reset)(keys[0])
    fresh = jax.jit(batch.reset)(step_and_restart_keys(keys[1])[1])
    step, plays = jax.jit(batch.step), jnp.full((size, 2), 5)
    assert "scatter" in step.lower(state, plays, keys[1]).as_text()
    order = np.random.default_rng(0).permutation(size)
    for n_ended in range(size + 1):
        ends = order < n_ended
        before = state._replace(lives=jnp.where(ends, 0, state.lives))
        after, (outcome, upcoming) = jax.device_get(step(before, plays, keys[1]))
        np.testing.assert_array_equal(outcome.done, ends)
        chex.assert_trees_all_equal(*take((fresh, (after, upcoming)), ends))
        chex.assert_trees_all_equal(*take((outcome, upcoming), ~ends))
        assert (after.mover[~ends] == 1).all()
