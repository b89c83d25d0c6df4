import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make


def test_only_picking_the_speakers_object_pays():
    env, objects = make("referential", values=3), list(itertools.product(range(3), repeat=2))

    def play(key, pick):
        state, first = env.reset(key)
        state, waited = env.step(state, jnp.zeros(2, int), key)
        _, last = env.step(state, jnp.stack([0, pick]), key)
        return first.obs, waited.reward, last.reward, last.terminated

    keys, picks = jax.random.split(jax.random.key(0), 9000), np.arange(9000) % 9
    obs, early, reward, has_ended = jax.device_get(jax.jit(jax.vmap(play))(keys, picks))
    seen = np.array([objects.index(tuple(x)) for x in obs[:, 0].reshape(-1, 2, 3).argmax(axis=-1)])
    np.testing.assert_array_equal(reward.T, [seen == picks] * 2)
    assert np.bincount(seen) == pytest.approx([1000] * 9, abs=100)
    assert (obs[:, 1].any(), early.any(), has_ended.all()) == (False, False, True)


@pytest.mark.slow
def test_it_keeps_the_rules_of_every_game():
    check_env(make("referential", attributes=3, values=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"values": 1}, "values"), ({"attributes": 0}, "attributes"), ({"values": 65}, "4,225 obj")],
)
def test_sizes_that_make_no_game_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make("referential", **options)
