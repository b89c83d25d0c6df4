import re
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make, random_action

NAMES = ["mpe/simple_spread", "mpe/simple_reference", "mpe/simple_speaker_listener"]
TAG = "mpe/simple_tag"
KEY = jax.random.key(0)


def random_returns(env, episodes):
    def play(key):
        def advance(carry, key):
            action = random_action(env.action_space, carry[1].action_mask, key)
            carry = env.step(carry[0], action, key)
            return carry, carry[1].reward.mean()

        keys = jax.random.split(key, env.max_steps + 1)
        return jax.lax.scan(advance, env.reset(keys[0]), keys[1:])[1].sum()

    return np.asarray(jax.jit(jax.vmap(play))(jax.random.split(KEY, episodes)))


def placed(env, **fields):
    arrays = {field: jnp.array(value) for field, value in fields.items()}
    return jax.jit(env.reset)(KEY)[0]._replace(**arrays)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (NAMES[0], {"entities": True, "n_agents": 4}),
        (NAMES[1], {"variant": "paper"}),
        (NAMES[2], {"continuous_actions": True}),
        (TAG, {"n_prey": 2}),
    ],
)
def test_it_conforms(name, options):
    check_env(make(name, **options), episodes=2)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", [*NAMES, TAG])
def test_a_step_keeps_every_type_so_it_compiles_once(name, x64):
    env = make(name)
    with jax.enable_x64(x64):
        first = jax.eval_shape(env.reset, KEY)
        assert jax.eval_shape(env.step, first[0], np.zeros(env.n_agents, np.int32), KEY) == first
    assert first[1].obs.dtype == first[1].reward.dtype == np.float32


