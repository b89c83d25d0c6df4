"""The whole update of IQL, VDN and QMIX, which learn from replay, and of PQN, which does not."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.acting.actor import Algorithm, Observation, Transition
from jaxmarl_port.core.learner import Metrics, Split
from jaxmarl_port.learners.builders import gradient_norm, make_adam
from jaxmarl_port.learners.replay import ReplayBuffer
from jaxmarl_port.learners.value.options import PqnOptions, ReplayOptions, ValueOptions
from jaxmarl_port.learners.value.sequences import Sequences, as_sequences
from jaxmarl_port.learners.value.team import QParams, QTeam, Weights, value_of
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.batching import where_needed
from jaxmarl_port.xla.trees import add_axis, replace_axes, swap_leading_axes


class QState(NamedTuple):
    params: QParams
    optimizer: Any
    updates: Array  # [] done
    target: Weights | None = None
    buffer: Sequences | None = None  # [B, slots, rows, ...]

    @property
    def divided(self) -> tuple[str, ...]:
        return ("buffer",)


class Fit(NamedTuple):
    """How a batch's values compare with their returns."""

    metrics: Metrics  # this device's terms
    value: Array  # [T, B, A or 1]
    returns: Array  # [T, B, A or 1]
    counts: Array  # [T, B, A or 1] bool


class QLearning(Algorithm):
    """The loss is the squared gap between the team's value and its lambda-return."""

    def __init__(self, config: ValueOptions, spec: EnvSpec, split: Split) -> None:
        self.config, self.split = config, split
        self.actor = self.team = QTeam(config, spec)
        rule = optax.radam if config.optimizer == "radam" else None
        self.optimizer = make_adam(config, config.lr, config.steps_of_optimizer, rule)

    def init(self, key: Array) -> QState:
        weights, updates = self.team.init(key), jnp.int32(0)
        return QState(
            QParams(weights, self.epsilon(updates)), self.optimizer.init(weights), updates
        )

    def epsilon(self, updates: Array) -> Array:
        config = self.config
        progress = jnp.minimum(
            updates / jnp.maximum(config.epsilon_decay_share * config.horizon, 1), 1
        )
        return jnp.float32(config.epsilon + progress * (config.final_epsilon - config.epsilon))

    def sequence_loss(
        self, weights: Weights, batch: Sequences, target: Weights | None = None
    ) -> tuple[Array, Fit]:
        """Without a `target` network, the weights that learn also bootstrap."""
        team, arguments = self.team, (batch.observation, batch.memory, batch.ends_episode)
        now = jax.tree.map(lambda x: x[:-1], batch.observation)
        after = jax.tree.map(lambda x: x[1:], batch.observation)

        def unroll_after(weights: Weights) -> Array:
            """A network without memory needs only those rows."""
            if batch.memory:
                return team.unroll(weights, *arguments)[0][1:]
            return team.unroll(weights, after, (), batch.terminated)[0]

        if len(batch.is_step) == 1 and not batch.memory:  # half the rows would get no gradient
            q = team.unroll(weights, now, (), batch.terminated)[0]
            online_next = unroll_after(weights)
        else:
            every_q = team.unroll(weights, *arguments)[0]
            q, online_next = every_q[:-1], every_q[1:]
        next_q = online_next if target is None else unroll_after(target)
        best = team.greedy(online_next if self.config.doubles_q else next_q, after.action_mask)
        next_value = team.value(target or weights, next_q, best, after)
        is_cut = batch.terminated | ~jnp.roll(batch.is_step, -1, axis=0)
        returns = self.returns(batch.reward, next_value, now.alive, batch.terminated, is_cut)
        return self.squared_error(weights, q, now, batch.action, returns, batch.is_step)

    def returns(
        self, reward: Array, next_value: Array, alive: Array, terminated: Array, done: Array
    ) -> Array:
        """[T, B, A or 1]. An exploring action does not cut the trace.

        A player's own return runs on to its next turn, since waiting need not show what it did.
        """
        config = self.config
        reward = config.reward_scale * reward[..., : next_value.shape[-1]]
        next_value = jax.lax.stop_gradient(next_value)
        bootstraps = alive if config.wait_value and config.mixer == "none" else None
        return rl.lambda_returns(
            reward, next_value, terminated, done, config.gamma, config.td_lambda, bootstraps
        )

    def squared_error(
        self,
        weights: Weights,
        q: Array,
        observation: Observation,
        action: Array,
        returns: Array,
        counts: Array,
    ) -> tuple[Array, Fit]:
        """This device's term of the mean over the steps that `counts`, [T, B]."""
        value = self.team.value(weights, q, action, observation)
        counts = jnp.broadcast_to(counts[..., None], value.shape)
        if observation.frozen is not None and self.config.mixer == "none":
            counts &= ~observation.frozen
        mean = partial(rl.masked_mean, mask=counts)
        loss = mean((value - returns) ** 2, split=self.split)
        metrics = {"loss": loss, "q_value": mean(value, split=self.split)}
        return loss, Fit(metrics, value, returns, counts)

    def minimize(
        self, state: QState, loss: Callable[[Weights, Any], tuple[Array, Fit]], batches: Any
    ) -> tuple[QState, Metrics]:
        """A step of the optimiser for each of `batches`, and epsilon's for the update."""

        def step(carry: tuple[Weights, Any], batch: Any) -> tuple[Any, Fit]:
            weights, optimizer = carry
            gradient, fit = jax.grad(loss, has_aux=True)(weights, batch)
            gradient, metrics = self.split.sum((gradient, fit.metrics))
            metrics["gradient_norm"] = gradient_norm(gradient)
            steps, optimizer = self.optimizer.update(gradient, optimizer)
            return (optax.apply_updates(weights, steps), optimizer), fit._replace(metrics=metrics)

        start, updates = (state.params.weights, state.optimizer), state.updates + 1
        (weights, optimizer), fits = jax.lax.scan(step, start, batches)
        metrics = {name: x.mean() for name, x in fits.metrics.items()}
        metrics["explained_variance"] = rl.explained_variance(*fits[1:], split=self.split)
        metrics["epsilon"] = state.params.epsilon
        params = QParams(weights, self.epsilon(updates))
        return state._replace(params=params, optimizer=optimizer, updates=updates), metrics


