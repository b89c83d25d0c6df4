import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port.bench.flops import count_flops
from jaxmarl_port.xla.packing import packed_scan
from jaxmarl_port.xla.platforms import VMAP_SWITCH

X, KERNEL = np.ones((3, 5), np.float32), np.eye(5, dtype=np.float32)
ONE = 2 * 3 * 5 * 5


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_xla_on_a_product(seed):
    batch, rows, inner, columns = np.random.default_rng(seed).integers(2, 9, 4)
    operands = np.ones((inner, batch, rows), "f4"), np.ones((batch, columns, inner), "f4")

    def product(a, b):
        return jax.lax.dot_general(a, b, (((0,), (2,)), ((1,), (0,))))

    estimate = jax.jit(product).lower(*operands).cost_analysis()["flops"]
    assert count_flops(product, *operands) == estimate == 2 * batch * rows * inner * columns


def test_a_scans_gradient_takes_three_products_a_step():
    def loss(kernel, x, steps):
        def step(hidden, now):
            return jax.nn.relu(hidden @ kernel + now), hidden.sum()

        return sum(part.sum() for part in jax.lax.scan(step, x, steps))

    assert count_flops(jax.grad(loss), KERNEL, X, np.ones((7, 5), "f4")) == 7 * 3 * ONE


@pytest.mark.parametrize(("limit", "products"), [(0.5, 0), (8.0, 3), (100.0, 7)])
def test_a_loop_counts_as_often_as_its_data_make_it_run(limit, products):
    def double_until(x, kernel, limit):
        return jax.lax.while_loop(lambda x: x.max() < limit, lambda x: x @ kernel, x)

    assert count_flops(double_until, X, 2 * KERNEL, limit) == products * ONE


def test_only_the_branch_taken_counts():
    def every_third(x, kernel):
        def step(x, index):
            return jax.lax.cond(index % 3 == 0, lambda: x @ kernel, lambda: x), None

        return jax.lax.scan(step, x, jnp.arange(7), reverse=True)[0]

    assert count_flops(every_third, X, KERNEL) == 3 * ONE


def test_unused_and_integer_products_count_nothing():
    def wasteful(x, kernel):
        used, _ = jax.jit(lambda x: (x @ kernel, x @ kernel.T))(x)
        return used, x.astype(int) @ kernel.astype(int)

    assert count_flops(wasteful, X, KERNEL) == ONE


def test_an_accelerators_packed_loop_counts_once(monkeypatch):
    def power(x, kernel):
        return packed_scan(lambda x, _: (x @ kernel, None), x, None, 4)

    monkeypatch.setenv(VMAP_SWITCH, "1")
    assert count_flops(power, X, KERNEL) == 4 * ONE
