import itertools

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make


def test_every_pull_is_paid_by_its_distinct_levers():
    env, key = make("levers"), jax.random.key(0)
    pulls = np.array(list(itertools.product(range(5), repeat=5)))
    step = jax.jit(jax.vmap(lambda pull: env.step(env.reset(key)[0], pull, key)[1]))(pulls)
    np.testing.assert_array_equal(step.reward, [[(len(set(p)) - 1) / 4] * 5 for p in pulls])
    # Random play leaves each lever alone with a chance of (4/5)^5.
    assert np.mean(step.reward) == pytest.approx((5 * (1 - 0.8**5) - 1) / 4)
    assert np.all(step.terminated)


def test_agents_are_drawn_from_500_with_replacement():
    keys = jax.random.split(jax.random.key(0), 20_000)
    numbers = np.asarray(jax.jit(jax.vmap(make("levers").reset))(keys)[1].obs)
    assert set(numbers.ravel()) == set(range(500))
    all_differ = np.mean([len(set(team)) == 5 for team in numbers])
    assert all_differ == pytest.approx(np.prod(1 - np.arange(5) / 500), abs=0.004)


@pytest.mark.slow
def test_it_keeps_the_rules_of_every_game():
    check_env(make("levers", n_agents=3, population=7))


@pytest.mark.parametrize("options", [{"n_agents": 1}, {"population": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be a whole number"):
        make("levers", **options)
