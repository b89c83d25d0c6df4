import os
import tempfile

import jax

# Before any array exists, so that tests can lay seeds out on several devices.
jax.config.update("jax_num_cpu_devices", 8)

# Tests share compiled programs with each other and their subprocesses, and leave the user's alone.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxmarl-port-tests-")
    os.environ["XDG_CACHE_HOME"] = _cache.name
