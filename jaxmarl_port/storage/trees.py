"""Pytrees as flat, named NumPy arrays, and back."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxmarl_envs.errors import InputError

NamedArrays = dict[str, np.ndarray]


class MisfitError(InputError):
    def __init__(self, finding: str) -> None:
        super().__init__(
            f"The checkpoint does not fit the run's options: {finding}. "
            "Undo any change to config.json, the game or the number of players in a pool."
        )
        self.finding = finding


def name_leaves(tree: Any) -> dict[str, Any]:
    """Each leaf under its path, such as "state/params/kernel". Random keys become their data."""
    return {
        _name(path): jax.random.key_data(leaf) if is_key(leaf) else leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def from_named_arrays(arrays: NamedArrays, template: Any) -> Any:
    """The tree that `template` describes by its leaves' shapes and types."""
    return map_stored(partial(fitting_array, arrays), template)


def require_fit(arrays: NamedArrays, template: Any) -> None:
    for path, leaf in jax.tree.leaves_with_path(template):
        fitting_array(arrays, _name(path), _as_stored(leaf))


def map_stored(make: Callable[..., Any], template: Any, *trees: Any) -> Any:
    """A tree like `template`, from `make` of each leaf's name, its stored shape and type, and its
    leaves in `trees`."""

    def make_leaf(path: Any, leaf: Any, *others: Any) -> Any:
        made = make(_name(path), _as_stored(leaf), *others)
        return jax.random.wrap_key_data(jax.numpy.asarray(made)) if is_key(leaf) else made

    return jax.tree.map_with_path(make_leaf, template, *trees)


def _as_stored(leaf: Any) -> Any:
    return jax.eval_shape(jax.random.key_data, leaf) if is_key(leaf) else leaf


def fitting_array(arrays: NamedArrays, name: str, wanted: Any) -> np.ndarray:
    stored = arrays.get(name)
    if stored is None or (stored.shape, stored.dtype) != (wanted.shape, wanted.dtype):
        found = "missing" if stored is None else f"{stored.dtype}{list(stored.shape)}"
        raise MisfitError(f"{name} is {found}, and should be {wanted.dtype}{list(wanted.shape)}")
    return stored


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
