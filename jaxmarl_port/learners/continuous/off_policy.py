"""The whole update of MASAC and MADDPG. The axes are as in `team.py`."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.acting.actor import Algorithm, Observation, Transition
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.core.learner import Metrics, Split
from jaxmarl_port.learners.builders import gradient_norm, make_adam
from jaxmarl_port.learners.continuous.options import (
    ContinuousOptions,
    DeterministicOptions,
    SoftOptions,
)
from jaxmarl_port.learners.continuous.team import (
    Actors,
    Critics,
    DeterministicActors,
    GaussianActors,
    Params,
)
from jaxmarl_port.learners.replay import ReplayBuffer
from jaxmarl_port.networks.distributions import SquashedGaussian
from jaxmarl_port.rl.replay import sampling_groups
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.trees import add_axis, join_leading_axes, replace_axes, take, where_rows


class Experience(NamedTuple):
    """A step, and where the game stood n steps later, or when its episode ended."""

    observation: Observation  # [N, ...]
    action: Array  # [N, A, C]
    reward: Array  # [N, V] the discounted sum over those steps
    entropy: Array  # [N, A] likewise, of the actions after the first
    discount: Array  # [N] gamma to the n, or 0 if the rules ended the episode
    later: Observation  # [N, ...] before any reset


class Optimizers(NamedTuple):
    actors: Any
    critics: list[Any]
    alpha: Any = None


class Learnt(NamedTuple):
    params: Params
    target_actors: Any  # for MADDPG
    target_critics: list[Any]
    optimizers: Optimizers


class OffPolicyState(NamedTuple):
    params: Params
    target_actors: Any
    target_critics: list[Any]
    optimizers: Optimizers
    updates: Array  # [] done
    buffer: Experience  # [B, slots, numbers]

    @property
    def divided(self) -> tuple[str, ...]:
        return ("buffer",)


class OffPolicy(Algorithm):
    """Critics learn the value of the team's action, and each actor climbs its critic's."""

    actors_class: ClassVar[type[Actors]]
    has_target_actors: ClassVar[bool]
    actor: Actors

    def __init__(self, config: ContinuousOptions, spec: EnvSpec, split: Split) -> None:
        self.config, self.spec, self.split = config, spec, split
        self.actor = self.actors_class(config, spec)
        self.critics = Critics(config, spec, self.actor)
        self.replay = ReplayBuffer(config, self.actor, split, self.experience)
        self.actor_steps = config.gradient_steps // config.actor_every
        self.actor_adam = make_adam(config, config.lr, self.actor_steps)
        self.critic_adam = make_adam(config, config.critic_lr, config.gradient_steps)

    def init(self, key: Array) -> OffPolicyState:
        actor_key, critic_key = jax.random.split(key)
        seen = observe(add_axis(optax.tree.zeros_like(self.spec.step)), with_global_state=True)
        actors = self.actor.networks.init(actor_key, seen.obs)
        critics = self.critics.init(critic_key, seen, jnp.zeros(seen.action_mask.shape))
        params = Params(actors, critics, None, jnp.asarray(self.config.learning_starts > 0))
        optimizers = Optimizers(
            jax.vmap(self.actor_adam.init)(actors),
            [jax.vmap(self.critic_adam.init)(twin) for twin in critics],
        )
        targets = actors if self.has_target_actors else None, critics
        return OffPolicyState(params, *targets, optimizers, jnp.int32(0), self.replay.empty(params))

    def experience(self, batch: Transition) -> Experience:
        """[T, B, ...]"""
        config, drawn, n_members = self.config, batch.extras, self.critics.members.sum(axis=1)
        sums = partial(rl.n_step_sums, done=batch.done, gamma=config.gamma, n=config.return_steps)
        reward, length = sums(config.reward_scale * self.critics.total(batch.reward) / n_members)
        entropy = drawn.log_prob - sums(drawn.log_prob)[0]
        last = jnp.arange(len(length))[:, None] + length - 1, jnp.arange(length.shape[1])
        discount = jnp.where(batch.terminated[last], 0, config.gamma**length).astype(jnp.float32)
        later = take(batch.next_observation, last)
        return Experience(batch.observation, drawn.action, reward, entropy, discount, later)

    def learn(
        self, state: OffPolicyState, batch: Transition, key: Array
    ) -> tuple[OffPolicyState, Metrics]:
        config, filled = self.config, self.replay.add(state.buffer, batch, state.updates)
        draw_key, noise_key, order_key = jax.random.split(key, 3)

        def critics_step(now: Learnt, drawn: Any) -> tuple[Learnt, Any]:
            return self.train_critics(now, filled.read(drawn[0]), self.noise(drawn[1]))

        def step(now: Learnt, drawn: Any) -> tuple[Learnt, Any]:
            """The actors learn from the critics' last batch."""
            chosen, keys, order = drawn
            now, fits = jax.lax.scan(critics_step, now, (chosen, keys[1:]), unroll=True)
            batch = filled.read(take(chosen, -1))
            now, metrics = self.train_actors(now, batch, self.noise(keys[0]), order)
            return self.move_targets(now, config.tau), (metrics, fits)

        chosen = replace_axes(filled.draw(draw_key), 1, (self.actor_steps, config.actor_every))
        keys = jax.random.split(noise_key, (self.actor_steps, 1 + config.actor_every))
        agents = jnp.tile(jnp.arange(self.spec.n_agents), (self.actor_steps, 1))
        orders = jax.random.permutation(order_key, agents, axis=1, independent=True)
        # --init-from replaces the weights, and not their targets.
        before = self.move_targets(Learnt(*state[:4]), share=1.0 * (state.updates == 0))
        after, (metrics, fits) = jax.lax.scan(step, before, (chosen, keys, orders))

        # A condition would copy the buffer under vmap, so the first steps are taken and undone.
        after = after._replace(params=after.params._replace(warms_up=jnp.bool_(False)))
        after = optax.tree.where(filled.has_started, after, before)
        metrics = {name: x.mean() for name, x in (metrics | fits[0]).items()}
        metrics["loss"] = metrics["critic_loss"] + metrics["actor_loss"]
        metrics["explained_variance"] = rl.explained_variance(*fits[1:], split=self.split)
        return OffPolicyState._make((*after, state.updates + 1, filled.contents)), metrics

    def train_critics(self, now: Learnt, batch: Experience, noise: Array) -> tuple[Learnt, Any]:
        """Also metrics, and the first critic's values, their targets and which count, [N, V]."""
        target, counts = self.target(now, batch, noise), self.counts(batch.observation)

        def loss(critics: list[Any]) -> tuple[Array, Any]:
            values = self.critics.values(critics, batch.observation, batch.action[:, None])
            loss = self.mean(((values - target) ** 2).mean(axis=0), counts)
            metrics = {"critic_loss": loss, "q_value": self.mean(values[0], counts)}
            return loss, (metrics, values[0])

        gradient, (metrics, value) = jax.grad(loss, has_aux=True)(now.params.critics)
        gradient, metrics = self.split.sum((gradient, metrics))
        twins = zip(gradient, now.optimizers.critics, strict=True)
        steps, adams = zip(*(jax.vmap(self.critic_adam.update)(*x) for x in twins), strict=True)
        now = now._replace(
            params=now.params._replace(critics=optax.apply_updates(now.params.critics, [*steps])),
            optimizers=now.optimizers._replace(critics=[*adams]),
        )
        return now, (metrics | {"gradient_norm": gradient_norm(gradient)}, value, target, counts)

    @abstractmethod
    def target(self, now: Learnt, batch: Experience, noise: Array) -> Array:
        """What the critics are fitted to, [N, V]."""

    def later_value(self, now: Learnt, batch: Experience, action: Array) -> Array:
        return self.critics.values(now.target_critics, batch.later, action[:, None]).min(axis=0)

    def train_actors(
        self, now: Learnt, batch: Experience, noise: Array, order: Array
    ) -> tuple[Learnt, Metrics]:
        """All at once, or else each in its turn of `order`, [A], against those who have moved."""

        def step(now: Learnt, learners: Array) -> tuple[Learnt, Metrics]:
            old = now.params.actors, now.optimizers.actors
            gradient = jax.grad(self.actor_loss, has_aux=True)
            gradient, metrics = self.split.sum(gradient(old[0], now.params, batch, noise))
            steps, adam = jax.vmap(self.actor_adam.update)(gradient, old[1])
            new = optax.apply_updates(old[0], steps), adam
            actors, adam = new if self.config.share_params else where_rows(learners, new, old)
            params = now.params._replace(actors=actors)
            return now._replace(
                params=params, optimizers=now.optimizers._replace(actors=adam)
            ), metrics

        if self.config.teammates != "in_turn":
            return step(now, jnp.ones(len(order), bool))
        now, by_turn = jax.lax.scan(step, now, order[:, None] == jnp.arange(len(order)))
        return now, {name: x.mean(axis=0) for name, x in by_turn.items()}

    def actor_loss(
        self, actors: Any, params: Params, batch: Experience, noise: Array
    ) -> tuple[Array, Metrics]:
        """A value's gradient reaches only its own agents' actions, so that no rival helps it."""
        seen, members = batch.observation, self.critics.members
        action, cost, metrics = self.propose(params, self.actor.policy(actors, seen), noise)
        is_replayed = self.config.teammates == "replayed"
        others = batch.action if is_replayed else jax.lax.stop_gradient(action)

        def value_with(movers: Array) -> Array:
            """[N, V] for those of each value's agents, [V, A], whose new action it sees."""
            joint = jnp.where(movers[..., None], action[:, None], others[:, None])
            return self.judge(self.critics.values(params.critics, seen, joint))

        if is_replayed:  # one agent of each value at a time
            ranks = members * members.cumsum(axis=1)
            values = jax.vmap(value_with)(ranks == np.arange(1, 1 + ranks.max())[:, None, None])
            value = values.sum(axis=0)
            value += jax.lax.stop_gradient(values.mean(axis=0) - value)  # logged as their mean
        else:
            value = value_with(members)
        loss = self.mean(self.critics.total(cost) - value, self.counts(seen))
        return loss, metrics | {"actor_loss": loss}

    @abstractmethod
    def propose(
        self, params: Params, policy: SquashedGaussian, noise: Array
    ) -> tuple[Array, Array, Metrics]:
        """Actions to be valued, [N, A, C], what else each actor minimises, [N, A], and metrics."""

    @abstractmethod
    def judge(self, values: Array) -> Array:
        """From [twins, N, V], the value that the actors climb."""

    def move_targets(self, now: Learnt, share: Any) -> Learnt:
        follow = partial(optax.incremental_update, step_size=share)
        return now._replace(
            target_actors=now.target_actors and follow(now.params.actors, now.target_actors),
            target_critics=follow(now.params.critics, now.target_critics),
        )

    def noise(self, key: Array) -> Array:
        """Standard normal, [N, A, C]. A row's is the same however many devices share the batch."""
        groups = sampling_groups(self.config.n_envs, self.config.batch_size)
        shape = self.config.batch_size // groups, *self.spec.step.action_mask.shape
        draw = jax.vmap(partial(jax.random.normal, shape=shape))
        return join_leading_axes(draw(self.split.keys(key, groups)))

    def counts(self, seen: Observation) -> Array:
        """[N, V] bool. A value is not learnt where other weights play all of its agents."""
        is_own = jnp.ones_like(seen.alive) if seen.frozen is None else ~seen.frozen
        return self.critics.total(is_own) > 0

    def mean(self, x: Array, mask: Array) -> Array:
        return rl.masked_mean(x, mask, split=self.split)


