"""Multi-agent games as pure JAX functions."""

from jaxmarl_envs.batch import Batch, BatchStep, VmapBatch
from jaxmarl_envs.check import check_env
from jaxmarl_envs.core import CommunicationEnv, Env, TimeStep, freeze_finished
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import make, register

__all__ = [
    "Batch",
    "BatchStep",
    "CommunicationEnv",
    "Env",
    "InputError",
    "TimeStep",
    "VmapBatch",
    "check_env",
    "freeze_finished",
    "make",
    "register",
]
