"""Our engine alone, and the choice of engine."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_envs.smax.battle import ATTACK, STOP, WEST
from jaxmarl_envs.smax.game import Smax
from jaxmarl_envs.smax.scenarios import SCENARIOS
from tests.envs.smax.playing import scripted_action

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "name",
    [
        "3s_vs_5z",
        pytest.param("smacv2_20_units", marks=pytest.mark.slow),
        pytest.param("27m_vs_30m", marks=pytest.mark.slow),
    ],
)
def test_it_conforms_and_draws(name):
    env = make(f"smax/{name}", max_steps=20)
    check_env(env, episodes=2)
    reset = jax.jit(env.reset)
    frames = [env.render(reset(jax.random.key(seed))[0]) for seed in (0, 1)]
    assert (frames[0].dtype, frames[0].shape[2]) == (np.uint8, 3)
    assert (frames[0] != frames[1]).any()


def test_every_scenario_has_its_sizes():
    for name, (n_allies, n_enemies, _) in SCENARIOS.items():
        env, n_units = make(f"smax/{name}"), n_allies + n_enemies
        step = jax.eval_shape(env.reset, KEY)[1]
        assert step.obs.shape == (n_allies, *env.observation_space.shape)
        assert step.obs.shape[1] == 13 * n_units - 3
        assert step.global_state.shape == (12 * n_units,)
        assert step.action_mask.shape == (n_allies, env.action_space.n) == (n_allies, 5 + n_enemies)


def test_a_step_keeps_every_type_with_64_bits():
    env = make("smax/smacv2_5_units")
    with jax.enable_x64(True):
        first = jax.eval_shape(env.reset, KEY)
        after = jax.eval_shape(env.step, first[0], np.zeros(5, int), KEY)
    assert first == after == jax.eval_shape(env.reset, KEY)


def test_a_win_a_draw_a_wall_and_the_time_limit():
    """One marine of each side is left, four paces apart and a shot from death."""
    env = make("smax/3m", won_battle_bonus=3)
    place = jnp.array([[0.5, 9, 9, 4.5, 9, 9], [5, 9, 9, 5, 9, 9]])
    duel = env.reset(KEY)[0]._replace(place=place, health=jnp.array([9.0, 0, 0, 9, 0, 0]))
    reloading = duel._replace(cooldown=duel.cooldown.at[3].set(0.6))
    step = jax.jit(env.step)

    def outcome(battle, action):
        battle, after = step(battle, jnp.array([action, STOP, STOP]), KEY)
        won = env.scores(battle)["win_rate"]
        return float(after.reward[2]), float(won), bool(after.terminated), bool(after.truncated)

    damage = 9 / 45 / 3
    assert outcome(reloading, ATTACK) == (pytest.approx(3 + damage), 1, True, False)
    assert outcome(duel, ATTACK) == (pytest.approx(damage), 0, True, False)
    assert outcome(reloading, WEST) == (0, 0, True, False)
    assert outcome(reloading._replace(time=jnp.int32(99)), STOP) == (0, 0, False, False)
    assert outcome(reloading._replace(time=jnp.int32(100)), STOP) == (0, 0, False, True)


def test_a_game_plays_alike_alone_in_a_batch_and_in_a_batch_of_batches():
    env = make("smax/smacv2_5_units")

    def play(start, key):
        def advance(now, key):
            arguments = now[0], scripted_action(env, now[1], key, 0.2), key
            return jax.lax.cond(now[1].done, lambda *_: now, env.step, *arguments), None

        return jax.lax.scan(advance, env.reset(start), jax.random.split(key, 6))[0]

    starts, keys = jax.random.split(KEY, 2), jax.random.split(jax.random.key(1), 3)
    together = jax.jit(jax.vmap(jax.vmap(play, (None, 0)), (0, None)))(starts, keys)
    alone = jax.jit(play)
    assert together[1].reward.any()
    for index in np.ndindex(2, 3):
        expected = jax.tree.leaves(alone(starts[index[0]], keys[index[1]]))
        for ours, theirs in zip(jax.tree.leaves(together), expected, strict=True):
            np.testing.assert_allclose(ours[index], theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("smax/2s3", {}, "Did you mean 2s3z"),
        ("SMAX/3M", {"num_allies": 4}, "smax/3m sets num_allies"),
        ("smax/3m", {"max_step": 4}, "no option max_step. Did you mean max_steps"),
        ("smax/3m", {"max_steps": 0}, "max_steps must be a whole number"),
        ("smax/3m", {"attack_mode": "closer"}, "Did you mean closest"),
        ("smax/3m", {"enemy_shoots": "no"}, "must be true or false"),
        ("smax/3m", {"won_battle_bonus": "big"}, "must be a number"),
        ("smax/3m", {"engine": "host"}, "no SMAX engine 'host'"),
        ("smax/3m", {"engine": "native", "map_width": 40}, "map_width. Choose the engine jaxmarl"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


def test_only_the_packages_engine_needs_the_package():
    script = """
import sys
sys.modules["jaxmarl"] = None
import pytest, jaxmarl_port, jaxmarl_envs
assert jaxmarl_port.MappoConfig(env="smax/3m").engine == "native"
with pytest.raises(jaxmarl_envs.InputError, match="engine jaxmarl needs .* pip install jaxmarl"):
    jaxmarl_envs.make("smax/3m", map_width=40)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_what_ours_lacks_is_played_on_the_packages(monkeypatch, caplog):
    pytest.importorskip("jaxmarl")
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    assert type(make("smax/3m", max_steps=5, walls_cause_death=0)) is Smax
    assert make("smax/3m", max_steps=5).on_engine("jaxmarl").max_steps == 6
    assert make("smax/3m", action_type="continuous").action_space.shape == (4,)
    monkeypatch.setitem(MAP_NAME_TO_SCENARIO, "mine", MAP_NAME_TO_SCENARIO["3s_vs_5z"])
    assert make("smax/mine", smacv2_position_generation=True).engine == "jaxmarl"
    assert "smacv2_position_generation has no effect" in caplog.text
