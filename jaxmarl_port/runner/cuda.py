"""What is wrong with the install of JAX's CUDA plugin, found without starting JAX."""

import functools
import logging
import os
import sys
from importlib import metadata
from pathlib import Path

from jaxmarl_envs.errors import InputError

logger = logging.getLogger(__name__)
_warn_once = functools.cache(logger.warning)

_EXTRAS = ("cuda13", "cuda12")
_SIGNS_OF_A_CARD = (Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/libcuda.so.1"))
_INSTALL = (
    'Run: pip install "jax[cuda13]", or "jax[cuda12]" if nvidia-smi shows CUDA 12 or the card is '
    "older than a T4."
)


def check_cuda() -> None:
    """For a run. Refuses a plugin that cannot work, and warns once of a card that has none."""
    require_usable_plugin()
    if advice := advise_on_unused_card():
        _warn_once(advice)


def require_usable_plugin() -> None:
    """Call it before JAX starts, as a plugin of another version may crash the process."""
    platforms = _chosen_platforms()
    if _may_use_cuda() and (mismatch := describe_mismatch()):
        raise InputError(f"{mismatch} Or set JAX_PLATFORMS=cpu, to do without the GPU.")
    if "cuda" in platforms and not plugin_versions():
        raise InputError(f"JAX_PLATFORMS names cuda, but JAX has no CUDA plugin. {_INSTALL}")


def describe_mismatch() -> str | None:
    """With its fix, if a part of the plugin is not of jaxlib's version."""
    jaxlib, plugins = _version("jaxlib"), plugin_versions()
    stale = [name for name, version in plugins.items() if _release(version) != _release(jaxlib)]
    if jaxlib is None or not stale:
        return None
    extra = stale[0].split("-")[1]
    fix = f'pip install "jax[{extra}]"'
    if any(extra not in name for name in plugins):  # the other plugin is enough
        fix = f"pip uninstall jax-{extra}-plugin jax-{extra}-pjrt"
    return (
        f"{stale[0]} is {plugins[stale[0]]} but jaxlib is {jaxlib}, and JAX needs them equal. "
        f"Installing another package may have changed jax. Run: {fix}."
    )


def advise_on_unused_card() -> str | None:
    """None too if the user has chosen to do without it."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or not _may_use_cuda() or not any(map(os.path.exists, _SIGNS_OF_A_CARD)):
        return None
    if plugin_versions():
        return None
    return f"This machine has an NVIDIA card, but JAX has no CUDA plugin to use it. {_INSTALL}"


def plugin_versions() -> dict[str, str]:
    """Of those of its packages that are installed."""
    names = (f"jax-{extra}-{part}" for extra in _EXTRAS for part in ("plugin", "pjrt"))
    return {name: version for name in names if (version := _version(name))}


def _may_use_cuda() -> bool:
    platforms = _chosen_platforms()
    return not platforms or bool(platforms & {"cuda", "gpu"})


def _chosen_platforms() -> set[str]:
    jax = sys.modules.get("jax")  # which has read the variable, and may have been told otherwise
    chosen = jax.config.jax_platforms if jax else os.environ.get("JAX_PLATFORMS")
    return set((chosen or "").replace(",", " ").split())


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _release(version: str | None) -> list[str]:
    """The numbers alone, as JAX compares them: not a nightly's date, nor a local suffix."""
    return [part for part in (version or "").partition("+")[0].split(".") if part.isdigit()]
