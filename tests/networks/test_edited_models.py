"""An edit to a model's source reaches acting and learning, though kernels run the stock model."""

import inspect

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import CommNetConfig, MappoConfig, PqnConfig, VdnConfig
from jaxmarl_port.networks import Recurrence, Style, cnet, recurrence
from tests.learners import games
from tests.learners.dial.teams import random_state, small

WIDTH = 4
# The keep gate's weights then get no gradient, and a state passes 1, which no GRU's can.
STUCK_GATE = "keep * state + (1 - keep) * new", "(state + new) / 2 + 2"


@pytest.fixture
def edit(monkeypatch):
    def edit(model, old, new):
        """Puts the class in place as it would be after this change to its source."""
        module, source = inspect.getmodule(model), inspect.getsource(model)
        assert source.count(old) == 1
        monkeypatch.setattr(module, model.__name__, model)  # to be restored
        exec(source.replace(old, new), vars(module))

    return edit


def gates_that_changed(before, after):
    """Of reset, keep and new, in the first layer's kernel for its state."""
    old, new = (cells["layer_0"]["hidden"]["kernel"] for cells in (before, after))
    return np.not_equal(old, new).reshape(WIDTH, 3, WIDTH).any(axis=(0, 2)).tolist()


@pytest.mark.parametrize(
    ("config", "options", "cells_of"),
    [
        (MappoConfig, {}, lambda params: params["recurrence"]["gru"]),
        (CommNetConfig, {"rounds": 0}, lambda params: params["listening"]["StackedGRU_0"]),
        (PqnConfig, {}, lambda params: params.weights["agent"]["recurrence"]["gru"]),
    ],
    ids=["mappo", "commnet", "pqn"],
)
def test_an_edited_gru_acts_and_learns(config, options, cells_of, edit):
    edit(recurrence.GRUCell, *STUCK_GATE)
    sizes = {"n_envs": 4, "rollout": 4, "width": WIDTH, "layers": 1, "epochs": 1, "minibatches": 1}
    learner = games.make_learner(
        games.Walk(), config, gru_layers=1, init="xavier", **sizes, **options
    )
    before = jax.jit(learner.init)(jax.random.key(0))
    after, metrics = jax.jit(learner.update)(before)
    assert after.games.rollout.carry[0].max() > 1
    assert gates_that_changed(cells_of(before.params), cells_of(after.params)) == [1, 0, 1]
    if config is not PqnConfig:  # the first step of learning repeats the policy that acted
        assert metrics["approx_kl"] < 1e-9


def test_an_edited_gru_acts_and_learns_in_dial(edit):
    edit(recurrence.GRUCell, *STUCK_GATE)
    learner = small(width=WIDTH, batch_norm=False, target_network=False)
    before = random_state(learner)
    policy = learner.policy(before.params)

    @jax.jit
    def first_memory():
        state, step = policy.env.reset(jax.random.key(0))
        return policy.act(policy.start(), step, policy.env.hears(state))[0].agents.hidden[0]

    assert first_memory().min() > 1
    after, _ = jax.jit(learner.update)(before)
    weights = (state.params.weights["gru"] for state in (before, after))
    assert gates_that_changed(*weights) == [1, 0, 1]


@pytest.mark.parametrize(
    "make_learner",
    [
        lambda: small(batch_norm=False, listening_loss=0.1),
        lambda: games.make_learner(games.Walk(), VdnConfig, gru_layers=1),
    ],
    ids=["dial", "vdn"],
)
def test_the_gru_may_become_a_cell_with_another_state(make_learner, monkeypatch):
    monkeypatch.setattr(recurrence, "GRUCell", nn.LSTMCell)
    learner = make_learner()
    state = jax.eval_shape(learner.init, jax.random.key(0))
    chex.assert_trees_all_equal_shapes(jax.eval_shape(learner.update, state)[0], state)
    weights = state.params.weights
    cells = weights["gru"] if "gru" in weights else weights["agent"]["recurrence"]["gru"]
    assert "hf" in cells["layer_0"]  # the forget gate's


def has_kernel(function, *arguments):
    """Only kernels state their own gradients."""
    return "custom_vjp" in str(jax.make_jaxpr(function)(*arguments))


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        ("GRUCell", "return state, state", "return state, state  # only a comment"),
        ("GRUCell", "return state, state", "return state, -state"),
        ("GRUCell", "(1 - keep)", "(1.001 - keep)"),
        ("GRUCell", "reset * new_h", "reset * jax.lax.stop_gradient(new_h)"),
        ("GRUCell", "keep_x + keep_h", "nn.LayerNorm()(keep_x + keep_h)"),
        ("GRUCell", "reset_x, keep_x, new_x", "keep_x, reset_x, new_x"),
        ("GRUCell", "name=name", "name=name, use_bias=False"),
        ("GRUCell", "jnp.zeros", "jnp.ones"),
        ("Cells", "states.append(state)", "states.append(state / 2)"),
    ],
)
def test_a_kernel_stands_in_only_for_the_stock_gru(model, old, new, edit):
    edit(getattr(recurrence, model), old, new)
    network, hidden = Recurrence(Style(WIDTH)), (np.zeros((2, WIDTH), np.float32),) * 2
    x, done = np.zeros((3, 2, 5), np.float32), np.zeros((3, 2), bool)
    weights = jax.eval_shape(network.init, jax.random.key(0), hidden, x[:1], done[:1])
    assert has_kernel(network.apply, weights, hidden, x, done) == ("comment" in new)


@pytest.mark.parametrize("is_edited", [False, True])
def test_dials_shortcut_for_one_listener_stands_in_only_for_the_stock_embedding(is_edited, edit):
    if is_edited:
        edit(cnet.Embedding, "x if image is None", "jnp.tanh(x) if image is None")
    learner = small(width=WIDTH, batch_norm=False)
    team, weights = learner.team, random_state(learner).params.weights
    memory = team.blank_memory(2)._replace(message=jnp.full((2, 3, 1), 0.5))
    hears = np.zeros((2, 3, 3), bool)
    hears[0, 1, 2] = hears[1, 0, 1] = True
    inputs = jax.jit(team._inputs)(memory, np.ones((2, 3, 1), np.float32), hears)

    def output(inputs):
        return team.apply(weights, None, memory.hidden, inputs)[1].q

    short, long = (jax.jit(output).trace(x) for x in (inputs, inputs._replace(listens=None)))
    assert ("argmin" in str(short.jaxpr)) == (not is_edited)
    found = short.lower().compile()(inputs), long.lower().compile()(inputs._replace(listens=None))
    np.testing.assert_allclose(*found, atol=1e-5)
