import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port.xla.unrolling import with_scans_unrolled


def gradients(image, kernel, axes):
    def loss(image, kernel):
        groups = image.shape[axes[0].index("C")] // kernel.shape[axes[1].index("I")]
        output = jax.lax.conv_general_dilated(
            image, kernel, (2, 2), "SAME", dimension_numbers=axes, feature_group_count=groups
        )
        return jnp.sin(output).sum()

    return jax.grad(loss, (0, 1))(image, kernel)


@pytest.mark.parametrize(
    ("axes", "image", "kernel", "mapped"),
    [
        (("NHWC", "HWIO", "NHWC"), (2, 5, 7, 8, 3), (2, 3, 3, 3, 4), (0, 0)),
        (("NHWC", "HWIO", "NHWC"), (5, 7, 8, 3), (2, 3, 3, 3, 4), (None, 0)),
        (("NCHW", "OIHW", "NCHW"), (3, 5, 4, 7, 8), (3, 6, 2, 3, 3), (0, 0)),  # in two groups
    ],
)
def test_seeds_get_the_same_gradients_without_a_dilated_group(axes, image, kernel, mapped):
    random = np.random.default_rng(0)
    operands = [random.normal(size=shape).astype(np.float32) for shape in (image, kernel)]

    def plain(image, kernel):
        return gradients(image, kernel, axes)

    ours, theirs = (jax.jit(jax.vmap(f, mapped)) for f in (with_scans_unrolled(plain), plain))
    for array, expected in zip(ours(*operands), theirs(*operands), strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-4)
    groups = r"rhs_dilate = \[2, 2\].*feature_group_count = (\d+)"
    assert set(re.findall(groups, ours.lower(*operands).as_text())) == {"1"}
