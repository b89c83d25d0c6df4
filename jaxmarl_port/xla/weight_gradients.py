"""Keeps convolutions' weight gradients on cuDNN's backward kernels when seeds run side by side.

`vmap` makes each seed a group of features, and XLA runs a weight gradient with such groups as a
dilated forward convolution whose kernel is a whole image. The traced program is rewritten, so that
a user's network gains too.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend.core import JaxprEqn

from jaxmarl_port.xla.rewriting import calling, rewritten


def keep_backward_kernel(operation: JaxprEqn) -> JaxprEqn:
    """A rule for `rewritten`, which also holds under a `vmap` that comes later."""
    if not _is_weight_gradient(operation):
        return operation
    plain = partial(operation.primitive.bind, **operation.params)
    gradient = custom_vmap(rewritten(plain, _regroup))

    @gradient.def_vmap
    def of_seeds(_: int, is_batched: list[bool], *operands: Array) -> tuple[Array, bool]:
        batched = jax.vmap(plain, [0 if each else None for each in is_batched])
        return rewritten(batched, _regroup)(*operands), True

    return calling(gradient, in_place_of=operation)


def _is_weight_gradient(operation: JaxprEqn) -> bool:
    """Whether it is a convolution that sums over its images' first axis, which is the batch."""
    is_convolution = operation.primitive.name == "conv_general_dilated"
    return is_convolution and operation.params["dimension_numbers"].lhs_spec[1] == 0


def _regroup(operation: JaxprEqn) -> JaxprEqn:
    if not _is_weight_gradient(operation) or operation.params["feature_group_count"] == 1:
        return operation
    return calling(partial(_without_feature_groups, **operation.params), in_place_of=operation)


def _without_feature_groups(images: Array, d_output: Array, **params: Any) -> Array:
    """With the groups moved to the images' channels: one backward kernel for all of them."""
    groups, channels = params["feature_group_count"], params["dimension_numbers"].lhs_spec[0]
    images = jnp.moveaxis(images.reshape(groups, -1, *images.shape[1:]), 0, channels)
    params |= {"feature_group_count": 1, "batch_group_count": groups}
    images = jax.lax.collapse(images, channels, channels + 2)
    return jax.lax.conv_general_dilated_p.bind(images, d_output, **params)
