"""The passes over traced programs, under the options that later versions of JAX may turn on."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.custom_batching import sequential_vmap

from jaxmarl_envs import InputError
from jaxmarl_envs.scope import GAME_SCOPE
from jaxmarl_port.bench.flops import count_flops
from jaxmarl_port.xla.precision import in_precision
from jaxmarl_port.xla.rewriting import rewritten
from jaxmarl_port.xla.unrolling import with_scans_unrolled
from tests.xla.test_precision import W, X, operand_types, rounded


@pytest.fixture(params=["jax_scan3", "jax_remat3", "jax_custom_vjp3", "jax_custom_jvp3"])
def option(request):
    if request.param not in jax.config.values:
        pytest.skip("This JAX has no such option.")
    before = jax.config.values[request.param]
    jax.config.update(request.param, True)
    yield request.param
    jax.config.update(request.param, before)


def nested_product(x, w):
    """In each kind of operation that an option replaces."""
    inner = jax.custom_jvp(lambda x, w: x @ w)
    inner.defjvp(lambda operands, tangents: (inner(*operands), tangents[0]))
    outer = jax.custom_vjp(lambda x, w: inner(x, w))
    outer.defvjp(lambda x, w: (outer(x, w), None), lambda _, d: (d, None))

    def loop(x, w):
        return jax.lax.map(lambda w: outer(x, w), jnp.stack([w, w]))[1]

    return jax.checkpoint(loop)(x, w)


def test_products_are_rounded_but_not_a_games(option):
    def both(x, w):
        with jax.named_scope(GAME_SCOPE):
            of_game = nested_product(x, w)
        return nested_product(x, w), of_game

    product, of_game = jax.jit(in_precision(both, "bf16"))(X, W)
    np.testing.assert_allclose(product, rounded(X) @ rounded(W), atol=1e-5)
    np.testing.assert_allclose(of_game, X @ W, atol=1e-5)


def test_a_checkpoints_gradient_is_rounded(option):
    gradient = jax.grad(lambda w: jax.checkpoint(lambda w: jnp.sin(X @ w).sum())(w))
    assert set(operand_types(gradient, W)) == {"bf16"}


def test_products_are_counted(option):
    assert count_flops(lambda x, w: nested_product(x, w), X, W) == 2 * (2 * 8 * 16 * 16)


def test_a_scan_is_unrolled_or_the_user_is_told(option, caplog):
    program = jax.make_jaxpr(with_scans_unrolled(lambda x, w: nested_product(x, w)))(X, W)
    assert ("unroll=2" in str(program)) == (option != "jax_scan3")
    assert ("Turn off jax_scan3" in caplog.text) == (option == "jax_scan3")


def test_products_that_cannot_be_counted_are_not_taken_for_none():
    with pytest.raises(InputError, match="inside JAX's operation custom_vmap_call"):
        count_flops(sequential_vmap(jnp.matmul), X, W)


def test_an_unchanged_program_keeps_its_place_in_jaxs_caches():
    inner = jax.jit(lambda x: jax.lax.cond(x > 0, jnp.sin, jnp.cos, x))
    (ours,) = jax.make_jaxpr(rewritten(lambda x: inner(x), lambda same: same))(1.0).eqns
    (plain,) = jax.make_jaxpr(lambda x: inner(x))(1.0).eqns
    assert ours.params["jaxpr"] is plain.params["jaxpr"]


@pytest.mark.slow
def test_nothing_needs_the_class_that_jax_will_remove():
    program = """
import jax, jax.extend.core
vars(jax.extend.core).pop("ClosedJaxpr", None)
import jaxmarl_port.cli.train
from jaxmarl_port.bench.flops import count_flops
from jaxmarl_port.xla.precision import in_precision
x = jax.numpy.full((1, 1), 257.0)
print(in_precision(jax.jit(jax.numpy.matmul), "bf16")(x, x)[0, 0], count_flops(jax.numpy.dot, x, x))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "65536.0 2.0\n"
