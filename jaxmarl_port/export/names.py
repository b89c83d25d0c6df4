"""One name for each array, the same in a model and in a recording."""

from typing import Any

import jax


def named_arrays(tree: dict[str, Any]) -> dict[str, Any]:
    """In the order of `tree`. The part `picture` of a dict `obs` is `obs.picture`."""
    return {
        ".".join([name, *(jax.tree_util.keystr((x,), simple=True) for x in path)]): array
        for name, parts in tree.items()
        for path, array in jax.tree.leaves_with_path(parts)
    }
