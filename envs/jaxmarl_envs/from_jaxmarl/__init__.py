"""The games of PyPI's `jaxmarl`: any of them as it is, and Overcooked as a benchmark."""

# Its own requirements bring gymnax, which changes jax and leaves a CUDA plugin behind.
INSTALL_JAXMARL = "pip install jaxtyping && pip install jaxmarl --no-deps"