@pytest.mark.parametrize(("variant", "theirs", "n"), [("mpe2", -26.6, 500), ("paper", -222, 1000)])
def test_random_play_scores_as_in_the_original(variant, theirs, n):
    """Within three standard errors of the original's mean over `n` episodes."""
    returns = random_returns(make(NAMES[0], variant=variant), 10_000)
    assert returns.mean() == pytest.approx(theirs, abs=3 * float(returns.std()) / n**0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_docs_give_the_returns_of_random_play(name):
    page = (Path(__file__).parents[3] / "docs" / "games.md").read_text()
    settings = {}, {"continuous_actions": True}, {"variant": "paper"}
    means = [random_returns(make(name, **options), 100_000).mean() for options in settings]
    row = re.search(rf"`{name}` \| (-.*) \|", page)[1]
    assert means == pytest.approx([float(cell) for cell in row.split("|")], abs=0.06)


def test_the_papers_spread_moves_at_once_and_counts_self_collisions():
    env = make(NAMES[0], n_agents=2, variant="paper")
    state = placed(env, position=[[0.0, 0.0], [1.0, 1.0]], landmarks=[[0.35, 0.4], [1.0, 0.95]])
    state, step = jax.jit(env.step)(state, jnp.array([1, 4]), KEY)
    np.testing.assert_allclose(state.position, [[0.05, 0], [1, 0.95]], atol=1e-6)
    np.testing.assert_allclose(step.reward, 2 * (-0.5 - 1), atol=1e-6)
    assert "team" in env.return_convention


def test_the_papers_reference_sums_squared_distances():
    env = make(NAMES[1], variant="paper")
    landmarks = [[0.0, 2.0], [4.0, 0.0], [9.0, 9.0]]
    state = placed(env, position=[[0.0, 0.0], [1.0, 0.0]], landmarks=landmarks, goals=[1, 0])
    _, step = jax.jit(env.step)(state, jnp.array([[0, 7], [0, 2]]), KEY)
    assert step.reward.tolist() == [-13, -13]
    assert step.obs[:, -10:].argmax(-1).tolist() == [2, 7]


def test_the_papers_listener_costs_both_agents():
    env = make(NAMES[2], variant="paper")
    state = placed(env, position=[[0.0, 0.0]], landmarks=[[1.0, 2.0]] * 3)
    _, step = jax.jit(env.step)(state, jnp.array([2, 0]), KEY)
    assert step.reward.tolist() == [-10, -10]
    assert step.action_mask.tolist() == [[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]


@pytest.mark.parametrize(("variant", "reach"), [("mpe2", 1.0), ("paper", 0.8)])
def test_starts_are_uniform(variant, reach):
    reset = jax.jit(jax.vmap(make(NAMES[1], variant=variant).reset))
    worlds = jax.device_get(reset(jax.random.split(KEY, 9000))[0])
    for places, bound in ((worlds.position, 1.0), (worlds.landmarks, reach)):
        quantiles = np.quantile(places, np.linspace(0, 1, 5))
        np.testing.assert_allclose(quantiles, np.linspace(-bound, bound, 5), atol=0.02)
    np.testing.assert_allclose(np.bincount(worlds.goals @ [3, 1]), 1000, atol=120)


def test_agents_in_one_place_stay_finite_and_wild_actions_are_clipped():
    env = make(NAMES[0], continuous_actions=True)
    state, step = placed(env, position=[[0.0, 0.0]] * 3), jax.jit(env.step)
    action = np.eye(5, dtype=np.float32)[:3]
    result = step(state, action, KEY)
    chex.assert_tree_all_finite(result)
    chex.assert_trees_all_equal(result, step(state, 9 * action - 4, KEY))


def test_entities_hold_what_the_vector_does():
    envs = make(NAMES[0]), make(NAMES[0], entities=True)
    state = placed(envs[0])
    flat, rows = (jax.jit(env.step)(state, jnp.array([1, 2, 3]), KEY)[1].obs for env in envs)
    np.testing.assert_allclose(rows[:, 0, 2:4], flat[:, :2], atol=1e-6)
    np.testing.assert_allclose(rows[..., :2].reshape(3, -1), flat[:, 2:14], atol=1e-6)
    assert rows[0, :, 4:].argmax(-1).tolist() == [0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("corner", [1.0, 5.0])
@pytest.mark.parametrize("name", NAMES)
def test_a_frame_shows_the_agents_where_they_are(name, corner):
    env = make(name)
    state = placed(env, landmarks=[[0.0, 0.0]] * 3)
    frame = env.render(state._replace(position=np.full(state.position.shape, corner)))
    assert (frame.shape, frame.dtype) == ((320, 320, 3), np.uint8)
    drawn = (frame < 255).any(axis=-1)
    assert drawn[:100, 220:].any()
    assert drawn[160, 160]
    assert not drawn[200:].any()


def test_tag_has_two_sides_which_a_frame_tells_apart():
    env = make(TAG, n_predators=2, n_obstacles=1)
    assert (env.sides, env.cooperative) == ((0, 0, 1), False)
    state = placed(env, position=[[-0.75, 0], [0, 0.75], [0.75, 0]], landmarks=[[0.0, 0.0]])
    predator, obstacle, prey = env.render(state)[160, [80, 175, 240]]
    assert (predator.argmax(), prey.argmax(), obstacle.tolist()) == (0, 1, [64] * 3)


def test_tags_obstacles_start_within_nine_tenths_of_the_field():
    worlds = jax.jit(jax.vmap(make(TAG).reset))(jax.random.split(KEY, 1000))[0]
    reach = [np.abs(places).max() for places in (worlds.landmarks, worlds.position)]
    assert reach == pytest.approx([0.9, 1], abs=0.01)


@pytest.mark.parametrize(
    "options", [{"n_prey": 0}, {"n_predators": 0}, {"n_obstacles": -1}, {"variant": "paper"}]
)
def test_tag_refuses_bad_options_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make(TAG, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"n_agents": 0},
        {"max_steps": 0},
        {"variant": "papers"},
        {"local_ratio": 1.5},
        {"local_ratio": float("nan")},
        {"entities": 1},
        {"continuous_actions": "false"},
        {"continuous_actions": True, "variant": "paper"},
        {"local_ratio": 0.5, "variant": "paper"},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=".*".join(options)):
        make(NAMES[0], **options)
