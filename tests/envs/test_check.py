import re

import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from jaxmarl_envs import InputError, check_env
from tests.envs.toy import EVERY_ACTION, EVERY_OBSERVATION, Toy


def assert_refused(env, message):
    with pytest.raises(InputError, match=re.escape(message)):
        check_env(env, episodes=1)


@pytest.mark.parametrize("action_space", EVERY_ACTION, ids=str)
def test_every_kind_of_space_passes(action_space):
    check_env(Toy(observation_space=EVERY_OBSERVATION, action_space=action_space), episodes=1)


def test_a_far_time_limit_and_plain_python_flags_pass():
    check_env(Toy(lambda time: {"truncated": False}, max_steps=10**12), episodes=1)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"n_agents": 0}, "n_agents must be a whole number"),
        ({"max_steps": 2.0}, "max_steps must be a whole number"),
        ({"max_steps": 2}, "terminated or truncated must be true within max_steps (2)"),
        ({"action_space": Discrete(3, start=1)}, "action_space must be"),
        ({"action_space": Box(0, 3, (2,), np.int32)}, "action_space must be"),
        ({"action_space": Box(0.0, 1.0, (2, 2))}, "action_space must be"),
        ({"observation_space": Tuple([Discrete(2)])}, "observation_space must be"),
        ({"observation_space": Dict(a=Dict(b=Discrete(2)))}, "observation_space['a'] must be"),
        ({"reset": lambda key: (0, {})}, "reset must return (state, TimeStep)"),
        ({"step": lambda state, action: 0}, "step failed with TypeError"),
        ({"step": lambda *_: (0.5, Toy().reset(0)[1])}, "state is int32[] after reset, but float"),
        ({"step": lambda *_: ((), Toy().reset(0)[1])}, "state must have the same fields"),
        ({"hears": lambda state: jnp.ones(2, bool)}, "hears must return bool[2, 2], not bool[2]"),
    ],
)
def test_a_wrong_member_is_named(members, message):
    assert_refused(Toy(**members), message)


def test_a_missing_member_is_named():
    assert_refused(None, "n_agents is missing")


@pytest.mark.parametrize(
    ("field", "value", "rule"),
    [
        ("obs", lambda t: jnp.zeros(3), "must be float32[2, 3] after reset, not float32[3]"),
        ("obs", lambda t: {"a": jnp.zeros((2, 3))}, "must hold obs after reset"),
        ("obs", lambda t: jnp.full((2, 3), 2.0 * (t == 2)), "must stay within"),
        ("obs", lambda t: jnp.full((2, 3), t / 9), "must stay as it is"),
        ("global_state", lambda t: None, "must be an array"),
        ("global_state", lambda t: 1 / (t[None] - 1), "must be finite"),
        ("action_mask", lambda t: jnp.ones((2, 3)), "must be bool[2, 3]"),
        ("action_mask", lambda t: jnp.full((2, 3), t < 3), "must allow every agent an action"),
        ("alive", lambda t: jnp.zeros(2, bool), "must be true for some agent"),
        ("reward", lambda t: 0.0, "must be float32[2]"),
        ("reward", lambda t: jnp.ones(2), "must be zero after reset"),
        ("reward", lambda t: jnp.full(2, t / 9), "must be zero once the game is done"),
        ("terminated", lambda t: t == 3, "must stay as it is"),
        ("terminated", lambda t: t >= 0, "and truncated must be false after reset"),
        ("truncated", lambda t: jnp.zeros(2, bool), "must be bool[]"),
    ],
)
def test_a_wrong_field_is_named(field, value, rule):
    assert_refused(Toy(lambda time: {field: value(time)}), f"The game's {field} {rule}")


def test_the_wrong_part_of_a_dict_is_named():
    space = Dict(card=Discrete(3))
    env = Toy(lambda time: {"obs": {"card": jnp.full(2, time)}}, observation_space=space)
    assert_refused(env, "obs['card'] must stay within")


def test_every_component_needs_a_legal_choice():
    mask = np.array([[1, 1, 0, 0]] * 2, bool)
    env = Toy(lambda time: {"action_mask": mask}, action_space=MultiDiscrete([2, 2]))
    assert_refused(env, "action_mask must allow")


def test_a_python_branch_is_traced_to_its_line():
    with pytest.raises(InputError, match=r"jnp.where in place of `if`.*test_check.py, line \d+"):
        check_env(Toy(lambda time: {} if time > 0 else {"alive": None}))
