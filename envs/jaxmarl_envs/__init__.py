"""Multi-agent games: pure JAX functions, and engines that run on the host."""

from typing import TYPE_CHECKING

from jaxmarl_envs.lazy import lazy_names

if TYPE_CHECKING:
    from jaxmarl_envs.batch import Batch, BatchStep, VmapBatch
    from jaxmarl_envs.check import check_env
    from jaxmarl_envs.core import CommunicationEnv, Env, Symmetry, TimeStep, freeze_finished
    from jaxmarl_envs.errors import EngineError, InputError
    from jaxmarl_envs.host.bridge import HostBatch
    from jaxmarl_envs.host.pool import Pool
    from jaxmarl_envs.registry import imports_user_code, make, register
    from jaxmarl_envs.spaces import random_action

__all__ = [
    "Batch",
    "BatchStep",
    "CommunicationEnv",
    "EngineError",
    "Env",
    "HostBatch",
    "InputError",
    "Pool",
    "Symmetry",
    "TimeStep",
    "VmapBatch",
    "check_env",
    "freeze_finished",
    "imports_user_code",
    "make",
    "random_action",
    "register",
]

# A worker process must start without JAX.
__getattr__, __dir__ = lazy_names(
    __name__, "errors core batch spaces registry check host.pool host.bridge"
)