class ReplayQLearning(QLearning):
    config: ReplayOptions

    def __init__(self, config: ReplayOptions, spec: EnvSpec, split: Split) -> None:
        super().__init__(config, spec, split)
        self.replay = ReplayBuffer(config, self.team, split, self.sequences)

    def init(self, key: Array) -> QState:
        state = super().init(key)
        return state._replace(target=state.params.weights, buffer=self.replay.empty(state.params))

    def sequences(self, batch: Transition) -> Sequences:
        """[sequences, B, rows, ...]"""
        by_sequence = swap_leading_axes(as_sequences(batch, self.config.chunk))
        return swap_leading_axes(replace_axes(by_sequence, 1, (batch.done.shape[1], -1)))

    def learn(self, state: QState, batch: Transition, key: Array) -> tuple[QState, Metrics]:
        config, filled = self.config, self.replay.add(state.buffer, batch, state.updates)

        def loss(weights: Weights, drawn: tuple[Array, Array]) -> tuple[Array, Fit]:
            return self.sequence_loss(weights, swap_leading_axes(filled.read(drawn)), state.target)

        learnt, metrics = self.minimize(state, loss, filled.draw(key))
        # A condition would copy the buffer under vmap, so the first steps are taken and undone.
        weights, optimizer = optax.tree.where(
            filled.has_started,
            (learnt.params.weights, learnt.optimizer),
            (state.params.weights, state.optimizer),
        )
        updates_between = jnp.maximum(config.target_every // config.gradient_steps, 1)
        target = optax.tree.where(learnt.updates % updates_between == 0, weights, state.target)
        params = learnt.params._replace(weights=weights)
        return QState(params, optimizer, learnt.updates, target, filled.contents), metrics


class PQN(QLearning):
    config: PqnOptions

    def learn(self, state: QState, batch: Transition, key: Array) -> tuple[QState, Metrics]:
        """With a GRU, each minibatch of sequences works out its own returns."""
        config = self.config
        loss: Callable[..., Any] = self.step_loss
        if config.gru_layers:
            data, loss = as_sequences(batch, config.chunk), self.sequence_loss
        else:
            returns = self.rollout_returns(state.params.weights, batch)
            data = rl.chunk((batch.observation, batch.extras.action, returns), 1)
        sizes = config.n_envs, config.rollout // config.chunk, config.epochs, config.minibatches

        def minibatch_loss(weights: Weights, chosen: Array) -> tuple[Array, Fit]:
            return loss(weights, jax.tree.map(lambda x: x[:, chosen], data))

        return self.minimize(state, minibatch_loss, rl.minibatch_indices(key, *sizes, self.split))

    def rollout_returns(self, weights: Weights, batch: Transition) -> Array:
        team, after = self.team, batch.next_observation

        def best_value(seen: Observation, done: Array) -> Array:
            q = team.unroll(weights, add_axis(seen), (), done[None])[0][0]
            return value_of(q, team.greedy(q, seen.action_mask))

        if self.config.has_own_mixer:  # which reads every Q-value
            q = team.unroll(weights, after, (), batch.done)[0]
            next_value = team.value(weights, q, team.greedy(q, after.action_mask), after)
        else:  # acting gave the next step's values, except at a time limit and at the rollout's end
            is_needed = batch.done.at[-1].set(True) & ~batch.terminated
            known = jnp.roll(batch.extras.best_value, -1, axis=0)
            inputs = after._replace(global_state=None), batch.done
            next_value = team.mix(
                weights, where_needed(is_needed, best_value, inputs, known), after
            )
        alive = batch.observation.alive
        return self.returns(batch.reward, next_value, alive, batch.terminated, batch.done)

    def step_loss(
        self, weights: Weights, steps: tuple[Observation, Array, Array]
    ) -> tuple[Array, Fit]:
        counts = jnp.ones(steps[1].shape[:2], bool)
        q = self.team.unroll(weights, steps[0], (), ~counts)[0]
        return self.squared_error(weights, q, *steps, counts)
