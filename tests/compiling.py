"""Most of the tests' time is compiling. So they do it cheaply, and keep what they compile."""

import hashlib
import os
import platform
import re
import time
from pathlib import Path

import jax
from jax._src.compilation_cache import decompress_executable

from jaxmarl_port.runner.compilation import cached, trim_cache

MAX_CACHE_BYTES = 2 * 2**30
# Only jax 0.10 has the older, quicker emitters. An XLA that lacks a flag aborts.
CHEAP_XLA_FLAGS = (
    "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    if jax.__version_info__ < (0, 11)
    else ""
)


def set_option(name, value):
    """For this process, and for those that it starts."""
    jax.config.update(name, value)
    os.environ[name.upper()] = str(value)


def optimise(is_wanted):
    """XLA reads its flags once, so a change to them reaches only new processes."""
    set_option("jax_disable_most_optimizations", not is_wanted)
    others = [
        f for f in os.environ.get("XLA_FLAGS", "").split() if f not in CHEAP_XLA_FLAGS.split()
    ]
    os.environ["XLA_FLAGS"] = " ".join(others + ([] if is_wanted else CHEAP_XLA_FLAGS.split()))


def describe_cpu(cpuinfo=Path("/proc/cpuinfo")):
    """Its model and instructions, but not its clock."""
    if not cpuinfo.exists():
        return f"{platform.node()} {platform.processor()}"
    fields = "vendor_id|cpu family|model|model name|flags|CPU implementer|CPU part|Features"
    return "\n".join(sorted(set(re.findall(rf"^(?:{fields})\s*:.*", cpuinfo.read_text(), re.M))))


def open_cache(root, cpu):
    """A folder in `root` with only whole programs for this `cpu`, on which another could crash."""
    folder = root / f"jax-{jax.__version__}-{hashlib.sha256(cpu.encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    drop_torn_entries(folder)
    trim_cache(root, MAX_CACHE_BYTES)
    return folder


def drop_torn_entries(folder):
    """JAX writes an entry in place, and never again. A kill, a full disk or a race can tear it."""
    checked, now = folder / "checked", time.time()
    since = checked.stat().st_mtime if checked.exists() else 0
    for path, stat in cached(folder):
        if stat.st_mtime >= since:
            try:
                decompress_executable(path.read_bytes())
            except Exception:  # each compression has errors of its own
                path.unlink(missing_ok=True)
    checked.touch()
    os.utime(checked, (now, now - 2))  # files are dated by a coarser clock
