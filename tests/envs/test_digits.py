import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import check_env, make

KEY = jax.random.key(0)
ENV = make("digits")


@pytest.mark.parametrize(("answers", "paid"), [([7, 3], 1.0), ([7, 0], 0.5), ([3, 7], 0.0)])
def test_naming_the_others_digit_pays_both_on_the_fifth_step(answers, paid):
    state = ENV.reset(KEY)[0]._replace(digits=jnp.array([3, 7]))
    for time in range(1, 7):
        state, step = ENV.step(state, jnp.array(answers), KEY)
        assert step.obs.argmax(-1).tolist() == [3, 7]
        assert step.reward.tolist() == [paid * (time == 5)] * 2
        assert step.terminated == (time >= 5)
        assert step.action_mask.sum() == (20 if time == 4 else 2)


def test_each_hears_the_other_after_the_first_step():
    state, _ = ENV.reset(KEY)
    assert not ENV.hears(state).any()
    assert ENV.hears(ENV.step(state, jnp.zeros(2, int), KEY)[0]).tolist() == [[0, 1], [1, 0]]


def test_digits_are_uniform_and_independent():
    digits = jax.jit(jax.vmap(ENV.reset))(jax.random.split(KEY, 100_000))[0].digits
    np.testing.assert_allclose(np.bincount(10 * digits[:, 0] + digits[:, 1]), 1000, atol=130)


def test_it_conforms():
    check_env(ENV)
