"""The parts of an actor-critic against SciPy, closed forms and plainer versions of themselves."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from scipy import stats

from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.critics import BoxValues, ChoiceValues, StateValues, rescale_outputs
from jaxmarl_port.networks.distributions import Choices, Gaussian, PolicyHead, to_game
from jaxmarl_port.networks.encoders import Attention, flatten
from jaxmarl_port.networks.recurrence import GRUCell
from jaxmarl_port.xla.kernels.gru import step_gru, unroll_gru

STYLE = Style(4, "tanh", "xavier", layer_norm=False)
close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


def random_weights(module, *arguments):
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(module.init, jax.random.key(0), *arguments)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), shapes)


@pytest.mark.parametrize("fast", [unroll_gru, step_gru])
def test_the_fast_gru_has_the_cells_outputs_and_gradients(fast):
    rng = np.random.default_rng(0)
    start, x, done = rng.normal(size=(3, 4)), rng.normal(size=(6, 3, 5)), rng.random((6, 3)) < 0.3
    cell = GRUCell(4, jax.nn.initializers.zeros, jax.nn.initializers.zeros)

    def plain(weights, start, x, done):
        def step(hidden, now):
            state, _ = cell.apply({"params": weights}, hidden, now[0])
            return jnp.where(now[1][:, None], 0, state), state

        return jax.lax.scan(step, start, (x, done))[1]

    def with_gradients(unroll):
        loss = jax.value_and_grad(lambda *inputs: jnp.sin(unroll(*inputs, done)).sum(), (0, 1, 2))
        return jax.jit(loss)(random_weights(cell, start, x[0])["params"], start, x)

    jax.tree.map(close, with_gradients(fast), with_gradients(plain))


@pytest.mark.parametrize(
    ("space", "mask", "n_legal"),
    [
        (Discrete(4), [1, 0, 1, 1], 3),
        (MultiDiscrete([2, 4]), [1, 1, 0, 1, 1, 1], 6),
        (MultiBinary(3), [1, 0, 1], 4),
    ],
)
def test_choices_are_sampled_as_often_as_their_probabilities_say(space, mask, n_legal):
    head, inputs = PolicyHead(space, STYLE.kernel_init()), (np.full((1, 2), 0.1), np.bool_([mask]))

    @jax.jit
    def draw(weights, keys):
        policy = head.apply(weights, *inputs)
        actions = jax.vmap(policy.sample)(keys)
        return actions[:, 0], jax.vmap(policy.log_prob)(actions)[:, 0], policy.entropy()

    keys = jax.random.split(jax.random.key(0), 5000)
    actions, log_probs, entropy = draw(random_weights(head, *inputs), keys)
    _, first, counts = np.unique(actions, axis=0, return_index=True, return_counts=True)
    probabilities = np.exp(np.asarray(log_probs)[first])
    assert len(counts) == n_legal
    close(probabilities.sum(), 1)
    close(counts / 5000, probabilities, atol=0.025)
    close(entropy, stats.entropy(probabilities))


def test_a_gaussian_counts_the_components_in_use_and_keeps_to_the_bounds():
    mean, std, action = np.float32([[0.3, -1, 9], [0.5, 2, 3], [0.1, 4, 0]])
    policy = Gaussian(jnp.asarray(mean), jnp.log(std), np.bool_([1, 1, 0]))
    normal = stats.norm(mean[:2], std[:2])
    close(policy.log_prob(action), normal.logpdf(action[:2]).sum())
    close(policy.entropy(), normal.entropy().sum())
    box = Box(np.float32([2, 2, 0, -np.inf]), np.float32([6, 6, np.inf, np.inf]))
    close(to_game(box, np.float32([0.5, 7, -3, 50])), [5, 6, 0, 50])


@pytest.mark.parametrize("bound", [np.finfo(np.float32).max, 1e10])
def test_huge_bounds_keep_the_games_units(bound):
    box = Box(np.float32([-bound, -bound, 0]), np.float32([bound] * 3))
    close(to_game(box, np.float32([0.5, -3, -3])), [0.5, -3, 0])


def critic_and_inputs(kind, dueling):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5, 4))
    if kind == "box":
        mean, action = rng.normal(size=(2, 5, 2, 3))
        policy = Gaussian(mean, np.full_like(mean, -9), np.ones_like(mean, bool))
        return BoxValues(STYLE, dueling, Box(-1, 1, (3,))), (x, policy, action)
    legal = np.broadcast_to(np.bool_([1, 0, 1]), (5, 2, 2, 3))
    policy = Choices(np.broadcast_to([np.log(0.25), -1e30, np.log(0.75)], legal.shape), legal)
    head = StateValues(STYLE) if kind == "state" else ChoiceValues(STYLE, dueling)
    return head, (x, policy, np.zeros((5, 2, 2), int))


@pytest.mark.parametrize(
    ("kind", "dueling"),
    [("state", False), ("choice", False), ("choice", True), ("box", False), ("box", True)],
)
def test_popart_rescales_every_head_exactly(kind, dueling):
    head, inputs = critic_and_inputs(kind, dueling)
    weights, apply = random_weights(head, *inputs), jax.jit(head.apply)
    before, after = apply(weights, *inputs), apply(rescale_outputs(weights, 0.3, -2.0), *inputs)
    jax.tree.map(lambda old, new: close(new, 0.3 * old - 2), before, after)


def test_q_values_average_under_the_policy_and_duel_among_the_legal_choices():
    head, (x, policy, action) = critic_and_inputs("choice", dueling=True)
    weights, apply = random_weights(head, x, policy, action), jax.jit(head.apply)
    first, last = (apply(weights, x, policy, action + choice) for choice in (0, 2))
    close(first.expected, (0.25 * first.of_action + 0.75 * last.of_action).mean(axis=-1))
    layer = weights["params"]["heads"]["value"]
    value = x @ layer["kernel"][..., 0].T + layer["bias"][:, 0]
    close((first.of_action + last.of_action) / 2, value.reshape(5, 2, 2))


def test_a_certain_policy_over_a_box_is_worth_its_actions_q_value():
    head, (x, policy, action) = critic_and_inputs("box", dueling=True)
    weights, apply = random_weights(head, x, policy, action), jax.jit(head.apply)
    certain, other = apply(weights, x, policy, policy.mean), apply(weights, x, policy, action)
    close(certain.of_action[..., 0], certain.expected, atol=1e-3)
    close(other.expected, certain.expected)
    assert not np.allclose(other.of_action, certain.of_action, atol=0.01)


def test_attention_ignores_absent_entities_and_the_order_of_others():
    entities = np.random.default_rng(0).normal(size=(2, 4, 3))
    attention = Attention(2, True, STYLE)
    apply = partial(jax.jit(attention.apply), random_weights(attention, entities))
    shuffled = np.insert(entities[:, [0, 3, 1, 2]], 2, 0, axis=1)
    close(apply(shuffled), apply(entities))
    close(apply(entities)[:, -3:], entities[:, 0])


def test_only_pixels_are_scaled():
    assert flatten(Box(0, 255, (1, 1, 1), np.uint8), np.full((1, 1, 1, 1), 255, np.uint8)) == 1
    assert flatten(Box(0, 255, (1,), np.uint8), np.full((1, 1), 255, np.uint8)) == 255


def test_initial_weights_have_their_gain():
    key = jax.random.key(0)
    orthogonal = Style(4, "relu", "orthogonal", False).kernel_init()(key, (80, 40))
    close(np.transpose(orthogonal) @ np.asarray(orthogonal), 2 * np.eye(40))
    xavier = np.asarray(STYLE.kernel_init(0.01)(key, (80, 40)))
    close(np.abs(xavier).max(), 0.01 * np.sqrt(6 / 120), rtol=0.01, atol=0)


def test_orthogonal_weights_are_jaxs_but_never_factorised_in_a_batch_which_can_hang_a_cpu():
    def of_seeds_and_agents(init):
        return jax.jit(jax.vmap(jax.vmap(lambda key: init(key, (8, 5), jnp.float32))))

    def factorised(program):
        return re.findall(r"f32\[([\d,]+)\] \w+:f32\[[\d,]+\] = qr", str(program.trace(keys).jaxpr))

    keys = jax.random.split(jax.random.key(0), (2, 3))
    ours = of_seeds_and_agents(Style().kernel_init(0.3))
    jaxs = of_seeds_and_agents(jax.nn.initializers.orthogonal(0.3))
    np.testing.assert_array_equal(ours(keys), jaxs(keys))
    assert (factorised(ours), factorised(jaxs)) == (["8,5"], ["2,3,8,5"])
