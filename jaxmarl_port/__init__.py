"""Multi-agent reinforcement learning with game, networks and optimiser in one compiled program."""

from typing import TYPE_CHECKING

from jaxmarl_envs.lazy import lazy_names

if TYPE_CHECKING:
    from jaxmarl_envs.errors import EngineError, InputError
    from jaxmarl_port.acting.actor import Actor, Algorithm, Observation, Transition
    from jaxmarl_port.acting.config import AlgorithmConfig
    from jaxmarl_port.api.runs import TrainedRun, evaluate, load_policy, plot, train
    from jaxmarl_port.cli import train_command
    from jaxmarl_port.core.config import Config
    from jaxmarl_port.core.learner import Learner, Split, episode_keys
    from jaxmarl_port.doudizhu.douzero import export_douzero, import_douzero
    from jaxmarl_port.learners.actor_critic.config import (
        CommNetConfig,
        HappoConfig,
        HtsConfig,
        Ic3NetConfig,
        IppoConfig,
        MappoConfig,
        MatConfig,
        MmdConfig,
        TarMacConfig,
    )
    from jaxmarl_port.learners.actor_critic.ppo import PPO
    from jaxmarl_port.learners.continuous.config import MaddpgConfig, MasacConfig
    from jaxmarl_port.learners.dial.config import DialConfig
    from jaxmarl_port.learners.dmc.config import DmcConfig
    from jaxmarl_port.learners.dmc.stored import SHIPPED_POLICY, STRONG_POLICY
    from jaxmarl_port.learners.replay import ReplayBuffer, ReplayConfig
    from jaxmarl_port.learners.value.config import IqlConfig, PqnConfig, QmixConfig, VdnConfig
    from jaxmarl_port.options.option import option
    from jaxmarl_port.tasks.opponent import load_opponent
    from jaxmarl_port.tasks.task import EnvSpec

__all__ = [
    "PPO",
    "SHIPPED_POLICY",
    "STRONG_POLICY",
    "Actor",
    "Algorithm",
    "AlgorithmConfig",
    "CommNetConfig",
    "Config",
    "DialConfig",
    "DmcConfig",
    "EngineError",
    "EnvSpec",
    "HappoConfig",
    "HtsConfig",
    "Ic3NetConfig",
    "InputError",
    "IppoConfig",
    "IqlConfig",
    "Learner",
    "MaddpgConfig",
    "MappoConfig",
    "MasacConfig",
    "MatConfig",
    "MmdConfig",
    "Observation",
    "PqnConfig",
    "QmixConfig",
    "ReplayBuffer",
    "ReplayConfig",
    "Split",
    "TarMacConfig",
    "TrainedRun",
    "Transition",
    "VdnConfig",
    "episode_keys",
    "evaluate",
    "export_douzero",
    "import_douzero",
    "load_opponent",
    "load_policy",
    "option",
    "plot",
    "train",
    "train_command",
]

# A command must be able to answer Ctrl-C before JAX is imported.
__getattr__, __dir__ = lazy_names(
    __name__,
    "cli core.learner options.option core.config acting.actor tasks.opponent tasks.task "
    "acting.config api.runs learners.dial.config learners.dmc.config learners.dmc.stored "
    "learners.actor_critic.config learners.actor_critic.ppo learners.value.config "
    "learners.continuous.config learners.replay doudizhu.douzero rl networks",
)
