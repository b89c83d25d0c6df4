"""What stands in for a program of all seeds, where nothing may be compiled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_port.storage.trees import is_key
from jaxmarl_port.xla.eager import shapes_of
from jaxmarl_port.xla.trees import take


@dataclass(frozen=True)
class Uncompiled:
    """Calls `of_seed` for each slot in turn. It is its own lowered and compiled form."""

    of_seed: Callable[..., Any]
    align: Callable[[list[Any]], list[Any]] = list  # gives the slots' results one structure

    def __call__(self, *arguments: Any) -> Any:
        arguments = jax.tree.map(_unplaced, arguments)
        slots = range(len(jax.tree.leaves(arguments)[0]))
        results = self.align([self.of_seed(*take(arguments, slot)) for slot in slots])
        return jax.tree.map(lambda *of_slots: jnp.stack(of_slots), *results)

    def eval_shape(self, *arguments: Any) -> Any:
        return shapes_of(self, *arguments)

    def lower(self, *arguments: Any) -> Self:
        return self

    def compile(self, *options: Any) -> Self:
        return self

    @property
    def out_info(self) -> dict[str, Any]:
        """Unknown before it runs, as a trace would call the user's code without numbers."""
        return {}


def _unplaced(array: Any) -> Any:
    """XLA would build each operation's kernel anew for an array that is laid out on a mesh."""
    if isinstance(array, jax.core.Tracer) or not array.committed:
        return array
    if is_key(array):
        return jax.random.wrap_key_data(_unplaced(jax.random.key_data(array)))
    return jnp.asarray(np.asarray(array))
