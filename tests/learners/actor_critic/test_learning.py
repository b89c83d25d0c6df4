"""Every network learns a game with a known answer. CI's cases try several options at once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import check_env
from tests.learners.games import Quiz, Walk, make_learner, quiz_score, train

SMALL = {"width": 16, "layers": 1, "n_envs": 32, "rollout": 6, "lr": 1e-2, "gamma": 1}
SMALL |= {"entropy": 0.1}
slow, learning = pytest.mark.slow, pytest.mark.learning


def study(game, updates=100, **options):
    """The greedy score, whose best is 1, and each head's mean squared error on the returns."""
    if options.get("algo") != "a2c":
        options |= {"epochs": 2, "minibatches": 1}
    learner = make_learner(game, steps=updates * 32 * 6, **SMALL | options)
    state, metrics = train(learner)
    errors = {
        head: 2 * float(metrics[f"{head}_loss"]) * float(np.mean(units.std**2))
        for head, units in state.algorithm.normalizers.items()
    }
    return quiz_score(learner, state.params), errors


def case(game, *marks, **options):
    words = [game.observation, game.action, *(f"{name}={v}" for name, v in options.items())]
    return pytest.param(game, options, marks=marks, id="-".join(words))


@pytest.mark.parametrize(
    ("game", "options"),
    [
        case(Quiz(delay=2), gru_layers=2, layer_norm=True, input_norm=True, activation="tanh"),
        case(
            Quiz("categories", "multi_discrete", delay=2),
            slow,
            gru_layers=1,
            chunk=3,
            shared_trunk=True,
            influence_layers=1,
            actor_value_weight=0.5,
            critic_head="dueling",
            popart=True,
        ),
        case(
            Quiz("image", "multi_binary", contrary=True),
            agent_id=True,
            algo="a2c",
            critic="local",
            shared_trunk=True,
            critic_head="q",
            init="xavier",
            cnn_layers="4x2x1",
        ),
        case(Quiz("entities", "box"), slow, critic_head="q", gae=False, value_norm=False),
        case(
            Quiz("mixed", contrary=True), slow, share_params=False, popart=True, cnn_layers="4x2x2"
        ),
        case(
            Quiz("mixed", contrary=True),
            slow,
            share_params=False,
            standardize_inputs=True,
            cnn_layers="4x2x2",
        ),
        case(Quiz(), learning, critic="local"),
        case(Quiz(), learning, critic_head="q"),
        case(Quiz(), learning, critic_head="dueling", activation="elu"),
        case(Quiz(), learning, head_layers=1, value_clip=0.2, activation="leaky_relu"),
        case(Quiz(action="box"), learning),
        case(
            Quiz(action="box", contrary=True), learning, critic_head="dueling", share_params=False
        ),
        case(Quiz(action="multi_binary"), learning, critic_head="dueling", popart=True),
        case(Quiz(action="multi_discrete"), learning, critic_head="q"),
        case(Quiz("image"), learning, encoder="cnn"),
        case(Quiz("entities"), learning, encoder="attention", append_self=False, attention_heads=2),
        case(Quiz("mixed"), learning, encoder="mlp"),
        case(Quiz(delay=2, contrary=True), learning, gru_layers=1, share_params=False),
        case(Quiz(delay=2), learning, gru_layers=1, shared_trunk=True, critic="local"),
    ],
)
def test_the_quiz_is_learnt(game, options):
    score, errors = study(game, **options)
    assert score > 0.95
    # The prize has a variance of 0.25, and only a central critic can see it coming.
    for head, error in errors.items():
        if head == "critic_value" and options.get("critic") != "local":
            assert error < 0.1
        else:
            assert 0.1 < error < 0.35


@slow
@pytest.mark.parametrize("game", [Quiz(delay=2), Quiz(contrary=True)], ids=["memory", "weights"])
def test_the_plain_network_cannot_pass_a_quiz_that_needs_more(game):
    check_env(game)
    assert study(game, agent_id=False)[0] < 0.65


@slow
@pytest.mark.parametrize(
    ("ending", "proper_time_limits", "is_endless"),
    [
        ("truncated", True, True),
        ("terminated", True, False),
        ("truncated", False, False),
    ],
)
def test_only_a_time_limit_is_worth_the_endless_sum(ending, proper_time_limits, is_endless):
    options = SMALL | {"gamma": 0.8, "proper_time_limits": proper_time_limits, "popart": True}
    learner = make_learner(Walk(ending, shows_time=False), steps=2e4, minibatches=1, **options)
    state, _ = train(learner)
    seen, memory, done, action = learner.algorithm.team.example()
    seen = seen._replace(global_state=jnp.array([[[[0.5, 0.0]]]]))
    output = jax.jit(learner.algorithm.team.unroll)(state.params, seen, memory, done, action)
    value = state.algorithm.normalizers["critic_value"].denormalize(
        output.values["critic_value"].expected
    )
    # With 2 to 5 steps to an episode, the steps left are worth 1.99 on average.
    np.testing.assert_allclose(value, 1 / (1 - 0.8) if is_endless else 1.99, rtol=0.1)
