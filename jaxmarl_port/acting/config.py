"""From a method's algorithm to its learner. Here, and only here, device or host is decided."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxmarl_envs.errors import InputError
from jaxmarl_port.acting.host.learner import PoolLearner
from jaxmarl_port.acting.learner import AlgorithmLearner, DeviceLearner
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.pairing import pair_actors
from jaxmarl_port.acting.seats import OPPONENT, PARTNER
from jaxmarl_port.core.config import Config, Footprint
from jaxmarl_port.core.learner import Evaluation, HostLearner, Learner, Pairing, Split
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import changed
from jaxmarl_port.options.players import PAST, folders_among, listed, read_pool
from jaxmarl_port.xla.trees import count_bytes


@dataclass(frozen=True, kw_only=True)
class AlgorithmConfig(ActingOptions):
    """A method subclasses this, adds its own options and builds its algorithm.

    It gets every environment, both schedules, evaluation, replays and pools.
    """

    sizes: ClassVar[tuple[str, ...]] = ("n_envs", "rollout")  # the options that cost most memory

    def make_learner(self, split: Split) -> Learner | HostLearner:
        if self.task.spec.on_host:
            return PoolLearner(self, split)
        for name in ("workers", "deadline", "render", "actors"):
            if getattr(self, name):
                raise InputError(
                    f"{flag(name)} is for games on the host, and this one runs on the device. "
                    "Leave it out."
                )
        return DeviceLearner(self, split)

    def make_evaluation(self, **choices: Any) -> Evaluation:
        pools = {role: choices.pop(role) for role in (OPPONENT, PARTNER) if role in choices}
        if any(PAST in listed(read_pool(pool, role)) for role, pool in pools.items()):
            raise InputError(
                "Only training meets a run's past. Name its folder, with --pool-checkpoint all."
            )
        keeps_folders = any(folders_among(x) for role, x in self.pools.items() if role not in pools)
        checkpoints = choices.pop(
            "pool_checkpoint", "last" if pools and not keeps_folders else self.pool_checkpoint
        )
        self.refuse_choices(choices)
        config = changed(self, **pools, pool_checkpoint=checkpoints, render=False)
        if checkpoints not in ("last", self.pool_checkpoint) and not config.pool_folders:
            raise InputError("--pool-checkpoint needs a run's folder as --opponent or --partner.")
        return Evaluation.of(config.make_learner(Split()))

    def make_pairing(self, other: Config) -> Pairing:
        return pair_actors(self, other)

    def footprint(self) -> Footprint:
        """It leaves out the networks' activations, which the compiled update is checked for."""
        learner = AlgorithmLearner(self, Split())
        state, rollout = learner.state_shapes, learner.rollout_shapes()
        working = 2 * count_bytes((state.params, rollout))  # with gradients, and as minibatches
        return Footprint(
            count_bytes(state), working, (*["pool_size"] * self.plays_its_past, *self.sizes)
        )
