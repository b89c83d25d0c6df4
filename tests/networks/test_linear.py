import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port.networks.douzero import Linear


@pytest.mark.parametrize(("sizes", "use_bias"), [((5,), False), ((3, 1, 4), True)])
def test_values_and_gradients_are_those_of_a_plain_dense_layer(sizes, use_bias):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(7, size)).astype("f4") for size in sizes]
    weights = {"kernel": random.normal(size=(sum(sizes), 6)).astype("f4")}
    weights |= {"bias": random.normal(size=6).astype("f4")} if use_bias else {}

    def ours(weights, inputs):
        return jnp.sin(Linear(6, use_bias).apply({"params": weights}, *inputs)).sum()

    def plain(weights, inputs):
        return jnp.sin(nn.Dense(6, use_bias).apply({"params": weights}, jnp.hstack(inputs))).sum()

    got, expected = (jax.jit(jax.value_and_grad(f, (0, 1)))(weights, inputs) for f in (ours, plain))
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)
