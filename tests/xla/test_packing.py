import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

from jaxmarl_port.storage.trees import name_leaves
from jaxmarl_port.xla.packing import packed_scan
from jaxmarl_port.xla.platforms import VMAP_SWITCH

TYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", "float32"]
SHAPES = [(), (0,), (3,), (2, 5), (2**15 + 1,)]


@pytest.fixture(autouse=True)
def _as_on_an_accelerator(monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, "1")


def any_bits(chance, dtype, shape):
    """NaNs, subnormals and integers that no float holds are among them."""
    raw = chance.integers(2 if dtype == "bool" else 256, size=(*shape, np.dtype(dtype).itemsize))
    return raw.astype(np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize("seed", range(3))
def test_every_bit_is_a_plain_scans(seed):
    chance = np.random.default_rng(seed)
    shapes = {dtype: SHAPES[chance.integers(len(SHAPES))] for dtype in TYPES}
    first, inputs = (
        {dtype: any_bits(chance, dtype, (*axes, *shape)) for dtype, shape in shapes.items()}
        for axes in [(2,), (2, 4)]
    )

    def step(carry, now):
        key, total, before = carry
        return (jax.random.split(key)[0], total + 0.5, now), (key, total, before, None)

    def bits_from(scan):
        of_seed = lambda first, inputs: scan(step, (jax.random.key(0), 0, first), inputs)  # noqa: E731
        arrays = jax.device_get(name_leaves(jax.jit(jax.vmap(of_seed))(first, inputs)))
        return {name: (x.dtype, x.shape, x.tobytes()) for name, x in arrays.items()}

    assert bits_from(packed_scan) == bits_from(jax.lax.scan)


def test_small_arrays_travel_as_one_and_large_ones_alone():
    def step(carry, _):
        return carry, (carry, carry[0] > 0, jnp.zeros((200, 200), jnp.uint8))

    program = jax.jit(lambda x: packed_scan(step, (x, x), None, 3)).lower(1.0).compile().as_text()
    assert program.count(" dynamic-update-slice(") == 2


def test_a_gradient_passes_through_as_for_a_meta_learner():
    def after_descent(rate, first):
        def step(carry, _):
            x, count, key = carry
            return (x - rate * jax.grad(jnp.square)(x), count + 1, jax.random.split(key)[0]), x

        (last, _, _), seen = packed_scan(step, (first, 0, jax.random.key(0)), None, 3)
        return last + seen[1]

    # It is first * (shrink**3 + shrink), where shrink = 1 - 2 * rate.
    for function in after_descent, jax.jit(after_descent):
        assert jax.grad(function, (0, 1))(0.25, 4.0) == pytest.approx((-14, 0.625))


def test_a_step_may_call_the_host_with_seeds_side_by_side(monkeypatch):
    monkeypatch.delenv(VMAP_SWITCH)

    def double(x, _):
        return x + io_callback(lambda x: x, x, x), None

    doubled = jax.jit(jax.vmap(lambda x: packed_scan(double, x, None, 3)[0]))(jnp.arange(2.0))
    assert doubled.tolist() == [0, 8]


def test_a_carry_that_changes_its_type_is_refused():
    with pytest.raises(TypeError, match="carry"):
        packed_scan(lambda x, _: (x.astype(jnp.int32), None), jnp.float32(1), None, 3)
