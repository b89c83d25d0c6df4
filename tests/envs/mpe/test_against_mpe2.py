"""Whole episodes beside the mpe2 package, from copied starts."""

import importlib

import jax
import numpy as np
import pytest

from jaxmarl_envs import make

pytest.importorskip("mpe2")

MODULES = {
    "simple_spread": "simple_spread_v4",
    "simple_reference": "simple_reference_v3",
    "simple_speaker_listener": "simple_speaker_listener_v4",
    "simple_tag": "simple_tag_v4",
}
THEIR_NAMES = {"n_agents": "N", "max_steps": "max_cycles"}
THEIR_NAMES |= {"n_predators": "num_adversaries", "n_prey": "num_good"}
THEIR_NAMES |= {"n_obstacles": "num_obstacles"}


def copy_start(world, template):
    """Our state for mpe2's `world`, which is first rounded to our precision, to be equal."""
    real = template.position.dtype.type
    for entity in world.entities:
        entity.state.p_pos = entity.state.p_pos.astype(real).astype(np.float64)
    speakers = [agent for agent in world.agents if not agent.silent]
    return template._replace(
        position=real([agent.state.p_pos for agent in world.agents if agent.movable]),
        landmarks=real([landmark.state.p_pos for landmark in world.landmarks]).reshape(-1, 2),
        goals=np.int32([world.landmarks.index(agent.goal_b) for agent in speakers]),
    )


def pad(rows, width):
    return np.stack([np.pad(row, (0, width - len(row))) for row in rows])


def compare(name, episodes, **options):
    """The largest difference in each episode, and the number of steps with a collision."""
    ours = make(f"mpe/{name}", **options)
    theirs = importlib.import_module(f"mpe2.{MODULES[name]}").parallel_env(
        **{THEIR_NAMES.get(option, option): value for option, value in options.items()}
    )
    key = jax.random.key(0)
    template, step = jax.jit(ours.reset)(key)[0], jax.jit(ours.step)
    agents, world = theirs.possible_agents, theirs.unwrapped.world
    errors, collisions, is_tag = np.zeros(episodes), 0, name == "simple_tag"
    for episode in range(episodes):
        theirs.reset(seed=episode)
        for index, agent in enumerate(agents):
            theirs.action_space(agent).seed(100 * episode + index)
        state, was_paid = copy_start(world, template), False
        while theirs.agents:
            actions = [theirs.action_space(agent).sample() for agent in agents]
            action = pad(actions, *ours.action_space.shape) if ours.action_space.shape else actions
            state, shown = jax.device_get(step(state, np.asarray(action), key))
            obs, reward, terminated, truncated, _ = theirs.step(
                dict(zip(agents, actions, strict=True))
            )
            differences = [
                shown.obs - pad([obs[agent] for agent in agents], shown.obs.shape[1]),
                shown.reward - [reward[agent] for agent in agents],
                shown.global_state - theirs.state(),
            ]
            errors[episode] = np.max([errors[episode], *(abs(d).max() for d in differences)])
            assert shown.terminated == any(terminated.values())
            assert shown.truncated == any(truncated.values())
            collisions += shown.reward[0] > 0 if is_tag else np.ptp(shown.reward) > 0.1
            was_paid |= reward[agents[0]] > 0
        assert not is_tag or ours.winner(state) == (0 if was_paid else 1)
    return errors, collisions


@pytest.mark.optimised  # cheap compiling rounds differently, which collisions magnify
@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("name", list(MODULES)[:3])
def test_whole_episodes_match(name, continuous):
    is_spread = name == "simple_spread"
    errors, collisions = compare(name, 100 if is_spread else 10, continuous_actions=continuous)
    assert errors.max() < 1e-5
    assert collisions > 50 or not is_spread


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("simple_spread", {"n_agents": 1}),
        ("simple_spread", {"n_agents": 5, "local_ratio": 0.2, "max_steps": 10}),
        ("simple_reference", {"local_ratio": 0.9, "max_steps": 40}),
    ],
)
def test_options_match(name, options):
    assert compare(name, 5, **options)[0].max() < 1e-5


@pytest.mark.parametrize("episodes", [20, pytest.param(2000, marks=pytest.mark.slow)])
def test_in_double_precision_only_the_rounding_of_the_outputs_is_left(episodes):
    with jax.enable_x64(True):
        errors, collisions = compare("simple_spread", episodes)
    assert errors.max() < 1e-6
    assert collisions > episodes / 2


@pytest.mark.parametrize(
    ("episodes", "options"),
    [
        (40, {}),
        (40, {"continuous_actions": True}),
        (8, {"n_predators": 4, "n_prey": 3, "n_obstacles": 5, "max_steps": 50}),
        (2, {"n_predators": 1, "n_obstacles": 0, "max_steps": 200}),  # the prey strays far
    ],
)
def test_tag_matches_and_its_predators_win_if_they_were_ever_paid(episodes, options):
    with jax.enable_x64(True):
        errors, touches = compare("simple_tag", episodes, **options)
    assert errors.max() < 1e-5
    assert touches > 0 or options.get("n_predators") == 1


@pytest.mark.slow
def test_in_single_precision_few_collisions_magnify_rounding_beyond_the_tolerance():
    errors, _ = compare("simple_spread", 2000)
    print(f"{np.sum(errors >= 1e-5)} beyond 1e-5, median {np.median(errors)}, most {errors.max()}")
    assert np.mean(errors < 1e-5) > 0.98
    assert errors.max() < 1e-3
