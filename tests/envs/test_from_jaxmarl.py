import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make, random_action

pytest.importorskip("jaxmarl")
pytestmark = [
    pytest.mark.filterwarnings("ignore:OvercookedV2 is now released"),
    pytest.mark.usefixtures("quick_compiling"),
]

SMALL = {
    "HeuristicEnemySMAX": {"scenario": "3m"},
    "overcooked": {"layout": "coord_ring", "max_steps": 12},
    "hanabi": {},
    "MPE_simple_speaker_listener_v4": {"action_type": "Continuous", "damping": 0.1},
}


@pytest.mark.parametrize("name", SMALL)
def test_an_episode_equals_the_one_that_jaxmarl_plays(name):
    env = make(f"jaxmarl/{name.lower()}", **SMALL[name])
    theirs, key = env._game, jax.random.key(0)
    their_state = theirs.reset(key)[1]
    state, step = env.reset(key)
    choose = jax.jit(lambda mask, key: random_action(env.action_space, mask, key))
    # Run eagerly, the adapter shares the game's compiled step with this test.
    theirs.step_env = jax.jit(theirs.step_env)
    alive, dones = [], {"__all__": False}
    while not dones["__all__"]:
        key, step_key = jax.random.split(key)
        action = np.asarray(choose(step.action_mask, key))
        actions = {
            agent: own[mask] if own.ndim else own
            for agent, own, mask in zip(theirs.agents, action, step.action_mask, strict=True)
        }
        obs, their_state, rewards, dones, _ = theirs.step_env(step_key, their_state, actions)
        state, step = jax.device_get(env.step(state, action, step_key))
        for index, agent in enumerate(theirs.agents):
            np.testing.assert_array_equal(step.obs[index, ..., : obs[agent].shape[-1]], obs[agent])
            assert step.reward[index] == rewards[agent]
        assert step.done == dones["__all__"]
        alive.append(step.alive)

    assert step.truncated == (len(alive) == env.max_steps) == (not step.terminated)
    assert step.terminated == (name in ("HeuristicEnemySMAX", "hanabi"))
    assert np.all(alive) == (name != "HeuristicEnemySMAX")
    assert step.obs[0] in env.observation_space


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SMALL, "SMAX", "overcooked_v2", "MPE_simple_tag_v3"])
def test_it_conforms(name):
    check_env(make(f"jaxmarl/{name}", **SMALL.get(name, {})), episodes=2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hanaby", {}, "Did you mean hanabi"),
        ("SMAX", {"scenario": "3n"}, "no scenario '3n'"),
        ("overcooked", {"layout": "cramped"}, "Did you mean cramped_room"),
        ("overcooked", {"max_steps": 0}, "max_steps"),
        ("hanabi", {"players": 3}, "players"),
        ("MPE_simple_spread_v3", {"num_agent": 2}, "num_agent"),
        ("MPE_simple_spread_v3", {"action_type": "x"}, "not supported"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(f"jaxmarl/{name}", **options)


def test_importing_it_prints_nothing():
    script = "from jaxmarl_envs.from_jaxmarl import find_factory; find_factory('hanabi')"
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