class MASAC(OffPolicy):
    """A value counts the entropy of its agents, each with a weight alpha of its own."""

    config: SoftOptions
    actors_class, has_target_actors = GaussianActors, False

    def init(self, key: Array) -> OffPolicyState:
        state = super().init(key)
        log_alpha_gain = jnp.zeros(self.spec.n_agents)
        return state._replace(
            params=state.params._replace(log_alpha_gain=log_alpha_gain),
            optimizers=state.optimizers._replace(alpha=self.alpha_adam.init(log_alpha_gain)),
        )

    def learn(
        self, state: OffPolicyState, batch: Transition, key: Array
    ) -> tuple[OffPolicyState, Metrics]:
        """A run begins at its own --alpha, also after --init-from."""
        gain = state.params.log_alpha_gain * (state.updates > 0)
        params = state.params._replace(log_alpha_gain=gain)
        return super().learn(state._replace(params=params), batch, key)

    @property
    def alpha_adam(self) -> optax.GradientTransformation:
        return optax.adam(self.config.alpha_lr)

    def alpha(self, params: Any) -> Array:
        """[A]"""
        return self.config.alpha * jnp.exp(params.log_alpha_gain)

    def target(self, now: Learnt, batch: Experience, noise: Array) -> Array:
        action, log_prob = self.actor.policy(now.params.actors, batch.later).draw(noise)
        discount = batch.discount[:, None]
        bonus = self.critics.total(self.alpha(now.params) * (batch.entropy - discount * log_prob))
        return batch.reward + bonus + discount * self.later_value(now, batch, action)

    def propose(
        self, params: Params, policy: SquashedGaussian, noise: Array
    ) -> tuple[Array, Array, Metrics]:
        action, log_prob = policy.draw(noise)
        acts, wanted = (
            policy.used.any(axis=-1),
            self.config.target_entropy * policy.used.sum(axis=-1),
        )
        excess = rl.masked_mean(-log_prob - wanted, acts, axis=(0,), split=self.split)
        metrics = {"entropy": self.mean(-log_prob, acts), "excess_entropy": excess}
        return action, self.alpha(params) * log_prob, metrics

    def judge(self, values: Array) -> Array:
        return values.min(axis=0)

    def train_actors(
        self, now: Learnt, batch: Experience, noise: Array, order: Array
    ) -> tuple[Learnt, Metrics]:
        """Then each agent's alpha falls if its entropy is above the target, and else rises."""
        now, metrics = super().train_actors(now, batch, noise, order)
        step, adam = self.alpha_adam.update(metrics.pop("excess_entropy"), now.optimizers.alpha)
        params = now.params._replace(log_alpha_gain=now.params.log_alpha_gain + step)
        now = now._replace(params=params, optimizers=now.optimizers._replace(alpha=adam))
        return now, metrics | {"alpha": self.alpha(params).mean()}


class MADDPG(OffPolicy):
    """With twin critics, noise on the target's actions and fewer steps of the actors, MATD3."""

    config: DeterministicOptions
    actor: DeterministicActors
    actors_class, has_target_actors = DeterministicActors, True

    def target(self, now: Learnt, batch: Experience, noise: Array) -> Array:
        most = self.config.target_noise_clip
        shift = (self.config.target_noise * noise).clip(-most, most)
        action = self.actor.shifted(self.actor.policy(now.target_actors, batch.later), shift)
        return batch.reward + batch.discount[:, None] * self.later_value(now, batch, action)

    def propose(
        self, params: Params, policy: SquashedGaussian, noise: Array
    ) -> tuple[Array, Array, Metrics]:
        logits = jnp.where(policy.used & policy.bounded, policy.mean, 0)
        return policy.mode(), self.config.logit_penalty * (logits**2).mean(axis=-1), {}

    def judge(self, values: Array) -> Array:
        return values[0]
