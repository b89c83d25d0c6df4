import jax
import numpy as np

from jaxmarl_port import DialConfig, Split


def small(split=1, **options):
    return DialConfig(**{"width": 8, "layers": 1} | options).make_learner(Split(split))


def random_state(learner, seed=0):
    """Weights from NumPy, which spares compiling `init`."""
    rng = np.random.default_rng(seed)
    shapes = jax.eval_shape(learner.init, jax.random.key(0))
    weights, target = jax.tree.map(
        lambda leaf: rng.normal(0, 0.5, leaf.shape).astype(np.float32),
        (shapes.params.weights, shapes.target_weights),
    )
    optimizer = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes.optimizer)
    params = shapes.params._replace(weights=weights, update=np.int32(0))
    return type(shapes)(params, target, optimizer, jax.random.key(0))


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)
