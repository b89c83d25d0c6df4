import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxmarl_port.xla.kernels import convolution


@pytest.mark.parametrize(("size", "stride"), [(8, 4), (3, 1), (3, 2), (2, 5)])
def test_products_give_xlas_convolution_and_its_gradients(size, stride, monkeypatch):
    monkeypatch.setattr(convolution, "_SLICE_NUMBERS", 2 * 17 * 22 * 3)
    random = np.random.default_rng(size + stride)
    image, kernel = (random.normal(size=s) for s in ((4, 17, 22, 3), (size, size, 3, 5)))

    def plain(image, kernel, stride):
        axes = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(image, kernel, (stride,) * 2, "VALID", None, None, axes)

    def output_and_gradients(convolve):
        output, pull_back = jax.vjp(lambda *inputs: convolve(*inputs, stride), image, kernel)
        return output, *pull_back(jax.numpy.sin(output))

    both = convolution.convolve_in_slices, plain
    ours, theirs = jax.jit(lambda: [*map(output_and_gradients, both)])()
    for array, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(array, expected, atol=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"padding": "SAME"},
        {"strides": (1, 2)},
        {"kernel_size": (3, 2)},
        {"kernel_dilation": 2},
        {"feature_group_count": 2},
        {},
    ],
    ids=str,
)
def test_products_stand_in_only_for_a_plain_convolution(options):
    def program(**kernel):
        layer = nn.Conv(4, **{"kernel_size": (3, 3), "padding": "VALID"} | options, **kernel)
        image = np.zeros((1, 8, 8, 2), np.float32)
        weights = jax.eval_shape(layer.init, jax.random.key(0), image)
        return str(jax.make_jaxpr(layer.apply)(weights, image))

    assert (program(conv_general_dilated=convolution.convolve) == program()) == bool(options)
