import jax
import pytest


@pytest.fixture(scope="module")
def quick_compiling():
    """For tests that spend their time compiling programs which then run once."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
