"""`jaxmarl-port doctor`."""

import importlib.util
import shutil
from collections import Counter

import jax
import jax.numpy as jnp

from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.runner.devices import MAX_CPU_DEVICES, count_cores, enable_compilation_cache
from jaxmarl_port.runner.memory import host_memory
from jaxmarl_port.storage.folder import package_versions

# Each optional package, and what it brings.
_OPTIONAL = {
    "tensorboardX": "--tensorboard",
    "pettingzoo": "our games as PettingZoo environments",
    "jaxmarl": "jaxmarl/<name> games",
}


def main(arguments: list[str]) -> int:
    Parser("doctor", "Shows the devices, versions and optional packages.").read(arguments)
    print("Versions")
    for name, version in package_versions().items():
        print(f"  {name:<14}{version}")
    print("Devices")
    works = _report_devices()
    print("Optional packages")
    for name, purpose in _OPTIONAL.items():
        installed = importlib.util.find_spec(name) is not None
        state = "installed" if installed else f"missing (pip install {name})"
        print(f"  {name:<14}{state}, for {purpose}")
    enable_compilation_cache()
    cache = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    print(f"Compilation cache: {cache or 'off, as its folder cannot be made'}")
    return 0 if works else 1


def _report_devices() -> bool:
    print(f"  {count_cores()} CPU core(s), {host_memory() / 1e9:.1f} GB of memory")
    try:
        devices = jax.devices()
        jax.jit(jnp.matmul)(jnp.eye(8), jnp.eye(8)).block_until_ready()
    except RuntimeError as error:
        print(f"  JAX cannot compute: {error}\n  Check JAX_PLATFORMS, or reinstall by BUILD.md.")
        return False
    for kind, count in Counter(device.device_kind for device in devices).items():
        print(f"  {count} {kind} device(s); a compiled matrix product ran")
    if devices[0].platform == "cpu":
        print(f"  No accelerator: --n-devices N makes N CPU devices, up to {MAX_CPU_DEVICES}.")
        if shutil.which("nvidia-smi"):
            print('  An NVIDIA driver is installed. To use it: pip install "jax[cuda12]"')
    return True
