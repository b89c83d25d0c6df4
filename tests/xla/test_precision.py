import copy
import re
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import TimeStep, VmapBatch, make, registry
from jaxmarl_envs.pong import make_pong
from jaxmarl_port.xla.precision import in_precision

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(8, 16)).astype(np.float32), RNG.normal(size=(16, 16)).astype(np.float32)


def rounded(x):
    return np.asarray(x).astype(jnp.bfloat16).astype(np.float64)


def operand_types(function, *arguments):
    """For a GPU, as a CPU may multiply rounded operands in float32."""
    traced = jax.jit(in_precision(function, "bf16")).trace(*arguments)
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    products = r"stablehlo\.(?:dot_general|convolution).*: \(tensor<(?:\d+x)*(\w+)>"
    return re.findall(products, text)


def test_a_product_and_its_gradient_round_their_operands_and_sum_in_float32():
    def product_and_gradient(w):
        product, backward = jax.vjp(lambda w: X @ w, w)
        return product, backward(X)[0]

    product, gradient = jax.jit(in_precision(product_and_gradient, "bf16"))(W)
    assert product.dtype == gradient.dtype == jnp.float32
    np.testing.assert_allclose(product, rounded(X) @ rounded(W), atol=1e-5)
    np.testing.assert_allclose(gradient, rounded(X).T @ rounded(X), atol=1e-5)
    assert np.abs(product - X @ W).max() > 1e-3


def test_products_are_found_in_loops_branches_and_calls():
    def loss(w):
        x = jax.lax.scan(lambda x, _: (jax.checkpoint(jnp.matmul)(x, w), None), X, length=3)[0]
        x = jax.lax.cond(x.sum() > 0, jax.jit(lambda x: x @ w.T), lambda x: x, x)
        return jax.lax.conv(x[None, None], w[None, None, :2, :2], (1, 1), "VALID").sum()

    types = operand_types(jax.grad(loss), W)
    assert len(types) >= 7
    assert set(types) == {"bf16"}


@pytest.mark.parametrize(
    "exact",
    [
        lambda w: jnp.dot(X, w, precision="highest"),
        lambda w: (1000 * w).astype(int) @ (1000 * w).astype(int),
    ],
)
def test_stated_precisions_and_integers_are_left_alone(exact):
    np.testing.assert_array_equal(jax.jit(in_precision(exact, "bf16"))(W), jax.jit(exact)(W))


def test_a_games_products_are_left_alone():
    game = make_pong(engine="device", opponent="STRONG")

    def steps(keys):
        states, _ = jax.vmap(game.reset)(keys)
        return jax.vmap(game.step)(states, jnp.zeros((2, 1), int), keys)

    assert set(operand_types(steps, jax.random.split(jax.random.key(0), 2))) == {"f32"}


def own_game(form):
    """A new class each time, as `make` marks the class. Its physics is one product."""

    def advance(state, action, key):
        no = jnp.bool_(False)
        return state @ W, TimeStep(state, state, no, no, state[0], no, no)

    @dataclass(frozen=True)
    class Game:
        def reset(self, key):
            return advance(jnp.asarray(X), None, key)

        def step(self, state, action, key):
            return advance(state, action, key)

    if form == "jitted":
        Game.step = jax.jit(Game.step, static_argnums=0)
    if form == "static":
        Game.step = staticmethod(advance)
    return SimpleNamespace(step=advance) if form == "closure" else Game()


@pytest.mark.parametrize("form", ["method", "jitted", "static", "closure"])
def test_a_users_game_is_left_alone_even_by_a_users_learner(form, monkeypatch):
    monkeypatch.setitem(registry._FACTORIES, "mine", partial(own_game, form))
    game = copy.copy(make("mine"))

    def play(w):
        return jax.lax.scan(lambda x, _: (game.step(x @ w, None, None)[0], None), X, length=2)[0]

    assert sorted(operand_types(play, W)) == ["bf16", "f32"]
    assert operand_types(jax.grad(lambda w: play(w).sum()), W).count("f32") == 2


def test_any_game_in_a_batch_is_left_alone():
    batch = VmapBatch(own_game("method"))

    def steps(keys):
        return batch.step(batch.reset(keys)[0] @ W, jnp.zeros(2), keys)

    types = operand_types(steps, jax.random.split(jax.random.key(0), 2))
    assert sorted(types) == ["bf16", "f32", "f32", "f32"]


@pytest.mark.slow
def test_smax_is_left_alone():
    pytest.importorskip("jaxmarl")
    game, key = make("jaxmarl/SMAX", scenario="3m"), jax.random.key(0)
    types = operand_types(lambda key: game.step(game.reset(key)[0], jnp.zeros(6, int), key), key)
    assert set(types) == {"f32"}


@pytest.mark.parametrize(
    ("product", "shapes"),
    [
        (lambda a, b: a.T @ b, [(32, 16), (32, 64)]),
        (lambda a, b: (a @ b).T, [(16, 32), (32, 64)]),
        (partial(jnp.einsum, "kna,ako->oan"), [(32, 2, 2), (2, 32, 32)]),
    ],
)
def test_a_product_runs_whatever_is_transposed(product, shapes):
    """These fail before jax 0.12 if left to XLA, on a CPU with bfloat16 instructions."""
    operands = [RNG.normal(size=shape).astype(np.float32) for shape in shapes]
    expected = product(*(rounded(x).astype(np.float32) for x in operands))
    ours = jax.jit(in_precision(lambda a, b: product(a, b), "bf16"))(*operands)
    np.testing.assert_allclose(ours, expected, atol=1e-4)
