"""`--compile-for`: compiles a run's update for a GPU that this machine need not have."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
from jax.errors import JaxRuntimeError
from jax.experimental.topologies import get_topology_desc
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmarl_envs.errors import EngineError, InputError, describe_failure, require_choice
from jaxmarl_port.core.config import Config, count_trials, default_seeds
from jaxmarl_port.core.learner import Evaluation
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.options.options import changed
from jaxmarl_port.runner.backend import backend_of, require_one_program
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import planned_bytes, shortage
from jaxmarl_port.storage.folder import RunFolder

TARGETS = ("h100",)  # each has XLA's description of the card beside this file
_USABLE_SHARE = 0.75  # of a GPU's memory, unless XLA_PYTHON_CLIENT_MEM_FRACTION says otherwise
_MOST_DEVICES = 4096
_NO_AUTOTUNING: dict[str, Any] = {"xla_gpu_autotune_level": 0}  # it times kernels on the card
_INSTALL = 'Run: pip install "jax[cuda13]". It needs Linux, but no GPU and no driver.'


class AbsentGpu:
    """Make it before JAX starts, so that a GPU that is here stays untouched."""

    def __init__(self, name: str) -> None:
        require_choice("GPU to compile for", name.lower(), TARGETS)
        self.name = name.upper()
        self._description = Path(__file__).with_name(f"{name.lower()}.txtpb").read_text()
        self.memory = int(re.findall(r"device_memory_size: (\d+)", self._description)[0])
        jax.config.update("jax_platforms", "cpu")  # the plugin then asks for no driver
        on_card = NamedSharding(Mesh(self.devices(1), ("card",)), PartitionSpec())
        trial = jax.ShapeDtypeStruct((8,), "float32", sharding=on_card)
        try:
            jax.jit(jax.numpy.exp).lower(trial).compile(_NO_AUTOTUNING)
        except JaxRuntimeError:
            raise InputError(f"--compile-for needs CUDA's assembler, ptxas. {_INSTALL}") from None

    def devices(self, count: int) -> list[Any]:
        if count > _MOST_DEVICES:
            raise InputError(f"--compile-for takes {_MOST_DEVICES} devices at most, not {count}.")
        try:
            return get_topology_desc(
                platform="cuda", target_config=self._description, topology=f"1x1x{count}"
            ).devices
        except NotImplementedError:
            raise InputError(f"--compile-for needs JAX's CUDA plugin. {_INSTALL}") from None


def compile_ahead(config: Config, gpu: AbsentGpu) -> str:
    """What the user is told. `config.out`, if it is given, gets XLA's dumps."""
    if config.out is not None and RunFolder(config.out).holds_run():
        raise InputError(
            f"{config.out} holds a run, and --compile-for would write XLA's dumps there. "
            "Leave out --out and --resume, or choose another folder."
        )
    devices = gpu.devices((config.n_devices or 1) * (config.n_processes or 1))
    config = changed(config, seeds=config.seeds or default_seeds(config, len(devices)))
    layout = Layout.spread(devices, count_trials(config), config.can_split)
    learner: Any = config.make_learner(layout.split)
    require_one_program(learner, config)

    started = time.perf_counter()
    programs = backend_of(Evaluation.of(learner)).programs(learner, config, layout)
    compiled = _compile(programs.lower_update(), config.out)
    needed, usable = planned_bytes(compiled), int(_USABLE_SHARE * gpu.memory)
    if problem := shortage(needed, usable, f"each {gpu.name}, at JAX's usual 75%,"):
        raise InputError(f"{problem} {config.footprint().advice}")
    lines = [
        f"Compiled {config.method}'s update for {layout.n_seeds} seed(s) on {layout.mesh.size} "
        f"{gpu.name} device(s) in {time.perf_counter() - started:.0f} s. Nothing was trained.",
        f"Memory: {needed / 2**20:,.1f} MiB on each device, of the {usable / 2**20:,.0f} MiB that "
        "JAX takes. Evaluation and autotuning add to that.",
        programs.advice(compiled),
        None if config.out is None else f"XLA's dumps are in {config.out}",
    ]
    return "\n".join(filter(None, lines))


def _compile(lowered: Any, out: Path | None) -> Any:
    options: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as dumps:
        if out is not None:
            options |= {"xla_dump_to": dumps, "xla_dump_hlo_as_text": True}
            jax.config.update("jax_enable_compilation_cache", False)  # a hit would dump nothing
        try:
            compiled = _without_autotuning(lowered, options)
        except JaxRuntimeError as error:
            raise EngineError(f"XLA cannot compile it. {describe_failure(error)}") from error
        for dump in Path(dumps).glob("module_*"):
            # Without the module's number and name, so that a later compilation replaces these.
            write_output(Path(out or "", f"update.{dump.name.split('.', 2)[2]}"), dump.read_bytes())
    return compiled


def _without_autotuning(lowered: Any, options: dict[str, Any]) -> Any:
    options = options | _NO_AUTOTUNING
    try:
        return lowered.compile(options)
    except JaxRuntimeError as error:
        if "No supported config found" not in str(error):
            raise
    # XLA can tile some of Triton's fused products only by timing them on the card.
    return lowered.compile(options | {"xla_gpu_enable_triton_gemm": False})
