import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import CommunicationEnv, InputError, check_env, make
from jaxmarl_envs.switch import TELL, SwitchRiddle


class Scheduled(SwitchRiddle):
    """The real rules, with the day's prisoner passed in place of the key."""

    def _draw_occupant(self, key):
        return key


def returns_of_every_schedule(n_agents, tells):
    env = Scheduled(n_agents)

    def play(schedule):
        def day(state, tomorrow):
            state, step = env.step(state, jnp.full(n_agents, TELL * tells(state)), tomorrow)
            return state, step.reward

        return jax.lax.scan(day, env.reset(schedule[0])[0], jnp.roll(schedule, -1))[1].sum(0)

    schedules = np.indices([n_agents] * env.max_steps, np.int32).reshape(env.max_steps, -1).T
    returns = np.asarray(jax.jit(jax.vmap(play))(schedules))
    assert (returns == returns[:, :1]).all()
    return returns[:, 0].astype(int)


@pytest.mark.parametrize(("n_agents", "won", "schedules"), [(3, 540, 729), (4, 818520, 1048576)])
def test_the_oracle_equals_the_closed_form_and_brute_force(n_agents, won, schedules):
    assert make("switch", n_agents=n_agents).oracle_return == won / schedules
    returns = returns_of_every_schedule(n_agents, lambda state: state.visited.all())
    assert (returns.sum(), len(returns)) == (won, schedules)


def test_always_telling_on_the_last_day():
    assert returns_of_every_schedule(3, lambda state: state.day == 5).sum() == 351


def test_telling_at_once_always_loses_and_silence_pays_nothing():
    assert (returns_of_every_schedule(3, lambda state: True) == -1).all()
    assert (returns_of_every_schedule(3, lambda state: False) == 0).all()


def test_only_the_occupant_sees_the_room_and_may_tell():
    env = Scheduled()
    state, step = env.reset(jnp.int32(1))
    assert step.obs[:, 0].tolist() == step.action_mask[:, TELL].tolist() == [0, 1, 0]
    assert not env.step(state, jnp.array([TELL, 0, TELL]), jnp.int32(0))[1].done


def test_todays_prisoner_hears_yesterdays():
    env = Scheduled()
    for yesterday, today in itertools.product(jnp.arange(3), repeat=2):
        state, _ = env.reset(yesterday)
        assert not env.hears(state).any()
        state, _ = env.step(state, jnp.zeros(3, int), today)
        assert np.argwhere(env.hears(state)).tolist() == [[today, yesterday]]


def test_prisoners_are_drawn_uniformly_and_independently():
    env = make("switch")

    def two_days(keys):
        first, _ = env.reset(keys[0])
        return 3 * first.occupant + env.step(first, jnp.zeros(3, int), keys[1])[0].occupant

    pairs = jax.jit(jax.vmap(two_days))(jax.random.split(jax.random.key(0), (90_000, 2)))
    np.testing.assert_allclose(np.bincount(pairs), 10_000, atol=400)


def test_it_conforms():
    env = make("switch")
    check_env(env)
    assert isinstance(env, CommunicationEnv)


@pytest.mark.parametrize("options", [{"n_agents": 1}, {"n_agents": 2.5}, {"max_steps": 2}])
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make("switch", **options)
