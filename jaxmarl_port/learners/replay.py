"""Learning from replay: the buffer's options, and the buffer as an `Algorithm` uses it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
from jax import Array

from jaxmarl_envs import InputError
from jaxmarl_port.acting.actor import Actor, Transition, obeys_hears
from jaxmarl_port.acting.config import AlgorithmConfig
from jaxmarl_port.acting.presets import ACTING
from jaxmarl_port.acting.rollout import Rollouts
from jaxmarl_port.core.config import list_settings
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.option import BY_PRESET, MAX_COUNT, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.options.presets import Table, when
from jaxmarl_port.rl import replay
from jaxmarl_port.xla.trees import swap_leading_axes

_option = partial(option, group="Replay", minimum=1)
_MOST_GRADIENT_STEPS = 65_536


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(AlgorithmConfig):
    """Of a method that has a `ReplayBuffer`. Devices may share a seed, and so its buffer."""

    sizes: ClassVar[tuple[str, ...]] = ("buffer_size", "batch_size")
    preset_rows: ClassVar[Table] = (
        *ACTING,
        when()
        .use(n_envs=32, rollout=8, eval_every=200)
        .use(buffer_size=100_000, batch_size=256, gradient_steps=8, learning_starts=5000),
    )

    buffer_size: int = _option(BY_PRESET, "game steps that it holds, rounded up to whole updates")
    batch_size: int = _option(BY_PRESET, "steps, or sequences, in each step of the optimiser")
    gradient_steps: int = _option(
        BY_PRESET,
        "in each update; by default in step with --n-envs and --rollout",
        maximum=_MOST_GRADIENT_STEPS,
    )
    learning_starts: int = _option(
        BY_PRESET, "game steps before the first of them; by default half a short run", minimum=0
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if rules.is_open("gradient_steps"):  # more games must not mean fewer for each game step
            usual = rules.of_presets["n_envs"] * rules.of_presets["rollout"]
            steps = round(self.gradient_steps * (self.steps_per_update / usual))
            reason = f"is for updates of {usual} steps"
            rules.fit("gradient_steps", min(max(1, steps), _MOST_GRADIENT_STEPS), reason)
        half = self.horizon * self.steps_per_update // 2
        rules.fit("learning_starts", min(self.learning_starts, half), "is over half of this run")

    def check(self) -> None:
        super().check()
        if self.rollouts_held * self.steps_per_update > MAX_COUNT:
            raise InputError(f"A buffer has at most {MAX_COUNT:_} steps. Lower --buffer-size.")

    def require_learning(self) -> None:
        super().require_learning()
        warm_up = max(each.learning_starts for each in list_settings(self))
        if warm_up > (played := self.total_updates * self.steps_per_update):
            raise InputError(
                f"This run would end after {played:,} steps, before --learning-starts {warm_up}, "
                "with no weight changed. Raise --steps, or lower --learning-starts."
            )

    @property
    def rollouts_held(self) -> int:
        return -(-self.buffer_size // self.steps_per_update)

    def can_split(self, count: int) -> bool:
        return replay.sampling_groups(self.n_envs, self.batch_size) % count == 0


@dataclass(frozen=True, eq=False)
class ReplayBuffer:
    """It holds the `items` of the latest rollouts. Its contents are a `divided` field of a state.

    `items` turns a rollout into any pytree of arrays [items, B, ...]. By default an item is a step
    of the `Transition`.
    """

    config: ReplayConfig
    actor: Actor
    split: Split
    items: Callable[[Transition], Any] = lambda batch: batch

    def empty(self, params: Any) -> Any:
        """The first contents, [B, slots, numbers]. The actor's `params` give the shapes."""
        config, spec = self.config, self.config.spec
        rollouts = Rollouts(self.actor, config.rollout, config.reads_global_state)
        rollout = rollouts.shapes(params, spec.step, config.n_envs // self.split.count)
        seen = rollout.observation
        if config.has_frozen_seats:
            seen = seen._replace(frozen=seen.alive)
        if spec.says_who_hears and obeys_hears(self.actor):
            pairs: Any = jax.ShapeDtypeStruct((*seen.alive.shape, spec.n_agents), bool)
            seen = seen._replace(hears=pairs)
        rollout = rollout._replace(observation=seen, next_observation=seen)
        new = jax.eval_shape(self._by_environment, rollout)
        return replay.empty_buffer(new, config.rollouts_held * jax.tree.leaves(new)[0].shape[1])

    def add(self, contents: Any, batch: Transition, updates: Array) -> "Filled":
        """With one more rollout, after `updates`, [], earlier ones. The oldest makes room."""
        config, new = self.config, self._by_environment(batch)
        contents, in_use = replay.store(contents, new, updates)
        has_started = updates + 1 >= config.learning_starts / config.steps_per_update
        return Filled(contents, has_started, self, in_use, new)

    def _by_environment(self, batch: Transition) -> Any:
        return swap_leading_axes(self.items(batch))


class Filled(NamedTuple):
    """A buffer in one update. Its `contents` go back into the state."""

    contents: Any
    has_started: Array  # [] bool: whether --learning-starts steps have been played
    buffer: ReplayBuffer
    in_use: Array  # [] of each environment's slots
    newest: Any  # [B, items, ...]

    def draw(self, key: Array) -> tuple[Array, Array]:
        """What to scan over: an entry for each of --gradient-steps, which `read` takes."""
        config = self.buffer.config
        sizes = config.gradient_steps, config.batch_size
        return replay.sample_indices(key, config.n_envs, self.in_use, *sizes, self.buffer.split)

    def read(self, drawn: tuple[Array, Array]) -> Any:
        """This device's part of a batch of items, [N, ...]. Each item is as likely as any other."""
        return replay.gather(self.contents, *drawn, self.newest)
