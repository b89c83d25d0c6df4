"""Overcooked, and SMAX on the jaxmarl package, against what that package itself pays."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, VmapBatch, check_env, make, random_action
from jaxmarl_port import IppoConfig, Split, VdnConfig

pytest.importorskip("jaxmarl")
pytestmark = pytest.mark.filterwarnings("ignore:OvercookedV2 is now released")
slow = pytest.mark.slow


@slow
@pytest.mark.parametrize(
    ("name", "options"), [("smax/3m", {"engine": "jaxmarl"}), ("overcooked/coord_ring", {})]
)
def test_it_conforms_and_draws(name, options):
    env = make(name, max_steps=20, **options)
    check_env(env, episodes=2)
    frames = [env.render(env.reset(jax.random.key(seed))[0]) for seed in (0, 1)]
    assert (frames[0].dtype, frames[0].shape[2]) == (np.uint8, 3)
    assert (frames[0] != frames[1]).any()


@slow
def test_a_win_is_scored_exactly_when_jaxmarl_pays_for_one():
    env = make("smax/3m", engine="jaxmarl", max_steps=22)

    def episode(key):
        def advance(now, key):
            mask = now[1].action_mask
            charge = jnp.where(mask[:, 5:].any(axis=1), 5 + mask[:, 5:].argmax(axis=1), 1)
            action = jnp.where(jax.random.uniform(key) < 0.1, 4, jnp.where(now[1].alive, charge, 4))
            now = env.step(now[0], action, key)
            return now, now[1].reward[0]

        (state, step), rewards = jax.lax.scan(advance, env.reset(key), jax.random.split(key, 23))
        return env.scores(state)["win_rate"], rewards, step, state.game.state.unit_alive

    won, rewards, last, alive = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 256))
    assert 0.1 < won.mean() < 0.9
    np.testing.assert_array_equal(won, rewards.max(axis=1) >= 1)
    np.testing.assert_array_equal(last.alive, alive[:, :3])
    np.testing.assert_array_equal(last.truncated, alive[:, :3].any(1) & alive[:, 3:].any(1))
    np.testing.assert_array_equal(last.terminated, ~last.truncated)


@slow
@pytest.mark.parametrize("config", [IppoConfig, VdnConfig])
def test_shaping_fades_in_training_and_is_in_no_return(config):
    sizes = {"n_envs": 32, "rollout": 40, "width": 4, "steps": 8 * 32 * 40}
    made = config(env="overcooked/cramped_room", env_options="max_steps=40", **sizes)
    learner = made.make_learner(Split())
    state, collect = jax.jit(learner.init)(jax.random.key(0)), jax.jit(learner.collect)
    for update, weight in ((0, 1), (1, 0.75), (3, 0.25), (4, 0), (7, 0)):
        batch = collect(state._replace(update=jnp.int32(update)))[1]
        assert not batch.episode_return.any()  # nobody delivers so soon
        onions = np.diff(np.stack([batch.observation.obs, batch.next_observation.obs]), axis=0)[0]
        onions = onions[:, :, 0][..., [16, 18]].sum(axis=(-3, -2, -1)).clip(0)
        paid = batch.reward.mean(axis=-1) if config is VdnConfig else batch.reward.sum(axis=-1)
        assert onions.any()
        plates = batch.next_observation.obs[..., 22] > batch.observation.obs[..., 22]
        no_plate = ~plates.any(axis=(-3, -2, -1))  # taking one may pay too
        np.testing.assert_allclose(paid[no_plate], 3 * weight * onions[no_plate], atol=1e-5)


@slow
def test_overcooked_keeps_the_shaping_that_jaxmarl_reports():
    env = make("overcooked/cramped_room", random_reset=True)
    batch, keys = VmapBatch(env), jax.random.split(jax.random.key(0), 512)
    state, step = jax.jit(batch.reset)(keys)
    play = jax.jit(lambda *x: batch.step_and_read(*x, env.last_shaping))
    for key in keys[:60]:  # until some cook has earned any
        action = random_action(env.action_space, step.action_mask, key)
        after, _, ours = play(state, action, keys)
        if ours.any():
            break
        state = after
    by_agent = {"agent_0": action[:, 0], "agent_1": action[:, 1]}
    theirs = jax.jit(jax.vmap(env._game.step_env))(keys, state.game, by_agent)[4]["shaped_reward"]
    np.testing.assert_array_equal(ours, np.stack(list(theirs.values()), axis=1))
    assert ours.any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("overcooked/cramped", {}, "Did you mean cramped_room"),
        ("overcooked/cramped_room", {"layout": "coord_ring"}, "sets layout"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


def test_without_the_package_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxmarl", None)
    with pytest.raises(InputError, match=r"coord_ring needs .* pip install jaxmarl"):
        make("overcooked/coord_ring")
