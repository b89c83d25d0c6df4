"""The whole update of MAPPO, IPPO and A2C: values, advantages, and epochs of minibatches."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.acting.actor import Algorithm, Transition
from jaxmarl_port.acting.rollout import reset_carry
from jaxmarl_port.core.learner import Metrics, Split
from jaxmarl_port.learners.actor_critic.extra_loss import ExtraLoss
from jaxmarl_port.learners.actor_critic.options import ActorCriticOptions
from jaxmarl_port.learners.actor_critic.standardization import MOMENTS, observe_inputs
from jaxmarl_port.learners.actor_critic.team import Params, Team, as_inputs
from jaxmarl_port.networks.actor_critic import Inputs, Memory, is_of_critic
from jaxmarl_port.networks.critics import rescale_outputs
from jaxmarl_port.networks.distributions import Choices, pick
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.rl.averages import masked_count
from jaxmarl_port.rl.returns import values_while_waiting
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.batching import where_needed
from jaxmarl_port.xla.packing import packed_scan
from jaxmarl_port.xla.trees import add_axis

ByHead = dict[str, Array]  # "critic_value", and "actor_value" if the actor has a value head


class PPOState(NamedTuple):
    params: Params
    optimizer: Any
    normalizers: dict[str, rl.Normalizer]  # by head
    games: Hidden  # [B, A or 1, width] the critic's memory


class Minibatch(NamedTuple):
    """Sequences cut from a rollout, which B counts. Without a GRU, each is one step."""

    memory: Memory  # [1, B, ...] before each sequence
    inputs: Inputs  # [T, B, ...]
    done: Array  # [T, B]
    action: Array  # [T, B, A, C] in the distribution's form
    log_prob: Array  # [T, B, A] under the weights that acted
    advantage: Array  # [T, B, A]
    policy_mask: Array  # [T, B, A] bool: counts in the policy's loss
    value_mask: Array  # [T, B, A] bool: counts in the values' losses
    targets: ByHead  # [T, B, A] in the head's normalised units
    old_values: ByHead  # [T, B, A, components] before this update
    reward: Array  # [T, B, A]
    next_obs: Any  # [T, B, A, ...] before any reset
    component_log_probs: Array | None = None  # [T, B, A, C] `log_prob`'s terms, if they are needed

    @classmethod
    def example(cls, team: Team, heads: Iterable[str]) -> "Minibatch":
        """Blank, for one set of weights."""
        inputs, memory, done, action = team.example()
        zero, mask = jnp.zeros(action.shape[:3]), jnp.ones(action.shape[:3], bool)
        by_head = dict.fromkeys(heads, zero), dict.fromkeys(heads, zero[..., None])
        return cls(memory, inputs, done, action, zero, zero, mask, mask, *by_head, zero, inputs.obs)


Loss = Callable[[Params, Minibatch], tuple[Array, Metrics]]


class Values(NamedTuple):
    """The critic's view of a rollout, in its heads' normalised units."""

    now: Array  # [T, B, A]
    next: Array  # [T, B, A] before any reset; any finite number after a terminal step
    trained: ByHead  # [T, B, A, components] the outputs that are fitted to the returns
    memory: Hidden  # [T + 1, B, A or 1, width] before each step, and after the last


class PPO(Algorithm):
    team_class: ClassVar[Callable[..., Team]] = Team

    def __init__(self, config: ActorCriticOptions, spec: EnvSpec, split: Split) -> None:
        self.config, self.split = config, split
        self.actor = self.team = type(self).team_class(config, spec)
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
            params = self.extra_loss.with_weights(params, key, Minibatch.example(self.team, heads))
        return PPOState(params, self.init_optimizer(params), normalizers, memory)

    def init_optimizer(self, params: Params) -> Any:
        return self.team.each(self.optimizer.init)(params)

    def learn(self, state: PPOState, batch: Transition, key: Array) -> tuple[PPOState, Metrics]:
        state, metrics = self.update_epochs(*self.prepare(state, batch), key)
        return self.observe_inputs(state, batch), metrics

    def prepare(self, state: PPOState, batch: Transition) -> tuple[PPOState, Minibatch]:
        """The state with the critic's memory and the normalisers advanced, and all sequences."""
        config, alive = self.config, batch.observation.alive
        policy_mask = jnp.ones_like(alive) if config.mask_dead == "none" else alive
        value_mask = alive if config.mask_dead == "all" else jnp.ones_like(alive)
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
        advantage = returns - denormalize(values.now)
        if config.normalize_advantages:
            mean, variance = rl.masked_moments(advantage, policy_mask, **self.over)
            advantage = (advantage - mean) / (jnp.sqrt(variance) + 1e-5)

        old_values = values.trained
        if config.value_norm or config.popart:
            state, old_values = self.renormalize(state, old_values, returns, value_mask)
        targets = {head: units.normalize(returns) for head, units in state.normalizers.items()}

        length = config.sequence_length
        memory = Memory(batch.carry, tuple(hidden[:-1] for hidden in values.memory))
        played = as_inputs(batch.observation), batch.done, sample.action, sample.log_prob
        judged = advantage, policy_mask, value_mask, targets, old_values
        others = batch.reward, batch.next_observation.obs, sample.component_log_probs
        sequences = Minibatch(
            rl.chunk(jax.tree.map(lambda hidden: hidden[::length], memory), 1),
            *rl.chunk((*played, *judged, *others), length),
        )
        return state._replace(games=tuple(hidden[-1] for hidden in values.memory)), sequences

    def terminal(self, batch: Transition) -> Array:
        """[T, B] bool: nothing is earned after this step."""
        return batch.terminated if self.config.proper_time_limits else batch.done

    def values(self, state: PPOState, batch: Transition, terminal: Array) -> Values:
        unroll, action = partial(self.team.unroll, state.params), batch.extras.action
        start = Memory(tuple(hidden[:1] for hidden in batch.carry), add_axis(state.games))
        outputs = unroll(as_inputs(batch.observation), start, batch.done, action)
        now = outputs.values["critic_value"].expected

        def value_of(*step: Any) -> Array:
            return unroll(*add_axis(step)).values["critic_value"].expected[0]

        # The next step's value serves, except at a time limit and at the rollout's end.
        is_needed = batch.done.at[-1].set(True) & ~terminal
        outcomes = as_inputs(batch.next_observation), outputs.memory, batch.done, action
        next_value = where_needed(is_needed, value_of, outcomes, jnp.roll(now, -1, axis=0))
        carried = reset_carry(outputs.memory.critic, (0,) * len(start.critic), batch.done)
        memory = tuple(
            jnp.concatenate([first, later[:, :, : first.shape[2]]])  # agents may share one critic
            for first, later in zip(start.critic, carried, strict=True)
        )
        trained = {head: values.of_action for head, values in outputs.values.items()}
        return Values(now, next_value, trained, memory)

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
        update, before = self.team.each(self.optimizer.update), (state.params, state.optimizer)
        (params, optimizer), metrics = self.descend(self.loss, update, before, sequences, key)
        return state._replace(params=params, optimizer=optimizer), metrics

    def descend(
        self, loss: Loss, update: Callable[..., Any], start: Any, sequences: Minibatch, key: Array
    ) -> tuple[tuple[Params, Any], Metrics]:
        """The weights and the optimiser's state, from `start`, after every epoch's minibatches."""
        config = self.config

        def step(carry: tuple[Params, Any], chosen: Array | None) -> tuple[Any, Metrics]:
            params, optimizer = carry
            batch = sequences if chosen is None else jax.tree.map(lambda x: x[:, chosen], sequences)
            gradient, metrics = self.split.sum(jax.grad(loss, has_aux=True)(params, batch))
            steps, optimizer = update(gradient, optimizer)
            return (optax.apply_updates(params, steps), optimizer), metrics

        sizes = config.n_envs, config.sequences_per_env, config.epochs, config.minibatches
        indices = rl.minibatch_indices(key, *sizes, self.split) if config.minibatches > 1 else None
        end, by_step = packed_scan(step, start, indices, config.epochs * config.minibatches)
        return end, {name: values.mean() for name, values in by_step.items()}

    def loss(self, params: Params, batch: Minibatch) -> tuple[Array, Metrics]:
        """This device's term of the loss and of each metric. Agents' own losses add."""
        config = self.config
        outputs = self.team.unroll(params, batch.inputs, batch.memory, batch.done, batch.action)
        log_prob = outputs.policy.log_prob(batch.action)
        log_ratio = jnp.where(batch.policy_mask, log_prob - batch.log_prob, 0)
        terms = {
            "entropy": outputs.policy.entropy(),
            "approx_kl": jnp.expm1(log_ratio) - log_ratio,
            "policy_loss": self.policy_loss(log_prob, log_ratio, batch.advantage),
        }
        if batch.component_log_probs is not None:
            own = pick(cast(Choices, outputs.policy).log_probs, batch.action)
            own_ratios = jnp.where(batch.policy_mask[..., None], own - batch.component_log_probs, 0)
            by_component = jax.vmap(self.policy_loss, (-1, -1, None))
            terms["policy_loss"] = by_component(own, own_ratios, batch.advantage).sum(axis=0)
            terms["entropy"] /= own.shape[-1]
        if config.clip is not None:
            terms["clip_fraction"] = jnp.float32(jnp.abs(jnp.expm1(log_ratio)) > config.clip)
        if self.extra_loss:
            terms["extra_loss"] = self.extra_loss(params, batch, outputs)
        metrics = {name: self.mean(term, batch.policy_mask) for name, term in terms.items()}
        loss = metrics["policy_loss"] - config.entropy * metrics["entropy"]
        if self.extra_loss:
            loss += config.extra_loss_weight * metrics["extra_loss"]

        weights = {"critic_value": config.value_weight, "actor_value": config.actor_value_weight}
        for head, values in outputs.values.items():
            old, target = batch.old_values[head], batch.targets[head][..., None]
            error = rl.value_loss(values.of_action, old, target, config.huber, config.value_clip)
            metrics[f"{head}_loss"] = self.mean(error.mean(axis=-1), batch.value_mask)
            loss += weights[head] * metrics[f"{head}_loss"]
        return loss.sum(), {name: x.mean() for name, x in (metrics | {"loss": loss}).items()}

    def mean(self, x: Array, mask: Array) -> Array:
        return rl.masked_mean(x, mask, **self.over)

    def policy_loss(self, log_prob: Array, log_ratio: Array, advantage: Array) -> Array:
        """For each step and agent, [T, B, A]. The ratio is to the weights that acted."""
        if self.config.clip is None:
            return -log_prob * advantage
        return rl.clipped_surrogate(log_ratio, advantage, self.config.clip)

    def observe_inputs(self, state: PPOState, batch: Transition) -> PPOState:
        if not self.config.standardize_inputs:
            return state
        seen = as_inputs(batch.observation), batch.observation.alive
        moments = observe_inputs(self.team.architecture, state.params[MOMENTS], *seen, **self.over)
        return state._replace(params=state.params | {MOMENTS: moments})

    def learn_lagged(
        self, state: PPOState, behaviour_params: Params, batch: Transition, key: Array
    ) -> tuple[PPOState, Metrics]:
        """HTS-RL's delayed gradient: the step of the weights that played moves the current ones."""
        lagged = state._replace(params=behaviour_params)
        if not self.config.delays_gradient:
            if self.config.lagged_values:
                values = self.values(lagged, batch, self.terminal(batch))
                batch = batch._replace(extras=batch.extras._replace(values=values))
            return self.learn(state, batch, key)
        stepped, metrics = self.update_epochs(*self.prepare(lagged, batch), key)
        params = jax.tree.map(
            lambda now, old, new: now + (new - old), state.params, lagged.params, stepped.params
        )
        return self.observe_inputs(stepped._replace(params=params), batch), metrics


def make_optimizer(config: ActorCriticOptions) -> optax.GradientTransformation:
    """For one set of weights: Adam for the actor and for the critic, or one for a shared trunk."""

    def owners(params: Params) -> dict[str, str]:
        return {name: "critic" if is_of_critic(name) else "actor" for name in params}

    adams = make_adams(config)
    return adams["actor"] if config.shared_trunk else optax.partition(adams, owners)


def make_adams(config: ActorCriticOptions) -> dict[str, optax.GradientTransformation]:
    rates = {
        "actor": config.lr,
        "critic": config.lr if config.critic_lr is None else config.critic_lr,
    }
    return {k: config.make_adam(lr, config.epochs * config.minibatches) for k, lr in rates.items()}
