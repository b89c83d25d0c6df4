"""The whole update of MAPPO, IPPO and A2C: values, advantages, and epochs of minibatches."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.acting.actor import Algorithm, Transition
from jaxmarl_port.acting.rollout import reset_carry
from jaxmarl_port.core.learner import Metrics, Split
from jaxmarl_port.learners.actor_critic.losses import (
    ByHead,
    ExtraLoss,
    Minibatch,
    head_loss,
    policy_loss,
    policy_terms,
)
from jaxmarl_port.learners.actor_critic.options import ActorCriticOptions
from jaxmarl_port.learners.actor_critic.standardization import MOMENTS, observe_inputs
from jaxmarl_port.learners.actor_critic.team import Team, Weights, as_inputs
from jaxmarl_port.learners.builders import gradient_norm, make_adam
from jaxmarl_port.networks.actor_critic import Memory, is_of_critic
from jaxmarl_port.networks.blocks import Cell
from jaxmarl_port.networks.critics import rescale_outputs
from jaxmarl_port.networks.recurrence import Hidden, reset_value
from jaxmarl_port.rl.averages import masked_count
from jaxmarl_port.rl.returns import values_while_waiting
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.batching import where_needed
from jaxmarl_port.xla.packing import packed_scan
from jaxmarl_port.xla.trees import add_axis, take

Loss = Callable[[Weights, Minibatch], tuple[Array, Metrics]]


class PPOState(NamedTuple):
    params: Weights
    optimizer: Any
    normalizers: dict[str, rl.Normalizer]  # by head
    games: Hidden  # [B, A or 1, ...] the critic's memory, under `Algorithm`'s name for such a field
    updates: Array | None = None  # [] done so far, if anything depends on that
    own: Any = None  # a subclass's: any pytree of arrays that is equal on a seed's devices


class RolloutValues(NamedTuple):
    """The critic's view of a rollout, in its heads' normalised units."""

    now: Array  # [T, B, A]
    next: Array  # [T, B, A] before any reset; any finite number after a terminal step
    trained: ByHead  # [T, B, A, components] the outputs that are fitted to the returns
    memory: Hidden  # [T + 1, B, A or 1, ...] before each step, and after the last


class PPO(Algorithm):
    """A subclass may name a `cell`, such as `flax.linen.LSTMCell`, in place of each GRU."""

    cell: ClassVar[Cell | None] = None
    team_class: ClassVar[Callable[..., Team]] = Team

    def __init__(self, config: ActorCriticOptions, spec: EnvSpec, split: Split) -> None:
        self.config, self.split = config, split
        self.actor = self.team = type(self).team_class(config, spec, type(self).cell)
        self.optimizer = make_optimizer(config)
        self.extra_loss = ExtraLoss(config.extra_loss, self.team) if config.extra_loss else None
        # Agents with weights of their own have averages of their own.
        self.over: dict[str, Any] = {
            "axis": None if config.share_params else (0, 1),
            "split": split,
        }

    def init(self, key: Array) -> PPOState:
        config, params = self.config, self.team.init(key)
        shape = () if config.share_params else (self.team.spec.n_agents,)
        heads = params.keys() & {"critic_value", "actor_value"}
        normalizers = {head: rl.Normalizer.identity(shape) for head in heads}
        memory = self.team.blank_memory(config.n_envs // self.split.count).critic
        if self.extra_loss:
            params = self.extra_loss.with_weights(params, key, heads)
        updates = None if config.anneal_entropy_to is None else jnp.int32(0)
        return PPOState(params, self.init_optimizer(params), normalizers, memory, updates)

    def init_optimizer(self, params: Weights) -> Any:
        return self.team.each(self.optimizer.init)(params)

    def learn(self, state: PPOState, batch: Transition, key: Array) -> tuple[PPOState, Metrics]:
        state, sequences = self.prepare(state, batch)
        state, metrics = self.update_epochs(state, sequences, key)
        fit = sequences.value, sequences.returns, sequences.value_mask
        metrics["explained_variance"] = rl.explained_variance(*fit, split=self.split)
        return self.observe_inputs(state, batch), metrics

    def prepare(self, state: PPOState, batch: Transition) -> tuple[PPOState, Minibatch]:
        """The state with the critic's memory and the normalisers advanced, and all sequences."""
        config, alive = self.config, batch.observation.alive
        frozen = batch.observation.frozen
        is_own = jnp.ones_like(alive) if frozen is None else ~frozen
        policy_mask = is_own if config.mask_dead == "none" else alive
        value_mask = alive if config.mask_dead == "all" else is_own
        if config.has_one_critic:  # which learns the team's return from the first seat, whoever's
            value_mask |= ~is_own
        terminal, sample = self.terminal(batch), batch.extras

        values = sample.values or self.values(state, batch, terminal)
        denormalize = state.normalizers["critic_value"].denormalize
        lambda_ = 1.0 if config.gae_lambda is None else config.gae_lambda
        next_value = denormalize(values.next)
        if self.team.spec.takes_turns and config.mask_dead == "all":
            held = values_while_waiting(denormalize(values.now), batch.reward, alive, batch.done)
            next_value = jnp.where(batch.next_observation.alive, next_value, held)
        returns = rl.lambda_returns(
            batch.reward, next_value, terminal, batch.done, config.gamma, lambda_, value_mask
        )
        value = denormalize(values.now)
        advantage = returns - value
        if config.normalize_advantages:
            mean, variance = rl.masked_moments(advantage, policy_mask, **self.over)
            advantage = (advantage - mean) / (jnp.sqrt(variance) + 1e-5)

        old_values = values.trained
        if config.value_norm or config.popart:
            state, old_values = self.renormalize(state, old_values, returns, value_mask)
        targets = {head: units.normalize(returns) for head, units in state.normalizers.items()}

        memory = Memory(batch.carry, take(values.memory, slice(-1)))
        steps = Minibatch(
            memory=Memory((), ()),  # only that before each sequence is needed
            inputs=as_inputs(batch.observation),
            done=batch.done,
            action=sample.action,
            log_prob=sample.log_prob,
            value=value,
            returns=returns,
            advantage=advantage,
            policy_mask=policy_mask,
            value_mask=value_mask,
            targets=targets,
            old_values=old_values,
            reward=batch.reward,
            next_obs=batch.next_observation.obs,
            component_log_probs=sample.component_log_probs,
        )
        starts = rl.chunk(take(memory, slice(None, None, config.sequence_length)), 1)
        sequences = rl.chunk(steps, config.sequence_length)._replace(memory=starts)
        return state._replace(games=take(values.memory, -1)), sequences

    def terminal(self, batch: Transition) -> Array:
        """[T, B] bool: nothing is earned after this step."""
        return batch.terminated if self.config.proper_time_limits else batch.done

    def values(self, state: PPOState, batch: Transition, terminal: Array) -> RolloutValues:
        params, action = state.params, batch.extras.action
        start = Memory(take(batch.carry, slice(1)), add_axis(state.games))
        outputs = self.team.unroll(params, as_inputs(batch.observation), start, batch.done, action)
        by_head = batch.extras.step_values or outputs.values
        now = by_head["critic_value"].expected

        def value_of(*step: Any) -> Array:
            # Of every agent, as after a time limit several may be alive even in a game of turns.
            outputs = self.team.apply("__call__", params, *add_axis(step))
            return outputs.values["critic_value"].expected[0]

        # The next step's value serves, except at a time limit and at the rollout's end.
        is_needed = batch.done.at[-1].set(True) & ~terminal
        outcomes = as_inputs(batch.next_observation), outputs.memory, batch.done, action
        next_value = where_needed(is_needed, value_of, outcomes, jnp.roll(now, -1, axis=0))
        blank = tuple(reset_value(self.team.architecture.style) for _ in start.critic)
        memory = jax.tree.map(  # agents that share one critic share its first row
            lambda first, later: jnp.concatenate([first, later[:, :, : first.shape[2]]]),
            start.critic,
            reset_carry(outputs.memory.critic, blank, batch.done),
        )
        trained = {head: values.of_action for head, values in by_head.items()}
        return RolloutValues(now, next_value, trained, memory)

    def renormalize(
        self, state: PPOState, old_values: ByHead, returns: Array, mask: Array
    ) -> tuple[PPOState, ByHead]:
        """Updates the normalisers. PopArt converts each head, and its outputs, to the new units."""
        moments = rl.masked_moments(returns, mask, **self.over)
        is_empty = masked_count(mask, **self.over) == 0
        params, old_values, normalizers = dict(state.params), dict(old_values), {}
        for head, old in state.normalizers.items():
            normalizers[head] = old.observe(*moments, is_empty)
            if self.config.popart:
                scale, shift = old.conversion_to(normalizers[head])
                params[head] = self.team.each(rescale_outputs)(params[head], scale, shift)
                old_values[head] = old_values[head] * scale[..., None] + shift[..., None]
        return state._replace(params=params, normalizers=normalizers), old_values

    def update_epochs(
        self, state: PPOState, sequences: Minibatch, key: Array
    ) -> tuple[PPOState, Metrics]:
        if state.updates is not None:
            share = jnp.full(sequences.done.shape, self.bonus_share(state.updates))
            sequences = sequences._replace(bonus_share=share)
            state = state._replace(updates=state.updates + 1)
        update, before = self.team.each(self.optimizer.update), (state.params, state.optimizer)
        (params, optimizer), metrics = self.minimize(self.loss, update, before, sequences, key)
        return state._replace(params=params, optimizer=optimizer), metrics

    def bonus_share(self, updates: Array) -> Array:
        """What is left of `bonus`. It falls by the same factor in each update."""
        final = 1.0 if self.config.anneal_entropy_to is None else self.config.anneal_entropy_to
        return final ** jnp.minimum(updates / self.config.horizon, 1)

    def minimize(
        self, loss: Loss, update: Callable[..., Any], start: Any, sequences: Minibatch, key: Array
    ) -> tuple[tuple[Weights, Any], Metrics]:
        """The weights and the optimiser's state, from `start`, after every epoch's minibatches."""
        config = self.config

        def step(carry: tuple[Weights, Any], chosen: Array | None) -> tuple[Any, Metrics]:
            params, optimizer = carry
            batch = sequences if chosen is None else jax.tree.map(lambda x: x[:, chosen], sequences)
            gradient, metrics = self.split.sum(jax.grad(loss, has_aux=True)(params, batch))
            metrics["gradient_norm"] = gradient_norm(gradient)
            steps, optimizer = update(gradient, optimizer)
            return (optax.apply_updates(params, steps), optimizer), metrics

        sizes = config.n_envs, config.sequences_per_env, config.epochs, config.minibatches
        indices = rl.minibatch_indices(key, *sizes, self.split) if config.minibatches > 1 else None
        end, by_step = packed_scan(step, start, indices, config.epochs * config.minibatches)
        return end, {name: values.mean() for name, values in by_step.items()}

    def loss(self, params: Weights, batch: Minibatch) -> tuple[Array, Metrics]:
        """This device's term of the loss and of each metric. Agents' own losses add."""
        config = self.config
        outputs = self.team.unroll(params, batch.inputs, batch.memory, batch.done, batch.action)
        terms = policy_terms(outputs.policy, batch, self.policy_loss, config.clip)
        if self.extra_loss:
            terms["extra_loss"] = self.extra_loss(params, batch, outputs)
        metrics = {name: self.mean(term, batch.policy_mask) for name, term in terms.items()}
        bonus = self.bonus(outputs.policy, batch.policy_mask, metrics["entropy"])
        share = 1.0 if batch.bonus_share is None else batch.bonus_share[0, 0]
        loss = metrics["policy_loss"] - share * bonus
        if self.extra_loss:
            loss += config.extra_loss_weight * metrics["extra_loss"]

        weights = {"critic_value": config.value_weight, "actor_value": config.actor_value_weight}
        for head, values in outputs.values.items():
            old, target = batch.old_values[head], batch.targets[head]
            error = head_loss(values.of_action, old, target, config.huber, config.value_clip)
            metrics[f"{head}_loss"] = self.mean(error, batch.value_mask)
            loss += weights[head] * metrics[f"{head}_loss"]
        return loss.sum(), {name: x.mean() for name, x in (metrics | {"loss": loss}).items()}

    def bonus(self, policy: Any, mask: Array, mean_entropy: Array) -> Array:
        """What the policy earns for being random."""
        return self.config.entropy * mean_entropy

    def mean(self, x: Array, mask: Array) -> Array:
        return rl.masked_mean(x, mask, **self.over)

    def policy_loss(self, log_prob: Array, log_ratio: Array, advantage: Array) -> Array:
        """For each step and agent, [T, B, A]. The ratio is to the weights that acted."""
        return policy_loss(log_prob, log_ratio, advantage, self.config.clip)

    def observe_inputs(self, state: PPOState, batch: Transition) -> PPOState:
        if not self.config.standardize_inputs:
            return state
        seen = as_inputs(batch.observation), batch.observation.alive
        moments = observe_inputs(self.team.architecture, state.params[MOMENTS], *seen, **self.over)
        return state._replace(params=state.params | {MOMENTS: moments})

    def learn_lagged(
        self, state: PPOState, behaviour_params: Weights, batch: Transition, key: Array
    ) -> tuple[PPOState, Metrics]:
        """HTS-RL's delayed gradient: the step of the weights that played moves the current ones."""
        lagged = state._replace(params=behaviour_params)
        if not self.config.delays_gradient:
            if self.config.lagged_values:
                values = self.values(lagged, batch, self.terminal(batch))
                batch = batch._replace(extras=batch.extras._replace(values=values))
            return self.learn(state, batch, key)
        stepped, metrics = self.learn(lagged, batch, key)
        params = jax.tree.map(
            lambda now, old, new: now + (new - old), state.params, lagged.params, stepped.params
        )
        if MOMENTS in params:  # they take no step, but count each rollout once
            params[MOMENTS] = state.params[MOMENTS]
        return self.observe_inputs(stepped._replace(params=params), batch), metrics


def make_optimizer(config: ActorCriticOptions) -> optax.GradientTransformation:
    """For one set of weights: Adam for the actor and for the critic, or one for a shared trunk."""

    def owners(params: Weights) -> dict[str, str]:
        return {name: "critic" if is_of_critic(name) else "actor" for name in params}

    adams = make_adams(config)
    return adams["actor"] if config.shared_trunk else optax.partition(adams, owners)


def make_adams(config: ActorCriticOptions) -> dict[str, optax.GradientTransformation]:
    rates = {
        "actor": config.lr,
        "critic": config.lr if config.critic_lr is None else config.critic_lr,
    }
    return {k: make_adam(config, lr, config.epochs * config.minibatches) for k, lr in rates.items()}
