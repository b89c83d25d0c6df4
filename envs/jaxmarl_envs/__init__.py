"""Multi-agent games as pure JAX functions."""

from jaxmarl_envs.batch import Batch, BatchStep, VmapBatch
from jaxmarl_envs.check import check_env
from jaxmarl_envs.core import CommunicationEnv, Env, TimeStep, freeze_finished
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import imports_user_code, make, register
from jaxmarl_envs.spaces import random_action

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
    "imports_user_code",
    "make",
    "random_action",
    "register",
]
